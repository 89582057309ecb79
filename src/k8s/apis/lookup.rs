//! What a cluster makes of an object's apiVersion and kind. It looks among the built-in kinds, the CRDs of the cluster,
//! `--schemas`, Flux's own CRDs, and CRDs elsewhere in the repository, in that order.

use std::sync::Arc;

use super::{Apis, is_preview};
use crate::base::diag::{Error, nearest};
use crate::format::yaml::Node;
use crate::k8s::object::{Crd, Gvk};
use crate::k8s::schema::{self, KUBERNETES_MINOR};

/// What a cluster runs, as far as that is known.
#[derive(Clone, Copy, Default)]
pub(crate) struct Platform {
    /// The minor version of Kubernetes, if gen.yaml names it.
    pub(crate) kubernetes: Option<u32>,
    /// Its Flux may be a later one than the built-in.
    pub(crate) has_other_flux: bool,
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
            return in_crd(crd, gvk, false);
        }
        if let Some(schema) = self.library.and_then(|library| library.given_schema(gvk)) {
            return Lookup::Found { schema: Schema::File(schema), is_namespaced: None, may_be_newer: false };
        }
        if let Some(crd) = schema::flux_crd(gvk.group, gvk.kind) {
            return in_crd(Crd(crd), gvk, self.platform.has_other_flux);
        }
        let builtin = schema::builtin_kinds().map(|(version, kind)| (Gvk::new(version, kind).group, kind));
        let known = builtin.chain(schema::flux_kinds());
        let siblings: Vec<&str> = known.filter(|(group, _)| *group == gvk.group).map(|(_, kind)| kind).collect();
        if siblings.is_empty() {
            // Nothing says that the cluster has this very version of a CRD that it does not apply.
            let elsewhere = self.library.and_then(|library| library.crd_in_repository(gvk.group_kind()));
            return match elsewhere.map(|crd| in_crd(crd, gvk, false)) {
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
}

fn in_crd<'a>(crd: Crd<'a>, gvk: Gvk<'_>, may_be_newer: bool) -> Lookup<'a> {
    if !crd.served_versions().any(|version| version == gvk.version) {
        let served: Vec<String> = crd.served_versions().map(|version| format!("{}/{version}", gvk.group)).collect();
        let owner = if gvk.group.ends_with("fluxcd.io") { "this cluster's Flux" } else { "its CRD" };
        let error = Error::new(format!("{owner} does not serve {}/{} {}", gvk.group, gvk.version, gvk.kind))
            .hint(format!("move it to {}", served.join(" or ")));
        return match may_be_newer && !is_preview(gvk.version) {
            true => Lookup::NoSuchKind { error, may_be_newer },
            false => Lookup::Removed(error),
        };
    }
    crd.schema(gvk.version).map_or(Lookup::Unknown, |schema| Lookup::Found {
        schema: Schema::Custom(schema),
        is_namespaced: Some(crd.is_namespaced()),
        may_be_newer,
    })
}
