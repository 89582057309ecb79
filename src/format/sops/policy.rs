//! How a new file is to be encrypted: to whom, and which of its values.

use super::wrap::Group;
use super::{MANIFEST_FIELDS, selection};
use crate::format::keys::Recipient;
use crate::format::yaml::{Node, Value};

#[derive(Clone)]
pub(crate) struct Policy {
    pub(super) groups: Vec<Group>,
    /// The fields that go into the `sops` block as they are.
    pub(super) settings: Node,
    /// In spaces, if not sops' default.
    pub(super) indent: Option<usize>,
}

impl Policy {
    /// The data of Kubernetes objects, for one group of recipients.
    pub(crate) fn manifest(recipients: &[Recipient]) -> Self {
        Self {
            groups: vec![Group { recipients: recipients.to_vec(), cloud: None }],
            settings: Node::map([("encrypted_regex", Node::string(MANIFEST_FIELDS))]),
            indent: None,
        }
    }

    pub(crate) fn is_for_manifests(&self) -> bool {
        self.settings.text_at(&["encrypted_regex"]) == MANIFEST_FIELDS
    }

    /// Encrypts what lies below the keys that match, whatever was selected before. `None` selects everything.
    pub(crate) fn select(&mut self, keys: Option<&str>) {
        if let Value::Map(entries) = &mut self.settings.value {
            entries.retain(|entry| !selection::is_rule(&entry.key.text));
        }
        match keys {
            Some(pattern) => self.settings.set("encrypted_regex", Node::string(pattern)),
            None => self.settings.set("unencrypted_suffix", Node::string(selection::DEFAULT_SUFFIX)),
        }
    }
}
