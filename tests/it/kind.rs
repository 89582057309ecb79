//! `gen kind`. No container engine runs here: the real kind meets a stand-in for `docker`, and the guard meets a real API
//! server through a stand-in for `kind`.

use serde_json::json;

use crate::live::{KUBECONFIG, Live};
use crate::support::*;

/// Answers what kind asks before it starts the node, and records how it would start it.
const DOCKER: &str = r#"case "$*" in
  "info --format {{json .}}") echo '{"CgroupDriver": "systemd", "CgroupVersion": "2", "SecurityOptions": []}';;
  "network ls"*) echo 0123456789ab;;
  "network inspect -f"*) echo 172.18.0.0/16;;
  run*) echo "$*" >"$HOME/run"; exit 1;;
esac"#;

pub(crate) const KIND: &str = r#"echo "$*" >>"$HOME/calls"
case "$1 $2" in
  "get clusters") cat "$HOME/clusters";;
  "get kubeconfig") cat "$HOME/kind.kubeconfig";;
  "create cluster") echo "$4" >>"$HOME/clusters";;
  "delete cluster") : >"$HOME/clusters";;
esac"#;

#[test]
#[ignore = "needs the peers"]
fn the_real_kind_takes_each_configuration() {
    let mut sandbox = Sandbox::new();
    sandbox.stand_in("docker", DOCKER);
    sandbox.set_var("KIND_EXPERIMENTAL_PROVIDER", "docker");
    let node = |variables: &str, flags: &str| {
        sandbox.run(&format!("env {variables} gen kind create boot {flags}")).refused(&["Creating cluster \"boot\""]);
        let run = sandbox.read("../home/run");
        sandbox.remove("../home/run");
        run
    };
    let plain = node("", "");
    assert!(plain.contains("--name boot-control-plane") && !plain.contains("docker.sock") && !plain.contains("PROXY"));
    let run = node("", "--docker-mounts --port 8080,8080 --port 0.0.0.0:7172 --image kindest/node:v1.34.0");
    for part in [
        "--volume=/var/run/docker.sock:/var/run/docker.sock ",
        "127.0.0.1:8080:8080",
        "0.0.0.0:7172:7172",
        "kindest/node:v1.34.0",
    ] {
        assert!(run.contains(part), "no {part} in {run}");
    }
    let flags = "--env HTTPS_PROXY=http://a:1 --env HTTPS_PROXY=http://b:1 --no-proxy vcd.example.com --pod-cidr 10.9.0.0/16 --service-cidr 10.8.0.0/16";
    let run = node("no_proxy=,mine HTTP_PROXY=http://c:1", flags);
    for part in
        ["HTTPS_PROXY=http://b:1", "http_proxy=http://c:1", "vcd.example.com,mine,", "10.9.0.0/16", "10.8.0.0/16"]
    {
        assert!(run.contains(part), "no {part} in {run}");
    }
    assert_eq!(sandbox.run("gen kind list").ok(), "");
    assert!(sandbox.run("gen kind delete boot").ok().contains("no kind cluster"));
    assert!(sandbox.snapshot("../home").is_empty() && sandbox.snapshot("../tmp").is_empty());
}

#[test]
fn bad_flags_and_a_missing_kind_are_refused_before_anything_runs() {
    let mut sandbox = Sandbox::new();
    sandbox.set_var("PATH", "/absent");
    for flags in [
        "Boot",
        "-- -boot",
        "boot --port 70000",
        "boot --port 0",
        "boot --pod-cidr 10.0.0.0",
        "boot --env X",
        "boot --namespace A",
    ] {
        let output = sandbox.run(&format!("gen kind create {flags}"));
        assert!(output.status == Some(2) && !output.stderr.contains("cannot find"), "{flags}: {}", output.stderr);
    }
    sandbox.run("gen kind delete boot --force").refused(&["cannot find the program `kind`"]);
    let config = documents(&sandbox.run("gen kind create boot --dry-run --image 'a: #b'").ok());
    assert_eq!(config[0]["nodes"], json!([{"role": "control-plane", "image": "a: #b"}]));
}

#[test]
#[ignore = "needs the peers"]
fn the_guard_lets_a_cluster_go_only_when_it_is_known_to_manage_none() {
    let mut live = Live::new(Sandbox::bootstrapped());
    live.sandbox.stand_in("kind", KIND);
    let (admin, own) = (live.read(KUBECONFIG), "../home/kind.kubeconfig");
    live.write(own, &admin);
    live.write("../home/clusters", "bootstrap\n");
    live.run("gen kind kubeconfig boot").refused(&["no kind cluster boot"]);
    live.run("gen kind create boot --namespace capi --namespace default").ok();
    live.get("namespace capi");
    live.run("gen kind create boot").refused(&["already"]);
    assert_eq!(
        (live.run("gen kind list").ok(), live.run("gen kind kubeconfig boot").ok()),
        ("bootstrap\nboot\n".to_owned(), admin.clone())
    );
    live.run("env KUBECONFIG=/absent gen apply --kind boot --no-wait").ok();

    let delete = |flags: &str| {
        live.write("../home/clusters", "boot\n");
        let output = live.run(&format!("gen kind delete boot {flags}"));
        assert_eq!(live.read("../home/clusters").is_empty(), output.status == Some(0), "{}", output.stderr);
        output
    };
    let is_blind = || {
        for kubeconfig in
            [live.server.kubeconfig(live.server.port, "guest"), live.server.kubeconfig(1, "throwaway"), "[".to_owned()]
        {
            live.write(own, kubeconfig);
            delete("--timeout 1s").refused(&["cannot tell", "--force"]);
            delete("--force").ok();
        }
        live.write(own, &admin);
    };
    delete("").ok();
    is_blind();
    live.define(&[("cluster.x-k8s.io/v1beta1", "Cluster")]);
    delete("").ok();
    live.create(&manifest("cluster.x-k8s.io/v1beta1", "Cluster", "edge", "").replace("default", "capi"));
    delete("").refused(&["Cluster capi/edge (no phase)", "clusterctl move"]);
    live.create(&manifest("cluster.x-k8s.io/v1beta1", "Cluster", "main", ""));
    for phase in ["Pending", "Provisioning", "Provisioned", "Deleting", "Failed", "Unknown"] {
        live.set_status("clusters main", json!({"phase": phase}));
        delete("").refused(&["capi/edge", &format!("default/main ({phase})")]);
    }
    is_blind();
    delete("--force").ok();

    live.write(own, live.server.kubeconfig(live.server.port, "guest"));
    live.run("gen kind create boot --namespace other").refused(&["is running", "gen kind delete boot"]);
    let calls = live.read("../home/calls");
    assert!(calls.lines().all(|call| call.starts_with("get ") || call.contains("--kubeconfig /")), "{calls}");
    assert!(live.read(KUBECONFIG) == admin && live.snapshot("../tmp").is_empty());
}
