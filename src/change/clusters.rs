//! The changes that `gen cluster` makes.

use super::{ChangeRequest, Changer, Scope, keys, steps};
use crate::analysis::config::{Amendment, CONFIG_FILE, Cluster, Config, Lock};
use crate::base::diag::{Error, Result, counted};
use crate::base::tree::Tree;
use crate::change::plan::keys::Revocation;
use crate::change::plan::retire;

/// `None` takes the context away.
pub(crate) fn set_context(changer: &Changer<'_>, cluster: &str, context: Option<&str>) -> Result<()> {
    changer.require_git()?;
    let request = |work: &dyn Tree| {
        let (mut amendment, config) = Amendment::open(work)?;
        amendment.set_context(&config, cluster, context)?;
        let message =
            format!("{} the context of the cluster {cluster}", if context.is_some() { "Set" } else { "Unset" });
        let own = changer.repository().readable_git().and_then(|repo| repo.own_context(cluster));
        Ok(ChangeRequest {
            notes: Vec::from_iter(own.map(|own| format!("in this clone, your own context {own} comes first"))),
            credentials: changer.options.credentials(None, changer.env)?,
            ..ChangeRequest::new(message, [(CONFIG_FILE.to_owned(), Some(amendment.finish()?.0))].into())
        })
    };
    changer.make(Scope::Files(&[]), &request).map(drop)
}

/// `confirm` is given the question, once it is clear what would go. `skip` has the paths to leave as they are.
pub(crate) fn remove(
    changer: &Changer<'_>,
    name: &str,
    skip: &[String],
    confirm: &dyn Fn(&str) -> Result<()>,
) -> Result<()> {
    let change = changer.amend(&|work, repo| {
        let repo = repo.ok_or_else(|| {
            Error::new("there is no git repository, so nothing could bring the cluster's keys back")
                .hint("run the command in a git clone of the repository")
        })?;
        let (before, lock, skipped) = (Config::require(work)?, Lock::load(work)?, keys::skipped(skip, work)?);
        let cluster = before.one(Some(name))?;
        let (mut edits, after) = retire::plan(work, repo, &before, cluster, changer.options.force)?;
        let deleted = edits.files.values().filter(|text| text.is_none()).count();
        let revoked = {
            let (left, is_on_head) = (&edits.applied_to(work), !changer.options.no_commit);
            let revoke = |revocation: Revocation<'_>| {
                keys::in_context(left, Some(repo), &changer.keyring, Some(&skipped), is_on_head, |context| {
                    revocation.plan(context)
                })
            };
            Revocation::find(left, &after, Some(repo))?.map(revoke).transpose()?.unwrap_or_default()
        };
        let rekeyed = revoked
            .files
            .iter()
            .filter(|(path, text)| text.is_some() && !path.ends_with("/.sops.yaml") && *path != ".sops.yaml");
        confirm(&question(cluster, &lock, deleted, rekeyed.count()))?;
        edits.extend(revoked);
        let report = steps::after_retiring(cluster, &lock);
        let request = ChangeRequest::of_edits(format!("Retire the cluster {name}"), edits);
        Ok(ChangeRequest { report, rekeys_except: Some(skipped), ..request })
    });
    change.map(drop)
}

fn question(cluster: &Cluster, lock: &Lock, deleted: usize, rekeyed: usize) -> String {
    let nodes = lock.clusters.get(&cluster.name).map_or(0, |entry| entry.node_keys.len());
    let (name, node_keys) = (&cluster.name, (nodes > 0).then(|| format!(", {}", counted(nodes, "node key"))));
    let shared = (rekeyed > 0).then(|| format!("Its keys are taken off {}.\n", counted(rekeyed, "other file")));
    format!(
        "This deletes {} in {}, with the cluster's key{} and its Secrets.\n{}Retire the cluster {name}?",
        counted(deleted, "file"),
        retire::folders(cluster)[..3].join(", "),
        node_keys.unwrap_or_default(),
        shared.unwrap_or_default(),
    )
}
