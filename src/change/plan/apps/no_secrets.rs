//! Keeps secrets out of the files that `gen app` writes.

use crate::base::diag::{Error, Result};
use crate::format::keys::private_key;
use crate::format::sops::ciphertext;
use crate::format::yaml::Node;
use crate::k8s::object;
use crate::k8s::redact::credential::{self, Certainty};

/// Fails for a Secret, and for a value that is encrypted, a private key or surely a credential.
pub(super) fn require_no_secret(node: &Node) -> Result<()> {
    let is_sure = |certainty: Certainty| certainty == Certainty::Certain;
    let is_secret = |text: &str| {
        ciphertext::is_in(text) || !private_key::find(text).is_empty() || credential::in_text(text).is_some_and(is_sure)
    };
    let entry =
        node.entries().iter().find(|entry| credential::in_entry(node, entry).is_some_and(|(_, how)| is_sure(how)));
    let own = (object::resembles_secret(node) || is_secret(node.text())).then_some(node);
    match own.or(entry.map(|entry| &entry.value)) {
        Some(found) => Err(Error::at(&found.span, "this is a secret, and gen copies none into an app's files")
            .hint("take it out, and give each cluster its own with `gen secret create`")),
        None => node.children().try_for_each(require_no_secret),
    }
}
