//! Manifests that Flux passes over for the endings of their files.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::engine::flux::Remark;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "skipped-file",
    severity: Severity::Warning,
    page: include_str!("skipped_file.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    for remark in cluster.graph.kustomizations().flat_map(|unit| &unit.remarks) {
        if let Remark::Skipped { span } = remark {
            let error = Error::at(span, "Flux skips this manifest, since its name does not end in `.yaml` or `.yml`");
            found.report(error.hint("rename the file"));
        }
    }
}
