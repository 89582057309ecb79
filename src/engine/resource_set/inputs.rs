//! The inputs of a ResourceSet, for each of which its templates run once.

use serde_json::{Value as Json, json};

use super::{Cluster, Rendered, artifacts};
use crate::base::diag::{Error, Result, Setting};
use crate::engine::stand_ins::StandIns;
use crate::format::yaml::{self, Node};
use crate::k8s::object::kinds::OPERATOR_GROUP;
use crate::k8s::object::{GroupKind, ObjectKey, Selector};

pub(crate) const PROVIDER: GroupKind<'static> = GroupKind { group: OPERATOR_GROUP, kind: "ResourceSetInputProvider" };
/// The operator refuses more.
const MAX_PERMUTATIONS: usize = 10_000;
/// The keys by whose value a message names an input.
const TELLING_KEYS: [&str; 6] = ["name", "tenant", "app", "env", "namespace", "id"];

#[derive(Clone)]
pub(super) struct Input {
    pub(super) data: Json,
    /// For a message.
    pub(super) name: String,
}

/// The inputs of one provider, or those that the set has itself.
struct Factor {
    name: String,
    inputs: Vec<Input>,
}

pub(super) fn gather(
    set: &Node,
    cluster: &dyn Cluster,
    stand_ins: &mut StandIns<'_>,
    found: &mut Rendered,
) -> Result<Vec<Input>> {
    let own: Vec<Json> = set.list_at(&["spec", "inputs"]).iter().map(|input| stand_ins.in_node(input, None)).collect();
    let Some(from) = set.spec("inputsFrom").filter(|from| !from.is_empty()) else {
        if own.is_empty() {
            return Ok(vec![Input { data: json!({}), name: String::new() }]);
        }
        return combine(set, vec![factor(&ObjectKey::of(set), own, stand_ins)], stand_ins);
    };
    let mut factors = Vec::from_iter((!own.is_empty()).then(|| factor(&ObjectKey::of(set), own, stand_ins)));
    let mut keys = Vec::new();
    for entry in from.items() {
        let mut selected: Vec<ObjectKey> = match (entry.given(&["name"]), entry.get("selector")) {
            (Some(name), None) => vec![ObjectKey::in_group(PROVIDER, set.namespace(), name)],
            (None, Some(selector)) => {
                let is_selected = |provider: &&Node| {
                    provider.namespace() == set.namespace() && Selector::new(selector).selects(provider)
                };
                cluster.providers().into_iter().filter(is_selected).map(ObjectKey::of).collect()
            }
            _ => {
                return Err(Error::at(&entry.span, "this needs exactly one of `name` and `selector`")
                    .hint("choose the provider by `name` or by `selector`, not by both"));
            }
        };
        selected.sort();
        selected.retain(|key| keys.iter().all(|(known, _)| known != key));
        keys.extend(selected.into_iter().map(|key| (key, entry)));
    }
    for (key, entry) in keys {
        let provider = cluster.find(&key);
        let exported = provider.and_then(|provider| provider.dig(&["status", "exportedInputs"]));
        let mut defaults = provider
            .and_then(|provider| provider.spec("defaultValues"))
            .map_or(json!({}), |values| stand_ins.in_node(values, None));
        let doubt = |why: &str| {
            let sample = Setting::flow("inputs", &format!("{}/{}", key.namespace, key.name), "[{id: \"1\"}]");
            let doubt = Error::not_built(&entry.span, format_args!("the {key} {why}"));
            doubt
                .hint("give a sample of its inputs in gen.yaml, with each key that the templates read:")
                .setting(sample)
        };
        let inputs = match (cluster.samples(&key), provider, exported) {
            (_, Some(provider), _) if provider.text_at(&["spec", "type"]) == "Static" => {
                // The operator makes its `id` from the provider's UID.
                defaults.as_object_mut().map(|values| values.shift_remove("id"));
                vec![json!({})]
            }
            (Some(samples), ..) => {
                found.has_samples = true;
                samples
            }
            (None, _, Some(exported)) => exported.items().iter().map(yaml::to_json).collect(),
            (None, Some(provider), None) if artifacts::takes_artifacts(provider) => {
                let selected = artifacts::select(provider, cluster.artifacts());
                found.doubts.extend(selected.doubt.map(doubt));
                found.artifact_counts.push((key.clone(), selected.artifacts.len()));
                selected.artifacts.iter().map(|artifact| artifact.input(stand_ins)).collect()
            }
            (None, provider, None) => {
                let why = if provider.is_some() {
                    "has inputs that only the cluster can get"
                } else {
                    "is not in what was built"
                };
                found.doubts.push(doubt(why));
                continue;
            }
        };
        let with_defaults = |input: Json| -> Json {
            [&defaults, &input]
                .into_iter()
                .filter_map(Json::as_object)
                .flatten()
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        factors.push(factor(&key, inputs.into_iter().map(with_defaults).collect(), stand_ins));
    }
    // Each product would have a part that is not known.
    if is_permuted(set) && !found.doubts.is_empty() {
        return Ok(Vec::new());
    }
    combine(set, factors, stand_ins)
}

fn is_permuted(set: &Node) -> bool {
    set.text_at(&["spec", "inputStrategy", "name"]) == "Permute"
}

/// With what the operator adds to each input.
fn factor(source: &ObjectKey, inputs: Vec<Json>, stand_ins: &mut StandIns<'_>) -> Factor {
    let ObjectKey { kind, namespace, name, .. } = source;
    let provider =
        json!({"apiVersion": format!("{OPERATOR_GROUP}/v1"), "kind": kind, "name": name, "namespace": namespace});
    let input = |(position, mut data): (usize, Json)| {
        let telling = TELLING_KEYS
            .iter()
            .find_map(|key| Some(format!(" ({key}: {})", stand_ins.shown(data.get(key)?.as_str()?))));
        let of = if *kind == PROVIDER.kind { format!(" of {name}") } else { String::new() };
        if let Some(values) = data.as_object_mut() {
            values.insert("provider".to_owned(), provider.clone());
            values.entry("id").or_insert_with(|| stand_ins.id(&format!("{source} {position}")).into());
        }
        Input {
            name: format!("the input {}{of}{}", position + 1, telling.unwrap_or_default()),
            data: yaml::floating(data),
        }
    };
    Factor { name: name.to_string(), inputs: inputs.into_iter().enumerate().map(input).collect() }
}

fn combine(set: &Node, mut factors: Vec<Factor>, stand_ins: &mut StandIns<'_>) -> Result<Vec<Input>> {
    if !is_permuted(set) {
        return Ok(factors.into_iter().flat_map(|factor| factor.inputs).collect());
    }
    factors
        .retain(|factor| !factor.inputs.is_empty() || set.is_true(&["spec", "inputStrategy", "includeEmptyProviders"]));
    if factors.iter().fold(1, |count: usize, factor| count.saturating_mul(factor.inputs.len())) > MAX_PERMUTATIONS {
        return Err(
            Error::new(format!("its inputs have more than {MAX_PERMUTATIONS} permutations")).hint("split the set")
        );
    }
    let mut products = Vec::from_iter((!factors.is_empty()).then(|| Input { data: json!({}), name: String::new() }));
    for factor in factors {
        let key = as_key(&factor.name);
        let with = |product: &Input, input: &Input| {
            let mut data = product.data.clone();
            data[&key] = input.data.clone();
            Input {
                data,
                name: [product.name.as_str(), if product.name.is_empty() { "" } else { " with " }, &input.name]
                    .concat(),
            }
        };
        products = products.iter().flat_map(|product| factor.inputs.iter().map(|input| with(product, input))).collect();
    }
    products.iter_mut().for_each(|product| product.data["id"] = stand_ins.id(&product.name).into());
    Ok(products)
}

/// An object's name as templates can write it after a dot.
fn as_key(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
