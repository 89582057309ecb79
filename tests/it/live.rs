//! The commands that talk to a cluster, on a real API server. No controller runs there; a test plays one where it must.

mod apply;
mod connection;
mod drift;
mod node_keys;
mod rollback;
mod schemas;
mod ssh;
mod status;

use std::ops::Deref;
use std::path::Path;

use serde_json::{Value, json};

use crate::api_server::ApiServer;
use crate::support::*;

pub(crate) const KUBECONFIG: &str = "../home/.kube/config";
const CANARY: &str = "canary-value";

/// A sandbox whose default kubeconfig leads to a server of its own.
pub(crate) struct Live {
    pub(crate) sandbox: Sandbox,
    pub(crate) server: ApiServer,
}

impl Deref for Live {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Live {
    pub(crate) fn new(sandbox: Sandbox) -> Self {
        let server = ApiServer::start(&peers(), &[]).unwrap();
        sandbox.write(KUBECONFIG, server.kubeconfig(server.port, "throwaway"));
        Self { sandbox, server }
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, args: &str) -> String {
        self.run(&format!("kubectl {args}")).ok()
    }

    #[track_caller]
    pub(crate) fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} --output json --show-managed-fields"))).unwrap()
    }

    #[track_caller]
    pub(crate) fn create(&self, manifests: &str) {
        self.feed("kubectl apply --server-side --force-conflicts -f -", manifests).ok();
    }

    #[track_caller]
    pub(crate) fn set_status(&self, what: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        self.feed(&format!("kubectl patch {what} --subresource status --type merge --patch-file /dev/stdin"), &patch)
            .ok();
    }

    /// Adds the CRDs of some kinds: their makers' own where copies lie beside the checkout, or else ones that take anything.
    pub(crate) fn define(&self, kinds: &[(&str, &str)]) {
        for (api_version, kind) in kinds {
            let ((group, version), plural) =
                (api_version.split_once('/').unwrap(), format!("{}s", kind.to_lowercase()));
            let real = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../shared/data/crds/{group}_{plural}.yaml"));
            let version = json!({
                "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            });
            let minimal = json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
                "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
            });
            self.create(&std::fs::read_to_string(real).unwrap_or(minimal.to_string()));
        }
        // This fails at once while a CRD has no status yet.
        assert!((0..50).any(|_| self.run("kubectl wait --for condition=Established crd --all").status == Some(0)));
    }

    /// Applies the cluster `prod` as Flux would.
    #[track_caller]
    pub(crate) fn reconcile(&self) {
        let objects = self.run("gen build --cluster prod --decrypt").ok();
        self.feed("kubectl apply --server-side --force-conflicts --field-manager kustomize-controller -f -", &objects)
            .ok();
    }

    /// Changes whenever any object that `gen apply` sends does.
    fn versions(&self) -> String {
        let kinds = "namespaces,crds,secrets,clusterroles,clusterrolebindings,serviceaccounts,services,deployments,networkpolicies";
        self.kubectl(&format!("get {kinds} --all-namespaces --output jsonpath={{.items[*].metadata.resourceVersion}}"))
    }
}

fn ready(is_ready: bool, message: &str) -> Value {
    let status = if is_ready { "True" } else { "False" };
    json!([{"type": "Ready", "status": status, "reason": "Test", "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"}])
}
