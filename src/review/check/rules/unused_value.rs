//! Values of a HelmRelease that have no effect.

use super::{Check, Rule};
use crate::analysis::Unit;
use crate::base::diag::{Error, Severity};
use crate::format::yaml::Node;
use crate::k8s::object::HelmRelease;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "unused-value",
    severity: Severity::Warning,
    page: include_str!("unused_value.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let releases = || cluster.graph.releases().filter_map(|unit| Some((unit, unit.release()?)));
    for (unit, release) in releases() {
        for value in &release.unused_values {
            // A ConfigMap may hold the values of several charts.
            let sources: Vec<_> = HelmRelease(&unit.definition).values_from().map(|from| from.object.key).collect();
            let shares = |other: &Unit| {
                HelmRelease(&other.definition).values_from().any(|from| sources.contains(&from.object.key))
            };
            let is_inline = || value.path.split('.').try_fold(HelmRelease(&unit.definition).values()?, Node::get);
            let mut sharers = releases().filter(|(other, _)| shares(other));
            if is_inline().is_none()
                && sharers.any(|(_, other)| other.unused_values.iter().all(|own| own.path != value.path))
            {
                continue;
            }
            let chart = release.chart_name.as_deref().unwrap_or_default();
            let error = Error::at(&value.span, format!("the chart {chart} does not read the value `{}`", value.path));
            let hint = value.near.as_ref().map(|near| format!("did you mean `{near}`?"));
            found.report(
                error.hint(hint.unwrap_or("remove it, or look in the chart's values.yaml for its name".to_owned())),
            );
        }
    }
}
