//! Runs every command on a repository full of one secret, and searches all that they leave behind for it.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::ci::FROM_GIT;
use crate::cse::site::{self, Site};
use crate::helm::{LOCAL, release, write_chart};
use crate::kind::KIND;
use crate::live::{KUBECONFIG, Live};
use crate::support::*;
use crate::workload;

const CANARY: &str = "canary-value-canary";

/// Runs commands, each with the canary on stdin, and searches what they print and what they leave in gen's folders.
struct Watch {
    live: Live,
    secrets: Vec<String>,
    /// The arguments of each run that did its job.
    succeeded: Vec<String>,
}

impl Watch {
    fn search(&self, place: &str, bytes: &[u8]) {
        // A hint spells out how a key starts.
        let text = String::from_utf8_lossy(bytes).replace("`AGE-SECRET-KEY-1...`", "");
        assert!(self.secrets.iter().all(|secret| !text.contains(secret)), "{place}: {text}");
    }

    /// Returns stdout, which it does not search.
    fn run(&mut self, args: &str, status: i32) -> String {
        let output = self.live.feed(&format!("gen {args}"), CANARY);
        assert_eq!(output.status, Some(status), "{args}: {}{}", output.stdout, output.stderr);
        self.search(args, output.stderr.as_bytes());
        for (file, bytes) in ["../tmp", "../home/.cache", ".git/gen"].iter().flat_map(|dir| self.live.snapshot(dir)) {
            self.search(&format!("{file} after {args}"), &bytes);
        }
        self.succeeded.extend((status != 2).then(|| args.to_owned()));
        output.stdout
    }

    /// The status 1 is that of a report with findings, and 2 that of a refusal.
    fn expect(&mut self, status: i32, commands: &[&str]) {
        for args in commands {
            let printed = self.run(args, status);
            self.search(args, printed.as_bytes());
        }
    }

    /// For a command whose job is to print a secret.
    fn reveals(&mut self, args: &str, secret: &str) {
        assert!(self.run(args, 0).contains(secret), "{args}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn no_command_leaves_a_secret_in_its_output_in_git_or_in_a_file() {
    let (_, vcd) = Site::start();
    let mut live = Live::new(workload::rendered(&[("via: flux", "via: cse"), (workload::SITE, &vcd.url)]));
    live.sandbox.stand_in("kind", KIND);
    live.sandbox.stand_in("editor", &format!("sed -i 's/{CANARY}/{CANARY}-2/' \"$1\""));
    for (name, value) in [("EDITOR", "editor"), ("VCD_API_TOKEN", site::TOKEN), ("VCD_URL", &vcd.url)] {
        live.sandbox.set_var(name, value);
    }
    let own_key = live.read(KEY_FILE).trim_end().lines().last().unwrap().to_owned();
    let secrets = [
        "canary-",
        &BASE64_STANDARD.encode(&CANARY[..18]),
        &own_key[16..],
        "AGE-SECRET-KEY-",
        "PRIVATE KEY",
        "priv_key",
    ];
    let mut watch = Watch { live, secrets: secrets.map(str::to_owned).into(), succeeded: Vec::new() };

    secret_commands(&mut watch);
    reports(&mut watch);
    key_commands(&mut watch);
    node_key_commands(&mut watch);
    workload_commands(&mut watch);
    kind_commands(&mut watch);
    other_commands(&mut watch);
    fleet_commands(&mut watch);
    app_commands(&mut watch);

    watch.live.snapshot("").iter().for_each(|(file, bytes)| watch.search(file, bytes));
    watch.search("git's objects", watch.live.git("cat-file --batch-all-objects --batch").as_bytes());
    let manual = watch.live.run("gen manual").ok();
    let is_run = |name: &&str| watch.succeeded.iter().any(|args| format!("{args} ").starts_with(&format!("{name} ")));
    let left: BTreeSet<&str> =
        manual.lines().filter_map(|line| line.strip_prefix("## gen ")).filter(|name| !is_run(name)).collect();
    assert_eq!(left, [].into());
}

fn secret_commands(watch: &mut Watch) {
    watch.live.write("../input/a.env", format!("A={CANARY}\n"));
    watch.expect(
        0,
        &[
            "bootstrap --token-stdin --node-keys default/hub=1",
            "secret set default/db password",
            "secret set flux-system/vars TOKEN",
            "secret set default/cloud token --bootstrap",
            "secret set default/db other --dry-run",
            "secret edit default/db",
            "secret import ../input/a.env default/env",
        ],
    );
    let clear = "bundles/prod/secrets/clear.yaml";
    watch.live.write(clear, manifest("v1", "Secret", "clear", &format!("stringData: {{a: {CANARY}}}")));
    watch.expect(0, &[&format!("secret encrypt {clear}"), "secret list", "secret remove default/env", "render"]);
    watch.reveals("secret decrypt default/db", &format!("{CANARY}-2"));
    watch.expect(2, &["secret decrypt default/absent"]);
}

/// With a chart and a substitution that take their values from the Secrets.
fn reports(watch: &mut Watch) {
    let live = &watch.live;
    write_chart(live, "charts/web", "1.0.0");
    live.write(APP, kustomization("app", "app", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}"));
    let values = "valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: settings.password}]";
    live.write(
        "app/all.yaml",
        [release("web", &format!("{LOCAL}\n{values}")), config_map("uses", "url: a-${TOKEN}")].join("---\n"),
    );
    live.commit_all();
    watch.expect(
        0,
        &["check --helm --format sarif", "build --cluster prod --helm", "tree --format json", "apply --no-wait"],
    );
    watch.expect(
        1,
        &["diff --helm --base HEAD~7", "diff --base HEAD~7 --format markdown", "drift --format json", "status"],
    );
    watch.reveals("build --cluster prod --helm --decrypt", &format!("a-{CANARY}"));
}

fn key_commands(watch: &mut Watch) {
    let operator = age_key(&watch.live, "../input/operator.key");
    age_key(&watch.live, "../input/cluster.key");
    watch.expect(
        0,
        &[
            "key list",
            &format!("key add {operator} --name other"),
            "key remove other",
            "key rotate --finish",
            "key rotate",
            "key import ../input/cluster.key",
            "key import --from-cluster",
            "key verify",
            "key export --public",
        ],
    );
    watch.reveals("key export --all", "AGE-SECRET-KEY-");
    watch.expect(2, &["key import ../input/a.env", "key export --cluster absent"]);
}

/// The test plays cosmos-operator, which has kept the key of `old-0` in a Secret.
fn node_key_commands(watch: &mut Watch) {
    let (live, donor) = (&watch.live, Sandbox::bootstrapped());
    let [imported, migrated] = [HUB_0.to_owned(), HUB_0.replace('0', "1")]
        .map(|file| donor.decrypted(&file)["data"]["node_key.json"].as_str().unwrap().to_owned());
    live.write("../input/node_key.json", &imported);
    live.define(&[("cosmos.strange.love/v1", "CosmosFullNode")]);
    let spec = json!({
        "replicas": 1, "podTemplate": {"image": "node"}, "volumeClaimTemplate": {"storageClassName": "a", "resources": {}},
        "chain": {"chainID": "test", "network": "test", "binary": "noded", "app": {"minGasPrice": "1a"}},
    });
    live.create(&manifest("cosmos.strange.love/v1", "CosmosFullNode", "old", &format!("spec: {spec}")));
    let data = json!({"node_key.json": migrated});
    live.create(&manifest("v1", "Secret", "old-node-key-0", &format!("stringData: {data}")));
    let uid = &live.get("cosmosfullnode old")["metadata"]["uid"];
    let owner = json!({"apiVersion": "cosmos.strange.love/v1", "kind": "CosmosFullNode", "name": "old", "controller": true, "uid": uid});
    let metadata = json!({"name": "old-0", "ownerReferences": [owner]});
    live.create(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}}).to_string(),
    );
    for key in [imported, migrated] {
        watch.secrets.push(documents(&key)[0]["priv_key"]["value"].as_str().unwrap()[..40].to_owned());
    }
    watch.expect(
        0,
        &[
            "node-keys rotate default/hub-0",
            "node-keys import default/new-0 ../input/node_key.json",
            "node-keys migrate default/old",
            "node-keys list",
            "node-keys peers",
        ],
    );
    watch.expect(1, &["node-keys verify"]);
    watch.expect(2, &["node-keys import default/hub-1 -"]);
}

fn workload_commands(watch: &mut Watch) {
    watch.expect(
        0,
        &[
            "workload list",
            "workload apply edge",
            "workload upgrades edge --live",
            "workload upgrade edge v29",
            "workload scale edge general --replicas 3",
            "workload add-pool edge more",
            "workload set edge --health-check off",
            "workload apply edge",
            "workload scale edge more --replicas 0",
            "workload apply edge",
            "workload remove-pool edge more",
            "workload apply edge",
            "workload status edge",
        ],
    );
    watch.secrets.push(site::KUBECONFIG.to_owned());
    watch.reveals("workload kubeconfig edge", site::KUBECONFIG);
    watch.expect(2, &["workload delete edge"]);
    watch.expect(0, &["workload remove edge", "workload delete edge --yes"]);
}

fn kind_commands(watch: &mut Watch) {
    watch.live.write("../home/clusters", "");
    watch.live.write("../home/kind.kubeconfig", format!("# {CANARY}\n{}", watch.live.read(KUBECONFIG)));
    watch.expect(0, &[&format!("kind create boot --namespace capi --env TOKEN={CANARY}"), "kind list"]);
    watch.reveals("kind kubeconfig boot", CANARY);
    watch.expect(0, &["kind delete boot"]);
    watch.expect(2, &[&format!("kind create boot --env {CANARY}")]);
    watch.search("kind's arguments", watch.live.read("../home/calls").as_bytes());
}

fn fleet_commands(watch: &mut Watch) {
    watch.live.write("../input/openssl.cnf", "[req]\ndistinguished_name = name\n[name]\n");
    let files = "-config ../input/openssl.cnf -keyout ../input/tls.key -out ../input/tls.crt";
    watch.live.run(&format!("openssl req -x509 -noenc -subj /CN=web -newkey ed25519 {files}")).ok();
    watch.secrets.push(watch.live.read("../input/tls.key").lines().nth(1).unwrap().to_owned());
    watch.expect(2, &["secret create tls default/web --cert ../input/tls.key --key -"]);
    watch.expect(
        0,
        &[
            "secret create tls default/web --cert ../input/tls.crt --key ../input/tls.key",
            "secret create docker-registry default/pull --docker-username ci",
            "secret create basic-auth default/admin --username admin",
            "secret create generic default/token --from-file a=- --from-env-file ../input/a.env --generate b",
            "key git-credential --username other",
            "cluster context prod test",
            "cluster list",
            "apply --keys-only --all",
        ],
    );
    watch.reveals("secret get default/token a", CANARY);
    watch.expect(1, &["status --all", "drift --all --format json"]);
    watch.expect(
        0,
        &["bootstrap --cluster next", "secret copy default/token --from prod --to next", "cluster remove next --yes"],
    );
}

/// One image takes its tag from a Secret.
fn app_commands(watch: &mut Watch) {
    watch.live.write("app/job.yaml", crate::app::deployment("job", "job:${TOKEN}"));
    watch.live.commit_all();
    watch.expect(
        0,
        &[
            "bootstrap --cluster second",
            "app add shop --namespace shop --cluster second --image shop:1",
            "app promote shop --from second --to prod --create-namespace",
            "app set job --cluster prod --image job:2 --dry-run",
            "app list",
            "app list --format json",
            "app remove job --cluster prod --dry-run",
        ],
    );
}

fn other_commands(watch: &mut Watch) {
    watch.live.write("../input/flux.yaml", watch.live.run("flux install --export").ok().replace("v2.8.8", "v2.10.0"));
    watch.expect(2, &["flux upgrade --from -"]);
    watch.expect(
        0,
        &[
            "flux upgrade --from ../input/flux.yaml",
            &format!("ci init github --drift {FROM_GIT}"),
            "init",
            "cache dir",
            "cache clean",
            "schema",
            "schema pull",
            "explain",
            "completions zsh",
            "manual",
        ],
    );
}
