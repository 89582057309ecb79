//! A stand-in for VMware Cloud Director with CSE. A test sets its fields to make it misbehave.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http::{Answer, Request, Server};

pub(crate) const TOKEN: &str = "canary-token+/";
pub(crate) const KUBECONFIG: &str = "kind: Config\nusers: [<admin>]\n";
/// Every link names another host, as those of a site behind a load balancer do.
const PUBLIC: &str = "http://127.0.0.1:1";

#[derive(Default)]
pub(crate) struct Site {
    /// Each with the number that is its ETag.
    pub(super) entities: BTreeMap<String, (Value, u32)>,
    /// The states that the next reads find a cluster in. The last one stays.
    pub(super) states: Vec<&'static str>,
    /// CSE is down, so a new record is not resolved, and the task that made it stays open.
    pub(super) is_cse_down: bool,
    /// The status in which tasks end, unless it is `success`.
    pub(super) task_end: Option<&'static str>,
    /// So many writes find that another writer was faster.
    pub(super) conflicts: u32,
    /// So many requests find the site busy.
    pub(super) busy: u32,
    /// It has CSE 4.1.0, and not 4.2.
    pub(super) is_old: bool,
    /// A cluster that is marked for deletion stays; with `Some(true)`, reading it is forbidden.
    pub(super) stuck: Option<bool>,
    pub(super) writes: Vec<Value>,
    pub(super) logins: u32,
    /// An access token lasts for four requests.
    uses: u32,
    /// The owner, the result, and how often each was read.
    tasks: Vec<(String, String, u32)>,
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer::new(status, json!({"minorErrorCode": "ERROR", "message": message}).to_string())
}

/// One item a page. An odd page links to the next, and an even one leaves that to the counts.
fn page(request: &Request, values: Vec<Value>) -> Answer {
    let number: usize = request.query.get("page").map_or(1, |page| page.parse().unwrap());
    let own: Vec<&Value> = values.iter().skip(number - 1).take(1).collect();
    let answer = Answer::new(
        200,
        json!({"resultTotal": values.len(), "page": number, "pageSize": 1, "values": own}).to_string(),
    );
    let next = format!(
        "<{PUBLIC}{}?filter={}&page={}>;rel=\"lastPage nextPage\"",
        request.path,
        request.query["filter"],
        number + 1
    );
    if number < values.len() && number % 2 == 1 { answer.header("Link", &next) } else { answer }
}

impl Site {
    pub(crate) fn start() -> (Arc<Mutex<Self>>, Server) {
        let site = Arc::new(Mutex::new(Self::default()));
        (site.clone(), Server::start(move |request| site.lock().unwrap().answer(request)))
    }

    pub(super) fn add(&mut self, mut entity: Value, org: &str) -> String {
        let id = format!("urn:vcloud:entity:vmware:capvcdCluster:{}", self.entities.len());
        (entity["id"], entity["state"], entity["org"]) =
            (json!(id), json!("RESOLVED"), json!({"name": org, "id": "urn:vcloud:org:7"}));
        self.entities.insert(id.clone(), (entity, 1));
        id
    }

    pub(super) fn last(&mut self) -> &mut Value {
        &mut self.entities.values_mut().next_back().unwrap().0["entity"]
    }

    fn task(&mut self, owner: &str, result: String) -> Answer {
        self.tasks.push((owner.to_owned(), result, 0));
        Answer::new(202, "").header("Location", &format!("{PUBLIC}/api/task/{}", self.tasks.len() - 1))
    }

    fn answer(&mut self, request: &Request) -> Answer {
        if let Some(left) = self.busy.checked_sub(1) {
            self.busy = left;
            return refusal(503, "busy");
        }
        if request.path.starts_with("/oauth/") {
            let form: BTreeMap<String, String> =
                url::form_urlencoded::parse(request.body.as_bytes()).into_owned().collect();
            if request.path != "/oauth/tenant/acme/token"
                || form["refresh_token"] != TOKEN
                || form["grant_type"] != "refresh_token"
            {
                return refusal(400, &format!("invalid grant {} in {}", form["refresh_token"], request.body));
            }
            (self.logins, self.uses) = (self.logins + 1, 0);
            return Answer::new(
                200,
                json!({"access_token": format!("canary-access-{}", self.logins), "expires_in": 9}).to_string(),
            );
        }
        self.uses += 1;
        if self.uses > 4 || request.headers["authorization"] != format!("Bearer canary-access-{}", self.logins) {
            return refusal(401, "expired");
        }
        match (request.path.strip_prefix("/cloudapi/1.0.0/"), request.headers["accept"].as_str()) {
            (Some(path), "application/json;version=37.0") => {
                self.answer_json(request, &path.split('/').collect::<Vec<_>>())
            }
            (None, "application/*+xml;version=37.0") => self.answer_xml(request),
            _ => refusal(406, "not acceptable"),
        }
    }

    fn answer_xml(&mut self, request: &Request) -> Answer {
        let Some(number) = request.path.strip_prefix("/api/task/") else {
            assert_eq!((request.path.as_str(), request.query["type"].as_str()), ("/api/query", "vAppTemplate"));
            let ovas = [("cv29", "kube-v29"), ("cv30", "kube-v30"), ("elsewhere", "kube-v28b"), ("misc", "a &amp; b")];
            let own = ovas.chunks(3).nth(request.query["page"].parse::<usize>().unwrap() - 1).unwrap();
            let records: String = own
                .iter()
                .map(|(catalog, name)| format!("<VAppTemplateRecord catalogName='{catalog}' name='{name}'/>"))
                .collect();
            return Answer::new(
                200,
                format!("<QueryResultRecords xmlns='urn:vcloud' total='4'><Link/>{records}</QueryResultRecords>"),
            );
        };
        let (owner, result, reads) = &mut self.tasks[number.parse::<usize>().unwrap()];
        *reads += 1;
        let is_unresolved = self.entities.get(owner).is_some_and(|(entity, _)| entity["state"] == "PRE_CREATED");
        let status = if is_unresolved { "running" } else { "success" };
        let (status, owner) =
            if *reads == 1 { ("queued", "null") } else { (self.task_end.unwrap_or(status), &**owner) };
        let owned = if self.is_old || *reads == 1 { String::new() } else { format!("<Owner id='{owner}'/>") };
        let result = format!("<Result><ResultContent>{}</ResultContent></Result>", result.replace('<', "&lt;"));
        let task = format!(
            "<Task xmlns='urn:vcloud' status='{status}' operation='(a) on edge({owner})'>{owned}<Error message='no quota for {TOKEN}'/>{result}</Task>"
        );
        Answer::new(200, task)
    }

    fn answer_json(&mut self, request: &Request, path: &[&str]) -> Answer {
        let version = if self.is_old { "1.2.0" } else { "1.3.0" };
        match (request.method.as_str(), path) {
            ("GET", ["orgs"]) => page(request, vec![json!({"name": "acme", "id": "urn:vcloud:org:7"})]),
            ("GET", ["entityTypes", ""]) => {
                let is_known =
                    request.query["filter"] == format!("vendor==vmware;nss==capvcdCluster;version=={version}");
                page(request, is_known.then(|| json!({})).into_iter().collect())
            }
            ("GET", ["entities", "types", "vmware", "VCDKEConfig", "1.1.0"]) => {
                let health = json!({"maxUnhealthyNodes": 50.0, "nodeStartupTimeout": "600", "nodeNotReadyTimeout": "111s", "nodeUnknownTimeout": "222"});
                let profile = json!({"containerRegistryUrl": "registry.example.com", "K8Config": {"certificateAuthorities": ["CA"], "mhc": health}});
                page(request, vec![json!({"entity": {"profiles": [profile]}})])
            }
            ("GET", ["entities", "types", "vmware", "capvcdCluster", asked]) if *asked == version => {
                let named = self.entities.values().filter(|(entity, _)| {
                    request.query["filter"] == format!("name=={}", entity["name"].as_str().unwrap())
                });
                page(request, named.map(|(entity, _)| entity.clone()).collect())
            }
            ("POST", ["entityTypes", kind]) if *kind == format!("urn:vcloud:type:vmware:capvcdCluster:{version}") => {
                assert_eq!(
                    [
                        &request.headers["x-vmware-vcloud-tenant-context"],
                        &request.headers["x-vmware-vcloud-auth-context"]
                    ],
                    ["7", "acme"]
                );
                let mut entity: Value = serde_json::from_str(&request.body).unwrap();
                self.writes.push(entity.clone());
                entity["entity"]["spec"]["vcdKe"].as_object_mut().unwrap().remove("secure");
                let id = self.add(entity, "acme");
                self.entities.get_mut(&id).unwrap().0["state"] = json!("PRE_CREATED");
                self.task(&id, String::new())
            }
            (_, ["entities", id, ..]) if !self.entities.contains_key(*id) => refusal(403, "forbidden"),
            ("GET", ["entities", id]) => self.read(id),
            ("PUT", ["entities", id]) => self.write(id, request),
            (
                "POST",
                [
                    "entities",
                    id,
                    "behaviors",
                    "urn:vcloud:behavior-interface:getFullEntity:cse:capvcd:1.0.0",
                    "invocations",
                ],
            ) => self.task(
                id,
                json!({"entity": {"status": {"capvcd": {"private": {"kubeConfig": KUBECONFIG}}}}}).to_string(),
            ),
            _ => refusal(404, "no such path"),
        }
    }

    fn read(&mut self, id: &str) -> Answer {
        let (entity, etag) = self.entities.get_mut(id).unwrap();
        if entity["entity"]["spec"]["vcdKe"]["markForDelete"] == true && self.stuck != Some(false) {
            self.entities.retain(|other, _| other != id || self.stuck.is_some());
            return refusal(403, "forbidden");
        }
        if self.is_cse_down {
            return Answer::new(200, entity.to_string()).header("ETag", &format!("\"{etag}\""));
        }
        entity["state"] = json!("RESOLVED");
        let state =
            if self.states.len() > 1 { self.states.remove(0) } else { self.states.first().unwrap_or(&"provisioned") };
        let status = &mut entity["entity"]["status"]["vcdKe"];
        (status["state"], status["vcdKeVersion"]) =
            (json!(state), json!(if self.is_old { "4.1.0.123" } else { "4.2.1-build" }));
        status["errorSet"] = json!([{"name": "ScriptError", "occurredAt": "2026-01-02", "additionalDetails": {"Detailed Error": format!("bad {TOKEN}")}}]);
        status["eventSet"] = json!([{"name": state, "occurredAt": "2026-01-01"}]);
        Answer::new(200, entity.to_string()).header("ETag", &format!("\"{etag}\""))
    }

    fn write(&mut self, id: &str, request: &Request) -> Answer {
        let (entity, etag) = self.entities.get_mut(id).unwrap();
        if let Some(left) = self.conflicts.checked_sub(1) {
            (self.conflicts, *etag) = (left, *etag + 1);
            let spec = &mut entity["entity"]["spec"];
            spec["theirs"] = json!(left);
            spec["capiYaml"] =
                json!(spec["capiYaml"].as_str().unwrap().replace(
                    "  clusterName: edge\n  replicas",
                    "  clusterName: edge\n  minReadySeconds: 9\n  replicas"
                ));
        }
        if request.headers["if-match"] != format!("\"{etag}\"") {
            return refusal(412, "stale");
        }
        (*entity, *etag) = (serde_json::from_str(&request.body).unwrap(), *etag + 1);
        self.writes.push(entity.clone());
        if self.task_end.is_some() { self.task(id, String::new()) } else { Answer::new(200, "{}") }
    }
}
