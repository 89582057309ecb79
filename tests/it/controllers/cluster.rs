//! A cluster without nodes in which Flux can run: an API server, Kubernetes' own controllers, and a kubelet's stand-in.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::api::Api;
use super::audit::{self, AuditLog};
use super::eventually;
use super::kubelet::Kubelet;
use crate::api_server::ApiServer;
use crate::support::peers;

const SOURCES: &str = "/apis/source.toolkit.fluxcd.io/v1";
const FLUX_RESOURCES: [(&str, &str); 6] = [
    (SOURCES, "gitrepositories"),
    (SOURCES, "ocirepositories"),
    (SOURCES, "helmrepositories"),
    (SOURCES, "helmcharts"),
    ("/apis/kustomize.toolkit.fluxcd.io/v1", "kustomizations"),
    ("/apis/helm.toolkit.fluxcd.io/v2", "helmreleases"),
];

pub(super) struct Cluster {
    // Fields end in this order.
    _kubelet: Arc<Kubelet>,
    server: ApiServer,
    pub(super) api: Api,
    audit: Mutex<AuditLog>,
    /// Flux's objects as they are now, by their paths.
    flux_objects: Arc<Mutex<BTreeMap<String, Value>>>,
    requests: AtomicUsize,
    _dir: tempfile::TempDir,
}

/// How one of Flux's objects has ended up.
#[derive(Debug, PartialEq)]
pub(super) struct Outcome {
    /// `Ready`, `Suspended`, or the reason of its failure.
    pub(super) state: String,
    pub(super) message: String,
}

impl Cluster {
    /// Its controllers trust the certificates in `authorities`.
    pub(super) fn start(authorities: &Path) -> Self {
        assert!(std::env::var_os("GEN_TEST_OWN_NETWORK").is_some(), "run this test with `cargo xtask flux-test`");
        let dir = tempfile::tempdir().unwrap();
        let (policy, log) = (dir.path().join("policy"), dir.path().join("audit"));
        std::fs::write(&policy, audit::POLICY).unwrap();
        let (with_policy, with_log) =
            (format!("--audit-policy-file={}", policy.display()), format!("--audit-log-path={}", log.display()));
        let server = ApiServer::start(&peers(), &[&with_policy, &with_log, "--audit-log-maxsize=4000"]).unwrap();
        let api = Api::new(server.port);
        let kubelet = Kubelet::start(&api, dir.path(), server.kubeconfig(server.port, "TOKEN"), authorities);
        let mut manager = Command::new(peers().join("kube-controller-manager"));
        manager.args(["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]);
        manager.arg("--controllers=namespace,garbagecollector,serviceaccount,clusterrole-aggregation,pvc-protection");
        kubelet.spawn(&mut manager, "throwaway", "kube-system");
        let flux_objects = Arc::new(Mutex::new(BTreeMap::new()));
        for resource in FLUX_RESOURCES {
            let objects = flux_objects.clone();
            api.watch(resource, move |path, object| {
                match object {
                    Some(object) => objects.lock().unwrap().insert(path.to_owned(), object.clone()),
                    None => objects.lock().unwrap().remove(path),
                };
            });
        }
        let audit = Mutex::new(AuditLog::open(&log));
        Self { _kubelet: kubelet, server, api, audit, flux_objects, requests: AtomicUsize::new(0), _dir: dir }
    }

    /// The administrator's.
    pub(super) fn kubeconfig(&self) -> String {
        self.server.kubeconfig(self.server.port, "throwaway")
    }

    /// The last that Flux applied of each object whose path has `part`, by that path.
    pub(super) fn applied(&self, part: &str) -> BTreeMap<String, Value> {
        let mut audit = self.audit.lock().unwrap();
        let own = audit.applied().iter().filter(|(path, _)| path.contains(part));
        own.map(|(path, object)| (path.clone(), object.clone())).collect()
    }

    /// Every failure that a controller of Flux's has ever reported here.
    pub(super) fn failures(&self) -> Vec<String> {
        let events = self.api.get("/api/v1/events?fieldSelector=type=Warning").unwrap();
        let is_fluxs = |event: &&Value| event["involvedObject"]["apiVersion"].to_string().contains("fluxcd.io");
        let line = |event: &Value| format!("{}: {}", event["involvedObject"]["name"], event["message"]);
        events["items"].as_array().unwrap().iter().filter(is_fluxs).map(line).collect()
    }

    /// Has Flux reconcile each of its objects whose path has `part`, again and again until that changes nothing.
    /// The keys are such as `Kustomization flux-system/apps`.
    pub(super) fn settle(&self, part: &str) -> BTreeMap<String, Outcome> {
        let progress = |objects: &[Value]| -> Vec<Value> {
            let of = |object: &Value| {
                let status = &object["status"];
                let revisions =
                    [&status["artifact"]["digest"], &status["lastAttemptedRevision"], &status["history"][0]["version"]];
                json!([object["metadata"]["uid"], object["metadata"]["generation"], outcome(object).state, revisions])
            };
            objects.iter().map(of).collect()
        };
        let mut before = self.round(part);
        for _ in 0..20 {
            let after = self.round(part);
            if progress(&before) == progress(&after) {
                return after.iter().map(|object| (crate::agreement::name(object), outcome(object))).collect();
            }
            before = after;
        }
        panic!("Flux does not come to rest: {:#?}", before.iter().map(outcome).collect::<Vec<_>>());
    }

    /// What has found its dependency or its source in the middle of a reconciliation gets another turn, for as long as that helps.
    fn round(&self, part: &str) -> Vec<Value> {
        let waits = |object: &Value| {
            ["DependencyNotReady", "ArtifactFailed", "SourceNotReady"].contains(&outcome(object).state.as_str())
        };
        let (mut objects, mut waiting) = (self.reconcile(part, &|_| true), usize::MAX);
        loop {
            let uids: Vec<Value> =
                objects.iter().filter(|object| waits(object)).map(|object| object["metadata"]["uid"].clone()).collect();
            if uids.is_empty() || uids.len() >= std::mem::replace(&mut waiting, uids.len()) {
                return objects;
            }
            objects = self.reconcile(part, &|object| uids.contains(&object["metadata"]["uid"]));
        }
    }

    /// One reconciliation of each that is due, and of those that appear on the way.
    fn reconcile(&self, part: &str, is_due: &dyn Fn(&Value) -> bool) -> Vec<Value> {
        const REQUEST: &str = "reconcile.fluxcd.io/requestedAt";
        let request = json!(self.requests.fetch_add(1, Ordering::Relaxed).to_string());
        eventually(|| {
            let all = self.flux_objects.lock().unwrap();
            let own: Vec<_> = all
                .iter()
                .filter(|(path, _)| path.contains(part))
                .map(|(path, object)| (path.clone(), object.clone()))
                .collect();
            drop(all);
            let due = || own.iter().filter(|(_, object)| is_due(object));
            for (path, _) in due().filter(|(_, object)| object["metadata"]["annotations"][REQUEST] != request) {
                // It may be gone by now.
                let _ = self.api.patch(path, &json!({"metadata": {"annotations": {REQUEST: request}}}));
            }
            match due().find(|(_, object)| !has_handled(object, &request)) {
                _ if own.is_empty() => Err(format!("Flux has no objects in {part}")),
                Some((path, object)) => Err(format!("{path} is still being reconciled: {}", object["status"])),
                None => Ok(own.iter().map(|(_, object)| object.clone()).collect()),
            }
        })
    }
}

fn ready_condition(object: &Value) -> &Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

fn has_handled(object: &Value, request: &Value) -> bool {
    let is_done = object["status"]["lastHandledReconcileAt"] == *request
        && ["True", "False"].iter().any(|status| ready_condition(object)["status"] == *status);
    object["metadata"]["deletionTimestamp"].is_null() && (is_done || object["spec"]["suspend"] == true)
}

fn outcome(object: &Value) -> Outcome {
    let condition = ready_condition(object);
    let state = match condition["reason"].as_str() {
        _ if object["spec"]["suspend"] == true => "Suspended",
        _ if condition["status"] == "True" => "Ready",
        reason => reason.unwrap_or_default(),
    };
    Outcome { state: state.to_owned(), message: condition["message"].as_str().unwrap_or_default().to_owned() }
}
