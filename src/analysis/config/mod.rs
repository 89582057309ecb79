//! `gen.yaml`, which the user writes, and `gen.lock`, which records the identities that gen has made.

mod amend;
mod cluster;
mod cluster_keys;
mod lock;
mod model;
mod record;
mod settings;
mod tables;
mod validate;
mod workload;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use amend::{Amendment, Setting};
pub(crate) use cluster::USUAL_NAME;
pub(crate) use cluster_keys::{RULE_MARK, earlier_keys, earlier_keys_in, is_gens_rule, key_entry_stem};
pub(crate) use lock::{ClusterLock, GitLock, LOCK_FILE, Lock, not_imported};
pub(crate) use model::{Cluster, Component, Config, Flux, KeyKind, KeyType, Manifests, NodeKeys};
pub(crate) use record::{NodeKeysRequest, Request, record};
pub(crate) use settings::{DangerKind, External, IgnoredDanger, matches, require_context, require_versions};
pub(crate) use tables::{CustomProducer, CustomReference};
pub(crate) use validate::{MAX_REPLICAS, folder, is_registry, require_name};
pub(crate) use workload::{HealthLimits, Machines, Reclaim, Template, Vcd, Via, Workload};

use crate::base::diag::{Error, Result, Span};
use crate::base::tree::Tree;
use crate::fetch::git::GitUrl;
use crate::format::keys::RecipientId;
use crate::format::yaml::{self, Node, Step};

pub(crate) const CONFIG_FILE: &str = "gen.yaml";
/// The version of gen.yaml's own syntax. That of the repository's format is in gen.lock.
const VERSION: u32 = 1;
/// The Flux release whose manifests are built in.
pub(crate) const FLUX_VERSION: &str = "v2.8.8";

impl Config {
    /// The repository's gen.yaml, if it has one from which gen renders.
    pub(crate) fn load(tree: &dyn Tree) -> Result<Option<Self>> {
        let config = Self::load_any(tree)?;
        let manages = config.as_ref().is_some_and(|config| !config.clusters.is_empty()) || tree.exists(LOCK_FILE)?;
        Ok(config.filter(|_| manages))
    }

    /// Also one that only has settings.
    pub(crate) fn load_any(tree: &dyn Tree) -> Result<Option<Self>> {
        tree.text(CONFIG_FILE)?.map(|text| Self::parse(&text)).transpose()
    }

    /// Whether gen renders from the repository's gen.yaml. One that cannot be read counts, so that its fault shows.
    pub(crate) fn manages(tree: &dyn Tree) -> bool {
        !matches!(Self::load(tree), Ok(None))
    }

    /// For work that makes no sense without a gen.yaml.
    pub(crate) fn require(tree: &dyn Tree) -> Result<Self> {
        Self::load(tree)?.ok_or_else(absent)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let config = Self::parse_of_any_flux(text)?;
        validate::require_built_in_flux(&config)?;
        Ok(config)
    }

    /// Also takes a cluster on the built-in Flux of another gen, which can be upgraded but not rendered.
    pub(crate) fn parse_of_any_flux(text: &str) -> Result<Self> {
        let mut config = Self::parse_unchecked(text)?;
        validate::validate(&mut config)?;
        settings::validate(&mut config)?;
        Ok(config)
    }

    /// The name and the folder of each cluster of a gen.yaml that may still be incomplete.
    pub(crate) fn folders(tree: &dyn Tree) -> Result<BTreeMap<String, String>> {
        let Some(text) = tree.text(CONFIG_FILE)? else {
            return Ok(BTreeMap::new());
        };
        let clusters = Self::parse_unchecked(&text)?.clusters.into_iter();
        let folder_of = |(name, cluster): (String, Cluster)| {
            let path = folder(&cluster.path).unwrap_or_else(|_| format!("clusters/{name}"));
            (name, path)
        };
        Ok(clusters.map(folder_of).collect())
    }

    /// Checks keys and types, but not yet whether the settings are complete and agree.
    fn parse_unchecked(text: &str) -> Result<Self> {
        let file = Span::file(CONFIG_FILE);
        require_known_version(text, &file, VERSION).map_err(with_hint_for_pasted)?;
        let is_empty = yaml::parse_one(text, &file)?.is_null();
        let (config, node) = yaml::from_str(if is_empty { "{}" } else { text }, &file).map_err(with_hint_for_pasted)?;
        Ok(Self { source: Some(node), ..config })
    }

    pub(crate) fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Where a setting is written, or the nearest place above it.
    pub(crate) fn locate(&self, keys: &[&str]) -> Span {
        self.locate_steps(&keys.iter().map(|key| Step::Key(key)).collect::<Vec<_>>())
    }

    /// Whether a key is written under a cluster's `flux`, as against left to its default.
    pub(crate) fn states(&self, cluster: &Cluster, key: &str) -> bool {
        self.source.as_ref().is_some_and(|source| source.dig(&["clusters", &cluster.name, "flux", key]).is_some())
    }

    fn locate_steps(&self, path: &[Step<'_>]) -> Span {
        self.source.as_ref().map(|source| source.locate(path).clone()).unwrap_or_default()
    }

    pub(crate) fn url(&self) -> Option<GitUrl> {
        GitUrl::parse(self.git.url.as_ref()?).ok()
    }

    pub(crate) fn branch(&self) -> &str {
        self.git.branch.as_deref().unwrap_or("main")
    }

    /// Every operator's name and key.
    pub(crate) fn operators(&self) -> impl Iterator<Item = (&str, RecipientId)> {
        self.operators.iter().filter_map(|(name, text)| Some((name.as_str(), RecipientId::parse(text).ok()?)))
    }

    /// The names under which a key is an operator's.
    pub(crate) fn operator_names(&self, key: &RecipientId) -> impl Iterator<Item = &str> {
        self.operators().filter(move |(_, id)| id == key).map(|(name, _)| name)
    }

    /// Whether both say the same, apart from the entries of one operator, who is given by name or by key.
    pub(crate) fn equals_but_for_operator(&self, other: &Self, who: &str) -> bool {
        let by_name = self.operators().find(|(name, _)| *name == who).map(|(_, key)| key);
        let Some(key) = by_name.or_else(|| RecipientId::parse(who).ok()) else { return false };
        let rest = |config: &Self| {
            let mut source = config.source.clone().unwrap_or_else(Node::null);
            let names: Vec<&str> = config.operator_names(&key).collect();
            names.iter().for_each(|name| drop(source.get_or_insert("operators", Node::null).remove(name)));
            for cluster in source.get_or_insert("clusters", Node::null).entries_mut() {
                let listed = cluster.value.get_mut("operators").filter(|listed| listed.is_list());
                if let Some(listed) = listed {
                    *listed = Node::list(listed.items().iter().filter(|name| !names.contains(&name.text())).cloned());
                }
            }
            source
        };
        rest(self).same_data(&rest(other))
    }

    /// Who may decrypt a cluster's files, sorted and each once.
    pub(crate) fn operators_of(&self, cluster: &Cluster) -> Vec<RecipientId> {
        let chosen = self.operators().filter(|(name, _)| cluster.has_operator(name));
        let distinct: BTreeSet<RecipientId> = chosen.map(|(_, id)| id).collect();
        distinct.into_iter().collect()
    }

    /// The cluster of that name, or the only one.
    pub(crate) fn one(&self, name: Option<&str>) -> Result<&Cluster> {
        match self.select(name)?[..] {
            [only] => Ok(only),
            [] => Err(Error::in_file(CONFIG_FILE, "there is no cluster").hint(EMPTY_HINT)),
            ref all => {
                let names: Vec<&str> = all.iter().map(|cluster| cluster.name.as_str()).collect();
                Err(Error::new("the repository has several clusters")
                    .hint(format!("pass `--cluster` with one of: {}", names.join(", "))))
            }
        }
    }

    /// The cluster of that name, or all of them.
    pub(crate) fn select(&self, name: Option<&str>) -> Result<Vec<&Cluster>> {
        let Some(name) = name else { return Ok(self.clusters.values().collect()) };
        self.clusters.get(name).map(|cluster| vec![cluster]).ok_or_else(|| {
            let names: Vec<&str> = self.clusters.keys().map(String::as_str).collect();
            Error::at(&self.locate(&["clusters"]), format!("there is no cluster `{name}`")).hint(if names.is_empty() {
                EMPTY_HINT.to_owned()
            } else {
                format!("use one of: {}", names.join(", "))
            })
        })
    }
}

pub(super) const NO_CLUSTER_HINT: &str =
    "pass `--repo`; or run `gen bootstrap --cluster NAME`, which starts a new cluster or adopts one that is there";
const EMPTY_HINT: &str = "if gen.lock lists a cluster, put it back into gen.yaml and commit that; otherwise run `gen bootstrap --cluster NAME`";

/// The keys under which hints print lines to paste.
const PASTED_KEYS: [&str; 8] =
    ["chartRepositories", "entryPoints", "external", "inputs", "schemaHosts", "schemas", "sources", "variables"];

/// Such lines are indented, and the file may have their key already.
fn with_hint_for_pasted(error: Error) -> Error {
    let key_of =
        |problem: &str| PASTED_KEYS.into_iter().find(|key| error.message() == format!("{problem} key `{key}`"));
    match (key_of("duplicate"), key_of("unknown")) {
        (Some(key), _) => error.hint(format!("write `{key}:` once, with the entries of both below it")),
        (_, Some(key)) => error.hint(format!("`{key}` is a top-level key; take away the indentation before it")),
        _ => error,
    }
}

fn absent() -> Error {
    Error::new("the repository has no gen.yaml with a cluster").hint(NO_CLUSTER_HINT)
}

/// Comes before all else, since a later format may have keys that this one does not know. The number may be in quotes.
fn require_known_version(text: &str, file: &Span, latest: u32) -> Result<()> {
    let node = yaml::parse_one(text, file)?;
    let Some(version) = node.get("version").filter(|version| !version.is_null()) else { return Ok(()) };
    match version.text().parse::<u32>() {
        Ok(number) if (1..=latest).contains(&number) => Ok(()),
        Ok(number) => Err(Error::at(&version.span, format!("this gen reads format version {latest}, not {number}"))
            .hint("upgrade gen, or correct the version")),
        Err(_) => Err(Error::at(&version.span, "`version` must be a whole number, that of this file's format")
            .hint(format!("write `version: {latest}`"))),
    }
}
