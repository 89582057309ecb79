//! A cluster as the base of `--base` builds it. It shows that an object which gen cannot find now was once there.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::analysis::{Analysis, EntryPoint, Graph, Secrets, Use};
use crate::k8s::object::ObjectKey;

/// For each object, those that it names.
pub(super) struct Named(HashMap<ObjectKey, Vec<ObjectKey>>);

impl Named {
    pub(super) fn new(uses: &[Use<'_>]) -> Self {
        let mut named: HashMap<ObjectKey, Vec<ObjectKey>> = HashMap::default();
        uses.iter()
            .for_each(|one| named.entry(ObjectKey::of(one.user.object)).or_default().push(one.link.target.clone()));
        Self(named)
    }

    pub(super) fn by(&self, user: &ObjectKey) -> &[ObjectKey] {
        self.0.get(user).map_or(&[], Vec::as_slice)
    }
}

pub(super) struct Base {
    pub(super) graph: Graph,
    named: OnceCell<Named>,
}

impl Base {
    /// `None` if the base does not have the cluster that starts at the head's `entry`.
    pub(super) fn build(analysis: &Analysis<'_>, entry: &EntryPoint) -> Option<Self> {
        let all = analysis.all_clusters().ok()?;
        let own =
            all.iter().find(|own| own.path() == entry.path()).or(all.iter().find(|own| own.name == entry.name))?;
        Some(Self { graph: analysis.graph(own, Secrets::Redacted), named: OnceCell::new() })
    }

    pub(super) fn named_by(&self, user: &ObjectKey) -> &[ObjectKey] {
        self.named.get_or_init(|| Named::new(&self.graph.uses())).by(user)
    }
}
