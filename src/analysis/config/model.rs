//! The types of `gen.yaml`. Their comments are the descriptions in `gen schema`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::{Check, Diff, Entry, External};
use super::{CustomProducer, CustomReference, Template, Workload};
use crate::format::yaml::Node;

/// The input of gen: the clusters of a Flux repository, and who may decrypt their secrets.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "gen.yaml")]
pub(crate) struct Config {
    /// The format of this file.
    #[serde(default, rename = "version")]
    #[schemars(with = "Option<u32>", range(min = 1, max = 1))]
    pub(super) _version: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    pub(super) git: Git,
    /// Who may decrypt, by name: an age recipient, an SSH public key, or a PGP fingerprint whose key is in keys/.
    #[serde(default)]
    pub(super) operators: BTreeMap<String, String>,
    /// The clusters, by name.
    #[serde(default)]
    pub(crate) clusters: BTreeMap<String, Cluster>,
    /// The machine images of workload clusters, by name.
    #[serde(default)]
    pub(crate) templates: BTreeMap<String, Template>,
    /// Where Flux starts in the clusters that gen does not manage, by name. Without this, gen looks for them.
    #[serde(default)]
    pub(crate) entry_points: BTreeMap<String, Entry>,
    /// The version of Kubernetes of each cluster that names none, such as "1.34".
    pub(crate) kubernetes: Option<String>,
    /// The version of Flux of each cluster that names none, such as "2.8". Without this, gen looks for it.
    pub(crate) flux: Option<String>,
    /// Values for the variables that only a cluster has.
    #[serde(default)]
    pub(crate) variables: BTreeMap<String, String>,
    /// Folders of CRDs, or of JSON schemas laid out as GROUP/KIND_VERSION.json.
    #[serde(default)]
    pub(crate) schemas: Vec<String>,
    /// The URLs of the catalogs of schemas that `--fetch` asks, in order; the public ones by default.
    pub(crate) catalogs: Option<Vec<String>>,
    /// More hosts from which `--fetch` takes the schema that a `yaml-language-server` comment names.
    #[serde(default)]
    pub(crate) schema_hosts: Vec<String>,
    /// The sources that hold this repository (`.`) or one of its folders, by NAME or NAMESPACE/NAME.
    #[serde(default)]
    pub(crate) sources: BTreeMap<String, String>,
    /// The HelmRepositories whose charts are built from a folder here, by NAME or NAMESPACE/NAME.
    #[serde(default)]
    pub(crate) chart_repositories: BTreeMap<String, String>,
    /// Objects that exist outside git.
    #[serde(default)]
    pub(crate) external: Vec<External>,
    /// More fields that name other objects.
    #[serde(default)]
    pub(crate) references: Vec<CustomReference>,
    /// More kinds whose objects have others made in the cluster.
    #[serde(default)]
    pub(crate) producers: Vec<CustomProducer>,
    /// Samples of the inputs that only a cluster can get, for each ResourceSetInputProvider by NAME or NAMESPACE/NAME.
    #[serde(default)]
    pub(crate) inputs: BTreeMap<String, Vec<serde_json::Map<String, serde_json::Value>>>,
    /// Whether charts are rendered; true by default.
    pub(crate) helm: Option<bool>,
    #[serde(default)]
    pub(crate) check: Check,
    #[serde(default)]
    pub(crate) diff: Diff,
    #[serde(skip)]
    pub(super) source: Option<Node>,
}

/// What Flux pulls.
#[derive(Clone, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Git {
    /// An HTTPS, SSH or scp-style URL, without credentials.
    pub(super) url: Option<String>,
    /// The branch that Flux follows; main by default.
    pub(super) branch: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Cluster {
    #[serde(skip)]
    pub(crate) name: String,
    /// The folder that Flux applies; clusters/NAME by default.
    pub(crate) path: String,
    /// The names of the operators who may decrypt this cluster's files; all of them by default.
    pub(super) operators: Option<Vec<String>>,
    /// The cluster's Kubernetes version, such as "1.34".
    pub(crate) kubernetes: Option<String>,
    /// The kube context that leads to it. Each operator can set another with `gen cluster context --mine`.
    pub(super) context: Option<String>,
    pub(crate) sops: Sops,
    pub(crate) flux: Flux,
    /// Namespaces to create. Flux never deletes them.
    pub(crate) namespaces: Vec<String>,
    /// The peer-to-peer identities of CometBFT nodes.
    pub(crate) node_keys: Vec<NodeKeys>,
    /// The workload clusters that this one manages, by name.
    pub(crate) workloads: BTreeMap<String, Workload>,
}

/// How Flux decrypts.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Sops {
    #[serde(rename = "type")]
    pub(crate) key_type: KeyType,
    /// More folders whose SOPS files this cluster decrypts.
    pub(crate) paths: Vec<String>,
    /// The name of the Secret that holds the cluster's key; sops-gpg or sops-age by default. For an adopted cluster that
    /// names one, gen makes no key, and waits for `gen key import`.
    pub(super) secret_name: Option<String>,
}

/// The type of the cluster's own key.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyType {
    #[default]
    Pgp,
    Age,
}

/// Flux's installation. The options are those of `flux bootstrap git`.
#[derive(Clone, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Flux {
    /// The release of Flux.
    pub(crate) version: String,
    pub(crate) manifests: Manifests,
    /// The controllers to install.
    pub(crate) components: Vec<Component>,
    /// The namespace of the controllers and of the sync objects.
    pub(crate) namespace: String,
    /// Where the controllers' images are.
    pub(crate) registry: String,
    /// The name of a Secret for pulling those images.
    pub(crate) image_pull_secret: Option<String>,
    /// Deny traffic to the controllers from other namespaces.
    pub(crate) network_policy: bool,
    /// Reconcile objects in every namespace, and not only in Flux's own.
    pub(crate) watch_all_namespaces: bool,
    /// The cluster's DNS domain.
    pub(crate) cluster_domain: String,
    /// Keys of taints that the controllers tolerate.
    pub(crate) toleration_keys: Vec<String>,
    pub(crate) log_level: LogLevel,
    /// How often Flux looks for new commits.
    pub(crate) interval: String,
    /// For an adopted cluster: your own objects that tell Flux what to follow. gen then renders no gotk-sync.yaml.
    pub(crate) sync: Option<OwnSync>,
}

/// The sync objects of an adopted cluster.
#[derive(Clone, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct OwnSync {
    /// The file that holds them: a gotk-sync.yaml, or that of a FluxInstance.
    pub(crate) file: String,
    /// The kind of the source from which Flux gets this repository; GitRepository by default.
    pub(super) source_kind: Option<String>,
    /// The name of that source; flux-system by default.
    pub(super) source_name: Option<String>,
    /// The Secret with which that source pulls; flux-system by default.
    pub(super) secret_name: Option<String>,
    /// The service account of gen's Kustomizations, where Flux is locked down for tenants.
    pub(crate) service_account_name: Option<String>,
}

impl Default for Flux {
    fn default() -> Self {
        Self {
            version: super::FLUX_VERSION.to_owned(),
            manifests: Manifests::Builtin,
            components: vec![
                Component::SourceController,
                Component::KustomizeController,
                Component::HelmController,
                Component::NotificationController,
            ],
            namespace: "flux-system".to_owned(),
            registry: "ghcr.io/fluxcd".to_owned(),
            image_pull_secret: None,
            network_policy: true,
            watch_all_namespaces: true,
            cluster_domain: "cluster.local".to_owned(),
            toleration_keys: Vec::new(),
            log_level: LogLevel::Info,
            interval: "1m0s".to_owned(),
            sync: None,
        }
    }
}

/// Where Flux's own manifests come from.
#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Manifests {
    /// gen renders them.
    Builtin,
    /// gotk-components.yaml is yours, of any version.
    Vendored,
    /// Something else installs Flux, and there is no flux-system folder.
    External,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Component {
    SourceController,
    KustomizeController,
    HelmController,
    NotificationController,
    ImageReflectorController,
    ImageAutomationController,
    SourceWatcher,
}

/// How much the controllers log.
#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogLevel {
    Debug,
    Info,
    Error,
}

/// One key for each replica of a CosmosFullNode.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct NodeKeys {
    /// The name of the CosmosFullNode.
    pub(crate) name: String,
    /// Its namespace.
    pub(crate) namespace: String,
    /// How many keys are in use. The keys of removed replicas are kept.
    #[schemars(range(max = 1000))]
    pub(crate) replicas: u32,
    /// The number of the first replica.
    #[serde(default)]
    pub(crate) ordinal_start: u32,
    #[serde(default)]
    pub(crate) kind: KeyKind,
    /// The port in the peer addresses.
    #[serde(default = "default_p2p_port")]
    pub(crate) p2p_port: u16,
}

fn default_p2p_port() -> u16 {
    26656
}

/// The kind of object that holds a key. cosmos-operator reads only ConfigMaps.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub(crate) enum KeyKind {
    #[default]
    ConfigMap,
    Secret,
}
