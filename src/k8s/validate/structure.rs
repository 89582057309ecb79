//! Validates an object against a structural schema, as the API server does with strict field validation: unknown
//! fields are errors, and a null counts as absent. Messages name fields and never values.

use std::fmt::Write;

use foldhash::HashSet;

use super::unread::{self, Unread};
use super::{Compiled, Fault, FaultKind, Verdict, builtin, cel, metadata, scalars, versions};
use crate::base::diag::{Error, Span, nearest};
use crate::format::yaml::{self, Entry, Node, Tag, Value};
use crate::k8s::apis::{Flux, Schema};
use crate::k8s::schema;

const OBJECT_META: &str = "meta.v1.ObjectMeta";

pub(super) struct Validator<'a> {
    pub(super) kind: &'a str,
    /// The path of the field being checked.
    pub(super) path: String,
    /// Required fields may be absent.
    pub(super) partial: bool,
    pub(super) may_be_newer: bool,
    /// The cluster's Flux, if it may know more fields than the schema.
    pub(super) flux: Option<&'a Flux>,
    /// The cluster's minor version of Kubernetes, if it is known.
    pub(super) kubernetes: Option<u32>,
    pub(super) is_from_catalog: bool,
    /// The schema is a built-in one, whose Go types take an empty string for an absent value.
    pub(super) builtin: bool,
    /// The places of scalars whose type a schema has judged.
    pub(super) judged: Option<&'a mut Vec<Span>>,
    pub(super) unread: Vec<Unread>,
    pub(super) compiled: &'a Compiled,
    pub(super) verdict: Verdict,
}

fn is_set(schema: &Node, keyword: &str) -> bool {
    schema.text_at(&[keyword]) == "true"
}

fn has_rules(schema: &Node) -> bool {
    schema.entries().iter().any(|entry| matches!(&*entry.key.text, "allOf" | "anyOf" | "oneOf" | "not" | cel::RULES))
}

impl<'a> Validator<'a> {
    pub(super) fn new(kind: &'a str, compiled: &'a Compiled) -> Self {
        let (path, verdict) = (String::new(), Verdict::default());
        Self {
            kind,
            path,
            partial: false,
            may_be_newer: false,
            flux: None,
            kubernetes: None,
            is_from_catalog: false,
            builtin: false,
            judged: None,
            unread: Vec::new(),
            compiled,
            verdict,
        }
    }

    /// What messages call the field being checked, or the one `below` it.
    pub(super) fn subject(&self, below: &str) -> String {
        let parts = [self.path.trim_start_matches('.'), below].into_iter().filter(|part| !part.is_empty());
        match parts.collect::<Vec<_>>().join(".") {
            path if path.is_empty() => format!("the {}", self.kind),
            path => format!("`{path}` of the {}", self.kind),
        }
    }

    /// `problem` follows the [subject](Self::subject).
    pub(super) fn report(&mut self, kind: FaultKind, span: &Span, below: &str, problem: &str, hint: &str) {
        let error = Error::at(span, format!("{} {problem}", self.subject(below))).hint(hint);
        self.verdict.faults.push(Fault { kind, error });
    }

    pub(super) fn fault(&mut self, span: &Span, below: &str, problem: &str, hint: &str) {
        let Some(note) = unread::note(below, self) else {
            return self.report(FaultKind::Other, span, below, problem, hint);
        };
        let error = Error::at(span, format!("{} {problem}", self.subject(below))).hint(hint).note(note);
        self.verdict.faults.push(Fault { kind: FaultKind::Doubtful, error });
    }

    pub(super) fn object(&mut self, object: &Node, schema: Option<&Schema<'_>>) {
        match schema {
            Some(Schema::Builtin(name)) => self.definition(object, name),
            Some(Schema::Custom(schema)) => self.value(object, schema),
            Some(Schema::File(schema)) => self.value(object, schema),
            None => object
                .get("metadata")
                .into_iter()
                .for_each(|metadata| self.inside(".metadata", |this| this.definition(metadata, OBJECT_META))),
        }
    }

    pub(super) fn inside(&mut self, step: impl std::fmt::Display, check: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        let _ = write!(self.path, "{step}");
        check(self);
        self.path.truncate(length);
    }

    fn definition(&mut self, node: &Node, name: &str) {
        let Some(schema) = schema::definition(name).filter(|_| !node.is_null()) else { return };
        let was_builtin = std::mem::replace(&mut self.builtin, true);
        let outer = self.unread.len();
        self.unread.extend(unread::parts(name, node, self));
        if name.ends_with("resource.Quantity") {
            self.judged.iter_mut().for_each(|judged| judged.push(node.span.clone()));
            scalars::check_quantity(node, self);
        } else {
            self.value(node, schema);
        }
        if name == OBJECT_META {
            metadata::check(node, self);
        } else if node.is_map() && !self.partial {
            builtin::check(name, node, schema, self);
        }
        self.unread.truncate(outer);
        self.builtin = was_builtin;
    }

    fn value(&mut self, node: &Node, schema: &Node) {
        if node.scalar().is_some_and(|scalar| matches!(scalar.tag, Tag::Null | Tag::Unknown)) {
            return;
        }
        if let Some(name) = schema.get("$ref").filter(|_| self.builtin) {
            return self.definition(node, name.text());
        }
        let before = self.verdict.faults.len();
        if !self.has_type(node, schema) {
            return;
        }
        match &node.value {
            Value::Map(entries) => self.mapping(node, entries, schema),
            Value::List(items) => self.list(node, items, schema),
            Value::Scalar(scalar) => scalars::check(scalar, &node.span, schema, self),
        }
        if !self.builtin
            && self.verdict.faults.len() == before
            && !self.partial
            && has_rules(schema)
            && !node.has_unknown()
        {
            self.alternatives(node, schema);
            cel::check(node, schema, self);
        }
    }

    fn has_type(&mut self, node: &Node, schema: &Node) -> bool {
        let either = is_set(schema, "x-kubernetes-int-or-string") || schema.text_at(&["format"]) == "int-or-string";
        let declared = schema.get("type").filter(|_| !either);
        let wanted = || {
            declared
                .into_iter()
                .flat_map(|one| std::iter::once(one).chain(one.items()))
                .map(Node::text)
                .chain(["integer", "string"].into_iter().filter(|_| either))
                .filter(|name| !name.is_empty())
        };
        let Some(first) = wanted().next() else { return true };
        if let (Some(judged), true) = (&mut self.judged, node.scalar().is_some() || first == "string") {
            judged.push(node.span.clone());
        }
        let tag = node.scalar().map(|scalar| scalar.tag);
        let fits = |name: &str| match name {
            "object" => node.is_map(),
            "array" => node.is_list(),
            "string" => tag == Some(Tag::Str),
            "boolean" => tag == Some(Tag::Bool),
            "integer" => tag == Some(Tag::Int),
            "number" => matches!(tag, Some(Tag::Int | Tag::Float)),
            _ => false,
        };
        if wanted().any(fits) {
            return true;
        }
        let (wanted, hint) = match first {
            _ if either => ("an integer or a string", "correct the value"),
            "object" => ("a mapping", "check its indentation"),
            "array" => ("a list", "start each item with `- `"),
            "string" => ("a string", if tag.is_some() { "put it in quotes" } else { "check its indentation" }),
            "boolean" => ("true or false", "write `true` or `false`, without quotes"),
            "integer" => ("an integer", "write one, without quotes"),
            "number" => ("a number", "write one, without quotes"),
            "null" => ("null", "remove it"),
            unknown => {
                let problem = format!("has the unknown type `{unknown}` in its schema");
                self.report(FaultKind::Type, &node.span, "", &problem, "correct `type` in the schema");
                return false;
            }
        };
        self.report(FaultKind::Type, &node.span, "", &format!("must be {wanted}, not {}", node.describe()), hint);
        false
    }

    fn mapping(&mut self, node: &Node, entries: &[Entry], schema: &Node) {
        let (properties, others) = (schema.get("properties"), schema.get("additionalProperties"));
        let is_object = !self.builtin && (self.path.is_empty() || is_set(schema, "x-kubernetes-embedded-resource"));
        let is_open = is_set(schema, "x-kubernetes-preserve-unknown-fields")
            || others.is_some_and(|others| others.text() == "true")
            || (properties.is_none() && others.is_none());
        for Entry { key, value } in entries.iter().filter(|entry| entry.key.tag != Tag::Unknown) {
            let step = format_args!(".{}", key.text);
            match (
                key.text.as_str(),
                properties.and_then(|properties| properties.get(&key.text)).or(others.filter(|others| others.is_map())),
            ) {
                // The server ignores the status of what is applied.
                ("status", Some(_)) if self.path.is_empty() => {}
                ("metadata", _) if is_object => self.inside(step, |this| this.definition(value, OBJECT_META)),
                ("apiVersion" | "kind", _) if is_object => {}
                (name, Some(schema)) if versions::refuses_field(name, value, schema, self) => {}
                (_, Some(schema)) => self.inside(step, |this| this.value(value, schema)),
                (_, None) if is_open => {}
                (name, None) => self.unknown_field(name, &value.span, properties),
            }
        }
        let has_unknown_key = entries.iter().any(|entry| entry.key.tag == Tag::Unknown);
        // What a built-in type needs is for its rules to say.
        let required = if has_unknown_key || self.builtin { &[] } else { schema.list_at(&["required"]) };
        for name in required.iter().map(Node::text) {
            let property = properties.and_then(|properties| properties.get(name));
            let is_given = node
                .get(name)
                .is_some_and(|value| !value.is_null() || property.is_some_and(|property| is_set(property, "nullable")));
            let is_filled = property.is_some_and(|property| property.get("default").is_some());
            if !(is_given || is_filled || self.partial || (name == "status" && self.path.is_empty())) {
                self.fault(&node.span, name, "is missing", "add it");
            }
        }
        scalars::size(entries.len(), ["minProperties", "maxProperties", "keys"], &node.span, schema, self);
    }

    fn unknown_field(&mut self, name: &str, span: &Span, properties: Option<&Node>) {
        let path = format!("{}.{name}", self.path).replace(|c: char| c.is_ascii_digit(), "");
        if self.flux.is_some_and(|flux| flux.may_have_field(self.kind, &path[1..])) {
            return;
        }
        let known = || properties.map(Node::entries).unwrap_or_default().iter().map(|entry| entry.key.text.as_str());
        let near = nearest(name, known());
        let is_typo = near.is_some_and(|near| strsim::damerau_levenshtein(near, name) <= 2);
        let hint =
            near.map_or("remove it, or check its indentation".to_owned(), |near| format!("did you mean `{near}`?"));
        self.report(
            if self.may_be_newer && !is_typo { FaultKind::MaybeNewer } else { FaultKind::Other },
            span,
            name,
            "is an unknown field",
            &hint,
        );
    }

    fn list(&mut self, node: &Node, items: &[Node], schema: &Node) {
        let item_schema = schema.get("items");
        for (index, (item, item_schema)) in items.iter().filter_map(|item| Some((item, item_schema?))).enumerate() {
            self.inside(format_args!("[{index}]"), |this| this.value(item, item_schema));
        }
        scalars::size(items.len(), ["minItems", "maxItems", "items"], &node.span, schema, self);
        let keys = schema.list_at(&["x-kubernetes-list-map-keys"]);
        if items.len() > 1 && (!keys.is_empty() || schema.text_at(&["x-kubernetes-list-type"]) == "set") {
            let mut seen = HashSet::default();
            let part = |item: &Node, key: &Node| {
                item.get(key.text()).map_or(if key.text() == "protocol" { "TCP" } else { "" }, Node::text).to_owned()
            };
            let identity = |item: &Node| {
                if keys.is_empty() {
                    vec![yaml::to_json(item).to_string()]
                } else {
                    keys.iter().map(|key| part(item, key)).collect()
                }
            };
            if let Some(again) = items
                .iter()
                .filter(|item| !item.has_unknown() || !keys.is_empty())
                .find(|item| !seen.insert(identity(item)))
            {
                let by = keys.iter().map(Node::text).collect::<Vec<_>>().join("` and `");
                self.fault(
                    &again.span,
                    "",
                    &format!(
                        "has two items with the same `{}`, which server-side apply refuses",
                        if by.is_empty() { "value" } else { &by }
                    ),
                    "remove one",
                );
            }
        }
    }

    /// `allOf`, `anyOf`, `oneOf` and `not`, whose schemas only test values and declare no fields.
    fn alternatives(&mut self, node: &Node, schema: &Node) {
        for entry in
            schema.entries().iter().filter(|entry| matches!(&*entry.key.text, "allOf" | "anyOf" | "oneOf" | "not"))
        {
            let options = if entry.value.is_list() { entry.value.items() } else { std::slice::from_ref(&entry.value) };
            let passed = options.iter().filter(|option| satisfies(node, option, self.compiled)).count();
            let holds = match &*entry.key.text {
                "allOf" => passed == options.len(),
                "anyOf" => passed > 0,
                // A default that the server fills in first may satisfy one.
                "oneOf" => {
                    passed == 1
                        || (passed == 0
                            && schema
                                .get("properties")
                                .is_some_and(|all| all.children().any(|property| property.get("default").is_some())))
                }
                _ => passed == 0,
            };
            if !holds {
                self.fault(
                    &node.span,
                    "",
                    &format!("does not meet the `{}` of its schema", entry.key.text),
                    "read that part of its CRD, which says what fields exclude or need each other",
                );
            }
        }
    }
}

fn satisfies(node: &Node, option: &Node, compiled: &Compiled) -> bool {
    let mut trial = Validator { path: ".".to_owned(), ..Validator::new("", compiled) };
    let mut open = option.clone();
    open.for_each_mut(&mut |part| {
        if part.get("properties").is_some_and(Node::is_map) && part.get("additionalProperties").is_none() {
            part.set("additionalProperties", yaml::Scalar::plain("true").into());
        }
    });
    trial.value(node, &open);
    trial.verdict.faults.is_empty()
}
