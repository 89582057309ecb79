//! The values of an env file. kubectl takes each line as it stands, while a shell or dotenv drops quotes and comments.

use std::collections::BTreeMap;

use super::manifest;
use crate::base::diag::{Error, Result, Span};
use crate::format::sops;
use crate::format::yaml::{Entry, Node, Scalar, Value};

/// How to read a value on which those programs disagree.
#[derive(Clone, Copy)]
pub(crate) enum Quotes {
    /// As kubectl does.
    Keep,
    /// As a shell or dotenv does, but no variable is expanded.
    Strip,
}

/// The values of a file in clear. Without `quotes`, one that has two readings is refused.
pub(super) fn parse(text: &str, file: &Span, quotes: Option<Quotes>) -> Result<Node> {
    sops::require_line_feeds(text, file)?;
    let lines =
        text.lines().map(str::trim_start).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let pairs = lines.map(|(line, number)| {
        let span = file.below(number);
        line.split_once('=').map(|(key, value)| (key, value, span.clone())).ok_or_else(|| malformed(&span))
    });
    values(pairs, file, quotes)
}

/// The same for what sops has read from such a file, which is each line as it stands.
pub(super) fn reread(document: &Node, quotes: Option<Quotes>) -> Result<Node> {
    let pairs = document
        .entries()
        .iter()
        .map(|Entry { key, value }| Ok((key.text.trim_start(), value.text(), value.span.clone())));
    values(pairs, &document.span, quotes)
}

fn malformed(span: &Span) -> Error {
    Error::at(span, "the line is not `KEY=value`").hint(
        "write each value on one line, with no space around `=`; a key has only letters, digits, `-`, `_` and `.`",
    )
}

fn values<'a>(
    pairs: impl Iterator<Item = Result<(&'a str, &'a str, Span)>>,
    file: &Span,
    quotes: Option<Quotes>,
) -> Result<Node> {
    let (mut entries, mut lines_of) = (Vec::new(), BTreeMap::new());
    for pair in pairs {
        let (key, written, span) = pair?;
        let key = key.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).map_or(key, str::trim_start);
        manifest::require_key(key).map_err(|_| malformed(&span))?;
        if let Some(first) = lines_of.insert(key, span.clone()) {
            return Err(Error::at(&span, format!("duplicate key `{key}`"))
                .note(format!("it is first set at {first}"))
                .hint("keep one of the two"));
        }
        let value = value(key, written, quotes).map_err(|error| error.or_at(&span))?;
        entries.push(Entry { key: Scalar::string(key), value: Node::string(&value).at(&span) });
    }
    Ok(Node::new(Value::Map(entries), file.clone()))
}

fn value(key: &str, written: &str, quotes: Option<Quotes>) -> Result<String> {
    let trimmed = written.trim_matches([' ', '\t']);
    let quote = trimmed.chars().next().filter(|first| ['"', '\''].contains(first));
    // The lines that follow would be taken for keys, which stay in clear.
    if quote.is_some_and(|quote| !trimmed[1..].contains(quote)) {
        return Err(Error::new("the value opens a quote that its line does not close").hint(
            "an env file has one line for each value; take this one out, and set it with `gen secret set --from-file`",
        ));
    }
    let comment = [" #", "\t#"].iter().filter_map(|start| written.find(start)).min();
    let cause = match (quote, comment) {
        (Some(_), _) => "is in quotes",
        (None, Some(_)) => "has a `#` after a space",
        (None, None) if trimmed != written => "starts or ends with a space",
        (None, None) => return Ok(written.to_owned()),
    };
    match (quotes, quote) {
        (None, _) => Err(Error::new(format!("the value of `{key}` {cause}, which programs read in two ways"))
            .note("kubectl stores quotes, spaces and comments as part of the value; a shell or dotenv drops them")
            .hint("pass `--strip-quotes` to drop them, or `--keep-quotes` to store each value as it is written")),
        (Some(Quotes::Keep), _) => Ok(written.to_owned()),
        (Some(Quotes::Strip), None) => Ok(written[..comment.unwrap_or(written.len())].trim().to_owned()),
        (Some(Quotes::Strip), Some(quote)) => unquoted(trimmed, quote).ok_or_else(|| {
            Error::new(format!("a shell and dotenv read the value of `{key}` differently"))
                .note("it has text after its closing quote, or an escape such as `\\n` in double quotes")
                .hint("put it in single quotes, which keep it as written; or take it out, and set it with `gen secret set --from-file`")
        }),
    }
}

/// What stands between the quotes, if nothing but a comment follows them.
fn unquoted(text: &str, quote: char) -> Option<String> {
    let (mut value, mut chars) = (String::new(), text[1..].chars());
    loop {
        match chars.next()? {
            closing if closing == quote => break,
            '\\' if quote == '"' => value.push(chars.next().filter(|escaped| "\"\\$`".contains(*escaped))?),
            other => value.push(other),
        }
    }
    let rest = chars.as_str();
    (rest.is_empty() || (rest.starts_with([' ', '\t']) && rest.trim_start().starts_with('#'))).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, quotes: Option<Quotes>) -> Option<String> {
        parse(line, &Span::default(), quotes).ok().map(|values| values.text_at(&["A"]).to_owned())
    }

    #[test]
    fn a_value_with_one_reading_needs_no_flag() {
        for (line, value) in [("export A=1", "1"), ("A=a b", "a b"), ("A=a#b", "a#b"), ("A=it's", "it's"), ("A=", "")] {
            assert_eq!(read(line, None).as_deref(), Some(value), "{line}");
        }
    }

    #[test]
    fn a_value_with_two_readings_takes_the_one_that_is_asked_for() {
        for (written, stripped) in [
            ("\"a b\"", Some("a b")),
            ("'a \\ #b' # why", Some("a \\ #b")),
            (r#""a\"b\\ $c""#, Some(r#"a"b\ $c"#)),
            (" a # why", Some("a")),
            ("a\t", Some("a")),
            (r#""a\nb""#, None),
            ("'a'b", None),
        ] {
            let line = format!("A={written}");
            assert_eq!(read(&line, None), None, "{line}");
            assert_eq!(read(&line, Some(Quotes::Keep)).as_deref(), Some(written));
            assert_eq!(read(&line, Some(Quotes::Strip)).as_deref(), stripped, "{line}");
        }
    }
}
