//! What could bring an object that a cluster's build lacks, besides the units that were not built.

use foldhash::HashMap;

use super::Graph;
use super::production::is_ordinary;
use crate::format::yaml::Node;
use crate::k8s::apis::Apis;
use crate::k8s::object::{GroupKind, Id, ObjectKey, kinds};
use crate::k8s::references;

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Default)]
pub(crate) struct Operators<'g> {
    /// For each text in an object of a custom kind that gen does not know, the first that has it.
    mentions: HashMap<&'g str, &'g Node>,
    /// The objects whose name or namespace gen cannot know.
    nameless: Vec<&'g Node>,
    /// For a namespace and a resource, a workload that may create those there. Changing pods counts as creating them.
    creators: HashMap<(&'g str, &'g str), &'g Node>,
}

impl<'g> Operators<'g> {
    pub(crate) fn of(graph: &'g Graph) -> Self {
        let nameless = graph.objects().filter(|object| object.unknown_name().is_some()).collect();
        let mut operators = Self { nameless, ..Self::default() };
        for object in graph.production().unknown.iter().map(|&position| graph.applied(position).object) {
            let mut pending = vec![object];
            while let Some(node) = pending.pop() {
                operators.mentions.entry(node.text()).or_insert(object);
                pending.extend(node.children());
            }
        }
        operators.add_creators(graph);
        operators
    }

    /// A program that may create objects anywhere counts for its own namespace only, or every absence would be a gap.
    fn add_creators(&mut self, graph: &'g Graph) {
        let accounts: HashMap<(&str, &str), &Node> = graph
            .workloads()
            .filter(|workload| workload.holder.object.label("app.kubernetes.io/part-of") != "flux")
            .map(|workload| {
                ((workload.holder.object.namespace(), workload.pods.service_account()), workload.holder.object)
            })
            .collect();
        let bindings = ["RoleBinding", "ClusterRoleBinding"].map(|kind| graph.of_kind(GroupKind { group: RBAC, kind }));
        for binding in bindings.into_iter().flatten() {
            let kind = GroupKind { group: RBAC, kind: binding.text_at(&["roleRef", "kind"]) };
            let own = Some(binding.namespace()).filter(|_| binding.kind() == "RoleBinding");
            let name = binding.text_at(&["roleRef", "name"]);
            let role = ObjectKey::in_group(kind, own.filter(|_| kind.kind == "Role").unwrap_or(""), name);
            let mut resources: Vec<&str> =
                graph.presence(&role).applied.iter().flat_map(|role| created(role.object)).collect();
            resources.extend(["cluster-admin", "admin", "edit"].contains(&name).then_some(references::ANY));
            for subject in binding.list_at(&["subjects"]) {
                let home = subject.given(&["namespace"]).unwrap_or(binding.namespace());
                if let Some(&workload) = accounts.get(&(home, subject.text_at(&["name"]))) {
                    self.creators.extend(resources.iter().map(|&resource| ((own.unwrap_or(home), resource), workload)));
                }
            }
        }
    }

    fn creator(&self, namespace: &str, resources: &[&str]) -> Option<&Node> {
        let creators: &HashMap<(&str, &str), &Node> = &self.creators;
        resources.iter().chain(&[references::ANY]).find_map(|&resource| creators.get(&(namespace, resource)).copied())
    }

    /// Why the cluster could have an object all the same, as a sentence.
    pub(crate) fn excuse(&self, graph: &Graph, key: &ObjectKey) -> Option<String> {
        let kind = key.group_kind();
        if kind.kind.ends_with("Class") && key.namespace.is_empty() || kind == kinds::CRD || is_system(&key.namespace) {
            return Some("a cluster may come with it".to_owned());
        }
        let could_be = |object: &Node, field: &str, wanted: &str| {
            object.dig(&["metadata", field]).is_none_or(|own| own.has_unknown() || own.text() == wanted)
        };
        let is_alike = |object: &&&Node| {
            object.is(kind) && could_be(object, "name", &key.name) && could_be(object, "namespace", &key.namespace)
        };
        if let Some(object) = self.nameless.iter().find(is_alike) {
            return Some(format!("it could be the {} at {}, whose name gen cannot know", kind.kind, object.span));
        }
        let unknown = || {
            let creator = || self.creator(&key.namespace, &[&Apis::default().plural(kind)]);
            self.mentions.get(&*key.name).copied().or_else(creator).filter(|_| is_ordinary(key))
        };
        let known = graph.production().possible_maker(key).map(|maker| graph.applied(maker).object);
        known.or_else(unknown).map(could_make)
    }

    /// The same of pods in a namespace, or of labels on those that it has.
    pub(crate) fn excuse_for_pods(&self, graph: &Graph, namespace: &str) -> Option<String> {
        let is_flux_apart = || {
            let controller = ObjectKey::in_group(kinds::DEPLOYMENT, namespace, "kustomize-controller");
            graph.root().key.namespace == namespace && graph.find(&controller).is_none()
        };
        if is_system(namespace) || is_flux_apart() {
            return Some("pods in this namespace are often installed outside git".to_owned());
        }
        let known = graph.production().maker_of_pods(namespace).map(|maker| graph.applied(maker).object);
        let has_no_place = |object: &&Node| object.dig(&["metadata", "namespace"]).is_some_and(Node::has_unknown);
        let creator = || self.creator(namespace, &["pods", "deployments", "statefulsets", "daemonsets", "jobs"]);

        known.or_else(creator).or_else(|| self.nameless.iter().copied().find(has_no_place)).map(could_make)
    }
}

fn could_make(object: &Node) -> String {
    format!("the {} may create it", Id::of(object))
}

fn is_system(namespace: &str) -> bool {
    matches!(namespace, "kube-system" | "kube-public") || namespace.starts_with("openshift-")
}

/// The resources that a role may create.
fn created(role: &Node) -> impl Iterator<Item = &str> {
    role.list_at(&["rules"]).iter().flat_map(|rule| {
        let allows = |verbs: &[&str]| rule.list_at(&["verbs"]).iter().any(|verb| verbs.contains(&verb.text()));
        let (creates, changes) = (allows(&["create", "*"]), allows(&["patch", "update"]));
        let resources = rule.list_at(&["resources"]).iter().map(Node::text);
        let is_of_core = rule.list_at(&["apiGroups"]).iter().any(|group| matches!(group.text(), "" | "*"));
        resources
            .filter(move |&resource| (creates && (resource != "*" || is_of_core)) || (changes && resource == "pods"))
    })
}
