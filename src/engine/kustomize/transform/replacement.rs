//! Replacements, which copy a field of one object into fields of others.

use serde::Deserialize;

use crate::base::diag::{Error, Result, Span};
use crate::engine::kustomize::attempt::{Attempt, AttemptKind};
use crate::engine::kustomize::file::Text;
use crate::engine::kustomize::loader::Loader;
use crate::engine::kustomize::resource::{Resource, or_default};
use crate::engine::kustomize::select::{Selector, WrittenSelector};
use crate::engine::kustomize::set::Resources;
use crate::engine::kustomize::{edit, fieldpath};
use crate::format::yaml::{self, Dialect, Layout, Located, MAX_DEPTH, Node, Scalar, Strictness, Style, Tag};
use crate::k8s::object::{Gvk, Id};

const DEFAULT_PATH: &str = "metadata.name";
/// The largest value that may be copied. A replacement can copy an object into itself, and so double it.
const MAX_VALUE_BYTES: usize = 32 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::engine::kustomize) struct ReplacementArgs {
    path: Text,
    source: Option<Located<Source>>,
    source_value: Option<Text>,
    targets: Option<Vec<Located<Target>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
    field_path: String,
    options: FieldOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    select: Option<WrittenSelector>,
    reject: Vec<WrittenSelector>,
    field_paths: Vec<Text>,
    options: FieldOptions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FieldOptions {
    delimiter: String,
    index: i64,
    create: bool,
    #[serde(rename = "encoding")]
    _encoding: String,
}

pub(in crate::engine::kustomize) struct Replacement {
    from: Supply,
    targets: Vec<Located<Target>>,
}

enum Supply {
    Field(Located<Source>),
    Literal(Text),
}

impl Replacement {
    /// The replacements of a list whose entries are written out or name a file.
    pub(in crate::engine::kustomize) fn load(
        loader: Loader<'_>,
        entries: Vec<Located<ReplacementArgs>>,
    ) -> Result<Vec<Self>> {
        let mut replacements = Vec::new();
        for entry in entries {
            if entry.path.is_empty() {
                replacements.push(Self::new(entry)?);
                continue;
            }
            if entry.source.is_some() || entry.targets.as_ref().is_some_and(|targets| !targets.is_empty()) {
                return Err(
                    Error::at(&entry.span, "the entry has both `path` and a replacement of its own").hint("keep one")
                );
            }
            let node = loader.settings(&entry.path)?;
            for item in if node.is_list() { node.items() } else { std::slice::from_ref(&node) } {
                replacements.push(Self::new(yaml::decode(item, Strictness::Lenient)?)?);
            }
        }
        Ok(replacements)
    }

    fn new(args: Located<ReplacementArgs>) -> Result<Self> {
        match (args.value.source, args.value.source_value, args.value.targets) {
            (Some(source), None, Some(targets)) => Ok(Self { from: Supply::Field(source), targets }),
            (None, Some(text), Some(targets)) if !targets.is_empty() => {
                Ok(Self { from: Supply::Literal(text), targets })
            }
            _ => Err(Error::at(&args.span, "a replacement needs `targets`, and one of `source` and `sourceValue`")
                .hint("give `targets`, and exactly one of the other two")),
        }
    }

    pub(super) fn apply(&self, set: &mut Resources<'_>) -> Result<()> {
        let value = match &self.from {
            Supply::Literal(text) => Node::from(Scalar::new(text, Tag::Open, Style::Plain)).at(&text.span),
            Supply::Field(source) => source.read(set).map_err(|error| error.or_at(&source.span))?,
        };
        for target in &self.targets {
            let has_matched = target.write(set, &value).map_err(|error| error.or_at(&target.span))?;
            set.attempts.push(Attempt::new(AttemptKind::Replacement, &target.span, has_matched));
        }
        Ok(())
    }
}

/// The current ID as it is written, and the former ones.
fn ids(resource: &Resource) -> impl Iterator<Item = Id<'_>> {
    [Id::of(&resource.node)].into_iter().chain(resource.former_ids())
}

impl Source {
    fn read(&self, set: &mut Resources<'_>) -> Result<Node> {
        let filter = Id {
            gvk: Gvk { group: &self.group, version: &self.version, kind: &self.kind },
            namespace: &self.namespace,
            name: &self.name,
        };
        let passes = |id: Id<'_>| {
            id.gvk.passes(filter.gvk)
                && (self.name.is_empty() || id.name == self.name)
                && (self.namespace.is_empty() || or_default(id.namespace) == self.namespace)
        };
        let found =
            set.find(Some(filter.name).filter(|name| !name.is_empty()), None, |resource| ids(resource).any(passes));
        let &[position] = &found[..] else {
            let error =
                Error::new(format!("the source `{}` matches {} objects", filter.to_string().trim(), found.len()))
                    .hint("give the kind, name and namespace of exactly one");
            return Err(if found.is_empty() { error.for_lack_of_object() } else { error });
        };
        let object = &set.get(position).node;
        let path = if self.field_path.is_empty() { DEFAULT_PATH } else { &self.field_path };
        let mut value = fieldpath::lookup(object, &fieldpath::split(path)?)?
            .filter(|value| !value.is_empty())
            .cloned()
            .ok_or_else(|| {
                Error::new(format!("{} has no value at `{path}`", Id::of(object)))
                    .note(format!("the object is at {}", object.span))
                    .hint("correct `fieldPath`")
            })?;
        let (bytes, depth) = value.measure();
        if bytes > MAX_VALUE_BYTES || depth > MAX_DEPTH {
            return Err(
                Error::new("the source's value is past the limits on size and nesting").hint("copy a smaller field")
            );
        }
        if !self.options.delimiter.is_empty() {
            let scalar = value.scalar_mut().ok_or_else(not_splittable)?;
            let part = usize::try_from(self.options.index)
                .ok()
                .and_then(|index| scalar.text.split(&self.options.delimiter).nth(index));
            let no_part = || {
                Error::new(format!("the source's value has no part {}", self.options.index))
                    .hint("correct `index`; the parts count from 0")
            };
            scalar.text = part.ok_or_else(no_part)?.into();
        }
        Ok(value)
    }
}

fn not_splittable() -> Error {
    Error::new("`delimiter` works only on a single value, not on a mapping or a list")
        .hint("remove `delimiter`, or let the path lead to a single value")
}

impl Target {
    /// Says whether it has selected an object.
    fn write(&self, set: &mut Resources<'_>, value: &Node) -> Result<bool> {
        let select = self
            .select
            .as_ref()
            .ok_or_else(|| {
                Error::new("the target has no `select`").hint("add one, such as `select: {kind: Deployment}`")
            })?
            .get()?;
        let rejected = self.reject.iter().map(WrittenSelector::get).collect::<Result<Vec<_>>>()?;
        let rejects = |reject: &Selector, resource: &Resource| {
            (reject.tests_metadata() && reject.matches_metadata(&resource.node))
                || (reject.tests_id() && ids(resource).any(|id| reject.matches_id(id)))
        };
        let selected = set.find(select.name.literal(), None, |resource| {
            ids(resource).any(|id| select.matches_id(id))
                && select.matches_metadata(&resource.node)
                && !rejected.iter().any(|reject| rejects(reject, resource))
        });
        let default = [Text { value: DEFAULT_PATH.to_owned(), ..Text::default() }];
        for &position in &selected {
            for path in if self.field_paths.is_empty() { &default[..] } else { &self.field_paths } {
                set.update(position, |resource| self.write_path(&mut resource.node, path, value))
                    .map_err(|error| error.or_at(&path.span))?;
            }
        }
        Ok(!selected.is_empty())
    }

    fn write_path(&self, object: &mut Node, path: &Text, value: &Node) -> Result<()> {
        let parts = fieldpath::split(path)?;
        let create = self.options.create.then_some(value);
        let count = match fieldpath::scalar_on_the_way(object, &parts) {
            Some((holder, rest)) => write_embedded(holder, rest, create, value)?,
            None => fieldpath::visit(object, &parts, create, &mut |field| self.write_field(field, value))?,
        };
        let has_attached_bracket = parts.iter().any(|part| part.ends_with(']') && !part.starts_with('['));
        let hint = match has_attached_bracket {
            true => "write an item of a list as `containers.0` or `containers.[name=web]`",
            false => "correct the path, narrow `select`, or set `options.create: true`",
        };
        match count {
            0 => Err(Error::new(format!("{} has no field `{}`", Id::of(object), **path))
                .note(format!("the object is at {}", object.span))
                .hint(hint)),
            _ => Ok(()),
        }
    }

    fn write_field(&self, field: &mut Node, value: &Node) -> Result<()> {
        let FieldOptions { delimiter, index, .. } = &self.options;
        if delimiter.is_empty() {
            copy(field, value);
            return Ok(());
        }
        let scalar = field.scalar_mut().ok_or_else(not_splittable)?;
        let mut parts: Vec<&str> = scalar.text.split(delimiter.as_str()).collect();
        match usize::try_from(*index) {
            Err(_) => parts.insert(0, value.text()),
            Ok(index) if index < parts.len() => parts[index] = value.text(),
            Ok(_) => parts.push(value.text()),
        }
        scalar.text = parts.join(delimiter).into();
        field.span = value.span.clone();
        Ok(())
    }
}

/// A scalar takes only the text, and keeps its type.
fn copy(field: &mut Node, value: &Node) {
    match field.scalar_mut() {
        Some(scalar) => (scalar.text, field.span) = (value.spelling().into(), value.span.clone()),
        None => *field = value.clone(),
    }
}

/// Writes into the JSON or YAML that a string holds. `delimiter` does not apply there.
fn write_embedded(holder: &mut Node, path: &[String], create: Option<&Node>, value: &Node) -> Result<usize> {
    let text = holder.spelling();
    let span = holder.span.clone();
    let not_structured =
        |_| Error::at(&span, "the path leads into a value that holds no JSON or YAML").hint("shorten the path");
    let Some(mut document) = yaml::parse_verbatim(text, &Span::default()).map_err(not_structured)?.into_iter().next()
    else {
        return Ok(0);
    };
    let count = fieldpath::visit(&mut document, path, create, &mut |field| {
        copy(field, value);
        Ok(())
    })
    .map_err(|error| error.or_at(&span))?;
    let written = if text.trim_start().starts_with(['{', '[']) {
        yaml::normalize(&mut document, Dialect::Modern)?;
        yaml::go_json(yaml::to_json(&document), text.contains('\n') && text.contains("  "))
    } else {
        yaml::emit([&document], Layout::EMBEDDED).trim().to_owned()
    };
    let tag = holder.scalar().map_or(Tag::Str, |scalar| scalar.tag);
    edit::assign(holder, &written, tag, &span).map(|()| count)
}
