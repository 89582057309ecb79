//! The `sops` block of a file: its settings and its MAC.

use jiff::{SignedDuration, Timestamp};

use super::HOW_TO_RESTORE;
use super::cipher::{DataKey, Plain};
use crate::base::diag::{Error, Result};
use crate::format::yaml::{Entry, Node, Scalar, Value};

/// The release of sops whose format gen writes.
const VERSION: &str = "3.13.1";

pub(super) fn timestamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A block for a new file, without keys or a MAC.
pub(super) fn create(settings: &Node) -> Node {
    let mut metadata = Node::map([("version", Node::string(VERSION))]);
    settings.entries().iter().for_each(|entry| put(&mut metadata, &entry.key.text, entry.value.clone()));
    metadata
}

/// Sets a field. A new one goes to its place in the alphabet, as in sops' own files.
pub(super) fn put(holder: &mut Node, name: &str, value: Node) {
    match &mut holder.value {
        Value::Map(entries) if entries.iter().all(|entry| entry.key.text != name) => {
            let place = entries.iter().position(|entry| entry.key.text.as_str() > name).unwrap_or(entries.len());
            entries.insert(place, Entry { key: Scalar::string(name), value });
        }
        _ => holder.set(name, value),
    }
}

pub(super) fn set_mac(metadata: &mut Node, key: &DataKey, mac: &str) -> Result<()> {
    // Two versions of a file never share a time, however quickly one follows the other.
    let now = Timestamp::now();
    let is_taken = timestamp(now) == metadata.text_at(&["lastmodified"]);
    let time = timestamp(if is_taken { now + SignedDuration::from_secs(1) } else { now });
    put(metadata, "lastmodified", Node::string(&time));
    put(metadata, "mac", Node::string(&key.encrypt_value(&Plain::text(mac, "str"), &time)?));
    Ok(())
}

pub(super) fn verify_mac(metadata: &Node, key: &DataKey, mac: &str) -> Result<()> {
    // sops parses the time and prints it again, and some YAML tools respell it.
    let time = metadata.text_at(&["lastmodified"]).replace("+00:00", "Z");
    match key.open(metadata.text_at(&["mac"]), &time) {
        Some(stored) if stored.bytes == mac.as_bytes() => Ok(()),
        _ => Err(Error::at(
            &metadata.get("mac").unwrap_or(metadata).span,
            "the MAC does not match: the file was changed without its key",
        )
        .hint(format!(
            "if the change is yours, accept it with `gen secret edit --ignore-mac FILE`; if not, {HOW_TO_RESTORE}"
        ))),
    }
}
