//! What the commands that follow Flux share: their flags, and what they say of the parts that were not built.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::location::Location;
use super::terminal;
use crate::analysis::{self, GivenSource, Graph, Options, Repository};
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::{Disk, Tree};
use crate::fetch::source::Store;

#[derive(clap::Args, Default)]
pub(super) struct GraphArgs {
    /// The folder at which a cluster's Flux starts, such as clusters/prod [default: the clusters in gen.yaml, or all that
    /// gen finds]
    #[arg(long, value_name = "DIR")]
    pub(super) path: Option<PathBuf>,
    /// A value for a `postBuild` variable that is set in the live cluster, and not in git
    #[arg(long = "var", value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// A file of `postBuild` variables: NAME=VALUE lines, or a YAML mapping
    #[arg(long, value_name = "FILE")]
    vars: Vec<PathBuf>,
    /// Read the Flux source NAME from this local folder
    #[arg(long = "source", value_name = "NAME=DIR")]
    sources: Vec<String>,
    /// Download remote charts, sources, kustomize bases and schemas, and keep them in the cache
    #[arg(long)]
    fetch: bool,
    /// How long to wait for a server that sends nothing, such as 90s [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = super::connect::duration, requires = "fetch")]
    fetch_timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub(super) struct HelmArgs {
    /// Render HelmReleases, even if gen.yaml says `helm: false`
    #[arg(long, overrides_with = "no_helm")]
    helm: bool,
    /// Do not render HelmReleases
    #[arg(long)]
    no_helm: bool,
}

impl HelmArgs {
    pub(super) fn choice(&self) -> Option<bool> {
        (self.helm || self.no_helm).then_some(self.helm)
    }
}

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) fn open_folder(dir: &Path, env: &Environment) -> Result<Arc<dyn Tree>> {
    let root = env.cwd().join(dir).canonicalize().map_err(|cause| Error::io("open", dir, &cause))?;
    if !root.is_dir() {
        return Err(
            Error::new(format!("{} is not a folder", dir.display())).hint("name the folder that holds the file")
        );
    }
    Ok(Arc::new(Disk::new(&root).shown_as(&dir.to_string_lossy())))
}

impl GraphArgs {
    /// For a command that has only these two flags.
    pub(super) fn at(path: Option<PathBuf>, fetch: bool) -> Self {
        Self { path, fetch, ..Self::default() }
    }

    pub(super) fn is_given(&self) -> bool {
        self.path.is_some() || !self.var.is_empty() || !self.vars.is_empty() || !self.sources.is_empty()
    }

    /// Without `--fetch` it only reads the cache, and there is none if that has no folder.
    pub(super) fn store(&self, uses_cache: bool, env: &Environment) -> Result<Option<Arc<Store>>> {
        let (timeout, notify) =
            (self.fetch_timeout.unwrap_or(FETCH_TIMEOUT), |text: &str| terminal::note(terminal::plain(text)));
        let open = || Store::new(env, self.fetch, timeout, notify).map(Arc::new);
        if self.fetch { open().map(Some) } else { Ok(uses_cache.then(open).and_then(Result::ok)) }
    }

    /// The repository, and what the flags add to it. `helm` says whether HelmReleases are rendered, if not gen.yaml.
    pub(super) fn open(
        &self,
        helm: Option<bool>,
        location: &Location,
        env: &Environment,
    ) -> Result<(Repository, Options)> {
        let repository = location.repository(env)?;
        let root = repository.root().to_owned();
        let pair = |flag: &str, form: &str, text: &'_ str| {
            let split = text
                .split_once('=')
                .filter(|(name, _)| !name.is_empty())
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
            split.ok_or_else(|| Error::in_file(flag, "the value has no name").hint(format!("write it as {form}")))
        };
        let mut vars = BTreeMap::new();
        self.vars.iter().try_for_each(|file| analysis::read_variables(file, &mut vars))?;
        vars.extend(self.var.iter().map(|text| pair("--var", "NAME=VALUE", text)).collect::<Result<Vec<_>>>()?);
        let source = |text: &String| {
            pair("--source", "NAME=DIR", text).and_then(|(name, dir)| {
                let checkout = open_folder(Path::new(&dir), env)?;
                let own = repository.own_folder(&env.cwd().join(&dir).canonicalize().unwrap_or_default())?;
                Ok((name, own.map_or(GivenSource::Checkout(checkout), GivenSource::Folder)))
            })
        };
        let inside = |dir: &PathBuf| {
            let found = [location.start(env)?, root.clone(), env.cwd().to_owned()]
                .iter()
                .find_map(|start| start.join(dir).canonicalize().ok().filter(|found| found.is_dir()));
            let path = found.as_ref().and_then(|found| found.strip_prefix(&root).ok()?.to_str());
            path.map(str::to_owned).ok_or_else(|| {
                Error::in_file("--path", format!("{} is no folder of the repository {}", dir.display(), root.display()))
                    .hint("write the path from the top of the repository; for another repository, pass `--repo`")
            })
        };
        let options = Options {
            sources: self.sources.iter().map(source).collect::<Result<_>>()?,
            path: self.path.as_ref().map(inside).transpose()?,
            cluster: location.cluster.clone(),
            store: self.store(helm != Some(false), env)?,
            helm,
            variables: vars,
            ..Options::default()
        };
        Ok((repository, options))
    }
}

/// Says on stderr what was not built. If a build failed, that is an error, once the rest has been printed.
pub(super) fn report_gaps(graphs: &[Graph]) -> Result<()> {
    // Clusters that share a file share what is said of it.
    let mut said = HashSet::new();
    let mut is_new = |message: String| said.insert(message);
    graphs.iter().flat_map(Graph::gaps).filter(|gap| is_new(gap.to_string())).for_each(terminal::note);
    let mut failures: Vec<Error> =
        graphs.iter().flat_map(Graph::failures).filter(|failure| is_new(failure.to_string())).collect();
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
