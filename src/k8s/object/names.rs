//! Kubernetes' rules for names, label keys and label values.

pub(crate) const LABEL_RULE: &str =
    "use up to 63 lower-case letters, digits and `-`, with a letter or digit at each end";
pub(crate) const SUBDOMAIN_RULE: &str =
    "use up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end of each part";

fn is_word(text: &str, edge: impl Fn(char) -> bool + Copy, inner: &[char]) -> bool {
    text.starts_with(edge) && text.ends_with(edge) && text.chars().all(|c| edge(c) || inner.contains(&c))
}

fn is_lower(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// An RFC 1123 label, such as the name of a namespace.
pub(crate) fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, is_lower, &['-'])
}

/// An RFC 1123 subdomain, which most objects' names must be.
pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, is_lower, &['-']))
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), &['-', '_', '.']))
}

/// The key of a label, an annotation or a toleration.
pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// A name less the hash that a kustomize generator adds, if it ends in one.
pub(crate) fn without_hash(name: &str) -> Option<&str> {
    let (stem, hash) = name.rsplit_once('-')?;
    (hash.len() == 10 && hash.chars().all(|c| "2456789bcdfghkmt".contains(c))).then_some(stem)
}
