//! `targetPath`: one value put into the others by the rules of `helm --set`. No message here shows a value.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::Value as Json;

use crate::base::diag::{Error, Result};

const MAX_INDEX: usize = 65_536;
const MAX_STEPS: usize = 30;

#[derive(Clone)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

pub(super) struct Assignment {
    pub(super) path: Vec<Step>,
    pub(super) value: Json,
}

/// The text up to one of `stops` that is not escaped, and which one it was.
fn until(chars: &mut Peekable<Chars<'_>>, stops: &str) -> (String, Option<char>) {
    let mut text = String::new();
    while let Some(c) = chars.next() {
        match c {
            '\\' => text.extend(chars.next()),
            c if stops.contains(c) => return (text, Some(c)),
            c => text.push(c),
        }
    }
    (text, None)
}

fn typed(text: String, is_text: bool) -> Json {
    match text.to_lowercase().as_str() {
        _ if is_text => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Json::Null,
        number if number == "0" || !number.starts_with('0') => number.parse::<i64>().map_or(text.into(), Json::from),
        _ => text.into(),
    }
}

/// A path, and the `=` after it.
fn path(chars: &mut Peekable<Chars<'_>>) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while steps.len() < MAX_STEPS {
        let (key, mut stop) = until(chars, "=[.,");
        steps.push(Step::Key(Some(key).filter(|key| !key.is_empty())?));
        while stop == Some('[') && steps.len() < MAX_STEPS {
            steps.push(Step::Index(until(chars, "]").0.parse().ok().filter(|index| *index <= MAX_INDEX)?));
            stop = chars.next();
        }
        match stop? {
            '=' => return Some(steps),
            '.' => {}
            _ => return None,
        }
    }
    None
}

/// There are several if the value has a comma that is not escaped, and goes on with `KEY=VALUE`.
pub(super) fn parse(target: &str, value: &str, is_literal: bool) -> Result<Vec<Assignment>> {
    let wrong_path = || Error::new("`targetPath` is not a path that Helm can set").hint("write it like `a.b[0].c`");
    if is_literal {
        let path = path(&mut format!("{target}=").chars().peekable()).ok_or_else(wrong_path)?;
        return Ok(vec![Assignment { path, value: value.into() }]);
    }
    let is_text = ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote));
    let line = format!("{target}={}", if is_text { value.trim_matches(['"', '\'']) } else { value });
    let unfit = || {
        Error::new("the value for `targetPath` has a comma or a brace that Helm reads as syntax")
            .hint("put `\\` before it, or, with Flux 2.9 or later, set `literal: true`")
    };
    let (mut chars, mut assignments) = (line.chars().peekable(), Vec::new());
    while chars.peek().is_some() {
        let path = path(&mut chars).ok_or_else(|| if assignments.is_empty() { wrong_path() } else { unfit() })?;
        let value = if chars.next_if_eq(&'{').is_some() {
            let mut items = Vec::new();
            loop {
                let (item, stop) = until(&mut chars, ",}");
                items.push(typed(item, is_text));
                if stop.ok_or_else(unfit)? == '}' {
                    chars.next_if_eq(&',');
                    break items.into();
                }
            }
        } else {
            typed(until(&mut chars, ",").0, is_text)
        };
        assignments.push(Assignment { path, value });
    }
    Ok(assignments)
}

impl Assignment {
    pub(super) fn apply(&self, values: &mut Json) -> Result<()> {
        let mut place = values;
        for step in &self.path {
            if place.is_null() {
                *place =
                    if matches!(step, Step::Key(_)) { Json::Object(<_>::default()) } else { Json::Array(Vec::new()) };
            }
            place = match (step, place) {
                (Step::Key(key), Json::Object(entries)) => entries.entry(key).or_insert(Json::Null),
                (Step::Index(index), Json::Array(items)) => {
                    items.resize(items.len().max(index + 1), Json::Null);
                    &mut items[*index]
                }
                _ => {
                    return Err(Error::new("`targetPath` leads through a value of another type")
                        .hint("correct the path, or that value"));
                }
            };
        }
        place.clone_from(&self.value);
        Ok(())
    }
}
