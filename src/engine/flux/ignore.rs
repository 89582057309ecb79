//! A Kustomization's `ignore`: the fields that Flux leaves as it finds them.

use crate::engine::kustomize;
use crate::format::yaml::Node;

/// The JSON pointers that hold for one of its objects. A rule without a `target` is for all.
pub(crate) fn ignored_paths(kustomization: &Node, object: &Node) -> Vec<String> {
    let rules = kustomization.list_at(&["spec", "ignore"]).iter();
    let own = rules
        .filter(|rule| rule.get("target").is_none_or(|target| target.is_null() || kustomize::selects(target, object)));
    own.flat_map(|rule| rule.list_at(&["paths"])).map(|pointer| pointer.text().to_owned()).collect()
}
