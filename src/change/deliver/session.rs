//! One run's exclusive hold on a repository, under which it finishes an interrupted change and makes its own.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use super::journal::Journal;
use crate::base::atomic::ignore_absence;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree::{self, Disk, Tree};
use crate::change::plan::Plan;
use crate::fetch::git::{self, Committed, Repo};

/// Tells a gen that a hook starts that the lock will not come free.
const GUARD: &str = "GEN_COMMITTING_IN";

pub(crate) struct Delivery {
    pub(crate) message: String,
    pub(crate) commit: bool,
}

pub(crate) struct Session {
    repo: Repo,
    /// For git and its hooks, with the guard set.
    pub(super) env: Environment,
    /// The kernel releases it when the process ends, however it ends.
    _lock: File,
}

fn lock(git_dir: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let path = git_dir.join("gen/lock");
    let acquire = || {
        fs::create_dir_all(git_dir.join("gen"))?;
        let file = File::options().append(true).create(true).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                on_wait();
                file.lock()?;
            }
            other => other?,
        }
        Ok(file)
    };
    acquire().map_err(|cause| Error::io("lock", &path, &cause))
}

fn journal_file(git_dir: &Path) -> PathBuf {
    git_dir.join("gen/journal")
}

impl Session {
    /// Waits for other runs. If `root` is not the top of a repository, it becomes one, on `branch`.
    pub(crate) fn begin(root: &Path, branch: Option<&str>, env: &Environment, on_wait: impl FnOnce()) -> Result<Self> {
        if env.path(GUARD).as_deref() == Some(root) {
            return Err(Error::new("a git hook runs this command while gen commits")
                .hint("let the hook run `gen check`, which changes nothing"));
        }
        let git_dir =
            if root.join(".git").is_file() { Repo::open(root)?.git_dir().to_owned() } else { root.join(".git") };
        let lock = lock(&git_dir, on_wait)?;
        let repo = if git::find_root(root) == Some(root) {
            Repo::open(root)?
        } else {
            // A run that was cut off while it made the repository has left these. Under our lock, no other is at work.
            ["config.lock", "HEAD.lock"].iter().for_each(|name| drop(fs::remove_file(git_dir.join(name))));
            Repo::init(root, branch)?
        };
        Ok(Self { repo, env: env.with_var(GUARD, root), _lock: lock })
    }

    pub(crate) fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Lets other runs in, which need not wait for the network.
    pub(crate) fn end(self) -> Repo {
        self.repo
    }

    /// Whether a run was cut off in this repository, or is still at work.
    pub(crate) fn is_interrupted(repo: &Repo) -> bool {
        journal_file(repo.git_dir()).exists()
    }

    /// Completes the change of a run that was cut off, and returns its message.
    pub(crate) fn recover(&self) -> Result<Option<String>> {
        let file = journal_file(self.repo.git_dir());
        let Some(journal) = Journal::load(&file)? else { return Ok(None) };
        let give_up = format!("or remove {} to keep things as they are", file.display());
        if journal.branch != self.repo.branch() {
            let branch = journal.branch.as_deref().unwrap_or("a detached HEAD");
            return Err(Error::new(format!("an earlier run was cut off on {branch}"))
                .hint(format!("switch back to finish it, {give_up}")));
        }
        if let Some(path) = journal.disturbed(self.repo.root())? {
            return Err(Error::in_file(
                path,
                "an earlier run was cut off, and this file of its change was edited since",
            )
            .hint(format!("set your edit aside to finish the change, {give_up}")));
        }
        // What the files held before that run is gone, so after a failure the journal stays: the only way is forward.
        self.carry_out(&journal, || Ok(())).map_err(|error| {
            error
                .note("this was the change of an earlier run that was cut off")
                .hint(format!("mend that and run the command again, {give_up}"))
        })?;
        Ok(Some(journal.message))
    }

    /// Fails where a plan could be written but not committed. Nothing has changed by then.
    pub(crate) fn require_ready(&self, plan: &Plan, delivery: &Delivery) -> Result<()> {
        if !delivery.commit || plan.commits.is_empty() {
            return Ok(());
        }
        if let Some(path) = plan.entangled.first() {
            return Err(Error::in_file(
                path,
                "gen must commit a change to this file, which also has uncommitted changes of yours",
            )
            .hint("commit or stash yours first, or pass `--no-commit`"));
        }
        self.repo.require_idle()?;
        self.repo.require_free_index()
    }

    /// Writes and commits a validated plan. The result is `None` if there was nothing to commit.
    pub(crate) fn deliver(&self, plan: &Plan, delivery: &Delivery) -> Result<Option<Committed>> {
        let commits: Vec<String> = plan.commits.iter().filter(|_| delivery.commit).cloned().collect();
        if plan.writes.is_empty() && commits.is_empty() {
            return Ok(None);
        }
        let journal = Journal::new(self.repo.root(), plan, self.repo.branch(), &delivery.message, commits)?;
        journal.save(&journal_file(self.repo.git_dir()))?;
        self.carry_out(&journal, || self.close_journal())
    }

    /// Tells git that these files are as its merge is to have them.
    pub(crate) fn mark_resolved(&self, paths: &[String]) -> Result<()> {
        if paths.is_empty() { Ok(()) } else { self.repo.stage(paths, &self.env) }
    }

    fn carry_out(&self, journal: &Journal, once_undone: impl FnOnce() -> Result<()>) -> Result<Option<Committed>> {
        let root = self.repo.root();
        let backup = journal.back_up(root)?;
        let (env, texts) = (&self.env, journal.texts());
        let (written, packed) = rayon::join(|| journal.write(root), || git::pack(root, &texts, env));
        let committed = match written.and(packed).and_then(|()| self.commit(journal)) {
            Ok(committed) => committed,
            Err(error) => {
                backup.restore(root).map_err(|also| {
                    error.clone().note(format!("undoing failed too: {also}")).hint("mend that, and run `gen render`; like any command that changes files, it finishes this change first")
                })?;
                once_undone()?;
                return Err(error.note("the work tree, the index and the branch are as they were"));
            }
        };
        if !journal.commits.is_empty() {
            let staged = self.repo.stage(&journal.commits, &self.env);
            staged
                .map_err(|error| error.note("the commit is made; the next run of gen brings the index up to date"))?;
        }
        self.close_journal().map(|()| committed)
    }

    fn commit(&self, journal: &Journal) -> Result<Option<Committed>> {
        // A run that was cut off may have got as far as its commit.
        let (head, work): (&dyn Tree, &dyn Tree) = (&self.repo.head()?, &Disk::new(self.repo.root()));
        let content =
            |tree: &dyn Tree, path: &str| tree.read(path).ok().flatten().map(|bytes| tree::comparable(&bytes));
        if journal.commits.iter().all(|path| content(head, path) == content(work, path)) {
            return Ok(None);
        }
        let scratch = self.repo.git_dir().join("gen/scratch");
        let clear = || ignore_absence(fs::remove_dir_all(&scratch));
        clear().and_then(|_| fs::create_dir(&scratch)).map_err(|cause| Error::io("make", &scratch, &cause))?;
        let committed = self.repo.commit(&journal.commits, &journal.message, &scratch, &self.env);
        // Whatever stays is cleared by the next run.
        let _ = clear();
        committed.map(Some)
    }

    fn close_journal(&self) -> Result<()> {
        let file = journal_file(self.repo.git_dir());
        fs::remove_file(&file).map_err(|cause| Error::io("remove", &file, &cause))
    }
}
