//! An operator's clone, the git server that it pushes to, and a cluster that pulls from there.

use std::ops::Deref;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::cluster::Cluster;
use super::tls;
use crate::http::Server;
use crate::live::KUBECONFIG;
use crate::sshd::Sshd;
use crate::support::*;

pub(super) const TOKEN: &str = "throwaway-token";
const REMOTE: &str = "../node/fleet.git";

pub(super) enum GitServer {
    Https { url: String, _server: Server },
    Ssh(Sshd),
}

pub(super) struct Fleet {
    pub(super) cluster: Cluster,
    pub(super) git_server: GitServer,
    pub(super) sandbox: Sandbox,
}

impl Deref for Fleet {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fleet {
    /// The server asks for [`TOKEN`].
    pub(super) fn over_https() -> Self {
        let sandbox = Sandbox::new();
        let server = crate::git_server::serve(&sandbox.path("").with_file_name("node"), Some(&format!("git:{TOKEN}")));
        let url = tls::terminate(&sandbox, &server.url);
        Self::new(sandbox, GitServer::Https { url, _server: server })
    }

    /// The server takes the keys in `../node/user.pub`.
    pub(super) fn over_ssh() -> Self {
        let sandbox = Sandbox::new();
        let sshd = Sshd::start(&sandbox);
        sandbox.script(
            "../node/bin/git-upload-pack",
            &format!("PATH='{}' exec git upload-pack \"$@\"", path_with_peers()),
        );
        sandbox.write("../home/.ssh/known_hosts", sshd.known_host(&sandbox));
        Self::new(sandbox, GitServer::Ssh(sshd))
    }

    fn new(sandbox: Sandbox, git_server: GitServer) -> Self {
        let fleet = Self { cluster: Cluster::start(&sandbox.path(tls::CERTIFICATE)), git_server, sandbox };
        fleet.write(KUBECONFIG, fleet.cluster.kubeconfig());
        fleet.git(&format!("init --bare --initial-branch main {REMOTE}"));
        fleet.git("init --initial-branch main");
        // Only Flux goes through the server.
        fleet.git(&format!("remote add origin {}", fleet.path(REMOTE).display()));
        fleet
    }

    /// The URL that Flux pulls from.
    pub(super) fn url(&self) -> String {
        match &self.git_server {
            GitServer::Https { url, .. } => format!("{url}/fleet.git"),
            GitServer::Ssh(sshd) => {
                format!("ssh://node@127.0.0.1:{}{}", sshd.port, self.path(REMOTE).canonicalize().unwrap().display())
            }
        }
    }

    /// Commits the cluster `prod`, and gives the server its credential.
    pub(super) fn bootstrap(&self, flags: &str) {
        let command = format!("gen bootstrap --repo . --cluster prod --url {} {flags}", self.url());
        match self.git_server {
            GitServer::Https { .. } => drop(self.feed(&format!("{command} --token-stdin"), TOKEN).ok()),
            GitServer::Ssh(_) => {
                self.run(&command).ok();
                self.write("../node/user.pub", self.deploy_key());
            }
        }
        if let Some(file) = components() {
            self.run(&format!("gen flux upgrade --from '{file}'")).ok();
        }
    }

    /// A running cluster with a Secret and two node keys.
    pub(super) fn running(self, sops_type: &str) -> Self {
        self.bootstrap(&format!("--sops-type {sops_type} --node-keys cosmos/hub=2"));
        self.feed("gen secret set cosmos/db password", "first-value").ok();
        self.push();
        assert!(self.run("gen apply").ok().ends_with("Flux is ready.\n"));
        self.assert_healthy();
        self
    }

    pub(super) fn deploy_key(&self) -> String {
        format!("{}\n", self.yaml("gen.lock")["clusters"]["prod"]["git"]["deployKey"].as_str().unwrap())
    }

    pub(super) fn push(&self) {
        self.git("push --set-upstream origin main");
    }

    /// As the merge of a pull request does.
    pub(super) fn merge(&self, branch: &str) {
        self.git("switch main");
        self.git(&format!("merge --no-ff --no-edit {branch}"));
        self.push();
    }

    /// Flux reconciles all that it has, and has never failed.
    #[track_caller]
    pub(super) fn assert_reconciles(&self) {
        let outcomes = self.cluster.settle("");
        assert!(outcomes.values().all(|outcome| outcome.state == "Ready"), "{outcomes:#?}");
        assert_eq!(self.cluster.failures(), [""; 0]);
    }

    /// Also, the cluster is as the checkout says, and gen agrees.
    #[track_caller]
    pub(super) fn assert_healthy(&self) {
        self.assert_reconciles();
        for command in ["check --strict", "status", "drift", "key verify"] {
            self.run(&format!("gen {command}")).ok();
        }
    }

    /// A value of a live Secret, which is named as `NAMESPACE/NAME`.
    pub(super) fn secret(&self, name: &str, key: &str) -> String {
        let value = &self.live("secrets", name).unwrap()["data"][key];
        String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
    }

    pub(super) fn live(&self, plural: &str, name: &str) -> Result<Value, String> {
        let (namespace, name) = name.split_once('/').unwrap();
        self.cluster.api.get(&format!("/api/v1/namespaces/{namespace}/{plural}/{name}"))
    }

    /// The IDs of the keys in the live ConfigMaps `cosmos/hub-N`, as CometBFT computes them.
    pub(super) fn live_node_ids(&self) -> Vec<String> {
        let maps = (0..).map_while(|number| self.live("configmaps", &format!("cosmos/hub-{number}")).ok());
        maps.map(|map| node_id(&map)).collect()
    }

    /// Those of `gen.lock`, retired ones too.
    pub(super) fn locked_node_ids(&self) -> Vec<String> {
        let lock = self.yaml("gen.lock");
        let ids = lock["clusters"]["prod"]["nodeKeys"].as_object().unwrap().values();
        ids.map(|id| id.as_str().unwrap().to_owned()).collect()
    }
}

pub(super) fn node_id(config_map: &Value) -> String {
    let file: Value = serde_json::from_str(config_map["data"]["node_key.json"].as_str().unwrap()).unwrap();
    let pair = BASE64_STANDARD.decode(file["priv_key"]["value"].as_str().unwrap()).unwrap();
    hex::encode(&Sha256::digest(&pair[32..])[..20])
}

/// The manifests that go with the controllers, unless those are of the built-in version.
pub(super) fn components() -> Option<String> {
    std::env::var("GEN_TEST_FLUX_COMPONENTS").ok()
}
