//! The files of a new app. The base has no version and no namespace, so that each cluster's overlay has its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::files::print;
use super::no_secrets::require_no_secret;
use super::{attempts, goal};
use crate::analysis::Graph;
use crate::analysis::apps::{self, APP_LABEL};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Tree, Watched, path};
use crate::engine::{flux, kustomize};
use crate::format::yaml::{self, Layout};
use crate::k8s::object::{Image, Source, kinds};
use crate::k8s::references::image_fault;

/// What a new app is made of.
pub(crate) enum Content<'a> {
    Image {
        reference: &'a str,
        port: Option<u16>,
    },
    Chart {
        /// That of a Helm repository, or with `oci://` that of the chart.
        url: &'a str,
        name: Option<&'a str>,
        version: &'a str,
        /// The name and the text of a file.
        values: Option<(String, String)>,
    },
    /// Manifests, with or without a kustomization file.
    Folder(&'a dyn Tree),
}

pub(super) struct Manifests {
    /// By their paths in the base.
    pub(super) base: BTreeMap<String, String>,
    /// The field of the overlay's kustomization that sets the version.
    pub(super) pin: Option<(&'static str, Json)>,
}

pub(super) fn kustomization(resources: &[&str]) -> Json {
    json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources})
}

pub(super) fn require_image(reference: &str) -> Result<Image<'_>> {
    let image = Image::split(reference);
    let problem = match image_fault(reference) {
        Some(fault) => fault,
        None if image.version().is_empty() => "has neither a tag nor a digest",
        None => return Ok(image),
    };
    Err(Error::in_file("--image", format!("the image {problem}"))
        .hint("write it as NAME:TAG, such as `ghcr.io/acme/web:1.4.2`"))
}

impl Manifests {
    fn listing(files: Vec<(&str, String)>, pin: Option<(&'static str, Json)>) -> Self {
        let listing = print(&[kustomization(&files.iter().map(|(name, _)| *name).collect::<Vec<_>>())]);
        let files = files.into_iter().chain([("kustomization.yaml", listing)]);
        Self { base: files.map(|(name, text)| (name.to_owned(), text)).collect(), pin }
    }

    pub(super) fn of(name: &str, namespace: &str, content: &Content<'_>, graph: &Graph) -> Result<Self> {
        match content {
            Content::Image { reference, port } => Ok(Self::of_image(name, require_image(reference)?, *port)),
            Content::Chart { url, name: chart, version, values } => {
                Chart { app: name, namespace, url: require_url(url)?, name: *chart, version }
                    .manifests(values.as_ref(), graph)
            }
            Content::Folder(tree) => Self::of_folder(*tree),
        }
    }

    fn of_image(name: &str, image: Image<'_>, port: Option<u16>) -> Self {
        let labels = json!({APP_LABEL: name});
        let metadata = json!({"name": name, "labels": labels});
        let mut container = json!({"name": name, "image": image.name});
        if let Some(port) = port {
            container["ports"] = json!([{"containerPort": port}]);
        }
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        });
        let service = port.map(|port| {
            let spec = json!({"selector": labels, "ports": [{"port": port, "targetPort": port}]});
            (
                "service.yaml",
                print(&[json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})]),
            )
        });
        let files = [("deployment.yaml", print(&[deployment]))].into_iter().chain(service).collect();
        Self::listing(files, Some(("images", json!([attempts::image_entry(image.name, image)]))))
    }

    /// Only the files that a build of the folder reads are taken.
    fn of_folder(tree: &dyn Tree) -> Result<Self> {
        let all = tree.files_where("", &|path, _| path::file_name(path) != ".git")?;
        let empty = || Error::in_file("--from", "the folder holds no manifest").hint("check the path");
        if all.is_empty() {
            return Err(empty());
        }
        let watched = Arc::new(Watched::new(tree, &all));
        let built = flux::build_path(&flux::builder(watched.clone(), None), "", None)
            .map_err(|error| error.note("`--from` takes a folder of manifests that builds by itself"))?;
        if built.objects.is_empty() && built.left_out.is_empty() {
            return Err(empty());
        }
        built.objects.iter().try_for_each(require_no_secret)?;
        let has_own = built.start != tree.span("");
        let read = watched.read_so_far();
        let mut base = BTreeMap::new();
        let mut entries = Vec::new();
        for file in all.into_iter().filter(|file| read.contains(file)) {
            let has_listing = |dir: &&str| kustomize::find_file(tree, dir).is_ok_and(|found| found.is_some());
            let listed_by = path::upwards(path::parent(&file)).filter(has_listing).last();
            if has_own || listed_by.is_some() || path::is_yaml(&file) {
                entries.push(listed_by.unwrap_or(&file).to_owned());
                base.insert(file.clone(), tree.text(&file)?.unwrap_or_default());
            }
        }
        if !has_own {
            entries.dedup();
            let listing = kustomization(&entries.iter().map(String::as_str).collect::<Vec<_>>());
            base.insert("kustomization.yaml".to_owned(), print(&[listing]));
        }
        Ok(Self { base, pin: None })
    }
}

/// The URL less a slash at its end.
fn require_url(text: &str) -> Result<&str> {
    let refuse = |problem: &str, hint: &str| Err(Error::in_file("--chart", problem).hint(hint));
    let is_plain = |_: &url::Url| !text.contains(|c: char| c.is_whitespace() || c.is_control());
    let parsed = url::Url::parse(text).ok().filter(is_plain);
    let forms = "use a Helm repository's `https://` URL, or a chart's `oci://` URL";
    match parsed.filter(|url| url.has_host() && ["https", "http", "oci"].contains(&url.scheme())) {
        None => refuse("this is not the URL of a chart", forms),
        Some(url) if !url.username().is_empty() || url.password().is_some() || url.query().is_some() => refuse(
            "the URL holds a login or a query, which would be committed in clear",
            "leave that out, and give the source a `secretRef` afterwards",
        ),
        Some(url) if url.path().ends_with(".tgz") || url.path().ends_with("/index.yaml") => {
            refuse("this is the URL of a file", forms)
        }
        Some(url) if url.scheme() == "oci" && (url.path().len() < 2 || url.path().contains([':', '@'])) => refuse(
            "the URL must end in the chart's name",
            "write it as `oci://REGISTRY/PATH/CHART`, and pass the version as `--version`",
        ),
        Some(_) => Ok(text.trim_end_matches('/')),
    }
}

struct Chart<'a> {
    app: &'a str,
    namespace: &'a str,
    url: &'a str,
    name: Option<&'a str>,
    version: &'a str,
}

impl Chart<'_> {
    fn manifests(&self, values: Option<&(String, String)>, graph: &Graph) -> Result<Manifests> {
        let object = |api_version: String, kind: &str, spec: Json| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": self.app}, "spec": spec});
        let source = |kind: &str, spec: Json| object(format!("{}/v1", kinds::SOURCE_GROUP), kind, spec);
        let release = |spec: Json| object(format!("{}/v2", kinds::HELM_GROUP), "HelmRelease", spec);
        let mut spec = json!({"interval": "30m"});
        let (new_source, patch) = if self.url.starts_with("oci:") {
            if self.name.is_some() {
                let error = Error::in_file("--chart-name", "an `oci://` URL names the chart itself");
                return Err(error.hint("leave the flag out"));
            }
            spec["chartRef"] = json!({"kind": "OCIRepository", "name": self.app});
            let layer =
                json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"});
            let version = self.version.replace('+', "_");
            let fields = goal::artifact_fields(&version)?.into_iter();
            let fields: Map<String, Json> =
                fields.filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
            let own = source("OCIRepository", json!({"interval": "1h", "url": self.url, "layerSelector": layer}));
            (Some(own), source("OCIRepository", json!({"ref": fields})))
        } else {
            let existing = self.existing_source(graph);
            let own = existing.is_none().then(|| source("HelmRepository", json!({"interval": "1h", "url": self.url})));
            let reference = existing.unwrap_or_else(|| json!({"kind": "HelmRepository", "name": self.app}));
            spec["chart"] = json!({"spec": {"chart": self.name.unwrap_or(self.app), "sourceRef": reference}});
            (own, release(json!({"chart": {"spec": {"version": goal::require_range(self.version)?}}})))
        };
        let text = print(&[release(spec)]) + &values.map(values_field).transpose()?.unwrap_or_default();
        let files = new_source.map(|source| ("repository.yaml", print(&[source])));
        let pin = json!([{"target": {"kind": patch["kind"], "name": self.app}, "patch": print(std::slice::from_ref(&patch))}]);
        Ok(Manifests::listing(files.into_iter().chain([("release.yaml", text)]).collect(), Some(("patches", pin))))
    }

    /// The `sourceRef` of a HelmRepository with the URL that the release may use, and that leaves with no other app.
    fn existing_source(&self, graph: &Graph) -> Option<Json> {
        let is_confined = graph
            .flux
            .flags
            .iter()
            .any(|(_, flag)| flag.starts_with("--no-cross-namespace-refs") && !flag.ends_with("false"));
        let shared = graph.units.iter().filter(|unit| !unit.is_remote() && !apps::is_labelled(unit));
        let found = shared.flat_map(|unit| &unit.objects).find(|object| {
            let is_fluxs = object.namespace() == graph.root().key.namespace;
            object.kind() == "HelmRepository"
                && Source(object).url().trim_end_matches('/') == self.url
                && (object.namespace() == self.namespace || (is_fluxs && !is_confined))
        })?;
        Some(json!({"kind": "HelmRepository", "name": found.name(), "namespace": found.namespace()}))
    }
}

/// The last lines of a HelmRelease. They keep the file's comments, unless its text would mean something else there.
fn values_field((name, text): &(String, String)) -> Result<String> {
    let values = yaml::parse_one(text, &Span::file(name))?;
    values.reject_duplicate_keys()?;
    if values.is_null() {
        return Ok(String::new());
    }
    if !values.is_map() {
        let error = Error::at(&values.span, format!("expected a mapping of values, found {}", values.describe()));
        return Err(error.hint("pass a file such as a chart's values.yaml"));
    }
    require_no_secret(&values)?;
    let indented = |text: &str| {
        let lines = text.lines().filter(|line| line.trim_end() != "---");
        let lines: String =
            lines.map(|line| if line.is_empty() { "\n".to_owned() } else { format!("    {line}\n") }).collect();
        format!("  values:\n{lines}")
    };
    let as_written = indented(text);
    let is_same = yaml::parse_one(&as_written, &Span::default())
        .is_ok_and(|read| read.entries().len() == 1 && read.get("values").is_some_and(|read| read.same_data(&values)));
    Ok(if is_same { as_written } else { indented(&yaml::emit([&values], Layout::HUMAN)) })
}
