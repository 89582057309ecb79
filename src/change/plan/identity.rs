//! The annotation by which a key's file says, in clear, which key it holds. With it, `gen check` sees without a private
//! key that a merge has taken the file from one side and gen.lock from the other.

use std::collections::BTreeSet;

use super::draft::{Draft, Problem};
use super::encrypted::EncryptedObject;
use crate::analysis::config::{ClusterLock, KeyType, LOCK_FILE, Lock};
use crate::base::diag::{Error, git_path};
use crate::base::tree::Tree;
use crate::format::yaml::Node;

/// Its value is the key's identity as gen.lock lists it: a node ID, an age recipient, a PGP fingerprint or an SSH
/// public key.
pub(crate) const ANNOTATION: &str = "gen/key-id";

pub(super) fn annotate(object: &mut Node, id: &str) {
    object
        .get_or_insert("metadata", Node::null)
        .get_or_insert("annotations", Node::null)
        .set(ANNOTATION, Node::string(id));
}

fn annotation(file: &EncryptedObject) -> Option<&Node> {
    file.object().dig(&["metadata", "annotations", ANNOTATION])
}

/// Brings gen.lock to the current format. No file of a key is touched, since that would take a private key.
pub(crate) fn migrate(tree: &dyn Tree, lock: &mut Lock) {
    if lock.is_current() {
        return;
    }
    lock.raise_format();
    for (name, entry) in &mut lock.clusters {
        let key_file = entry.key_id().map(|id| format!("bootstrap/{name}/{}.sops.yaml", KeyType::of(&id).usual_name()));
        let nodes = entry.node_keys.iter().map(|(node, id)| (format!("bundles/{name}/node-keys/{node}.sops.yaml"), id));
        let deploy_key = entry.git.as_ref().and_then(|git| git.deploy_key.as_ref());
        let deploy_key = deploy_key.map(|key| (format!("bootstrap/{name}/git-auth.sops.yaml"), key));
        for (file, id) in key_file.map(|file| (file, &entry.key)).into_iter().chain(deploy_key).chain(nodes) {
            if EncryptedObject::read(tree, &file).ok().flatten().is_none_or(|file| annotation(&file).is_none()) {
                entry.unannotated_keys.insert(id.clone());
            }
        }
    }
}

/// Holds the key files of one cluster against its entry in gen.lock.
pub(super) struct Identities<'a> {
    listed: Option<&'a ClusterLock>,
    /// For the new entry.
    pub(super) unannotated: BTreeSet<String>,
}

impl<'a> Identities<'a> {
    pub(super) fn new(listed: Option<&'a ClusterLock>) -> Self {
        Self { listed, unannotated: BTreeSet::new() }
    }

    /// Notes a problem unless the file may hold the key `id`, which gen.lock lists.
    pub(super) fn compare(&mut self, draft: &mut Draft<'_>, file: &EncryptedObject, id: &str) {
        let is_excused = self.listed.is_some_and(|entry| entry.unannotated_keys.contains(id));
        let path = git_path(file.object().span.name().unwrap_or_default());
        let (error, keep_file) = match annotation(file) {
            Some(own) if own.text() == id => return,
            None if is_excused || !draft.plan.lock.is_current() => return self.accept(draft, file, id),
            Some(own) => {
                let own_id = own.text().escape_debug();
                let error =
                    Error::at(&own.span, format!("the file holds the key {own_id}, but {LOCK_FILE} lists {id}"));
                // All of the other side's gen.lock would also bring back what that says of other keys.
                (error, format!("write it into {LOCK_FILE} in place of the listed one"))
            }
            None => (
                Error::at(
                    &file.object().span,
                    format!("{LOCK_FILE} lists the key {id}, whose file had the annotation `{ANNOTATION}`"),
                ),
                format!("take {LOCK_FILE} from the side that the file came from"),
            ),
        };
        let error = error.note("this happens when a merge takes the file from one side, and gen.lock from the other");
        let hint = format!(
            "if the listed key is in use, run `git checkout REV -- {path}`, where REV is a commit that has that key; if the \
             file's key is, {keep_file}. Then commit, and run `gen render`"
        );
        draft.plan.problems.push((Problem::Edited, error.hint(hint)));
    }

    /// Records a file that is known to hold the key `id`.
    pub(super) fn accept(&mut self, draft: &Draft<'_>, file: &EncryptedObject, id: &str) {
        if annotation(file).is_none() && draft.plan.lock.is_current() {
            self.unannotated.insert(id.to_owned());
        }
    }
}
