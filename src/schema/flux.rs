//! The CustomResourceDefinitions of the built-in Flux release.

use serde_json::Value as Json;

/// The CRDs that a Flux component brings.
pub(crate) fn flux_crds(component: &str) -> impl Iterator<Item = Json> {
    let rows = include_str!("data/flux-crds.tsv").lines().filter_map(|line| line.split_once('\t'));
    rows.filter(move |(owner, _)| *owner == component)
        .map(|(_, crd)| serde_json::from_str(crd).expect("the generated data is valid JSON"))
}
