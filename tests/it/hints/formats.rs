//! The hints about files, keys, git and downloads.

use super::command_in;
use crate::git_server;
use crate::http::{Answer, Server};
use crate::support::{KEY_FILE, SYNC, Sandbox, URL, config_map};

const SECRET: &str = "bundles/prod/secrets/flux-system/db.sops.yaml";

fn with_secret() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age")).ok();
    sandbox.feed("gen secret set flux-system/db key", "canary").ok();
    sandbox
}

/// The branch `pr` deletes the ConfigMap `gone`, which `main` has.
fn with_pull_request() -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.edit(SYNC, "interval: 1m,", "interval: 1m, ref: {branch: main},");
    sandbox.write("app/gone.yaml", config_map("gone", "a: b"));
    sandbox.git("init --initial-branch main");
    sandbox.git("config uploadpack.allowFilter true");
    sandbox.commit_all();
    sandbox.git("switch --create pr");
    sandbox.remove("app/gone.yaml");
    sandbox.commit_all();
    sandbox
}

/// Clones into `../clone`, and follows the hint of `command` there.
fn fetch_as_told(sandbox: &Sandbox, flags: &str, command: &str, status: i32) {
    sandbox.git(&format!("clone {flags} file://{} ../clone", sandbox.path("").display()));
    let first = sandbox.run(&format!("{command} --repo ../clone"));
    let message = first.stdout + &first.stderr;
    assert_eq!(first.status, Some(status), "{message}");
    sandbox.git(&command_in(&message, "git fetch").replacen("git", "-C ../clone", 1));
}

/// A source of the kind, and a Kustomization that applies its folder `vendor`.
fn with_source(kind: &str, spec: &str) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    let head = |kind: &str| format!("kind: {kind}\nmetadata: {{name: other, namespace: flux-system}}");
    sandbox.write(
        "app/other.yaml",
        format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\n{}\nspec: {{interval: 1m, {spec}}}\n---\n\
             apiVersion: kustomize.toolkit.fluxcd.io/v1\n{}\n\
             spec: {{interval: 1m, prune: true, path: vendor, sourceRef: {{kind: {kind}, name: other}}}}\n",
            head(kind),
            head("Kustomization")
        ),
    );
    sandbox
}

#[test]
fn the_base_of_a_check_can_be_fetched_as_the_hint_says() {
    for flags in ["--depth 1", "--single-branch --origin upstream"] {
        let sandbox = with_pull_request();
        fetch_as_told(&sandbox, flags, "gen check --base main", 2);
        sandbox.run("gen check --base main --repo ../clone").ok();
    }
}

#[test]
fn a_partial_clone_does_not_let_a_deletion_pass() {
    let sandbox = with_pull_request();
    fetch_as_told(&sandbox, "--filter=blob:none", "gen diff --fail-on danger", 1);
    assert!(sandbox.run("gen diff --repo ../clone").stdout.contains("ConfigMap default/gone is deleted"));
}

#[test]
fn a_damaged_copy_of_the_data_key_is_restored_and_not_taken_for_a_missing_key() {
    let sandbox = with_secret();
    sandbox.write(SECRET, sandbox.read(SECRET).replace("YWdlLWVu", "ZWdlLWVu"));
    sandbox.commit_all();
    let decrypt = format!("gen secret decrypt {SECRET}");
    let message = sandbox.run(&decrypt).refused(&["damaged"]);
    sandbox.run(&command_in(&message, "git checkout").replace("COMMIT", "HEAD~").replace("FILE", SECRET)).ok();
    assert!(sandbox.run(&decrypt).ok().contains("canary"));
}

#[test]
fn ciphertext_without_its_sops_block_is_not_to_be_encrypted_again() {
    let sandbox = with_secret();
    sandbox.write(SECRET, sandbox.read(SECRET).split("\nsops:").next().unwrap());
    let decrypt = format!("gen secret decrypt {SECRET}");
    let message = sandbox.run(&decrypt).refused(&["no `sops` block"]);
    assert!(!message.contains("gen secret encrypt"), "{message}");
    sandbox.run(&command_in(&message, "git checkout").replace("COMMIT", "HEAD").replace("FILE", SECRET)).ok();
    assert!(sandbox.run(&decrypt).ok().contains("canary"));
}

#[test]
fn a_key_in_place_of_its_path_is_not_printed() {
    let mut sandbox = with_secret();
    let text = sandbox.read(KEY_FILE);
    sandbox.remove(KEY_FILE);
    sandbox.stand_in("sops", "echo \"cannot open $SOPS_AGE_KEY_FILE\" >&2; exit 1");
    sandbox.set_var("SOPS_AGE_KEY_FILE", text.lines().last().unwrap());
    let decrypt = format!("gen secret decrypt {SECRET}");
    let message = sandbox.run(&decrypt).refused(&["holds a private key", "cannot open"]);
    assert!(!message.contains("AGE-SECRET-KEY"), "{message}");
    sandbox.write("../key.txt", text);
    sandbox.set_var("SOPS_AGE_KEY_FILE", "../key.txt");
    sandbox.run(&decrypt).ok();
}

#[test]
#[ignore = "needs the peers"]
fn a_pgp_key_is_mended_by_the_commands_in_its_hints() {
    let sandbox = with_secret();
    let gpg = |command: &str| sandbox.run(&command.replacen("gpg", "gpg --batch --passphrase ''", 1)).ok();
    gpg("gpg --faked-system-time 20200101T000000 --quick-generate-key ann@example.com ed25519 sign 1y");
    let listing = gpg("gpg --with-colons --list-keys");
    let id = listing.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':');
    let add = format!("gen key add {id} --name ann --dry-run");
    for cause in ["has expired", "no encryption subkey"] {
        gpg(&command_in(&sandbox.run(&add).refused(&[cause]), "gpg --quick"));
    }
    sandbox.run(&add).ok();

    let import = |text: &str| sandbox.feed("gen key import - --dry-run", text);
    let message = import(&gpg("gpg --export --armor")).refused(&["no private part"]);
    let private = gpg(&command_in(&message, &format!("gpg --export-secret-keys --armor {id}")));
    import(&private.lines().take(5).collect::<Vec<_>>().join("\n")).refused(&["not a whole PGP private key"]);
    import(&private).ok();
}

#[test]
fn a_yaml_fault_gets_the_remedy_for_its_own_line() {
    let sandbox = Sandbox::new();
    sandbox.write("kustomization.yaml", "resources: [map.yaml]\n");
    for (wrong, hint, right) in [
        ("script: |\n    // a comment\n  a: b\n  c: d: e", "quote values", "script: |\n    // a comment\n  c: 'd: e'"),
        ("// a comment\n  a: b", "starts with `#`", "# a comment\n  a: b"),
        ("a: \"b\u{1}\"", "as an escape", "a: \"b\\x01\""),
        ("a: !!int many", "remove the `!!` tag", "a: many"),
    ] {
        sandbox.write("map.yaml", config_map("map", wrong));
        sandbox.run("gen build").refused(&[hint]);
        sandbox.write("map.yaml", config_map("map", right));
        sandbox.run("gen build").ok();
    }
    sandbox.write("kustomization.yaml", "patches: [{target: {name: '*a'}, patch: a}]\n");
    sandbox.run("gen build").refused(&["\n  hint: write `.*`"]);
}

#[test]
fn gitmodules_is_read_as_git_reads_it() {
    let served = Sandbox::new();
    served.write("sub.git/map.yaml", config_map("vendored", "a: b"));
    for repository in ["sub.git", "top.git"] {
        served.git(&format!("init --initial-branch master {repository}"));
    }
    served.git("-C sub.git add --all");
    served.git("-C sub.git commit --message test");
    served.git(&format!(
        "-C top.git update-index --add --cacheinfo 160000,{},vendor",
        served.git("-C sub.git rev-parse HEAD")
    ));
    let server = git_server::serve(&served.path(""), None);
    let sandbox = with_source("GitRepository", &format!("url: '{}/top.git', recurseSubmodules: true", server.url));
    for text in [
        &b"# caf\xe9\r\n[submodule \"a\"]\r\n\tPath = vendor # a=b\r\n\t; url = ../old\r\n\tURL = ../sub.git ; ours\r\n"[..],
        b"\xef\xbb\xbf[submodule \"a\"] path = \"ven\"dor\n[submodule \"b\"]\n[submodule \"a\"]\nurl = ../s\\\nub.git",
    ] {
        served.write("top.git/.gitmodules", text);
        assert_eq!(served.git("config --file top.git/.gitmodules submodule.a.url"), "../sub.git");
        served.git("-C top.git add .gitmodules");
        served.git("-C top.git commit --message test");
        assert!(sandbox.run("gen build --cluster prod --fetch").ok().contains("name: vendored"));
    }
}

#[test]
fn a_registry_that_denies_access_names_a_file_of_logins_that_cannot_be_read() {
    let server = Server::start(|request| match request.headers.contains_key("authorization") {
        true => Answer::new(404, ""),
        false => Answer::new(401, "").header("WWW-Authenticate", "Basic realm=\"test\""),
    });
    let host = server.url.trim_start_matches("http://");
    let sandbox = with_source("OCIRepository", &format!("url: 'oci://{host}/a'"));
    let logins = format!(r#"{{"auths": {{"{host}": {{"auth": "bWU6d29yZA=="}}}}}}"#);
    for (text, expected) in [
        (format!("\u{feff}{logins}"), "config.json: it must be valid JSON"),
        (logins.replace("bWU6", "?"), "config.json: its `auth` for this registry is damaged"),
        (logins, "404 Not Found"),
    ] {
        sandbox.write("../home/.docker/config.json", text);
        let report = sandbox.run("gen check --fetch").stdout;
        assert!(report.contains(expected), "{report}");
    }
}

#[test]
fn a_key_file_may_be_named_like_a_key() {
    let mut sandbox = Sandbox::bootstrapped();
    sandbox.write("../age-secret-key-prod.txt", sandbox.read(KEY_FILE));
    sandbox.remove(KEY_FILE);
    sandbox.set_var("SOPS_AGE_KEY_FILE", "../age-secret-key-prod.txt");
    sandbox.run("gen key verify").ok();
}
