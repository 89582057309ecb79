//! `gen render` while git has conflicts: it resolves those in gen's files, and leaves the commit to git.

use std::collections::BTreeSet;

use super::{Change, ChangeOptions, Changer, steps};
use crate::analysis::config::Lock;
use crate::base::diag::{Error, Result, abridged};
use crate::base::tree::Tree;
use crate::change::deliver::{Delivery, Session};
use crate::change::plan::Plan;
use crate::change::plan::conflicts::{Merge, Resolution, Side};
use crate::fetch::git::Repo;

/// Puts a question to the user. `None` if there is no answer.
type Ask<'a> = dyn Fn(&str) -> Result<Option<Side>> + 'a;

/// How far a render in the middle of a merge has come.
pub(crate) enum Resolved {
    /// No file of gen's is in conflict, so this is an ordinary render.
    NoConflict,
    Previewed,
    Rendered(Box<Change>),
}

impl Changer<'_> {
    pub(crate) fn resolve_conflicts(&self, ask: &Ask<'_>) -> Result<Resolved> {
        let (repository, options) = (self.repository(), &self.options);
        let Some(repo) = repository.readable_git() else { return Ok(Resolved::NoConflict) };
        let conflicts = &repo.conflicts()?;
        if conflicts.is_empty() {
            return Ok(Resolved::NoConflict);
        }
        if options.pushes() || options.branch.is_some() {
            return Err(Error::new("git has conflicts, so there is no commit to take to a branch or a remote yet")
                .hint(
                    "run `gen render` without `--branch`, `--push` and `--pr`, finish with git, and run this again",
                ));
        }
        let followed = |branch: &str| Some(Box::new(repo.files_at(repo.followed(branch).ok()?).ok()?) as Box<dyn Tree>);
        let merge = Merge { work: &repo.work_tree()?, conflicts, followed: &followed, force: options.force, ask };
        let Some(Resolution { edits, settled, to_render }) = merge.resolve()? else { return Ok(Resolved::NoConflict) };
        let is_resolved = |file: &&String| settled.contains(*file) || to_render.contains(*file);
        let (resolved, left): (Vec<&String>, Vec<&String>) = conflicts.keys().partition(is_resolved);
        let names = |files: &[&String]| abridged(files.iter().map(|file| (*file).clone())).collect::<Vec<_>>();
        let list_left = steps::list("Left for you to resolve:", names(&left));
        edits.notes.iter().for_each(|note| self.output.note(note));
        if options.dry_run {
            let list = steps::list("Would resolve and render, but this is a dry run:", names(&resolved));
            return self.output.report((list + &list_left).trim_start()).map(|()| Resolved::Previewed);
        }
        // The user's answers are kept even if the render fails: every remedy for that needs a gen.lock that can be read.
        self.write_resolved(Plan { writes: edits.files, ..Plan::new(Lock::parse(None)?) }, &settled)?;
        let renderer = Changer {
            root: self.root.clone(),
            cluster: None,
            options: ChangeOptions { no_commit: true, ..options.clone() },
            keyring: self.keyring.clone(),
            ..*self
        };
        let change = renderer.render().map_err(|error| {
            let still = (!left.is_empty()).then(|| format!("still in conflict: {}", names(&left).join(", ")));
            still.into_iter().fold(error, Error::note).note(
                "gen's files have no conflict markers now, but are not rendered; until git has finished, give each command of gen `--no-commit`",
            )
        })?;
        let staged =
            to_render.iter().chain(change.plan.writes.keys().filter(|file| !left.contains(file))).cloned().collect();
        self.write_resolved(Plan::new(Lock::parse(None)?), &staged)?;
        let finish = [
            steps::item("Resolve the rest, and `git add` them.", None),
            steps::item("Check the result:", ["gen check".to_owned()]),
            steps::item("Let git finish:", [finishing_command(repo, options.no_commit)]),
        ];
        let next = steps::next(&finish[usize::from(left.is_empty())..]);
        self.output.report(&(steps::list("Resolved:", names(&resolved)) + &list_left + &next))?;
        Ok(Resolved::Rendered(Box::new(change)))
    }

    /// Writes a plan, and then tells git that some files are resolved, unless the user wants the files only.
    fn write_resolved(&self, plan: Plan, resolved: &BTreeSet<String>) -> Result<()> {
        let waiting = || self.output.note("waiting for another run of gen in this repository");
        let session = Session::begin(&self.root, None, self.env, waiting)?;
        session.recover()?;
        session.deliver(&plan, &Delivery { message: "Resolve conflicts".to_owned(), commit: false })?;
        session.mark_resolved(&resolved.iter().filter(|_| !self.options.no_commit).cloned().collect::<Vec<_>>())
    }
}

fn finishing_command(repo: &Repo, is_unstaged: bool) -> String {
    let finish = repo.operation().map_or("git commit".to_owned(), |operation| format!("git {operation} --continue"));
    if is_unstaged { format!("git add FILE... && {finish}") } else { finish }
}
