//! The values of a HelmRelease, put together as helm-controller does.

use serde_json::Value as Json;

use super::assign::{self, Assignment, Step};
use crate::base::diag::{Error, Result, Span};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Dialect, Layout, Node};
use crate::k8s::object::{self, HelmRelease, Reference, ValuesReference};

/// From here on, a template prints a floating-point number with an exponent.
const LARGE: u64 = 1_000_000;

/// Gives the object that an entry of `valuesFrom` names, or `None` to go on without it.
pub(crate) type Lookup<'a> = dyn Fn(&Reference) -> Result<Option<&'a Node>> + 'a;

#[derive(Clone, Default)]
pub(crate) struct Values {
    pub(super) clear: Json,
    /// Those that come from neither a Secret nor SOPS.
    pub(super) public: Json,
    /// All the text that they are made from, before any secret variable is put in.
    pub(super) written: String,
    /// Arguments of `--set`. In a file of values every number is floating-point, and `targetPath` makes integers.
    pub(super) integers: Vec<String>,
}

pub(super) fn parse(text: &str, file: &Span) -> Result<Json> {
    let mut merged = Json::Null;
    for mut document in yaml::parse(text, file)? {
        yaml::normalize(&mut document, Dialect::Legacy)?;
        match document.is_map() {
            true => merge(&mut merged, yaml::to_json(&document)),
            false if document.is_null() => {}
            false => {
                return Err(Error::at(
                    &document.span,
                    format!("values must be a mapping, not {}", document.describe()),
                )
                .hint("for one value, set `targetPath`"));
            }
        }
    }
    Ok(merged)
}

pub(crate) fn text(values: &Json) -> String {
    if values.is_null() { String::new() } else { yaml::emit([&yaml::from_json(values)], Layout::HUMAN) }
}

/// Mappings merge, and all else replaces. `more` may be null for no values at all.
pub(super) fn merge(values: &mut Json, more: Json) {
    let Json::Object(more) = more else { return };
    if !values.is_object() {
        *values = Json::Object(<_>::default());
    }
    for (key, value) in more {
        match &mut values[&key] {
            own if own.is_object() && value.is_object() => merge(own, value),
            own => *own = value,
        }
    }
}

fn unknown(span: &Span, what: impl std::fmt::Display) -> Error {
    Error::not_built(span, format_args!("{what} that only a key or the cluster can give"))
}

impl Values {
    /// `encrypted` is the same release and its objects as they are without a key, which tells what is public.
    pub(crate) fn gather(release: &Node, lookup: &Lookup<'_>, encrypted: Option<(&Node, &Lookup<'_>)>) -> Result<Self> {
        let (clear, integers) = compose(release, lookup, false)?;
        let public = encrypted
            .and_then(|(release, lookup)| compose(release, lookup, true).ok())
            .map_or(Json::Null, |(public, _)| public);
        let mut written = String::new();
        if clear != public {
            let texts = |release: &Node, lookup: &Lookup<'_>| -> Vec<Option<String>> {
                let text = |from: ValuesReference<'_>| stored(&from, lookup(&from.object).ok()??);
                HelmRelease(release).values_from().map(text).collect()
            };
            let before = encrypted.map(|(release, lookup)| texts(release, lookup)).unwrap_or_default();
            for (index, opened) in texts(release, lookup).into_iter().enumerate() {
                written.extend(before.get(index).cloned().flatten().filter(|text| !ciphertext::is_in(text)).or(opened));
            }
            written.extend(HelmRelease(release).values_from().map(|from| from.target_path().replace('\\', "")));
        }
        let mut values = Self { clear, public, written, integers: Vec::new() };
        for (target, assignment) in
            integers.iter().filter(|(_, assignment)| *assignment.find(&values.clear) == assignment.value)
        {
            if *assignment.find(&values.public) != assignment.value {
                let error = Error::not_built(
                    &release.span,
                    "a large secret number for `targetPath`, which helm takes only on its command line",
                );
                return Err(error.hint("put quotes around it, if it is text"));
            }
            values.integers.push(format!("--set={target}={}", assignment.value));
        }
        Ok(values)
    }

    pub(super) fn has_secrets(&self) -> bool {
        self.clear != self.public
    }
}

/// Also returns the large integers that were assigned, each with its `targetPath`. With `is_public`, secrets are left out.
fn compose(release: &Node, lookup: &Lookup<'_>, is_public: bool) -> Result<(Json, Vec<(String, Assignment)>)> {
    let inline = HelmRelease(release).values();
    if let Some(inline) = inline.filter(|inline| !is_public && inline.has_unknown()) {
        return Err(unknown(&inline.span, "its values hold one").hint("pass a variable's value with `--var`"));
    }
    let (mut inline, mut values, mut integers) = (inline.map_or(Json::Null, yaml::to_json), Json::Null, Vec::new());
    for from in HelmRelease(release).values_from() {
        let (field, target) = (from.field, from.target_path());
        let text = match lookup(&from.object)
            .and_then(|found| found.map_or(Ok(None), |found| read(&from, found, is_public)))
        {
            Err(_) if is_public => continue,
            text => text?,
        };
        let Some(text) = text else { continue };
        let at_field = |error: Error| error.moved_to(&field.span);
        if target.is_empty() {
            // The parser's messages may name a key, and here even that could be part of a secret.
            let unreadable = |_| {
                Error::at(&field.span, "these values are not a mapping in valid YAML")
                    .hint("correct them; for one value, set `targetPath`")
            };
            merge(&mut values, parse(&text, &Span::default()).map_err(unreadable)?);
            continue;
        }
        let assignments = assign::parse(target, &text, field.text_at(&["literal"]) == "true").map_err(at_field)?;
        let shared: Vec<bool> =
            assignments.iter().map(|assignment| is_shared(&assignment.path, &values, &inline)).collect();
        merge(&mut values, inline.clone());
        let is_single = assignments.len() == 1;
        for (assignment, is_shared) in assignments.into_iter().zip(shared) {
            [&mut values]
                .into_iter()
                .chain(is_shared.then_some(&mut inline))
                .try_for_each(|values| assignment.apply(values))
                .map_err(at_field)?;
            if is_single && assignment.value.as_i64().is_some_and(|number| number.unsigned_abs() >= LARGE) {
                integers.push((target.to_owned(), assignment));
            }
        }
    }
    merge(&mut values, inline);
    Ok((values, integers))
}

/// helm-controller merges the inline values again after each `targetPath`, so they should win. But its merge shares every
/// part that the other side lacks, and an assignment into such a part changes the inline values too.
fn is_shared(path: &[Step], mut values: &Json, mut inline: &Json) -> bool {
    for step in &path[..path.len() - 1] {
        let Step::Key(key) = step else { break };
        (values, inline) = (&values[key], &inline[key]);
        if inline.is_array() || (inline.is_object() && !values.is_object()) {
            return true;
        }
    }
    false
}

/// The value that an entry of `valuesFrom` names in its object, with the field that holds it.
fn entry<'a>(from: &ValuesReference<'_>, source: &'a Node) -> Option<(&'static str, &'a Node)> {
    let named =
        object::data_values(source).filter(|(place, key, _)| *key == from.values_key() && *place != "binaryData");
    named.last().map(|(place, _, value)| (place, value))
}

/// Its text, which may be ciphertext.
fn stored(from: &ValuesReference<'_>, source: &Node) -> Option<String> {
    let (place, value) = entry(from, source)?;
    object::data_bytes(source, place, value).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// `None` if it is optional, and not there.
fn read(from: &ValuesReference<'_>, source: &Node, is_public: bool) -> Result<Option<String>> {
    let id = object::Id::of(source);
    let Some((_, value)) = entry(from, source) else {
        let lacking = Error::at(&from.field.span, format!("the {id} has no key `{}`", from.values_key()))
            .hint("set `valuesKey` to one of its keys");
        return if from.object.optional { Ok(None) } else { Err(lacking) };
    };
    let is_known = |text: &String| {
        !ciphertext::is_in(text) && if is_public { !object::is_secret(source) } else { !value.has_unknown() }
    };
    stored(from, source)
        .filter(is_known)
        .map(Some)
        .ok_or_else(|| unknown(&from.field.span, format_args!("the {id} holds values")))
}
