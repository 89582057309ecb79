//! What kustomize-controller does with one Kustomization: which files it sees, and how it builds, decrypts and substitutes.

mod artifact;
mod copies;
pub(crate) mod decrypt;
mod envsubst;
mod generated;
mod post_build;
mod substitute;

pub(crate) use artifact::Artifact;
pub(crate) use copies::Copies;
pub(crate) use decrypt::{Carrier, Ciphertext, decrypted};
pub(crate) use generated::{build_path, builder};
pub(crate) use post_build::{Output, has_unknown_inputs, post_build};
pub(crate) use substitute::{ESCAPE_HINT, Remark, SecretVariables, Variables};

use crate::format::yaml::Node;
use crate::k8s::object::kinds::KUSTOMIZE_GROUP;

/// The value of one of Flux's switches on an object, such as `prune`, from its annotations or its labels.
pub(crate) fn switch<'a>(object: &'a Node, name: &str) -> &'a str {
    let metadata = ["annotations", "labels"].into_iter().filter_map(|field| object.dig(&["metadata", field]));
    let is_it = |key: &str| key.strip_prefix(KUSTOMIZE_GROUP).and_then(|rest| rest.strip_prefix('/')) == Some(name);
    metadata.flat_map(|map| map.entries()).find(|entry| is_it(&entry.key.text)).map_or("", |entry| entry.value.text())
}

/// Whether Flux neither applies nor prunes an object.
pub(crate) fn is_ignored(object: &Node) -> bool {
    switch(object, "ssa").eq_ignore_ascii_case("Ignore") || switch(object, "reconcile").eq_ignore_ascii_case("disabled")
}

/// Whether Flux leaves an object in the cluster when it leaves git.
pub(crate) fn is_kept(object: &Node) -> bool {
    is_ignored(object) || switch(object, "prune").eq_ignore_ascii_case("disabled")
}
