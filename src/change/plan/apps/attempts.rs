//! The edits that could give a cluster a version, from the smallest to the most indirect. None is known to work.

use serde_json::{Map, Value as Json, json};

use super::files::{self, Files};
use super::goal::Goal;
use super::layout;
use crate::analysis::apps::{Form, Part};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::{self, Editor, Node, Step};
use crate::k8s::object::{self, Image, kinds};
use crate::k8s::redact::MASK;

pub(super) enum Attempt {
    /// Where the value is written.
    InPlace,
    /// An entry of `images`, in the document at this place.
    Images(Span),
    /// An entry of `patches`, likewise.
    Patch(Span),
}

pub(super) struct Target<'g> {
    pub(super) goal: &'g Goal,
    pub(super) graph: &'g Graph,
    /// The object with the version, and the unit that applies it.
    pub(super) object: &'g Node,
    pub(super) unit: &'g Unit,
}

impl Target<'_> {
    /// `others` are the clusters that must not change.
    pub(super) fn attempts(&self, files: &Files<'_>, others: &[&Graph]) -> Vec<Attempt> {
        let overlay = layout::start_file(files, self.unit).map(|file| Span::file(&file));
        let has_own = self.unit.is_kustomization() && self.unit.parent.is_some();
        let documents = overlay.into_iter().chain(has_own.then(|| self.unit.definition.span.clone()));
        let is_container = self.goal.old.form == Form::Reference("image".into())
            && self.goal.old.path.iter().any(|part| matches!(part, Part::Key(key) if key.ends_with("ontainers")))
            && !self.object.is(kinds::HELM_RELEASE);
        let overrides = documents.flat_map(|span| {
            is_container.then(|| Attempt::Images(span.clone())).into_iter().chain([Attempt::Patch(span)])
        });
        // A mask that was written into a file would look just like the value that it stands for.
        let mut values = self.goal.fields.iter().filter_map(|(_, new)| new.as_deref());
        let is_known = !values.any(|new| new.contains(MASK) || new.contains("${"));
        let mut attempts: Vec<Attempt> = overrides.filter(|_| is_known).collect();
        // A new line goes into a file that they share only if nothing else works, even where they override it.
        let has_line = self.goal.fields.iter().any(|(key, _)| self.goal.old.fields.get(key).is_some());
        let mut same = others.iter().filter_map(|other| other.find(&self.goal.old.object));
        let is_shared = same.any(|object| object.span.name() == self.span().name());
        attempts.insert(if is_shared && !has_line { attempts.len() } else { 0 }, Attempt::InPlace);
        attempts
    }

    /// Where the value is written now.
    pub(super) fn span(&self) -> &Span {
        let mapping = self.goal.mapping(self.graph);
        let field = self.goal.fields.iter().find_map(|(key, _)| mapping?.get(key));
        field.map_or(self.goal.old.span(), |field| &field.span)
    }

    /// Makes an edit, and returns its place; `None` if there is nothing of the kind to edit.
    pub(super) fn make(&self, attempt: &Attempt, files: &mut Files<'_>) -> Result<Option<Span>> {
        match attempt {
            Attempt::InPlace => self.in_place(files),
            Attempt::Images(span) => files.edit(span, |editor| self.add_image(editor)).map(|()| Some(span.clone())),
            Attempt::Patch(span) => files.edit(span, |editor| self.add_patch(editor)).map(|()| Some(span.clone())),
        }
    }

    fn in_place(&self, files: &mut Files<'_>) -> Result<Option<Span>> {
        let Some(mapping) = self.goal.mapping(self.graph) else { return Ok(None) };
        let (mut place, mut others) = (None, Vec::new());
        for (key, new) in &self.goal.fields {
            match (mapping.get(key).filter(|old| !old.text().is_empty()), new.as_ref().filter(|new| !new.is_empty())) {
                (Some(old), Some(new)) => place = self.replace(old, new, files)?.or(place),
                _ => others.push((key.as_str(), new.as_deref())),
            }
        }
        // A tag that becomes a range keeps its line, which may be one of an inline patch.
        if let [(added, Some(new)), (gone, None)] | [(gone, None), (added, Some(new))] = others[..]
            && let Some(old) = mapping.get(gone)
            && files.rename_key(&old.span, gone, added)?
        {
            return Ok(files.replace_value(&old.span, old.text(), new)?.then(|| old.span.clone()));
        }
        // Fields that come or go are put beside one that is there.
        let keys = others.iter().map(|(key, _)| *key).chain(self.goal.old.keys());
        let single = mapping.entries().iter().filter(|entry| entry.value.scalar().is_some());
        let mut present =
            keys.chain(single.map(|entry| entry.key.text.as_str())).filter_map(|key| Some((key, mapping.get(key)?)));
        let Some((beside, field)) = present.next().filter(|_| !others.is_empty()) else { return Ok(place) };
        let is_it = |_: &str, node: &Node| node.get(beside).is_some_and(|own| own.span == field.span);
        let is_done = files.edit(&field.span, |editor| set_fields(editor, &is_it, &others))?;
        Ok(is_done.then(|| field.span.clone()))
    }

    fn replace(&self, old: &Node, new: &str, files: &mut Files<'_>) -> Result<Option<Span>> {
        if files.replace_value(&old.span, old.text(), new)? {
            return Ok(Some(old.span.clone()));
        }
        let (from, to) = (Image::split(old.text()), Image::split(new));
        let is_image = matches!(self.goal.old.form, Form::Reference(_));
        let mut spellings = vec![(old.text().to_owned(), new.to_owned())];
        spellings.extend((is_image && from.name == to.name).then(|| (from.version(), to.version())));
        for (old_text, new_text) in &spellings {
            if let Some(variable) = self.variable(&old.span, old_text, files)
                && files.replace_value(&variable.span, old_text, new_text)?
            {
                return Ok(Some(variable.span.clone()));
            }
        }
        // The name may hold a variable, which stays.
        if let Some((old_version, new_version)) = spellings.get(1).filter(|(old, _)| !old.is_empty())
            && files.replace_value(&old.span, old_version, new_version)?
        {
            return Ok(Some(old.span.clone()));
        }
        let is_entry = |above: &str, node: &Node| above == "images" && node.span == old.span;
        let is_done = is_image && files.edit(&old.span, |editor| set_image(editor, &is_entry, from, to))?;
        Ok(is_done.then(|| old.span.clone()))
    }

    /// The variable with this value that a line uses, or one of the next few, as in an entry of `images`.
    fn variable(&self, span: &Span, value: &str, files: &Files<'_>) -> Option<&Node> {
        let own = self.unit.definition.dig(&["spec", "postBuild", "substitute"]).map(Node::entries).unwrap_or_default();
        let sources = self.unit.variable_sources().filter_map(|source| self.graph.find(&source.key));
        let mut all: Vec<(&str, &Node)> = sources
            .filter(|source| !object::is_secret(source))
            .flat_map(|source| object::data_values(source).map(|(_, name, node)| (name, node)))
            .chain(own.iter().map(|entry| (entry.key.text.as_str(), &entry.value)))
            .collect();
        all.retain(|(_, node)| node.text() == value);
        (0..3).map(|below| files.line(&span.below(below))).find_map(|line| {
            let is_used = |name: &str| ['}', ':', '='].iter().any(|end| line.contains(&format!("${{{name}{end}")));
            all.iter().rfind(|(name, _)| is_used(name)).map(|(_, node)| *node)
        })
    }

    fn add_image(&self, editor: &mut Editor) -> Result<()> {
        let from = Image::split(self.goal.old.fields.text_at(&["image"]));
        let to = Image::at(&self.goal.name, &self.goal.version);
        let is_entry = |above: &str, node: &Node| above == "images" && node.text_at(&["name"]) == from.name;
        if set_image(editor, &is_entry, from, to)? {
            return Ok(());
        }
        editor.push(&list_path(editor.node(), "images"), yaml::from_json(&image_entry(from.name, to)))
    }

    fn add_patch(&self, editor: &mut Editor) -> Result<()> {
        let (kind, name) = (self.object.kind(), self.object.name());
        let mut target = json!({"kind": kind, "name": name});
        if self.unit.objects.iter().filter(|other| (other.kind(), other.name()) == (kind, name)).count() > 1 {
            target["namespace"] = json!(self.object.namespace());
        }
        let patch = files::print(&[self.merge_patch().map_or_else(|| self.json_patch(), Ok)?]);
        editor.push(&list_path(editor.node(), "patches"), yaml::from_json(&json!({"target": target, "patch": patch})))
    }

    /// `None` if a list is on the way, whose other items a merge would drop or move.
    fn merge_patch(&self) -> Option<Json> {
        let fields: Map<String, Json> = self.goal.fields.iter().map(|(key, new)| (key.clone(), json!(new))).collect();
        let nested = self.goal.old.path.iter().rev().try_fold(Json::Object(fields), |inner, part| match part {
            Part::Key(key) => Some(json!({key: inner})),
            Part::Index(_) => None,
        })?;
        let (object, metadata) = (self.object, json!({"name": self.object.name()}));
        Some(
            json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata, "spec": nested["spec"]}),
        )
    }

    fn json_patch(&self) -> Result<Json> {
        let (mut pointer, mut node, mut operations) = (String::new(), Some(self.object), Vec::new());
        let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
        for part in &self.goal.old.path {
            let (step, spelled) = match part {
                Part::Key(key) => (Step::Key(key), escaped(key)),
                Part::Index(index) => (Step::Index(*index), index.to_string()),
            };
            (pointer, node) = (format!("{pointer}/{spelled}"), node.and_then(|node| node.step(step)));
            // If the list is reordered later, the patch must fail, and not change another item.
            if let (Part::Index(_), Some(name)) = (part, node.and_then(|item| item.given(&["name"]))) {
                operations.push(json!({"op": "test", "path": format!("{pointer}/name"), "value": name}));
            }
        }
        node.ok_or_else(|| Error::new("the value is in a list of a ConfigMap, which no patch reaches"))?;
        operations.extend(self.goal.fields.iter().map(|(key, new)| {
            match (format!("{pointer}/{}", escaped(key)), new) {
                (path, Some(new)) => json!({"op": "add", "path": path, "value": new}),
                (path, None) => json!({"op": "remove", "path": path}),
            }
        }));
        Ok(operations.into())
    }
}

/// An entry of `images` that turns the image `name` into `image`.
pub(super) fn image_entry(name: &str, image: Image<'_>) -> Json {
    let new_name = if image.name == name { "" } else { image.name };
    let fields = [("name", name), ("newName", new_name), ("newTag", image.tag), ("digest", image.digest)];
    fields.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// A Flux Kustomization has the lists of a kustomization file in its `spec`.
fn list_path(document: &Node, key: &'static str) -> Vec<Step<'static>> {
    document.is(kinds::KUSTOMIZATION).then_some(Step::Key("spec")).into_iter().chain([Step::Key(key)]).collect()
}

/// Picks a mapping, given the key that it or its list stands under.
type Test<'t> = &'t dyn Fn(&str, &Node) -> bool;

fn set_image(editor: &mut Editor, is_entry: Test<'_>, from: Image<'_>, to: Image<'_>) -> Result<bool> {
    let given = |text| Some(text).filter(|text: &&str| !text.is_empty());
    let mut fields = vec![("newTag", given(to.tag)), ("digest", given(to.digest)), ("tagSuffix", None)];
    fields.extend((from.name != to.name).then_some(("newName", Some(to.name))));
    set_fields(editor, is_entry, &fields)
}

/// Sets and removes fields in the innermost mapping that passes `test`. The result is whether there is one.
fn set_fields(editor: &mut Editor, test: Test<'_>, fields: &[(&str, Option<&str>)]) -> Result<bool> {
    let document = editor.node().clone();
    let Some(path) = find_mapping(&document, "", test) else { return Ok(false) };
    for (key, new) in fields {
        new.iter().try_for_each(|new| editor.set(&path, key, Node::string(new)))?;
    }
    fields.iter().filter(|(_, new)| new.is_none()).try_for_each(|(key, _)| editor.unset(&path, key))?;
    Ok(true)
}

fn find_mapping<'n>(node: &'n Node, above: &'n str, test: Test<'_>) -> Option<Vec<Step<'n>>> {
    let entries =
        node.entries().iter().map(|entry| (Step::Key(&entry.key.text), entry.key.text.as_str(), &entry.value));
    let items = node.items().iter().enumerate().map(|(index, item)| (Step::Index(index), above, item));
    let inner = entries
        .chain(items)
        .find_map(|(step, key, child)| Some([vec![step], find_mapping(child, key, test)?].concat()));
    inner.or_else(|| (node.is_map() && test(above, node)).then(Vec::new))
}
