//! `gotk-components.yaml`: Flux's controllers, their CRDs, and the RBAC and policies around them.

use std::sync::OnceLock;

use serde_json::{Value as Json, json};

use super::templates;
use crate::analysis::config::{Cluster, Component, Flux, Manifests};
use crate::base::diag::{Result, Span};
use crate::format::yaml::{self, Node};
use crate::k8s::object::kinds;
use crate::k8s::schema;

/// The file for each set of options. Clusters mostly share theirs, and it is the largest that gen renders.
pub(super) struct Components<'a>(Vec<(&'a Flux, OnceLock<Result<String>>)>);

impl<'a> Components<'a> {
    pub(super) fn new(clusters: &[&'a Cluster]) -> Self {
        let builtin = clusters.iter().map(|cluster| &cluster.flux).filter(|flux| flux.manifests == Manifests::Builtin);
        Self(builtin.map(|flux| (flux, OnceLock::new())).collect())
    }

    /// Renders the first, so that another thread can do that while keys are made.
    pub(super) fn warm_up(&self) {
        self.0.first().and_then(|(flux, _)| self.get(flux));
    }

    /// `None` unless gen renders the components.
    pub(super) fn get(&self, flux: &Flux) -> Option<Result<String>> {
        self.0.iter().find(|(known, _)| *known == flux).map(|(_, text)| text.get_or_init(|| render(flux)).clone())
    }
}

/// What to tell the user if `new` lacks CRDs that `old` has.
pub(super) fn removed_crds(old: &str, new: &str) -> Option<String> {
    let names = |text: &str| -> Vec<String> {
        let objects = yaml::parse(text, &Span::default()).unwrap_or_default();
        objects.iter().filter(|object| object.is(kinds::CRD)).map(|crd| crd.name().to_owned()).collect()
    };
    let (mut removed, kept) = (names(old), names(new));
    removed.retain(|name| !kept.contains(name));
    (!removed.is_empty())
        .then(|| format!("Flux will delete these CRDs, with every object of their kinds: {}", removed.join(", ")))
}

pub(super) fn render(flux: &Flux) -> Result<String> {
    let mut objects = templates::objects("flux/base", &base_values(flux))?;
    objects.iter_mut().for_each(|object| add_labels(object, flux, None));
    for &component in &flux.components {
        let values = controller_values(flux, component);
        let name = values["name"].as_str().unwrap_or_default();
        let crds = schema::flux_crds(name).cloned();
        for mut object in crds.chain(templates::objects("flux/controller", &values)?) {
            add_labels(&mut object, flux, Some(name));
            object.dig_mut(&["spec", "template"]).into_iter().for_each(|pod| add_labels(pod, flux, Some(name)));
            objects.push(object);
        }
    }
    // One at a time: a task stolen from the thread pool could wait for this very result.
    Ok(objects.into_iter().map(yaml::print).collect::<Result<Vec<_>>>()?.join("---\n"))
}

fn add_labels(object: &mut Node, flux: &Flux, component: Option<&str>) {
    let labels = object.get_or_insert("metadata", Node::null).get_or_insert("labels", Node::null);
    let common = [("instance", flux.namespace.as_str()), ("part-of", "flux"), ("version", &flux.version)];
    for (key, value) in common.into_iter().chain(component.map(|name| ("component", name))) {
        labels.set(&format!("app.kubernetes.io/{key}"), Node::string(value));
    }
}

fn base_values(flux: &Flux) -> Json {
    use Component::*;
    // Flux binds every controller's account, installed or not.
    let everyone = [
        KustomizeController,
        HelmController,
        SourceController,
        NotificationController,
        ImageReflectorController,
        ImageAutomationController,
        SourceWatcher,
    ];
    json!({
        "namespace": flux.namespace,
        "networkPolicy": flux.network_policy,
        "userRoles": [
            {"name": "edit", "partOf": ["admin", "edit"], "verbs": ["create", "delete", "deletecollection", "patch", "update"]},
            {"name": "view", "partOf": ["admin", "edit", "view"], "verbs": ["get", "list", "watch"]},
        ],
        "bindings": [
            {"name": "cluster-reconciler", "role": "cluster-admin", "accounts": everyone[..2]},
            {"name": "crd-controller", "role": format!("crd-controller-{}", flux.namespace), "accounts": everyone},
        ],
    })
}

fn controller_values(flux: &Flux, component: Component) -> Json {
    use Component::*;
    let (tag, grace_seconds) = match component {
        SourceController => ("v1.8.5", 10),
        KustomizeController => ("v1.8.5", 60),
        HelmController => ("v1.5.5", 600),
        NotificationController => ("v1.8.4", 10),
        ImageReflectorController => ("v1.1.2", 10),
        ImageAutomationController => ("v1.1.4", 10),
        SourceWatcher => ("v2.1.1", 10),
    };
    let service = |name: Json, plane: &str, port: &str| json!({"name": name, "plane": plane, "port": port});
    let services = match component {
        SourceController => vec![service(json!(component), "controller", "http")],
        SourceWatcher => vec![service(json!(component), "source-watcher", "http")],
        NotificationController => vec![
            service(json!(component), "controller", "http"),
            service(json!("webhook-receiver"), "controller", "http-webhook"),
        ],
        _ => Vec::new(),
    };
    let volumes = match component {
        SourceController | SourceWatcher => json!([["data", "/data"], ["tmp", "/tmp"]]),
        ImageReflectorController => json!([["temp", "/tmp"], ["data", "/data"]]),
        _ => json!([["temp", "/tmp"]]),
    };
    let serves = matches!(component, SourceController | SourceWatcher);
    let applies = matches!(component, KustomizeController | HelmController);
    let events = format!("http://notification-controller.$(RUNTIME_NAMESPACE).svc.{}./", flux.cluster_domain);
    json!({
        "flux": flux,
        "name": component,
        "tag": tag,
        "graceSeconds": grace_seconds,
        "services": services,
        "volumes": volumes,
        "critical": serves || applies,
        "servesArtifacts": serves,
        "readsExternalArtifacts": applies && flux.components.contains(&SourceWatcher),
        "verifiesSignatures": component == SourceController,
        "receivesEvents": component == NotificationController,
        "eventsAddress": if flux.components.contains(&NotificationController) { events.as_str() } else { "" },
    })
}
