//! The objects that Flux has applied, and that git no longer has.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::client::{Fault, Known};
use super::drift::Item;
use super::inspect::switches;
use super::{Address, Client, Json, MANAGER, items, owner, text};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Gap, Result};
use crate::engine::flux::{self};
use crate::format::yaml;
use crate::k8s::object::kinds::KUSTOMIZE_GROUP;
use crate::k8s::object::{ObjectKey, kinds, names};
use crate::review::diff::{Observation, PruneOutcome};

struct Search<'a> {
    client: &'a Client,
    /// The group, kind, namespace and name of each object in git.
    in_git: HashSet<[String; 4]>,
    /// The objects in git whose real names are not known.
    opaque: Vec<&'a Item<'a>>,
    /// What has Flux's labels and was applied under its name, by owner. It is looked for once, if at all.
    labelled: Option<BTreeMap<ObjectKey, Vec<Address>>>,
    visited: HashSet<ObjectKey>,
}

/// `units` are those that were built, and `items` their objects.
pub(super) fn find<'a>(
    client: &Client,
    units: &[&Unit],
    items: &[Item<'_>],
    graph: &Graph,
    known: &Known,
) -> Result<Vec<Observation<'a>>> {
    let identity = |address: Address| [address.group().to_owned(), address.kind, address.namespace, address.name];
    // The server drops the namespace of an object whose kind has none.
    let spellings =
        |address: Address| [identity(Address { namespace: String::new(), ..address.clone() }), identity(address)];
    let mut search = Search {
        client,
        in_git: items.iter().flat_map(|item| spellings(item.wanted.address())).collect(),
        opaque: items.iter().filter(|item| item.is_opaque).collect(),
        labelled: None,
        visited: graph.kustomizations().map(|unit| unit.key.clone()).collect(),
    };
    let address =
        |unit: &Unit| Address::new(unit.definition.api_version(), &unit.key.kind, &unit.key.namespace, &unit.key.name);
    let get = |address: &Address| known.get(address).map_or_else(|| client.get(address), |live| Ok(Some(live.clone())));
    let lives = client.each(units, |unit| Ok(get(&address(unit))))?;
    let mut found = Vec::new();
    for (unit, live) in units.iter().zip(lives) {
        let outcome = PruneOutcome::by_prune(&unit.definition);
        match live.and_then(|live| search.below(&unit.key, &live.unwrap_or_default(), outcome, &mut found)) {
            Ok(()) => {}
            Err(Fault::Broken(error)) => return Err(error),
            Err(refused) => {
                let reason = format!("cannot tell what it would prune: {}", Error::from(refused).text());
                found.push(Observation::Gap(Gap::failed(&unit.key, reason)));
            }
        }
    }
    Ok(found)
}

impl Search<'_> {
    /// Finds the leftovers of the live Kustomization `key`, whose `outcome` it is unless they are marked to be kept.
    fn below(
        &mut self,
        key: &ObjectKey,
        live: &Json,
        outcome: PruneOutcome,
        found: &mut Vec<Observation<'_>>,
    ) -> Result<(), Fault> {
        let applied: Vec<Address> = match live.pointer("/status/inventory") {
            Some(inventory) => items(inventory, "/entries").iter().filter_map(from_inventory).collect(),
            None => self.labelled()?.get(key).cloned().unwrap_or_default(),
        };
        let gone: Vec<Address> = applied.into_iter().filter(|address| !self.may_be_in_git(address, key)).collect();
        for (address, object) in gone.iter().zip(self.client.each(&gone, |address| Ok(self.client.get(address)))?) {
            let object = match object {
                // The inventory is all that the role for CI can know of a Secret.
                Err(Fault::Refused(_, refusal)) if refusal.is_denial() => None,
                // Flux deletes an object only while its labels name it as the owner.
                object => match object?.filter(|object| owner(object) == *key) {
                    None => continue,
                    object => object,
                },
            };
            let metadata = serde_json::json!({"namespace": address.namespace, "name": address.name});
            let object = object.unwrap_or(
                serde_json::json!({"apiVersion": address.api_version, "kind": address.kind, "metadata": metadata}),
            );
            let outcome = if flux::is_kept(&switches(&object)) { PruneOutcome::KEPT } else { outcome };
            let node = yaml::from_json(&object);
            if node.is(kinds::KUSTOMIZATION) && self.visited.insert(ObjectKey::of(&node)) {
                self.below(&ObjectKey::of(&node), &object, PruneOutcome::of_contents(&node, outcome), found)?;
            }
            found.push(Observation::Leftover(node, outcome));
        }
        Ok(())
    }

    fn may_be_in_git(&self, address: &Address, owner: &ObjectKey) -> bool {
        let Address { kind, namespace, name, .. } = address.clone();
        let may_be_it = |item: &&Item<'_>| {
            let own = item.wanted.address();
            let stem = names::without_hash(&own.name).filter(|stem| !stem.contains("${"));
            item.unit.is_some_and(|unit| unit.key == *owner)
                && own.kind == kind
                && stem.is_none_or(|stem| names::without_hash(&name) == Some(stem))
        };
        self.opaque.iter().any(may_be_it) || self.in_git.contains(&[address.group().to_owned(), kind, namespace, name])
    }

    /// Stands in for the inventory of a Kustomization that has none yet. Controllers copy labels to objects of their
    /// own, so the field manager must agree.
    fn labelled(&mut self) -> Result<&BTreeMap<ObjectKey, Vec<Address>>, Fault> {
        if self.labelled.is_none() {
            let list = |(version, kind): &(String, String)| match self.client.labelled(
                version,
                kind,
                &format!("{KUSTOMIZE_GROUP}/name"),
            ) {
                Err(Fault::Refused(..)) => Ok(Vec::new()),
                listed => Ok(listed?),
            };
            let is_applied = |entry: &Json| entry["manager"] == MANAGER && entry["operation"] == "Apply";
            let mut by_owner: BTreeMap<ObjectKey, Vec<Address>> = BTreeMap::new();
            for object in self.client.each(&self.client.all_kinds()?, list)?.iter().flatten() {
                if items(object, "/metadata/managedFields").iter().any(is_applied) {
                    by_owner.entry(owner(object)).or_default().push(Address::of(object));
                }
            }
            self.labelled = Some(by_owner);
        }
        Ok(self.labelled.get_or_insert_default())
    }
}

/// An entry's ID is `<namespace>_<name>_<group>_<kind>`, with `__` for a colon in the name.
fn from_inventory(entry: &Json) -> Option<Address> {
    let (namespace, rest) = text(entry, "/id").split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let api_version = format!("{group}/{}", text(entry, "/v"));
    Some(Address::new(api_version.trim_start_matches('/'), kind, namespace, &name.replace("__", ":")))
}
