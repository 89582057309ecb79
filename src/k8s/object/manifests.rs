//! Reads a file of Kubernetes objects as kustomize does.

use std::collections::VecDeque;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree;
use crate::format::yaml::{self, Dialect, Node, Value};

/// The objects of a file, with lists flattened and empty documents dropped.
pub(crate) fn parse_manifests(bytes: &[u8], file: &Span) -> Result<Vec<Node>> {
    let objects = from_text(&tree::decode(bytes, file)?, file)?;
    match &objects[..] {
        [_, second, ..] if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => Err(Error::at(
            &second.span,
            "the file is UTF-16, of which kustomize and Flux silently read only the first document",
        )
        .hint("save it as UTF-8")),
        _ => Ok(objects),
    }
}

pub(crate) fn from_text(text: &str, start: &Span) -> Result<Vec<Node>> {
    let documents = yaml::parse_as_kustomize(text, start)?;
    require_plain_documents(text, start)?;
    let separators = count_separators(text, start)?;
    let mut pending: VecDeque<Node> = documents.into();
    // kustomize unwraps a lone `List` before it parses anything else, and so keeps the spelling of its items.
    if let (0, Some(list)) = (separators, pending.front_mut())
        && matches!(list.kind(), "List" | "ResourceList")
        && list.get("items").is_some_and(|items| items.entries().is_empty())
        && let Some(items) = list.remove("items")
    {
        pending = if let Value::List(items) = items.value { items.into() } else { VecDeque::new() };
    }
    let mut objects = Vec::with_capacity(pending.len());
    while let Some(mut node) = pending.pop_front() {
        if node.is_empty() {
            continue;
        }
        require_identity(&node)?;
        if !node.kind().ends_with("List") || node.get("items").is_none() {
            objects.push(node);
            continue;
        }
        yaml::normalize(&mut node, Dialect::Modern)?;
        match node.remove("items") {
            Some(Node { value: Value::List(items), .. }) => pending.extend(items.into_iter().map(as_json)),
            Some(items) if !items.is_null() => {
                return Err(Error::at(&items.span, format!("`items` must be a list, not {}", items.describe()))
                    .hint("start each item with `- `"));
            }
            _ => {}
        }
    }
    Ok(objects)
}

/// The items of other lists are written as JSON and read again, which quotes every string.
fn as_json(mut item: Node) -> Node {
    item.flow = true;
    item.for_each_mut(&mut |node| {
        if let Some(scalar) = node.scalar_mut().filter(|scalar| scalar.tag == yaml::Tag::Str) {
            scalar.style = yaml::Style::Double;
        }
    });
    item
}

/// kustomize cuts a file at lines that start with `---`, and allows nothing but a comment after the dashes.
fn count_separators(text: &str, start: &Span) -> Result<usize> {
    let mut count = 0;
    for (at, _) in text.match_indices("\n---") {
        let Some((rest, _)) = text[at + 4..].split_once('\n') else { break };
        if !rest.trim().is_empty() && !rest.trim_start().starts_with('#') {
            let line = text[..at].matches('\n').count() + 2;
            return Err(Error::at(&start.below(line), "kustomize allows nothing after `---` but a comment")
                .hint("move the rest to the next line"));
        }
        count += 1;
    }
    Ok(count)
}

/// kustomize reads one document from each piece between lines of `---`. So it fails on a piece that has nothing but a
/// directive or `...`, and drops what follows `...` in any other.
fn require_plain_documents(text: &str, start: &Span) -> Result<()> {
    let is_content = |(line, _): &(&str, usize)| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let is_end = |line: &str| line.strip_prefix("...").is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(is_content).peekable();
    if let Some((_, number)) = lines.peek().filter(|(line, _)| line.starts_with('%') || is_end(line)) {
        return Err(Error::at(
            &start.below(*number),
            "kustomize allows nothing but comments before the first document",
        )
        .hint("remove the line"));
    }
    if memchr::memmem::find(text.as_bytes(), b"\n...").is_none() {
        return Ok(());
    }
    while let Some((line, number)) = lines.next() {
        let starts_anew = |next: &str| next.starts_with("---") || next.starts_with('%') || is_end(next);
        if is_end(line) && lines.peek().is_some_and(|(next, _)| !starts_anew(next)) {
            return Err(Error::at(&start.below(number), "kustomize and Flux silently drop the document after `...`")
                .hint("write `---` in its place"));
        }
    }
    Ok(())
}

pub(crate) fn require_identity(node: &Node) -> Result<()> {
    let kind = node.kind();
    let error = if !node.is_map() {
        Error::at(&node.span, format!("expected a Kubernetes object, found {}", node.describe()))
            .hint("a file that is no manifest, such as a JSON patch, does not belong among the resources")
    } else if kind.is_empty() && node.get("resources").is_some_and(Node::is_list) {
        Error::at(&node.span, "the object has no `kind`")
            .hint("if this is a kustomization, list its folder, not its file")
    } else if kind.is_empty() {
        Error::at(&node.span, "the object has no `kind`")
            .hint("add it; a file that is no manifest, such as Helm values, does not belong among the resources")
    } else if node.name().is_empty() && !kind.ends_with("List") {
        let hint = match kind {
            "Kustomization" | "Component" if node.get("spec").is_none() => {
                "list the kustomization's folder, not its file"
            }
            _ => "add it; kustomize cannot work with `generateName` alone",
        };
        Error::at(&node.get("metadata").unwrap_or(node).span, format!("the {kind} has no `metadata.name`")).hint(hint)
    } else {
        return Ok(());
    };
    Err(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "kind: A\nmetadata: {name: a}\n";

    fn refused_line(text: &str) -> Option<u32> {
        from_text(text, &Span::file("a.yaml")).err().map(|error| error.span().line().unwrap())
    }

    #[test]
    fn valid_yaml_that_kustomize_refuses_is_refused_on_its_line() {
        for value in [r#""x\/y""#, r#""\\\/""#, r#""\ud83d\ude00""#, "&x.y v", "[&é v]", "&x: v", "a\u{2028}b"] {
            assert_eq!(refused_line(&format!("{HEAD}b: {value}\n")), Some(3), "{value}");
        }
        for line in ["%YAML 1.2\n---", "%YAML 1.1\n---", "%TAG ! tag:a,2000:\n---", "..."] {
            assert_eq!(refused_line(&format!("# A comment.\n{line}\n{HEAD}")), Some(2), "{line}");
        }
        assert_eq!(refused_line(r#"{"kind": "A", "metadata": {"name": "a\/b"}}"#), Some(1));
        assert_eq!(refused_line(&format!("{HEAD}...\n{HEAD}")), Some(3));
    }

    #[test]
    fn what_only_looks_like_it_is_taken() {
        for value in
            [r#""x\\/y""#, r"'x\/y'", r"x\/y", r#""\ud7ff\U0001F600""#, "&x-y_1 v", "a &x.y b", "|\n  &x.y \"\\/\""]
        {
            assert_eq!(refused_line(&format!("{HEAD}b: {value}\n")), None, "{value}");
        }
        assert_eq!(refused_line(&format!("{HEAD}...\n# A comment.\n---\n{HEAD}...\n")), None);
    }
}
