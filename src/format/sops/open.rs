//! A SOPS file in clear, in memory, which can be changed and written again.

use super::cipher::DataKey;
use super::formats::FileLayout;
use super::leaves::{Ciphertexts, Direction, Pass};
use super::{Format, Policy, SopsFile, metadata, wrap};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::MAX_FILE_BYTES;
use crate::format::keys::{Keyring, Recipient, RecipientId};
use crate::format::yaml::Node;

pub(crate) struct OpenFile {
    pub(crate) documents: Vec<Node>,
    pub(super) layout: FileLayout,
    pub(super) metadata: Node,
    pub(super) key: DataKey,
    pub(super) known: Ciphertexts,
}

/// The text of a new SOPS file with one Kubernetes object, whose data is encrypted.
pub(crate) fn encrypt_manifest(object: Node, recipients: &[Recipient]) -> Result<String> {
    OpenFile::create(vec![object], Format::Yaml, &Policy::manifest(recipients), None)?.text()
}

impl OpenFile {
    /// A new file. It takes public keys only; the keyring is for the `sops` that cloud keys need.
    pub(crate) fn create(
        documents: Vec<Node>,
        format: Format,
        policy: &Policy,
        keyring: Option<&Keyring>,
    ) -> Result<Self> {
        let (key, mut metadata) = (DataKey::generate()?, metadata::create(&policy.settings));
        wrap::all(&mut metadata, &key, &policy.groups, keyring)?;
        let layout = FileLayout::new(format, policy.indent);
        Ok(Self { documents, layout, metadata, key, known: Ciphertexts::default() })
    }

    /// Changes who can open the file, and keeps its data key. `choose` is given the age and PGP recipients of one key
    /// group at a time, and returns those that the group is to have. Cloud keys stay.
    pub(crate) fn rewrap(
        &mut self,
        keyring: &Keyring,
        choose: impl FnMut(&[RecipientId]) -> Result<Vec<Recipient>>,
    ) -> Result<()> {
        let wanted = wrap::regroup(&self.metadata, choose);
        let done = wanted.and_then(|wanted| wrap::changes(&mut self.metadata, &self.key, &wanted, keyring));
        done.map_err(|error| error.or_at(&self.metadata.span))
    }

    /// As [`rewrap`](Self::rewrap), but with a new data key, which cloud keys get through the user's `sops`.
    pub(crate) fn rotate(
        &mut self,
        keyring: &Keyring,
        choose: impl FnMut(&[RecipientId]) -> Result<Vec<Recipient>>,
    ) -> Result<()> {
        let (key, mut metadata) = (DataKey::generate()?, self.metadata.clone());
        let wanted = wrap::regroup(&metadata, choose);
        let done = wanted.and_then(|wanted| wrap::all(&mut metadata, &key, &wanted, Some(keyring)));
        done.map_err(|error| error.or_at(&metadata.span))?;
        (self.key, self.metadata, self.known) = (key, metadata, Ciphertexts::default());
        Ok(())
    }

    /// The encrypted file. A value that has not changed keeps its ciphertext, and the MAC stays if all do.
    pub(crate) fn text(&self) -> Result<String> {
        self.layout.format.require_storable(&self.documents)?;
        let (mut documents, mut metadata) = (self.documents.clone(), self.metadata.clone());
        let mac = Pass::run(Direction::Encrypt, &self.key, &metadata, &mut documents, &mut self.known.clone())?;
        self.layout.format.require_same_mac(&documents)?;
        if metadata::verify_mac(&metadata, &self.key, &mac).is_err() {
            metadata::set_mac(&mut metadata, &self.key, &mac)?;
        }
        let text = self.layout.emit_encrypted(documents, &metadata);
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::new(format!(
                "encrypted, the file would be larger than the limit of {} MiB",
                MAX_FILE_BYTES >> 20
            ))
            .hint("split it into smaller files"));
        }
        self.require_readable(&text).map(|()| text)
    }

    /// The plaintext may be gone once the file is written, so a file that would not open must never be.
    fn require_readable(&self, text: &str) -> Result<()> {
        let file = SopsFile::parse(text, self.layout.format, &Span::default());
        file.and_then(|file| file.open_verified(self.key.clone())).map(drop).map_err(|cause| {
            let first = self.documents.first().map(|document| document.span.clone()).unwrap_or_default();
            Error::at(&first, "the file would not open again once encrypted")
                .note(cause.message())
                .hint("check that no `_comment_regex` of its rule in .sops.yaml matches `ENC[AES256_GCM,...]`, and that its format can hold every value")
        })
    }
}
