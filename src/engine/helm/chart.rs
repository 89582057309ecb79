//! A chart as source-controller hands it over: with its dependencies, its default values and its version.

use std::sync::{Arc, OnceLock};

use memchr::memmem;
use serde_json::Value as Json;

use super::ignore::Ignore;
use super::metadata::Dependency;
use super::package::{Caches, Package};
use super::reads::Reads;
use super::values;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Files, Kind, Tree, path};
use crate::base::version;
use crate::format::yaml::{self, Layout, Node};
use crate::k8s::object::kinds::FLUX_DOMAIN;

const METADATA: &str = "Chart.yaml";
const MAX_DEPTH: usize = 10;
/// How many charts one may hold in all.
const MAX_CHARTS: usize = 500;

/// Gets a chart by its repository, its name and a range of versions.
type Download<'a> = dyn Fn(&str, &str, &str) -> Result<Arc<Files>> + 'a;

/// One that is being put together. Packed subcharts are unpacked, so that all its text can be searched.
pub(crate) struct Draft(Files);

pub(crate) struct Chart {
    pub(super) package: Package,
    files: Files,
    /// As its author gave it.
    pub(crate) version: String,
    /// Which values its templates may read; `None` if that cannot be told.
    pub(super) reads: OnceLock<Option<Reads>>,
}

fn too_many() -> Error {
    Error::new(format!("the chart is past the limit of {MAX_DEPTH} levels of subcharts, or of {MAX_CHARTS} in all"))
        .hint("check for a chart that depends on itself")
}

impl Draft {
    /// From an archive, which has the chart at its top or in its one folder.
    pub(crate) fn packaged(archive: &Files) -> Result<Self> {
        let is_top = |name: &&String| path::file_name(name) == METADATA && name.matches('/').count() <= 1;
        let top = archive.entries.keys().filter(is_top).min_by_key(|name| name.len()).ok_or_else(|| {
            let label = Some(archive.label("")).filter(|label| !label.is_empty());
            Error::new(format!("{} holds no {METADATA}", label.as_deref().unwrap_or("the archive")))
                .hint("use an archive that `helm package` has made")
        })?;
        let mut draft = Self(Files::default());
        // What it ignores is gone already, and its rules are not meant for the subcharts.
        let files = archive.below(path::parent(top)).filter(|(name, _)| *name != ".helmignore");
        draft.0.entries.extend(files.map(|(name, bytes)| (name.to_owned(), bytes.clone())));
        Ok(draft)
    }

    /// From a folder or an archive in a source.
    pub(crate) fn in_tree(tree: &dyn Tree, place: &str, download: &Download<'_>) -> Result<Self> {
        Self::nested(tree, place, download, 0, &mut 0)
    }

    fn nested(tree: &dyn Tree, place: &str, download: &Download<'_>, depth: usize, count: &mut usize) -> Result<Self> {
        *count += 1;
        if depth > MAX_DEPTH || *count > MAX_CHARTS {
            return Err(too_many());
        }
        let metadata = path::child(place, METADATA);
        if let Some((file, Kind::File)) = tree.resolve("", place)? {
            let draft = Files::unpack(&tree.bytes(&file)?).and_then(|archive| Self::packaged(&archive));
            return draft.map_err(|error| error.about(tree.label(place)));
        } else if !tree.exists(&metadata)? {
            let hint = tree.why_absent(&metadata).unwrap_or("write the chart's path from the top of its source");
            return Err(Error::new(format!("there is no {}", tree.label(&metadata))).for_lack_of(metadata).hint(hint));
        }
        let mut draft = Self(Files::copy(tree, place)?);
        draft.drop_ignored(&tree.span(&path::child(place, ".helmignore")))?;
        draft.unpack_subcharts()?;
        for (number, dependency) in draft.missing_dependencies(tree, place)?.iter().enumerate() {
            let [name, range, repository] = ["name", "version", "repository"].map(|field| dependency.text_at(&[field]));
            let outside = || {
                Error::at(&dependency.span, format!("the dependency {name} lies outside the source"))
                    .hint("copy it into the source, and write its new path as `repository`")
            };
            let found = match repository.strip_prefix("file://") {
                Some(relative) => {
                    Self::nested(tree, &path::join(place, relative).ok_or_else(outside)?, download, depth + 1, count)
                        .and_then(|found| found.require_admitted(Dependency(dependency)))
                }
                None if repository.is_empty() => Err(Error::new(format!("the dependency {name} is not in `charts/`"))
                    .hint("put it there, or give it a `repository`")),
                None => download(repository, name, range).and_then(|files| Self::packaged(&files)),
            };
            draft.add(&format!("charts/dependency-{number}"), found.map_err(|error| error.or_at(&dependency.span))?);
        }
        Ok(draft)
    }

    fn metadata(&self) -> Result<Node> {
        let text = tree::comparable(self.0.entries.get(METADATA).map_or(&[], |bytes| bytes));
        yaml::parse_one(&text, &Span::default()).map_err(|error| error.about(METADATA))
    }

    fn require_admitted(self, listed: Dependency<'_>) -> Result<Self> {
        let (metadata, range) = (self.metadata()?, listed.0.text_at(&["version"]));
        let version = metadata.text_at(&["version"]);
        if listed.admits(version) {
            return Ok(self);
        }
        Err(Error::new(format!("the dependency {} has the version {version}, and not `{range}`", listed.name()))
            .hint("correct `version` here, and in Chart.lock if there is one"))
    }

    /// Only the `.helmignore` at the top counts. A dependency from elsewhere has been through its own.
    fn drop_ignored(&mut self, file: &Span) -> Result<()> {
        let rules = Ignore::parse(self.0.entries.get(".helmignore").map_or(&[], |bytes| bytes), file)?;
        if rules.leaves_out(METADATA) {
            return Err(Error::at(file, format!("these patterns leave out {METADATA}, so Flux finds no chart"))
                .note("unlike in .gitignore, `!PATTERN` leaves out everything that does not match it")
                .hint(format!("remove each line that starts with `!`, or that matches {METADATA}")));
        }
        self.0.entries.retain(|name, _| !rules.leaves_out(name));
        Ok(())
    }

    fn add(&mut self, dir: &str, subchart: Self) {
        self.0.entries.extend(subchart.0.entries.into_iter().map(|(name, bytes)| (path::child(dir, &name), bytes)));
    }

    fn unpack_subcharts(&mut self) -> Result<()> {
        let is_packed = |name: &&String| {
            let parts: Vec<&str> = name.split('/').collect();
            name.ends_with(".tgz")
                && parts.len().is_multiple_of(2)
                && parts.iter().step_by(2).all(|part| *part == "charts")
        };
        for _ in 0..MAX_CHARTS {
            let Some(name) = self.0.entries.keys().find(is_packed).cloned() else { return Ok(()) };
            let archive = Files::unpack(&self.0.entries.remove(&name).unwrap_or_default());
            let draft = archive.and_then(|archive| Self::packaged(&archive)).map_err(|error| error.about(&name))?;
            self.add(name.trim_end_matches(".tgz"), draft);
            self.0.require_within_limits()?;
        }
        Err(too_many())
    }

    /// Those that `charts/` lacks. A lock file says which versions they have.
    fn missing_dependencies(&self, tree: &dyn Tree, place: &str) -> Result<Vec<Node>> {
        let subcharts =
            self.0.below("charts").filter(|(name, _)| name.split_once('/').is_some_and(|(_, rest)| rest == METADATA));
        let present: Vec<Node> = subcharts
            .filter_map(|(_, bytes)| yaml::parse_one(&tree::comparable(bytes), &Span::default()).ok())
            .collect();
        for file in
            ["Chart.lock", "requirements.lock", METADATA, "requirements.yaml"].map(|name| path::child(place, name))
        {
            let Some(text) = tree.text(&file)? else { continue };
            let mut listed = yaml::parse_one(&text, &tree.span(&file))?.list_at(&["dependencies"]).to_vec();
            if !listed.is_empty() {
                let mut seen: Vec<String> = present.iter().map(|chart| chart.text_at(&["name"]).to_owned()).collect();
                listed.retain(|dependency| {
                    let name = dependency.text_at(&["name"]).to_owned();
                    // Several aliases may share one.
                    let exact = format!("{name} {}", dependency.text_at(&["version"]));
                    let is_new = !seen.contains(&name) && !seen.contains(&exact);
                    seen.push(exact);
                    is_new
                });
                return Ok(listed);
            }
        }
        Ok(Vec::new())
    }

    /// Merges files of `tree`, or else of the chart, and puts them in the place of values.yaml.
    pub(crate) fn take_values(&mut self, tree: Option<&dyn Tree>, files: &[Node], ignores_missing: bool) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        if !self.0.entries.contains_key("values.yaml") {
            return Err(Error::at(&first.span, "`valuesFiles` replace the chart's values.yaml, but it has none")
                .hint("add an empty values.yaml to the chart"));
        }
        let (tree, mut merged) = (tree.unwrap_or(&self.0), Json::Object(<_>::default()));
        for entry in files {
            let file = path::join("", entry.text()).unwrap_or_default();
            match tree.text(&file).map_err(|error| error.or_at(&entry.span))? {
                Some(text) => values::merge(&mut merged, values::parse_all(&text, &tree.span(&file))?),
                None if ignores_missing => {}
                None => {
                    let error = Error::at(&entry.span, format!("the values file `{}` does not exist", entry.text()));
                    return Err(error
                        .for_lack_of(file)
                        .hint("write its path from the top of the source, or from the top of the chart if the source is a HelmRepository"));
                }
            }
        }
        self.0.entries.insert("values.yaml".to_owned(), values::text(&merged).into_bytes().into());
        Ok(())
    }

    /// `build` replaces what follows `+` in the version.
    pub(crate) fn finish(mut self, build: Option<&str>, caches: &Caches) -> Result<Chart> {
        self.unpack_subcharts()?;
        if self.0.entries.keys().any(|name| name.matches("charts/").count() > MAX_DEPTH) {
            return Err(too_many());
        }
        let mut metadata = self.metadata()?;
        let (version, mut files) = (metadata.text_at(&["version"]).to_owned(), self.0.clone());
        if let Some((mut parsed, build)) =
            version::parse(&version).zip(build.and_then(|build| semver::BuildMetadata::new(build).ok()))
        {
            parsed.build = build;
            metadata.set("version", Node::string(&parsed.to_string()));
            files.entries.insert(METADATA.to_owned(), yaml::emit([&metadata], Layout::HUMAN).into_bytes().into());
        }
        let package = Package::load(files.below("").collect(), metadata.text_at(&["name"]), caches)?;
        if package.count(MAX_CHARTS) > MAX_CHARTS {
            return Err(too_many());
        }
        Ok(Chart { package, files, version, reads: OnceLock::new() })
    }
}

impl Package {
    /// How many charts it is with every alias, or more than `most`.
    fn count(&self, most: usize) -> usize {
        self.named_subcharts().fold(1, |sum, (_, sub)| if sum > most { sum } else { sum + sub.count(most - sum) })
    }
}

impl Chart {
    pub(crate) fn name(&self) -> &str {
        self.package.metadata.name()
    }

    pub(crate) fn digest(&self) -> String {
        self.files.digest()
    }

    fn mentions(&self, word: &str) -> bool {
        let mut files = self.files.entries.iter().filter(|(name, _)| !name.ends_with(".md"));
        files.any(|(_, bytes)| memmem::find(bytes, word.as_bytes()).is_some())
    }

    pub(crate) fn may_define_crds(&self) -> bool {
        self.mentions("CustomResourceDefinition")
    }

    /// Whether it may leave out the objects whose CRDs the cluster lacks.
    pub(crate) fn may_ask_for_apis(&self) -> bool {
        self.mentions("APIVersions")
    }

    /// Whether it may hold sources, Kustomizations or HelmReleases.
    pub(crate) fn mentions_flux(&self) -> bool {
        self.mentions(FLUX_DOMAIN)
    }
}
