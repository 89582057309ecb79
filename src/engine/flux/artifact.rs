//! A repository as source-controller packs it: without symbolic links, and without the files that ignore rules cover.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::diag::Result;
use crate::base::tree::{self, Kind, Tree, path};
use crate::format::yaml::Node;
use crate::k8s::object::{Source, plain_path};

pub(crate) const IGNORE_FILE: &str = ".sourceignore";
/// Each rule is a matcher of some kilobytes.
pub(crate) const MAX_IGNORE_LINES: usize = 5000;
const VCS: [&str; 4] = [".git", ".gitignore", ".gitmodules", ".gitattributes"];
const DEFAULT_SUFFIXES: [&str; 8] = [".jpg", ".jpeg", ".gif", ".png", ".wmv", ".flv", ".tar.gz", ".zip"];
const DEFAULT_NAMES: [&str; 12] = [
    ".github",
    ".circleci",
    ".travis.yml",
    ".gitlab-ci.yml",
    "appveyor.yml",
    ".drone.yml",
    "cloudbuild.yaml",
    "codeship-services.yml",
    "codeship-steps.yml",
    ".goreleaser.yml",
    ".sops.yaml",
    ".flux.yaml",
];

/// Rules, last first, each with the folder of its file. Each is a matcher of its own, because for Flux the last rule
/// that matches a file or any folder above it decides, where git would stop at an excluded folder.
type Rules = Arc<Vec<(String, Gitignore)>>;

/// What a source says of the files that it takes.
#[derive(Default, serde::Serialize)]
pub(crate) struct Selection {
    /// Its own rules for files to leave out, which beat those in files.
    pub(crate) ignore: String,
    /// The folders of `sparseCheckout`; none for all.
    pub(crate) sparse: Vec<String>,
    /// It is a GitRepository without `recurseSubmodules`.
    pub(crate) skips_submodules: bool,
}

impl Selection {
    pub(crate) fn of(source: &Node) -> Self {
        let folders = source.list_at(&["spec", "sparseCheckout"]).iter().map(|folder| plain_path(folder.text()));
        Self {
            ignore: Source(source).ignore().to_owned(),
            sparse: folders.collect(),
            skips_submodules: source.kind() == "GitRepository" && !Source(source).has_submodules(),
        }
    }

    /// Whether it takes other files of a tree than a source that says nothing.
    pub(crate) fn narrows(&self, tree: &dyn Tree) -> bool {
        !self.ignore.is_empty()
            || !self.sparse.is_empty()
            || (self.skips_submodules && !tree::submodules(tree).is_empty())
    }

    fn checks_out(&self, path: &str, kind: &Kind) -> bool {
        // go-git takes each for the start of a path, so `app` brings `app-old` too.
        let covers =
            |folder: &String| path.starts_with(folder) || (*kind == Kind::Dir && path::is_within(folder, path));
        self.sparse.is_empty() || self.sparse.iter().any(covers)
    }
}

pub(crate) struct Artifact<'a> {
    base: Box<dyn Tree + 'a>,
    selection: Selection,
    given: Vec<(String, Gitignore)>,
    submodules: OnceLock<Vec<String>>,
    rules: RwLock<HashMap<String, Rules>>,
    has_rules: OnceLock<Result<bool>>,
}

fn parse(dir: &str, text: &str) -> impl Iterator<Item = (String, Gitignore)> {
    let rule = |line: &str| {
        // Braces are plain characters for git and Flux.
        let mut line = line.replace('{', "[{]").replace('}', "[}]");
        // Flux drops only spaces from the end, where the matcher would drop a tab too.
        let content = line.trim_end_matches(' ');
        if let Some(last) =
            content.chars().next_back().filter(|last| last.is_whitespace() && !content.trim().is_empty())
        {
            line = format!("{}[{last}]", &content[..content.len() - last.len_utf8()]);
        }
        GitignoreBuilder::new(".").add_line(None, &line).ok()?.build().ok().filter(|rule| !rule.is_empty())
    };
    text.lines().rev().filter_map(move |line| Some((dir.to_owned(), rule(line)?)))
}

impl<'a> Artifact<'a> {
    pub(crate) fn new(base: impl Tree + 'a, selection: Selection) -> Self {
        Self {
            base: Box::new(base),
            given: parse("", &selection.ignore).collect(),
            selection,
            submodules: OnceLock::new(),
            rules: RwLock::default(),
            has_rules: OnceLock::new(),
        }
    }

    fn own_rules(&self, dir: &str) -> Result<Vec<(String, Gitignore)>> {
        let file = path::child(dir, IGNORE_FILE);
        let is_there = self.selection.checks_out(&file, &Kind::File) && self.base.kind(&file)? == Some(Kind::File);
        let bytes = if is_there { self.base.bytes(&file)? } else { Vec::new() };
        // Flux decodes nothing, so a byte-order mark becomes part of the first rule.
        let text = String::from_utf8_lossy(&bytes);
        tree::require_lines_within(MAX_IGNORE_LINES, &text, &self.base.span(&file))?;
        Ok(parse(dir, &text).collect())
    }

    fn rules(&self, dir: &str) -> Result<Rules> {
        if let Some(rules) = self.rules.read().unwrap_or_else(PoisonError::into_inner).get(dir) {
            return Ok(rules.clone());
        }
        let outer = if dir.is_empty() { Rules::default() } else { self.rules(path::parent(dir))? };
        let own = self.own_rules(dir)?;
        let rules =
            if own.is_empty() { outer } else { Arc::new(own.into_iter().chain(outer.iter().cloned()).collect()) };
        self.rules.write().unwrap_or_else(PoisonError::into_inner).insert(dir.to_owned(), rules.clone());
        Ok(rules)
    }

    /// A single rule anywhere in the repository switches the default list off.
    fn has_rules(&self) -> Result<bool> {
        let search = || {
            let files = self.base.files("")?;
            let mut dirs =
                files.iter().filter(|file| path::file_name(file) == IGNORE_FILE).map(|file| path::parent(file));
            dirs.try_fold(false, |found, dir| Ok(found || !self.own_rules(dir)?.is_empty()))
        };
        self.has_rules.get_or_init(search).clone()
    }

    fn ignores(&self, file: &str, is_dir: bool) -> Result<bool> {
        for (dir, rule) in self.given.iter().chain(self.rules(path::parent(file))?.iter()) {
            let verdict = rule.matched_path_or_any_parents(file[dir.len()..].trim_start_matches('/'), is_dir);
            if !verdict.is_none() {
                return Ok(verdict.is_ignore());
            }
        }
        let by_default =
            |part: &str| DEFAULT_NAMES.contains(&part) || DEFAULT_SUFFIXES.iter().any(|suffix| part.ends_with(suffix));
        Ok(file.split('/').any(|part| VCS.contains(&part))
            || (file.split('/').any(by_default) && self.given.is_empty() && !self.has_rules()?))
    }

    /// Whether the source's own rules leave a path out, which no `.sourceignore` can undo.
    fn is_ignored_by_source(&self, path: &str, kind: &Kind) -> bool {
        let mut verdicts =
            self.given.iter().map(|(_, rule)| rule.matched_path_or_any_parents(path, *kind == Kind::Dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    /// The submodule that a path lies in, or is.
    fn submodule(&self, path: &str) -> Option<&String> {
        let all =
            self.submodules.get_or_init(|| tree::submodules(&*self.base).into_iter().map(|found| found.path).collect());
        all.iter().find(|dir| path::is_within(path, dir))
    }

    fn shows(&self, path: &str, kind: &Kind) -> Result<bool> {
        if !self.selection.checks_out(path, kind)
            || (self.selection.skips_submodules && self.submodule(path).is_some_and(|dir| dir != path))
        {
            return Ok(false);
        }
        Ok(match kind {
            Kind::File => !self.ignores(path, false)?,
            Kind::Dir if path::file_name(path) == ".git" => false,
            // A later rule may let a file through that lies in an ignored folder.
            Kind::Dir => path.is_empty() || !self.ignores(path, true)? || !self.list(path)?.is_empty(),
            Kind::Link(_) => false,
        })
    }
}

impl Tree for Artifact<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        let Some(kind) = self.base.kind(path)? else { return Ok(None) };
        Ok(self.shows(path, &kind)?.then_some(kind))
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.base.bytes(path)
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        let mut shown = Vec::new();
        for (name, kind) in self.base.list(dir)? {
            if self.shows(&path::child(dir, &name), &kind)? {
                shown.push((name, kind));
            }
        }
        Ok(shown)
    }

    fn why_absent(&self, path: &str) -> Option<&'static str> {
        match self.base.resolve("", path) {
            Ok(Some((_, kind))) if !self.selection.checks_out(path, &kind) => {
                Some("Flux does not see it: add its folder to the source's `sparseCheckout`")
            }
            _ if self.selection.skips_submodules && self.submodule(path).is_some() => {
                Some("it is in a submodule, which Flux fetches only with `recurseSubmodules: true` on the source")
            }
            Ok(Some((real, _))) if real != path => Some("Flux does not see symbolic links; copy the file instead"),
            Ok(Some((_, kind))) if self.is_ignored_by_source(path, &kind) => {
                Some("Flux does not see it: allow it with a last line `!/PATH` in the source's `ignore`")
            }
            Ok(Some((_, Kind::File))) => Some(
                "Flux does not see it: a `.sourceignore`, or Flux's default list, leaves it out; allow it with a line `!PATH` in `.sourceignore`",
            ),
            Ok(Some(_)) if self.base.files(path).is_ok_and(|files| !files.is_empty()) => {
                Some("Flux does not see its files: allow them in `.sourceignore`")
            }
            _ => self.base.why_absent(path),
        }
    }

    fn left_out_links(&self, dir: &str) -> Vec<String> {
        let leads_to_yaml = |link: &String| {
            path::is_yaml(link)
                || self
                    .base
                    .files(link)
                    .is_ok_and(|all| self.base.has_folder(link) && all.iter().any(|file| path::is_yaml(file)))
        };
        let listing = self.base.list(dir).unwrap_or_default().into_iter();
        let links = listing.filter(|(_, kind)| matches!(kind, Kind::Link(_))).map(|(name, _)| path::child(dir, &name));
        links.filter(|link| self.shows(link, &Kind::File).unwrap_or(false)).filter(leads_to_yaml).collect()
    }

    fn label(&self, path: &str) -> String {
        self.base.label(path)
    }
}
