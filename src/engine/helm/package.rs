//! A chart's files, sorted by what they are for, and read at most once for each content.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value as Json;

use super::metadata::Metadata;
use super::schema::Schema;
use super::{manifests, values};
use crate::base::diag::{Error, Result, Span};
use crate::base::digest::sha256;
use crate::base::memo::Memo;
use crate::base::tree::{self, path};
use crate::engine::template::{Dialect, Outcome, Parsed, Text};
use crate::format::yaml::{self, Node};

/// What has been made of files, by their digests. Many charts hold the same library, and both sides of a diff most of
/// their files. It holds nothing that a key has opened.
#[derive(Default)]
pub(crate) struct Caches {
    templates: Memo<Outcome<Parsed>>,
    defaults: Memo<Json>,
    schemas: Memo<Schema>,
    crds: Memo<Vec<Node>>,
}

pub(super) struct Package {
    pub(super) metadata: Metadata,
    pub(super) defaults: Arc<Json>,
    pub(super) schema: Option<Source<Schema>>,
    /// By their paths in the chart. Those of a library chart are only the ones that start with `_`.
    pub(super) templates: Vec<(String, Source<Outcome<Parsed>>)>,
    /// What templates see as `.Files`.
    pub(super) files: Vec<(Text, Text)>,
    crds: Vec<(String, Source<Vec<Node>>)>,
    pub(super) subcharts: Vec<Package>,
}

/// A file that is read only when it is needed.
pub(super) struct Source<T> {
    pub(super) bytes: Arc<[u8]>,
    read: OnceLock<Result<Arc<T>>>,
}

impl<T> Source<T> {
    fn new(bytes: Arc<[u8]>) -> Self {
        Self { bytes, read: OnceLock::new() }
    }

    fn get(&self, memo: &Memo<T>, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<&T> {
        let found = self.read.get_or_init(|| memo.get(&sha256(&self.bytes), || read(&self.bytes)));
        found.as_deref().map_err(Error::clone)
    }
}

impl Caches {
    pub(super) fn template<'s>(&self, source: &'s Source<Outcome<Parsed>>) -> Outcome<&'s Parsed> {
        let parsed =
            source.get(&self.templates, |bytes| Ok(Parsed::new(&String::from_utf8_lossy(bytes), Dialect::HELM)));
        parsed.expect("a template's fault is kept as its result").as_ref().map_err(Clone::clone)
    }

    pub(super) fn schema<'s>(&self, source: &'s Source<Schema>) -> Result<&'s Schema> {
        source.get(&self.schemas, Schema::compile)
    }
}

/// What is wrong with a file of the chart, which has no place in the repository.
pub(super) fn in_file(file: &str) -> impl Fn(Error) -> Error {
    move |error| match error.span().line() {
        Some(line) => error.without_place().about(format_args!("{file}:{line}")),
        None => error.without_place().about(file),
    }
}

fn require_utf8(bytes: &[u8]) -> Result<()> {
    str::from_utf8(bytes).map(drop).map_err(|fault| {
        let line = bytes[..fault.valid_up_to()].split(|byte| *byte == b'\n').count();
        Error::at(&Span::file("").below(line), "the text is not valid UTF-8").hint("save the file as UTF-8")
    })
}

impl Package {
    /// `dir` is what messages put before the names of its files.
    pub(super) fn load(files: Vec<(&str, &Arc<[u8]>)>, dir: &str, caches: &Caches) -> Result<Self> {
        let without_mark = |bytes: &Arc<[u8]>| bytes.strip_prefix(b"\xef\xbb\xbf").map_or(bytes.clone(), Arc::from);
        let file = |name: &str| files.iter().find(|(own, _)| *own == name).map(|(_, bytes)| without_mark(bytes));
        let metadata = Self::metadata(&file, dir)?;
        let bytes = file("values.yaml").unwrap_or_default();
        let defaults = caches.defaults.get(&sha256(&bytes), || {
            require_utf8(&bytes)?;
            values::parse_all(&tree::comparable(&bytes), &Span::file(""))
        });
        let mut package = Self {
            defaults: defaults.map_err(in_file(&path::child(dir, "values.yaml")))?,
            schema: file("values.schema.json").map(Source::new),
            metadata,
            templates: Vec::new(),
            files: Vec::new(),
            crds: Vec::new(),
            subcharts: Vec::new(),
        };
        let mut subcharts: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        let is_first_api = package.metadata.0.text_at(&["apiVersion"]) == "v1";
        for &(name, bytes) in &files {
            match name.split_once('/') {
                Some(("templates", _)) if package.metadata.is_library() && !path::file_name(name).starts_with('_') => {}
                Some(("templates", _)) => package.templates.push((name.to_owned(), Source::new(without_mark(bytes)))),
                Some(("charts", rest)) if !name.ends_with(".prov") => {
                    let place = rest.split_once('/').filter(|_| !rest.starts_with(['_', '.']));
                    place.into_iter().for_each(|(chart, name)| subcharts.entry(chart).or_default().push((name, bytes)));
                }
                None if matches!(name, "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json") => {}
                None if matches!(name, "requirements.yaml" | "requirements.lock") && !is_first_api => {}
                place => {
                    if matches!(place, Some(("crds", _))) && (path::is_yaml(name) || name.ends_with(".json")) {
                        package.crds.push((path::child(dir, name), Source::new(bytes.clone())));
                    }
                    package.files.push((name.into(), without_mark(bytes).into()));
                }
            }
        }
        for (name, files) in subcharts {
            package.subcharts.push(Self::load(files, &path::child(dir, &format!("charts/{name}")), caches)?);
        }
        Ok(package)
    }

    fn metadata(file: &dyn Fn(&str) -> Option<Arc<[u8]>>, dir: &str) -> Result<Metadata> {
        let read = |name: &str| {
            let parse = |bytes: Arc<[u8]>| {
                let mut node = yaml::parse_one(&tree::decode(&bytes, &Span::file(""))?, &Span::file(""))?;
                yaml::normalize(&mut node, yaml::Dialect::Legacy).map(|()| node)
            };
            file(name).map(parse).transpose().map_err(in_file(&path::child(dir, name)))
        };
        let lacking = || Error::new(format!("{dir} has no Chart.yaml")).hint("keep nothing but charts in `charts/`");
        let mut node = read("Chart.yaml")?.ok_or_else(lacking)?;
        if let Some(dependencies) = read("requirements.yaml")?.and_then(|mut old| old.remove("dependencies")) {
            node.set("dependencies", dependencies);
        }
        Metadata::new(node).map_err(in_file(&path::child(dir, "Chart.yaml")))
    }

    /// gen prints U+FFFD for a template's bytes that are not UTF-8. Helm prints them, and then cannot read its output.
    pub(super) fn require_utf8_templates(&self) -> Result<()> {
        for (name, source) in &self.templates {
            require_utf8(&source.bytes).map_err(in_file(&path::child(self.metadata.name(), name)))?;
        }
        self.subcharts.iter().try_for_each(Self::require_utf8_templates)
    }

    /// The CRDs in its own `crds/`, which are no templates.
    pub(super) fn crds(&self, caches: &Caches) -> Result<Vec<&Node>> {
        let mut all = Vec::new();
        for (name, source) in &self.crds {
            all.extend(source.get(&caches.crds, manifests::read_crds).map_err(in_file(name))?);
        }
        Ok(all)
    }
}
