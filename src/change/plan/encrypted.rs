//! The SOPS files that gen makes. They have no digest: they are checked by their structure and their recipients, and
//! opened only where a change cannot be made otherwise.

use std::collections::BTreeSet;

use super::draft::{Draft, Problem};
use super::identity;
use crate::analysis::config::{KeyKind, LOCK_FILE};
use crate::base::diag::{Error, Result, Span, how_to_restore, shell_word};
use crate::base::tree::{self, Tree};
use crate::format::keys::{Keyring, PgpKey, Recipient, RecipientId, private_key};
use crate::format::sops::{self, Format, SopsFile, ciphertext};
use crate::format::yaml::Node;
use crate::k8s::object::{self, Id};

/// Where a PGP key's public part is kept.
pub(crate) fn public_key_path(fingerprint: &RecipientId) -> String {
    format!("keys/{fingerprint}.asc")
}

/// The object in a file.
pub(super) struct Slot<'a> {
    pub(super) path: String,
    pub(super) kind: KeyKind,
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    /// No setting renames the object, so one with another name is a copy of another file.
    pub(super) is_named_by_path: bool,
}

impl Slot<'_> {
    fn kind_and_field(&self) -> (&'static str, &'static str) {
        match self.kind {
            KeyKind::Secret => ("Secret", "stringData"),
            KeyKind::ConfigMap => ("ConfigMap", "data"),
        }
    }

    /// The text of the file with `values` as its data. The other fields of `object` stay.
    pub(super) fn encrypt(&self, mut object: Node, values: Node, recipients: &[Recipient]) -> Result<String> {
        let (kind, field) = self.kind_and_field();
        object.set("apiVersion", Node::string("v1"));
        object.set("kind", Node::string(kind));
        let metadata = object.get_or_insert("metadata", Node::null);
        metadata.set("name", Node::string(self.name));
        metadata.set("namespace", Node::string(self.namespace));
        for stale in ["data", "stringData"].into_iter().chain((self.kind == KeyKind::ConfigMap).then_some("type")) {
            object.remove(stale);
        }
        object.set(field, values);
        sops::encrypt_manifest(object, recipients)
    }

    /// The refusal to go on when both the file and gen.lock's entry for the cluster are gone.
    pub(super) fn lost(&self, way_out: &str) -> Error {
        Error::in_file(&self.path, format!("the file is missing, and so is the cluster's entry in {LOCK_FILE}"))
            .note("the cluster's other files show that it had a key, which a new one cannot replace")
            .hint(format!("{}; or {way_out}", how_to_restore(&self.path)))
    }

    /// The refusal to go on without a file that gen.lock knows of. `loss` says what a new key would cost.
    pub(super) fn missing(&self, loss: &str, way_out: &str) -> Error {
        Error::in_file(&self.path, format!("the file is missing, but {LOCK_FILE} lists its key"))
            .note(loss)
            .hint(format!("{}; or {way_out}", how_to_restore(&self.path)))
    }
}

/// An object for [`Slot::seal`] to fill, with its fields in their usual order.
pub(super) fn blank_object() -> Node {
    let metadata = Node::map([("name", Node::null()), ("namespace", Node::null())]);
    Node::map([("apiVersion", Node::null()), ("kind", Node::null()), ("metadata", metadata)])
}

/// An existing file with one object.
pub(super) struct EncryptedObject(SopsFile);

impl EncryptedObject {
    pub(super) fn read(tree: &dyn Tree, path: &str) -> Result<Option<Self>> {
        let Some(text) = tree.text(path)? else { return Ok(None) };
        let file = SopsFile::parse(&text, Format::Yaml, &Span::file(path))?;
        let [object] = file.documents() else {
            return Err(Error::in_file(path, "the file must hold exactly one object").hint(how_to_restore(path)));
        };
        let mut values = ["data", "stringData"]
            .into_iter()
            .flat_map(|field| object.get(field).map(Node::entries).unwrap_or_default());
        if let Some(clear) =
            values.find(|entry| !entry.value.text().is_empty() && !ciphertext::is_value(entry.value.text()))
        {
            return Err(Error::at(&clear.value.span, format!("the value of `{}` is not encrypted", clear.key.text))
                .note("to add a value to an encrypted file, use `gen secret edit`")
                .hint(how_to_restore(path)));
        }
        Ok(Some(Self(file)))
    }

    pub(super) fn object(&self) -> &Node {
        &self.0.documents()[0]
    }

    pub(super) fn ciphertext(&self, key: &str) -> Option<&str> {
        ["data", "stringData"].iter().find_map(|field| self.object().dig(&[field, key])).map(Node::text)
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.ciphertext(key).is_some()
    }

    pub(super) fn is_for(&self, recipient: &RecipientId) -> bool {
        self.0.recipients().iter().any(|own| own.names(recipient))
    }

    /// The file's text after a change to its object, for the same recipients.
    pub(super) fn changed(&self, keyring: &Keyring, change: impl FnOnce(&mut Node)) -> Result<String> {
        let mut open = self.0.open(keyring)?;
        change(&mut open.documents[0]);
        open.text()
    }

    /// The object in clear, and its data as text. `why` completes "gen must open this file ...".
    pub(super) fn open(&self, keyring: Option<&Keyring>, why: &str) -> Result<(Node, Node)> {
        let span = self.object().span.clone();
        let keyring = keyring.ok_or_else(|| {
            Error::at(&span, format!("gen must open this file {why}"))
                .hint("run `gen render` where the private key of one of the cluster's operators is available")
        })?;
        let object = self
            .0
            .decrypt(keyring)
            .map_err(|error| error.note(format!("gen must open this file {why}")))?
            .swap_remove(0);
        let mut values = Node::map([]);
        for (field, key, value) in object::data_values(&object).filter(|(field, ..)| *field != "binaryData") {
            let text = object::data_bytes(&object, field, value).and_then(|bytes| String::from_utf8(bytes).ok());
            values.set(
                key,
                Node::string(&text.ok_or_else(|| {
                    Error::at(&value.span, "the value is not base64 of text")
                        .hint(how_to_restore(span.name().unwrap_or_default()))
                })?),
            );
        }
        Ok((object, values))
    }
}

/// The recipients of a group of files. Their public keys are read when first needed.
pub(super) struct RecipientSet {
    ids: Vec<RecipientId>,
    loaded: Vec<Recipient>,
}

impl RecipientSet {
    pub(super) fn new(ids: Vec<RecipientId>) -> Self {
        Self { ids, loaded: Vec::new() }
    }

    pub(super) fn add(&mut self, id: RecipientId) {
        if !self.ids.contains(&id) {
            self.ids.push(id);
        }
    }

    /// Fails unless keys/ has every PGP recipient's key, which plain sops needs too.
    pub(super) fn require_public_keys(&self, draft: &mut Draft<'_>) -> Result<()> {
        self.ids.iter().try_for_each(|id| require_public_key(draft, id))
    }

    /// The file of a slot, checked; `Some(None)` if there is none. `None` means that a problem was noted.
    pub(super) fn check(&self, draft: &mut Draft<'_>, slot: &Slot<'_>) -> Option<Option<EncryptedObject>> {
        let read = read(draft, slot);
        let Some(encrypted) = draft.attempt(Problem::Edited, read)? else { return Some(None) };
        draft.attempt(Problem::Recipients, self.require_recipients(&encrypted, slot))?;
        Some(Some(encrypted))
    }

    /// As [`check`](Self::check), and gives the object the slot's kind, namespace and name if it has others.
    pub(super) fn find(&mut self, draft: &mut Draft<'_>, slot: &Slot<'_>) -> Option<Option<EncryptedObject>> {
        let Some(encrypted) = self.check(draft, slot)? else { return Some(None) };
        let id = Id::of(encrypted.object());
        if slot.is_named_by_path && (id.namespace, id.name) != (slot.namespace, slot.name) {
            let error = Error::at(
                &encrypted.object().span,
                format!("the file holds {}/{}, not {}/{}", id.namespace, id.name, slot.namespace, slot.name),
            );
            draft
                .plan
                .problems
                .push((Problem::Edited, error.note("two nodes must not share a key").hint(how_to_restore(&slot.path))));
            return None;
        }
        if (id.gvk.kind, id.namespace, id.name) != (slot.kind_and_field().0, slot.namespace, slot.name) {
            let why = format!(
                "to make it the {} {}/{}, as gen.yaml says",
                slot.kind_and_field().0,
                slot.namespace,
                slot.name
            );
            let rewritten = encrypted
                .open(draft.inputs.keyring, &why)
                .and_then(|(object, values)| self.rewrite(draft, slot, object, values));
            draft.attempt(Problem::Stale, rewritten)?;
        }
        Some(Some(encrypted))
    }

    fn require_recipients(&self, encrypted: &EncryptedObject, slot: &Slot<'_>) -> Result<()> {
        let (wanted, found): (BTreeSet<RecipientId>, _) =
            (self.ids.iter().cloned().collect(), encrypted.0.recipients());
        if wanted == found {
            return Ok(());
        }
        let lacking = wanted.difference(&found).map(|id| format!("it is not encrypted to {id}"));
        let extra = found.difference(&wanted).map(|id| format!("it is also encrypted to {id}"));
        let error = Error::in_file(&slot.path, "the file's recipients are not those of gen.yaml and gen.lock");
        Err(lacking.chain(extra).fold(error, Error::note).hint(
            "rendering never changes who can open a file; undo the change, or run `gen key add RECIPIENT` or `gen key remove RECIPIENT`",
        ))
    }

    /// `id` is that of the key among the values, if gen.lock lists it.
    pub(super) fn create(
        &mut self,
        draft: &mut Draft<'_>,
        slot: &Slot<'_>,
        id: Option<&str>,
        values: &[(&str, &str)],
    ) -> Result<()> {
        let mut object = blank_object();
        id.into_iter().for_each(|id| identity::annotate(&mut object, id));
        self.rewrite(draft, slot, object, Node::map(values.iter().map(|(key, text)| (*key, Node::string(text)))))
    }

    pub(super) fn rewrite(&mut self, draft: &mut Draft<'_>, slot: &Slot<'_>, object: Node, values: Node) -> Result<()> {
        for id in &self.ids[self.loaded.len()..] {
            require_public_key(draft, id)?;
            self.loaded.push(recipient_from(id, |path| draft.read(path))?);
        }
        draft.write(&slot.path, slot.encrypt(object, values, &self.loaded)?);
        Ok(())
    }
}

fn read(draft: &mut Draft<'_>, slot: &Slot<'_>) -> Result<Option<EncryptedObject>> {
    let encrypted = EncryptedObject::read(draft.work(), &slot.path)?;
    if encrypted.is_some() {
        draft.commit_if_new(&slot.path)?;
    }
    Ok(encrypted)
}

/// Fails unless keys/ has the key of a PGP recipient, and sees to it that git has it too.
pub(super) fn require_public_key(draft: &mut Draft<'_>, id: &RecipientId) -> Result<()> {
    if matches!(id, RecipientId::Age(_)) {
        return Ok(());
    }
    let path = public_key_path(id);
    public_key_text(draft.read(&path)?, id)?;
    draft.commit_if_new(&path)
}

/// `bytes` are those of the recipient's file in keys/.
fn public_key_text(bytes: Option<Vec<u8>>, id: &RecipientId) -> Result<String> {
    let path = public_key_path(id);
    let hint = || {
        let export =
            format!("mkdir -p keys && gpg --export --armor {} > {}", shell_word(id.as_str()), shell_word(&path));
        format!(
            "{}; or, if your keyring has the key, run `{export}` at the top of the repository",
            how_to_restore(&path)
        )
    };
    let bytes = bytes.ok_or_else(|| Error::in_file(&path, "this public key is missing").hint(hint()))?;
    let text = tree::decode(&bytes, &Span::default()).unwrap_or_default().into_owned();
    if !text.contains("BEGIN PGP PUBLIC KEY BLOCK") || private_key::may_be_in(&text) {
        return Err(
            Error::in_file(&path, "this file must hold an armoured public key, and no private one").hint(hint())
        );
    }
    Ok(text)
}

/// The key to encrypt to. A PGP key is read from keys/.
pub(super) fn recipient(tree: &dyn Tree, id: &RecipientId) -> Result<Recipient> {
    recipient_from(id, |path| tree.read(path))
}

fn recipient_from(id: &RecipientId, read: impl Fn(&str) -> Result<Option<Vec<u8>>>) -> Result<Recipient> {
    if let RecipientId::Age(text) = id {
        return Ok(Recipient::Age(text.clone()));
    }
    let path = public_key_path(id);
    let file = Span::file(&path);
    let key = PgpKey::parse(public_key_text(read(&path)?, id)?.as_bytes()).map_err(|error| error.or_at(&file))?;
    match key.id() == *id {
        true => Ok(Recipient::Pgp(Box::new(key))),
        false => {
            Err(Error::at(&file, format!("the file holds the key {}, not the one that it is named for", key.id()))
                .hint(how_to_restore(&path)))
        }
    }
}

pub(super) fn recipients(tree: &dyn Tree, ids: impl IntoIterator<Item = RecipientId>) -> Result<Vec<Recipient>> {
    ids.into_iter().collect::<BTreeSet<_>>().iter().map(|id| recipient(tree, id)).collect()
}
