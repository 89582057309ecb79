//! `gen ci init`, action.yml and the hooks for pre-commit.

#[path = "../../xtask/src/dist/archive.rs"]
mod archive;
mod gate;
mod install;
mod steps;

use serde_json::{Value, json};

use crate::support::*;

const GITHUB: &str = ".github/workflows/gen.yml";
const GITLAB: &str = ".gitlab-ci.yml";
pub(crate) const FROM_GIT: &str = "--install-from https://git.example.com/acme/gen.git --rev v1.2";

fn own_file(path: &str) -> String {
    std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn steps_of(job: &Value) -> &[Value] {
    job["steps"].as_array().unwrap()
}

#[test]
fn the_workflow_is_committed_once_and_the_repository_still_passes() {
    let sandbox = Sandbox::bootstrapped();
    for service in ["github", "gitlab"] {
        sandbox.run(&format!("gen ci init {service} {FROM_GIT}")).ok();
        assert_eq!(sandbox.run(&format!("gen ci init {service} {FROM_GIT}")).ok(), "Nothing to change.\n");
    }
    assert_eq!(sandbox.git("diff --name-only HEAD~2"), format!("{GITHUB}\n{GITLAB}"));
    assert_eq!((sandbox.commits(), sandbox.findings()), (3, vec![]));
}

#[test]
fn a_repository_without_gen_yaml_gets_the_workflow_alone() {
    let sandbox = Sandbox::with_app("");
    sandbox.run(&format!("gen ci init github {FROM_GIT}")).refused(&["git init"]);
    sandbox.git("init --initial-branch master");
    sandbox.commit_all();
    sandbox.run(&format!("gen ci init github {FROM_GIT} --branch add-ci")).ok();
    assert_eq!((sandbox.git("diff --name-only master"), sandbox.git("status --short")), (GITHUB.into(), "".into()));
    assert_eq!(sandbox.yaml(GITHUB)["on"]["push"]["branches"], json!(["master"]));
}

#[test]
fn without_gen_yaml_the_sync_file_names_the_followed_branch() {
    let sandbox = Sandbox::with_app("");
    sandbox.edit(SYNC, "{interval: 1m,", "{interval: 1m, ref: {branch: live},");
    sandbox.git("init --initial-branch main");
    sandbox.git("remote add origin ../remote.git");
    sandbox.commit_all();
    assert!(
        sandbox
            .run(&format!("gen ci init github {FROM_GIT} --branch ci --pr --dry-run"))
            .ok()
            .contains("pull request into live")
    );
    sandbox.run(&format!("gen ci init github {FROM_GIT}")).ok();
    assert_eq!(sandbox.yaml(GITHUB)["on"]["push"]["branches"], json!(["live"]));
}

#[test]
fn the_followed_branch_stays_text() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run(&format!("gen ci init github {FROM_GIT} --sync-branch '!a+\"$b,'")).ok();
    sandbox.run(&format!("gen ci init gitlab {FROM_GIT}")).ok();
    assert_eq!(sandbox.yaml(GITHUB)["on"]["push"]["branches"], json!(["\\!a\\+\"$b,"]));
    assert_eq!(sandbox.yaml(GITLAB)[".gen"]["variables"]["GEN_BRANCH"], "!a+\"$$b,");
}

#[test]
fn the_workflow_has_least_permissions_no_secret_and_no_expression_in_a_script() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run(&format!("gen ci init github {FROM_GIT}")).ok();
    let (workflow, action) = (sandbox.yaml(GITHUB), documents(&own_file("action.yml")).remove(0));
    let jobs = &workflow["jobs"];
    assert_eq!(workflow["permissions"], json!({}));
    assert_eq!(jobs["check"]["permissions"], json!({"contents": "read"}));
    assert_eq!(jobs["diff"]["permissions"], json!({"contents": "read", "pull-requests": "write"}));
    assert_eq!(jobs["diff"]["steps"][0]["with"], json!({"fetch-depth": 0, "persist-credentials": false}));
    for step in [&jobs["check"], &jobs["diff"], &action["runs"]].into_iter().flat_map(steps_of) {
        assert!(!step["run"].to_string().contains("${{"), "{step}");
        assert_eq!(step.to_string().contains("github.token"), step["name"] == "Comment", "{step}");
    }
    assert!(!workflow.to_string().contains("secrets.") && !sandbox.read(GITHUB).contains("pull_request_target"));
}

#[test]
fn an_edited_workflow_is_replaced_only_with_force() {
    let sandbox = Sandbox::bootstrapped();
    for (service, path) in [("github", GITHUB), ("gitlab", GITLAB)] {
        sandbox.run(&format!("gen ci init {service} {FROM_GIT}")).ok();
        let written = sandbox.read(path);
        for saved in &encodings(&written)[..3] {
            sandbox.write(path, saved);
            assert_eq!(sandbox.run(&format!("gen ci init {service} {FROM_GIT}")).ok(), "Nothing to change.\n");
        }
        sandbox.write(path, format!("{written}# mine\n"));
        sandbox.run(&format!("gen ci init {service} {FROM_GIT}")).refused(&[path, "--force"]);
        sandbox.run(&format!("gen ci init {service} {FROM_GIT} --force")).ok();
        assert_eq!(sandbox.read(path), written);
    }
}

#[test]
fn the_drift_role_follows_the_repository_until_it_is_edited() {
    for service in ["github", "gitlab"] {
        let (sandbox, role) = (Sandbox::bootstrapped(), format!(".{service}/gen-drift-role.yaml"));
        let init = format!("gen ci init {service} --drift {FROM_GIT}");
        sandbox.run(&init).ok();
        sandbox.write(APP, manifest("v1", "LimitRange", "limits", "spec: {limits: []}"));
        sandbox.commit_all();
        sandbox.run(&init).ok();
        let written = sandbox.read(&role);
        for edited in [written.replace("limitranges", "pods"), format!("{written}# mine\n")] {
            sandbox.write(&role, &edited);
            sandbox.run(&init).refused(&[&role, "--force"]);
            assert_eq!(sandbox.read(&role), edited);
        }
        sandbox.run(&format!("{init} --force")).ok();
        assert_eq!(sandbox.read(&role), written);
    }
}

#[test]
fn the_users_own_gitlab_pipeline_is_never_touched() {
    let included = ".gitlab/gen/.gitlab-ci.yml";
    for theirs in encodings("stages: [.pre, lint, deploy]\njob: {stage: lint, script: !reference [.a, b]}\n") {
        let sandbox = Sandbox::bootstrapped();
        sandbox.write(GITLAB, &theirs);
        assert!(
            sandbox
                .run(&format!("gen ci init gitlab {FROM_GIT} --force"))
                .stderr
                .contains(&format!("- local: {included}"))
        );
        assert_eq!(sandbox.snapshot("")[GITLAB], theirs);
        assert_eq!(sandbox.yaml(included)[".gen"]["stage"], "lint");
    }
}

#[test]
fn a_gitlab_pipeline_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write(GITLAB, "stages:\n\t- lint\n");
    let notes = sandbox.run(&format!("gen ci init gitlab {FROM_GIT}")).stderr;
    assert!(notes.contains("stage `test`") && notes.contains("not tabs"), "{notes}");
}

#[test]
fn a_gen_that_is_no_release_must_be_told_where_the_workflow_gets_gen() {
    let sandbox = Sandbox::bootstrapped();
    for flags in ["github", "gitlab", "github --drift"] {
        sandbox.run(&format!("gen ci init {flags}")).refused(&["--install-from"]);
    }
    assert_eq!((sandbox.commits(), sandbox.git("status --short")), (1, String::new()));
}

#[test]
fn the_release_workflow_tells_gen_its_repository_and_its_tag() {
    let workflow = documents(&own_file(".github/workflows/release.yml")).remove(0);
    let build = steps_of(&workflow["jobs"]["build"]).iter().find(|step| step["name"] == "Build").unwrap();
    for variable in ["GEN_RELEASE_REPOSITORY", "GEN_RELEASE_TAG"] {
        assert!(build["env"][variable].is_string() && own_file("src/change/ci.rs").contains(variable), "{variable}");
    }
}

#[test]
fn a_source_that_is_no_plain_text_is_refused() {
    let sandbox = Sandbox::bootstrapped();
    let refusal = sandbox.run("gen ci init github --install-from https://canary@example.com/a --rev v1");
    assert!(!refusal.refused(&["--install-from"]).contains("canary"));
    sandbox.run(&format!("gen ci init github --install-from {URL} --rev '${{{{ a }}}}'")).refused(&["--rev"]);
}

#[test]
#[ignore = "needs the peers"]
fn actionlint_passes_the_workflow_and_a_use_of_the_action() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("action.yml", own_file("action.yml"));
    let job = "{runs-on: ubuntu-latest, steps: [{uses: ./, with: {fail-on: danger}}]}";
    sandbox.write(".github/workflows/action.yml", format!("on: pull_request\njobs:\n  gen: {job}\n"));
    for flags in ["", "--fail-on danger --sync-branch '!a+b'"] {
        sandbox.run(&format!("gen ci init github {FROM_GIT} --force {flags}")).ok();
        sandbox.run("actionlint").ok();
    }
}

#[test]
fn the_hooks_for_pre_commit_check_the_whole_repository() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.yaml", "replicas: 3", "replicas: 4");
    for hook in documents(&own_file(".pre-commit-hooks.yaml"))[0].as_array().unwrap() {
        assert_eq!((&hook["pass_filenames"], &hook["always_run"]), (&json!(false), &json!(true)));
        assert_eq!(sandbox.run(hook["entry"].as_str().unwrap()).status, Some(1));
    }
}
