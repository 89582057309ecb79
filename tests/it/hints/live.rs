//! The hints of the commands for live clusters.

use super::{hinted, managed};
use crate::cse::site::{Site, TOKEN};
use crate::support::*;
use crate::workload::{SITE, rendered};

/// Asserts that `gen apply` finds no fault in the repository.
#[track_caller]
fn assert_ready_to_connect(sandbox: &Sandbox) {
    sandbox.run("gen apply").refused(&["there is no kubeconfig"]);
}

#[test]
fn a_cluster_that_gen_yaml_does_not_list_gets_a_context_of_ones_own() {
    let sandbox = Sandbox::with_app("");
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.run("gen init").ok();
    sandbox.run("gen cluster context prdo a").refused(&["prdo", "prod"]);
    sandbox.run(&hinted(&sandbox.run("gen cluster context prod 'my admin'"), "gen cluster context")).ok();
    // It counts without `--cluster`, since there is only one.
    sandbox.write("../home/.kube/config", "current-context: other\n");
    sandbox.run("gen status").refused(&["no context `my admin`"]);
}

#[test]
fn a_key_file_whose_deletion_is_committed_is_restored() {
    let sandbox = managed();
    sandbox.remove("bootstrap/prod/sops-age.sops.yaml");
    sandbox.commit_all();
    sandbox.run(&hinted(&sandbox.run("gen apply"), "git checkout").replace("HEAD", "HEAD~")).ok();
    assert_ready_to_connect(&sandbox);
}

#[test]
fn a_bootstrap_secret_without_a_namespace_is_imported() {
    let (sandbox, file) = (managed(), "bootstrap/prod/secrets/my cloud.yaml");
    sandbox.write(file, "apiVersion: v1\nkind: Secret\nmetadata: {name: cloud}\nstringData: {token: x}\n");
    let import = hinted(&sandbox.run("gen apply"), "gen secret import");
    sandbox.run(&import.replace("NS/NAME", "kube-system/cloud")).ok();
    sandbox.remove(file);
    assert_ready_to_connect(&sandbox);
}

#[test]
fn kubectl_is_pointed_at_the_kubeconfig_that_gen_cannot_use() {
    let mut sandbox = Sandbox::with_app("");
    sandbox.stand_in("kubectl", r#"printf '%s\n' "$@""#);
    let follow = |config: &str| {
        sandbox.write("my config", config);
        sandbox.run(&hinted(&sandbox.run("gen status --kubeconfig 'my config' --context a"), "kubectl")).ok()
    };
    assert!(follow("clusters: 3").ends_with("/my config\n"));
    assert_eq!(
        follow("contexts: [{name: a, context: {cluster: absent}}]"),
        "version\n--kubeconfig=my config\n--context=a\n"
    );
}

#[test]
fn a_fixed_setting_of_a_workload_that_was_never_created_changes() {
    let sandbox = rendered(&[]);
    let (before, after) = (sandbox.read("gen.yaml"), sandbox.read("gen.yaml").replace("net1", "net2"));
    sandbox.write("gen.yaml", &after);
    let remove = hinted(&sandbox.run("gen render"), "gen workload remove");
    sandbox.write("gen.yaml", before);
    sandbox.run(&remove).ok();
    sandbox.write("gen.yaml", after);
    sandbox.run(&format!("gen render {}", hinted(&sandbox.run("gen render"), "--force"))).ok();
}

#[test]
fn a_workload_takes_on_the_storage_class_that_its_site_has() {
    let (_site, server) = Site::start();
    let class = "storageClass: {name: fast, storageProfile: ssd}";
    let with_class = format!("via: cse\n        {class}");
    let [mut creator, mut other] =
        [with_class.as_str(), "via: cse"].map(|via| rendered(&[("via: flux", via), (SITE, &server.url)]));
    for sandbox in [&mut creator, &mut other] {
        sandbox.set_var("VCD_API_TOKEN", TOKEN);
        sandbox.set_var("VCD_URL", &server.url);
    }
    creator.run("gen workload apply edge").ok();
    let (config, refusal) = (other.read("gen.yaml"), other.run("gen workload apply edge"));
    let live = refusal.stderr.split('`').find(|part| part.starts_with("{name")).unwrap().to_owned();
    other.run(&hinted(&refusal, "gen workload remove")).ok();
    other.write("gen.yaml", config.replace("via: cse", &format!("via: cse\n        storageClass: {live}")));
    other.run("gen render").ok();
    assert!(other.run("gen workload apply edge").ok().starts_with("Nothing to change"));
}
