//! The user's files with the edits so far, and edits of single values and documents that keep all else as it is.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::diag::{Error, Result, Span, shell_word};
use crate::base::tree::{Overlay, Tree};
use crate::change::plan::header;
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Editor, Layout, Node, Step};

#[derive(Clone)]
pub(super) struct Files<'a> {
    pub(super) base: &'a dyn Tree,
    /// `None` deletes a file.
    pub(super) changes: BTreeMap<String, Option<String>>,
}

impl Files<'_> {
    pub(super) fn tree(&self) -> Overlay<'_> {
        let changes = self.changes.iter().map(|(path, text)| (path.clone(), text.as_deref().map(str::as_bytes)));
        Overlay::new(self.base, changes)
    }

    /// Calls `read` with the files as they are now.
    pub(super) fn look<T>(&self, read: impl FnOnce(&dyn Tree) -> T) -> T {
        read(&self.tree())
    }

    pub(super) fn exists(&self, path: &str) -> Result<bool> {
        self.look(|tree| tree.exists(path))
    }

    pub(super) fn text(&self, file: &str) -> Result<String> {
        self.look(|tree| tree.text(file))?.ok_or_else(|| {
            Error::in_file(file, "this file is not in the repository")
                .hint("make the change in the source that it comes from")
        })
    }

    pub(super) fn write(&mut self, file: &str, text: String) {
        self.changes.insert(file.to_owned(), Some(text));
    }

    /// Writes a file that is not there yet, or that is there with the same text.
    pub(super) fn create(&mut self, file: &str, text: String) -> Result<()> {
        if !self.exists(file)? {
            self.write(file, text);
        } else if self.text(file)?.replace("\r\n", "\n") != text.replace("\r\n", "\n") {
            return Err(Error::in_file(file, "gen would write this file, but there is another of its name")
                .hint("rename that file and commit; or, for a new app, choose another name"));
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, file: &str) {
        self.changes.insert(file.to_owned(), None);
    }

    /// The file of a place, and its text.
    pub(super) fn editable<'s>(&self, span: &'s Span) -> Result<(&'s str, String)> {
        let file = span.name().unwrap_or_default();
        let text = self.text(file)?;
        if header::has_header(&text) {
            return Err(Error::in_file(file, "gen generates this file").hint("change gen.yaml, and run `gen render`"));
        }
        if ciphertext::is_in(&text) {
            return Err(Error::in_file(file, "this file is encrypted")
                .hint(format!("make the change with `gen secret edit {}`", shell_word(file))));
        }
        Ok((file, text))
    }

    /// Replaces a value in its line, or in the next if its key stands alone. This also reaches the text of an inline
    /// patch. The result is whether the value was there.
    pub(super) fn replace_value(&mut self, span: &Span, old: &str, new: &str) -> Result<bool> {
        let ((file, mut text), Some(number)) = (self.editable(span)?, span.line()) else { return Ok(false) };
        let mut lines = line_ranges(&text).skip(number as usize - 1);
        let Some(mut line) = lines.next() else { return Ok(false) };
        if text[line.clone()].split(" #").next().is_some_and(|code| code.trim_end().ends_with(':')) {
            line = lines.next().unwrap_or(line);
        }
        drop(lines);
        let Some((range, spelling)) = respell(&text[line.clone()], span.column(), old, new) else { return Ok(false) };
        text.replace_range(line.start + range.start..line.start + range.end, &spelling);
        self.write(file, text);
        Ok(true)
    }

    /// Gives the entry that starts a line another key. The result is whether it was there.
    pub(super) fn rename_key(&mut self, span: &Span, old: &str, new: &str) -> Result<bool> {
        let (file, mut text) = self.editable(span)?;
        let line = span.line().and_then(|number| line_ranges(&text).nth(number as usize - 1));
        let start = line.map(|line| line.end - text[line].trim_start().len());
        let Some(start) = start.filter(|start| text[*start..].starts_with(&format!("{old}:"))) else {
            return Ok(false);
        };
        text.replace_range(start..start + old.len(), new);
        self.write(file, text);
        Ok(true)
    }

    /// The text of a line; empty if there is none.
    pub(super) fn line(&self, span: &Span) -> String {
        let text = span.name().and_then(|file| self.text(file).ok()).unwrap_or_default();
        span.line().and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default().to_owned()
    }

    /// Edits the document that holds a place, or the first one of a file.
    pub(super) fn edit<T>(&mut self, span: &Span, change: impl FnOnce(&mut Editor) -> Result<T>) -> Result<T> {
        let (file, mut text) = self.editable(span)?;
        let range = document_range(&text, span.line());
        let start = Span::file(file).below(text[..range.start].matches('\n').count());
        let mut editor = Editor::new(&text[range.clone()], &start)?;
        let result = change(&mut editor)?;
        if let Some(edited) = editor.finish() {
            text.replace_range(range, &edited);
            self.write(file, text);
        }
        Ok(result)
    }

    /// The text of the document that holds a place.
    pub(super) fn document(&self, span: &Span) -> Result<String> {
        let text = self.editable(span)?.1;
        let range = document_range(&text, span.line());
        Ok(if is_blank(&text[..range.start]) { &text[..range.end] } else { &text[range] }.to_owned())
    }

    /// Takes a document out of its file, unless it is the only one. The result is whether it did.
    pub(super) fn remove_document(&mut self, span: &Span) -> Result<bool> {
        let (file, mut text) = self.editable(span)?;
        let Range { start, end } = document_range(&text, span.line());
        let marker_above = line_ranges(&text).find(|line| line.end == start).map(|line| line.start..end);
        let marker_below = line_ranges(&text).find(|line| line.start == end).map(|line| start..line.end);
        text.replace_range(marker_above.or(marker_below).unwrap_or(start..end), "");
        let has_others = !is_blank(&text);
        if has_others {
            self.write(file, text);
        }
        Ok(has_others)
    }
}

/// Documents as people write them.
pub(super) fn print(documents: &[serde_json::Value]) -> String {
    yaml::emit(&documents.iter().map(yaml::from_json).collect::<Vec<_>>(), Layout::HUMAN)
}

/// Takes out the items of a list at the top of a document that pass `test`. The result is whether there were any.
pub(super) fn remove_items(editor: &mut Editor, key: &str, test: impl Fn(&Node) -> bool) -> Result<bool> {
    let items = editor.node().list_at(&[key]);
    let doomed: Vec<usize> = (0..items.len()).filter(|index| test(&items[*index])).collect();
    match doomed.len() {
        0 => return Ok(false),
        count if count < items.len() => doomed.iter().rev().try_for_each(|at| editor.remove(&[Step::Key(key)], *at))?,
        // kustomize refuses a file that says nothing.
        _ if key == "resources" => editor.set(&[], key, Node::list([]))?,
        _ => editor.unset(&[], key)?,
    }
    Ok(true)
}

fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |start, line| {
        *start += line.len();
        Some(*start - line.len()..*start)
    })
}

fn is_marker(line: &str) -> bool {
    line.strip_prefix("---").is_some_and(|rest| rest.trim().is_empty() || rest.trim_start().starts_with('#'))
}

fn is_blank(text: &str) -> bool {
    text.lines().all(|line| is_marker(line) || line.trim().is_empty() || line.trim_start().starts_with('#'))
}

/// The bytes between the `---` lines around a line, or around the first content.
fn document_range(text: &str, line: Option<u32>) -> Range<usize> {
    let lines: Vec<Range<usize>> = line_ranges(text).collect();
    let first_content = || lines.iter().position(|line| !is_blank(&text[line.clone()])).unwrap_or(lines.len());
    let (above, below) = lines.split_at(line.map_or_else(first_content, |line| line as usize - 1).min(lines.len()));
    let is_end = |line: &&Range<usize>| is_marker(&text[(*line).clone()]);
    above.iter().rfind(is_end).map_or(0, |line| line.end)
        ..below.iter().find(is_end).map_or(text.len(), |line| line.start)
}

/// Where `old` stands in a line as a whole value, and what to write there. Its quotes stay, and it gets some if `new`
/// would not be a string without.
fn respell(line: &str, column: Option<u32>, old: &str, new: &str) -> Option<(Range<usize>, String)> {
    let from = column.and_then(|column| line.char_indices().nth(column as usize - 1)).map_or(0, |(at, _)| at);
    let is_whole = |at: &usize| {
        let (before, after) = (&line[..*at], &line[at + old.len()..]);
        let is_comment = before.contains(" #");
        let ends = after.is_empty() || after.starts_with([' ', '\t', '\r', '\n', '"', '\'', ',', '}', ']']);
        *at >= from && !is_comment && before.ends_with([' ', '\t', '"', '\'', '=', ':']) && ends
    };
    let start = line.match_indices(old).map(|(at, _)| at).find(is_whole)?;
    let is_word = new.starts_with(char::is_alphanumeric) && !new.contains([' ', ',', '[', ']', '{', '}']);
    let is_string = is_word && yaml::Scalar::string(new).style == yaml::Style::Plain;
    let is_bare = line[..start].ends_with([' ', '\t']);
    let spelling = if is_bare && !is_string { serde_json::Value::from(new).to_string() } else { new.to_owned() };
    Some((start..start + old.len(), spelling))
}
