//! Field specs, which tell a transformer where its fields are: a filter on kinds, and a path with `/` between keys.

use std::sync::Arc;

use compact_str::CompactString;
use serde::Deserialize;

use super::edit;
use crate::base::diag::{Error, Result};
use crate::format::yaml::{Node, Value};
use crate::k8s::object::Gvk;

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub(super) struct FieldSpec {
    pub(super) group: CompactString,
    pub(super) version: CompactString,
    pub(super) kind: CompactString,
    pub(super) path: String,
    pub(super) create: bool,
}

pub(super) type FieldSpecs = Arc<[FieldSpec]>;

/// What to make at the end of a path that the spec wants created.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Create {
    Nothing,
    Scalar,
    Map,
}

type Visit<'a> = dyn FnMut(&mut Node) -> Result<()> + 'a;

impl FieldSpec {
    pub(super) fn new(Gvk { group, version, kind }: Gvk<'_>, path: impl Into<String>, create: bool) -> Self {
        Self { group: group.into(), version: version.into(), kind: kind.into(), path: path.into(), create }
    }

    pub(super) fn gvk(&self) -> Gvk<'_> {
        Gvk { group: &self.group, version: &self.version, kind: &self.kind }
    }

    /// Visits the fields at this spec's path, whatever the object's kind. Lists on the way are entered.
    pub(super) fn visit(&self, object: &mut Node, create: Create, visit: &mut Visit<'_>) -> Result<()> {
        let path = self.path.strip_prefix('/').unwrap_or(&self.path);
        walk(object, Some(path), if self.create { create } else { Create::Nothing }, visit)
            .map_err(|error| error.note(format!("kustomize looks here for the field `{}`", self.path)))
    }
}

/// Visits the fields of every spec that applies to the object.
pub(super) fn visit_all<'a>(
    specs: impl IntoIterator<Item = &'a FieldSpec>,
    object: &mut Node,
    create: Create,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let Gvk { group, version, kind } = Gvk::of(object);
    let [group, version, kind] = [group, version, kind].map(CompactString::from);
    let gvk = Gvk { group: &group, version: &version, kind: &kind };
    specs.into_iter().filter(|spec| gvk.passes(spec.gvk())).try_for_each(|spec| spec.visit(object, create, visit))
}

/// The first key of a path, and the rest. A backslash before the delimiter makes it part of the key.
pub(super) fn split_first(path: &str, delimiter: char) -> (std::borrow::Cow<'_, str>, Option<&str>) {
    let end = path.match_indices(delimiter).map(|(at, _)| at).find(|&at| !path[..at].ends_with('\\'));
    let (key, rest) = end.map_or((path, None), |at| (&path[..at], Some(&path[at + 1..])));
    (
        if key.contains('\\') {
            key.replace(&format!("\\{delimiter}"), &delimiter.to_string()).into()
        } else {
            key.into()
        },
        rest,
    )
}

/// All the keys of a path.
pub(super) fn split(path: &str, delimiter: char) -> Vec<String> {
    let mut keys = Vec::new();
    let mut rest = Some(path.strip_prefix(delimiter).unwrap_or(path));
    while let Some((key, after)) = rest.map(|rest| split_first(rest, delimiter)) {
        keys.push(key.into_owned());
        rest = after;
    }
    keys
}

fn walk(node: &mut Node, path: Option<&str>, create: Create, visit: &mut Visit<'_>) -> Result<()> {
    let Some(path) = path else { return visit(node) };
    if node.is_list() {
        return node.items_mut().iter_mut().try_for_each(|item| walk(item, Some(path), create, visit));
    }
    if !node.is_map() {
        return if node.is_null() { Ok(()) } else { Err(edit::wrong_type(node, "a mapping or a list")) };
    }
    let (key, rest) = split_first(path, '/');
    let (key, is_list) = key.strip_suffix("[]").map_or((&*key, false), |key| (key, true));
    if key.is_empty() {
        return Err(Error::new("a field spec's path has an empty key").hint("remove the extra `/`"));
    }
    let span = node.span.clone();
    let fresh = || if rest.is_none() && create == Create::Scalar { edit::blank() } else { Node::map([]) }.at(&span);
    let creates = create != Create::Nothing && !is_list;
    if creates && rest.is_some_and(|rest| rest.matches('/').count() > crate::format::yaml::MAX_DEPTH) {
        return Err(Error::new("a field spec's path is deeper than the limit on nesting").hint("shorten it"));
    }
    let field = if creates { Some(node.get_or_insert(key, fresh)) } else { node.get_mut(key) };
    let Some(field) = field else { return Ok(()) };
    if field.is_null() && is_list {
        field.value = Value::List(Vec::new());
    } else if field.is_null() && creates {
        field.value = fresh().value;
    }
    walk(field, rest, create, visit)
}

/// `specs` and those of `more` that it lacks. As in kustomize, a spec is taken for present when one with the same path
/// is there for any of its kinds.
pub(super) fn merge(specs: &FieldSpecs, more: &[FieldSpec]) -> Result<FieldSpecs> {
    if more.is_empty() || std::ptr::eq(&**specs, more) {
        return Ok(specs.clone());
    }
    let mut merged = specs.to_vec();
    for spec in more {
        match merged.iter().find(|known| known.path == spec.path && known.gvk().passes(spec.gvk())) {
            Some(known) if known.create != spec.create => {
                return Err(Error::new(format!("two field specs for `{}` disagree on `create`", spec.path))
                    .hint(format!("set `create: {}` in the later one, or remove it", known.create)));
            }
            Some(_) => {}
            None => merged.push(spec.clone()),
        }
    }
    Ok(if merged.len() == specs.len() { specs.clone() } else { merged.into() })
}
