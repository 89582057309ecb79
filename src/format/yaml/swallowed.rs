//! Unquoted secrets with a character that YAML takes for syntax, so that all or part of the value is silently lost.

use foldhash::HashMap;
use granit_parser::{Event, ScalarKind};

use crate::base::diag::{Error, Result, Span};

/// The tags that keep their meaning in a SOPS file.
const STANDARD_TAGS: [&str; 10] = ["str", "int", "float", "bool", "null", "binary", "timestamp", "map", "seq", "merge"];

const BLANKS: [char; 2] = [' ', '\t'];

/// Watches the parser's events for a tag of the user's own, an anchor on a value that no alias uses, a comment that
/// looks like a part of a value, and a comma that splits one. No error repeats the text.
#[derive(Default)]
pub(super) struct Swallowed {
    unused_anchors: HashMap<usize, Span>,
    /// Where the last scalar with any text ends, in bytes, and its place.
    last_text: (usize, Span),
}

fn refusal(span: &Span, symbol: char, taken_for: &str) -> Error {
    Error::at(span, format!("YAML takes the `{symbol}` here for the start of {taken_for}, and would drop that text"))
        .hint("if it belongs to the value, put the value in single quotes; if not, remove it")
}

impl Swallowed {
    /// `in_metadata` says that the event is below an object's `metadata`, where names are often anchored out of habit.
    pub(super) fn see(
        &mut self,
        event: &Event<'_>,
        place: &granit_parser::Span,
        text: &str,
        start: &Span,
        in_metadata: bool,
    ) -> Result<()> {
        if let Event::Scalar { tag, .. } | Event::MappingStart { tag, .. } | Event::SequenceStart { tag, .. } = event
            && let Some(tag) = tag
            && !tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|name| STANDARD_TAGS.contains(&&*name))
        {
            return Err(refusal(&start.below(place.tag_start().unwrap_or(place.start).line()), '!', "a tag"));
        }
        match event {
            Event::Alias { anchor_id, .. } => drop(self.unused_anchors.remove(anchor_id)),
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_plain = style.kind() == ScalarKind::Plain;
                if !(is_plain && value.is_empty()) {
                    self.last_text = (place.end.byte_offset().unwrap_or(0), start.below(place.start.line()));
                }
                let (rest, span) =
                    (text.get(self.last_text.0..).unwrap_or("").trim_start_matches(BLANKS), &self.last_text.1);
                let after_value = if value.is_empty() { rest.strip_prefix(':').unwrap_or("") } else { rest };
                let is_suspect = |comment: &str| value.is_empty() || (!in_metadata && looks_like_password(comment));
                if is_plain && tight_comment(after_value).is_some_and(is_suspect) {
                    return Err(refusal(span, '#', "a comment").hint(
                        "if it belongs to the value, put the value in single quotes; if not, put a space after the `#`",
                    ));
                }
                if is_plain && value.is_empty() && rest.starts_with([',', '}']) {
                    return Err(Error::at(span, "YAML ends a value in braces at a comma, and takes the rest for a key")
                        .hint("if the comma belongs to the value, put the value in single quotes; if not, give the key a value"));
                }
                if *anchor_id != 0 && is_plain && !in_metadata {
                    self.unused_anchors.insert(*anchor_id, self.last_text.1.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        let first = self.unused_anchors.into_values().min_by_key(|span| span.line());
        first.map_or(Ok(()), |span| Err(refusal(&span, '&', "an anchor")))
    }
}

/// The comment that the text starts with, if it is `#word`. Most people put a space after the `#` of a comment.
fn tight_comment(text: &str) -> Option<&str> {
    let comment = text.trim_start_matches(BLANKS).strip_prefix('#')?.lines().next()?.trim_end();
    comment.starts_with(|c: char| !c.is_whitespace()).then_some(comment)
}

/// One word, and not of letters alone.
fn looks_like_password(comment: &str) -> bool {
    !comment.contains(BLANKS) && !comment.chars().all(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use crate::base::diag::Span;
    use crate::format::yaml::require_whole_values;

    #[test]
    fn a_value_that_yaml_would_cut_is_refused_at_its_line_without_being_shown() {
        for value in [
            "!Hunter2",
            "&Hunter2",
            "#Hunter2",
            "!Hunter2 x",
            "&Hunter2 x",
            "!!Hunter2",
            "! Hunter2",
            "!",
            "a #Hunter2",
            "{p: a,Hunter2}",
        ] {
            for rest in ["", "\n", "\n\nlast: z\n"] {
                let text = format!("a:\n  user: bob\n  password: {value}{rest}");
                let error = require_whole_values(&text, &Span::file("f")).unwrap_err().to_string();
                assert!(error.starts_with("f:3: ") && !error.contains("Hunter2"), "{value}: {error}");
            }
        }
    }

    #[test]
    fn ordinary_tags_anchors_and_comments_pass() {
        let text = "metadata:\n  name: &app web\na: &x one\nb: *x\nc: !!str 5\nd: # none\ne: #why\n  f: '!g' #h\ng: a#b # c\ntype: Opaque #usual\nport: 5432 #pg\nh: {a: , b: [1,2]}\n";
        require_whole_values(text, &Span::default()).unwrap();
    }
}
