//! The inputs of a provider of the type `ExternalArtifact`: one for each artifact that it selects.

use serde_json::{Value as Json, json};

use crate::engine::stand_ins::StandIns;
use crate::format::yaml::Node;
use crate::k8s::object::ObjectKey;
use crate::k8s::object::Selector;

/// What `filter.limit` is by default.
const USUAL_LIMIT: usize = 100;

/// An ExternalArtifact of the cluster.
pub(crate) struct Artifact {
    pub(crate) key: ObjectKey,
    /// `None` if gen knows only that there may be such artifacts. The key may then hold captures or variables.
    pub(crate) labels: Option<Node>,
}

pub(crate) struct Selected<'a> {
    /// In the order of their keys.
    pub(crate) artifacts: Vec<&'a Artifact>,
    /// Why the provider may have other inputs. It follows the provider's name.
    pub(super) doubt: Option<&'static str>,
}

pub(crate) fn takes_artifacts(provider: &Node) -> bool {
    provider.text_at(&["spec", "type"]) == "ExternalArtifact"
}

pub(crate) fn select<'a>(provider: &Node, all: &'a [Artifact]) -> Selected<'a> {
    let selectors = provider.list_at(&["spec", "selectors"]);
    let may_be = |written: &str, name: &str| written == name || written.contains('{');
    let may_select = |artifact: &&Artifact| {
        selectors.iter().any(|selector| {
            let namespace = selector.given(&["namespace"]).unwrap_or(provider.namespace());
            (namespace == "*" || may_be(&artifact.key.namespace, namespace))
                && selector.given(&["name"]).is_none_or(|name| may_be(&artifact.key.name, name))
                && artifact
                    .labels
                    .as_ref()
                    .is_none_or(|labels| Selector::new(selector).matches(Some(labels), &|_| false))
        })
    };
    let (mut artifacts, vague): (Vec<&Artifact>, Vec<_>) =
        all.iter().filter(may_select).partition(|artifact| artifact.labels.is_some());
    artifacts.sort_by_key(|artifact| &artifact.key);
    artifacts.dedup_by_key(|artifact| artifact.key.clone());
    let limit = provider.text_at(&["spec", "filter", "limit"]).parse().unwrap_or(USUAL_LIMIT);
    let doubt = match artifacts.len() {
        _ if selectors.iter().any(Node::has_unknown) => Some("selects by a value that gen does not have"),
        _ if !vague.is_empty() => Some("may select artifacts whose names or labels gen does not know"),
        0 => Some("selects no artifact in what was built"),
        count if count > limit => Some("selects more artifacts than its `filter.limit`, and leaves some out"),
        _ => None,
    };
    Selected { artifacts, doubt }
}

impl Artifact {
    pub(super) fn input(&self, stand_ins: &mut StandIns<'_>) -> Json {
        let ObjectKey { namespace, name, .. } = &self.key;
        let labels = self.labels.iter().flat_map(Node::entries);
        let mut input: Json = labels.map(|entry| (entry.key.text.as_str(), entry.value.text())).collect();
        input["id"] = json!(adler2::adler32_slice(format!("{namespace}/{name}").as_bytes()).to_string());
        (input["name"], input["namespace"]) = (json!(name.as_str()), json!(namespace.as_str()));
        input["revision"] = json!(stand_ins.unknown(&format!("the revision of the {}", self.key), None));
        input
    }
}
