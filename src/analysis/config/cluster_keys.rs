//! What a repository says in clear of its clusters' keys.

use crate::base::tree::Tree;
use crate::format::keys::RecipientId;
use crate::format::yaml::{self, Node};
use crate::k8s::object;

pub(crate) const RULE_MARK: &str = "^(?P<gen>";

/// Whether gen wrote a rule of `.sops.yaml`, so that its recipients are those that a cluster needs.
pub(crate) fn is_gens_rule(rule: &Node) -> bool {
    rule.text_at(&["path_regex"]).starts_with(RULE_MARK)
}

/// The name of an entry less its ending, if that makes Flux take it for a key.
pub(crate) fn key_entry_stem(entry: &str) -> Option<&str> {
    entry.strip_suffix(".asc").or(entry.strip_suffix(".agekey"))
}

/// The keys that a cluster's Secret holds besides the current one. Each is in an entry of its own name.
pub(crate) fn earlier_keys_in(secret: &Node) -> Vec<RecipientId> {
    let names = object::data_values(secret).filter_map(|(_, name, _)| key_entry_stem(name));
    names.filter_map(|name| RecipientId::parse(name).ok()).collect()
}

/// The same for the Secret in a file; none if that cannot be read.
pub(crate) fn earlier_keys(tree: &dyn Tree, file: &str) -> Vec<RecipientId> {
    let secret = tree.text(file).ok().flatten().and_then(|text| yaml::parse_one(&text, &tree.span(file)).ok());
    secret.as_ref().map(earlier_keys_in).unwrap_or_default()
}
