//! From the text that templates give to objects, in Helm's order.

use crate::base::diag::{Error, Result, Span};
use crate::base::tree;
use crate::format::yaml::{self, Dialect, Node, Scalar, Tag};
use crate::k8s::object::{self, kinds};
use crate::k8s::redact::VARIES;

const HOOK: [&str; 3] = ["metadata", "annotations", "helm.sh/hook"];
/// The name that places in a rendered document have.
const OUTPUT: &str = "its output";
const TEST_EVENTS: [&str; 2] = ["test", "test-success"];

/// Helm installs these kinds first, and then the others by name.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod \
    ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress \
    APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration";

pub(crate) fn is_hook(object: &Node) -> bool {
    object.dig(&HOOK).is_some()
}

fn events(hook: &Node) -> impl Iterator<Item = String> {
    hook.text_at(&HOOK).split(',').map(|event| event.trim().to_lowercase())
}

pub(super) fn is_test(hook: &Node) -> bool {
    events(hook).all(|event| TEST_EVENTS.contains(&event.as_str()))
}

/// Helm drops a hook that names any other event.
pub(super) fn has_known_events(hook: &Node) -> bool {
    events(hook).all(|event| {
        let action = event.strip_prefix("pre-").or(event.strip_prefix("post-"));
        TEST_EVENTS.contains(&event.as_str()) || matches!(action, Some("install" | "upgrade" | "delete" | "rollback"))
    })
}

pub(super) fn sort(objects: &mut [Node]) {
    objects.sort_by_cached_key(|object| {
        (
            INSTALL_ORDER.split(' ').position(|kind| kind == object.kind()).unwrap_or(usize::MAX),
            object.kind().to_owned(),
        )
    });
}

/// The documents of a file, as Helm cuts them: at each line that starts with `---`, whatever follows.
pub(super) fn documents(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_start();
    let mut parts = text.strip_prefix("---").unwrap_or(text).split("\n---").peekable();
    let next = move || parts.next().map(|part| if parts.peek().is_some() { part.trim() } else { part.trim_start() });
    std::iter::from_fn(next).filter(|part| !part.is_empty())
}

/// The objects of one document. An error's line is that of the document.
pub(super) fn read(document: &str) -> Result<Vec<Node>> {
    let (text, start) = (format!("{document}\n"), Span::file(OUTPUT));
    object::manifests::from_text(&text, &start).or_else(|error| {
        // Only Helm reads a hook, and it lets the server make up a name.
        let mut hook = yaml::parse_one(&text, &start).ok().filter(is_hook).ok_or_else(|| error.clone())?;
        let stem = hook.given(&["metadata", "generateName"]).ok_or(error)?;
        let name = Scalar { tag: Tag::Unknown, ..Scalar::string(&format!("{stem}{VARIES}")) };
        hook.get_or_insert("metadata", Node::null).set("name", name.into());
        Ok::<_, Error>(vec![hook])
    })
}

/// Those of a file in `crds/`. Flux drops any other object there.
pub(super) fn read_crds(bytes: &[u8]) -> Result<Vec<Node>> {
    let mut objects = object::manifests::from_text(&tree::comparable(bytes), &Span::file(""))?;
    objects.retain(|object| object.is(kinds::CRD));
    objects.iter_mut().try_for_each(|object| yaml::normalize(object, Dialect::Legacy))?;
    Ok(objects)
}
