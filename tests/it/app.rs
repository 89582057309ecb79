//! `gen app`, in repositories that gen has written. `layouts` has the others.

mod layouts;

use serde_json::{Value, json};

pub(crate) use self::layouts::deployment;
use crate::support::*;

const WEB: &str = "gen app add web --namespace shop --cluster staging --image ghcr.io/acme/web:1.4 --port 8080";
const PROMOTE: &str = "gen app promote web --from staging --to prod";

/// The clusters `staging` and `prod`, whose keys are of different types.
fn two_clusters() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster staging --url {URL} --sops-type age")).ok();
    sandbox.run("gen bootstrap --cluster prod --sops-type pgp").ok();
    sandbox
}

fn object(sandbox: &Sandbox, cluster: &str, kind: &str, name: &str) -> Value {
    let built = documents(&sandbox.run(&format!("gen build --cluster {cluster}")).ok());
    built.into_iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap_or_default()
}

/// The rows of `gen app list`, with single spaces.
fn rows(sandbox: &Sandbox) -> Vec<String> {
    let table = sandbox.run("gen app list").ok();
    table.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// The files that the last commit changed.
fn committed(sandbox: &Sandbox) -> String {
    sandbox.git("show --name-only --format= --no-renames HEAD").replace('\n', " ")
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[test]
fn an_app_is_added_promoted_updated_and_removed_in_one_commit_each() {
    let sandbox = two_clusters();
    let step = |command: &str| {
        let (before, files) = (sandbox.commits(), sandbox.snapshot(""));
        has(&sandbox.run(&format!("{command} --dry-run")).ok(), "dry run");
        assert!(sandbox.snapshot("") == files && sandbox.commits() == before, "{command}");
        let printed = sandbox.run(command).ok();
        assert_eq!((sandbox.commits(), sandbox.git("status --porcelain")), (before + 1, String::new()));
        sandbox.run("gen check --strict").ok();
        printed
    };
    step(WEB);
    assert_eq!(rows(&sandbox), ["web image ghcr.io/acme/web - 1.4"]);
    assert_eq!(object(&sandbox, "staging", "Service", "web")["spec"]["ports"][0]["port"], 8080);
    step(PROMOTE);
    assert_eq!(object(&sandbox, "prod", "Deployment", "web"), object(&sandbox, "staging", "Deployment", "web"));
    assert!(object(&sandbox, "prod", "Namespace", "shop").is_object());
    assert_eq!(sandbox.yaml("clusters/prod/web.yaml")["spec"]["decryption"]["secretRef"]["name"], "sops-gpg");

    step("gen app set web --cluster staging --image ghcr.io/acme/web:1.10");
    assert_eq!(committed(&sandbox), "apps/staging/web/kustomization.yaml");
    assert_eq!(rows(&sandbox), ["web image ghcr.io/acme/web 1.4 1.10"]);
    has(&step(PROMOTE), "prod: image ghcr.io/acme/web 1.4 -> 1.10");
    assert_eq!(sandbox.run(PROMOTE).ok(), "Nothing to change.\n");

    has(&step("gen app remove web --cluster staging"), "Deployment shop/web: deleted");
    assert_eq!(committed(&sandbox), "apps/staging/web/kustomization.yaml clusters/staging/web.yaml");
    step("gen app remove web --cluster prod");
    assert!(sandbox.snapshot("apps").is_empty());
}

#[test]
fn a_chart_gets_its_source_its_values_and_a_version_for_each_cluster() {
    let sandbox = two_clusters();
    sandbox.write("../values.yaml", "---\n# Enough for a failover.\nreplicas: 2\nimage:\n  tag: 1.0.0\n");
    let add = "gen app add --namespace shop --cluster staging";
    sandbox.run(&format!("{add} db --chart oci://registry.example.com/charts/db --version 1.0.0+a")).ok();
    let chart = "--chart https://charts.example.com/ --chart-name site --version 2.0.0 --values ../values.yaml";
    sandbox.run(&format!("{add} web {chart} --depends-on db")).ok();
    has(&sandbox.read("apps/base/web/release.yaml"), "    # Enough for a failover.\n");
    assert_eq!(object(&sandbox, "staging", "HelmRepository", "web")["spec"]["url"], "https://charts.example.com");
    assert_eq!(object(&sandbox, "staging", "HelmRelease", "web")["spec"]["values"]["replicas"], 2);

    sandbox.run(PROMOTE).refused(&["depends on the Kustomization flux-system/db", "promote that first"]);
    sandbox.run("gen app remove db --cluster staging").refused(&["clusters/staging/web.yaml:", "depends on db"]);
    sandbox.run("gen app promote db --from staging --to prod").ok();
    sandbox.run(PROMOTE).ok();
    sandbox.run("gen app set web --cluster staging --version '>=2.1' --image values.image:1.1.0").ok();
    sandbox.run("gen app set db --cluster staging --version 1.x").ok();
    assert_eq!(
        rows(&sandbox),
        ["db chart db 1.0.0_a 1.x", "web chart site 2.0.0 >=2.1", "web image values.image 1.0.0 1.1.0"]
    );
    has(&sandbox.run("gen app promote db --from staging --to prod").stderr, "`1.x` is a range");
    assert_eq!(object(&sandbox, "prod", "OCIRepository", "db")["spec"]["ref"], json!({"semver": "1.x"}));
    assert_eq!(sandbox.yaml("apps/prod/db/kustomization.yaml")["patches"].as_array().unwrap().len(), 1);
    sandbox.run("gen check --strict").ok();
}

#[test]
fn a_source_that_the_cluster_has_is_used() {
    let sandbox = Sandbox::bootstrapped();
    let source =
        manifest("source.toolkit.fluxcd.io/v1", "HelmRepository", "acme", "spec: {url: 'https://c.example.com/'}");
    sandbox.write("clusters/prod/sources.yaml", source.replace("default", "flux-system"));
    sandbox.commit_all();
    sandbox.run("gen app add web --namespace default --chart https://c.example.com --version 1.0.0").ok();
    assert!(!sandbox.exists("apps/base/web/repository.yaml"));
    let reference = &object(&sandbox, "prod", "HelmRelease", "web")["spec"]["chart"]["spec"]["sourceRef"];
    assert_eq!(*reference, json!({"kind": "HelmRepository", "name": "acme", "namespace": "flux-system"}));
}

#[test]
fn a_folder_becomes_one_app_of_only_the_files_that_are_built() {
    let sandbox = two_clusters();
    sandbox.write("../input/front.yaml", deployment("front", "front:1"));
    sandbox.write("../input/more/back.yaml", deployment("back", "back:2"));
    sandbox.write("../input/.env", "PASSWORD=hunter2hunter2\n");
    sandbox.write("../input/notes.txt", "nothing for a cluster\n");
    sandbox.write("../input/secret.yaml", manifest("v1", "Secret", "db", "stringData: {a: b}"));
    let add = "gen app add web --namespace shop --cluster staging --from ../input";
    sandbox.run(add).refused(&["secret.yaml:1", "gen secret"]);
    sandbox.remove("../input/secret.yaml");
    sandbox.run(add).ok();
    assert_eq!(
        Vec::from_iter(sandbox.snapshot("apps/base/web").into_keys()),
        ["front.yaml", "kustomization.yaml", "more/back.yaml"]
    );
    sandbox.run(PROMOTE).ok();
    sandbox.run("gen app set web --cluster staging --image other:3").refused(&["several images", "back, front"]);
    sandbox.run("gen app set web --cluster staging --image back:3").ok();
    assert_eq!(rows(&sandbox), ["web image back 2 3", "web image front 1 1"]);
}

#[test]
fn secrets_stay_behind_and_the_missing_ones_are_named() {
    let sandbox = two_clusters();
    sandbox.run(WEB).ok();
    let from = "envFrom: [secretRef: {name: db}, secretRef: {name: extra, optional: true}]\n          \
                env: [{name: A, valueFrom: {secretKeyRef: {name: common, key: web}}}]\n          image:";
    sandbox.edit("apps/base/web/deployment.yaml", "image:", from);
    sandbox.write("apps/staging/web/token.env", "token=none\n");
    let generator =
        "secretGenerator:\n  - {name: token, envs: [token.env], options: {disableNameSuffixHash: true}}\nimages:";
    sandbox.edit("apps/staging/web/kustomization.yaml", "images:", generator);
    sandbox.commit_all();
    for secret in [
        "db password --cluster staging",
        "common web --cluster staging",
        "common other --cluster staging",
        "common third --cluster prod",
    ] {
        sandbox.feed(&format!("gen secret set shop/{secret}"), "value").ok();
    }
    sandbox.run(PROMOTE).refused(&["missing-key", "web"]);
    for secret in ["common web --cluster prod", "db user --cluster staging", "db user --cluster prod"] {
        sandbox.feed(&format!("gen secret set shop/{secret}"), "value").ok();
    }
    let printed = sandbox.run(PROMOTE).ok();
    let missing = "  prod: shop/db needs password\n  prod: shop/token needs token\n";
    assert!(printed.ends_with(&format!("These are missing:\n{missing}")), "{printed}");
    assert_eq!(committed(&sandbox), "apps/prod/web/kustomization.yaml clusters/prod/web.yaml");
    assert!(object(&sandbox, "prod", "Secret", "token").is_null());
}

#[test]
fn bad_input_is_refused_and_writes_nothing() {
    let sandbox = two_clusters();
    sandbox.run(WEB).ok();
    sandbox.write("../list.yaml", "- a\n");
    let (before, add) = (sandbox.snapshot(""), "add api --cluster staging --namespace shop");
    for (args, part) in [
        ("add Web --cluster staging --namespace a --image a:1", "not a valid name"),
        ("add api --cluster staging --namespace ../a --image a:1", "not a valid name"),
        ("add api --namespace a --image a:1", "several clusters"),
        ("add web --cluster staging --namespace shop --image a:1", "already"),
        ("add gen-secrets --cluster staging --namespace shop --image a:1", "already"),
        ("add web --cluster prod --namespace shop --image a:1", "gen app promote"),
        (&format!("{add} --image nginx"), "neither a tag nor a digest"),
        (&format!("{add} --image 'a:1\nb: c'"), "the image has"),
        (&format!("{add} --image a:1 --depends-on wep"), "did you mean `web`"),
        (&format!("{add} --image a:1 --dir ../out"), "inside the repository"),
        (&format!("{add} --image a:1 --dir clusters/prod/apps"), "something else"),
        (&format!("{add} --chart https://me:pw@example.com --version 1.0.0"), "login"),
        (&format!("{add} --chart oci://example.com/a:1.0.0 --version 1.0.0"), "--version"),
        (&format!("{add} --chart https://example.com --version newest"), "neither the version"),
        (&format!("{add} --chart https://example.com --version 1.0.0 --values ../list.yaml"), "list.yaml:1"),
        ("set wep --cluster staging --image a:1", "did you mean `web`"),
        ("set web --cluster staging --version 1.0.0", "no chart"),
        ("set web --cluster staging --image a:1 --image a:2", "twice"),
        ("promote web --from staging --to staging", "the same cluster"),
        ("promote web --from staging --to prd", "no cluster `prd`"),
        ("promote web --from prod --to staging", "has no app"),
        ("remove web --cluster prod", "has no app"),
        ("list nothing", "no app"),
    ] {
        sandbox.run(&format!("gen app {args}")).refused(&[part]);
    }
    assert!(sandbox.snapshot("") == before);
}

#[test]
fn a_change_goes_to_a_branch_and_a_pull_request_without_the_users_drafts() {
    let mut sandbox = two_clusters();
    sandbox.stand_in("gh", "case \"$2\" in create) cat >\"$HOME/body\"; echo https://github.com/acme/fleet/pull/1;; list) echo '[]';; esac");
    sandbox.git("init --bare --initial-branch main ../remote.git");
    sandbox.git("remote add origin https://github.com/acme/fleet.git");
    sandbox.git(&format!(
        "config url.{}.insteadOf https://github.com/acme/fleet.git",
        sandbox.path("../remote.git").display()
    ));
    sandbox.run(&format!("{WEB} --push")).ok();
    sandbox.edit("apps/staging/web/kustomization.yaml", "1.4", "9.9");
    sandbox.run("gen app set web --cluster staging --image ghcr.io/acme/web:2").refused(&["not committed"]);
    sandbox.run(&format!("{PROMOTE} --branch promote --pr")).ok();
    has(&sandbox.git("--git-dir ../remote.git show promote:apps/prod/web/kustomization.yaml"), "\"1.4\"");
    has(&sandbox.read("../home/body"), "shop/web");
}
