//! `postBuild` substitution. Flux does it on each object's YAML text and parses that again, so quotes do not protect a
//! value's type.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::envsubst::{Expander, MAX_NESTING, STAND_IN, Variable, stand_in};
use crate::base::diag::{Error, Result, Span};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Dialect, Node, Scalar, Style, Tag};
use crate::k8s::object::{self, Reference, kinds};
use crate::k8s::redact::{MASK, credential};

/// Something about a build or its substitution that its author may not have meant.
pub(crate) enum Remark {
    Unset {
        name: String,
        span: Span,
        /// The places of all the object's values that take it.
        places: Vec<Span>,
        /// It stands in the documentation of a CRD.
        is_in_description: bool,
    },
    /// A string became `became`. `quoted` is whether it had quotes just before.
    Retyped { span: Span, became: &'static str, quoted: bool },
    /// A value that git holds in clear at `span` is a credential in a Secret.
    Leaked { name: String, value: String, span: Span },
    /// Flux passes over this manifest for the ending of its file.
    Skipped { span: Span },
    /// Flux does not see this symbolic link to manifests.
    Link { span: Span },
    /// The variables of this source are unknown.
    Unknown { source: Reference },
}

enum Value {
    Known(String),
    Unknown,
    Hidden,
}

/// What becomes of a variable whose value is a secret.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SecretVariables {
    /// A value in a Secret is put in, unless it is ciphertext.
    pub(crate) are_revealed: bool,
    /// Where it is not put in, its expression stays as it is written, and does not become a mask.
    pub(crate) keep_expressions: bool,
}

#[derive(Default)]
pub(crate) struct Variables {
    values: BTreeMap<String, Value>,
    /// A source is not in the repository, so any other variable may be set.
    open: bool,
    /// Where the values are written that git holds in clear, outside any Secret.
    literals: BTreeMap<String, Span>,
    /// The fault of the first name that Flux refuses.
    invalid: Option<Error>,
}

impl Variables {
    /// `None` if Flux would substitute nothing. `sources` has the object, if known, for each `substituteFrom` entry.
    /// `given` are the user's values for the variables that nothing else sets.
    pub(crate) fn gather(
        kustomization: &Node,
        sources: &[(Reference, Option<&Node>)],
        given: &BTreeMap<String, String>,
        secrets: SecretVariables,
    ) -> Option<Self> {
        let post_build = kustomization.spec("postBuild")?;
        let mut variables = Self { open: sources.iter().any(|(_, object)| object.is_none()), ..Self::default() };
        variables
            .values
            .extend(given.iter().map(|(name, value)| (name.clone(), Value::Known(value.replace('\n', "")))));
        for object in sources.iter().filter_map(|(_, object)| *object) {
            let is_env_file = object.dig(&["data", "sops_mac"]).is_some();
            for (field, name, value) in object::data_values(object)
                .filter(|(field, name, _)| *field != "binaryData" && !(is_env_file && name.starts_with("sops_")))
            {
                let text =
                    object::data_bytes(object, field, value).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                let is_encrypted = [Some(value.text()), text.as_deref()].iter().flatten().any(ciphertext::is_value);
                let meaning = match is_encrypted || (!secrets.are_revealed && object::is_secret(object)) {
                    true if secrets.keep_expressions => Value::Unknown,
                    true => Value::Hidden,
                    false => text.map_or(Value::Unknown, Value::Known),
                };
                variables.set(name, value, meaning, !object::is_secret(object));
            }
        }
        for entry in post_build.get("substitute").map(Node::entries).unwrap_or_default() {
            variables.set(&entry.key.text, &entry.value, Value::Known(entry.value.text().to_owned()), true);
        }
        let always = post_build.text_at(&["substituteStrategy"]) == "Always";
        (always || variables.open || !variables.values.is_empty()).then_some(variables)
    }

    /// With `is_open`, something outside git may set any other variable.
    pub(crate) fn open_if(self, is_open: bool) -> Self {
        Self { open: self.open || is_open, ..self }
    }

    fn set(&mut self, name: &str, node: &Node, value: Value, is_literal: bool) {
        if name.starts_with(|first: char| first.is_ascii_digit())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            let message =
                format!("`{name}` is not a valid name for a variable, which fails every substitution from here");
            let hint = "use letters, digits and `_`, and keep other keys in an object of their own";
            self.invalid.get_or_insert(Error::at(&node.span, message).hint(hint));
        }
        match is_literal {
            true => self.literals.insert(name.to_owned(), node.span.clone()),
            false => self.literals.remove(name),
        };
        let value = match value {
            Value::Known(_) if node.has_unknown() => Value::Unknown,
            Value::Known(text) => Value::Known(text.replace('\n', "")),
            other => other,
        };
        self.values.insert(name.to_owned(), value);
    }

    /// Flux looks at the names for each object that has not opted out, even if it uses no variable.
    pub(super) fn require_valid_names(&self, object: &Node) -> Result<()> {
        self.invalid.clone().filter(|_| !is_exempt(object)).map_or(Ok(()), Err)
    }

    /// The literals that a Secret takes where a credential belongs.
    fn leaks(&self, secret: &Node) -> Vec<Remark> {
        let mut leaks = Vec::new();
        for (field, key, value) in object::data_values(secret) {
            let text = value.text();
            for (at, _) in text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$')) {
                let name = text[at + 2..].split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("");
                let (Some(span), Variable::Known(literal)) = (self.literals.get(name), self.get(name)) else {
                    continue;
                };
                let after = text[at..].split_once('}').map_or("", |(_, after)| after);
                let decoded = (field == "data").then(|| BASE64_STANDARD.decode(literal).ok()).flatten();
                let shown = decoded.map_or(literal.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned());
                if credential::fills_secret(name, &shown, key, [&text[..at], after]) {
                    leaks.push(Remark::Leaked { name: name.to_owned(), value: literal.to_owned(), span: span.clone() });
                }
            }
        }
        leaks
    }

    fn get(&self, name: &str) -> Variable<'_> {
        match self.values.get(name) {
            Some(Value::Known(text)) => Variable::Known(text),
            Some(Value::Hidden) => Variable::Hidden,
            None if !self.open => Variable::Unset,
            _ => Variable::Unknown,
        }
    }

    /// `quoted` are the places of the object's quoted strings.
    pub(super) fn apply(&self, object: &mut Node, quoted: &[Span], remarks: &mut Vec<Remark>) -> Result<()> {
        if is_exempt(object) {
            return Ok(());
        }
        if object::is_secret(object) {
            remarks.extend(self.leaks(object));
        }
        let text = yaml::arrange_and_emit(object)?;
        let lookup = |name: &str| self.get(name);
        let mut expander = Expander::new(&lookup);
        let Some(text) = expander.expand(&text) else {
            let span = find(object, &|text| Expander::new(&lookup).expand(text).is_none());
            if expander.is_too_deep {
                let message = format!("expressions nest deeper than the limit of {MAX_NESTING} levels");
                return Err(Error::at(&span, message).hint("use fewer defaults in a row"));
            }
            return Err(Error::at(&span, "this is not an expression that Flux can substitute").hint(ESCAPE_HINT));
        };
        expander.unset.sort();
        expander.unset.dedup();
        for name in expander.unset {
            let uses = |text: &str| {
                let mut alone = Expander::new(&lookup);
                alone.expand(text).is_some() && alone.unset.contains(&name)
            };
            let is_in_description = object.is(kinds::CRD) && !is_outside_descriptions(object, &uses);
            let mut places = Vec::new();
            find_all(object, &uses, &mut places);
            let span = places.first().unwrap_or(&object.span).clone();
            remarks.push(Remark::Unset { span, places, name, is_in_description });
        }
        let parsed = yaml::parse_one(&text, &Span::default())
            .and_then(|mut new| yaml::normalize(&mut new, Dialect::Legacy).map(|()| new));
        let mut new = parsed.map_err(|_| {
            Error::at(&find(object, &|text| text.contains("${")), "the object is not valid YAML after substitution")
                .hint("Flux does not escape values; put quotes into the variable's value, or, if it is only part of a text, \
                 define `quote: '\"'` and write `${quote}` at both ends of that text")
        })?;
        carry_over(object, &mut new, quoted, remarks);
        if !expander.unknown.is_empty() {
            new.for_each_mut(&mut |node| {
                node.entries_mut().iter_mut().for_each(|entry| restore(&mut entry.key, &expander.unknown));
                node.scalar_mut().into_iter().for_each(|scalar| restore(scalar, &expander.unknown));
            });
        }
        *object = new;
        Ok(())
    }
}

/// Makes each value with a `${` an unknown one, for an object that Flux may or may not substitute in.
pub(crate) fn mark_expressions(object: &mut Node) {
    let mark = |scalar: &mut Scalar| {
        if scalar.text.contains("${") {
            scalar.tag = Tag::Unknown;
        }
    };
    if !is_exempt(object) {
        object.for_each_mut(&mut |node| {
            node.entries_mut().iter_mut().for_each(|entry| mark(&mut entry.key));
            node.scalar_mut().into_iter().for_each(mark);
        });
    }
}

/// Unlike Flux's other switches, this one counts only in lower case.
fn is_exempt(object: &Node) -> bool {
    ["annotations", "labels"].iter().any(|field| super::switch(object, field, "substitute") == "disabled")
}

fn is_outside_descriptions(node: &Node, test: &dyn Fn(&str) -> bool) -> bool {
    let values = node.entries().iter().filter(|entry| entry.key.text != "description" || entry.value.is_map());
    (node.spelling().contains('$') && test(node.spelling()))
        || values.map(|entry| &entry.value).chain(node.items()).any(|child| is_outside_descriptions(child, test))
}

pub(crate) const ESCAPE_HINT: &str =
    "write `$${...}` to keep it, or annotate the object with `kustomize.toolkit.fluxcd.io/substitute: disabled`";

/// The places of an object's quoted strings that hold `$`, or `None` if no text of it does.
pub(super) fn survey(object: &Node) -> Option<Vec<Span>> {
    fn visit(node: &Node, found: &mut Option<Vec<Span>>) {
        if node.spelling().contains('$') || node.entries().iter().any(|entry| entry.key.text.contains('$')) {
            let quoted = node.scalar().is_some_and(|scalar| matches!(scalar.style, Style::Single | Style::Double));
            found.get_or_insert_default().extend(quoted.then_some(node.span.clone()));
        }
        node.children().for_each(|child| visit(child, found));
    }
    let mut found = None;
    visit(object, &mut found);
    found
}

/// The place of the first value that passes `test`, or else of the object.
fn find(object: &Node, test: &dyn Fn(&str) -> bool) -> Span {
    let mut places = Vec::new();
    find_all(object, test, &mut places);
    places.first().unwrap_or(&object.span).clone()
}

fn find_all(node: &Node, test: &dyn Fn(&str) -> bool, places: &mut Vec<Span>) {
    if node.spelling().contains('$') && test(node.spelling()) {
        places.push(node.span.clone());
    }
    node.children().for_each(|child| find_all(child, test, places));
}

/// Gives the new nodes the places of the old, and notes strings that changed their type.
fn carry_over(old: &Node, new: &mut Node, quoted: &[Span], remarks: &mut Vec<Remark>) {
    if old.scalar().is_some() || old.children().count() != new.children().count() {
        if old.spelling().contains('$') && new.scalar().is_none_or(|scalar| scalar.tag != Tag::Str) {
            remarks.push(Remark::Retyped {
                span: old.span.clone(),
                became: new.describe(),
                quoted: quoted.contains(&old.span),
            });
        }
        return new.for_each_mut(&mut |node| node.span = old.span.clone());
    }
    new.span = old.span.clone();
    old.items().iter().zip(new.items_mut()).for_each(|(old, new)| carry_over(old, new, quoted, remarks));
    old.entries()
        .iter()
        .zip(new.entries_mut())
        .for_each(|(old, new)| carry_over(&old.value, &mut new.value, quoted, remarks));
}

/// Puts the expressions back in the place of their stand-ins.
fn restore(scalar: &mut Scalar, unknown: &[Option<String>]) {
    let mut text = scalar.text.to_string();
    while let Some((number, _)) = text.split_once(STAND_IN).and_then(|(_, rest)| rest.split_once('x')) {
        let Some((number, written)) =
            number.parse().ok().and_then(|number: usize| Some((number, unknown.get(number)?)))
        else {
            break;
        };
        let replaced = text.replacen(&stand_in(number), &written.as_deref().unwrap_or(MASK).replace(STAND_IN, ""), 1);
        if replaced == text {
            break;
        }
        text = replaced;
        *scalar = Scalar { tag: Tag::Unknown, ..Scalar::string(&text) };
    }
}
