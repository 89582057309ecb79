//! The rule that says which values of a file are encrypted.

use regex::Regex;

use super::MANIFEST_FIELDS;
use crate::base::diag::{Error, Result};
use crate::base::pattern::go_regex;
use crate::format::sops::ciphertext;
use crate::format::yaml::Node;

/// Without a rule, everything is encrypted but what lies below a key with this ending.
pub(super) const DEFAULT_SUFFIX: &str = "_unencrypted";

/// Whether a field of a `sops` block, or of a creation rule, selects values.
pub(super) fn is_rule(field: &str) -> bool {
    let test = field.strip_prefix("un").unwrap_or(field).strip_prefix("encrypted_");
    matches!(test, Some("suffix" | "regex" | "comment_regex"))
}

/// What a key or a comment is tested for, and whether a match means "encrypted" or "clear".
pub(super) struct Selection {
    test: Test,
    match_encrypts: bool,
}

enum Test {
    /// The usual expression, which is not worth compiling for every file.
    ManifestFields,
    Suffix(String),
    Key(Regex),
    Comment(Regex),
}

impl Selection {
    /// The rule in a file's metadata.
    pub(super) fn read(metadata: &Node) -> Result<Self> {
        let mut rules =
            metadata.entries().iter().filter(|entry| is_rule(&entry.key.text) && !entry.value.text().is_empty());
        let Some(rule) = rules.next() else {
            return Ok(Self { test: Test::Suffix(DEFAULT_SUFFIX.to_owned()), match_encrypts: false });
        };
        if let Some(second) = rules.next() {
            return Err(Error::at(
                &second.value.span,
                format!("`{}` cannot be combined with `{}`", second.key.text, rule.key.text),
            )
            .hint("keep one"));
        }
        let regex = || go_regex(rule.value.text()).map_err(|error| error.or_at(&rule.value.span));
        let test = match rule.value.text() {
            suffix if rule.key.text.ends_with("suffix") => Test::Suffix(suffix.to_owned()),
            _ if rule.key.text.ends_with("comment_regex") => Test::Comment(regex()?),
            MANIFEST_FIELDS => Test::ManifestFields,
            _ => Test::Key(regex()?),
        };
        Ok(Self { test, match_encrypts: !rule.key.text.starts_with("un") })
    }

    pub(super) fn matches_key(&self, key: &str) -> bool {
        match &self.test {
            Test::ManifestFields => matches!(key, "data" | "stringData"),
            Test::Suffix(suffix) => key.ends_with(suffix),
            Test::Key(regex) => regex.is_match(key),
            Test::Comment(_) => false,
        }
    }

    pub(super) fn matches_comment(&self, comment: &str) -> bool {
        matches!(&self.test, Test::Comment(regex) if regex.is_match(comment))
    }

    /// Collects the values below a node that should be ciphertext and are not.
    pub(super) fn find_clear<'a>(&self, node: &'a Node, matched: bool, found: &mut Vec<&'a Node>) {
        let mut comments = node.comments.iter().flat_map(|comments| comments.above.iter().chain(&comments.beside));
        let matched = matched || comments.any(|comment| self.matches_comment(comment));
        if self.encrypts(matched) && !node.text().is_empty() && !ciphertext::is_value(node.text()) {
            found.push(node);
        }
        node.items().iter().for_each(|item| self.find_clear(item, matched, found));
        node.entries()
            .iter()
            .for_each(|entry| self.find_clear(&entry.value, matched || self.matches_key(&entry.key.text), found));
    }

    /// Whether a value is encrypted, given whether anything on the way to it matched.
    pub(super) fn encrypts(&self, matched: bool) -> bool {
        matched == self.match_encrypts
    }
}
