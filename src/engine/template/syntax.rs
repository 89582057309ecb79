//! A template's text as a tree that is ready to run: functions are looked up, and variables have slots.

use std::sync::Arc;

use super::call::Function;
use super::{Text, functions};

/// How a program has set up its templates.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) delimiters: [&'static str; 2],
    /// A key that a map lacks is an error.
    pub(crate) has_strict_keys: bool,
    pub(super) function: fn(&str) -> Option<&'static Function>,
}

impl Dialect {
    pub(crate) const HELM: Self = Self { delimiters: ["{{", "}}"], has_strict_keys: false, function: functions::find };
    pub(crate) const RESOURCE_SET: Self =
        Self { delimiters: ["<<", ">>"], has_strict_keys: true, function: functions::operator::find };
}

/// One file. It does not know its name, so that equal files can share it.
pub(crate) struct Parsed {
    pub(crate) body: Arc<Body>,
    pub(crate) defines: Vec<(Text, Arc<Body>)>,
    /// What it has cost to parse, in the units of a run's budget.
    pub(super) cost: usize,
}

pub(crate) struct Body {
    pub(crate) statements: Vec<Statement>,
    /// How many variables it has. The first is `$`.
    pub(crate) slots: usize,
    /// How deep its blocks and parentheses nest.
    pub(super) depth: usize,
    /// It has only white space, and so replaces no other template of its name.
    pub(super) is_blank: bool,
}

pub(crate) enum Statement {
    Text(Text),
    /// It prints its value, unless it sets a variable.
    Action(Pipeline),
    If(Block),
    With(Block),
    Range(Block),
    Template {
        line: usize,
        name: Text,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

pub(crate) struct Block {
    pub(crate) pipeline: Pipeline,
    pub(crate) then: Vec<Statement>,
    pub(crate) otherwise: Vec<Statement>,
}

pub(crate) struct Pipeline {
    pub(super) line: usize,
    /// The variables that it sets.
    pub(crate) slots: Vec<usize>,
    /// It sets them with `=`, and not with `:=`.
    pub(crate) is_assignment: bool,
    /// It names one that was never declared, which Go finds only when it gets there.
    pub(super) undeclared: Option<String>,
    pub(crate) commands: Vec<Command>,
}

pub(crate) struct Command {
    pub(crate) head: Operand,
    pub(crate) arguments: Vec<Operand>,
}

pub(crate) enum Operand {
    Dot,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    Variable(usize),
    Function(&'static Function),
    Pipeline(Box<Pipeline>),
    /// Fields, keys or methods, one after the other.
    Members(Box<Operand>, Vec<Text>),
}
