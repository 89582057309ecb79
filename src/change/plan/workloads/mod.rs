//! The bundles of workload clusters, held to the rules against what was rendered before.

mod objects;

use std::collections::BTreeMap;

use serde_json::json;

pub(crate) use self::objects::{CREDENTIALS, SiteDefaults, objects};
use super::draft::{Draft, Problem};
use super::{header, templates};
use crate::analysis::config::{Cluster, Config, Via, Workload};
use crate::analysis::workload::{self, Declared, Topology, rendered_file};
use crate::base::diag::{Error, Result};
use crate::base::tree::{self, Overlay, Tree};
use crate::engine::kustomize;
use crate::fetch::git::Repo;
use crate::format::yaml::{self, Node};

/// The name of the Flux Kustomization that applies a workload.
pub(crate) fn bundle_name(workload: &str) -> String {
    format!("gen-workload-{workload}")
}

/// Each file's path and its text without the header. `None`, with problems, if a workload breaks a rule.
pub(super) fn files(
    draft: &mut Draft<'_>,
    config: &Config,
    cluster: &Cluster,
) -> Result<Option<Vec<(String, String)>>> {
    let (mut files, problems) = (Vec::new(), draft.plan.problems.len());
    for declared in Declared::all(config, cluster) {
        let mut breaches = workload::check(declared);
        if breaches.is_empty() {
            let objects = objects(declared, &SiteDefaults::default())?;
            // The commit counts, or two renders without one could skip a version.
            let old = Topology::rendered(draft.inputs.committed, &declared.dir())?
                .or(Topology::rendered(draft.work(), &declared.dir())?);
            let removed = draft.inputs.removed_workloads.get(&declared.dir()).filter(|_| !draft.inputs.force);
            breaches = workload::check_change(declared, removed.or(old.as_ref()), &topology(&objects));
            if removed.is_some() {
                let why = "a workload of this name was removed earlier, which leaves its cluster running";
                let hint = "if that cluster was deleted since, or never created, pass `--force`; otherwise give the \
                            workload its earlier settings";
                breaches = breaches.into_iter().map(|breach| breach.note(why).hint(hint)).collect();
            }
            if breaches.is_empty() {
                draft.plan.notes.extend(old.is_none().then(|| first_steps(declared)));
                files.extend(files_of(declared, objects)?);
            }
        }
        draft.plan.problems.extend(breaches.into_iter().map(|breach| (Problem::Workload, breach)));
    }
    for (name, _) in draft.work().list(&cluster.workloads_dir())? {
        let dir = format!("{}/{name}", cluster.workloads_dir());
        if !cluster.workloads.contains_key(&name) && Topology::rendered(draft.work(), &dir)?.is_some() {
            draft.plan.notes.push(format!(
                "the workload cluster {name} keeps running; `gen workload delete {name} --cluster {}` destroys it",
                cluster.name
            ));
        }
    }
    Ok((draft.plan.problems.len() == problems).then_some(files))
}

/// By its folder, the last render of each workload that Flux applied once, that was removed, and that is now back.
/// Removing it left its cluster running, so it is no new one.
pub(crate) fn last_rendered(
    config: &Config,
    head: &dyn Tree,
    repo: Option<&Repo>,
) -> Result<BTreeMap<String, Topology>> {
    let mut shapes = BTreeMap::new();
    for declared in config.clusters.values().flat_map(|cluster| Declared::all(config, cluster)) {
        let (dir, nothing) = (declared.dir(), Overlay::default());
        let file = rendered_file(&dir);
        if let Some(repo) = repo.filter(|_| head.exists(&file).is_ok_and(|exists| !exists)) {
            let versions = repo.versions(&file)?;
            let last = Overlay::new(&nothing, [(file, versions.first().map(Vec::as_slice))]);
            shapes.extend(
                Topology::rendered(&last, &dir)?
                    .filter(|topology| !topology.is_for_cse())
                    .map(|topology| (dir, topology)),
            );
        }
    }
    Ok(shapes)
}

/// The shape of what [`objects`] returns.
pub(crate) fn topology(objects: &[Node]) -> Topology {
    Topology::of(&objects.iter().map(yaml::to_json).collect::<Vec<_>>()).expect("the templates describe a cluster")
}

fn first_steps(declared: Declared<'_>) -> String {
    let (name, cluster) = (&declared.workload.name, &declared.cluster.name);
    match declared.workload.via {
        Via::Cse => format!("`gen workload apply {name} --cluster {cluster}` creates the workload cluster {name}"),
        Via::Flux => format!(
            "the workload cluster {name} needs Cluster API in {cluster}, and a VCD API token:\n  \
             gen secret set --cluster {cluster} {}/{CREDENTIALS} refreshToken",
            Workload::namespace_of(name)
        ),
    }
}

fn files_of(declared: Declared<'_>, objects: Vec<Node>) -> Result<Vec<(String, String)>> {
    let (dir, workload) = (declared.dir(), declared.workload);
    let mut files = vec![(rendered_file(&dir), kustomize::print_all(objects)?)];
    let mut listed = vec!["cluster.yaml"];
    // CSE makes the storage class by itself. Flux needs a Kustomization that leads into the workload cluster.
    if let Some(class) = objects::storage_class(workload).filter(|_| workload.via == Via::Flux) {
        let (source_kind, source_name) = declared.cluster.source();
        let values = json!({
            "name": workload.name, "namespace": Workload::namespace_of(&workload.name), "path": format!("{dir}/inside"),
            "sourceKind": source_kind, "sourceName": source_name, "sourceNamespace": declared.cluster.flux.namespace,
        });
        files.push((format!("{dir}/inside.yaml"), templates::render("workload/inside", &values)?));
        files.push((format!("{dir}/inside/storage-class.yaml"), templates::render("workload/storage-class", &class)?));
        listed.push("inside.yaml");
    }
    files.push((format!("{dir}/kustomization.yaml"), templates::kustomization(&listed)?));
    Ok(files)
}

/// Fails unless the workload's file is what gen.yaml says, so that nothing reaches a site that a reviewer did not see.
pub(crate) fn require_rendered(declared: Declared<'_>, tree: &dyn Tree) -> Result<()> {
    workload::check(declared).into_iter().next().map_or(Ok(()), Err)?;
    let file = rendered_file(&declared.dir());
    let wanted = header::with_header(&kustomize::print_all(objects(declared, &SiteDefaults::default())?)?);
    match tree.read(&file)?.is_some_and(|bytes| tree::comparable(&bytes) == wanted) {
        true => Ok(()),
        false => Err(Error::in_file(&file, "the file does not match gen.yaml").hint("run `gen render`")),
    }
}
