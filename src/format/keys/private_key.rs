//! How to tell that a text holds a private key. No other file knows what one looks like.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

/// What is in the first line of a PEM, OpenSSH or PGP key.
const ARMOUR: &str = "PRIVATE KEY";
/// The start of any PEM block, and what only an age identity or a node key has, in base64 at each of three offsets.
/// A line break may fall into one, so each is cut in two.
static IN_BASE64: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    let mut pieces = Vec::new();
    for (sign, offset) in ["-----BEGIN ", "AGE-SECRET-KEY-1", "int/PrivKeyEd25519"]
        .into_iter()
        .flat_map(|sign| [0, 1, 2].map(|offset| (sign, offset)))
    {
        let encoded = BASE64_STANDARD.encode(&sign[offset..offset + (sign.len() - offset) / 3 * 3]);
        let (start, end) =
            if encoded.len() < 16 { (&encoded[..], &encoded[..]) } else { encoded.split_at(encoded.len() / 2) };
        pieces.extend([start, end].map(regex::escape));
    }
    regex::bytes::Regex::new(&pieces.join("|")).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Armoured,
    /// Any of the others.
    InBase64,
    Age,
    /// That of a CometBFT node.
    Node,
}

impl Form {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Armoured => "a private key",
            Self::InBase64 => "a private key in base64",
            Self::Age => "an age identity",
            Self::Node => "a node key",
        }
    }
}

/// Whether a text has any sign of a private key, even of a cut or damaged one. Use it to hide or refuse the text.
pub(crate) fn may_be_in(text: impl AsRef<[u8]>) -> bool {
    static SIGNS: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        let signs = format!("(?-u){ARMOUR}(?: BLOCK)?-|(?i:AGE-SECRET-KEY-)|PrivKeyEd25519");
        regex::bytes::Regex::new(&signs).expect("the pattern is valid")
    });
    SIGNS.is_match(text.as_ref())
}

/// A cheap test that every text passes in which [`find`] finds something.
pub(crate) fn may_be_found_in(bytes: &[u8]) -> bool {
    may_be_in(bytes) || IN_BASE64.is_match(bytes)
}

/// The offset and the form of each whole private key that has no passphrase. Use it to report a leak.
pub(crate) fn find(text: &str) -> Vec<(usize, Form)> {
    static ENCODED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[A-Za-z0-9+/]{40,}(?:\r?\n[ \t]*[A-Za-z0-9+/]+)*").expect("the pattern is valid")
    });
    let is_key = |run: &regex::Match<'_>| {
        let digits: String = run.as_str().split_whitespace().collect();
        let decoded = || BASE64_STANDARD.decode(&digits[..digits.len() / 4 * 4]).unwrap_or_default();
        // The padding is not part of the run, so the last bytes may be missing.
        IN_BASE64.is_match(digits.as_bytes()) && !find_clear(&(String::from_utf8_lossy(&decoded()) + "QQ")).is_empty()
    };
    let mut found = if may_be_in(text) { find_clear(text) } else { Vec::new() };
    if text.len() > 90 && IN_BASE64.is_match(text.as_bytes()) {
        found.extend(ENCODED.find_iter(text).filter(is_key).map(|run| (run.start(), Form::InBase64)));
        found.sort_by_key(|(offset, _)| *offset);
    }
    found
}

fn find_clear(text: &str) -> Vec<(usize, Form)> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        // A header alone, as in documentation, is no key: a body must follow, perhaps indented or with escaped line breaks.
        let pem = r"-----BEGIN (?:[A-Z0-9]+ )?PRIVATE KEY(?: BLOCK)?-----(?:[\s#]|\\[rn]|(?:Comment|Version): [ -~]*\n)*[A-Za-z0-9+/]{60}";
        let node = r#"PrivKeyEd25519[\\",:\s]*value[\\":\s]*[A-Za-z0-9+/]{86}=="#;
        let forms = format!(r"(?-u)({pem})|(AGE-SECRET-KEY-(?:PQ-)?1[02-9AC-HJ-NP-Z]{{58}})|({node})");
        Regex::new(&forms).expect("the pattern is valid")
    });
    let describe = |found: regex::Captures<'_>| {
        let whole = found.get(0)?;
        let form = match (1..=3).find(|group| found.get(*group).is_some())? {
            1 if !whole.as_str().contains("ENCRYPTED") => Form::Armoured,
            2 => Form::Age,
            3 => Form::Node,
            _ => return None,
        };
        Some((whole.start(), form))
    };
    FORMS.captures_iter(text).filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_hidden_but_only_a_whole_key_is_a_leak() {
        let header = format!("-----BEGIN {ARMOUR}-----");
        assert!(may_be_in(&header) && find(&header).is_empty());
        let key = format!("{header}\n{}\n", "A".repeat(128));
        assert_eq!(find(&format!("key: {key}")), [(5, Form::Armoured)]);
        assert_eq!(find(&BASE64_STANDARD.encode(&key)), [(0, Form::InBase64)]);
        let identity = format!("AGE-SECRET-KEY-1{}", "Q".repeat(58));
        for before in ["", "#\n", "# a\n", "# created: some day, by someone, with care\n"] {
            let encoded = BASE64_STANDARD.encode(format!("{before}{identity}"));
            let (first, rest) = encoded.split_at(64);
            assert_eq!(find(&format!("key: |\n  {first}\n  {rest}\n")), [(9, Form::InBase64)], "{before}");
        }
        assert!(find(&BASE64_STANDARD.encode(key.replace(ARMOUR, "CERTIFICATE"))).is_empty());
    }
}
