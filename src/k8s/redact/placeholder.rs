//! Values that only mark the place of a secret.

use std::sync::LazyLock;

use regex::Regex;

use super::{UNKNOWN, VARIES};
use crate::format::sops::ciphertext;

const FILLERS: [&str; 16] = [
    "changeme",
    "changeit",
    "replaceme",
    "placeholder",
    "example",
    "dummy",
    "todo",
    "tbd",
    "fixme",
    "redacted",
    "none",
    "null",
    "unused",
    "notused",
    "true",
    "false",
];

/// Whether a value only marks the place of a secret, or says where to get it.
pub(crate) fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    let letters: String =
        text.chars().take(64).filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    let enclosed = |open: &str, close: &str| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    text.chars().all(|c| "xX*.-_ ".contains(c))
        || FILLERS.contains(&letters.as_str())
        || [VARIES, UNKNOWN].contains(&text)
        || ["replace", "your", "changeme", "placeholder"]
            .iter()
            .any(|start| letters.starts_with(start) && text.len() < 48 && !text.contains(|c: char| c.is_ascii_digit()))
        || ciphertext::is_value(text)
        || ["op://", "ref+", "vault:"].iter().any(|start| text.starts_with(start))
        || ([("${", "}"), ("{{", "}}"), ("$(", ")"), ("<<", ">>")].iter().any(|(open, close)| enclosed(open, close))
            && !spells_out_credential(text))
        || (text.starts_with('<') && text.ends_with('>') && !text.contains("</"))
}

/// Whether a file with templates in it has a line such as `password: ...` that is no template.
fn spells_out_credential(text: &str) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let line = r#"(?im)(?:passw(?:or)?d|token|[_-]secret|api[_-]?key)["']? *[:=] *["']?([^\s"'${}<>]{8,})["',]*$"#;
        Regex::new(line).expect("the pattern is valid")
    });
    text.contains('\n') && LINE.captures_iter(text).any(|found| !is_placeholder(&found[1]))
}
