//! Every SOPS file of a repository, whatever its name and form, and those inside other files.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use rayon::prelude::*;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree};
use crate::format::keys::RecipientId;
use crate::format::sops::{Format, SopsFile, ciphertext};
use crate::format::yaml;
use crate::k8s::object;

/// A file of the repository with ciphertext in it.
pub(super) struct Carrier {
    pub(super) path: String,
    text: String,
    pub(super) parts: Vec<Part>,
    /// Text with ciphertext that is no SOPS file, and why not.
    unreadable: Vec<(String, Error)>,
}

/// One SOPS file. It is mostly all of its carrier, but Flux also decrypts single documents, and values of Secrets.
pub(super) struct Part {
    pub(super) file: SopsFile,
    pub(super) recipients: BTreeSet<RecipientId>,
    /// How the carrier spells it.
    stored: String,
    is_base64: bool,
}

#[derive(Default)]
pub(super) struct Inventory {
    pub(super) carriers: Vec<Carrier>,
    /// The files that could not be looked into, each with the cause.
    pub(super) unread: Vec<(String, Error)>,
}

pub(super) fn take(tree: &dyn Tree, files: &[String]) -> Inventory {
    let read = |path: &String| Ok(Carrier::of(path, &tree.bytes(path)?));
    let mut inventory = Inventory::default();
    for (path, found) in files.iter().zip(files.par_iter().map(read).collect::<Vec<Result<_>>>()) {
        match found {
            Ok(carrier) => inventory.carriers.extend(carrier),
            Err(error) => inventory.unread.push((path.clone(), error)),
        }
    }
    inventory
}

fn parse(text: &str, name: &str, span: &Span) -> Result<SopsFile> {
    SopsFile::parse(text, Format::stored(name, text), span)
}

/// The documents of a YAML text, if they were not encrypted as one file, and each with the lines above it.
fn separate_documents(text: &str) -> Option<Vec<(usize, &str)>> {
    let (mut documents, mut start, mut end, mut lines_above) = (Vec::new(), 0, 0, 0);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        end += line.len();
        if line.split_whitespace().next() == Some("---") && line.starts_with('-') {
            documents.push((lines_above, &text[start..end - line.len()]));
            (start, lines_above) = (end, number + 1);
        }
    }
    documents.push((lines_above, &text[start..]));
    documents.retain(|(_, document)| {
        document.lines().any(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    });
    let macs: BTreeSet<_> = documents
        .iter()
        .map(|(_, document)| document.lines().map(str::trim).rfind(|line| line.starts_with("mac:")))
        .collect();
    (macs.len() > 1).then_some(documents)
}

impl Carrier {
    fn of(path: &str, bytes: &[u8]) -> Option<Self> {
        let file = Span::file(path);
        let text = tree::decode(bytes, &file).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
        let (has_plain, has_encoded) = (ciphertext::is_in(&*text), ciphertext::is_in_base64(&*text));
        if !has_plain && !has_encoded {
            return None;
        }
        let mut carrier =
            Self { path: path.to_owned(), text: text.to_string(), parts: Vec::new(), unreadable: Vec::new() };
        let documents = separate_documents(&text).unwrap_or_else(|| vec![(0, &text)]);
        for (lines_above, document) in documents.into_iter().filter(|(_, document)| ciphertext::is_in(document)) {
            carrier.add(parse(document, path, &file.below(lines_above)), document, None);
        }
        let objects = if has_encoded { yaml::parse(&text, &file).unwrap_or_default() } else { Vec::new() };
        for secret in objects.iter().filter(|object| object::is_secret(object)) {
            for (field, key, value) in object::data_values(secret).filter(|(field, ..)| *field == "data") {
                let inner = object::data_bytes(secret, field, value).and_then(|bytes| String::from_utf8(bytes).ok());
                let Some(inner) = inner.filter(|inner| ciphertext::is_in(inner)) else { continue };
                let parsed = match text.contains(value.text()) {
                    true => parse(&inner, key, &file),
                    false => Err(Error::at(&value.span, "the base64 of this SOPS file is spread over several lines")),
                };
                carrier.add(parsed, &inner, Some(value.text()));
            }
        }
        Some(carrier)
    }

    fn add(&mut self, parsed: Result<SopsFile>, text: &str, base64: Option<&str>) {
        match parsed {
            Ok(file) => {
                let stored = base64.unwrap_or(text).to_owned();
                self.parts.push(Part { recipients: file.recipients(), file, stored, is_base64: base64.is_some() });
            }
            Err(error) if text.contains("lastmodified") => self.unreadable.push((text.to_owned(), error)),
            // Without a `sops` block there is no data key, as on a page that quotes a value.
            Err(_) => {}
        }
    }

    pub(super) fn has_unreadable_parts(&self) -> bool {
        !self.unreadable.is_empty()
    }

    /// Fails if ciphertext for one of the keys is in a form that gen cannot write again, such as an inline patch.
    pub(super) fn require_readable<'a>(&self, mut keys: impl Iterator<Item = &'a RecipientId>) -> Result<()> {
        if !self.has_unreadable_parts() {
            return Ok(());
        }
        let naming = |key: &RecipientId| self.unreadable.iter().find(|(text, _)| text.contains(key.as_str()));
        match keys.find_map(naming) {
            Some((_, cause)) => Err(Error::in_file(
                &self.path,
                format!("its ciphertext cannot be read as a SOPS file: {}", cause.message()),
            )
            .hint("mend the file, or move the ciphertext into a file of its own")),
            None => Ok(()),
        }
    }

    /// The carrier's text with new texts for some of its parts.
    pub(super) fn with(&self, replaced: &[(&Part, String)]) -> String {
        replaced.iter().fold(self.text.clone(), |text, (part, new)| match part.is_base64 {
            true => text.replacen(&part.stored, &BASE64_STANDARD.encode(new), 1),
            false => text.replacen(&part.stored, new, 1),
        })
    }
}
