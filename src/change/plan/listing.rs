//! The two kustomization files of a cluster's folder that are the user's, but must list gen's files.

use super::draft::{Draft, Problem};
use super::templates;
use crate::analysis::config::{Cluster, Manifests};
use crate::base::diag::{Error, Result, Span, how_to_restore, shell_word};
use crate::base::tree::path;
use crate::engine::kustomize;
use crate::format::yaml::{Editor, Node, Step};

const NOTICE: &str = "# This file is yours: add patches to Flux's own manifests here.\n";

pub(super) fn plan(draft: &mut Draft<'_>, cluster: &Cluster) -> Result<()> {
    let (flux_dir, components) = (cluster.flux_dir(), cluster.components_file());
    let mut folders = vec!["gen"];
    if let Some(sync) = &cluster.flux.sync
        && !draft.work().exists(&sync.file)?
    {
        let error = Error::in_file(&sync.file, "gen.yaml names this file as the cluster's sync, but it is not here")
            .hint(format!(
                "if it has moved, commit the move and correct `flux.sync.file`; otherwise {}",
                how_to_restore(&sync.file)
            ));
        draft.plan.problems.push((Problem::Missing, error));
    }
    if cluster.flux.manifests == Manifests::Vendored {
        if draft.work().exists(&components)? {
            draft.commit_if_new(&components)?;
        } else {
            let error = Error::in_file(&components, "`manifests: vendored` needs this file").hint(format!(
                "if it never existed, write it with `flux install --export > {}`; otherwise {}",
                shell_word(&components),
                how_to_restore(&components)
            ));
            draft.plan.problems.push((Problem::Missing, error));
        }
    }
    if cluster.flux.manifests != Manifests::External && !cluster.is_adopted() {
        let file =
            kustomize::find_file(draft.work(), &flux_dir)?.unwrap_or_else(|| format!("{flux_dir}/kustomization.yaml"));
        require_listed(draft, &file, &["gotk-components.yaml", "gotk-sync.yaml"])?;
        folders.insert(0, "flux-system");
    }
    match kustomize::find_file(draft.work(), &cluster.path)? {
        Some(file) => require_listed(draft, &file, &folders),
        None => Ok(()),
    }
}

fn require_listed(draft: &mut Draft<'_>, file: &str, entries: &[&str]) -> Result<()> {
    draft.share(file, |text| {
        let Some(text) = text else { return Ok(Some(NOTICE.to_owned() + &templates::kustomization(entries)?)) };
        let mut editor = Editor::new(text, &Span::file(file))?;
        for entry in entries {
            let lists = ["resources", "bases"].map(|key| editor.node().get(key).map(Node::items).unwrap_or_default());
            let covers =
                |listed: &Node| path::join("", listed.text()).is_some_and(|listed| path::is_within(&listed, entry));
            if !lists.into_iter().flatten().any(covers) {
                editor.push(&[Step::Key("resources")], Node::string(entry))?;
            }
        }
        Ok(editor.finish())
    })
}
