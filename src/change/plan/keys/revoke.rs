//! Takes from the files the access that an edit of gen.yaml has taken from a cluster: it was retired, or has stopped
//! sharing a folder.

use std::collections::BTreeMap;

use super::access::{Access, Ids};
use super::{KeyContext, rekey};
use crate::analysis::config::{Config, KeyType, Lock, earlier_keys_in, is_gens_rule};
use crate::base::diag::{Result, abridged};
use crate::base::tree::{Overlay, Tree, path};
use crate::change::plan::encrypted::EncryptedObject;
use crate::change::plan::{Edits, public_key_path, sops_rules};
use crate::fetch::git::Repo;
use crate::format::keys::RecipientId;
use crate::format::sops::{CreationRules, RULES_FILE};

#[derive(Default)]
pub(super) struct Revoked {
    /// The keys of retired clusters, which may open no file.
    pub(super) keys: Ids,
    /// gen's rules as they were last rendered.
    old_rules: CreationRules,
    /// Who may open the files of each shared folder from now on.
    shared: BTreeMap<String, Ids>,
}

impl Revoked {
    /// Those of a file's recipients that must go. A rule of the user's has no path.
    pub(super) fn of_file(&self, path: Option<&str>, recipients: &Ids) -> Ids {
        let unshared = path.and_then(|file| self.unshared(file)).unwrap_or_default();
        recipients.iter().filter(|id| self.keys.contains(id) || unshared.contains(id)).cloned().collect()
    }

    /// Whom gen's rule for a file in a shared folder named before, and names no longer.
    fn unshared(&self, file: &str) -> Option<Ids> {
        let now = path::upwards(file).find_map(|folder| self.shared.get(folder))?;
        let before = self.old_rules.find(file).filter(|rule| is_gens_rule(rule.fields()))?;
        Some(before.recipients.difference(now).cloned().collect())
    }
}

/// The access that `config` has taken away since the last render.
pub(crate) struct Revocation<'a> {
    config: &'a Config,
    access: Access<'a>,
    /// The folders of retired clusters that the user has deleted. The same commit takes them out of git.
    deleted: Vec<String>,
}

impl<'a> Revocation<'a> {
    /// `None` if there is none. A cluster counts as retired once its Secret is gone from `work`.
    pub(crate) fn find(work: &dyn Tree, config: &'a Config, repo: Option<&Repo>) -> Result<Option<Self>> {
        let lock = Lock::load(work)?;
        let (mut revoked, mut deleted) = (Revoked::default(), Vec::new());
        for (name, entry) in lock.clusters.iter().filter(|(name, _)| !config.clusters.contains_key(*name)) {
            if !work.files(&format!("bootstrap/{name}"))?.is_empty() {
                // Rendering refuses, and says how to go on.
                return Ok(None);
            }
            for folder in [entry.path.clone(), format!("bootstrap/{name}"), format!("bundles/{name}")] {
                deleted.extend(work.files(&folder)?.is_empty().then_some(folder));
            }
            if let Some(key) = entry.key_id() {
                revoked.keys.extend(earlier_keys(name, &key, repo)?.into_iter().chain([key]));
            }
        }
        let shared = sops_rules::shared_folders(config, &lock);
        if !shared.is_empty() {
            revoked.shared = shared.into_iter().map(|(folder, ids)| (folder.to_owned(), ids)).collect();
            revoked.old_rules =
                CreationRules::parse(&work.text(RULES_FILE)?.unwrap_or_default(), &work.span(RULES_FILE))?;
        }
        let mut files = Vec::new();
        revoked.shared.keys().try_for_each(|folder| work.files(folder).map(|found| files.extend(found)))?;
        if revoked.keys.is_empty() && files.iter().all(|file| revoked.unshared(file).is_none_or(|ids| ids.is_empty())) {
            return Ok(None);
        }
        let mut access = Access::new(work, config, &lock)?;
        revoked.keys.retain(|key| !access.is_known(key));
        access.revoked = revoked;
        Ok(Some(Self { config, access, deleted }))
    }

    /// Gives each file that loses a recipient a new data key, and deletes the public keys of retired clusters.
    pub(crate) fn plan(self, context: &KeyContext<'_>) -> Result<Edits> {
        let Self { config, access, deleted } = self;
        let stays = |file: &&String| !deleted.iter().any(|folder| path::is_within(file, folder));
        let context =
            &KeyContext { files: &context.files.iter().filter(stays).cloned().collect::<Vec<_>>(), ..*context };
        let public_keys: Vec<String> = access.revoked.keys.iter().map(public_key_path).collect();
        let rekeyed = rekey::plan(context, config, access, Edits::default()).map_err(|error| {
            error.note("a cluster was retired or has stopped sharing a folder, so its key must leave these files")
        })?;
        let mut edits = rekeyed.edits;
        for file in public_keys {
            if context.work.exists(&file)? {
                edits.delete(&file);
            }
        }
        if !rekeyed.reencrypted.is_empty() {
            edits.notes.push(format!(
                "the keys that were taken away still open git's history; replace the values in: {}",
                abridged(rekeyed.reencrypted.into_iter()).collect::<Vec<_>>().join(", ")
            ));
        }
        Ok(edits)
    }
}

/// The keys that a retired cluster's Secret held besides the current one, as far as git's history tells.
fn earlier_keys(cluster: &str, current: &RecipientId, repo: Option<&Repo>) -> Result<Vec<RecipientId>> {
    let file = format!("bootstrap/{cluster}/{}.sops.yaml", KeyType::of(current).usual_name());
    let versions = repo.map(|repo| repo.versions(&file)).transpose()?.unwrap_or_default();
    let nothing = Overlay::default();
    let last = Overlay::new(&nothing, [(file.clone(), versions.first().map(Vec::as_slice))]);
    Ok(EncryptedObject::read(&last, &file)
        .ok()
        .flatten()
        .map(|secret| earlier_keys_in(secret.object()))
        .unwrap_or_default())
}
