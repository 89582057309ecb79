//! Plays the kubelet, since no pod runs here: every workload turns ready. For a Deployment of one of Flux's controllers
//! it starts the real program, with the Deployment's arguments and under its service account.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::api::Api;
use super::eventually;
use crate::sshd::free_port;

const CONTROLLERS: [&str; 3] = ["source-controller", "kustomize-controller", "helm-controller"];
const WORKLOADS: [(&str, &str); 6] = [
    ("/apis/apps/v1", "deployments"),
    ("/apis/apps/v1", "statefulsets"),
    ("/apis/apps/v1", "daemonsets"),
    ("/apis/batch/v1", "jobs"),
    ("/api/v1", "pods"),
    ("/api/v1", "persistentvolumeclaims"),
];
const TIME: &str = "2026-01-01T00:00:00Z";

pub(super) struct Kubelet {
    api: Api,
    dir: PathBuf,
    /// With `TOKEN` in the place of the token.
    kubeconfig: String,
    authorities: PathBuf,
    processes: Mutex<BTreeMap<String, Child>>,
}

impl Kubelet {
    /// The programs' files and logs go into `dir`.
    pub(super) fn start(api: &Api, dir: &Path, kubeconfig: String, authorities: &Path) -> Arc<Self> {
        let (dir, authorities) = (dir.to_owned(), authorities.to_owned());
        let kubelet = Arc::new(Self { api: api.clone(), dir, kubeconfig, authorities, processes: Mutex::default() });
        for resource in WORKLOADS {
            let kubelet = Arc::downgrade(&kubelet);
            api.watch(resource, move |path, object| {
                if let Some((kubelet, object)) = kubelet.upgrade().zip(object) {
                    kubelet.run_workload(path, object);
                }
            });
        }
        kubelet
    }

    fn run_workload(&self, path: &str, object: &Value) {
        let name = object["metadata"]["name"].as_str().unwrap();
        if CONTROLLERS.contains(&name) && !self.processes.lock().unwrap().contains_key(name) {
            self.run_controller(name, object);
        }
        let status = ready_status(object);
        if status.as_object().unwrap().iter().any(|(key, value)| object["status"][key] != *value) {
            // The object may be gone by now.
            let _ = self.api.patch(&format!("{path}/status"), &json!({"status": status}));
        }
    }

    fn run_controller(&self, name: &str, deployment: &Value) {
        let (namespace, pod) =
            (deployment["metadata"]["namespace"].as_str().unwrap(), &deployment["spec"]["template"]["spec"]);
        let account = pod["serviceAccountName"].as_str().unwrap();
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let issued = eventually(|| self.api.create(&path, &json!({"spec": {"expirationSeconds": 86400}})));
        let given = pod["containers"][0]["args"].as_array().unwrap().iter();
        let mut args: Vec<String> = given.map(|arg| arg.as_str().unwrap().to_owned()).collect();
        // The last of two flags counts. Every address is loopback, and the cases run side by side.
        let here =
            "--events-addr= --enable-leader-election=false --metrics-addr=0 --health-addr=127.0.0.1:0 --concurrent=32";
        args.extend(here.split(' ').map(str::to_owned));
        if name == "source-controller" {
            let (storage, address) = (self.dir.join("artifacts"), format!("127.0.0.1:{}", free_port()));
            fs::create_dir_all(&storage).unwrap();
            args.push(format!("--storage-path={}", storage.display()));
            args.extend(["--storage-addr", "--storage-adv-addr"].map(|flag| format!("{flag}={address}")));
        }
        self.spawn(Command::new(name).args(args), issued["status"]["token"].as_str().unwrap(), namespace);
    }

    /// Runs a program that talks to the API server with `token`, until the kubelet ends. `KUBECONFIG` is set for it.
    pub(super) fn spawn(&self, command: &mut Command, token: &str, namespace: &str) {
        let name = Path::new(command.get_program()).file_name().unwrap().display().to_string();
        let home = self.dir.join(&name);
        fs::create_dir_all(&home).unwrap();
        fs::write(home.join("kubeconfig"), self.kubeconfig.replace("TOKEN", token)).unwrap();
        let log = fs::File::create(home.join("log")).unwrap();
        command.env_clear().env("PATH", crate::support::path_with_peers()).env("RUNTIME_NAMESPACE", namespace);
        command.envs([("HOME", &home), ("TMPDIR", &home), ("KUBECONFIG", &home.join("kubeconfig"))]).current_dir(&home);
        command.env("SSL_CERT_FILE", &self.authorities);
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn();
        self.processes.lock().unwrap().insert(name, child.unwrap());
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        for (name, process) in self.processes.get_mut().unwrap() {
            let has_ended = process.try_wait().is_ok_and(|status| status.is_some());
            let _ = process.kill().and_then(|()| process.wait());
            if has_ended || std::thread::panicking() {
                let log = fs::read_to_string(self.dir.join(name).join("log")).unwrap();
                let lines: Vec<&str> = log.lines().collect();
                eprintln!("The end of the log of {name}:\n{}", lines[lines.len().saturating_sub(5)..].join("\n"));
            }
        }
    }
}

/// Jobs and pods run to their end, and fail if their image is `failing`.
fn ready_status(object: &Value) -> Value {
    let (generation, count) = (&object["metadata"]["generation"], &object["spec"]["replicas"]);
    let conditions = |kinds: &[(&str, &str)]| -> Value {
        let one = |(kind, reason): &(&str, &str)| json!({"type": kind, "status": "True", "reason": reason, "lastTransitionTime": TIME});
        kinds.iter().map(one).collect()
    };
    let fails = |pod: &Value| pod["containers"][0]["image"] == "failing";
    let is_started = !object["status"]["startTime"].is_null();
    match object["kind"].as_str().unwrap() {
        "Deployment" | "StatefulSet" if object["status"]["observedGeneration"] == *generation => json!({}),
        "Deployment" => json!({
            "observedGeneration": generation, "replicas": count, "updatedReplicas": count, "readyReplicas": count,
            "availableReplicas": count, "conditions": conditions(&[("Available", "Test"), ("Progressing", "NewReplicaSetAvailable")]),
        }),
        "StatefulSet" => json!({
            "observedGeneration": generation, "replicas": count, "updatedReplicas": count, "readyReplicas": count,
            "availableReplicas": count, "currentReplicas": count,
        }),
        "DaemonSet" => json!({"observedGeneration": generation}),
        "Job" | "Pod" if is_started => json!({}),
        "Job" if fails(&object["spec"]["template"]["spec"]) => {
            json!({"startTime": TIME, "failed": 1, "conditions": conditions(&[("FailureTarget", "Test"), ("Failed", "Test")])})
        }
        "Job" => json!({
            "startTime": TIME, "completionTime": TIME, "succeeded": 1,
            "conditions": conditions(&[("SuccessCriteriaMet", "Test"), ("Complete", "Test")]),
        }),
        "Pod" => json!({"startTime": TIME, "phase": if fails(&object["spec"]) { "Failed" } else { "Succeeded" }}),
        _ => json!({"phase": "Bound"}),
    }
}
