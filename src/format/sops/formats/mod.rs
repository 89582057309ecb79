//! The forms of SOPS files, as nodes and back: YAML, JSON, dotenv, INI and binary.

mod dotenv;
mod flat;
mod ini;
mod json;
mod layout;

use foldhash::HashSet;
pub(super) use layout::FileLayout;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, path};
use crate::format::sops::ciphertext;
use crate::format::sops::ciphertext::MARK;
use crate::format::yaml::{self, Dialect, Layout, Node, Scalar, Typed};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// JSON with the whole content as one value.
    Binary,
}

impl Format {
    pub(crate) const ALL: [Self; 5] = [Self::Yaml, Self::Json, Self::Dotenv, Self::Ini, Self::Binary];

    /// The form of an encrypted file. As with `sops --input-type`, that may be another than its name says.
    pub(crate) fn stored(name: &str, text: &str) -> Self {
        let named = Self::of(name);
        match Self::detect(text.as_bytes()).filter(|_| !named.is_marked(text.as_bytes())) {
            Some(found) => found,
            // Binary files are JSON too, but with nothing beside `data` and `sops`.
            None if named == Self::Binary && json::has_more_than_data(text) => Self::Json,
            None => named,
        }
    }

    /// The form that sops takes a file of this name for.
    pub(crate) fn of(name: &str) -> Self {
        match name.rsplit_once('.').map_or("", |(_, end)| end) {
            _ if path::is_yaml(name) => Self::Yaml,
            "json" | "dockerconfigjson" => Self::Json,
            "env" => Self::Dotenv,
            "ini" => Self::Ini,
            _ => Self::Binary,
        }
    }

    /// Whether Flux takes the bytes for an encrypted file of this form. It looks for nothing but this exact text.
    pub(crate) fn is_marked(self, bytes: &[u8]) -> bool {
        let marker = match self {
            Self::Yaml => ["mac: ", MARK].concat(),
            Self::Json | Self::Binary => ["\"mac\": \"", MARK].concat(),
            Self::Dotenv => ["sops_mac=", MARK].concat(),
            Self::Ini => "[sops]".to_owned(),
        };
        memchr::memmem::find(bytes, marker.as_bytes()).is_some()
    }

    /// The form whose marker the bytes have.
    pub(crate) fn detect(bytes: &[u8]) -> Option<Self> {
        let encrypted = ciphertext::is_in(bytes);
        [Self::Dotenv, Self::Json, Self::Yaml, Self::Ini]
            .into_iter()
            .find(|format| encrypted && format.is_marked(bytes))
    }

    /// As sops' `--input-type` calls it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
            Self::Dotenv => "dotenv",
            Self::Ini => "ini",
            Self::Binary => "binary",
        }
    }

    /// The documents that are not empty, with their metadata, if any, under `sops`.
    pub(super) fn parse(self, text: &str, file: &Span) -> Result<Vec<Node>> {
        if matches!(self, Self::Dotenv | Self::Ini) {
            require_line_feeds(text, file).and_then(|()| yaml::require_few_pairs(text, file))?;
        }
        match self {
            Self::Yaml => without_empty(yaml::parse_verbatim(text, file)?),
            Self::Json | Self::Binary => Ok(vec![json::parse(text, file)?]),
            Self::Dotenv => Ok(vec![dotenv::parse(text, file)?]),
            Self::Ini => Ok(vec![ini::parse(text, file)?]),
        }
    }

    /// The documents of a file in clear.
    pub(crate) fn read(self, bytes: &[u8], file: &Span) -> Result<Vec<Node>> {
        self.read_edited(bytes, b"", file)
    }

    /// The same for an edit of `shown`, which gen wrote. A line that the user has left alone means what it meant there.
    pub(crate) fn read_edited(self, bytes: &[u8], shown: &[u8], file: &Span) -> Result<Vec<Node>> {
        if self == Self::Binary {
            let data = str::from_utf8(bytes).map_or_else(|_| Scalar::binary(bytes), Scalar::string);
            return Ok(vec![Node::map([("data", data.into())]).at(file)]);
        }
        let text = tree::decode(bytes, file)?;
        let untouched: HashSet<&str> = str::from_utf8(shown).unwrap_or("").lines().collect();
        let typed = |from: &[char], to: &str| -> String {
            let plain = |line: &str| {
                if untouched.contains(line.trim_end_matches(['\r', '\n'])) {
                    line.replace(from, to)
                } else {
                    line.to_owned()
                }
            };
            text.split_inclusive('\n').map(plain).collect()
        };
        match self {
            Self::Dotenv => require_line_feeds(&text, file)
                .and_then(|()| dotenv::require_single_lines(&typed(&['"', '\''], ""), file))?,
            Self::Yaml => yaml::require_whole_values(&typed(&['#'], "# "), file)?,
            Self::Ini | Self::Json | Self::Binary => {}
        }
        let documents = self.parse(&text, file)?;
        self.require_storable(&documents).map_err(|error| error.or_at(file))?;
        Ok(documents)
    }

    /// Refuses what sops could not read back.
    pub(super) fn require_storable(self, documents: &[Node]) -> Result<()> {
        if documents.is_empty() {
            return Err(Error::new("there is nothing to encrypt").hint("write at least one `key: value`"));
        }
        for document in documents {
            if !document.is_map() {
                return Err(Error::at(
                    &document.span,
                    format!("sops holds mappings, and this is {}", document.describe()),
                )
                .hint("put it under a key"));
            }
            if let Some(reserved) = document.get("sops") {
                let name = if self == Self::Dotenv { "sops_..." } else { "sops" };
                return Err(Error::at(&reserved.span, format!("sops keeps the name `{name}` for its own data"))
                    .hint("rename this; or, if the file is encrypted already, change it with `gen secret edit`"));
            }
            self.require_storable_values(document)?;
        }
        Ok(())
    }

    fn require_storable_values(self, node: &Node) -> Result<()> {
        let is_text = |key: &Scalar| matches!(key.typed(Dialect::Modern), Ok(Typed::Str(_)));
        if let Some(entry) = node.entries().iter().find(|entry| !is_text(&entry.key)) {
            return Err(Error::at(&entry.value.span, "sops takes only text as a key").hint("put the key in quotes"));
        }
        if let Some(Ok(Typed::Int(number))) = node.scalar().map(|scalar| scalar.typed(Dialect::Modern))
            && self == Self::Yaml
            && i64::try_from(number).is_err()
        {
            return Err(Error::at(&node.span, "the number is too large for sops").hint("put it in quotes"));
        }
        node.children().try_for_each(|child| self.require_storable_values(child))
    }

    /// Refuses the encrypted documents if a clear value in them would have another MAC in sops.
    pub(super) fn require_same_mac(self, documents: &[Node]) -> Result<()> {
        documents.iter().filter(|_| self == Self::Json).try_for_each(json::require_exact_numbers)
    }

    /// Documents in clear, as sops prints them.
    pub(crate) fn emit(self, documents: &[Node]) -> Vec<u8> {
        let Some(first) = documents.first() else { return Vec::new() };
        match self {
            Self::Yaml => yaml::emit(documents, Layout::SOPS).into(),
            Self::Json => json::emit(first, "\t").into(),
            Self::Dotenv => dotenv::emit(first, None).into(),
            Self::Ini => ini::emit(first, None).into(),
            Self::Binary => first
                .get("data")
                .and_then(Node::scalar)
                .map(|data| data.binary_bytes().unwrap_or_else(|| data.text.as_bytes().to_vec()))
                .unwrap_or_default(),
        }
    }
}

/// Lines that end in a carriage return alone would all be taken for one value, or for one comment.
pub(crate) fn require_line_feeds(text: &str, file: &Span) -> Result<()> {
    match text.contains('\r') && !text.contains('\n') {
        true => Err(Error::at(file, "the lines end in a carriage return alone").hint("save the file with LF or CRLF")),
        false => Ok(()),
    }
}

/// Drops the empty documents, whose comments go to the one before, and refuses repeated keys.
pub(super) fn without_empty(documents: Vec<Node>) -> Result<Vec<Node>> {
    let mut kept: Vec<Node> = Vec::new();
    for document in documents {
        document.reject_duplicate_keys()?;
        if !document.is_null() {
            kept.push(document);
        } else if let Some((comments, last)) = document.comments.zip(kept.last_mut()) {
            last.comments.get_or_insert_default().below.extend(comments.below);
        }
    }
    Ok(kept)
}
