//! Nodes to typed values, as Go's JSON decoder would fill a struct, with errors that know their line.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::{BorrowedStrDeserializer, U32Deserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};

use super::{Dialect, Entry, Node, Style, Typed, Value};
use crate::base::diag::{Error, Result, Span, nearest};

/// In every mode, field names ignore case and a null field counts as absent.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Strictness {
    /// An unknown field is an error, and so is a number or boolean where a string belongs.
    Strict,
    /// An unknown field is an error. Any scalar will do for a string.
    KnownFields,
    /// Unknown fields are skipped. Any scalar will do for a string.
    Lenient,
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(node: &'a Node, strictness: Strictness) -> Result<T> {
    T::deserialize(Source { node, strictness, name: "the document" }).map_err(|error| error.or_at(&node.span))
}

/// A value with the place where it was written.
#[derive(Clone, Default)]
pub(crate) struct Located<T> {
    pub(crate) value: T,
    pub(crate) span: Span,
    /// For a string that holds YAML: the place that its lines count from.
    pub(crate) content: Span,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// The struct name by which [`Located`] asks [`Source`] for a sequence: the file, the line, the column, 1 if the value
/// starts on that line, and the value.
const LOCATED: &str = "$located";

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Parts<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Parts<T> {
            type Value = Located<T>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a value with its place")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
                let file = parts.next_element()?.filter(|name: &&str| !name.is_empty()).map(Span::file);
                let mut number = || parts.next_element().map(Option::unwrap_or_default);
                let span = file.unwrap_or_default().below(number()?).in_column(number()?);
                let content = if number()? == 1 { span.above() } else { span.below(0) };
                let value = parts.next_element()?.ok_or_else(|| de::Error::invalid_length(4, &self))?;
                Ok(Located { value, span, content })
            }
        }
        deserializer.deserialize_newtype_struct(LOCATED, Parts(PhantomData))
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is missing")).hint("add it here")
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is set twice"))
            .hint("keep one of the two; they may differ in upper and lower case")
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        unknown("field", field, known)
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        unknown("value", variant, known)
    }
}

/// The error for a name that is not among `known`.
pub(super) fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    Error::new(format!("unknown {what} `{name}`")).hint(match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use one of: {}", known.join(", ")),
    })
}

#[derive(Clone, Copy)]
struct Source<'a> {
    node: &'a Node,
    strictness: Strictness,
    /// The key that the node, or the list around it, stands under.
    name: &'a str,
}

impl<'a> Source<'a> {
    fn mismatch(self, wanted: &str) -> Error {
        let error =
            Error::at(&self.node.span, format!("`{}` needs {wanted} here, not {}", self.name, self.node.describe()));
        match wanted {
            "a string" if self.node.scalar().is_some() => error.hint("put the value in quotes"),
            "true or false" if self.node.text().parse::<bool>().is_ok() => error.hint("remove the quotes"),
            "an integer" if self.node.text().parse::<i64>().is_ok() => error.hint("remove the quotes"),
            "a list" => error.hint("start each item with `- `"),
            _ => error.hint("check the value and its indentation"),
        }
    }

    fn typed(self) -> Option<Typed<'a>> {
        self.node.scalar()?.typed(Dialect::Modern).ok()
    }

    fn read<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self).map_err(|error| error.or_at(&self.node.span))
    }

    fn fields<V: Visitor<'a>>(self, known: Option<&'static [&'static str]>, visitor: V) -> Result<V::Value> {
        if !self.node.is_map() && !self.node.is_null() {
            return Err(self.mismatch("a mapping"));
        }
        visitor.visit_map(Fields { entries: self.node.entries().iter(), known, value: self })
    }
}

impl<'a> Deserializer<'a> for Source<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match (&self.node.value, self.typed()) {
            (Value::List(_), _) => self.deserialize_seq(visitor),
            (Value::Map(_), _) => self.fields(None, visitor),
            (_, Some(Typed::Null)) => visitor.visit_unit(),
            (_, Some(Typed::Bool(flag))) => visitor.visit_bool(flag),
            (_, Some(Typed::Int(_))) => self.deserialize_i64(visitor),
            (_, Some(Typed::Float(number))) => visitor.visit_f64(number),
            _ => visitor.visit_borrowed_str(self.node.text()),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let Some(Typed::Bool(flag)) = self.typed() else { return Err(self.mismatch("true or false")) };
        visitor.visit_bool(flag)
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let Some(Typed::Int(number)) = self.typed() else { return Err(self.mismatch("an integer")) };
        visitor.visit_i64(number.try_into().map_err(|_| self.mismatch("a smaller number"))?)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.typed() {
            Some(Typed::Str(_) | Typed::Null) => visitor.visit_borrowed_str(self.node.text()),
            // Go prints it with the digits of a number of 32 bits.
            Some(Typed::Float(number))
                if self.strictness == Strictness::Lenient && (1e-4..1e6).contains(&number.abs()) =>
            {
                visitor.visit_string((number as f32).to_string())
            }
            Some(_) if self.strictness != Strictness::Strict => visitor.visit_borrowed_str(self.node.text()),
            _ => Err(self.mismatch("a string")),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if name != LOCATED {
            return visitor.visit_newtype_struct(self);
        }
        let span = &self.node.span;
        let is_block = self.node.scalar().is_some_and(|scalar| matches!(scalar.style, Style::Literal | Style::Folded));
        let numbers = [span.line().unwrap_or(0), span.column().unwrap_or(0), u32::from(!is_block)].into_iter();
        visitor.visit_seq(Items {
            file: Some(span.name().unwrap_or("")),
            numbers,
            items: std::slice::from_ref(self.node).iter(),
            parent: self,
        })
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if !self.node.is_list() && !self.node.is_null() {
            return Err(self.mismatch("a list"));
        }
        visitor.visit_seq(Items {
            file: None,
            numbers: std::iter::empty(),
            items: self.node.items().iter(),
            parent: self,
        })
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.fields(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.fields(Some(known), visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &'static [&'static str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.node.text()))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i32 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

/// The items of a list, after the place of a [`Located`] if it is one.
struct Items<'a, Numbers> {
    file: Option<&'a str>,
    numbers: Numbers,
    items: std::slice::Iter<'a, Node>,
    parent: Source<'a>,
}

impl<'a, Numbers: Iterator<Item = u32>> de::SeqAccess<'a> for Items<'a, Numbers> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if let Some(file) = self.file.take() {
            return seed.deserialize(BorrowedStrDeserializer::new(file)).map(Some);
        }
        match self.numbers.next() {
            Some(number) => seed.deserialize(U32Deserializer::new(number)).map(Some),
            None => self.items.next().map(|node| Source { node, ..self.parent }.read(seed)).transpose(),
        }
    }
}

struct Fields<'a> {
    entries: std::slice::Iter<'a, Entry>,
    /// The field names of a struct; `None` for a map with free keys.
    known: Option<&'static [&'static str]>,
    value: Source<'a>,
}

impl<'a> de::MapAccess<'a> for Fields<'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        for Entry { key, value } in self.entries.by_ref() {
            let mut name = key.text.as_str();
            if let Some(known) = self.known {
                match known.iter().find(|field| field.eq_ignore_ascii_case(name)) {
                    Some(_) if value.is_null() => continue,
                    Some(field) => name = field,
                    None if self.value.strictness == Strictness::Lenient => continue,
                    None => return Err(unknown("field", name, known).or_at(&value.span)),
                }
            }
            self.value = Source { node: value, name, ..self.value };
            return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        self.value.read(seed)
    }
}
