//! What keeps a new cluster from ever coming up.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::review::check::order::{self, Cause, Wait};
use crate::review::check::{ClusterContext, Findings, absent};

pub(crate) const RULE: Rule = Rule {
    id: "deadlock",
    severity: Severity::Warning,
    page: include_str!("deadlock.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let key = |position: usize| &cluster.graph.units[position].key;
    for circle in order::deadlocks(cluster) {
        // One of `dependsOn` and `wait` alone is for `dependency-cycle`.
        let is_plain = |wait: &&Wait<'_>| match &wait.cause {
            Cause::Own | Cause::Dependency(_) => true,
            Cause::Health => cluster.graph.units[wait.on].is_kustomization(),
            Cause::Definition | Cause::Object(..) => false,
        };
        if circle.iter().all(|wait| is_plain(&wait)) {
            continue;
        }
        let rank = |(_, wait): &(usize, &Wait<'_>)| match wait.cause {
            Cause::Object(..) => Some((0, wait.unit)),
            Cause::Dependency(_) => Some((1, wait.unit)),
            _ => None,
        };
        let Some((start, first)) = circle.iter().enumerate().filter(|wait| rank(wait).is_some()).min_by_key(rank)
        else {
            continue;
        };
        let (needed, place) = match &first.cause {
            Cause::Object(needed, place) => (needed, *place),
            Cause::Dependency(place) => (key(first.on), place),
            _ => continue,
        };
        let describe = |wait: &Wait<'_>| {
            let (unit, other) = (key(wait.unit), key(wait.on));
            Some(match &wait.cause {
                Cause::Own => return None,
                Cause::Definition => format!("the {unit} is applied by the {other}"),
                Cause::Dependency(_) => format!("the {unit} depends on the {other}"),
                Cause::Health => format!("the {unit} waits until the {other} is ready"),
                Cause::Object(object, _) if unit == other => {
                    format!("the {unit} needs the {object} before it can bring it")
                }
                Cause::Object(object, _) => format!("the {unit} needs the {object}, which comes with the {other}"),
            })
        };
        let error =
            Error::at(place, format!("on a new cluster this waits for ever, since the {needed} comes only after it"));
        let error = circle[start..].iter().chain(&circle[..start]).filter_map(describe).fold(error, Error::note);
        found.report(match first.cause {
            Cause::Object(..) => error
                .hint("move what it needs to a Kustomization that is applied earlier. If it is installed by hand first, say so in gen.yaml:")
                .setting(absent::declaration(needed)),
            _ => error.hint("move what it depends on to a Kustomization that is applied earlier, or remove the dependency"),
        });
    }
}
