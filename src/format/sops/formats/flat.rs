//! The `sops` block in formats without nesting, where a field has a name such as `age__list_0__map_enc`.

use crate::format::yaml::{MAX_DEPTH, Node, Value};

/// The name and text of each field.
pub(super) fn flatten(metadata: &Node) -> Vec<(String, &str)> {
    let mut fields = Vec::new();
    metadata.entries().iter().for_each(|entry| collect(entry.key.text.to_string(), &entry.value, &mut fields));
    fields
}

fn collect<'a>(name: String, node: &'a Node, fields: &mut Vec<(String, &'a str)>) {
    for (index, item) in node.items().iter().enumerate() {
        collect(format!("{name}__list_{index}"), item, fields);
    }
    for entry in node.entries() {
        collect(format!("{name}__map_{}", entry.key.text), &entry.value, fields);
    }
    if node.scalar().is_some() && !node.is_null() {
        fields.push((name, node.text()));
    }
}

/// Sets the field of that name.
pub(super) fn set(metadata: &mut Node, name: &str, value: Node) {
    let mut node = metadata;
    for (depth, part) in name.split("__").take(MAX_DEPTH).enumerate() {
        node = match part.strip_prefix("list_").and_then(|index| index.parse::<u8>().ok()).map(usize::from) {
            Some(index) => {
                let mut items =
                    if let Value::List(items) = &mut node.value { std::mem::take(items) } else { Vec::new() };
                items.resize(items.len().max(index + 1), Node::null());
                *node = Node::list(items);
                &mut node.items_mut()[index]
            }
            None => node.get_or_insert(part.strip_prefix("map_").filter(|_| depth > 0).unwrap_or(part), Node::null),
        };
    }
    *node = value;
}
