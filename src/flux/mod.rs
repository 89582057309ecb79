//! What Flux does with a repository: which files it sees, and how it builds a path.

mod artifact;
mod generated;

pub(crate) use artifact::Artifact;
pub(crate) use generated::{build_path, builder};
