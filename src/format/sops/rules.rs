//! `.sops.yaml` and sops' variables: how sops would encrypt a new file.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use super::selection::{self, Selection};
use super::wrap::Group;
use super::{Format, Policy, cloud};
use crate::base::diag::{Error, Result, Span};
use crate::base::pattern::go_regex;
use crate::base::process::Environment;
use crate::format::keys::{Recipient, RecipientId};
use crate::format::yaml::{self, Entry, Node, Scalar, Typed, Value};

pub(crate) const RULES_FILE: &str = ".sops.yaml";

/// The variables that name keys, each with the field of a rule that it stands for.
const KEY_VARIABLES: [(&str, &str); 7] = [
    ("SOPS_AGE_RECIPIENTS", "age"),
    ("SOPS_PGP_FP", "pgp"),
    ("SOPS_KMS_ARN", "kms"),
    ("SOPS_GCP_KMS_IDS", "gcp_kms"),
    ("SOPS_AZURE_KEYVAULT_URLS", "azure_keyvault"),
    ("SOPS_VAULT_URIS", "hc_vault_transit_uri"),
    ("SOPS_HUAWEICLOUD_KMS_IDS", "hckms"),
];

pub(crate) struct CreationRule {
    path: Regex,
    /// Those of all its key groups together.
    pub(crate) recipients: BTreeSet<RecipientId>,
    pub(crate) span: Span,
    fields: Node,
}

#[derive(Default)]
pub(crate) struct CreationRules {
    rules: Vec<CreationRule>,
    stores: Option<Node>,
}

impl CreationRules {
    pub(crate) fn parse(text: &str, file: &Span) -> Result<Self> {
        let document = yaml::parse_one(text, file)?;
        let rules = document.list_at(&["creation_rules"]).iter().cloned().map(CreationRule::new);
        Ok(Self { rules: rules.collect::<Result<_>>()?, stores: document.get("stores").cloned() })
    }

    /// The first rule for a path that starts at the folder of the rules' file.
    pub(crate) fn find(&self, path: &str) -> Option<&CreationRule> {
        self.rules.iter().find(|rule| rule.path.is_match(path))
    }

    /// Every recipient and cloud key of each rule, by the rule's `path_regex`.
    pub(crate) fn readers(&self) -> BTreeMap<String, BTreeSet<String>> {
        let readers = |rule: &CreationRule| {
            let cloud_keys = holders(&rule.fields).into_iter().flatten().flat_map(cloud::names_in_rule);
            rule.recipients.iter().map(RecipientId::to_string).chain(cloud_keys).collect()
        };
        // Of rules with the same expression, the first must be the one that stays.
        self.rules.iter().rev().map(|rule| (rule.fields.text_at(&["path_regex"]).to_owned(), readers(rule))).collect()
    }

    /// The settings of `rule` with the keys of `keys`, which is often the same one. `load` finds a public key.
    pub(crate) fn policy(
        &self,
        rule: &CreationRule,
        keys: &CreationRule,
        format: Format,
        load: &dyn Fn(&RecipientId) -> Result<Recipient>,
    ) -> Result<Policy> {
        let store = if format == Format::Binary { "json_binary" } else { format.name() };
        let indent = self.stores.as_ref().and_then(|stores| stores.text_at(&[store, "indent"]).parse::<u8>().ok());
        let groups = keys.groups(load).map_err(|error| error.or_at(&keys.span))?;
        Ok(Policy { settings: rule.settings(groups.len())?, groups, indent: indent.map(usize::from) })
    }
}

impl CreationRule {
    fn new(fields: Node) -> Result<Self> {
        let path = go_regex(fields.text_at(&["path_regex"])).map_err(|error| error.or_at(&fields.span))?;
        let recipients = holders(&fields).into_iter().flatten().flat_map(recipients).collect();
        Ok(Self { path, recipients, span: fields.span.clone(), fields })
    }

    /// The keys in SOPS_AGE_RECIPIENTS and its like, if any is set, as a rule for every path.
    pub(crate) fn from_variables(env: &Environment) -> Result<Option<Self>> {
        let set = || KEY_VARIABLES.iter().filter_map(|(name, field)| Some((*name, *field, env.var(name)?)));
        let Some((first, ..)) = set().next() else { return Ok(None) };
        let fields = set().map(|(_, field, text)| (field, Node::list(words(&Node::string(text)).map(Node::string))));
        Self::new(Node::map(fields).at(&Span::file(first))).map(Some)
    }

    pub(crate) fn fields(&self) -> &Node {
        &self.fields
    }

    fn groups(&self, load: &dyn Fn(&RecipientId) -> Result<Recipient>) -> Result<Vec<Group>> {
        let is_grouped = !self.fields.list_at(&["key_groups"]).is_empty();
        let group = |holders: Vec<&Node>| {
            let recipients = holders.iter().copied().flat_map(recipients).map(|id| load(&id));
            let cloud_keys: Vec<Node> = holders.iter().copied().filter_map(cloud::keys_in_rule).collect();
            let cloud = match is_grouped && !cloud_keys.is_empty() {
                true => Some(Node::map([("key_groups", Node::list([Node::map([("merge", Node::list(cloud_keys))])]))])),
                false => cloud_keys.into_iter().next(),
            };
            Ok(Group { recipients: recipients.collect::<Result<_>>()?, cloud })
        };
        holders(&self.fields).into_iter().map(group).collect()
    }

    /// The fields that go into the `sops` block of a file with so many key groups.
    fn settings(&self, groups: usize) -> Result<Node> {
        Selection::read(&self.fields)?;
        let is_selection = |entry: &&Entry| selection::is_rule(&entry.key.text) && !entry.value.text().is_empty();
        let mut settings = match self.fields.entries().iter().find(is_selection) {
            Some(Entry { key, value }) => Node::map([(key.text.as_str(), Node::string(value.text()))]),
            None => Node::map([("unencrypted_suffix", Node::string(selection::DEFAULT_SUFFIX))]),
        };
        let wrong = |node: &Node, name: &str, kind: &str| {
            Error::at(&node.span, format!("`{name}` must be {kind}")).hint("correct it, or remove it")
        };
        if let Some(flag) = self.fields.get("mac_only_encrypted").filter(|flag| !flag.is_null()) {
            match Scalar::plain(flag.text()).typed(yaml::Dialect::Legacy) {
                Ok(Typed::Bool(true)) => settings.set("mac_only_encrypted", Scalar::plain("true").into()),
                Ok(Typed::Bool(false)) => {}
                _ => return Err(wrong(flag, "mac_only_encrypted", "true or false")),
            }
        }
        if let Some(threshold) = self.fields.get("shamir_threshold").filter(|number| groups > 1 && !number.is_null()) {
            let fits = threshold.text().parse().is_ok_and(|number| number == 0 || (2..=groups).contains(&number));
            if !fits {
                return Err(wrong(threshold, "shamir_threshold", "from 2 up to the number of key groups"));
            }
            settings.set("shamir_threshold", threshold.clone());
        }
        Ok(settings)
    }
}

/// For each key group of a rule, the mappings that hold its keys. A rule without groups holds its own.
fn holders(rule: &Node) -> Vec<Vec<&Node>> {
    fn merged(group: &Node) -> Vec<&Node> {
        group.list_at(&["merge"]).iter().flat_map(merged).chain([group]).collect()
    }
    match rule.list_at(&["key_groups"]) {
        [] => vec![vec![rule]],
        groups => groups.iter().map(merged).collect(),
    }
}

/// The keys in a field, which is a list or a text with commas.
pub(super) fn words(field: &Node) -> impl Iterator<Item = &str> {
    let texts = if let Value::List(items) = &field.value { &items[..] } else { std::slice::from_ref(field) };
    texts.iter().flat_map(|text| text.text().split(',')).map(str::trim).filter(|text| !text.is_empty())
}

fn recipients(holder: &Node) -> impl Iterator<Item = RecipientId> {
    let listed = |key: &str| holder.get(key).into_iter().flat_map(words);
    listed("age").map(RecipientId::age).chain(listed("pgp").map(RecipientId::pgp))
}
