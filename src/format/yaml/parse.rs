//! Text to nodes. Aliases become copies, within limits on number, nesting and expansion.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use granit_parser::{ErrorKind, Event, Parser, Placement, ScalarKind, ScalarStyle, ScanError, StructureStyle};

use super::swallowed::Swallowed;
use super::{Entry, Node, Scalar, Style, Tag, Value, go_rules, size};
use crate::base::diag::{Error, Result, Span};

/// The deepest nesting that gen reads. Every later walk over nodes may recurse this far.
pub(crate) const MAX_DEPTH: usize = 500;
/// The most memory that copies made for anchors and aliases may take, for each text.
const MAX_ALIAS_BYTES: usize = 128 << 20;
/// The most text that is parsed again for the sake of spellings that only Go accepts.
const MAX_REPARSED_BYTES: usize = 64 << 20;

/// The documents of a text, with `<<` merged. Lines count from `start`.
pub(crate) fn parse(text: &str, start: &Span) -> Result<Vec<Node>> {
    read(text, start, Mode::Merged)
}

/// The same, as kustomize reads them. It takes JSON for YAML too, and so lacks two of its escapes.
pub(crate) fn parse_as_kustomize(text: &str, start: &Span) -> Result<Vec<Node>> {
    read(text, start, Mode::Kustomize)
}

/// The documents of a text with their comments, and with `<<` left as a key.
pub(crate) fn parse_verbatim(text: &str, start: &Span) -> Result<Vec<Node>> {
    read(text, start, Mode::Verbatim)
}

/// For a text with secrets that a person has typed: fails where reading it would drop part of a value.
pub(crate) fn require_whole_values(text: &str, start: &Span) -> Result<()> {
    read(text, start, Mode::Secrets).map(drop)
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Merged,
    Kustomize,
    Verbatim,
    Secrets,
}

/// The only document of a text that is not empty; null if there is none.
pub(crate) fn parse_one(text: &str, start: &Span) -> Result<Node> {
    let mut documents = parse(text, start)?.into_iter().filter(|document| !document.is_null());
    let first = documents.next().unwrap_or_else(|| Node::null().at(start));
    match documents.next() {
        Some(second) => Err(Error::at(&second.span, "a second YAML document starts here, but only one is allowed")
            .hint("remove the `---` above it, or move the document to a file of its own")),
        None => Ok(first),
    }
}

enum Failure {
    Syntax(ScanError),
    Refused(Error),
    /// Go reads these bytes as one string, where YAML sees a key or a fault.
    Unquoted(Range<usize>),
}

fn read(text: &str, start: &Span, mode: Mode) -> Result<Vec<Node>> {
    let mut text = Cow::Borrowed(text);
    let mut reparsed = 0;
    loop {
        let swallowed = (mode == Mode::Secrets).then(Swallowed::default);
        let (verbatim, has_go_escapes) = (matches!(mode, Mode::Verbatim | Mode::Secrets), mode == Mode::Kustomize);
        let builder = Builder { start: start.clone(), verbatim, has_go_escapes, swallowed, ..Builder::default() };
        let fault = match builder.run(&text) {
            Ok(documents) => return go_rules::require_readable(&text, start).map(|()| documents),
            Err(Failure::Refused(error)) => return Err(error),
            Err(Failure::Syntax(fault)) => fault,
            Err(Failure::Unquoted(range)) => {
                reparsed += text.len();
                if reparsed > MAX_REPARSED_BYTES {
                    let line = start.below(text[..range.start].matches('\n').count() + 1);
                    return Err(
                        Error::at(&line, "too many values in brackets end in `:` or are `-`").hint("quote them")
                    );
                }
                let quoted = format!("'{}'", text[range.clone()].replace('\'', "''"));
                text.to_mut().replace_range(range, &quoted);
                continue;
            }
        };
        // Go reads `"a"# note` as a value and a comment. YAML wants a space there.
        let hash = fault.marker().byte_offset().filter(|&at| text.as_bytes().get(at) == Some(&b'#'));
        match hash {
            Some(at) if matches!(fault.kind(), ErrorKind::CommentNotSeparated) && reparsed < MAX_REPARSED_BYTES => {
                reparsed += text.len();
                text.to_mut().insert(at, ' ');
            }
            _ => return Err(syntax_error(&fault, &text, start)),
        }
    }
}

/// Whether `symbol` stands at `at`, directly before a comma or a closing bracket.
fn ends_flow_item(text: &str, at: usize, symbol: u8) -> bool {
    matches!(text.as_bytes().get(at..at + 2), Some([found, b',' | b']' | b'}']) if *found == symbol)
}

fn syntax_error(fault: &ScanError, text: &str, start: &Span) -> Error {
    let number = fault.marker().line();
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or("");
    let above = text.lines().take(number.saturating_sub(1)).filter(|line| !line.trim().is_empty()).last().unwrap_or("");
    if matches!(fault.kind(), ErrorKind::RecursionLimitExceeded) {
        return too_deep(&start.below(number));
    }
    let hint = if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
        "the file has an unresolved merge conflict; resolve it"
    } else if text.contains('\0') {
        "the file holds NUL bytes; save it as UTF-8"
    } else if text.contains("\u{1b}[") {
        "the file holds a terminal's colour codes; write it without them"
    } else if line.contains(go_rules::is_unprintable) {
        go_rules::HOW_TO_WRITE_CONTROL
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if text.contains(":\u{a0}") {
        "the file has a no-break space (U+00A0) after a colon; write a plain space"
    } else if text.trim_start().starts_with("```") {
        "remove the lines of backticks, which are Markdown's"
    } else if [line, above, text].iter().any(|line| line.trim_start().starts_with("// ")) {
        "a comment starts with `#`, not `//`; in JSON, remove it"
    } else if line.contains("{{") {
        "a template is not YAML; render it first, or quote the value"
    } else {
        "check the indentation here and above, and quote values that hold `: ` or start with a symbol"
    };
    Error::at(&start.below(number), format!("invalid YAML: {}", fault.info())).hint(hint)
}

fn too_deep(span: &Span) -> Error {
    Error::at(span, format!("nesting is deeper than the limit of {MAX_DEPTH} levels")).hint("flatten the document")
}

/// A collection that has begun and not ended.
struct Open {
    node: Node,
    anchor: usize,
    column: usize,
    /// A key that waits for its value.
    key: Option<Node>,
}

#[derive(Default)]
struct Builder {
    start: Span,
    verbatim: bool,
    /// Only the escapes that Go knows are taken.
    has_go_escapes: bool,
    swallowed: Option<Swallowed>,
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    /// How many nodes have been read. Comments and the bounds of documents count too.
    count: usize,
    /// Comments, with their columns, that wait for the next entry or item.
    comments: Vec<(usize, String)>,
    /// From this one on they follow a lone dash, and so stand above the item's first key, not above the whole item.
    first_after_dash: Option<usize>,
}

impl Builder {
    fn run(mut self, text: &str) -> Result<Vec<Node>, Failure> {
        let options = granit_parser::options! {
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
            bom_inside_document_as_content: true,
            emit_comments: self.verbatim,
            max_buffered_comment_events: usize::MAX,
            flow_nesting_limit: MAX_DEPTH,
            block_nesting_limit: MAX_DEPTH,
        };
        for event in Parser::new_from_str_with_options(text, options) {
            let (mut event, place) = event.map_err(|fault| match fault.marker().byte_offset() {
                Some(at) if ends_flow_item(text, at, b'-') => Failure::Unquoted(at..at + 1),
                _ => Failure::Syntax(fault),
            })?;
            if let Event::Scalar { style: ScalarStyle::Plain { .. }, .. } = event
                && self.open.last().is_some_and(|parent| parent.node.flow)
                && let (Some(first), Some(end)) = (place.start.byte_offset(), place.end.byte_offset())
                && first < end
            {
                if text[first..end].starts_with(':') || text[first..end].contains('?') {
                    let problem =
                        "invalid YAML: in brackets, kustomize and Flux take no value with `?` or a leading `:`";
                    let error = Error::at(&self.start.below(place.start.line()), problem);
                    return Err(Failure::Refused(error.hint("put the value in quotes")));
                }
                if ends_flow_item(text, end, b':') {
                    return Err(Failure::Unquoted(first..end + 1));
                }
            }
            if let Event::Scalar { style, .. } = &event
                && self.has_go_escapes
                && style.kind() == ScalarKind::DoubleQuoted
            {
                go_rules::require_known_escapes(place.slice(text).unwrap_or(""), &self.start, place.start.line())
                    .map_err(Failure::Refused)?;
            }
            // The parser spells a missing value `~`, but kustomize treats the two differently.
            if let Event::Scalar { value, .. } = &mut event
                && *value == "~"
                && place.slice(text).is_none_or(|source| !source.contains('~'))
            {
                *value = "".into();
            }
            if let Event::Comment { placement, .. } = &mut event
                && let Some(before) = place.start.byte_offset().and_then(|at| text[..at].rsplit('\n').next())
                && before.contains('-')
                && before.trim_matches(['-', ' ', '#']).is_empty()
            {
                *placement = Placement::Above;
                self.first_after_dash.get_or_insert(self.comments.len());
            }
            if let Some(swallowed) = &mut self.swallowed {
                let top_key = self.open.first().and_then(|document| document.key.as_ref());
                swallowed
                    .see(&event, &place, text, &self.start, top_key.is_some_and(|key| key.text() == "metadata"))
                    .map_err(Failure::Refused)?;
            }
            // A text that starts inside a file may be indented there, by an unknown amount.
            let column = if self.start.line().is_none() { place.start.col() + 1 } else { 0 };
            let span = self.start.below(place.start.line()).in_column(column);
            self.take(event, span, place.start.col()).map_err(Failure::Refused)?;
        }
        if let Some(last) = self.documents.last_mut().filter(|_| !self.comments.is_empty()) {
            last.comments.get_or_insert_default().below.extend(self.comments.drain(..).map(|(_, text)| text));
        }
        self.swallowed.map_or(Ok(()), Swallowed::finish).map_err(Failure::Refused)?;
        Ok(self.documents)
    }

    fn take(&mut self, event: Event<'_>, span: Span, column: usize) -> Result<()> {
        if !matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
            self.count += 1;
            size::require_count(self.count, &span)?;
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let node = self.begin(Value::Scalar(scalar(&value, style, tag.as_deref())), span);
                self.finish(node, anchor_id)
            }
            Event::SequenceStart { style, anchor_id, .. } => {
                self.open(Value::List(Vec::new()), style, anchor_id, span, column)
            }
            Event::MappingStart { style, anchor_id, .. } => {
                self.open(Value::Map(Vec::new()), style, anchor_id, span, column)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span),
            Event::Comment { value, placement, .. } => {
                self.comment(value.into_owned(), placement, column);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A new node. If it is a key or a list item, the waiting comments stand above it.
    fn begin(&mut self, value: Value, span: Span) -> Node {
        let mut node = Node::new(value, span);
        if !self.comments.is_empty() && self.open.last().is_some_and(|parent| parent.key.is_none()) {
            let own =
                self.first_after_dash.take().filter(|_| node.is_map()).unwrap_or(usize::MAX).min(self.comments.len());
            node.comments.get_or_insert_default().above.extend(self.comments.drain(..own).map(|(_, text)| text));
        }
        node
    }

    fn open(&mut self, value: Value, style: StructureStyle, anchor: usize, span: Span, column: usize) -> Result<()> {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep(&span));
        }
        let node = Node { flow: style == StructureStyle::Flow, ..self.begin(value, span) };
        self.open.push(Open { node, anchor, column, key: None });
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(Open { mut node, anchor, column, .. }) = self.open.pop() else { return Ok(()) };
        // A list's dashes may stand in its parent's column, where a comment belongs to the parent.
        let indented = self.open.last().is_none_or(|parent| parent.column < column);
        let own = self.comments.iter().take_while(|(at, _)| indented && *at >= column).count();
        if let Some(last) = last_child(&mut node).filter(|_| own > 0) {
            last.comments.get_or_insert_default().below.extend(self.comments.drain(..own).map(|(_, text)| text));
        }
        if !self.verbatim && node.entries().iter().any(is_merge) {
            merge_keys(&mut node)?;
        }
        self.finish(node, anchor)
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<()> {
        let Some(target) = self.anchors.get(&anchor) else {
            return Err(Error::at(&span, "this alias stands inside its own anchor, which makes a cycle")
                .hint("write the value out instead"));
        };
        let (bytes, depth) = target.measure();
        if self.open.len() + depth > MAX_DEPTH {
            return Err(too_deep(&span));
        }
        self.charge(bytes, &span)?;
        let Node { value, flow, .. } = self.anchors[&anchor].clone();
        let node = Node { flow, ..self.begin(value, span) };
        self.finish(node, 0)
    }

    fn charge(&mut self, bytes: usize, span: &Span) -> Result<()> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_ALIAS_BYTES {
            return Err(Error::at(span, format!("aliases expand past the limit of {} MiB", MAX_ALIAS_BYTES >> 20))
                .hint("use fewer aliases of aliases"));
        }
        Ok(())
    }

    /// Gives a complete node to its parent.
    fn finish(&mut self, mut node: Node, anchor: usize) -> Result<()> {
        if anchor != 0 {
            self.charge(node.measure().0, &node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            self.anchors.clear();
            self.documents.push(node);
            return Ok(());
        };
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Map(entries), Some(Node { value: Value::Scalar(key), span, comments, .. })) => {
                (node.span, node.comments) = (span, comments);
                entries.push(Entry { key, value: node });
            }
            (_, Some(key)) => {
                return Err(Error::at(&key.span, format!("a key must be text, but this one is {}", key.describe()))
                    .hint("quote the value if it starts with `{{` or `[`"));
            }
            (Value::List(items), None) => items.push(node),
            (_, None) => parent.key = Some(node),
        }
        Ok(())
    }

    fn comment(&mut self, text: String, placement: Placement, column: usize) {
        let neighbour = self.open.last_mut().and_then(|parent| parent.key.as_mut().or(last_child(&mut parent.node)));
        match neighbour {
            Some(node)
                if placement == Placement::Right && node.comments.as_ref().is_none_or(|all| all.beside.is_none()) =>
            {
                node.comments.get_or_insert_default().beside = Some(text);
            }
            _ => self.comments.push((column, text)),
        }
    }
}

fn last_child(node: &mut Node) -> Option<&mut Node> {
    match &mut node.value {
        Value::List(items) => items.last_mut(),
        Value::Map(entries) => entries.last_mut().map(|entry| &mut entry.value),
        Value::Scalar(_) => None,
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&granit_parser::Tag>) -> Scalar {
    let style = match style.kind() {
        ScalarKind::SingleQuoted => Style::Single,
        ScalarKind::DoubleQuoted => Style::Double,
        ScalarKind::Literal => Style::Literal,
        ScalarKind::Folded => Style::Folded,
        _ => Style::Plain,
    };
    let Some(tag) = tag.filter(|tag| tag.original() != "!") else {
        return if style == Style::Plain { Scalar::plain(text) } else { Scalar::new(text, Tag::Str, style) };
    };
    let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
    let tag = match name.as_deref() {
        Some("null") => Tag::Null,
        Some("bool") => Tag::Bool,
        Some("int") => Tag::Int,
        Some("float") => Tag::Float,
        Some("timestamp") => Tag::Time,
        Some("binary") => Tag::Binary,
        _ => Tag::Str,
    };
    Scalar { tagged: name.as_deref() != Some("merge"), ..Scalar::new(text, tag, style) }
}

fn is_merge(entry: &Entry) -> bool {
    entry.key.text == "<<" && entry.key.style == Style::Plain && !entry.key.tagged
}

/// Replaces `<<` with the entries that it names. The mapping's own keys win, and then the earlier source.
fn merge_keys(node: &mut Node) -> Result<()> {
    let Value::Map(entries) = &mut node.value else { return Ok(()) };
    let merges: Vec<Entry> = entries.extract_if(.., |entry| is_merge(entry)).collect();
    super::node::reject_duplicates(&merges)?;
    let mut present: HashSet<_> = entries.iter().map(|entry| entry.key.text.clone()).collect();
    for Entry { value, .. } in merges {
        let span = value.span.clone();
        for source in if let Value::List(sources) = value.value { sources } else { vec![value] } {
            let Value::Map(inherited) = source.value else {
                return Err(Error::at(&span, "`<<` takes a mapping or a list of mappings")
                    .hint("point it at the anchor of a mapping"));
            };
            entries.extend(inherited.into_iter().filter(|entry| present.insert(entry.key.text.clone())));
        }
    }
    Ok(())
}
