//! Helm releases that stay in git, but that helm-controller would uninstall and install anew.

use super::ClusterDiff;
use crate::k8s::object::{HelmRelease, ObjectKey, kinds};
use crate::review::diff::pairs::Pair;
use crate::review::diff::report::{Danger, DangerKind};
use crate::review::diff::side::Side;
use crate::review::diff::{charts, quoted};

pub(super) fn find(diff: &ClusterDiff<'_>) -> Vec<Danger> {
    let releases = diff.pairs.iter().filter(|pair| pair.name.is(kinds::HELM_GROUP, "HelmRelease"));
    releases.filter_map(|pair| reinstalled(pair, diff)).collect()
}

fn reinstalled(pair: &Pair<'_>, diff: &ClusterDiff<'_>) -> Option<Danger> {
    let (old, new) = pair.both().map(|(old, new)| (old.object, new.object))?;
    let mut parts = HelmRelease(old).identity().into_iter().zip(HelmRelease(new).identity());
    if let Some(((field, from), (_, to))) = parts.find(|(from, to)| from != to) {
        let message =
            format!("is uninstalled and installed anew: its `{field}` changes from {} to {}", quoted(from), quoted(to));
        return Some(Danger::new(DangerKind::Uninstall, &pair.name, message));
    }
    let (mut from, mut to) = (charts::chart(old, diff.old)?, charts::chart(new, diff.new)?);
    let named = |side: &Side<'_>| side.unit(&ObjectKey::of(new))?.release()?.chart_name.clone();
    if let Some(names) = named(diff.old).zip(named(diff.new)) {
        ((from.name, to.name), from.is_path, to.is_path) = (names, false, false);
    }
    if from.name == to.name || new.text_at(&["spec", "upgrade", "chartNameChangeStrategy"]) == "InPlaceUpdate" {
        return None;
    }
    let condition = if from.is_path || to.is_path { ", unless both charts have one name" } else { "" };
    let (from, to) = (quoted(from.name), quoted(to.name));
    let message = format!("is uninstalled and installed anew{condition}: its chart changes from {from} to {to}");
    Some(Danger::new(DangerKind::Uninstall, &pair.name, message))
}
