//! A SOPS file.

use std::collections::BTreeSet;

use super::cipher::DataKey;
use super::leaves::{Direction, Pass};
use super::selection::Selection;
use super::{Format, metadata};
use crate::diag::{Error, Result, Span};
use crate::keys::{Keyring, Recipient, RecipientId};
use crate::yaml::{self, Layout, Node};

pub(crate) struct SopsFile {
    /// Without their `sops` blocks.
    documents: Vec<Node>,
    metadata: Node,
}

/// The text of a new SOPS file with one Kubernetes object, whose data is encrypted.
pub(crate) fn encrypt_manifest(mut object: Node, recipients: &[Recipient]) -> Result<String> {
    let key = DataKey::generate()?;
    let mut metadata = metadata::create(&key, recipients)?;
    let mac = Pass::run(Direction::Encrypt, &key, &metadata, std::slice::from_mut(&mut object))?;
    metadata::set_mac(&mut metadata, &key, &mac)?;
    object.set("sops", metadata);
    Ok(yaml::emit([&object], Layout::SOPS))
}

impl SopsFile {
    pub(crate) fn parse(text: &str, format: Format, file: Span) -> Result<Self> {
        Self::from_documents(format.parse(text, file)?, file)
    }

    pub(crate) fn from_documents(mut documents: Vec<Node>, file: Span) -> Result<Self> {
        documents.retain(|document| !document.is_null());
        documents.iter().try_for_each(Node::reject_duplicate_keys)?;
        // Every document has the same block, and only the first is read.
        let blocks: Vec<Option<Node>> = documents.iter_mut().map(take_metadata).collect();
        match blocks.into_iter().next().flatten() {
            Some(metadata) if metadata.get("mac").is_some() => Ok(Self { documents, metadata }),
            _ => Err(Error::at(file, "the file is not encrypted: it has no `sops` block with a MAC")
                .hint("if it should be, restore it with git, or encrypt it with `sops encrypt --in-place`")),
        }
    }

    /// The documents as stored, with their ciphertext.
    pub(crate) fn documents(&self) -> &[Node] {
        &self.documents
    }

    pub(crate) fn recipients(&self) -> BTreeSet<RecipientId> {
        metadata::recipients(&self.metadata)
    }

    /// The documents in clear, once the MAC has shown that nothing was changed.
    pub(crate) fn decrypt(&self, keyring: &Keyring<'_>) -> Result<Vec<Node>> {
        let (documents, key, mac) = self.open(keyring)?;
        metadata::verify_mac(&self.metadata, &key, &mac).map(|()| documents)
    }

    /// The documents in clear, as Flux reads them: each value is authentic, but clear fields may have been changed.
    pub(crate) fn decrypt_unverified(&self, keyring: &Keyring<'_>) -> Result<Vec<Node>> {
        Ok(self.open(keyring)?.0)
    }

    fn open(&self, keyring: &Keyring<'_>) -> Result<(Vec<Node>, DataKey, String)> {
        let key = metadata::data_key(&self.metadata, keyring)?;
        let mut documents = self.documents.clone();
        let mac = Pass::run(Direction::Decrypt, &key, &self.metadata, &mut documents)?;
        Ok((documents, key, mac))
    }

    /// Whether one key is enough to open the file; `None` if a cloud key may help.
    pub(crate) fn opens_with(&self, key: &RecipientId) -> Option<bool> {
        metadata::opens_with(&self.metadata, key)
    }

    /// The values that are in clear although the file's own rule selects them.
    pub(crate) fn wrongly_clear(&self) -> Result<Vec<&Node>> {
        let selection = Selection::read(&self.metadata)?;
        let mut found = Vec::new();
        self.documents.iter().for_each(|document| selection.find_clear(document, false, &mut found));
        Ok(found)
    }
}

/// Removes the `sops` block. The comments around it are the document's last ones, and stay.
fn take_metadata(document: &mut Node) -> Option<Node> {
    let mut metadata = document.remove("sops")?;
    if let Some(comments) = metadata.comments.take() {
        document.comments.get_or_insert_default().below.extend(comments.above.into_iter().chain(comments.below));
    }
    Some(metadata)
}
