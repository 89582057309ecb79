//! Every place at which one object of a cluster names another.

use foldhash::HashSet;

use super::{Applied, Graph};
use crate::engine::flux;
use crate::format::yaml::Node;
use crate::k8s::object::{GroupKind, Gvk, Kustomization, ObjectKey, Pods, kinds};
use crate::k8s::references::{
    ANY, Link, Need, OF_CONTAINERS, OF_OBJECTS, OF_OTHERS, OF_PODS, Part, PartKind, Row, known_text,
};

pub(crate) struct Use<'g> {
    pub(crate) user: Applied<'g>,
    pub(crate) link: Link<'g>,
}

/// An object that has pods.
#[derive(Clone, Copy)]
pub(crate) struct Workload<'g> {
    pub(crate) holder: Applied<'g>,
    pub(crate) pods: Pods<'g>,
}

impl Graph {
    /// Those of some kinds, written as in the tables, that Flux does apply.
    pub(crate) fn in_force<'g>(&'g self, kinds: &'g str) -> impl Iterator<Item = Applied<'g>> {
        let all = kinds.split(' ').flat_map(|kind| self.applied_of_kind(GroupKind::parse(kind)));
        all.filter(|applied| !flux::is_ignored(applied.object))
    }

    pub(crate) fn workloads(&self) -> impl Iterator<Item = Workload<'_>> {
        Pods::HOLDERS.into_iter().flat_map(|(kind, path)| {
            self.in_force(kind)
                .filter_map(move |holder| Some(Workload { holder, pods: Pods(holder.object.dig(path)?) }))
        })
    }

    pub(crate) fn uses(&self) -> Vec<Use<'_>> {
        let mut uses = Vec::new();
        for workload in self.workloads() {
            let (user, spec) = (workload.holder, workload.pods.0.get("spec"));
            let parts = workload.pods.containers().map(|container| (container, OF_CONTAINERS));
            for (node, rows) in parts.chain(spec.map(|spec| (spec, OF_PODS))) {
                rows.iter().for_each(|row| add(&mut uses, user, node, *row, &|link| !is_overridden(workload, link)));
            }
            uses.extend(mounted_keys(workload).map(|link| Use { user, link }));
        }
        let built_in = OF_OBJECTS.iter().flat_map(|(kinds, rows)| rows.iter().map(|row| (*kinds, *row)));
        let of_team = self.declared.references.iter().map(|custom| (custom.kind.as_str(), custom.row()));
        for (kinds, row) in built_in.chain(of_team) {
            let is_rendered =
                |user: &Applied<'_>| self.unit(&ObjectKey::of(user.object)).is_some_and(|unit| unit.has_objects());
            for user in self.in_force(kinds).filter(|user| row.need != Need::Probably || !is_rendered(user)) {
                add(&mut uses, user, user.object, row, &|link| {
                    is_in_this_cluster(user.object, link) && !is_ignored(user.object, link)
                });
            }
        }
        let listed = OF_OBJECTS
            .iter()
            .map(|(kinds, _)| *kinds)
            .chain(self.declared.references.iter().map(|custom| &*custom.kind));
        let listed = listed.chain(Pods::HOLDERS.map(|(kind, _)| kind));
        let listed: HashSet<GroupKind<'_>> = listed.flat_map(|kinds| kinds.split(' ')).map(GroupKind::parse).collect();
        // The templates of a ResourceSet are rendered, and a policy describes objects that are yet to come.
        let is_other = |kind: GroupKind<'_>| {
            kind.group.contains('.')
                && !listed.contains(&kind)
                && ![kinds::OPERATOR_GROUP, "kyverno.io"].contains(&kind.group)
        };
        for user in self
            .positions()
            .map(|position| self.applied(position))
            .filter(|user| is_other(Gvk::of(user.object).group_kind()) && !flux::is_ignored(user.object))
        {
            OF_OTHERS.iter().for_each(|row| add(&mut uses, user, user.object, *row, &|_| true));
        }
        uses.retain_mut(|one| self.complete_group(&mut one.link.target).is_some());
        uses
    }

    /// Gives a key that names no group the one that its kind has in this cluster.
    fn complete_group(&self, key: &mut ObjectKey) -> Option<()> {
        if key.group_kind().group == ANY {
            let kind = match &*key.kind {
                "Secret" | "ConfigMap" | "Service" => GroupKind::parse(&key.kind),
                other => Gvk::of(self.first_of_kind(other)?).group_kind(),
            };
            *key = ObjectKey::in_group(kind, &key.namespace, &key.name);
        }
        Some(())
    }
}

fn add<'g>(
    uses: &mut Vec<Use<'g>>,
    user: Applied<'g>,
    node: &'g Node,
    row: Row<'g>,
    counts: &dyn Fn(&Link<'g>) -> bool,
) {
    let field = |path: &[&str]| user.object.dig(path).filter(|field| !field.text().is_empty());
    let of_pods = field(&["spec", "targetNamespace"])
        .filter(|_| row.need == Need::Probably && user.object.is(kinds::HELM_RELEASE));
    let namespace = of_pods.or(field(&["metadata", "namespace"])).and_then(known_text).unwrap_or("");
    row.links(node, namespace, &mut |link| uses.extend(counts(&link).then_some(Use { user, link })));
}

/// A `subPath` that is no key of its volume's Secret or ConfigMap is mounted as an empty folder.
fn mounted_keys(workload: Workload<'_>) -> impl Iterator<Item = Link<'_>> {
    let mounts = workload.pods.containers().flat_map(|container| container.list_at(&["volumeMounts"]));
    mounts.filter_map(move |mount| {
        let (place, volumes) = (mount.get("subPath")?, workload.pods.0.list_at(&["spec", "volumes"]));
        let volume = volumes.iter().find(|volume| volume.text_at(&["name"]) == mount.text_at(&["name"]))?;
        let sources = [("ConfigMap", "configMap", "name"), ("Secret", "secret", "secretName")];
        let (kind, source, field) =
            sources.into_iter().find_map(|(kind, key, field)| Some((kind, volume.get(key)?, field)))?;
        let (name, key) = (source.get(field)?, known_text(place)?);
        let target = ObjectKey::new(kind, workload.holder.object.namespace(), known_text(name)?);
        let is_plain = source.get("items").or(source.get("optional")).is_none() && !key.contains('/') && key != ".";
        let parts = vec![Part { kind: PartKind::Key, name: key, place }];
        is_plain.then_some(Link { target, place: name, need: Need::Probably, parts })
    })
}

/// A StatefulSet puts its own claim in the place of a volume with a template's name.
fn is_overridden(workload: Workload<'_>, link: &Link<'_>) -> bool {
    let templates = workload.holder.object.list_at(&["spec", "volumeClaimTemplates"]);
    let is_it = |volume: &Node| {
        volume.dig(&["persistentVolumeClaim", "claimName"]).is_some_and(|name| std::ptr::eq(name, link.place))
            && templates.iter().any(|template| template.name() == volume.text_at(&["name"]))
    };
    !templates.is_empty() && workload.pods.0.list_at(&["spec", "volumes"]).iter().any(is_it)
}

/// With `wait`, Flux ignores health checks, which are all that a Kustomization names besides its inputs. To AWS's load
/// balancer controller, a backend with the port `use-annotation` is an action.
fn is_ignored(user: &Node, link: &Link<'_>) -> bool {
    (link.need == Need::ToWork && user.is(kinds::KUSTOMIZATION) && Kustomization(user).wait().is_some())
        || link.parts.iter().any(|part| part.kind == PartKind::Port && part.name == "use-annotation")
}

/// A unit with a `kubeConfig` finds its account, its namespaces and what it watches in the other cluster.
fn is_in_this_cluster(user: &Node, link: &Link<'_>) -> bool {
    let is_input = link.need == Need::AsInput || (link.need == Need::ToStart && link.target.kind != "ServiceAccount");
    is_input || user.spec("kubeConfig").is_none()
}
