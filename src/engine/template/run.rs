//! Runs templates.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::call::{Function, ITEM, Kind};
use super::marks::{Marks, Origin};
use super::syntax::{Block, Body, Command, Operand, Pipeline, Statement};
use super::{Call, Cause, Dialect, Fault, Outcome, Parsed, Text, Value, functions, print};

/// What one render may spend in all. A byte that is written costs 1, and a step [`STEP`].
const BUDGET: usize = 384 << 20;
const STEP: usize = 24;
/// How deep templates may call each other.
const MAX_CALLS: usize = 2000;
/// How deep their blocks may nest in all, which bounds the stack.
const MAX_NESTING: usize = 40_000;
const NO_VALUE: &[u8] = b"<no value>";

/// Templates by name, each with the name of its file.
#[derive(Default)]
pub(crate) struct Templates(HashMap<Text, (Arc<Body>, Text)>);

impl Templates {
    /// What is added later replaces what was there.
    pub(crate) fn add(&mut self, file: &Text, parsed: &Parsed) {
        self.define(file, parsed);
        self.0.insert(file.clone(), (parsed.body.clone(), file.clone()));
    }

    fn define(&mut self, file: &Text, parsed: &Parsed) {
        for (name, body) in &parsed.defines {
            if !(body.is_blank && self.0.contains_key(name)) {
                self.0.insert(name.clone(), (body.clone(), file.clone()));
            }
        }
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Arc<Body>> {
        self.0.get(name).map(|(body, _)| body)
    }
}

/// One render, over any number of files.
pub(crate) struct Run {
    dialect: Dialect,
    /// Those of the files, then those of each `tpl` that is under way and has any.
    templates: Vec<Templates>,
    parsed: HashMap<Text, Rc<Parsed>>,
    pub(super) caches: functions::Caches,
    pub(crate) marks: Marks,
    pub(crate) has_real_randomness: bool,
    /// It has chosen a branch by a stand-in.
    pub(crate) has_guessed: bool,
    /// It has tested a text with a stand-in in it.
    pub(crate) has_looked: bool,
    /// What its methods have looked for, and not found.
    pub(crate) misses: BTreeSet<Text>,
    /// What the function `inputs` gives.
    pub(crate) inputs: Value,
    spent: usize,
    calls: usize,
    nesting: usize,
}

enum Flow {
    Next,
    Break,
    Continue,
}

impl Run {
    pub(crate) fn new(dialect: Dialect, templates: Templates, marks: Marks) -> Self {
        Self {
            dialect,
            templates: vec![templates],
            parsed: HashMap::default(),
            caches: functions::Caches::default(),
            marks,
            has_real_randomness: false,
            has_guessed: false,
            has_looked: false,
            misses: BTreeSet::new(),
            inputs: Value::Missing,
            spent: 0,
            calls: 0,
            nesting: 0,
        }
    }

    /// The output of a file.
    pub(crate) fn file(&mut self, name: &[u8], data: Value) -> Outcome<Vec<u8>> {
        self.include(name, data).map(without_no_value)
    }

    pub(crate) fn include(&mut self, name: &[u8], data: Value) -> Outcome<Vec<u8>> {
        let mut out = Vec::new();
        self.template(name, data, &mut out).map(|()| out)
    }

    /// Runs text as a template. What it defines is gone afterwards.
    pub(super) fn tpl(&mut self, text: &Text, data: Value) -> Outcome<Vec<u8>> {
        let mut out = Vec::new();
        if !text.contains_str(self.dialect.delimiters[0]) {
            return self.write(&mut out, text).map(|()| without_no_value(out));
        }
        let parsed = match self.parsed.get(text) {
            Some(parsed) => parsed.clone(),
            None => {
                self.spend(2 * text.len())?;
                let parsed = Rc::new(Parsed::new(&text.to_str(), self.dialect).map_err(Fault::in_tpl)?);
                self.spend(parsed.cost)?;
                self.parsed.entry(text.clone()).or_insert(parsed).clone()
            }
        };
        let outer = self.templates.len();
        if !parsed.defines.is_empty() {
            let mut own = Templates::default();
            own.define(&"(tpl)".into(), &parsed);
            own.0.retain(|name, (body, _)| !body.is_blank || self.templates.iter().all(|set| set.get(name).is_none()));
            self.spend(own.0.len() * ITEM * outer)?;
            self.templates.push(own);
        }
        let result = self.body(&parsed.body, data, &mut out);
        self.templates.truncate(outer);
        result.map_err(Fault::in_tpl).map(|()| without_no_value(out))
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Outcome<()> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent <= BUDGET {
            return Ok(());
        }
        let (steps, size) = (BUDGET / STEP / 1_000_000, BUDGET >> 20);
        Err(Fault::new(Cause::Limit, format!("it is past the limit of {steps} million steps, or of {size} MiB in all")))
    }

    fn write(&mut self, out: &mut Vec<u8>, text: &[u8]) -> Outcome<()> {
        // A buffer that grows is there twice for a moment.
        self.spend(2 * text.len()).map(|()| out.extend_from_slice(text))
    }

    fn template(&mut self, name: &[u8], data: Value, out: &mut Vec<u8>) -> Outcome<()> {
        self.spend(name.len() / 8 * self.templates.len())?;
        let found = self.templates.iter().rev().find_map(|templates| templates.0.get(name)).cloned();
        let (body, file) = found.ok_or_else(|| {
            self.has_looked |= self.marks.origin_of(name).hides_value();
            Fault::refusal(format!("there is no template \"{}\"", name.as_bstr()))
        })?;
        self.body(&body, data, out).map_err(|fault| fault.in_file(&file))
    }

    fn body(&mut self, body: &Body, data: Value, out: &mut Vec<u8>) -> Outcome<()> {
        if self.calls == MAX_CALLS || self.nesting > MAX_NESTING {
            let message = format!("templates include each other deeper than the limit of {MAX_CALLS} levels");
            return Err(Fault::new(Cause::Limit, message));
        }
        self.spend(STEP + body.slots * ITEM / 2 + self.templates.len())?;
        (self.calls, self.nesting) = (self.calls + 1, self.nesting + body.depth);
        let mut frame = Frame { variables: vec![Value::Missing; body.slots], run: self };
        frame.variables[0] = data.clone();
        let room = (512 + 4 * body.depth) << 10;
        let result = stacker::maybe_grow(room, 8 << 20, || frame.statements(&body.statements, &data, out));
        (self.calls, self.nesting) = (self.calls - 1, self.nesting - body.depth);
        result.map(drop)
    }

    pub(super) fn is_true(&mut self, value: &Value) -> bool {
        self.has_guessed |= self.marks.whole(value).is_some_and(|mark| mark.origin.unknown);
        value.is_true()
    }

    /// A field, a key, or the result of a method.
    fn member(&mut self, receiver: &Value, name: &Text, arguments: &[Value]) -> Outcome<Value> {
        let methods = match receiver {
            Value::Map(map) => map.go_type().methods,
            Value::List(list) => list.go_type().methods,
            _ => &[],
        };
        if let Some((name, method)) = methods.iter().find(|(known, _)| known.as_bytes() == &**name) {
            return method(receiver, &mut Call::new(self, name, arguments)).map_err(|fault| fault.within(name));
        }
        let lacking = |what: &str| Fault::refusal(format!("cannot take `.{name}` of {what}"));
        match receiver {
            Value::Map(_) if !arguments.is_empty() => {
                Err(Fault::refusal(format!("`.{name}` is no method, but is given arguments")))
            }
            Value::Map(map) => match self.spend(name.len() / 8).map(|()| map.get(&**name))? {
                Some(value) => Ok(value),
                None if self.dialect.has_strict_keys => Err(Fault::refusal(format!("the map has no key \"{name}\""))),
                None => Ok(map.zero()),
            },
            Value::Missing if !self.dialect.has_strict_keys => Ok(Value::Missing),
            Value::Missing | Value::Nil => Err(lacking("a value that is not set")),
            Value::Object(object) => {
                let name = name.to_str();
                let found = object.member(&name, &mut Call::new(self, &name, arguments));
                found.unwrap_or_else(|| Err(lacking(&format!("a {}", object.type_name()))))
            }
            _ if self.marks.whole(receiver).is_some_and(|mark| mark.origin.unknown || mark.origin.varies) => {
                let arguments = [std::slice::from_ref(receiver), arguments].concat();
                Call::new(self, &name.to_str(), &arguments).derived(Origin::NONE)
            }
            other => Err(lacking(&format!("a {}", other.type_name()))),
        }
    }
}

/// Helm cuts this from the output of files and of `tpl`, though not of `include`.
fn without_no_value(out: Vec<u8>) -> Vec<u8> {
    if out.contains_str(NO_VALUE) { out.replace(NO_VALUE, "") } else { out }
}

/// One template that is being run.
struct Frame<'r> {
    run: &'r mut Run,
    variables: Vec<Value>,
}

impl Frame<'_> {
    fn statements(&mut self, statements: &[Statement], dot: &Value, out: &mut Vec<u8>) -> Outcome<Flow> {
        for statement in statements {
            let flow = match statement {
                Statement::Text(text) => self.run.write(out, text).map(|()| Flow::Next)?,
                Statement::Action(pipeline) => {
                    let value = self.pipeline(pipeline, dot)?;
                    if pipeline.slots.is_empty() {
                        self.print(&value, out).map_err(|fault| fault.at_line(pipeline.line))?;
                    }
                    Flow::Next
                }
                Statement::If(block) | Statement::With(block) => {
                    let value = self.pipeline(&block.pipeline, dot)?;
                    let inner = if matches!(statement, Statement::With(_)) { &value } else { dot };
                    match self.run.is_true(&value) {
                        true => self.statements(&block.then, inner, out)?,
                        false => self.statements(&block.otherwise, dot, out)?,
                    }
                }
                Statement::Range(block) => {
                    self.range(block, dot, out).map_err(|fault| fault.at_line(block.pipeline.line))?
                }
                Statement::Template { line, name, argument } => {
                    let data = argument.as_ref().map_or(Ok(Value::Missing), |argument| self.pipeline(argument, dot))?;
                    self.run.template(name, data, out).map_err(|fault| fault.at_line(*line))?;
                    Flow::Next
                }
                Statement::Break => Flow::Break,
                Statement::Continue => Flow::Continue,
            };
            if !matches!(flow, Flow::Next) {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, value: &Value, out: &mut Vec<u8>) -> Outcome<()> {
        match value {
            Value::Text(text) => self.run.write(out, text),
            Value::Missing => self.run.write(out, NO_VALUE),
            _ => self.run.weigh(value, 1).map(|_| print::write(out, value)),
        }
    }

    fn range(&mut self, block: &Block, dot: &Value, out: &mut Vec<u8>) -> Outcome<Flow> {
        let (subject, slots) = (self.pipeline(&block.pipeline, dot)?, &block.pipeline.slots[..]);
        let numbered = |(position, item): (usize, Value)| (Value::Int(position as i64), item);
        let items: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::List(list) => Box::new(list.iter().cloned().enumerate().map(numbered)),
            Value::Bytes(bytes) => {
                Box::new(bytes.iter().map(|&byte| Value::Int(byte.into())).enumerate().map(numbered))
            }
            Value::Map(map) => {
                self.run.spend(map.entries().len() * ITEM)?;
                Box::new(map.snapshot().into_iter().map(|(key, item)| (key.into(), item)))
            }
            Value::Int(count) if slots.len() < 2 => Box::new((0..*count).map(|at| (Value::Nil, Value::Int(at)))),
            Value::Int64(count) if slots.len() < 2 => Box::new((0..*count).map(|at| (Value::Nil, Value::Int64(at)))),
            Value::Missing => Box::new(std::iter::empty()),
            _ if self.run.marks.whole(&subject).is_some_and(|mark| mark.origin.unknown || mark.origin.varies) => {
                self.run.has_guessed = true;
                Box::new(std::iter::empty())
            }
            other => return Err(Fault::refusal(format!("`range` cannot go through a {}", other.type_name()))),
        };
        let mut is_empty = true;
        for (key, item) in items {
            is_empty = false;
            self.run.spend(STEP)?;
            for (&slot, value) in slots.iter().rev().zip([item.clone(), key]) {
                self.variables[slot] = value;
            }
            if matches!(self.statements(&block.then, &item, out)?, Flow::Break) {
                break;
            }
        }
        // Go lets this loop catch a `break` in its `else`, though not a `continue`.
        let flow = if is_empty { self.statements(&block.otherwise, dot, out)? } else { Flow::Next };
        Ok(if matches!(flow, Flow::Continue) { flow } else { Flow::Next })
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Outcome<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            let value = self.command(command, dot, piped).map_err(|fault| fault.at_line(pipeline.line))?;
            piped = Some(value.piped());
        }
        if let Some(name) = &pipeline.undeclared {
            return Err(Fault::refusal(format!("undefined variable \"{name}\"")).at_line(pipeline.line));
        }
        let value = piped.unwrap_or(Value::Missing);
        pipeline.slots.iter().for_each(|&slot| self.variables[slot] = value.clone());
        Ok(value)
    }

    fn command(&mut self, command: &Command, dot: &Value, piped: Option<Value>) -> Outcome<Value> {
        self.run.spend(STEP)?;
        match &command.head {
            Operand::Function(function) => self.function(function, &command.arguments, dot, piped),
            Operand::Nil => Err(Fault::refusal("nil is not a command")),
            head if command.arguments.is_empty() && piped.is_none() => self.operand(head, dot),
            Operand::Members(base, names) => {
                let (last, before) = names.split_last().expect("a chain has a member");
                let receiver = self.members(base, before, dot)?;
                let arguments = self.arguments(&command.arguments, dot, piped)?;
                self.run.member(&receiver, last, &arguments)
            }
            _ => Err(Fault::refusal("arguments are given to something that is no function")),
        }
    }

    fn function(
        &mut self,
        function: &Function,
        given: &[Operand],
        dot: &Value,
        piped: Option<Value>,
    ) -> Outcome<Value> {
        if let Kind::StopsAt(truth) = function.kind
            && (piped.is_some() || !given.is_empty())
        {
            let mut value = Value::Missing;
            for operand in given {
                value = self.operand(operand, dot)?;
                if self.run.is_true(&value) == truth {
                    return Ok(value);
                }
            }
            return Ok(piped.unwrap_or(value));
        }
        let arguments = self.arguments(given, dot, piped)?;
        let mut call = Call::new(self.run, function.name, &arguments);
        call.written = given;
        call.apply(function).map_err(|fault| {
            // These say themselves what is wrong.
            let is_plain = matches!(function.name, "include" | "tpl" | "fail" | "required");
            if is_plain { fault } else { fault.within(&format!("`{}`", function.name)) }
        })
    }

    fn arguments(&mut self, given: &[Operand], dot: &Value, piped: Option<Value>) -> Outcome<Vec<Value>> {
        self.run.spend(given.len() * ITEM)?;
        let mut arguments = Vec::with_capacity(given.len() + 1);
        for operand in given {
            arguments.push(self.operand(operand, dot)?);
        }
        arguments.extend(piped);
        Ok(arguments)
    }

    fn operand(&mut self, operand: &Operand, dot: &Value) -> Outcome<Value> {
        Ok(match operand {
            Operand::Dot => dot.clone(),
            Operand::Nil => Value::Missing,
            Operand::Bool(flag) => Value::Bool(*flag),
            Operand::Int(number) => Value::Int(*number),
            Operand::Float(number) => Value::Float(*number),
            Operand::Text(text) => Value::Text(text.clone()),
            Operand::Variable(slot) => self.variables[*slot].clone(),
            Operand::Function(function) => self.function(function, &[], dot, None)?,
            Operand::Pipeline(pipeline) => self.pipeline(pipeline, dot)?,
            Operand::Members(base, names) => self.members(base, names, dot)?,
        })
    }

    fn members(&mut self, base: &Operand, names: &[Text], dot: &Value) -> Outcome<Value> {
        self.run.spend(names.len() * 4)?;
        let mut value = self.operand(base, dot)?;
        for (position, name) in names.iter().enumerate() {
            value = self.run.member(&value, name, &[]).map_err(|fault| match &names[..position] {
                [] => fault,
                before => {
                    fault.within(&format!("`{}`", before.iter().map(|name| format!(".{name}")).collect::<String>()))
                }
            })?;
        }
        Ok(value)
    }
}
