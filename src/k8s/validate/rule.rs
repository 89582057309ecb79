//! The language in which rules beyond a schema are written, and its interpreter.
//!
//! A path is a field's keys joined by `.`, where `*` stands for every item or value. Where a rule takes several paths,
//! spaces separate them. Words are separated by `|`, and the empty word stands for an absent field.

use std::fmt;

use super::FaultKind;
use super::forms::Form;
use super::paths::{Field, field, is_blank};
pub(super) use super::paths::{amount, each, given, is_unknown, text};
use super::scalars::quantity;
use super::structure::Validator;
use crate::format::yaml::{Node, Tag};

type Paths = &'static str;
type Words = &'static str;
pub(super) type Rules = &'static [Rule];

/// As in Go, an empty string or list counts as absent, unless a rule says otherwise.
pub(super) enum Rule {
    /// Takes no `*`.
    Required(Paths),
    /// May be empty, but not absent. Takes one key.
    Present(&'static str),
    Forbidden(Paths),
    /// Forbidden, with its own problem and hint.
    Unwanted(Paths, &'static str, &'static str),
    /// May be absent, but not an empty string, list or mapping.
    NotEmpty(Paths),
    /// Each string has this form.
    Is(Paths, &'static Form),
    /// Each key of a mapping has this form.
    Keys(Paths, &'static Form),
    Among(Paths, Words),
    NotAmong(Paths, Words),
    /// For integers.
    Between(Paths, i64, i64),
    /// For integers and quantities.
    NotNegative(Paths),
    Positive(Paths),
    /// The first amount is at most the second. Takes no `*`.
    NotAbove(&'static str, &'static str),
    MaxItems(Paths, usize),
    /// No two of all the values are the same.
    Distinct(Paths),
    /// Also for empty values and mappings.
    Unique(Paths),
    ExactlyOne(Paths),
    AtMostOne(Paths),
    AtLeastOne(Paths),
    /// Rules for what is at these paths, if anything is.
    Inside(Paths, Rules),
    /// Rules for the value of a key that has dots in it.
    Key(&'static str, Rules),
    If(Condition, Rules),
    /// Rules that several types share.
    Also(Rules),
    /// What the server takes, although it is very likely a mistake.
    Warn(Rules),
    /// What Kubernetes refuses from the first to the last of these minor versions.
    Versions(u32, u32, Rules),
    Code(fn(&Node, &mut Validator<'_>)),
}

/// None holds for a value that gen cannot know.
pub(super) enum Condition {
    Equals(&'static str, Words),
    Differs(&'static str, Words),
    Set(&'static str),
    Unset(&'static str),
}

/// The conditions under which a rule applies, innermost first.
#[derive(Clone, Copy)]
struct Reasons<'a>(Option<(&'a Condition, &'a Reasons<'a>)>);

fn is_among(text: &str, words: Words) -> bool {
    words.split('|').any(|word| word == text)
}

/// Such as "`a`, `b` or `c`".
pub(super) fn listed<'a>(words: impl Iterator<Item = &'a str>, joiner: &str) -> String {
    let words: Vec<String> = words.filter(|word| !word.is_empty()).map(|word| format!("`{word}`")).collect();
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {joiner} {last}", others.join(", ")),
        _ => words.concat(),
    }
}

impl Condition {
    fn holds(&self, node: &Node) -> bool {
        match self {
            Self::Equals(path, words) => text(node, path).is_some_and(|text| is_among(text, words)),
            Self::Differs(path, words) => text(node, path).is_some_and(|text| !is_among(text, words)),
            Self::Set(path) => given(node, path).is_some(),
            Self::Unset(path) => matches!(field(node, path), Field::Absent(_)),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equals(path, words) => {
                let by_default = if is_among("", words) { ", or is not set" } else { "" };
                write!(f, "`{path}` is {}{by_default}", listed(words.split('|'), "or"))
            }
            Self::Differs(path, words) => write!(f, "`{path}` is not {}", listed(words.split('|'), "or")),
            Self::Set(path) => write!(f, "`{path}` is set"),
            Self::Unset(path) => write!(f, "`{path}` is not set"),
        }
    }
}

impl fmt::Display for Reasons<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            None => Ok(()),
            Some((condition, Reasons(None))) => write!(f, ", since {condition}"),
            Some((condition, outer)) => write!(f, "{outer} and {condition}"),
        }
    }
}

pub(super) fn apply(rules: Rules, node: &Node, validator: &mut Validator<'_>) {
    Reasons(None).apply(rules, node, validator);
}

/// Reports a field that is absent or empty.
pub(super) fn require(node: &Node, path: &str, validator: &mut Validator<'_>) {
    Reasons(None).require(node, path, validator);
}

/// Makes warnings of what `check` finds.
pub(super) fn softened(note: Option<&str>, validator: &mut Validator<'_>, check: impl FnOnce(&mut Validator<'_>)) {
    let before = validator.verdict.faults.len();
    check(validator);
    for mut fault in validator.verdict.faults.split_off(before) {
        fault.kind = FaultKind::Doubtful;
        fault.error = note.iter().fold(fault.error, |error, note| error.note(*note));
        validator.verdict.faults.push(fault);
    }
}

impl Reasons<'_> {
    /// A field gets one fault, however many rules it breaks.
    fn fault(self, at: &Node, below: &str, problem: &str, hint: &str, validator: &mut Validator<'_>) {
        let subject = validator.subject(below);
        let mut recent = validator.verdict.faults.iter().rev().take(16).filter(|it| it.kind != FaultKind::Doubtful);
        if !recent.any(|earlier| *earlier.error.span() == at.span && earlier.error.message().starts_with(&subject)) {
            validator.fault(&at.span, below, &format!("{problem}{self}"), hint);
        }
    }

    fn require(self, node: &Node, path: &str, validator: &mut Validator<'_>) {
        match field(node, path) {
            Field::Absent(at) if at.is_map() => self.fault(at, path, "is missing", "add it", validator),
            Field::Absent(at) => self.fault(at, path, "must not be empty", "give it a value", validator),
            _ => {}
        }
    }

    /// Reports each value at the paths that is wrong. `words` gives the problem and the hint.
    fn test(
        self,
        (node, paths): (&Node, Paths),
        validator: &mut Validator<'_>,
        is_wrong: impl Fn(&Node) -> bool,
        words: impl Fn(&Node) -> [String; 2],
    ) {
        each(node, paths, validator, &mut |value, validator| {
            if is_wrong(value) {
                let [problem, hint] = words(value);
                self.fault(value, "", &problem, &hint, validator);
            }
        });
    }

    fn apply(self, rules: Rules, node: &Node, validator: &mut Validator<'_>) {
        rules.iter().for_each(|rule| self.apply_one(rule, node, validator));
    }

    fn apply_one(self, rule: &Rule, node: &Node, v: &mut Validator<'_>) {
        let say = |problem: &str, hint: &str| [problem.to_owned(), hint.to_owned()];
        let has_tag = |value: &Node, tag| value.scalar().is_some_and(|scalar| scalar.tag == tag);
        match *rule {
            Rule::Required(paths) => paths.split(' ').for_each(|path| self.require(node, path, v)),
            Rule::Present(key) if node.get(key).is_none_or(Node::is_null) => self.require(node, key, v),
            Rule::Present(_) => {}
            Rule::Unwanted(paths, problem, hint) => {
                self.test((node, paths), v, |it| !is_blank(it), |_| say(problem, hint))
            }
            Rule::Forbidden(paths) => {
                self.test((node, paths), v, |it| !is_blank(it), |_| say("must not be set here", "remove it"))
            }
            Rule::NotEmpty(paths) => {
                let is_empty = |it: &Node| is_blank(it) || it.is_empty();
                self.test((node, paths), v, is_empty, |_| say("must not be empty", "give it a value, or remove it"))
            }
            Rule::Is(paths, form) => {
                let is_wrong = |it: &Node| has_tag(it, Tag::Str) && !is_blank(it) && !(form.test)(it.text());
                self.test((node, paths), v, is_wrong, |it| match it.text().contains("${") {
                    true => say(form.problem, "nothing substitutes its variable; see the Kustomization's `postBuild`"),
                    false => say(form.problem, form.hint),
                })
            }
            Rule::Keys(paths, form) => each(node, paths, v, &mut |map, v| {
                for entry in map.entries().iter().filter(|it| it.key.tag != Tag::Unknown && !(form.test)(&it.key.text))
                {
                    let problem = format!("has the key `{}`, which {}", entry.key.text, form.problem);
                    self.fault(&entry.value, "", &problem, form.hint, v);
                }
            }),
            Rule::Among(paths, words) => {
                let is_wrong = |it: &Node| !it.text().is_empty() && !is_among(it.text(), words);
                let hint = || format!("use {}", listed(words.split('|'), "or"));
                self.test((node, paths), v, is_wrong, |_| say("has a value that is not allowed", &hint()))
            }
            Rule::NotAmong(paths, words) => {
                let problem = || format!("must not be {}", listed(words.split('|'), "or"));
                self.test((node, paths), v, |it| is_among(it.text(), words), |_| say(&problem(), "change or remove it"))
            }
            Rule::Between(paths, least, most) => {
                let is_outside = |number: i64| !(least..=most).contains(&number);
                let is_wrong = |it: &Node| has_tag(it, Tag::Int) && it.text().parse().is_ok_and(is_outside);
                self.test((node, paths), v, is_wrong, |_| say("is out of range", &format!("use {least} to {most}")))
            }
            Rule::NotNegative(paths) => {
                let is_wrong = |it: &Node| it.text().starts_with('-') && quantity(it.text()).is_some_and(|n| n < 0.0);
                self.test((node, paths), v, is_wrong, |_| say("must not be negative", "use 0 or more"))
            }
            Rule::Positive(paths) => {
                let is_wrong = |it: &Node| quantity(it.text()).is_some_and(|number| number <= 0.0);
                self.test((node, paths), v, is_wrong, |_| say("must be above 0", "raise it"))
            }
            Rule::NotAbove(low, high) => {
                let is_wrong = |_: &Node| amount(node, low).zip(amount(node, high)).is_some_and(|(a, b)| a > b);
                let words = |_: &Node| [format!("is above `{high}`"), format!("lower it, or raise `{high}`")];
                self.test((node, low), v, is_wrong, words)
            }
            Rule::MaxItems(paths, most) => {
                let words = |_: &Node| say("has too many items", &format!("the most is {most}"));
                self.test((node, paths), v, |it| it.items().len() > most, words)
            }
            Rule::Distinct(paths) => {
                let mut seen = foldhash::HashSet::default();
                each(node, paths, v, &mut |value, v| {
                    if !value.text().is_empty() && !seen.insert(value.text()) {
                        self.fault(value, "", "repeats an earlier one", "change or remove one of the two", v);
                    }
                });
            }
            Rule::Unique(paths) => {
                let mut seen: Vec<&Node> = Vec::new();
                each(node, paths, v, &mut |value, v| {
                    if !value.has_unknown() && seen.iter().any(|earlier| earlier.same_data(value)) {
                        self.fault(value, "", "repeats an earlier one", "change or remove one of the two", v);
                    }
                    seen.push(value);
                });
            }
            Rule::ExactlyOne(paths) => self.apply_choice(paths, (true, true), node, v),
            Rule::AtMostOne(paths) => self.apply_choice(paths, (false, true), node, v),
            Rule::AtLeastOne(paths) => self.apply_choice(paths, (true, false), node, v),
            Rule::Inside(paths, rules) => each(node, paths, v, &mut |inner, v| self.apply(rules, inner, v)),
            Rule::Key(key, rules) => {
                if let Some(value) = node.get(key) {
                    v.inside(format_args!(".{key}"), |v| {
                        each(value, "", v, &mut |value, v| self.apply(rules, value, v))
                    });
                }
            }
            Rule::If(ref condition, rules) if condition.holds(node) => {
                Reasons(Some((condition, &self))).apply(rules, node, v)
            }
            Rule::If(..) => {}
            Rule::Also(rules) => self.apply(rules, node, v),
            Rule::Warn(rules) => softened(None, v, |v| self.apply(rules, node, v)),
            Rule::Versions(first, last, rules) => match v.kubernetes {
                Some(minor) if (first..=last).contains(&minor) => self.apply(rules, node, v),
                Some(_) => {}
                None => {
                    let note = "only some versions of Kubernetes refuse this; set `kubernetes` in gen.yaml";
                    softened(Some(note), v, |v| self.apply(rules, node, v))
                }
            },
            Rule::Code(check) => check(node, v),
        }
    }

    fn apply_choice(self, paths: Paths, (needs_one, only_one): (bool, bool), node: &Node, v: &mut Validator<'_>) {
        let mut set = paths.split(' ').filter_map(|path| Some((path, given(node, path)?)));
        match (set.next(), set.next()) {
            (Some((first, _)), Some((second, at))) if only_one => {
                self.fault(at, "", &format!("has both `{first}` and `{second}`"), "keep one of them", v)
            }
            (None, _) if needs_one && paths.split(' ').all(|path| matches!(field(node, path), Field::Absent(_))) => {
                self.fault(node, "", &format!("needs {}", listed(paths.split(' '), "or")), "add one", v)
            }
            _ => {}
        }
    }
}
