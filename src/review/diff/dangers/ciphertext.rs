//! Encrypted values that were moved by hand. sops ties each to the keys above it, so Flux can no longer decrypt them.

use foldhash::HashMap;

use super::ClusterDiff;
use crate::format::sops::ciphertext;
use crate::format::yaml::Node;
use crate::k8s::object;
use crate::review::diff::pairs::Pair;
use crate::review::diff::report::{Danger, DangerKind};

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    diff.deltas.iter().filter_map(|delta| moved(delta.pair)).collect()
}

fn moved(pair: &Pair<'_>) -> Option<Danger> {
    let (old, new) = pair.both().filter(|(_, new)| !new.ciphertexts().is_empty())?;
    let (before, after) = (places(old.object), places(new.object));
    let renamed = |(value, path): (&Vec<u8>, &Vec<String>)| {
        let earlier = before.get(value)?;
        Some(format!("{} was {}", path.iter().find(|path| !earlier.contains(path))?, earlier[0]))
    };
    let mut items: Vec<String> = after.iter().filter_map(renamed).collect();
    items.sort();
    let message = "has an encrypted value whose field was renamed, so Flux cannot decrypt it; undo the rename, and make it with `gen secret edit`";
    (!items.is_empty()).then(|| Danger::new(DangerKind::Undecryptable, &pair.name, message).with(items))
}

/// The keys that lead to each encrypted value. Its position in a list does not count.
fn places(object: &Node) -> HashMap<Vec<u8>, Vec<String>> {
    fn visit(node: &Node, path: &str, found: &mut HashMap<Vec<u8>, Vec<String>>) {
        if ciphertext::is_value(node.text()) && !ciphertext::is_comment(node.text()) {
            found.entry(node.text().into()).or_default().push(path.trim_start_matches('.').to_owned());
        }
        node.items().iter().for_each(|item| visit(item, path, found));
        node.entries().iter().for_each(|entry| visit(&entry.value, &format!("{path}.{}", entry.key.text), found));
    }
    let mut found = HashMap::default();
    visit(object, "", &mut found);
    // A generator has encoded those of an env file.
    for (field, key, value) in
        object::data_values(object).filter(|(field, ..)| *field == "data" && object::is_secret(object))
    {
        let bytes = object::data_bytes(object, field, value).filter(|bytes| ciphertext::is_value(bytes));
        bytes.into_iter().for_each(|bytes| found.entry(bytes).or_default().push(format!("data.{key}")));
    }
    found
}
