//! dotenv as sops has it: a line is split at its first `=`, quotes are part of the value, and `\n` is a line break.

use super::flat;
use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::{Entry, Node, Scalar, Value};

/// The fields of the `sops` block start with this.
const PREFIX: &str = "sops_";

pub(super) fn parse(text: &str, file: &Span) -> Result<Node> {
    let (mut entries, mut comments, mut metadata) = (Vec::new(), Vec::new(), None);
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let span = file.below(index + 1);
        if let Some(comment) = line.trim_start().strip_prefix('#') {
            comments.push(comment.to_owned());
            continue;
        }
        let (key, value) = line.split_once('=').ok_or_else(|| {
            Error::at(&span, "the line has no `=`").hint("write `KEY=value` on one line, with `\\n` for a line break")
        })?;
        let mut value = Node::string(&value.replace("\\n", "\n")).at(&span);
        if let Some(name) = key.strip_prefix(PREFIX) {
            flat::set(metadata.get_or_insert_with(|| Node::map([]).at(&span)), name, value);
        } else {
            value.comments.get_or_insert_default().above = std::mem::take(&mut comments);
            entries.push(Entry { key: Scalar::string(key), value });
        }
    }
    entries.extend(metadata.map(|value| Entry { key: Scalar::string("sops"), value }));
    let mut document = Node::new(Value::Map(entries), file.below(1));
    document.comments.get_or_insert_default().below = comments;
    Ok(document)
}

pub(super) fn emit(document: &Node, metadata: Option<&Node>) -> String {
    let comment = |text: &String| format!("#{}\n", text.replace('\n', " "));
    let line = |key: &str, text: &str| format!("{key}={}\n", text.replace('\n', "\\n"));
    let mut out = String::new();
    for Entry { key, value } in document.entries() {
        out.extend(value.comments.iter().flat_map(|comments| &comments.above).map(comment));
        out += &line(&key.text, value.text());
    }
    out.extend(document.comments.iter().flat_map(|comments| &comments.below).map(comment));
    out.extend(metadata.into_iter().flat_map(flat::flatten).map(|(name, text)| line(&format!("{PREFIX}{name}"), text)));
    out
}

/// A shell reads a quoted value over several lines. sops would take each later line for a key, and leave it in clear.
pub(super) fn require_single_lines(text: &str, file: &Span) -> Result<()> {
    // A backslash escapes only in double quotes.
    let is_unpaired =
        |line: &str, quote: char| line.replace(r"\\", "").replace(r#"\""#, "").matches(quote).count() % 2 == 1;
    for quote in ['"', '\''] {
        let opens = |line: &str| {
            let value = line.split_once('=').map_or("", |(_, value)| value.trim_start());
            value.starts_with(quote) && is_unpaired(value, quote)
        };
        let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with('#'));
        if let Some((_, number)) = lines.find(|(line, _)| opens(line))
            && lines.any(|(line, _)| is_unpaired(line, quote) && (!opens(line) || line.trim_end().ends_with(quote)))
        {
            return Err(Error::at(&file.below(number), "this quoted value goes on over several lines")
                .note("sops reads each line by itself, so a part of the value would stay in clear")
                .hint("write it on one line without the quotes, with `\\n` for each line break"));
        }
    }
    Ok(())
}
