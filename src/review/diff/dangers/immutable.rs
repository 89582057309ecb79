//! Changes that the API server refuses to make in place.

mod defaults;
mod fixed_fields;
mod leftovers;

use serde_json::Value as Json;

use super::{ClusterDiff, deletions};
use crate::analysis::UnitKind;
use crate::engine::resource_set;
use crate::engine::{flux, helm};
use crate::review::diff::objects::Delta;
use crate::review::diff::report::{Danger, DangerKind};

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let kubernetes = diff.new.graph.and_then(|graph| graph.kubernetes);
    diff.deltas.iter().filter_map(|delta| refused(delta, kubernetes)).collect()
}

fn refused(delta: &Delta<'_>, kubernetes: Option<u32>) -> Option<Danger> {
    let (old, new) = delta.pair.both().filter(|_| delta.pair.renamed().is_none())?;
    let (paths, leftover) = (fixed_fields::changed(delta, kubernetes), leftovers::find(delta, kubernetes));
    if (paths.is_empty() && leftover.is_none())
        || (new.unit.release().is_some() && helm::is_hook(new.object))
        || flux::is_ignored(new.object)
        || flux::has_switch(new.object, "ssa", "IfNotPresent")
    {
        return None;
    }
    let name = &delta.pair.name;
    // Flux reads the mark from the live object too. Helm knows neither.
    let is_marked = [old, new].iter().any(|applied| flux::has_switch(applied.object, "force", "enabled"));
    let is_forced = match new.unit.kind {
        UnitKind::Kustomization => is_marked || new.unit.definition.is_true(&["spec", "force"]),
        UnitKind::ResourceSet(_) => {
            [new.object, &new.unit.definition].iter().any(|one| resource_set::has_switch(one, "force", "enabled"))
        }
        UnitKind::HelmRelease(_) => false,
    };
    let (change, paths, remedy) = match leftover.filter(|_| paths.is_empty()) {
        Some(leftover) => (leftover.change, vec![leftover.path.to_owned()], format!("; {}", leftover.remedy)),
        None => ("changes an immutable field".to_owned(), paths, String::new()),
    };
    let message = match is_forced {
        true => format!("{change}, so Flux deletes it{} and makes it anew", deletions::loss(name, new.object)),
        false => format!("{change}: the server refuses that, and its {} stops{remedy}", new.unit.key.kind),
    };
    Some(Danger::new(DangerKind::Immutable, name, message).with(paths))
}

fn at<'a>(object: &'a Json, path: &str) -> &'a Json {
    path.split('.').fold(object, |value, key| &value[key])
}
