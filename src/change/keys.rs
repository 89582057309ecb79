//! The changes that `gen key` makes. `skip` has the paths that the user wants left as they are.

use std::collections::BTreeSet;

use secrecy::SecretString;

use super::recipients::{self, Given};
use super::{ChangeRequest, Changer, Scope, steps, summary};
use crate::analysis::config::{Config, Lock};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Kind, Tree, path};
use crate::change::plan::keys::{self, KeyContext, OutOfReach, Rekeyed, import};
use crate::change::plan::{Edits, git_credential_path};
use crate::fetch::git::Repo;
use crate::format::keys::Keyring;

pub(crate) fn add(changer: &Changer<'_>, given: &[Given], name: Option<&str>, skip: &[String]) -> Result<()> {
    let who = given.first().map(|given| given.id.to_string()).unwrap_or_default();
    rekey(changer, Scope::Operator(&who), skip, None, &|context| {
        let mut edits = Edits::default();
        let [(own_name, id)] = &recipients::resolve(given, context.work, &changer.keyring, &mut edits.files)?[..]
        else {
            return Err(Error::new("there are several recipients").hint("add one at a time"));
        };
        let (name, rekeyed) = keys::add(context, changer.cluster, name.or(own_name.as_deref()), id, edits)?;
        Ok((format!("Add the operator {name}"), rekeyed))
    })
}

pub(crate) fn remove(changer: &Changer<'_>, who: &str, skip: &[String]) -> Result<()> {
    rekey(changer, Scope::Operator(who), skip, Some(who), &|context| {
        Ok((format!("Remove the operator {who}, and replace the keys"), keys::remove(context, changer.cluster, who)?))
    })
}

pub(crate) fn rotate(changer: &Changer<'_>, skip: &[String]) -> Result<()> {
    rekey(changer, Scope::Files(&[]), skip, None, &|context| {
        let rekeyed = keys::rotate(context, changer.cluster)?;
        Ok((format!("Rotate the key of the cluster {}", rekeyed.rotated.join(", ")), rekeyed))
    })
}

pub(crate) fn finish_rotation(changer: &Changer<'_>, allow_unbuilt: bool, skip: &[String]) -> Result<()> {
    let change = changer.amend(&|work, repo| {
        let repo = repo.ok_or_else(|| {
            Error::new("there is no git repository, and so no branch that Flux follows")
                .hint("run the command in a git clone of the repository")
        })?;
        let skipped = skipped(skip, work)?;
        let finish = |context: &KeyContext<'_>| keys::finish(context, repo, changer.cluster, allow_unbuilt);
        let (edits, clusters) = in_context(work, Some(repo), &changer.keyring, Some(&skipped), false, finish)?;
        let message = format!("Drop the earlier keys of {}", clusters.join(", "));
        let report = steps::after_finishing(&clusters);
        Ok(ChangeRequest { report, rekeys_except: Some(skipped), ..ChangeRequest::of_edits(message, edits) })
    });
    change.map(drop)
}

pub(crate) fn rotate_deploy_key(changer: &Changer<'_>) -> Result<()> {
    let change = changer.amend(&|work, _| {
        let edits = keys::rotate_deploy_key(work, changer.cluster, &changer.keyring)?;
        Ok(ChangeRequest::of_edits("Replace the deploy key", edits))
    })?;
    if changer.options.dry_run {
        return Ok(());
    }
    let steps = steps::after_new_deploy_key(change.config.one(changer.cluster)?);
    changer.output.report(&(summary::identities(&change) + &steps))
}

/// Without a `username`, the stored one stays.
pub(crate) fn replace_token(changer: &Changer<'_>, username: Option<&str>, token: &SecretString) -> Result<()> {
    let change = changer.amend(&|work, _| {
        let (config, lock) = (Config::require(work)?, Lock::load(work)?);
        let cluster = config.one(changer.cluster)?;
        let server = keys::token_server(&config, &lock, cluster)?;
        let edits = keys::replace_token(work, cluster, username, token, &changer.keyring)?;
        let is_first = lock.clusters.get(&cluster.name).is_none_or(|entry| entry.git.is_none());
        let is_new = edits.files.contains_key(&git_credential_path(cluster));
        let report = if is_new { steps::after_new_token(cluster, is_first) } else { String::new() };
        let mut request =
            ChangeRequest::of_edits(format!("Replace the git token of the cluster {}", cluster.name), edits);
        request.notes.extend(is_new.then(|| format!("Flux sends this token to {server}")));
        Ok(ChangeRequest { report, ..request })
    });
    change.map(drop)
}

/// Takes in a file of keys, or the manifest of a Secret.
pub(crate) fn import_file(changer: &Changer<'_>, bytes: &[u8], file: &Span) -> Result<()> {
    let change = changer.amend(&|work, _| {
        let name = Config::require(work)?.one(changer.cluster)?.name.clone();
        let edits = import::file(work, &name, bytes, file, &changer.keyring)?;
        Ok(ChangeRequest::of_edits(format!("Import keys of the cluster {name}"), edits))
    });
    change.map(drop)
}

/// Takes in the entries of a cluster's Secrets: that of its key, and that of its git credential.
pub(crate) fn import_entries(
    changer: &Changer<'_>,
    cluster: &str,
    [keys, credential]: &[import::Entries; 2],
) -> Result<()> {
    let change = changer.amend(&|work, _| {
        let keyring = &changer.keyring;
        let mut edits =
            if keys.is_empty() { Edits::default() } else { import::cluster_keys(work, cluster, keys, keyring)? };
        if !credential.is_empty() {
            let more = import::git_credential(&edits.applied_to(work), cluster, credential, keyring)?;
            edits.extend(more);
        }
        Ok(ChangeRequest::of_edits(format!("Import keys of the cluster {cluster}"), edits))
    });
    change.map(drop)
}

/// Plans a change of keys, and gives the message of its commit.
type Rekey<'a> = dyn Fn(&KeyContext<'_>) -> Result<(String, Rekeyed)> + 'a;

fn rekey(
    changer: &Changer<'_>,
    scope: Scope<'_>,
    skip: &[String],
    leaver: Option<&str>,
    plan: &Rekey<'_>,
) -> Result<()> {
    let change = changer.amend_in(scope, &|work, repo| {
        let (skipped, is_on_head) = (skipped(skip, work)?, !changer.options.no_commit);
        let (message, rekeyed) = in_context(work, repo, &changer.keyring, Some(&skipped), is_on_head, plan)?;
        let report = steps::after_rekeying(&rekeyed, leaver, work)?;
        Ok(ChangeRequest { report, rekeys_except: Some(skipped), ..ChangeRequest::of_edits(message, rekeyed.edits) })
    });
    change.map(drop)
}

pub(super) fn skipped(skip: &[String], work: &dyn Tree) -> Result<Vec<String>> {
    let inside = |text: &String| match path::join("", text).filter(|path| !path.is_empty()) {
        Some(path) if work.exists(&path)? => Ok(path),
        _ => Err(Error::in_file("--skip", format!("the repository has no `{text}`"))
            .hint("write the path relative to the top of the repository")),
    };
    skip.iter().map(inside).collect()
}

/// Calls `use_it` with what a change of recipients works on. With `is_on_head`, `work` holds the committed files.
pub(super) fn in_context<T>(
    work: &dyn Tree,
    repo: Option<&Repo>,
    keyring: &Keyring,
    skipped: Option<&[String]>,
    is_on_head: bool,
    use_it: impl FnOnce(&KeyContext<'_>) -> Result<T>,
) -> Result<T> {
    let mut files: BTreeSet<String> =
        repo.map_or_else(|| work.files(""), |repo| repo.files(work))?.into_iter().collect();
    let Some(repo) = repo else {
        return use_it(&KeyContext { work, files: &Vec::from_iter(files), keyring, skipped, out_of_reach: None });
    };
    let (work_tree, mut uncommitted, mut in_submodules): (&dyn Tree, _, _) =
        (&repo.work_tree()?, Vec::new(), Vec::new());
    for (file, is_committed) in repo.uncommitted()? {
        if is_on_head && work_tree.kind(&file)? == Some(Kind::File) {
            uncommitted.push(file.clone());
        }
        // The commit has it, whatever the index and `.gitignore` say by now.
        files.extend((is_committed && work.kind(&file)? == Some(Kind::File)).then_some(file));
    }
    repo.submodules()?.iter().try_for_each(|dir| work_tree.files(dir).map(|found| in_submodules.extend(found)))?;
    let out_of_reach = Some(OutOfReach { work_tree, uncommitted: &uncommitted, in_submodules: &in_submodules });
    use_it(&KeyContext { work, files: &Vec::from_iter(files), keyring, skipped, out_of_reach })
}
