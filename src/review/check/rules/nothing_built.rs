//! Clusters of which gen could build nothing at all.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, Span};
use crate::review::check::{ClusterContext, Findings, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "nothing-built",
    severity: Severity::Error,
    page: include_str!("nothing_built.md"),
    checks: &[Check::Cluster(check), Check::Repository(check_all)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let root = cluster.graph.root();
    if let Some(gap) = root.gap().filter(|_| root.objects.is_empty()) {
        let error = Error::at(
            &gap.place,
            format!("nothing of the cluster {} could be built, so nothing was checked", cluster.graph.name),
        );
        let error = error
            .or_at(&root.definition.span)
            .note(gap.reason)
            .hint(gap.remedy.unwrap_or("see what is not checked".to_owned()));
        found.report(gap.setting.into_iter().fold(error, Error::setting));
    }
}

fn check_all(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    if repository.is_empty {
        let error = Error::at(&Span::file("."), "no cluster has any object, so nothing was checked");
        found.report(
            error.hint("name the folder that Flux starts at, with `--path` or under `entryPoints` in gen.yaml"),
        );
    }
}
