//! The apps of a cluster: its HelmReleases and workloads, by name.

mod secrets;
mod versions;

use std::collections::BTreeMap;

pub(crate) use self::secrets::KeysRead;
pub(crate) use self::versions::{Form, Part, Version, VersionKind};
use super::{Graph, Unit};
use crate::base::diag::{Error, Result, nearest};
use crate::format::yaml::Node;
use crate::k8s::object::{Gvk, ObjectKey, kinds};

/// A Flux Kustomization with its own name under this label is one app, whatever it applies.
pub(crate) const APP_LABEL: &str = "app.kubernetes.io/name";

pub(crate) struct App<'g> {
    pub(crate) name: &'g str,
    pub(crate) namespace: &'g str,
    pub(crate) graph: &'g Graph,
    /// What applies it.
    pub(crate) unit: &'g Unit,
    /// Its HelmReleases and workloads.
    pub(crate) members: Vec<&'g Node>,
    /// All that the unit applies belongs to it, as the label says.
    pub(crate) is_labelled: bool,
}

/// Whether an object makes pods, and is no part of Flux itself.
pub(crate) fn is_member(object: &Node) -> bool {
    let is_workload = matches!(
        (Gvk::of(object).group, object.kind()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch", "CronJob" | "Job")
    );
    let is_flux = object.label("app.kubernetes.io/part-of") == "flux";
    (is_workload && !is_flux) || object.is(kinds::HELM_RELEASE) || object.is(kinds::COSMOS_FULL_NODE)
}

pub(crate) fn is_labelled(unit: &Unit) -> bool {
    unit.is_kustomization() && unit.parent.is_some() && unit.definition.label(APP_LABEL) == unit.key.name
}

/// By name, and then by namespace. What a chart renders is part of its HelmRelease.
pub(crate) fn all(graph: &Graph) -> Vec<App<'_>> {
    gather(graph, true)
}

fn gather(graph: &Graph, heeds_labels: bool) -> Vec<App<'_>> {
    let mut apps: BTreeMap<(&str, &str), App<'_>> = BTreeMap::new();
    for unit in graph.units.iter().filter(|unit| unit.release().is_none() && !unit.is_remote()) {
        let is_first =
            |object: &&Node| graph.find(&ObjectKey::of(object)).is_some_and(|first| std::ptr::eq(first, *object));
        let members: Vec<&Node> = unit.objects.iter().filter(|object| is_member(object)).filter(is_first).collect();
        let is_labelled = heeds_labels && is_labelled(unit) && unit.has_objects();
        let groups = if is_labelled {
            let mut namespaces = members.iter().copied().chain(&unit.objects).map(Node::namespace);
            vec![(unit.definition.name(), namespaces.find(|name| !name.is_empty()).unwrap_or(""), members)]
        } else {
            members.into_iter().map(|member| (member.name(), member.namespace(), vec![member])).collect()
        };
        for (name, namespace, members) in groups {
            let new = || App { name, namespace, graph, unit, members: Vec::new(), is_labelled };
            apps.entry((name, namespace)).or_insert_with(new).members.extend(members);
        }
    }
    apps.into_values().collect()
}

/// `wanted` is `NAME` or `NAMESPACE/NAME`. It may also name one member of a labelled app.
pub(crate) fn find<'g>(graph: &'g Graph, wanted: &str) -> Result<Option<App<'g>>> {
    let (namespace, name) = wanted.split_once('/').map_or((None, wanted), |(namespace, name)| (Some(namespace), name));
    let named = |heeds_labels: bool| {
        let mut apps = gather(graph, heeds_labels);
        apps.retain(|app| app.name == name && namespace.is_none_or(|namespace| app.namespace == namespace));
        apps
    };
    let mut apps = Some(named(true)).filter(|apps| !apps.is_empty()).unwrap_or_else(|| named(false));
    if apps.len() > 1 {
        let names: Vec<String> = apps.iter().map(App::full_name).collect();
        return Err(Error::new(format!("the cluster {} has several apps named {name}", graph.name))
            .hint(format!("use one of: {}", names.join(", "))));
    }
    Ok(apps.pop())
}

pub(crate) fn require<'g>(graph: &'g Graph, wanted: &str) -> Result<App<'g>> {
    find(graph, wanted)?.ok_or_else(|| {
        let hint = match nearest(wanted, all(graph).iter().map(|app| app.name)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "`gen app list` shows the apps of each cluster".to_owned(),
        };
        let error = Error::new(format!("the cluster {} has no app `{}`", graph.name, wanted.escape_debug()));
        let unbuilt = graph.unbuilt().next().map(|unit| format!("the {} was not built; `gen tree` says why", unit.key));
        unbuilt.into_iter().fold(error, Error::note).hint(hint)
    })
}

impl<'g> App<'g> {
    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(crate) fn has_member(&self, object: &Node) -> bool {
        self.members.iter().any(|member| std::ptr::eq(*member, object))
    }

    /// Whether its unit applies no other app.
    pub(crate) fn is_alone(&self) -> bool {
        let is_other =
            |object: &Node| (is_member(object) && !self.has_member(object)) || object.is(kinds::KUSTOMIZATION);
        self.unit.is_kustomization() && self.unit.parent.is_some() && !self.unit.objects.iter().any(is_other)
    }

    /// Whether its Flux Kustomization is there for this app: by the label, or by its name or its path.
    pub(crate) fn owns_unit(&self) -> bool {
        let is_named = self.unit.key.name == self.name || self.unit.path().split('/').any(|part| part == self.name);
        self.is_labelled || (is_named && self.is_alone())
    }
}
