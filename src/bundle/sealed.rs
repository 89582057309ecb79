//! The SOPS files that gen makes. They have no digest: they are checked by their structure and their recipients, and
//! opened only where a change cannot be made otherwise.

use std::collections::BTreeSet;

use super::draft::{Draft, Problem};
use crate::config::{KeyKind, LOCK_FILE};
use crate::diag::{Error, Result, Span};
use crate::keys::{PgpKey, Recipient, RecipientId};
use crate::object::{self, Id};
use crate::sops::{self, Format, SopsFile};
use crate::yaml::Node;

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

    /// Makes `object` the one of this slot, with `values` as its data. Its other fields stay.
    fn fill(&self, object: &mut Node, values: Node) {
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
    }

    /// The refusal to go on when both the file and gen.lock's entry for the cluster are gone.
    pub(super) fn lost(&self, way_out: &str) -> Error {
        Error::in_file(&self.path, format!("the file is missing, and so is the cluster's entry in {LOCK_FILE}"))
            .note("the cluster's other files show that it had a key, which a new one cannot replace")
            .hint(format!("restore both with `git restore`; or {way_out}"))
    }

    /// The refusal to go on without a file that gen.lock knows of. `loss` says what a new key would cost.
    pub(super) fn missing(&self, loss: &str, way_out: &str) -> Error {
        Error::in_file(&self.path, format!("the file is missing, but {LOCK_FILE} lists its key"))
            .note(loss)
            .hint(format!("restore it with `git restore`; or {way_out}"))
    }
}

/// An existing file with one object.
pub(super) struct Sealed(SopsFile);

impl Sealed {
    fn object(&self) -> &Node {
        &self.0.documents()[0]
    }

    pub(super) fn ciphertext(&self, key: &str) -> Option<&str> {
        ["data", "stringData"].iter().find_map(|field| self.object().dig(&[field, key])).map(Node::text)
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.ciphertext(key).is_some()
    }

    /// The object in clear, and its data as text. `why` completes "gen must open this file ...".
    pub(super) fn open(&self, draft: &Draft<'_>, why: &str) -> Result<(Node, Node)> {
        let span = self.object().span;
        let keyring = draft.inputs.keyring.ok_or_else(|| {
            Error::at(span, format!("gen must open this file {why}")).hint("run `gen render` with an operator's key")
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
                    Error::at(value.span, "the value is not base64 of text").hint("mend it with `sops edit`")
                })?),
            );
        }
        Ok((object, values))
    }
}

/// The recipients of a group of files. Their public keys are read when first needed.
pub(super) struct Vault {
    ids: Vec<RecipientId>,
    loaded: Vec<Recipient>,
}

impl Vault {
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
        self.ids.iter().try_for_each(|id| require_public_key(draft, id).map(drop))
    }

    /// The file of a slot, checked; `Some(None)` if there is none. `None` means that a problem was noted.
    pub(super) fn check(&self, draft: &mut Draft<'_>, slot: &Slot<'_>) -> Option<Option<Sealed>> {
        let read = read(draft, slot);
        let Some(sealed) = draft.attempt(Problem::Edited, read)? else { return Some(None) };
        draft.attempt(Problem::Recipients, self.require_recipients(&sealed, slot))?;
        Some(Some(sealed))
    }

    /// As [`check`](Self::check), and gives the object the slot's kind, namespace and name if it has others.
    pub(super) fn find(&mut self, draft: &mut Draft<'_>, slot: &Slot<'_>) -> Option<Option<Sealed>> {
        let Some(sealed) = self.check(draft, slot)? else { return Some(None) };
        let id = Id::of(sealed.object());
        if slot.is_named_by_path && (id.namespace, id.name) != (slot.namespace, slot.name) {
            let error = Error::at(
                sealed.object().span,
                format!("the file holds {}/{}, not {}/{}", id.namespace, id.name, slot.namespace, slot.name),
            );
            draft
                .plan
                .problems
                .push((Problem::Edited, error.hint("restore it with `git restore`; two nodes must not share a key")));
            return None;
        }
        if (id.gvk.kind, id.namespace, id.name) != (slot.kind_and_field().0, slot.namespace, slot.name) {
            let why = format!(
                "to make it the {} {}/{}, as gen.yaml says",
                slot.kind_and_field().0,
                slot.namespace,
                slot.name
            );
            let rewritten =
                sealed.open(draft, &why).and_then(|(object, values)| self.rewrite(draft, slot, object, values));
            draft.attempt(Problem::Stale, rewritten)?;
        }
        Some(Some(sealed))
    }

    fn require_recipients(&self, sealed: &Sealed, slot: &Slot<'_>) -> Result<()> {
        let (wanted, found): (BTreeSet<RecipientId>, _) = (self.ids.iter().cloned().collect(), sealed.0.recipients());
        if wanted == found {
            return Ok(());
        }
        let lacking = wanted.difference(&found).map(|id| format!("it is not encrypted to {id}"));
        let extra = found.difference(&wanted).map(|id| format!("it is also encrypted to {id}"));
        let error = Error::in_file(&slot.path, "the file's recipients are not those of gen.yaml and gen.lock");
        Err(lacking
            .chain(extra)
            .fold(error, Error::note)
            .hint("rendering never changes who can open a file; undo the change, or follow docs/keys.md"))
    }

    pub(super) fn create(&mut self, draft: &mut Draft<'_>, slot: &Slot<'_>, values: &[(&str, &str)]) -> Result<()> {
        self.rewrite(draft, slot, Node::map([]), Node::map(values.iter().map(|(key, text)| (*key, Node::string(text)))))
    }

    pub(super) fn rewrite(
        &mut self,
        draft: &mut Draft<'_>,
        slot: &Slot<'_>,
        mut object: Node,
        values: Node,
    ) -> Result<()> {
        for id in &self.ids[self.loaded.len()..] {
            self.loaded.push(load(draft, id)?);
        }
        slot.fill(&mut object, values);
        draft.write(&slot.path, sops::encrypt_manifest(object, &self.loaded)?);
        Ok(())
    }
}

fn read(draft: &mut Draft<'_>, slot: &Slot<'_>) -> Result<Option<Sealed>> {
    let Some(text) = draft.work().text(&slot.path)? else { return Ok(None) };
    let file = SopsFile::parse(&text, Format::Yaml, Span::file(&slot.path))?;
    let [object] = file.documents() else {
        return Err(
            Error::in_file(&slot.path, "the file must hold exactly one object").hint("restore it with `git restore`")
        );
    };
    let mut values =
        ["data", "stringData"].into_iter().flat_map(|field| object.get(field).map(Node::entries).unwrap_or_default());
    if let Some(clear) = values.find(|entry| !entry.value.text().is_empty() && !entry.value.text().starts_with("ENC["))
    {
        return Err(Error::at(clear.value.span, format!("the value of `{}` is not encrypted", clear.key.text))
            .hint("restore the file with `git restore`, and change it with `sops edit`"));
    }
    draft.commit_if_new(&slot.path)?;
    Ok(Some(Sealed(file)))
}

/// The bytes of a PGP recipient's key; `None` for an age recipient.
pub(super) fn require_public_key(draft: &mut Draft<'_>, id: &RecipientId) -> Result<Option<Vec<u8>>> {
    if matches!(id, RecipientId::Age(_)) {
        return Ok(None);
    }
    let path = public_key_path(id);
    let export = format!("write it with `gpg --export --armor {id} > {path}`");
    let bytes = draft.read(&path)?.ok_or_else(|| {
        Error::in_file(&path, "this public key is missing").hint(format!("restore it with `git restore`, or {export}"))
    })?;
    let text = crate::tree::decode(&bytes, Span::default()).unwrap_or_default().into_owned();
    if !text.contains("BEGIN PGP PUBLIC KEY BLOCK") || text.contains("PRIVATE KEY") {
        return Err(
            Error::in_file(&path, "this file must hold an armoured public key, and no private one").hint(export)
        );
    }
    draft.commit_if_new(&path)?;
    Ok(Some(text.into_bytes()))
}

fn load(draft: &mut Draft<'_>, id: &RecipientId) -> Result<Recipient> {
    let Some(bytes) = require_public_key(draft, id)? else { return Ok(Recipient::Age(id.to_string())) };
    let file = Span::file(&public_key_path(id));
    let key = PgpKey::parse(&bytes).map_err(|error| error.or_at(file))?;
    match key.id() == *id {
        true => Ok(Recipient::Pgp(Box::new(key))),
        false => Err(Error::at(file, format!("the file holds the key {}, not the one that it is named for", key.id()))
            .hint("restore it with git")),
    }
}
