//! Go's regular expressions, with which kustomize selects objects and sops selects files and keys.

use regex::Regex;

use crate::base::diag::{Error, Result};

/// Go repeats nothing more often.
const MAX_COUNT: u64 = 1000;

/// Compiles an unanchored expression in Go's syntax.
pub(crate) fn go_regex(pattern: &str) -> Result<Regex> {
    let compiled = in_rust_syntax(pattern).map(|source| Regex::new(&source).map_err(|fault| fault.to_string()));
    compiled.unwrap_or_else(|| Err("Go does not take this escape or repetition".to_owned())).map_err(|fault| {
        let cause = fault.lines().last().unwrap_or("").trim_start_matches("error: ");
        Error::new(format!("`{pattern}` is not a valid regular expression: {cause}"))
            .hint("write `.*` for any text, and put `\\` before a symbol that stands for itself")
    })
}

/// Escapes what Go takes literally and Rust does not: a brace that opens no count, as in `${NAME}`, and `[` in a class.
/// `None` for what only Rust would take.
pub(crate) fn in_rust_syntax(pattern: &str) -> Option<String> {
    let mut out = String::with_capacity(pattern.len());
    // Where the class that is open starts in `out`.
    let mut class: Option<usize> = None;
    let mut is_after_repetition = false;
    let mut rest = pattern;
    while let Some(c) = rest.chars().next() {
        // No name or count is long, and a search to the end for each would take quadratic time.
        let through = |end: &str| rest[..rest.floor_char_boundary(64)].find(end).map(|at| at + end.len());
        let length = match (c, class) {
            ('\\', _) => {
                rest = escape(&mut out, &rest[1..])?;
                is_after_repetition = false;
                continue;
            }
            ('[', Some(_)) => through(":]").filter(|_| rest.starts_with("[:")),
            ('&' | '~', Some(_)) => None,
            // Two dashes would subtract one class from another.
            ('-', Some(_)) if out.ends_with('-') && !out.ends_with("\\-") => None,
            ('{', None) => through("}").filter(|&end| count(&rest[1..end - 1]).is_some()),
            _ => Some(c.len_utf8()),
        };
        let (taken, after) = rest.split_at(length.unwrap_or(1));
        let repeats = class.is_none() && length.is_some() && matches!(c, '*' | '+' | '{');
        if repeats && (is_after_repetition || count(taken.trim_matches(['{', '}'])) > Some(MAX_COUNT)) {
            return None;
        }
        is_after_repetition = repeats || (c == '?' && class.is_none());
        class = match class {
            Some(start) if c == ']' && !matches!(&out[start..], "[" | "[^") => None,
            None if c == '[' => Some(out.len()),
            same => same,
        };
        out.extend(length.is_none().then_some('\\'));
        out.push_str(taken);
        rest = after;
    }
    Some(out)
}

/// Writes the escape that `text` starts with, after its `\`, and gives the rest. Go's classes are all ASCII.
fn escape<'t>(out: &mut String, text: &'t str) -> Option<&'t str> {
    let c = text.chars().next()?;
    let mut rest = &text[c.len_utf8()..];
    match c {
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        'w' => out.push_str("[0-9A-Z_a-z]"),
        'W' => out.push_str("[^0-9A-Z_a-z]"),
        's' => out.push_str(r"[\t\n\f\r ]"),
        'S' => out.push_str(r"[^\t\n\f\r ]"),
        'b' => out.push_str(r"(?-u:\b)"),
        'B' => out.push_str(r"(?-u:\B)"),
        '<' | '>' => out.push(c),
        'u' | 'U' => return None,
        'Q' => {
            let (literal, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(literal));
            rest = after;
        }
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let (name, after) = rest[1..].split_once('}')?;
            let start = match (c, name.starts_with('^')) {
                ('x', _) => r"\x{",
                ('p', false) | ('P', true) => r"\p{",
                _ => r"\P{",
            };
            out.extend([start, name.trim_start_matches('^'), "}"]);
            rest = after;
        }
        '0'..='7' => {
            let length = text.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            let code = u32::from_str_radix(&text[..length], 8).ok().filter(|_| length > 1 || c == '0')?;
            out.push_str(&format!("\\x{{{code:x}}}"));
            rest = &text[length..];
        }
        _ => out.extend(['\\', c]),
    }
    Some(rest)
}

/// The larger number of a count such as `2,5`.
fn count(text: &str) -> Option<u64> {
    let number = |digits: &str| {
        let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit()) && (digits == "0" || !digits.starts_with('0'));
        digits.parse::<u64>().ok().filter(|_| is_plain)
    };
    let (least, most) = text.split_once(',').unwrap_or((text, ""));
    Some(number(least)?.max(if most.is_empty() { 0 } else { number(most)? }))
}

/// An expression that must match a whole string. Most are plain names, which need no compiling.
#[derive(Clone)]
pub(crate) enum Pattern {
    Any,
    /// No operator but `.`.
    Simple(String),
    Regex(Regex),
}

impl Pattern {
    /// The empty pattern matches anything.
    pub(crate) fn new(pattern: &str) -> Result<Self> {
        if pattern.is_empty() {
            Ok(Self::Any)
        } else if pattern.contains(['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$']) {
            go_regex(&format!("^(?:{pattern})$"))
                .map(Self::Regex)
                .map_err(|error| go_regex(pattern).err().unwrap_or(error))
        } else {
            Ok(Self::Simple(pattern.to_owned()))
        }
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Simple(pattern) => {
                let mut chars = text.chars();
                pattern.chars().all(|wanted| chars.next().is_some_and(|c| c == wanted || wanted == '.'))
                    && chars.next().is_none()
            }
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    /// The only string that matches, if that is evident.
    pub(crate) fn literal(&self) -> Option<&str> {
        if let Self::Simple(pattern) = self { Some(pattern.as_str()).filter(|text| !text.contains('.')) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_that_open_no_count_stand_for_themselves() {
        assert!(Pattern::new(r"\${APP}-a{2}").unwrap().matches("${APP}-aa"));
        assert!(!Pattern::new("${APP}").unwrap().matches("${APP}"));
        assert!(Pattern::new(r"[[:alpha:][]+\Q.*\E").unwrap().matches("a[.*"));
    }

    #[test]
    fn classes_are_ascii() {
        assert!(Pattern::new(r"[\w-.]+\b\s\d\<").unwrap().matches("a-.b 1<"));
        assert!(!Pattern::new(r"\w|\d|\s").unwrap().matches("é"));
    }

    #[test]
    fn a_pattern_matches_the_whole_string() {
        assert!(Pattern::new("a.c").unwrap().matches("abc"));
        assert!(!Pattern::new("a.c").unwrap().matches("abcd"));
        assert!(!Pattern::new("a|b").unwrap().matches("ab"));
    }
}
