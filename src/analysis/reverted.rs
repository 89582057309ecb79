//! The files of a change under the settings of its base, which shows what a change of settings hides.

use std::sync::Arc;

use super::config::{CONFIG_FILE, Config, Manifests};
use super::{Analysis, EntryPoint};
use crate::base::diag::{Result, Span};

pub(crate) struct Reverted<'a> {
    pub(crate) analysis: Analysis<'a>,
    /// The keys of gen.yaml that differ. There is at least one.
    pub(crate) keys: Vec<&'static str>,
    /// Where the head has the first of them.
    pub(crate) place: Span,
    /// The clusters of the base.
    earlier: Vec<EntryPoint>,
}

impl<'a> Reverted<'a> {
    /// `None` if both sides have the same settings. Ignores and external objects stay as the head has them, since each of
    /// those keeps account of what it hides.
    pub(crate) fn new(base: &Analysis<'_>, head: &Analysis<'a>) -> Result<Option<Self>> {
        let empty = Config::parse("")?;
        let (before, now) = (base.config().unwrap_or(&empty), head.config().unwrap_or(&empty));
        let keys = now.settings_changed_since(before);
        let Some(first) = keys.first() else { return Ok(None) };
        let place = head.config().map_or(Span::file(CONFIG_FILE), |config| config.locate(&[first]));
        let mut config = Config::load_any(head.tree())?.map_or_else(|| Config::parse(""), Ok)?;
        config.revert_to(before, &|dir| head.tree().has_folder(dir));
        let analysis = Analysis::with_config(Arc::clone(&head.tree), head.flags.clone(), Some(config));
        let files = head.files()?.to_vec();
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
        (entry.kubernetes, entry.variables) = (earlier.kubernetes.clone(), earlier.variables.clone());
        entry
    }
}
