//! `--pr`, with stand-ins for `gh` and `glab`.

use serde_json::json;

use super::*;

const LINK: &str = "https://git.example.com/acme/fleet/pull/7";

/// Hides any real `gh` and `glab`.
pub(super) fn only_git_on_path(sandbox: &mut Sandbox) {
    for program in ["git", "cat"] {
        let real = sandbox.run(&format!("sh -c 'command -v {program}'")).ok();
        sandbox.script(&format!("../bin/{program}"), &format!("exec '{}' \"$@\"", real.trim()));
    }
    sandbox.set_var("PATH", sandbox.path("../bin"));
}

/// A repository whose protected remote goes by this URL, and is reached on the disk.
fn hosted_at(url: &str) -> Sandbox {
    let mut sandbox = with_remote();
    protect_main(&sandbox);
    sandbox.git(&format!("remote set-url origin {url}"));
    sandbox.git(&format!("config url.{}.insteadOf {url}", sandbox.path(REMOTE).display()));
    only_git_on_path(&mut sandbox);
    sandbox
}

/// A program that records each call's arguments and input, and lists what the file `open` holds.
fn stand_in(sandbox: &Sandbox, program: &str) {
    sandbox.write("../open", "[]");
    let record = format!("printf '%s\\0' \"$@\" >../{program}-$2.args; cat >../{program}-$2.input");
    sandbox.script(&format!("../bin/{program}"), &format!("{record}\n[ $2 = list ] && cat ../open || echo {LINK}"));
}

/// The value that follows a flag in a recorded call.
fn argument(sandbox: &Sandbox, call: &str, flag: &str) -> String {
    sandbox.read(&format!("../{call}.args")).split('\0').skip_while(|word| *word != flag).nth(1).unwrap().to_owned()
}

#[test]
fn gh_gets_the_diff_as_the_body_and_names_as_text() {
    let sandbox = hosted_at("git@github.com:acme/fleet.git");
    stand_in(&sandbox, "gh");
    stand_in(&sandbox, "glab");
    let printed = sandbox.run("gen render --branch 'a$(b);é#' --pr --message='--web `x`\n\nmore'").ok();
    assert!(printed.contains(&format!("Opened a pull request: {LINK}\n")), "{printed}");
    assert_pushed(&sandbox, "a$(b);é#");
    let given = ["--head", "--base", "--title", "--body-file"].map(|flag| argument(&sandbox, "gh-create", flag));
    assert_eq!(given, ["a$(b);é#", "main", "--web `x`", "-"]);
    let body = sandbox.read("../gh-create.input");
    assert!(body.starts_with("<!-- gen diff -->\n") && body.contains("cosmos/hub-3"), "{body}");
    assert!(!sandbox.exists("../glab-list.args"));
}

#[test]
fn the_body_leaves_out_what_others_merged_and_what_is_not_committed() {
    let sandbox = hosted_at("git@github.com:acme/fleet.git");
    stand_in(&sandbox, "gh");
    sandbox.git(&format!("clone {REMOTE} ../other"));
    sandbox.write(&format!("../other/{APP}"), config_map("merged-by-others", "a: b"));
    sandbox.git("-C ../other add --all");
    sandbox.git("-C ../other commit --message theirs");
    on_remote(&sandbox, "fetch ../other main:main");
    sandbox.write("clusters/prod/draft.yaml", config_map("not-committed", "a: b"));
    sandbox.run("gen render --branch scale --pr").ok();
    let body = sandbox.read("../gh-create.input");
    assert!(body.contains("cosmos/hub-3") && !body.contains("by-others") && !body.contains("not-committed"), "{body}");
}

#[test]
fn a_shallow_clone_without_the_base_still_gets_its_pull_request_and_the_remedy() {
    let sandbox = hosted_at(URL);
    stand_in(&sandbox, "gh");
    sandbox.run("gen render --branch scale --push").ok();
    sandbox.git(&format!("clone --depth 1 --branch scale file://{} ../other", sandbox.path(REMOTE).display()));
    let output = sandbox.run("gen render --repo ../other --pr");
    assert!(output.stderr.contains("git fetch --unshallow"), "{}", output.stderr);
    assert!(output.ok().contains(LINK) && sandbox.read("../gh-create.input").contains("could not tell"));
}

#[test]
fn an_open_pull_request_is_updated_below_what_people_wrote() {
    let sandbox = hosted_at("https://github.com/acme/fleet");
    sandbox.git("remote add upstream ../upstream.git");
    stand_in(&sandbox, "gh");
    let from_fork = json!({"number": 3, "url": "", "body": "", "isCrossRepository": true});
    let ours =
        json!({"number": 7, "url": LINK, "body": "Why.\r\n<!-- gen diff -->\nstale", "isCrossRepository": false});
    sandbox.write("../open", json!([from_fork, ours]).to_string());
    assert!(sandbox.run("gen render --branch scale --pr").ok().contains(&format!("Updated the pull request: {LINK}")));
    assert_eq!(argument(&sandbox, "gh-edit", "edit"), "7");
    assert_eq!(argument(&sandbox, "gh-edit", "--repo"), "https://github.com/acme/fleet");
    let body = sandbox.read("../gh-edit.input");
    assert!(body.starts_with("Why.\n\n") && !body.contains("stale") && !sandbox.exists("../gh-create.args"));
}

#[test]
fn glab_opens_and_then_updates_a_merge_request() {
    let sandbox = hosted_at("ssh://git@gitlab.example.com:2222/acme/infra/fleet.git");
    stand_in(&sandbox, "gh");
    stand_in(&sandbox, "glab");
    sandbox.run("gen render --branch scale --pr").ok();
    let given = ["--source-branch", "--target-branch", "--title"].map(|flag| argument(&sandbox, "glab-create", flag));
    assert_eq!(given, ["scale", "main", "Render gen.yaml"]);
    let body = argument(&sandbox, "glab-create", "--description");
    let open =
        json!([{"iid": 7, "web_url": LINK, "description": body, "source_project_id": 1, "target_project_id": 1}]);
    sandbox.write("../open", open.to_string());
    sandbox.run("gen render --pr").ok();
    assert_eq!(argument(&sandbox, "glab-update", "update"), "7");
    assert_eq!(argument(&sandbox, "glab-update", "--description"), body);
    assert!(!sandbox.exists("../gh-list.args"));
}

#[test]
fn on_an_unknown_host_each_program_is_asked_and_then_the_user() {
    let sandbox = hosted_at(URL);
    sandbox.script("../bin/gh", "echo no known GitHub host >&2; exit 1");
    let output = sandbox.run("gen render --branch scale --pr");
    assert!(output.stderr.contains("no known GitHub host"));
    assert!(output.ok().contains("https://git.example.com/acme/fleet/compare/main...scale"));
    stand_in(&sandbox, "glab");
    assert!(sandbox.run("gen render --pr").ok().contains(LINK));
}

#[test]
fn the_url_in_gen_yaml_does_not_choose_the_server_that_gets_the_programs_token() {
    let mut sandbox = with_remote();
    sandbox.edit("gen.yaml", URL, "https://gitlab.example.org/acme/fleet.git");
    sandbox.git("remote add upstream ../upstream.git");
    only_git_on_path(&mut sandbox);
    stand_in(&sandbox, "glab");
    sandbox.feed("gen bootstrap --token-stdin --branch moved --pr", "token").ok();
    assert!(!sandbox.read("../glab-list.args").contains("example.org"));
}

#[test]
fn a_program_that_fails_loses_no_push() {
    let sandbox = hosted_at("https://me:canary@github.com/acme/fleet.git");
    sandbox.script("../bin/gh", "echo log in to https://canary@github.com first >&2; exit 4");
    let output = sandbox.run("gen render --branch scale --pr");
    failed(&output, &["log in to", "gh auth status", "https://github.com/acme/fleet/compare/main...scale"]);
    assert!(!(output.stdout + &output.stderr).contains("canary"));
    assert_pushed(&sandbox, "scale");
}

#[test]
fn without_the_programs_the_page_to_open_is_printed() {
    let on_gitlab = "https://gitlab.com/a/b/c/-/merge_requests/new?\
                     merge_request%5Bsource_branch%5D=x%2Fy%23%26&merge_request%5Btarget_branch%5D=main";
    for (url, page) in [
        ("https://canary@github.com/a/b.git", "https://github.com/a/b/compare/main...x/y%23&?expand=1"),
        ("ssh://git@ssh.github.com:443/a/b.git", "https://github.com/a/b/compare/main...x/y%23&?expand=1"),
        ("git@gitlab.com:a/b/c.git", on_gitlab),
        ("git@bitbucket.org:a/b.git", "https://bitbucket.org/a/b/pull-requests/new?source=x%2Fy%23%26&dest=main"),
        ("http://git.example.com:3000/a/b/", "http://git.example.com:3000/a/b/compare/main...x/y%23&?expand=1"),
    ] {
        let printed = hosted_at(url).run("gen render --branch x/y#& --pr").ok();
        assert!(printed.contains(&format!("into main:\n  {page}\n")), "{printed}");
    }
}

#[test]
fn an_unknown_servers_own_link_beats_a_guess() {
    let sandbox = hosted_at(URL);
    let link = "https://git.example.com/acme/fleet/-/merge_requests/new?x=scale";
    sandbox.script(&format!("{REMOTE}/hooks/post-receive"), &format!("echo 'See https://example.com/news or {link}'"));
    assert!(sandbox.run("gen render --branch scale --pr").ok().contains(&format!("  {link}\n")));
}

#[test]
fn a_first_commit_is_pushed_though_no_pull_request_can_take_it() {
    let mut sandbox = Sandbox::new();
    only_git_on_path(&mut sandbox);
    stand_in(&sandbox, "gh");
    sandbox.git(&format!("init --bare --initial-branch main {REMOTE}"));
    sandbox.git("init --initial-branch main");
    sandbox.git(&format!("remote add origin {REMOTE}"));
    let line = format!("gen bootstrap --url {URL} --branch review --pr");
    let remedies = failed(&sandbox.run(&line), &["no branch main"]);
    assert_pushed(&sandbox, "review");
    sandbox.run(&remedies[0]).ok();
    assert!(sandbox.run(&line).ok().contains("Nothing to review") && !sandbox.exists("../gh-create.args"));
}
