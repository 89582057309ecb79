//! The part of `gen.yaml` that any repository may have: what flags would say, and what to ignore. The comments are the
//! descriptions in `gen schema`.

use std::collections::BTreeMap;

use globset::Glob;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::path;
use crate::fetch::source::{host_of, schema_url};
use crate::format::yaml::Step::{self, Index, Key};
use crate::k8s::apis::FluxVersion;

/// A folder at which a cluster's Flux starts.
#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    /// From the top of the repository, which is `.` itself.
    pub(crate) path: String,
    /// This cluster's version of Kubernetes.
    pub(crate) kubernetes: Option<String>,
    /// This cluster's version of Flux.
    pub(crate) flux: Option<String>,
    /// The kube context that leads to this cluster.
    pub(super) context: Option<String>,
    /// Variables for this cluster alone.
    #[serde(default)]
    pub(crate) variables: BTreeMap<String, String>,
}

/// An object that the cluster has, and git does not.
#[derive(Clone, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct External {
    pub(crate) kind: String,
    /// A name or a glob; any namespace by default.
    pub(crate) namespace: Option<String>,
    /// A name or a glob.
    pub(crate) name: String,
    /// The clusters that have it; all of them by default.
    pub(crate) clusters: Option<Vec<String>>,
    /// Where it comes from, for the next reader.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

/// Settings of `gen check`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Check {
    /// Findings to leave out.
    pub(crate) ignore: Vec<Ignore>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ignore {
    /// The ID of a rule.
    pub(crate) rule: String,
    /// A glob for the files that it is ignored in; all of them by default.
    pub(crate) path: Option<String>,
    /// Why, for the next reader.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

/// Settings of `gen diff`, which reads them from the base.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Diff {
    /// Dangers that do not count.
    pub(crate) ignore: Vec<IgnoredDanger>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IgnoredDanger {
    pub(crate) danger: DangerKind,
    /// A glob for its subject, such as `ConfigMap monitoring/*`; any by default.
    pub(crate) subject: Option<String>,
    /// Why, for the next reader.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

/// A kind of danger. The gravest are first.
#[derive(Clone, Copy, Deserialize, Eq, Hash, JsonSchema, Ord, PartialEq, PartialOrd, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DangerKind {
    #[serde(skip_deserializing)]
    Gate,
    Deletion,
    Uninstall,
    NodeId,
    Key,
    Recipients,
    Undecryptable,
    Immutable,
    InUse,
    NotCompared,
    Roll,
    Rbac,
    Suspend,
    Move,
    Orphan,
}

impl std::fmt::Display for DangerKind {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, out)
    }
}

/// Whether a text matches a glob of gen.yaml. No glob matches all.
pub(crate) fn matches(glob: Option<&str>, text: &str) -> bool {
    glob.is_none_or(|glob| {
        glob == text
            || (glob.contains(['*', '?', '[', '{'])
                && Glob::new(glob).is_ok_and(|glob| glob.compile_matcher().is_match(text)))
    })
}

impl External {
    pub(crate) fn describe(&self) -> String {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        let clusters = self.clusters.as_ref().map(|names| format!(" in {}", names.join(", "))).unwrap_or_default();
        format!("{} {namespace}{}{clusters}", self.kind, self.name)
    }
}

impl Config {
    /// The version of Kubernetes that it names for a cluster.
    pub(crate) fn kubernetes_of(&self, cluster: &str) -> Option<&str> {
        let managed = self.clusters.get(cluster).and_then(|cluster| cluster.kubernetes.as_deref());
        let listed = self.entry_points.get(cluster).and_then(|entry| entry.kubernetes.as_deref());
        managed.or(listed).or(self.kubernetes.as_deref())
    }

    /// The kube context that it names for a cluster.
    pub(crate) fn context_of(&self, cluster: &str) -> Option<&str> {
        let managed = self.clusters.get(cluster).and_then(|cluster| cluster.context.as_deref());
        managed.or_else(|| self.entry_points.get(cluster)?.context.as_deref())
    }

    /// Where an item of a list is written.
    pub(crate) fn locate_item(&self, keys: &[&str], index: usize) -> Span {
        self.locate_steps(&keys.iter().map(|key| Key(key)).chain([Index(index)]).collect::<Vec<_>>())
    }

    /// The keys that differ, among those that decide what gen builds and what it holds that to.
    pub(crate) fn settings_changed_since(&self, base: &Self) -> Vec<&'static str> {
        let has_other_kubernetes = self.clusters.iter().any(|(name, cluster)| {
            base.clusters.get(name).is_some_and(|earlier| earlier.kubernetes != cluster.kubernetes)
        });
        let all = [
            ("variables", self.variables != base.variables),
            ("flux", self.flux != base.flux),
            ("kubernetes", self.kubernetes != base.kubernetes),
            ("sources", self.sources != base.sources),
            ("chartRepositories", self.chart_repositories != base.chart_repositories),
            ("schemas", self.schemas != base.schemas),
            ("catalogs", self.catalogs != base.catalogs),
            ("schemaHosts", self.schema_hosts != base.schema_hosts),
            ("inputs", self.inputs != base.inputs),
            ("references", self.references != base.references),
            ("producers", self.producers != base.producers),
            ("helm", self.helm != base.helm),
            ("entryPoints", self.entry_points != base.entry_points),
            ("clusters", has_other_kubernetes),
            ("git", self.clusters.is_empty() && self.git != base.git),
        ];
        all.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }

    /// Takes from `base` those that hold for all clusters alike. A setting has to follow a folder that is gone, so that one
    /// stays.
    pub(crate) fn revert_to(&mut self, base: &Self, has_folder: &dyn Fn(&str) -> bool) {
        let pairs = [(&mut self.sources, &base.sources), (&mut self.chart_repositories, &base.chart_repositories)];
        for (own, earlier) in pairs {
            own.retain(|name, _| earlier.contains_key(name));
            own.extend(earlier.clone().into_iter().filter(|(_, dir)| has_folder(dir)));
        }
        if base.schemas.iter().all(|dir| has_folder(dir)) {
            self.schemas = base.schemas.clone();
        }
        if self.clusters.is_empty() {
            self.git = base.git.clone();
        }
        (self.catalogs, self.schema_hosts) = (base.catalogs.clone(), base.schema_hosts.clone());
        (self.references, self.producers) = (base.references.clone(), base.producers.clone());
        (self.inputs, self.helm) = (base.inputs.clone(), base.helm);
    }
}

/// A branch must not make gen read, and then show, what lies outside the repository.
fn inside(folder: &mut String) -> Result<()> {
    *folder = path::join("", folder).filter(|_| !folder.starts_with('/')).ok_or_else(|| {
        Error::new(format!("the path `{folder}` leads outside the repository")).hint(
            "write the path from the top of the repository; for a folder outside it, pass `--schemas` or `--source`",
        )
    })?;
    Ok(())
}

/// The key is not shown, since a URL may hold a password.
fn require_source_name(key: &str) -> Result<()> {
    let is_name = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    match key.splitn(2, '/').all(is_name) {
        true => Ok(()),
        false => Err(Error::new("this key is not the name of a source")
            .hint("write the source's `metadata.name`, or NAMESPACE/NAME; not its URL or its kind")),
    }
}

pub(crate) fn require_context(name: &str) -> Result<()> {
    match name.trim().is_empty() || name.starts_with('-') || name.contains(char::is_control) {
        true => Err(Error::new("this cannot be the name of a kube context")
            .hint("use one that `kubectl config get-contexts` lists")),
        false => Ok(()),
    }
}

pub(crate) fn require_versions(kubernetes: &Option<String>, flux: &Option<String>) -> Result<()> {
    let is_invalid =
        |text: &&str| crate::base::version::parse(text).is_none_or(|version| version.major != 1 || !text.contains('.'));
    if let Some(text) = kubernetes.as_deref().filter(is_invalid) {
        return Err(Error::new(format!("`{text}` is not a version of Kubernetes")).hint("write it like \"1.34\""));
    }
    match flux.as_deref().filter(|text| FluxVersion::parse(text).is_none()) {
        Some(text) => {
            Err(Error::new(format!("`{text}` is not a version of Flux")).hint("write it like \"2.8\" or \"2.8.8\""))
        }
        None => Ok(()),
    }
}

/// Also gives each folder its plain spelling.
pub(super) fn validate(config: &mut Config) -> Result<()> {
    let source = config.source.clone();
    let at = |path: &[Step<'_>]| {
        let span = source.as_ref().map(|source| source.locate(path).clone()).unwrap_or_default();
        move |error: Error| error.or_at(&span)
    };
    require_versions(&config.kubernetes, &None).map_err(at(&[Key("kubernetes")]))?;
    require_versions(&None, &config.flux).map_err(at(&[Key("flux")]))?;
    let managed = config.clusters.iter().map(|(name, cluster)| ("clusters", name, &cluster.context));
    for (key, name, context) in
        managed.chain(config.entry_points.iter().map(|(name, entry)| ("entryPoints", name, &entry.context)))
    {
        context.iter().try_for_each(|context| require_context(context)).map_err(at(&[
            Key(key),
            Key(name),
            Key("context"),
        ]))?;
    }
    for (name, entry) in &mut config.entry_points {
        let checked = inside(&mut entry.path).and(require_versions(&entry.kubernetes, &entry.flux));
        checked.map_err(at(&[Key("entryPoints"), Key(name)]))?;
        if config.clusters.contains_key(name) {
            let error = Error::new(format!("`{name}` is one of `clusters` already")).hint("remove it here");
            return Err(at(&[Key("entryPoints"), Key(name)])(error));
        }
    }
    for (key, folders) in [("sources", &mut config.sources), ("chartRepositories", &mut config.chart_repositories)] {
        for (name, folder) in folders {
            require_source_name(name).and_then(|()| inside(folder)).map_err(at(&[Key(key), Key(name)]))?;
        }
    }
    config.schemas.iter_mut().try_for_each(inside).map_err(at(&[Key("schemas")]))?;
    for (index, url) in config.catalogs.iter().flatten().enumerate() {
        schema_url(url).map_err(at(&[Key("catalogs"), Index(index)]))?;
    }
    for (index, host) in config.schema_hosts.iter().enumerate() {
        let url = schema_url(&format!("https://{host}"));
        if host.contains('*') || !url.is_ok_and(|url| host_of(&url).eq_ignore_ascii_case(host)) {
            let error = Error::new("this is not the name of a host").hint("write it like `schemas.example.com`");
            return Err(at(&[Key("schemaHosts"), Index(index)])(error));
        }
    }
    super::tables::validate(config)?;
    let externals = config.external.iter().flat_map(|object| object.namespace.iter().chain([&object.name]));
    let subjects = config.diff.ignore.iter().flat_map(|ignore| &ignore.subject);
    for (key, glob) in externals.map(|glob| ("external", glob)).chain(subjects.map(|glob| ("diff", glob))) {
        let invalid = |cause: globset::Error| {
            Error::new(format!("`{glob}` is not a valid glob: {}", cause.kind())).hint("write it like `web-*`")
        };
        Glob::new(glob).map_err(invalid).map_err(at(&[Key(key)]))?;
    }
    Ok(())
}
