//! The source line of a finding, with a mark under its column.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::base::diag::{Finding, Severity};

/// `line` is the one that the finding points at. The renderer gets nothing else of the file, so it can show no secret
/// nearby, and its work does not grow with the file.
pub(super) fn render(finding: &Finding, line: &str) -> String {
    let place = finding.detail.span();
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let snippet = Snippet::source(line)
        .line_start(place.line().unwrap_or(1) as usize)
        .annotation(AnnotationKind::Primary.span(marked(line, place.column())));
    Renderer::styled().render(&[Group::with_level(level).element(snippet)]) + "\n"
}

/// The bytes of the key or the value that starts in a column. Without one there, all of the line but its indentation.
fn marked(line: &str, column: Option<u32>) -> Range<usize> {
    let at = column.and_then(|column| line.char_indices().nth(column as usize - 1));
    let Some((start, first)) = at.filter(|(_, first)| !first.is_whitespace()) else {
        return line.len() - line.trim_start().len()..line.len();
    };
    let after = start + first.len_utf8();
    let rest = &line[after..];
    let length = match first {
        '"' | '\'' => rest.find(first).map(|quote| quote + 1),
        '{' | '[' => Some(0),
        _ => {
            let in_brackets = line[..start].contains(['{', '[']);
            let stops = [": ", " #"].into_iter().chain([",", "}", "]"].into_iter().filter(|_| in_brackets));
            stops.filter_map(|stop| rest.find(stop)).min().or(rest.strip_suffix(':').map(str::len))
        }
    };
    start..after + length.unwrap_or(rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_covers_the_key_or_the_value_in_the_column() {
        for (line, column, expected) in [
            ("  replica: 2", Some(3), "replica"),
            ("spec:", Some(1), "spec"),
            ("  - a,b.yaml # old", Some(5), "a,b.yaml"),
            ("é: {ü: [a:1, b]}", Some(9), "a:1"),
            ("\"a: b\": c", Some(1), "\"a: b\""),
            ("  a: b", None, "a: b"),
            ("  a: b", Some(40), "a: b"),
        ] {
            assert_eq!(&line[marked(line, column)], expected, "{line}");
        }
    }
}
