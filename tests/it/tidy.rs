//! The rules of docs/architecture.md, as tests.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::files_below;

/// What only some modules may name, as patterns.
const SOLE_USERS: [(&[&str], &str); 12] = [
    (&["base/process"], r"std::process::(\{.*)?(Command|Stdio)"),
    (&["format/yaml"], "granit_parser|yaml_edit|serde_yaml"),
    (&["format/keys"], "sequoia_openpgp|age::x25519|ssh_key::|ed25519_dalek"),
    (&["format/sops"], r"aes_gcm|ENC\["),
    (&["fetch/git"], "git2"),
    (&["live/cluster"], "kube::|k8s_openapi"),
    (&["change/plan"], "handlebars"),
    (&["cli"], "clap|anstream"),
    (&["cli"], "std::env::|println!|io::std(in|out|err)"),
    (&["base/web", "fetch/source", "live/cluster", "live/vcd"], r"reqwest|hyper|tokio|TcpStream"),
    // What changes a repository's commits, index or branches.
    (&["change/deliver"], r"\brepo(\(\))?\.(commit|stage|switch_to|switch_to_new|delete_branch)\(|git::pack\("),
    (&["change/deliver", "change"], r"Session::begin|write_outside_git"),
];

/// What writes a file, and the only places that may. Apart from delivery, each writes outside the work tree,
/// or for `cli` where `--output` says.
const WRITING: &str =
    r"\bfs::(write|remove_|rename|create_dir|copy)|\bFile::(create|options)|OpenOptions::|base::(\{.*)?atomic";
const WRITERS: [&str; 10] = [
    "change/deliver/",
    "base/atomic.rs",
    "format/keys/keyring.rs",
    "format/sops/program.rs",
    "fetch/git/commit.rs",
    "fetch/source/cache.rs",
    "analysis/helm_program.rs",
    "change/secrets/editor.rs",
    "live/kind/mod.rs",
    "cli/",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The modules on the architecture page, in its order.
fn modules() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    table
        .lines()
        .skip_while(|line| !line.starts_with("|---"))
        .filter_map(|line| line.strip_prefix("| `")?.split_once("` |"))
        .map(|(name, _)| name.to_owned())
        .collect()
}

/// The position of the module that a path such as `base/diag/span` is in.
fn rank(modules: &[String], path: &str) -> Option<usize> {
    let holds = |module: &&String| format!("{path}/").starts_with(&format!("{module}/"));
    let innermost = modules.iter().filter(holds).max_by_key(|module| module.len())?;
    modules.iter().position(|module| module == innermost)
}

/// Each source file's module, path and text, without its unit tests. A layer's list of its modules has no module.
fn sources() -> Vec<(String, String, String)> {
    let (modules, mut sources) = (modules(), Vec::new());
    for path in files_below(&root().join("src")) {
        let name = path.strip_prefix(root().join("src")).unwrap().display().to_string();
        let Some(stem) = name.strip_suffix(".rs").filter(|stem| !stem.ends_with("/tests")) else { continue };
        let text = fs::read_to_string(&path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        match rank(&modules, stem) {
            Some(position) => sources.push((modules[position].clone(), name, text)),
            None => assert!(stem == "main" || !text.contains("fn "), "{name} is in no module of the architecture page"),
        }
    }
    sources
}

#[test]
fn the_source_has_the_ten_layers() {
    let mut listed: Vec<String> = modules().iter().map(|module| module.split('/').next().unwrap().to_owned()).collect();
    listed.dedup();
    assert_eq!(
        listed,
        ["base", "format", "k8s", "fetch", "engine", "analysis", "review", "change", "live", "cli", "fuzz"]
    );
}

#[test]
fn a_module_imports_only_those_above_it_in_the_architecture_page() {
    let (modules, paths) = (modules(), Regex::new(r"crate::(\w+)(?:::(?:\{([^}]*)\}|(\w+)))?").unwrap());
    for (module, file, text) in sources() {
        assert!(!text.contains("crate::{") && !text.contains("super::super"), "{file} hides what it uses");
        for found in paths.captures_iter(&text) {
            for item in found.get(2).or(found.get(3)).map_or("", |items| items.as_str()).split(',') {
                let used = format!("{}/{}", &found[1], item.trim());
                // The last item of a list may end with a comma.
                let is_allowed =
                    item.trim().is_empty() || rank(&modules, &used).unwrap() <= rank(&modules, &module).unwrap();
                assert!(is_allowed, "{file} uses {used}");
            }
        }
    }
}

#[test]
fn each_outside_interface_has_its_own_users() {
    let sources = sources();
    for (owners, pattern) in SOLE_USERS {
        let pattern = Regex::new(&format!("(?m)^ *[^/ ].*({pattern})|^ *({pattern})")).unwrap();
        let users: Vec<_> = sources.iter().filter(|(.., text)| pattern.is_match(text)).collect();
        assert!(!users.is_empty(), "nothing uses {pattern}");
        for (module, file, _) in users {
            assert!(owners.contains(&module.as_str()), "{file} uses {pattern}, which belongs to {owners:?}");
        }
    }
}

#[test]
fn an_engine_reaches_neither_the_network_nor_the_disk_nor_a_program() {
    let outside = Regex::new(r"crate::fetch|base::(\{.*)?(web|process|atomic)|std::(fs|net)|\bDisk\b").unwrap();
    for (_, file, text) in sources().iter().filter(|(module, ..)| module.starts_with("engine/")) {
        assert!(!outside.is_match(text), "{file}");
    }
}

#[test]
fn only_delivery_writes_into_a_repository() {
    let writing = Regex::new(WRITING).unwrap();
    for (_, file, _) in sources().iter().filter(|(.., text)| writing.is_match(text)) {
        assert!(WRITERS.iter().any(|writer| file.starts_with(writer)), "{file} writes a file");
    }
}

#[test]
fn the_library_leaks_nothing_and_keeps_no_state_for_the_whole_process() {
    let pattern =
        r"mem::forget|ManuallyDrop|\bleak\(|thread_local!|static mut|static \w+: .*(Mutex|RwLock|Atomic|Memo)|:p\}";
    let pattern = Regex::new(pattern).unwrap();
    for (_, file, text) in sources() {
        assert!(!pattern.is_match(&text), "{file}");
    }
}

#[test]
fn every_file_starts_by_saying_its_job() {
    for (_, file, text) in sources() {
        assert!(text.starts_with("//! "), "{file}");
    }
}

#[test]
fn no_template_writes_a_value_unquoted() {
    for path in files_below(&root().join("templates")) {
        let text = fs::read_to_string(&path).unwrap();
        assert!(!text.contains("{{{") && !text.contains("{{&"), "{}", path.display());
    }
}
