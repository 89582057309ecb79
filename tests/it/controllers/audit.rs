//! What Flux sent to the API server, from its audit log. A live object would have the server's defaults too.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

pub(super) const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  resources:
  - {group: '', resources: [events]}
  - {group: source.toolkit.fluxcd.io, resources: ['*/status']}
  - {group: kustomize.toolkit.fluxcd.io, resources: ['*/status']}
  - {group: helm.toolkit.fluxcd.io, resources: ['*/status']}
- {level: Request, verbs: [create, update, patch]}
";

pub(super) struct AuditLog {
    file: File,
    /// The start of a line that is still being written.
    unfinished: Vec<u8>,
    /// By the path of each object.
    applied: BTreeMap<String, Value>,
}

impl AuditLog {
    pub(super) fn open(file: &Path) -> Self {
        Self { file: File::open(file).unwrap(), unfinished: Vec::new(), applied: BTreeMap::new() }
    }

    /// The last that Flux applied of each object, by its path.
    pub(super) fn applied(&mut self) -> &BTreeMap<String, Value> {
        self.file.read_to_end(&mut self.unfinished).unwrap();
        let end = memchr::memrchr(b'\n', &self.unfinished).map_or(0, |position| position + 1);
        let events = serde_json::Deserializer::from_slice(&self.unfinished[..end]).into_iter::<Value>();
        self.applied.extend(events.filter_map(|event| applied_object(&event.unwrap())));
        self.unfinished.drain(..end);
        &self.applied
    }
}

fn applied_object(event: &Value) -> Option<(String, Value)> {
    let (object, agent) = (&event["requestObject"], event["userAgent"].as_str()?);
    let (kind, name) = (object["kind"].as_str()?, object["metadata"]["name"].as_str()?);
    let uri = event["requestURI"].as_str()?;
    let is_helm = agent.starts_with("helm-controller") || uri.contains("fieldManager=helm-controller");
    let is_bookkeeping = is_helm && (kind == "HelmChart" || name.starts_with("sh.helm.release."));
    let is_applied = (is_helm || agent.starts_with("kustomize-controller"))
        && !uri.contains("dryRun=")
        && event["responseStatus"]["code"].as_u64()? < 300;
    let path = uri.split('?').next()?;
    let path = if event["verb"] == "create" { format!("{path}/{name}") } else { path.to_owned() };
    (is_applied && !is_bookkeeping).then(|| (path, object.clone()))
}
