//! Runs other programs, in an environment that is passed in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use crate::base::diag::{Error, Result};

/// The variables and working directory that gen was started with.
#[derive(Clone)]
pub(crate) struct Environment {
    vars: Arc<BTreeMap<OsString, OsString>>,
    cwd: PathBuf,
}

impl Environment {
    pub(crate) fn new(vars: impl IntoIterator<Item = (OsString, OsString)>, cwd: PathBuf) -> Self {
        Self { vars: Arc::new(vars.into_iter().collect()), cwd }
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// A variable's value. An empty one counts as unset.
    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// A variable's value as an absolute path.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.vars.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(|value| self.cwd.join(value))
    }

    /// The same, with one more variable.
    pub(crate) fn with_var(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut changed = self.clone();
        Arc::make_mut(&mut changed.vars).insert(name.into(), value.into());
        changed
    }

    pub(crate) fn find_program(&self, program: &str) -> Option<PathBuf> {
        self.var("PATH")?.split(':').map(|dir| self.cwd.join(dir).join(program)).find(|file| file.is_file())
    }

    /// Whether a folder on PATH holds the program.
    pub(crate) fn has_program(&self, program: &str) -> bool {
        self.find_program(program).is_some()
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut inner = std::process::Command::new(program);
        inner.env_clear().envs(&*self.vars).current_dir(&self.cwd);
        Command { inner }
    }
}

pub(crate) struct Command {
    inner: std::process::Command,
}

pub(crate) struct Output {
    pub(crate) success: bool,
    /// The exit status; `None` if a signal ended the program.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Command {
    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(args);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    pub(crate) fn without(mut self, names: &[&str]) -> Self {
        for name in names {
            self.inner.env_remove(name);
        }
        self
    }

    pub(crate) fn dir(mut self, dir: &Path) -> Self {
        self.inner.current_dir(dir);
        self
    }

    /// Runs to the end with `input` on stdin, which is the only way that a secret reaches another program.
    pub(crate) fn run(mut self, input: &[u8]) -> Result<Output> {
        let piped = self.inner.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(|cause| self.failed(&cause))?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // A program may end without reading its input; its exit status tells whether that was a failure.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })
        .map_err(|cause| self.failed(&cause))?;
        let stderr = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        Ok(Output { success: output.status.success(), code: output.status.code(), stdout: output.stdout, stderr })
    }

    /// Runs to the end on gen's own stdin, stdout and stderr, as an editor must. Nothing is captured.
    pub(crate) fn run_attached(mut self) -> Result<Output> {
        let status = self.inner.status().map_err(|cause| self.failed(&cause))?;
        Ok(Output { success: status.success(), code: status.code(), stdout: Vec::new(), stderr: String::new() })
    }

    fn failed(&self, cause: &io::Error) -> Error {
        let program = self.inner.get_program().to_string_lossy();
        match cause.kind() {
            io::ErrorKind::NotFound => missing(&program),
            _ => Error::io("run", &*program, cause),
        }
    }
}

pub(crate) fn missing(program: &str) -> Error {
    Error::new(format!("cannot find the program `{program}`")).hint("install it, or add its folder to PATH")
}
