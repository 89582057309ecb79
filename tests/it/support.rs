//! A sandbox with an empty HOME and an empty environment, in which gen, git and the peers run.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::Value;

pub(crate) const URL: &str = "https://git.example.com/acme/fleet.git";
pub(crate) const KEY_FILE: &str = "../home/.config/sops/age/keys.txt";
pub(crate) const HUB_0: &str = "bundles/prod/node-keys/cosmos/hub-0.sops.yaml";
pub(crate) const CLUSTER_KEY: &str = "bootstrap/prod/sops-gpg.sops.yaml";
pub(crate) const APP: &str = "clusters/prod/app.yaml";
pub(crate) const SYNC: &str = "clusters/prod/flux-system/gotk-sync.yaml";

/// Commands run in the folder `fleet`, and paths start there. HOME is beside it.
pub(crate) struct Sandbox {
    dir: tempfile::TempDir,
    vars: BTreeMap<String, String>,
}

pub(crate) struct Output {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts exit status 2 and a message with a remedy and with each of `parts`.
    #[track_caller]
    pub(crate) fn refused(self, parts: &[&str]) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        for part in parts.iter().chain(&["hint: "]) {
            assert!(self.stderr.contains(part), "no `{part}` in:\n{}", self.stderr);
        }
        self.stderr
    }
}

pub(crate) fn peers() -> PathBuf {
    std::env::var_os("GEN_TEST_PEERS")
        .map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("target/peers/bin"), PathBuf::from)
}

pub(crate) fn path_with_peers() -> String {
    format!("{}:{}", peers().display(), std::env::var("PATH").unwrap())
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        for name in ["fleet", "home", "tmp"] {
            fs::create_dir(dir.path().join(name)).unwrap();
        }
        let inside = |name: &str| dir.path().join(name).display().to_string();
        let own = Path::new(env!("CARGO_BIN_EXE_gen")).parent().unwrap();
        let path = format!("{}:{}", own.display(), path_with_peers());
        let vars = [("PATH", path), ("HOME", inside("home")), ("TMPDIR", inside("tmp"))].into_iter();
        let switches = ["GIT_CONFIG_NOSYSTEM", "SOPS_DISABLE_VERSION_CHECK"].map(|name| (name, "1".to_owned()));
        // No test may ask the public catalogs. The peers that are written in Go run faster with more garbage.
        let vars = vars.chain([("GEN_CATALOGS", "none".to_owned()), ("GOGC", "300".to_owned())]);
        Self { vars: vars.chain(switches).map(|(name, value)| (name.to_owned(), value)).collect(), dir }
    }

    /// A repository with the cluster `prod` and three node keys.
    pub(crate) fn bootstrapped() -> Self {
        let sandbox = Self::new();
        sandbox.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --node-keys cosmos/hub=3")).ok();
        sandbox
    }

    /// A Flux repository without gen.yaml: the cluster `prod`, whose Kustomization `app` applies the folder `app`.
    /// `spec` holds more lines for that Kustomization's spec.
    pub(crate) fn with_app(spec: &str) -> Self {
        let sandbox = Self::new();
        let source = format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
             metadata: {{name: flux-system, namespace: flux-system}}\nspec: {{interval: 1m, url: '{URL}'}}\n"
        );
        sandbox.write(SYNC, format!("{source}---\n{}", kustomization("flux-system", "clusters/prod", "")));
        sandbox.write(APP, kustomization("app", "app", spec));
        sandbox.write("app/base.yaml", config_map("base", "a: b"));
        sandbox
    }

    pub(crate) fn set_var(&mut self, name: &str, value: impl AsRef<Path>) {
        self.vars.insert(name.to_owned(), value.as_ref().display().to_string());
    }

    /// Makes a script the first program of its name on PATH.
    pub(crate) fn stand_in(&mut self, name: &str, body: &str) {
        self.script(&format!("../bin/{name}"), body);
        self.set_var("PATH", format!("{}:{}", self.path("../bin").display(), self.vars["PATH"]));
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join("fleet").join(path)
    }

    /// `line` is split as a shell would split it.
    pub(crate) fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(if words[0] == "gen" { env!("CARGO_BIN_EXE_gen") } else { &words[0] });
        command.args(&words[1..]).env_clear().envs(&self.vars).current_dir(self.path(""));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Output {
        self.feed(line, "")
    }

    pub(crate) fn feed(&self, line: &str, input: &str) -> Output {
        let mut child = self.command(line).spawn().unwrap_or_else(|cause| panic!("cannot run {line}: {cause}"));
        // The program may end without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub(crate) fn git(&self, args: &str) -> String {
        self.run(&format!("git -c user.name=Test -c user.email=test@example.com {args}")).ok().trim_end().to_owned()
    }

    pub(crate) fn commit_all(&self) {
        self.git("add --all");
        self.git("commit --message test");
    }

    pub(crate) fn commits(&self) -> usize {
        self.git("rev-list --count --all").parse().unwrap()
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Another process writes it. A child of another thread would inherit our open file, and Linux runs no file that is open
    /// for writing.
    pub(crate) fn script(&self, path: &str, body: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        let mut shell = Command::new("sh");
        let steps = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 755 "$0""#;
        assert!(shell.args(["-c", steps]).arg(self.path(path)).arg(body).status().unwrap().success());
    }

    #[track_caller]
    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub(crate) fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    #[track_caller]
    pub(crate) fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no `{old}` in {path}:\n{text}");
        self.write(path, text.replacen(old, new, 1));
    }

    /// The first document of a file.
    pub(crate) fn yaml(&self, path: &str) -> Value {
        documents(&self.read(path)).remove(0)
    }

    pub(crate) fn decrypted(&self, path: &str) -> Value {
        documents(&self.run(&format!("gen secret decrypt {path}")).ok()).remove(0)
    }

    /// Every file below a folder, outside `.git`, with its content.
    pub(crate) fn snapshot(&self, dir: &str) -> BTreeMap<String, Vec<u8>> {
        let root = self.path(dir);
        files_below(&root)
            .into_iter()
            .map(|path| (path.strip_prefix(&root).unwrap().display().to_string(), fs::read(&path).unwrap()))
            .collect()
    }

    /// The rule and the file of each finding of `gen check`.
    pub(crate) fn findings(&self) -> Vec<(String, String)> {
        let output = self.run("gen check --format json");
        let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
        let findings = report["findings"].as_array().unwrap();
        assert_eq!(output.status, Some(i32::from(findings.iter().any(|finding| finding["severity"] == "error"))));
        findings
            .iter()
            .map(|finding| (finding["rule"].as_str().unwrap().to_owned(), finding["file"].as_str().unwrap().to_owned()))
            .collect()
    }

    /// The severity and the message of each finding of `gen check`, and then each gap's message after `gap`.
    fn verdicts(&self, flags: &str) -> Vec<String> {
        let output = self.run(&format!("gen check --format json {flags}"));
        let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
        let all = ["findings", "notChecked"].into_iter().flat_map(|key| report[key].as_array().unwrap());
        all.map(|one| format!("{}: {}", one["severity"].as_str().unwrap_or("gap"), one["message"].as_str().unwrap()))
            .collect()
    }

    /// Asserts that `gen check` has one of [`verdicts`](Self::verdicts) for each pattern, in order.
    #[track_caller]
    pub(crate) fn expect_verdicts(&self, flags: &str, patterns: &[&str]) {
        let found = self.verdicts(flags);
        let fits =
            |(text, pattern): (&String, &&str)| regex::Regex::new(&format!("(?s)^{pattern}")).unwrap().is_match(text);
        assert!(found.len() == patterns.len() && found.iter().zip(patterns).all(fits), "not {patterns:?}: {found:#?}");
    }

    /// Makes a PGP key without a passphrase in the current GnuPG home, and returns its fingerprint.
    pub(crate) fn gpg_key(&self, name: &str, algorithm: &str) -> String {
        self.run(&format!(
            "gpg --batch --passphrase '' --quick-generate-key {name}@example.com {algorithm} default never"
        ))
        .ok();
        let listing = self.run(&format!("gpg --with-colons --list-keys {name}@example.com")).ok();
        listing.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':').to_owned()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let home = self.vars.get("GNUPGHOME").map_or(Path::new(&self.vars["HOME"]).join(".gnupg"), PathBuf::from);
        if home.exists() {
            let _ = self.command("gpgconf --kill all").output();
        }
    }
}

pub(crate) fn files_below(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with(".git"));
    let mut files: Vec<PathBuf> =
        entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// The documents of a YAML text, as a parser that is not gen's reads them.
pub(crate) fn documents(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text)
        .map(|document| Value::deserialize(document).unwrap())
        .filter(|value| !value.is_null())
        .collect()
}

/// A Flux Kustomization. `spec` holds more lines for its spec.
pub(crate) fn kustomization(name: &str, path: &str, spec: &str) -> String {
    let more: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata:\n  name: {name}\n  \
         namespace: flux-system\nspec:\n  interval: 1m\n  prune: true\n  path: ./{path}\n  \
         sourceRef: {{kind: GitRepository, name: flux-system}}\n{more}"
    )
}

/// An object in the namespace `default`. `body` follows its metadata.
pub(crate) fn manifest(api_version: &str, kind: &str, name: &str, body: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}, namespace: default}}\n{body}\n")
}

pub(crate) fn config_map(name: &str, entry: &str) -> String {
    manifest("v1", "ConfigMap", name, &format!("data:\n  {entry}"))
}

pub(crate) fn finding(rule: &str, file: &str) -> (String, String) {
    (rule.to_owned(), file.to_owned())
}

/// The recipient of a new age key, whose identity is written to `path`.
pub(crate) fn age_key(sandbox: &Sandbox, path: &str) -> String {
    let other = Sandbox::new();
    other.run("gen bootstrap --repo . --sops-type age").ok();
    sandbox.write(path, other.read(KEY_FILE));
    other.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap().to_owned()
}

/// The text in each way that editors save it.
pub(crate) fn encodings(text: &str) -> [Vec<u8>; 4] {
    let utf16 = format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    [format!("\u{feff}{text}").into(), text.replace('\n', "\r\n").into(), text.trim_end().into(), utf16]
}
