//! The schemas of built-in kinds and of Flux's, and the APIs that have been removed.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use serde_json::Value as Json;

use super::Minors;
use crate::format::yaml::{self, Node};

/// The minor version of the Kubernetes whose schemas are built in whole. Of the others, the differences are.
pub(crate) const KUBERNETES_MINOR: u32 = 34;

/// Pieces of JSON that are merged when first needed.
#[derive(Default)]
struct Lazy(Vec<&'static str>, OnceLock<Node>);

fn merge(mut base: Json, more: Json) -> Json {
    let (true, Json::Object(entries)) = (base.is_object(), &more) else { return more };
    entries.iter().for_each(|(key, value)| base[key] = merge(base[key].take(), value.clone()));
    base
}

impl Lazy {
    fn node(&self) -> &Node {
        let parse = |text: &&str| serde_json::from_str(text).expect("the generated data is valid JSON");
        self.1.get_or_init(|| yaml::from_json(&self.0.iter().map(parse).fold(Json::Null, merge)))
    }
}

fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    let cells = |line: &'static str| {
        let mut cells = line.splitn(N, '\t');
        [(); N].map(|()| cells.next().unwrap_or(""))
    };
    table.lines().filter(|line| !line.starts_with('#')).map(cells)
}

static DEFINITIONS: LazyLock<HashMap<&str, Lazy>> = LazyLock::new(|| {
    let mut all: HashMap<&str, Lazy> = HashMap::default();
    for [name, json] in
        rows(include_str!("data/definitions.tsv")).chain(rows(include_str!("data/other-definitions.tsv")))
    {
        all.entry(name).or_default().0.push(json);
    }
    all
});
static KINDS: LazyLock<Vec<[&str; 6]>> = LazyLock::new(|| rows(include_str!("data/kinds.tsv")).collect());
/// Those that not every version has, each with its first and last.
static OTHER_KINDS: LazyLock<Vec<[&str; 6]>> = LazyLock::new(|| rows(include_str!("data/other-kinds.tsv")).collect());
static FLUX_CRDS: LazyLock<Vec<([&str; 3], Lazy)>> = LazyLock::new(|| {
    rows(include_str!("data/flux-crds.tsv"))
        .map(|[component, group, kind, json]| ([component, group, kind], Lazy(vec![json], OnceLock::new())))
        .collect()
});

/// A built-in type by its short name, such as `core.v1.PodSpec`, with the fields of every version: see [`Minors`].
pub(crate) fn definition(name: &str) -> Option<&'static Node> {
    DEFINITIONS.get(name).map(Lazy::node)
}

/// The name of a built-in kind's definition, whether the kind is namespaced, and the versions that have it.
pub(crate) fn builtin_kind(api_version: &str, kind: &str) -> Option<(&'static str, bool, Minors)> {
    let [_, _, scope, name, first, last] =
        OTHER_KINDS.iter().chain(&*KINDS).find(|row| row[1] == kind && row[0] == api_version)?;
    Some((name, *scope == "Namespaced", Minors::parse(first, last).unwrap_or(Minors::ALL)))
}

/// The apiVersion and kind of everything that [`KUBERNETES_MINOR`] has.
pub(crate) fn builtin_kinds() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    KINDS.iter().map(|[api_version, kind, ..]| (*api_version, *kind))
}

/// The same for all versions. Some come twice.
pub(crate) fn all_builtin_kinds() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    builtin_kinds().chain(OTHER_KINDS.iter().map(|[api_version, kind, ..]| (*api_version, *kind)))
}

/// The CRDs that a component of the built-in Flux brings.
pub(crate) fn flux_crds(component: &str) -> impl Iterator<Item = &'static Node> {
    FLUX_CRDS.iter().filter(move |([owner, ..], _)| *owner == component).map(|(_, crd)| crd.node())
}

pub(crate) fn flux_crd(group: &str, kind: &str) -> Option<&'static Node> {
    FLUX_CRDS
        .iter()
        .find(|([_, own_group, own_kind], _)| (*own_group, *own_kind) == (group, kind))
        .map(|(_, crd)| crd.node())
}

/// The group and kind of each of Flux's CRDs.
pub(crate) fn flux_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    FLUX_CRDS.iter().map(|([_, group, kind], _)| (*group, *kind))
}

/// The minor version of Kubernetes that stopped serving a kind at an apiVersion.
pub(crate) fn removed_in(api_version: &str, kind: &str) -> Option<u32> {
    let (group, version) = api_version.split_once('/')?;
    Some(match (group.trim_end_matches(".k8s.io"), version, kind) {
        ("extensions", "v1beta1", "Ingress") => 22,
        ("extensions", "v1beta1", _) | ("apps", "v1beta1" | "v1beta2", _) => 16,
        ("networking", "v1beta1", "Ingress" | "IngressClass")
        | ("storage", "v1beta1", "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment") => 22,
        ("admissionregistration", "v1beta1", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => 22,
        ("certificates", "v1beta1", "CertificateSigningRequest") | ("coordination", "v1beta1", "Lease") => 22,
        (
            "apiextensions" | "apiregistration" | "authentication" | "authorization" | "rbac.authorization"
            | "scheduling",
            "v1beta1",
            _,
        ) => 22,
        ("batch" | "discovery" | "events" | "policy" | "node", "v1beta1", _) | ("autoscaling", "v2beta1", _) => 25,
        ("autoscaling", "v2beta2", _) | ("flowcontrol.apiserver", "v1beta1", _) => 26,
        ("storage", "v1beta1", "CSIStorageCapacity") => 27,
        ("flowcontrol.apiserver", "v1beta2", _) => 29,
        ("flowcontrol.apiserver", "v1beta3", _) => 32,
        _ => return None,
    })
}
