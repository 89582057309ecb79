//! What identifies an object.

use std::fmt;

use crate::format::yaml::Node;

/// A kind, whatever its version.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct GroupKind<'a> {
    pub(crate) group: &'a str,
    pub(crate) kind: &'a str,
}

impl<'a> GroupKind<'a> {
    /// Reads `Kind.group`, as kubectl does. The kinds of the core group and Flux's sources and units need no group.
    pub(crate) fn parse(text: &'a str) -> Self {
        let (kind, group) = text.split_once('.').unwrap_or_else(|| (text, super::kinds::usual_group(text)));
        Self { group, kind }
    }
}

/// Group, version and kind. In a filter, an empty part matches anything.
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
pub(crate) struct Gvk<'a> {
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    pub(crate) kind: &'a str,
}

impl<'a> Gvk<'a> {
    pub(crate) fn new(api_version: &'a str, kind: &'a str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group, version, kind }
    }

    pub(crate) fn of(object: &'a Node) -> Self {
        Self::new(object.api_version(), object.kind())
    }

    pub(crate) fn group_kind(self) -> GroupKind<'a> {
        GroupKind { group: self.group, kind: self.kind }
    }

    pub(crate) fn api_version(self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }

    pub(crate) fn passes(self, filter: Gvk<'_>) -> bool {
        let part = |own: &str, wanted: &str| wanted.is_empty() || own == wanted;
        part(self.kind, filter.kind) && part(self.group, filter.group) && part(self.version, filter.version)
    }
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) struct Id<'a> {
    pub(crate) gvk: Gvk<'a>,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> Id<'a> {
    pub(crate) fn of(object: &'a Node) -> Self {
        let metadata = object.get("metadata");
        let field = |key: &str| metadata.map_or("", |metadata| metadata.text_at(&[key]));
        Self { gvk: Gvk::of(object), namespace: field("namespace"), name: field("name") }
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.gvk.kind, self.namespace, self.name)
    }
}
