//! The key with which a cluster's Flux decrypts. It is kept in git, encrypted to the operators alone.

use secrecy::{ExposeSecret, SecretString};

use super::draft::{Draft, Problem};
use super::encrypted::{self, EncryptedObject, RecipientSet, Slot, public_key_path};
use super::identity::Identities;
use crate::analysis::config::{Cluster, ClusterLock, KeyKind, KeyType};
use crate::base::diag::{Error, Result, Span, how_to_restore};
use crate::format::keys::{AgeIdentity, PgpKey, RecipientId};

/// Flux takes the type of a key from the end of its name in the Secret.
pub(super) fn entry_name(key_type: KeyType) -> &'static str {
    match key_type {
        KeyType::Pgp => "sops.asc",
        KeyType::Age => "age.agekey",
    }
}

pub(super) fn slot(cluster: &Cluster) -> Slot<'_> {
    Slot {
        path: cluster.key_file(),
        kind: KeyKind::Secret,
        namespace: &cluster.flux.namespace,
        name: cluster.sops.secret_name(),
        is_named_by_path: false,
    }
}

/// The key's public identity, unless it is still to be imported. The outer `None` means that a problem was noted.
pub(super) fn plan(
    draft: &mut Draft<'_>,
    cluster: &Cluster,
    old: Option<&ClusterLock>,
    operators: &mut RecipientSet,
    identities: &mut Identities<'_>,
) -> Option<Option<RecipientId>> {
    let slot = slot(cluster);
    let known = old.and_then(ClusterLock::key_id);
    let same_type = require_same_type(draft, cluster, known.as_ref());
    draft.attempt(Problem::Stale, same_type)?;
    let public_keys = operators.require_public_keys(draft);
    draft.attempt(Problem::Missing, public_keys)?;
    let entry = entry_name(cluster.sops.key_type);
    let (problem, result) = match (operators.find(draft, &slot)?, known) {
        (Some(encrypted), _) if !encrypted.has_key(entry) => (
            Problem::Edited,
            Err(Error::in_file(&slot.path, format!("the Secret has no `{entry}`")).hint(how_to_restore(&slot.path))),
        ),
        (Some(encrypted), Some(id)) => {
            identities.compare(draft, &encrypted, id.as_str());
            (Problem::Missing, encrypted::require_public_key(draft, &id).map(|_| id))
        }
        (Some(encrypted), None) => {
            let id = recover(draft, cluster, &encrypted, &slot);
            (Problem::Stale, id.inspect(|id| identities.accept(draft, &encrypted, id.as_str())))
        }
        (None, Some(_)) => {
            let way_out = format!(
                "if the cluster is gone for good, remove it from gen.lock and delete {}",
                cluster.bundles_dir()
            );
            (Problem::Missing, Err(slot.missing("a new key could open none of the cluster's files", &way_out)))
        }
        (None, None) if cluster.has_own_key() => return Some(None),
        (None, None) => (
            Problem::Missing,
            require_new(draft, cluster, &slot).and_then(|()| create(draft, cluster, &slot, operators)),
        ),
    };
    draft.attempt(problem, result).map(Some)
}

fn require_same_type(draft: &Draft<'_>, cluster: &Cluster, known: Option<&RecipientId>) -> Result<()> {
    let is_pgp = cluster.sops.key_type == KeyType::Pgp;
    let other_file = format!("{}/{}.sops.yaml", cluster.bootstrap_dir(), if is_pgp { "sops-age" } else { "sops-gpg" });
    if known.map_or_else(|| draft.work().exists(&other_file), |id| Ok(matches!(id, RecipientId::Pgp(_)) != is_pgp))? {
        return Err(Error::in_file(
            &other_file,
            format!("the cluster {} has a key of another type than `sops.type` says", cluster.name),
        )
        .hint("rendering never replaces a key; set `sops.type` back"));
    }
    Ok(())
}

fn require_new(draft: &Draft<'_>, cluster: &Cluster, slot: &Slot<'_>) -> Result<()> {
    let bundles = cluster.bundles_dir();
    if super::holds_gen_files(draft.work(), &cluster.path)? && !draft.work().files(&bundles)?.is_empty() {
        return Err(slot.lost(&format!("if the cluster is gone for good, delete {bundles}")));
    }
    Ok(())
}

pub(super) struct NewKey {
    pub(super) id: RecipientId,
    pub(super) private: SecretString,
    /// The path and the text of a PGP key's file in keys/.
    pub(super) public_file: Option<(String, String)>,
}

pub(super) fn generate(cluster: &Cluster) -> Result<NewKey> {
    if cluster.sops.key_type == KeyType::Age {
        let (identity, private) = AgeIdentity::generate();
        return Ok(NewKey { id: identity.id(), private, public_file: None });
    }
    let (key, private) = PgpKey::generate(&format!("Flux in the cluster {}", cluster.name))?;
    Ok(NewKey { id: key.id(), private, public_file: Some((public_key_path(&key.id()), key.armoured()?)) })
}

fn create(
    draft: &mut Draft<'_>,
    cluster: &Cluster,
    slot: &Slot<'_>,
    operators: &mut RecipientSet,
) -> Result<RecipientId> {
    let NewKey { id, private, public_file } = generate(cluster)?;
    public_file.into_iter().for_each(|(path, text)| draft.write(&path, text));
    let values = [(entry_name(cluster.sops.key_type), private.expose_secret())];
    operators.create(draft, slot, Some(id.as_str()), &values)?;
    Ok(id)
}

/// The identity of a key that gen.lock has lost.
fn recover(
    draft: &mut Draft<'_>,
    cluster: &Cluster,
    encrypted: &EncryptedObject,
    slot: &Slot<'_>,
) -> Result<RecipientId> {
    let (_, values) = encrypted.open(draft.inputs.keyring, "to list its key in gen.lock")?;
    let private = values.text_at(&[entry_name(cluster.sops.key_type)]);
    let file = Span::file(&slot.path);
    if cluster.sops.key_type == KeyType::Age {
        let empty = || Error::at(&file, "the Secret holds no age identity").hint(how_to_restore(&slot.path));
        return Ok(AgeIdentity::parse_all(private, &Span::default()).flatten().next().ok_or_else(empty)?.id());
    }
    let key = PgpKey::parse(private.as_bytes()).map_err(|error| error.or_at(&file))?;
    if !draft.work().exists(&public_key_path(&key.id()))? {
        draft.write(&public_key_path(&key.id()), key.armoured()?);
    }
    encrypted::require_public_key(draft, &key.id()).map(|_| key.id())
}
