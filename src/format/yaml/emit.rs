//! Nodes to text, keeping their order, styles and comments.

use super::quote::{self, Place};
use super::{Entry, Node, Scalar, Style, Tag, Value, scalar};

/// Go writes a key that is longer than this on a line of its own, after `? `.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    indent: usize,
    indent_lists: bool,
    width: usize,
}

impl Layout {
    /// What `kustomize build` prints.
    pub(super) const BUILD: Self = Self { indent: 2, indent_lists: false, width: 80 };
    /// What kustomize writes for YAML that it edits inside a string.
    pub(crate) const EMBEDDED: Self = Self { width: usize::MAX, ..Self::BUILD };
    /// What sops writes.
    pub(crate) const SOPS: Self = Self { indent: 4, indent_lists: true, width: usize::MAX };
    /// What people write.
    pub(crate) const HUMAN: Self = Self { indent: 2, ..Self::SOPS };

    /// A layout that folds no lines.
    pub(crate) fn unfolded(indent: usize, indent_lists: bool) -> Self {
        Self { indent, indent_lists, width: usize::MAX }
    }
}

/// The documents, with `---` between them.
pub(crate) fn emit<'a>(documents: impl IntoIterator<Item = &'a Node>, layout: Layout) -> String {
    let mut emitter = Emitter { out: String::new(), layout };
    for (number, document) in documents.into_iter().enumerate() {
        if number > 0 {
            emitter.out.push_str("---\n");
        }
        emitter.document(document);
    }
    emitter.out
}

struct Emitter {
    out: String,
    layout: Layout,
}

fn is_block(node: &Node) -> bool {
    node.scalar().is_none() && !node.flow && !node.is_empty()
}

impl Emitter {
    fn document(&mut self, node: &Node) {
        self.commented(node, 0, |emitter| match is_block(node) {
            true => emitter.block(node, 0),
            false => emitter.inline(node, emitter.place(0, emitter.layout.indent)),
        });
        self.line(0);
    }

    /// Moves to `column` of a new line. A block scalar may have ended the last one already.
    fn line(&mut self, column: usize) {
        if !self.out.is_empty() && !self.out.ends_with(quote::is_break) {
            self.out.push('\n');
        }
        quote::pad(&mut self.out, column);
    }

    fn place(&self, column: usize, indent: usize) -> Place {
        Place { indent, step: indent - column, width: self.layout.width, flow: false, key: false }
    }

    /// Writes `body` between the comments above and below the node. The cursor is at `column`.
    fn commented(&mut self, node: &Node, column: usize, body: impl FnOnce(&mut Self)) {
        let Some(comments) = &node.comments else { return body(self) };
        for comment in &comments.above {
            self.comment(comment);
            self.line(column);
        }
        body(self);
        for comment in &comments.below {
            self.line(column);
            self.comment(comment);
        }
    }

    /// A line break would end the comment, and let the rest of it be read as data.
    fn comment(&mut self, text: &str) {
        self.out.extend(["#", &text.replace(quote::is_break, " ")]);
    }

    /// A collection whose first line has begun: the cursor is at `column`.
    fn block(&mut self, node: &Node, column: usize) {
        for (number, item) in node.items().iter().enumerate() {
            if number > 0 {
                self.line(column);
            }
            self.commented(item, column, |emitter| emitter.marked("-", item, column));
        }
        for (number, entry) in node.entries().iter().enumerate() {
            if number > 0 {
                self.line(column);
            }
            self.commented(&entry.value, column, |emitter| emitter.entry(entry, column));
        }
    }

    /// A node after `-`, `?` or `:`, where a collection may start on the same line.
    fn marked(&mut self, mark: &str, node: &Node, column: usize) {
        self.out.push_str(mark);
        self.space_before(node);
        match is_block(node) {
            true => self.block(node, column + 2),
            false => self.inline(node, self.place(column, column + 2)),
        }
    }

    fn space_before(&mut self, node: &Node) {
        if !node.scalar().is_some_and(|scalar| scalar.text.is_empty() && wanted_style(scalar) == Style::Plain) {
            self.out.push(' ');
        }
    }

    fn entry(&mut self, Entry { key, value }: &Entry, column: usize) {
        if key.text.len() > MAX_SIMPLE_KEY_BYTES || key.text.contains(quote::is_break) {
            self.marked("?", &key.clone().into(), column);
            self.line(column);
            return self.marked(":", value, column);
        }
        let deeper = (column / self.layout.indent + 1) * self.layout.indent;
        let place = self.place(column, deeper);
        self.scalar(key, Place { key: true, width: usize::MAX, ..place }, None);
        self.out.push(':');
        if is_block(value) {
            self.beside(value);
            let column = if value.is_list() && !self.layout.indent_lists { column } else { deeper };
            self.line(column);
            self.block(value, column);
        } else {
            self.space_before(value);
            self.inline(value, place);
        }
    }

    fn beside(&mut self, node: &Node) {
        self.out.extend(comment_beside(node).into_iter().flat_map(|comment| [" #", comment]));
    }

    fn inline(&mut self, node: &Node, place: Place) {
        let inside = Place { flow: true, ..place };
        match &node.value {
            Value::Scalar(scalar) => return self.scalar(scalar, place, comment_beside(node).filter(|_| !place.flow)),
            Value::List(items) => self.separated(['[', ']'], items, |emitter, item| emitter.inline(item, inside)),
            Value::Map(entries) => self.separated(['{', '}'], entries, |emitter, entry| {
                emitter.scalar(&entry.key, inside, None);
                emitter.out.push_str(": ");
                emitter.inline(&entry.value, inside);
            }),
        }
        if !place.flow {
            self.beside(node);
        }
    }

    fn separated<T>(&mut self, [open, close]: [char; 2], parts: &[T], write: impl Fn(&mut Self, &T)) {
        self.out.push(open);
        for (number, part) in parts.iter().enumerate() {
            if number > 0 {
                self.out.push_str(", ");
            }
            write(self, part);
        }
        self.out.push(close);
    }

    fn scalar(&mut self, scalar: &Scalar, place: Place, comment: Option<&str>) {
        if scalar.tag == Tag::Binary {
            self.out.push_str("!!binary ");
        }
        let style = quote::usable_style(&scalar.text, wanted_style(scalar), place);
        quote::write(&mut self.out, &scalar.text, style, place, comment);
    }
}

fn comment_beside(node: &Node) -> Option<&str> {
    node.comments.as_ref()?.beside.as_deref()
}

/// A scalar's own style, unless its text has changed so that plain would no longer do.
fn wanted_style(scalar: &Scalar) -> Style {
    match scalar.style {
        Style::Plain if scalar.text.contains('\n') => Style::Literal,
        // Without its tag, this would be a merge key.
        Style::Plain if scalar.tagged && scalar.text == "<<" => Style::Double,
        Style::Plain
            if scalar.tag == Tag::Str && scalar::resolve(&scalar.text, super::Dialect::Modern).tag() != Tag::Str =>
        {
            Style::Double
        }
        style => style,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tagged_key_does_not_become_a_merge_key() {
        let documents = crate::format::yaml::parse_verbatim("!!str <<: a\n", &Default::default()).unwrap();
        assert_eq!(emit(&documents, Layout::SOPS), "\"<<\": a\n");
    }
}
