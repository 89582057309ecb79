//! The paths of the two tables: keys joined by `.`. A list on the way stands for each of its items, and `**` for any depth.
//! All that follows `annotations` is one key.

use crate::format::yaml::Node;

/// Calls `found` with each value at a path, after the mapping that holds it.
pub(super) fn visit<'n>(node: &'n Node, path: &str, found: &mut dyn FnMut(&'n Node, &'n Node)) {
    if node.is_list() {
        return node.items().iter().for_each(|item| visit(item, path, found));
    }
    match path.split_once('.') {
        _ if !node.is_map() => {}
        Some(("**", rest)) => {
            visit(node, rest, found);
            node.children().for_each(|child| visit(child, path, found));
        }
        Some(("annotations", key)) => node
            .get("annotations")
            .into_iter()
            .for_each(|all| all.get(key).into_iter().for_each(|value| found(all, value))),
        Some((key, rest)) => node.get(key).into_iter().for_each(|child| visit(child, rest, found)),
        None => match node.get(path) {
            Some(list) if list.is_list() => list.items().iter().for_each(|item| found(node, item)),
            Some(value) => found(node, value),
            None => {}
        },
    }
}

pub(super) fn values<'n>(node: &'n Node, path: &str) -> Vec<&'n Node> {
    let mut all = Vec::new();
    visit(node, path, &mut |_, value| all.push(value));
    all
}
