//! The files of a change under the settings and the schemas of its base, which shows what a change of those hides.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::config::{CONFIG_FILE, Config, Manifests};
use super::{Analysis, EntryPoint};
use crate::base::diag::{Result, Span};
use crate::base::tree::{Files, Overlay, path};
use crate::k8s::apis::pulled;

pub(crate) struct Reverted<'a> {
    pub(crate) analysis: Analysis<'a>,
    /// The keys of gen.yaml that differ, and then the folders of schemas that do. There is at least one.
    pub(crate) keys: Vec<String>,
    /// Where the head has the first of them.
    pub(crate) place: Span,
    /// The clusters of the base.
    earlier: Vec<EntryPoint>,
}

/// The schemas in `folders` that differ, each as the base has it.
fn changed_schemas(
    base: &Analysis<'_>,
    head: &Analysis<'_>,
    folders: &[&str],
) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
    let mut files = BTreeSet::new();
    for (side, dir) in folders.iter().flat_map(|dir| [(base.tree(), dir), (head.tree(), dir)]) {
        files.extend(side.has_folder(dir).then(|| side.files(dir)).transpose()?.into_iter().flatten());
    }
    let mut changed = BTreeMap::new();
    for file in files.into_iter().filter(|file| path::is_yaml(file) || file.ends_with(".json")) {
        let before = base.tree().read(&file)?;
        if before != head.tree().read(&file)? {
            changed.insert(file, before);
        }
    }
    Ok(changed)
}

impl<'a> Reverted<'a> {
    /// `None` if both sides have the same of both. Ignores and external objects stay as the head has them, since each of
    /// those keeps account of what it hides.
    pub(crate) fn new(base: &Analysis<'_>, head: &Analysis<'a>) -> Result<Option<Self>> {
        let empty = Config::parse("")?;
        let (before, now) = (base.config().unwrap_or(&empty), head.config().unwrap_or(&empty));
        let settings = now.settings_changed_since(before);
        let kept = before.schemas.iter().filter(|dir| now.schemas.contains(dir)).map(String::as_str);
        let folders: Vec<&str> = kept.chain([pulled::ROOT]).collect();
        let schemas = changed_schemas(base, head, &folders)?;
        let place = match (settings.first(), schemas.keys().next()) {
            (Some(first), _) => head.config().map_or(Span::file(CONFIG_FILE), |config| config.locate(&[first])),
            (None, Some(file)) => Span::file(file),
            (None, None) => return Ok(None),
        };
        let changed = folders.iter().filter(|dir| schemas.keys().any(|file| path::is_within(file, dir)));
        let keys = settings.iter().map(|key| key.to_string()).chain(changed.map(|dir| format!("{dir}/"))).collect();
        let mut config = Config::load_any(head.tree())?.map_or_else(|| Config::parse(""), Ok)?;
        config.revert_to(before, &|dir| head.tree().has_folder(dir));
        let mut analysis = Analysis::with_config(Arc::clone(&head.tree), head.flags.clone(), Some(config));
        let files = head.files()?.to_vec();
        // Flux may apply such a folder too, so builds still see the head's.
        let paths: BTreeMap<String, bool> = schemas.iter().map(|(file, old)| (file.clone(), old.is_some())).collect();
        let unchanged = files.iter().filter(|file| !paths.contains_key(*file));
        let entries: BTreeMap<String, Arc<[u8]>> =
            schemas.into_iter().filter_map(|(file, old)| Some((file, old?.into()))).collect();
        let listed = unchanged.chain(entries.keys()).cloned().collect();
        let tree = Overlay::taking(Arc::clone(&head.tree), Files { entries, ..Files::default() }, &paths);
        analysis.schema_files = Some((Arc::new(tree), listed));
        let analysis = if head.carried.is_some() { analysis.carrying(files) } else { analysis.listing(files) };
        Ok(Some(Self { analysis, keys, place, earlier: base.all_clusters().unwrap_or_default() }))
    }

    /// A cluster of the head, with the versions and variables that it had in the base. A new cluster keeps its own.
    pub(crate) fn entry(&self, entry: &EntryPoint) -> EntryPoint {
        let by_path = self.earlier.iter().find(|earlier| earlier.path() == entry.path());
        let Some(earlier) = by_path.or(self.earlier.iter().find(|earlier| earlier.name == entry.name)) else {
            return entry.clone();
        };
        // Where gen installs Flux, the version is a fact and no assumption.
        let settings = self.analysis.settings_of(entry);
        let is_installed = settings.is_some_and(|cluster| cluster.flux.manifests == Manifests::Builtin);
        let mut entry = entry.clone();
        entry.flux = if is_installed { entry.flux } else { earlier.flux };
        entry.pulled_flux = earlier.pulled_flux;
        (entry.kubernetes, entry.variables) = (earlier.kubernetes.clone(), earlier.variables.clone());
        entry
    }
}
