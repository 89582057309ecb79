//! The Secrets that an app refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::App;
use crate::k8s::object::{ObjectKey, kinds};

/// Which keys of a Secret an app reads.
#[derive(Default)]
pub(crate) struct KeysRead {
    is_whole: bool,
    named: BTreeSet<String>,
}

impl KeysRead {
    pub(crate) fn contains(&self, key: &str) -> bool {
        self.is_whole || self.named.contains(key)
    }
}

impl App<'_> {
    /// Those that it cannot do without.
    pub(crate) fn needed_secrets(&self) -> BTreeMap<ObjectKey, KeysRead> {
        let mut own: BTreeSet<ObjectKey> = self.members.iter().map(|member| ObjectKey::of(member)).collect();
        if self.owns_unit() {
            own.extend(self.unit.objects.iter().map(ObjectKey::of).chain([self.unit.key.clone()]));
        }
        let mut needed: BTreeMap<ObjectKey, KeysRead> = BTreeMap::new();
        for one in self.graph.uses() {
            if one.link.target.kind == "Secret" && own.contains(&ObjectKey::of(one.user.object)) {
                let read = needed.entry(one.link.target).or_default();
                // Many apps share a Secret of variables, and `gen check` tells of a variable that it lacks.
                read.is_whole |= one.link.parts.is_empty() && !one.user.object.is(kinds::KUSTOMIZATION);
                read.named.extend(one.link.parts.iter().map(|part| part.name.to_owned()));
            }
        }
        needed
    }
}
