//! The versions of Kubernetes that have a kind, a field or a value.

use std::fmt;

use crate::format::yaml::Node;

/// The minor versions that gen knows.
pub(crate) const OLDEST: u32 = 32;
pub(crate) const NEWEST: u32 = 37;

/// The first and the last of the known minor versions that have something.
#[derive(Clone, Copy)]
pub(crate) struct Minors {
    first: u32,
    last: u32,
}

impl Minors {
    pub(super) const ALL: Self = Self { first: OLDEST, last: NEWEST };

    pub(super) fn parse(first: &str, last: &str) -> Option<Self> {
        Some(Self { first: first.parse().ok()?, last: last.parse().ok()? })
    }

    fn of(pair: &Node) -> Option<Self> {
        Self::parse(pair.items().first()?.text(), pair.items().last()?.text())
    }

    /// `None` if the field is as old as its type.
    pub(crate) fn of_field(schema: &Node) -> Option<Self> {
        Self::of(schema.get("x-minors")?)
    }

    /// For a value that the field's `enum` lacks.
    pub(crate) fn of_value(schema: &Node, value: &str) -> Option<Self> {
        Self::of(schema.dig(&["x-values", value])?)
    }

    /// The fields of a type that a version requires. Where that is unknown, those that all require.
    pub(crate) fn required_fields(schema: &Node, minor: Option<u32>) -> impl Iterator<Item = &str> {
        let varying = schema.get("x-required").map(Node::entries).unwrap_or_default();
        let always = schema.list_at(&["required"]).iter().map(Node::text);
        let always = always.filter(|field| varying.iter().all(|entry| entry.key.text != *field));
        let is_required = move |pair: &Node| minor.is_some() && Self::of(pair).is_some_and(|all| all.include(minor));
        always.chain(varying.iter().filter(move |entry| is_required(&entry.value)).map(|entry| entry.key.text.as_str()))
    }

    /// An unknown version may be any. One beyond those that gen knows counts as the nearest.
    pub(crate) fn include(self, minor: Option<u32>) -> bool {
        minor.is_none_or(|minor| (self.first..=self.last).contains(&minor.clamp(OLDEST, NEWEST)))
    }

    /// The version that dropped it, if that is `minor` or an earlier one.
    pub(crate) fn removed_by(self, minor: u32) -> Option<u32> {
        (self.last < minor.min(NEWEST)).then_some(self.last + 1)
    }
}

impl fmt::Display for Minors {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.first, self.last) {
            (first, NEWEST) => write!(out, "Kubernetes 1.{first} and later"),
            (OLDEST, last) => write!(out, "Kubernetes up to 1.{last}"),
            (first, last) if first == last => write!(out, "Kubernetes 1.{first}"),
            (first, last) => write!(out, "Kubernetes 1.{first} to 1.{last}"),
        }
    }
}

/// The minor version in `1.34` or `v1.34.3+k0s`.
pub(crate) fn minor_of(version: &str) -> Option<u32> {
    version.split('.').nth(1)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether gen knows every kind of a version. Where none is set, it is taken to be one of those.
pub(crate) fn is_known(minor: Option<u32>) -> bool {
    minor.is_none_or(|minor| (OLDEST..=NEWEST).contains(&minor))
}
