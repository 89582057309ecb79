//! Changes to who can open a cluster's files: its operators, and its own key.

mod access;
mod cluster_keys;
mod directory;
mod finish;
mod hazards;
pub(crate) mod import;
mod inventory;
mod operators;
mod rekey;
mod revoke;
mod token;
mod user_rules;
mod verify;

use secrecy::ExposeSecret;

use self::access::{Access, Rekeying};
pub(crate) use self::cluster_keys::{ClusterKeys, private_keys};
pub(crate) use self::finish::finish;
pub(crate) use self::operators::{add, remove};
pub(crate) use self::rekey::Rekeyed;
pub(crate) use self::revoke::Revocation;
pub(crate) use self::token::{replace_token, token_server};
pub(crate) use self::verify::{Drill, verify};
use super::encrypted::EncryptedObject;
use super::{Edits, git_auth};
use crate::analysis::config::{Cluster, Config, Lock};
use crate::base::diag::{Error, Result, how_to_restore};
use crate::base::tree::{Tree, path};
use crate::change::plan::public_key_path;
use crate::format::keys::{DeployKey, Keyring, RecipientId};

/// The repository in which keys are changed.
pub(crate) struct KeyContext<'a> {
    pub(crate) work: &'a dyn Tree,
    /// The files that git tracks, or would.
    pub(crate) files: &'a [String],
    pub(crate) keyring: &'a Keyring,
    /// Files and folders to leave as they are; `None` if the command has no `--skip`.
    pub(crate) skipped: Option<&'a [String]>,
    pub(crate) out_of_reach: Option<OutOfReach<'a>>,
}

/// Files that the commit cannot change, and that must therefore need no change.
#[derive(Clone, Copy)]
pub(crate) struct OutOfReach<'a> {
    pub(crate) work_tree: &'a dyn Tree,
    /// Those of the work tree that differ from the commit.
    pub(crate) uncommitted: &'a [String],
    pub(crate) in_submodules: &'a [String],
}

impl KeyContext<'_> {
    fn skips(&self, file: &str) -> bool {
        self.skipped.into_iter().flatten().any(|skipped| path::is_within(file, skipped))
    }
}

/// Whether the user has the key of one of the cluster's operators. One that only sops can use shows by opening a file.
pub(crate) fn is_operator(tree: &dyn Tree, config: &Config, cluster: &Cluster, keyring: &Keyring) -> bool {
    let (operators, file) = (config.operators_of(cluster), EncryptedObject::read(tree, &cluster.key_file()));
    operators.iter().any(|id| keyring.has_in_memory(id))
        || operators.iter().any(|id| keyring.has(id))
        || file.ok().flatten().is_some_and(|file| file.open(Some(keyring), "for the cluster's key").is_ok())
}

/// Makes the cluster a new key, and encrypts its files to that one alone. The earlier keys stay in the Secret.
pub(crate) fn rotate(context: &KeyContext<'_>, cluster: Option<&str>) -> Result<Rekeyed> {
    let (config, lock) = (Config::require(context.work)?, Lock::load(context.work)?);
    let cluster = config.one(cluster)?;
    let old = lock.key_of(&cluster.name)?;
    let mut access = Access::new(context.work, &config, &lock)?;
    access.site_mut(&cluster.name).rekeying = Rekeying::Rotated;
    let mut rekeyed = rekey::plan(context, &config, access, Edits::default())?;
    let sharers = lock.clusters.iter().filter(|(name, other)| **name != cluster.name && other.key == old.as_str());
    let holders = sharers.map(|(name, _)| format!("the cluster {name}"));
    for holder in holders.chain(config.operator_names(&old).map(|name| format!("the operator {name}"))) {
        rekeyed.edits.notes.push(format!("the old key is also that of {holder}, and so still opens files"));
    }
    Ok(rekeyed)
}

/// Replaces the key with which the cluster pulls. The server's host keys stay.
pub(crate) fn rotate_deploy_key(work: &dyn Tree, cluster: Option<&str>, keyring: &Keyring) -> Result<Edits> {
    let config = Config::require(work)?;
    let cluster = config.one(cluster)?;
    let encrypted =
        EncryptedObject::read(work, &git_auth::path(cluster))?.filter(|encrypted| encrypted.has_key("identity"));
    let encrypted = encrypted.ok_or_else(|| {
        Error::new(format!("the repository holds no deploy key of the cluster {}", cluster.name)).hint(format!(
            "replace a token with `gen key git-credential --cluster {0}`, or import the Secret that Flux pulls with: \
             `gen key import --cluster {0} FILE`",
            cluster.name
        ))
    })?;
    let (_, values) = encrypted.open(Some(keyring), "to keep its host keys")?;
    let key = DeployKey::generate(&format!("flux-{}", cluster.name))?;
    let entries = [
        ("identity", key.private.expose_secret()),
        ("identity.pub", &format!("{}\n", key.public)),
        ("known_hosts", values.text_at(&["known_hosts"])),
    ];
    let entries = entries.map(|(name, text)| (name.to_owned(), text.into())).into();
    import::git_credential(work, &cluster.name, &entries, keyring)
}

/// The text of a cluster's key, and with `all` of its earlier ones. Without a keyring they are the public keys.
pub(crate) fn export(tree: &dyn Tree, cluster: &Cluster, keyring: Option<&Keyring>, all: bool) -> Result<String> {
    let lock = Lock::load(tree)?;
    lock.key_of(&cluster.name)?;
    let public_text = |id: &RecipientId| match id {
        RecipientId::Age(recipient) => Ok(format!("{recipient}\n")),
        RecipientId::Pgp(_) => tree.text(&public_key_path(id))?.ok_or_else(|| {
            Error::in_file(&public_key_path(id), "this public key is missing")
                .hint(how_to_restore(&public_key_path(id)))
        }),
    };
    let count = if all { usize::MAX } else { 1 };
    let texts: Vec<String> = match keyring {
        None => ClusterKeys::read(tree, &lock, cluster)?.all().take(count).map(public_text).collect::<Result<_>>()?,
        Some(keyring) => {
            let keys = private_keys(tree, &lock, cluster, keyring)?;
            keys.iter().take(count).map(|key| key.text().expose_secret().to_owned()).collect()
        }
    };
    Ok(texts.concat())
}
