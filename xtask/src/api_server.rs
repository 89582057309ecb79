//! A real kube-apiserver with etcd, on loopback ports, for as long as this value lives. The tests share this file.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub(crate) struct ApiServer {
    peers: PathBuf,
    dir: tempfile::TempDir,
    pub(crate) port: u16,
    processes: Vec<Child>,
}

impl ApiServer {
    /// `flags` go to kube-apiserver.
    pub(crate) fn start(peers: &Path, flags: &[&str]) -> Result<Self> {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0"));
        let [port, client, peer] = listeners
            .map(|listener| listener.and_then(|listener| listener.local_addr()).map_or(0, |address| address.port()));
        let mut server = Self { peers: peers.to_owned(), dir: tempfile::tempdir()?, port, processes: Vec::new() };
        fs::write(server.dir.path().join("tokens"), "throwaway,admin,1,system:masters\nguest,guest,2\n")?;
        let key = Command::new("ssh-keygen")
            .args(["-q", "-t", "ecdsa", "-m", "PEM", "-N", "", "-f", "key"])
            .current_dir(&server.dir)
            .env("PATH", server.path())
            .status()?;
        ensure!(key.success(), "ssh-keygen failed");
        let etcd = format!("http://127.0.0.1:{client}");
        server.spawn("etcd", &format!("--data-dir=data --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls=http://127.0.0.1:{peer}"))?;
        let network = format!(
            "--etcd-servers={etcd} --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16"
        );
        let access = "--cert-dir=certs --token-auth-file=tokens --authorization-mode=RBAC --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=https://localhost";
        server.spawn("kube-apiserver", &format!("{network} {access} {}", flags.join(" ")))?;
        for _ in 0..240 {
            if server.kubectl().args(["get", "--raw=/readyz"]).output()?.status.success() {
                return Ok(server);
            }
            if server.processes.iter_mut().any(|process| process.try_wait().is_ok_and(|status| status.is_some())) {
                break;
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        bail!(
            "kube-apiserver did not become ready:\n{}",
            fs::read_to_string(server.dir.path().join("kube-apiserver.log"))?
        )
    }

    fn path(&self) -> String {
        format!("{}:{}", self.peers.display(), std::env::var("PATH").unwrap_or_default())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.peers.join(program));
        command.env_clear().env("HOME", self.dir.path()).current_dir(&self.dir).stdin(Stdio::null());
        command
    }

    fn spawn(&mut self, program: &str, args: &str) -> Result<()> {
        let log = fs::File::create(self.dir.path().join(format!("{program}.log")))?;
        let child = self.command(program).args(args.split_whitespace()).stdout(Stdio::null()).stderr(log).spawn()?;
        self.processes.push(child);
        Ok(())
    }

    /// A kubeconfig that leads to `port`. The token `throwaway` is the administrator's, and `guest` may do nothing.
    pub(crate) fn kubeconfig(&self, port: u16, token: &str) -> String {
        let authority = self.dir.path().join("certs/apiserver.crt");
        let cluster =
            serde_json::json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": authority});
        let config = serde_json::json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        config.to_string()
    }

    /// kubectl, as this server's administrator.
    pub(crate) fn kubectl(&self) -> Command {
        let mut command = self.command("kubectl");
        command
            .arg(format!("--server=https://127.0.0.1:{}", self.port))
            .args(["--token=throwaway", "--insecure-skip-tls-verify"]);
        command
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        for process in self.processes.iter_mut().rev() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
