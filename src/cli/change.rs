//! What the commands that change files share: the way from a request to a commit, and on to a pull request.

mod args;
mod branch;
mod prepare;
mod publish;

use std::collections::BTreeMap;
use std::path::Path;

use secrecy::SecretString;

pub(super) use self::args::ChangeArgs;
use self::prepare::Planner;
use self::publish::Publication;
use super::{summary, terminal};
use crate::analysis::Repository;
use crate::bundle::{Credentials, Plan};
use crate::config::{self, Config, Lock, Request};
use crate::deliver::{Delivery, Detour, Session};
use crate::diag::{Error, Result};
use crate::git::{self, Committed, Repo};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::Tree;

/// What a command wants, once it has seen the repository.
pub(super) struct Wish {
    pub(super) request: Request,
    /// Files to write, or with `None` to delete, before rendering.
    pub(super) files: BTreeMap<String, Option<String>>,
    /// What to tell the user of them.
    pub(super) notes: Vec<String>,
    /// Text for stdout, below the list of files. It is shown even if the push then fails.
    pub(super) report: String,
    pub(super) credentials: Credentials,
    pub(super) only: Option<String>,
    /// For a change of recipients: the files and folders that the user has chosen to leave out of it.
    pub(super) rekeys_except: Option<Vec<String>>,
    /// A new operator's key file, which is saved before any file that is encrypted to it.
    pub(super) new_key: Option<SecretString>,
    pub(super) message: String,
}

impl Wish {
    /// To change some files, and then to render.
    pub(super) fn new(message: impl Into<String>, files: BTreeMap<String, Option<String>>) -> Self {
        Self {
            request: Request::default(),
            files,
            notes: Vec::new(),
            report: String::new(),
            credentials: Credentials::default(),
            only: None,
            rekeys_except: None,
            new_key: None,
            message: message.into(),
        }
    }
}

/// Which of the user's uncommitted edits a command takes up.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    /// Those of gen.yaml and of gen's own files. It renders all that gen.yaml calls for.
    Render,
    /// Only those of these files, which the user has named. It renders only what follows from its own edits.
    Files(&'a [String]),
    /// As `Files`, with gen.yaml if all its edits are about this operator, who is given by name or by key.
    Operator(&'a str),
}

/// A validated plan, with what is needed to carry it out and to tell of it.
pub(super) struct Change {
    pub(super) plan: Plan,
    pub(super) config: Config,
    pub(super) old_lock: Lock,
    pub(super) cluster: Option<String>,
    /// A line for each file.
    pub(super) listing: String,
    /// The branch that is checked out afterwards.
    pub(super) branch: Option<String>,
    pub(super) is_pushed: bool,
    /// The repository has a gen.yaml.
    is_managed: bool,
    report: String,
    new_key: Option<SecretString>,
    message: String,
}

/// The branch that Flux follows in a repository without gen.yaml, where its sync files name one.
pub(super) fn synced_branch(repo: &Repo, work: &dyn Tree) -> Option<String> {
    Repository::at(repo.root()).synced_branch(work)
}

/// Fails unless `root` is a repository already, for the commands that should not make one.
pub(super) fn require_repository(root: &Path, args: &ChangeArgs) -> Result<()> {
    if git::find_root(root) != Some(root) && !args.dry_run {
        return Err(Error::new(format!("{} is not the top of a git repository", root.display()))
            .hint("run `git init` there, or `gen bootstrap --repo .`"));
    }
    Ok(())
}

/// Plans what `wish` asks for in the repository at `root`, which is made if need be, and carries it out.
pub(super) fn make(
    root: &Path,
    scope: Scope<'_>,
    args: &ChangeArgs,
    keyring: &Keyring,
    env: &Environment,
    wish: &dyn Fn(&dyn Tree) -> Result<Wish>,
) -> Result<Change> {
    args.validate()?;
    let mut planner = Planner { root, scope, args, keyring, env, wish, main_branch: None };
    let exists = git::find_root(root) == Some(root);
    if args.dry_run {
        return preview(planner, exists.then(|| Repo::open(root)).transpose()?.as_ref());
    }
    // Bad input must not leave a new repository behind, so the first plan comes before it.
    let early = match (!exists).then(|| git::require_program(env).and_then(|()| planner.plan(None))).transpose() {
        // It holds no lock, and so may have read half of another run's change.
        Err(_) if git::find_root(root) == Some(root) => None,
        early => early?,
    };
    early.iter().try_for_each(|change| Publication::of(args, None, change).map(drop))?;
    let followed = early.as_ref().map(|change| change.config.branch());
    let session =
        Session::begin(root, followed, env, || terminal::note("waiting for another run of gen in this repository"))?;
    if let Some(message) = session.recover()? {
        terminal::note(format!("finished the change of an earlier run that was cut off: {message}"));
    }
    // Another run may have got in between. If it did anything, it has written gen.lock.
    let early = early.filter(|_| !root.join(config::LOCK_FILE).exists());
    planner.main_branch = session.repo().main_branch();
    let mut detour = match &args.branch {
        Some(branch) => session.enter_existing(branch, args.pushes())?,
        None => None,
    };
    let made = early.map_or_else(|| planner.plan(Some(session.repo())), Ok).and_then(|change| {
        let publication = Publication::of(args, Some(session.repo()), &change)?;
        let committed = commit(&session, &change, &planner, &mut detour)?;
        Ok((change, committed, publication))
    });
    let (mut change, committed, publication) = made.map_err(|error| match &detour {
        Some(detour) => session.turn_back(detour, error),
        None => error,
    })?;
    let repo = session.end();
    change.branch = repo.branch();
    detour.iter().for_each(|detour| branch::tell_of_switch(&repo, detour, change.config.branch()));
    tell(&change, committed.as_ref(), args)?;
    match publication.map_or(Ok(false), |publication| publication.carry_out(&repo, &change, env)) {
        Ok(is_pushed) => Ok(Change { is_pushed, ..change }),
        // The command ends here, and its next run will find nothing new to show.
        Err(error) => terminal::report(&summary::identities(&change)).and(Err(error)),
    }
}

fn preview(mut planner: Planner<'_>, repo: Option<&Repo>) -> Result<Change> {
    if repo.is_some_and(Session::is_interrupted) {
        terminal::note("an earlier run was cut off; a run without `--dry-run` finishes its change first");
    }
    planner.main_branch = repo.and_then(Repo::main_branch);
    let change = planner.plan_without_switching(repo)?;
    let publication = Publication::of(planner.args, repo, &change)?;
    if change.new_key.is_some() {
        let file = planner.keyring.key_file()?;
        terminal::note(format!("you have no age key, so one would be made in {}", file.display()));
    }
    tell(&change, None, planner.args)?;
    if let Some(branch) = planner.args.branch.as_ref().filter(|_| !change.plan.commits.is_empty()) {
        terminal::report(&format!("Would commit on {branch}.\n"))?;
    }
    publication.iter().try_for_each(|publication| terminal::report(&publication.preview()))?;
    Ok(change)
}

/// Writes and commits. If that needs a new branch, the switch to it is recorded in `detour`.
fn commit(
    session: &Session,
    change: &Change,
    Planner { args, keyring, .. }: &Planner<'_>,
    detour: &mut Option<Detour>,
) -> Result<Option<Committed>> {
    let delivery = Delivery { message: change.message.clone(), commit: !args.no_commit };
    session.require_ready(&change.plan, &delivery)?;
    let repo = session.repo();
    if let Some(new) = args.branch.as_ref().filter(|wanted| repo.branch().as_ref() != Some(wanted))
        && (!change.plan.commits.is_empty() || args.pushes() && branch::has_unpublished(repo, change.config.branch()))
    {
        *detour = Some(session.enter_new(new)?);
    }
    if let Some(key) = &change.new_key {
        let file = keyring.save(key)?;
        terminal::note(format!(
            "made your age key in {}\n  Back it up: it is the only key that opens this repository's secrets.",
            file.display()
        ));
    }
    session.deliver(&change.plan, &delivery)
}

fn tell(change: &Change, committed: Option<&Committed>, args: &ChangeArgs) -> Result<()> {
    if committed.is_some_and(|commit| commit.anonymous) {
        terminal::note(
            "git has no identity here, so the commit is by gen <gen@localhost>; set `user.name` and `user.email` to use yours",
        );
    }
    change.plan.notes.iter().for_each(terminal::note);
    let place =
        committed.map(|commit| format!("{} on {}", commit.id, change.branch.as_deref().unwrap_or("a detached HEAD")));
    terminal::report(&(summary::outcome(change, place.as_deref(), args) + &change.report))
}
