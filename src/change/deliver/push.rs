//! Judges a push by all that it carries: gen's own commit, and the earlier ones that the remote lacks.

use std::collections::BTreeSet;

use super::new_errors::{self, Checked, State};
use crate::analysis::config::{Config, Lock};
use crate::base::diag::{Error, Finding, Result, counted};
use crate::base::process::Environment;
use crate::base::tree;
use crate::base::tree::{Tree, path};
use crate::engine::kustomize;
use crate::fetch::git::{CommitId, Remote, Repo, Unpushed};
use crate::review::check;
use crate::review::check::rules;

pub(crate) struct Push<'a> {
    repo: &'a Repo,
    branch: String,
    /// The last commit that the push has in common with the remote's branch; for a new branch, with the followed one.
    base: Option<CommitId>,
    /// Flux follows the branch, before or after the push.
    is_followed: bool,
    /// The commit that the plan is added to.
    tip: CommitId,
    unpushed: Vec<Unpushed>,
}

impl<'a> Push<'a> {
    /// `env` is given if the remote may be asked. That is done only where the last fetch suggests earlier commits.
    pub(crate) fn new(
        repo: &'a Repo,
        remote: &Remote,
        branch: &str,
        followed: &str,
        tip: CommitId,
        env: Option<&Environment>,
    ) -> Result<Self> {
        let common = |name: &str| repo.merge_base(repo.commit_named(&remote.tracking_ref(name)).ok()?, tip).ok();
        let find_base = || common(branch).or_else(|| common(followed));
        if let Some(env) = env.filter(|_| tip.full().is_some() && find_base() != Some(tip)) {
            // If the remote cannot be reached, the push will say so, once the change is safely committed.
            let _ =
                repo.fetch(remote, if repo.has_ref(&remote.tracking_ref(followed)) { branch } else { followed }, env);
        }
        let base = find_base().filter(|base| base.full().is_some());
        let earlier = base.map(|base| repo.files_at(base)).transpose()?;
        let was_followed =
            earlier.and_then(|files| Config::load(&files).ok()?).is_some_and(|old| old.branch() == branch);
        let unpushed = if base == Some(tip) { Vec::new() } else { repo.unpushed(remote, tip)? };
        Ok(Self {
            repo,
            branch: branch.to_owned(),
            base,
            is_followed: branch == followed || was_followed,
            tip,
            unpushed,
        })
    }

    pub(super) fn carries_earlier_commits(&self) -> bool {
        self.tip.full().is_some() && self.base != Some(self.tip)
    }

    /// Flux cannot decrypt a rotation that reaches it before the new key does.
    pub(super) fn require_no_rotation(&self, pushed: &dyn Tree) -> Result<()> {
        let Some(base) = self.base.filter(|_| self.is_followed) else { return Ok(()) };
        let (Ok(old), new) = (Lock::load(&self.repo.files_at(base)?), Lock::load(pushed)?) else { return Ok(()) };
        let is_rotated =
            |name: &&String| old.key_of(name).is_ok_and(|old| new.key_of(name).is_ok_and(|new| new != old));
        let Some(name) = new.clusters.keys().find(is_rotated) else { return Ok(()) };
        let branch = &self.branch;
        Err(Error::new(format!("Flux follows {branch}, and could not decrypt this push before it has the new key"))
            .note(format!("the push carries a rotation of the key of the cluster {name}, so nothing was written"))
            .hint(format!(
                "push to another branch with `--branch`; or leave out `--push`, run `gen apply --keys-only --cluster {name}`, \
                 and then `git push`"
            )))
    }

    /// No branch may get a secret in clear, even in a commit that a later one mends. The branch that Flux follows may
    /// get no new error at all.
    pub(super) fn require_no_fault(&self, pushed: &dyn Tree, checked: &Checked) -> Result<()> {
        let config = Config::load_any(pushed)?;
        self.unpushed.iter().try_for_each(|commit| self.require_no_leak(commit, config.as_ref()))?;
        let Some(base) = self.base else { return Ok(()) };
        let tree: &dyn Tree = &self.repo.files_at(base)?;
        let is_changed = |file: &str| self.unpushed.iter().any(|commit| commit.files.iter().any(|own| own == file));
        let mut errors = checked.new_since(&State { tree, files: tree.files("")? }, &is_changed)?;
        errors.retain(|error| new_errors::is_error(error) && (self.is_followed || rules::is_about_leaks(error.rule)));
        if errors.is_empty() {
            return Ok(());
        }
        let (count, branch) = (counted(errors.len(), "new error"), &self.branch);
        let message =
            format!("earlier commits that this push carries would bring {count} to {branch}, so nothing was written");
        Err(new_errors::refusal(message, &errors).hint("mend that and commit; or leave out `--push` and `--pr`"))
    }

    fn require_no_leak(&self, commit: &Unpushed, config: Option<&Config>) -> Result<()> {
        let mut leaks = check::leaks_in(&self.repo.files_at(commit.id)?, &commit.files, config)?;
        if !leaks.findings.is_empty() {
            leaks.subtract(&check::leaks_in(&self.repo.files_at(commit.parent)?, &commit.files, config)?);
        }
        if leaks.findings.is_empty() {
            leaks.findings = self.generated_leaks(commit)?;
        }
        if leaks.findings.is_empty() {
            return Ok(());
        }
        let message = format!("this push would publish a secret in clear, with the commit {}", commit.label);
        Err(new_errors::refusal(message, &leaks.findings).note("nothing was written").hint(
            "leave out `--push` and `--pr`; take the secret out of that commit, as with `git rebase -i`, before you push",
        ))
    }

    /// Only a build shows that a `secretGenerator` reads a file. That is too slow for every commit of a long history, so
    /// it is done where a kustomization beside or above a changed file has a generator.
    fn generated_leaks(&self, commit: &Unpushed) -> Result<Vec<Finding>> {
        let (tree, parent): (&dyn Tree, &dyn Tree) =
            (&self.repo.files_at(commit.id)?, &self.repo.files_at(commit.parent)?);
        let folders: BTreeSet<&str> =
            commit.files.iter().flat_map(|file| path::upwards(path::parent(file))).chain([""]).collect();
        let mut kustomizations =
            folders.iter().flat_map(|folder| kustomize::FILE_NAMES.map(|name| path::child(folder, name)));
        let has_generator = |file: String| {
            tree.read(&file).ok().flatten().is_some_and(|bytes| tree::comparable(&bytes).contains("secretGenerator"))
        };
        if !kustomizations.any(has_generator) {
            return Ok(Vec::new());
        }
        let checked = Checked::new(&State { tree, files: tree.files("")? }, self.repo.origin());
        let is_changed = |file: &str| commit.files.iter().any(|own| own == file);
        // A commit that cannot be checked may have been mended by a later one.
        let mut found =
            checked.new_since(&State { tree: parent, files: parent.files("")? }, &is_changed).unwrap_or_default();
        found.retain(|finding| rules::is_about_leaks(finding.rule));
        Ok(found)
    }
}
