//! A temporary bootstrap cluster, through the user's `kind`, and the guard on deleting it.

mod config;

use std::time::Duration;

use secrecy::SecretString;

pub(crate) use self::config::Settings;
use crate::base::diag::{Error, Result, abridged};
use crate::base::process::Environment;
use crate::live::cluster::workloads::Managed;
use crate::live::cluster::{Client, Connection};

pub(crate) struct Kind<'a> {
    pub(crate) env: &'a Environment,
    /// Tells the user why a command takes longer.
    pub(crate) notify: fn(&str),
}

impl Kind<'_> {
    /// `doing` completes "kind cannot ...".
    fn run(&self, doing: &str, args: &[&str]) -> Result<String> {
        let output = self.env.command("kind").args(args).run(b"")?;
        match output.success {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Error::new(format!("kind cannot {doing}"))
                .quoting(output.stderr)
                .hint("fix the error that kind reports, and run the command again; it needs a running Docker, Podman or nerdctl")),
        }
    }

    /// As [`run`](Self::run), for the commands that would otherwise edit the user's kubeconfig.
    fn run_apart(&self, doing: &str, args: &[&str], config: Option<&str>) -> Result<()> {
        let dir = tempfile::tempdir().map_err(|cause| Error::io("make", "a temporary folder", &cause))?;
        let [kubeconfig, file] = ["kubeconfig", "kind.yaml"].map(|name| dir.path().join(name).display().to_string());
        let mut args = [args, &["--kubeconfig", &kubeconfig]].concat();
        if let Some(text) = config {
            std::fs::write(&file, text).map_err(|cause| Error::io("write", &file, &cause))?;
            args.extend(["--config", &file]);
        }
        self.run(doing, &args).map(drop)
    }

    pub(crate) fn list(&self) -> Result<Vec<String>> {
        Ok(self.run("list its clusters", &["get", "clusters"])?.split_whitespace().map(str::to_owned).collect())
    }

    pub(crate) fn has(&self, name: &str) -> Result<bool> {
        Ok(self.list()?.iter().any(|listed| listed == name))
    }

    pub(crate) fn create(&self, name: &str, settings: &Settings<'_>) -> Result<()> {
        if self.has(name)? {
            return Err(Error::new(format!("there is a kind cluster {name} already"))
                .hint(format!("use it with `--kind {name}`, choose another name, or run `gen kind delete {name}`")));
        }
        self.run_apart(
            &format!("create the cluster {name}"),
            &["create", "cluster", "--name", name],
            Some(&settings.text()),
        )
    }

    pub(crate) fn kubeconfig(&self, name: &str) -> Result<SecretString> {
        if !self.has(name)? {
            return Err(Error::new(format!("there is no kind cluster {name}"))
                .hint(format!("`gen kind list` lists the kind clusters, and `gen kind create {name}` makes it")));
        }
        self.run(&format!("print the kubeconfig of {name}"), &["get", "kubeconfig", "--name", name])
            .map(SecretString::from)
    }

    pub(crate) fn connect(&self, name: &str, timeout: Option<Duration>) -> Result<Client> {
        let connection = Connection { given: Some(self.kubeconfig(name)?), timeout, ..Connection::default() };
        Client::connect(&connection, self.env, self.notify)
    }

    /// Fails unless the cluster is known to manage no other. In any phase, one may own machines that nothing else would.
    pub(crate) fn require_idle(&self, name: &str, timeout: Option<Duration>) -> Result<()> {
        let managed = self.connect(name, timeout).and_then(|client| Managed::all(&client)).map_err(|cause| {
            Error::new(format!("cannot tell whether the kind cluster {name} still manages other clusters"))
                .caused_by(&cause)
                .hint("fix that error, and run the command again; or pass `--force` if you know that it manages none")
        })?;
        if managed.is_empty() {
            return Ok(());
        }
        let named = abridged(managed.iter().map(|cluster| format!("{} ({})", cluster.address(), cluster.phase())));
        let error = Error::new(format!(
            "the kind cluster {name} still manages other clusters, whose machines would be orphaned"
        ));
        Err(named.fold(error, Error::note).hint("move them out with `clusterctl move`, delete them, or pass `--force`"))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<()> {
        self.run_apart(&format!("delete the cluster {name}"), &["delete", "cluster", "--name", name], None)
    }
}
