//! The state of each of Flux's objects, its revision against git, and the root cause of a failure.

use std::collections::BTreeMap;

use serde::Serialize;

use super::client::Fault;
pub(crate) use super::readiness::State;
use super::readiness::{UNSEEN, readiness};
use super::{Address, Client, Json, identify, items, owner, text, versions};
use crate::analysis::config::Manifests;
use crate::analysis::{Options, Repository, Secrets};
use crate::base::diag::Result;
use crate::engine::flux::{self};
use crate::fetch::git::GitUrl;
use crate::format::yaml;
use crate::k8s::object::kinds::{KUSTOMIZE_GROUP, OPERATOR_GROUP};
use crate::k8s::object::{ObjectKey, Reference};

const SOURCES: &str = "source.toolkit.fluxcd.io";
/// Each kind's group, and its controller.
const KINDS: [(&str, &str, &str); 9] = [
    ("GitRepository", SOURCES, "source-controller"),
    ("OCIRepository", SOURCES, "source-controller"),
    ("Bucket", SOURCES, "source-controller"),
    ("ExternalArtifact", SOURCES, "source-watcher"),
    ("HelmRepository", SOURCES, "source-controller"),
    ("HelmChart", SOURCES, "source-controller"),
    ("Kustomization", KUSTOMIZE_GROUP, "kustomize-controller"),
    ("HelmRelease", "helm.toolkit.fluxcd.io", "helm-controller"),
    ("ResourceSet", OPERATOR_GROUP, "flux-operator"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Row {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) state: State,
    pub(crate) revision: String,
    /// How many commits of the followed branch it lacks, if it follows that and git here has its commit.
    pub(crate) behind: Option<usize>,
    /// It follows that branch, so `behind` is absent only for want of a fetch.
    pub(crate) follows_git: bool,
    pub(crate) message: String,
    pub(crate) cause: Option<Cause>,
}

/// The object to mend first.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Cause {
    pub(crate) object: String,
    pub(crate) message: String,
}

struct LiveObjects {
    objects: BTreeMap<ObjectKey, Json>,
    /// The controllers that do not run, by name.
    down: BTreeMap<&'static str, Cause>,
}

/// The name of the cluster that `client` leads to, and a row for each of Flux's objects there or in git.
pub(crate) fn rows(client: &Client, repository: &Repository, options: &Options) -> Result<(String, Vec<Row>)> {
    let analysis = repository.analysis(options)?;
    let entry = identify(client, &analysis)?;
    let graph = analysis.graph_without_charts(&entry, Secrets::Redacted);
    versions::compare(client, &entry, &graph)?;
    let (branch, urls) = (repository.followed_branch(analysis.tree())?, &analysis.options().urls);
    let root = graph.root();
    // An account that was made for Flux's own kinds may not list those of the operator.
    let listed = client.each(&KINDS, |(kind, group, _)| {
        match *group == OPERATOR_GROUP && graph.resource_sets().next().is_none() {
            true => Ok(Vec::new()),
            false => Ok(client.list(group, kind)?),
        }
    })?;
    let key = |object: &Json| {
        ObjectKey::new(text(object, "/kind"), text(object, "/metadata/namespace"), text(object, "/metadata/name"))
    };
    let live_objects = LiveObjects {
        objects: listed.into_iter().flatten().map(|object| (key(&object), object)).collect(),
        down: down(client, &root.key.namespace)?,
    };
    let is_ours = |source: &ObjectKey| {
        let url = live_objects.objects.get(source).map_or("", |source| text(source, "/spec/url"));
        source.kind == "GitRepository"
            && (*source == root.source().key || urls.iter().any(|own| GitUrl::same_repository(own, url)))
    };
    let mut rows = Vec::new();
    for (key, object) in &live_objects.objects {
        let (state, message) = readiness(object);
        let revision = ["/status/artifact/revision", "/status/lastAppliedRevision", "/status/history/0/chartVersion"];
        let revision = revision.iter().map(|field| text(object, field)).find(|text| !text.is_empty()).unwrap_or("");
        let source =
            if key.kind == "Kustomization" { reference(key, &object["spec"]["sourceRef"], "") } else { key.clone() };
        // Such as `main@sha1:<commit>`.
        let commit = revision
            .trim_start_matches("refs/heads/")
            .strip_prefix(&branch)
            .and_then(|rest| rest.strip_prefix("@sha1:"));
        let commit = commit.filter(|_| is_ours(&source));
        let cause =
            (!matches!(state, State::Ready | State::Suspended)).then(|| live_objects.cause(key, &mut Vec::new()));
        rows.push(Row {
            revision: revision.to_owned(),
            behind: commit.and_then(|commit| repository.readable_git()?.lag(commit, &branch)),
            follows_git: commit.is_some(),
            message,
            cause,
            ..row(key, state)
        });
    }
    let is_flux = |object: &&yaml::Node| {
        KINDS.iter().any(|(kind, group, _)| object.kind() == *kind && object.api_version().starts_with(group))
    };
    let how_to_install = match analysis.config().and_then(|config| config.clusters.get(&entry.name)) {
        Some(cluster) if cluster.flux.manifests != Manifests::External => "`gen apply` installs Flux",
        _ => "check `--context`, or install Flux there",
    };
    let is_known = |object: &&yaml::Node| !flux::is_ignored(object) && object.unknown_name().is_none();
    for unit in graph.units.iter().filter(|unit| !unit.is_remote()) {
        for key in unit
            .objects
            .iter()
            .filter(is_flux)
            .filter(is_known)
            .map(ObjectKey::of)
            .filter(|key| !live_objects.objects.contains_key(key))
        {
            // The nearest Kustomization that the cluster has is the one that has not applied it.
            let cause = match graph.upwards(unit).find(|unit| live_objects.objects.contains_key(&unit.key)) {
                Some(unit) if readiness(&live_objects.objects[&unit.key]).0 == State::Ready => Cause {
                    object: unit.key.to_string(),
                    message: "it has not applied a commit with all of this checkout's objects".to_owned(),
                },
                Some(unit) => live_objects.cause(&unit.key, &mut Vec::new()),
                None => Cause {
                    object: root.key.to_string(),
                    message: format!("it is not in the cluster; {how_to_install}"),
                },
            };
            rows.push(Row { cause: Some(cause), ..row(&key, State::Missing) });
        }
    }
    rows.sort_by_cached_key(|row| {
        (KINDS.iter().position(|(kind, ..)| *kind == row.kind), row.namespace.clone(), row.name.clone())
    });
    Ok((graph.name, rows))
}

fn row(key: &ObjectKey, state: State) -> Row {
    let [kind, namespace, name] = [&key.kind, &key.namespace, &key.name].map(ToString::to_string);
    Row {
        kind,
        namespace,
        name,
        state,
        revision: String::new(),
        behind: None,
        follows_git: false,
        message: String::new(),
        cause: None,
    }
}

fn reference(from: &ObjectKey, field: &Json, kind: &str) -> ObjectKey {
    Reference::new(&yaml::from_json(field), kind, &from.namespace).key
}

fn down(client: &Client, namespace: &str) -> Result<BTreeMap<&'static str, Cause>> {
    let mut down = BTreeMap::new();
    for name in ["source-controller", "kustomize-controller", "helm-controller"] {
        let address = Address::new("apps/v1", "Deployment", namespace, name);
        match client.get(&address) {
            Ok(Some(live)) if live["status"]["availableReplicas"].as_i64().unwrap_or(0) == 0 => {
                down.insert(
                    name,
                    Cause { object: address.to_string(), message: "none of its pods is available".to_owned() },
                );
            }
            Err(Fault::Broken(error)) => return Err(error),
            // The controllers may be elsewhere, or hidden from this user.
            _ => {}
        }
    }
    Ok(down)
}

impl LiveObjects {
    /// What an object cannot be ready without: its source, its dependencies, and what it waits for.
    fn needs(&self, key: &ObjectKey, object: &Json) -> Vec<ObjectKey> {
        let spec = &object["spec"];
        let fields = [&spec["sourceRef"], &spec["chartRef"], &spec["chart"]["spec"]["sourceRef"]];
        let sources = fields.into_iter().filter(|field| field.is_object()).map(|field| reference(key, field, ""));
        let chart = text(object, "/status/helmChart")
            .split_once('/')
            .map(|(namespace, name)| ObjectKey::new("HelmChart", namespace, name));
        let dependencies = items(spec, "/dependsOn").iter().map(|field| reference(key, field, &key.kind));
        let (_, message) = readiness(object);
        // A failed health check names the objects that it waited for.
        let awaited = self.objects.iter().filter(|(other, object)| {
            owner(object) == *key
                && *other != key
                && message.contains(&format!("{}/{}/{} ", other.kind, other.namespace, other.name))
        });
        sources.chain(chart).chain(dependencies).chain(awaited.map(|(other, _)| other.clone())).collect()
    }

    fn cause(&self, key: &ObjectKey, way: &mut Vec<ObjectKey>) -> Cause {
        let blame = |message: &str| Cause { object: key.to_string(), message: message.to_owned() };
        let Some(object) = self.objects.get(key) else { return blame("it is not in the cluster") };
        if way.contains(key) {
            return blame("it depends on itself, through others");
        }
        way.push(key.clone());
        let is_in_the_way = |needed: &ObjectKey| {
            self.objects.get(needed).is_none_or(|object| match readiness(object).0 {
                State::Ready => false,
                // What was ready when it was suspended stays so.
                State::Suspended => !items(object, "/status/conditions")
                    .iter()
                    .any(|found| found["type"] == "Ready" && found["status"] == "True"),
                _ => true,
            })
        };
        let (state, message) = readiness(object);
        let controller =
            KINDS.iter().find(|(kind, ..)| *kind == key.kind).and_then(|(.., controller)| self.down.get(controller));
        match (self.needs(key, object).into_iter().find(is_in_the_way), controller) {
            _ if state == State::Suspended => blame("it is suspended"),
            (_, Some(controller)) if message == UNSEEN => controller.clone(),
            (Some(needed), _) => self.cause(&needed, way),
            (None, _) => blame(&message),
        }
    }
}
