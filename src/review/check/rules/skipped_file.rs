//! Manifests that Flux passes over for the endings of their files, or for being symbolic links.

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
        match remark {
            Remark::Skipped { span } => {
                let error =
                    Error::at(span, "Flux skips this manifest, since its name does not end in `.yaml` or `.yml`");
                found.report(error.hint("rename the file, so that its name ends in `.yaml`"));
            }
            Remark::Link { span } => {
                let error = Error::at(span, "Flux skips this symbolic link, and applies nothing through it");
                found.report(
                    error.hint("list what it points to in a kustomization.yaml, or replace the link with a copy"),
                );
            }
            _ => {}
        }
    }
}
