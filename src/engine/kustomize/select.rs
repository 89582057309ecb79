//! Selectors, which pick the objects that a patch or a replacement applies to.

use serde::Deserialize;

use super::resource::effective_id;
use super::set::Resources;
use crate::base::diag::Result;
use crate::base::pattern::Pattern;
use crate::format::yaml::{self, Located, Node};
use crate::k8s::object::{Gvk, Id, LabelSelector};

/// A selector or its fault. Through serde, an error would lose its hint.
#[derive(Deserialize)]
#[serde(from = "SelectorArgs")]
pub(super) struct WrittenSelector(Result<Selector>);

impl From<SelectorArgs> for WrittenSelector {
    fn from(args: SelectorArgs) -> Self {
        Self(Selector::new(&args))
    }
}

impl WrittenSelector {
    pub(super) fn get(&self) -> Result<&Selector> {
        self.0.as_ref().map_err(Clone::clone)
    }

    pub(super) fn checked(written: Located<Self>) -> Result<Located<Selector>> {
        let Located { value, span, content } = written;
        Ok(Located { value: value.0.map_err(|error| error.or_at(&span))?, span, content })
    }
}

pub(super) struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    pub(super) name: Pattern,
    namespace: Pattern,
    labels: LabelSelector,
    annotations: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SelectorArgs {
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
    label_selector: String,
    annotation_selector: String,
}

impl Selector {
    fn new(args: &SelectorArgs) -> Result<Self> {
        Ok(Self {
            group: Pattern::new(&args.group)?,
            version: Pattern::new(&args.version)?,
            kind: Pattern::new(&args.kind)?,
            name: Pattern::new(&args.name)?,
            namespace: Pattern::new(&args.namespace)?,
            labels: LabelSelector::parse(&args.label_selector)?,
            annotations: LabelSelector::parse(&args.annotation_selector)?,
        })
    }

    pub(super) fn tests_id(&self) -> bool {
        [&self.group, &self.version, &self.kind, &self.name, &self.namespace]
            .iter()
            .any(|part| !matches!(part, Pattern::Any))
    }

    pub(super) fn tests_metadata(&self) -> bool {
        !self.labels.is_empty() || !self.annotations.is_empty()
    }

    fn matches_gvk(&self, gvk: Gvk<'_>) -> bool {
        self.kind.matches(gvk.kind) && self.group.matches(gvk.group) && self.version.matches(gvk.version)
    }

    pub(super) fn matches_id(&self, id: Id<'_>) -> bool {
        self.matches_gvk(id.gvk) && self.name.matches(id.name) && self.namespace.matches(id.namespace)
    }

    pub(super) fn matches_metadata(&self, object: &Node) -> bool {
        self.labels.matches(object.dig(&["metadata", "labels"]))
            && self.annotations.matches(object.dig(&["metadata", "annotations"]))
    }

    /// The targets of a patch. The name and the namespace may each be the original or the current one.
    pub(super) fn select(&self, set: &mut Resources<'_>) -> Vec<usize> {
        let schemas = set.schemas;
        set.find(self.name.literal(), None, |resource| {
            self.matches_gvk(Gvk::of(&resource.node)) && {
                let ids = [resource.original_id(schemas), effective_id(&resource.node, schemas)];
                ids.iter().any(|id| self.name.matches(id.name))
                    && ids.iter().any(|id| self.namespace.matches(id.namespace))
                    && self.matches_metadata(&resource.node)
            }
        })
    }
}

/// Whether a selector picks an object as it is now. A malformed one picks none.
pub(crate) fn selects(selector: &Node, object: &Node) -> bool {
    let selector = serde_json::from_value::<WrittenSelector>(yaml::to_json(selector)).ok();
    selector
        .and_then(|written| written.0.ok())
        .is_some_and(|selector| selector.matches_id(Id::of(object)) && selector.matches_metadata(object))
}
