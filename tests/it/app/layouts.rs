//! `gen app` in repositories that gen has not written, and that have no gen.yaml.

use serde_json::{Value, json};

use super::{PROMOTE, committed, has, object, rows};
use crate::helm::release;
use crate::support::*;

const CHART: &str =
    "chart:\n  spec:\n    chart: web\n    version: 1.0.0 # why\n    sourceRef: {kind: HelmRepository, name: acme}";

pub(crate) fn deployment(name: &str, image: &str) -> String {
    let spec = format!(
        "spec:\n  selector: {{matchLabels: {{app: {name}}}}}\n  template:\n    metadata: {{labels: {{app: {name}}}}}\n    \
         spec:\n      containers:\n        - name: main\n          image: {image}"
    );
    manifest("apps/v1", "Deployment", name, &spec)
}

fn source() -> String {
    manifest("source.toolkit.fluxcd.io/v1", "HelmRepository", "acme", "spec: {url: 'https://charts.example.com'}")
}

/// The clusters `staging` and `prod`. In each, the Kustomization `apps` applies `path`, where `CLUSTER` is its name.
/// `spec` holds more lines for that.
fn fleet(path: &str, spec: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git("init --initial-branch main");
    for cluster in ["staging", "prod"] {
        let sync = Sandbox::with_app("").read(SYNC).replace("prod", cluster);
        sandbox.write(&format!("clusters/{cluster}/flux-system/gotk-sync.yaml"), sync);
        let apps = kustomization("apps", &path.replace("CLUSTER", cluster), spec);
        sandbox.write(&format!("clusters/{cluster}/apps.yaml"), format!("{apps}---\n{}", source()));
        files.iter().for_each(|(file, text)| sandbox.write(&file.replace("CLUSTER", cluster), text));
    }
    sandbox.commit_all();
    sandbox
}

/// With a base that holds `manifests`, and an overlay for each cluster.
fn overlays(manifests: &str) -> Sandbox {
    let files = [
        ("apps/base/web/all.yaml", manifests),
        ("apps/base/web/kustomization.yaml", "resources:\n  - all.yaml\n"),
        ("apps/CLUSTER/kustomization.yaml", "# Ours.\nresources:\n  - ../base/web\n"),
    ];
    fleet("apps/CLUSTER", "", &files)
}

#[test]
fn a_line_that_one_cluster_reads_is_edited_and_all_else_in_the_file_stays() {
    let values = "values:\n  image: {repository: acme/web, tag: 'v1'}\n  jobImage:\n    acme/job:v1";
    let text =
        format!("# First.\n---\n{}---\n{}", config_map("a", "b: 1.0.0"), release("web", &format!("{CHART}\n{values}")));
    let text = text.replace('\n', "\r\n");
    let sandbox = fleet("apps/CLUSTER", "", &[("apps/CLUSTER/all.yaml", &text)]);
    sandbox.run("gen app set web --cluster staging --version 1.10 --image acme/web:v2 --image acme/job:v3").ok();
    let expected = text.replace("1.0.0 #", "\"1.10\" #").replace("'v1'", "'v2'").replace("job:v1", "job:v3");
    assert_eq!(sandbox.read("apps/staging/all.yaml"), expected);
    sandbox.run(PROMOTE).ok();
    assert_eq!(sandbox.read("apps/prod/all.yaml"), expected);
    has(&sandbox.run("gen app set web --cluster prod --version 2.0.0").ok(), "apps/prod/all.yaml:17");
    has(&sandbox.run(PROMOTE).stderr, "back from 2.0.0 to 1.10");
    assert!(!sandbox.exists("gen.yaml") && !sandbox.exists("gen.lock"));
}

#[test]
fn a_line_that_both_read_is_overridden_in_the_overlay_once() {
    let sandbox = overlays(&[deployment("api", "acme/api:1"), release("web", CHART)].join("---\n"));
    for version in ["2", "3"] {
        sandbox.run(&format!("gen app set api --cluster staging --image acme/api:{version}")).ok();
        sandbox.run(&format!("gen app set web --cluster staging --version {version}.0.0")).ok();
    }
    assert_eq!(sandbox.git("diff --name-only HEAD~4"), "apps/staging/kustomization.yaml");
    let overlay = sandbox.yaml("apps/staging/kustomization.yaml");
    assert_eq!(overlay["images"], json!([{"name": "acme/api", "newTag": "3"}]));
    assert_eq!(overlay["patches"].as_array().unwrap().len(), 1);
    assert_eq!(rows(&sandbox), ["api image acme/api 1 3", "web chart web 1.0.0 3.0.0"]);

    let pinned = format!("mirror.example.com/api@sha256:{}", "a".repeat(64));
    sandbox.run(&format!("gen app set api --cluster staging --image {pinned}")).ok();
    assert_eq!(
        object(&sandbox, "staging", "Deployment", "api")["spec"]["template"]["spec"]["containers"][0]["image"],
        pinned
    );
}

#[test]
fn another_app_with_the_same_image_keeps_it() {
    let sandbox = overlays(&[deployment("web", "acme/app:1"), deployment("worker", "acme/app:1")].join("---\n"));
    for version in ["2", "3"] {
        sandbox.run(&format!("gen app set web --cluster prod --image acme/app:{version}")).ok();
    }
    assert_eq!(rows(&sandbox), ["web image acme/app 3 1", "worker image acme/app 1 1"]);
    assert_eq!(sandbox.yaml("apps/prod/kustomization.yaml")["patches"].as_array().unwrap().len(), 1);
}

#[test]
fn without_an_overlay_the_flux_kustomization_overrides_and_without_that_gen_refuses() {
    let sandbox = fleet("apps", "", &[("apps/web.yaml", &deployment("web", "web:1"))]);
    sandbox.run("gen app set web --cluster prod --image web:2").ok();
    assert_eq!(sandbox.yaml("clusters/prod/apps.yaml")["spec"]["images"], json!([{"name": "web", "newTag": "2"}]));
    assert!(sandbox.read("clusters/prod/apps.yaml").ends_with(&source()));

    let files = [("apps/web.yaml", &*kustomization("web", "web", "")), ("web/web.yaml", &deployment("web", "web:1"))];
    let sandbox = fleet("apps", "", &files);
    let set = "gen app set web --cluster prod --image web:2";
    sandbox.run(set).refused(&["web/web.yaml:11", "also change the Deployment default/web in staging", "--also"]);
    sandbox.run("gen app remove web --cluster prod").refused(&["in staging", "--also"]);
    sandbox.run(&format!("{set} --also staging")).ok();
    assert_eq!((committed(&sandbox), rows(&sandbox)), ("web/web.yaml".into(), vec!["web image web 2 2".into()]));
    sandbox.run("gen app remove web --cluster prod --also staging").ok();
    sandbox.run("gen check").ok();
    assert!(rows(&sandbox).is_empty() && !sandbox.exists("web/web.yaml"));
}

#[test]
fn a_variable_is_changed_where_it_is_set_unless_others_use_it() {
    let variables = "postBuild:\n  substitute:\n    WEB: v1\n    BOTH: v1";
    let all = [("web", "WEB"), ("api", "BOTH"), ("job", "BOTH")]
        .map(|(name, tag)| deployment(name, &format!("{name}:${{{tag}}}")));
    let sandbox = fleet("apps", variables, &[("apps/all.yaml", &all.join("---\n"))]);
    let before = sandbox.read("clusters/prod/apps.yaml");
    sandbox.run("gen app set web --cluster prod --image web:v2").ok();
    assert_eq!(sandbox.read("clusters/prod/apps.yaml"), before.replace("WEB: v1", "WEB: v2"));
    sandbox.run("gen app set api --cluster prod --image api:v3").ok();
    assert_eq!(rows(&sandbox), ["api image api v3 v1", "job image job v1 v1", "web image web v2 v1"]);
}

#[test]
fn what_gen_cannot_know_is_not_promoted_or_called_unchanged() {
    let variables = "postBuild: {substituteFrom: [{kind: ConfigMap, name: live}]}";
    let sandbox = fleet("apps/CLUSTER", variables, &[("apps/CLUSTER/web.yaml", &deployment("web", "web:${TAG}"))]);
    sandbox.run(PROMOTE).refused(&["cannot know which version"]);
    let list: Value = serde_json::from_str(&sandbox.run("gen app list --format json").ok()).unwrap();
    let version = json!({
        "type": "image", "name": "web", "object": "Deployment default/web", "version": null,
        "file": "apps/prod/web.yaml", "line": 11,
    });
    assert_eq!(list["clusters"][0]["apps"][0]["versions"], json!([version]));

    // Prod's build fails today, and will read the base again once that is mended.
    let sandbox = overlays(&deployment("web", "web:1"));
    sandbox.edit("apps/prod/kustomization.yaml", "resources:", "resources:\n  - absent.yaml");
    sandbox.commit_all();
    sandbox.run("gen app set web --cluster staging --image web:2").ok();
    assert_eq!(committed(&sandbox), "apps/staging/kustomization.yaml");
    sandbox.run(PROMOTE).refused(&["absent.yaml", "cannot tell whether prod has web"]);
    let listed = sandbox.run("gen app list");
    assert!(listed.status == Some(2) && listed.stdout.contains("web") && listed.stderr.contains("absent.yaml"));
}

#[test]
fn a_version_goes_only_to_the_same_image_and_each_cluster_keeps_its_registry() {
    let sandbox = fleet("apps/CLUSTER", "", &[("apps/CLUSTER/web.yaml", &deployment("web", "a.example.com/web:1"))]);
    sandbox.run("gen app set web --cluster staging --image b.example.com/web:2").ok();
    has(&sandbox.run(PROMOTE).stderr, "keeps pulling from a.example.com/web");
    has(&sandbox.read("apps/prod/web.yaml"), "a.example.com/web:2");
    sandbox.run("gen app set web --cluster staging --image b.example.com/other:3").ok();
    sandbox.run(PROMOTE).refused(&["where staging has b.example.com/other"]);
}

#[test]
fn a_source_that_two_releases_share_is_not_changed_for_one() {
    let spec = "spec: {interval: 1h, url: 'oci://example.com/template', ref: {tag: 1.0.0}}";
    let chart = "chartRef: {kind: OCIRepository, name: template}";
    let all = [
        manifest("source.toolkit.fluxcd.io/v1", "OCIRepository", "template", spec),
        release("web", chart),
        release("api", chart),
    ];
    overlays(&all.join("---\n"))
        .run("gen app set web --cluster prod --version 2.0.0")
        .refused(&["HelmRelease default/api"]);
}

#[test]
fn a_tag_from_a_config_map_or_in_one_cluster_alone_is_promoted() {
    let values = config_map("values", "values.yaml: 'image: {repository: acme/web, tag: v1}'");
    let spec = format!("{CHART}\nvaluesFrom: [{{kind: ConfigMap, name: values}}]");
    let sandbox = overlays(&[values, release("web", &spec)].join("---\n"));
    sandbox.run("gen app set web --cluster staging --image acme/web:v2").ok();
    sandbox.edit("apps/staging/kustomization.yaml", "values:", "values:\n          cache: {image: {tag: v7}}");
    sandbox.commit_all();
    sandbox.run(PROMOTE).ok();
    assert_eq!(committed(&sandbox), "apps/prod/kustomization.yaml");
    let expected = json!({"cache": {"image": {"tag": "v7"}}, "image": {"tag": "v2"}});
    assert_eq!(object(&sandbox, "prod", "HelmRelease", "web")["spec"]["values"], expected);
}

#[test]
fn an_app_of_a_shared_kustomization_leaves_with_its_patches_and_comes_back_without_the_others() {
    let sandbox = overlays(&release("web", CHART));
    for cluster in ["staging", "prod"] {
        let patch = release("web", &format!("values: {{host: {cluster}}}"));
        sandbox.write(&format!("apps/{cluster}/host.yaml"), patch);
        sandbox.write(&format!("apps/{cluster}/api.yaml"), deployment("api", "api:1"));
        let listing = "resources:\n  - ../base/web\n  - api.yaml\npatches:\n  - path: host.yaml\n";
        sandbox.write(&format!("apps/{cluster}/kustomization.yaml"), listing);
    }
    sandbox.commit_all();
    sandbox.run("gen app set web --cluster staging --version 2.0.0").ok();
    has(&sandbox.run("gen app remove web --cluster prod").ok(), "its release is uninstalled");
    assert_eq!(committed(&sandbox), "apps/prod/host.yaml apps/prod/kustomization.yaml");
    assert_eq!(sandbox.read("apps/prod/kustomization.yaml"), "resources:\n  - api.yaml\n");
    sandbox.run(PROMOTE).ok();
    assert_eq!(rows(&sandbox), ["api image api 1 1", "web chart web 2.0.0 2.0.0"]);
    assert!(object(&sandbox, "prod", "HelmRelease", "web")["spec"]["values"].is_null());
}

#[test]
fn a_secret_in_a_shared_base_keeps_its_app_from_travelling() {
    let sandbox =
        overlays(&[deployment("web", "web:1"), manifest("v1", "Secret", "db", "stringData: {a: b}")].join("---\n"));
    sandbox.write("apps/prod/kustomization.yaml", "resources: []\n");
    sandbox.commit_all();
    sandbox.run(PROMOTE).refused(&["Secret default/db", "never travel"]);

    // Each cluster gives every namespace a Secret of its own.
    let secret = manifest("v1", "Secret", "vars", "stringData: {a: b}");
    let files = [("own/CLUSTER/vars.yaml", &*secret), ("apps/CLUSTER/a/kustomization.yaml", "resources: []\n")];
    let sandbox = fleet("apps/CLUSTER", "", &files);
    sandbox.write("apps/prod/a/kustomization.yaml", "resources: [../../../own/prod/vars.yaml]\n");
    let overlay = "namespace: shop\nresources:\n  - web.yaml\n  - ../../../own/staging/vars.yaml\n";
    sandbox.write("apps/staging/web/kustomization.yaml", overlay);
    sandbox.write("apps/staging/web/web.yaml", deployment("web", "web:1"));
    sandbox.commit_all();
    sandbox.run(&format!("{PROMOTE} --no-commit")).ok();
    assert_eq!(sandbox.read("apps/prod/web/kustomization.yaml"), overlay.replace("staging", "prod"));
}

#[test]
fn an_app_in_a_folder_for_its_namespace_is_copied_with_that_folder() {
    let sandbox = fleet("apps/CLUSTER", "", &[("apps/CLUSTER/a.yaml", &config_map("a", "b: c"))]);
    let own = kustomization("web", "apps/staging/shop/web/app", "targetNamespace: shop");
    let own = own.replace("name: flux-system}", "name: flux-system, namespace: flux-system}");
    for (file, text) in [
        ("kustomization.yaml", "namespace: shop\nresources:\n  - ./web/ks.yaml\n  - ./other.yaml\n"),
        ("other.yaml", &deployment("other", "other:1")),
        ("web/ks.yaml", &own),
        ("web/app/web.yaml", &deployment("web", "web:1")),
    ] {
        sandbox.write(&format!("apps/staging/shop/{file}"), text);
    }
    sandbox.commit_all();
    sandbox.run(PROMOTE).ok();
    let files = "apps/prod/shop/kustomization.yaml apps/prod/shop/web/app/web.yaml apps/prod/shop/web/ks.yaml \
                 clusters/prod/shop-namespace.yaml";
    assert_eq!(committed(&sandbox), files);
    assert_eq!(rows(&sandbox), ["other image other - 1", "web image web 1 1"]);
    assert_eq!(sandbox.yaml("apps/prod/shop/web/ks.yaml")["spec"]["path"], "./apps/prod/shop/web/app");
}

#[test]
fn a_new_app_is_listed_where_need_be_and_never_applied_twice() {
    let add = "gen app add api --namespace shop --cluster prod --image api:1";
    let sandbox = overlays(&deployment("web", "web:1"));
    sandbox
        .write("clusters/prod/kustomization.yaml", "resources:\n  - ./flux-system/gotk-sync.yaml\n  - ./apps.yaml\n");
    sandbox.commit_all();
    sandbox.run(add).ok();
    assert!(sandbox.read("clusters/prod/kustomization.yaml").ends_with("  - ./api.yaml\n  - ./shop-namespace.yaml\n"));
    sandbox.run("gen app remove api --cluster prod").ok();
    assert!(sandbox.read("clusters/prod/kustomization.yaml").ends_with("apps.yaml\n  - ./shop-namespace.yaml\n"));

    let sandbox = fleet("apps/CLUSTER", "", &[("apps/CLUSTER/a.yaml", &config_map("a", "b: c"))]);
    sandbox.run(add).ok();
    assert!(!sandbox.exists("clusters/prod/api.yaml"));
    sandbox.run("gen app promote api --from prod --to staging").ok();
    assert_eq!(rows(&sandbox), ["api image api 1 1"]);
    sandbox.run("gen check").ok();

    let sandbox = fleet("apps", "", &[("apps/a.yaml", &config_map("a", "b: c"))]);
    sandbox.run(add).refused(&["--dir"]);
    sandbox.run(&format!("{add} --dir services")).ok();
    assert_eq!(rows(&sandbox), ["api image api 1 -"]);
}

#[test]
fn a_namespace_that_an_unbuilt_part_may_create_is_asked_about() {
    let sandbox = overlays(&deployment("web", "web:1"));
    sandbox.write(
        "clusters/prod/other.yaml",
        kustomization("other", "x", "").replace("name: flux-system}", "name: other}"),
    );
    sandbox.commit_all();
    let add = "gen app add api --namespace shop --cluster prod --image api:1 --dry-run";
    sandbox.run(add).refused(&["--create-namespace", "--namespace-exists"]);
    has(&sandbox.run(&format!("{add} --create-namespace")).ok(), "shop-namespace.yaml");
    assert!(!sandbox.run(&format!("{add} --namespace-exists")).ok().contains("shop-namespace.yaml"));
    has(&sandbox.run("gen app list").stderr, "may be missing from 1 Kustomization of prod");
}

#[test]
fn one_of_several_apps_leaves_their_file_and_a_base_that_an_overlay_names_stays() {
    let (api, web) = (deployment("api", "api:1"), deployment("web", "web:1"));
    let sandbox = fleet("apps/CLUSTER", "", &[("apps/CLUSTER/all.yaml", &format!("{web}---\n{api}"))]);
    sandbox.run("gen app remove web --cluster prod").ok();
    assert_eq!(sandbox.read("apps/prod/all.yaml"), api);
    // Flux prunes nothing if the folder goes with its last file.
    has(&sandbox.run("gen app remove api --cluster prod").ok(), "Deployment default/api is deleted");
    assert!(sandbox.exists("apps/prod/kustomization.yaml"));

    let sandbox = overlays(&web);
    sandbox.write("apps/laptop/kustomization.yaml", "resources: [../base/web]\n");
    sandbox.commit_all();
    sandbox.run("gen app set web --cluster prod --image web:2").ok();
    sandbox.run("gen app remove web --cluster prod --also staging").ok();
    assert_eq!(committed(&sandbox), "apps/prod/kustomization.yaml apps/staging/kustomization.yaml");
    assert_eq!(sandbox.read("apps/prod/kustomization.yaml"), "# Ours.\nresources: []\n");
}

#[test]
fn apps_of_one_name_are_told_apart_by_their_namespaces() {
    let both = [deployment("web", "web:1"), deployment("web", "web:2").replace("default", "kube-public")];
    let sandbox = overlays(&both.join("---\n"));
    sandbox.run("gen app set web --cluster prod --image web:3").refused(&["default/web, kube-public/web"]);
    sandbox.run("gen app set kube-public/web --cluster prod --image web:3").ok();
    assert_eq!(rows(&sandbox), ["default/web image web 1 1", "kube-public/web image web 3 2"]);
}

#[test]
fn a_registry_from_a_secret_stays_a_variable_and_its_mask_is_never_written() {
    let spec = "suspend: true\npostBuild: {substituteFrom: [{kind: Secret, name: vars}]}";
    let secret = manifest("v1", "Secret", "vars", "stringData: {REGISTRY: hidden.example.com}");
    let (secret, web) = (secret.replace("default", "flux-system"), deployment("web", "${REGISTRY}/web:1"));
    let sandbox =
        fleet("apps/CLUSTER", spec, &[("clusters/CLUSTER/vars.yaml", &secret), ("apps/CLUSTER/web.yaml", &web)]);
    sandbox.edit("apps/staging/web.yaml", "web:1", "web:2");
    sandbox.commit_all();
    has(&sandbox.run(PROMOTE).stderr, "is suspended");
    assert_eq!(sandbox.read("apps/prod/web.yaml"), web.replace("web:1", "web:2"));

    // With a third cluster that reads prod's line, only an override would do.
    sandbox.write("clusters/dev/flux-system/gotk-sync.yaml", sandbox.read(SYNC).replace("prod", "dev"));
    for file in ["apps.yaml", "vars.yaml"] {
        sandbox.write(&format!("clusters/dev/{file}"), sandbox.read(&format!("clusters/prod/{file}")));
    }
    sandbox.edit("apps/staging/web.yaml", "web:2", "web:3");
    sandbox.commit_all();
    sandbox.run(PROMOTE).refused(&["in dev"]);
}
