//! One template of a ResourceSet, and the way back from its objects to its lines.

use crate::base::diag::{Error, Result, Span};
use crate::engine::stand_ins::{self, StandIns};
use crate::engine::template::{self, Cause, Dialect, Fault, Parsed, Run, Templates, Text, Value};
use crate::format::yaml::{self, Node};
use crate::k8s::object;

/// These stand around the number of a template's line in its output. They are for private use, and no template has a
/// function that could see them.
const LINE: [char; 2] = ['\u{f8f0}', '\u{f8f1}'];

pub(super) struct Template<'s> {
    name: Text,
    /// An entry of `resources`, or the text of `resourcesTemplate`.
    source: &'s Node,
}

impl<'s> Template<'s> {
    pub(super) fn new(
        source: &'s Node,
        is_object: bool,
        number: usize,
        stand_ins: &mut StandIns<'_>,
        all: &mut Templates,
    ) -> Result<Self> {
        let this = Self { name: number.to_string().into(), source };
        let text = match is_object {
            // The server keeps it as JSON, so its quotes and its layout are gone.
            true => template::to_yaml(&Value::from_json(&stand_ins.in_node(source, None)))
                .map_err(|fault| this.failure(&fault))?,
            false => numbered(&stand_ins.in_text(source.text(), source.has_unknown())),
        };
        let parsed =
            Parsed::new(&text, Dialect::RESOURCE_SET).map_err(|fault| this.failure(&fault.in_file(&this.name)))?;
        all.add(&this.name, &parsed);
        Ok(this)
    }

    /// The place of a line of `resourcesTemplate`.
    fn place(&self, line: Option<usize>) -> Span {
        line.filter(|_| self.source.text().contains('\n'))
            .map_or(self.source.span.clone(), |line| self.source.span.below(line))
    }

    fn failure(&self, fault: &Fault) -> Error {
        let place = self.place(fault.trail().first().map(|(_, line)| *line));
        let hint = match fault.cause() {
            Cause::Syntax | Cause::Limit => "correct the template",
            _ => {
                "correct the template or the input; for a key that may be absent, write `get inputs \"KEY\" | default ...`"
            }
        };
        Error::at(&place, format!("the template fails: {}", fault.message())).hint(hint)
    }

    pub(super) fn objects(&self, run: &mut Run) -> Result<Vec<Node>> {
        let objects = run.include(&self.name, Value::Missing).map_err(|fault| self.failure(&fault));
        objects.and_then(|printed| self.read(&String::from_utf8_lossy(&printed))).map_err(|error| {
            let error = error.reworded(|text| stand_ins::marked(text, &run.marks));
            match run.has_guessed || run.has_looked {
                true => Error::not_built(error.span(), "a template fails on a stand-in for an unknown value")
                    .caused_by(&error),
                false => error,
            }
        })
    }

    fn read(&self, printed: &str) -> Result<Vec<Node>> {
        let (mut text, mut lines, mut current) = (String::new(), Vec::new(), None);
        for line in printed.lines() {
            let mut parts = line.split(LINE[0]);
            text.extend(parts.next());
            let mut first = None;
            for (number, rest) in parts.filter_map(|part| part.split_once(LINE[1])) {
                current = number.parse().ok();
                first = first.or(current);
                text += rest;
            }
            text.push('\n');
            lines.push(first.or(current));
        }
        let place = |span: &Span| self.place(span.line().and_then(|line| *lines.get(line as usize - 1)?));
        let placed = |error: Error| {
            let own = place(error.span());
            error.without_place().about("the template's output").or_at(&own)
        };
        let mut objects = object::manifests::from_text(&text, &Span::file("")).map_err(placed)?;
        for object in &mut objects {
            yaml::normalize(object, yaml::Dialect::Legacy).map_err(placed)?;
            object.for_each_mut(&mut |node| node.span = place(&node.span));
            if self.source.is_map() {
                copy_places(self.source, object);
            }
        }
        Ok(objects)
    }
}

/// With the number of each line before its first character. A line that starts with an action gets none, since that may
/// trim the space before it.
fn numbered(text: &str) -> String {
    let [left, right] = Dialect::RESOURCE_SET.delimiters;
    let (mut out, mut is_in_action) = (String::new(), false);
    for (position, line) in text.split_inclusive('\n').enumerate() {
        let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
        out += indent;
        if !is_in_action && !rest.is_empty() && !rest.starts_with(left) {
            out += &format!("{}{}{}", LINE[0], position + 1, LINE[1]);
        }
        out += rest;
        is_in_action = match (rest.rfind(left), rest.rfind(right)) {
            (None, None) => is_in_action,
            (start, end) => start > end,
        };
    }
    out
}

/// What a template has made in the place of one value gets the place of that value.
fn copy_places(source: &Node, made: &mut Node) {
    made.span = source.span.clone();
    for (position, item) in made.items_mut().iter_mut().enumerate() {
        copy_places(source.items().get(position).unwrap_or(&Node::null().at(&source.span)), item);
    }
    for entry in made.entries_mut() {
        copy_places(source.get(&entry.key.text).unwrap_or(&Node::null().at(&source.span)), &mut entry.value);
    }
}
