//! Manifests that no build reads and no kustomization names.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Check, Rule};
use crate::base::diag::{Error, Severity, Span};
use crate::base::tree::{Tree, path};
use crate::engine::flux::Artifact;
use crate::engine::kustomize::FILE_NAMES;
use crate::format::yaml;
use crate::format::yaml::Node;
use crate::k8s::object;
use crate::k8s::object::Gvk;
use crate::review::check::{Findings, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "unlisted-file",
    severity: Severity::Warning,
    page: include_str!("unlisted_file.md"),
    checks: &[Check::Repository(check)],
};

/// Groups of files that configure a tool and are never applied.
const TOOL_GROUPS: [&str; 5] = ["kustomize.config.k8s.io", "kind.x-k8s.io", "k3d.io", "backstage.io", "cli.kyverno.io"];

/// Unless every cluster was built in full, only folders whose kustomization was read are judged.
fn check(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    let RepositoryContext { tree, files, files_read: read, is_complete: complete, .. } = *repository;
    let is_kustomization = |file: &&String| FILE_NAMES.contains(&path::file_name(file));
    let charts: Vec<&str> =
        files.iter().filter(|file| path::file_name(file) == "Chart.yaml").map(|file| path::parent(file)).collect();
    let artifact = Artifact::new(tree, <_>::default());
    let is_candidate = |file: &&String| {
        let in_built_folder = || FILE_NAMES.iter().any(|name| read.contains(&path::child(path::parent(file), name)));
        let is_hidden = file.split('/').any(|part| part.starts_with('.'));
        // `bootstrap` folders are applied by hand, and gen keeps the node keys of removed replicas on purpose.
        let is_kept = repository.config.is_some()
            && file.starts_with("bundles/")
            && file.contains("/node-keys/")
            && file.ends_with(".sops.yaml");
        let by_hand = file.split('/').any(|part| part == "bootstrap") && !in_built_folder();
        path::is_yaml(file)
            && !read.contains(*file)
            && !(is_kustomization(file)
                || is_hidden
                || is_kept
                || by_hand
                || charts.iter().any(|chart| path::is_within(file, chart)))
            && (complete || in_built_folder())
            && artifact.kind(file).is_ok_and(|kind| kind.is_some())
    };
    let mut unlisted: Vec<(&String, Span)> =
        files.par_iter().filter(is_candidate).filter_map(|file| Some((file, first_object(tree, file)?))).collect();
    // A folder that lies beside those which a kustomization lists, and was forgotten there.
    let is_read = |dir: &str| FILE_NAMES.iter().any(|name| read.contains(&path::child(dir, name)));
    let is_forgotten = |file: &&String| {
        let dir = path::parent(file);
        complete
            && !is_read(dir)
            && is_read(path::parent(dir))
            && !path::file_name(dir).starts_with('.')
            && artifact.kind(file).is_ok_and(|kind| kind.is_some())
    };
    let folders: Vec<&String> = files.iter().filter(is_kustomization).filter(is_forgotten).collect();
    if unlisted.is_empty() && folders.is_empty() {
        return;
    }
    let named: Vec<String> =
        files.par_iter().filter(is_kustomization).flat_map_iter(|file| named_paths(tree, file)).collect();
    let named: HashSet<&str> = named.iter().map(String::as_str).collect();
    unlisted.retain(|(file, _)| !named.contains(file.as_str()));
    let folders = folders.into_iter().filter(|file| !named.contains(path::parent(file)));
    let all = folders.map(|file| (path::parent(file), tree.span(file), "folder"));
    let all = all.chain(unlisted.into_iter().map(|(file, span)| (file.as_str(), span, "manifest")));
    // The cause lies in the nearest folder in which anything is read.
    let in_use: HashSet<&str> = read.iter().flat_map(|file| path::upwards(path::parent(file))).collect();
    let mut by_cause: BTreeMap<&str, Vec<(Span, &str)>> = BTreeMap::new();
    for (path, span, what) in all {
        let mut upwards = path::upwards(path::parent(path));
        let top = path::upwards(path).last().filter(|top| *top != path).unwrap_or("");
        by_cause.entry(upwards.find(|dir| in_use.contains(dir)).unwrap_or(top)).or_default().push((span, what));
    }
    for (dir, mut all) in by_cause {
        all.sort_by(|(a, _), (b, _)| a.name().cmp(&b.name()));
        let message = match &all[..] {
            [(_, what)] => format!("nothing lists this {what}, so Flux never applies it"),
            _ => format!("nothing lists these manifests in {}/, so Flux never applies them", tree.label(dir)),
        };
        let error = Error::at(&all[0].0, message)
            .hint("add it to the `resources` of a kustomization.yaml, delete it, or list it in `.sourceignore`");
        found.report_all(Severity::Warning, error, all.into_iter().map(|(span, _)| span));
    }
}

fn first_object(tree: &dyn Tree, file: &str) -> Option<Span> {
    let objects = object::parse_manifests(&tree.bytes(file).ok()?, &tree.span(file)).ok()?;
    objects
        .iter()
        .find(|object| object.get("apiVersion").is_some() && !TOOL_GROUPS.contains(&Gvk::of(object).group))
        .map(|object| object.span.clone())
}

/// Every value of a kustomization that could be a path, from the top of the repository.
fn named_paths(tree: &dyn Tree, file: &str) -> Vec<String> {
    fn collect(node: &Node, dir: &str, paths: &mut Vec<String>) {
        paths.extend(
            node.text().rsplit('=').next().filter(|text| !text.is_empty()).and_then(|text| path::join(dir, text)),
        );
        node.children().for_each(|child| collect(child, dir, paths));
    }
    let mut paths = Vec::new();
    let documents = tree.text(file).ok().flatten().and_then(|text| yaml::parse(&text, &Span::default()).ok());
    documents.iter().flatten().for_each(|document| collect(document, path::parent(file), &mut paths));
    paths
}
