//! What a `gen secret` command is about, a Secret or a file, and the repository or folder where it writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::bundle::Edits;
use crate::bundle::secrets::{Entitled, NamespaceChoice, Namespaces, SecretFile, SecretName, Store};
use crate::cli::change::{self, ChangeArgs, Scope, Wish};
use crate::cli::location::{self, Location};
use crate::cli::terminal;
use crate::config::{CONFIG_FILE, Config, Lock};
use crate::diag::{Error, Result};
use crate::git::{self, WorkTree};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::sops::{RULES_FILE, SopsFile};
use crate::tree::{Tree, path};

#[derive(clap::Args)]
pub(super) struct TargetArgs {
    /// A Secret of the cluster, or the path of a SOPS file
    #[arg(value_name = "NS/NAME|FILE")]
    target: PathBuf,
    /// The Secret is one that the cluster needs before Flux runs. Only the operators can open it
    #[arg(long)]
    pub(super) bootstrap: bool,
}

/// For the commands that can make a Secret.
#[derive(clap::Args, Default)]
pub(super) struct NamespaceArgs {
    /// Have gen create a new Secret's Namespace, although a part that it cannot build might
    #[arg(long, conflicts_with = "namespace_exists")]
    create_namespace: bool,
    /// Something that gen cannot see creates a new Secret's Namespace, so gen must not
    #[arg(long)]
    namespace_exists: bool,
}

impl NamespaceArgs {
    fn choice(&self) -> Option<NamespaceChoice> {
        let create = self.create_namespace.then_some(NamespaceChoice::Create);
        create.or(self.namespace_exists.then_some(NamespaceChoice::Exists))
    }
}

pub(super) enum Target {
    Secret(SecretName),
    /// By its path from the site's root.
    File(String),
}

pub(super) struct Site<'a> {
    pub(super) root: PathBuf,
    work_tree: WorkTree,
    location: &'a Location,
    env: &'a Environment,
}

/// A path that the user gave, if something is there. With `--repo`, it is looked for there first.
pub(super) fn existing(file: &Path, location: &Location, env: &Environment) -> Result<Option<PathBuf>> {
    Ok([location.start(env)?.join(file), env.cwd().join(file)].into_iter().find(|path| path.exists() && !path.is_dir()))
}

impl TargetArgs {
    /// The file that is meant, where it exists.
    pub(super) fn file(&self, location: &Location, env: &Environment) -> Result<Option<(PathBuf, String)>> {
        let found = existing(&self.target, location, env)?.filter(|_| !self.bootstrap);
        Ok(found.map(|path| (path, self.target.to_string_lossy().into_owned())))
    }

    /// What is not a file yet is taken for one if it cannot be a Secret's name, or ends as YAML files do.
    pub(super) fn resolve<'a>(&self, location: &'a Location, env: &'a Environment) -> Result<(Site<'a>, Target)> {
        let text = self.target.to_string_lossy();
        let name = SecretName::parse(&text);
        let looks_like_path = text.matches('/').count() > 1 || text.starts_with('/') || text.contains('.');
        let is_new_file = !self.bootstrap && (path::is_yaml(&text) || (name.is_err() && looks_like_path));
        if is_new_file || self.file(location, env)?.is_some() {
            let (site, path) = Site::of_file(&self.target, location, env)?;
            return Ok((site, Target::File(path)));
        }
        let no_file = |error: Error| error.note(format!("nor is there a file {text}"));
        let name = name.map_err(no_file)?;
        Ok((Site::of_repository(location, env).map_err(no_file)?, Target::Secret(name)))
    }
}

impl<'a> Site<'a> {
    pub(super) fn of_repository(location: &'a Location, env: &'a Environment) -> Result<Self> {
        let root = location.root(env)?;
        let site = Self { work_tree: WorkTree::open(&root)?, root, location, env };
        location::require_config(site.work_tree(), &site.root)?;
        Ok(site)
    }

    /// The repository around a file that need not exist yet, or else a folder above it; and the file's path from there.
    pub(super) fn of_file(file: &Path, location: &'a Location, env: &'a Environment) -> Result<(Self, String)> {
        let named = existing(file, location, env)?.map_or_else(|| location.start(env).map(|dir| dir.join(file)), Ok)?;
        let real = named.ancestors().find_map(|part| Some((part.canonicalize().ok()?, named.strip_prefix(part).ok()?)));
        let (real, rest) =
            real.ok_or_else(|| Error::new(format!("cannot open {}", file.display())).hint("check the path"))?;
        let dir = if real.is_dir() { real.as_path() } else { real.parent().unwrap_or(&real) };
        let has = |name: &str| dir.ancestors().find(|dir| dir.join(name).is_file());
        let root = git::find_root(dir).or_else(|| has(CONFIG_FILE)).or_else(|| has(RULES_FILE)).unwrap_or(dir);
        let full: PathBuf = real.components().chain(rest.components()).collect();
        let path = full.strip_prefix(root).ok().and_then(Path::to_str);
        let path = path.filter(|path| !full.is_dir() && !path.split('/').any(|part| part == ".." || part == ".git"));
        let path = path.ok_or_else(|| {
            Error::new(format!("{} cannot be a SOPS file", file.display())).hint("name a file, with a path in UTF-8")
        })?;
        Ok((Self { root: root.to_owned(), work_tree: WorkTree::open(root)?, location, env }, path.to_owned()))
    }

    pub(super) fn work_tree(&self) -> &dyn Tree {
        &self.work_tree
    }

    pub(super) fn is_repository(&self) -> bool {
        git::find_root(&self.root) == Some(&self.root)
    }

    /// Calls `use_it` with the folder of secrets of the cluster that is meant.
    pub(super) fn in_store<T>(
        &self,
        work: &dyn Tree,
        bootstrap: bool,
        use_it: impl FnOnce(Store<'_>) -> Result<T>,
    ) -> Result<T> {
        let config: &Config = &location::require_config(work, &self.root)?;
        use_it(Store { work, config, cluster: config.one(self.location.cluster.as_deref())?, bootstrap })
    }

    /// The file of a target that must exist.
    pub(super) fn find(&self, work: &dyn Tree, target: &Target, bootstrap: bool) -> Result<String> {
        let secret = match target {
            Target::File(path) if work.exists(path)? => return Ok(path.clone()),
            Target::File(path) => return Err(Error::in_file(path, "there is no such file").hint("check the path")),
            Target::Secret(secret) => secret,
        };
        self.in_store(work, bootstrap, |store| {
            let hint = match (work.exists(&store.path(secret))?, work.exists(&store.other().path(secret))?) {
                (true, _) => return Ok(store.path(secret)),
                (false, true) if bootstrap => "leave out `--bootstrap`: it is one that Flux applies",
                (false, true) => "pass `--bootstrap`: it is one of those",
                (false, false) => {
                    store.require_free(secret, &Lock::load(work)?)?;
                    "`gen secret list` shows those that there are"
                }
            };
            Err(Error::new(format!("the cluster {} has no secret {secret}", store.cluster.name))
                .for_lack_of(store.path(secret))
                .hint(hint))
        })
    }

    /// Whether a Secret is to be read in bootstrap/: on request, or because it is only there.
    pub(super) fn is_in_bootstrap(&self, target: &Target, asked: bool) -> bool {
        let is_in = |bootstrap: bool| self.find(self.work_tree(), target, bootstrap).is_ok();
        asked || (!is_in(false) && is_in(true))
    }

    /// The wish to write some files, and then to render only the cluster that they belong to, if there is one.
    pub(super) fn wish(
        &self,
        work: &dyn Tree,
        message: String,
        files: BTreeMap<String, Option<String>>,
    ) -> Result<Wish> {
        let config = Config::load(work)?;
        let holds_all = |dir: String| files.keys().all(|file| path::is_within(file, &dir));
        let mut clusters = config.iter().flat_map(|config| config.clusters.values());
        let owner =
            clusters.find(|one| [one.path.clone(), one.bundles_dir(), one.bootstrap_dir()].into_iter().any(holds_all));
        let only =
            owner.map(|cluster| cluster.name.clone()).or(self.location.cluster.clone().filter(|_| config.is_some()));
        Ok(Wish { only, ..Wish::new(message, files) })
    }

    /// The wish to write some files in their encrypted form.
    pub(super) fn wish_for(&self, work: &dyn Tree, message: String, secret_files: &[&SecretFile]) -> Result<Wish> {
        let changes_one = secret_files.iter().any(|secret_file| secret_file.stored.is_some());
        let entitled = (changes_one && work.exists(CONFIG_FILE)?).then(|| Entitled::load(work)).transpose()?;
        let files = secret_files.iter().map(|secret_file| {
            let (path, text) = (&secret_file.path, secret_file.text()?);
            if let Some(entitled) = &entitled
                && secret_file.stored.as_ref().is_some_and(|stored| *stored != text)
            {
                entitled.require_only(path, &SopsFile::parse(&text, secret_file.format, &work.span(path))?)?;
            }
            Ok((path.clone(), Some(text)))
        });
        self.wish(work, message, files.collect::<Result<_>>()?)
    }

    /// The edits of gen.yaml that give the new Secrets among `files` their Namespaces.
    pub(super) fn namespaces_for(
        &self,
        work: &dyn Tree,
        files: &BTreeMap<String, Option<String>>,
        args: &NamespaceArgs,
    ) -> Result<Edits> {
        Namespaces { base: work, work_tree: self.work_tree(), choice: args.choice() }.provide(files)
    }

    /// Commits the change. Outside git, it only writes the files. The `named` ones are taken as the work tree has them.
    pub(super) fn change(
        &self,
        args: &ChangeArgs,
        namespace: &NamespaceArgs,
        named: &[String],
        keyring: &Keyring,
        wish: &dyn Fn(&dyn Tree) -> Result<Wish>,
    ) -> Result<()> {
        if args.pushes() || args.branch.is_some() {
            change::require_repository(&self.root, args)?;
        }
        let complete_wish = |work: &dyn Tree| {
            let mut wish = Wish { credentials: args.credentials(None, self.env)?, ..wish(work)? };
            let Edits { files, notes } = self.namespaces_for(work, &wish.files, namespace)?;
            wish.files.extend(files);
            wish.notes.extend(notes);
            Ok(wish)
        };
        if self.is_repository() {
            return change::make(&self.root, Scope::Files(named), args, keyring, self.env, &complete_wish).map(drop);
        }
        let work = self.work_tree();
        let Wish { files, notes, .. } = complete_wish(work)?;
        let mut listing = String::new();
        for (path, text) in &files {
            if work.read(path)?.as_deref() != text.as_deref().map(str::as_bytes) {
                let file = self.root.join(path);
                listing += &format!("  {}\n", file.display());
                if !args.dry_run {
                    put(&file, text.as_deref()).map_err(|cause| Error::io("write", &file, &cause))?;
                }
            }
        }
        notes.iter().for_each(terminal::note);
        terminal::report(&match args.dry_run {
            _ if listing.is_empty() => "Nothing to change.\n".to_owned(),
            true => format!("Would change, but this is a dry run:\n{listing}"),
            false => format!("Changed, and not committed, since this is no git repository:\n{listing}"),
        })
    }
}

/// Replaces a file in one step, or with `None` deletes it.
fn put(file: &Path, text: Option<&str>) -> std::io::Result<()> {
    let Some(text) = text else { return std::fs::remove_file(file) };
    crate::atomic::replace(file, text.as_bytes(), crate::atomic::Mode::Durable)
}

impl std::fmt::Display for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret(secret) => write!(out, "the secret {secret}"),
            Self::File(path) => out.write_str(path),
        }
    }
}
