//! A SOPS file.

use std::collections::BTreeSet;

use super::cipher::DataKey;
use super::formats::{self, FileLayout};
use super::groups::{self, Reach};
use super::leaves::{Ciphertexts, Direction, Pass};
use super::selection::Selection;
use super::{Format, HOW_TO_RESTORE, OpenFile, any_text, has_content, metadata, program};
use crate::base::diag::{Error, Result, Span};
use crate::format::keys::{Keyring, RecipientId};
use crate::format::sops::ciphertext;
use crate::format::yaml::Node;

pub(crate) struct SopsFile {
    /// Without their `sops` blocks.
    documents: Vec<Node>,
    metadata: Node,
    layout: FileLayout,
}

impl SopsFile {
    pub(crate) fn parse(text: &str, format: Format, file: &Span) -> Result<Self> {
        Self::new(format.parse(text, file)?, FileLayout::of(text, format), file)
    }

    pub(crate) fn from_documents(documents: Vec<Node>, file: &Span) -> Result<Self> {
        Self::new(formats::without_empty(documents)?, FileLayout::new(Format::Yaml, None), file)
    }

    fn new(mut documents: Vec<Node>, layout: FileLayout, file: &Span) -> Result<Self> {
        // Every document has the same block, and only the first is read.
        let blocks: Vec<Option<Node>> = documents.iter_mut().map(take_metadata).collect();
        match blocks.into_iter().next().flatten() {
            Some(metadata) if metadata.get("mac").is_some() => Ok(Self { documents, metadata, layout }),
            _ => {
                // Encrypting ciphertext again would hide that its data key is gone.
                let has_ciphertext =
                    documents.iter().any(|document| any_text(document, &|text| ciphertext::is_value(text)));
                let hint = if has_ciphertext {
                    HOW_TO_RESTORE
                } else {
                    "if it should be, encrypt it with `gen secret encrypt FILE`"
                };
                Err(Error::at(file, "the file is not encrypted: it has no `sops` block with a MAC").hint(hint))
            }
        }
    }

    /// The documents as stored, with their ciphertext.
    pub(crate) fn documents(&self) -> &[Node] {
        &self.documents
    }

    pub(crate) fn recipients(&self) -> BTreeSet<RecipientId> {
        groups::all(&self.metadata).iter().flat_map(groups::members).collect()
    }

    /// Every recipient, and every cloud key by its ARN, ID or URL.
    pub(crate) fn readers(&self) -> BTreeSet<String> {
        groups::readers(&self.metadata)
    }

    /// The stored copies of the data key, or of its shares. Two files with one in common have the same data key.
    pub(crate) fn wrapped_keys(&self) -> Vec<&str> {
        groups::all(&self.metadata).iter().flat_map(groups::entries).map(|(_, entry)| entry.text_at(&["enc"])).collect()
    }

    /// The file in clear, once the MAC has shown that nothing was changed. Runs `sops` if only that has a key.
    pub(crate) fn open(&self, keyring: &Keyring) -> Result<OpenFile> {
        self.open_verified(groups::data_key(&self.metadata, keyring, Reach::WithSops)?)
    }

    /// As [`open`](Self::open), but clear fields may have been changed, and values removed or reordered.
    pub(crate) fn open_ignoring_mac(&self, keyring: &Keyring) -> Result<OpenFile> {
        Ok(self.open_with(groups::data_key(&self.metadata, keyring, Reach::WithSops)?)?.0)
    }

    /// The documents of [`open`](Self::open).
    pub(crate) fn decrypt(&self, keyring: &Keyring) -> Result<Vec<Node>> {
        Ok(self.open(keyring)?.documents)
    }

    /// The documents in clear, as Flux reads them: each value is authentic, but clear fields may have been changed.
    /// This never runs `sops`, and so reaches no network.
    pub(crate) fn decrypt_unverified(&self, keyring: &Keyring) -> Result<Vec<Node>> {
        Ok(self.open_with(groups::data_key(&self.metadata, keyring, Reach::Native)?)?.0.documents)
    }

    /// What `sops decrypt` prints.
    pub(crate) fn clear_bytes(&self, keyring: &Keyring) -> Result<Vec<u8>> {
        match groups::data_key(&self.metadata, keyring, Reach::Native) {
            Ok(key) => Ok(self.layout.format.emit(&self.open_verified(key)?.documents)),
            Err(error) if groups::all(&self.metadata).iter().any(|group| groups::sops_may_help(group, keyring)) => {
                let text = self.layout.emit_encrypted(self.documents.clone(), &self.metadata);
                program::decrypt(&text, self.layout.format, keyring).map_err(|cause| error.quoting(cause.text()))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn open_verified(&self, key: DataKey) -> Result<OpenFile> {
        let (file, mac) = self.open_with(key)?;
        metadata::verify_mac(&self.metadata, &file.key, &mac).map(|()| file)
    }

    /// The file in clear, and the MAC that its values have.
    fn open_with(&self, key: DataKey) -> Result<(OpenFile, String)> {
        let (mut documents, mut known) = (self.documents.clone(), Ciphertexts::default());
        let mac = Pass::run(Direction::Decrypt, &key, &self.metadata, &mut documents, &mut known)?;
        Ok((OpenFile { documents, layout: self.layout, metadata: self.metadata.clone(), key, known }, mac))
    }

    /// Whether one key is enough to open the file; `None` if a cloud key may help.
    pub(crate) fn opens_with(&self, key: &RecipientId) -> Option<bool> {
        groups::opens_with(&self.metadata, key)
    }

    /// Whether the file has values that matter, and its rule leaves all of them in clear.
    pub(crate) fn selects_nothing(&self, is_harmless: &dyn Fn(&str) -> bool) -> bool {
        !self.documents.iter().any(|document| any_text(document, &|text| ciphertext::is_value(text)))
            && self.documents.iter().any(|document| has_content(document, is_harmless))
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
