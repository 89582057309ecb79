//! Objects by their kind and name: where the server keeps them, and the requests for them.

use std::fmt;
use std::sync::{Arc, PoisonError};

use foldhash::HashMap;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResource, APIResourceList};
use serde::de::DeserializeOwned;

use super::wire::{Fault, Refusal, Request, Verb};
use super::{Client, Result};
use crate::base::web::encode;
use crate::k8s::object::Gvk;
use crate::live::cluster::{Json, MANAGER, text};

const PAGE: usize = 500;
/// How often a list starts over because its pages have expired.
const LIST_TRIES: usize = 3;
const WORTH_A_LIST: usize = 4;

/// Live objects that were read ahead.
pub(in crate::live::cluster) type Known = HashMap<Address, Json>;
/// The resources of each API version that was asked for.
pub(super) type Discovery = HashMap<String, Arc<Vec<APIResource>>>;

#[derive(Clone, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Address {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Address {
    pub(crate) fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn of(object: &Json) -> Self {
        let [api_version, kind, namespace, name] =
            ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(|field| text(object, field));
        Self::new(api_version, kind, namespace, name)
    }

    pub(crate) fn group(&self) -> &str {
        Gvk::new(&self.api_version, &self.kind).group
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gvk = Gvk::new(&self.api_version, &self.kind);
        crate::k8s::object::Id { gvk, namespace: &self.namespace, name: &self.name }.fmt(out)
    }
}

fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encode(group), encode(version)),
        None => format!("/api/{}", encode(api_version)),
    }
}

fn or_none<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault::Refused(_, Refusal { code: 404, .. })) => Ok(None),
        other => other.map(Some),
    }
}

/// The items of a list of built-in objects do not say what they are, so this adds it.
fn take_items(page: &mut Json, collection: &Address) -> Vec<Json> {
    let mut objects = page.get_mut("items").and_then(Json::as_array_mut).map(std::mem::take).unwrap_or_default();
    objects.retain(Json::is_object);
    for object in &mut objects {
        object["apiVersion"] = collection.api_version.as_str().into();
        object["kind"] = collection.kind.as_str().into();
    }
    objects
}

impl Client {
    fn read<T: DeserializeOwned>(&self, path: String, doing: &str) -> Result<Option<T>, Fault> {
        or_none(self.send(&Request { verb: Verb::Get, path, body: b"" }, doing, false))
    }

    /// None if the server does not serve the version.
    fn resources(&self, api_version: &str) -> Result<Arc<Vec<APIResource>>, Fault> {
        let known = || self.discovery.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(resources) = known().get(api_version) {
            return Ok(resources.clone());
        }
        let list: Option<APIResourceList> =
            self.read(version_path(api_version), &format!("list the kinds of {api_version}"))?;
        let resources =
            list.into_iter().flat_map(|list| list.resources).filter(|resource| !resource.name.contains('/'));
        Ok(known().entry(api_version.to_owned()).or_insert(Arc::new(resources.collect())).clone())
    }

    /// Forgets which kinds the server has, since new CRDs add some.
    pub(in crate::live::cluster) fn rediscover(&self) {
        self.discovery.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub(in crate::live::cluster) fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<APIResource>, Fault> {
        Ok(self.resources(api_version)?.iter().find(|resource| resource.kind == kind).cloned())
    }

    /// The version in which to ask for a kind, if the server has it.
    pub(crate) fn served(&self, group: &str, kind: &str) -> Result<Option<String>, Fault> {
        if group.is_empty() {
            return Ok(Some("v1".to_owned()));
        }
        let found: Option<APIGroup> =
            self.read(format!("/apis/{}", encode(group)), &format!("list the versions of {group}"))?;
        // The server lists them by preference.
        for version in found.into_iter().flat_map(|group| group.versions) {
            if self.resource(&version.group_version, kind)?.is_some() {
                return Ok(Some(version.group_version));
            }
        }
        Ok(None)
    }

    /// The version and the name of every kind that can be listed and deleted.
    pub(in crate::live::cluster) fn all_kinds(&self) -> Result<Vec<(String, String)>> {
        let groups: Option<APIGroupList> = self.read("/apis".to_owned(), "list its APIs")?;
        let preferred = groups.into_iter().flat_map(|list| list.groups).filter_map(|group| group.preferred_version);
        let versions: Vec<String> =
            ["v1".to_owned()].into_iter().chain(preferred.map(|version| version.group_version)).collect();
        let of_version = |version: &String| {
            let resources = self.resources(version)?;
            let usable = resources
                .iter()
                .filter(|resource| ["list", "delete"].iter().all(|verb| resource.verbs.iter().any(|own| own == verb)));
            Ok(usable.map(|resource| (version.clone(), resource.kind.clone())).collect::<Vec<_>>())
        };
        Ok(self.each(&versions, of_version)?.concat())
    }

    /// The path of an object, or with no name of its collection. `None` if the server does not have the kind.
    fn path(&self, address: &Address) -> Result<Option<String>, Fault> {
        Ok(self.resource(&address.api_version, &address.kind)?.map(|resource| {
            let is_scoped = resource.namespaced && !address.namespace.is_empty();
            let scope = if is_scoped { format!("/namespaces/{}", encode(&address.namespace)) } else { String::new() };
            let name = if address.name.is_empty() { String::new() } else { format!("/{}", encode(&address.name)) };
            format!("{}{scope}/{}{name}", version_path(&address.api_version), resource.name)
        }))
    }

    fn require_path(&self, address: &Address, doing: &str) -> Result<String, Fault> {
        self.path(address)?.ok_or_else(|| {
            let message = format!("it has no kind {} in {}", address.kind, address.api_version);
            Fault::Refused(doing.to_owned(), Refusal { code: 404, message, ..Refusal::default() })
        })
    }

    /// `None` if the object, or its whole kind, is not there.
    pub(crate) fn get(&self, address: &Address) -> Result<Option<Json>, Fault> {
        self.get_as(address, &address.to_string(), false)
    }

    /// `shown` is what messages call the object.
    pub(in crate::live::cluster) fn get_as(
        &self,
        address: &Address,
        shown: &str,
        has_secrets: bool,
    ) -> Result<Option<Json>, Fault> {
        let Some(path) = self.path(address)?.filter(|_| !address.name.is_empty()) else { return Ok(None) };
        or_none(self.send(&Request { verb: Verb::Get, path, body: b"" }, &format!("show the {shown}"), has_secrets))
    }

    /// Every object of a kind, in all namespaces; none if the server does not have the kind.
    pub(crate) fn list(&self, group: &str, kind: &str) -> Result<Vec<Json>, Fault> {
        self.served(group, kind)?
            .map_or(Ok(Vec::new()), |version| self.pages(&Address::new(&version, kind, "", ""), "", Verb::Get))
    }

    /// Some of these objects, by one short list for each kind and namespace that has several. A list costs the server
    /// far less than a request for each. What a refused or full list leaves out must be asked for by name.
    pub(in crate::live::cluster) fn some_of(&self, addresses: impl Iterator<Item = Address>) -> Result<Known> {
        let mut counts: HashMap<Address, usize> = HashMap::default();
        // Other people's Secrets are not ours to read.
        for address in addresses.filter(|address| address.kind != "Secret") {
            *counts.entry(Address { name: String::new(), ..address }).or_default() += 1;
        }
        let list = |(collection, count): &(Address, usize)| {
            let (doing, limit) = (format!("list every {}", collection.kind), PAGE.min(count * 2));
            let page = self.require_path(collection, &doing).and_then(|path| {
                self.send(&Request { verb: Verb::Get, path: format!("{path}?limit={limit}"), body: b"" }, &doing, true)
            });
            match page {
                Err(Fault::Refused(..)) => Ok(Vec::new()),
                page => Ok(take_items(&mut page?, collection)),
            }
        };
        let crowded: Vec<_> = counts.into_iter().filter(|(_, count)| *count >= WORTH_A_LIST).collect();
        Ok(self.each(&crowded, list)?.into_iter().flatten().map(|object| (Address::of(&object), object)).collect())
    }

    /// The metadata of the objects of a kind that have a label.
    pub(in crate::live::cluster) fn labelled(
        &self,
        api_version: &str,
        kind: &str,
        label: &str,
    ) -> Result<Vec<Json>, Fault> {
        self.pages(&Address::new(api_version, kind, "", ""), label, Verb::GetMetadata)
    }

    fn pages(&self, collection: &Address, selector: &str, verb: Verb<'_>) -> Result<Vec<Json>, Fault> {
        let doing = format!("list every {}", collection.kind);
        let start =
            format!("{}?limit={PAGE}&labelSelector={}", self.require_path(collection, &doing)?, encode(selector));
        let (mut objects, mut token, mut tries) = (Vec::new(), String::new(), 1);
        loop {
            let request = Request { verb, path: format!("{start}&continue={}", encode(&token)), body: b"" };
            let mut page: Json = match self.send(&request, &doing, false) {
                Err(Fault::Refused(_, Refusal { code: 410, .. })) if tries < LIST_TRIES => {
                    (objects, token, tries) = (Vec::new(), String::new(), tries + 1);
                    continue;
                }
                page => page?,
            };
            objects.extend(take_items(&mut page, collection));
            text(&page, "/metadata/continue").clone_into(&mut token);
            if token.is_empty() {
                return Ok(objects);
            }
        }
    }

    /// Applies as Flux does, and returns the object as it is afterwards, or would be.
    pub(in crate::live::cluster) fn apply(
        &self,
        object: &Json,
        shown: &str,
        has_secrets: bool,
        dry_run: bool,
    ) -> Result<Json, Fault> {
        let doing = format!("apply the {shown}");
        let path = self.require_path(&Address::of(object), &doing)?;
        // An apply refuses unknown fields anyway. The default would parse the body again, to warn of duplicate keys.
        let mode = if dry_run { "&dryRun=All&fieldValidation=Ignore" } else { "" };
        let path = format!("{path}?fieldManager={MANAGER}&force=true{mode}");
        self.send(
            &Request { verb: Verb::Apply { dry_run }, path, body: object.to_string().as_bytes() },
            &doing,
            has_secrets,
        )
    }

    /// Changes some entries of a Secret or a ConfigMap, whoever set them. Null removes one.
    pub(in crate::live::cluster) fn patch_data(&self, address: &Address, data: Json) -> Result<(), Fault> {
        self.patch(address, &address.to_string(), &serde_json::json!({"data": data}), false).map(drop)
    }

    /// Sends a merge patch, and returns the object as it is afterwards, or would be.
    pub(in crate::live::cluster) fn patch(
        &self,
        address: &Address,
        shown: &str,
        patch: &Json,
        dry_run: bool,
    ) -> Result<Json, Fault> {
        let (doing, mode) = (format!("patch the {shown}"), if dry_run { "&dryRun=All" } else { "" });
        let path = format!("{}?fieldManager={MANAGER}{mode}", self.require_path(address, &doing)?);
        let verb = Verb::Patch { address, dry_run };
        self.send(&Request { verb, path, body: patch.to_string().as_bytes() }, &doing, true)
    }

    /// Asks for the deletion of an object that was read, and of no other that has taken its name since.
    pub(in crate::live::cluster) fn delete(&self, object: &Json) -> Result<(), Fault> {
        let (address, uid) = (Address::of(object), &object["metadata"]["uid"]);
        let doing = format!("delete the {address}");
        let options = serde_json::json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
        let (path, body) = (self.require_path(&address, &doing)?, options.to_string());
        or_none(self.send::<Json>(&Request { verb: Verb::Delete, path, body: body.as_bytes() }, &doing, false))
            .map(drop)
    }

    /// Makes a namespace, unless it is there.
    pub(crate) fn ensure_namespace(&self, name: &str) -> Result<(), Fault> {
        let body = serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).to_string();
        let request = Request { verb: Verb::Create, path: "/api/v1/namespaces".to_owned(), body: body.as_bytes() };
        match self.send::<Json>(&request, &format!("create the Namespace {name}"), false) {
            Err(Fault::Refused(_, Refusal { code: 409, .. })) => Ok(()),
            created => created.map(drop),
        }
    }

    /// Whether the server lets us do this.
    pub(in crate::live::cluster) fn may(&self, action: ResourceAttributes) -> Result<bool, Fault> {
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(action), ..<_>::default() };
        let body =
            serde_json::to_vec(&SelfSubjectAccessReview { spec, ..<_>::default() }).expect("a review holds only text");
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
        let review: SelfSubjectAccessReview =
            self.send(&Request { verb: Verb::Create, path, body: &body }, "tell our permissions", false)?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
