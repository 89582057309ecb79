//! What kustomize-controller does with one Kustomization: which files it sees, and how it builds, decrypts and substitutes.

mod artifact;
mod copies;
mod copy;
pub(crate) mod decrypt;
mod envsubst;
mod generated;
mod ignore;
mod inputs;
pub(crate) mod path_pattern;
mod post_build;
mod substitute;

pub(crate) use artifact::{Artifact, IGNORE_FILE, MAX_IGNORE_LINES, Selection};
pub(crate) use copies::Copies;
pub(crate) use decrypt::{Carrier, Ciphertext, decrypted};
pub(crate) use generated::{build_path, builder};
pub(crate) use ignore::ignored_paths;
pub(crate) use inputs::{Extent, input_digest};
pub(crate) use post_build::{Output, has_unknown_inputs, post_build};
pub(crate) use substitute::{ESCAPE_HINT, Remark, SecretVariables, Variables, mark_expressions};

use crate::format::yaml::Node;
use crate::k8s::object::kinds::KUSTOMIZE_GROUP;

/// Whether an annotation or a label sets one of Flux's switches on an object, such as `prune`, to a value in any case.
pub(crate) fn has_switch(object: &Node, name: &str, value: &str) -> bool {
    ["annotations", "labels"].iter().any(|field| switch(object, field, name).eq_ignore_ascii_case(value))
}

fn switch<'a>(object: &'a Node, field: &str, name: &str) -> &'a str {
    let is_it = |key: &str| key.strip_prefix(KUSTOMIZE_GROUP).and_then(|rest| rest.strip_prefix('/')) == Some(name);
    let mut entries = object.dig(&["metadata", field]).into_iter().flat_map(Node::entries);
    entries.find(|entry| is_it(&entry.key.text)).map_or("", |entry| entry.value.text())
}

/// Whether Flux neither applies nor prunes an object.
pub(crate) fn is_ignored(object: &Node) -> bool {
    has_switch(object, "ssa", "Ignore") || has_switch(object, "reconcile", "disabled")
}

/// Whether Flux leaves an object in the cluster when it leaves git.
pub(crate) fn is_kept(object: &Node) -> bool {
    is_ignored(object) || has_switch(object, "prune", "disabled")
}
