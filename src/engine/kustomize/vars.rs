//! Vars: `$(NAME)` in certain fields becomes a field of some object, as it is at the end of the build.

use foldhash::HashMap;
use serde::Deserialize;

use super::fieldspec::{self, Create, FieldSpec};
use super::resource::NO_NAMESPACE;
use super::set::Resources;
use super::{edit, fieldpath};
use crate::base::diag::{Error, Result};
use crate::format::yaml::{self, Dialect, Located, Node, Scalar, Style, Tag, Typed};
use crate::k8s::object::{Gvk, Id};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Var {
    name: String,
    objref: ObjectRef,
    fieldref: FieldRef,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectRef {
    api_version: String,
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FieldRef {
    field_path: String,
}

/// Ties a var to its object, which the layer that declares it must hold.
pub(super) fn bind(var: &Located<Var>, set: &mut Resources<'_>) -> Result<()> {
    let ObjectRef { api_version, group, version, kind, name, namespace } = &var.objref;
    let gvk = match api_version.split_once('/') {
        Some((group, version)) => Gvk { group, version, kind },
        None => Gvk { group, version: if api_version.is_empty() { version } else { api_version }, kind },
    };
    let schemas = set.schemas;
    let is_it = |id: Id<'_>| {
        id.gvk == gvk
            && id.name == name
            && (namespace.is_empty() || (id.namespace == namespace && id.namespace != NO_NAMESPACE))
    };
    match set.find(Some(name), None, |resource| resource.ids(schemas).any(is_it))[..] {
        [] => {}
        [position] => set.update(position, |resource| resource.vars.push(var.name.clone())),
        _ => {
            return Err(Error::at(&var.span, format!("the var `{}` matches several objects", var.name))
                .hint("add `namespace` to `objref`"));
        }
    }
    Ok(())
}

pub(super) fn require_unique(vars: &[Located<Var>]) -> Result<()> {
    let mut seen = HashMap::default();
    vars.iter().try_for_each(|var| match seen.insert(var.name.as_str(), var.span.clone()) {
        Some(first) => Err(Error::at(&var.span, format!("the var `{}` is declared twice", var.name))
            .note(format!("it is first declared at {first}"))
            .hint("vars are global to a build; rename one, or use `replacements`")),
        None => Ok(()),
    })
}

pub(super) fn resolve(vars: &[Located<Var>], set: &mut Resources<'_>, specs: &[FieldSpec]) -> Result<()> {
    if vars.is_empty() {
        return Ok(());
    }
    let sources: HashMap<&str, &Node> =
        set.iter().flat_map(|resource| resource.vars.iter().map(|name| (name.as_str(), &resource.node))).collect();
    let mut values = HashMap::default();
    for var in vars {
        let value = read(var, sources.get(var.name.as_str()).copied()).map_err(|error| error.or_at(&var.span))?;
        values.extend(value.map(|value| (var.name.as_str(), value)));
    }
    set.iter_mut().try_for_each(|resource| {
        fieldspec::visit_all(specs, &mut resource.node, Create::Nothing, &mut |field| {
            if let Some(item) = field.items().iter().find(|item| !is_text(item)) {
                return Err(edit::wrong_type(item, "a string"));
            }
            field.items_mut().iter_mut().for_each(|item| expand(item, &values));
            field.entries_mut().iter_mut().for_each(|entry| expand(&mut entry.value, &values));
            expand(field, &values);
            Ok(())
        })
    })
}

/// The var's value. A mapping or a list is no value, and leaves references as they are.
fn read(var: &Var, object: Option<&Node>) -> Result<Option<Scalar>> {
    let object = object.ok_or_else(|| {
        Error::new(format!("the var `{}` refers to no object of the build", var.name))
            .for_lack_of_object()
            .hint("check the apiVersion, kind and name in `objref`")
    })?;
    let path = Some(var.fieldref.field_path.as_str()).filter(|path| !path.is_empty()).unwrap_or("metadata.name");
    // Only here may an index be written as in `ports[0]`.
    let separate = |part: String| match part.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        Some((key, index)) if index.parse::<usize>().is_ok() => vec![key.to_owned(), index.to_owned()],
        _ => vec![part],
    };
    let parts: Vec<String> = fieldpath::split(path)?.into_iter().flat_map(separate).collect();
    let field = fieldpath::lookup(object, &parts)?
        .ok_or_else(|| Error::new(format!("{} has no field `{path}`", Id::of(object))).hint("correct `fieldPath`"))?;
    let Some(scalar) = field.scalar() else { return Ok(None) };
    Ok(Some(match (scalar.tag, scalar.text.parse::<i64>(), scalar.typed(Dialect::Modern)) {
        (Tag::Int, Ok(number), _) => Typed::Int(number.into()).into(),
        (Tag::Int, Err(_), _) => {
            return Err(Error::at(&field.span, "a var can take an integer only in decimal")
                .hint("write it in decimal, or quote it"));
        }
        (Tag::Float | Tag::Bool, _, Ok(value)) => value.into(),
        _ => Scalar::new(&scalar.text, Tag::Str, Style::Plain),
    }))
}

fn is_text(node: &Node) -> bool {
    node.scalar().is_some_and(|scalar| matches!(scalar.tag, Tag::Str | Tag::Open))
}

/// Replaces `$(NAME)` and `$$`. A reference that is the whole text takes the var's type too.
fn expand(node: &mut Node, values: &HashMap<&str, Scalar>) {
    let is_text = is_text(node);
    let Some(scalar) = node.scalar_mut().filter(|_| is_text) else { return };
    let whole =
        scalar.text.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')')).and_then(|name| values.get(name));
    if let Some(value) = whole {
        *scalar = value.clone();
        return;
    }
    let mut text = String::new();
    let mut rest = scalar.text.as_str();
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|inside| inside.split_once(')'));
        let (written, taken) = match reference {
            Some((name, _)) => {
                (values.get(name).map_or(&rest[before.len()..][..name.len() + 3], |value| &value.text), name.len() + 2)
            }
            None => ("$", usize::from(after.starts_with('$'))),
        };
        text.extend([before, written]);
        rest = &after[taken..];
    }
    *scalar = yaml::Scalar::new(&(text + rest), Tag::Str, Style::Plain);
}
