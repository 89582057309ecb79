//! The Kustomizations and ResourceSets of each cluster, drawn as `gen tree` prints them.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use crate::analysis::{Graph, State, Unit};
use crate::base::diag::{counted, visible};

pub(crate) fn text(graphs: &[Graph]) -> String {
    graphs.iter().map(|graph| format!("{}\n{}", visible(&graph.name), branch(graph, 0, "", true))).collect()
}

pub(crate) fn json(graphs: &[Graph]) -> String {
    format!("{:#}\n", json!({"clusters": graphs.iter().map(describe_graph).collect::<Json>()}))
}

fn state(unit: &Unit) -> &'static str {
    match unit.state {
        State::Built => "built",
        State::Partial(_) | State::NotBuilt(_) | State::NoSource | State::NotRendered => "not built",
        State::Failed(_) => "failed",
    }
}

fn full_name(unit: &Unit) -> String {
    format!("{}/{}", unit.key.namespace, unit.key.name)
}

fn summary(unit: &Unit) -> String {
    match (&unit.state, unit.objects.len()) {
        (State::Built, count) => counted(count, "object"),
        (State::Partial(_), count) => format!("{}, and more that are not built", counted(count, "object")),
        _ => state(unit).to_owned(),
    }
}

fn branch(graph: &Graph, position: usize, indent: &str, last: bool) -> String {
    let unit = &graph.units[position];
    let after: Vec<String> = unit.depends_on().map(|other| other.key.name.to_string()).collect();
    let after = if after.is_empty() { String::new() } else { format!(", after {}", after.join(", ")) };
    let line = format!(
        "{indent}{} {}  {}  ({}{after})",
        if last { "└──" } else { "├──" },
        full_name(unit),
        if unit.is_kustomization() { format!("./{}", unit.path()) } else { unit.key.kind.to_string() },
        summary(unit)
    );
    let mut out = visible(&line) + "\n";
    let children: Vec<usize> = (position..graph.units.len())
        .filter(|&other| graph.units[other].parent == Some(position) && graph.units[other].release().is_none())
        .collect();
    let indent = [indent, if last { "    " } else { "│   " }].concat();
    out.extend(children.iter().map(|&child| branch(graph, child, &indent, children.last() == Some(&child))));
    out
}

fn describe_graph(graph: &Graph) -> Json {
    let describe = |unit: &Unit| {
        let source = unit.source().key;
        json!({
            "namespace": unit.key.namespace.as_str(),
            "name": unit.key.name.as_str(),
            "path": format!("./{}", unit.path()),
            "source": {"kind": source.kind.as_str(), "namespace": source.namespace.as_str(), "name": source.name.as_str()},
            "parent": unit.parent.map(|parent| full_name(&graph.units[parent])),
            "dependsOn": unit.depends_on().map(|other| format!("{}/{}", other.key.namespace, other.key.name)).collect::<Json>(),
            "state": state(unit),
            "objects": unit.objects.len(),
        })
    };
    let describe_set = |unit: &Unit| {
        let mut described = describe(unit);
        described
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, _| name != "path" && name != "source"));
        described
    };
    json!({
        "name": graph.name,
        "kustomizations": graph.kustomizations().map(describe).collect::<Json>(),
        "resourceSets": graph.resource_sets().map(describe_set).collect::<Json>(),
    })
}

/// A solid arrow applies; a dotted one waits.
pub(crate) fn mermaid(graphs: &[Graph]) -> String {
    // Anything else could end a label, or be read as markup.
    let label =
        |text: &str| {
            text.chars()
                .map(|c| {
                    if c.is_alphanumeric() || " /.-".contains(c) {
                        c.to_string()
                    } else {
                        format!("#{};", u32::from(c))
                    }
                })
                .collect::<String>()
        };
    let mut out = "flowchart LR\n".to_owned();
    for (cluster, graph) in graphs.iter().enumerate() {
        let _ = writeln!(out, "  subgraph c{cluster}[\"{}\"]", label(&graph.name));
        for (position, unit) in graph.units.iter().enumerate().filter(|(_, unit)| unit.release().is_none()) {
            let _ = writeln!(out, "    c{cluster}k{position}[\"{}<br>{}\"]", label(&full_name(unit)), summary(unit));
            out.extend(unit.parent.map(|parent| format!("    c{cluster}k{parent} --> c{cluster}k{position}\n")));
            let targets = unit.depends_on().filter_map(|other| graph.position(&other.key));
            out.extend(targets.map(|target| format!("    c{cluster}k{position} -.-> c{cluster}k{target}\n")));
        }
        out.push_str("  end\n");
    }
    out
}
