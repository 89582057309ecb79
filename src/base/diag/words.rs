//! Phrases that many messages share.

/// How many items a message lists.
const MAX_LISTED: usize = 50;

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first lines of a list, and how many more there are.
pub(crate) fn abridged(lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = lines.len().saturating_sub(MAX_LISTED);
    lines.take(MAX_LISTED).chain((more > 0).then(|| format!("and {more} more")))
}

/// Whether a character steers a terminal or a browser, or cannot be seen in one.
pub(crate) fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// One line that a terminal or a browser shows as it is: control and direction marks are spelled out.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

/// The text as one word of a command that the user may paste into a shell.
pub(crate) fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// A path from the repository's root, as an argument that git understands in any folder of it.
pub(crate) fn git_path(path: &str) -> String {
    shell_word(&format!(":/{path}"))
}

/// How to get back a file that is damaged or missing, whether or not that is committed. `path` starts at the repository's root.
pub(crate) fn how_to_restore(path: &str) -> String {
    // `git restore` would leave the mistake in the index, or with `--staged` delete a file that HEAD does not have.
    let file = git_path(path);
    format!(
        "restore it with `git checkout HEAD -- {file}`; if the mistake is committed, replace HEAD \
         with a commit from before it, and commit the file"
    )
}
