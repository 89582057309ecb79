//! What fails the job that checks, and what it shows.

use super::steps::{Runner, pull_request};
use super::*;

/// A pull request into a branch that has an error and a gap.
fn with_old_error(runner: Runner) -> Sandbox {
    let mut sandbox = pull_request(runner.service());
    sandbox.write("clusters/prod/old.yaml", config_map("old", "port: 80"));
    sandbox.write("clusters/prod/widget.yaml", manifest("example.org/v1", "Widget", "x", ""));
    sandbox.commit_all();
    sandbox.git("update-ref refs/remotes/origin/main HEAD");
    let base = sandbox.git("rev-parse HEAD");
    sandbox.set_var("CI_MERGE_REQUEST_DIFF_BASE_SHA", base);
    sandbox.write(APP, config_map("second", "a: b"));
    sandbox.commit_all();
    sandbox
}

#[test]
#[ignore = "needs the peers"]
fn only_a_new_finding_fails_a_pull_request_and_the_gaps_are_shown() {
    for runner in Runner::ALL {
        let sandbox = with_old_error(runner);
        // The target branch has mended the error since, which does not make it the pull request's.
        let head = sandbox.git("rev-parse HEAD");
        sandbox.git("switch --detach origin/main");
        sandbox.git("rm clusters/prod/old.yaml");
        sandbox.commit_all();
        sandbox.git("update-ref refs/remotes/origin/main HEAD");
        sandbox.git(&format!("switch --detach {head}"));

        let (passed, printed) = runner.check(&sandbox);
        assert!(passed && printed.contains("1 in the base too, 1 gap."), "{runner:?}: {printed}");
        let shown = if matches!(runner, Runner::Gitlab) { printed } else { sandbox.read("../summary") };
        assert!(
            shown.contains("not checked: clusters/prod/widget.yaml") && shown.contains("1 without a schema"),
            "{shown}"
        );

        sandbox.write(APP, config_map("second", "port: 81"));
        let (passed, printed) = runner.check(&sandbox);
        assert!(!passed && printed.contains("1 error, 0 warnings, 1 in the base too"), "{runner:?}: {printed}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn on_a_push_or_without_the_base_every_finding_counts_unless_gen_yaml_ignores_it() {
    for runner in Runner::ALL {
        let mut sandbox = with_old_error(runner);
        for (base, note) in [("absent", true), ("", false)] {
            sandbox.set_var("GITHUB_BASE_REF", base);
            sandbox.set_var("CI_MERGE_REQUEST_DIFF_BASE_SHA", base);
            let (passed, printed) = runner.check(&sandbox);
            assert!(!passed && printed.contains("1 error, 0 warnings, 1 gap."), "{runner:?}: {printed}");
            assert_eq!(printed.contains("every finding counts as new"), note, "{runner:?}: {printed}");
        }
        let ignore = "check: {ignore: [{rule: invalid-object, path: clusters/prod/old.yaml}]}\n";
        sandbox.write("gen.yaml", sandbox.read("gen.yaml") + ignore);
        let (passed, printed) = runner.check(&sandbox);
        assert!(passed && printed.contains("1 ignored"), "{runner:?}: {printed}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_marked_place_for_credentials_works_once_it_is_uncommented() {
    let sandbox = Sandbox::bootstrapped();
    let uncomment = |service: &str, path: &str, lines: &str| {
        sandbox.run(&format!("gen ci init {service} {FROM_GIT}")).ok();
        let text = sandbox.read(path);
        assert!(text.contains("# CREDENTIALS OF PRIVATE CHARTS"), "{text}");
        sandbox.write(path, &*regex::Regex::new(&format!("(?m)^( +)# ({lines})")).unwrap().replace_all(&text, "$1$2"));
        sandbox.yaml(path)
    };
    assert_eq!(
        uncomment("gitlab", GITLAB, "HELM_")[".gen"]["variables"]["HELM_REGISTRY_CONFIG"],
        "$CHARTS_REGISTRY_CONFIG"
    );
    let workflow = uncomment("github", GITHUB, "- name|  ");
    sandbox.run("actionlint").ok();
    for (job, user) in [("check", "Check"), ("diff", "Diff")] {
        let position =
            |name: &str| steps_of(&workflow["jobs"][job]).iter().position(|step| step["name"] == name).unwrap();
        assert!(position("Log in") < position(user));
    }
}
