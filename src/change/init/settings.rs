//! The settings that would close a gap, and for which the repository itself gives evidence.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::{Analysis, Graph, State};
use crate::base::diag::{Result, Setting};
use crate::base::tree::path;
use crate::k8s::object::{HelmRelease, ObjectKey};
use crate::review::check::{Report, declaration};

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Choice {
    pub(super) setting: Setting,
    pub(super) reason: &'static str,
}

fn full_name(key: &ObjectKey) -> String {
    format!("{}/{}", key.namespace, key.name)
}

/// The sources and the HelmRepositories whose files seem to be in this repository.
pub(super) fn folders(analysis: &Analysis<'_>, graphs: &[Graph]) -> Result<Vec<Choice>> {
    let (files, read) = (analysis.files()?, analysis.files_read());
    Ok(own_sources(graphs, &files, &|file| read.contains(file)).chain(own_charts(graphs, &files)).collect())
}

/// Another repository may have a folder of the same name, but then this one's would be in use for something else.
fn own_sources(
    graphs: &[Graph],
    files: &[String],
    is_read: &dyn Fn(&str) -> bool,
) -> impl Iterator<Item = Choice> + use<> {
    let is_unused_folder = |dir: &str| {
        let mut manifests = files.iter().filter(|file| path::is_within(file, dir) && path::is_yaml(file)).peekable();
        !dir.is_empty() && manifests.peek().is_some() && manifests.all(|file| !is_read(file))
    };
    let mut fits: BTreeMap<String, bool> = BTreeMap::new();
    for unit in graphs.iter().flat_map(Graph::kustomizations) {
        let source = unit.source().key;
        // A GitRepository says itself which repository and revision it is.
        let lacks_files = match unit.state {
            State::NotBuilt(_) => source.kind != "GitRepository",
            State::NoSource => true,
            _ => false,
        };
        let all_fit = fits.entry(full_name(&source)).or_insert(true);
        *all_fit = *all_fit && lacks_files && is_unused_folder(&unit.path());
    }
    fits.into_iter().filter(|(_, all_fit)| *all_fit).map(|(name, _)| Choice {
        setting: Setting::pair("sources", &name, "."),
        reason: "Each path that Flux takes from this source is a folder here. Remove the line if it is another repository.",
    })
}

fn own_charts(graphs: &[Graph], files: &[String]) -> impl Iterator<Item = Choice> + use<> {
    let charts: BTreeSet<&str> =
        files.iter().filter(|file| path::file_name(file) == "Chart.yaml").map(|file| path::parent(file)).collect();
    let mut wanted: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for unit in graphs.iter().flat_map(Graph::releases).filter(|unit| matches!(unit.state, State::NotBuilt(_))) {
        let release = HelmRelease(&unit.definition);
        let repository = release.sources().find(|source| source.key.kind == "HelmRepository");
        if let Some((repository, template)) = repository.zip(release.chart_template()) {
            wanted.entry(full_name(&repository.key)).or_default().insert(template.text_at(&["spec", "chart"]));
        }
    }
    let choose = |(repository, names): (String, BTreeSet<&str>)| {
        let has_all = |dir: &&str| names.iter().all(|name| charts.contains(path::child(dir, name).as_str()));
        let dirs: BTreeSet<&str> = charts.iter().map(|chart| path::parent(chart)).filter(has_all).collect();
        let only = dirs.first().filter(|_| dirs.len() == 1)?;
        Some(Choice {
            setting: Setting::pair("chartRepositories", &repository, if only.is_empty() { "." } else { only }),
            reason: "This folder has each chart that Flux takes from that repository. Remove the line if it is not built from here.",
        })
    };
    wanted.into_iter().filter_map(choose).collect::<Vec<_>>().into_iter()
}

/// The objects that a gap asks about, and that cannot be in git. Any other absent object may be a misspelling, and stays a
/// gap. So does one that has a finding, which its declaration would hide.
pub(super) fn externals(graphs: &[Graph], report: &Report) -> BTreeSet<Choice> {
    const KEY: &str = "Flux decrypts with this key. gen trusts that it opens your SOPS files.";
    const MADE: &str =
        "A controller makes this in the cluster. Its variables stay unknown, unless `variables` gives them.";
    let asked: BTreeSet<&Setting> = report.gaps().iter().flat_map(|gap| &gap.setting).collect();
    let reported: BTreeSet<&Setting> =
        report.findings.iter().filter_map(|finding| finding.detail.suggested_setting()).collect();
    let mut objects = BTreeMap::new();
    for (graph, unit) in graphs.iter().flat_map(|graph| graph.kustomizations().map(move |unit| (graph, unit))) {
        let secret = unit.kustomization().decryption_secret();
        objects.extend(secret.map(|name| (ObjectKey::new("Secret", &unit.key.namespace, name), KEY)));
        let made = unit.variable_sources().filter(|source| graph.has_maker_of(&source.key));
        objects.extend(made.map(|source| (source.key, MADE)));
    }
    let choices = objects.into_iter().map(|(key, reason)| Choice { setting: declaration(&key), reason });
    choices.filter(|choice| asked.contains(&choice.setting) && !reported.contains(&choice.setting)).collect()
}
