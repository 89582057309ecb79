//! Images that the API server takes, and that no kubelet can pull.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::k8s::references::image_fault;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "invalid-image",
    severity: Severity::Error,
    page: include_str!("invalid_image.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for workload in cluster.graph.workloads() {
        let unit = &cluster.graph.units[workload.holder.unit];
        let unset = &cluster.validated[workload.holder.unit].unset;
        // An empty one is for `invalid-object`, and what is left of a variable for `unset-variable`.
        let images = workload.pods.containers().filter_map(|container| container.get("image"));
        for image in images
            .filter(|image| !image.has_unknown() && !image.text().trim().is_empty() && !unset.contains_key(&image.span))
        {
            let may_be_mended = unit.release().is_some() && !unit.is_built();
            let Some(fault) = image_fault(image.text()).filter(|_| !may_be_mended) else { continue };
            let hint = match image.text().contains("${") {
                true => "nothing substitutes the variable; set it under the Kustomization's `postBuild.substitute`",
                false => "write it like `registry.example.com/team/web:1.2.3`",
            };
            let error = Error::at(&image.span, format!("this image {fault}, so the pod never starts")).hint(hint);
            found.report(cluster.about(workload.holder, error));
        }
    }
}
