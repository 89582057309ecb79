//! What templates compute with. Go's types are kept apart wherever a template can tell them apart.

use std::any::Any;
use std::borrow::{Borrow, Cow};
use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Call, Outcome};

/// A Go string: bytes that are mostly UTF-8.
#[derive(Clone, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Text(Arc<[u8]>);

#[derive(Clone)]
pub(crate) enum Value {
    /// No value at all, which is what a pipeline makes of nil. It has every field, and passes for an empty map.
    Missing,
    /// What a map holds, or gives for a key that it lacks.
    Nil,
    Bool(bool),
    /// Go's `int`: literals, and lengths.
    Int(i64),
    /// Results of arithmetic.
    Int64(i64),
    /// Every number in a file of values.
    Float(f64),
    Text(Text),
    /// `[]uint8`.
    Bytes(Text),
    List(List),
    Map(Map),
    Object(Rc<dyn Object>),
}

/// A Go struct, such as a time, a version or a certificate.
pub(crate) trait Object: Any {
    /// As `typeOf` gives it. One that starts with `*` is of the kind `ptr`.
    fn type_name(&self) -> &'static str;
    /// A field, or the result of a method. `None` if it has neither by that name.
    fn member(&self, name: &str, call: &mut Call<'_>) -> Option<Outcome<Value>>;
    /// As `print` gives it.
    fn text(&self) -> String;
    /// What `toJson` writes for it.
    fn data(&self) -> Value;
}

/// Gets the list or map first, and then its own arguments.
type Method = fn(&Value, &mut Call<'_>) -> Outcome<Value>;

/// The type of a list or a map.
pub(crate) struct GoType {
    pub(crate) name: &'static str,
    pub(crate) methods: &'static [(&'static str, Method)],
}

pub(crate) mod types {
    use super::GoType;

    pub(crate) static LIST: GoType = GoType { name: "[]interface {}", methods: &[] };
    pub(crate) static STRINGS: GoType = GoType { name: "[]string", methods: &[] };
    pub(crate) static MAP: GoType = GoType { name: "map[string]interface {}", methods: &[] };
    pub(super) static NIL_MAP: GoType = GoType { name: "map[string]interface {}", methods: &[] };
    /// A key that it lacks gives the empty string.
    pub(crate) static STRING_MAP: GoType = GoType { name: "map[string]string", methods: &[] };
}

/// No function changes a list.
#[derive(Clone)]
pub(crate) struct List(Rc<Items>);

struct Items {
    go_type: &'static GoType,
    items: Vec<Value>,
    is_nil: bool,
}

/// A clone is the same map: a change shows in both.
#[derive(Clone)]
pub(crate) struct Map {
    go_type: &'static GoType,
    shared: Rc<Entries>,
}

struct Entries(RefCell<BTreeMap<Text, Value>>);

impl Text {
    /// With U+FFFD for each byte that is no UTF-8.
    pub(crate) fn to_str(&self) -> Cow<'_, str> {
        str::from_utf8(self).map(Cow::Borrowed).unwrap_or_else(|_| {
            let parts = self.utf8_chunks().flat_map(|chunk| {
                std::iter::once(chunk.valid()).chain(std::iter::repeat_n("\u{fffd}", chunk.invalid().len()))
            });
            Cow::Owned(parts.collect())
        })
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_str().fmt(formatter)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_str().fmt(formatter)
    }
}

macro_rules! text_from {
    ($($source:ty => |$from:ident| $bytes:expr),*) => {$(
        impl From<$source> for Text {
            fn from($from: $source) -> Self {
                Self($bytes)
            }
        }

        impl From<$source> for Value {
            fn from(text: $source) -> Self {
                Self::Text(text.into())
            }
        }
    )*};
}

text_from!(
    &str => |text| text.as_bytes().into(),
    String => |text| text.as_bytes().into(),
    &[u8] => |bytes| bytes.into(),
    Vec<u8> => |bytes| bytes.into(),
    Arc<[u8]> => |bytes| bytes
);

impl List {
    pub(crate) fn new(go_type: &'static GoType, items: Vec<Value>) -> Self {
        Self(Rc::new(Items { go_type, items, is_nil: false }))
    }

    /// Go's nil slice, which is empty and `null` in JSON.
    pub(crate) fn nil(go_type: &'static GoType) -> Self {
        Self(Rc::new(Items { go_type, items: Vec::new(), is_nil: true }))
    }

    pub(crate) fn go_type(&self) -> &'static GoType {
        self.0.go_type
    }

    pub(crate) fn is_nil(&self) -> bool {
        self.0.is_nil
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.items
    }
}

impl Map {
    pub(crate) fn new(go_type: &'static GoType, entries: impl IntoIterator<Item = (Text, Value)>) -> Self {
        Self { go_type, shared: Rc::new(Entries(RefCell::new(entries.into_iter().collect()))) }
    }

    pub(crate) fn empty() -> Self {
        Self::new(&types::MAP, [])
    }

    /// Go's nil map, which is empty for good and `null` in JSON.
    pub(super) fn nil() -> Self {
        Self::new(&types::NIL_MAP, [])
    }

    pub(super) fn is_nil(&self) -> bool {
        std::ptr::eq(self.go_type, &types::NIL_MAP)
    }

    pub(crate) fn go_type(&self) -> &'static GoType {
        self.go_type
    }

    /// The same map under another type.
    pub(crate) fn as_type(&self, go_type: &'static GoType) -> Self {
        Self { go_type, shared: self.shared.clone() }
    }

    /// No map may be changed while this is held, since any other may be the same one.
    pub(crate) fn entries(&self) -> Ref<'_, BTreeMap<Text, Value>> {
        self.shared.0.borrow()
    }

    pub(crate) fn entries_mut(&self) -> RefMut<'_, BTreeMap<Text, Value>> {
        self.shared.0.borrow_mut()
    }

    /// The entries as they are now, to go through while maps change.
    pub(crate) fn snapshot(&self) -> Vec<(Text, Value)> {
        self.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub(crate) fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.entries().get(key.as_ref()).cloned()
    }

    pub(crate) fn set(&self, key: impl Into<Text>, value: Value) {
        // The old value is dropped only after the map is free again.
        let _old = self.entries_mut().insert(key.into(), value.stored());
    }

    /// What it gives for a key that it lacks.
    pub(crate) fn zero(&self) -> Value {
        if std::ptr::eq(self.go_type(), &types::STRING_MAP) { Value::Text(Text::default()) } else { Value::Nil }
    }
}

/// A template can nest values deeper than a stack is high.
fn drop_deep<T: Default>(part: &mut T) {
    stacker::maybe_grow(32 << 10, 1 << 20, || drop(std::mem::take(part)));
}

impl Drop for Items {
    fn drop(&mut self) {
        drop_deep(&mut self.items);
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        drop_deep(self.0.get_mut());
    }
}

impl Value {
    /// A `[]interface {}`.
    pub(crate) fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Self::List(List::new(&types::LIST, items.into_iter().map(Self::stored).collect()))
    }

    /// A `[]string`.
    pub(crate) fn strings(items: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self::List(List::new(&types::STRINGS, items.into_iter().map(|item| Self::Text(item.into())).collect()))
    }

    /// A `map[string]interface {}`.
    pub(crate) fn map<K: Into<Text>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(Map::new(&types::MAP, entries.into_iter().map(|(key, value)| (key.into(), value.stored()))))
    }

    /// JSON's integers become `int64`, and its other numbers `float64`.
    pub(crate) fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_i64().map_or(Self::Float(number.as_f64().unwrap_or(0.0)), Self::Int64),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from_json)),
            Json::Object(entries) => {
                Self::map(entries.iter().map(|(key, value)| (key.as_str(), Self::from_json(value))))
            }
        }
    }

    /// As a list or a map holds it.
    pub(crate) fn stored(self) -> Self {
        if matches!(self, Self::Missing) { Self::Nil } else { self }
    }

    /// As a pipeline or a call passes it on.
    pub(super) fn piped(self) -> Self {
        if matches!(self, Self::Nil) { Self::Missing } else { self }
    }

    pub(crate) fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    pub(crate) fn as_text(&self) -> Option<&Text> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub(crate) fn as_object<T: Object>(&self) -> Option<&T> {
        if let Self::Object(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// What `if` makes of it.
    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.entries().is_empty(),
            Self::Object(_) => true,
        }
    }

    /// As `typeOf` gives it.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.go_type().name,
            Self::Map(map) => map.go_type().name,
            Self::Object(object) => object.type_name(),
        }
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        Self::Text(text)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}
