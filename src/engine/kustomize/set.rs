//! The resources of a layer, in order, with an index so that no lookup by name scans them all.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::attempt::Attempt;
use super::resource::{Resource, effective_id};
use super::schemas::Schemas;
use crate::base::diag::{Error, Result};
use crate::k8s::object::Id;

/// A layer may hold this many objects, which ends bases that multiply each other.
const MAX_OBJECTS: usize = 200_000;

pub(super) struct Resources<'a> {
    pub(super) schemas: &'a Schemas,
    /// Of the steps so far.
    pub(super) attempts: Vec<Attempt>,
    /// Deleted resources stay until the end, so that positions hold.
    resources: Vec<Resource>,
    /// Positions by the hash of a name, and of a name with its namespace, for the first `indexed` resources.
    /// It may list too much, so every lookup tests what it finds.
    index: HashMap<u64, Vec<usize>>,
    indexed: usize,
}

fn key(name: &str, namespace: Option<&str>) -> u64 {
    FixedState::default().hash_one((name, namespace))
}

impl<'a> Resources<'a> {
    pub(super) fn new(schemas: &'a Schemas) -> Self {
        Self { schemas, attempts: Vec::new(), resources: Vec::new(), index: HashMap::default(), indexed: 0 }
    }

    pub(super) fn get(&self, position: usize) -> &Resource {
        &self.resources[position]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| !resource.is_deleted())
    }

    /// Every resource, for a change that may touch any name.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Resource> {
        self.index.clear();
        self.indexed = 0;
        self.resources.iter_mut().filter(|resource| !resource.is_deleted())
    }

    pub(super) fn into_vec(mut self) -> Vec<Resource> {
        self.resources.retain(|resource| !resource.is_deleted());
        self.resources
    }

    /// Changes one resource, and keeps the index true.
    pub(super) fn update<T>(&mut self, position: usize, change: impl FnOnce(&mut Resource) -> T) -> T {
        let result = change(&mut self.resources[position]);
        if position < self.indexed {
            self.enter(position);
        }
        result
    }

    fn enter(&mut self, position: usize) {
        for id in self.resources[position].ids(self.schemas) {
            for key in [key(id.name, None), key(id.name, Some(id.namespace))] {
                let positions = self.index.entry(key).or_default();
                if let Err(place) = positions.binary_search(&position) {
                    positions.insert(place, position);
                }
            }
        }
    }

    /// The positions, in order, of the resources that pass `test`. With a name, and perhaps an effective namespace,
    /// only resources that have or had it are tested.
    pub(super) fn find(
        &mut self,
        name: Option<&str>,
        namespace: Option<&str>,
        test: impl Fn(&Resource) -> bool,
    ) -> Vec<usize> {
        let Some(name) = name.filter(|_| self.resources.len() > 16) else {
            let passes = |resource: &Resource| !resource.is_deleted() && test(resource);
            return (0..self.resources.len()).filter(|&position| passes(&self.resources[position])).collect();
        };
        while self.indexed < self.resources.len() {
            self.enter(self.indexed);
            self.indexed += 1;
        }
        let listed = self.index.get(&key(name, namespace)).into_iter().flatten().copied();
        listed.filter(|&position| !self.resources[position].is_deleted() && test(&self.resources[position])).collect()
    }

    /// The resources that have or had an effective ID.
    pub(super) fn find_id(&mut self, id: Id<'_>) -> Vec<usize> {
        let schemas = self.schemas;
        self.find(Some(id.name), Some(id.namespace), |resource| resource.ids(schemas).any(|own| own == id))
    }

    /// Adds resources without looking for duplicates: [`require_unique`](Self::require_unique) does that.
    pub(super) fn extend(&mut self, resources: impl IntoIterator<Item = Resource>) -> Result<()> {
        self.resources.extend(resources);
        if self.resources.len() > MAX_OBJECTS {
            return Err(Error::new(format!("the build has more than the limit of {MAX_OBJECTS} objects"))
                .hint("split it, and check that no base is included many times over"));
        }
        Ok(())
    }

    pub(super) fn require_unique(&self) -> Result<()> {
        let mut seen: HashMap<Id<'_>, &Resource> =
            HashMap::with_capacity_and_hasher(self.resources.len(), <_>::default());
        for resource in self.iter() {
            if let Some(first) = seen.insert(effective_id(&resource.node, self.schemas), resource) {
                let error = Error::at(&resource.node.span, format!("{} is in the build twice", Id::of(&resource.node)));
                return Err(match first.node.span == resource.node.span {
                    true => error.hint(
                        "this file is included twice; list it once, or give each copy its own prefix or namespace",
                    ),
                    false => error
                        .note(format!("the other one is at {}", first.node.span))
                        .hint("rename one; to change an object of a base, list the change under `patches`"),
                });
            }
        }
        Ok(())
    }
}
