//! Services that ask for the same port of every node.

use foldhash::HashMap;

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, Span};
use crate::k8s::object::Id;
use crate::k8s::references::known_text;
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "duplicate-node-port",
    severity: Severity::Error,
    page: include_str!("duplicate_node_port.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let mut firsts: HashMap<&str, (Id<'_>, &Span)> = HashMap::default();
    for service in cluster.graph.in_force("Service").filter(|service| service.object.unknown_name().is_none()) {
        let (object, id) = (service.object, Id::of(service.object));
        let ports = object.list_at(&["spec", "ports"]).iter().filter_map(|port| port.get("nodePort"));
        let is_on_nodes = matches!(object.text_at(&["spec", "type"]), "NodePort" | "LoadBalancer");
        for field in ports.chain(object.spec("healthCheckNodePort")).filter(|_| is_on_nodes) {
            let Some(port) = known_text(field).filter(|port| *port != "0") else { continue };
            // The server hands out a number once, whatever the protocol.
            let (first, place) = *firsts.entry(port).or_insert((id, &field.span));
            if first != id {
                let error =
                    Error::at(&field.span, format!("the {id} asks for the node port {port}, as another Service does"))
                        .note(format!("the other is the {first} at {place}"))
                        .hint("give one of them another port, or leave it out for the server to choose");
                found.report(error);
            }
        }
    }
}
