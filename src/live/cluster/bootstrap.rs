//! The objects in a cluster's `bootstrap/`, which `gen apply` sends and Flux never sees.

use super::Address;
use crate::analysis::config::Cluster;
use crate::base::diag::Result;
use crate::base::tree::Tree;
use crate::format::keys::Keyring;
use crate::format::sops::{Format, SopsFile, ciphertext};
use crate::format::yaml::{self, Node, Tag};
use crate::k8s::object;
use crate::k8s::object::Id;

/// Entries of the key's and the git credential's Secrets that anybody may know, and that are no loss.
pub(super) const PUBLIC_ENTRIES: [&str; 6] =
    ["known_hosts", "identity.pub", "username", "ca.crt", "caFile", "githubAppBaseURL"];

/// The Secret with which a cluster's Flux decrypts, and the one with which it pulls.
pub(super) fn guarded(cluster: &Cluster) -> [Address; 2] {
    [cluster.sops.secret_name(), cluster.git_secret_name()]
        .map(|name| Address::new("v1", "Secret", &cluster.flux.namespace, name))
}

pub(super) fn is_encrypted(file: &str, text: &str) -> bool {
    ciphertext::is_in(text) || file.contains(".sops.")
}

/// A cluster's `bootstrap/`, read as far as the keys at hand allow.
#[derive(Default)]
pub(crate) struct Bootstrap {
    /// Each file's path and its objects.
    pub(super) files: Vec<(String, Result<Vec<Object>>)>,
    pub(super) guarded: Vec<Address>,
}

pub(super) struct Object {
    /// With its ciphertext marked as unknown.
    pub(super) masked: Node,
    /// The same as `masked` if no key opens it.
    pub(super) clear: Node,
}

impl Bootstrap {
    pub(crate) fn read(tree: &dyn Tree, cluster: &Cluster, keyring: &Keyring) -> Result<Self> {
        let with_objects = |file: String| {
            let objects = objects(tree, &file, keyring);
            (file, objects)
        };
        let files = cluster.bootstrap_files(tree)?.into_iter().map(with_objects).collect();
        Ok(Self { files, guarded: guarded(cluster).into() })
    }
}

/// A Namespace is left out, since `gen apply` only makes one that is absent.
fn objects(tree: &dyn Tree, file: &str, keyring: &Keyring) -> Result<Vec<Object>> {
    let (text, span) = (tree.text(file)?.unwrap_or_default(), tree.span(file));
    let (stored, opened) = match is_encrypted(file, &text) {
        true => {
            let encrypted = SopsFile::parse(&text, Format::Yaml, &span)?;
            (encrypted.documents().to_vec(), encrypted.decrypt_unverified(keyring).unwrap_or_default())
        }
        false => (object::parse_manifests(text.as_bytes(), &span)?, Vec::new()),
    };
    let (mut opened, mut objects) = (opened.into_iter(), Vec::new());
    for mut masked in stored {
        yaml::normalize(&mut masked, yaml::Dialect::Modern)?;
        masked.for_each_mut(&mut |node| {
            if let Some(scalar) = node.scalar_mut().filter(|scalar| ciphertext::is_value(&scalar.text)) {
                scalar.tag = Tag::Unknown;
            }
        });
        let clear = match opened.next() {
            Some(mut clear) => yaml::normalize(&mut clear, yaml::Dialect::Modern).map(|()| clear)?,
            None => masked.clone(),
        };
        if Id::of(&clear).gvk.kind != "Namespace" {
            objects.push(Object { masked, clear });
        }
    }
    Ok(objects)
}
