//! The API catalog: which kinds a cluster serves, in which versions and scopes, and with which schemas.

mod flux;
mod library;
mod lookup;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub(crate) use self::flux::{Behaviour, Flux, FluxVersion};
pub(crate) use self::library::Library;
pub(crate) use self::lookup::{Lookup, Platform, Schema};
use crate::format::yaml::Node;
use crate::k8s::object::{Crd, GroupKind, Gvk};
use crate::k8s::schema;

/// The built-in kinds, and those of some CRDs.
#[derive(Default)]
pub(crate) struct Apis<'a> {
    crds: HashMap<GroupKind<'a>, Crd<'a>>,
    platform: Platform,
    library: Option<&'a Library<'a>>,
}

impl<'a> Apis<'a> {
    /// With the CRDs among some objects. Of two for one kind, the later counts.
    pub(crate) fn new(objects: impl IntoIterator<Item = &'a Node>) -> Self {
        let crds = objects.into_iter().filter_map(Crd::of).map(|crd| (crd.group_kind(), crd));
        Self { crds: crds.collect(), ..Self::default() }
    }

    /// Adds what [`look_up`](Self::look_up) goes by besides the CRDs.
    pub(crate) fn on(self, platform: Platform, library: &'a Library<'a>) -> Self {
        Self { platform, library: Some(library), ..self }
    }

    /// The minor version of Kubernetes, if the settings name it.
    pub(crate) fn stated_kubernetes(&self) -> Option<u32> {
        self.platform.kubernetes
    }

    pub(crate) fn flux(&self) -> &Flux {
        &self.platform.flux
    }

    /// The kinds that its CRDs define.
    pub(crate) fn custom_kinds(&self) -> BTreeSet<GroupKind<'a>> {
        self.crds.keys().copied().collect()
    }

    /// Each version that one of its CRDs serves.
    pub(crate) fn custom_versions(&self) -> impl Iterator<Item = Gvk<'a>> + Clone {
        self.crds.iter().flat_map(|(&GroupKind { group, kind }, crd)| {
            crd.served_versions().map(move |version| Gvk { group, version, kind })
        })
    }

    /// All that a server with its default settings serves.
    pub(crate) fn served(&self) -> impl Iterator<Item = Gvk<'a>> {
        let builtin = schema::builtin_kinds().map(|(api_version, kind)| Gvk::new(api_version, kind));
        builtin.filter(|gvk| !is_preview(gvk.version)).chain(self.custom_versions())
    }

    /// One of its own CRDs.
    pub(crate) fn crd(&self, kind: GroupKind<'_>) -> Option<Crd<'a>> {
        let crds: &HashMap<GroupKind<'_>, Crd<'a>> = &self.crds;
        crds.get(&kind).copied()
    }

    /// One of its own CRDs, or else the one that the built-in Flux brings.
    pub(crate) fn crd_or_fluxs(&self, kind: GroupKind<'_>) -> Option<Crd<'a>> {
        self.crd(kind).or_else(|| schema::flux_crd(kind.group, kind.kind).map(Crd))
    }

    /// Whether an object's kind has namespaces; `None` if nothing tells.
    pub(crate) fn is_namespaced(&self, object: &Node) -> Option<bool> {
        let builtin = schema::builtin_kind(object.api_version(), object.kind()).map(|(_, is_namespaced)| is_namespaced);
        builtin.or_else(|| self.crd_or_fluxs(Gvk::of(object).group_kind()).map(Crd::is_namespaced))
    }

    /// The name of a kind's resource. Without a CRD it is a guess, which is right for every built-in kind.
    pub(crate) fn plural(&self, kind: GroupKind<'_>) -> String {
        let word = kind.kind.to_lowercase();
        match (self.crd(kind), word.strip_suffix('y')) {
            (Some(crd), _) => crd.plural().to_owned(),
            _ if word == "endpoints" => word,
            (_, Some(stem)) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "ch", "sh"].iter().any(|end| word.ends_with(end)) => word + "es",
            _ => word + "s",
        }
    }

    /// The schema that describes an object, whether or not the cluster serves its version.
    pub(crate) fn schema(&self, object: &Node) -> Option<Schema<'a>> {
        let gvk = Gvk::of(object);
        match schema::builtin_kind(object.api_version(), gvk.kind) {
            Some((definition, _)) => Some(Schema::Builtin(definition)),
            None => self.crd_or_fluxs(gvk.group_kind())?.schema(gvk.version).map(Schema::Custom),
        }
    }
}

fn is_preview(version: &str) -> bool {
    version.contains("alpha") || version.contains("beta")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::yaml;

    const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: a.example,
        scope: Cluster, names: {kind: Mouse, plural: mice}, versions: [{name: v1, served: false}, {name: v2, served: true}]}}";

    fn node(text: &str) -> Node {
        yaml::parse_one(text, &crate::base::diag::Span::default()).unwrap()
    }

    #[test]
    fn a_crd_gives_its_kind_a_scope_a_plural_and_versions() {
        let (crd, mouse) = (node(CRD), node("{apiVersion: a.example/v2, kind: Mouse}"));
        let (apis, kind) = (Apis::new([&crd]), Gvk::of(&mouse).group_kind());
        assert_eq!((apis.is_namespaced(&mouse), Apis::default().is_namespaced(&mouse)), (Some(false), None));
        assert_eq!((apis.plural(kind), Apis::default().plural(kind)), ("mice".into(), "mouses".into()));
        assert_eq!(apis.custom_versions().map(Gvk::api_version).collect::<Vec<_>>(), ["a.example/v2"]);
    }

    #[test]
    fn a_version_that_is_not_served_is_told_from_a_kind_that_is_not_known() {
        let crd = node(CRD);
        let look_up = |text: &str| Apis::new([&crd]).look_up(&node(text));
        assert!(matches!(look_up("{apiVersion: a.example/v1, kind: Mouse}"), Lookup::Removed(_)));
        assert!(matches!(look_up("{apiVersion: batch/v1beta1, kind: CronJob}"), Lookup::Removed(_)));
        assert!(matches!(look_up("{apiVersion: apps/v1, kind: Deploymnt}"), Lookup::NoSuchKind { .. }));
        assert!(matches!(look_up("{apiVersion: b.example/v1, kind: Mouse}"), Lookup::Unknown));
    }
}
