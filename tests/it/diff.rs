//! `gen diff`: its sides, what counts as a change, and its formats. `INSTA_UPDATE=always` writes the snapshots anew.

mod dangers;
mod secrets;

use serde_json::Value;

use crate::support::*;

const WEB: &str = "\
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: example.com:5000/web:1.0
          env: [{name: A, value: a}, {name: B, value: b}]
          ports: [{containerPort: 80}]
          resources: {limits: {cpu: 500m, memory: 1Gi}}
          args: [one, two]";

/// A repository on `main`, with these files committed beside those of [`Sandbox::with_app`].
fn committed(spec: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_app(spec);
    files.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox
}

fn with_web() -> Sandbox {
    committed("", &[("app/web.yaml", &manifest("apps/v1", "Deployment", "web", WEB))])
}

/// The report without the IDs of commits, after a check of the exit status.
#[track_caller]
fn diff(sandbox: &Sandbox, flags: &str, status: i32) -> String {
    let output = sandbox.run(&format!("gen diff {flags}"));
    assert_eq!(output.status, Some(status), "{}{}", output.stdout, output.stderr);
    let head = sandbox.git("rev-parse HEAD");
    output.stdout.replace(&head, "COMMIT").replace(&head[..7], "COMMIT")
}

#[track_caller]
fn report(sandbox: &Sandbox, flags: &str, status: i32) -> Value {
    serde_json::from_str(&diff(sandbox, &format!("--format json {flags}"), status)).unwrap()
}

/// Each object's change and name.
fn changes(report: &Value) -> Vec<String> {
    let describe = |object: &Value| format!("{} {}", object["change"], object["name"]).replace('"', "");
    report["objects"].as_array().unwrap().iter().map(describe).collect()
}

fn add_cluster(sandbox: &Sandbox, name: &str) {
    for file in [SYNC, APP] {
        sandbox.write(
            &file.replace("prod", name),
            sandbox.read(file).replace("clusters/prod", &format!("clusters/{name}")),
        );
    }
}

#[test]
fn each_format_shows_dangers_then_versions_then_objects_once_for_all_clusters() {
    let sandbox = with_web();
    add_cluster(&sandbox, "staging");
    sandbox.write("app/old.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: old}\n");
    sandbox.write("app/text.yaml", config_map("text", "run.sh: \"1\\n2\\n3\\n4\\n5\\n6\\n7\\n\""));
    sandbox.commit_all();
    sandbox.remove("app/old.yaml");
    sandbox.edit("app/web.yaml", "web:1.0", "web:1.1");
    sandbox.edit("app/web.yaml", "[one, two]", "[one, half, two]");
    sandbox.edit("app/text.yaml", "5", "five");
    sandbox.write("clusters/staging/new.yaml", config_map("new", "a: \"1\""));
    for format in ["text", "markdown", "json"] {
        insta::assert_snapshot!(format, diff(&sandbox, &format!("--format {format}"), 1));
    }
    let mut coloured = sandbox.command("gen diff");
    assert!(coloured.env("CLICOLOR_FORCE", "1").output().unwrap().stdout.contains(&0x1b));
    assert_eq!(changes(&report(&sandbox, "--cluster prod", 1)), ["removed old", "changed text", "changed web"]);
}

#[test]
fn one_change_is_shown_once_where_each_cluster_has_its_own_namespace() {
    let sandbox = with_web();
    add_cluster(&sandbox, "staging");
    sandbox.write("clusters/staging/app.yaml", kustomization("app", "app", "targetNamespace: trial"));
    sandbox.commit_all();
    sandbox.edit("app/web.yaml", "web:1.0", "web:1.1");
    for format in ["text", "markdown"] {
        insta::assert_snapshot!(format!("namespaces_{format}"), diff(&sandbox, &format!("--format {format}"), 1));
    }
    assert_eq!(changes(&report(&sandbox, "", 1)), ["changed web", "changed web"]);
}

#[test]
fn what_the_cluster_would_not_see_is_no_change() {
    let sandbox = with_web();
    let respelled = WEB
        .replace("[{name: A, value: a}, {name: B, value: b}]", "[{value: 'b', name: B}, {name: A, value: a}]")
        .replace("{containerPort: 80}", "{containerPort: 80, protocol: TCP}")
        .replace("cpu: 500m, memory: 1Gi", "memory: 1024Mi, cpu: 0.5")
        .replace("{labels: {app: web}}", "{labels: {app: web}, annotations: {}, creationTimestamp: null}");
    sandbox.remove("app/web.yaml");
    let text =
        manifest("apps/v1", "Deployment", "web", &format!("# Moved.\n{respelled}\n      volumes: []\nstatus: {{}}"));
    for bytes in encodings(&text).into_iter().take(3) {
        sandbox.write("app/moved/web.yml", bytes);
        assert!(diff(&sandbox, "", 0).contains("no changes"));
    }
}

#[test]
fn order_and_emptiness_are_changes_where_they_mean_something() {
    let pod = |init: &str, more: &str| {
        manifest(
            "apps/v1",
            "Deployment",
            "web",
            &format!("{WEB}\n      initContainers: [{init}]\n      volumes: [{{name: v{more}}}]"),
        )
    };
    let release = |values: &str| {
        manifest(
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelease",
            "r",
            &format!("spec: {{chartRef: {{kind: OCIRepository, name: r}}, values: {values}}}"),
        )
    };
    let sandbox = committed("", &[("app/web.yaml", &pod("{name: a}, {name: b}", "")), ("app/r.yaml", &release("{}"))]);
    sandbox.write("app/web.yaml", pod("{name: b}, {name: a}", ", emptyDir: {}").replace("one, two", "two, one"));
    sandbox.write("app/r.yaml", release("{limit: null, list: [], port: '80'}"));
    insta::assert_snapshot!(diff(&sandbox, "", 1));
}

#[test]
fn a_generated_object_under_a_new_hash_is_one_change_and_no_deletion() {
    let web =
        manifest("apps/v1", "Deployment", "web", &format!("{WEB}\n          envFrom: [configMapRef: {{name: conf}}]"));
    let kustomization =
        "namespace: default\nresources: [web.yaml]\nconfigMapGenerator: [{name: conf, literals: [a=1, b=2]}]";
    let sandbox = committed("", &[("app/web.yaml", &web), ("app/kustomization.yaml", kustomization)]);
    sandbox.edit("app/kustomization.yaml", "a=1", "a=3");
    insta::assert_snapshot!(diff(&sandbox, "--fail-on danger", 0));
}

#[test]
fn the_default_base_is_where_the_branch_left_the_followed_one() {
    let sandbox = with_web();
    sandbox.git("switch --create review");
    sandbox.write("app/mine.yaml", config_map("mine", "a: b"));
    sandbox.commit_all();
    sandbox.git("switch main");
    sandbox.write("app/theirs.yaml", config_map("theirs", "a: b"));
    sandbox.commit_all();
    assert_eq!(changes(&report(&sandbox, "--head review", 1)), ["added mine"]);
    sandbox.git("switch review");
    sandbox.write("app/untracked.yaml", config_map("untracked", "a: b"));
    sandbox.write("app/ignored.yaml", config_map("ignored", "a: b"));
    sandbox.write(".gitignore", "ignored.yaml\n");
    sandbox.git("rm --cached app/web.yaml");
    let before = (sandbox.snapshot("."), sandbox.read(".git/HEAD"), std::fs::read(sandbox.path(".git/index")).unwrap());
    assert_eq!(changes(&report(&sandbox, "", 1)), ["added mine", "added untracked"]);
    assert_eq!(changes(&report(&sandbox, "--base main... --head HEAD", 1)), ["added mine"]);
    assert_eq!(changes(&report(&sandbox, "--base main --head HEAD", 1)), ["added mine", "removed theirs"]);
    assert!(
        before
            == (sandbox.snapshot("."), sandbox.read(".git/HEAD"), std::fs::read(sandbox.path(".git/index")).unwrap())
    );
    sandbox.run("gen diff --base absent").refused(&["no commit `absent`"]);
}

#[test]
fn a_shallow_clone_gets_a_command_that_mends_it() {
    let sandbox = with_web();
    sandbox.git("switch --create review");
    sandbox.write("app/mine.yaml", config_map("mine", "a: b"));
    sandbox.commit_all();
    for (clone, flags) in [("one", ""), ("two", "--base origin/main"), ("three", "--base HEAD~1")] {
        sandbox.git(&format!("clone --depth 1 file://{} ../{clone}", sandbox.path("").display()));
        sandbox.git(&format!("-C ../{clone} remote set-head origin --delete"));
        sandbox.write(
            &format!("../{clone}/{SYNC}"),
            sandbox.read(SYNC).replace("interval: 1m,", "interval: 1m, ref: {branch: main},"),
        );
        let flags = format!("--repo ../{clone} {flags}");
        let message = sandbox.run(&format!("gen diff {flags}")).refused(&["shallow"]);
        let command = message.split('`').find(|part| part.starts_with("git fetch")).unwrap();
        sandbox.git(&command.replace("git fetch", &format!("-C ../{clone} fetch")));
        assert!(changes(&report(&sandbox, &flags, 1)).contains(&"added mine".to_owned()));
    }
}

#[test]
fn a_side_that_does_not_build_is_not_compared_and_deletes_nothing() {
    let child = kustomization("child", "child", "");
    let sandbox = committed("", &[("app/child.yaml", &child), ("child/a.yaml", &config_map("a", "a: b"))]);
    sandbox.write("app/broken.yaml", "a: [\n");
    sandbox.write("clusters/prod/new.yaml", config_map("new", "a: b"));
    insta::assert_snapshot!(diff(&sandbox, "--fail-on danger", 2));
    sandbox.commit_all();
    sandbox.remove("app/broken.yaml");
    diff(&sandbox, "--fail-on danger", 0);
    let mended = report(&sandbox, "", 1);
    assert!(changes(&mended).is_empty() && mended["notCompared"][0]["reason"].as_str().unwrap().contains("the base"));
}

#[test]
fn what_gen_does_not_build_is_a_note_until_the_change_touches_it() {
    let sandbox = with_web();
    sandbox.write("app/kustomization.yaml", "resources: [web.yaml, 'https://example.com/org/repo?ref=v1']");
    let found = report(&sandbox, "", 1);
    assert!(changes(&found).is_empty() && found["notCompared"][0]["cause"] == "touched");
    sandbox.commit_all();
    assert!(diff(&sandbox, "", 0).contains("1 built on neither side"));
    sandbox.edit("app/kustomization.yaml", "v1", "v2");
    assert!(diff(&sandbox, "", 1).contains("Not compared"));
}

#[test]
fn objects_whose_variables_leave_the_build_are_not_taken_for_deleted() {
    let spec = "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}";
    let vars = config_map("vars", "ENV: prod").replace("default", "flux-system");
    let sandbox =
        committed(spec, &[("clusters/prod/vars.yaml", &vars), ("app/a.yaml", &config_map("'a-${ENV}'", "a: b"))]);
    sandbox.remove("clusters/prod/vars.yaml");
    let found = report(&sandbox, "", 1);
    assert_eq!(
        (changes(&found), &found["notCompared"][0]["cause"]),
        (vec!["removed vars".to_owned()], &"touched".into())
    );
}

#[test]
fn a_first_commit_and_a_new_cluster_only_add() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --no-commit")).ok();
    assert_eq!(sandbox.run("gen diff").status, Some(1));
    sandbox.commit_all();
    sandbox.run("gen bootstrap --cluster staging --no-commit").ok();
    let found = report(&sandbox, "--fail-on danger", 0);
    assert!(changes(&found).len() > 20 && changes(&found).iter().all(|change| change.starts_with("added")));
    assert_eq!(changes(&report(&sandbox, "--cluster staging", 1)), changes(&found));
}

#[test]
fn text_from_the_repository_stays_text_in_markdown() {
    let sandbox = with_web();
    let hostile = "x`</summary>@team|<img src=x>";
    sandbox.write(
        "app/a.yaml",
        manifest("example.com/v1", "Thing", &format!("'{hostile}'"), "spec: {image: 'a|b:1', text: a}"),
    );
    sandbox.write("app/b.yaml", config_map(&format!("'{hostile}'"), "a: b"));
    sandbox.commit_all();
    sandbox.remove("app/b.yaml");
    sandbox.edit("app/a.yaml", "b:1', text: a", "b:`2', text: \"```\\n</details>\\n\\e[2J\\u202e\"");
    insta::assert_snapshot!(diff(&sandbox, "--format markdown", 1));
    assert!(!diff(&sandbox, "", 1).contains(['\x1b', '\u{202e}']));
}

#[test]
fn markdown_fits_a_comment_says_what_it_cut_and_keeps_every_danger() {
    let many = |count: usize, prefix: &str, value: &str| {
        (0..count)
            .map(|number| config_map(&format!("{prefix}-{number}"), &format!("a: {value}")))
            .collect::<Vec<_>>()
            .join("---\n")
    };
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: zzz}\n";
    let files = [
        ("app/gone.yaml", many(1200, "gone", "b")),
        ("app/kept.yaml", many(300, "kept", "b")),
        ("app/flood.yaml", many(4000, "flood", "b")),
    ];
    let sandbox = committed("", &files.each_ref().map(|(path, text)| (*path, text.as_str())));
    sandbox.write("app/zzz.yaml", namespace);
    sandbox.commit_all();
    sandbox.write("app/kept.yaml", many(300, "kept", &"é".repeat(500)));
    sandbox.remove("app/gone.yaml");
    let text = diff(&sandbox, "--format markdown", 1);
    assert!(text.len() <= 65_536 && text.contains("Cut to fit"), "{}", text.len());
    assert!((0..1200).all(|number| text.contains(&format!("`ConfigMap default/gone-{number}`"))));
    assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
    ["app/flood.yaml", "app/zzz.yaml"].iter().for_each(|file| sandbox.remove(file));
    let text = diff(&sandbox, "--format markdown", 1);
    assert!(
        text.len() <= 65_536
            && text.contains("`Namespace zzz`")
            && text.contains("5201 dangers")
            && text.contains("which are counted")
    );
}

#[test]
fn an_old_failure_may_be_allowed_until_the_change_reaches_it() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("clusters/prod/old.yaml", kustomization("old", "old", ""));
    sandbox.write("old/kustomization.yaml", "resources: [kept.yaml, lost.yaml]\n");
    sandbox.write("old/kept.yaml", config_map("kept", "a: b"));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    let after = |file: &str, text: &str| {
        sandbox.git("checkout HEAD -- .");
        sandbox.write(file, text);
        ["", "--allow-old-failures"].map(|flag| {
            let output = sandbox.run(&format!("gen diff --base HEAD --fail-on danger {flag}"));
            assert!(output.stdout.contains("lost.yaml"), "{}", output.stdout);
            output.status.unwrap()
        })
    };
    assert_eq!(after("app/base.yaml", &config_map("base", "a: c")), [2, 0]);
    assert_eq!(after("app/base.yaml", "a: ["), [2, 2]);
    assert_eq!(after("old/kept.yaml", &config_map("kept", "a: c")), [2, 2]);
}
