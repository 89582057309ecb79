//! Secrets in text that is about to be shown: a message, or a line of a file.

use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

use super::{MASK, credential};
use crate::base::diag::{Span, is_hidden};
use crate::base::tree::{self, Tree, path};
use crate::format::keys::private_key;
use crate::format::sops::ciphertext;

/// A longer line is not shown. It may be a whole file, which each of its findings would search again.
const MAX_LINE_BYTES: usize = 1000;

/// What another program printed, less the tokens and passwords in its URLs.
pub(crate) fn url_credentials(text: &str) -> String {
    static CREDENTIALS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)(https?://|://[^/\s@:]*:)[^/\s]*@").expect("the pattern is valid"));
    CREDENTIALS.replace_all(text, "${1}***@").into_owned()
}

/// Text from a server, without the secrets that it repeats, as they are or as a form spells them.
pub(crate) fn known_values<'s>(text: &str, secrets: impl Iterator<Item = &'s str>) -> String {
    let spellings = secrets
        .flat_map(|secret| [secret.to_owned(), url::form_urlencoded::byte_serialize(secret.as_bytes()).collect()]);
    spellings.filter(|secret| !secret.is_empty()).fold(text.to_owned(), |text, secret| text.replace(&secret, MASK))
}

/// A cheap test that every file passes which holds a Secret, a generator of one, ciphertext or a private key.
pub(crate) fn may_hold_secrets(bytes: &[u8]) -> bool {
    static SECRET: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r#"(?-u)kind"?:\s*["']?[Ss]ecret\b|[Ss]ecretGenerator"#).expect("the pattern is valid")
    });
    private_key::may_be_found_in(bytes)
        || ciphertext::is_in(bytes)
        || (memmem::find(bytes, b"ecret").is_some() && SECRET.is_match(bytes))
}

/// Whether a string holds the manifest of a Secret with values, as in a chart's list of further objects.
pub(crate) fn holds_secret(text: &str) -> bool {
    static PARTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#"(?m-u)(^|[{,]) *"?kind"?: *["']?Secret\b"#, r#"(?-u)\b(data|stringData)"?:"#]
            .map(|part| Regex::new(part).expect("the pattern is valid"))
    });
    text.contains("Secret") && PARTS.iter().all(|part| part.is_match(text))
}

/// Gives the lines that findings point at. It keeps the last file, since they come sorted.
pub(crate) struct SourceLines<'t> {
    tree: &'t dyn Tree,
    file: String,
    /// `None` for each line that must not be shown.
    lines: Vec<Option<String>>,
}

impl<'t> SourceLines<'t> {
    pub(crate) fn new(tree: &'t dyn Tree) -> Self {
        Self { tree, file: String::new(), lines: Vec::new() }
    }

    /// The line at a place, unless it or its file could hold a secret. Each character stays in its column.
    pub(crate) fn get(&mut self, place: &Span) -> Option<String> {
        static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)passw|token|secret|credential|key\b|://\w+:\w+@").expect("the pattern is valid")
        });
        let file =
            place.name().filter(|file| path::is_yaml(file) && !file.contains("secret") && !file.contains(".sops."))?;
        if file != self.file {
            let text = self.tree.read(file).ok().flatten().map(|bytes| tree::comparable(&bytes));
            (self.file, self.lines) = (file.to_owned(), text.as_deref().map(harmless_lines).unwrap_or_default());
        }
        let line = self.lines.get(place.line()? as usize - 1)?.as_ref();
        let line = line.filter(|line| line.len() <= MAX_LINE_BYTES && !line.trim().is_empty())?;
        let is_safe = !SUSPECT.is_match(line) && credential::in_text(&format!("{line}\n")).is_none();
        is_safe.then(|| line.trim_end().replace(is_hidden, "\u{fffd}"))
    }
}

/// A variable's value, or a JSON patch, may end up in a Secret.
fn harmless_lines(text: &str) -> Vec<Option<String>> {
    if may_hold_secrets(text.as_bytes())
        || ["/stringData", "/postBuild/substitute"].iter().any(|pointer| text.contains(pointer))
    {
        return Vec::new();
    }
    // The indentation of the `substitute` that a line stands under.
    let mut variables: Option<usize> = None;
    let judge = |line: &str| {
        let (content, indent) = (line.trim_start(), line.len() - line.trim_start().len());
        variables.take_if(|outer| indent <= *outer && !content.is_empty() && !content.starts_with('#'));
        if line.contains("substitute:") || line.contains("substitute\":") {
            variables.get_or_insert(indent);
        }
        variables.is_none().then(|| line.to_owned())
    };
    text.lines().map(judge).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::Files;

    #[test]
    fn the_value_of_a_variable_is_not_shown_and_its_neighbours_are() {
        let text = "spec:\n  postBuild:\n    substitute:\n      A: 1\n# note\n      B: 2\n  prune: maybe\n";
        let files = Files::of([("a.yaml", text)]);
        let shown = |line: usize| SourceLines::new(&files).get(&Span::file("a.yaml").below(line));
        assert_eq!([shown(4), shown(6), shown(7)], [None, None, Some("  prune: maybe".to_owned())]);
    }

    #[test]
    fn a_message_loses_passwords_in_urls_and_known_tokens() {
        assert_eq!(url_credentials("at https://me:word@example.com/a"), "at https://***@example.com/a");
        assert_eq!(known_values("bad a b, or a+b", ["a b", ""].into_iter()), "bad ***, or ***");
    }
}
