//! The values of a HelmRelease, put together as helm-controller does.

use serde_json::Value as Json;

use super::assign::{self, Step};
use crate::base::diag::{Error, Result, Span};
use crate::engine::stand_ins::{SecretValues, StandIns};
use crate::engine::template::marks::Marks;
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Dialect, Layout, Node, Style, floating};
use crate::k8s::object::{self, HelmRelease, Reference, ValuesReference};

/// A HelmRelease in the build of its cluster.
pub(crate) trait Build {
    fn release(&self) -> &Node;
    /// The object that an entry of `valuesFrom` names, or `None` to go on without it. It fails if that is not known.
    fn source(&self, reference: &Reference) -> Result<Option<&Node>>;
    /// The value of a secret variable of the Kustomization that applies the release. It may be ciphertext.
    fn secret_variable(&self, name: &str) -> Option<String>;
}

#[derive(Clone)]
pub(crate) struct Values {
    /// Its numbers are floating-point, except for the integers that `targetPath` makes.
    pub(super) data: Json,
    pub(super) marks: Marks,
    pub(super) secrets: SecretValues,
    /// Those that are in git in clear, each part with its place. The last are the HelmRelease's own.
    pub(super) given: Vec<Node>,
    /// Why whole files of values are left out, which could set any value but the HelmRelease's own.
    pub(super) lacking: Option<Error>,
}

fn documents(text: &str, start: &Span) -> Result<Vec<Node>> {
    let mut documents = yaml::parse(text, start)?;
    for document in &mut documents {
        yaml::normalize(document, Dialect::Legacy)?;
        if !document.is_map() && !document.is_null() {
            return Err(Error::at(&document.span, format!("values must be a mapping, not {}", document.describe()))
                .hint("write the file as `key: value` lines"));
        }
    }
    Ok(documents)
}

/// A file of a chart, in which later documents win.
pub(super) fn parse_all(text: &str, start: &Span) -> Result<Json> {
    let mut merged = Json::Object(<_>::default());
    documents(text, start)?.iter().for_each(|document| merge(&mut merged, floating(yaml::to_json(document))));
    Ok(merged)
}

pub(super) fn text(values: &Json) -> String {
    yaml::emit([&yaml::from_json(values)], Layout::HUMAN)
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

/// What an entry of `valuesFrom` gives.
struct Found {
    /// With a stand-in for each variable and each ciphertext.
    text: String,
    is_secret: bool,
    /// Where its lines are, if they are those of a file.
    start: Option<Span>,
    place: Span,
}

impl Values {
    /// `opened` is the same build with a key. It tells the shape of encrypted values, and whether they change.
    pub(crate) fn gather(build: &dyn Build, opened: Option<&dyn Build>, secrets: SecretValues) -> Result<Self> {
        let release = HelmRelease(build.release());
        let variables = |name: &str| opened.unwrap_or(build).secret_variable(name);
        let mut stand_ins = StandIns::new(secrets, &variables);
        let in_clear = opened.and_then(|opened| HelmRelease(opened.release()).values());
        let mut inline = release.values().map_or(Json::Null, |inline| floating(stand_ins.in_node(inline, in_clear)));
        let (mut data, mut given, mut lacking) = (Json::Object(<_>::default()), Vec::new(), None);
        for from in release.values_from() {
            let (field, target) = (from.field, from.target_path());
            let found = match read(&from, build, opened, &mut stand_ins) {
                Ok(Some(found)) => found,
                Ok(None) => continue,
                Err(error) if !error.is_not_built() => return Err(error),
                Err(error) if target.is_empty() => {
                    lacking.get_or_insert(error);
                    continue;
                }
                Err(_) => {
                    let text = stand_ins.unknown(&format!("{} {}", from.object.key, from.values_key()), None);
                    Found { text, is_secret: false, start: None, place: field.span.clone() }
                }
            };
            if target.is_empty() {
                let mut document = first_document(&found, field)?;
                if found.is_secret {
                    document.remove("sops");
                    merge(&mut data, floating(stand_ins.in_secret(yaml::to_json(&document))));
                } else {
                    merge(&mut data, floating(yaml::to_json(&document)));
                    given.push(document);
                }
                continue;
            }
            let at_field = |error: Error| error.moved_to(&field.span);
            let mut assignments = assign::parse(target, &found.text, field.is_true(&["literal"])).map_err(at_field)?;
            if found.is_secret && !matches!(secrets, SecretValues::Real) {
                // After a comma, the secret names keys of its own.
                assignments.truncate(1);
                assignments.iter_mut().for_each(|only| only.value = stand_ins.in_secret(only.value.take()));
            }
            let shared: Vec<bool> =
                assignments.iter().map(|assignment| is_shared(&assignment.path, &data, &inline)).collect();
            merge(&mut data, inline.clone());
            for (assignment, is_shared) in assignments.into_iter().zip(shared) {
                let mut targets = [&mut data].into_iter().chain(is_shared.then_some(&mut inline));
                targets.try_for_each(|values| assignment.apply(values)).map_err(at_field)?;
            }
        }
        merge(&mut data, inline);
        given.push(release.values().cloned().unwrap_or_else(Node::null));
        Ok(Self { data, marks: stand_ins.marks, secrets, given, lacking })
    }
}

/// helm-controller reads no more than that.
fn first_document(found: &Found, field: &Node) -> Result<Node> {
    // The parser's messages may name a key, and here even that could be part of a secret.
    let unreadable = |_| {
        Error::at(&field.span, "these values are not a mapping in valid YAML")
            .hint("correct them; for one value, set `targetPath`")
    };
    let all = documents(&found.text, &found.start.clone().unwrap_or_default()).map_err(unreadable)?;
    let mut first = all.into_iter().next().unwrap_or_else(Node::null);
    if found.start.is_none() {
        first.for_each_mut(&mut |node| node.span = found.place.clone());
    }
    Ok(first)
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

/// The value that an entry of `valuesFrom` names in its object, and its text, which may be ciphertext.
fn stored<'a>(from: &ValuesReference<'_>, source: &'a Node) -> Option<(&'a Node, String)> {
    let named =
        object::data_values(source).filter(|(place, key, _)| *key == from.values_key() && *place != "binaryData");
    let (place, _, value) = named.last()?;
    let bytes = object::data_bytes(source, place, value).unwrap_or_else(|| value.text().into());
    Some((value, String::from_utf8_lossy(&bytes).into_owned()))
}

/// `None` if it is optional, and not there.
fn read(
    from: &ValuesReference<'_>,
    build: &dyn Build,
    opened: Option<&dyn Build>,
    stand_ins: &mut StandIns<'_>,
) -> Result<Option<Found>> {
    let Some(source) = build.source(&from.object)? else { return Ok(None) };
    let id = object::Id::of(source);
    let Some((value, text)) = stored(from, source) else {
        let lacking = Error::at(&from.field.span, format!("the {id} has no key `{}`", from.values_key()))
            .hint("set `valuesKey` to one of its keys");
        return if from.object.optional { Ok(None) } else { Err(lacking) };
    };
    let is_encrypted = ciphertext::is_in(&text);
    let in_clear = opened.filter(|_| is_encrypted).and_then(|opened| {
        // The name of a generated Secret ends in a hash of what it holds.
        let mut all = HelmRelease(build.release()).values_from().zip(HelmRelease(opened.release()).values_from());
        let (_, same) = all.find(|(own, _)| std::ptr::eq(own.field, from.field))?;
        stored(&same, opened.source(&same.object).ok()??)
    });
    let (value, text) = in_clear.unwrap_or((value, text));
    let text = stand_ins.in_text(&text, value.has_unknown());
    if from.target_path().is_empty() && stand_ins.marks.whole(&text.trim().into()).is_some() {
        let what = format_args!("the {id} holds values that only a key or the cluster can give");
        return Err(Error::not_built(&from.field.span, what));
    }
    let is_block = value.span.line().is_none() || value.scalar().is_some_and(|scalar| scalar.style == Style::Literal);
    let (is_secret, place) = (is_encrypted || object::is_secret(source), value.span.clone());
    Ok(Some(Found { text, is_secret, start: is_block.then(|| place.clone()), place }))
}
