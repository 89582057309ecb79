//! Runs the shell steps of the workflows and of the action, with stand-ins for the toolchain and the services.

use super::*;

/// It installs a gen whose `diff` is the script `../diff`, if a test has written one.
const CARGO: &str = r#"
echo "$@" >>"$SERVER/cargo.log"
while [ "$1" != --root ]; do shift; done
mkdir -p "$2/bin"
printf '#!/bin/sh\n[ "$1" = diff ] && [ -x ../diff ] && exec ../diff "$@"\nexec "%s" "$@"\n' "$REAL_GEN" >"$2/bin/gen"
chmod +x "$2/bin/gen""#;

/// `save METHOD URL FILE` adds or replaces a comment.
const SERVER: &str = r#"
comments=$SERVER/comments.json
save() {
  case $1 in
    POST) edit='. + [{id: (length + 1), user: {login: "github-actions[bot]"}, author: {id: 5}, body: $body}]' ;;
    *) edit='map(if (.id | tostring) == $id then .body = $body else . end)' ;;
  esac
  saved=$(jq --rawfile body "$3" --arg id "${2##*/}" "$edit" "$comments") && printf %s "$saved" >"$comments"
}"#;

const GH: &str = r#"
[ "$GH_TOKEN" = token ] || exit 4
case "$*" in
  'api --paginate repos/acme/fleet/issues/7/comments --jq '*) jq "$5" "$comments" ;;
  *'POST repos/acme/fleet/issues/7/comments '* | *'PATCH repos/acme/fleet/issues/comments/'*) save "$4" "$5" "${7#body=@}" ;;
  *) exit 1 ;;
esac"#;

/// It has no release, and one comment on each page.
const CURL: &str = r#"
case "$*" in */releases/download/*) printf 404; exit ;; esac
[ "$(cat)" = 'PRIVATE-TOKEN: token' ] || exit 22
shift 5
case "$*" in
  api/user) echo '{"id": 5}' ;;
  'api/projects/1/merge_requests/7/notes?'*) jq --argjson page "${1##*=}" '.[$page - 1:$page]' "$comments" ;;
  --request*' api/projects/1/merge_requests/7/notes'*) save "$2" "$5" "${4#body@}" ;;
  *) exit 22 ;;
esac"#;

const IMITATION: &str = "<!-- gen diff -->\nby somebody else";

/// A checkout of a pull request, on which somebody else has commented.
pub(super) fn pull_request(init: &str) -> Sandbox {
    let mut sandbox = Sandbox::bootstrapped();
    sandbox.run(&format!("gen ci init {init} {FROM_GIT}")).ok();
    sandbox.git("update-ref refs/remotes/origin/main HEAD");
    sandbox.write(APP, config_map("first", "a: b"));
    sandbox.git("switch --detach");
    sandbox.commit_all();
    let theirs = json!([{"id": 1, "user": {"login": "somebody"}, "author": {"id": 9}, "body": IMITATION}]);
    sandbox.write("../comments.json", theirs.to_string());
    for (name, script) in [("rustup", ""), ("cargo", CARGO), ("gh", GH), ("curl", CURL)] {
        sandbox.script(&format!("../bin/{name}"), &format!("{SERVER}{script}"));
    }
    let inside = |path: &str| sandbox.path(path).display().to_string();
    let path = sandbox.run("sh -c 'echo $PATH'").ok();
    for (name, value) in [
        ("PATH", format!("{}:{}:{}", inside("../tmp/gen/bin"), inside("../bin"), path.trim())),
        ("SERVER", inside("..")),
        ("REAL_GEN", env!("CARGO_BIN_EXE_gen").to_owned()),
        ("RUNNER_TEMP", inside("../tmp")),
        ("GITHUB_PATH", inside("../path")),
        ("GITHUB_OUTPUT", inside("../output")),
        ("GITHUB_STEP_SUMMARY", inside("../summary")),
        ("GITHUB_BASE_REF", "main".to_owned()),
        ("GITHUB_REPOSITORY", "acme/fleet".to_owned()),
        ("GITHUB_ACTION_PATH", env!("CARGO_MANIFEST_DIR").to_owned()),
        ("CI_PROJECT_DIR", inside("")),
        ("CI_API_V4_URL", "api".to_owned()),
        ("CI_MERGE_REQUEST_PROJECT_ID", "1".to_owned()),
        ("CI_MERGE_REQUEST_IID", "7".to_owned()),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", sandbox.git("rev-parse main")),
    ] {
        sandbox.set_var(name, value);
    }
    sandbox
}

pub(super) fn bash(sandbox: &Sandbox, script: &str, variables: [&Value; 2]) -> Output {
    let own = |name: &str| sandbox.run(&format!("printenv {name}")).stdout.trim_end().to_owned();
    let outputs = std::fs::read_to_string(sandbox.path("../output")).unwrap_or_default();
    let output = |start: &str| outputs.lines().rev().find_map(|line| line.strip_prefix(start)).unwrap_or("").to_owned();
    let target = Some(own("GITHUB_BASE_REF")).filter(|branch| !branch.is_empty());
    let expressions = [
        ("runner.temp", sandbox.path("../tmp").display().to_string()),
        ("github.base_ref", "main".to_owned()),
        (
            "github.base_ref && format('refs/remotes/origin/{0}', github.base_ref)",
            target.map(|branch| format!("refs/remotes/origin/{branch}")).unwrap_or_default(),
        ),
        ("github.action_repository", own("GITHUB_ACTION_REPOSITORY")),
        ("github.action_ref", own("GITHUB_ACTION_REF")),
        ("steps.sources.outputs.url", output("url=")),
        ("steps.sources.outputs.ref", output("ref=")),
        ("github.token", "token".to_owned()),
        ("github.event.pull_request.number", "7".to_owned()),
        ("inputs.fail-on", String::new()),
    ];
    let mut line = "env".to_owned();
    for (name, value) in variables.into_iter().filter_map(Value::as_object).flatten() {
        let mut value = value.as_str().unwrap().to_owned();
        expressions.iter().for_each(|(name, meaning)| value = value.replace(&format!("${{{{ {name} }}}}"), meaning));
        line += &format!(" {name}={}", shlex::try_quote(&value).unwrap());
    }
    sandbox.write("../step", script);
    sandbox.run(&format!("{line} bash -eo pipefail ../step"))
}

/// Runs every script of a job, and returns the names of the steps that failed, and what they all printed.
fn run_steps(sandbox: &Sandbox, job: &Value, env: &Value) -> (Vec<String>, String) {
    let (mut failed, mut printed) = (Vec::new(), String::new());
    for step in steps_of(job).iter().filter(|step| step["run"].is_string()) {
        let output = bash(sandbox, step["run"].as_str().unwrap(), [env, &step["env"]]);
        failed.extend((output.status != Some(0)).then(|| step["name"].as_str().unwrap().to_owned()));
        printed += &(output.stdout + &output.stderr);
    }
    (failed, printed)
}

fn github_job(sandbox: &Sandbox, name: &str) -> (Vec<String>, String) {
    let workflow = sandbox.yaml(GITHUB);
    run_steps(sandbox, &workflow["jobs"][name], &workflow["env"])
}

fn gitlab_job(sandbox: &Sandbox, name: &str) -> Output {
    let pipeline = sandbox.yaml(GITLAB);
    let (shared, job) = (&pipeline[".gen"], &pipeline[name]);
    let parts = [&shared["before_script"], &job["script"]].into_iter().flat_map(|list| list.as_array().unwrap());
    let script: Vec<&str> = parts.map(|part| part.as_str().unwrap()).collect();
    bash(sandbox, &script.join("\n"), [&shared["variables"], &job["variables"]])
}

/// The ways to run `gen check` in CI.
#[derive(Clone, Copy, Debug)]
pub(super) enum Runner {
    Github,
    Action,
    Gitlab,
}

impl Runner {
    pub(super) const ALL: [Self; 3] = [Self::Github, Self::Action, Self::Gitlab];

    pub(super) fn service(self) -> &'static str {
        if matches!(self, Self::Gitlab) { "gitlab" } else { "github" }
    }

    /// Installs gen and checks. Returns whether the job passed, and what it printed.
    pub(super) fn check(self, sandbox: &Sandbox) -> (bool, String) {
        let (failed, printed) = match self {
            Self::Github => github_job(sandbox, "check"),
            Self::Action => {
                let mut job = documents(&own_file("action.yml")).remove(0)["runs"].take();
                job["steps"].as_array_mut().unwrap().retain(|step| step["name"] != "Diff" && step["name"] != "Comment");
                run_steps(sandbox, &job, &Value::Null)
            }
            Self::Gitlab => {
                let output = gitlab_job(sandbox, "gen-check");
                return (output.status == Some(0), output.stdout + &output.stderr);
            }
        };
        (failed.is_empty(), printed)
    }
}

/// The one comment of the workflow's.
#[track_caller]
fn comment(sandbox: &Sandbox) -> String {
    let comments = sandbox.yaml("../comments.json");
    assert_eq!((comments.as_array().unwrap().len(), &comments[0]["body"]), (2, &json!(IMITATION)));
    comments[1]["body"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs the peers"]
fn each_service_keeps_one_comment_up_to_date() {
    let action = documents(&own_file("action.yml")).remove(0);
    let passes = |(failed, printed): (Vec<String>, String)| assert!(failed.is_empty(), "{failed:?}: {printed}");
    for (service, uses_action) in [("github", false), ("github", true), ("gitlab", false)] {
        let mut sandbox = pull_request(service);
        sandbox.set_var("GEN_GITLAB_TOKEN", "token");
        for name in ["first", "second"] {
            sandbox.write(APP, config_map(name, "a: b"));
            match service {
                "github" if uses_action => passes(run_steps(&sandbox, &action["runs"], &Value::Null)),
                "github" => passes(github_job(&sandbox, "diff")),
                _ => drop(gitlab_job(&sandbox, "gen-diff").ok()),
            }
            let report = sandbox.run("gen diff --base main --format markdown").stdout;
            assert!(comment(&sandbox) == report && report.contains(name), "{}", comment(&sandbox));
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_job_fails_for_trouble_or_a_gated_danger_and_comments_all_the_same() {
    let report = "echo '<!-- gen diff -->'; echo \"$@\"";
    for (flags, diff, fails, expected) in [
        ("", format!("{report}; exit 1"), false, "--format markdown\n"),
        ("--fail-on danger", format!("{report}; exit 1"), true, "--fail-on danger\n"),
        ("", format!("{report}; exit 2"), true, "--format markdown\n"),
        ("", "exit 2".to_owned(), true, "could not tell"),
    ] {
        let (github, mut gitlab) = (pull_request(&format!("github {flags}")), pull_request(&format!("gitlab {flags}")));
        gitlab.set_var("GEN_GITLAB_TOKEN", "token");
        [&github, &gitlab].into_iter().for_each(|sandbox| sandbox.script("../diff", &diff));
        assert_eq!(github_job(&github, "diff").0, Vec::from_iter(fails.then_some("Diff")));
        assert_eq!(gitlab_job(&gitlab, "gen-diff").status != Some(0), fails);
        for text in [comment(&github), github.read("../summary"), comment(&gitlab)] {
            assert!(text.contains(expected), "{text}");
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn without_a_token_gitlab_keeps_the_report_as_an_artifact_and_builds_gen_once() {
    let sandbox = pull_request("gitlab");
    sandbox.script("../diff", "echo report");
    gitlab_job(&sandbox, "gen-check").ok();
    assert!(gitlab_job(&sandbox, "gen-diff").ok().contains("no GEN_GITLAB_TOKEN"));
    assert_eq!(sandbox.read(sandbox.yaml(GITLAB)["gen-diff"]["artifacts"]["paths"][0].as_str().unwrap()), "report\n");
    let log = sandbox.read("../cargo.log");
    assert!(log.lines().count() == 1 && log.contains("--git https://git.example.com/acme/gen.git --rev v1.2"), "{log}");
    assert_eq!(sandbox.git("status --short"), "");
}

#[test]
#[ignore = "needs the peers"]
fn findings_fail_the_check_and_become_annotations() {
    let (github, gitlab) = (pull_request("github"), pull_request("gitlab"));
    [&github, &gitlab].into_iter().for_each(|sandbox| sandbox.write(APP, config_map("a", "port: 80")));
    let (failed, printed) = github_job(&github, "check");
    assert!(failed == ["Check"] && printed.contains(&format!("::error file={APP},line=5")), "{printed}");
    assert!(
        github.read("../cargo.log").ends_with("--git https://git.example.com/acme/gen.git --rev v1.2 gitops-gen\n")
    );
    assert_eq!(gitlab_job(&gitlab, "gen-check").status, Some(1));
    let issue = &gitlab.yaml(".gen-ci/code-quality.json")[0];
    assert_eq!(
        (&issue["location"], &issue["severity"]),
        (&json!({"path": APP, "lines": {"begin": 5}}), &json!("major"))
    );
}
