//! One call of a function: its arguments by Go's rules for types, its cost, and what becomes of stand-ins.

use std::ops::RangeInclusive;

use super::marks::{Mark, Origin};
use super::syntax::Operand;
use super::{Cause, Fault, Map, Outcome, Run, Text, Value, print, types};

/// How deep a function follows lists and maps. A map may hold itself.
const MAX_DEPTH: usize = 200;
/// What it costs to visit or to copy one item of a list or a map.
pub(super) const ITEM: usize = size_of::<Value>();

pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    pub(super) kind: Kind,
    pub(super) run: fn(&mut Call<'_>) -> Outcome<Value>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Kind {
    /// It moves values about, or makes its own stand-ins. It pays for whatever it visits.
    Moves,
    /// It may read all of its arguments, which are weighed first. A stand-in that it destroys marks its result.
    Reads,
    /// `and` and `or`, which stop at the first argument of this truth. [`Run`] evaluates them.
    StopsAt(bool),
}

pub(crate) struct Call<'c> {
    pub(super) run: &'c mut Run,
    name: &'c str,
    pub(crate) arguments: &'c [Value],
    /// The arguments as they are written. Go converts a constant, and nothing else.
    pub(super) written: &'c [Operand],
}

impl<'c> Call<'c> {
    pub(super) fn new(run: &'c mut Run, name: &'c str, arguments: &'c [Value]) -> Self {
        Self { run, name, arguments, written: &[] }
    }

    /// An argument of any type.
    pub(crate) fn any(&self, position: usize) -> &'c Value {
        self.arguments.get(position).unwrap_or(&Value::Missing)
    }

    /// The arguments from `position` on.
    pub(crate) fn rest(&self, position: usize) -> &'c [Value] {
        self.arguments.get(position..).unwrap_or_default()
    }

    pub(crate) fn wrong_type(&self, position: usize, expected: &str) -> Fault {
        let value = self.any(position);
        let cause = if self.run.marks.whole(value).is_some() { Cause::Argument } else { Cause::Refusal };
        let found = if value.is_nil() { "no value" } else { value.type_name() };
        Fault::new(cause, format!("argument {} must be {expected}, but is {found}", position + 1))
    }

    pub(crate) fn text(&self, position: usize) -> Outcome<&'c Text> {
        self.any(position).as_text().ok_or_else(|| self.wrong_type(position, "a string"))
    }

    /// Go's `int`. Neither an `int64` nor a number from the values is one.
    pub(crate) fn int(&self, position: usize) -> Outcome<i64> {
        match (self.any(position), self.written.get(position)) {
            (Value::Int(number), _) => Ok(*number),
            (_, Some(Operand::Float(number))) if *number == *number as i64 as f64 => Ok(*number as i64),
            _ => Err(self.wrong_type(position, "an int")),
        }
    }

    pub(super) fn float(&self, position: usize) -> Outcome<f64> {
        match (self.any(position), self.written.get(position)) {
            (Value::Float(number), _) => Ok(*number),
            (_, Some(Operand::Int(number))) => Ok(*number as f64),
            _ => Err(self.wrong_type(position, "a float")),
        }
    }

    pub(crate) fn bool(&self, position: usize) -> Outcome<bool> {
        if let Value::Bool(flag) = self.any(position) { Ok(*flag) } else { Err(self.wrong_type(position, "a bool")) }
    }

    /// A `map[string]interface {}`. `None` is Go's nil map.
    pub(crate) fn map(&self, position: usize) -> Outcome<Option<&'c Map>> {
        match self.any(position) {
            Value::Missing => Ok(None),
            Value::Map(map) if map.is_nil() => Ok(None),
            Value::Map(map) if !std::ptr::eq(map.go_type(), &types::STRING_MAP) => Ok(Some(map)),
            _ => Err(self.wrong_type(position, "a map")),
        }
    }

    /// What `if` makes of an argument.
    pub(super) fn is_true(&mut self, position: usize) -> bool {
        self.run.is_true(self.any(position))
    }

    /// Notes that the result depends on a text, if that hides a value.
    pub(super) fn look_at(&mut self, text: &[u8]) -> Outcome<()> {
        self.run.has_looked |= self.run.marks.origin_of(text).hides_value();
        self.spend(if self.run.marks.is_empty() { 0 } else { text.len() / 8 })
    }

    /// Pays for so many bytes, or for work of about a nanosecond times ten each. Call it before a large allocation.
    pub(crate) fn spend(&mut self, bytes: usize) -> Outcome<()> {
        self.run.spend(bytes)
    }

    /// Pays for one item at this depth of a list or a map.
    pub(crate) fn visit(&mut self, depth: usize) -> Outcome<()> {
        self.run.visit(depth)
    }

    /// Pays for reading all of a value, which is then known not to hold itself.
    pub(crate) fn weigh(&mut self, value: &Value) -> Outcome<()> {
        self.run.weigh(value, 0).map(drop)
    }

    pub(crate) fn record_miss(&mut self, wanted: &Text) {
        self.run.misses.insert(wanted.clone());
    }

    /// What to give in the place of a result that differs from run to run; `None` if the real one is wanted.
    pub(crate) fn varying(&mut self) -> Outcome<Option<Value>> {
        if self.run.has_real_randomness {
            return Ok(None);
        }
        self.derived(Origin::VARIES).map(Some)
    }

    /// A stand-in for the result of this call.
    pub(super) fn derived(&mut self, mut origin: Origin) -> Outcome<Value> {
        let mut identity = self.name.as_bytes().to_vec();
        for argument in self.arguments {
            self.run.weigh(argument, 0)?;
            identity.push(0);
            print::write(&mut identity, argument);
        }
        origin = origin.and(self.run.marks.origin_of(&identity));
        let decoded = self.any(0).as_text().filter(|_| self.name == "b64enc").cloned();
        self.spend(16 * ITEM)?;
        Ok(self.run.marks.add(&identity, Mark { origin, written: None, decoded }).into())
    }

    /// The result of a function, or a stand-in for it.
    pub(super) fn apply(&mut self, function: &Function) -> Outcome<Value> {
        if !function.arity.contains(&self.arguments.len()) {
            let (least, count) = (function.arity.start(), self.arguments.len());
            return Err(Fault::refusal(format!("wrong number of arguments: it takes {least}, and is given {count}")));
        }
        let mut marks = 0;
        if function.kind == Kind::Reads {
            for argument in self.arguments {
                marks += self.run.weigh(argument, 0)?;
            }
        }
        if marks > 0
            && self.name == "b64dec"
            && let Some(decoded) = self.run.marks.whole(self.any(0)).and_then(|mark| mark.decoded.clone())
        {
            return Ok(decoded.into());
        }
        let result = match (function.run)(self) {
            Err(fault) if fault.cause() == Cause::Argument => return self.despite(fault),
            result => result?,
        };
        self.spend(match &result {
            Value::Text(text) if function.kind == Kind::Reads => text.len(),
            Value::List(list) if function.kind == Kind::Reads => list.len() * ITEM,
            _ => 0,
        })?;
        if marks == 0 { Ok(result) } else { self.follow_marks(result, marks) }
    }

    fn origin_of_texts(&self) -> Origin {
        let texts = self.arguments.iter().filter_map(Value::as_text);
        texts.fold(Origin::NONE, |origin, text| origin.and(self.run.marks.origin_of(text)))
    }

    /// A function that fails on a stand-in may well take the true value.
    fn despite(&mut self, fault: Fault) -> Outcome<Value> {
        match self.origin_of_texts() {
            Origin::NONE => Err(fault),
            origin => self.derived(Origin { unknown: origin.hides_value(), ..origin }),
        }
    }

    fn follow_marks(&mut self, result: Value, marks: usize) -> Outcome<Value> {
        let whole = self.arguments.iter().find_map(|argument| self.run.marks.whole(argument)).map(|mark| mark.origin);
        match &result {
            Value::Bool(_) => {
                // A secret is known to be a text, and not to be empty.
                let asks_for_emptiness = self.arguments.iter().any(|argument| !argument.is_true());
                let is_open = |origin: Origin| origin.unknown || (origin.secret && !asks_for_emptiness);
                self.run.has_guessed |= whole.is_some_and(is_open);
                self.run.has_looked |= self.origin_of_texts().hides_value() && !asks_for_emptiness;
                Ok(result)
            }
            // A document keeps its shape around a stand-in, even if a comment takes one along.
            Value::List(_) | Value::Map(_) if whole.is_none() && self.name.to_lowercase().contains("from") => {
                Ok(result)
            }
            // The true value may have other parts than the stand-in has.
            Value::List(_) | Value::Map(_) if whole.is_none() && self.run.weigh(&result, 0)? >= marks => {
                self.run.has_looked |= self.origin_of_texts().hides_value();
                Ok(result)
            }
            Value::Text(_) if self.run.weigh(&result, 0)? >= marks => Ok(result),
            Value::Text(_) => self.derived(Origin::NONE),
            _ => {
                let is_hidden = self.origin_of_texts().hides_value();
                self.derived(Origin { unknown: is_hidden, ..Origin::NONE })
            }
        }
    }
}

impl Run {
    pub(super) fn visit(&mut self, depth: usize) -> Outcome<()> {
        if depth > MAX_DEPTH {
            let message = format!("a value is nested deeper than the limit of {MAX_DEPTH} levels, or holds itself");
            return Err(Fault::new(Cause::Limit, message));
        }
        self.spend(ITEM)
    }

    /// Pays for reading all of a value, and counts its stand-ins.
    pub(super) fn weigh(&mut self, value: &Value, depth: usize) -> Outcome<usize> {
        self.visit(depth)?;
        let mut marks = 0;
        match value {
            Value::Text(text) | Value::Bytes(text) => {
                self.spend(text.len() / if depth == 0 { 8 } else { 1 })?;
                marks = self.marks.find(text).count();
            }
            Value::List(list) => {
                for item in list.iter() {
                    marks += self.weigh(item, depth + 1)?;
                }
            }
            Value::Map(map) => {
                for (key, item) in map.entries().iter() {
                    self.spend(key.len() + 2 * depth)?;
                    marks += self.marks.find(key).count() + self.weigh(item, depth + 1)?;
                }
            }
            Value::Object(object) => self.spend(4 * ITEM + object.text().len())?,
            _ => {}
        }
        Ok(marks)
    }
}
