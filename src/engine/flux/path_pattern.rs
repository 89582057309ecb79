//! An ArtifactGenerator's `pathPattern`, which repeats its artifacts for each folder that matches.

use std::collections::BTreeMap;

use regex::Regex;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Kind, Tree, path};
use crate::format::yaml::Node;
use crate::k8s::object::names;

/// The key under which an expanded entry has its captures, in lower case.
pub(crate) const CAPTURES: &str = "captures";

/// A text as pairs of a literal part and the name of the `{capture}` after it. The last pair has no name.
fn parts(mut text: &str) -> Result<Vec<(&str, &str)>> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let mut parts = Vec::new();
    while let Some(at) = text.find(['{', '}']) {
        let capture =
            text[at..].strip_prefix('{').and_then(|rest| rest.split_once('}')).filter(|(name, _)| is_name(name));
        let (name, rest) = capture.ok_or_else(|| {
            Error::new("a brace here is not part of a valid capture")
                .hint("write it like `{app}`, with letters, digits and `_`")
        })?;
        parts.push((&text[..at], name));
        text = rest;
    }
    parts.push((text, ""));
    Ok(parts)
}

fn regex(template: &str) -> Result<Regex> {
    let piece = |(literal, name): (&str, &str)| {
        regex::escape(literal) + &if name.is_empty() { String::new() } else { format!("(?P<{name}>[^/]+)") }
    };
    Regex::new(&format!("^{}$", parts(template)?.into_iter().map(piece).collect::<String>())).map_err(|_| {
        Error::new("the pattern has a capture twice, or is too long").hint("give each capture its own name")
    })
}

/// Whether a name may come of a template. One that is malformed may give any.
pub(crate) fn fits(template: &str, name: &str) -> bool {
    template == name || (template.contains('{') && regex(template).map_or(true, |regex| regex.is_match(name)))
}

fn fill(field: Option<&mut Node>, value_of: &dyn Fn(&str) -> Option<String>) -> Result<()> {
    let Some(field) = field.filter(|field| !field.has_unknown()) else { return Ok(()) };
    let piece = |(literal, name): (&str, &str)| match value_of(name) {
        Some(value) => Ok(format!("{literal}{value}")),
        None if name.is_empty() => Ok(literal.to_owned()),
        None => {
            Err(Error::new(format!("`pathPattern` has no capture `{name}`")).hint("correct the name, or add it there"))
        }
    };
    let text = parts(field.text()).and_then(|parts| parts.into_iter().map(piece).collect::<Result<String>>());
    *field = Node::string(&text.map_err(|error| error.or_at(&field.span))?).at(&field.span);
    Ok(())
}

/// The folders that are as deep as the pattern, and agree with its literal parts.
fn folders(pattern: &str, source: &dyn Tree) -> Result<Vec<String>> {
    let mut found = vec![String::new()];
    for part in pattern.split('/') {
        for dir in std::mem::take(&mut found) {
            let may_match = |(name, kind): &(String, Kind)| {
                *kind == Kind::Dir && name != ".git" && (name == part || part.contains('{'))
            };
            found.extend(source.list(&dir)?.into_iter().filter(may_match).map(|(name, _)| path::child(&dir, &name)));
        }
    }
    Ok(found)
}

/// The `templates` of `artifacts`, once for each folder of `source` that matches the pattern, which stands at `place`.
pub(crate) fn expand(pattern: &str, place: &Span, templates: &[Node], source: &dyn Tree) -> Result<Vec<Node>> {
    let matcher = regex(pattern).map_err(|error| error.or_at(place))?;
    let refuse = |problem: String| {
        Error::at(place, problem).hint("rename the folder, or change the pattern or the artifact's name")
    };
    let (mut artifacts, mut origins) = (Vec::new(), BTreeMap::new());
    for dir in folders(pattern, source)? {
        let Some(captures) = matcher.captures(&dir) else { continue };
        if let Some(value) = captures.iter().skip(1).flatten().find(|value| !names::is_label_value(value.as_str())) {
            return Err(refuse(format!("`{}` in the folder {dir} cannot be the value of a label", value.as_str())));
        }
        let as_written = |name: &str| captures.name(name).map(|value| value.as_str().to_owned());
        for mut artifact in templates.iter().filter(|template| template.is_map()).cloned() {
            for key in ["name", "namespace"] {
                fill(artifact.get_mut(key), &|name| as_written(name).map(|value| value.to_lowercase()))?;
            }
            for entry in artifact.get_mut("copy").map(Node::items_mut).unwrap_or_default() {
                ["from", "to"].into_iter().try_for_each(|key| fill(entry.get_mut(key), &as_written))?;
            }
            let [name, namespace] = ["name", "namespace"].map(|key| artifact.text_at(&[key]).to_owned());
            if !artifact.has_unknown() && !names::is_dns_subdomain(&name) {
                return Err(refuse(format!("the folder {dir} gives an artifact `{name}`, which is not a valid name")));
            }
            if let Some(other) =
                origins.insert((name.clone(), namespace), dir.clone()).filter(|_| !artifact.has_unknown())
            {
                return Err(refuse(format!("the folders {other} and {dir} both give the artifact `{name}`")));
            }
            let label = |name| Some((name, Node::string(&as_written(name)?.to_lowercase())));
            artifact.set(CAPTURES, Node::map(matcher.capture_names().flatten().filter_map(label)));
            artifacts.push(artifact);
        }
    }
    Ok(artifacts)
}
