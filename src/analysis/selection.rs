//! What the selectors of Services, budgets and monitors select.

use foldhash::HashMap;

use super::{Applied, Graph};
use crate::base::diag::is_misspelling;
use crate::format::yaml::{Entry, Node};
use crate::k8s::object::{GroupKind, Pods, Selector};
use crate::k8s::references::known_text;

/// The kinds that select, each with what it selects, and with the list and the field that name its ports.
const SELECTORS: [(&str, Selects, Option<[&str; 2]>); 4] = [
    ("Service", Selects::Pods, Some(["ports", "targetPort"])),
    ("PodDisruptionBudget.policy", Selects::Pods, None),
    ("PodMonitor.monitoring.coreos.com", Selects::Pods, Some(["podMetricsEndpoints", "port"])),
    ("ServiceMonitor.monitoring.coreos.com", Selects::Services, Some(["endpoints", "port"])),
];

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Selects {
    Pods,
    Services,
}

pub(crate) struct Selection<'g> {
    pub(crate) user: Applied<'g>,
    pub(crate) selects: Selects,
    pub(crate) field: &'g Node,
    selector: Selector<'g>,
    /// `None` for all of them.
    pub(crate) namespaces: Option<Vec<&'g str>>,
    /// The fields that name a port of what is selected.
    pub(crate) ports: Vec<&'g Node>,
}

/// The template of some pods, or a Service.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'g> {
    pub(crate) holder: Applied<'g>,
    pub(crate) node: &'g Node,
}

/// All that can be selected.
#[derive(Default)]
pub(crate) struct Candidates<'g> {
    by_namespace: HashMap<(Selects, &'g str), Vec<Candidate<'g>>>,
    by_label: HashMap<(Selects, &'g str, &'g str), Vec<Candidate<'g>>>,
    /// Those with labels that gen cannot know.
    doubtful: Vec<(Selects, Candidate<'g>)>,
}

/// The selectors that say something, and that gen knows in full.
pub(crate) fn all(graph: &Graph) -> impl Iterator<Item = Selection<'_>> {
    SELECTORS.into_iter().flat_map(move |(kind, selects, ports)| {
        graph.in_force(kind).filter_map(move |user| {
            let (object, field) = (user.object, user.object.spec("selector")?);
            let selector = if kind == "Service" { Selector::of_labels(field) } else { Selector::new(field) };
            let namespaces = match object.spec("namespaceSelector") {
                Some(scope) if scope.has_unknown() => return None,
                Some(scope) if scope.is_true(&["any"]) => None,
                Some(scope) if !scope.list_at(&["matchNames"]).is_empty() => {
                    Some(scope.list_at(&["matchNames"]).iter().map(known_text).collect::<Option<_>>()?)
                }
                _ => Some(vec![known_text(object.dig(&["metadata", "namespace"])?)?]),
            };
            let ports = ports.into_iter().flat_map(|[list, field]| {
                object.list_at(&["spec", list]).iter().filter_map(move |item| item.get(field))
            });
            let is_name = |port: &&Node| known_text(port).is_some_and(|text| text.parse::<i64>().is_err());
            let is_open = field.has_unknown() || object.text_at(&["spec", "type"]) == "ExternalName";
            (!is_open && !selector.is_empty()).then(|| Selection {
                user,
                selects,
                field,
                selector,
                namespaces,
                ports: ports.filter(is_name).collect(),
            })
        })
    })
}

/// Kubernetes or a mesh gives these to pods.
fn is_added_in_cluster(key: &str) -> bool {
    ["pod-template-hash", "controller-revision-hash", "job-name", "controller-uid", "rollouts-pod-template-hash"]
        .contains(&key)
        || [
            "statefulset.kubernetes.io/",
            "apps.kubernetes.io/",
            "batch.kubernetes.io/",
            "security.istio.io/",
            "service.istio.io/",
            "linkerd.io/",
        ]
        .iter()
        .any(|start| key.starts_with(start))
}

fn labels(node: &Node) -> &[Entry] {
    node.dig(&["metadata", "labels"]).map(Node::entries).unwrap_or_default()
}

impl<'g> Candidates<'g> {
    pub(crate) fn of(graph: &'g Graph) -> Self {
        let pods = graph.workloads().map(|one| (Selects::Pods, Candidate { holder: one.holder, node: one.pods.0 }));
        let services = graph.applied_of_kind(GroupKind::parse("Service"));
        let services = services.map(|holder| (Selects::Services, Candidate { holder, node: holder.object }));
        let mut all = Self::default();
        for (selects, candidate) in pods.chain(services) {
            all.by_namespace.entry((selects, candidate.holder.object.namespace())).or_default().push(candidate);
            for label in labels(candidate.node) {
                all.by_label.entry((selects, &label.key.text, label.value.text())).or_default().push(candidate);
            }
            if candidate.node.dig(&["metadata", "labels"]).is_some_and(Node::has_unknown) {
                all.doubtful.push((selects, candidate));
            }
        }
        all
    }

    fn within<'s>(&'s self, selection: &'s Selection<'g>) -> impl Iterator<Item = &'s Candidate<'g>> {
        let listed = selection.namespaces.iter().flatten();
        let listed = listed.filter_map(|&namespace| self.by_namespace.get(&(selection.selects, namespace)));
        let all = selection.namespaces.is_none().then_some(&self.by_namespace).into_iter().flatten();
        listed.chain(all.filter(|((selects, _), _)| *selects == selection.selects).map(|(_, all)| all)).flatten()
    }

    /// Those that have the rarest of the labels that it asks for, in any namespace.
    fn likely(&self, selection: &Selection<'g>) -> Option<&[Candidate<'g>]> {
        let fixed = selection.selector.labels.iter().filter(|label| !is_added_in_cluster(&label.key.text));
        let with = |label: &'g Entry| self.by_label.get(&(selection.selects, &*label.key.text, label.value.text()));
        fixed.map(|label| with(label).map_or(&[][..], Vec::as_slice)).min_by_key(|all| all.len())
    }

    /// Also those that it may select, by a label that gen cannot know.
    pub(crate) fn selected_by(&self, selection: &Selection<'g>) -> Vec<Candidate<'g>> {
        let mut all: Vec<Candidate<'g>> = match self.likely(selection) {
            Some(likely) => likely.to_vec(),
            None => self.within(selection).copied().collect(),
        };
        all.extend(self.doubtful.iter().filter(|(selects, _)| *selects == selection.selects).map(|(_, one)| *one));
        all.retain(|candidate| selection.reaches(candidate) && selection.takes(candidate, ""));
        all
    }

    /// The hint for one that it would select but for a small slip, or in another namespace.
    pub(crate) fn near_miss(&self, selection: &Selection<'g>) -> Option<String> {
        let slip = |candidate: &Candidate<'g>| {
            let own = labels(candidate.node);
            let mut wanted = selection.selector.labels.iter();
            wanted.find_map(|wanted| {
                let meant = own.iter().find(|own| {
                    match (own.key.text == wanted.key.text, own.value.text() == wanted.value.text()) {
                        (true, false) => is_misspelling(wanted.value.text(), own.value.text()),
                        (false, true) => is_misspelling(&wanted.key.text, &own.key.text),
                        _ => false,
                    }
                })?;
                let hint = || {
                    format!("did you mean `{}: {}`, as at {}?", meant.key.text, meant.value.text(), meant.value.span)
                };
                selection.takes(candidate, &wanted.key.text).then(hint)
            })
        };
        let elsewhere = || {
            let other = self.likely(selection)?.iter().find(|candidate| selection.takes(candidate, ""))?;
            Some(format!(
                "it selects only in its own namespace; move it to `{}`, which has those with these labels",
                other.holder.object.namespace()
            ))
        };
        self.within(selection).find_map(slip).or_else(elsewhere)
    }
}

/// The names in a list of ports; `None` if gen cannot know them.
pub(crate) fn port_names(list: Option<&Node>) -> Option<Vec<&str>> {
    let Some(list) = list.filter(|list| !list.is_null()) else { return Some(Vec::new()) };
    let names = list.items().iter().filter_map(|port| port.get("name")).filter(|name| !name.text().is_empty());
    names.map(known_text).collect::<Option<_>>().filter(|_| list.is_list())
}

impl Selection<'_> {
    /// The named ports of what it has selected; `None` if gen cannot know them.
    pub(crate) fn ports_of<'c>(&self, selected: &[Candidate<'c>]) -> Option<Vec<&'c str>> {
        let lists = selected.iter().flat_map(|candidate| match self.selects {
            Selects::Pods => Pods(candidate.node).containers().map(|container| container.get("ports")).collect(),
            Selects::Services => vec![candidate.node.spec("ports")],
        });
        lists.map(port_names).collect::<Option<Vec<_>>>().map(|names| names.concat())
    }

    fn reaches(&self, candidate: &Candidate<'_>) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.contains(&candidate.holder.object.namespace()))
    }

    /// Whether a candidate has the labels, apart from one.
    fn takes(&self, candidate: &Candidate<'_>, but_for: &str) -> bool {
        let own = candidate.node.dig(&["metadata", "labels"]);
        let is_unknown = |key: &str| {
            own.is_some_and(|own| {
                own.get(key).unwrap_or(own).has_unknown() && (own.get(key).is_some() || !own.is_map())
            })
        };
        self.selector.matches(own, &|key| key == but_for || is_added_in_cluster(key) || is_unknown(key))
    }
}
