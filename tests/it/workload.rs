//! Workload clusters: what is rendered, the rules, the commands that edit them, and their deletion under Flux.

use serde_json::{Value, json};

use crate::live::Live;
use crate::support::*;

pub(crate) const OBJECTS: &str = "bundles/prod/workloads/edge/cluster.yaml";
pub(crate) const SITE: &str = "https://api.example.com";

const EDGE: &str = "    workloads:
      edge:
        via: flux # who applies it
        vcd: {site: 'https://api.example.com/api/', org: acme, vdc: main, network: net1}
        template: v28
        controlPlane: {replicas: 3, diskGi: 20}
        pools:
          general: {replicas: 2, diskGi: 40}
templates:
";

/// Every optional setting.
const FULL: [(&str, &str); 3] = [
    ("network: net1}", "network: 'net: #1', controlPlaneIp: 192.0.2.10, vipSubnet: 192.0.2.0/24}"),
    (
        "        pools:\n",
        "        sshKey: 'ssh-ed25519 AAAA me@example.com'
        certificateAuthorities: [\"-----BEGIN CERTIFICATE-----\\nAAAA\\n-----END CERTIFICATE-----\\n\"]
        storageClass: {name: fast, storageProfile: '*', reclaimPolicy: retain, filesystem: xfs}
        healthLimits: {notReadySeconds: 111, unknownSeconds: 222}
        pools:
          burst: {min: 0, max: 5, sizingPolicy: 'yes', placementPolicy: '007'}
          gpu: {vgpuPolicy: a100, storageProfile: ssd}\n",
    ),
    ("template: v28", "template: v28\n        podCidr: 10.1.0.0/16"),
];

/// A repository whose gen.yaml has the workload `edge`, with some of its text replaced. It is not rendered yet.
pub(crate) fn declared(edits: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age")).ok();
    let template = |(name, version, tkg): (&str, &str, &str)| {
        format!(
            "  {name}: {{catalog: c{name}, ova: kube-{name}, kubernetes: v{version}+vmware.1, tkg: v{tkg}, tkr: r{name}, etcd: e{name}, coredns: d{name}}}\n"
        )
    };
    let templates = [
        ("v27", "1.27.9", "2.5.0"),
        ("v28", "1.28.4", "2.5.0"),
        ("v28b", "1.28.11", "2.5.2"),
        ("v29", "1.29.6", "2.5.2"),
        ("old", "1.29.0", "2.4.0"),
        ("v30", "1.30.2", "2.5.2"),
    ];
    sandbox.write("gen.yaml", sandbox.read("gen.yaml") + EDGE + &templates.map(template).concat());
    edits.iter().for_each(|(old, new)| sandbox.edit("gen.yaml", old, new));
    sandbox
}

pub(crate) fn rendered(edits: &[(&str, &str)]) -> Sandbox {
    let sandbox = declared(edits);
    sandbox.run("gen render").ok();
    sandbox
}

#[track_caller]
pub(crate) fn object(text: &str, kind: &str, name: &str) -> Value {
    let is_it =
        |object: &Value| object["kind"] == kind && object["metadata"]["name"].as_str().unwrap().starts_with(name);
    documents(text).into_iter().find(is_it).unwrap_or_else(|| panic!("no {kind} {name} in\n{text}"))
}

/// The kind, the subject and the message of each danger in the last commits.
fn dangers(sandbox: &Sandbox, commits: usize) -> Vec<String> {
    let output = sandbox.run(&format!("gen diff --base HEAD~{commits} --format json"));
    assert_eq!(output.status, Some(1), "{}{}", output.stdout, output.stderr);
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let describe =
        |danger: &Value| ["kind", "subject", "message"].map(|field| danger[field].as_str().unwrap()).join(" ");
    report["dangers"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn every_setting_reaches_its_object_as_text() {
    let sandbox = rendered(&FULL);
    assert_eq!(sandbox.findings(), []);
    assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
    let all = sandbox.run("gen build --cluster prod").ok();
    let site = object(&all, "VCDCluster", "edge");
    assert_eq!((&site["spec"]["site"], &site["spec"]["ovdcNetwork"]), (&json!(SITE), &json!("net: #1")));
    assert_eq!(site["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    assert_eq!(object(&all, "Kustomization", "gen-workload-edge")["spec"]["deletionPolicy"], "Orphan");
    object(&all, "Namespace", "edge-ns");
    let burst = object(&all, "MachineDeployment", "burst");
    assert_eq!(burst["metadata"]["annotations"]["cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"], "5");
    assert!(burst["spec"].get("replicas").is_none());
    let machines = |pool: &str| object(&all, "VCDMachineTemplate", pool)["spec"]["template"]["spec"].clone();
    assert_eq!(
        (&machines("burst")["sizingPolicy"], &machines("burst")["placementPolicy"]),
        (&json!("yes"), &json!("007"))
    );
    assert_eq!(
        (&machines("gpu")["placementPolicy"], &machines("gpu")["enableNvidiaGPU"]),
        (&json!("a100"), &json!(true))
    );
    let conditions = &object(&all, "MachineHealthCheck", "edge")["spec"]["unhealthyConditions"];
    assert_eq!(conditions[1], json!({"type": "Ready", "status": "False", "timeout": "111s"}));
    assert_eq!(object(&all, "StorageClass", "fast")["parameters"], json!({"storageProfile": "*", "filesystem": "xfs"}));
    // A change to this name would replace the machines of every user.
    assert_eq!(object(&all, "VCDMachineTemplate", "general")["metadata"]["name"], "general-2082e205");
}

#[test]
fn settings_that_break_a_rule_are_refused_at_their_line() {
    let sandbox = declared(&[]);
    let good = sandbox.read("gen.yaml");
    for (old, new, part) in [
        ("replicas: 3", "replicas: 2", "must be odd"),
        ("replicas: 3", "replicas: 0", "must be odd"),
        ("replicas: 3", "min: 1, max: 3", "only for pools"),
        ("diskGi: 40", "diskGi: 19", "at least 20"),
        ("replicas: 2", "replicas: 0", "at least one worker"),
        ("replicas: 2", "min: 0, max: 3", "at least one worker"),
        ("replicas: 2", "min: 3, max: 2", "above `max`"),
        ("replicas: 2", "min: 1", "both `min` and `max`"),
        ("replicas: 2", "replicas: 2, min: 1, max: 2", "both fixed and autoscaled"),
        ("replicas: 2", "vgpuPolicy: a, placementPolicy: b", "keep one"),
        ("general: {", "idle: {replicas: 0}\n          general: {", "has no machine"),
        ("general:", "edge-control-plane-node-pool:", "name of the control plane"),
        ("general:", "1st:", "name for a pool"),
        ("edge:", "a-name-of-thirty-two-characters1:", "up to 31"),
        ("template: v28", "template: v82", "no template"),
        ("https://api", "http://api", "HTTPS URL"),
        ("https://api", "https://me:canary@api", "HTTPS URL"),
        ("org: acme", "org: ''", "is empty"),
        ("org: acme", "org: acme, controlPlaneIp: 1.2.3", "not an IP address"),
        ("template: v28", "podCidr: 100.96.0.0\n        template: v28", "not a subnet"),
        ("template: v28", "serviceCidr: 100.96.1.0/24\n        template: v28", "overlaps"),
        ("template: v28", "sshKey: canary\n        template: v28", "public SSH key"),
        ("template: v28", "autoRepair: true\n        template: v28", "needs `via: cse`"),
        ("v1.28.4+vmware.1", "'1.28'", "`kubernetes` of the template"),
    ] {
        let at = good.find("    workloads").unwrap();
        let line = good[..at + good[at..].find(old).unwrap()].lines().count();
        sandbox.write("gen.yaml", good[..at].to_owned() + &good[at..].replacen(old, new, 1));
        let message = sandbox.run("gen render").refused(&[part]);
        let place = |line: usize| message.contains(&format!("gen.yaml:{line}:"));
        assert!((place(line) || place(line - 1)) && !message.contains("canary"), "{line}: {message}");
    }
    assert_eq!(sandbox.findings(), [finding("workload-rule", "gen.yaml")]);
}

#[test]
fn a_change_is_held_against_the_previous_render() {
    for via in ["flux", "cse"] {
        let sandbox = rendered(&[FULL[1], ("via: flux", &format!("via: {via}"))]);
        let for_both = [
            ("template: v28", "template: v27", "downgrade"),
            ("template: v28", "template: v30", "skips a minor"),
            ("template: v28", "template: old", "downgrade of TKG"),
            ("v1.28.4+vmware.1", "v1.28.4+vmware.2", "same release"),
            ("vdc: main", "vdc: other", "so far it is `main`"),
            ("template: v28", "template: v28\n        podCidr: 10.1.0.0/16", "`podCidr` of the workload edge is fixed"),
            ("name: fast", "name: slow", "`storageClass`"),
            (&format!("via: {via}"), if via == "cse" { "via: flux" } else { "via: cse" }, "`via`"),
            ("          general: {replicas: 2, diskGi: 40}\n", "", "cannot be removed"),
        ];
        let for_cse = [("diskGi: 40", "diskGi: 50", "pools.general.diskGi"), ("AAAA me", "BBBB me", "sshKey")];
        for (old, new, part) in for_both.iter().chain(for_cse.iter().filter(|_| via == "cse")) {
            sandbox.edit("gen.yaml", old, new);
            sandbox.run("gen render").refused(&[part, "gen.yaml:"]);
            assert_eq!(sandbox.findings(), [finding("workload-rule", "gen.yaml")], "{via}: {new}");
            sandbox.git("restore gen.yaml");
        }
        sandbox.run("gen workload upgrade edge v29 --no-commit").ok();
        sandbox.run("gen workload upgrade edge v30 --no-commit").refused(&["skips a minor"]);
    }
}

#[test]
fn under_flux_a_changed_machine_gets_a_new_template_and_the_diff_says_that_it_rolls() {
    let sandbox = rendered(&[]);
    let template = || {
        object(&sandbox.read(OBJECTS), "MachineDeployment", "general")["spec"]["template"]["spec"]["infrastructureRef"]
            ["name"]
            .clone()
    };
    let before = template();
    sandbox.run("gen workload scale edge general --replicas 1").ok();
    assert_eq!(template(), before);
    assert_eq!(
        dangers(&sandbox, 1),
        ["deletion MachineDeployment edge-ns/general shrinks from 2 to 1, and any machines above that are deleted"]
    );
    sandbox.edit("gen.yaml", "diskGi: 40", "diskGi: 50");
    sandbox.run("gen render").ok();
    assert!(
        template() != before
            && template() == object(&sandbox.read(OBJECTS), "VCDMachineTemplate", "general")["metadata"]["name"]
    );
    assert_eq!(dangers(&sandbox, 1), ["roll MachineDeployment edge-ns/general replaces every one of its machines"]);
}

#[test]
fn the_commands_edit_gen_yaml_in_place_and_the_diff_announces_rolls_and_removals() {
    for via in ["flux", "cse"] {
        let sandbox = rendered(&[("via: flux", &format!("via: {via}"))]);
        let workload = |args: &str| sandbox.run(&format!("gen workload {args}"));
        let upgrades: Vec<String> =
            workload("upgrades edge").ok().lines().skip(1).map(|line| line[..4].trim().to_owned()).collect();
        assert_eq!(upgrades, ["v28b", "v29"]);
        workload("upgrade edge v30").refused(&["skips a minor", "gen workload upgrades edge"]);
        workload("scale egde general --replicas 1").refused(&["did you mean `edge`?"]);
        workload("scale edge other --replicas 1").refused(&["one of: general"]);
        workload("scale edge --control-plane 4").refused(&["must be odd"]);
        workload("add-pool edge general").refused(&["already"]);
        workload("add-pool edge Big").refused(&["name for a pool"]);
        workload("add-pool edge small --disk-gi 5").refused(&["at least 20"]);
        assert_eq!((sandbox.commits(), sandbox.git("status --short")), (2, String::new()));

        workload("add-pool edge gpu --vgpu-policy 'a: 100' --disk-gi 80").ok();
        workload("scale edge general --min 1 --max 4 --control-plane 5").ok();
        object(&sandbox.read(OBJECTS), "Deployment", "cluster-autoscaler");
        workload("scale edge general --max 6").ok();
        let listed: Value = serde_json::from_str(&workload("list --format json").ok()).unwrap();
        assert_eq!(listed["workloads"][0]["pools"], json!({"general": {"min": 1, "max": 6}, "gpu": {"replicas": 1}}));
        workload("scale edge general --replicas 0").ok();
        workload("set edge --health-check off").ok();
        assert!(
            !sandbox.read(OBJECTS).contains("MachineHealthCheck")
                && sandbox.read("gen.yaml").contains("# who applies it")
        );
        workload("upgrade edge v29").ok();
        workload("upgrade edge v30").ok();
        let found = dangers(&sandbox, 2);
        assert!(
            found.len() == 3
                && found.iter().all(|danger| danger.starts_with("roll") && danger.ends_with("skips a minor version")),
            "{found:?}"
        );
        assert_eq!((sandbox.commits(), sandbox.findings()), (9, vec![]));

        sandbox.feed("gen secret set edge-ns/capi-user-credentials refreshToken", "a").ok();
        let removed = workload("remove edge");
        assert!(sandbox.read("clusters/prod/gen/namespaces.yaml").contains("edge-ns"));
        assert!(removed.stderr.contains("keeps running") && removed.status == Some(0), "{}", removed.stderr);
        assert!(dangers(&sandbox, 1).iter().any(|danger| danger.starts_with("orphan Cluster edge-ns/edge leaves git")));
        assert!(!sandbox.exists("bundles/prod/workloads") && sandbox.findings().is_empty());
    }
}

const KINDS: [(&str, &str); 7] = [
    ("cluster.x-k8s.io/v1beta1", "Cluster"),
    ("cluster.x-k8s.io/v1beta1", "MachineDeployment"),
    ("cluster.x-k8s.io/v1beta1", "MachineHealthCheck"),
    ("controlplane.cluster.x-k8s.io/v1beta1", "KubeadmControlPlane"),
    ("bootstrap.cluster.x-k8s.io/v1beta1", "KubeadmConfigTemplate"),
    ("infrastructure.cluster.x-k8s.io/v1beta2", "VCDCluster"),
    ("infrastructure.cluster.x-k8s.io/v1beta2", "VCDMachineTemplate"),
];

#[test]
#[ignore = "needs the peers"]
fn an_api_server_takes_every_variant_and_a_cluster_is_deleted_only_once_it_has_left_git() {
    let live = Live::new(rendered(&FULL));
    live.run("gen apply --no-wait").ok();
    live.define(&KINDS);
    live.kubectl("create namespace edge-ns");
    for (via, edits) in [("flux", &FULL[..]), ("flux", &[]), ("cse", &FULL), ("cse", &[])] {
        let variant = rendered(&[edits, &[("via: flux", &format!("via: {via}"))]].concat());
        let objects = variant.run("kustomize build bundles/prod/workloads/edge").ok();
        live.feed("kubectl apply --server-side --dry-run=server --validate=strict -f -", &objects).ok();
    }
    live.reconcile();
    let cluster = "clusters edge --namespace edge-ns";
    assert_eq!(live.run("gen workload status edge").status, Some(1));
    live.set_status(cluster, json!({"phase": "Provisioned"}));
    assert!(live.run("gen workload status edge").ok().contains("Provisioned"));
    live.run("gen workload kubeconfig edge").refused(&["no Secret edge-ns/edge-kubeconfig"]);
    live.kubectl("create secret generic edge-kubeconfig --namespace edge-ns --from-literal value=text");
    assert_eq!(live.run("gen workload kubeconfig edge").ok(), "text");
    live.run("gen workload apply edge").refused(&["only Flux applies it"]);

    let delete = "gen workload delete edge";
    live.feed(delete, "yes").refused(&["still in git", "gen workload remove edge"]);
    live.run("gen workload remove edge --branch remove").ok();
    live.feed(delete, "yes").refused(&["still on the branch main"]);
    live.git("switch main");
    live.git("merge remove");
    let bundle = "kustomization gen-workload-edge --namespace flux-system";
    live.set_status(bundle, json!({"lastAppliedRevision": "main@sha1:0"}));
    live.feed(delete, "yes").refused(&["would make the workload again"]);
    live.kubectl(&format!("delete {bundle}"));
    for (object, field, own, other, part) in [
        ("vcdcluster edge --namespace edge-ns", "ovdc", "main", "lab", "not the one"),
        (
            "gitrepository flux-system --namespace flux-system",
            "url",
            URL,
            "https://git.example.com/other",
            "another repository",
        ),
    ] {
        let set = |value: &str| {
            live.kubectl(&format!("patch {object} --type merge --patch '{}'", json!({"spec": {field: value}})))
        };
        set(other);
        live.feed(delete, "yes").refused(&[part]);
        set(own);
    }
    ["", "no\n"].into_iter().for_each(|answer| drop(live.feed(delete, answer).refused(&["not confirmed", "--yes"])));
    assert!(live.get(cluster)["metadata"]["deletionTimestamp"].is_null());
    let finalizers = |list: &str| {
        live.kubectl(&format!(r#"patch {cluster} --type merge --patch '{{"metadata": {{"finalizers": {list}}}}}'"#))
    };
    finalizers(r#"["cluster.cluster.x-k8s.io"]"#);
    live.feed(&format!("{delete} --timeout 2s"), "yes\n").refused(&["timed out"]);
    assert!(live.get(cluster)["metadata"]["deletionTimestamp"].is_string());
    finalizers("[]");
    assert!(live.run(&format!("{delete} --yes")).ok().contains("no Cluster object"));
    live.run("gen workload delete other --yes").refused(&["no workload `other`"]);
}
