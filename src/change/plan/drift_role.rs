//! The resources that the role of a scheduled `gen drift` must reach.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::Graph;
use crate::k8s::apis::Apis;
use crate::k8s::object::{Gvk, kinds};

/// Whether the role leaves a kind out. Without a key a Secret cannot be compared, and no policy can keep an account
/// that may patch policies to dry runs.
pub(crate) fn is_withheld(gvk: Gvk<'_>) -> bool {
    (gvk.group, gvk.kind) == ("", "Secret")
        || (gvk.group == "admissionregistration.k8s.io" && gvk.kind.contains("AdmissionPolicy"))
}

/// By API group.
pub(super) fn resources(graphs: &[Graph]) -> BTreeMap<&str, BTreeSet<String>> {
    let apis = Apis::new(graphs.iter().flat_map(|graph| graph.of_kind(kinds::CRD)));
    let mut resources: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for gvk in graphs.iter().flat_map(Graph::objects).map(Gvk::of).filter(|gvk| !is_withheld(*gvk)) {
        let plural = apis.plural(gvk.group_kind());
        // A wildcard in the repository must not become one in the role.
        if !plural.contains('*') && !gvk.group.contains('*') {
            resources.entry(gvk.group).or_default().insert(plural);
        }
    }
    resources
}
