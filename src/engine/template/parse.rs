//! Text to a tree. It takes what Go takes, and refuses what Go refuses.

use std::sync::Arc;

use foldhash::HashSet;

use super::call::Function;
use super::scan::Scanner;
use super::syntax::{Block, Body, Command, Operand, Pipeline, Statement};
use super::{Cause, Dialect, Fault, Outcome, Parsed, Text};

/// How deep blocks and parentheses may nest. Each `else if` counts as one. Any walk over a tree may recurse this far.
const MAX_DEPTH: usize = 300;
/// About the most memory that one tree may take.
const MAX_COST: usize = 192 << 20;

impl Parsed {
    pub(crate) fn new(text: &str, dialect: Dialect) -> Outcome<Self> {
        let scanner = Scanner::new(text, dialect.delimiters);
        let (defines, filled, scope) = Default::default();
        let mut parser = Parser { scanner, function: dialect.function, defines, filled, scope, depth: 0, cost: 0 };
        let body = parser.body(Closer::Text)?;
        Ok(Self { body, defines: parser.defines, cost: parser.cost })
    }
}

struct Parser<'t> {
    scanner: Scanner<'t>,
    function: fn(&str) -> Option<&'static Function>,
    defines: Vec<(Text, Arc<Body>)>,
    /// The names of those that are not blank.
    filled: HashSet<Text>,
    scope: Scope<'t>,
    depth: usize,
    cost: usize,
}

/// What belongs to one template.
#[derive(Default)]
struct Scope<'t> {
    /// One without a slot may be named, but does not exist when the template runs.
    variables: Vec<(&'t str, Option<usize>)>,
    slots: usize,
    loops: usize,
    deepest: usize,
}

/// What ends a list of statements.
#[derive(Clone, Copy, PartialEq)]
enum Closer {
    Text,
    End,
    Else,
}

impl<'t> Parser<'t> {
    fn spend(&mut self, cost: usize) -> Outcome<()> {
        self.cost += cost;
        if self.cost <= MAX_COST {
            return Ok(());
        }
        let message = format!("the template is past the limit of {} MiB when it is parsed", MAX_COST >> 20);
        Err(Fault::new(Cause::Limit, message).at_line(self.scanner.line))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_DEPTH {
            let message = format!("blocks and parentheses nest deeper than the limit of {MAX_DEPTH} levels");
            return Err(Fault::new(Cause::Limit, message).at_line(self.scanner.line));
        }
        self.depth += 1;
        self.scope.deepest = self.scope.deepest.max(self.depth);
        let result = stacker::maybe_grow(64 << 10, 1 << 20, || parse(self));
        self.depth -= 1;
        result
    }

    fn body(&mut self, end: Closer) -> Outcome<Arc<Body>> {
        let fresh = Scope { variables: vec![("", Some(0))], slots: 1, loops: 0, deepest: 0 };
        let outer = std::mem::replace(&mut self.scope, fresh);
        let statements = self.statements(&[end], self.scanner.line)?.0;
        let Scope { slots, deepest, .. } = std::mem::replace(&mut self.scope, outer);
        let is_blank =
            statements.iter().all(|it| matches!(it, Statement::Text(text) if text.to_str().trim().is_empty()));
        Ok(Arc::new(Body { statements, slots, depth: deepest, is_blank }))
    }

    /// `start` is the line of the action that they belong to.
    fn statements(&mut self, ends: &[Closer], start: usize) -> Outcome<(Vec<Statement>, Closer)> {
        let mut statements = Vec::new();
        let end = loop {
            self.spend(3 * size_of::<Statement>())?;
            let (text, has_action) = self.scanner.text()?;
            statements.extend((!text.is_empty()).then(|| Statement::Text(text.into())));
            if !has_action {
                if self.scanner.rest.is_empty() {
                    break Closer::Text;
                }
                continue;
            }
            let keywords = ["end", "if", "else", "with", "range", "define", "template", "block", "break", "continue"];
            statements.push(match self.scanner.keyword(&keywords) {
                None => Statement::Action(self.action(false)?),
                Some("end") => break self.scanner.close().map(|()| Closer::End)?,
                Some("else") => break Closer::Else,
                Some("define") if self.depth > 0 => return Err(self.scanner.invalid("`define` inside a block")),
                Some("define") => {
                    let name = self.name()?;
                    self.scanner.close().and_then(|()| self.define(name))?;
                    continue;
                }
                Some(word @ ("template" | "block")) => self.call(word == "block")?,
                Some(word @ ("break" | "continue")) if self.scope.loops == 0 => {
                    return Err(self.scanner.invalid(format!("`{word}` outside a `range`")));
                }
                Some("break") => self.scanner.close().map(|()| Statement::Break)?,
                Some("continue") => self.scanner.close().map(|()| Statement::Continue)?,
                Some(word) => self.nested(|parser| parser.block(word))?,
            });
        };
        statements.shrink_to_fit();
        match end {
            _ if ends.contains(&end) => Ok((statements, end)),
            Closer::Text => Err(Fault::new(Cause::Syntax, "the block that starts here has no `end`").at_line(start)),
            Closer::End => Err(self.scanner.invalid("unexpected `end`")),
            Closer::Else => Err(self.scanner.invalid("unexpected `else`")),
        }
    }

    fn name(&mut self) -> Outcome<Text> {
        self.scanner.space();
        match self.scanner.constant()? {
            Some(Operand::Text(name)) => Ok(name),
            _ => Err(self.scanner.invalid("the name of a template must be a quoted string")),
        }
    }

    fn define(&mut self, name: Text) -> Outcome<()> {
        let start = self.scanner;
        let body = self.nested(|parser| parser.body(Closer::End))?;
        if !body.is_blank && !self.filled.insert(name.clone()) {
            return Err(start.invalid(format!("the template \"{name}\" is defined twice")));
        }
        self.defines.push((name, body));
        Ok(())
    }

    fn call(&mut self, defines: bool) -> Outcome<Statement> {
        let (line, name) = (self.scanner.line, self.name()?);
        self.scanner.space();
        let argument = (defines || !self.scanner.is_at_close()).then(|| self.pipeline(false)).transpose()?;
        self.scanner.close()?;
        if defines {
            self.define(name.clone())?;
        }
        Ok(Statement::Template { line, name, argument })
    }

    /// The rest of an `if`, a `with` or a `range`.
    fn block(&mut self, word: &str) -> Outcome<Statement> {
        let (outer, is_range) = (self.scope.variables.len(), word == "range");
        let pipeline = self.action(is_range)?;
        let inner = self.scope.variables.len();
        self.scope.loops += usize::from(is_range);
        let (then, end) = self.statements(&[Closer::End, Closer::Else], pipeline.line)?;
        self.scope.loops -= usize::from(is_range);
        self.scope.variables[inner..].iter_mut().for_each(|(_, slot)| *slot = None);
        let otherwise = match end {
            Closer::Else if !is_range && self.scanner.keyword(&[word]).is_some() => {
                vec![self.nested(|it| it.block(word))?]
            }
            Closer::Else => self.scanner.close().and_then(|()| self.statements(&[Closer::End], pipeline.line))?.0,
            _ => Vec::new(),
        };
        self.scope.variables.truncate(outer);
        let block = Block { pipeline, then, otherwise };
        Ok(match word {
            "if" => Statement::If(block),
            "with" => Statement::With(block),
            _ => Statement::Range(block),
        })
    }

    fn action(&mut self, is_range: bool) -> Outcome<Pipeline> {
        let pipeline = self.pipeline(is_range)?;
        self.scanner.close().map(|()| pipeline)
    }

    /// The variables before `:=` or `=`, and whether it is the second.
    fn targets(&mut self, is_range: bool) -> Outcome<(Vec<&'t str>, bool)> {
        let mut names = Vec::new();
        loop {
            self.scanner.space();
            let mut ahead = self.scanner;
            if !ahead.eat("$") {
                return Ok((names, false));
            }
            let name = ahead.word()?;
            ahead.space();
            let sign = [":=", "=", ","].into_iter().find(|sign| ahead.eat(sign));
            if sign == Some(",") && !(is_range && names.is_empty()) {
                return Err(ahead.invalid("too many variables are declared"));
            }
            if sign.is_some() {
                self.scanner = ahead;
                names.push(name);
            }
            if sign != Some(",") {
                return Ok((names, sign == Some("=")));
            }
        }
    }

    fn slot(&mut self, name: &str) -> Outcome<Option<usize>> {
        self.spend(self.scope.variables.len() * (1 + name.len() / 64))?;
        Ok(self.scope.variables.iter().rev().find_map(|(known, slot)| slot.filter(|_| *known == name)))
    }

    fn is_at_end(&mut self) -> bool {
        self.scanner.space();
        self.scanner.is_at_close() || self.scanner.rest.starts_with(')')
    }

    fn pipeline(&mut self, is_range: bool) -> Outcome<Pipeline> {
        let (names, assigns) = self.targets(is_range)?;
        self.scope.variables.extend(names.iter().map(|name| (*name, None)));
        let (line, mut commands) = (self.scanner.line, Vec::with_capacity(1));
        while !self.is_at_end() {
            let command = self.command()?;
            let is_callable = !matches!(
                command.head,
                Operand::Bool(_) | Operand::Dot | Operand::Nil | Operand::Int(_) | Operand::Float(_) | Operand::Text(_)
            );
            if !is_callable && !commands.is_empty() {
                return Err(self.scanner.invalid("a value is piped into something that is no function"));
            }
            commands.push(command);
        }
        if commands.is_empty() {
            return Err(self.scanner.invalid("a value is missing"));
        }
        let (mut slots, mut undeclared) = (Vec::new(), None);
        for name in names {
            let known = if assigns { self.slot(name)? } else { None };
            if assigns && known.is_none() {
                undeclared = Some(format!("${name}"));
            } else if !assigns {
                self.scope.variables.push((name, Some(self.scope.slots)));
                self.scope.slots += 1;
            }
            slots.push(known.unwrap_or(self.scope.slots - 1));
        }
        Ok(Pipeline { line, slots, is_assignment: assigns, undeclared, commands })
    }

    /// With the `|` after it.
    fn command(&mut self) -> Outcome<Command> {
        let mut command = Command { head: self.operand()?, arguments: Vec::new() };
        loop {
            let is_apart = self.scanner.space();
            if self.is_at_end() || self.scanner.eat("|") {
                return Ok(command);
            }
            if !is_apart {
                return Err(self.scanner.unexpected());
            }
            command.arguments.push(self.operand()?);
        }
    }

    fn operand(&mut self) -> Outcome<Operand> {
        self.spend(3 * size_of::<Command>())?;
        if let Some(constant) = self.scanner.constant()? {
            return Ok(constant);
        }
        let base = if self.scanner.is_at_member() {
            Operand::Dot
        } else if self.scanner.eat(".") {
            return Ok(Operand::Dot);
        } else if self.scanner.eat("$") {
            self.variable()?
        } else if self.scanner.eat("(") {
            let pipeline = self.nested(|parser| parser.pipeline(false))?;
            if !self.scanner.eat(")") {
                return Err(self.scanner.invalid("a `(` is not closed"));
            }
            Operand::Pipeline(Box::new(pipeline))
        } else if self.scanner.is_at_word() {
            match self.scanner.word()? {
                "nil" => return Ok(Operand::Nil),
                word @ ("true" | "false") => return Ok(Operand::Bool(word == "true")),
                name => Operand::Function(
                    (self.function)(name)
                        .ok_or_else(|| self.scanner.invalid(format!("function \"{name}\" not defined")))?,
                ),
            }
        } else {
            return Err(self.scanner.unexpected());
        };
        let mut names = Vec::new();
        while self.scanner.is_at_member() && self.scanner.eat(".") {
            self.spend(4 * size_of::<Text>())?;
            names.push(self.scanner.word()?.into());
        }
        Ok(if names.is_empty() { base } else { Operand::Members(Box::new(base), names) })
    }

    fn variable(&mut self) -> Outcome<Operand> {
        let (line, name) = (self.scanner.line, self.scanner.word()?);
        match self.slot(name)? {
            Some(slot) => Ok(Operand::Variable(slot)),
            None if self.scope.variables.iter().any(|(known, _)| *known == name) => {
                let (commands, undeclared) =
                    (vec![Command { head: Operand::Bool(false), arguments: Vec::new() }], format!("${name}"));
                Ok(Operand::Pipeline(Box::new(Pipeline {
                    line,
                    slots: Vec::new(),
                    is_assignment: false,
                    undeclared: Some(undeclared),
                    commands,
                })))
            }
            None => Err(self.scanner.invalid(format!("undefined variable \"${name}\""))),
        }
    }
}
