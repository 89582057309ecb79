//! YAML as the Go tools read and write it: nodes that remember their place, a parser, emitters, and edits that keep
//! a file's layout.

mod canonical;
mod decode;
mod edit;
mod emit;
mod go_rules;
mod json;
mod node;
mod order;
mod parse;
mod quote;
mod scalar;
mod size;
mod swallowed;
mod typed;

pub(crate) use canonical::{arrange_and_emit, normalize, print};
pub(crate) use decode::{Located, Strictness, decode};
pub(crate) use edit::Editor;
pub(crate) use emit::{Layout, emit};
pub(crate) use json::{escape_for_html, floating, from_json, go_json, to_json};
pub(crate) use node::{Entry, Node, Step, Value};
pub(crate) use order::{precedes as key_precedes, sort_by as sort_keys_by};
pub(crate) use parse::{MAX_DEPTH, parse, parse_as_kustomize, parse_one, parse_verbatim, require_whole_values};
pub(crate) use scalar::{Dialect, Scalar, Style, Tag, Typed};
pub(crate) use size::{require_few_pairs, require_small_json};
pub(crate) use typed::from_str;
