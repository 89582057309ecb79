//! Keeps `gen apply` from replacing a live key or git credential that the repository has never held.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use secrecy::SecretString;

use super::Job;
use super::apply_set::ApplySet;
use crate::analysis::config::{Cluster, LOCK_FILE, Manifests};
use crate::base::diag::{Error, Result, Span};
use crate::change::plan::keys::import::Entries;
use crate::format::keys::PrivateKey;
use crate::format::sops::{Format, SopsFile};
use crate::format::yaml::{self, Node};
use crate::k8s::object;
use crate::live::cluster::bootstrap::{PUBLIC_ENTRIES, guarded};
use crate::live::cluster::{Address, Client};

pub(super) type Values = BTreeMap<String, Vec<u8>>;

pub(super) fn values(secret: &Node) -> Values {
    object::data_values(secret)
        .filter_map(|(field, key, value)| Some((key.to_owned(), object::data_bytes(secret, field, value)?)))
        .collect()
}

fn live_values(client: &Client, address: &Address) -> Result<Values> {
    Ok(values(&yaml::from_json(&client.get_as(address, &address.to_string(), true)?.unwrap_or_default())))
}

/// The entries of the cluster's key and of its git credential, where it has them.
fn live_entries(client: &Client, cluster: &Cluster) -> Result<[Entries; 2]> {
    let read = |address: &Address| -> Result<Entries> {
        let entry = |(name, bytes): (String, Vec<u8>)| {
            match String::from_utf8(bytes) {
            Ok(text) => Ok((name, SecretString::from(text))),
            Err(_) => Err(Error::new(format!("the entry `{name}` of the {address} is not text"))
                .hint("remove the entry, or if it is a PGP key, replace it with what `gpg --export-secret-keys --armor FINGERPRINT` prints")),
        }
        };
        live_values(client, address)?.into_iter().map(entry).collect()
    };
    let [key, credential] = guarded(cluster);
    Ok([read(&key)?, read(&credential)?])
}

/// Returns, for each of the two Secrets, the live entries that git has dropped.
pub(super) fn require(client: &Client, job: &Job<'_>, apply_set: &ApplySet) -> Result<Vec<(Address, Vec<String>)>> {
    let history = |file: &str| job.repo.map(|repo| repo.versions(file)).transpose().map(Option::unwrap_or_default);
    let mut dropped = Vec::new();
    for (address, what) in guarded(job.cluster).into_iter().zip(["key", "git credential"]) {
        let sent =
            apply_set.of_kind("Secret").find(|wanted| wanted.address() == address).map(|wanted| values(&wanted.object));
        // Whatever installs an external Flux also sees to its access.
        if sent.is_none() && what != "key" && job.cluster.flux.manifests == Manifests::External {
            continue;
        }
        let live = live_values(client, &address)?;
        let current = sent.clone().unwrap_or_default();
        let foreign: Vec<(&String, &Vec<u8>)> = live
            .iter()
            .filter(|(name, bytes)| !PUBLIC_ENTRIES.contains(&name.as_str()) && !holds(&current, bytes))
            .collect();
        if !foreign.is_empty() {
            let locks = String::from_utf8_lossy(&history(LOCK_FILE)?.concat()).into_owned();
            let files = ["sops-gpg", "sops-age", "git-auth"]
                .map(|name| history(&format!("{}/{name}.sops.yaml", job.cluster.bootstrap_dir())));
            let files = files.into_iter().collect::<Result<Vec<_>>>()?.concat();
            let earlier = LazyCell::new(|| files.iter().filter_map(|bytes| open(bytes, job)).collect::<Vec<_>>());
            // Someone who joined later cannot open the old files, but gen.lock has every public half.
            let was_held = |bytes: &[u8]| {
                public_halves(bytes).is_some_and(|ids| ids.iter().all(|id| locks.contains(id)))
                    || earlier.iter().any(|old| holds(old, bytes))
            };
            if let Some((name, _)) = foreign.iter().find(|(_, bytes)| !was_held(bytes)) {
                return Err(Error::new(format!("the cluster has a {what} that this repository has never held"))
                    .note(format!("it is `{name}` in the {address}, and replacing it could lock Flux out"))
                    .hint(foreign_key_hint(job)));
            }
        }
        let gone: Vec<String> = live
            .into_keys()
            .filter(|name| !current.contains_key(name) && !PUBLIC_ENTRIES.contains(&name.as_str()))
            .collect();
        dropped.extend((sent.is_some() && !gone.is_empty()).then_some((address, gone)));
    }
    Ok(dropped)
}

fn foreign_key_hint(job: &Job<'_>) -> String {
    let cluster = &job.cluster.name;
    // `--from-cluster` refuses a server that syncs another path or URL.
    if job.retarget {
        return format!(
            "if Flux will still need it, pipe that Secret's manifest into `gen key import - --cluster {cluster}`; \
             otherwise keep a copy of the Secret, and delete it"
        );
    }
    format!(
        "run `git pull`, or switch to the branch of a key rotation that is not merged yet; if this is the right cluster \
         and your checkout is current, keep it with `gen key import --from-cluster --cluster {cluster}`, or delete that \
         Secret if it is damaged"
    )
}

/// Whether a value is among these, or is a file of keys that all are. One key has many spellings.
fn holds(values: &Values, bytes: &[u8]) -> bool {
    let known: Vec<String> = values.values().filter_map(|own| public_halves(own)).flatten().collect();
    values.values().any(|own| own.trim_ascii() == bytes.trim_ascii())
        || public_halves(bytes).is_some_and(|ids| ids.iter().all(|id| known.contains(id)))
}

fn public_halves(bytes: &[u8]) -> Option<Vec<String>> {
    let keys = PrivateKey::parse_all(bytes, &Span::default()).ok()?;
    Some(keys.iter().map(|key| key.recipient().id().to_string()).collect())
}

fn open(file: &[u8], job: &Job<'_>) -> Option<Values> {
    let parsed = SopsFile::parse(&crate::base::tree::comparable(file), Format::Yaml, &Span::default()).ok()?;
    Some(values(parsed.decrypt_unverified(job.keyring).ok()?.first()?))
}

/// The same as [`live_entries`], of which there must be some.
pub(crate) fn importable(client: &Client, cluster: &Cluster) -> Result<[Entries; 2]> {
    let entries = live_entries(client, cluster)?;
    if entries.iter().all(Entries::is_empty) {
        let (namespace, key, git) = (&cluster.flux.namespace, cluster.sops.secret_name(), cluster.git_secret_name());
        return Err(Error::new(format!("the cluster has neither the Secret {namespace}/{key} nor {namespace}/{git}"))
            .hint("check `--context`; if the Secret has another name, pipe its manifest into `gen key import -`"));
    }
    Ok(entries)
}
