//! What Flux's controllers refuse, although their CRDs allow it.

use super::structure::Validator;
use crate::format::yaml::Node;
use crate::k8s::object::Gvk;
use crate::k8s::object::kinds::SOURCE_GROUP;

pub(super) fn check(object: &Node, validator: &mut Validator<'_>) {
    let mut require = |path: &str, is_valid: fn(&str) -> bool, problem: &str, hint: &str| {
        let field = object.dig(&path.split('.').collect::<Vec<_>>());
        if let Some(field) =
            field.filter(|field| !field.has_unknown() && !field.text().is_empty() && !is_valid(field.text()))
        {
            validator.fault(&field.span, path, problem, hint);
        }
    };
    if (Gvk::of(object).group, object.kind()) == (SOURCE_GROUP, "GitRepository") {
        let is_commit = |id: &str| [40, 64].contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        require("spec.ref.commit", is_commit, "is not the whole ID of a commit", "write all its 40 digits");
        let is_full = |name: &str| name.starts_with("refs/") || name == "HEAD";
        require("spec.ref.name", is_full, "is not the full name of a ref", "write it like `refs/heads/main`");
    }
}
