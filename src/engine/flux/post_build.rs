//! What kustomize-controller does to the objects after kustomize has built them.

use foldhash::HashMap;

use super::{Ciphertext, Remark, Variables, decrypt, substitute};
use crate::base::diag::{Error, Result};
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Dialect, Node, Tag};
use crate::k8s::object::Id;
use crate::k8s::object::kinds::KUSTOMIZE_GROUP;
use crate::k8s::redact::MASK;

/// What was noticed on the way, which holds even if the build then fails.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) ciphertexts: Vec<Ciphertext>,
    pub(crate) remarks: Vec<Remark>,
}

/// Whether a Kustomization passes a value that gen cannot know on to its objects.
pub(crate) fn has_unknown_inputs(kustomization: &Node) -> bool {
    ["patches", "images", "targetNamespace"].iter().filter_map(|field| kustomization.spec(field)).any(Node::has_unknown)
}

/// Substitutes variables, marks what gen cannot know, and adds Flux's labels.
pub(crate) fn post_build(
    kustomization: &Node,
    objects: &mut [Node],
    variables: Option<&Variables>,
    output: &mut Output,
) -> Result<()> {
    let inherits_unknown = has_unknown_inputs(kustomization);
    let is_unknown =
        |text: &str| ciphertext::is_value(text) || (inherits_unknown && (text.contains("${") || text.contains(MASK)));
    for (position, object) in objects.iter_mut().enumerate() {
        let ciphertexts = decrypt::take_ciphertexts(object, position);
        let quoted = variables.and_then(|_| substitute::survey(object));
        yaml::normalize(object, Dialect::Modern)?;
        variables.iter().try_for_each(|variables| variables.require_valid_names(object))?;
        if let Some((variables, quoted)) = variables.zip(quoted) {
            variables.apply(object, &quoted, &mut output.remarks)?;
        }
        if !ciphertexts.is_empty() || inherits_unknown {
            object.for_each_mut(&mut |node| {
                if let Some(scalar) = node.scalar_mut().filter(|scalar| is_unknown(&scalar.text)) {
                    scalar.tag = Tag::Unknown;
                }
            });
        }
        output.ciphertexts.extend(ciphertexts);
        add_metadata(object, kustomization);
    }
    variables.map_or(Ok(()), |_| require_distinct(objects))
}

fn require_distinct(objects: &[Node]) -> Result<()> {
    let mut seen: HashMap<Id<'_>, &Node> = HashMap::default();
    for object in objects.iter().filter(|object| object.unknown_name().is_none()) {
        if let Some(first) = seen.insert(Id::of(object), object) {
            return Err(Error::at(&object.span, "after substitution, this object has the name of another")
                .note(format!("the other is at {}", first.span))
                .hint("give the variables in their names different values"));
        }
    }
    Ok(())
}

/// Adds the owner labels and `commonMetadata`.
fn add_metadata(object: &mut Node, kustomization: &Node) {
    let span = object.span.clone();
    let metadata = object.get_or_insert("metadata", Node::null);
    let mut set = |field: &str, key: &str, value: Node| {
        let map = metadata.get_or_insert(field, || Node::map([]).at(&span));
        // A field of the wrong type is left for validation to find.
        if map.is_map() || map.is_null() {
            map.set(key, value);
        }
    };
    for key in ["name", "namespace"] {
        let value = kustomization.dig(&["metadata", key]).cloned().unwrap_or_else(|| Node::string("").at(&span));
        set("labels", &[KUSTOMIZE_GROUP, "/", key].concat(), value);
    }
    for field in ["labels", "annotations"] {
        let common = kustomization.dig(&["spec", "commonMetadata", field]).map(Node::entries).unwrap_or_default();
        common.iter().for_each(|entry| set(field, &entry.key.text, entry.value.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::diag::Span;
    use crate::engine::flux::SecretVariables;
    use crate::k8s::object::Kustomization;

    const KUSTOMIZATION: &str =
        "{metadata: {name: apps, namespace: flux-system}, spec: {postBuild: {substitute: {PORT: '80'},
        substituteFrom: [{kind: Secret, name: vars}]}}}";
    const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {TOKEN: hunter2}}";

    fn run(data: &str, are_revealed: bool) -> (Node, Output) {
        let [kustomization, secret, object] = [KUSTOMIZATION, SECRET, &format!("{{kind: ConfigMap, data: {data}}}")]
            .map(|text| yaml::parse_one(text, &Span::file("a.yaml")).unwrap());
        let sources: Vec<_> =
            Kustomization(&kustomization).variable_sources().map(|from| (from, Some(&secret))).collect();
        let secrets = SecretVariables { are_revealed, keep_expressions: false };
        let variables = Variables::gather(&kustomization, &sources, &<_>::default(), secrets);
        let (mut objects, mut output) = ([object], Output::default());
        post_build(&kustomization, &mut objects, variables.as_ref(), &mut output).unwrap();
        let [object] = objects;
        (object, output)
    }

    #[test]
    fn quotes_do_not_keep_a_substituted_number_a_string() {
        let (object, output) = run("{port: '${PORT}', host: 'a${HOST}'}", false);
        assert_eq!(yaml::to_json(&object)["data"], serde_json::json!({"port": 80, "host": "a"}));
        assert!(
            matches!(&output.remarks[..], [Remark::Unset { name, .. }, Remark::Retyped { quoted: true, .. }] if name == "HOST")
        );
        assert_eq!(object.label("kustomize.toolkit.fluxcd.io/name"), "apps");
    }

    #[test]
    fn a_secret_variable_is_an_unknown_mask_unless_it_is_revealed() {
        let (hidden, _) = run("{url: 'a/${TOKEN}'}", false);
        assert!(hidden.has_unknown() && hidden.text_at(&["data", "url"]) == "a/***");
        assert_eq!(run("{url: 'a/${TOKEN}'}", true).0.text_at(&["data", "url"]), "a/hunter2");
    }
}
