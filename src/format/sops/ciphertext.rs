//! How to tell ciphertext from clear text. No other file knows what it looks like.

use memchr::memmem;

/// What every encrypted value starts with.
pub(super) const START: &str = "ENC[AES256_GCM,";
/// That start without the cipher's name. sops and Flux never take a value with it for clear text.
pub(super) const MARK: &str = "ENC[";
/// [`START`] in base64, at each of the three offsets that it can have.
const IN_BASE64: [&str; 3] = ["RU5DW0FFUzI1Nl9HQ00s", "VOQ1tBRVMyNTZfR0NN", "FTkNbQUVTMjU2X0dDT"];

/// Whether a single value is encrypted, even if it is damaged.
pub(crate) fn is_value(value: impl AsRef<[u8]>) -> bool {
    value.as_ref().starts_with(MARK.as_bytes())
}

/// Whether a text or a file holds an encrypted value anywhere.
pub(crate) fn is_in(text: impl AsRef<[u8]>) -> bool {
    memmem::find(text.as_ref(), START.as_bytes()).is_some()
}

/// Whether a text holds base64 that has an encrypted value in it.
pub(crate) fn is_in_base64(text: impl AsRef<[u8]>) -> bool {
    IN_BASE64.iter().any(|spelling| memmem::find(text.as_ref(), spelling.as_bytes()).is_some())
}

/// sops stores an encrypted comment in a list as an item of its own.
pub(crate) fn is_comment(item: &str) -> bool {
    is_value(item) && item.ends_with(",type:comment]")
}

/// Each encrypted value in a text.
pub(crate) fn values_in(text: &str) -> impl Iterator<Item = &str> {
    let whole = |(at, _)| text[at..].split_inclusive([']', '\n']).next();
    text.match_indices(START).filter_map(whole)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn ciphertext_in_base64_is_seen_at_every_offset() {
        for before in ["", "a", "ab", "abc"] {
            assert!(is_in_base64(BASE64_STANDARD.encode(format!("{before}{START}data:"))), "{before}");
        }
        assert!(!is_in_base64(BASE64_STANDARD.encode("password: hunter2")));
    }

    #[test]
    fn a_file_with_ciphertext_is_not_itself_an_encrypted_value() {
        let file = format!("a: {START}data:x]\nb: {START}data:y]");
        assert!(is_in(&file) && !is_value(&file) && is_value(&file[3..]));
        assert_eq!(values_in(&file).collect::<Vec<_>>(), [format!("{START}data:x]"), format!("{START}data:y]")]);
    }
}
