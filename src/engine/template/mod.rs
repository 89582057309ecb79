//! Go's `text/template`, with the functions of sprig and Helm.
//!
//! A template never has to see a secret, a value that gen does not know, or a random one. Each has a stand-in, which
//! [`marks`] follows into the output.

mod call;
mod fault;
mod functions;
mod literals;
pub(crate) mod marks;
mod parse;
mod print;
mod run;
mod scan;
pub(crate) mod syntax;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use self::call::Call;
pub(crate) use self::fault::{Cause, Fault, Outcome};
pub(crate) use self::functions::{from_node, to_json, to_yaml};
pub(crate) use self::run::{Run, Templates};
pub(crate) use self::syntax::{Dialect, Parsed};
pub(crate) use self::value::{GoType, List, Map, Object, Text, Value, types};
