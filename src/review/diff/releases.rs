//! Folds away what every bump of a chart changes, and says what is special about a chart's objects.

use serde_json::Value as Json;

use super::side::AppliedObject;
use crate::analysis::Unit;
use crate::engine::helm;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{HelmRelease, kinds};
use crate::k8s::redact::VARIES;

const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// Takes version labels and checksums out of a chart's object, except where they cannot change. The checksums of a pod
/// stay, since they say why it restarts.
pub(super) fn fold(view: &mut Json, applied: AppliedObject<'_>) {
    fn visit(value: &mut Json, is_top: bool) {
        let metadata = value.get_mut("metadata").and_then(Json::as_object_mut);
        for (field, entries) in
            metadata.into_iter().flatten().filter_map(|(field, value)| Some((field, value.as_object_mut()?)))
        {
            entries.retain(|key, _| match field.as_str() {
                _ if VERSION_LABELS.contains(&key.as_str()) => false,
                "labels" => !key.starts_with(kinds::HELM_GROUP),
                _ => !(is_top && key.starts_with("checksum/")),
            });
        }
        // Lists hold no pod templates, but the fixed `volumeClaimTemplates`.
        value
            .as_object_mut()
            .into_iter()
            .flat_map(|entries| entries.values_mut())
            .for_each(|inner| visit(inner, false));
    }
    if applied.unit.release().is_some() {
        let is_fixed = applied.object.kind() == "Job" && !helm::is_hook(applied.object);
        let spec = view.get("spec").filter(|_| is_fixed).cloned();
        visit(view, true);
        spec.into_iter().for_each(|spec| view["spec"] = spec);
    }
}

/// Why the pods of a chart's workload restart, if they do.
pub(super) fn restart<'a>(old: AppliedObject<'a>, new: AppliedObject<'a>) -> Option<&'static str> {
    let template = |object: &'a Node| {
        let rolls =
            object.api_version() == "apps/v1" && object.text_at(&["spec", "updateStrategy", "type"]) != "OnDelete";
        object.spec("template").filter(|_| rolls && object.kind() != "ReplicaSet")
    };
    let (before, after) = new.unit.release().and(template(old.object).zip(template(new.object)))?;
    let varies = || after.has_unknown() && yaml::to_json(after).to_string().contains(VARIES);
    match before.same_data(after) {
        false => Some("its pods restart"),
        true if old.unit.inputs != new.unit.inputs && varies() => {
            Some("its pods may restart, since the chart makes a part of them anew at each upgrade")
        }
        true => None,
    }
}

/// The values of a HelmRelease that its chart does not read, unless the base had them so already.
pub(super) fn unused_values(old: Option<&Unit>, new: &Unit) -> Vec<String> {
    let of = |unit: &'_ Unit| unit.release().map(|release| release.unused_values.clone()).unwrap_or_default();
    let before = old.map(of).unwrap_or_default();
    let describe = |value: helm::UnusedValue| {
        let near = value.near.map(|near| format!("; did you mean {}?", super::quoted(near)));
        format!("its chart does not read the value {}{}", super::quoted(value.path), near.unwrap_or_default())
    };
    of(new).into_iter().filter(|value| before.iter().all(|old| old.path != value.path)).map(describe).collect()
}

/// What a reviewer should know of a change to a chart's object.
pub(super) fn notes(applied: AppliedObject<'_>, is_changed: bool) -> Vec<String> {
    if applied.unit.is_kustomization() {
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
