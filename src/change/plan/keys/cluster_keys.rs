//! The keys in a cluster's Secret: the current one under a fixed name, and earlier ones under their own.

use secrecy::ExposeSecret;

use crate::analysis::config::{Cluster, KeyType, Lock, earlier_keys_in, key_entry_stem};
use crate::base::diag::{Error, Result, Span, how_to_restore};
use crate::base::tree::Tree;
use crate::change::plan::cluster_key::entry_name;
use crate::change::plan::encrypted::EncryptedObject;
use crate::change::plan::identity;
use crate::format::keys::{Keyring, PrivateKey, RecipientId};
use crate::format::yaml::Node;
use crate::k8s::object;

/// The public identities of the keys in a cluster's Secret. Telling them takes no private key.
#[derive(Default)]
pub(crate) struct ClusterKeys {
    /// `None` until an adopted cluster's key is imported.
    pub(crate) current: Option<RecipientId>,
    pub(crate) earlier: Vec<RecipientId>,
}

impl ClusterKeys {
    pub(crate) fn read(tree: &dyn Tree, lock: &Lock, cluster: &Cluster) -> Result<Self> {
        let encrypted = EncryptedObject::read(tree, &cluster.key_file())?;
        Ok(Self {
            current: lock.key_of(&cluster.name).ok(),
            earlier: encrypted.iter().flat_map(|secret| earlier_keys_in(secret.object())).collect(),
        })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &RecipientId> {
        self.current.iter().chain(&self.earlier)
    }
}

pub(super) fn id_of(key: &PrivateKey) -> RecipientId {
    key.recipient().id()
}

/// The keys in the cluster's Secret, the current one first.
pub(crate) fn private_keys(
    tree: &dyn Tree,
    lock: &Lock,
    cluster: &Cluster,
    keyring: &Keyring,
) -> Result<Vec<PrivateKey>> {
    let (current, path) = (lock.key_of(&cluster.name)?, cluster.key_file());
    let lost = |problem: String| Error::in_file(&path, problem).hint(how_to_restore(&path));
    let encrypted = EncryptedObject::read(tree, &path)?
        .ok_or_else(|| lost("the file with the cluster's key is missing".to_owned()))?;
    let (_, values) = encrypted.open(Some(keyring), "for the cluster's key")?;
    let mut keys = Vec::new();
    for entry in values.entries().iter().filter(|entry| key_entry_stem(&entry.key.text).is_some()) {
        keys.extend(PrivateKey::parse_all(entry.value.text().as_bytes(), &Span::file(&path))?);
    }
    keys.sort_by_key(|key| id_of(key) != current);
    match keys.first() {
        Some(first) if id_of(first) == current => Ok(keys),
        _ => Err(lost(format!("the Secret does not hold {current}, which gen.lock lists as the cluster's key"))),
    }
}

/// The Secret's entries for `keys`, of which the first is the current one.
fn entries(keys: &[PrivateKey]) -> Vec<(String, Node)> {
    let entry = |(position, key): (usize, &PrivateKey)| {
        let name = match id_of(key) {
            id if position == 0 => entry_name(KeyType::of(&id)).to_owned(),
            RecipientId::Age(recipient) => format!("{recipient}.agekey"),
            RecipientId::Pgp(fingerprint) => format!("{fingerprint}.asc"),
        };
        (name, Node::string(key.text().expose_secret()))
    };
    keys.iter().enumerate().map(entry).collect()
}

/// Makes `keys` those of a Secret in clear. Its other entries, such as credentials for cloud keys, stay.
pub(super) fn set_keys(secret: &mut Node, keys: &[PrivateKey]) {
    let wanted = entries(keys);
    keys.first().into_iter().for_each(|current| identity::annotate(secret, id_of(current).as_str()));
    // An entry that stays keeps its place, so that setting the same keys changes nothing.
    let stays = |field: &str, name: &str| field == "stringData" && wanted.iter().any(|(own, _)| own == name);
    let stale =
        object::data_values(secret).filter(|(field, name, _)| key_entry_stem(name).is_some() && !stays(field, name));
    for (field, name) in stale.map(|(field, name, _)| (field, name.to_owned())).collect::<Vec<_>>() {
        secret.get_or_insert(field, Node::null).remove(&name);
    }
    for (name, value) in wanted {
        secret.get_or_insert("stringData", Node::null).set(&name, value);
    }
}
