//! Gets trees of files: from git, and from registries and chart repositories, through the cache.

pub(crate) mod git;
pub(crate) mod source;
