//! Finds the chart of a HelmRelease, from every kind of source.

use std::sync::Arc;

use serde_json::json;

use super::remote;
use super::unit::absent;
use super::walk::Walk;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Files, Tree, path};
use crate::base::version;
use crate::engine::helm::{Caches, Chart, Draft};
use crate::engine::kustomize::Builder;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, HelmRelease, ObjectKey, Reference, Source};

/// How many digits of a revision go into a chart's version.
const BUILD_DIGITS: usize = 12;

/// Where a chart comes from.
pub(super) struct Origin<'g, 'a> {
    /// What a HelmChart says, or would. There is none if the source is the chart.
    spec: Option<&'g Node>,
    place: Place<'g, 'a>,
    /// Tells the chart from every other in this tree.
    description: String,
}

enum Place<'g, 'a> {
    /// A HelmRepository.
    Repository(&'g Node),
    /// An OCIRepository, or what a HelmRelease says of one that Flux makes for it.
    Artifact(&'g Node),
    /// The files of a source, with their revision if that is known.
    Files(Arc<Builder<'a>>, Option<String>),
    /// The folder that a HelmRepository's charts are built from.
    Folder(Arc<Builder<'a>>),
}

fn build_of(revision: &str) -> Option<&str> {
    revision.rsplit(':').next()?.get(..BUILD_DIGITS)
}

impl Origin<'_, '_> {
    /// What stands for the chart without a download; `None` if only its files can.
    pub(super) fn address(&self) -> Option<&str> {
        (!matches!(self.place, Place::Files(..) | Place::Folder(_))).then_some(&self.description)
    }

    pub(super) fn values_files(&self) -> &[Node] {
        self.spec.map_or(&[], |spec| spec.list_at(&["valuesFiles"]))
    }

    /// Whether Flux makes a new chart of edited files only when their version changes.
    pub(super) fn follows_version(&self) -> bool {
        matches!(self.place, Place::Files(..))
            && self.spec.is_some_and(|spec| spec.text_at(&["reconcileStrategy"]) != "Revision")
    }
}

impl<'a> Walk<'_, 'a> {
    fn chart_folder(&self, repository: &ObjectKey) -> Option<&String> {
        let folders = &self.analysis.config()?.chart_repositories;
        folders.get(&format!("{}/{}", repository.namespace, repository.name)).or(folders.get(repository.name.as_str()))
    }

    pub(super) fn chart_origin<'g>(&'g self, release: &'g Node) -> Result<Origin<'g, 'a>> {
        let (graph, namespace) = (&self.graph, release.namespace());
        let object = |source: &Reference| graph.find(&source.key).ok_or_else(|| absent(source));
        let (spec, source) = match (HelmRelease(release).chart_ref(), HelmRelease(release).chart_template()) {
            (Some(reference), None) => match reference {
                chart if chart.key.kind == "HelmChart" => (Some(object(&chart)?), chart),
                source => (None, source),
            },
            (None, Some(source)) if source.text_at(&["kind"]) == "OCIRepository" => {
                let description = yaml::to_json(source).to_string();
                return Ok(Origin { spec: None, place: Place::Artifact(source), description });
            }
            (None, Some(template)) => (Some(template), Reference::new(template, "", namespace)),
            _ => {
                return Err(Error::new("it needs exactly one of `chart` and `chartRef`").hint("give it one of the two"));
            }
        };
        spec.into_iter().try_for_each(remote::require_known)?;
        let spec = spec.and_then(|chart| chart.get("spec"));
        let source = match spec.and_then(|spec| spec.get("sourceRef")) {
            Some(field) => Reference::new(field, "", &source.key.namespace),
            None => source,
        };
        let (place, address) = match source.key.kind.as_str() {
            "HelmRepository" => match self.chart_folder(&source.key).map(|dir| self.sources.folder(dir)).transpose()? {
                Some(found) => (Place::Folder(found.builder), found.description),
                None => (Place::Repository(object(&source)?), String::new()),
            },
            "OCIRepository" if spec.is_none() && !self.sources.is_given(&source) => {
                (Place::Artifact(object(&source)?), String::new())
            }
            _ => {
                let found = self
                    .sources
                    .find_with(
                        &source,
                        &object::plain_path(spec.map_or("", |spec| spec.text_at(&["chart"]))),
                        graph,
                        false,
                    )?
                    .ok_or_else(|| absent(&source))?;
                (Place::Files(found.builder, found.revision), found.description)
            }
        };
        let fields = |spec: Option<&Node>, names: &[&str]| {
            names.iter().map(|name| spec.and_then(|spec| spec.get(name)).map(yaml::to_json)).collect::<Vec<_>>()
        };
        let of_chart =
            fields(spec, &["chart", "version", "valuesFiles", "ignoreMissingValuesFiles", "reconcileStrategy"]);
        let of_source = fields(
            graph.find(&source.key).and_then(|source| source.get("spec")),
            &["url", "ref", "insecure", "layerSelector"],
        );
        Ok(Origin { spec, place, description: json!([address, of_chart, of_source]).to_string() })
    }

    pub(super) fn chart(&self, origin: &Origin<'_, '_>) -> Result<Arc<Chart>> {
        let store = self.analysis.options.store.as_deref();
        let store =
            || store.ok_or_else(|| Error::not_built(&Span::default(), "its chart is remote").hint("pass `--fetch`"));
        let download = |repository: &str, name: &str, range: &str| store()?.chart(repository, false, name, range);
        let spec = |field: &str| origin.spec.map_or("", |spec| spec.text_at(&[field]));
        let (values_files, caches) = (origin.values_files(), &*self.analysis.options.helm_caches);
        // With other values it is another chart, which source-controller numbers by its HelmChart's generation.
        let generation = (!values_files.is_empty()).then_some("1");
        let ignores_missing = spec("ignoreMissingValuesFiles") == "true";
        self.analysis.charts.get(&origin.description, || match &origin.place {
            Place::Repository(source) => {
                remote::require_known(source).map_err(Error::without_place)?;
                let source = Source(source);
                let mut draft = Draft::packaged(&*store()?.chart(
                    source.url(),
                    source.is_insecure(),
                    spec("chart"),
                    spec("version"),
                )?)?;
                draft.take_values(None, values_files, ignores_missing)?;
                draft.finish(generation, caches)
            }
            Place::Artifact(source) => {
                // Many releases may share the chart, and each has a source of its own.
                from_artifact(
                    &*remote::fetch(source, store()?).expect("it is an OCIRepository").map_err(Error::without_place)?,
                    caches,
                )
            }
            Place::Files(builder, _) if origin.spec.is_none() => {
                Draft::packaged(&Files::copy(builder.tree(), "")?)?.finish(None, caches)
            }
            Place::Folder(builder) => {
                let mut draft = Draft::in_tree(builder.tree(), &folder_of(builder.tree(), spec("chart"))?, &download)?;
                draft.take_values(None, values_files, ignores_missing)?;
                draft.finish(generation, caches)
            }
            Place::Files(builder, revision) => {
                let mut draft = Draft::in_tree(builder.tree(), &object::plain_path(spec("chart")), &download)?;
                draft.take_values(Some(builder.tree()), values_files, ignores_missing)?;
                let revision = revision.as_deref().filter(|_| !origin.follows_version()).and_then(build_of);
                let build = revision.into_iter().chain(generation).collect::<Vec<_>>().join(".");
                draft.finish(Some(build.as_str()).filter(|build| !build.is_empty()), caches)
            }
        })
    }
}

/// The topmost folder that holds a chart of this name.
fn folder_of(tree: &dyn Tree, name: &str) -> Result<String> {
    let names_it = |file: &String| {
        let metadata = || yaml::parse_one(&tree.text(file).ok()??, &Span::default()).ok();
        path::file_name(file) == "Chart.yaml" && metadata().is_some_and(|metadata| metadata.text_at(&["name"]) == name)
    };
    let found = tree.files("")?.into_iter().filter(names_it).min_by_key(|file| file.matches('/').count());
    found.map(|file| path::parent(&file).to_owned()).ok_or_else(|| {
        Error::new(format!("there is no chart `{name}` in {}", tree.label("")))
            .hint("correct the chart's name, or the folder under `chartRepositories` in gen.yaml")
    })
}

fn from_artifact(files: &Files, caches: &Caches) -> Result<Chart> {
    let chart = Draft::packaged(files)?.finish(build_of(&files.revision), caches)?;
    let tag = files.revision.split_once('@').map_or(String::new(), |(tag, _)| tag.replace('_', "+"));
    match version::parse(&tag).zip(version::parse(&chart.version)) {
        Some((tagged, own)) if tagged.cmp_precedence(&own).is_ne() => {
            Err(Error::new(format!("the artifact's tag is {tag}, but its chart's version is {}", chart.version))
                .hint("helm-controller refuses that; pin the artifact with `ref.digest` in place of `ref.tag`"))
        }
        _ => Ok(chart),
    }
}
