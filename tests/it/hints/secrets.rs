//! The hints of `gen secret` and `gen app`.

use super::hinted;
use crate::app::deployment;
use crate::support::*;

const AGE_KEY: &str = "bootstrap/prod/sops-age.sops.yaml";

/// The cluster `prod`, which has node keys.
fn one_cluster() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age --node-keys cosmos/hub=2"))
        .ok();
    sandbox
}

fn two_clusters() -> Sandbox {
    let sandbox = one_cluster();
    sandbox.run("gen bootstrap --cluster staging --sops-type age").ok();
    sandbox
}

#[test]
fn the_namespace_may_be_given_as_for_kubectl() {
    let sandbox = one_cluster();
    sandbox.feed("gen secret create generic db -n apps --from-file a=-", "one").ok();
    sandbox.feed("gen secret import - db -n apps", "c=three").ok();
    assert_eq!(
        ["a", "c"].map(|key| sandbox.run(&format!("gen secret get apps/db {key} --namespace apps")).ok()),
        ["one", "three"]
    );
    for target in ["other/db", "db.yaml"] {
        sandbox.feed(&format!("gen secret set {target} a -n apps"), "x").refused(&["leave out `--namespace`"]);
    }
}

#[test]
fn a_command_that_replaces_a_key_names_the_cluster_and_the_node() {
    let sandbox = two_clusters();
    for command in
        [format!("remove {HUB_0}"), format!("remove {AGE_KEY}"), "remove flux-system/sops-age --cluster prod".into()]
    {
        let rotate = hinted(&sandbox.run(&format!("gen secret {command}")), "gen ");
        assert!(sandbox.run(&format!("{rotate} --dry-run")).ok().contains("/prod/"), "{rotate}");
    }
}

#[test]
fn a_key_file_is_restored_although_the_damage_is_committed() {
    let sandbox = one_cluster();
    let ids = sandbox.run("gen node-keys list").ok();
    let damages: [&dyn Fn(); 2] = [&|| sandbox.write(HUB_0, sandbox.read(&HUB_0.replace("-0", "-1"))), &|| {
        [AGE_KEY, "gen.lock"].into_iter().for_each(|file| sandbox.remove(file))
    }];
    for damage in damages {
        damage();
        sandbox.commit_all();
        sandbox.run(&hinted(&sandbox.run("gen render"), "git checkout").replace("HEAD", "HEAD~")).ok();
        sandbox.commit_all();
        sandbox.run("gen render").ok();
        assert_eq!(sandbox.run("gen node-keys list").ok(), ids);
    }
}

#[test]
fn a_secret_moves_between_the_two_folders_with_its_values() {
    let sandbox = two_clusters();
    sandbox.feed("gen secret set default/db a --bootstrap --cluster prod", "one").ok();
    let refusal = || sandbox.feed("gen secret set default/db b --cluster prod", "two");
    let saved = sandbox.run(&hinted(&refusal(), "gen secret decrypt")).ok();
    sandbox.run(&hinted(&refusal(), "gen secret remove")).ok();
    sandbox.feed("gen secret import - --cluster prod", &saved).ok();

    sandbox.feed("gen secret set default/db a --bootstrap --cluster staging", "other").ok();
    let copy = "gen secret copy db -n default --from prod --to staging";
    sandbox.run(&hinted(&sandbox.run(copy), "gen secret remove")).ok();
    sandbox.run(copy).ok();
    assert_eq!(sandbox.run("gen secret get default/db a --cluster staging").ok(), "one");
}

#[test]
fn a_hint_offers_only_what_works_for_this_input() {
    let mut sandbox = one_cluster();
    let import = sandbox.feed("gen secret import -", "A=b").refused(&["NAMESPACE/NAME"]);
    assert!(!import.contains("--namespace"), "{import}");
    let misspelled = manifest("v1", "Secret", "db", "stringdata: {a: b}");
    sandbox.feed("gen secret import -", &misspelled).refused(&["did you mean `stringData`"]);
    sandbox.run("gen secret create generic default/db --from-file a=-").refused(&["/dev/null in place of `-`"]);
    sandbox.run("gen secret create generic default/db --from-file a=/dev/null").ok();
    sandbox.set_var("SOPS_EDITOR", "'");
    sandbox.run("gen secret edit default/db").refused(&["set SOPS_EDITOR"]);
}

#[test]
fn a_version_in_an_encrypted_file_is_changed_in_the_editor() {
    let (mut sandbox, file) = (one_cluster(), "clusters/prod/my web.yaml");
    let secret = manifest("v1", "Secret", "db", "stringData: {a: b}");
    sandbox.write(file, [deployment("web", "web:1"), secret].join("---\n"));
    sandbox.run(&format!("gen secret encrypt '{file}'")).ok();
    sandbox.script("../editor", r#"sed s/web:1/web:2/ "$1" > "$1.new" && mv "$1.new" "$1""#);
    sandbox.set_var("EDITOR", sandbox.path("../editor"));
    let set = "gen app set web --image web:2";
    sandbox.run(&hinted(&sandbox.run(set), "gen secret edit")).ok();
    assert!(sandbox.read(file).contains("image: web:2"));
}

#[test]
fn removing_an_app_keeps_the_rest_of_a_file_whose_name_only_contains_its_letters() {
    let (sandbox, other) = (Sandbox::with_app(""), config_map("hooks", "a: b"));
    sandbox.write("app/webhooks.yaml", [deployment("web", "web:1"), other.clone()].join("---\n"));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.run("gen app remove web").ok();
    assert_eq!(sandbox.read("app/webhooks.yaml"), other);
}
