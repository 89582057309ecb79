//! The last step of a rotation: the earlier keys leave the Secret, once Flux needs none of them.

use std::collections::BTreeSet;

use super::access::Access;
use super::inventory::{self, Carrier, Part};
use super::{KeyContext, cluster_keys};
use crate::analysis::config::{Cluster, Config, Lock};
use crate::analysis::{Analysis, EntryPoint, Graph, Options, Secrets, Unit};
use crate::base::diag::{Error, Result, abridged, shell_word};
use crate::base::tree::{Tree, path};
use crate::change::plan::encrypted::EncryptedObject;
use crate::change::plan::{Edits, public_key_path};
use crate::fetch::git::{self, Repo};
use crate::format::keys::{PrivateKey, RecipientId};
use crate::k8s::object::Source;

/// Finishes the rotation of one cluster, or of all that are in one, and returns their names.
/// `allow_unbuilt` is the user's word that what gen cannot build needs no earlier key.
pub(crate) fn finish(
    context: &KeyContext<'_>,
    repo: &Repo,
    cluster: Option<&str>,
    allow_unbuilt: bool,
) -> Result<(Edits, Vec<String>)> {
    let KeyContext { work, keyring, .. } = *context;
    let (config, lock) = (&Config::require(work)?, Lock::load(work)?);
    let mut access = Access::new(work, config, &lock)?;
    let (mut edits, mut finished, mut dropped) = (Edits::default(), Vec::new(), Vec::new());
    for cluster in config.select(cluster)? {
        let earlier = std::mem::take(&mut access.site_mut(&cluster.name).held.earlier);
        if earlier.is_empty() {
            continue;
        }
        let keys = cluster_keys::private_keys(work, &lock, cluster, keyring)?;
        let needs = Needs { context, config, cluster, keys: &keys };
        let graph = needs.require_none(work, context.files, "the work tree", "")?;
        let (branch, revision) = followed(repo, config, &graph)?;
        let tree: &dyn Tree = &revision;
        let merge_first = "merge the rotation, push, and run `git fetch`; if that is done, ";
        let merged = needs.require_none(tree, &tree.files("")?, &branch, merge_first)?;
        if !allow_unbuilt {
            [&graph, &merged].into_iter().try_for_each(require_built)?;
        }
        let path = cluster.key_file();
        if let Some(encrypted) = EncryptedObject::read(work, &path)? {
            edits.write(&path, encrypted.changed(keyring, |secret| cluster_keys::set_keys(secret, &keys[..1]))?);
        }
        finished.push(cluster.name.clone());
        dropped.extend(earlier);
    }
    access.reindex();
    for key in dropped.iter().filter(|key| !access.is_known(key)) {
        if work.exists(&public_key_path(key))? {
            edits.delete(&public_key_path(key));
        }
    }
    Ok((edits, finished))
}

/// What gen cannot build, such as another repository, may hold files that only an earlier key opens.
fn require_built(graph: &Graph) -> Result<()> {
    // What goes to another cluster is still decrypted here, but holds no Kustomizations of this one.
    let parts: Vec<&Unit> = graph.unbuilt().filter(|unit| !unit.is_remote() || unit.decrypts()).collect();
    if parts.is_empty() {
        return Ok(());
    }
    let error =
        Error::new(format!("these parts of the cluster {} were not built, and may need an earlier key:", graph.name));
    let listed = abridged(parts.into_iter().map(|part| format!("{}: the {}", part.definition.span, part.key)));
    Err(listed.fold(error, Error::note).hint(format!(
        "encrypt their SOPS files to the key that `gen key export --cluster {} --public` prints, and then pass `--allow-unbuilt`",
        graph.name
    )))
}

/// The branch that Flux follows, as the remote had it when last seen. Without one there, the local branch has to do.
fn followed(repo: &Repo, config: &Config, graph: &Graph) -> Result<(String, impl Tree + use<>)> {
    let source = graph.find(&graph.root().source().key);
    let branch = source.and_then(|source| Source(source).reference("branch")).unwrap_or(config.branch());
    let on_remote = repo.remote().map(|remote| remote.tracking_ref(branch));
    let reference = on_remote.into_iter().chain([git::local_ref(branch)]).find(|name| repo.has_ref(name));
    let reference = reference.ok_or_else(|| {
        let hint = match repo.remote().map(|remote| shell_word(&remote.name)) {
            // A clone of one branch, as CI makes it, keeps no other that is merely fetched.
            Some(remote) => {
                format!("run `git remote set-branches --add {remote} {} && git fetch {remote}`", shell_word(branch))
            }
            None => "add the remote with `git remote add origin URL`, and run `git fetch origin`".to_owned(),
        };
        Error::new(format!("git has no branch {branch}, which Flux follows")).hint(hint)
    })?;
    let short = reference.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/");
    Ok((short.to_owned(), repo.revision(&reference)?))
}

/// Looks for files that only an earlier key of a cluster opens.
struct Needs<'a> {
    context: &'a KeyContext<'a>,
    config: &'a Config,
    cluster: &'a Cluster,
    /// Those in the Secret, the current one first.
    keys: &'a [PrivateKey],
}

impl Needs<'_> {
    /// Returns the cluster's graph in `tree`. `first_remedy` starts the hint.
    fn require_none(&self, tree: &dyn Tree, files: &[String], place: &str, first_remedy: &str) -> Result<Graph> {
        let analysis = Analysis::without_config(tree, Options::of(self.config)).carrying(files.to_vec());
        let graph = analysis.graph_without_charts(&EntryPoint::of(self.cluster, tree), Secrets::Redacted);
        let read = analysis.files_read();
        // What was not built may read any file that is not plainly another's.
        let is_partial = graph.is_partial();
        let may_be_read = |file: &&String| read.contains(*file) || (is_partial && !self.is_anothers(file));
        // What was read may lie in a submodule, whose files are not listed.
        let all: BTreeSet<&String> = files.iter().chain(&read).collect();
        let suspects: Vec<String> =
            all.into_iter().filter(may_be_read).filter(|file| !self.context.skips(file)).cloned().collect();
        let mut carriers = inventory::take(tree, &suspects).carriers;
        carriers.retain(|carrier| self.needs_earlier(carrier));
        if carriers.is_empty() {
            return Ok(graph);
        }
        let error = Error::new(format!(
            "in {place}, Flux still needs an earlier key of the cluster {} for:",
            self.cluster.name
        ));
        let listed = abridged(carriers.into_iter().map(|carrier| carrier.path));
        Err(listed.fold(error, Error::note).hint(format!(
            "{first_remedy}run `gen key rotate --cluster {}` again, which moves every file to a new key",
            self.cluster.name
        )))
    }

    fn is_anothers(&self, file: &str) -> bool {
        let others = self.config.clusters.values().filter(|other| other.name != self.cluster.name);
        let mut folders = others.flat_map(|other| [other.path.clone(), other.bundles_dir()]);
        path::is_within(file, "bootstrap") || folders.any(|folder| path::is_within(file, &folder))
    }

    fn needs_earlier(&self, carrier: &Carrier) -> bool {
        let (current, earlier) = (&self.keys[0], &self.keys[1..]);
        let is_for = |part: &Part, key: &PrivateKey| part.recipients.iter().any(|id| key.is_named(id));
        let ids: Vec<RecipientId> = earlier.iter().map(cluster_keys::id_of).collect();
        carrier.parts.iter().any(|part| !is_for(part, current) && earlier.iter().any(|key| is_for(part, key)))
            || carrier.require_readable(ids.iter()).is_err()
    }
}
