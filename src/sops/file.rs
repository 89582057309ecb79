//! A SOPS file in YAML.

use std::collections::BTreeSet;

use super::cipher::DataKey;
use super::leaves::{Direction, Pass};
use super::metadata;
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
    pub(crate) fn parse(text: &str, file: Span) -> Result<Self> {
        let mut documents = yaml::parse_verbatim(text, file)?;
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
        let key = metadata::data_key(&self.metadata, keyring)?;
        let mut documents = self.documents.clone();
        let mac = Pass::run(Direction::Decrypt, &key, &self.metadata, &mut documents)?;
        metadata::verify_mac(&self.metadata, &key, &mac).map(|()| documents)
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
