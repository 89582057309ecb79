//! sprig's regular expressions.

use std::rc::Rc;

use regex::{Captures, Match, Regex};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::unicode::{is_digit, is_letter};
use super::{Call, Function, ITEM, List, Outcome, Value, reads, types};
use crate::base::pattern::in_rust_syntax;

/// How many compiled expressions are kept. Each may hold megabytes.
const MAX_KEPT: usize = 48;

pub(super) static TABLE: &[Function] = &[
    reads("regexMatch", 2..=2, |call| {
        let text = call.text(1)?.to_str();
        Ok(compile(call)?.is_some_and(|compiled| compiled.regex.is_match(&text)).into())
    }),
    reads("mustRegexMatch", 2..=2, |call| Ok(valid(call)?.regex.is_match(&call.text(1)?.to_str()).into())),
    reads("regexFind mustRegexFind", 2..=2, |call| {
        Ok(valid(call)?.regex.find(&call.text(1)?.to_str()).map_or("", |found| found.as_str()).into())
    }),
    reads("regexFindAll mustRegexFindAll", 3..=3, |call| {
        let (compiled, text, mut all) = (valid(call)?, call.text(1)?.to_str(), Vec::new());
        for found in compiled.regex.find_iter(&text).take(call.int(2)? as usize) {
            compiled.pay(call, &text, found)?;
            all.push(found.as_str());
        }
        Ok(if all.is_empty() { Value::List(List::nil(&types::STRINGS)) } else { Value::strings(all) })
    }),
    reads("regexReplaceAll mustRegexReplaceAll", 3..=3, |call| replace(call, call.text(2)?.contains(&b'$'))),
    reads("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |call| replace(call, false)),
    reads("regexSplit mustRegexSplit", 3..=3, split),
    reads("regexQuoteMeta", 1..=1, |call| {
        let text = call.text(0)?;
        call.spend(text.len())?;
        let escaped =
            text.iter().flat_map(|byte| br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
        Ok(escaped.collect::<Vec<_>>().into())
    }),
];

pub(super) struct Compiled {
    regex: Regex,
    /// About how many states it has.
    states: usize,
    /// It may read to the end of the text for each match, as `.*b|a` does.
    reads_ahead: bool,
}

impl Compiled {
    fn pay(&self, call: &mut Call<'_>, text: &str, found: Match<'_>) -> Outcome<()> {
        call.spend(2 * ITEM + found.len() + if self.reads_ahead { (text.len() - found.end()) / 3 } else { 0 })
    }
}

/// `class` gives the states of one class.
fn states(part: &Hir, class: fn(usize) -> usize) -> usize {
    let inner = part.kind().subs().iter().fold(1, |sum: usize, inner| sum.saturating_add(states(inner, class)));
    match part.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(ranges)) => class(ranges.ranges().len()),
        HirKind::Repetition(repetition) => {
            inner.saturating_mul(repetition.max.unwrap_or(repetition.min).max(1) as usize)
        }
        _ => inner,
    }
}

/// The first argument, with one search in the second paid for. `None` if it is not valid.
fn compile(call: &mut Call<'_>) -> Outcome<Option<Rc<Compiled>>> {
    let (pattern, text) = (call.text(0)?, call.text(1)?);
    if !call.run.caches.regexes.contains_key(pattern) {
        let source = pattern.to_str();
        // Tables of Unicode are slow to build, and to fold.
        let tables = source.matches(['\\', '[']).count()
            * usize::from([r"\p", r"\P", "(?"].iter().any(|it| source.contains(it)));
        call.spend(12_000 + 400 * source.len() + 20_000 * tables)?;
        let mut compiled = None;
        if let Some(source) = in_rust_syntax(&source)
            && let Ok(parsed) = regex_syntax::parse(&source)
        {
            call.spend(states(&parsed, |ranges| 4 * ranges).saturating_mul(40))?;
            let has_choice = ["|", ")?", ")*", ")+", "){"].iter().any(|it| source.contains(it));
            let reads_ahead = has_choice && parsed.properties().maximum_len().is_none();
            let states = states(&parsed, |_| 1);
            compiled = Regex::new(&source).ok().map(|regex| Rc::new(Compiled { regex, states, reads_ahead }));
        }
        if call.run.caches.regexes.len() == MAX_KEPT {
            call.run.caches.regexes.clear();
        }
        call.run.caches.regexes.insert(pattern.clone(), compiled);
    }
    let compiled = call.run.caches.regexes[pattern].clone();
    call.spend(compiled.as_ref().map_or(1, |compiled| compiled.states + 1).saturating_mul(text.len() + 1))?;
    Ok(compiled)
}

fn valid(call: &mut Call<'_>) -> Outcome<Rc<Compiled>> {
    let pattern = call.text(0)?;
    compile(call)?.ok_or_else(|| format!("`{pattern}` is not a valid regular expression").into())
}

fn replace(call: &mut Call<'_>, expands: bool) -> Outcome<Value> {
    let (compiled, text, new) = (valid(call)?, call.text(1)?.to_str(), call.text(2)?.to_str());
    let (mut out, mut done) = (String::new(), 0);
    for found in compiled.regex.find_iter(&text) {
        compiled.pay(call, &text, found)?;
        call.spend(new.len())?;
        out.push_str(&text[done..found.start()]);
        match expands.then(|| compiled.regex.captures_at(&text, found.start())).flatten() {
            Some(groups) => expand(call, &mut out, &new, &groups)?,
            None => out.push_str(&new),
        }
        done = found.end();
    }
    Ok((out + &text[done..]).into())
}

/// Fills in `$1`, `$name` and `${name}`.
fn expand(call: &mut Call<'_>, out: &mut String, mut rest: &str, groups: &Captures<'_>) -> Outcome<()> {
    while let Some((before, after)) = rest.split_once('$') {
        out.push_str(before);
        let inside = after.strip_prefix('{');
        let start = inside.unwrap_or(after);
        let (name, end) =
            start.split_at(start.find(|c| !(is_letter(c) || is_digit(c) || c == '_')).unwrap_or(start.len()));
        match if inside.is_some() { end.strip_prefix('}') } else { Some(end) } {
            Some(end) if !name.is_empty() => {
                let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
                let group = number.map_or_else(|| groups.name(name), |number| groups.get(number));
                let group = group.map_or("", |group| group.as_str());
                call.spend(2 * group.len())?;
                out.push_str(group);
                rest = end;
            }
            _ => {
                out.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
    }
    out.push_str(rest);
    Ok(())
}

fn split(call: &mut Call<'_>) -> Outcome<Value> {
    let (compiled, text, limit) = (valid(call)?, call.text(1)?.to_str(), call.int(2)? as usize);
    if limit == 0 {
        return Ok(Value::List(List::nil(&types::STRINGS)));
    }
    if text.is_empty() && !call.text(0)?.is_empty() {
        return Ok(Value::strings([""]));
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in compiled.regex.find_iter(&text).take(limit) {
        compiled.pay(call, &text, found)?;
        if parts.len() == limit - 1 {
            break;
        }
        parts.extend((found.end() > 0).then(|| &text[start..found.start()]));
        (start, end) = (found.end(), found.start());
    }
    parts.extend((end != text.len()).then(|| &text[start..]));
    Ok(Value::strings(parts))
}
