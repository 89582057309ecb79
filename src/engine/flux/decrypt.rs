//! SOPS under Flux: what it decrypts before and after the build, and the ciphertext that is left without a key.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::base::diag::{Error, Result, Span};
use crate::base::tree;
use crate::engine::kustomize::{Input, Opener};
use crate::format::keys::Keyring;
use crate::format::sops::{Format, SopsFile, ciphertext};
use crate::format::yaml::Node;
use crate::k8s::object::{self, Id};

/// Something encrypted that a build holds.
pub(crate) struct Ciphertext {
    pub(crate) span: Span,
    /// The position of the object among those of its unit.
    pub(crate) object: usize,
    pub(crate) carrier: Carrier,
    /// The kind of the object; `None` if its kind or name is encrypted too.
    pub(crate) kind: Option<String>,
    pub(crate) file: Option<SopsFile>,
    /// Why Flux cannot decrypt the object as kustomize has left it.
    pub(crate) damage: Option<Error>,
    /// The `sops` block that was taken from the object.
    block: Option<Node>,
}

impl Ciphertext {
    /// Flux decrypts no generator's input but a Secret's.
    pub(crate) fn can_be_decrypted_by_flux(&self) -> bool {
        self.carrier == Carrier::Object || self.kind.as_deref() != Some("ConfigMap")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Carrier {
    /// The object has a `sops` block.
    Object,
    /// A value of the object is a whole SOPS file.
    Value,
    /// A generator made the object from an encrypted env file.
    EnvFile,
    /// A value is ciphertext, and the `sops` block that holds its key is gone.
    Lost,
}

/// Decrypts the files of a `secretGenerator` and of `patches`. With `keeps_ciphertext`, one that the keyring does not open
/// stays as it is.
pub(crate) fn opener(keyring: Keyring, keeps_ciphertext: bool) -> Opener<'static> {
    Box::new(move |input: Input<'_>, bytes: Vec<u8>, file: Span| {
        let format = match input {
            Input::Env(name) if Format::of(name) == Format::Binary => Format::Dotenv,
            Input::Env(name) | Input::File(name) | Input::Patch(name) => Format::of(name),
        };
        match format.is_marked(&bytes).then(|| open_file(&bytes, format, format, &file, &keyring)) {
            Some(opened) if opened.is_ok() || !keeps_ciphertext => opened,
            _ => Ok(bytes),
        }
    })
}

fn open_file(bytes: &[u8], stored: Format, wanted: Format, file: &Span, keyring: &Keyring) -> Result<Vec<u8>> {
    Ok(wanted.emit(&SopsFile::parse(&tree::decode(bytes, file)?, stored, file)?.decrypt_unverified(keyring)?))
}

/// Decrypts an object in place. Like Flux it checks no MAC, since kustomize has changed the clear fields.
pub(crate) fn open_object(object: &mut Node, keyring: &Keyring) -> Result<()> {
    if is_encrypted(object) {
        if !is_exempt(object) {
            let file = SopsFile::from_documents(vec![object.clone()], &object.span)?;
            *object = file.decrypt_unverified(keyring)?.swap_remove(0);
        }
        return Ok(());
    }
    let mut opened = Vec::new();
    for (field, key, value) in
        object::data_values(object).filter(|(field, ..)| *field == "data" && object::is_secret(object))
    {
        let bytes = object::data_bytes(object, field, value).unwrap_or_default();
        if let Some(stored) = Format::detect(&bytes) {
            let plain = open_file(&bytes, stored, Format::of(key), &Span::default(), keyring)
                .map_err(|error| error.note(format!("this is in the value at {}", value.span)))?;
            opened.push((key.to_owned(), Node::string(&BASE64_STANDARD.encode(plain)).at(&value.span)));
        }
    }
    opened.into_iter().for_each(|(key, value)| object.get_or_insert("data", Node::null).set(&key, value));
    Ok(())
}

/// What Flux would make of an object that was built without a key, if this one opens all its `ciphertexts`.
pub(crate) fn decrypted(object: &Node, ciphertexts: &[&Ciphertext], keyring: &Keyring) -> Option<Node> {
    let mut clear = object.clone();
    let first = ciphertexts.first()?;
    match first.carrier {
        Carrier::Lost => return None,
        Carrier::EnvFile => {
            let documents = first.file.as_ref()?.decrypt_unverified(keyring).ok()?;
            clear.remove("data");
            clear.set("stringData", documents.into_iter().next()?);
        }
        Carrier::Object | Carrier::Value => {
            first.block.iter().for_each(|block| clear.set("sops", block.clone()));
            open_object(&mut clear, keyring).ok()?;
        }
    }
    Some(clear)
}

fn is_encrypted(object: &Node) -> bool {
    !object.text_at(&["sops", "mac"]).is_empty()
}

/// Flux applies such an object as it is, for something else to decrypt.
fn is_exempt(object: &Node) -> bool {
    super::switch(object, "annotations", "decrypt").eq_ignore_ascii_case("disabled")
}

/// Flux decrypts after the build, with one file's key, and every value that the file's rule selects.
fn damage(object: &Node) -> Option<Error> {
    fn find<'n>(node: &'n Node, test: &dyn Fn(&Node) -> bool) -> Option<&'n Node> {
        test(node).then_some(node).or_else(|| node.children().find_map(|child| find(child, test)))
    }
    let (own, block) = (object.span.name(), object.dig(&["sops", "mac"])?.span.name());
    if let Some(other) = find(object, &|node| ciphertext::is_value(node.text()) && node.span.name() != block) {
        let error =
            Error::at(&other.span, "kustomize merges this value with another SOPS file, which has a key of its own");
        return Some(
            error.note(format!("the other is {}", block?)).hint("keep an object's encrypted values in one file"),
        );
    }
    // A block from a patch is gone by the time of the build, since Flux decrypts patches first.
    let file = SopsFile::from_documents(vec![object.clone()], &object.span).ok().filter(|_| own == block)?;
    // What the file itself holds in clear is a finding of its own.
    let added = file.wrongly_clear().ok()?.into_iter().find(|value| value.span.name() != own)?;
    Some(
        Error::at(
            &added.span,
            "kustomize puts this value into a SOPS file, where Flux fails on anything but ciphertext",
        )
        .or_at(&object.span)
        .note(format!("the encrypted object is at {}", object.span))
        .hint(
            "move the value into that file with `gen secret edit FILE`, or encrypt only the fields that hold secrets",
        ),
    )
}

/// What is encrypted in an object. Its `sops` block is taken out, as decrypting would.
pub(super) fn take_ciphertexts(object: &mut Node, position: usize) -> Vec<Ciphertext> {
    let id = Id::of(object);
    let readable = ![object.api_version(), id.gvk.kind, id.namespace, id.name].iter().any(ciphertext::is_in);
    let kind = readable.then(|| id.gvk.kind.to_owned());
    let found = |span: Span, carrier: Carrier, file: Option<SopsFile>| Ciphertext {
        span,
        object: position,
        carrier,
        kind: kind.clone(),
        file,
        damage: None,
        block: None,
    };
    if is_encrypted(object) {
        // The objects of sops-secrets-operator keep their block for it to read.
        if is_exempt(object) || id.gvk.kind == "SopsSecret" {
            return Vec::new();
        }
        let (span, damage) = (object.span.clone(), damage(object));
        let block = object.remove("sops");
        let documents = block.iter().map(|block| Node::map([("sops", block.clone())])).collect();
        return vec![Ciphertext {
            block,
            damage,
            ..found(span.clone(), Carrier::Object, SopsFile::from_documents(documents, &span).ok())
        }];
    }
    if id.gvk.kind != "ConfigMap" && !object::is_secret(object) {
        return Vec::new();
    }
    let values: Vec<_> = object::data_values(object)
        .filter_map(|(field, key, value)| {
            let is_encrypted = ciphertext::is_value(value.text());
            Some((
                key,
                value.span.clone(),
                if is_encrypted { value.text().into() } else { object::data_bytes(object, field, value)? },
            ))
        })
        .collect();
    if let Some((_, span, _)) = values.iter().find(|(key, _, bytes)| *key == "sops_mac" && ciphertext::is_value(bytes))
    {
        let text: String =
            values.iter().map(|(key, _, bytes)| format!("{key}={}\n", String::from_utf8_lossy(bytes))).collect();
        return vec![found(span.clone(), Carrier::EnvFile, SopsFile::parse(&text, Format::Dotenv, span).ok())];
    }
    let whole_file = |(_, span, bytes): &(&str, Span, Vec<u8>)| {
        if ciphertext::is_value(bytes) && ciphertext::is_in(bytes) && !is_exempt(object) {
            return Some(found(span.clone(), Carrier::Lost, None));
        }
        let format = Format::detect(bytes)?;
        Some(found(span.clone(), Carrier::Value, SopsFile::parse(&String::from_utf8_lossy(bytes), format, span).ok()))
    };
    values.iter().filter_map(whole_file).collect()
}
