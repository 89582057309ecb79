//! What a comparison found. Nothing here holds a secret or ciphertext.

use std::fmt;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value as Json;

pub(super) use crate::analysis::config::DangerKind;
use crate::analysis::config::{self, IgnoredDanger};
use crate::base::diag::{Cause, Gap};
use crate::format::yaml::Node;
use crate::k8s::object::Id;

#[derive(Default)]
pub(crate) struct Report {
    /// The clusters that were compared.
    pub(super) clusters: Vec<String>,
    pub(super) dangers: Vec<Shared<Danger>>,
    pub(super) versions: Vec<Shared<Version>>,
    pub(super) changes: Vec<Shared<Change>>,
    pub(super) gaps: Vec<Shared<Gap>>,
    /// Those that the base says do not count.
    pub(super) ignored: Vec<Shared<Danger>>,
    /// A build fails that the change has broken or reaches.
    pub(crate) has_new_failure: bool,
}

/// Something that is the same in several clusters. What concerns the repository as such has none.
#[derive(Serialize)]
pub(super) struct Shared<T> {
    #[serde(flatten)]
    pub(super) item: T,
    pub(super) clusters: Vec<String>,
}

/// What differs in one cluster.
#[derive(Default)]
pub(super) struct Differences {
    pub(super) dangers: Vec<Danger>,
    pub(super) versions: Vec<Version>,
    pub(super) changes: Vec<Change>,
    pub(super) gaps: Vec<Gap>,
    pub(super) has_new_failure: bool,
}

/// What the API server knows an object by, whatever its version.
#[derive(Clone, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Name {
    pub(super) namespace: String,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) group: String,
}

#[derive(Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Danger {
    pub(super) kind: DangerKind,
    /// An object or a file.
    pub(super) subject: String,
    /// The rest of a sentence about it. Text from the repository is [quoted](super::quoted).
    pub(super) message: String,
    /// What goes with it.
    pub(super) items: Vec<String>,
}

#[derive(Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Version {
    /// `image` or `chart`.
    #[serde(rename = "type")]
    pub(super) kind: &'static str,
    pub(super) object: String,
    pub(super) name: String,
    pub(super) from: String,
    pub(super) to: String,
    /// Both are versions, and the new one is lower.
    pub(super) downgrade: bool,
}

#[derive(Eq, Hash, PartialEq, Serialize)]
pub(super) struct Change {
    #[serde(rename = "change")]
    pub(super) action: Action,
    #[serde(flatten)]
    pub(super) object: Name,
    pub(super) notes: Vec<String>,
    pub(super) fields: Vec<Field>,
    pub(super) file: File,
}

/// Where an object is defined. It does not tell two changes apart, so one that several clusters share names the first's.
#[derive(Default, Serialize)]
pub(super) struct File(pub(super) Option<String>);

impl File {
    pub(super) fn of(object: &Node) -> Self {
        Self(object.span.name().map(str::to_owned))
    }
}

impl PartialEq for File {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for File {}

impl Hash for File {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, Copy, Eq, Hash, PartialEq, Serialize)]
#[serde(into = "&str")]
pub(super) enum Action {
    Added,
    Changed,
    Removed,
    /// Git has it, and the live cluster does not.
    Missing,
    /// The live cluster has it, and git no longer does.
    Pruned,
    Orphaned,
}

#[derive(Clone, Eq, Hash, PartialEq, Serialize)]
pub(super) struct Field {
    /// Such as `spec.template.spec.containers[web].image`.
    pub(super) path: String,
    #[serde(rename = "change")]
    pub(super) edit: Edit,
    /// The value is a secret, so neither side is given.
    pub(super) secret: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) old: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) new: Option<Json>,
    /// Who wrote the live value, and when they last wrote to the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) manager: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) time: Option<String>,
    /// Its schema forbids the change.
    #[serde(skip)]
    pub(super) is_fixed: bool,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Edit {
    Added,
    Changed,
    Removed,
    /// The items of a list whose order counts.
    Reordered,
    /// It is encrypted anew, and no key told whether it is the same.
    Unverified,
    /// It is written as before, but takes a secret variable that changes.
    Substituted,
}

impl From<Action> for &str {
    fn from(action: Action) -> Self {
        match action {
            Action::Added => "added",
            Action::Changed => "changed",
            Action::Removed => "removed",
            Action::Missing => "missing",
            Action::Pruned => "pruned",
            Action::Orphaned => "orphaned",
        }
    }
}

impl Name {
    pub(super) fn new(id: Id<'_>) -> Self {
        let Id { gvk, namespace, name } = id;
        Self { namespace: namespace.into(), kind: gvk.kind.into(), name: name.into(), group: gvk.group.into() }
    }

    pub(super) fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl Danger {
    pub(super) fn new(kind: DangerKind, subject: impl fmt::Display, message: impl Into<String>) -> Self {
        Self { kind, subject: subject.to_string(), message: message.into(), items: Vec::new() }
    }

    pub(super) fn is_covered_by(&self, ignore: &IgnoredDanger) -> bool {
        ignore.danger == self.kind && config::matches(ignore.subject.as_deref(), &self.subject)
    }

    pub(super) fn with(self, items: impl IntoIterator<Item = String>) -> Self {
        Self { items: items.into_iter().collect(), ..self }
    }
}

impl Report {
    /// Joins what is equal in several clusters. A part without a cluster's name concerns the repository.
    pub(super) fn new(parts: Vec<(Option<String>, Differences)>) -> Self {
        let mut clusters: Vec<String> = parts.iter().filter_map(|(name, _)| name.clone()).collect();
        clusters.sort();
        clusters.dedup();
        let has_new_failure = parts.iter().any(|(_, part)| part.has_new_failure);
        let (mut dangers, mut versions, mut changes, mut gaps) = <_>::default();
        for (cluster, part) in parts {
            gather(&mut dangers, part.dangers, cluster.as_deref());
            gather(&mut versions, part.versions, cluster.as_deref());
            gather(&mut changes, part.changes, cluster.as_deref());
            gather(&mut gaps, part.gaps, cluster.as_deref());
        }
        let by_name = |a: &Change, b: &Change| {
            let paths = |change: &Change| change.fields.iter().map(|field| field.path.clone()).collect::<Vec<_>>();
            a.object.cmp(&b.object).then_with(|| a.notes.cmp(&b.notes)).then_with(|| paths(a).cmp(&paths(b)))
        };
        Self {
            ignored: Vec::new(),
            has_new_failure,
            clusters,
            dangers: sorted(dangers, Ord::cmp),
            versions: sorted(versions, Ord::cmp),
            changes: sorted(changes, by_name),
            gaps: sorted(gaps, |a: &Gap, b: &Gap| {
                (a.cause, &a.subject, &a.reason).cmp(&(b.cause, &b.subject, &b.reason))
            }),
        }
    }

    pub(super) fn ignore(&mut self, ignores: &[IgnoredDanger]) {
        let is_ignored = |danger: &mut Shared<Danger>| ignores.iter().any(|ignore| danger.item.is_covered_by(ignore));
        self.ignored = self.dangers.extract_if(.., is_ignored).collect();
    }

    pub(crate) fn has_dangers(&self) -> bool {
        !self.dangers.is_empty()
    }

    pub(crate) fn has_differences(&self) -> bool {
        // Flux will never touch an orphan, so there would be no end to it as drift.
        self.has_dangers()
            || !self.ignored.is_empty()
            || self.changes.iter().any(|change| change.item.action != Action::Orphaned)
            || self.gaps.iter().any(|gap| gap.item.cause == Cause::Touched)
    }

    /// Whether it has nothing to list.
    pub(crate) fn is_empty(&self) -> bool {
        !self.has_differences() && self.changes.is_empty() && self.gaps.is_empty()
    }

    /// How many builds failed, so that the report is incomplete.
    pub(crate) fn failures(&self) -> usize {
        self.gaps.iter().filter(|gap| gap.item.cause == Cause::Failed).count()
    }
}

fn gather<T: Eq + Hash>(all: &mut HashMap<T, Vec<String>>, items: Vec<T>, cluster: Option<&str>) {
    for item in items {
        all.entry(item).or_default().extend(cluster.map(str::to_owned));
    }
}

fn sorted<T>(all: HashMap<T, Vec<String>>, order: impl Fn(&T, &T) -> std::cmp::Ordering) -> Vec<Shared<T>> {
    let share = |(item, mut clusters): (T, Vec<String>)| {
        clusters.sort();
        clusters.dedup();
        Shared { item, clusters }
    };
    let mut shared: Vec<Shared<T>> = all.into_iter().map(share).collect();
    shared.sort_by(|a, b| order(&a.item, &b.item).then_with(|| a.clusters.cmp(&b.clusters)));
    shared
}
