//! INI in the dialect that sops reads and writes.
//!
//! sops takes all the comment lines of a key or a section for one comment. It counts a section's as standing before
//! the first key, and a key's as standing after that key. The nodes hold them there, for the rules that test comments.

use std::iter::Enumerate;
use std::str::Lines;

use super::flat;
use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::{Entry, Node, Scalar, Value};

/// The section of the keys before the first header.
const DEFAULT: &str = "DEFAULT";
const LONG_QUOTE: &str = "\"\"\"";

struct Section<'a> {
    name: &'a str,
    span: Span,
    comment: Option<String>,
    keys: Vec<Entry>,
}

struct Reader<'a> {
    lines: Enumerate<Lines<'a>>,
    /// The comment lines since the last key or header, with their marks.
    comments: Vec<&'a str>,
}

pub(super) fn parse(text: &str, file: &Span) -> Result<Node> {
    let mut reader = Reader { lines: text.lines().enumerate(), comments: Vec::new() };
    let mut sections = Vec::new();
    let mut section = Section { name: DEFAULT, span: file.below(1), comment: None, keys: Vec::new() };
    while let Some((index, line)) = reader.lines.next() {
        let (line, span) = (line.trim_start(), file.below(index + 1));
        if line.starts_with(['#', ';']) {
            reader.comments.push(line);
        } else if let Some(header) = line.strip_prefix('[') {
            let (name, rest) = header
                .rsplit_once(']')
                .filter(|(name, _)| !name.is_empty())
                .ok_or_else(|| Error::at(&span, "the section's header is not complete").hint("write it as `[name]`"))?;
            reader.cut_comment(rest);
            let next = Section { name, span, comment: reader.take_comment(), keys: Vec::new() };
            sections.push(std::mem::replace(&mut section, next));
        } else if !line.is_empty() {
            let (key, rest) = split_key(line).map_err(|error| error.or_at(&span))?;
            let mut value = Node::string(&reader.value(rest).map_err(|error| error.or_at(&span))?).at(&span);
            value.comments.get_or_insert_default().below.extend(reader.take_comment());
            section.keys.push(Entry { key: Scalar::string(key), value });
        }
    }
    sections.push(section);
    let entries = sections.into_iter().map(Section::into_entry).collect::<Result<_>>()?;
    let mut document = Node::new(Value::Map(entries), file.below(1));
    document.comments.get_or_insert_default().below.extend(reader.take_comment());
    Ok(document)
}

impl Section<'_> {
    fn into_entry(mut self) -> Result<Entry> {
        let key = Scalar::string(self.name);
        if self.name == "sops" {
            let mut value = Node::map([]).at(&self.span);
            for field in self.keys {
                let text = field.value.text().replace("\\n", "\n");
                flat::set(&mut value, &field.key.text, Node::string(&text).at(&field.value.span));
            }
            value.comments.get_or_insert_default().above.extend(self.comment);
            return Ok(Entry { key, value });
        }
        if let Some(comment) = self.comment {
            // A null, which no INI value can be, carries the comment of an empty section.
            if self.keys.is_empty() {
                self.keys.push(Entry { key: Scalar::string(""), value: Node::null() });
            }
            self.keys[0].value.comments.get_or_insert_default().above.push(comment);
        }
        let value = Node::new(Value::Map(self.keys), self.span);
        value.reject_duplicate_keys().map_err(|error| error.hint("keep one of the two; sops would drop the first"))?;
        Ok(Entry { key, value })
    }
}

/// The key of a line, and what follows its `=` or `:`.
fn split_key(line: &str) -> Result<(&str, &str)> {
    let quote = [LONG_QUOTE, "\"", "`"].into_iter().find(|quote| line.starts_with(quote));
    let parts = match quote {
        Some(quote) => {
            line[quote.len()..].split_once(quote).and_then(|(key, rest)| Some((key, rest.split_once(['=', ':'])?.1)))
        }
        None => line.split_once(['=', ':']),
    };
    let parts = parts.map(|(key, rest)| (key.trim(), rest.trim_start())).filter(|(key, _)| !key.is_empty());
    match parts {
        Some(("-", _)) => Err(Error::new("sops renames a key that is called `-`").hint("give it a name")),
        Some(parts) => Ok(parts),
        None => Err(Error::new("the line has no key and `=`").hint("write `key = value`, or put `;` before a comment")),
    }
}

impl<'a> Reader<'a> {
    fn take_comment(&mut self) -> Option<String> {
        let joined = std::mem::take(&mut self.comments).join("\n");
        let mark = joined.chars().next()?;
        Some(joined.trim_end().trim_start_matches([mark, ' ']).to_owned())
    }

    /// The text before a comment, which is kept.
    fn cut_comment(&mut self, text: &'a str) -> &'a str {
        let (before, comment) = text.split_at(text.find(['#', ';']).unwrap_or(text.len()));
        self.comments.extend(Some(comment).filter(|comment| !comment.is_empty()));
        before.trim_end()
    }

    fn value(&mut self, start: &'a str) -> Result<String> {
        if let Some(quote) = [LONG_QUOTE, "`"].into_iter().find(|quote| start.starts_with(quote)) {
            return self.quoted(&start[quote.len()..], quote);
        }
        if start.trim_end().ends_with('\\') {
            return Ok(self.continued(start.trim_end()));
        }
        let text = self.cut_comment(start);
        let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
        Ok(inside('"').or_else(|| inside('\'')).unwrap_or(text).to_owned())
    }

    /// A value that runs to the last `quote` of the first line that has one.
    fn quoted(&mut self, mut line: &'a str, quote: &str) -> Result<String> {
        let mut value = String::new();
        loop {
            if let Some((end, rest)) = line.rsplit_once(quote) {
                self.cut_comment(rest);
                return Ok(value + end);
            }
            value.extend([line, "\n"]);
            let unclosed = || Error::new(format!("the value's {quote} is never closed")).hint("close it");
            line = self.lines.next().ok_or_else(unclosed)?.1;
        }
    }

    /// A value whose lines end in `\`.
    fn continued(&mut self, mut line: &'a str) -> String {
        let mut value = String::new();
        while let Some(part) = line.strip_suffix('\\') {
            value += part;
            line = self.lines.next().map_or("", |(_, next)| next.trim());
        }
        value + line
    }
}

pub(super) fn emit(document: &Node, metadata: Option<&Node>) -> String {
    let mut sections = Vec::new();
    for (position, Entry { key, value }) in document.entries().iter().enumerate() {
        let has_header = position > 0 || key.text != DEFAULT;
        if has_header || !value.is_empty() {
            sections.push(section(has_header.then_some(&key.text), value));
        }
    }
    let mut last = comment_lines(document.comments.iter().flat_map(|comments| &comments.below));
    if let Some(metadata) = metadata {
        let fields = flat::flatten(metadata);
        // Most releases of sops write a line break here as `\n`. 3.13.0 and 3.13.1 cannot read that, but all read this.
        last +=
            &section(Some("sops"), &Node::map(fields.iter().map(|(name, text)| (name.as_str(), Node::string(text)))));
    }
    sections.extend(Some(last).filter(|last| !last.is_empty()));
    sections.join("\n")
}

fn section(name: Option<&str>, keys: &Node) -> String {
    let mut out = comment_lines(keys.children().take(1).flat_map(|first| &first.comments).flat_map(|all| &all.above));
    out.extend(name.map(|name| format!("[{name}]\n")));
    let entries = keys.entries().iter().filter(|entry| !entry.value.is_null());
    let width = entries.clone().map(|entry| quote_key(&entry.key.text).len()).max().unwrap_or(0);
    for Entry { key, value } in entries {
        out += &comment_lines(value.comments.iter().flat_map(|comments| &comments.below));
        let key = quote_key(&key.text);
        out.extend([&key, &" ".repeat(width - key.len()), " = ", &quote_value(value.text()), "\n"]);
    }
    out
}

fn comment_lines<'a>(comments: impl Iterator<Item = &'a String>) -> String {
    let marked = |line: &str| match line.split_at_checked(1) {
        Some((mark @ ("#" | ";"), text)) => format!("{mark} {}\n", text.trim()),
        _ => format!("; {line}\n"),
    };
    comments.flat_map(|comment| comment.lines()).map(marked).collect()
}

fn quote_key(key: &str) -> String {
    let quote = match key {
        _ if key.contains('`') => LONG_QUOTE,
        _ if key.contains(['"', '=', ':']) || key.starts_with(['#', ';', '[']) => "`",
        _ => "",
    };
    [quote, key, quote].concat()
}

fn quote_value(text: &str) -> String {
    let quote = match text {
        _ if text.contains(['\n', '`']) => LONG_QUOTE,
        _ if text.contains(['#', ';']) => "`",
        _ if text.trim() != text => "\"",
        _ => "",
    };
    // sops leaves it at that, although it would then read another value, say from `"a"` or `a\`.
    let written = [quote, text, quote].concat();
    let read = Reader { lines: "".lines().enumerate(), comments: Vec::new() }.value(&written);
    if read.is_ok_and(|read| read == text) { written } else { [LONG_QUOTE, text, LONG_QUOTE].concat() }
}
