//! Ports that a Service, a pod or a container lacks, and listeners that a Gateway lacks.

use super::{Check, Rule};
use crate::analysis::Workload;
use crate::analysis::selection::{Candidate, Selection, Selects, port_names};
use crate::base::diag::{Error, Severity};
use crate::format::yaml::Node;
use crate::k8s::object::Id;
use crate::k8s::references::{PartKind, known_text};
use crate::review::check::{ClusterContext, Findings, lacking};

pub(crate) const RULE: Rule = Rule {
    id: "missing-port",
    severity: Severity::Error,
    page: include_str!("missing_port.md"),
    checks: &[Check::Cluster(check)],
};

/// The fields of a container that name one of its own ports.
const OWN_PORTS: [&[&str]; 8] = [
    &["livenessProbe", "httpGet", "port"],
    &["livenessProbe", "tcpSocket", "port"],
    &["readinessProbe", "httpGet", "port"],
    &["readinessProbe", "tcpSocket", "port"],
    &["startupProbe", "httpGet", "port"],
    &["startupProbe", "tcpSocket", "port"],
    &["lifecycle", "postStart", "httpGet", "port"],
    &["lifecycle", "preStop", "httpGet", "port"],
];

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    lacking::report(cluster, PartKind::Port, found);
    lacking::report(cluster, PartKind::Listener, found);
    cluster.graph.workloads().for_each(|workload| check_probes(cluster, workload, found));
    for (selection, selected) in cluster.selections.iter().filter(|(selection, _)| !selection.ports.is_empty()) {
        check_selected(cluster, selection, selected, found);
    }
}

fn check_probes(cluster: &ClusterContext<'_>, workload: Workload<'_>, found: &mut Findings<'_>) {
    for container in workload.pods.containers() {
        for field in OWN_PORTS.iter().filter_map(|path| container.dig(path)) {
            let Some(wanted) = known_text(field).filter(|text| text.parse::<i64>().is_err()) else { continue };
            if let Some(names) = port_names(container.get("ports")).filter(|names| !names.contains(&wanted)) {
                let message = format!("the container {} has no port `{wanted}`", container.text_at(&["name"]));
                let error = Error::at(&field.span, message).hint(lacking::hint(wanted, &names));
                found.report(cluster.about(workload.holder, error));
            }
        }
    }
}

fn check_selected(
    cluster: &ClusterContext<'_>,
    selection: &Selection<'_>,
    selected: &[Candidate<'_>],
    found: &mut Findings<'_>,
) {
    let Some(first) = selected.first() else { return };
    let is_whole = |unit: usize| cluster.graph.units[unit].release().is_none() || cluster.graph.units[unit].is_built();
    let names = selection.ports_of(selected);
    let Some(names) = names.filter(|_| selected.iter().all(|candidate| is_whole(candidate.holder.unit))) else {
        return;
    };
    // A mesh adds its proxy to pods in the cluster.
    let is_there = |port: &Node| {
        names.contains(&port.text()) || port.text().starts_with("linkerd-") || port.text() == "http-envoy-prom"
    };
    let is_monitor = selection.user.object.kind() != "Service";
    let works_in_part = selection.ports.iter().any(|port| is_there(port))
        || selection.user.object.list_at(&["spec", "ports"]).len() > selection.ports.len();
    for port in selection.ports.iter().filter(|port| !is_there(port)) {
        let what = if selection.selects == Selects::Pods { "pod" } else { "Service" };
        let error = Error::at(
            &port.span,
            format!("no {what} that this {} selects has a port `{}`", selection.user.object.kind(), port.text()),
        )
        .note(format!("it selects the {} at {}", Id::of(first.holder.object), first.holder.object.span))
        .hint(lacking::hint(port.text(), &names));
        // Charts list ports that only some of their settings open, and one monitor may be meant for several programs.
        let severity = match (cluster.is_of_chart(selection.user.unit, &port.span), works_in_part) {
            (true, true) => continue,
            (true, false) => Severity::Warning,
            (false, true) if is_monitor => Severity::Warning,
            (false, _) => Severity::Error,
        };
        found.report_as(severity, cluster.about(selection.user, error));
    }
}
