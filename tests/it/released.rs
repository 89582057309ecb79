//! Repositories that earlier releases wrote. None of them may ever be changed to make this pass.

use std::path::Path;

use crate::support::*;

#[test]
fn a_repository_of_each_release_opens_whole_and_passes_the_check_before_and_after_a_render() {
    let releases: Vec<_> = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/released")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!releases.is_empty());
    for release in releases {
        let mut sandbox = Sandbox::new();
        sandbox.run(&format!("cp -R '{}/repository/.' .", release.display())).ok();
        sandbox.git("init --initial-branch main");
        sandbox.commit_all();
        sandbox.run("gen check --strict").ok();
        sandbox.feed("gen secret set default/new a --cluster prod", "b").ok();
        assert_eq!(sandbox.git("show --format= --name-only"), "bundles/prod/secrets/default/new.sops.yaml");
        sandbox.run("gen check --strict").ok();
        sandbox.git("tag unrendered");
        sandbox.run("gen render").ok();
        let migrated = sandbox.git("diff --name-only unrendered");
        assert!(migrated.lines().all(|file| [".sops.yaml", "gen.lock"].contains(&file)), "{migrated}");
        assert_eq!(sandbox.yaml("gen.lock")["version"], 2);
        sandbox.run("gen check --strict").ok();
        sandbox.run("gen diff --base unrendered").ok();
        sandbox.set_var("SOPS_AGE_KEY_FILE", release.join("throwaway.agekey"));
        assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
        sandbox.run("gen key verify").ok();
        for cluster in ["prod", "staging"] {
            assert!(
                sandbox
                    .run(&format!("gen build --cluster {cluster} --decrypt"))
                    .ok()
                    .contains("password: not-a-secret")
            );
        }
        sandbox.run("gen key rotate --cluster prod").ok();
        sandbox.run("gen check --strict").ok();
        sandbox.run("gen key verify").ok();
    }
}

#[test]
fn a_checkout_with_autocrlf_under_an_odd_path_gives_the_same_results() {
    let origin = crate::workload::rendered(&[]);
    origin.run("gen bootstrap --node-keys cosmos/hub=1").ok();
    origin.feed("gen secret set cosmos/db password", "one\ntwo\n").ok();
    origin.write("clusters/prod/à é/a b.yaml", config_map("odd", "text: |\n    one\n    two") + "---\n---\n");
    origin.commit_all();
    origin.git("clone --config core.autocrlf=true . '../été copy'");
    assert!(origin.read("../été copy/gen.yaml").contains("\r\n"));
    let both = |args: &str| [".", "'../été copy'"].map(|repo| origin.run(&format!("gen {args} --repo {repo}")).ok());
    for args in
        ["render", "check --strict", "build --decrypt", "diff --base HEAD --format json", "key verify", "secret list"]
    {
        let [clean, converted] = both(args);
        assert_eq!(clean, converted, "{args}");
    }
    origin.feed("gen secret set cosmos/db other --repo '../été copy'", "three").ok();
    assert_eq!(origin.git("-C '../été copy' status --short"), "");
}
