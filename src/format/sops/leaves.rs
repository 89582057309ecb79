//! Encrypts or decrypts the values and comments of documents in place, and computes their MAC.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256, Sha512};

use super::cipher::{DataKey, Plain};
use super::selection::Selection;
use crate::base::diag::{Error, Result};
use crate::format::sops::ciphertext;
use crate::format::yaml::{Dialect, Node, Scalar, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Encrypt,
    Decrypt,
}

/// The ciphertexts that decrypting met, for encrypting to use again. One is only ever given to the same plaintext at
/// the same path, so no IV serves two messages.
#[derive(Clone, Default)]
pub(super) struct Ciphertexts {
    by_plaintext: HashMap<(String, &'static str, Vec<u8>), VecDeque<String>>,
    /// The comments that were stored as list items.
    items: HashSet<String>,
}

impl Ciphertexts {
    fn of(&mut self, plain: &Plain, context: &str) -> &mut VecDeque<String> {
        // In clear, a whole float looks like an integer, and bytes like a string.
        let kind = match plain.kind {
            "float" => "int",
            "bytes" => "str",
            other => other,
        };
        self.by_plaintext.entry((context.to_owned(), kind, plain.bytes.clone())).or_default()
    }
}

pub(super) struct Pass<'a> {
    known: &'a mut Ciphertexts,
    direction: Direction,
    key: &'a DataKey,
    selection: Selection,
    mac_only_encrypted: bool,
    hash: Sha512,
    /// The keys from the root, each followed by `:`. List positions are no part of it.
    path: String,
}

impl<'a> Pass<'a> {
    /// Runs over the documents as their metadata says, and returns the MAC of their plaintext.
    pub(super) fn run(
        direction: Direction,
        key: &'a DataKey,
        metadata: &Node,
        documents: &mut [Node],
        known: &'a mut Ciphertexts,
    ) -> Result<String> {
        let mac_only_encrypted = metadata.text_at(&["mac_only_encrypted"]).eq_ignore_ascii_case("true");
        let mut hash = Sha512::new();
        if mac_only_encrypted {
            hash.update(Sha256::digest("sops"));
        }
        let mut pass = Self {
            known,
            direction,
            key,
            selection: Selection::read(metadata)?,
            mac_only_encrypted,
            hash,
            path: String::new(),
        };
        for document in documents {
            pass.member(None, document, false, false)?;
        }
        Ok(hex::encode_upper(pass.hash.finalize()))
    }

    /// An entry or an item with its comments. `matched` covers the way here, and `after_match` the comments since the
    /// last sibling. The result is that flag for the next sibling.
    fn member(&mut self, key: Option<&str>, node: &mut Node, matched: bool, after_match: bool) -> Result<bool> {
        let mut comments = node.comments.take();
        let mut here = after_match;
        for comment in comments.iter_mut().flat_map(|comments| comments.above.iter_mut().chain(&mut comments.beside)) {
            here |= self.comment(comment, matched || here)?;
        }
        let length = self.path.len();
        self.path.extend(key.into_iter().flat_map(|key| [key, ":"]));
        self.value(node, matched || here || key.is_some_and(|key| self.selection.matches_key(key)))?;
        self.path.truncate(length);
        let mut next = false;
        for comment in comments.iter_mut().flat_map(|comments| &mut comments.below) {
            next |= self.comment(comment, matched || next)?;
        }
        node.comments = comments;
        Ok(next)
    }

    fn context(&self) -> &str {
        if self.path.is_empty() { ":" } else { &self.path }
    }

    fn encrypt_value(&mut self, plain: &Plain) -> Result<String> {
        let context = self.context().to_owned();
        self.known.of(plain, &context).pop_front().map_or_else(|| self.key.encrypt_value(plain, &context), Ok)
    }

    fn remember(&mut self, plain: &Plain, encrypted: &str) {
        let context = self.context().to_owned();
        self.known.of(plain, &context).push_back(encrypted.to_owned());
    }

    /// Returns whether the comment matches the rule. One that does not decrypt stays as it is, as in sops.
    fn comment(&mut self, comment: &mut String, matched: bool) -> Result<bool> {
        let matches = self.selection.matches_comment(comment);
        // A comment that turns encryption on or off must itself stay readable.
        let encrypted = self.selection.encrypts(matched) && (!matches || matched);
        match self.direction {
            Direction::Encrypt if encrypted => *comment = self.encrypt_value(&Plain::text(comment, "comment"))?,
            Direction::Encrypt => {}
            Direction::Decrypt => {
                // Which mapping a comment belongs to is a matter of opinion between parsers, so try the outer ones too.
                let contexts = self.path.rmatch_indices(':').map(|(end, _)| &self.path[..=end]);
                let opened = contexts.chain([":"]).find_map(|context| self.key.open(comment, context));
                if let Some(plain) = opened {
                    self.remember(&plain, comment);
                    *comment = String::from_utf8_lossy(&plain.bytes).into_owned();
                }
            }
        }
        Ok(matches)
    }

    fn value(&mut self, node: &mut Node, matched: bool) -> Result<()> {
        let mut after_match = false;
        node.flow = false;
        match &mut node.value {
            Value::Scalar(scalar) => {
                self.scalar(scalar, self.selection.encrypts(matched)).map_err(|error| error.or_at(&node.span))?
            }
            Value::Map(entries) => {
                for entry in entries {
                    after_match = self.member(Some(&entry.key.text), &mut entry.value, matched, after_match)?;
                }
            }
            Value::List(items) => {
                if self.direction == Direction::Decrypt {
                    self.restore_comments(items);
                }
                for item in items.iter_mut() {
                    after_match = self.member(None, item, matched, after_match)?;
                }
                if self.direction == Direction::Encrypt && !self.known.items.is_empty() {
                    self.comments_to_items(items);
                }
            }
        }
        Ok(())
    }

    /// Puts the comments that were items back as items. New ones stay comments, which every release of sops reads.
    fn comments_to_items(&self, items: &mut Vec<Node>) {
        for mut item in std::mem::take(items) {
            let comments = item.comments.get_or_insert_default();
            let (above, below) = (self.take_items(&mut comments.above), self.take_items(&mut comments.below));
            items.extend(above.into_iter().chain([item]).chain(below));
        }
    }

    /// Each such comment takes those before it along, since a rule that tests comments depends on their order.
    fn take_items(&self, comments: &mut Vec<String>) -> Vec<Node> {
        let mut items = Vec::new();
        for comment in std::mem::take(comments) {
            if self.known.items.contains(&comment) {
                let mut item = Node::string(&comment);
                item.comments.get_or_insert_default().above = std::mem::take(comments);
                items.push(item);
            } else {
                comments.push(comment);
            }
        }
        items
    }

    /// sops stores an encrypted comment in a list as an item of its own.
    fn restore_comments(&mut self, items: &mut Vec<Node>) {
        for text in items.iter().map(Node::text).filter(|text| text.ends_with(",type:comment]")) {
            if self.key.open(text, self.context()).is_some() {
                self.known.items.insert(text.to_owned());
            }
        }
        let mut waiting = Vec::new();
        items.retain_mut(|item| {
            let comment = self.known.items.contains(item.text());
            if comment {
                waiting.extend(item.comments.take().into_iter().flat_map(|comments| comments.above));
                waiting.push(item.text().to_owned());
            } else if !waiting.is_empty() {
                item.comments.get_or_insert_default().above.splice(..0, waiting.drain(..));
            }
            !comment
        });
        if let Some(last) = items.last_mut().filter(|_| !waiting.is_empty()) {
            last.comments.get_or_insert_default().below.splice(..0, waiting);
        }
    }

    fn scalar(&mut self, scalar: &mut Scalar, encrypted: bool) -> Result<()> {
        let Some(mut plain) = Plain::of(&scalar.typed(Dialect::Modern)?) else { return Ok(()) };
        if let Some(bytes) = scalar.binary_bytes() {
            plain.bytes = bytes;
        }
        match self.direction {
            Direction::Encrypt if encrypted => *scalar = Scalar::string(&self.encrypt_value(&plain)?),
            // As in sops, a clear value gets the one spelling that shows its type: `0755` becomes `493`, and `!!str 5` `"5"`.
            Direction::Encrypt if (scalar.tagged || plain.kind != "str") && scalar.binary_bytes().is_none() => {
                *scalar = scalar.typed(Dialect::Modern)?.into()
            }
            Direction::Decrypt if encrypted => {
                let opened =
                    self.key.open(&scalar.text, self.context()).and_then(|plain| Some((plain.to_scalar()?, plain)));
                let (value, opened) = opened.ok_or_else(|| self.undecryptable(scalar))?;
                self.remember(&opened, &scalar.text);
                (*scalar, plain) = (value, opened);
            }
            _ => {}
        }
        if encrypted || !self.mac_only_encrypted {
            self.hash.update(&plain.bytes);
        }
        Ok(())
    }

    fn undecryptable(&self, scalar: &Scalar) -> Error {
        let place = self.path.trim_end_matches(':').replace(':', ".");
        let problem = match ciphertext::is_value(&scalar.text) {
            true => "does not decrypt: it was changed, renamed, moved, or copied from another file",
            false => "is in clear, where the file's own rule demands ciphertext",
        };
        Error::new(format!("the value of `{place}` {problem}"))
            .hint(format!("{}; then make the change with `gen secret edit FILE`", super::HOW_TO_RESTORE))
    }
}
