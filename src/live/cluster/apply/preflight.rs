//! What must hold before anything is sent. Nothing here changes the cluster.

use std::collections::BTreeSet;

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::Job;
use super::apply_set::ApplySet;
use crate::analysis::config::Manifests;
use crate::base::diag::{Error, Result, abridged};
use crate::fetch::git::GitUrl;
use crate::k8s::apis::{Apis, FluxVersion};
use crate::k8s::object::{Crd, Gvk, ObjectKey, Source};
use crate::k8s::redact;
use crate::k8s::schema::minor_of;
use crate::live::cluster::wanted::Wanted;
use crate::live::cluster::{Address, Client, items, sync, text};

/// Returns a note if the versions are not known to go together.
pub(super) fn version(client: &Client, job: &Job<'_>, apply_set: &ApplySet) -> Result<Option<String>> {
    if apply_set.of_kind("Deployment").next().is_none() {
        return Ok(None);
    }
    let labels = apply_set.objects.iter().map(|(_, wanted)| wanted.object.label("app.kubernetes.io/version"));
    let vendored =
        labels.filter(|_| job.cluster.flux.manifests == Manifests::Vendored).find(|label| label.starts_with("v2."));
    let (flux, server) = (vendored.unwrap_or(&job.cluster.flux.version), client.version());
    match FluxVersion::parse(flux).and_then(FluxVersion::kubernetes).zip(minor_of(server)) {
        Some((supported, found)) if found < *supported.start() => {
            let (oldest, file) = (supported.start(), job.cluster.components_file());
            let hint = format!(
                "upgrade Kubernetes; or commit what `flux install --export` of an earlier Flux prints as {file}, set \
                 `manifests: vendored` and that `version` under the cluster's `flux` in gen.yaml, and run `gen render`"
            );
            Err(Error::new(format!("Flux {flux} needs Kubernetes 1.{oldest} or later, and the server is {server}"))
                .hint(hint))
        }
        Some((supported, found)) if supported.contains(&found) => Ok(None),
        _ => Ok(Some(format!("gen does not know that Flux {flux} works on Kubernetes {server}"))),
    }
}

pub(super) fn permissions(client: &Client, apply_set: &ApplySet) -> Result<()> {
    let mut needed: BTreeSet<[String; 5]> = BTreeSet::new();
    for (_, wanted) in &apply_set.objects {
        let address = wanted.address();
        let (resource, is_namespaced) = resource(client, apply_set, wanted)?;
        let namespace = if is_namespaced { address.namespace.as_str() } else { "" };
        for verb in ["get", "create", "patch"] {
            needed.insert([address.group(), &resource, namespace, &address.name, verb].map(str::to_owned));
        }
    }
    for name in &apply_set.bare_namespaces {
        needed.insert(["", "namespaces", "", name, "get"].map(str::to_owned));
    }
    let ask = |[group, resource, namespace, name, verb]: &[String; 5]| {
        let [group, resource, namespace, name, verb] =
            [group, resource, namespace, name, verb].map(|part| Some(part.clone()));
        Ok(client.may(ResourceAttributes { group, resource, namespace, name, verb, ..<_>::default() })?)
    };
    // An administrator is spared a question for each object, which over ssh takes long.
    if ask(&["*", "*", "", "", "*"].map(str::to_owned))? {
        return Ok(());
    }
    let needed = Vec::from_iter(needed);
    let denied = needed.iter().zip(client.each(&needed, ask)?).filter(|(_, allowed)| !allowed);
    let describe = |([group, resource, namespace, _, verb], _): (&[String; 5], bool)| {
        let place = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
        format!("forbidden to {verb} {}{place}", [resource.as_str(), group].join(".").trim_end_matches('.'))
    };
    let lacking: BTreeSet<String> = denied.map(describe).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let error =
        abridged(lacking.into_iter()).fold(Error::new("your user lacks permissions in this cluster"), Error::note);
    Err(error.hint("only a cluster administrator can install Flux; pass an administrator's `--context`"))
}

/// The name of an object's resource and whether it has namespaces, from the server or from a CRD that is on its way.
fn resource(client: &Client, apply_set: &ApplySet, wanted: &Wanted) -> Result<(String, bool)> {
    let address = wanted.address();
    if let Some(resource) = client.resource(&address.api_version, &address.kind)? {
        return Ok((resource.name, resource.namespaced));
    }
    let apis = Apis::new(apply_set.objects.iter().map(|(_, wanted)| &wanted.object));
    apis.crd(Gvk::of(&wanted.object).group_kind()).map(|crd| (crd.plural().to_owned(), crd.is_namespaced())).ok_or_else(
        || {
            Error::at(
                &wanted.object.span,
                format!("the server has no kind {} in {}", address.kind, address.api_version),
            )
            .hint("move the object to a Kustomization that depends on the one with its CRD")
        },
    )
}

/// A version in which objects are stored cannot leave its CRD.
pub(super) fn stored_versions(client: &Client, apply_set: &ApplySet) -> Result<()> {
    let check = |crd: &&Wanted| {
        let live = client.get(&crd.address())?.unwrap_or_default();
        let is_kept = |name: &str| Crd(&crd.object).has_version(name);
        match items(&live, "/status/storedVersions")
            .iter()
            .map(|version| text(version, ""))
            .find(|version| !is_kept(version))
        {
            Some(version) => Err(Error::new(format!(
                "the cluster stores objects of {} as {version}, which this Flux does not have",
                crd.address().name
            ))
            .hint(
                "run `flux migrate` against the cluster first; if it runs a later Flux than git has, pass that version's `flux install --export` to `gen flux upgrade --from` instead",
            )),
            None => Ok(()),
        }
    };
    client.each(&Vec::from_iter(apply_set.of_kind("CustomResourceDefinition")), check).map(drop)
}

/// Refuses a cluster whose Flux follows something else. Returns a note if only its branch differs.
pub(super) fn same_cluster(client: &Client, job: &Job<'_>, apply_set: &ApplySet) -> Result<Option<String>> {
    let own_key = ObjectKey::of(&apply_set.root);
    let mut roots = sync::roots(client)?;
    if roots.iter().any(|root| root.key == own_key) {
        roots.retain(|root| root.key == own_key);
    }
    let sent = apply_set.of_kind(job.cluster.source().0).find(|source| source.address().name == job.cluster.source().1);
    let url =
        sent.map(|source| Source(&source.object).url().to_owned()).or(job.config.url().map(|url| url.to_string()));
    let is_other = |live: &String| {
        url.as_ref().is_some_and(|url| {
            url != live && !GitUrl::same_repository(url, live) && (sent.is_some() || GitUrl::of_remote(live).is_some())
        })
    };
    // Something else installs an external Flux, under whatever names it likes.
    let is_named_right = |root: &sync::Root| root.key == own_key || job.cluster.flux.manifests == Manifests::External;
    let fits = |root: &&sync::Root| {
        is_named_right(root) && root.path == job.cluster.path && !root.url.as_ref().is_some_and(is_other)
    };
    match (roots.iter().find(fits), roots.first()) {
        (Some(root), _) if !root.branch.is_empty() && root.branch != job.config.branch() && sent.is_some() => Ok(Some(
            format!("the cluster follows the branch {} today, and gen.yaml says {}", root.branch, job.config.branch()),
        )),
        (None, Some(root)) if !job.retarget || !is_named_right(root) => {
            let from = |url: Option<&String>| {
                url.map(|url| format!(" from {}", redact::url_credentials(url))).unwrap_or_default()
            };
            let way_out = if is_named_right(root) {
                "; to move it on purpose, and have Flux prune what the new path lacks, pass `--retarget`"
            } else {
                ""
            };
            Err(Error::new(format!(
                "this cluster already syncs another path or URL: ./{}{}",
                root.path,
                from(root.url.as_ref())
            ))
            .note(format!(
                "that is its {}; the cluster {} is ./{}{}",
                root.key,
                job.cluster.name,
                job.cluster.path,
                from(url.as_ref())
            ))
            .hint(format!("check `--context` and `--cluster`{way_out}")))
        }
        _ => Ok(None),
    }
}

/// A note if the source will name a Secret that is neither there nor on its way.
pub(super) fn missing_credential(client: &Client, apply_set: &ApplySet) -> Result<Option<String>> {
    for source in apply_set.of_kind("GitRepository") {
        let secret = Address::new("v1", "Secret", &source.address().namespace, Source(&source.object).secret_name());
        if !secret.name.is_empty()
            && apply_set.of_kind("Secret").all(|sent| sent.address() != secret)
            && client.get(&secret)?.is_none()
        {
            return Ok(Some(format!(
                "Flux cannot pull without the {secret}, which neither bootstrap/ nor the cluster has; pipe its manifest into `gen key import -`"
            )));
        }
    }
    Ok(None)
}
