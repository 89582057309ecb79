//! The fields of a change as the lines of a diff, which text and Markdown share.

use std::time::Duration;

use serde_json::Value as Json;
use similar::{ChangeTag, TextDiff};

use super::visible;
use crate::format::yaml::{self, Layout};
use crate::review::diff::report::{Edit, Field};

const CONTEXT_LINES: usize = 2;
/// After this long the lines of a text are aligned roughly, which is still right.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Each line starts with `+`, `-`, `!` or a space.
pub(super) fn lines(fields: &[Field]) -> Vec<String> {
    let writer = |field: &Field| {
        let time = field.time.as_ref().map(|time| format!(" at {time}")).unwrap_or_default();
        field.manager.as_ref().map(|manager| format!("    (set by {manager}{time})"))
    };
    fields
        .iter()
        .flat_map(|field| of_field(field).into_iter().chain(writer(field)))
        .map(|line| visible(&line))
        .collect()
}

fn of_field(field: &Field) -> Vec<String> {
    let path = &field.path;
    match (field.edit, &field.old, &field.new) {
        (Edit::Unverified, ..) => vec![format!("! {path}: (secret; re-encrypted, not verified)")],
        (Edit::Added, ..) if field.secret => vec![format!("+ {path}: (secret added)")],
        (Edit::Removed, ..) if field.secret => vec![format!("- {path}: (secret removed)")],
        _ if field.secret => vec![format!("! {path}: (secret changed)")],
        (Edit::Substituted, ..) => vec![format!("! {path}: (takes a secret variable that changes)")],
        (Edit::Changed, old, new) if old == new => vec![format!("! {path}: (made from a value that changes)")],
        (Edit::Reordered, Some(old), Some(new)) => {
            vec![format!("- {path}, in order: {old}"), format!("+ {path}, in order: {new}")]
        }
        (_, Some(Json::String(old)), Some(Json::String(new)))
            if old.trim_end().contains('\n') || new.trim_end().contains('\n') =>
        {
            of_text(path, old, new)
        }
        (_, old, new) => {
            let sides = [('-', old), ('+', new)];
            sides.iter().flat_map(|(sign, value)| value.iter().flat_map(|value| of_value(*sign, path, value))).collect()
        }
    }
}

fn of_value(sign: char, path: &str, value: &Json) -> Vec<String> {
    let mut entry = serde_json::json!({"_": value});
    entry.sort_all_objects();
    let text = yaml::emit([&yaml::from_json(&entry)], Layout::HUMAN);
    (path.to_owned() + &text[1..]).lines().map(|line| format!("{sign} {line}").trim_end().to_owned()).collect()
}

fn of_text(path: &str, old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(TIMEOUT).diff_lines(old, new);
    let mut lines = vec![format!("  {path}:")];
    for (number, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if number > 0 || hunk.first().is_some_and(|first| first.old_range().start > 0) {
            lines.push("    ...".to_owned());
        }
        for change in hunk.iter().flat_map(|run| diff.iter_changes(run)) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let text = change.value();
            let is_last_newline =
                change.tag() != ChangeTag::Equal && old.ends_with('\n') != new.ends_with('\n') && !text.ends_with('\n');
            let remark = if is_last_newline { "  (no final newline)" } else { "" };
            lines.push(format!("{sign}   {}{remark}", text.strip_suffix('\n').unwrap_or(text)));
        }
    }
    lines
}
