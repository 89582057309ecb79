//! Which Flux a cluster runs, as far as the repository tells.

use std::sync::LazyLock;

use regex::Regex;

use super::{EntryPoint, Graph};
use crate::base::tree::{self, Tree, path};
use crate::engine::kustomize::FILE_NAMES;
use crate::format::yaml::{self, Node};
use crate::k8s::apis::{Flux, FluxVersion};
use crate::k8s::object::{HelmRelease, Source, kinds};

/// The version in the URL of Flux's own manifests.
pub(super) fn version_in_url(text: &str) -> Option<FluxVersion> {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let places = r"fluxcd/flux2(?:(?:\.git)?/+manifests/[a-z/]+\?ref=|/releases/download/)(v[0-9.]+)";
        Regex::new(places).expect("the pattern is valid")
    });
    FluxVersion::parse(&URL.captures(text)?[1])
}

/// Whether a source is the artifact with Flux's own manifests.
pub(super) fn is_manifests(source: &Node) -> bool {
    Source(source).url().trim_end_matches('/').ends_with("/flux-manifests")
}

/// The settings of a FluxInstance, or of the HelmRelease that makes one.
pub(super) fn instance_spec(object: &Node) -> Option<&Node> {
    match object.kind() {
        "FluxInstance" => object.get("spec"),
        "HelmRelease" => object
            .dig(&["spec", "values", "instance"])
            .filter(|spec| spec.get("distribution").or(spec.get("sync")).is_some()),
        _ => None,
    }
}

/// The settings of a cluster's FluxInstances, of which there should be one at most.
pub(super) fn instances<'g>(graph: &'g Graph, entry: &'g EntryPoint) -> impl Iterator<Item = &'g Node> {
    let all = graph.of_kind(kinds::FLUX_INSTANCE).chain(graph.of_kind(kinds::HELM_RELEASE));
    all.chain(&entry.instance).filter_map(instance_spec)
}

pub(super) fn of_graph(graph: &Graph, entry: &EntryPoint) -> Flux {
    let controllers =
        || graph.of_kind(kinds::DEPLOYMENT).filter(|one| one.label("app.kubernetes.io/part-of") == "flux");
    let containers = |deployment| Node::list_at(deployment, &["spec", "template", "spec", "containers"]);
    let instances = || instances(graph, entry);
    let labelled = || controllers().find_map(|one| FluxVersion::parse(one.label("app.kubernetes.io/version")));
    let by_image = || {
        let images =
            graph.of_kind(kinds::DEPLOYMENT).flat_map(containers).map(|container| container.text_at(&["image"]));
        let tag = images.filter_map(|image| image.split_once("/kustomize-controller:v")).next()?.1;
        FluxVersion::parse(
            &tag.strip_prefix("1.")
                .map_or(tag.to_owned(), |rest| format!("2.{}", rest.split('.').next().unwrap_or(rest))),
        )
    };
    let of_instance = || instances().find_map(|spec| FluxVersion::parse(spec.text_at(&["distribution", "version"])));
    let of_artifact = || {
        let source = Source(graph.of_kind(kinds::OCI_REPOSITORY).find(|source| is_manifests(source))?);
        FluxVersion::parse(source.reference("semver").or(source.reference("tag"))?)
    };
    let of_remote_base =
        || graph.units.iter().flat_map(|unit| &unit.remote_resources).find_map(|url| version_in_url(url));
    let of_chart =
        || graph.of_kind(kinds::HELM_RELEASE).find_map(|release| community_chart(HelmRelease(release), graph));
    let version = entry
        .flux
        .or_else(labelled)
        .or_else(by_image)
        .or_else(of_instance)
        .or_else(of_artifact)
        .or_else(of_remote_base)
        .or_else(of_chart)
        .or(entry.pulled_flux);
    let args = controllers().flat_map(|one| {
        let args = containers(one).iter().flat_map(|container| container.list_at(&["args"]));
        args.map(|arg| (one.name().to_owned(), arg.text().to_owned()))
    });
    Flux { version, flags: args.chain(instances().flat_map(instance_flags)).collect() }
}

/// Those that its lockdown implies, and those that its patches add.
fn instance_flags(spec: &Node) -> Vec<(String, String)> {
    let mut flags = Vec::new();
    let mut add = |target: &str, flag: &str| {
        let is_target = |name: &&str| {
            target.is_empty() || Regex::new(&format!("^(?:{target})$")).is_ok_and(|target| target.is_match(name))
        };
        let names = [
            "source-controller",
            "kustomize-controller",
            "helm-controller",
            "notification-controller",
            "image-reflector-controller",
            "image-automation-controller",
        ];
        flags.extend(names.into_iter().filter(is_target).map(|name| (name.to_owned(), flag.to_owned())));
    };
    if spec.is_true(&["cluster", "multitenant"]) {
        add("", "--no-cross-namespace-refs=true");
        add("kustomize-controller", "--no-remote-bases=true");
        let account = spec.given(&["cluster", "tenantDefaultServiceAccount"]).unwrap_or("default");
        add("(kustomize|helm)-controller", &format!("--default-service-account={account}"));
    }
    for patch in spec.list_at(&["kustomize", "patches"]) {
        let operations = yaml::parse_one(patch.text_at(&["patch"]), &patch.span).unwrap_or_else(|_| Node::null());
        let added = operations.items().iter().map(|operation| operation.text_at(&["value"]));
        added.filter(|value| value.starts_with("--")).for_each(|flag| add(patch.text_at(&["target", "name"]), flag));
    }
    flags
}

/// The chart `flux2` has had a minor version of its own for each of Flux's since 2.1.
fn community_chart(release: HelmRelease<'_>, graph: &Graph) -> Option<FluxVersion> {
    let (name, version) =
        match (release.chart_template(), release.chart_ref().and_then(|source| graph.find(&source.key))) {
            (Some(template), _) => (template.text_at(&["spec", "chart"]), template.text_at(&["spec", "version"])),
            (None, source) => (path::file_name(Source(source?).url()), Source(source?).reference("tag")?),
        };
    Some(FluxVersion::of_minor(FluxVersion::parse(version).filter(|_| name == "flux2")?.minor.saturating_sub(10)))
}

/// The version that the files agree on, with which somebody installs Flux by hand.
pub(super) fn in_files(tree: &dyn Tree, files: &[String]) -> Option<FluxVersion> {
    let of_file = |file: &String| {
        let name = path::file_name(file);
        let text = (name == "gotk-components.yaml" || (FILE_NAMES.contains(&name) && file.contains("flux")))
            .then(|| tree.bytes(file).ok().map(|bytes| tree::comparable(&bytes[..bytes.len().min(4096)])))??;
        let header = text.lines().find_map(|line| line.strip_prefix("# Flux Version: "));
        header.and_then(FluxVersion::parse).or_else(|| version_in_url(&text))
    };
    let mut versions = files.iter().filter_map(of_file);
    versions.next().filter(|first| versions.all(|other| other.minor == first.minor))
}
