//! The submodules that a tree's `.gitmodules` names.

use std::collections::BTreeMap;

use super::{Tree, comparable, path};

#[derive(Default)]
pub(crate) struct Submodule {
    pub(crate) path: String,
    pub(crate) url: String,
}

/// The file has the syntax of git's settings: keys ignore case, and a section may be opened twice.
pub(crate) fn submodules(tree: &dyn Tree) -> Vec<Submodule> {
    let text = comparable(&tree.read(".gitmodules").ok().flatten().unwrap_or_default());
    let (mut all, mut section, mut lines) = (BTreeMap::<&str, Submodule>::new(), "", text.lines());
    while let Some(mut line) = lines.next() {
        if let Some(header) = line.trim_start().strip_prefix('[') {
            (section, line) = header.split_once("\"]").or(header.split_once(']')).unwrap_or((header, ""));
        }
        let Some((key, rest)) = line.split_once('=').filter(|(key, _)| !key.contains(['#', ';'])) else { continue };
        let (submodule, value) = (all.entry(section).or_default(), value(rest, &mut lines));
        match key.trim().to_ascii_lowercase().as_str() {
            "path" => submodule.path = path::join("", &value).unwrap_or_default(),
            "url" => submodule.url = value,
            _ => {}
        }
    }
    all.into_values().filter(|found| !found.path.is_empty()).collect()
}

/// What follows `=`, less its quotes and its comment. After a final `\`, it goes on in the next of `lines`.
fn value<'a>(start: &'a str, lines: &mut impl Iterator<Item = &'a str>) -> String {
    let (mut value, mut is_quoted, mut chars) = (String::new(), false, start.chars());
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => match chars.next() {
                Some(escaped) => value.push(escaped),
                None => chars = lines.next().unwrap_or("").chars(),
            },
            c => value.push(c),
        }
    }
    value.trim().to_owned()
}
