//! The ways in which a repository keeps a finding from being reported: a comment, `check.ignore`, and `external`.

use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::config::{self, Config, External};
use crate::base::diag::{Finding, Span};
use crate::base::tree;

pub(super) struct Exemption {
    pub(super) kind: Kind,
    pub(super) place: Span,
    pub(super) hides: Vec<Finding>,
}

/// Equal in two versions of a repository if it exempts the same.
#[derive(PartialEq)]
pub(super) enum Kind {
    /// `code` is the text of the line that it is for.
    Comment {
        rule: String,
        file: String,
        code: String,
    },
    Ignore {
        rule: String,
        path: Option<String>,
    },
    External(External),
}

/// A comment, and the number of the line that it is for.
pub(super) type Comment = (Exemption, u32);

pub(super) fn may_have_comment(file: &str, bytes: &[u8]) -> bool {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    !file.ends_with(".md") && (is_utf16 || memchr::memmem::find(bytes, b"gen:").is_some())
}

/// Each is for its own line; or, where it stands alone, for the next that is no comment.
pub(super) fn comments(file: &Span, bytes: &[u8]) -> Vec<Comment> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|\s)#\s*gen:\s*ignore\s+([a-z-]+(?:\s*,\s*[a-z-]+)*)").expect("the pattern is valid")
    });
    // A carriage return alone ends a line too.
    let (text, name) =
        (tree::comparable(bytes).replace("\r\n", "\n").replace('\r', "\n"), file.name().unwrap_or_default());
    let (mut found, mut waiting) = (Vec::new(), Vec::new());
    for (line, number) in text.lines().zip(1u32..) {
        let comment = COMMENT.captures(line);
        let code = line[..comment.as_ref().map_or(line.len(), |comment| comment.get_match().start())].trim();
        let rules = comment.iter().flat_map(|comment| comment[1].split(','));
        waiting.extend(rules.map(|rule| (rule.trim().to_owned(), number)));
        let is_code = !(code.is_empty() || code.starts_with('#') || code == "---");
        found.extend(waiting.extract_if(.., |_| is_code).map(|(rule, at)| (rule, at, code, number)));
    }
    found.extend(waiting.into_iter().map(|(rule, at)| (rule, at, "", at)));
    let comment = |(rule, at, code, line): (String, u32, &str, u32)| {
        let kind = Kind::Comment { rule, file: name.to_owned(), code: code.to_owned() };
        (Exemption { kind, place: file.below(at as usize), hides: Vec::new() }, line)
    };
    found.into_iter().map(comment).collect()
}

/// Those of gen.yaml.
pub(super) fn configured(config: Option<&Config>) -> Vec<Exemption> {
    let Some(config) = config else { return Vec::new() };
    let exemption = |kind: Kind, keys: &[&str], index: usize| Exemption {
        kind,
        place: config.locate_item(keys, index),
        hides: Vec::new(),
    };
    let ignores = config.check.ignore.iter().enumerate().map(|(index, ignore)| {
        exemption(Kind::Ignore { rule: ignore.rule.clone(), path: ignore.path.clone() }, &["check", "ignore"], index)
    });
    let externals = config.external.iter().enumerate();
    ignores
        .chain(externals.map(|(index, external)| exemption(Kind::External(external.clone()), &["external"], index)))
        .collect()
}

impl Kind {
    /// `None` for an external object.
    pub(super) fn rule(&self) -> Option<&str> {
        match self {
            Self::Comment { rule, .. } | Self::Ignore { rule, .. } => Some(rule),
            Self::External(_) => None,
        }
    }

    pub(super) fn is_for_file(&self, name: &str) -> bool {
        match self {
            Self::Comment { file, .. } => file == name,
            Self::Ignore { path, .. } => config::matches(path.as_deref(), name),
            Self::External(_) => false,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Comment { rule, .. } => format!("ignores `{rule}` on one line"),
            Self::Ignore { rule, path: None } => format!("ignores `{rule}` everywhere"),
            Self::Ignore { rule, path: Some(path) } => format!("ignores `{rule}` in `{path}`"),
            Self::External(external) => format!("declares that the {} exists outside git", external.describe()),
        }
    }
}
