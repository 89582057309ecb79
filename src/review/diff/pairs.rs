//! Matches the objects of two sides by their identity.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::report::Name;
use super::side::{AppliedObject, Side};
use crate::format::yaml::{Node, Value};
use crate::k8s::object::names;
use crate::review::diff::Sides;

/// An object on one side or on both.
pub(super) struct Pair<'a> {
    /// Without the hash, if a generator renames the object.
    pub(super) name: Name,
    /// The other cluster that it is sent to, by the name of the way there.
    pub(super) target: &'a str,
    pub(super) old: Option<AppliedObject<'a>>,
    pub(super) new: Option<AppliedObject<'a>>,
}

impl<'a> Pair<'a> {
    pub(super) fn both(&self) -> Option<(AppliedObject<'a>, AppliedObject<'a>)> {
        self.old.zip(self.new)
    }

    /// The two names of a generated object, if they differ.
    pub(super) fn renamed(&self) -> Option<[&'a str; 2]> {
        let (old, new) = self.both()?;
        Some([old, new].map(|applied| applied.object.name())).filter(|[old, new]| old != new)
    }

    /// Whether both sides have the very same object. Most do, and need no closer look.
    pub(super) fn is_identical(&self) -> bool {
        self.both().is_some_and(|(old, new)| identical(old.object, new.object))
    }
}

fn identical(a: &Node, b: &Node) -> bool {
    match (&a.value, &b.value) {
        (Value::Scalar(a), Value::Scalar(b)) => a.text == b.text && a.tag == b.tag,
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| identical(a, b)),
        (Value::Map(a), Value::Map(b)) => {
            a.len() == b.len()
                && a.iter().zip(b).all(|(a, b)| a.key.text == b.key.text && identical(&a.value, &b.value))
        }
        _ => false,
    }
}

/// Every pair that the two sides can be trusted on.
pub(super) fn pair<'a>(old: &Side<'a>, new: &Side<'a>) -> Vec<Pair<'a>> {
    let mut holders: HashMap<(&str, Name), Sides<Vec<AppliedObject<'a>>>> = HashMap::default();
    for (is_head, side) in [(false, old), (true, new)] {
        for applied in side.objects() {
            let way = applied.unit.spec("kubeConfig").and_then(|config| config.children().next());
            let target = way.map_or("", |way| way.text_at(&["name"]));
            let Sides { base, head } = holders.entry((target, side.name(applied.object))).or_default();
            if is_head { head } else { base }.push(applied);
        }
    }
    let mut pairs = Vec::new();
    for ((target, name), Sides { base: olds, head: news }) in holders {
        let mut add = |old, new| pairs.push(Pair { name: name.clone(), target, old, new });
        // Two Kustomizations may apply one object. Each is compared with itself where it can be.
        let same_owner = |applied: AppliedObject<'_>, others: &[AppliedObject<'a>]| {
            others.iter().find(|other| other.unit.key == applied.unit.key).copied()
        };
        for &applied in &news {
            add(same_owner(applied, &olds).or(olds.first().copied()), Some(applied));
        }
        let is_first_taken = news.iter().any(|applied| same_owner(*applied, &olds).is_none());
        for &applied in
            olds.iter().skip(usize::from(is_first_taken)).filter(|applied| same_owner(**applied, &news).is_none())
        {
            add(Some(applied), news.first().copied());
        }
    }
    pairs.retain(|pair| match (pair.old, pair.new) {
        (Some(a), Some(b)) => a.unit.key != b.unit.key || old.is_compared(a.unit, new),
        (Some(applied), None) => old.is_compared(applied.unit, new),
        (None, applied) => applied.is_some_and(|applied| new.is_compared(applied.unit, old)),
    });
    join_generated(pairs)
}

fn stem(name: &Name) -> Option<Name> {
    let stem = names::without_hash(&name.name).filter(|_| name.is("", "ConfigMap") || name.is("", "Secret"))?;
    Some(Name { name: stem.to_owned(), ..name.clone() })
}

/// Makes one change of a generated object that goes, and its successor under another hash.
fn join_generated(pairs: Vec<Pair<'_>>) -> Vec<Pair<'_>> {
    let mut by_stem: BTreeMap<(&str, Name), Vec<Pair<'_>>> = BTreeMap::new();
    let mut joined = Vec::new();
    for pair in pairs {
        match stem(&pair.name).filter(|_| pair.both().is_none()) {
            Some(stem) => by_stem.entry((pair.target, stem)).or_default().push(pair),
            None => joined.push(pair),
        }
    }
    for ((target, name), alike) in by_stem {
        match (alike.len(), alike.iter().find_map(|pair| pair.old), alike.iter().find_map(|pair| pair.new)) {
            (2, old @ Some(_), new @ Some(_)) => joined.push(Pair { name, target, old, new }),
            _ => joined.extend(alike),
        }
    }
    joined
}
