//! The hints about gen.yaml, and those of findings and gaps.

use super::{command_in, managed};
use crate::support::*;

const DB: &str = "clusters/prod/my db.yaml";
const OTHER_KEY: &str = "age1ztqtmv8yrp7u7xvmm7crap4l9p8874cp4ektc0rhezy806hulahqtlm0mg";

/// The first lines for gen.yaml, indented as they are printed.
fn snippet(output: &str) -> String {
    let below = output.lines().skip_while(|line| !line.ends_with("in gen.yaml:")).skip(1);
    below.take_while(|line| line.starts_with("    ")).map(|line| format!("{line}\n")).collect()
}

fn report(sandbox: &Sandbox) -> String {
    sandbox.run("gen check").stdout
}

fn committed(spec: &str) -> Sandbox {
    let sandbox = Sandbox::with_app(spec);
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

fn secret() -> String {
    manifest("v1", "Secret", "db", "stringData: {password: k8Jq2mVx7p}")
}

fn add_source(sandbox: &Sandbox, name: &str, spec: &str) {
    let source = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
         metadata: {{name: {name}, namespace: flux-system}}\nspec: {{interval: 1m, {spec}}}\n"
    );
    let user = kustomization(name, name, "").replace("name: flux-system}", &format!("name: {name}}}"));
    sandbox.write(&format!("clusters/prod/{name}.yaml"), format!("{source}---\n{user}"));
}

#[test]
fn with_a_base_what_is_new_comes_after_the_old_gaps() {
    let sandbox = committed("");
    add_source(&sandbox, "old", "url: 'https://git.example.com/old'");
    sandbox.commit_all();
    assert!(!sandbox.run("gen check --base HEAD").ok().contains("New since"));
    add_source(&sandbox, "new", "url: 'https://git.example.com/new'");
    sandbox.write("app/port.yaml", config_map("port", "port: 80"));
    let text = sandbox.run("gen check --base HEAD").stdout;
    let parts = ["In the base too:", "flux-system/old", "New since the base:", "error[", "flux-system/new", "2 gaps."];
    assert!(parts.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}"))).is_sorted(), "{text}");
    sandbox.expect_verdicts("--base HEAD", &["error: ", "gap: .*flux-system/new", "gap: .*flux-system/old"]);
    assert!(report(&sandbox).starts_with("error["));
}

#[test]
fn lines_that_close_a_finding_and_a_gap_are_printed_once_and_work_as_a_whole_file() {
    let sandbox = Sandbox::with_app("postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}");
    let text = report(&sandbox);
    assert!(text.contains("1 warning, 1 gap") && text.contains("the same lines as"), "{text}");
    assert_eq!(text.matches("external:").count(), 1, "{text}");
    sandbox.write("gen.yaml", snippet(&text));
    sandbox.expect_verdicts("", &[]);
    sandbox.write("gen.yaml", snippet(&text).repeat(2));
    sandbox.run("gen check").refused(&["write `external:` once, with the entries of both"]);
    sandbox.write("gen.yaml", format!("entryPoints:\n  prod:\n    path: clusters/prod\n{}", snippet(&text)));
    sandbox.run("gen check").refused(&["`external` is a top-level key"]);
}

#[test]
fn fetching_brings_a_base_and_a_source_s_branch_that_a_narrow_clone_lacks() {
    let sandbox = committed("");
    add_source(&sandbox, "pinned", &format!("url: '{URL}', ref: {{branch: release}}"));
    sandbox.write("pinned/a.yaml", config_map("pinned", "a: b"));
    sandbox.commit_all();
    sandbox.git("clone --bare . ../remote");
    sandbox.git("remote add -t main origin ../remote");
    sandbox.git("-C ../remote branch release");
    sandbox.run(&command_in(&report(&sandbox), "git fetch")).ok();
    sandbox.expect_verdicts("", &[]);
    sandbox.git("-C ../remote branch target");
    sandbox.run(&command_in(&sandbox.run("gen check --base target").refused(&[]), "git fetch")).ok();
    sandbox.run("gen check --base target").ok();
}

#[test]
fn a_damaged_file_is_restored_although_the_damage_is_committed() {
    let sandbox = managed();
    sandbox.write(DB, secret());
    sandbox.run(&command_in(&report(&sandbox), "gen secret encrypt")).ok();
    let without_block = sandbox.read(DB).split_once("\nsops:").unwrap().0.to_owned();
    for (file, text, command) in [
        (DB, without_block.as_str(), "gen check"),
        ("gen.lock", "version: [", "gen check"),
        ("gen.yaml", "", "gen bootstrap --cluster prod"),
    ] {
        sandbox.write(file, text);
        sandbox.commit_all();
        let output = sandbox.run(command);
        sandbox.run(&command_in(&(output.stdout + &output.stderr), "git checkout").replace("HEAD", "HEAD~1")).ok();
        sandbox.commit_all();
        sandbox.run(command).ok();
    }
}

#[test]
fn a_url_is_given_to_a_repository_with_several_clusters() {
    let sandbox = managed();
    sandbox.run("gen bootstrap --cluster staging --sops-type age").ok();
    sandbox.edit("gen.yaml", &format!("  url: {URL}\n"), "");
    sandbox.run("gen render").ok();
    sandbox.run(&command_in(&report(&sandbox), "gen bootstrap").replace("URL", URL)).ok();
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn a_literal_is_encrypted_in_a_file_of_its_own() {
    let (sandbox, file) = (managed(), "clusters/prod/db/kustomization.yaml");
    sandbox.write(file, "namespace: default\nsecretGenerator: [{name: db, literals: [password=k8Jq2mVx7p]}]");
    assert_eq!(command_in(&report(&sandbox), "gen secret"), "gen secret encrypt");
    sandbox.edit(file, "literals: [password=k8Jq2mVx7p]", "envs: [db.env]");
    sandbox.write("clusters/prod/db/db.env", "password=k8Jq2mVx7p\n");
    sandbox.commit_all();
    sandbox.run(&command_in(&report(&sandbox), "gen secret")).ok();
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn a_first_list_of_components_keeps_the_default_controllers() {
    let sandbox = Sandbox::with_app("");
    let instance = "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\n\
        metadata: {name: flux, namespace: flux-system}\nspec:\n  distribution: {version: 2.8.x, registry: example.com/flux}\n";
    sandbox.write("clusters/prod/flux.yaml", instance);
    let spec = "spec: {interval: 1h, image: example.com/web}";
    sandbox.write("app/image.yaml", manifest("image.toolkit.fluxcd.io/v1", "ImageRepository", "web", spec));
    let list = command_in(&report(&sandbox), "components:");
    assert!(list.contains("source-controller, kustomize-controller, helm-controller, notification-controller"));
    sandbox.write("clusters/prod/flux.yaml", format!("{instance}  {list}\n"));
    assert_eq!(sandbox.findings(), []);
}

#[test]
fn the_example_of_a_produced_name_is_valid_yaml() {
    let sandbox = Sandbox::with_app("");
    let write = |name: &str| sandbox.write("gen.yaml", format!("producers:\n- kind: Pool.a.example\n  name: {name}\n"));
    write("'{metadata.name'");
    write(&command_in(&sandbox.run("gen check").refused(&["without its `}`"]), ""));
    sandbox.run("gen check").ok();
}

#[test]
#[ignore = "needs the peers"]
fn encrypted_metadata_is_decrypted_before_it_is_encrypted_again() {
    let sandbox = managed();
    let own = sandbox.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap().to_owned();
    sandbox.write(DB, secret());
    sandbox.run(&format!("sops --config /dev/null encrypt --in-place --age {own} '{DB}'")).ok();
    sandbox.commit_all();
    let text = report(&sandbox);
    sandbox.run(&command_in(&text, "sops decrypt")).ok();
    sandbox.run(&command_in(&text, "gen secret encrypt").replace("REGEX", &command_in(&text, "'^"))).ok();
    assert_eq!(sandbox.findings(), []);
}

#[test]
#[ignore = "needs the peers"]
fn a_key_too_many_is_taken_off_one_file_and_no_value_ends_in_clear() {
    let sandbox = managed();
    sandbox.write(DB, format!("{}\n---\n{}", secret(), config_map("licence", "code: canary-value")));
    sandbox.run(&format!("gen secret encrypt --encrypted-regex '^(stringData|code)$' '{DB}'")).ok();
    sandbox.run(&format!("sops rotate --in-place --add-age {OTHER_KEY} '{DB}'")).ok();
    sandbox.commit_all();
    let text = report(&sandbox);
    ["sops updatekeys", "sops rotate"].into_iter().for_each(|start| drop(sandbox.run(&command_in(&text, start)).ok()));
    assert_eq!(sandbox.findings(), []);
    assert!(!sandbox.read(DB).contains("canary-value") && !sandbox.read(DB).contains(OTHER_KEY));
}

#[test]
#[ignore = "needs the peers"]
fn sops_updates_the_keys_of_a_file_whose_rules_are_in_a_subfolder() {
    let sandbox = Sandbox::with_app("");
    let own = age_key(&sandbox, KEY_FILE);
    sandbox.write("my vault/.sops.yaml", format!("creation_rules: [{{age: {own}}}]"));
    sandbox.write("my vault/a.env", "password=k8Jq2mVx7p\n");
    sandbox.run("sops --config 'my vault/.sops.yaml' encrypt --in-place 'my vault/a.env'").ok();
    sandbox.edit("my vault/.sops.yaml", &own, &format!("'{own},{OTHER_KEY}'"));
    sandbox.feed(&command_in(&report(&sandbox), "sops"), "y\n").ok();
    assert_eq!(sandbox.findings(), []);
}
