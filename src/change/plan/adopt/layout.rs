//! Fits gen's files into a repository that Flux reads already: Flux must see the bundles, and must not walk the rest.

use super::Installation;
use crate::analysis::config::{self, CONFIG_FILE};
use crate::analysis::{Analysis, Graph, Options, Secrets};
use crate::base::diag::{Error, Result};
use crate::base::tree::{Overlay, Tree, path};
use crate::change::plan::Edits;
use crate::engine::flux::{Artifact, IGNORE_FILE, Selection};
use crate::format::yaml::Node;
use crate::k8s::object::plain_path;

const MOVE_HINT: &str = "move its manifests into a folder of their own, such as clusters/prod, point `spec.path` there, \
    and let Flux sync that before you run gen again";

/// Fails if one of the installation's Kustomizations would take gen's files for its own. To find out, it is walked
/// with a file in each of their places.
pub(super) fn require_unread(
    work: &dyn Tree,
    files: &[String],
    options: &Options,
    installation: &Installation,
    cluster: &str,
) -> Result<()> {
    let probes =
        [CONFIG_FILE.to_owned(), format!("bootstrap/{cluster}/probe.yaml"), format!("bundles/{cluster}/probe.yaml")];
    let covers = |folder: String| probes.iter().any(|probe| path::is_within(probe, &folder));
    let Some(unit) = installation.graph.kustomizations().find(|unit| covers(unit.path())) else { return Ok(()) };
    let probed = Overlay::new(work, probes.iter().map(|probe| (probe.clone(), Some(&b""[..]))));
    let analysis = Analysis::without_config(probed, options.clone()).carrying([files, &probes].concat());
    analysis.graph_without_charts(&installation.entry, Secrets::Redacted);
    let read = analysis.files_read();
    if !probes.iter().any(|probe| read.contains(probe)) {
        return Ok(());
    }
    Err(Error::at(
        &unit.kustomization().path_span(),
        format!("under the path `./{}`, Flux would walk gen.yaml, bootstrap/ or bundles/", unit.path()),
    )
    .note(format!("the {} would fail on them, or apply what is not its own", unit.key))
    .hint(MOVE_HINT))
}

/// gen adds a folder and rules for the cluster's path, which therefore cannot hold gen's other files.
pub(super) fn require_own_folder(installation: &Installation) -> Result<()> {
    let root = installation.graph.root();
    let place = root.kustomization().path_span();
    config::folder(&format!("./{}", root.path())).map(drop).map_err(|error| {
        error.or_at(&place).note("a cluster's path must not hold gen.yaml, bootstrap/ or bundles/").hint(MOVE_HINT)
    })
}

/// Lets the bundles through a `.sourceignore` that allows only some folders.
pub(super) fn show_bundles(work: &dyn Tree, graph: &Graph, cluster: &str, edits: &mut Edits) -> Result<()> {
    let source = graph.root().source();
    let ignore = graph.find(&source.key).and_then(|source| source.dig(&["spec", "ignore"]));
    let probe = format!("bundles/{cluster}/secrets/probe.sops.yaml");
    let is_seen = |tree: &dyn Tree| {
        let probed = Overlay::new(tree, [(probe.clone(), Some(&b""[..]))]);
        Artifact::new(&probed, graph.find(&source.key).map(Selection::of).unwrap_or_default())
            .kind(&probe)
            .map(|kind| kind.is_some())
    };
    if source.key.kind != "GitRepository" {
        edits.notes.push(format!("the {} must hold bundles/{cluster} too; see to that where it is packed", source.key));
    }
    let sparse =
        graph.find(&source.key).and_then(|source| source.spec("sparseCheckout")).filter(|list| !list.is_empty());
    let has_bundles = |folder: &Node| path::is_within(&format!("bundles/{cluster}"), &plain_path(folder.text()));
    if let Some(list) = sparse.filter(|list| !list.items().iter().any(has_bundles)) {
        return Err(Error::at(
            &list.span,
            format!("the `sparseCheckout` of the {} leaves out bundles/{cluster}, which Flux must see", source.key),
        )
        .note("Flux fails on a folder of that list that does not exist, so both must come in one push")
        .hint("add `bundles` to the list, commit that without pushing, and run the command again"));
    }
    if is_seen(work)? {
        return Ok(());
    }
    // A byte-order mark stays: without it, Flux would start to follow the first rule, and prune what that covers.
    let mut rules = String::from_utf8(work.read(IGNORE_FILE)?.unwrap_or_default())
        .map_err(|_| Error::in_file(IGNORE_FILE, "the text is not valid UTF-8").hint("save the file as UTF-8"))?;
    let line_end = if rules.contains("\r\n") { "\r\n" } else { "\n" };
    if !rules.is_empty() && !rules.ends_with('\n') {
        rules += line_end;
    }
    edits.write(IGNORE_FILE, format!("{rules}!/bundles/{cluster}/{line_end}"));
    if is_seen(&edits.applied_to(work))? {
        return Ok(());
    }
    Err(Error::at(
        &ignore.map_or(source.span, |rules| rules.span.clone()),
        format!("the {} leaves out bundles/{cluster}, which Flux must see", source.key),
    )
    .hint("add the line `!/bundles/` to its ignore rules, commit, and run the command again"))
}
