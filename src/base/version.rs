//! Versions as Helm and Flux read them.

use semver::Version;

/// Also takes a leading `v`, and fewer than three parts.
pub(crate) fn parse(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let parts: Vec<u64> = core.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let part = |index: usize| parts.get(index).copied().unwrap_or(0);
    Version::parse(&format!("{}.{}.{}{suffix}", part(0), part(1), part(2))).ok().filter(|_| parts.len() <= 3)
}
