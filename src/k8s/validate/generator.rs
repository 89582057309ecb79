//! What source-watcher refuses in an ArtifactGenerator, although its CRD allows it.

use super::structure::Validator;
use crate::format::yaml::Node;
use crate::k8s::object::kinds;

pub(super) fn check(object: &Node, validator: &mut Validator<'_>) {
    if !object.is(kinds::ARTIFACT_GENERATOR) {
        return;
    }
    let (sources, artifacts) = (object.list_at(&["spec", "sources"]), object.list_at(&["spec", "artifacts"]));
    for (list, items, keys) in [("sources", sources, &["alias"][..]), ("artifacts", artifacts, &["name", "namespace"])]
    {
        let is_same = |a: &Node, b: &Node| keys.iter().all(|key| a.text_at(&[key]) == b.text_at(&[key]));
        for (index, item) in items.iter().enumerate().filter(|(_, item)| !item.has_unknown()) {
            if items[..index].iter().any(|earlier| is_same(earlier, item)) {
                let path = format!("spec.{list}[{index}].{}", keys[0]);
                validator.fault(&item.span, &path, "is that of an earlier item", "rename or remove one of them");
            }
        }
    }
    let may_be = |alias: &str| sources.iter().any(|source| source.has_unknown() || source.text_at(&["alias"]) == alias);
    for (index, revision) in artifacts.iter().enumerate().filter_map(|(index, one)| Some((index, one.get("revision")?)))
    {
        if revision.text().strip_prefix('@').is_some_and(|alias| !revision.has_unknown() && !may_be(alias)) {
            let path = format!("spec.artifacts[{index}].revision");
            validator.fault(
                &revision.span,
                &path,
                "is the alias of no source",
                "write `@` and the `alias` of one of `spec.sources`",
            );
        }
    }
}
