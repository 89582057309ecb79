//! Commits some paths of the work tree, and nothing that the user has staged.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::Repo;
use super::branch::short_id;
use crate::base::diag::{Error, Result};
use crate::base::process::{Command, Environment};
use crate::base::retry::Backoff;

const FALLBACK: [(&str, &str); 2] = [("name", "gen"), ("email", "gen@localhost")];
/// An editor's `git status` holds the index for a moment, so wait this often before giving up on it.
const INDEX_TIMEOUT: Duration = Duration::from_secs(2);
const INDEX_PAUSE: Duration = Duration::from_millis(100);
/// By default, git takes a pack of up to this many objects apart again.
const MOST_LOOSE: usize = 100;

pub(crate) struct Committed {
    pub(crate) id: String,
    /// git had no identity, so gen's own was used.
    pub(crate) anonymous: bool,
}

fn nul_separated(paths: &[String], prefix: &str) -> Vec<u8> {
    paths.iter().flat_map(|path| [prefix, path, "\0"]).collect::<String>().into()
}

/// Stores the texts of a large change in one pack. Staging would make a file for each, which takes far longer.
pub(crate) fn pack(root: &Path, texts: &[&str], env: &Environment) -> Result<()> {
    if texts.len() <= MOST_LOOSE {
        return Ok(());
    }
    let stream: String = texts.iter().map(|text| format!("blob\ndata {}\n{text}\n", text.len())).collect();
    let import = super::command(env).dir(root).args(["fast-import", "--quiet", "--depth=0"]);
    super::run(import, stream.as_bytes(), "store the files")
}

impl Repo {
    pub(super) fn git(&self, env: &Environment) -> Command {
        super::command(env).dir(self.root())
    }

    /// Commits through a copy of the index in the empty folder `scratch`, so that a failure or a kill leaves the real
    /// index as it was. [`stage`](Self::stage) must follow.
    pub(crate) fn commit(
        &self,
        paths: &[String],
        message: &str,
        scratch: &Path,
        env: &Environment,
    ) -> Result<Committed> {
        let index = scratch.join("index");
        match copy_index(&self.git_dir().join("index"), &index) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                return Err(Error::io("copy the index to", &index, &cause));
            }
            _ => {}
        }
        self.update_index(&|| self.git(env).env("GIT_INDEX_FILE", &index), paths)?;
        let missing = self.missing_identity(env)?;
        let git = missing.iter().fold(self.git(env), |git, (name, value)| git.env(name, value));
        let git = git.env("GIT_INDEX_FILE", &index);
        let commit = git.args([
            "-c",
            "maintenance.auto=false",
            "commit",
            "--quiet",
            "--only",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            "--message",
            message,
        ]);
        super::run(commit, &nul_separated(paths, ":(literal)"), "commit").map_err(|error| {
            error.hint("fix the error that git or its hook reports, and run the command again; or pass `--no-commit`")
        })?;
        Ok(Committed { id: self.head_id()?.map(short_id).unwrap_or_default(), anonymous: !missing.is_empty() })
    }

    /// Fails if another git command keeps the index locked.
    pub(crate) fn require_free_index(&self) -> Result<()> {
        let lock = self.git_dir().join("index.lock");
        let backoff = Backoff::new(INDEX_PAUSE, INDEX_PAUSE, Instant::now() + INDEX_TIMEOUT);
        if backoff.poll(|| Ok((!lock.exists()).then_some(())))?.is_some() {
            return Ok(());
        }
        Err(Error::new("git's index is locked")
            .hint(format!("wait for the other git command; if there is none, remove {}", lock.display())))
    }

    /// Makes the index agree with the work tree for these paths.
    pub(crate) fn stage(&self, paths: &[String], env: &Environment) -> Result<()> {
        self.require_free_index()?;
        self.update_index(&|| self.git(env), paths)
    }

    /// Unlike `git add`, this takes files that `.gitignore` covers or a sparse checkout leaves out.
    fn update_index(&self, git: &dyn Fn() -> Command, paths: &[String]) -> Result<()> {
        let update = |flags: &[&str], paths: &[String]| {
            let command = git().args(["update-index"]).args(flags).args(["-z", "--stdin"]);
            super::run(command, &nul_separated(paths, ""), "stage the files")
        };
        // While an entry has that flag, git does not look at its file.
        let skipped = self.skipped()?;
        let flagged: Vec<String> = paths.iter().filter(|path| skipped.contains(*path)).cloned().collect();
        if !flagged.is_empty() {
            update(&["--no-skip-worktree"], &flagged)?;
        }
        update(&["--add", "--remove"], paths)
    }

    /// The variables that fill what the user's configuration and environment leave open.
    fn missing_identity(&self, env: &Environment) -> Result<Vec<(String, &'static str)>> {
        let config =
            self.git(env).args(["config", "--get-regexp", r"^(user|author|committer)\.(name|email)$", "."]).run(b"")?;
        let config = String::from_utf8_lossy(&config.stdout);
        let is_set = |key: String| config.lines().any(|line| line.split(' ').next() == Some(&key));
        let mut missing = Vec::new();
        for role in ["author", "committer"] {
            for (field, fallback) in FALLBACK {
                let variable = format!("GIT_{role}_{field}").to_uppercase();
                let configured = is_set(format!("user.{field}")) || is_set(format!("{role}.{field}"));
                if !(configured || env.var(&variable).is_some() || (field == "email" && env.var("EMAIL").is_some())) {
                    missing.push((variable, fallback));
                }
            }
        }
        Ok(missing)
    }
}

/// The copy keeps the index's time. git compares the content of files that are no older than that, and would
/// otherwise miss an edit that kept a file's size and came within the second in which it was staged.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let written = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    fs::File::options().write(true).open(to)?.set_modified(written)
}
