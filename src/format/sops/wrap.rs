//! Writes the keys in a `sops` block: the data key, or a share of it, wrapped for each recipient.

use secrecy::ExposeSecret;

use super::cipher::DataKey;
use super::{cloud, groups, metadata, program, shamir};
use crate::base::diag::{Error, Result};
use crate::format::keys::{Keyring, Recipient, RecipientId};
use crate::format::yaml::{Node, Value};

/// Who is to hold one share of a data key.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) recipients: Vec<Recipient>,
    /// A creation rule with the group's cloud keys.
    pub(super) cloud: Option<Node>,
}

/// A file's groups with other recipients. `choose` is given those of one group at a time.
pub(super) fn regroup(
    metadata: &Node,
    mut choose: impl FnMut(&[RecipientId]) -> Result<Vec<Recipient>>,
) -> Result<Vec<Group>> {
    let change = |group: &Node| {
        let recipients = choose(&groups::members(group).collect::<Vec<_>>())?;
        Ok(Group { recipients, cloud: cloud::as_rule(group) })
    };
    let wanted = groups::all(metadata).iter().map(change).collect::<Result<Vec<_>>>()?;
    require_keys(&wanted).map(|()| wanted)
}

fn require_keys(wanted: &[Group]) -> Result<()> {
    match wanted.iter().any(|group| group.recipients.is_empty() && group.cloud.is_none()) {
        true => Err(Error::new("the file, or one of its key groups, would have no key")
            .hint("give it a recipient first: with `gen key add`, or in its rule in .sops.yaml")),
        false => Ok(()),
    }
}

/// Replaces every entry. Only cloud keys and plugins need the keyring, for its `sops`.
pub(super) fn all(metadata: &mut Node, key: &DataKey, wanted: &[Group], keyring: Option<&Keyring>) -> Result<()> {
    require_keys(wanted)?;
    retain(metadata, |_| false);
    if let [group] = wanted {
        metadata.remove("key_groups");
        return fill(metadata, key.bytes(), group, keyring);
    }
    let threshold = metadata.text_at(&["shamir_threshold"]).parse().ok().filter(|&set| set > 0).unwrap_or(wanted.len());
    let count =
        u8::try_from(wanted.len()).ok().filter(|_| (2..=wanted.len()).contains(&threshold)).ok_or_else(|| {
            Error::new(format!("`shamir_threshold` is {threshold}, for {} key groups", wanted.len()))
                .hint("use a threshold from 2 up to the number of key groups, and at most 255 groups")
        })?;
    let mut blocks = Vec::new();
    for (group, share) in wanted.iter().zip(shamir::split(key, count, threshold)?) {
        let mut block = Node::map([]);
        fill(&mut block, share.expose_secret(), group, keyring)?;
        blocks.push(block);
    }
    metadata::put(metadata, "key_groups", Node::list(blocks));
    metadata::put(metadata, "shamir_threshold", crate::format::yaml::Scalar::plain(&threshold.to_string()).into());
    Ok(())
}

/// Adds and removes entries, and keeps the data key.
pub(super) fn changes(metadata: &mut Node, key: &DataKey, wanted: &[Group], keyring: &Keyring) -> Result<()> {
    let blocks = match groups::is_grouped(metadata) {
        true => metadata.get_or_insert("key_groups", Node::null).items_mut(),
        false => std::slice::from_mut(metadata),
    };
    for (block, group) in blocks.iter_mut().zip(wanted) {
        let is_new = |recipient: &&Recipient| !groups::members(block).any(|member| member.names(&recipient.id()));
        let added = Group { recipients: group.recipients.iter().filter(is_new).cloned().collect(), cloud: None };
        if !added.recipients.is_empty() {
            let share = match wanted.len() {
                1 => Some(key.bytes().to_vec().into()),
                _ => groups::share(block, keyring, &mut Vec::new()),
            };
            // Without this group's share, all groups must get new ones.
            let Some(share) = share else { return all(metadata, key, wanted, Some(keyring)) };
            renew_one_entry(block, group, share.expose_secret());
            fill(block, share.expose_secret(), &added, Some(keyring))?;
        }
        retain(block, |id| id.is_none_or(|id| group.recipients.iter().any(|kept| kept.id().names(&id))));
    }
    Ok(())
}

/// Wraps the share anew for one recipient who stays. If a change only added an entry, git would merge it without a
/// conflict into a file that has a new data key by now, and that entry would open nothing.
fn renew_one_entry(block: &mut Node, group: &Group, share: &[u8]) {
    for kind in groups::kinds() {
        for entry in block.get_mut(kind).into_iter().flat_map(Node::items_mut) {
            let id = groups::recipient(kind, entry);
            let kept = group.recipients.iter().find(|kept| id.as_ref() == Some(&kept.id()));
            if let Some(wrapped) = kept.and_then(|kept| kept.wrap(share).ok()) {
                entry.set("enc", Node::string(&wrapped));
                return;
            }
        }
    }
}

/// Drops the entries whose recipient (`None` for a cloud key) fails a test, and the lists that this empties.
fn retain(block: &mut Node, keep: impl Fn(Option<RecipientId>) -> bool) {
    for kind in groups::kinds() {
        let Some(Value::List(entries)) = block.get_mut(kind).map(|list| &mut list.value) else { continue };
        let had_entries = !entries.is_empty();
        entries.retain(|entry| keep(groups::recipient(kind, entry)));
        if had_entries && entries.is_empty() {
            block.remove(kind);
        }
    }
}

fn fill(block: &mut Node, share: &[u8], group: &Group, keyring: Option<&Keyring>) -> Result<()> {
    let mut rules_for_sops: Vec<Node> = group.cloud.iter().cloned().collect();
    for recipient in &group.recipients {
        let id = recipient.id();
        if id.needs_plugin() {
            rules_for_sops.push(Node::map([("age", Node::string(id.as_str()))]));
        } else if !groups::members(block).any(|member| member == id) {
            add_entry(block, recipient, share)?;
        }
    }
    for rule in rules_for_sops {
        let keyring = keyring.ok_or_else(|| Error::new("a recipient needs an age plugin, which gen does not run"))?;
        let wrapped = program::wrap(share, rule, keyring)?;
        groups::entries(&wrapped).for_each(|(kind, entry)| push(block, kind, entry.clone()));
    }
    Ok(())
}

pub(super) fn add_entry(block: &mut Node, recipient: &Recipient, share: &[u8]) -> Result<()> {
    let wrapped = ("enc", Node::string(&recipient.wrap(share)?));
    match recipient.id() {
        RecipientId::Age(text) => push(block, "age", Node::map([wrapped, ("recipient", Node::string(&text))])),
        RecipientId::Pgp(text) => {
            let now = Node::string(&metadata::timestamp(jiff::Timestamp::now()));
            push(block, "pgp", Node::map([("created_at", now), wrapped, ("fp", Node::string(&text))]));
        }
    }
    Ok(())
}

fn push(block: &mut Node, kind: &str, entry: Node) {
    match block.get_mut(kind) {
        Some(Node { value: Value::List(entries), flow, .. }) => {
            *flow = false;
            entries.push(entry);
        }
        _ => metadata::put(block, kind, Node::list([entry])),
    }
}
