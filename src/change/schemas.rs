//! The change that `gen schema pull` makes.

use std::collections::BTreeMap;

use super::{ChangeRequest, Changer, Scope};
use crate::base::diag::Result;
use crate::base::tree::Tree;
use crate::k8s::apis::pulled::{self, Versions};

/// What a live cluster has told.
pub(crate) struct Pulled {
    pub(crate) cluster: String,
    pub(crate) versions: Versions,
    pub(crate) crds: Vec<serde_json::Value>,
}

/// Replaces what was saved of that cluster before.
pub(crate) fn save(changer: &Changer<'_>, Pulled { cluster, versions, crds }: &Pulled) -> Result<()> {
    changer.require_git()?;
    let (folder, new) = (pulled::folder(cluster), pulled::files(cluster, versions, crds));
    let saved =
        |tree: &dyn Tree| tree.files(&folder).map(|files| files.into_iter().filter(|file| file.ends_with(".json")));
    // The files are gen's alone, so an earlier pull that was not committed is no edit to keep.
    let named: Vec<String> = saved(&changer.repository().work_tree()?)?.chain(new.keys().cloned()).collect();
    let request = |work: &dyn Tree| {
        let mut files: BTreeMap<_, _> = saved(work)?.map(|file| (file, None)).collect();
        files.extend(new.iter().map(|(file, text)| (file.clone(), Some(text.clone()))));
        let credentials = changer.options.credentials(None, changer.env)?;
        Ok(ChangeRequest {
            credentials,
            ..ChangeRequest::new(format!("Pull the schemas of the cluster {cluster}"), files)
        })
    };
    changer.make(Scope::Files(&named), &request).map(drop)
}
