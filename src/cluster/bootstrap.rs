//! The objects in a cluster's `bootstrap/`, which `gen apply` sends and Flux never sees.

use super::Address;
use crate::config::Cluster;
use crate::diag::Result;
use crate::keys::Keyring;
use crate::kustomize;
use crate::object::Id;
use crate::sops::{Format, SopsFile};
use crate::tree::{Tree, path};
use crate::yaml::{self, Node, Tag};

/// Entries of the key's and the git credential's Secrets that anybody may know, and that are no loss.
pub(super) const PUBLIC_ENTRIES: [&str; 6] =
    ["known_hosts", "identity.pub", "username", "ca.crt", "caFile", "githubAppBaseURL"];

/// The files of a cluster's `bootstrap/` that hold objects for it. Its kustomization does not list them all.
pub(crate) fn bootstrap_files(tree: &dyn Tree, cluster: &Cluster) -> Result<Vec<String>> {
    let dir = cluster.bootstrap_dir();
    let is_sent = |file: &String| match file.strip_prefix(&format!("{dir}/")).unwrap_or("") {
        "namespace.yaml" | "sops-gpg.sops.yaml" | "sops-age.sops.yaml" | "git-auth.sops.yaml" => true,
        other => other.starts_with("secrets/") && path::is_yaml(other) && !path::file_name(other).starts_with('.'),
    };
    Ok(tree.files(&dir)?.into_iter().filter(is_sent).collect())
}

/// The Secret with which a cluster's Flux decrypts, and the one with which it pulls.
pub(super) fn guarded(cluster: &Cluster) -> [Address; 2] {
    [cluster.sops.secret_name(), cluster.git_secret_name()]
        .map(|name| Address::new("v1", "Secret", &cluster.flux.namespace, name))
}

pub(super) fn is_encrypted(file: &str, text: &str) -> bool {
    text.contains("ENC[AES256_GCM") || file.contains(".sops.")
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
    pub(crate) fn read(tree: &dyn Tree, cluster: &Cluster, keyring: &Keyring<'_>) -> Result<Self> {
        let with_objects = |file: String| {
            let objects = objects(tree, &file, keyring);
            (file, objects)
        };
        let files = bootstrap_files(tree, cluster)?.into_iter().map(with_objects).collect();
        Ok(Self { files, guarded: guarded(cluster).into() })
    }
}

/// A Namespace is left out, since `gen apply` only makes one that is absent.
fn objects(tree: &dyn Tree, file: &str, keyring: &Keyring<'_>) -> Result<Vec<Object>> {
    let (text, span) = (tree.text(file)?.unwrap_or_default(), tree.span(file));
    let (stored, opened) = match is_encrypted(file, &text) {
        true => {
            let encrypted = SopsFile::parse(&text, Format::Yaml, span)?;
            (encrypted.documents().to_vec(), encrypted.decrypt_unverified(keyring).unwrap_or_default())
        }
        false => (kustomize::parse_manifests(text.as_bytes(), span)?, Vec::new()),
    };
    let (mut opened, mut objects) = (opened.into_iter(), Vec::new());
    for mut masked in stored {
        yaml::normalize(&mut masked, yaml::Dialect::Modern)?;
        masked.for_each_mut(&mut |node| {
            if let Some(scalar) = node.scalar_mut().filter(|scalar| scalar.text.starts_with("ENC[")) {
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
