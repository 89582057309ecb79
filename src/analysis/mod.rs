//! A repository, evaluated: its clusters, and the graph of what Flux applies to each.

mod admission;
pub(crate) mod apps;
mod catalogs;
mod charts;
mod comparison;
pub(crate) mod config;
mod drift_job;
mod entry;
mod folder;
mod generators;
mod graph;
mod inputs;
mod installation;
mod inventory;
mod kustomizations;
mod links;
mod namespaces;
mod operators;
mod options;
mod production;
mod reach;
mod releases;
mod remote;
mod repository;
mod resource_sets;
mod reverted;
pub(crate) mod selection;
mod sources;
#[cfg(test)]
mod tests;
mod unit;
mod walk;
pub(crate) mod workload;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use rayon::prelude::*;

pub(crate) use self::comparison::{ClusterPair, Comparison};
pub(crate) use self::drift_job::DriftJob;
pub(crate) use self::entry::{EntryPoint, SYNC_FILE, discover};
pub(crate) use self::folder::open_folder;
pub(crate) use self::graph::{Applied, Graph};
pub(crate) use self::inventory::Presence;
pub(crate) use self::links::{Use, Workload};
pub(crate) use self::operators::Operators;
pub(crate) use self::options::{GivenSource, Options, Secrets, read_variables};
pub(crate) use self::repository::Repository;
pub(crate) use self::reverted::Reverted;
use self::sources::Builders;
pub(crate) use self::unit::{State, Unit, UnitKind};
use crate::analysis::config::{Cluster, Config};
use crate::base::diag::{Error, Result, Setting};
use crate::base::memo::Memo;
use crate::base::tree::{Cached, Subtree, Tree, Watched};
use crate::engine::helm::Chart;
use crate::format::yaml::Node;
use crate::k8s::apis::{Apis, FluxVersion, Library, Platform, pulled};
use crate::k8s::object::kinds;
use crate::k8s::schema::minor_of;
use crate::k8s::validate::Compiled;

/// A tree, and the paths of its files.
type ListedTree<'a> = (Arc<dyn Tree + 'a>, Arc<[String]>);

/// One version of a repository, with all that has been read and compiled of it. It keeps nothing that a key has opened.
pub(crate) struct Analysis<'a> {
    tree: Arc<dyn Tree + 'a>,
    /// The same as builds see it, if they see only what git carries.
    carried: Option<Arc<Watched<'a>>>,
    files: OnceLock<Result<Arc<[String]>>>,
    /// Where schemas are read, if not in its own tree.
    schema_files: Option<ListedTree<'a>>,
    config: Option<Config>,
    options: Options,
    /// The options before gen.yaml has added to them.
    flags: Options,
    builders: Builders<'a>,
    charts: Memo<Chart>,
    library: OnceLock<Result<Library<'a>>>,
    compiled: Compiled,
    /// The version with which Flux is installed by hand.
    flux_in_files: OnceLock<Option<FluxVersion>>,
}

impl<'a> Analysis<'a> {
    /// Reads gen.yaml, if there is one, and nothing else until it is needed.
    pub(crate) fn open(tree: impl Tree + 'a, options: Options) -> Result<Self> {
        let config = Config::load_any(&tree)?;
        Ok(Self::with_config(Arc::new(tree), options, config))
    }

    /// For a tree that holds nothing but what git carries.
    pub(crate) fn of_commit(tree: impl Tree + 'a, options: Options) -> Result<Self> {
        let analysis = Self::open(Cached::new(tree), options)?;
        analysis.files().map(|files| analysis.carrying(files.to_vec()))
    }

    /// For a caller that has its entry points already.
    pub(crate) fn without_config(tree: impl Tree + 'a, options: Options) -> Self {
        Self::with_config(Arc::new(tree), options, None)
    }

    fn with_config(tree: Arc<dyn Tree + 'a>, flags: Options, config: Option<Config>) -> Self {
        let mut options = flags.clone();
        config.iter().for_each(|config| options.add(config));
        Self {
            tree,
            carried: None,
            files: OnceLock::new(),
            schema_files: None,
            config,
            options,
            flags,
            builders: Builders::default(),
            charts: Memo::default(),
            library: OnceLock::new(),
            compiled: Compiled::default(),
            flux_in_files: OnceLock::new(),
        }
    }

    /// Names the files of the repository, where the tree has others too, such as those that git ignores.
    pub(crate) fn listing(self, files: Vec<String>) -> Self {
        Self { files: OnceLock::from(Ok(files.into())), ..self }
    }

    /// As [`listing`](Self::listing). Builds see those files alone, as Flux would.
    pub(crate) fn carrying(self, files: Vec<String>) -> Self {
        Self { carried: Some(Arc::new(Watched::new(self.tree.clone(), &files))), ..self.listing(files) }
    }

    /// The files that builds have read so far, if it is [carrying](Self::carrying) some.
    pub(crate) fn files_read(&self) -> HashSet<String> {
        self.carried.as_ref().map(|carried| carried.read_so_far()).unwrap_or_default()
    }

    /// The path, or the folder above it, that a build has missed because git does not carry it.
    pub(crate) fn missed_outside_git<'p>(&self, path: &'p str) -> Option<&'p str> {
        self.carried.as_ref()?.missed(path)
    }

    /// Adds ConfigMaps and Secrets with variables, which only the live cluster has.
    pub(crate) fn add_live_variables(&mut self, objects: Vec<Node>) {
        self.options.live_variables.extend(objects);
    }

    pub(crate) fn tree(&self) -> &(dyn Tree + 'a) {
        &*self.tree
    }

    pub(crate) fn files(&self) -> Result<Arc<[String]>> {
        self.files.get_or_init(|| self.tree.files("").map(Arc::from)).clone()
    }

    pub(crate) fn config(&self) -> Option<&Config> {
        self.config.as_ref()
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// Where the Flux of each cluster starts that the options select.
    pub(crate) fn clusters(&self) -> Result<Vec<EntryPoint>> {
        self.select(self.all_clusters()?)
    }

    pub(crate) fn all_clusters(&self) -> Result<Vec<EntryPoint>> {
        self.entry_points()?.into_iter().map(|entry| entry.with_versions(self.tree(), &self.options)).collect()
    }

    fn entry_points(&self) -> Result<Vec<EntryPoint>> {
        let Some(config) = &self.config else { return discover(self.tree(), &self.files()?) };
        let mut entries: Vec<EntryPoint> =
            config.clusters.values().map(|cluster| EntryPoint::of(cluster, self.tree())).collect();
        // A repository is adopted one cluster at a time, and the others go on as before.
        let has_others = config.clusters.is_empty() || config.clusters.values().any(Cluster::is_adopted);
        let is_searched = has_others || !config.entry_points.is_empty();
        let mut others = if is_searched { discover(self.tree(), &self.files()?)? } else { Vec::new() };
        if !config.entry_points.is_empty() {
            let listed = config.entry_points.iter().map(|(name, listed)| {
                let found = others.iter().find(|found| found.path() == listed.path).cloned();
                let mut entry = found.unwrap_or_else(|| EntryPoint::at(self.tree(), &listed.path, "flux-system"));
                (entry.kubernetes, entry.variables) = (listed.kubernetes.clone(), listed.variables.clone());
                entry.flux = listed.flux.as_deref().and_then(FluxVersion::parse);
                entry.named(name)
            });
            others = listed.collect();
        }
        others.retain(|found| entries.iter().all(|known| known.path() != found.path() && known.name != found.name));
        entries.extend(others);
        Ok(entries.into_iter().map(|entry| entry.with_defaults(config)).collect())
    }

    fn select(&self, mut entries: Vec<EntryPoint>) -> Result<Vec<EntryPoint>> {
        let Options { path, cluster, location, .. } = &self.options;
        if let Some(path) = path {
            let known = entries.into_iter().find(|entry| entry.path() == *path);
            let at_path =
                || self.config.iter().fold(EntryPoint::at(self.tree(), path, "flux-system"), EntryPoint::with_defaults);
            return Ok(vec![known.map_or_else(|| at_path().with_versions(self.tree(), &self.options), Ok)?]);
        }
        let names: Vec<String> = entries.iter().map(|entry| entry.name.clone()).collect();
        entries.retain(|entry| cluster.as_ref().is_none_or(|name| *name == entry.name));
        match cluster {
            _ if !entries.is_empty() => Ok(entries),
            Some(name) if !names.is_empty() => {
                Err(Error::new(format!("there is no cluster `{name}`"))
                    .hint(format!("use one of: {}", names.join(", "))))
            }
            _ => Err(Error::new(format!("found no cluster in {location}"))
                .note("gen.yaml names none, and there is no gotk-sync.yaml, FluxInstance, or folder under clusters/")
                .hint("pass `--repo`; or name the folder that Flux starts at, with `--path` or in gen.yaml:")
                .setting(Setting::mapping("entryPoints", "prod", "path", "FOLDER"))),
        }
    }

    /// What gen.yaml says of the cluster that starts there.
    pub(crate) fn settings_of(&self, entry: &EntryPoint) -> Option<&Cluster> {
        let path = entry.path();
        self.config.as_ref()?.clusters.values().find(|cluster| cluster.path == path)
    }

    pub(crate) fn renders_charts(&self) -> bool {
        self.options.helm.or(self.config.as_ref().and_then(|config| config.helm)).unwrap_or(true)
    }

    /// What Flux applies to a cluster.
    pub(crate) fn graph(&self, entry: &EntryPoint, secrets: Secrets<'_>) -> Graph {
        walk::one(self, entry, secrets)
    }

    /// The same with no chart rendered, whatever the options say.
    pub(crate) fn graph_without_charts(&self, entry: &EntryPoint, secrets: Secrets<'_>) -> Graph {
        walk::without_charts(self, entry, secrets, false)
    }

    /// As [`graph_without_charts`](Self::graph_without_charts), with the variables unknown that admission may add in `whole`.
    pub(crate) fn graph_beside(&self, whole: &Graph, entry: &EntryPoint, secrets: Secrets<'_>) -> Graph {
        walk::without_charts(self, entry, secrets, whole.admission_gap.is_some())
    }

    /// That of each selected cluster.
    pub(crate) fn graphs(&self, secrets: Secrets<'_>) -> Result<Vec<Graph>> {
        Ok(self.clusters()?.par_iter().map(|entry| self.graph(entry, secrets)).collect())
    }

    /// The kinds, scopes and schemas of a cluster. It fails if a folder of `--schemas` cannot be read.
    pub(crate) fn apis<'s>(&'s self, entry: &EntryPoint, graph: &'s Graph) -> Result<Apis<'s>> {
        let load = || {
            let servers = |store| catalogs::Servers::new(store, self.tree.clone(), self.config());
            let servers = self.options.store.as_ref().map(servers).transpose()?.flatten();
            let own = || self.files().map(|files| (self.tree.clone(), files));
            let (tree, files) = self.schema_files.clone().map_or_else(own, Ok)?;
            let folders = self.schema_folders(&tree)?;
            Library::new(tree, files, folders, servers.map(|all| Box::new(all) as _))
        };
        let library = self.library.get_or_init(load).as_ref().map_err(Error::clone)?;
        let platform = Platform {
            kubernetes: entry.kubernetes.as_deref().and_then(minor_of),
            flux: graph.flux.clone(),
            is_flux_supposed: self.options.flux.is_some(),
            pulled: pulled::folder(&entry.name),
        };
        Ok(Apis::new(graph.of_kind(kinds::CRD)).on(platform, library))
    }

    fn schema_folders(&self, tree: &Arc<dyn Tree + 'a>) -> Result<Vec<Arc<dyn Tree + 'a>>> {
        let mut folders: Vec<Arc<dyn Tree + 'a>> =
            self.options.schemas.iter().map(|folder| folder.clone() as _).collect();
        for (config, dir) in self.config.iter().flat_map(|config| config.schemas.iter().map(move |dir| (config, dir))) {
            if !tree.has_folder(dir) {
                let error = Error::at(&config.locate(&["schemas"]), format!("the repository has no folder `{dir}`"));
                return Err(error.hint("put the CRDs there, or correct the path"));
            }
            folders.push(Arc::new(Subtree::new(tree.clone(), dir)));
        }
        Ok(folders)
    }

    fn flux_in_files(&self) -> Option<FluxVersion> {
        *self.flux_in_files.get_or_init(|| installation::in_files(self.tree(), &self.files().ok()?))
    }
}

impl Analysis<'static> {
    /// The part that takes long to drop and holds only memory, for a caller that is about to end the process.
    pub(crate) fn into_memory(self) -> Box<dyn Any> {
        Box::new((self.tree, self.carried, self.builders, self.charts, self.options.helm_caches))
    }
}

/// What a cluster's Flux applies from `tree`, under a gen.yaml that the tree need not have yet. Nothing is decrypted.
pub(crate) fn planned_graph(tree: &dyn Tree, config: &Config, cluster: &Cluster) -> Graph {
    Analysis::without_config(tree, Options::of(config))
        .graph_without_charts(&EntryPoint::of(cluster, tree).with_defaults(config), Secrets::Redacted)
}
