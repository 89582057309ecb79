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
