//! `--fetch`: a chart repository, a real OCI registry and a git remote, all on loopback.

mod servers;

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::helm::{RELEASE, by_helm, release, rendered, write_chart};
use crate::http::{Answer, Server};
use crate::support::*;

const SOURCE: &str = "app/source.yaml";

fn source(kind: &str, spec: Value) -> String {
    let mut spec = spec;
    spec["interval"] = json!("1m");
    manifest("source.toolkit.fluxcd.io/v1", kind, "there", &format!("spec: {spec}"))
}

fn from_repository(version: &str) -> String {
    release(
        "web",
        &format!(
            "chart: {{spec: {{chart: web, version: '{version}', sourceRef: {{kind: HelmRepository, name: there}}}}}}"
        ),
    )
}

/// Serves the folder `../served`, and counts the requests. `/private/` is the same behind a password.
fn serve(sandbox: &Sandbox) -> (Server, Arc<AtomicUsize>) {
    let (root, requests) = (sandbox.path("../served"), Arc::new(AtomicUsize::new(0)));
    let count = requests.clone();
    let server = Server::start(move |request| {
        count.fetch_add(1, Ordering::SeqCst);
        let is_known =
            request.headers.get("authorization") == Some(&format!("Basic {}", BASE64_STANDARD.encode("me:canary")));
        if request.path.starts_with("/private/") && !is_known {
            return Answer::new(401, "");
        }
        std::fs::read(root.join(&request.path.replace("/private/", "/")[1..]))
            .map_or(Answer::new(404, ""), |bytes| Answer::new(200, bytes))
    });
    (server, requests)
}

fn publish(sandbox: &Sandbox, versions: &[&str]) {
    for version in versions {
        write_chart(sandbox, "../web", version);
        sandbox.write("../web/small.yaml", "replicas: 0\nimage: {tag: small}\n");
        sandbox.run("helm package ../web --destination ../served").ok();
    }
    sandbox.run("helm repo index ../served").ok();
}

fn version(objects: &[Value]) -> String {
    objects.last().unwrap()["metadata"]["labels"]["helm.sh/chart"].as_str().unwrap().replace("web-", "")
}

#[test]
#[ignore = "needs the peers"]
fn a_chart_is_fetched_once_and_a_floating_version_is_printed() {
    let sandbox = Sandbox::with_app("");
    let (server, requests) = serve(&sandbox);
    publish(&sandbox, &["1.0.0", "1.2.0"]);
    sandbox.write(SOURCE, source("HelmRepository", json!({"url": format!("{}/private/", server.url)})));
    sandbox.write(RELEASE, from_repository("1.0.0"));
    assert!(sandbox.run("gen check --helm").ok().contains("not in the cache") && requests.load(Ordering::SeqCst) == 0);
    assert!(sandbox.run("gen build --helm --fetch").stderr.contains("helm repo add"));
    let logins = "../home/.config/helm/repositories.yaml";
    sandbox.write(logins, "repositories:\n\t- name: mine\n");
    assert!(sandbox.run("gen build --helm --fetch").stderr.contains("repositories.yaml:2: invalid YAML"));
    sandbox.remove(logins);
    sandbox.run(&format!("helm repo add mine {}/private --username me --password canary", server.url)).ok();
    let runs: Vec<Child> =
        (0..4).map(|_| sandbox.command("gen check --helm --fetch --strict").spawn().unwrap()).collect();
    assert!(runs.into_iter().all(|run| run.wait_with_output().unwrap().status.success()));
    let before = requests.load(Ordering::SeqCst);
    for flags in ["", "--fetch"] {
        assert_eq!(rendered(&sandbox, flags), by_helm(&sandbox, "web ../served/web-1.0.0.tgz", "default", json!({})));
    }
    assert_eq!(requests.load(Ordering::SeqCst), before);
    sandbox.edit(RELEASE, "chart: web,", "chart: web, valuesFiles: [values.yaml, small.yaml],");
    assert_eq!(rendered(&sandbox, "")[1]["spec"]["replicas"], 0);

    sandbox.write(RELEASE, from_repository("1.x"));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    sandbox.edit(RELEASE, "interval", "values: {replicas: 2}\n  interval");
    let diff = sandbox.run("gen diff --helm --fetch");
    assert!(
        diff.stderr.matches("at version 1.x is 1.2.0").count() == 1 && diff.stdout.contains("Deployment"),
        "{}",
        diff.stderr
    );
    assert_eq!(requests.load(Ordering::SeqCst), before + 2);
    publish(&sandbox, &["1.3.0"]);
    assert_eq!([version(&rendered(&sandbox, "")), version(&rendered(&sandbox, "--fetch"))], ["1.2.0", "1.3.0"]);

    // A HelmChart names it too, and so may a chart of this repository.
    let chart = json!({"chart": "web", "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "there"}});
    sandbox.write(
        RELEASE,
        [release("web", "chartRef: {kind: HelmChart, name: there}"), source("HelmChart", chart)].join("---\n"),
    );
    assert_eq!(version(&rendered(&sandbox, "")), "1.0.0");
    sandbox.write("charts/web/Chart.yaml", format!("{{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{{name: web, version: ~1.2, repository: '{}'}}]}}", server.url));
    sandbox.write(RELEASE, release("web", crate::helm::LOCAL));
    assert_eq!(version(&rendered(&sandbox, "--fetch")), "1.2.0");
    assert!(
        sandbox.snapshot("../home/.cache/gen").values().all(|bytes| !String::from_utf8_lossy(bytes).contains("canary"))
    );
}

#[test]
#[ignore = "needs the peers"]
fn a_range_picks_the_version_that_helm_picks() {
    let sandbox = Sandbox::with_app("");
    let (server, _) = serve(&sandbox);
    publish(
        &sandbox,
        &["0.0.3", "0.1.0", "0.1.5", "1.0.0", "1.2.0", "1.2.9", "1.10.0", "1.11.0-rc.1", "v2.0.0", "2.1.0-beta.2"],
    );
    sandbox.write(SOURCE, source("HelmRepository", json!({"url": server.url})));
    let ranges = [
        "*",
        "1",
        "1.2",
        "1.2.x",
        "~1.2.0",
        "~1",
        "^1.0",
        "^0.1.0",
        "^0.0.1",
        "^0",
        "2.0.0",
        "v1.0.0",
        ">=1.0.0 <1.10",
        ">= 1.0, < 2",
        "<=1.2",
        ">1.2 <2",
        "1.0 - 1.2",
        "0.x || 1.2.*",
        "!=2.0.0",
        ">=0.0.0-0",
        "1.x.x-0",
        "~1.11.0-0",
        "<1",
        "=1.2.0",
        "3.x",
        ">2",
        "latest",
    ];
    for range in ranges {
        let theirs = sandbox.run(&format!("helm show chart web --repo {} --version '{range}'", server.url));
        sandbox.write(RELEASE, from_repository(range));
        match documents(&theirs.stdout).first() {
            Some(chart) => assert_eq!(version(&rendered(&sandbox, "--fetch")), chart["version"], "{range}"),
            None => assert_eq!(sandbox.run("gen build --helm --fetch").status, Some(2), "{range}"),
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_failed_download_is_named_and_deletes_nothing() {
    let sandbox = Sandbox::with_app("");
    let (server, _) = serve(&sandbox);
    publish(&sandbox, &["1.0.0", "2.0.0"]);
    sandbox.write(SOURCE, source("HelmRepository", json!({"url": server.url})));
    sandbox.write(RELEASE, from_repository("1.0.0"));
    sandbox.git("init --initial-branch main");
    sandbox.commit_all();
    let fails = |part: &str| {
        let output = sandbox.run("gen diff --helm --fetch --fetch-timeout 1s");
        assert!(
            output.status == Some(2) && output.stdout.contains(part) && !output.stdout.contains("removed"),
            "{part}: {}{}",
            output.stdout,
            output.stderr
        );
    };
    sandbox.write(RELEASE, from_repository("3.0.0"));
    fails("its highest is 2.0.0");
    sandbox.write(RELEASE, from_repository("2.0.0"));
    sandbox.run("cp ../served/web-1.0.0.tgz ../served/web-2.0.0.tgz").ok();
    fails("does not match its digest");
    sandbox.write("../served/index.yaml", "entries: {web: [{version: 2.0.0, urls: [odd.tgz]}]}");
    for (make, part) in [
        ("tar -czf odd.tgz -P ../web/Chart.yaml", "leads outside the archive"),
        ("head -c 200 web-1.0.0.tgz >odd.tgz", "not a whole tar archive"),
        ("truncate -s 600M big && tar -cf - big | head -c 9999 >odd.tgz", "past the limit"),
    ] {
        sandbox.run(&format!("sh -c 'cd ../served && {make}'")).ok();
        fails(part);
    }
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (address, part) in
        [(silent.local_addr().unwrap().to_string(), "timed out"), ("127.0.0.1:1".to_owned(), "cannot reach")]
    {
        for spec in [
            json!({"url": format!("http://{address}")}),
            json!({"url": format!("oci://{address}/charts"), "type": "oci"}),
        ] {
            sandbox.write(SOURCE, source("HelmRepository", spec));
            fails(part);
        }
    }
}

struct Registry(Child);

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// It knows the user `me` with the password `canary`.
fn start_registry(sandbox: &Sandbox) -> (Registry, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    sandbox.write("../hash/Chart.yaml", "{apiVersion: v2, name: hash, version: 1.0.0}");
    sandbox.write("../hash/templates/a.yaml", "line: {{ htpasswd \"me\" \"canary\" }}");
    sandbox.write("../passwords", documents(&sandbox.run("helm template ../hash").ok())[0]["line"].as_str().unwrap());
    let config = json!({
        "version": "0.1", "http": {"addr": address}, "storage": {"filesystem": {"rootdirectory": sandbox.path("../registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": "../passwords"}},
    });
    sandbox.write("../registry.yaml", config.to_string());
    let mut command = sandbox.command("docker-registry serve ../registry.yaml");
    let registry = Registry(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    assert!((0..200).any(|_| {
        TcpStream::connect(&address).inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(50))).is_ok()
    }));
    (registry, address)
}

#[test]
#[ignore = "needs the peers"]
fn charts_and_artifacts_come_from_a_real_oci_registry() {
    let sandbox = Sandbox::with_app("");
    let (registry, address) = start_registry(&sandbox);
    sandbox.write(
        SOURCE,
        source("HelmRepository", json!({"url": format!("oci://{address}/charts"), "type": "oci", "insecure": true})),
    );
    sandbox.write(RELEASE, from_repository("1.x"));
    assert!(sandbox.run("gen build --helm --fetch").stderr.contains("helm registry login"));
    sandbox.run(&format!("helm registry login {address} --plain-http --username me --password canary")).ok();
    publish(&sandbox, &["1.0.0", "1.1.0", "2.0.0"]);
    let digests = ["1.0.0", "1.1.0", "2.0.0"].map(|version| {
        let pushed = sandbox.run(&format!("helm push ../served/web-{version}.tgz oci://{address}/charts --plain-http"));
        (pushed.stdout + &pushed.stderr).split_once("sha256:").unwrap().1[..64].to_owned()
    });
    let blob = sandbox.run("sha256sum ../served/web-1.1.0.tgz").ok()[..64].to_owned();
    let stored = format!("../registry/docker/registry/v2/blobs/sha256/{}/{blob}/data", &blob[..2]);
    let mut bytes = std::fs::read(sandbox.path(&stored)).unwrap();
    for is_damaged in [true, false] {
        bytes[20] ^= 1;
        sandbox.write(&stored, &bytes);
        assert_eq!(sandbox.run("gen build --helm --fetch").stderr.contains("does not match its digest"), is_damaged);
    }
    assert_eq!(rendered(&sandbox, "--fetch"), by_helm(&sandbox, "web ../served/web-1.1.0.tgz", "default", json!({})));

    sandbox.write(RELEASE, release("web", "chartRef: {kind: OCIRepository, name: there}"));
    let first = json!({"digest": format!("sha256:{}", digests[0]), "tag": "2.0.0"});
    for (wanted, expected, digest) in [
        (json!({"tag": "2.0.0"}), "2.0.0", &digests[2]),
        (json!({"semver": "<2", "tag": "2.0.0"}), "1.1.0", &digests[1]),
        (first, "1.0.0", &digests[0]),
    ] {
        sandbox.write(
            SOURCE,
            source(
                "OCIRepository",
                json!({"url": format!("oci://{address}/charts/web"), "ref": wanted, "insecure": true}),
            ),
        );
        assert_eq!(version(&rendered(&sandbox, "--fetch")), format!("{expected}_{}", &digest[..12]));
    }

    sandbox.remove(RELEASE);
    sandbox.write("../artifact/deploy/a.yaml", config_map("pushed", "a: b"));
    let push = format!(
        "flux push artifact oci://{address}/manifests:latest --path ../artifact --source a --revision b --creds me:canary"
    );
    sandbox.run(&push).ok();
    let child = kustomization("child", "deploy", "")
        .replace("kind: GitRepository, name: flux-system", "kind: OCIRepository, name: there, namespace: default");
    sandbox.write(
        SOURCE,
        [source("OCIRepository", json!({"url": format!("oci://{address}/manifests")})), child].join("---\n"),
    );
    assert!(sandbox.run("gen build --cluster prod --fetch").ok().contains("name: pushed"));
    drop(registry);
    let offline = sandbox.run("gen build --cluster prod --fetch");
    assert!(offline.stderr.contains("as last fetched: cannot reach") && offline.ok().contains("name: pushed"));
}

/// A repository that the user's git finds at a URL. It returns the ID of its first commit.
fn git_remote(sandbox: &Sandbox) -> String {
    let git = |args: &str| sandbox.git(&format!("-C ../remotes/org/repo {args}"));
    sandbox.write("../remotes/org/repo/kustomization.yaml", "resources: [deploy]\n");
    sandbox.write("../remotes/org/repo/deploy/kustomization.yaml", "resources: [a.yaml]\nnamePrefix: far-\n");
    sandbox.write("../remotes/org/repo/escape/kustomization.yaml", "resources: [../../app/base.yaml]\n");
    git("init --initial-branch master");
    for version in ["1.0.0", "1.1.0", "2.0.0-dev"] {
        sandbox.write("../remotes/org/repo/deploy/a.yaml", config_map("a", &format!("version: {version}")));
        write_chart(sandbox, "../remotes/org/repo/web", version);
        git("add --all");
        git("commit --message test");
        git(&format!("tag --annotate --message test v{version}"));
    }
    sandbox.git(&format!(
        "config --global url.file://{}/.insteadOf https://127.0.0.1:1/",
        sandbox.path("../remotes").display()
    ));
    git("rev-parse HEAD~2")
}

#[test]
#[ignore = "needs the peers"]
fn another_git_repository_is_built_at_each_kind_of_ref() {
    let sandbox = Sandbox::with_app("");
    let first = git_remote(&sandbox);
    let there = "kind: GitRepository, name: there, namespace: default";
    sandbox.write(
        "app/child.yaml",
        kustomization("child", "deploy", "").replace("kind: GitRepository, name: flux-system", there),
    );
    let at = |wanted: Value| {
        sandbox.write(SOURCE, source("GitRepository", json!({"url": "https://127.0.0.1:1/org/repo", "ref": wanted})));
        sandbox.run("gen build --cluster prod --fetch")
    };
    for (wanted, expected) in [
        (json!({}), "2.0.0-dev"),
        (json!({"tag": "v1.0.0", "branch": "master"}), "1.0.0"),
        (json!({"semver": ">=1"}), "1.1.0"),
        (json!({"semver": ">=1", "tag": "v1.0.0"}), "1.0.0"),
        (json!({"name": "refs/tags/v1.1.0"}), "1.1.0"),
        (json!({"commit": first, "branch": "master"}), "1.0.0"),
    ] {
        assert!(at(wanted).ok().contains(&format!("version: {expected}\n")));
    }
    assert!(!sandbox.run("gen build --cluster prod").ok().contains("far-a"));
    sandbox.write(
        RELEASE,
        release(
            "web",
            &format!("chart: {{spec: {{chart: web, reconcileStrategy: Revision, sourceRef: {{{there}}}}}}}"),
        ),
    );
    assert_eq!(version(&rendered(&sandbox, "")), format!("1.0.0_{}", &first[..12]));
    for (wanted, part) in
        [(json!({"branch": "absent"}), "remote ref"), (json!({"name": "--upload-pack=x"}), "names no branch")]
    {
        let output = at(wanted);
        assert!(output.status == Some(2) && output.stderr.contains(part), "{}", output.stderr);
    }
    assert!(sandbox.snapshot("../tmp").is_empty());
}

#[test]
#[ignore = "needs the peers"]
fn remote_files_and_bases_build_as_with_kustomize() {
    let sandbox = Sandbox::with_app("");
    git_remote(&sandbox);
    let (server, _) = serve(&sandbox);
    sandbox.write("../served/one.yaml", config_map("one", "a: b"));
    sandbox.write("../served/raw/files/two", config_map("two", "a: b"));
    let local = format!("file://{}//deploy", sandbox.path("../remotes/org/repo").display());
    let list = |entry: &str| {
        sandbox
            .write("app/kustomization.yaml", json!({"nameSuffix": "-x", "resources": ["base.yaml", entry]}).to_string())
    };
    let entries = [format!("{}/one.yaml", server.url), format!("{}/raw/files/two?ref=main", server.url), local.clone()];
    for entry in entries
        .iter()
        .map(String::as_str)
        .chain(["https://127.0.0.1:1/org/repo?ref=v1.0.0", "https://127.0.0.1:1/org/repo//deploy?ref=v1.1.0"])
    {
        list(entry);
        sandbox.run("gen build app").refused(&["not built", "--fetch"]);
        assert_eq!(sandbox.run("gen build app --fetch").ok(), sandbox.run("kustomize build app").ok(), "{entry}");
    }
    assert!(sandbox.run("gen check --fetch --strict").ok().contains(" 0 gaps."));
    list(&local);
    let report = sandbox.run("gen check --fetch").ok();
    assert!(report.contains("Kustomizations         2  -") && report.contains(" 1 gap."), "{report}");
    list("https://127.0.0.1:1/org/repo/escape");
    assert!(sandbox.run("gen check --fetch").stdout.contains("leads outside its repository"));
}

#[test]
fn cleaning_the_cache_leaves_what_is_not_gens() {
    let mut sandbox = Sandbox::with_app("");
    let (server, _) = serve(&sandbox);
    sandbox.set_var("GEN_CACHE_DIR", sandbox.path("../shared"));
    sandbox.write("../shared/blobs/mine.txt", "mine");
    sandbox.write("../served/one.yaml", config_map("one", "a: b"));
    sandbox.write("app/kustomization.yaml", format!("resources: ['{}/one.yaml']", server.url));
    sandbox.run("gen build app --fetch").ok();
    assert_eq!(sandbox.snapshot("../shared").len(), 3);
    sandbox.run("gen cache clean").ok();
    assert!(sandbox.snapshot("../shared").keys().eq(["blobs/mine.txt"]));
}
