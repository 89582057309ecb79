//! Secrets in text that is about to be shown: a message, or a line of a file.

use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

use super::MASK;
use crate::base::diag::Span;
use crate::base::tree::{self, Tree, path};
use crate::format::keys::private_key;
use crate::format::sops::ciphertext;

const MAX_SHOWN_CHARS: usize = 160;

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

/// The line at a place, unless it or its file could hold a secret.
pub(crate) fn source_line(tree: &dyn Tree, place: &Span) -> Option<String> {
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)passw|token|secret|credential|key\b|://\w+:\w+@").expect("the pattern is valid")
    });
    let file =
        place.name().filter(|file| path::is_yaml(file) && !file.contains("secret") && !file.contains(".sops."))?;
    let text = tree::comparable(&tree.read(file).ok()??);
    let lines: Vec<&str> = text.lines().collect();
    let (line, above) = lines.get(..place.line()? as usize)?.split_last()?;
    // A variable's value, or a JSON patch, may end up in a Secret.
    let is_variable = enclosing(line, above).any(|line| line.contains("substitute:") || line.contains("substitute\":"));
    let is_patch = ["/stringData", "/postBuild/substitute"].iter().any(|pointer| text.contains(pointer));
    let is_safe = !(is_variable || is_patch || SUSPECT.is_match(line) || may_hold_secrets(text.as_bytes()));
    is_safe.then(|| line.trim().chars().filter(|c| !c.is_control()).take(MAX_SHOWN_CHARS).collect())
}

/// A line, and those above it that it is indented under.
fn enclosing<'t>(line: &'t str, above: &[&'t str]) -> impl Iterator<Item = &'t str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut least = indent(line);
    let content = above.iter().rev().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    [line].into_iter().chain(content.copied().filter(move |line| {
        let is_outer = indent(line) < least;
        least = least.min(indent(line));
        is_outer
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::Files;

    #[test]
    fn the_value_of_a_variable_is_not_shown_and_its_neighbours_are() {
        let text = "spec:\n  postBuild:\n    substitute:\n      A: 1\n# note\n      B: 2\n  prune: maybe\n";
        let files = Files::of([("a.yaml", text)]);
        let shown = |line: usize| source_line(&files, &Span::file("a.yaml").below(line));
        assert_eq!([shown(4), shown(6), shown(7)], [None, None, Some("prune: maybe".to_owned())]);
    }

    #[test]
    fn a_message_loses_passwords_in_urls_and_known_tokens() {
        assert_eq!(url_credentials("at https://me:word@example.com/a"), "at https://***@example.com/a");
        assert_eq!(known_values("bad a b, or a+b", ["a b", ""].into_iter()), "bad ***, or ***");
    }
}
