//! The steps of every change: plan, switch the branch, write and commit, tell of it, and push.

use super::prepare::Planner;
use super::publish::Publication;
use super::{Change, ChangeRequest, Changer, Scope, branch, summary};
use crate::analysis::config;
use crate::base::diag::Result;
use crate::base::tree::Tree;
use crate::change::deliver::{BranchSwitch, Delivery, Session};
use crate::fetch::git::{self, Committed, Repo};

impl Changer<'_> {
    /// Plans what `request` asks for, and carries it out. The repository is made if need be.
    pub(super) fn make(
        &self,
        scope: Scope<'_>,
        request: &dyn Fn(&dyn Tree) -> Result<ChangeRequest>,
    ) -> Result<Change> {
        let Self { ref root, ref options, ref keyring, env, output, .. } = *self;
        options.validate()?;
        let mut planner = Planner { root, scope, options, keyring, env, output, request, main_branch: None };
        let exists = self.is_under_git();
        if options.dry_run {
            return preview(planner, exists.then(|| Repo::open(root)).transpose()?.as_ref());
        }
        // Bad input must not leave a new repository behind, so the first plan comes before it.
        let early = match (!exists).then(|| git::require_program(env).and_then(|()| planner.plan(None))).transpose() {
            // It holds no lock, and so may have read half of another run's change.
            Err(_) if self.is_under_git() => None,
            early => early?,
        };
        early.iter().try_for_each(|change| Publication::of(options, None, change).map(drop))?;
        let followed = early.as_ref().map(|change| change.config.branch());
        let session =
            Session::begin(root, followed, env, || output.note("waiting for another run of gen in this repository"))?;
        if let Some(message) = session.recover()? {
            output.note(&format!("finished the change of an earlier run that was cut off: {message}"));
        }
        // Another run may have got in between. If it did anything, it has written gen.lock.
        let early = early.filter(|_| !root.join(config::LOCK_FILE).exists());
        planner.main_branch = session.repo().main_branch();
        let mut switch = match &options.branch {
            Some(branch) => session.enter_existing(branch, options.pushes())?,
            None => None,
        };
        let made = early.map_or_else(|| planner.plan(Some(session.repo())), Ok).and_then(|change| {
            let publication = Publication::of(options, Some(session.repo()), &change)?;
            let committed = commit(&session, &change, &planner, &mut switch)?;
            Ok((change, committed, publication))
        });
        let (mut change, committed, publication) = made.map_err(|error| match &switch {
            Some(switch) => session.undo(switch, error),
            None => error,
        })?;
        let repo = session.end();
        change.branch = repo.branch();
        switch.iter().for_each(|switch| branch::tell_of_switch(&repo, switch, change.config.branch(), output));
        tell(&change, committed.as_ref(), &planner)?;
        match publication.map_or(Ok(false), |publication| publication.carry_out(&repo, &change, env, output)) {
            Ok(is_pushed) => Ok(Change { is_pushed, ..change }),
            // The command ends here, and its next run will find nothing new to show.
            Err(error) => output.report(&summary::identities(&change)).and(Err(error)),
        }
    }
}

fn preview(mut planner: Planner<'_>, repo: Option<&Repo>) -> Result<Change> {
    let output = planner.output;
    if repo.is_some_and(Session::is_interrupted) {
        output.note("an earlier run was cut off; a run without `--dry-run` finishes its change first");
    }
    planner.main_branch = repo.and_then(Repo::main_branch);
    let change = planner.plan_without_switching(repo)?;
    let publication = Publication::of(planner.options, repo, &change)?;
    if change.new_key.is_some() {
        let file = planner.keyring.key_file()?;
        output.note(&format!("you have no age key, so one would be made in {}", file.display()));
    }
    tell(&change, None, &planner)?;
    if let Some(branch) = planner.options.branch.as_ref().filter(|_| !change.plan.commits.is_empty()) {
        output.report(&format!("Would commit on {branch}.\n"))?;
    }
    publication.iter().try_for_each(|publication| output.report(&publication.preview()))?;
    Ok(change)
}

/// Writes and commits. If that needs a new branch, the switch to it is recorded in `switch`.
fn commit(
    session: &Session,
    change: &Change,
    Planner { options, keyring, output, .. }: &Planner<'_>,
    switch: &mut Option<BranchSwitch>,
) -> Result<Option<Committed>> {
    let delivery = Delivery { message: change.message.clone(), commit: !options.no_commit };
    session.require_ready(&change.plan, &delivery)?;
    let repo = session.repo();
    if let Some(new) = options.branch.as_ref().filter(|wanted| repo.branch().as_ref() != Some(wanted))
        && (!change.plan.commits.is_empty()
            || options.pushes() && branch::has_unpublished(repo, change.config.branch()))
    {
        *switch = Some(session.enter_new(new)?);
    }
    if let Some(key) = &change.new_key {
        let file = keyring.save(key)?;
        output.note(&format!(
            "made your age key in {}\n  Back it up: it is the only key that opens this repository's secrets.",
            file.display()
        ));
    }
    session.deliver(&change.plan, &delivery)
}

fn tell(change: &Change, committed: Option<&Committed>, Planner { options, output, .. }: &Planner<'_>) -> Result<()> {
    if committed.is_some_and(|commit| commit.anonymous) {
        output.note(
            "git has no identity here, so the commit is by gen <gen@localhost>; set `user.name` and `user.email` to use yours",
        );
    }
    change.plan.notes.iter().for_each(|note| output.note(note));
    let place =
        committed.map(|commit| format!("{} on {}", commit.id, change.branch.as_deref().unwrap_or("a detached HEAD")));
    output.report(&(summary::outcome(change, place.as_deref(), options) + &change.report))
}
