//! What a `gotk-components.yaml` installs: Flux's version, and the options that it was exported with.

use serde_json::{Map, Value as Json, json};

use crate::analysis::config::{Component, Flux, Setting};
use crate::base::diag::{Result, Span};
use crate::format::yaml::Node;
use crate::k8s::apis::Apis;
use crate::k8s::object;

const VERSION_COMMENT: &str = "# Flux Version:";

/// The options of the controllers, each as gen.yaml names it, with its flag of `flux install`.
const FLAGS: [(&str, &str); 8] = [
    ("components", "components"),
    ("registry", "registry"),
    ("imagePullSecret", "image-pull-secret"),
    ("networkPolicy", "network-policy"),
    ("watchAllNamespaces", "watch-all-namespaces"),
    ("clusterDomain", "cluster-domain"),
    ("tolerationKeys", "toleration-keys"),
    ("logLevel", "log-level"),
];

/// Every option of the controllers, by its key in gen.yaml.
pub(super) type Options = Map<String, Json>;

pub(super) struct Installed {
    pub(super) objects: Vec<Node>,
    /// Such as `v2.8.8`.
    pub(super) version: Option<String>,
}

impl Installed {
    pub(super) fn parse(text: &str, file: &Span) -> Result<Self> {
        let objects = object::parse_manifests(text.as_bytes(), file)?;
        let labels = objects.iter().map(|object| object.label("app.kubernetes.io/version"));
        let comments = text.lines().filter_map(|line| line.strip_prefix(VERSION_COMMENT)).map(str::trim);
        let version = labels.chain(comments).find(|version| release(version).is_some()).map(str::to_owned);
        Ok(Self { objects, version })
    }

    pub(super) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Node> {
        self.objects.iter().filter(move |object| object.kind() == kind)
    }

    pub(super) fn apis(&self) -> Apis<'_> {
        Apis::new(&self.objects)
    }

    pub(super) fn controller(&self, name: &str) -> Option<&Node> {
        self.of_kind("Deployment").find(|deployment| deployment.name() == name)
    }

    /// The options, as gen.yaml names them. There are none without the controllers that every Flux has.
    pub(super) fn options(&self) -> Option<Options> {
        let (source, applier) = (self.controller("source-controller")?, self.controller("kustomize-controller")?);
        let pod = applier.dig(&["spec", "template", "spec"])?;
        let names = self.of_kind("Deployment").map(|deployment| json!(deployment.name()));
        let components: Vec<Component> = names.filter_map(|name| serde_json::from_value(name).ok()).collect();
        let is_usual = components.len() == Flux::default().components.len()
            && Flux::default().components.iter().all(|usual| components.contains(usual));
        let image = pod.list_at(&["containers"]).first()?.text_at(&["image"]);
        let taints = pod.list_at(&["tolerations"]).iter().map(|toleration| toleration.text_at(&["key"]));
        let domain = flag(source, "storage-adv-addr").and_then(|address| address.split_once(".svc."));
        let options = json!({
            "components": if is_usual { Flux::default().components } else { components },
            "registry": image.rsplit_once('/').map(|(registry, _)| registry),
            "imagePullSecret": pod.list_at(&["imagePullSecrets"]).first().map(|secret| secret.text_at(&["name"])),
            "networkPolicy": self.of_kind("NetworkPolicy").next().is_some(),
            "watchAllNamespaces": flag(applier, "watch-all-namespaces") != Some("false"),
            "clusterDomain": domain.map(|(_, domain)| domain.trim_end_matches('.')),
            "tolerationKeys": taints.filter(|key| !key.is_empty()).collect::<Vec<_>>(),
            "logLevel": flag(applier, "log-level").filter(|level| ["debug", "error"].contains(level)),
        });
        let mut all = options_of(&Flux::default());
        all.extend(options.as_object()?.clone().into_iter().filter(|(_, value)| !value.is_null()));
        Some(all)
    }

    /// What gen.yaml must say to describe these manifests. An option at its default is left out, or removed.
    pub(super) fn settings(&self) -> Vec<Setting> {
        self.options().into_iter().flatten().map(|(key, value)| setting(&key, value)).collect()
    }
}

/// An option as a setting of gen.yaml, which at its default is removed.
pub(super) fn setting(key: &str, value: Json) -> Setting {
    Setting::new("flux", key, if value == json!(Flux::default())[key] { Json::Null } else { value })
}

pub(super) fn options_of(flux: &Flux) -> Options {
    let all = json!(flux);
    FLAGS.iter().map(|(key, _)| ((*key).to_owned(), all[key].clone())).collect()
}

/// The order of a list makes no difference.
pub(super) fn is_same_option(a: &Json, b: &Json) -> bool {
    let is_within = |a: &[Json], b: &[Json]| a.iter().all(|item| b.contains(item));
    a.as_array().zip(b.as_array()).map_or(a == b, |(a, b)| is_within(a, b) && is_within(b, a))
}

/// How `flux install` takes an option.
pub(super) fn export_flag(key: &str, value: &Json) -> String {
    let flag = FLAGS.iter().find(|(own, _)| *own == key).map_or(key, |(_, flag)| flag);
    let text = match value {
        Json::Array(items) => items.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(","),
        Json::Bool(on) => on.to_string(),
        other => other.as_str().unwrap_or("").to_owned(),
    };
    format!("--{flag}={text}")
}

/// The value of a controller's command-line flag.
pub(super) fn flag<'a>(deployment: &'a Node, name: &str) -> Option<&'a str> {
    let container = deployment.list_at(&["spec", "template", "spec", "containers"]).first()?;
    let mut last_first = container.list_at(&["args"]).iter().rev();
    last_first.find_map(|arg| arg.text().strip_prefix("--")?.strip_prefix(name)?.strip_prefix('='))
}

/// A version of Flux, to compare.
pub(super) fn release(version: &str) -> Option<semver::Version> {
    version.strip_prefix('v')?.parse().ok()
}

/// Whether gen.yaml takes the version: one of Flux 2, and no preview.
pub(super) fn is_recordable(version: &str) -> bool {
    release(version).is_some_and(|release| release.major == 2 && release.pre.is_empty() && release.build.is_empty())
}
