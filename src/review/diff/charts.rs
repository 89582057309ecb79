//! Which chart a HelmRelease installs.

use super::side::Side;
use crate::base::tree::path;
use crate::format::yaml::Node;
use crate::k8s::object::HelmRelease;

#[derive(PartialEq)]
pub(super) struct Chart {
    pub(super) name: String,
    pub(super) version: String,
    /// The name is that of a folder or an artifact, which Chart.yaml need not share.
    pub(super) is_path: bool,
}

/// `None` if the chart is named by an object that was not built.
pub(super) fn chart(release: &Node, side: &Side<'_>) -> Option<Chart> {
    let spec = match HelmRelease(release).chart_ref() {
        Some(reference) => side.find(&reference.key)?,
        None => HelmRelease(release).chart_template()?,
    };
    let spec = spec.get("spec")?;
    let last_part = |field: &str| path::file_name(spec.text_at(&[field]).trim_end_matches('/')).to_owned();
    if spec.get("chart").is_some() {
        let version = Some(spec.text_at(&["version"])).filter(|version| !version.is_empty()).unwrap_or("*");
        let is_path = spec.text_at(&["sourceRef", "kind"]) != "HelmRepository";
        return Some(Chart { name: last_part("chart"), version: version.to_owned(), is_path });
    }
    let pinned = |field: &str| Some(spec.text_at(&["ref", field])).filter(|text| !text.is_empty());
    let version = match (pinned("semver").or(pinned("tag")), pinned("digest")) {
        (version, Some(digest)) => format!("{}@{digest}", version.unwrap_or("")),
        (version, None) => version.unwrap_or("latest").to_owned(),
    };
    spec.get("url").map(|_| Chart { name: last_part("url"), version, is_path: true })
}
