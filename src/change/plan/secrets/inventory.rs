//! What a repository's SOPS files hold, as far as that shows without a key.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Serialize;

use crate::analysis::config::{Cluster, Config};
use crate::base::diag::{Error, Result};
use crate::base::tree::{self, Tree, path};
use crate::format::sops::{Format, SopsFile, ciphertext};
use crate::format::yaml::Node;
use crate::k8s::object::{self, Id};

/// An encrypted object, or an encrypted file that holds none.
#[derive(Serialize)]
pub(crate) struct Listed {
    /// Those of gen.yaml that the file belongs to.
    pub(crate) clusters: Vec<String>,
    pub(crate) kind: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) keys: Vec<String>,
    pub(crate) bootstrap: bool,
    pub(crate) file: String,
    pub(crate) recipients: BTreeSet<String>,
}

/// Everything but node keys, and why each SOPS file that is left out could not be read.
pub(crate) fn list(work: &dyn Tree, config: Option<&Config>, files: &[String]) -> (Vec<Listed>, Vec<Error>) {
    let clusters: Vec<&Cluster> = config.iter().flat_map(|config| config.clusters.values()).collect();
    let is_node_key =
        |file: &str| clusters.iter().any(|one| path::is_within(file, &(one.bundles_dir() + "/node-keys")));
    let described: Vec<Result<Vec<Listed>>> =
        files.par_iter().filter(|file| !is_node_key(file)).map(|file| describe(work, &clusters, file)).collect();
    let errors = described.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
    (described.into_iter().flatten().flatten().collect(), errors)
}

fn describe(work: &dyn Tree, clusters: &[&Cluster], file: &str) -> Result<Vec<Listed>> {
    let is_named = path::file_name(file).find(".sops.").is_some_and(|start| start > 0);
    let text = tree::comparable(&work.bytes(file).unwrap_or_default());
    if Format::detect(text.as_bytes()).is_none() {
        return Ok(Vec::new());
    }
    let encrypted = match SopsFile::parse(&text, Format::stored(file, &text), &work.span(file)) {
        Ok(encrypted) => encrypted,
        Err(error) if is_named => return Err(error),
        // Such as a page that quotes a SOPS file.
        Err(_) => return Ok(Vec::new()),
    };
    let holds = |cluster: &&&Cluster| {
        let own = [cluster.path.clone(), cluster.bootstrap_dir(), cluster.bundles_dir()];
        own.iter().chain(&cluster.sops.paths).any(|dir| path::is_within(file, dir))
    };
    let row = |document: &Node| {
        let id = Id::of(document);
        let shown = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty() && !ciphertext::is_value(text));
        let keys = match shown(id.gvk.kind) {
            Some(_) => object::data_values(document).map(|(_, key, _)| key.to_owned()).collect(),
            None => document
                .entries()
                .iter()
                .filter(|entry| !entry.value.is_empty())
                .map(|entry| entry.key.text.to_string())
                .collect(),
        };
        Listed {
            clusters: clusters.iter().filter(holds).map(|cluster| cluster.name.clone()).collect(),
            kind: shown(id.gvk.kind),
            namespace: shown(id.namespace),
            name: shown(id.name),
            keys,
            bootstrap: clusters.iter().any(|cluster| path::is_within(file, &cluster.bootstrap_dir())),
            file: file.to_owned(),
            recipients: encrypted.readers(),
        }
    };
    Ok(encrypted.documents().iter().map(row).collect())
}
