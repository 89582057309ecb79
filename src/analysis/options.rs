//! What the user adds to what the repository says, and what is to become of secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::analysis::config::Config;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree, path};
use crate::engine::flux::SecretVariables;
use crate::engine::helm::Caches;
use crate::engine::stand_ins::SecretValues;
use crate::fetch::source::Store;
use crate::format::keys::Keyring;
use crate::format::sops;
use crate::format::yaml::{self, Node};
use crate::k8s::apis::FluxVersion;
use crate::k8s::redact::Fingerprints;

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// What messages call the repository.
    pub(crate) location: String,
    /// Its own URLs.
    pub(crate) urls: Vec<String>,
    /// The commit that stands for it where a chart's version takes that in.
    pub(crate) revision: Option<String>,
    /// The top of its git clone, in which other revisions are looked for.
    pub(crate) clone: Option<PathBuf>,
    /// Selects the cluster of this name.
    pub(crate) cluster: Option<String>,
    /// Selects the cluster that starts at this folder, whether one is known there or not.
    pub(crate) path: Option<String>,
    /// Other sources, by `name` or `namespace/name`.
    pub(crate) sources: Vec<(String, GivenSource)>,
    /// Folders of CRDs, or of JSON schemas.
    pub(crate) schemas: Vec<Arc<dyn Tree>>,
    /// A version of Kubernetes to suppose for every cluster, whatever the repository says.
    pub(crate) kubernetes: Option<String>,
    /// One of Flux, likewise.
    pub(crate) flux: Option<FluxVersion>,
    /// Values for variables that nothing in the repository gives.
    pub(crate) variables: BTreeMap<String, String>,
    /// ConfigMaps and Secrets with variables, which only the live cluster has.
    pub(crate) live_variables: Vec<Node>,
    /// With a store, other sources and remote entries are built.
    pub(crate) store: Option<Arc<Store>>,
    /// Whether HelmReleases are rendered, whatever gen.yaml says.
    pub(crate) helm: Option<bool>,
    pub(crate) helm_caches: Arc<Caches>,
}

/// The files that the user has named for a source.
#[derive(Clone)]
pub(crate) enum GivenSource {
    /// A folder of the repository, which each version of it has for itself.
    Folder(String),
    Checkout(Arc<dyn Tree>),
}

impl Options {
    /// Adds the settings of gen.yaml, which flags beat.
    pub(super) fn add(&mut self, config: &Config) {
        self.urls.splice(..0, config.url().map(|url| url.to_string()));
        self.sources.extend(config.sources.iter().map(|(name, dir)| (name.clone(), GivenSource::Folder(dir.clone()))));
    }

    /// Nothing but what gen.yaml gives.
    pub(crate) fn of(config: &Config) -> Self {
        let mut options = Self::default();
        options.add(config);
        options
    }

    /// Whether every cluster is selected.
    pub(crate) fn is_whole(&self) -> bool {
        self.path.is_none() && self.cluster.is_none()
    }
}

/// What a graph holds where a secret is used. The Secrets themselves stay as git has them unless they are revealed, so
/// pass what is to be shown through [`Unit::redactor`](super::Unit::redactor).
#[derive(Clone, Copy)]
pub(crate) enum Secrets<'k> {
    /// A mask, which counts as an unknown value.
    Redacted,
    /// What two graphs can be compared by: a variable's expression, or in a chart's objects a fingerprint. The keyring
    /// opens nothing but the values of charts.
    Fingerprinted(Fingerprints, Option<&'k Keyring>),
    /// The value. What the keyring does not open fails its build.
    Revealed(&'k Keyring),
    /// The value if the keyring opens it, and else the ciphertext or the variable's expression.
    RevealedIfPossible(&'k Keyring),
}

impl<'k> Secrets<'k> {
    /// The keyring that decrypts what Flux would.
    pub(super) fn revealing_keyring(self) -> Option<&'k Keyring> {
        match self {
            Self::Revealed(keyring) | Self::RevealedIfPossible(keyring) => Some(keyring),
            Self::Redacted | Self::Fingerprinted(..) => None,
        }
    }

    pub(super) fn keeps_ciphertext(self) -> bool {
        !matches!(self, Self::Revealed(_))
    }

    pub(super) fn in_templates(self) -> SecretValues {
        match self {
            Self::Revealed(_) => SecretValues::Real,
            Self::Fingerprinted(fingerprints, _) => SecretValues::Comparable(fingerprints),
            Self::Redacted | Self::RevealedIfPossible(_) => SecretValues::StandIns,
        }
    }

    pub(super) fn in_variables(self) -> SecretVariables {
        SecretVariables {
            are_revealed: self.revealing_keyring().is_some(),
            keep_expressions: matches!(self, Self::Fingerprinted(..) | Self::RevealedIfPossible(_)),
        }
    }
}

/// Adds those of a file: `NAME=VALUE` lines, a YAML mapping, or a ConfigMap.
pub(crate) fn read_variables(file: &Path, vars: &mut BTreeMap<String, String>) -> Result<()> {
    let name = file.to_string_lossy();
    let (text, span) = (tree::read_text(file)?, Span::file(&name));
    let malformed = |span: Span| {
        Error::at(&span, "this is not a variable with one value")
            .hint("write NAME=VALUE lines, or a YAML mapping in a .yaml file")
    };
    if path::is_yaml(&name) || name.ends_with(".json") {
        let document = yaml::parse_one(&text, &span)?;
        let values = document.get("data").filter(|_| document.get("kind").is_some()).unwrap_or(&document);
        if let Some(wrong) = values
            .children()
            .find(|value| value.scalar().is_none())
            .or(Some(values).filter(|values| !values.is_map() && !values.is_null()))
        {
            return Err(malformed(wrong.span.clone()));
        }
        vars.extend(values.entries().iter().map(|entry| (entry.key.text.to_string(), entry.value.text().to_owned())));
        return Ok(());
    }
    sops::require_line_feeds(&text, &span)?;
    for (index, line) in
        text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        let (name, value) = line
            .strip_prefix("export ")
            .unwrap_or(line)
            .split_once('=')
            .ok_or_else(|| malformed(span.below(index + 1)))?;
        vars.insert(name.trim().to_owned(), value.trim_start().to_owned());
    }
    Ok(())
}
