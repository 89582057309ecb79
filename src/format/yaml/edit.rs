//! Edits to a user's file that keep its comments and layout.
//!
//! Each edit is made twice, to the text and to the nodes. If the new text does not parse to the new nodes, the edit is
//! refused.

use std::str::FromStr;

use yaml_edit::{Document, YamlFile, YamlNode};

use super::{Layout, Node, Step, Value, emit, parse_one};
use crate::base::diag::{Error, Result, Span};

pub(crate) struct Editor {
    text: String,
    node: Node,
    file: Span,
    crlf: bool,
    changed: bool,
    /// During a [batch](Self::batch): the syntax tree that takes the edits, while `text` lags behind.
    pending: Option<YamlFile>,
}

enum Edit<'a> {
    Set(&'a str, Node),
    Insert(usize, Node),
    Remove(usize),
    Unset(&'a str),
}

impl Editor {
    pub(crate) fn new(text: &str, file: &Span) -> Result<Self> {
        let node = parse_one(text, file)?;
        node.reject_duplicate_keys()?;
        let mut lines = text.replace("\r\n", "\n");
        if !lines.is_empty() && !lines.ends_with('\n') {
            lines.push('\n');
        }
        Ok(Self { text: lines, node, file: file.clone(), crlf: text.contains("\r\n"), changed: false, pending: None })
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn get(&self, path: &[Step<'_>]) -> Option<&Node> {
        path.iter().try_fold(&self.node, |node, step| node.step(*step))
    }

    /// The new text, if any edit changed it.
    pub(crate) fn finish(self) -> Option<String> {
        self.changed.then(|| if self.crlf { self.text.replace('\n', "\r\n") } else { self.text })
    }

    /// Makes many edits, and parses the file once for all of them and not once for each. If the result is not as it
    /// should be, `edits` runs again with each edit checked, to find the one at fault.
    pub(crate) fn batch(&mut self, edits: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        let pending = YamlFile::from_str(&self.text).ok().filter(|_| !self.node.is_null());
        let mut trial = Self {
            text: self.text.clone(),
            node: self.node.clone(),
            pending,
            changed: false,
            file: self.file.clone(),
            ..*self
        };
        if trial.pending.is_some() && edits(&mut trial).is_ok() {
            if !trial.changed {
                return Ok(());
            }
            let text = trial.pending.as_ref().map(YamlFile::to_string).unwrap_or_default();
            if let Some(node) = parse_one(&text, &self.file).ok().filter(|node| node.same_data(&trial.node)) {
                (self.text, self.node, self.changed) = (text, node, true);
                return Ok(());
            }
        }
        edits(self)
    }

    /// Sets `key` in the mapping at `path`, making the mappings on the way.
    pub(crate) fn set(&mut self, path: &[Step<'_>], key: &str, value: Node) -> Result<()> {
        let parent = self.get(path);
        if parent.and_then(|parent| parent.get(key)).is_some_and(|old| old.same_data(&value)) {
            return Ok(());
        }
        match path.split_last() {
            Some((Step::Key(last), above)) if parent.is_none_or(Node::is_empty) => {
                self.set(above, last, Node::map([(key, value)]))
            }
            _ => self.apply(path, Edit::Set(key, value)),
        }
    }

    /// Adds an item to the list at `path`, at `index` or else at the end, making the list if need be.
    pub(crate) fn insert(&mut self, path: &[Step<'_>], index: usize, item: Node) -> Result<()> {
        let list = self.get(path);
        match path.split_last() {
            Some((Step::Key(last), above)) if list.is_none_or(Node::is_empty) => {
                self.set(above, last, Node::list([item]))
            }
            _ => self.apply(path, Edit::Insert(index.min(list.map_or(0, |list| list.items().len())), item)),
        }
    }

    pub(crate) fn push(&mut self, path: &[Step<'_>], item: Node) -> Result<()> {
        self.insert(path, usize::MAX, item)
    }

    /// Removes an item of the list at `path`.
    pub(crate) fn remove(&mut self, path: &[Step<'_>], index: usize) -> Result<()> {
        self.apply(path, Edit::Remove(index))
    }

    /// Removes `key` from the mapping at `path`, if it is there.
    pub(crate) fn unset(&mut self, path: &[Step<'_>], key: &str) -> Result<()> {
        match self.get(path).and_then(|parent| parent.get(key)) {
            Some(_) => self.apply(path, Edit::Unset(key)),
            None => Ok(()),
        }
    }

    fn apply(&mut self, path: &[Step<'_>], edit: Edit<'_>) -> Result<()> {
        let done = match &self.pending {
            Some(syntax) => edit_syntax(syntax, path, &edit).and_then(|()| edit_node(&mut self.node, path, &edit)),
            None => self.checked(path, &edit).map(|edited| (self.text, self.node) = edited),
        };
        done.ok_or_else(|| {
            let change = match edit {
                Edit::Set(key, value) => {
                    format!("set this here:\n{}", emit([&Node::map([(key, value)])], Layout::HUMAN))
                }
                Edit::Insert(_, item) => format!("add this here:\n{}", emit([&Node::list([item])], Layout::HUMAN)),
                Edit::Remove(index) => format!("remove item {} here", index + 1),
                Edit::Unset(key) => format!("remove `{key}` here"),
            };
            Error::at(self.node.locate(path), "cannot edit this file without changing something else in it")
                .note("the place has an unexpected type, or an anchor shares it")
                .quoting(format!("gen wanted to {change}").replace('\n', "\n  ").trim_end())
                .hint("make that change by hand, and run the command again")
        })?;
        self.changed = true;
        Ok(())
    }

    /// The text and the nodes after an edit, if the two agree.
    fn checked(&self, path: &[Step<'_>], edit: &Edit<'_>) -> Option<(String, Node)> {
        let text = match edit {
            Edit::Set(key, value) if self.node.is_null() => {
                self.text.clone() + &emit([&Node::map([(*key, value.clone())])], Layout::HUMAN)
            }
            _ => {
                let syntax = YamlFile::from_str(&self.text).ok()?;
                edit_syntax(&syntax, path, edit).map(|()| syntax.to_string())?
            }
        };
        let (node, mut wanted) = (parse_one(&text, &self.file).ok()?, self.node.clone());
        edit_node(&mut wanted, path, edit)?;
        wanted.same_data(&node).then_some((text, node))
    }
}

fn edit_node(root: &mut Node, path: &[Step<'_>], edit: &Edit<'_>) -> Option<()> {
    let place = path.iter().try_fold(root, |node, step| match step {
        Step::Key(key) => node.get_mut(key),
        Step::Index(index) => node.items_mut().get_mut(*index),
    })?;
    match (edit, &mut place.value) {
        (Edit::Set(key, value), _) => place.set(key, value.clone()),
        (Edit::Insert(index, item), Value::List(items)) => items.insert(*index, item.clone()),
        (Edit::Remove(index), Value::List(items)) if *index < items.len() => drop(items.remove(*index)),
        (Edit::Unset(key), _) => drop(place.remove(key)),
        _ => return None,
    }
    Some(())
}

fn edit_syntax(file: &YamlFile, path: &[Step<'_>], edit: &Edit<'_>) -> Option<()> {
    let root = YamlNode::Mapping(file.documents().find_map(|document| document.as_mapping())?);
    let place = path.iter().try_fold(root, |node, step| match step {
        Step::Key(key) => node.as_mapping()?.get(*key),
        Step::Index(index) => node.as_sequence()?.get(*index),
    })?;
    match edit {
        Edit::Set(key, value) => place.as_mapping()?.set(fragment(&Node::string(key))?, fragment(value)?),
        Edit::Insert(index, item) => place.as_sequence()?.insert(*index, fragment(item)?),
        Edit::Remove(index) => drop(place.as_sequence()?.remove(*index)),
        Edit::Unset(key) => drop(place.as_mapping()?.remove(*key)),
    }
    Some(())
}

/// A value for yaml-edit, spelled by our emitter so that strings stay strings.
fn fragment(value: &Node) -> Option<YamlNode> {
    Document::from_str(&emit([&Node::map([("value", value.clone())])], Layout::HUMAN)).ok()?.get("value")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_keep_comments_and_line_ends_and_quote_strings() {
        let mut editor = Editor::new("# top\r\na:  # why\r\n  b: 1\r\n", &Span::default()).unwrap();
        editor.push(&[Step::Key("a"), Step::Key("yes"), Step::Key("list")], Node::string("0123")).unwrap();
        let expected = "# top\r\na:  # why\r\n  b: 1\r\n  \"yes\":\r\n    list:\r\n      - \"0123\"\r\n";
        assert_eq!(editor.finish().unwrap(), expected);
    }

    #[test]
    fn an_edit_that_an_alias_would_spread_is_refused() {
        let mut editor = Editor::new("a: &shared\n  x: 1\nb: *shared\n", &Span::default()).unwrap();
        let error = editor.set(&[Step::Key("a")], "x", Node::string("two")).unwrap_err();
        assert!(error.to_string().contains("make that change by hand"));
        assert!(editor.batch(|editor| editor.set(&[Step::Key("a")], "x", Node::string("two"))).is_err());
    }

    #[test]
    fn a_batch_gives_the_same_text_as_single_edits() {
        let edits = |editor: &mut Editor| {
            editor.insert(&[Step::Key("rules")], 1, Node::map([("c", Node::string("x")), ("d", Node::string("y"))]))?;
            editor.remove(&[Step::Key("rules")], 0)?;
            editor.set(&[Step::Key("more")], "e", Node::string("z"))
        };
        let [mut single, mut batched] =
            [(); 2].map(|()| Editor::new("rules:\n  - a: 1\n  # why\n  - b: 2\n", &Span::default()).unwrap());
        edits(&mut single).unwrap();
        batched.batch(edits).unwrap();
        assert_eq!(single.finish().unwrap(), batched.finish().unwrap());
    }
}
