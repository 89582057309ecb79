//! JSON patches (RFC 6902), with the liberties of the library that kustomize uses: `replace` may add a key, an index
//! may count from the end, and a missing key reads as null.

use crate::base::diag::{Error, Result, Span, counted};
use crate::engine::kustomize::resource::Resource;
use crate::engine::kustomize::{edit, loader};
use crate::format::yaml::{self, Dialect, MAX_DEPTH, Node, Scalar, Tag, Typed, Value};
use crate::k8s::object::Id;

/// The most that the `copy` operations of one patch may add to one object. Each can double it.
const MAX_COPIED_BYTES: usize = 64 << 20;

pub(in crate::engine::kustomize) struct JsonPatch(Vec<Node>);

impl JsonPatch {
    /// The operations, or `None` if the text is not a list.
    pub(super) fn parse(text: &str, start: &Span) -> Result<Option<Self>> {
        let mut node =
            if text.starts_with('[') { yaml::parse_one(text, start)? } else { loader::first_document(text, start)? };
        if text.starts_with('[')
            && let Err(fault) = serde_json::from_str::<serde::de::IgnoredAny>(text)
        {
            return Err(Error::at(&start.below(fault.line()), "a patch that starts with `[` must be strict JSON")
                .hint("put keys and strings in double quotes, or write each operation as `- op: ...`"));
        }
        if !node.is_list() {
            return Ok(None);
        }
        yaml::normalize(&mut node, Dialect::Legacy)?;
        match node.items().iter().find(|operation| !operation.is_map()) {
            Some(operation) => Err(edit::wrong_type(operation, "an operation with `op` and `path`")),
            None => Ok(Some(Self(node.items().to_vec()))),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn apply(&self, resource: &mut Resource) -> Result<()> {
        let object = &mut resource.node;
        let name = format!("{} of {}", Id::of(object), object.span);
        yaml::normalize(object, Dialect::Modern)?;
        // kustomize's own notes are annotations, so a patch can add to that mapping although the object has none.
        if let Some(metadata) =
            object.get_mut("metadata").filter(|metadata| metadata.is_map() && !resource.history.is_blank())
        {
            let span = metadata.span.clone();
            metadata.get_or_insert("annotations", || Node::map([]).at(&span));
        }
        let mut copied = 0;
        for operation in &self.0 {
            run(operation, object, &mut copied)
                .map_err(|error| error.or_at(&operation.span).note(format!("while patching the {name}")))?;
        }
        if !object.is_map() {
            return Err(edit::wrong_type(object, "the patch to leave an object"));
        }
        object.for_each_mut(&mut through_double);
        edit::stringify(object, "annotations");
        Ok(())
    }
}

/// kustomize reads the result back with every number as a double.
fn through_double(node: &mut Node) {
    if let Some(scalar) = node.scalar_mut().filter(|scalar| scalar.tag == Tag::Int && scalar.text.len() > 6)
        && let Ok(number) = scalar.text.parse()
    {
        *scalar = Scalar::from(Typed::Float(number));
    }
}

fn run(operation: &Node, object: &mut Node, copied: &mut usize) -> Result<()> {
    let pointer = |field: &str| {
        let given = operation.get(field).filter(|given| given.scalar().is_some_and(|scalar| scalar.tag == Tag::Str));
        given.map(Node::text).ok_or_else(|| {
            Error::new(format!("the operation has no `{field}`")).hint("add one, such as `/spec/replicas`")
        })
    };
    let value = || operation.get("value").cloned().unwrap_or_else(|| Node::null().at(&operation.span));
    let path = pointer("path")?;
    match operation.text_at(&["op"]) {
        "add" => Place::find(object, path)?.add(value()),
        "remove" => Place::find(object, path)?.remove().map(drop),
        "replace" if path.is_empty() => {
            *object = value();
            Ok(())
        }
        "replace" => Place::find(object, path)?.replace(value()),
        "move" => {
            let moved = Place::find(object, pointer("from")?)?.remove()?;
            Place::find(object, path)?.add(moved)
        }
        "copy" => {
            let copy = Place::find(object, pointer("from")?)?.get()?;
            *copied += copy.measure().0;
            if *copied > MAX_COPIED_BYTES {
                return Err(Error::new(format!(
                    "the patch copies more than the limit of {} MiB",
                    MAX_COPIED_BYTES >> 20
                ))
                .hint("use fewer `copy` operations, or copy smaller values"));
            }
            Place::find(object, path)?.add(copy)
        }
        "test" => {
            let found = if path.is_empty() { object.clone() } else { Place::find(object, path)?.get()? };
            match found.same_data(&value()) {
                true => Ok(()),
                false => Err(Error::new(format!("the test of `{path}` failed"))
                    .hint("the object has another value there; correct the `value` of the test, or the object")),
            }
        }
        other => Err(Error::new(if other.is_empty() {
            "the operation has no `op`".to_owned()
        } else {
            format!("unknown operation `{other}`")
        })
        .hint("set `op` to `add`, `remove`, `replace`, `move`, `copy` or `test`")),
    }
}

/// A key or index in a collection that exists.
struct Place<'a> {
    parent: &'a mut Node,
    key: String,
    pointer: &'a str,
}

impl<'a> Place<'a> {
    fn find(object: &'a mut Node, pointer: &'a str) -> Result<Self> {
        // What stands before the first slash is ignored.
        let mut keys: Vec<String> =
            pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
        let key = keys.pop().ok_or_else(|| {
            Error::new(format!("the path `{pointer}` does not start with `/`"))
                .hint("put `/` before each key, as in `/spec/replicas`")
        })?;
        let mut parent = object;
        for (depth, key) in keys.iter().enumerate() {
            let child = match index(key, parent.items().len()) {
                Some(index) => parent.items_mut().get_mut(index),
                None => parent.get_mut(key),
            };
            parent = child.filter(|child| child.scalar().is_none()).ok_or_else(|| {
                let missing: Vec<&str> = pointer.split('/').take(depth + 2).collect();
                Error::new(format!("the object has no mapping or list at `{}`", missing.join("/")))
                    .hint("add that first, or use a strategic merge patch; a `/` inside a key is written `~1`")
            })?;
        }
        Ok(Self { parent, key, pointer })
    }

    fn missing(&self) -> Error {
        let hint = match self.parent.is_list() {
            true => {
                let size = counted(self.parent.items().len(), "item");
                format!("the list has {size}, counted from 0; to append one, use `op: add` with `-` as the index")
            }
            false => "check the key; a `/` inside one is written `~1`".to_owned(),
        };
        Error::new(format!("the object has nothing at `{}`", self.pointer)).hint(hint)
    }

    fn position(&self, extra: usize) -> Result<usize> {
        index(&self.key, self.parent.items().len() + extra).ok_or_else(|| self.missing())
    }

    fn get(self) -> Result<Node> {
        match self.parent.is_list() {
            true => Ok(self.parent.items()[self.position(0)?].clone()),
            false => Ok(self.parent.get(&self.key).cloned().unwrap_or_else(Node::null)),
        }
    }

    fn require_room(&self, value: &Node) -> Result<()> {
        match self.pointer.matches('/').count() + value.measure().1 > MAX_DEPTH {
            true => {
                Err(Error::new(format!("the patch nests deeper than the limit of {MAX_DEPTH} levels"))
                    .hint("flatten it"))
            }
            false => Ok(()),
        }
    }

    fn add(self, value: Node) -> Result<()> {
        self.require_room(&value)?;
        let position = if self.key == "-" { Ok(self.parent.items().len()) } else { self.position(1) };
        match &mut self.parent.value {
            Value::List(items) => items.insert(position?, value),
            _ => self.parent.set(&self.key, value),
        }
        Ok(())
    }

    fn replace(self, value: Node) -> Result<()> {
        if !self.parent.is_list() {
            return self.add(value);
        }
        self.require_room(&value)?;
        let position = self.position(0)?;
        self.parent.items_mut()[position] = value;
        Ok(())
    }

    fn remove(self) -> Result<Node> {
        let position = self.position(0);
        match &mut self.parent.value {
            Value::List(items) => Ok(items.remove(position?)),
            _ => self.parent.remove(&self.key).ok_or_else(|| self.missing()),
        }
    }
}

fn index(key: &str, length: usize) -> Option<usize> {
    let index: isize = key.parse().ok()?;
    if index < 0 {
        length.checked_add_signed(index)
    } else {
        Some(index.unsigned_abs()).filter(|&index| index < length)
    }
}
