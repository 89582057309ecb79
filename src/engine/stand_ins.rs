//! Puts stand-ins in the place of secret and unknown values, and marks in their place once a template has run.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::{Captures, Regex};
use serde_json::Value as Json;

use crate::engine::template::marks::{Marks, Origin};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Node, Scalar, Tag, Value};
use crate::k8s::object::ObjectKey;
use crate::k8s::redact::fingerprint::Source;
use crate::k8s::redact::{Fingerprints, MASK, UNKNOWN, VARIES};

/// What a template gets for a secret.
#[derive(Clone, Copy)]
pub(crate) enum SecretValues {
    /// The secret itself, and real randomness too.
    Real,
    StandIns,
    /// Stand-ins that tell whether two renders had the same secret.
    Comparable(Fingerprints),
}

/// The value of a secret variable by its name, which may be ciphertext.
pub(crate) type Variables<'a> = dyn Fn(&str) -> Option<String> + 'a;

pub(crate) struct StandIns<'a> {
    pub(crate) marks: Marks,
    secrets: SecretValues,
    variables: &'a Variables<'a>,
    count: usize,
}

impl<'a> StandIns<'a> {
    pub(crate) fn new(secrets: SecretValues, variables: &'a Variables<'a>) -> Self {
        Self { marks: Marks::default(), secrets, variables, count: 0 }
    }

    pub(crate) fn shown(&self, text: &str) -> String {
        marked(text, &self.marks)
    }

    /// One for the `id` that Flux Operator gives an input.
    pub(crate) fn id(&mut self, name: &str) -> String {
        self.unknown(name, Some("(id)"))
    }

    /// One for a value that gen has, if only as ciphertext.
    fn secret(&mut self, value: &str, origin: Origin, written: Option<&str>) -> String {
        self.count += 1;
        let identity = match self.secrets {
            SecretValues::Comparable(fingerprints) => fingerprints.digest(value.as_bytes()),
            _ => self.count.to_string(),
        };
        let origin = origin.and(if ciphertext::is_value(value) { Origin::ENCRYPTED } else { Origin::SECRET });
        self.marks.stand_in(origin, format!("{written:?}{identity}").as_bytes(), written).to_string()
    }

    /// One for a value that only the cluster has. `name` tells it from others.
    pub(crate) fn unknown(&mut self, name: &str, written: Option<&str>) -> String {
        self.marks.stand_in(Origin::UNKNOWN, name.as_bytes(), written).to_string()
    }

    /// Text with one for each ciphertext, and if it `is_unknown` for each variable.
    pub(crate) fn in_text(&mut self, text: &str, is_unknown: bool) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{#?(\w*)(?:[^{}]|\{[^{}]*\})*\}|\*\*\*").expect("the pattern is valid"));
        let (mut replaced, mut rest) = (String::new(), text);
        for value in ciphertext::values_in(text) {
            let Some((before, after)) = rest.split_once(value) else { continue };
            let origin = if value.ends_with("type:str]") { Origin::NONE } else { Origin::UNKNOWN };
            replaced.extend([before, &self.secret(value, origin, None)]);
            rest = after;
        }
        replaced += rest;
        let for_variable = |found: &Captures<'_>| match found.get(1).map(|name| (self.variables)(name.as_str())) {
            Some(Some(value)) => self.secret(&value, Origin::UNKNOWN, Some(&found[0])),
            Some(None) => self.unknown(&found[0], Some(&found[0])),
            None => self.secret(MASK, Origin::UNKNOWN, None),
        };
        if is_unknown { VARIABLE.replace_all(&replaced, for_variable).into_owned() } else { replaced }
    }

    /// The data of values that git has. `opened` is the same with a key.
    pub(crate) fn in_node(&mut self, node: &Node, opened: Option<&Node>) -> Json {
        match (&node.value, opened.filter(|opened| !opened.has_unknown())) {
            _ if !node.has_unknown() => yaml::to_json(node),
            (Value::Scalar(scalar), Some(opened)) if ciphertext::is_value(&scalar.text) => {
                self.in_secret(yaml::to_json(opened))
            }
            (Value::Scalar(scalar), _) => self.in_text(&scalar.text, true).into(),
            (Value::List(items), _) => {
                let items = items.iter().filter(|item| !ciphertext::is_comment(item.text())).enumerate();
                items.map(|(at, item)| self.in_node(item, opened.and_then(|opened| opened.items().get(at)))).collect()
            }
            (Value::Map(entries), _) => {
                let entry = |entry: &yaml::Entry| {
                    let value = self.in_node(&entry.value, opened.and_then(|opened| opened.get(&entry.key.text)));
                    (self.in_text(&entry.key.text, entry.key.tag == Tag::Unknown), value)
                };
                entries.iter().map(entry).collect()
            }
        }
    }

    /// Values from a Secret, with one for each text and number. Keys and booleans decide what a chart makes, so they stay.
    pub(crate) fn in_secret(&mut self, values: Json) -> Json {
        match values {
            _ if matches!(self.secrets, SecretValues::Real) => values,
            Json::Object(entries) => entries.into_iter().map(|(key, value)| (key, self.in_secret(value))).collect(),
            Json::Array(items) => items.into_iter().map(|item| self.in_secret(item)).collect(),
            Json::String(text) if text.is_empty() || self.marks.whole(&text.as_str().into()).is_some() => text.into(),
            Json::String(text) => self.secret(&text, self.marks.origin_of(text.as_bytes()), None).into(),
            Json::Number(number) => self.secret(&number.to_string(), Origin::UNKNOWN, None).into(),
            Json::Bool(_) | Json::Null => values,
        }
    }
}

/// Text with a mark for each stand-in.
pub(crate) fn marked(text: &str, marks: &Marks) -> String {
    let (mut shown, mut from) = (String::new(), 0);
    for (place, mark) in marks.find(text.as_bytes()) {
        let by_origin = match mark.origin {
            Origin { secret: true, .. } => MASK,
            Origin { varies: true, .. } => VARIES,
            _ => UNKNOWN,
        };
        shown.extend([text.get(from..place.start).unwrap_or(""), mark.written.as_deref().unwrap_or(by_origin)]);
        from = place.end;
    }
    shown + &text[from..]
}

/// Makes each part of an object that holds a stand-in an unknown value, with a mark in its place.
pub(crate) fn mark(object: &mut Node, marks: &Marks, secrets: SecretValues) {
    let plain = |scalar: &mut Scalar| {
        if marks.find(scalar.text.as_bytes()).next().is_some() {
            *scalar = Scalar { tag: Tag::Unknown, ..Scalar::string(&marked(&scalar.text, marks)) };
        }
    };
    // These name the object in every report.
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        object.dig_mut(path).and_then(Node::scalar_mut).into_iter().for_each(plain);
    }
    object.for_each_mut(&mut |node| {
        node.entries_mut().iter_mut().for_each(|entry| plain(&mut entry.key));
        let Some(scalar) = node.scalar_mut() else { return };
        let unseen =
            marks.find(scalar.text.as_bytes()).filter(|(_, mark)| mark.origin.secret || mark.written.is_none());
        let (words, origin) = unseen.fold((String::new(), Origin::NONE), |(words, origin), (place, mark)| {
            (words + &scalar.text[place], origin.and(mark.origin))
        });
        plain(scalar);
        if let (SecretValues::Comparable(fingerprints), false) = (secrets, words.is_empty()) {
            let source = match origin {
                Origin { encrypted: true, .. } => Source::Ciphertext,
                Origin { secret: true, .. } => Source::Secret,
                _ => Source::Other,
            };
            scalar.text = fingerprints.made_from(&scalar.text, source, words.as_bytes()).into();
        }
    });
}

/// Tells apart the objects whose names differ only in what is marked, by their order.
pub(crate) fn number_twins(objects: &mut [Node]) {
    let mut counts: HashMap<ObjectKey, usize> = HashMap::default();
    for object in objects.iter_mut().filter(|object| object.unknown_name().is_some()) {
        let count = counts.entry(ObjectKey::of(object)).and_modify(|count| *count += 1).or_insert(1);
        let name =
            object.dig_mut(&["metadata", "name"]).and_then(Node::scalar_mut).filter(|name| name.tag == Tag::Unknown);
        name.filter(|_| *count > 1).into_iter().for_each(|name| name.text.push_str(&format!("({count})")));
    }
}
