//! From what a command wants to a validated plan. Nothing is written here.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Change, ChangeOptions, ChangeRequest, Scope, keys, summary};
use crate::analysis::Repository;
use crate::analysis::config::{self, Amendment, CONFIG_FILE, Cluster, Config, LOCK_FILE, Lock, Request};
use crate::base::diag::{Error, Output, Result, visible};
use crate::base::process::Environment;
use crate::base::tree::{Disk, Overlay, Tree};
use crate::change::deliver::{self, Checkout, Gate, Push};
use crate::change::plan::keys::Revocation;
use crate::change::plan::{self, Credentials, Edits, Inputs, Plan, node_keys, workloads};
use crate::fetch::git::{CommitId, GitUrl, Repo};
use crate::format::keys::Keyring;
use crate::format::sops::RULES_FILE;

pub(super) struct Planner<'a> {
    pub(super) root: &'a Path,
    pub(super) scope: Scope<'a>,
    pub(super) options: &'a ChangeOptions,
    pub(super) keyring: &'a Keyring,
    pub(super) env: &'a Environment,
    pub(super) output: &'a dyn Output,
    pub(super) request: &'a dyn Fn(&dyn Tree) -> Result<ChangeRequest>,
    /// As it was before any switch, so that `--branch` has no say in what Flux follows.
    pub(super) main_branch: Option<String>,
}

/// A repository, and the commit that the plan is added to.
type Tip<'a> = Option<(&'a Repo, CommitId)>;

impl Planner<'_> {
    /// Plans in the checkout as it is.
    pub(super) fn plan(&self, repo: Option<&Repo>) -> Result<Change> {
        let Some(repo) = repo else {
            let work_tree: &dyn Tree = &Disk::new(self.root);
            let uncommitted = &work_tree.files("")?.into_iter().map(|file| (file, false)).collect();
            return self.plan_in(Checkout { work_tree, head: &Overlay::default(), uncommitted }, None);
        };
        let checkout =
            Checkout { work_tree: &repo.work_tree()?, head: &repo.head()?, uncommitted: &repo.uncommitted()? };
        self.plan_in(checkout, Some((repo, repo.head_commit()?)))
    }

    /// Plans in the checkout as it would be after the switch that `--branch` asks for.
    pub(super) fn plan_without_switching(&self, repo: Option<&Repo>) -> Result<Change> {
        let (Some(repo), Some(branch)) = (repo, &self.options.branch) else { return self.plan(repo) };
        let is_current = repo.branch().as_ref() == Some(branch);
        let Some(reference) = deliver::find_branch(repo, branch).filter(|_| !is_current) else {
            return self.plan(Some(repo));
        };
        let (now, switched) = (repo.work_tree()?, deliver::preview_switch(repo, &reference)?);
        let work_tree = &Overlay::new(&now, switched.iter().map(|(path, content)| (path.clone(), content.as_deref())));
        let mut uncommitted = repo.uncommitted()?;
        for (path, _) in &switched {
            uncommitted.remove(path);
        }
        let checkout = Checkout { work_tree, head: &repo.revision(&reference)?, uncommitted: &uncommitted };
        self.plan_in(checkout, Some((repo, repo.commit_named(&reference)?)))
    }

    fn renders(&self) -> bool {
        matches!(self.scope, Scope::Render)
    }

    fn plan_in(&self, checkout: Checkout<'_>, tip: Tip<'_>) -> Result<Change> {
        let (repo, will_commit) = (tip.map(|(repo, _)| repo), !self.options.no_commit);
        let config_file = [CONFIG_FILE.to_owned()];
        // The files that are taken from the work tree, if the change is made on HEAD.
        let named = match self.scope {
            _ if !will_commit || repo.is_none() => None,
            Scope::Render => None,
            Scope::Files(named) => Some(named),
            Scope::Operator(who) if checkout.drafts_only_operator(who) => Some(&config_file[..]),
            Scope::Operator(_) => Some(&[][..]),
        };
        let renders = self.renders();
        let base: &dyn Tree = match named {
            Some(named) => &checkout.require_committed_keys(named).map(|()| checkout.committed(named))?,
            None if renders => checkout.work_tree,
            None => &checkout.undeleted(),
        };
        let explain = |error: Error| named.iter().fold(error, |error, named| checkout.explain(error, named));
        let (mut change, skipped) = self.render(base, checkout, repo).map_err(explain)?;
        let plan = &mut change.plan;
        let not_built = deliver::validate(plan, &change.config, base, checkout.work_tree).map_err(explain)?;
        plan.notes.extend(not_built.iter().map(ToString::to_string));
        if let Some(named) = named {
            checkout.require_unchanged(plan.writes.iter().filter(|(path, _)| !named.contains(path)))?;
        }
        if will_commit || !renders {
            checkout.require_none_replaced(plan)?;
        }
        if will_commit {
            let (origin, push) = (repo.and_then(Repo::origin), self.push(tip, &change.config)?);
            Gate { checkout, base, origin, skipped: &skipped, renders, push }.pass(plan)?;
        }
        Ok(Change { listing: summary::files(&change.plan, base, checkout.head, self.options)?, ..change })
    }

    /// The command's own edits, and what rendering makes of them. Also returns the paths that the user has skipped.
    fn render(&self, base: &dyn Tree, checkout: Checkout<'_>, repo: Option<&Repo>) -> Result<(Change, Vec<String>)> {
        let ChangeRequest { request, files, notes, report, credentials, mut only, rekeys_except, new_key, message } =
            (self.request)(base)?;
        if !self.renders() && !self.options.no_commit && repo.is_some() {
            // A value that HEAD has already would plan nothing, and the work tree would keep another.
            let is_encrypted = |(path, _): &(&String, &Option<String>)| path.contains(".sops.");
            checkout
                .require_unchanged(files.iter().filter(is_encrypted).filter(|(path, _)| !self.scope.names(path)))?;
        }
        let (mut edits, cluster) = (Edits { files, notes }, request.cluster.clone());
        // In a repository that gen does not manage, a command changes its files and renders nothing.
        let is_managed = cluster.is_some() || Config::manages(&edits.applied_to(base));
        let text = self.config_text(&edits.applied_to(base), request, is_managed, repo)?;
        let config = Config::parse(&text)?;
        if credentials.token.is_some() && !config.url().is_some_and(|url| url.is_https()) {
            return Err(Error::new("a token needs an HTTPS URL")
                .hint("pass `--url https://...`; an SSH URL gets a deploy key instead"));
        }
        if let Some(note) = self.options.sync_branch.as_ref().and_then(|new| other_branch_followed(base, new)) {
            edits.notes.push(note);
            // All clusters follow the one branch.
            only = None;
        }
        if self.renders() && is_managed {
            self.add_render_edits(&mut edits, &config, checkout, repo)?;
        }
        let (old_lock, known_hosts) = (Lock::load(base)?, credentials.known_hosts.clone());
        let inputs = Inputs {
            work: &edits.applied_to(base),
            committed: checkout.head,
            will_commit: !self.options.no_commit,
            removed_workloads: &workloads::last_rendered(&config, checkout.head, repo)?,
            given: [(CONFIG_FILE.to_owned(), text)].into(),
            only: only.as_deref(),
            keyring: Some(self.keyring),
            credentials,
            force: self.options.force,
        };
        let mut plan = if is_managed { plan::render(&config, &inputs)? } else { Plan::new(old_lock.clone()) };
        if !self.renders()
            && !plan.writes.is_empty()
            && let Ok(Some(before)) = Config::load(base)
        {
            let credentials = Credentials { known_hosts, ..Credentials::default() };
            let unedited = Inputs { work: base, given: BTreeMap::new(), credentials, force: false, ..inputs };
            let mut pending = plan::render(&before, &unedited)?;
            // The rules for new files belong to a change of recipients, even one that the user began by hand.
            pending.writes.retain(|path, _| rekeys_except.is_none() || path != RULES_FILE);
            let edits_inputs = [CONFIG_FILE, LOCK_FILE].iter().any(|file| edits.files.contains_key(*file));
            plan.leave_out(&pending, edits_inputs || self.options.sync_branch.is_some())?;
        }
        plan.include(&edits.files, base, checkout.head)?;
        plan.notes.extend_from_slice(&edits.notes);
        if new_key.is_none() {
            let is_new = |name: &&String| !old_lock.clusters.contains_key(*name);
            let added = plan.lock.clusters.keys().filter(is_new).filter_map(|name| config.clusters.get(name));
            plan.notes.extend(added.filter_map(|cluster| self.closed_to_maker(&config, cluster)));
        }
        let (listing, message) = (String::new(), self.options.message.clone().unwrap_or(message));
        let (branch, is_pushed) = (None, false);
        let change = Change {
            plan,
            config,
            old_lock,
            cluster,
            listing,
            branch,
            is_pushed,
            is_managed,
            report,
            new_key,
            message,
        };
        Ok((change, rekeys_except.unwrap_or_default()))
    }

    /// A note, if the user is making a cluster that none of their keys opens.
    fn closed_to_maker(&self, config: &Config, cluster: &Cluster) -> Option<String> {
        let (name, operators) = (&cluster.name, config.operators_of(cluster));
        let is_open = operators.iter().any(|id| self.keyring.has_in_memory(id))
            || operators.iter().any(|id| id.needs_plugin() || self.keyring.has(id) || self.keyring.may_be_locked(id));
        let names: Vec<&str> =
            config.operators().map(|(name, _)| name).filter(|name| cluster.has_operator(name)).collect();
        (!is_open).then(|| {
            format!(
                "no key of yours opens the new cluster {name}, so you can neither run `gen apply` for it nor change its \
                 Secrets\n  Its operators are: {}. One of them can add you with `gen key add --cluster {name} RECIPIENT`.",
                visible(&names.join(", "))
            )
        })
    }

    /// gen.yaml with the flags in it. Only a render also fills in what the file leaves open.
    fn config_text(
        &self,
        edited: &dyn Tree,
        request: Request,
        is_managed: bool,
        repo: Option<&Repo>,
    ) -> Result<String> {
        if is_managed && !self.renders() {
            let mut amendment = Amendment::open(edited)?.0;
            self.options.sync_branch.iter().try_for_each(|branch| amendment.set_branch(branch))?;
            return Ok(amendment.finish()?.0);
        }
        let synced = repo.filter(|_| !is_managed).and_then(|repo| Repository::at(repo.root()).synced_branch(edited));
        let request = Request {
            branch: self.options.sync_branch.clone(),
            default_url: repo.and_then(Repo::origin).and_then(|origin| GitUrl::of_remote(&origin)),
            default_branch: synced.or(self.main_branch.clone()),
            ..request
        };
        let text = config::record(edited, &request)?;
        node_keys::add_namespaces(&Overlay::new(edited, [(CONFIG_FILE.to_owned(), Some(text.as_bytes()))]))
    }

    /// What only a render does: it migrates the format, and takes away the access that gen.yaml no longer grants.
    fn add_render_edits(
        &self,
        edits: &mut Edits,
        config: &Config,
        checkout: Checkout<'_>,
        repo: Option<&Repo>,
    ) -> Result<()> {
        let mut lock = Lock::load(&edits.applied_to(checkout.work_tree))?;
        if !lock.is_current() {
            plan::migrate(&edits.applied_to(checkout.work_tree), &mut lock);
            edits.write(LOCK_FILE, lock.text());
        }
        let Some(revocation) = Revocation::find(checkout.work_tree, config, repo)? else { return Ok(()) };
        let is_on_head = !self.options.no_commit && repo.is_some();
        let base: &dyn Tree = &if is_on_head { checkout.committed(&[]) } else { checkout.undeleted() };
        let revoked = keys::in_context(base, repo, self.keyring, None, is_on_head, |context| revocation.plan(context))?;
        checkout.require_unchanged(revoked.files.iter().filter(|_| is_on_head))?;
        edits.extend(revoked);
        Ok(())
    }

    /// `None` unless there is a push to judge.
    fn push<'r>(&self, tip: Tip<'r>, config: &Config) -> Result<Option<Push<'r>>> {
        let Some((repo, tip)) = tip.filter(|_| self.options.pushes()) else { return Ok(None) };
        let Some((remote, branch)) = repo.remote().zip(self.options.branch.clone().or_else(|| repo.branch())) else {
            return Ok(None);
        };
        Push::new(repo, &remote, &branch, config.branch(), tip, Some(self.env).filter(|_| !self.options.dry_run))
            .map(Some)
    }
}

/// A warning, if gen.yaml has so far named another branch than `new`.
fn other_branch_followed(work: &dyn Tree, new: &str) -> Option<String> {
    let config = Config::load(work).ok()??;
    let old = config.branch();
    (old != new).then(|| {
        format!("a running Flux follows {old} until this commit is there, and stays on {new} only if it is there too")
    })
}
