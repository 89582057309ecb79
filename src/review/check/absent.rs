//! What to say of references to objects that the graph lacks: each object once, and within the reach of any gap.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{ClusterContext, Findings};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Gap, Setting, Severity, Span, is_misspelling, nearest};
use crate::k8s::object::{HelmRelease, ObjectKey, Reference, kinds, names};
use crate::k8s::references::ANY;

/// So many names are searched for a similar one, which only improves a hint.
const MAX_SIMILAR: usize = 200;

/// A place at which an object names one that the graph lacks.
pub(super) struct Mention {
    pub(super) user: ObjectKey,
    pub(super) target: ObjectKey,
    pub(super) place: Span,
    /// Why an absence alone is not worth a word at this place.
    pub(super) excuse: Option<&'static str>,
}

impl Mention {
    /// `None` if gen cannot know what it names.
    pub(super) fn of(user: &ObjectKey, reference: Reference) -> Option<Self> {
        let Reference { key: target, span: place, known, .. } = reference;
        known.then(|| Self { user: user.clone(), target, place, excuse: None })
    }
}

/// The lines that declare an object to exist outside git.
pub(crate) fn declaration(key: &ObjectKey) -> Setting {
    Setting::item("external", &[("kind", &key.kind), ("namespace", &key.namespace), ("name", &key.name)])
}

/// The gap in `subject` where the object may be in a part that was not built, or outside git.
pub(super) fn gap(subject: String, key: &ObjectKey, place: &Span) -> Gap {
    let gap = Gap::new(subject, "which is not in what was built").at(place);
    gap.remedy("if it exists outside git, say so in gen.yaml:").setting(declaration(key))
}

const CLOSE_OTHER_GAP: &str =
    "first let gen build what could hold it, usually with `--fetch`; if it exists outside git, say so in gen.yaml:";

pub(super) fn not_in_build(key: &ObjectKey) -> String {
    format!("the {key} is not in the cluster's build")
}

/// Why a unit that was not built in full is a reason to doubt an absence.
pub(super) fn could_hold(unit: &Unit) -> String {
    format!("the {} is not built in full, and could hold it", unit.key)
}

/// `describe` gives the message for an object that is certainly absent. It returns those that it has a finding for.
pub(super) fn report(
    cluster: &ClusterContext<'_>,
    mentions: impl IntoIterator<Item = Mention>,
    severity: Severity,
    describe: &dyn Fn(&ObjectKey) -> String,
    found: &mut Findings<'_>,
) -> Vec<ObjectKey> {
    let graph = cluster.graph;
    let mut by_target: BTreeMap<ObjectKey, Vec<Mention>> = BTreeMap::new();
    mentions.into_iter().for_each(|mention| by_target.entry(mention.target.clone()).or_default().push(mention));
    let (mut by_kind, mut reported) = (HashMap::default(), Vec::new());
    for (key, mentions) in &mut by_target {
        mentions.sort_by(|a, b| (a.place.name(), a.place.line()).cmp(&(b.place.name(), b.place.line())));
        let others =
            &*by_kind.entry(key.group_kind()).or_insert_with(|| Others::new(graph.keys_of_kind(key.group_kind())));
        let (first, also) = (&mentions[0], mentions[1..].iter().map(|other| other.place.clone()));
        let error = Error::at(&first.place, describe(key));
        if let Some(external) = graph.external(key) {
            found.declared(external, severity, error);
            continue;
        }
        // A unit cannot bring what it needs first.
        let needs_it =
            |unit: &Unit| mentions.iter().any(|mention| mention.user == unit.key && mention.excuse.is_none());
        let hider = graph.could_hide(key, &needs_it);
        let is_excused = mentions.iter().all(|mention| mention.excuse.is_some());
        let excuse = hider.map(could_hold).or_else(|| cluster.operators().excuse(graph, key));
        let excuse = excuse.or(first.excuse.filter(|_| is_excused).map(str::to_owned));
        // A field that gen does not know may well mean another namespace.
        let elsewhere = || {
            others
                .elsewhere(graph, key, &first.user)
                .filter(|_| !is_excused || first.user.group_kind() == kinds::HELM_RELEASE)
        };
        let near = others.near_miss(key, &first.user).or_else(elsewhere);
        let (severity, error, hint) = match (excuse, near) {
            (None, near) => {
                let similar = || others.similar(key, &first.user).map(|name| format!("did you mean `{name}`?"));
                (severity, error, near.or_else(similar).unwrap_or("add it, or correct the reference.".to_owned()))
            }
            (Some(excuse), Some(hint)) => {
                let error = Error::at(&first.place, format!("the {key} is not in what was built, and one like it is"));
                (Severity::Warning, error.note(excuse), hint)
            }
            (Some(excuse), None) => match since_base(cluster, key, mentions) {
                Some((message, hint)) => (Severity::Warning, Error::at(&first.place, message).note(excuse), hint),
                None if is_excused => continue,
                None => {
                    let gap = gap(format!("whether the {key} exists"), key, &first.place).note(excuse);
                    found.gap(if hider.is_some() { gap.remedy(CLOSE_OTHER_GAP) } else { gap });
                    continue;
                }
            },
        };
        let error =
            error.hint(format!("{hint} If it exists outside git, say so in gen.yaml:")).setting(declaration(key));
        found.report_all(severity, error, also);
        reported.push(key.clone());
    }
    reported
}

/// The message and the hint, if the base had what these places name.
fn since_base(cluster: &ClusterContext<'_>, key: &ObjectKey, mentions: &[Mention]) -> Option<(String, String)> {
    let (graph, base) = (cluster.graph, cluster.base()?);
    if let Some(origin) = base.graph.presence(key).origins().next() {
        // That unit's failure or gap is the cause, and has its own report.
        let is_unbuilt = |unit: &Unit| graph.unit(&unit.key).is_some_and(|now| !now.is_built() && unit.is_built());
        let message = format!("the {key} is no longer in the build, and this still names it");
        let hint = format!("the base revision has it at {}; put it back, or change the reference.", origin.object.span);
        return (!base.graph.upwards(&base.graph.units[origin.unit]).any(is_unbuilt)).then_some((message, hint));
    }
    let times = |all: &[ObjectKey], one: &ObjectKey| all.iter().filter(|other| *other == one).count();
    let former = mentions.iter().find_map(|mention| {
        let (before, now) = (base.named_by(&mention.user), cluster.named_by(&mention.user));
        let is_dropped = |old: &&ObjectKey| {
            old.group_kind() == key.group_kind() && times(now, old) < times(before, old) && graph.has(old)
        };
        before.iter().find(is_dropped).filter(|_| !before.contains(key))
    })?;
    let message = format!("the {key} is not in what was built, and takes the place of one that is");
    Some((message, format!("did you mean `{}`, which the base revision names here?", former.name)))
}

/// The objects of one kind.
struct Others {
    /// Sorted by namespace, and then by name.
    keys: Vec<ObjectKey>,
    namespace_by_name: HashMap<String, String>,
}

impl Others {
    fn new(keys: Vec<ObjectKey>) -> Self {
        let places = keys.iter().rev().map(|key| (key.name.to_string(), key.namespace.to_string()));
        Self { namespace_by_name: places.collect(), keys }
    }

    fn beside(&self, key: &ObjectKey, user: &ObjectKey) -> impl Iterator<Item = &str> {
        let keys = [&*key.namespace, ANY].into_iter().flat_map(|namespace| {
            let from = self.keys.partition_point(|other| other.namespace.as_str() < namespace);
            self.keys[from..].iter().take_while(move |other| other.namespace == namespace)
        });
        keys.filter(move |other| *other != user).map(|other| other.name.as_str())
    }

    fn similar(&self, key: &ObjectKey, user: &ObjectKey) -> Option<&str> {
        nearest(&key.name, self.beside(key, user).take(MAX_SIMILAR))
    }

    /// The hint for a name that is almost right.
    fn near_miss(&self, key: &ObjectKey, user: &ObjectKey) -> Option<String> {
        let hashed = self.beside(key, user).find(|name| names::without_hash(name) == Some(&key.name)).map(|name| {
            format!("`{name}` has a hash suffix; in its kustomization.yaml, add a `nameReference` for this field under `configurations`, or set `disableNameSuffixHash`.")
        });
        let misspelt = || {
            let name = self.beside(key, user).find(|name| is_misspelling(&key.name, name))?;
            Some(format!("did you mean `{name}`?"))
        };
        hashed.or_else(misspelt)
    }

    /// The hint for the same name in another namespace.
    fn elsewhere(&self, graph: &Graph, key: &ObjectKey, user: &ObjectKey) -> Option<String> {
        let other = self.namespace_by_name.get(&*key.name).filter(|other| key.in_namespace(other) != *user)?;
        (!is_named_after_release(graph, key))
            .then(|| format!("there is one in another namespace; move one of the two, or add `namespace: {other}` if the reference takes that field."))
    }
}

/// A chart names its objects after its release, so one chart in two namespaces makes the same names in both.
fn is_named_after_release(graph: &Graph, key: &ObjectKey) -> bool {
    let is_other = |unit: &Unit| {
        let release = HelmRelease(&unit.definition);
        unit.release().is_none() || !key.name.contains(&*unit.key.name) || release.target_namespace() != key.namespace
    };
    graph.could_hide(key, &is_other).is_some()
}
