//! Keys in key services, which files and `.sops.yaml` spell differently. Only sops reaches those services.

use super::rules;
use crate::format::yaml::Node;

/// Their lists in a `sops` block.
pub(super) const KINDS: [&str; 5] = ["kms", "gcp_kms", "azure_kv", "hc_vault", "hckms"];
/// Their fields in a creation rule, or in one of its key groups.
const RULE_FIELDS: [&str; 6] = ["kms", "gcp_kms", "azure_keyvault", "hc_vault", "hc_vault_transit_uri", "hckms"];

pub(super) fn has_keys(group: &Node) -> bool {
    KINDS.iter().any(|kind| !group.list_at(&[kind]).is_empty())
}

/// The ARN, ID or URL of an entry.
pub(super) fn name(kind: &str, entry: &Node) -> String {
    let field = |name: &str| entry.text_at(&[name]);
    match kind {
        "kms" => field("arn").to_owned(),
        "gcp_kms" => field("resource_id").to_owned(),
        "azure_kv" => format!("{}/keys/{}/{}", field("vault_url"), field("name"), field("version")),
        "hc_vault" => format!("{}/v1/{}/keys/{}", field("vault_address"), field("engine_path"), field("key_name")),
        _ => field("key_id").to_owned(),
    }
}

/// A creation rule for the cloud keys of a file's group; `None` if it has none.
pub(super) fn as_rule(group: &Node) -> Option<Node> {
    let renamed = |kind: &str, fields: &[(&str, &str)]| {
        let convert = |entry: &Node| {
            Node::map(fields.iter().filter_map(|(stored, in_rule)| Some((*in_rule, entry.get(stored)?.clone()))))
        };
        Node::list(group.list_at(&[kind]).iter().map(convert))
    };
    let vault_urls = group.list_at(&["hc_vault"]).iter().map(|entry| Node::string(&name("hc_vault", entry)));
    let lists = [
        ("kms", renamed("kms", &["arn", "role", "context", "aws_profile"].map(|same| (same, same)))),
        ("gcp_kms", renamed("gcp_kms", &[("resource_id", "resource_id")])),
        ("azure_keyvault", renamed("azure_kv", &[("vault_url", "vaultUrl"), ("name", "key"), ("version", "version")])),
        ("hc_vault", Node::list(vault_urls)),
        ("hckms", renamed("hckms", &[("key_id", "key_id")])),
    ];
    has_keys(group).then(|| Node::map([("key_groups", Node::list([Node::map(lists)]))]))
}

/// The part of a creation rule, or of one of its groups, that names cloud keys; `None` if it has none.
pub(super) fn keys_in_rule(holder: &Node) -> Option<Node> {
    let fields =
        RULE_FIELDS.into_iter().chain(["aws_profile"]).filter_map(|name| Some((name, holder.get(name)?.clone())));
    (!names_in_rule(holder).is_empty()).then(|| Node::map(fields))
}

/// The ARNs, IDs and URLs in a creation rule, or in one of its groups.
pub(super) fn names_in_rule(holder: &Node) -> Vec<String> {
    let mut names = Vec::new();
    for field in RULE_FIELDS.iter().filter_map(|name| holder.get(name)) {
        names.extend(rules::words(field).map(str::to_owned));
        for key in field.items().iter().filter(|key| key.is_map()) {
            let text = |name: &str| key.text_at(&[name]);
            names.push(match ["arn", "resource_id", "key_id"].into_iter().find_map(|name| key.get(name)) {
                Some(id) => id.text().to_owned(),
                None => format!("{}/keys/{}/{}", text("vaultUrl"), text("key"), text("version")),
            });
        }
    }
    names
}
