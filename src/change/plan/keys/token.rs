//! Replaces the token with which a cluster's Flux pulls over HTTPS.

use secrecy::SecretString;

use super::import::{self, Entries};
use crate::analysis::config::{Cluster, Config, Lock};
use crate::base::diag::{Error, Result, git_path};
use crate::base::tree::Tree;
use crate::change::plan::encrypted::EncryptedObject;
use crate::change::plan::{Edits, git_auth};
use crate::format::keys::Keyring;

/// The server that would get the cluster's token. It fails where the cluster takes none.
pub(crate) fn token_server(config: &Config, lock: &Lock, cluster: &Cluster) -> Result<String> {
    let (place, name) = (config.locate(&["git", "url"]), &cluster.name);
    let url = config.url().ok_or_else(|| {
        Error::at(&place, "gen.yaml has no git URL for this credential")
            .hint(format!("run `gen bootstrap --cluster {name} --url URL`"))
    })?;
    let entry = lock.clusters.get(name);
    let entry = entry
        .ok_or_else(|| Error::new(format!("the cluster {name} has not been rendered")).hint("run `gen render`"))?;
    match &entry.git {
        _ if url.is_ssh() => Err(Error::at(&place, "Flux pulls over SSH, with a deploy key and no token")
            .hint("pass `--deploy-key` to make a new one")),
        _ if !url.is_https() => Err(Error::at(&place, "a token needs an HTTPS URL")
            .hint(format!("run `gen bootstrap --cluster {name} --url https://...`"))),
        Some(git) if git.server != url.server() => Err(Error::at(
            &place,
            format!("the stored credential is for {}, and this names {}", git.server, url.server()),
        )
        .hint(format!(
            "if the repository has moved, run `git rm {}` and `gen render`, and then the command again",
            git_path(&git_auth::path(cluster))
        ))),
        _ => Ok(url.server()),
    }
}

/// The Secret's other entries stay, such as a certificate authority, and so does the user name unless one is given.
pub(crate) fn replace_token(
    work: &dyn Tree,
    cluster: &Cluster,
    username: Option<&str>,
    token: &SecretString,
    keyring: &Keyring,
) -> Result<Edits> {
    let (path, mut entries) = (git_auth::path(cluster), Entries::new());
    if let Some(stored) = EncryptedObject::read(work, &path)? {
        let (_, values) = stored.open(Some(keyring), "to keep its other entries")?;
        entries.extend(values.entries().iter().map(|entry| (entry.key.text.to_string(), entry.value.text().into())));
    }
    if entries.contains_key("githubAppPrivateKey") {
        return Err(Error::in_file(&path, "Flux pulls as a GitHub App, and would not use a token")
            .hint("give the new Secret's manifest to `gen key import`"));
    }
    let is_bearer = entries.remove("bearerToken").is_some() && username.is_none() && !entries.contains_key("password");
    entries.insert(if is_bearer { "bearerToken" } else { "password" }.to_owned(), token.clone());
    if let Some(username) = username.or((!is_bearer && !entries.contains_key("username")).then_some("git")) {
        entries.insert("username".to_owned(), username.into());
    }
    import::git_credential(work, &cluster.name, &entries, keyring)
}
