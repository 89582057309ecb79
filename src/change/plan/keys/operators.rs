//! Someone joins, and someone leaves.

use std::collections::BTreeMap;

use super::access::{Access, Rekeying};
use super::{KeyContext, Rekeyed, rekey};
use crate::analysis::config::{Amendment, CONFIG_FILE, Cluster, Config, Lock};
use crate::base::diag::{Error, Result, nearest, shell_word};
use crate::change::plan::encrypted::EncryptedObject;
use crate::change::plan::{Edits, public_key_path};
use crate::format::keys::RecipientId;

/// Lets an operator open the files of a cluster, or of those that take all operators, and returns their name. The files
/// also get any other recipient that gen.yaml calls for. `edits` bring the public key of a PGP operator.
pub(crate) fn add(
    context: &KeyContext<'_>,
    cluster: Option<&str>,
    name: Option<&str>,
    id: &RecipientId,
    mut edits: Edits,
) -> Result<(String, Rekeyed)> {
    let ((mut amendment, before), lock) = (Amendment::open(context.work)?, Lock::load(context.work)?);
    if let Some(target) = Access::new(context.work, &before, &lock)?.holders(id).next()
        && before.operator_names(id).next().is_none()
    {
        return Err(Error::new(format!("{id} is a key of the cluster {}", target.cluster.name))
            .hint("give an operator a key of their own"));
    }
    let named = before.select(cluster)?;
    let is_meant =
        |one: &&Cluster| named.len() == 1 || one.takes_all_operators() || before.operators_of(one).contains(id);
    let (joined, left_out): (Vec<_>, Vec<_>) = named.iter().copied().partition(is_meant);
    if joined.is_empty() {
        before.one(cluster)?;
    }
    let name = amendment.add_operator(&before, name, id, &joined)?;
    let (text, config) = amendment.finish()?;
    edits.write(CONFIG_FILE, text);
    for other in left_out {
        edits.notes.push(format!(
            "the cluster {0} lists its own operators; to add {name} there, pass `--cluster {0}`",
            other.name
        ));
    }
    let mut access = Access::new(context.work, &config, &lock)?;
    joined.iter().for_each(|cluster| access.site_mut(&cluster.name).rekeying = Rekeying::Completed);
    Ok((name, rekey::plan(context, &config, access, edits)?))
}

/// Takes an operator, or any other recipient, off a cluster or off everything. Since history stays open to them, every
/// key that they could open is replaced.
pub(crate) fn remove(context: &KeyContext<'_>, cluster: Option<&str>, who: &str) -> Result<Rekeyed> {
    let ((mut amendment, before), lock) = (Amendment::open(context.work)?, Lock::load(context.work)?);
    let leaver = identify(&before, who)?;
    let is_operator = before.operator_names(&leaver).next().is_some();
    let mut exposed = Vec::new();
    for target in Access::new(context.work, &before, &lock)?.targets {
        let name = &target.cluster.name;
        let is_its_key = target.held.all().any(|key| *key == leaver);
        if is_its_key && !is_operator {
            return Err(Error::new(format!("{leaver} is a key of the cluster {name}"))
                .hint(format!("replace it with `gen key rotate --cluster {name}`")));
        }
        if cluster.is_some_and(|only| only != name) {
            continue;
        }
        if target.operators == [leaver.clone()] {
            return Err(Error::at(
                &before.locate(&["operators"]),
                format!("{who} is the last operator of the cluster {name}"),
            )
            .note("nobody could open its key any more")
            .hint("first add another with `gen key add RECIPIENT`"));
        }
        let secret = EncryptedObject::read(context.work, &target.cluster.key_file())?;
        if is_its_key || target.operators.contains(&leaver) || secret.is_some_and(|secret| secret.is_for(&leaver)) {
            exposed.push(name.clone());
        }
    }
    amendment.remove_operator(&before, &leaver, &before.select(cluster)?)?;
    let (text, config) = amendment.finish()?;
    let mut edits = Edits::default();
    edits.write(CONFIG_FILE, text);
    let mut access = Access::new(context.work, &config, &lock)?;
    (access.leaver, access.leaves_all) = (Some(leaver.clone()), cluster.is_none());
    exposed.iter().for_each(|name| access.site_mut(name).rekeying = Rekeying::Rotated);
    spread(&mut access, &config, &leaver)?;
    for target in access.rotated().filter(|target| target.held.current.is_none()) {
        edits
            .notes
            .push(format!("the key of the cluster {} was never imported, and so is not replaced", target.cluster.name));
    }
    let mut rekeyed = rekey::plan(context, &config, access, edits)?;
    if exposed.is_empty()
        && rekeyed.reencrypted.is_empty()
        && rekeyed.skipped.is_empty()
        && (cluster.is_some() || !is_operator)
    {
        return Err(match cluster {
            Some(name) => Error::new(format!("{who} is not an operator of the cluster {name}")).hint(
                "`gen key list` lists the operators; to take any other recipient off all files, leave out `--cluster`",
            ),
            None => Error::new(format!("{who} is neither an operator nor a recipient here"))
                .hint("`gen key list` lists the operators; to lock out a former one, run `gen key rotate --cluster NAME` for each cluster"),
        });
    }
    if config.operator_names(&leaver).next().is_none() && context.work.exists(&public_key_path(&leaver))? {
        rekeyed.edits.delete(&public_key_path(&leaver));
    }
    if context.keyring.has(&leaver) {
        rekeyed
            .edits
            .notes
            .push(format!("the key of {who} is on this machine, and whoever runs this command sees the new keys"));
    }
    Ok(rekeyed)
}

/// The error never repeats the text, which may be a private key.
fn identify(config: &Config, who: &str) -> Result<RecipientId> {
    let named = config.operators().find(|(name, _)| *name == who);
    named.map(|(_, id)| id).map_or_else(|| RecipientId::parse(who), Ok).map_err(|cause| {
        let names = || config.operators().map(|(name, _)| name);
        let all = || format!("give a recipient, or one of: {}", names().collect::<Vec<_>>().join(", "));
        Error::at(&config.locate(&["operators"]), format!("no operator has this name, and {}", cause.message()))
            .hint(nearest(who, names()).map_or_else(all, |near| format!("did you mean `{near}`?")))
    })
}

/// Follows the keys that the leaver could open to whoever else uses them. A cluster gets a new key; an operator cannot.
fn spread(access: &mut Access<'_>, config: &Config, leaver: &RecipientId) -> Result<()> {
    let operators: BTreeMap<RecipientId, &str> = config.operators().map(|(name, id)| (id, name)).collect();
    let mut pending: Vec<RecipientId> = access.rotated().flat_map(|target| target.held.all()).cloned().collect();
    while let Some(key) = pending.pop() {
        if let Some(name) = operators.get(&key).filter(|_| key != *leaver) {
            return Err(Error::at(
                &config.locate(&["operators", name]),
                format!("the key of the operator {name} is also a cluster's, which the leaver could open"),
            )
            .hint(format!(
                "first add a key of their own with `gen key add RECIPIENT`, and run `gen key remove {}`",
                shell_word(name)
            )));
        }
        let others = access.holders(&key).filter(|target| target.rekeying != Rekeying::Rotated);
        for name in others.map(|target| target.cluster.name.clone()).collect::<Vec<_>>() {
            let target = access.site_mut(&name);
            target.rekeying = Rekeying::Rotated;
            pending.extend(target.held.all().cloned());
        }
    }
    Ok(())
}
