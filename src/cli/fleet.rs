//! What the commands that follow Flux share: their flags, and how they find a repository's clusters.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::location::Location;
use super::terminal;
use crate::config::Config;
use crate::diag::{Error, Result, Span};
use crate::flux::{Entry, Graph, Rendering, Settings, State, Walker};
use crate::git::{self, Repo, WorkTree};
use crate::helm::{self, Helm, Masks};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::source::Store;
use crate::tree::{self, Cached, Disk, Tree, path};
use crate::yaml;

#[derive(clap::Args, Default)]
pub(super) struct FleetArgs {
    /// Start at this folder, as a cluster's Flux would [default: the clusters of gen.yaml, or those that are found]
    #[arg(long, value_name = "DIR")]
    pub(super) path: Option<PathBuf>,
    /// A value for a variable that only the cluster has
    #[arg(long = "var", value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// A file of such values: NAME=VALUE lines, or a YAML mapping
    #[arg(long, value_name = "FILE")]
    vars: Vec<PathBuf>,
    /// A checkout of another Flux source
    #[arg(long = "source", value_name = "NAME=DIR")]
    sources: Vec<String>,
    /// Download charts, other sources and remote bases, and keep them in the cache
    #[arg(long)]
    fetch: bool,
    /// How long a server may be silent, such as 90s [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = super::connect::duration, requires = "fetch")]
    fetch_timeout: Option<Duration>,
}

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);

/// A repository, opened with the flags.
pub(super) struct Fleet {
    pub(super) root: PathBuf,
    pub(super) repo: Option<Repo>,
    sources: Vec<(String, Disk)>,
    vars: BTreeMap<String, String>,
    path: Option<String>,
    cluster: Option<String>,
    store: Option<Store>,
    helm: Option<Helm>,
}

pub(super) fn open_folder(dir: &Path, env: &Environment) -> Result<Disk> {
    let root = env.cwd().join(dir).canonicalize().map_err(|cause| Error::io("open", dir, &cause))?;
    if !root.is_dir() {
        return Err(Error::new(format!("{} is not a folder", dir.display())).hint("name a folder"));
    }
    Ok(Disk::new(&root).shown_as(&dir.to_string_lossy()))
}

impl FleetArgs {
    pub(super) fn is_given(&self) -> bool {
        self.path.is_some() || !self.var.is_empty() || !self.vars.is_empty() || !self.sources.is_empty()
    }

    /// Without a flag that asks for it there is none, so that no result depends on what an earlier run has cached.
    pub(super) fn store(&self, helm: bool, env: &Environment) -> Result<Option<Store>> {
        let (patience, notify) =
            (self.fetch_timeout.unwrap_or(FETCH_TIMEOUT), |text: &str| terminal::note(terminal::plain(text)));
        (self.fetch || helm).then(|| Store::new(env, self.fetch, patience, notify)).transpose()
    }

    pub(super) fn open(&self, location: &Location, env: &Environment) -> Result<Fleet> {
        self.open_for(false, location, env)
    }

    /// `helm` says that HelmReleases are to be rendered.
    pub(super) fn open_for(&self, helm: bool, location: &Location, env: &Environment) -> Result<Fleet> {
        let root = location.root(env)?;
        let pair = |flag: &str, text: &'_ str| {
            let split = text
                .split_once('=')
                .filter(|(name, _)| !name.is_empty())
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
            split.ok_or_else(|| Error::in_file(flag, "the value has no name").hint("write it as NAME=..."))
        };
        let mut vars = BTreeMap::new();
        self.vars.iter().try_for_each(|file| read_vars(file, &mut vars))?;
        vars.extend(self.var.iter().map(|text| pair("--var", text)).collect::<Result<Vec<_>>>()?);
        let source = |text: &String| {
            pair("--source", text).and_then(|(name, dir)| Ok((name, open_folder(Path::new(&dir), env)?)))
        };
        let inside = |dir: &PathBuf| {
            let found = [location.start(env)?, root.clone(), env.cwd().to_owned()]
                .iter()
                .find_map(|start| start.join(dir).canonicalize().ok().filter(|found| found.is_dir()));
            let path = found.as_ref().and_then(|found| found.strip_prefix(&root).ok()?.to_str());
            path.map(str::to_owned).ok_or_else(|| {
                Error::in_file("--path", format!("{} is no folder of the repository {}", dir.display(), root.display()))
                    .hint("check the path, and `--repo`")
            })
        };
        Ok(Fleet {
            // A repository that cannot be opened is still a folder of files.
            repo: (git::find_root(&root) == Some(&root)).then(|| Repo::open(&root).ok()).flatten(),
            sources: self.sources.iter().map(source).collect::<Result<_>>()?,
            path: self.path.as_ref().map(inside).transpose()?,
            cluster: location.cluster.clone(),
            store: self.store(helm, env)?,
            helm: helm.then(|| Helm::new(env)).transpose()?,
            vars,
            root,
        })
    }
}

fn read_vars(file: &Path, vars: &mut BTreeMap<String, String>) -> Result<()> {
    let name = file.to_string_lossy();
    let (text, span) = (tree::read_text(file)?, Span::file(&name));
    let malformed = |span: Span| {
        Error::at(span, "this gives no variable a single value")
            .hint("write NAME=VALUE lines, or a YAML mapping in a .yaml file")
    };
    if path::is_yaml(&name) || name.ends_with(".json") {
        let document = yaml::parse_one(&text, span)?;
        let values = document.get("data").filter(|_| document.get("kind").is_some()).unwrap_or(&document);
        if let Some(wrong) = values
            .children()
            .find(|value| value.scalar().is_none())
            .or(Some(values).filter(|values| !values.is_map() && !values.is_null()))
        {
            return Err(malformed(wrong.span));
        }
        vars.extend(values.entries().iter().map(|entry| (entry.key.text.to_string(), entry.value.text().to_owned())));
        return Ok(());
    }
    for (index, line) in
        text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        let (name, value) = line
            .strip_prefix("export ")
            .unwrap_or(line)
            .split_once('=')
            .ok_or_else(|| malformed(span.below(index + 1)))?;
        vars.insert(name.trim().to_owned(), value.trim_start().to_owned());
    }
    Ok(())
}

impl Fleet {
    /// No flag narrows the command down to one cluster.
    pub(super) fn is_whole(&self) -> bool {
        self.path.is_none() && self.cluster.is_none()
    }

    pub(super) fn work_tree(&self) -> Result<WorkTree> {
        self.repo.as_ref().map_or_else(|| WorkTree::open(&self.root), Repo::work_tree)
    }

    pub(super) fn files(&self, work: &dyn Tree) -> Result<Vec<String>> {
        self.repo.as_ref().map_or_else(|| work.files(""), |repo| repo.files(work))
    }

    pub(super) fn settings<'a>(&'a self, config: Option<&Config>, keyring: Option<&'a Keyring<'a>>) -> Settings<'a> {
        let urls = config
            .and_then(Config::url)
            .map(|url| url.to_string())
            .into_iter()
            .chain(self.repo.as_ref().and_then(Repo::origin));
        let sources = self.sources.iter().map(|(name, tree)| (name.as_str(), tree as &dyn Tree));
        Settings {
            urls: urls.collect(),
            sources: sources.collect(),
            vars: self.vars.clone(),
            keyring,
            store: self.store.as_ref(),
            helm: self.helm.as_ref(),
            revision: self.helm.as_ref().and(self.repo.as_ref()).and_then(|repo| repo.head_commit().ok()?.full()),
            ..Settings::default()
        }
    }

    /// The entry points that the flags select. `files` are all the tree's.
    pub(super) fn entries(&self, tree: &dyn Tree, config: Option<&Config>, files: &[String]) -> Result<Vec<Entry>> {
        self.select(tree, Config::entry_points(config, tree, files)?, config.is_some())
    }

    /// Those of `entries` that the flags select. Only a gen.yaml may have none.
    pub(super) fn select(&self, tree: &dyn Tree, mut entries: Vec<Entry>, has_config: bool) -> Result<Vec<Entry>> {
        if let Some(path) = &self.path {
            return Ok(vec![
                entries
                    .into_iter()
                    .find(|entry| entry.path() == *path)
                    .unwrap_or_else(|| Entry::at(tree, path, "flux-system")),
            ]);
        }
        let names: Vec<String> = entries.iter().map(|entry| entry.name.clone()).collect();
        entries.retain(|entry| self.cluster.as_ref().is_none_or(|name| *name == entry.name));
        match &self.cluster {
            _ if !entries.is_empty() || (has_config && self.is_whole()) => Ok(entries),
            Some(name) if !names.is_empty() => {
                Err(Error::new(format!("there is no cluster `{name}`"))
                    .hint(format!("use one of: {}", names.join(", "))))
            }
            _ => Err(Error::new(format!("found no cluster in {}", self.root.display()))
                .note("there is no gen.yaml, gotk-sync.yaml, FluxInstance, or folder under clusters/")
                .hint("pass `--repo`, or name the folder that Flux starts at with `--path`")),
        }
    }

    /// The graph of each selected cluster, as the work tree has it.
    pub(super) fn graphs(&self, keyring: Option<&Keyring<'_>>) -> Result<Vec<Graph>> {
        use rayon::prelude::*;
        let disk = self.work_tree()?;
        let tree: &dyn Tree = &Cached::new(&disk);
        let config = Config::load(tree)?;
        let files = if config.is_some() { Vec::new() } else { self.files(tree)? };
        let settings = self.settings(config.as_ref(), keyring);
        let walker = Walker::new(tree, &settings);
        let graph = |entry: &Entry| {
            let mut graph = walker.walk(entry);
            let sealed = keyring
                .and(settings.helm)
                .map(|_| Walker::new(tree, &Settings { keyring: None, ..settings.clone() }).walk(entry));
            let masks = Masks { chance: false, secrets: keyring.is_none().then_some(helm::blank_out) };
            walker.render_releases(&mut graph, Rendering { masks, twin: sealed.as_ref(), only: None }).map(|()| graph)
        };
        self.entries(tree, config.as_ref(), &files)?.par_iter().map(graph).collect()
    }
}

/// Says on stderr what was not built. If a build failed, that is an error, once the rest has been printed.
pub(super) fn report_gaps(graphs: &[Graph]) -> Result<()> {
    graphs.iter().flat_map(Graph::not_built).for_each(terminal::note);
    let failures = graphs.iter().flat_map(|graph| &graph.units).filter_map(|unit| match &unit.state {
        State::Failed(error) => Some(error.clone().note(format!("this stops the {}", unit.key))),
        _ => None,
    });
    let mut failures: Vec<Error> = failures.collect();
    let last = failures.pop();
    failures.iter().for_each(terminal::error);
    last.map_or(Ok(()), Err)
}

/// Says on stderr how many releases were left out for want of the flag.
pub(super) fn note_unrendered(count: usize) {
    if count > 0 {
        terminal::note(format!(
            "{count} Helm release{} not rendered; pass `--helm`",
            if count == 1 { " was" } else { "s were" }
        ));
    }
}
