//! What helm-controller compares of a chart's object with the cluster.

use super::is_hook;
use crate::base::pattern::Pattern;
use crate::format::yaml::{Node, Value};
use crate::k8s::object::Id;
use crate::k8s::object::kinds::HELM_GROUP;

/// An object as Helm applies it, less the fields that its release ignores; `None` if it is not compared at all.
pub(crate) fn for_drift(object: &Node, release: &Node) -> Option<Node> {
    let switch = format!("{HELM_GROUP}/driftDetection");
    if is_hook(object)
        || ["labels", "annotations"].iter().any(|field| object.text_at(&["metadata", field, &switch]) == "disabled")
    {
        return None;
    }
    let mut wanted = object.clone();
    wanted
        .dig_mut(&["metadata", "labels"])
        .into_iter()
        .for_each(|labels| labels.set("app.kubernetes.io/managed-by", Node::string("Helm")));
    let rules = release
        .list_at(&["spec", "driftDetection", "ignore"])
        .iter()
        .filter(|rule| selects(rule.get("target"), object));
    for pointer in rules.flat_map(|rule| rule.list_at(&["paths"])) {
        let keys: Vec<String> =
            pointer.text().split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
        remove(&mut wanted, keys.split_first()?);
    }
    Some(wanted)
}

/// A selector of labels or annotations is taken to match, so that no field is called drift that Flux may ignore.
fn selects(target: Option<&Node>, object: &Node) -> bool {
    let Id { gvk, namespace, name } = Id::of(object);
    let fields =
        [("group", gvk.group), ("version", gvk.version), ("kind", gvk.kind), ("namespace", namespace), ("name", name)];
    let fits = |wanted: &str, own: &str| Pattern::new(wanted).is_ok_and(|pattern| pattern.matches(own));
    target.is_none_or(|target| fields.iter().all(|(field, own)| fits(target.text_at(&[field]), own)))
}

fn remove(node: &mut Node, (key, rest): (&String, &[String])) {
    let position = key.parse::<usize>().ok().filter(|position| *position < node.items().len());
    match (rest.split_first(), position, &mut node.value) {
        (None, Some(position), Value::List(items)) => drop(items.remove(position)),
        (Some(rest), Some(position), Value::List(items)) => remove(&mut items[position], rest),
        (None, ..) => drop(node.remove(key)),
        (Some(rest), ..) => node.get_mut(key).into_iter().for_each(|inner| remove(inner, rest)),
    }
}
