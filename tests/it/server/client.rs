//! Applies objects to a real API server, as Flux does.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api_server::ApiServer;
use crate::support::peers;

/// Without these, no object changes the answer for another, and the server calls no webhook.
const NO_ADMISSION: &str = "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,\
    ValidatingAdmissionPolicy,ResourceQuota,LimitRanger,ServiceAccount,Priority,RuntimeClass,\
    PersistentVolumeClaimResize,DefaultTolerationSeconds";
/// Parts of the answers that depend on the cluster's addresses, ports and namespaces.
const OF_THE_CLUSTER: [&str; 5] = ["admin access", "allocate", "provided IP", "provided port", "not configured"];

#[derive(Deserialize, Serialize)]
pub(super) struct Answer {
    /// Empty if the server takes the object.
    pub(super) complaint: String,
    pub(super) warnings: String,
}

pub(super) struct Client {
    server: ApiServer,
    http: reqwest::blocking::Client,
    /// The resources and the schemas of each apiVersion.
    apis: HashMap<String, [Value; 2]>,
}

fn root(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    format!("/{}/{version}", if version.contains('/') { "apis" } else { "api" })
}

/// Flux moves a Secret's `stringData` into `data`, so that a key which leaves git leaves the cluster too.
fn as_flux_sends(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(texts)) = object.as_object_mut().unwrap().shift_remove("stringData") {
        // Flux fails on a value that is not base64, even if another replaces it.
        let is_readable = |old: &Value| old.as_str().is_none_or(|old| BASE64_STANDARD.decode(old).is_ok());
        for (key, text) in Vec::from_iter(texts.into_iter().filter(|(key, _)| is_readable(&object["data"][key]))) {
            object["data"][key] = json!(BASE64_STANDARD.encode(text.as_str().unwrap()));
        }
    }
    object
}

impl Client {
    pub(super) fn start(objects: &[Value]) -> Self {
        let server = ApiServer::start(&peers(), &["--allow-privileged", NO_ADMISSION]).unwrap();
        let http =
            reqwest::blocking::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
        let mut client = Self { server, http, apis: HashMap::new() };
        client.wait_for("/api/v1/namespaces/default", |namespace| namespace["kind"] == "Namespace");
        for root in objects.iter().map(root) {
            if !client.apis.contains_key(&root) {
                let api = [(root.clone(), "resources"), (format!("/openapi/v3{root}"), "components")]
                    .map(|(path, key)| client.wait_for(&path, |reply| !reply[key].is_null()));
                client.apis.insert(root, api);
            }
        }
        client
    }

    /// The reply and the warnings. `None` if the server drops the connection, as it does on a few malformed Jobs.
    fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Option<(Value, String)> {
        let request = self.http.request(method, format!("https://127.0.0.1:{}{path}", self.server.port));
        let request = match body {
            Some(body) => request.header("Content-Type", "application/apply-patch+yaml").body(body.to_string()),
            None => request,
        };
        let reply = request.bearer_auth("throwaway").send().ok()?;
        let warnings = reply.headers().get_all("Warning").iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        let warnings = warnings.collect();
        Some((reply.json().unwrap(), warnings))
    }

    fn wait_for(&self, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        for _ in 0..500 {
            let (reply, _) = self.send(Method::GET, path, None).unwrap();
            if is_ready(&reply) {
                return reply;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        panic!("{path} did not become ready: {:?}", self.send(Method::GET, path, None));
    }

    pub(super) fn schemas(&self, object: &Value) -> &Value {
        &self.apis[&root(object)][1]["components"]["schemas"]
    }

    fn resource(&self, object: &Value) -> &Value {
        let all = self.apis[&root(object)][0]["resources"].as_array().unwrap();
        all.iter().find(|one| one["kind"] == object["kind"] && !one["name"].as_str().unwrap().contains('/')).unwrap()
    }

    pub(super) fn is_namespaced(&self, object: &Value) -> bool {
        self.resource(object)["namespaced"] == true
    }

    fn path(&self, object: &Value) -> String {
        let namespace = if self.is_namespaced(object) { "/namespaces/default" } else { "" };
        let [plural, name] =
            [&self.resource(object)["name"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
        format!("{}{namespace}/{plural}/{name}", root(object))
    }

    /// `None` if the answer depends on the cluster.
    fn apply(&self, object: &Value, suffix: &str) -> Option<Answer> {
        let (reply, warnings) = self.send(
            Method::PATCH,
            &format!("{}{suffix}force=true&fieldManager=flux", self.path(object)),
            Some(&as_flux_sends(object)),
        )?;
        let complaint = if reply["kind"] == "Status" { reply["message"].as_str().unwrap() } else { "" };
        (!OF_THE_CLUSTER.iter().any(|part| complaint.contains(part)))
            .then(|| Answer { complaint: complaint.to_owned(), warnings })
    }

    pub(super) fn dry_run(&self, object: &Value) -> Option<Answer> {
        let answer = self.apply(object, "?dryRun=All&")?;
        // A dry run takes any node port. Only the apply that follows it looks at the cluster's range.
        if answer.complaint.is_empty() && object.to_string().contains("odePort\":") {
            let mut copy = object.clone();
            copy["metadata"]["name"] = json!(format!("{}-real", object["metadata"]["name"].as_str().unwrap()));
            self.apply(&copy, "?")?;
        }
        Some(answer)
    }

    /// Stores an object, in the state that it soon has in a cluster. Says whether the server took it.
    pub(super) fn create(&self, object: &Value) -> bool {
        let is_stored = self.apply(object, "?").is_some_and(|answer| answer.complaint.is_empty());
        match object["kind"].as_str().unwrap() {
            "CustomResourceDefinition" if is_stored => {
                self.wait_for(&self.path(object), |crd| crd["status"].to_string().contains("InitialNamesAccepted"));
            }
            "PersistentVolumeClaim" if is_stored => {
                let mut bound = object.clone();
                bound["status"] = json!({"phase": "Bound", "capacity": {"storage": object["spec"]["resources"]["requests"]["storage"]}});
                assert_eq!(self.apply(&bound, "/status?").unwrap().complaint, "");
            }
            _ => {}
        }
        is_stored
    }
}
