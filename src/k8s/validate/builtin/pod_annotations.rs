//! The annotations of a pod that the server reads. Most are older spellings of fields.

use super::pods;
use crate::format::yaml::{Node, Tag};
use crate::k8s::validate::FaultKind;
use crate::k8s::validate::rule;
use crate::k8s::validate::structure::Validator;

const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io";
const SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io";

/// `pod` is a Pod or a template of one.
pub(super) fn check(pod: &Node, validator: &mut Validator<'_>) {
    let annotations = pod.dig(&["metadata", "annotations"]).map(Node::entries).unwrap_or_default();
    let Some(spec) = rule::given(pod, "spec") else { return };
    for entry in annotations.iter().filter(|it| it.key.tag != Tag::Unknown && !rule::is_unknown(&it.value)) {
        let (key, text) = (entry.key.text.as_str(), entry.value.text());
        let found = match key.split_once('/') {
            Some((APP_ARMOR, container)) => app_armor(text, spec, container, validator.kind),
            Some((SECCOMP, container)) => seccomp(text, find_container(spec, container)),
            Some(("seccomp.security.alpha.kubernetes.io", "pod")) => seccomp(text, Some(spec)),
            Some(("controller.kubernetes.io", "pod-deletion-cost")) => deletion_cost(text),
            Some(("scheduler.alpha.kubernetes.io", "critical-pod")) => ignored("replace it with `priorityClassName`"),
            Some(("security.alpha.kubernetes.io", "sysctls" | "unsafe-sysctls")) => {
                ignored("replace it with `securityContext.sysctls`")
            }
            _ => None,
        };
        if let Some((kind, problem, hint)) = found {
            validator.report(kind, &entry.value.span, &format!("metadata.annotations.{key}"), problem, hint);
        }
    }
}

/// With the problem and the hint.
type Found = Option<(FaultKind, &'static str, &'static str)>;

fn ignored(hint: &'static str) -> Found {
    Some((FaultKind::Doubtful, "no longer has any effect", hint))
}

fn deletion_cost(text: &str) -> Found {
    let is_plain = text == "0" || !text.starts_with(['+', '0']);
    (!is_plain || text.parse::<i32>().is_err()).then_some((
        FaultKind::Other,
        "is not an integer",
        "write it like `\"5\"`",
    ))
}

fn find_container<'a>(spec: &'a Node, name: &str) -> Option<&'a Node> {
    let mut all = spec.list_at(&["containers"]).iter().chain(spec.list_at(&["initContainers"]));
    all.find(|container| container.text_at(&["name"]) == name)
}

/// Compares an annotation with the field `profile` that replaces it.
fn profile_fault(text: &str, profile: Option<&Node>) -> Found {
    let (kind, name) = match text {
        "runtime/default" => ("RuntimeDefault", ""),
        "unconfined" => ("Unconfined", ""),
        _ => match text.strip_prefix("localhost/") {
            Some(name) => ("Localhost", name),
            None => {
                let hint = "use `runtime/default`, `unconfined` or `localhost/NAME`";
                return Some((FaultKind::Other, "is not a profile", hint));
            }
        },
    };
    let profile = profile.filter(|profile| !profile.has_unknown())?;
    (profile.text_at(&["type"]) != kind || profile.text_at(&["localhostProfile"]) != name).then_some((
        FaultKind::Other,
        "differs from the profile in `securityContext`",
        "remove the annotation",
    ))
}

fn seccomp(text: &str, owner: Option<&Node>) -> Found {
    let profile = owner.and_then(|owner| rule::given(owner, "securityContext.seccompProfile"));
    let text = if text == "docker/default" { "runtime/default" } else { text };
    profile_fault(text, profile)
        .or(ignored("replace it with `securityContext.seccompProfile`").filter(|_| profile.is_none()))
}

fn app_armor(text: &str, spec: &Node, name: &str, kind: &str) -> Found {
    const FIELD: &str = "securityContext.appArmorProfile";
    let Some(container) = find_container(spec, name) else {
        let are_known = ["containers", "initContainers"].iter().all(|list| pods::names(spec, list, "name").is_some());
        return are_known.then_some((
            FaultKind::Other,
            "names no container of the pod",
            "correct its key, or remove it",
        ));
    };
    // In a Pod, the server copies the annotation into the container's field, which overrides the pod's.
    let profile = rule::given(container, FIELD).or(rule::given(spec, FIELD).filter(|_| kind != "Pod"));
    let deprecated = (FaultKind::Doubtful, "is deprecated", "replace it with `securityContext.appArmorProfile`");
    profile_fault(text, profile).filter(|_| !text.is_empty()).or(profile.is_none().then_some(deprecated))
}
