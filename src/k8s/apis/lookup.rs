//! What a cluster makes of an object's apiVersion and kind. It looks among the built-in kinds, the CRDs of the cluster,
//! `--schemas`, Flux's own CRDs, and CRDs elsewhere in the repository, in that order.

use std::sync::Arc;

use super::flux::Served;
use super::{Apis, Flux, is_preview};
use crate::base::diag::{Error, nearest};
use crate::format::yaml::Node;
use crate::k8s::object::{Crd, Gvk};
use crate::k8s::schema::{self, KUBERNETES_MINOR};

/// What a cluster runs, as far as that is known.
#[derive(Default)]
pub(crate) struct Platform {
    /// The minor version of Kubernetes, if gen.yaml names it.
    pub(crate) kubernetes: Option<u32>,
    pub(crate) flux: Flux,
}

pub(crate) enum Schema<'a> {
    /// The name of a built-in definition.
    Builtin(&'static str),
    Custom(&'a Node),
    /// A JSON schema of `--schemas`.
    File(Arc<Node>),
}

/// `may_be_newer` says that the cluster may know more than gen does.
pub(crate) enum Lookup<'a> {
    Found {
        schema: Schema<'a>,
        is_namespaced: Option<bool>,
        may_be_newer: bool,
    },
    /// The kind exists, but not in this version.
    Removed(Error),
    /// The same, unless the cluster runs an older Flux than gen supposes.
    MaybeRemoved(Error),
    NoSuchKind {
        error: Error,
        may_be_newer: bool,
    },
    Unknown,
}

impl<'a> Apis<'a> {
    pub(crate) fn look_up(&self, object: &Node) -> Lookup<'a> {
        let (api_version, gvk) = (object.api_version(), Gvk::of(object));
        let minor = self.platform.kubernetes.unwrap_or(KUBERNETES_MINOR);
        let is_newer_cluster = minor > KUBERNETES_MINOR;
        if let Some((name, is_namespaced)) = schema::builtin_kind(api_version, gvk.kind) {
            let (schema, is_namespaced) = (Schema::Builtin(name), Some(is_namespaced));
            return Lookup::Found { schema, is_namespaced, may_be_newer: is_newer_cluster };
        }
        let successor = || {
            let stable = schema::builtin_kinds().filter(|(version, kind)| *kind == gvk.kind && !is_preview(version));
            stable.map(|(version, _)| version).max()
        };
        if let Some(removed) = schema::removed_in(api_version, gvk.kind) {
            let error = Error::new(format!("Kubernetes 1.{removed} removed {api_version} {}", gvk.kind));
            let hint = successor().map_or("remove the object; nothing replaces this kind".to_owned(), |version| {
                format!("move it to {version}")
            });
            return if minor >= removed { Lookup::Removed(error.hint(hint)) } else { Lookup::Unknown };
        }
        if let Some(crd) = self.crd(gvk.group_kind()).or_else(|| self.library?.given_crd(gvk.group_kind())) {
            return in_crd(crd, gvk);
        }
        if let Some(schema) = self.library.and_then(|library| library.given_schema(gvk)) {
            return Lookup::Found { schema: Schema::File(schema), is_namespaced: None, may_be_newer: false };
        }
        if let Some(crd) = schema::flux_crd(gvk.group, gvk.kind) {
            return self.in_flux(Crd(crd), gvk);
        }
        if gvk.group == "kustomize.config.k8s.io" {
            let error = Error::new(format!(
                "this {} is for kustomize itself, and Flux would send it to the API server",
                gvk.kind
            ));
            let error = error.hint("name the file kustomization.yaml, and list its folder under `components`");
            return Lookup::NoSuchKind { error, may_be_newer: false };
        }
        let builtin = schema::builtin_kinds().map(|(version, kind)| (Gvk::new(version, kind).group, kind));
        let known = builtin.chain(schema::flux_kinds());
        let siblings: Vec<&str> = known.filter(|(group, _)| *group == gvk.group).map(|(_, kind)| kind).collect();
        if siblings.is_empty() {
            // Nothing says that the cluster has this very version of a CRD that it does not apply.
            let elsewhere = self.library.and_then(|library| library.crd_in_repository(gvk.group_kind()));
            return match elsewhere.map(|crd| in_crd(crd, gvk)) {
                Some(found @ Lookup::Found { .. }) => found,
                _ => Lookup::Unknown,
            };
        }
        // A kind that gen knows only as a preview has perhaps been released since.
        if siblings.contains(&gvk.kind)
            && successor().is_none()
            && (is_newer_cluster || self.platform.kubernetes.is_none())
        {
            return Lookup::Unknown;
        }
        let hint = match (successor(), nearest(gvk.kind, siblings)) {
            (Some(version), _) => format!("write `apiVersion: {version}`"),
            (None, Some(kind)) => format!("did you mean `{kind}`?"),
            (None, None) => "check the apiVersion and the kind".to_owned(),
        };
        let error = Error::new(format!("there is no kind {} in `{api_version}`", gvk.kind)).hint(hint);
        Lookup::NoSuchKind { error, may_be_newer: is_newer_cluster }
    }

    /// `crd` is that of the built-in Flux.
    fn in_flux(&self, crd: Crd<'a>, gvk: Gvk<'_>) -> Lookup<'a> {
        let flux = self.flux();
        let versions = ["v2", "v1", "v2beta2", "v2beta1", "v1beta3", "v1beta2"].into_iter();
        let mut served = versions.filter(|version| matches!(flux.serves(Gvk { version, ..gvk }), Served::Yes));
        let hint =
            served.next().map_or("upgrade Flux".to_owned(), |version| format!("move it to {}/{version}", gvk.group));
        let refusal = |owner: String| {
            Error::new(format!("{owner} does not serve {} {}", gvk.api_version(), gvk.kind)).hint(&hint)
        };
        let own = || flux.version.map_or("Flux".to_owned(), |version| format!("this cluster's {version}"));
        match (flux.serves(gvk), crd.schema(gvk.version)) {
            (Served::Yes, Some(schema)) => {
                let (schema, is_namespaced) = (Schema::Custom(schema), Some(crd.is_namespaced()));
                Lookup::Found { schema, is_namespaced, may_be_newer: !flux.is_known() }
            }
            (Served::Yes, None) => Lookup::Unknown,
            (Served::No, _) => Lookup::Removed(refusal(own())),
            (Served::MaybeLater, _) => Lookup::NoSuchKind { error: refusal(own()), may_be_newer: true },
            (Served::Formerly(minor), _) => Lookup::MaybeRemoved(
                refusal(format!("Flux 2.{minor} or later"))
                    .note("the repository does not say which Flux runs; set `flux` in gen.yaml"),
            ),
        }
    }
}

fn in_crd<'a>(crd: Crd<'a>, gvk: Gvk<'_>) -> Lookup<'a> {
    if !crd.served_versions().any(|version| version == gvk.version) {
        let served: Vec<String> = crd.served_versions().map(|version| format!("{}/{version}", gvk.group)).collect();
        let owner = if gvk.group.ends_with("fluxcd.io") { "this cluster's Flux" } else { "its CRD" };
        let error = Error::new(format!("{owner} does not serve {}/{} {}", gvk.group, gvk.version, gvk.kind));
        return Lookup::Removed(error.hint(format!("move it to {}", served.join(" or "))));
    }
    crd.schema(gvk.version).map_or(Lookup::Unknown, |schema| Lookup::Found {
        schema: Schema::Custom(schema),
        is_namespaced: Some(crd.is_namespaced()),
        may_be_newer: false,
    })
}
