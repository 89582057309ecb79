//! What a cluster makes of an object's apiVersion and kind. It looks among the built-in kinds, the CRDs of the cluster,
//! `--schemas`, the pulled CRDs, Flux's own, CRDs elsewhere in the repository, and the catalogs, in that order.

use std::sync::Arc;

use super::flux::Served;
use super::{Apis, Flux, Library, is_preview, newer_flux};
use crate::base::diag::{Error, Gap, Setting, nearest};
use crate::format::yaml::Node;
use crate::k8s::object::{Crd, Gvk};
use crate::k8s::schema::{self, KUBERNETES_MINOR, NEWEST};

/// What a cluster runs, as far as that is known.
#[derive(Default)]
pub(crate) struct Platform {
    /// The minor version of Kubernetes, if the repository names it.
    pub(crate) kubernetes: Option<u32>,
    pub(crate) flux: Flux,
    /// The user tries out that Flux, so the CRDs of the one that the cluster has now do not count.
    pub(crate) is_flux_supposed: bool,
    /// The folder of the cluster's pulled CRDs.
    pub(crate) pulled: String,
}

pub(crate) enum Schema<'a> {
    /// The name of a built-in definition.
    Builtin(&'static str),
    Custom(&'a Node),
    /// One that is part of no CRD, such as a JSON schema of `--schemas`.
    File(Arc<Node>),
}

/// `may_be_newer` says that the cluster may know more than gen does.
pub(crate) enum Lookup<'a> {
    Found {
        schema: Schema<'a>,
        is_namespaced: Option<bool>,
        may_be_newer: bool,
    },
    /// The schema may be that of another release of the CRD.
    InCatalog(Arc<Node>),
    /// The kind exists, but not in this version.
    Removed(Error),
    /// The same, unless the cluster runs an older Flux than gen supposes.
    MaybeRemoved(Error),
    NoSuchKind {
        error: Error,
        may_be_newer: bool,
    },
    /// There is no schema, for a reason and with a remedy.
    Unknown(Gap),
}

impl<'a> Apis<'a> {
    pub(crate) fn look_up(&self, object: &Node) -> Lookup<'a> {
        self.look_up_offline(object).unwrap_or_else(|| {
            let subject = format!("the fields of {} {}", object.api_version(), object.kind());
            let gap = Gap::new(subject, "for which there is no schema").at(&object.span);
            match self.library.and_then(Library::catalogs) {
                Some(catalogs) => {
                    let gap = with_remedy(gap, "run");
                    catalogs.schema(object, gap).map_or_else(|gap| Lookup::Unknown(*gap), Lookup::InCatalog)
                }
                None => Lookup::Unknown(with_remedy(gap, "pass `--fetch`, or run")),
            }
        })
    }

    /// The built-in kind's apiVersion that is stable, and that the cluster serves.
    fn stable_version(&self, kind: &str) -> Option<&'static str> {
        let is_served = |version: &str| {
            schema::builtin_kind(version, kind).is_some_and(|(.., minors)| minors.include(self.kubernetes()))
        };
        let versions = schema::all_builtin_kinds().filter(|(_, own)| *own == kind).map(|(version, _)| version);
        versions.filter(|version| !is_preview(version) && is_served(version)).max()
    }

    fn look_up_offline(&self, object: &Node) -> Option<Lookup<'a>> {
        let (api_version, gvk) = (object.api_version(), Gvk::of(object));
        let minor = self.kubernetes().unwrap_or(KUBERNETES_MINOR);
        let is_newer_cluster = minor > NEWEST;
        let successor = || self.stable_version(gvk.kind);
        let removal = |removed: u32| {
            let error = Error::new(format!("Kubernetes 1.{removed} removed {api_version} {}", gvk.kind));
            let hint = successor().map_or("remove the object; no stable API replaces this one".to_owned(), |version| {
                format!("move it to {version}")
            });
            Lookup::Removed(error.hint(hint))
        };
        if let Some((name, is_namespaced, minors)) = schema::builtin_kind(api_version, gvk.kind) {
            if minors.include(self.kubernetes()) {
                let (schema, is_namespaced) = (Schema::Builtin(name), Some(is_namespaced));
                return Some(Lookup::Found { schema, is_namespaced, may_be_newer: is_newer_cluster });
            }
            return Some(minors.removed_by(minor).map(removal).unwrap_or_else(|| {
                let error = Error::new(format!("Kubernetes 1.{minor} does not serve {api_version} {}", gvk.kind));
                let error = error.note(format!("it is in {minors}"));
                Lookup::Removed(
                    error.hint("use an earlier apiVersion that the cluster serves, or upgrade the cluster and set `kubernetes` in gen.yaml"),
                )
            }));
        }
        if let Some(removed) = schema::removed_in(api_version, gvk.kind) {
            return (minor >= removed).then(|| removal(removed));
        }
        let of_flux = schema::flux_crd(gvk.group, gvk.kind).map(Crd);
        if let Some(crd) = of_flux.filter(|_| self.platform.is_flux_supposed) {
            return self.in_flux(crd, object);
        }
        if let Some(crd) = self.crd(gvk.group_kind()).or_else(|| self.library?.given_crd(gvk.group_kind())) {
            return in_crd(crd, gvk);
        }
        match self.library.and_then(|library| library.given_schema(gvk).transpose()) {
            Some(Ok(schema)) => {
                return Some(Lookup::Found { schema: Schema::File(schema), is_namespaced: None, may_be_newer: false });
            }
            Some(Err(error)) => {
                let reason = format!("whose schema cannot be read: {}", error.message());
                let gap = Gap::new(format!("the fields of {api_version} {}", gvk.kind), reason).at(error.span());
                return Some(Lookup::Unknown(gap.remedy("correct the file, or delete it")));
            }
            None => {}
        }
        match self.library.and_then(|library| library.pulled_crd(&self.platform.pulled, gvk.group_kind())) {
            Some(Ok(crd)) => return in_crd(crd, gvk),
            Some(Err(error)) => return Some(Lookup::NoSuchKind { error, may_be_newer: false }),
            None => {}
        }
        if let Some(crd) = of_flux {
            return self.in_flux(crd, object);
        }
        if gvk.group == "kustomize.config.k8s.io" {
            let error = Error::new(format!(
                "this {} is for kustomize itself, and Flux would send it to the API server",
                gvk.kind
            ));
            let error = error.hint("name the file kustomization.yaml, and list its folder under `components`");
            return Some(Lookup::NoSuchKind { error, may_be_newer: false });
        }
        let builtin = schema::all_builtin_kinds().map(|(version, kind)| (Gvk::new(version, kind).group, kind));
        let known = builtin.chain(schema::flux_kinds());
        let siblings: Vec<&str> = known.filter(|(group, _)| *group == gvk.group).map(|(_, kind)| kind).collect();
        if siblings.is_empty() {
            // Nothing says that the cluster has this very version of a CRD that it does not apply.
            let elsewhere = self.library.and_then(|library| library.crd_in_repository(gvk.group_kind()));
            return in_crd(elsewhere?, gvk).filter(|found| matches!(found, Lookup::Found { .. }));
        }
        // A kind that gen knows only as a preview has perhaps been released since, or had another preview before.
        if siblings.contains(&gvk.kind) && successor().is_none() && !schema::is_known(self.kubernetes()) {
            return None;
        }
        let hint = match (successor(), nearest(gvk.kind, siblings)) {
            (Some(version), _) => format!("write `apiVersion: {version}`"),
            (None, Some(kind)) => format!("did you mean `{kind}`?"),
            (None, None) => "check the apiVersion and the kind".to_owned(),
        };
        let error = Error::new(format!("there is no kind {} in `{api_version}`", gvk.kind)).hint(hint);
        Some(Lookup::NoSuchKind { error, may_be_newer: is_newer_cluster })
    }

    /// `crd` is that of the built-in Flux.
    fn in_flux(&self, crd: Crd<'a>, object: &Node) -> Option<Lookup<'a>> {
        let (flux, gvk) = (self.flux(), Gvk::of(object));
        let versions = ["v2", "v1", "v2beta2", "v2beta1", "v1beta3", "v1beta2", "v1beta1"].into_iter();
        let mut served = versions.filter(|version| matches!(flux.serves(Gvk { version, ..gvk }), Served::Yes));
        let hint = served
            .next()
            .map_or("upgrade Flux; if gen.yaml names its version, change that too".to_owned(), |version| {
                format!("move it to {}/{version}", gvk.group)
            });
        let refusal = |owner: String| {
            Error::new(format!("{owner} does not serve {} {}", gvk.api_version(), gvk.kind)).hint(&hint)
        };
        let own = || flux.version.map_or("Flux".to_owned(), |version| format!("this cluster's {version}"));
        Some(match flux.serves(gvk) {
            Served::Yes => {
                let newer = newer_flux::schema(flux, crd, object).map(|schema| Schema::File(Arc::new(schema)));
                let schema = newer.or(crd.schema(gvk.version).map(Schema::Custom))?;
                Lookup::Found { schema, is_namespaced: Some(crd.is_namespaced()), may_be_newer: !flux.is_known() }
            }
            Served::No => Lookup::Removed(refusal(own())),
            Served::MaybeLater => Lookup::NoSuchKind { error: refusal(own()), may_be_newer: true },
            Served::Formerly(minor) => Lookup::MaybeRemoved(
                refusal(format!("Flux 2.{minor} or later"))
                    .note("the repository does not say which Flux runs; set `flux` in gen.yaml"),
            ),
        })
    }
}

fn with_remedy(gap: Gap, start: &str) -> Gap {
    let remedy = format!("{start} `gen schema pull`, or put its CRD into a folder, and name that in gen.yaml:");
    gap.remedy(remedy).setting(Setting::text_item("schemas", "crds"))
}

fn in_crd<'a>(crd: Crd<'a>, gvk: Gvk<'_>) -> Option<Lookup<'a>> {
    if !crd.served_versions().any(|version| version == gvk.version) {
        let served: Vec<String> = crd.served_versions().map(|version| format!("{}/{version}", gvk.group)).collect();
        let owner = if gvk.group.ends_with("fluxcd.io") { "this cluster's Flux" } else { "its CRD" };
        let error = Error::new(format!("{owner} does not serve {}/{} {}", gvk.group, gvk.version, gvk.kind));
        let hint = match served.is_empty() {
            true => "set `served: true` on a version of the CRD".to_owned(),
            false => format!("move it to {}", served.join(" or ")),
        };
        return Some(Lookup::Removed(error.hint(hint)));
    }
    crd.schema(gvk.version).map(|schema| Lookup::Found {
        schema: Schema::Custom(schema),
        is_namespaced: Some(crd.is_namespaced()),
        may_be_newer: false,
    })
}
