//! What a `gen secret` command is about, a Secret or a file.

use std::path::{Path, PathBuf};

use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::path;
use crate::change::plan::secrets::{NamespaceChoice, SecretName};
use crate::change::secrets::{Folder, SecretWriter, Target};
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

#[derive(clap::Args)]
pub(super) struct TargetArgs {
    /// A Secret as NAMESPACE/NAME, or the path of a SOPS file
    #[arg(value_name = "NS/NAME|FILE")]
    target: PathBuf,
    /// The Secret's namespace, if you give only its name
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Use the Secret in bootstrap/, which `gen apply` applies before Flux runs. Flux's key does not decrypt it
    #[arg(long)]
    pub(super) bootstrap: bool,
}

/// For the commands that can make a Secret.
#[derive(clap::Args, Default)]
pub(super) struct NamespaceArgs {
    /// Create the Secret's Namespace, even though a chart or source that gen cannot build might create it too
    #[arg(long, conflicts_with = "namespace_exists")]
    create_namespace: bool,
    /// Do not create the Secret's Namespace, because something that gen cannot see creates it
    #[arg(long)]
    namespace_exists: bool,
}

impl NamespaceArgs {
    fn choice(&self) -> Option<NamespaceChoice> {
        let create = self.create_namespace.then_some(NamespaceChoice::Create);
        create.or(self.namespace_exists.then_some(NamespaceChoice::Exists))
    }
}

/// A Secret that is named as `NS/NAME`, or as kubectl names it: by `NAME`, with `--namespace`.
pub(super) fn secret_name(text: &str, namespace: Option<&str>) -> Result<SecretName> {
    let Some(namespace) = namespace else { return SecretName::parse(text) };
    let name = text.strip_prefix(&format!("{namespace}/")).unwrap_or(text);
    if name.contains('/') || path::is_yaml(name) {
        return Err(Error::new(format!(
            "`--namespace` is {namespace}, but `{text}` names a file or another namespace"
        ))
        .hint("leave out `--namespace`, or give only the Secret's name"));
    }
    SecretName::new(namespace, name)
}

/// A path that the user gave, if something is there. With `--repo`, it is looked for there first.
pub(super) fn existing(file: &Path, location: &Location, env: &Environment) -> Result<Option<PathBuf>> {
    Ok([location.start(env)?.join(file), env.cwd().join(file)].into_iter().find(|path| path.exists() && !path.is_dir()))
}

impl TargetArgs {
    /// The file that is meant, where it exists.
    pub(super) fn file(&self, location: &Location, env: &Environment) -> Result<Option<(PathBuf, String)>> {
        let found = existing(&self.target, location, env)?.filter(|_| !self.bootstrap && self.namespace.is_none());
        Ok(found.map(|path| (path, self.target.to_string_lossy().into_owned())))
    }

    /// What is not a file yet is taken for one if it cannot be a Secret's name, or ends as YAML files do.
    pub(super) fn resolve<'a>(&self, location: &'a Location, env: &'a Environment) -> Result<(Folder<'a>, Target)> {
        let text = self.target.to_string_lossy();
        let name = secret_name(&text, self.namespace.as_deref());
        if self.namespace.is_some() {
            let name = name?;
            return Ok((folder_for(&name, location, env)?, Target::Secret(name)));
        }
        let looks_like_path = text.matches('/').count() > 1 || text.starts_with('/') || text.contains('.');
        let is_new_file = !self.bootstrap && (path::is_yaml(&text) || (name.is_err() && looks_like_path));
        let is_file = self.file(location, env)?.is_some();
        if let Some(bare) = SecretName::bare(&text).filter(|_| !is_file && !path::is_yaml(&text))
            && let Some(folder) = holding(&bare, location, env)
        {
            return Ok((folder, Target::Secret(bare)));
        }
        if is_new_file || is_file {
            let (folder, path) = locate(&self.target, location, env)?;
            return Ok((folder, Target::File(path)));
        }
        let no_file = |error: Error| error.note(format!("there is no file {text} either"));
        let name = name.map_err(no_file)?;
        Ok((folder_for(&name, location, env).map_err(no_file)?, Target::Secret(name)))
    }
}

/// A Secret that `gen secret list` shows needs no gen.yaml.
fn folder_for<'a>(secret: &SecretName, location: &'a Location, env: &Environment) -> Result<Folder<'a>> {
    managed(location, env).or_else(|error| holding(secret, location, env).ok_or(error))
}

/// The repository, if one of its files holds the Secret.
fn holding<'a>(secret: &SecretName, location: &'a Location, env: &Environment) -> Option<Folder<'a>> {
    Folder::of(location.repository(env).ok()?, &location.clusters).ok().filter(|folder| folder.holds(secret))
}

/// The folder around a file that need not exist yet, and the file's path from there.
pub(super) fn locate<'a>(file: &Path, location: &'a Location, env: &Environment) -> Result<(Folder<'a>, String)> {
    if location.clusters.len() > 1 {
        return Err(Error::new("`--cluster` cannot be repeated for a file, whose folder decides who can decrypt it")
            .hint("leave out `--cluster`; or name only the Secret, as NS/NAME, to give each cluster a file"));
    }
    let named = existing(file, location, env)?.map_or_else(|| location.start(env).map(|dir| dir.join(file)), Ok)?;
    Folder::around(&named, file)
}

pub(super) fn managed<'a>(location: &'a Location, env: &Environment) -> Result<Folder<'a>> {
    Folder::managed(location.repository(env)?, &location.clusters)
}

pub(super) fn writer<'a>(
    folder: Folder<'a>,
    change: &ChangeArgs,
    namespace: &NamespaceArgs,
    location: &'a Location,
    env: &'a Environment,
) -> SecretWriter<'a> {
    let changer = change.changer_at(folder.root().to_owned(), location, env);
    SecretWriter { folder, changer, namespace: namespace.choice() }
}
