//! The public keys of recipients. A file may name a PGP key by a subkey, or by the end of its fingerprint.

use std::collections::{BTreeMap, BTreeSet};

use super::access::{Access, Ids};
use crate::base::diag::Result;
use crate::base::tree::Tree;
use crate::change::plan::encrypted;
use crate::format::keys::{Keyring, PgpKey, Recipient, RecipientId};

pub(super) struct Directory {
    /// The keys that gen knows the holder of, and the other PGP keys that lie in the repository.
    keys: BTreeMap<RecipientId, Result<Recipient>>,
}

impl Directory {
    pub(super) fn new(tree: &dyn Tree, files: &[String], access: &Access<'_>) -> Self {
        let in_file = |file: &String| PgpKey::parse(&tree.bytes(file).ok()?).ok();
        let found = files.iter().filter(|file| file.ends_with(".asc")).filter_map(in_file);
        let mut keys: BTreeMap<_, _> = found.map(|key| (key.id(), Ok(Recipient::Pgp(Box::new(key))))).collect();
        keys.extend(
            access.known().collect::<BTreeSet<_>>().into_iter().map(|id| (id.clone(), encrypted::recipient(tree, id))),
        );
        Self { keys }
    }

    /// The spelling that gen.yaml and gen.lock have for a recipient.
    pub(super) fn usual(&self, id: &RecipientId) -> RecipientId {
        let is_meant = |(known, key): &(&RecipientId, &Result<Recipient>)| {
            known.names(id) || matches!(key, Ok(Recipient::Pgp(key)) if key.is_named(id))
        };
        let other = (!self.keys.contains_key(id)).then(|| self.keys.iter().find(is_meant)).flatten();
        other.map_or(id, |(known, _)| known).clone()
    }

    pub(super) fn all_usual<'i>(&self, ids: impl IntoIterator<Item = &'i RecipientId>) -> Ids {
        ids.into_iter().map(|id| self.usual(id)).collect()
    }

    /// Looks for a bystander's key, in the user's GnuPG keyring if need be, unless it is here already.
    pub(super) fn load(&mut self, id: &RecipientId, keyring: &Keyring) {
        self.keys.entry(id.clone()).or_insert_with(|| match id {
            RecipientId::Age(text) => Ok(Recipient::Age(text.clone())),
            RecipientId::Pgp(text) => {
                let exported = keyring.export_pgp(text.trim_end_matches('!'));
                Ok(exported.map_or_else(|_| Recipient::Absent(id.clone()), |key| Recipient::Pgp(Box::new(key))))
            }
        });
    }

    pub(super) fn get(&self, id: &RecipientId) -> Result<Recipient> {
        self.keys.get(id).cloned().unwrap_or_else(|| Ok(Recipient::Absent(id.clone())))
    }
}
