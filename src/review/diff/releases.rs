//! Folds away what every bump of a chart changes, and says what is special about a chart's objects.

use serde_json::Value as Json;

use super::side::AppliedObject;
use crate::engine::helm;
use crate::k8s::object::{HelmRelease, kinds};

const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// Takes version labels and checksums out of a chart's object, except where they cannot change.
pub(super) fn fold(view: &mut Json, applied: AppliedObject<'_>) {
    fn visit(value: &mut Json) {
        let metadata = value.get_mut("metadata").and_then(Json::as_object_mut);
        for (field, entries) in
            metadata.into_iter().flatten().filter_map(|(field, value)| Some((field, value.as_object_mut()?)))
        {
            entries.retain(|key, _| match field.as_str() {
                "labels" => !VERSION_LABELS.contains(&key.as_str()) && !key.starts_with(kinds::HELM_GROUP),
                _ => !key.starts_with("checksum/") && !VERSION_LABELS.contains(&key.as_str()),
            });
        }
        // Lists hold no pod templates, but the fixed `volumeClaimTemplates`.
        value.as_object_mut().into_iter().flat_map(|entries| entries.values_mut()).for_each(visit);
    }
    if applied.unit.release().is_some() {
        let is_fixed = applied.object.kind() == "Job" && !helm::is_hook(applied.object);
        let spec = view.get("spec").filter(|_| is_fixed).cloned();
        visit(view);
        spec.into_iter().for_each(|spec| view["spec"] = spec);
    }
}

/// What a reviewer should know of a change to a chart's object.
pub(super) fn notes(applied: AppliedObject<'_>, is_changed: bool) -> Vec<String> {
    if applied.unit.release().is_none() {
        return Vec::new();
    }
    let replaces_crds = HelmRelease(&applied.unit.definition).crds_on_upgrade() == "CreateReplace";
    let notes = [
        (true, format!("of the {}", super::quoted(&applied.unit.key))),
        (helm::is_hook(applied.object), "a hook".to_owned()),
        (
            is_changed && !replaces_crds && applied.unit.is_from_crds(applied.object),
            "not applied without `upgrade.crds: CreateReplace`".to_owned(),
        ),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
