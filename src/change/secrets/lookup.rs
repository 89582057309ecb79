//! From a Secret's name to its file: the one in the cluster's folder of secrets, or else any that holds it.

use std::cell::OnceCell;

use super::{Folder, Target};
use crate::analysis::Options;
use crate::analysis::config::{Config, Lock};
use crate::base::diag::{Error, Result, abridged};
use crate::base::tree::Tree;
use crate::change::plan::secrets::{Holder, Holders, SecretFile, SecretName, Store};
use crate::format::keys::Keyring;

/// Which Secret is meant.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) secret: &'a SecretName,
    pub(super) cluster: Option<&'a str>,
    /// It is one of those in bootstrap/.
    pub(super) bootstrap: bool,
}

impl Folder<'_> {
    /// The Secret in each cluster that the user has named, or in no particular one.
    pub(super) fn wanted<'w>(&'w self, secret: &'w SecretName, bootstrap: bool) -> Vec<Wanted<'w>> {
        let named = self.clusters.iter().map(|name| Some(name.as_str()));
        named
            .chain(self.clusters.is_empty().then_some(None))
            .map(|cluster| Wanted { secret, cluster, bootstrap })
            .collect()
    }

    pub(super) fn lookup<'w>(&'w self, work: &'w dyn Tree) -> Lookup<'w> {
        Lookup { folder: self, work, holders: OnceCell::new() }
    }

    /// Whether any file of the work tree holds a Secret of this name.
    pub(crate) fn holds(&self, secret: &SecretName) -> bool {
        let holds =
            |all: &Holders<'_>| all.only_file(secret).is_some() || all.of(secret).is_ok_and(|found| !found.is_empty());
        self.lookup(self.work_tree()).holders().is_ok_and(holds)
    }

    /// The file of a target in the work tree, in bootstrap/ if it is only there.
    pub(crate) fn find_to_read(&self, target: &Target, bootstrap: bool) -> Result<String> {
        match target {
            Target::File(path) => require_file(self.work_tree(), path),
            Target::Secret(secret) => self.lookup(self.work_tree()).source(self.wanted(secret, bootstrap)[0]),
        }
    }
}

/// Finds Secrets in one version of a folder's files, which it searches at most once.
pub(super) struct Lookup<'a> {
    folder: &'a Folder<'a>,
    pub(super) work: &'a dyn Tree,
    holders: OnceCell<Result<Holders<'a>>>,
}

impl<'a> Lookup<'a> {
    pub(super) fn holders(&self) -> Result<&Holders<'a>> {
        let (work, repository) = (self.work, &self.folder.repository);
        let search = || Holders::new(work, repository.files(work)?, repository.complete(&Options::default()));
        self.holders.get_or_init(search).as_ref().map_err(Error::clone)
    }

    /// The file from which to read a Secret.
    pub(super) fn source(&self, wanted: Wanted<'_>) -> Result<String> {
        let Wanted { secret, cluster, bootstrap } = wanted;
        let config = Config::load(self.work)?;
        if let Some(store) = store_of(self.work, config.as_ref(), wanted) {
            for path in [store.path(secret), Store { bootstrap: true, ..store }.path(secret)] {
                if self.work.exists(&path)? {
                    return Ok(path);
                }
            }
        }
        if let Some(file) = self.holders()?.only_file(secret).filter(|_| cluster.is_none() && !bootstrap) {
            return Ok(file);
        }
        let mut holders = self.holders()?.of(secret)?;
        let is_in = |names: &[String]| cluster.is_none_or(|cluster| names.iter().any(|name| name == cluster));
        holders.retain(|holder| {
            (holder.bootstrap || !bootstrap) && (is_in(&holder.named_in) || is_in(&holder.listed_for))
        });
        if holders.iter().any(|holder| is_in(&holder.named_in)) {
            holders.retain(|holder| is_in(&holder.named_in));
        }
        match only(holders, wanted)? {
            Some(holder) => Ok(holder.file),
            None => Err(self.absent(wanted)),
        }
    }

    /// The file in which to change a Secret, if there is one. It must reach no cluster that the user has left out.
    pub(super) fn existing(&self, wanted: Wanted<'_>) -> Result<Option<String>> {
        let Wanted { secret, cluster, bootstrap } = wanted;
        let config = Config::load(self.work)?;
        if let Some(store) = store_of(self.work, config.as_ref(), wanted) {
            if self.work.exists(&store.path(secret))? {
                return Ok(Some(store.path(secret)));
            }
            store.require_free(secret, &Lock::load(self.work)?)?;
        }
        let mut holders = self.holders()?.of(secret)?;
        holders.retain(|holder| {
            holder.bootstrap == bootstrap
                && cluster.is_none_or(|cluster| holder.named_in.iter().any(|name| name == cluster))
        });
        let Some(Holder { file, reaches, .. }) = only(holders, wanted)? else { return Ok(None) };
        let others: Vec<&str> =
            reaches.iter().filter(|name| !self.folder.clusters.contains(name)).map(String::as_str).collect();
        match (cluster, config) {
            // That one cluster alone has the Secret does not show that it is the one that the user means.
            (None, Some(config)) if reaches.len() == 1 => config.one(None).map(|_| Some(file)),
            (Some(_), _) if !others.is_empty() => {
                Err(Error::in_file(&file, format!("this file holds the Secret {secret} for {} too", others.join(", ")))
                    .hint("to change it for all of them, name each with `--cluster`, or name the file"))
            }
            _ => Ok(Some(file)),
        }
    }

    /// The Secret's file in clear. If there is none, an empty one is made in the cluster's folder of secrets.
    pub(super) fn open(&self, wanted: Wanted<'_>, keyring: &Keyring) -> Result<SecretFile> {
        match self.existing(wanted)? {
            Some(path) => SecretFile::open_secret(self.work, &path, wanted.secret, keyring),
            None => self.in_store(wanted, |store| store.create(wanted.secret, keyring)),
        }
    }

    /// The refusal to go on without a Secret that no file holds.
    pub(super) fn absent(&self, wanted: Wanted<'_>) -> Error {
        let Wanted { secret, bootstrap, .. } = wanted;
        let refusal = self.in_store(wanted, |store| {
            let hint = match self.work.exists(&store.other().path(secret))? {
                true if bootstrap => "leave out `--bootstrap`: the Secret is in bundles/, where Flux applies it",
                true => "pass `--bootstrap`: the Secret is in bootstrap/, where `gen apply` applies it",
                false => "`gen secret list` lists the secrets",
            };
            Ok(Error::new(format!("the cluster {} has no secret {secret}", store.cluster.name))
                .for_lack_of(store.path(secret))
                .hint(hint))
        });
        refusal.unwrap_or_else(|error| error)
    }

    /// Calls `use_it` with the folder of secrets of the cluster that is meant.
    pub(super) fn in_store<T>(
        &self,
        Wanted { cluster, bootstrap, .. }: Wanted<'_>,
        use_it: impl FnOnce(Store<'_>) -> Result<T>,
    ) -> Result<T> {
        let config: &Config = &self.folder.repository.require_config(self.work)?;
        use_it(Store { work: self.work, config, cluster: config.one(cluster)?, bootstrap })
    }
}

pub(super) fn require_file(work: &dyn Tree, path: &str) -> Result<String> {
    match work.exists(path)? {
        true => Ok(path.to_owned()),
        false => Err(Error::in_file(path, "there is no such file").hint("check the path")),
    }
}

/// `None` unless it is clear which of gen's clusters is meant.
fn store_of<'a>(work: &'a dyn Tree, config: Option<&'a Config>, wanted: Wanted<'_>) -> Option<Store<'a>> {
    Some(Store { work, config: config?, cluster: config?.one(wanted.cluster).ok()?, bootstrap: wanted.bootstrap })
}

fn only(mut holders: Vec<Holder>, Wanted { secret, cluster, .. }: Wanted<'_>) -> Result<Option<Holder>> {
    let [first, _, ..] = &holders[..] else { return Ok(holders.pop()) };
    let error = match cluster.is_none() && holders.iter().any(|holder| holder.reaches != first.reaches) {
        true => {
            Error::new(format!("several clusters have a Secret {secret}")).hint("pass `--cluster`, or name the file")
        }
        false => {
            Error::new(format!("several files hold a Secret {secret}")).hint("name the file in place of the Secret")
        }
    };
    Err(abridged(holders.into_iter().map(|holder| holder.file)).fold(error, Error::note))
}
