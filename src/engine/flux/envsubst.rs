//! Flux's `${...}` expressions, which look like a shell's and differ from them.

use globset::GlobBuilder;

/// Expressions may nest this deep.
pub(super) const MAX_NESTING: usize = 32;

pub(super) enum Variable<'a> {
    Unset,
    Known(&'a str),
    /// Only the cluster can tell.
    Unknown,
    /// It comes from a Secret.
    Hidden,
}

pub(super) struct Expander<'a> {
    lookup: &'a dyn Fn(&str) -> Variable<'a>,
    /// The names that were used without a value and without a default.
    pub(super) unset: Vec<String>,
    /// For each [stand-in](stand_in) in the result: the expression as written, or `None` if its value is hidden.
    pub(super) unknown: Vec<Option<String>>,
    /// It has failed at the limit on nesting.
    pub(super) is_too_deep: bool,
}

/// Text in the place of a value that is not known. It is a plain string wherever it stands in YAML.
pub(super) fn stand_in(number: usize) -> String {
    format!("{STAND_IN}{number}x")
}

pub(super) const STAND_IN: &str = "xGenUnknown";

impl<'a> Expander<'a> {
    pub(super) fn new(lookup: &'a dyn Fn(&str) -> Variable<'a>) -> Self {
        Self { lookup, unset: Vec::new(), unknown: Vec::new(), is_too_deep: false }
    }

    /// `None` if an expression is malformed.
    pub(super) fn expand(&mut self, mut text: &str) -> Option<String> {
        let mut out = String::with_capacity(text.len());
        while let Some((before, after)) = text.split_once('$') {
            out.push_str(before);
            text = after;
            if let Some(inside) = after.strip_prefix('{') {
                text = inside;
                out += &self.expression(&mut text, 0)?;
            } else {
                out.push('$');
                text = after.strip_prefix('$').unwrap_or(text);
            }
        }
        Some(out + text)
    }

    /// Reads from behind `${` through the closing brace.
    fn expression(&mut self, rest: &mut &str, depth: usize) -> Option<String> {
        let start = *rest;
        let counts = take(rest, &["#"]).is_some();
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_')?);
        *rest = after;
        let operators =
            [":=", ":-", ":?", ":+", "=", ":", ",,", ",", "^^", "^", "##", "#", "%%", "%", "//", "/#", "/%", "/"];
        let operator = if counts { "" } else { take(rest, &operators).unwrap_or("") };
        let mut argument = |rest: &mut &str, ends: &[char]| self.argument(rest, ends, depth, operator.starts_with('/'));
        let (first, second) = match operator {
            "" | "," | ",," | "^" | "^^" => (String::new(), None),
            ":" => (
                argument(rest, &[':', '}'])?,
                take(rest, &[":"]).map_or(Some(None), |_| argument(rest, &['}']).map(Some))?,
            ),
            "/" | "//" | "/#" | "/%" => {
                (argument(rest, &['/'])?, take(rest, &["/"]).and_then(|_| argument(rest, &['}'])))
            }
            _ => (argument(rest, &['}'])?, None),
        };
        take(rest, &["}"]).filter(|_| !name.is_empty() && depth < MAX_NESTING)?;
        let has_default = matches!(operator, ":=" | ":-" | ":?" | ":+" | "=");
        let value = match (self.lookup)(name) {
            Variable::Known(value) => value,
            Variable::Unset => {
                self.unset.extend((!has_default).then(|| name.to_owned()));
                ""
            }
            variable => {
                let written = format!("${{{}", &start[..start.len() - rest.len()]);
                self.unknown.push(matches!(variable, Variable::Unknown).then_some(written));
                return Some(stand_in(self.unknown.len() - 1));
            }
        };
        Some(match value {
            _ if counts => value.len().to_string(),
            "" if has_default => first,
            _ => apply(operator, value, &first, second.as_deref()),
        })
    }

    fn argument(&mut self, rest: &mut &str, ends: &[char], depth: usize, escapes: bool) -> Option<String> {
        let mut out = String::new();
        while !rest.starts_with(ends) {
            if take(rest, &["${"]).is_some() {
                self.is_too_deep = depth + 1 >= MAX_NESTING;
                if self.is_too_deep {
                    return None;
                }
                out += &self.expression(rest, depth + 1)?;
            } else if let Some(escaped) = escapes.then(|| take(rest, &["\\/", "\\\\", "$$"])).flatten() {
                out.push_str(&escaped[1..]);
            } else {
                let c = rest.chars().next()?;
                out.push(c);
                *rest = &rest[c.len_utf8()..];
            }
        }
        Some(out)
    }
}

fn take(rest: &mut &str, choices: &[&'static str]) -> Option<&'static str> {
    let found = choices.iter().find(|choice| rest.starts_with(**choice))?;
    *rest = &rest[found.len()..];
    Some(found)
}

fn apply(operator: &str, value: &str, first: &str, second: Option<&str>) -> String {
    let (head, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let with = second.unwrap_or("");
    match operator {
        "," => head.to_lowercase() + tail,
        "^" => head.to_uppercase() + tail,
        ",," => value.to_lowercase(),
        "^^" => value.to_uppercase(),
        ":" => substring(value, first, second).unwrap_or_else(|| value.to_owned()),
        "/" => value.replacen(first, with, 1),
        "//" => value.replace(first, with),
        "/#" if !with.is_empty() => value.strip_prefix(first).map_or(value.to_owned(), |rest| [with, rest].concat()),
        "/%" if !with.is_empty() => value.strip_suffix(first).map_or(value.to_owned(), |rest| [rest, with].concat()),
        "#" | "##" | "%" | "%%" => trim(operator, value, first).to_owned(),
        _ => value.to_owned(),
    }
}

fn substring(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let start: isize = start.parse().ok()?;
    let start =
        if start < 0 { value.len().saturating_add_signed(start) } else { start.unsigned_abs().min(value.len()) };
    let length: usize = length.map_or(Some(value.len()), |length| length.parse().ok())?;
    Some(String::from_utf8_lossy(&value.as_bytes()[start..start.saturating_add(length).min(value.len())]).into_owned())
}

/// Removes the shortest or longest start or end that matches a pattern, in which `*` does not cross a slash.
fn trim<'a>(operator: &str, value: &'a str, pattern: &str) -> &'a str {
    let single_stars = pattern
        .split('*')
        .enumerate()
        .filter(|(index, part)| *index == 0 || !part.is_empty())
        .map(|(_, part)| part)
        .collect::<Vec<_>>()
        .join("*");
    let pattern = if pattern.ends_with('*') { single_stars + "*" } else { single_stars };
    let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build().map(|glob| glob.compile_matcher()) else {
        return value;
    };
    let cuts = value.char_indices().map(|(at, _)| at).chain([value.len()]).map(|at| value.split_at(at));
    let kept = cuts
        .map(|(start, end)| if operator.starts_with('#') { (start, end) } else { (end, start) })
        .filter(|(cut, _)| !cut.is_empty() && glob.is_match(cut));
    let kept = kept.map(|(_, kept)| kept);
    if operator.len() == 1 { kept.max_by_key(|kept| kept.len()) } else { kept.min_by_key(|kept| kept.len()) }
        .unwrap_or(value)
}
