//! Go's regular expressions, with which kustomize selects objects and sops selects files and keys.

use regex::Regex;

use crate::base::diag::{Error, Result};

/// Compiles an unanchored expression in Go's syntax.
pub(crate) fn go_regex(pattern: &str) -> Result<Regex> {
    Regex::new(&translate(pattern)).map_err(|fault| {
        let fault = fault.to_string();
        let cause = fault.lines().last().unwrap_or("").trim_start_matches("error: ");
        Error::new(format!("`{pattern}` is not a valid regular expression: {cause}"))
            .hint("write `.*` for any text, and put `\\` before a symbol that stands for itself")
    })
}

/// Escapes what Go takes literally and Rust does not: a brace that opens no count, as in `${NAME}`, and `[` in a class.
fn translate(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut in_class = false;
    let mut class_start = None;
    let mut rest = pattern;
    while let Some(c) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map(|at| at + end.len());
        let length = match (c, in_class) {
            ('\\', false) if rest.starts_with("\\Q") => {
                let (literal, after) = rest[2..].split_once("\\E").unwrap_or((&rest[2..], ""));
                out.push_str(&regex::escape(literal));
                rest = after;
                continue;
            }
            ('\\', _) if ["\\p{", "\\P{", "\\x{"].iter().any(|start| rest.starts_with(start)) => through("}"),
            ('\\', _) => Some(rest.chars().take(2).map(char::len_utf8).sum()),
            ('[', true) => through(":]").filter(|_| rest.starts_with("[:")),
            ('&' | '~', true) => None,
            ('{', false) => through("}").filter(|&end| is_count(&rest[1..end - 1])),
            _ => Some(c.len_utf8()),
        };
        class_start = if in_class { class_start } else { Some(out.len()) };
        in_class = if in_class {
            c != ']' || class_start.is_some_and(|start| matches!(&out[start..], "[" | "[^"))
        } else {
            c == '['
        };
        out.extend(length.is_none().then_some('\\'));
        let (taken, after) = rest.split_at(length.unwrap_or(1));
        out.push_str(taken);
        rest = after;
    }
    out
}

fn is_count(text: &str) -> bool {
    let (least, most) = text.split_once(',').unwrap_or((text, ""));
    !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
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
    fn a_pattern_matches_the_whole_string() {
        assert!(Pattern::new("a.c").unwrap().matches("abc"));
        assert!(!Pattern::new("a.c").unwrap().matches("abcd"));
        assert!(!Pattern::new("a|b").unwrap().matches("ab"));
    }
}
