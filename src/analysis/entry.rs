//! Where each cluster's Flux starts.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::json;

use crate::analysis::config::{Cluster, Config, Manifests};
use crate::base::diag::{Result, Span};
use crate::base::tree::{Kind, Overlay, Tree, path};
use crate::engine::flux::{self, Artifact};
use crate::engine::kustomize::{Builder, Options};
use crate::format::yaml::{self, Node};
use crate::k8s::apis::{FluxVersion, pulled};
use crate::k8s::object::kinds::{self, KUSTOMIZE_GROUP};
use crate::k8s::object::{self, Kustomization, Source};

pub(crate) const SYNC_FILE: &str = "gotk-sync.yaml";
/// Folders under `clusters/` that hold what clusters share.
const SHARED_NAMES: [&str; 4] = ["base", "common", "shared", "components"];

#[derive(Clone)]
pub(crate) struct EntryPoint {
    pub(crate) name: String,
    /// The root Kustomization.
    root: Node,
    /// The repository does not define the root, so gen has made one up.
    pub(super) is_assumed: bool,
    /// The URL that the cluster pulls from.
    pub(super) url: String,
    /// The version of Kubernetes, if gen.yaml names it or it was pulled.
    pub(crate) kubernetes: Option<String>,
    /// That of Flux, if gen.yaml names it.
    pub(super) flux: Option<FluxVersion>,
    /// The one that was pulled, which counts only where the cluster's build names none.
    pub(super) pulled_flux: Option<FluxVersion>,
    /// Those of gen.yaml.
    pub(super) variables: BTreeMap<String, String>,
    /// The object that has Flux Operator install Flux, which may lie outside the cluster's folders.
    pub(super) instance: Option<Node>,
}

fn root_object(namespace: &str, name: &str, source_kind: &str, dir: &str, span: &Span) -> Node {
    let spec = json!({"path": format!("./{dir}"), "prune": true, "sourceRef": {"kind": source_kind, "name": name}});
    let metadata = json!({"name": name, "namespace": namespace});
    yaml::from_json(
        &json!({"apiVersion": format!("{KUSTOMIZE_GROUP}/v1"), "kind": "Kustomization", "metadata": metadata, "spec": spec}),
    )
    .at(span)
}

pub(super) fn objects_of(tree: &dyn Tree, file: &str) -> Vec<Node> {
    let bytes = tree.read(file).ok().flatten().unwrap_or_default();
    object::parse_manifests(&bytes, &tree.span(file)).unwrap_or_default()
}

impl EntryPoint {
    fn new(root: Node, is_assumed: bool, url: &str) -> Self {
        let name = Some(path::file_name(&Kustomization(&root).path()))
            .filter(|name| !name.is_empty())
            .unwrap_or("root")
            .to_owned();
        let (kubernetes, flux, variables, instance) = <_>::default();
        Self { name, root, is_assumed, url: url.to_owned(), kubernetes, flux, pulled_flux: None, variables, instance }
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// That of a cluster of gen.yaml.
    pub(crate) fn of(cluster: &Cluster, tree: &dyn Tree) -> Self {
        let defined = cluster.flux.sync.iter().flat_map(|sync| discover(tree, std::slice::from_ref(&sync.file)));
        let own = defined.flatten().find(|entry| entry.path() == cluster.path);
        let entry = own.unwrap_or_else(|| Self::at(tree, &cluster.path, &cluster.flux.namespace));
        let flux = FluxVersion::parse(&cluster.flux.version).filter(|_| cluster.flux.manifests == Manifests::Builtin);
        Self { name: cluster.name.clone(), kubernetes: cluster.kubernetes.clone(), flux, ..entry }
    }

    /// With what gen.yaml says of all clusters, where it says nothing of this one.
    pub(super) fn with_defaults(mut self, config: &Config) -> Self {
        self.kubernetes = self.kubernetes.or_else(|| config.kubernetes.clone());
        self.flux = self.flux.or_else(|| FluxVersion::parse(config.flux.as_ref()?));
        self.variables = config.variables.clone().into_iter().chain(self.variables).collect();
        self
    }

    /// With the versions that were pulled from it, and those that the user supposes.
    pub(super) fn with_versions(mut self, tree: &dyn Tree, options: &super::Options) -> Result<Self> {
        let pulled = pulled::versions(tree, &self.name)?;
        self.kubernetes = options.kubernetes.clone().or(self.kubernetes).or(pulled.kubernetes);
        (self.flux, self.pulled_flux) =
            (options.flux.or(self.flux), pulled.flux.as_deref().and_then(FluxVersion::parse));
        Ok(self)
    }

    pub(crate) fn definition(&self) -> &Node {
        &self.root
    }

    pub(crate) fn path(&self) -> String {
        Kustomization(&self.root).path()
    }

    /// The entry for a folder, as its own sync file defines it if it has one.
    pub(crate) fn at(tree: &dyn Tree, dir: &str, namespace: &str) -> Self {
        let defined = Self::from_sync_file(tree, &path::child(dir, &format!("flux-system/{SYNC_FILE}")));
        defined.filter(|entry| entry.path() == dir).unwrap_or_else(|| {
            Self::new(root_object(namespace, "flux-system", "GitRepository", dir, &tree.span(dir)), true, "")
        })
    }

    /// The same entry point in another version of the repository.
    pub(crate) fn again_in(&self, tree: &dyn Tree) -> Self {
        let found = self.instance.is_none().then(|| Self::at(tree, &self.path(), self.root.namespace()));
        found.map_or_else(
            || self.clone(),
            |Self { root, is_assumed, url, .. }| Self { root, is_assumed, url, ..self.clone() },
        )
    }

    fn from_sync_file(tree: &dyn Tree, file: &str) -> Option<Self> {
        let objects = objects_of(tree, file);
        let url = objects.iter().find_map(|object| object.dig(&["spec", "url"])).map_or("", Node::text);
        objects.iter().find(|object| object.is(kinds::KUSTOMIZATION)).map(|root| Self::new(root.clone(), false, url))
    }

    /// A file of values for the chart that makes a FluxInstance.
    fn from_values(tree: &dyn Tree, file: &str) -> Option<Self> {
        let text = (file.contains("flux") && file.contains("instance")).then(|| tree.text(file).ok().flatten())??;
        let spec = yaml::parse_one(&text, &tree.span(file)).ok()?.remove("instance")?;
        Self::from_instance(&Node::map([("kind", Node::string("FluxInstance")), ("spec", spec)]))
    }

    /// A FluxInstance, or the HelmRelease that makes one.
    fn from_instance(object: &Node) -> Option<Self> {
        let spec = super::installation::instance_spec(object)?;
        let dir = spec.dig(&["sync", "path"]).filter(|dir| !dir.text().contains(['$', '{']))?;
        let or = |text: &'_ str, default: &'_ str| if text.is_empty() { default } else { text }.to_owned();
        let namespace = or(object.namespace(), "flux-system");
        let (name, kind) =
            (or(spec.text_at(&["sync", "name"]), &namespace), or(spec.text_at(&["sync", "kind"]), "GitRepository"));
        let root = root_object(&namespace, &name, &kind, dir.text(), &dir.span);
        let patched = patch(&root, spec.list_at(&["kustomize", "patches"]));
        let is_assumed = patched.is_none();
        Some(Self {
            instance: Some(object.clone()),
            ..Self::new(patched.unwrap_or(root), is_assumed, spec.text_at(&["sync", "url"]))
        })
    }
}

/// Applies those of an instance's patches that are for Kustomizations.
fn patch(root: &Node, patches: &[Node]) -> Option<Node> {
    let is_for_root = |patch: &&Node| match patch.get("target") {
        Some(target) => target.kind().contains("Kustomization"),
        None => patch.text_at(&["patch"]).contains("kind: Kustomization"),
    };
    let (text, nothing) = (yaml::print(root.clone()).ok()?, Overlay::default());
    let tree = Overlay::new(&nothing, [("root.yaml".to_owned(), Some(text.as_bytes()))]);
    let fields = [
        ("resources", Node::list([Node::string("root.yaml")])),
        ("patches", Node::list(patches.iter().filter(is_for_root).cloned())),
    ];
    let mut patched =
        Builder::new(Arc::new(tree), Options::default()).build_with("", Node::map(fields)).ok()?.objects.pop()?;
    patched.for_each_mut(&mut |node| node.span = root.span.clone());
    Some(patched)
}

/// The branch that the first of these sync files names.
pub(super) fn followed_branch(tree: &dyn Tree, sync_files: &[String]) -> Option<String> {
    let mut objects = sync_files.iter().flat_map(|file| objects_of(tree, file));
    objects.find_map(|object| Source(&object).reference("branch").map(str::to_owned))
}

/// The entries of a repository without gen.yaml. `files` are all its files.
pub(crate) fn discover(tree: &dyn Tree, files: &[String]) -> Result<Vec<EntryPoint>> {
    let visible = |file: &&String| path::is_yaml(file) && !file.starts_with('.');
    let in_file = |file: &String| match path::file_name(file) {
        SYNC_FILE => vec![
            EntryPoint::from_sync_file(tree, file)
                .map(|entry| in_pushed_folder(tree, file, &entry).unwrap_or(entry))
                .unwrap_or_else(|| EntryPoint::at(tree, path::parent(path::parent(file)), "flux-system")),
        ],
        _ => {
            let bytes = tree.bytes(file).unwrap_or_default();
            let may_hold = ["FluxInstance", "flux-instance"]
                .iter()
                .any(|word| memchr::memmem::find(&bytes, word.as_bytes()).is_some());
            if may_hold {
                objects_of(tree, file).iter().filter_map(EntryPoint::from_instance).collect()
            } else {
                Vec::new()
            }
        }
    };
    let mut entries: Vec<EntryPoint> = files.par_iter().filter(visible).flat_map_iter(in_file).collect();
    if !entries.is_empty() {
        entries.extend(applied_by_hand(tree, files, &entries));
    } else {
        for dir in cluster_folders(tree, files)? {
            let inner = self_managed(tree, &dir)?;
            entries.extend(if inner.is_empty() { vec![EntryPoint::at(tree, &dir, "flux-system")] } else { inner });
        }
    }
    if entries.is_empty() {
        entries = applying_themselves(tree, files);
    }
    if entries.is_empty() {
        entries = files.iter().filter(visible).filter_map(|file| EntryPoint::from_values(tree, file)).collect();
    }
    entries.sort_by_cached_key(EntryPoint::path);
    entries.dedup_by_key(|entry| entry.path());
    let names: Vec<String> = entries.iter().map(|entry| entry.name.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| names.iter().filter(|name| **name == entry.name).count() > 1) {
        entry.name = entry.path().trim_start_matches("clusters/").to_owned();
    }
    Ok(entries)
}

/// An artifact that is pushed may hold one folder of the repository, and the root's path then starts there.
fn in_pushed_folder(tree: &dyn Tree, file: &str, entry: &EntryPoint) -> Option<EntryPoint> {
    let (own, source) = (entry.path(), Kustomization(&entry.root).source().key);
    let is_misplaced = Source::is_pushed(&source.kind) && !tree.has_folder(&own);
    let dir = path::upwards(path::parent(file)).find(|dir| is_misplaced && dir.ends_with(&format!("/{own}")))?;
    Some(EntryPoint::at(tree, dir, entry.root.namespace()))
}

/// The clusters below a folder `clusters` that have no sync file, beside those that have.
fn applied_by_hand(tree: &dyn Tree, files: &[String], found: &[EntryPoint]) -> Vec<EntryPoint> {
    let dirs: Vec<String> = found.iter().map(EntryPoint::path).collect();
    let is_unclaimed = |place: &str| {
        let mut parts = place.split('/').skip_while(|part| *part != "clusters").skip(1);
        parts.next().is_some_and(|name| !SHARED_NAMES.contains(&name) && !name.starts_with(['.', '_']))
            && dirs.iter().all(|dir| !path::is_within(place, dir) && !path::is_within(dir, place))
    };
    let files: Vec<String> = files.iter().filter(|file| is_unclaimed(file)).cloned().collect();
    applying_themselves(tree, &files).into_iter().filter(|entry| is_unclaimed(&entry.path())).collect()
}

/// The outermost Kustomizations that lie in their own paths. Somebody has applied each by hand, once.
fn applying_themselves(tree: &dyn Tree, files: &[String]) -> Vec<EntryPoint> {
    let in_file = |file: &String| {
        let has_one = path::is_yaml(file)
            && tree.bytes(file).is_ok_and(|bytes| memchr::memmem::find(&bytes, KUSTOMIZE_GROUP.as_bytes()).is_some());
        let mut objects = if has_one { objects_of(tree, file) } else { Vec::new() };
        objects.retain(|object| {
            let dir = Kustomization(object).path();
            object.is(kinds::KUSTOMIZATION) && !dir.is_empty() && path::is_within(file, &dir)
        });
        objects
    };
    let roots: Vec<Node> = files.par_iter().flat_map_iter(in_file).collect();
    let dirs: Vec<String> = roots.iter().map(|root| Kustomization(root).path()).collect();
    let entries = roots.into_iter().map(|root| EntryPoint::new(root, false, ""));
    entries
        .filter(|entry| dirs.iter().all(|dir| *dir == entry.path() || !path::is_within(&entry.path(), dir)))
        .collect()
}

/// The folders under `clusters/`, or else under `*/clusters/`, that no other one of them applies.
fn cluster_folders(tree: &dyn Tree, files: &[String]) -> Result<Vec<String>> {
    let mut dirs = folders(tree, "clusters")?;
    if dirs.is_empty() {
        for top in folders(tree, "")? {
            dirs.extend(folders(tree, &path::child(&top, "clusters"))?);
        }
    }
    dirs.retain(|dir| !SHARED_NAMES.contains(&path::file_name(dir)));
    let applied_by = |file: &String| {
        let owner = dirs.iter().find(|dir| path::is_yaml(file) && file.starts_with(&format!("{dir}/")))?;
        let paths = objects_of(tree, file)
            .into_iter()
            .filter(|object| object.is(kinds::KUSTOMIZATION))
            .map(|object| Kustomization(&object).path());
        Some(paths.filter(move |path| path != owner))
    };
    let applied: Vec<String> = files.par_iter().filter_map(applied_by).flatten_iter().collect();
    let outer: Vec<String> = dirs.iter().filter(|dir| !applied.contains(dir)).cloned().collect();
    Ok(if outer.is_empty() { dirs } else { outer })
}

fn folders(tree: &dyn Tree, dir: &str) -> Result<Vec<String>> {
    let real = if tree.kind(dir)? == Some(Kind::Dir) { tree.list(dir)? } else { Vec::new() };
    Ok(real
        .into_iter()
        .filter(|(name, kind)| *kind == Kind::Dir && !name.starts_with(['.', '_']))
        .map(|(name, _)| path::child(dir, &name))
        .collect())
}

/// Where a folder only groups clusters: those of its folders that build a Kustomization of their own path.
fn self_managed(tree: &dyn Tree, dir: &str) -> Result<Vec<EntryPoint>> {
    if tree.list(dir)?.iter().any(|(name, _)| path::is_yaml(name)) {
        return Ok(Vec::new());
    }
    let builder = flux::builder(Artifact::new(tree, <_>::default()), None);
    let own_root = |dir: &String| {
        flux::build_path(&builder, dir, None)
            .ok()?
            .objects
            .into_iter()
            .find(|object| object.is(kinds::KUSTOMIZATION) && Kustomization(object).path() == *dir)
    };
    Ok(folders(tree, dir)?.iter().filter_map(own_root).map(|root| EntryPoint::new(root, false, "")).collect())
}
