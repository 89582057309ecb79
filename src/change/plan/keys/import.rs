//! Takes in what a cluster has already: the keys with which it decrypts, and the credential with which it pulls.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::cluster_keys::{self, id_of};
use super::hazards::{decrypted_by, uses_own_secret};
use crate::analysis::config::{
    Amendment, CONFIG_FILE, Cluster, ClusterLock, Config, GitLock, KeyType, LOCK_FILE, Lock, Setting, key_entry_stem,
};
use crate::analysis::planned_graph;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree};
use crate::change::plan::encrypted::{self, EncryptedObject};
use crate::change::plan::{Edits, cluster_key, foreign, git_auth, identity, public_key_path};
use crate::format::keys::{Keyring, PrivateKey, Recipient, private_key};
use crate::format::sops::{Format, SopsFile};
use crate::format::yaml::Node;
use crate::k8s::object;

/// The data of a Secret.
pub(crate) type Entries = BTreeMap<String, SecretString>;

/// The entries by which Flux knows a credential for git.
const GIT_ENTRIES: [&str; 4] = ["identity", "password", "bearerToken", "githubAppPrivateKey"];

/// Imports a file of private keys, or every key and git credential in manifests of Secrets.
pub(crate) fn file(work: &dyn Tree, cluster: &str, bytes: &[u8], span: &Span, keyring: &Keyring) -> Result<Edits> {
    let text = tree::decode(bytes, span).unwrap_or_default();
    if !text.contains("kind") || !text.contains("metadata") {
        return keys(work, cluster, PrivateKey::parse_all(bytes, span)?, &Entries::new(), keyring)
            .map_err(|error| error.or_at(span));
    }
    let objects = match Format::detect(text.as_bytes()) {
        Some(format) => SopsFile::parse(&text, format, span)?.decrypt(keyring)?,
        None => object::parse_manifests(text.as_bytes(), span)?,
    };
    let (mut edits, mut is_useful) = (Edits::default(), false);
    for secret in objects.iter().filter(|object| object::is_secret(object)) {
        let entries = entries_of(secret)?;
        let import = match entries.keys() {
            names if names.clone().any(|name| key_entry_stem(name).is_some()) => cluster_keys,
            names if names.clone().any(|name| GIT_ENTRIES.contains(&name.as_str())) => git_credential,
            _ => continue,
        };
        let more =
            import(&edits.applied_to(work), cluster, &entries, keyring).map_err(|error| error.or_at(&secret.span))?;
        edits.extend(more);
        is_useful = true;
    }
    is_useful.then_some(edits).ok_or_else(|| {
        Error::at(span, "no Secret here has a key for Flux, or a credential for git")
            .hint("Flux takes keys from entries named `*.agekey` or `*.asc`")
    })
}

fn entries_of(secret: &Node) -> Result<Entries> {
    let entry = |(field, name, value): (&str, &str, &Node)| {
        let text = object::data_bytes(secret, field, value).and_then(|bytes| String::from_utf8(bytes).ok());
        let text = text
            .ok_or_else(|| Error::at(&value.span, "the value is not base64 of text").hint("export the Secret again"))?;
        Ok((name.to_owned(), text.into()))
    };
    object::data_values(secret).map(entry).collect()
}

/// Imports the Secret that a cluster's Flux decrypts with. Entries that are no keys, such as credentials for cloud
/// keys, come along.
pub(crate) fn cluster_keys(work: &dyn Tree, cluster: &str, entries: &Entries, keyring: &Keyring) -> Result<Edits> {
    let (mut found, mut others) = (Vec::new(), Entries::new());
    for (name, text) in entries {
        match key_entry_stem(name) {
            Some(_) => found.extend(
                PrivateKey::parse_all(text.expose_secret().as_bytes(), &Span::default())
                    .map_err(|error| error.note(format!("this is the entry `{name}`")))?,
            ),
            None => drop(others.insert(name.clone(), text.clone())),
        }
    }
    keys(work, cluster, found, &others, keyring)
}

/// A cluster without a key gets one of these as its own. Any others are held as earlier keys, until the next rotation
/// is finished.
fn keys(work: &dyn Tree, cluster: &str, found: Vec<PrivateKey>, others: &Entries, keyring: &Keyring) -> Result<Edits> {
    let (config, mut lock) = (Config::require(work)?, Lock::load(work)?);
    let cluster = config.one(Some(cluster))?;
    if let Some(key) =
        found.iter().map(id_of).find(|id| id.as_str().starts_with("ssh-") || id.as_str().starts_with("age1pq1"))
    {
        let kind = if key.as_str().starts_with("ssh-") { "an SSH key" } else { "a post-quantum key" };
        return Err(Error::new(format!("Flux 2.8 cannot decrypt with {kind}"))
            .hint("give an X25519 age identity, or a PGP key"));
    }
    let has_key = lock.key_of(&cluster.name).is_ok();
    let mut all = if has_key { cluster_keys::private_keys(work, &lock, cluster, keyring)? } else { Vec::new() };
    let mut edits = Edits::default();
    for key in if has_key { found } else { most_used_first(work, &config, cluster, found)? } {
        if all.iter().all(|known| id_of(known) != id_of(&key)) {
            if !all.is_empty() {
                edits.notes.push(format!(
                    "{} is held as an earlier key; `gen key rotate --cluster {}` moves its files to a new one",
                    id_of(&key),
                    cluster.name
                ));
            }
            if let (Recipient::Pgp(public), false) = (key.recipient(), work.exists(&public_key_path(&id_of(&key)))?) {
                edits.write(&public_key_path(&public.id()), public.armoured()?);
            }
            all.push(key);
        }
    }
    let fill = |secret: &mut Node| {
        cluster_keys::set_keys(secret, &all);
        others.iter().for_each(|(name, text)| {
            secret.get_or_insert("stringData", Node::null).set(name, Node::string(text.expose_secret()))
        });
    };
    if let Some(encrypted) = EncryptedObject::read(work, &cluster.key_file())? {
        if !has_key {
            return Err(Error::in_file(&cluster.key_file(), "gen.lock does not list the key in this file")
                .hint("run `gen render` first"));
        }
        if !edits.notes.is_empty() || !others.is_empty() {
            edits.write(&cluster.key_file(), encrypted.changed(keyring, fill)?);
        }
        return Ok(edits);
    }
    let id = id_of(&all[0]);
    entry(work, &mut lock, cluster)?.key = id.to_string();
    edits.write(LOCK_FILE, lock.text());
    let mut amendment = Amendment::open(work)?.0;
    if cluster.sops.key_type != KeyType::of(&id) {
        amendment.set(cluster, &Setting::new("sops", "type", json!(KeyType::of(&id))))?;
    }
    let (text, config) = amendment.finish()?;
    edits.write(CONFIG_FILE, text);
    let cluster = &config.clusters[&cluster.name];
    if let Some(name) = config.operator_names(&id).next() {
        edits.notes.push(format!(
            "the cluster's key is also that of the operator {name}; `gen key rotate --cluster {}` gives it one of its own",
            cluster.name
        ));
    }
    let mut secret = encrypted::blank_object();
    fill(&mut secret);
    let values = secret.remove("stringData").unwrap_or_else(Node::null);
    let (slot, operators) = (cluster_key::slot(cluster), encrypted::recipients(work, config.operators_of(cluster))?);
    edits.write(&slot.path, slot.encrypt(secret, values, &operators)?);
    Ok(edits)
}

/// Sorts keys by how many of Flux's files they open. If Flux decrypts files and they open none, they are the wrong ones.
fn most_used_first(
    work: &dyn Tree,
    config: &Config,
    cluster: &Cluster,
    mut keys: Vec<PrivateKey>,
) -> Result<Vec<PrivateKey>> {
    let graph = planned_graph(work, config, cluster);
    let decrypted = graph.kustomizations().filter(|unit| uses_own_secret(unit, cluster)).flat_map(decrypted_by);
    let files: Vec<_> =
        decrypted.map(|(span, file)| (span, file.recipients())).filter(|(_, ids)| !ids.is_empty()).collect();
    let uses = |key: &PrivateKey| files.iter().filter(|(_, ids)| ids.iter().any(|id| key.is_named(id))).count();
    keys.sort_by_cached_key(|key| std::cmp::Reverse(uses(key)));
    let best = keys.first().ok_or_else(|| {
        Error::new("the Secret has no key").hint("Flux takes keys from entries named `*.agekey` or `*.asc`")
    })?;
    match files.first() {
        Some((span, ids)) if uses(best) == 0 => {
            let ids: Vec<&str> = ids.iter().map(|id| id.as_str()).collect();
            Err(Error::new(format!(
                "the key {} opens none of the files that the cluster {} decrypts",
                id_of(best),
                cluster.name
            ))
            .note(format!("{span} is encrypted to {}", ids.join(", ")))
            .hint(format!(
                "import what `kubectl --namespace {} get secret {} --output yaml` prints",
                cluster.flux.namespace,
                cluster.sops.secret_name()
            )))
        }
        _ => Ok(keys),
    }
}

/// The cluster's entry in gen.lock. Rendering takes a cluster that has one for gen's, so a new one is checked here.
fn entry<'a>(work: &dyn Tree, lock: &'a mut Lock, cluster: &Cluster) -> Result<&'a mut ClusterLock> {
    if !lock.clusters.contains_key(&cluster.name) {
        foreign::require_none(work, cluster)?;
    }
    Ok(lock
        .clusters
        .entry(cluster.name.clone())
        .or_insert_with(|| ClusterLock { path: cluster.path.clone(), ..ClusterLock::default() }))
}

/// Imports the Secret that a cluster's Flux pulls with, in place of any that the repository has.
pub(crate) fn git_credential(work: &dyn Tree, cluster: &str, entries: &Entries, keyring: &Keyring) -> Result<Edits> {
    let (config, mut lock) = (Config::require(work)?, Lock::load(work)?);
    let cluster = config.one(Some(cluster))?;
    let url = config.url().ok_or_else(|| {
        Error::new("gen.yaml has no git URL for this credential")
            .hint(format!("run `gen bootstrap --cluster {} --url URL`", cluster.name))
    })?;
    if entries.contains_key("identity") != url.is_ssh() {
        return Err(Error::new(format!("this credential is not for {}, which gen.yaml names", url.server()))
            .hint(match url.is_ssh() {
                true => "that is an SSH URL, so give a Secret with a deploy key in `identity`",
                false => "that is not an SSH URL, so give a Secret without `identity`, such as one with `username` and `password`",
            }));
    }
    let slot = git_auth::slot(cluster);
    let values = Node::map(entries.iter().map(|(name, text)| (name.as_str(), Node::string(text.expose_secret()))));
    let stored = EncryptedObject::read(work, &slot.path)?
        .map(|encrypted| encrypted.open(Some(keyring), "to compare"))
        .transpose()?;
    let deploy_key = entries.get("identity.pub").map(|public| public.expose_secret().trim().to_owned());
    // It goes into gen.lock in clear.
    let deploy_key = deploy_key.filter(|public| !public.contains('\n') && !private_key::may_be_in(public));
    let listed = lock.clusters.get(&cluster.name).and_then(|entry| entry.git.as_ref()?.deploy_key.clone());
    let mut edits = Edits::default();
    if listed != deploy_key || !stored.is_some_and(|(_, stored)| stored.same_data(&values)) {
        let mut object = encrypted::blank_object();
        deploy_key.iter().for_each(|key| identity::annotate(&mut object, key));
        edits.write(
            &slot.path,
            slot.encrypt(object, values, &encrypted::recipients(work, config.operators_of(cluster))?)?,
        );
    }
    entry(work, &mut lock, cluster)?.git = Some(GitLock { deploy_key, server: url.server() });
    edits.write(LOCK_FILE, lock.text());
    Ok(edits)
}
