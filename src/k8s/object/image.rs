//! The reference to a container image.

use std::fmt;

/// A part that is absent is empty.
#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    pub(crate) name: &'a str,
    pub(crate) tag: &'a str,
    pub(crate) digest: &'a str,
}

impl<'a> Image<'a> {
    pub(crate) fn split(reference: &'a str) -> Self {
        let (tagged, digest) = reference.split_once('@').unwrap_or((reference, ""));
        // A colon before the last slash is that of the registry's port.
        let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((tagged, ""));
        Self { name, tag, digest }
    }

    /// `version` is as [`version`](Self::version) gives it.
    pub(crate) fn at(name: &'a str, version: &'a str) -> Self {
        let (tag, digest) = version.split_once('@').unwrap_or((version, ""));
        Self { name, tag, digest }
    }

    /// `TAG`, `TAG@DIGEST` or `@DIGEST`.
    pub(crate) fn version(self) -> String {
        if self.digest.is_empty() { self.tag.to_owned() } else { format!("{}@{}", self.tag, self.digest) }
    }

    /// The registry, if the name has one, and the rest of the name.
    pub(crate) fn registry_and_path(self) -> (&'a str, &'a str) {
        let is_host = |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
        self.name.split_once('/').filter(is_host).unwrap_or(("", self.name))
    }
}

impl fmt::Display for Image<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.name, if self.tag.is_empty() { "" } else { ":" }, self.version())
    }
}
