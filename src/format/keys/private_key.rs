//! How to tell that a text holds a private key. No other file knows what one looks like.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

/// What is in the first line of a PEM, OpenSSH or PGP key.
const ARMOUR: &str = "PRIVATE KEY";
/// The start of any PEM block in base64.
const PEM_IN_BASE64: &str = "LS0tLS1CRUdJTi";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Armoured,
    ArmouredInBase64,
    Age,
    /// That of a CometBFT node.
    Node,
}

impl Form {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Armoured => "a private key",
            Self::ArmouredInBase64 => "a private key in base64",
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
    may_be_in(bytes) || memchr::memmem::find(bytes, PEM_IN_BASE64.as_bytes()).is_some()
}

/// The offset and the form of each whole private key that has no passphrase. Use it to report a leak.
pub(crate) fn find(text: &str) -> Vec<(usize, Form)> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        // A header alone, as in documentation, is no key: a body must follow, perhaps indented or with escaped line breaks.
        let pem = r"-----BEGIN (?:[A-Z0-9]+ )?PRIVATE KEY(?: BLOCK)?-----(?:[\s#]|\\[rn]|(?:Comment|Version): [ -~]*\n)*[A-Za-z0-9+/]{60}";
        let node = r#"PrivKeyEd25519[\\",:\s]*value[\\":\s]*[A-Za-z0-9+/]{86}=="#;
        let forms = format!(
            r"(?-u)({pem})|(AGE-SECRET-KEY-(?:PQ-)?1[02-9AC-HJ-NP-Z]{{58}})|({node})|({PEM_IN_BASE64}[A-Za-z0-9+/]{{130}})"
        );
        Regex::new(&forms).expect("the pattern is valid")
    });
    if !may_be_found_in(text.as_bytes()) {
        return Vec::new();
    }
    let describe = |found: regex::Captures<'_>| {
        let whole = found.get(0)?;
        let form = match (1..=4).find(|group| found.get(*group).is_some())? {
            1 if !whole.as_str().contains("ENCRYPTED") => Form::Armoured,
            2 => Form::Age,
            3 => Form::Node,
            4 if may_be_in(BASE64_STANDARD.decode(&whole.as_str()[..64]).ok()?) => Form::ArmouredInBase64,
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
        assert_eq!(find(&BASE64_STANDARD.encode(&key)), [(0, Form::ArmouredInBase64)]);
        assert!(find(&BASE64_STANDARD.encode(key.replace(ARMOUR, "CERTIFICATE"))).is_empty());
    }
}
