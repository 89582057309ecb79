//! The clusters of a repository and their versions, and the lines of gen.yaml that tell of them.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::analysis::{Analysis, EntryPoint, Graph, Secrets};
use crate::base::diag::{Result, Setting, Span, abridged, visible};
use crate::base::tree::path;
use crate::format::yaml::{self, Node};
use crate::k8s::apis::FluxVersion;
use crate::k8s::schema::minor_of;

const HEADER: &str = "\
# What `gen check` and `gen diff` cannot tell from the manifests. Written by `gen init`, and yours to edit.
# `gen schema` prints every key.
version: 1
";

pub(crate) struct ClusterFacts {
    pub(crate) name: String,
    /// The folder that Flux starts at; `.` for the top.
    pub(crate) path: String,
    pub(crate) flux: Option<FluxVersion>,
    /// Such as `1.34`.
    pub(crate) kubernetes: Option<String>,
    /// Where that is written, if only `gen init` looks there.
    kubernetes_place: Option<Span>,
}

pub(super) fn find(analysis: &Analysis<'_>) -> Result<Vec<ClusterFacts>> {
    let entries = analysis.clusters()?;
    // The file does not say which of several clusters it is for.
    let of_talos = if analysis.all_clusters()?.len() <= 1 { in_talos_config(analysis)? } else { None };
    let facts = |entry: &EntryPoint| {
        let graph = analysis.graph_without_charts(entry, Secrets::Redacted);
        let looks_further = entry.kubernetes.is_none() && analysis.config().is_none();
        let stated = looks_further.then(|| in_upgrade_plans(&graph).or(of_talos.as_ref())).flatten();
        let minor = entry.kubernetes.as_deref().or(stated.map(Node::text)).and_then(minor_of);
        ClusterFacts {
            name: entry.name.clone(),
            path: Some(entry.path()).filter(|path| !path.is_empty()).unwrap_or(".".to_owned()),
            flux: graph.flux.version,
            kubernetes: minor.map(|minor| format!("1.{minor}")),
            kubernetes_place: stated.map(|field| field.span.clone()),
        }
    };
    Ok(entries.par_iter().map(facts).collect())
}

/// The first of some fields that hold a version of Kubernetes, if they all hold the same minor version.
fn agreed<'n>(fields: impl Iterator<Item = &'n Node>) -> Option<&'n Node> {
    let minor =
        |field: &Node| minor_of(field.text()).filter(|_| field.text().trim_start_matches('v').starts_with("1."));
    let mut versions = fields.filter(|field| !field.has_unknown() && minor(field).is_some());
    versions.next().filter(|first| versions.all(|other| minor(other) == minor(first)))
}

/// The version that tuppr keeps a Talos cluster at, or system-upgrade-controller one of k3s or RKE2.
fn in_upgrade_plans(graph: &Graph) -> Option<&Node> {
    let is_kubernetes = |version: &&Node| ["+k3s", "+rke2"].iter().any(|build| version.text().contains(build));
    agreed(graph.objects().filter_map(|object| match object.kind() {
        "KubernetesUpgrade" => object.dig(&["spec", "kubernetes", "version"]),
        "Plan" => object.dig(&["spec", "version"]).filter(is_kubernetes),
        _ => None,
    }))
}

/// The version in talhelper's file.
fn in_talos_config(analysis: &Analysis<'_>) -> Result<Option<Node>> {
    let (tree, files) = (analysis.tree(), analysis.files()?);
    let read =
        |file: &String| yaml::parse_one(&tree.text(file).ok()??, &tree.span(file)).ok()?.remove("kubernetesVersion");
    let fields: Vec<Node> =
        files.iter().filter(|file| path::file_name(file) == "talconfig.yaml").filter_map(read).collect();
    Ok(agreed(fields.iter()).cloned())
}

/// The start of gen.yaml. What gen finds by itself on each run is only a comment, since a setting would go stale: a list of
/// clusters would miss the next one, and a version of Flux the next upgrade. `are_chosen` says that the user has named them.
pub(super) fn describe(clusters: &[ClusterFacts], are_chosen: bool) -> String {
    let versions: BTreeSet<&Option<String>> = clusters.iter().map(|cluster| &cluster.kubernetes).collect();
    let stated = clusters.iter().find_map(|cluster| cluster.kubernetes.as_ref().zip(cluster.kubernetes_place.as_ref()));
    let comment = |text: String| format!("# {}\n", visible(&text));
    let source = |place: &Span| {
        comment(format!("The version of Kubernetes is from {place}. Raise it here too when you upgrade."))
    };
    let mut text = format!("{HEADER}\n");
    if are_chosen || (stated.is_some() && versions.len() > 1) {
        text += "# gen checks only these clusters, so add each new one.\nentryPoints:\n";
        for cluster in clusters {
            let version = cluster.kubernetes.as_deref().filter(|_| cluster.kubernetes_place.is_some());
            let fields = [("path", cluster.path.as_str()), ("kubernetes", version.unwrap_or(""))];
            text.extend(cluster.kubernetes_place.iter().map(|place| format!("  {}", source(place))));
            text += &format!("  {}\n", Setting::fields("entryPoints", &cluster.name, &fields).entry());
        }
    } else {
        text += "# gen finds the clusters by itself, new ones too. To choose them, set `entryPoints`. It has found:\n";
        text.extend(
            abridged(clusters.iter().map(|cluster| cluster.path.clone())).map(|path| comment(format!("  {path}"))),
        );
        text.extend(stated.map(|(version, place)| format!("\n{}kubernetes: \"{version}\"\n", source(place))));
    }
    if versions.contains(&None) {
        text += "\n# Without a version of Kubernetes, a field passes if any version that gen knows has it.\n# kubernetes: \"1.34\"\n";
    }
    if clusters.iter().any(|cluster| cluster.flux.is_none()) {
        text += "\n# The repository does not tell the version of Flux, which decides whether an unset variable fails.\n# flux: \"2.8\"\n";
    }
    text
}
