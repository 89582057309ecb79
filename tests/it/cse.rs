//! Workloads with `via: cse`, against a stand-in for the site.

pub(crate) mod site;
mod token;

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use self::site::{KUBECONFIG, Site, TOKEN};
use crate::http::Server;
use crate::support::*;
use crate::workload::{SITE, object, rendered};

struct Cse {
    sandbox: Sandbox,
    site: Arc<Mutex<Site>>,
    server: Server,
}

impl Cse {
    fn new(edits: &[(&str, &str)]) -> Self {
        let (site, server) = Site::start();
        let mut sandbox = rendered(&[&[("via: flux", "via: cse"), (SITE, &server.url)], edits].concat());
        sandbox.set_var("VCD_API_TOKEN", format!("{TOKEN}\n"));
        sandbox.set_var("VCD_URL", format!("{}/api", server.url));
        Self { sandbox, site, server }
    }

    fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    #[track_caller]
    fn run(&self, args: &str) -> Output {
        let output = self.sandbox.run(&format!("gen workload {args}"));
        assert!(
            !output.stdout.contains("canary") && !output.stderr.contains("canary"),
            "{}{}",
            output.stdout,
            output.stderr
        );
        output
    }

    /// Asserts a failure, which may follow a first step that succeeded.
    #[track_caller]
    fn fails(&self, args: &str, parts: &[&str]) {
        Output { stdout: String::new(), ..self.run(args) }.refused(parts);
    }

    #[track_caller]
    fn object(&self, kind: &str, name: &str) -> Value {
        object(self.site().last()["spec"]["capiYaml"].as_str().unwrap(), kind, name)
    }

    #[track_caller]
    fn change(&self, args: &str) {
        self.run(args).ok();
        assert!(self.run("apply edge").ok().starts_with("Changed"));
    }
}

#[test]
fn a_cluster_is_created_changed_and_deleted() {
    let cse = Cse::new(&[(
        "template: v28",
        "template: v28\n        autoRepair: true\n        storageClass: {name: fast, storageProfile: '\"*'}",
    )]);
    assert!(!cse.sandbox.run("gen build --cluster prod").ok().contains("edge"));
    for org in ["other", "third"] {
        cse.site().add(json!({"name": "edge"}), org);
    }
    cse.site().add(json!({"name": "edge", "entity": {"metadata": {"virtualDataCenterName": "lab"}}}), "acme");
    cse.run("status edge").refused(&["shows no cluster edge"]);
    assert!(cse.run("apply edge --dry-run").ok().starts_with("Would create") && cse.site().writes.is_empty());
    {
        let mut site = cse.site();
        (site.states, site.busy) = (vec!["", "error", "provisioning", "provisioned"], 2);
    }
    let created = cse.run("apply edge");
    assert!(created.stderr.contains("edge: provisioning") && created.ok().ends_with("is provisioned.\n"));
    let spec = cse.site().writes[0]["entity"]["spec"].clone();
    assert_eq!((&spec["vcdKe"]["secure"]["apiToken"], &spec["projector"]), (&json!(TOKEN), &json!({"operations": []})));
    assert_eq!(spec["vcdKe"]["defaultStorageClassOptions"]["vcdStorageProfileName"], "\"*");
    let health = &cse.object("MachineHealthCheck", "edge")["spec"];
    assert_eq!(
        (&health["maxUnhealthy"], &health["unhealthyConditions"][1]),
        (&json!("50%"), &json!({"type": "Ready", "status": "False", "timeout": "111s"}))
    );
    let setup = &cse.object("KubeadmControlPlane", "edge")["spec"]["kubeadmConfigSpec"];
    assert_eq!(
        (&setup["clusterConfiguration"]["imageRepository"], &setup["files"][0]["content"]),
        (&json!("registry.example.com/tkg"), &json!("Q0E="))
    );
    assert!(cse.site().logins > 3, "tokens have expired on the way");

    // CSE switches auto-repair off by itself.
    cse.site().last()["spec"]["vcdKe"]["autoRepairOnErrors"] = json!(false);
    assert!(cse.run("apply edge").ok().starts_with("Nothing to change") && cse.site().writes.len() == 1);
    cse.site().conflicts = 2;
    cse.change("add-pool edge burst --min 0 --max 5");
    assert_eq!(cse.site().last()["spec"]["theirs"], 0);
    assert_eq!(cse.object("MachineDeployment", "general")["spec"]["minReadySeconds"], 9);
    cse.change("upgrade edge v29");
    let autoscaler = cse.object("Deployment", "cluster-autoscaler")["spec"].clone();
    assert!(
        autoscaler["replicas"] == 1
            && autoscaler.to_string().contains("registry.k8s.io/autoscaling/cluster-autoscaler:v1.29.0")
    );
    let manifests = cse.site().last()["spec"]["capiYaml"].as_str().unwrap().to_owned();
    assert!(["v28", "1.28", "2.5.0"].iter().all(|old| !manifests.contains(old)), "{manifests}");
    cse.change("scale edge burst --replicas 2");
    let burst = cse.object("MachineDeployment", "burst");
    assert!(burst["spec"]["replicas"] == 2 && !burst.to_string().contains("node-group"));
    assert_eq!(cse.object("Deployment", "cluster-autoscaler")["spec"]["replicas"], 0);
    cse.change("set edge --health-check off");
    assert!(!cse.site().last().to_string().contains("MachineHealthCheck"));
    assert!(
        cse.site().writes[1..]
            .iter()
            .all(|write| !write.to_string().contains("secure") && write["entity"]["spec"]["projector"].is_object())
    );

    let status: Value = serde_json::from_str(&cse.run("status edge --format json").ok()).unwrap();
    assert_eq!(
        (&status["kubernetes"], &status["events"][1]["details"]),
        (&json!("v1.29.6+vmware.1"), &json!("bad ***"))
    );
    assert!(
        cse.run(&format!("status {}", status["id"].as_str().unwrap()))
            .ok()
            .contains("vcdKe error ScriptError: bad ***")
    );
    assert_eq!(cse.run("kubeconfig edge").ok(), KUBECONFIG);

    cse.run("delete edge").refused(&["not confirmed"]);
    cse.run("remove edge").ok();
    assert!(cse.run("delete edge --yes").ok().starts_with("Deleted") && cse.site().entities.len() == 3);
    let flags = cse.site().writes.last().unwrap()["entity"]["spec"]["vcdKe"].clone();
    assert_eq!((&flags["markForDelete"], &flags["forceDelete"]), (&json!(true), &json!(false)));
}

#[test]
fn tasks_that_fail_and_waits_that_run_out_name_the_cluster() {
    let (cse, id) = (Cse::new(&[]), "urn:vcloud:entity:vmware:capvcdCluster:0");
    for (end, part) in [("error", "no quota for ***"), ("aborted", "`aborted`")] {
        cse.site().task_end = Some(end);
        cse.fails("apply edge --timeout 2s", &[part, id]);
        cse.site().entities.clear();
    }
    {
        let mut site = cse.site();
        (site.task_end, site.states) = (None, vec!["provisioning"]);
    }
    assert!(cse.run("apply edge --no-wait").ok().contains(id));
    cse.fails("apply edge --timeout 1s", &["timed out", id, "`provisioning`"]);
    cse.run("kubeconfig edge").refused(&["no kubeconfig yet"]);
    assert_eq!(cse.run("status edge").status, Some(1));
    cse.site().states = vec!["error"];
    cse.fails("apply edge", &["state `error`", "ScriptError: bad ***"]);
    cse.run("scale edge general --replicas 3").ok();
    cse.run("apply edge").refused(&["cannot be changed"]);
    {
        let mut site = cse.site();
        (site.states, site.conflicts) = (Vec::new(), 1000);
    }
    cse.run("apply edge --timeout 1s").refused(&["keeps changing"]);
    {
        let mut site = cse.site();
        (site.conflicts, site.task_end) = (0, Some("canceled"));
    }
    cse.run("apply edge").refused(&["`canceled`"]);
    {
        let mut site = cse.site();
        (site.task_end, site.stuck) = (None, Some(false));
    }
    cse.run("delete edge --yes --timeout 1s").refused(&["timed out", id]);
    cse.run("apply edge").refused(&["is being deleted"]);
    cse.site().last()["spec"]["vcdKe"]["markForDelete"] = json!(false);
    cse.site().stuck = Some(true);
    cse.run("delete edge --yes --force").refused(&["cannot tell whether", "refuses to show"]);
    assert_eq!(cse.site().last()["spec"]["vcdKe"]["forceDelete"], true);
}

#[test]
fn creating_does_not_wait_for_the_task_that_stays_open_until_cse_resolves_the_record() {
    for is_old in [false, true] {
        let (cse, id) = (Cse::new(&[]), "urn:vcloud:entity:vmware:capvcdCluster:0");
        {
            let mut site = cse.site();
            (site.is_old, site.is_cse_down) = (is_old, true);
        }
        assert_eq!(cse.run("apply edge --no-wait --timeout 20s").ok(), format!("Created the cluster edge, {id}.\n"));
        cse.fails("apply edge --timeout 1s", &["timed out", id, "`pending`"]);
        cse.site().entities.get_mut(id).unwrap().0["state"] = json!("RESOLUTION_ERROR");
        cse.fails("apply edge --timeout 20s", &["invalid", id]);
        assert_eq!(cse.site().writes.len(), 1);
    }
}

#[test]
fn a_task_that_fails_after_it_has_named_the_cluster_ends_the_wait() {
    let cse = Cse::new(&[]);
    cse.site().is_cse_down = true;
    let mut apply = cse.sandbox.command("gen workload apply edge --timeout 60s").spawn().unwrap();
    let mut first = String::new();
    BufReader::new(apply.stdout.take().unwrap()).read_line(&mut first).unwrap();
    cse.site().task_end = Some("error");
    let said = String::from_utf8(apply.wait_with_output().unwrap().stderr).unwrap();
    assert!(first.starts_with("Created") && said.contains("no quota for ***"), "{first}{said}");
}

#[test]
fn a_checkout_that_is_behind_does_not_undo_a_change_on_the_site() {
    let cse = Cse::new(&[]);
    cse.run("apply edge").ok();
    cse.change("scale edge general --replicas 5");
    cse.sandbox.git("update-ref refs/remotes/origin/main HEAD");
    cse.sandbox.git("reset --hard HEAD~");
    cse.run("apply edge").refused(&["would undo", "pull main"]);
    assert_eq!(cse.object("MachineDeployment", "general")["spec"]["replicas"], 5);

    cse.sandbox.git("merge origin/main");
    cse.sandbox.write(APP, config_map("unrelated", "a: b"));
    cse.sandbox.commit_all();
    cse.sandbox.git("update-ref refs/remotes/origin/main HEAD");
    cse.sandbox.git("reset --hard HEAD~");
    cse.change("scale edge general --replicas 4");
}

#[test]
fn a_change_is_held_against_the_cluster_on_the_site() {
    let cse = Cse::new(&[]);
    cse.run("apply edge").ok();
    cse.run("set edge --auto-repair on").ok();
    cse.run("apply edge").refused(&["cannot change from CSE 4.1.1 on"]);
    cse.run("set edge --auto-repair off").ok();
    cse.sandbox.edit("gen.yaml", "replicas: 2", "replicas: 4");
    cse.run("apply edge").refused(&["run `gen render`"]);
    cse.sandbox.run("gen render").ok();
    cse.site().last()["status"]["capvcd"] =
        json!({"upgrade": {"current": {"kubernetesVersion": "v1.28.4+vmware.1", "tkgVersion": "v2.5.0"}}});
    let ovas: Value = serde_json::from_str(&cse.run("upgrades edge --live --format json").ok()).unwrap();
    let marks: Vec<Value> =
        ovas["upgrades"].as_array().unwrap().iter().map(|ova| json!([ova["ova"], ova["valid"]])).collect();
    assert_eq!(json!(marks), json!([["kube-v29", true], ["kube-v30", false], ["kube-v28b", false], ["a & b", false]]));
    cse.change("upgrade edge v29");
    cse.run("upgrade edge v30").ok();
    cse.run("apply edge").refused(&["runs v1.28.4", "last upgrade has ended"]);
    cse.sandbox.git("reset --hard HEAD~2");
    cse.run("apply edge").refused(&["downgrade", "on the site"]);

    let twin = cse.site().entities.values().next().unwrap().0.clone();
    let id = cse.site().add(twin, "ACME");
    cse.run("delete edge --yes").refused(&["2 clusters named edge", &id, "--id"]);
    cse.run(&format!("delete edge --yes --id {id}")).ok();
    assert!(!cse.site().entities.contains_key(&id) && cse.site().entities.len() == 1);
}

#[test]
fn a_pool_is_removed_only_once_the_site_has_it_empty() {
    let cse = Cse::new(&[("          general:", "          gpu: {replicas: 1}\n          general:")]);
    cse.run("apply edge").ok();
    cse.run("scale edge gpu --replicas 0").ok();
    cse.run("remove-pool edge gpu").ok();
    cse.fails("apply edge", &["a pool with machines cannot be removed", "on the site"]);
    cse.sandbox.git("revert --no-edit HEAD");
    cse.run("apply edge").ok();
    cse.run("remove-pool edge gpu").ok();
    cse.change("upgrade edge v29");
    assert_eq!(cse.object("MachineDeployment", "gpu")["spec"]["replicas"], 0);
}

#[test]
fn an_older_site_is_served_with_a_token_from_a_sops_file() {
    let mut cse = Cse::new(&[]);
    cse.site().is_old = true;
    cse.sandbox.set_var("VCD_API_TOKEN", "canary wrong/");
    cse.run("apply edge").refused(&["refuses to log us in", "invalid grant ***"]);
    cse.sandbox.set_var("VCD_API_TOKEN", "");
    cse.run("apply edge").refused(&["no API token", "bootstrap/prod/vcd.sops.yaml"]);
    cse.sandbox.write("bootstrap/prod/vcd.sops.yaml", format!("token: {TOKEN}\nsite: {}/\n", cse.server.url));
    cse.sandbox.run("gen secret encrypt bootstrap/prod/vcd.sops.yaml").ok();
    assert!(!cse.sandbox.read("bootstrap/prod/vcd.sops.yaml").contains("canary") && cse.sandbox.findings().is_empty());
    cse.run("apply edge").ok();
    assert!(cse.site().last()["spec"].get("projector").is_none());
    cse.sandbox.feed("gen secret set edge-ns/capi-user-credentials refreshToken --bootstrap", TOKEN).ok();
    cse.run("status edge").refused(&["capi-user-credentials.sops.yaml", "which site"]);
    cse.sandbox.feed("gen secret set edge-ns/capi-user-credentials site --bootstrap", &cse.server.url).ok();
    cse.change("set edge --auto-repair on");
    assert_eq!(cse.site().last()["spec"]["vcdKe"]["autoRepairOnErrors"], true);
}

#[test]
fn a_name_that_two_clusters_have_had_needs_the_cluster() {
    let cse = Cse::new(&[]);
    cse.run("apply edge").ok();
    let twin = format!(
        "  staging:\n    workloads:\n      edge: {{via: cse, template: v28, pools: {{a: {{}}}}, vcd: {{site: '{}', org: acme, vdc: main, network: a}}}}\n",
        cse.server.url
    );
    cse.sandbox.edit("gen.yaml", "templates:", &format!("{twin}templates:"));
    cse.sandbox.run("gen render").refused(&["rename one of the two"]);
    cse.sandbox.edit("gen.yaml", "vdc: main, network: a}", "vdc: lab, network: a}");
    cse.sandbox.run("gen render").ok();
    assert!(cse.run("remove edge --cluster staging").stderr.contains("delete edge --cluster staging`"));
    cse.run("delete edge --yes").refused(&["one of: prod, staging"]);
    cse.run("delete edge --yes --cluster staging").refused(&["shows no cluster edge"]);
    assert_eq!(cse.site().writes.len(), 1);
}
