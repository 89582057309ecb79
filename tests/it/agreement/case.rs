//! The files of `fixtures/flux`, whose README describes them.

use std::fs;
use std::path::{Path, PathBuf};

use super::Verdict;
use crate::support::files_below;

/// What the cases call their namespace.
pub(super) const NAMESPACE: &str = "demo";
/// The version of Flux that is built into gen.
const BUILT_IN: &str = "2.8";

pub(crate) struct Case {
    /// Such as `helm/values-files`.
    pub(crate) name: String,
    text: String,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/flux")
}

/// The header and the body of each section of a text. `== use NAME` stands for the sections of `NAME.base`.
fn sections(text: &str) -> Vec<(String, String)> {
    let text = format!("\n{}", text.strip_suffix('\n').unwrap_or(text));
    let expand = |section: &str| {
        let (header, body) =
            section.split_once('\n').map_or((section, String::new()), |(header, body)| (header, format!("{body}\n")));
        match header.strip_prefix("use ") {
            Some(base) => sections(&fs::read_to_string(folder().join(format!("{base}.base"))).unwrap()),
            None => vec![(header.to_owned(), body)],
        }
    };
    text.split("\n== ").skip(1).flat_map(expand).collect()
}

impl Case {
    pub(super) fn all() -> Vec<Self> {
        let read = |file: PathBuf| {
            let name = file.strip_prefix(folder()).ok()?.to_str()?.strip_suffix(".txt")?.to_owned();
            Some(Self { name, text: fs::read_to_string(file).unwrap() })
        };
        files_below(&folder()).into_iter().filter_map(read).collect()
    }

    fn commits(&self) -> Vec<&str> {
        self.text.split("\n==== second commit").collect()
    }

    pub(crate) fn has_second_commit(&self) -> bool {
        self.commits().len() > 1
    }

    pub(super) fn sections(&self, commit: usize) -> Vec<(String, String)> {
        let base = if commit == 0 { sections("== use cluster") } else { Vec::new() };
        [base, sections(self.commits()[commit])].concat()
    }

    fn mark(&self, name: &str) -> Option<&str> {
        let mut head = self.text.lines().take_while(|line| !line.starts_with("=="));
        head.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(super) fn awaited_issue(&self) -> Option<&str> {
        self.mark("awaits")
    }

    pub(super) fn warning_rule(&self) -> Option<&str> {
        self.mark("warns")
    }

    pub(crate) fn stricter_rule(&self) -> Option<&str> {
        self.mark("stricter")
    }

    /// The version of Flux whose verdict gen is held to.
    pub(super) fn flux(&self) -> &str {
        self.mark("flux").unwrap_or(BUILT_IN)
    }

    fn verdict_file(&self, flux: &str) -> PathBuf {
        folder().join(format!("{}.flux-{flux}.yaml", self.name))
    }

    /// Another version has a file only where it differs from the built-in one.
    pub(crate) fn verdict(&self, flux: &str) -> Option<Verdict> {
        let text = [flux, BUILT_IN].into_iter().find_map(|flux| fs::read_to_string(self.verdict_file(flux)).ok())?;
        Some(serde_yaml::from_str(&text).unwrap())
    }

    pub(crate) fn record(&self, flux: &str, verdict: &Verdict) {
        match self.verdict(BUILT_IN) {
            Some(built_in) if built_in == *verdict => fs::remove_file(self.verdict_file(flux)),
            _ => fs::write(self.verdict_file(flux), serde_yaml::to_string(verdict).unwrap()),
        }
        .unwrap();
    }
}
