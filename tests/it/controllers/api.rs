//! The administrator's client of a test's API server. It is much quicker than a run of kubectl for each request.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    url: String,
}

impl Api {
    pub(super) fn new(port: u16) -> Self {
        let client = Client::builder().danger_accept_invalid_certs(true).no_proxy().timeout(None).build().unwrap();
        Self { client, url: format!("https://127.0.0.1:{port}") }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth("throwaway")
    }

    /// The error is the server's answer.
    fn send(request: RequestBuilder) -> Result<Value, String> {
        let response = request.send().map_err(|cause| cause.to_string())?;
        match response.status().is_success() {
            true => response.json().map_err(|cause| cause.to_string()),
            false => Err(response.text().unwrap_or_default()),
        }
    }

    pub(super) fn get(&self, path: &str) -> Result<Value, String> {
        Self::send(self.request(Method::GET, path))
    }

    pub(super) fn create(&self, path: &str, object: &Value) -> Result<Value, String> {
        Self::send(self.request(Method::POST, path).json(object))
    }

    /// Its field manager is none that Flux takes over.
    pub(super) fn patch(&self, path: &str, patch: &Value) -> Result<Value, String> {
        let request = self.request(Method::PATCH, &format!("{path}?fieldManager=test"));
        Self::send(request.header("Content-Type", "application/merge-patch+json").body(patch.to_string()))
    }

    /// Calls `seen` with the path and each new state of every object of a resource, until the server ends. `None` is a
    /// deletion. The resource need not exist yet.
    pub(super) fn watch(
        &self,
        (prefix, plural): (&'static str, &'static str),
        mut seen: impl FnMut(&str, Option<&Value>) + Send + 'static,
    ) {
        let api = self.clone();
        std::thread::spawn(move || {
            let path = format!("{prefix}/{plural}?watch=true&resourceVersion=0&timeoutSeconds=86400");
            while let Ok(response) = api.request(Method::GET, &path).send() {
                for line in BufReader::new(response).lines().map_while(Result::ok) {
                    let event: Value = serde_json::from_str(&line).unwrap_or_default();
                    let object = &event["object"];
                    if let [Some(namespace), Some(name)] =
                        ["namespace", "name"].map(|key| object["metadata"][key].as_str())
                    {
                        let path = format!("{prefix}/namespaces/{namespace}/{plural}/{name}");
                        seen(&path, (event["type"] != "DELETED").then_some(object));
                    }
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        });
    }
}
