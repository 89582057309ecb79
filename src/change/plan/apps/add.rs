//! A new app: a base, the cluster's overlay, and its Flux Kustomization.

use serde_json::{Value as Json, json};

use super::files::{Files, print};
use super::fleet::Fleet;
use super::manifests::{self, Content, Manifests};
use super::{AppChange, Log, layout, namespace};
use crate::analysis::Graph;
use crate::analysis::apps::{self, APP_LABEL};
use crate::base::diag::{Error, Result, nearest};
use crate::base::tree::path;
use crate::change::plan::secrets::NamespaceChoice;
use crate::format::yaml;
use crate::k8s::object::{ObjectKey, kinds, names};

pub(crate) struct NewApp<'a> {
    pub(crate) name: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) content: Content<'a>,
    /// Apps or Flux Kustomizations.
    pub(crate) depends_on: &'a [String],
    /// The folder for bases and overlays, from the top of the repository.
    pub(crate) dir: Option<&'a str>,
    pub(crate) choice: Option<NamespaceChoice>,
}

pub(crate) fn add(fleet: Fleet<'_>, cluster: usize, app: &NewApp<'_>) -> Result<AppChange> {
    let (NewApp { name, namespace, .. }, graph) = (app, &fleet.graphs[cluster]);
    for (what, text) in [("an app", name), ("a namespace", namespace)] {
        if !names::is_dns_label(text) {
            let message = format!("`{}` is not a valid name for {what}", text.escape_debug());
            return Err(Error::new(message).hint(names::LABEL_RULE));
        }
    }
    graph.root().failure().map_or(Ok(()), Err)?;
    require_new(graph, name, namespace)?;
    let dependencies: Vec<Json> = app.depends_on.iter().map(|name| dependency(graph, name)).collect::<Result<_>>()?;
    let mut files = fleet.files.clone();
    let overlay = write_folders(&fleet, cluster, app, &mut files)?;
    let mut after = with_only_additions(&fleet, files.clone(), cluster)?;
    // A Kustomization whose folder has no kustomization file finds the overlay by itself.
    let is_applied = after.read.contains(&path::child(&overlay, "kustomization.yaml"));
    if is_applied && !dependencies.is_empty() {
        return Err(Error::in_file(
            &overlay,
            "another Kustomization applies this folder, so the app gets none of its own to hold `dependsOn`",
        )
        .hint("leave out `--depends-on`, or pass `--dir` with another folder"));
    }
    if !is_applied {
        let file = path::child(&fleet.folder(cluster), &format!("{name}.yaml"));
        files.create(&file, print(&[flux_kustomization(&fleet, cluster, name, &overlay, dependencies)]))?;
        layout::list(&mut files, &fleet.folder(cluster), &file)?;
        after = with_only_additions(&fleet, files, cluster)?;
    }
    if !after.read.contains(&path::child(&overlay, "kustomization.yaml")) {
        return Err(Error::in_file(&overlay, format!("the cluster {} would not build this folder", graph.name))
            .hint("check that no `.sourceignore` matches the app's files, and that `gen tree` shows the cluster's root Kustomization as built"));
    }
    let mut log = Log::default();
    let after = namespace::provide(&fleet, after, cluster, namespace, app.choice, &mut log)?;
    Ok(log.finish(format!("Add the app {name} to {}", graph.name), after))
}

fn require_new(graph: &Graph, name: &str, namespace: &str) -> Result<()> {
    if apps::all(graph).iter().any(|app| (app.name, app.namespace) == (name, namespace)) {
        return Err(Error::new(format!("the cluster {} has the app {name} already", graph.name))
            .hint("change its versions with `gen app set`"));
    }
    match graph.unit(&ObjectKey::new("Kustomization", &graph.root().key.namespace, name)) {
        Some(unit) => {
            Err(Error::at(&unit.definition.span, format!("the cluster {} has a {} already", graph.name, unit.key))
                .hint("choose another name"))
        }
        None => Ok(()),
    }
}

/// Writes the base and the overlay, and returns the folder of that.
fn write_folders(fleet: &Fleet<'_>, cluster: usize, app: &NewApp<'_>, files: &mut Files<'_>) -> Result<String> {
    let dir = apps_folder(app.dir, &fleet.folder(cluster))?;
    let (base, overlay) = (format!("{dir}/base/{}", app.name), format!("{dir}/{}/{}", fleet.name(cluster), app.name));
    let Manifests { base: base_files, pin } =
        Manifests::of(app.name, app.namespace, &app.content, &fleet.graphs[cluster])?;
    for (file, text) in base_files {
        files.create(&path::child(&base, &file), text).map_err(|error| {
            error.hint("if another cluster has this app, use `gen app promote`; else choose another name or `--dir`")
        })?;
    }
    let mut kustomization = manifests::kustomization(&[&path::relative(&overlay, &base)]);
    kustomization["namespace"] = json!(app.namespace);
    pin.into_iter().for_each(|(key, value)| kustomization[key] = value);
    files.create(&path::child(&overlay, "kustomization.yaml"), print(&[kustomization]))?;
    Ok(overlay)
}

/// By default `apps`, beside the folder `clusters`.
fn apps_folder(given: Option<&str>, cluster_folder: &str) -> Result<String> {
    let Some(given) = given else {
        let clusters = path::upwards(cluster_folder).find(|dir| path::file_name(dir) == "clusters");
        return Ok(path::child(clusters.map_or("", path::parent), "apps"));
    };
    let is_plain = |dir: &String| {
        let is_word = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        !given.starts_with('/')
            && dir.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && is_word(part))
    };
    path::join("", given).filter(is_plain).ok_or_else(|| {
        Error::in_file("--dir", "this is not a plain path to a folder inside the repository")
            .hint("write it from the top of the repository, such as `kubernetes/apps`")
    })
}

fn with_only_additions<'a>(fleet: &Fleet<'a>, files: Files<'a>, cluster: usize) -> Result<Fleet<'a>> {
    let (after, graph) = (fleet.with(files)?, &fleet.graphs[cluster]);
    let proven = fleet.require_only(&after, &[cluster], |difference| graph.find(&difference.key).is_none());
    proven.map(|()| after).map_err(|reason| {
        Error::new(format!("gen cannot add the app to {} without changing something else", graph.name))
            .caused_by(&reason)
            .hint("choose another name, or pass `--dir` with a folder that no Kustomization applies, and no `.sourceignore` matches")
    })
}

/// The entry of `dependsOn` for a Flux Kustomization, or for the one that applies an app.
fn dependency(graph: &Graph, name: &str) -> Result<Json> {
    let namespace = &graph.root().key.namespace;
    let (in_namespace, own_name) = name.split_once('/').unwrap_or((namespace, name));
    let unit = match graph.unit(&ObjectKey::new("Kustomization", in_namespace, own_name)) {
        Some(unit) => Some(unit),
        None => apps::find(graph, name)?.and_then(|app| graph.upwards(app.unit).find(|unit| unit.is_kustomization())),
    };
    let key = unit.map(|unit| &unit.key).ok_or_else(|| {
        let near = nearest(name, graph.kustomizations().map(|unit| unit.key.name.as_str()));
        let message = format!("the cluster {} has no app or Kustomization `{}`", graph.name, name.escape_debug());
        Error::in_file("--depends-on", message).hint(
            near.map_or("`gen tree` lists the cluster's Kustomizations".to_owned(), |near| {
                format!("did you mean `{near}`?")
            }),
        )
    })?;
    Ok(match key.namespace == *namespace {
        true => json!({"name": key.name}),
        false => json!({"name": key.name, "namespace": key.namespace}),
    })
}

/// It has the source, the account and the decryption of the cluster's root.
fn flux_kustomization(fleet: &Fleet<'_>, cluster: usize, name: &str, overlay: &str, dependencies: Vec<Json>) -> Json {
    let root = fleet.root(cluster);
    let mut spec = json!({
        "interval": "10m", "retryInterval": "1m", "timeout": "5m", "path": format!("./{overlay}"), "prune": true, "wait": true,
    });
    for field in ["sourceRef", "serviceAccountName", "decryption"] {
        root.spec(field).into_iter().for_each(|value| spec[field] = yaml::to_json(value));
    }
    if !dependencies.is_empty() {
        spec["dependsOn"] = dependencies.into();
    }
    json!({
        "apiVersion": format!("{}/v1", kinds::KUSTOMIZE_GROUP), "kind": "Kustomization",
        "metadata": {"name": name, "namespace": root.namespace(), "labels": {APP_LABEL: name}}, "spec": spec,
    })
}
