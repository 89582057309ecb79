//! What can be told of a CEL expression without the types of its variables: its syntax, its names and some results.

use kube_cel::cel::common::ast::{Expr, LiteralValue};
use kube_cel::cel::parser::Parser;

use super::forms::{Form, form};
use super::rule;
use super::structure::Validator;
use crate::format::yaml::Node;

/// Literals, operators, types, and the first parts of qualified names of types.
const BUILT_IN: &str = "true false null in int uint double bool string bytes list map null_type type dyn \
    optional_type google kubernetes net Object JSONPatch";

pub(super) const CEL: Form =
    form("is not a valid CEL expression", "check its operators, brackets and quotes", |text| {
        // The parser here knows no names in backticks.
        let is_broken = || {
            parser()
                .parse(text)
                .is_err_and(|failure| failure.errors.iter().any(|it| it.msg.starts_with("Syntax error")))
        };
        text.contains('`') || !is_broken()
    });
pub(super) const GIVES_BOOL: Form = form("does not give true or false", "compare it with something", |text| {
    !matches!(result(text), Some(Evident::Text | Evident::Other))
});
pub(super) const GIVES_TEXT: Form = form("does not give a string", "put text in quotes, or call `string()`", |text| {
    !matches!(result(text), Some(Evident::Bool | Evident::Other))
});

enum Evident {
    Bool,
    Text,
    Other,
}

fn parser() -> Parser {
    Parser::new().enable_optional_syntax(true)
}

/// The type of the result, if the outermost operation shows it.
fn result(text: &str) -> Option<Evident> {
    match parser().parse(text).ok()?.expr {
        Expr::Literal(LiteralValue::Null) => None,
        Expr::Literal(LiteralValue::Boolean(_)) => Some(Evident::Bool),
        Expr::Literal(LiteralValue::String(_)) => Some(Evident::Text),
        Expr::Literal(_) | Expr::List(_) | Expr::Map(_) => Some(Evident::Other),
        Expr::Call(call) => {
            let is_test =
                matches!(call.func_name.trim_matches('_'), "==" | "!=" | "<" | "<=" | ">" | ">=" | "&&" | "||");
            is_test.then_some(Evident::Bool)
        }
        _ => None,
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

/// The length of the quoted text at the start, or of all if it has no end.
fn quoted_length(text: &str, is_raw: bool) -> usize {
    let quote = ["'''", "\"\"\""].into_iter().find(|triple| text.starts_with(triple)).unwrap_or(&text[..1]);
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while at < bytes.len() && !bytes[at..].starts_with(quote.as_bytes()) {
        at += if bytes[at] == b'\\' && !is_raw { 2 } else { 1 };
    }
    bytes.len().min(at + quote.len())
}

/// Names, numbers, quoted texts and single symbols. This is far quicker than the parser, and CRDs hold many rules.
fn tokens(mut rest: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        let is_quoted = rest[word..].starts_with(['\'', '"', '`']) && rest[..word].chars().all(|c| "rRbB".contains(c));
        let (start, end) = match first {
            _ if is_quoted => (word, word + quoted_length(&rest[word..], rest[..word].contains(['r', 'R']))),
            '/' if rest.starts_with("//") => rest.find('\n').map_or((rest.len(), rest.len()), |end| (end, end)),
            _ => (0, word.max(first.len_utf8())),
        };
        tokens.extend(Some(&rest[start..end]).filter(|token| !token.trim().is_empty()));
        rest = &rest[end..];
    }
    tokens
}

/// The variables that an expression needs from outside, each with the field that it selects first, if any.
fn variables(text: &str) -> Vec<(&str, Option<&str>)> {
    let tokens = tokens(text);
    // A macro such as `list.all(index, item, ...)` declares its first arguments.
    let is_declared = |name: &str| {
        (0..tokens.len()).any(|at| match tokens[at..] {
            [".", _, "(", first, ",", second, ",", ..] => name == first || name == second,
            [".", _, "(", first, ",", ..] => name == first,
            _ => false,
        })
    };
    let variable = |at: usize| match (&tokens[..at], &tokens[at..]) {
        ([.., "."] | [.., ".", "?"], _) => None,
        // A function, perhaps of a library that a later version brings; or a key.
        (_, [_, "(" | ":", ..] | [_, ".", _, "(", ..]) => None,
        (_, [name, ".", field, ..]) => Some((*name, Some(*field).filter(|field| is_name(field)))),
        _ => Some((tokens[at], None)),
    };
    let named = (0..tokens.len()).filter(|at| is_name(tokens[*at])).filter_map(variable);
    named.filter(|(name, _)| !BUILT_IN.split(' ').any(|known| known == *name) && !is_declared(name)).collect()
}

/// Reports the expressions at `paths` that use other variables than `known`. A known `a.b` allows one field of `a`.
pub(super) fn check_variables(node: &Node, paths: &str, known: &[&str], validator: &mut Validator<'_>) {
    let is_known = |(name, field): (&str, Option<&str>)| {
        known.iter().any(|known| match known.split_once('.') {
            Some((own, own_field)) => own == name && field.is_none_or(|field| field == own_field),
            None => *known == name,
        })
    };
    rule::each(node, paths, validator, &mut |expression, validator| {
        if !variables(expression.text()).into_iter().all(is_known) && (CEL.test)(expression.text()) {
            let hint = format!("use {}", rule::listed(known.iter().copied(), "or"));
            validator.fault(&expression.span, "", "uses a variable that does not exist here", &hint);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_texts_functions_and_the_arguments_of_macros_are_no_variables() {
        let text = r#"a.b.all(i, v, v.?c == r'\' && i in [1u, d]) // e
            && has(f.g) && sets.contains(["h\"é", '''i'j'''], b'k') && type(1e3) == double"#;
        assert_eq!(variables(text), [("a", Some("b")), ("d", None), ("f", Some("g"))]);
        assert_eq!(variables("'é\\é"), []);
    }
}
