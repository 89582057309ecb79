//! Finds an object's schema: among the built-in kinds, the CRDs of its cluster, `--schemas`, Flux's own CRDs, and
//! CRDs elsewhere in the repository, in that order.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::structure::{Fault, FaultKind};
use crate::check::Site;
use crate::config::{FLUX_VERSION, Manifests};
use crate::diag::{Error, Result, nearest};
use crate::kustomize;
use crate::object::Gvk;
use crate::schema::{self, KUBERNETES_MINOR};
use crate::tree::{Tree, path};
use crate::yaml::{self, Node};

/// CRDs by group and kind.
type Crds<T> = HashMap<(String, String), T>;

pub(super) enum Schema<'a> {
    /// The name of a built-in definition.
    Builtin(&'static str),
    Custom(&'a Node),
    /// A file of a catalog.
    File(Arc<Node>),
}

pub(super) enum Found<'a> {
    Schema { schema: Schema<'a>, namespaced: Option<bool>, may_be_newer: bool },
    Removed(Error),
    Invalid(Fault),
    Nothing,
}

/// The schemas that do not depend on the cluster.
pub(in crate::check) struct Schemas<'a> {
    tree: &'a dyn Tree,
    files: &'a [String],
    catalogs: &'a [&'a dyn Tree],
    given: Crds<Node>,
    in_repository: OnceLock<Crds<Node>>,
    from_catalogs: Mutex<HashMap<String, Option<Arc<Node>>>>,
}

fn keyed<T: std::borrow::Borrow<Node>>(crds: impl Iterator<Item = T>) -> Crds<T> {
    let key =
        |crd: &Node| (crd.text_at(&["spec", "group"]).to_owned(), crd.text_at(&["spec", "names", "kind"]).to_owned());
    let is_crd = |object: &Node| {
        object.text_at(&["kind"]) == "CustomResourceDefinition"
            && object.text_at(&["apiVersion"]) == "apiextensions.k8s.io/v1"
    };
    crds.filter(|object| is_crd(object.borrow())).map(|crd| (key(crd.borrow()), crd)).collect()
}

fn crds_in(tree: &dyn Tree, file: &str) -> Result<Vec<Node>> {
    let bytes = if path::is_yaml(file) || file.ends_with(".json") { tree.bytes(file)? } else { Vec::new() };
    let may_hold = memchr::memmem::find(&bytes, b"openAPIV3Schema").is_some();
    if may_hold { kustomize::parse_manifests(&bytes, tree.span(file)) } else { Ok(Vec::new()) }
}

impl<'a> Schemas<'a> {
    pub(in crate::check) fn new(tree: &'a dyn Tree, files: &'a [String], catalogs: &'a [&'a dyn Tree]) -> Result<Self> {
        let mut given = Vec::new();
        for catalog in catalogs {
            // The JSON files in a catalog's folders are read by name, when needed.
            for file in catalog.files("")?.iter().filter(|file| path::is_yaml(file) || !file.contains('/')) {
                given.extend(crds_in(*catalog, file)?);
            }
        }
        Ok(Self {
            tree,
            files,
            catalogs,
            given: keyed(given.into_iter()),
            in_repository: OnceLock::new(),
            from_catalogs: Mutex::default(),
        })
    }

    pub(in crate::check) fn for_site(&'a self, site: &Site<'a>) -> Catalog<'a> {
        let version = site.cluster.and_then(|cluster| cluster.kubernetes.as_ref()?.split('.').nth(1)?.parse().ok());
        let other_flux = site.cluster.map_or(site.entry.operated, |cluster| {
            cluster.flux.manifests == Manifests::External || cluster.flux.version != FLUX_VERSION
        });
        Catalog {
            shared: self,
            own: keyed(site.graph.all_of("CustomResourceDefinition")),
            minor: version.unwrap_or(KUBERNETES_MINOR),
            is_pinned: version.is_some(),
            other_flux,
        }
    }

    fn in_repository(&self) -> &Crds<Node> {
        self.in_repository
            .get_or_init(|| keyed(self.files.iter().flat_map(|file| crds_in(self.tree, file).unwrap_or_default())))
    }

    fn in_catalog(&self, Gvk { group, version, kind }: Gvk<'_>) -> Option<Arc<Node>> {
        let name = format!("{group}/{}_{version}.json", kind.to_lowercase());
        let read = |catalog: &&dyn Tree| {
            let text = [name.clone(), format!("{group}/{kind}_{version}.json")]
                .iter()
                .find_map(|name| catalog.text(name).ok().flatten())?;
            Some(Arc::new(yaml::from_json(&serde_json::from_str(&text).ok()?)))
        };
        let mut known = self.from_catalogs.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(name.clone()).or_insert_with(|| self.catalogs.iter().find_map(read)).clone()
    }
}

/// The schemas for one cluster.
pub(in crate::check) struct Catalog<'a> {
    shared: &'a Schemas<'a>,
    own: Crds<&'a Node>,
    minor: u32,
    /// gen.yaml names the version of Kubernetes.
    is_pinned: bool,
    /// The cluster may run a later Flux than the built-in one.
    other_flux: bool,
}

impl<'a> Catalog<'a> {
    pub(super) fn find(&self, object: &Node) -> Found<'a> {
        let (api_version, gvk) = (object.text_at(&["apiVersion"]), Gvk::of(object));
        let newer_cluster = self.minor > KUBERNETES_MINOR;
        if let Some((name, namespaced)) = schema::builtin_kind(api_version, gvk.kind) {
            return Found::Schema {
                schema: Schema::Builtin(name),
                namespaced: Some(namespaced),
                may_be_newer: newer_cluster,
            };
        }
        let successor = || {
            schema::builtin_kinds()
                .filter(|(version, kind)| *kind == gvk.kind && !version.contains("alpha") && !version.contains("beta"))
                .map(|(version, _)| version)
                .max()
        };
        if let Some(removed) = schema::removed_in(api_version, gvk.kind) {
            let error = Error::new(format!("Kubernetes 1.{removed} removed {api_version} {}", gvk.kind));
            let hint = successor().map_or("remove the object; nothing replaces this kind".to_owned(), |version| {
                format!("move it to {version}")
            });
            return if self.minor >= removed { Found::Removed(error.hint(hint)) } else { Found::Nothing };
        }
        let key = (gvk.group.to_owned(), gvk.kind.to_owned());
        if let Some(crd) = self.own.get(&key).copied().or(self.shared.given.get(&key)) {
            return from_crd(crd, gvk, false);
        }
        if let Some(schema) = self.shared.in_catalog(gvk) {
            return Found::Schema { schema: Schema::File(schema), namespaced: None, may_be_newer: false };
        }
        if let Some(crd) = schema::flux_crd(gvk.group, gvk.kind) {
            return from_crd(crd, gvk, self.other_flux);
        }
        let builtin = schema::builtin_kinds().map(|(version, kind)| (Gvk::new(version, kind).group, kind));
        let siblings: Vec<&str> = builtin
            .chain(schema::flux_kinds())
            .filter(|(group, _)| *group == gvk.group)
            .map(|(_, kind)| kind)
            .collect();
        if siblings.is_empty() {
            // Nothing says that the cluster has this very version of a CRD that it does not apply.
            return match self.shared.in_repository().get(&key).map(|crd| from_crd(crd, gvk, false)) {
                Some(found @ Found::Schema { .. }) => found,
                _ => Found::Nothing,
            };
        }
        // A kind that gen knows only as a preview has perhaps been released since.
        if siblings.contains(&gvk.kind) && successor().is_none() && (newer_cluster || !self.is_pinned) {
            return Found::Nothing;
        }
        let hint = match (successor(), nearest(gvk.kind, siblings)) {
            (Some(version), _) => format!("write `apiVersion: {version}`"),
            (None, Some(kind)) => format!("did you mean `{kind}`?"),
            (None, None) => "check the apiVersion and the kind".to_owned(),
        };
        let error = Error::new(format!("there is no kind {} in `{api_version}`", gvk.kind)).hint(hint);
        Found::Invalid(Fault { kind: if newer_cluster { FaultKind::MaybeNewer } else { FaultKind::Other }, error })
    }
}

fn from_crd<'a>(crd: &'a Node, gvk: Gvk<'_>, may_be_newer: bool) -> Found<'a> {
    let served = || crd.list_at(&["spec", "versions"]).iter().filter(|version| version.text_at(&["served"]) == "true");
    let Some(version) = served().find(|version| version.text_at(&["name"]) == gvk.version) else {
        let names: Vec<String> =
            served().map(|version| format!("{}/{}", gvk.group, version.text_at(&["name"]))).collect();
        let owner = if gvk.group.ends_with("fluxcd.io") { "this cluster's Flux" } else { "its CRD" };
        let error = Error::new(format!("{owner} does not serve {}/{} {}", gvk.group, gvk.version, gvk.kind))
            .hint(format!("move it to {}", names.join(" or ")));
        let is_older = gvk.version.contains("alpha") || gvk.version.contains("beta");
        return if may_be_newer && !is_older {
            Found::Invalid(Fault { kind: FaultKind::MaybeNewer, error })
        } else {
            Found::Removed(error)
        };
    };
    match version.dig(&["schema", "openAPIV3Schema"]) {
        Some(schema) => Found::Schema {
            schema: Schema::Custom(schema),
            namespaced: Some(crd.text_at(&["spec", "scope"]) == "Namespaced"),
            may_be_newer,
        },
        None => Found::Nothing,
    }
}
