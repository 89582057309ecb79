//! The functions of Go's templates, of sprig 3.3 and of Helm 4.2, by name.

mod casing;
mod certificates;
mod crypto;
mod decimal;
mod encodings;
mod go;
mod helm;
mod json;
mod json_reader;
mod layout;
mod lists;
mod maps;
mod math;
pub(super) mod operator;
mod paths;
mod printf;
mod random;
mod regex;
mod strings;
mod time;
mod toml;
mod unicode;
mod urls;
mod values;
mod verbs;
mod versions;
mod yaml;

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashMap;

pub(crate) use self::json::to_json;
pub(super) use self::unicode::{is_digit, is_letter};
pub(crate) use self::yaml::{from_node, to_yaml};
use super::call::{Function, ITEM, Kind};
use super::{Call, Cause, Fault, GoType, List, Map, Object, Outcome, Text, Value, print, types};
use crate::base::range::Range;

/// No limit on the number of arguments.
const MANY: usize = usize::MAX;
/// What a new map costs, beside its entries.
const MAP: usize = 16 * ITEM;
/// What a new list costs, beside its items.
const LIST: usize = 5 * ITEM;

type Body = fn(&mut Call<'_>) -> Outcome<Value>;

/// In a table, `names` holds all names of one function, with spaces between them.
const fn reads(names: &'static str, arity: RangeInclusive<usize>, run: Body) -> Function {
    Function { name: names, arity, kind: Kind::Reads, run }
}

const fn moves(names: &'static str, arity: RangeInclusive<usize>, run: Body) -> Function {
    Function { name: names, arity, kind: Kind::Moves, run }
}

pub(super) fn all() -> &'static HashMap<&'static str, Function> {
    static ALL: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| {
        let tables = [
            casing::TABLE,
            certificates::TABLE,
            crypto::TABLE,
            decimal::TABLE,
            encodings::TABLE,
            go::TABLE,
            helm::TABLE,
            json::TABLE,
            lists::TABLE,
            maps::TABLE,
            math::TABLE,
            paths::TABLE,
            random::TABLE,
            regex::TABLE,
            strings::TABLE,
            time::TABLE,
            toml::TABLE,
            urls::TABLE,
            values::TABLE,
            versions::TABLE,
            yaml::TABLE,
        ];
        let by_name = |row: &'static Function| {
            row.name.split(' ').map(|name| (name, Function { name, arity: row.arity.clone(), ..*row }))
        };
        tables.into_iter().flatten().flat_map(by_name).collect()
    });
    &ALL
}

pub(super) fn find(name: &str) -> Option<&'static Function> {
    all().get(name)
}

/// What one render has compiled. `None` stands for text that is not valid.
#[derive(Default)]
pub(super) struct Caches {
    regexes: HashMap<Text, Option<Rc<regex::Compiled>>>,
    ranges: HashMap<Text, Option<Range>>,
}

/// Any value as text, which is what sprig makes of it.
fn as_text(value: &Value) -> Text {
    match value {
        Value::Text(text) | Value::Bytes(text) => text.clone(),
        other => {
            let mut out = Vec::new();
            print::write(&mut out, other);
            out.into()
        }
    }
}

/// An `int` as a size, which must not be negative.
fn size(call: &Call<'_>, position: usize) -> Outcome<usize> {
    usize::try_from(call.int(position)?).map_err(|_| format!("argument {} must not be negative", position + 1).into())
}

fn object(object: impl Object) -> Value {
    Value::Object(Rc::new(object))
}

/// A field, or the result of a method that takes no arguments.
fn field(call: &Call<'_>, value: Value) -> Outcome<Value> {
    if call.arguments.is_empty() { Ok(value) } else { Err(Fault::refusal("it takes no arguments")) }
}
