//! Routes of the Gateway API that may not reach into the namespace of their Gateway or their Service.

use super::{Check, Rule};
use crate::analysis::{Graph, Use};
use crate::base::diag::{Error, Severity};
use crate::format::yaml::Node;
use crate::k8s::object::{GroupKind, Gvk, ObjectKey, Selector, kinds};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "refused-route",
    severity: Severity::Error,
    page: include_str!("refused_route.md"),
    checks: &[Check::Cluster(check)],
};

const GROUP: &str = "gateway.networking.k8s.io";
const GRANT: GroupKind<'static> = GroupKind { group: GROUP, kind: "ReferenceGrant" };

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let graph = cluster.graph;
    for one in cluster
        .uses
        .iter()
        .filter(|one| Gvk::of(one.user.object).group == GROUP && one.user.object.unknown_name().is_none())
    {
        let (target, home) = (&one.link.target, one.user.object.namespace());
        let Some(object) = graph.find(target).filter(|_| !target.namespace.is_empty() && target.namespace != home)
        else {
            continue;
        };
        let error = |message: String| cluster.about(one.user, Error::at(&one.link.place.span, message));
        match &*target.kind {
            "Gateway" if one.user.object.kind().ends_with("Route") && !admits(graph, object, one) => found.report(
                error(format!("the {target} takes no routes from the namespace `{home}`"))
                    .hint(format!("allow it under `allowedRoutes.namespaces` of the listener, at {}", object.span)),
            ),
            "Service" | "Secret" if is_of_standard_kind(one.user.object) && !may_be_granted(graph, one) => found.warn(
                error(format!("no ReferenceGrant lets a {} in `{home}` name the {target}", one.user.object.kind()))
                    .hint(format!("add one in the namespace `{}`", target.namespace)),
            ),
            _ => {}
        }
    }
}

fn is_of_standard_kind(user: &Node) -> bool {
    user.kind() == "Gateway" || user.kind().ends_with("Route")
}

/// Whether a listener that the route asks for may take it. By default one takes only those of its own namespace.
fn admits(graph: &Graph, gateway: &Node, route: &Use<'_>) -> bool {
    let is_asked = |listener: &&Node| {
        route.link.parts.iter().all(|part| ["name", "port"].iter().any(|field| part.name == listener.text_at(&[field])))
    };
    let listeners: Vec<&Node> = gateway.list_at(&["spec", "listeners"]).iter().filter(is_asked).collect();
    let name = route.user.object.namespace();
    let is_selected = |selector: &Node| {
        let mut namespace = graph.find(&ObjectKey::in_group(kinds::NAMESPACE, "", name))?.clone();
        let labels = namespace.get_or_insert("metadata", Node::null).get_or_insert("labels", Node::null);
        labels.set("kubernetes.io/metadata.name", Node::string(name));
        Some(labels.has_unknown() || Selector::new(selector).selects(&namespace))
    };
    let takes = |listener: &&Node| {
        let Some(scope) = listener.dig(&["allowedRoutes", "namespaces"]) else {
            return listener.get("allowedRoutes").is_some_and(Node::has_unknown);
        };
        match scope.text_at(&["from"]) {
            _ if scope.has_unknown() => true,
            "" | "Same" => false,
            "Selector" => scope.get("selector").and_then(is_selected).unwrap_or(true),
            _ => true,
        }
    };
    // A listener that is not there is for `missing-port`.
    listeners.is_empty() || listeners.iter().any(takes)
}

fn may_be_granted(graph: &Graph, one: &Use<'_>) -> bool {
    let (user, target) = (one.user.object, &one.link.target);
    let grants = |grant: &Node| {
        let is_user =
            |from: &Node| from.text_at(&["kind"]) == user.kind() && from.text_at(&["namespace"]) == user.namespace();
        let is_target = |to: &Node| {
            to.text_at(&["kind"]) == target.kind && to.given(&["name"]).is_none_or(|name| name == target.name)
        };
        let fits = grant.list_at(&["spec", "from"]).iter().any(is_user)
            && grant.list_at(&["spec", "to"]).iter().any(is_target);
        grant.has_unknown() || (grant.namespace() == target.namespace && fits)
    };
    let any = ObjectKey::in_group(GRANT, &target.namespace, "*");
    graph.of_kind(GRANT).any(grants) || graph.could_hide(&any, &|_| false).is_some() || graph.external(&any).is_some()
}
