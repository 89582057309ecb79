//! What `gen apply` has for a cluster, in the stages in which it is sent. Secrets are decrypted in memory only.

use std::collections::BTreeSet;

use super::Job;
use crate::analysis::config::Manifests;
use crate::analysis::{Analysis, EntryPoint, Options, Secrets, State, Unit};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::tree::{Overlay, Tree, path};
use crate::engine::flux::{self, Artifact};
use crate::engine::kustomize;
use crate::format::sops::{Format, SopsFile};
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, Id};
use crate::k8s::redact::Redactor;
use crate::live::cluster::bootstrap::is_encrypted;
use crate::live::cluster::wanted::Wanted;

/// In the order of sending. No object needs one of its own stage.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Stage {
    Definitions,
    Secrets,
    /// Someone who may not escalate can bind only a role that exists.
    Roles,
    Settings,
    Controllers,
    Sync,
}

pub(super) struct ApplySet {
    pub(super) objects: Vec<(Stage, Wanted)>,
    /// Namespaces that the secrets need, and that something else may own. They are only made if they are absent.
    pub(super) bare_namespaces: BTreeSet<String>,
    /// The root Kustomization, as git defines it.
    pub(super) root: Node,
    pub(super) notes: Vec<String>,
}

impl ApplySet {
    pub(super) fn pack(job: &Job<'_>) -> Result<Self> {
        let mut apply_set =
            Self { objects: Vec::new(), bare_namespaces: BTreeSet::new(), root: Node::null(), notes: Vec::new() };
        apply_set.add_bootstrap(job)?;
        apply_set.add_flux(job)?;
        for (_, wanted) in &apply_set.objects {
            apply_set.bare_namespaces.extend(Some(wanted.address().namespace).filter(|name| !name.is_empty()));
        }
        for (_, namespace) in apply_set.objects.iter().filter(|(_, wanted)| wanted.kind() == "Namespace") {
            apply_set.bare_namespaces.remove(&namespace.address().name);
        }
        apply_set.objects.sort_by_key(|(stage, _)| *stage);
        Ok(apply_set)
    }

    pub(super) fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Wanted> {
        self.objects.iter().map(|(_, wanted)| wanted).filter(move |wanted| wanted.kind() == kind)
    }

    fn add_bootstrap(&mut self, job: &Job<'_>) -> Result<()> {
        for file in job.cluster.bootstrap_files(job.tree)? {
            let (text, span) = (job.tree.text(&file)?.unwrap_or_default(), job.tree.span(&file));
            let objects = match is_encrypted(&file, &text) {
                true => SopsFile::parse(&text, Format::Yaml, &span)?.decrypt(job.keyring)?,
                false => object::parse_manifests(text.as_bytes(), &span)?,
            };
            for mut object in objects {
                yaml::normalize(&mut object, yaml::Dialect::Modern)?;
                let id = Id::of(&object);
                if id.gvk.kind == "Namespace" {
                    self.bare_namespaces.insert(id.name.to_owned());
                } else if id.gvk.kind.is_empty() || id.name.is_empty() || id.namespace.is_empty() {
                    let (file, cluster) = (shell_word(&file), &job.cluster.name);
                    let hint = format!(
                        "move the file out of this folder; or make a Secret of it with `gen secret import {file} NS/NAME \
                         --bootstrap --cluster {cluster}`, and then delete it"
                    );
                    let problem = "this is not a Kubernetes object with a kind, a name and a namespace";
                    return Err(Error::at(&span, problem).hint(hint));
                } else if let Some((_, duplicate)) = self.objects.iter().find(|(_, other)| Id::of(&other.object) == id)
                {
                    return Err(Error::at(&span, format!("the {id} is also in {}", duplicate.object.span))
                        .hint("delete one of the two"));
                } else {
                    self.objects.push((Stage::Secrets, Wanted::new(object, true)));
                }
            }
        }
        Ok(())
    }

    /// Flux's own manifests as its root builds them, so that its first run finds nothing to change.
    fn add_flux(&mut self, job: &Job<'_>) -> Result<()> {
        let entry = EntryPoint::of(job.cluster, job.tree);
        self.root = entry.definition().clone();
        if job.keys_only || job.cluster.flux.manifests == Manifests::External {
            return Ok(());
        }
        let dir = job.cluster.flux_dir();
        // The root's variables may come from a child, so it takes the whole graph.
        let build_root = |tree: &dyn Tree| {
            let analysis = Analysis::without_config(tree, Options::default());
            analysis.graph_without_charts(&entry, Secrets::RevealedIfPossible(job.keyring)).units.swap_remove(0)
        };
        let mut root = build_root(job.tree);
        if let Some(reason) = root.gap() {
            self.notes.push(format!("{reason}\n  so {dir} is sent without any patches from the folder above it"));
            let listing = serde_json::json!({"resources": [path::relative(&job.cluster.path, &dir)]}).to_string();
            let file = kustomize::find_file(job.tree, &job.cluster.path)?
                .unwrap_or(path::child(&job.cluster.path, "kustomization.yaml"));
            root = build_root(&Overlay::new(job.tree, [(file, Some(listing.as_bytes()))]));
        }
        if let Some(error) = failure(&root) {
            return Err(error.note("Flux could not build its root either, so nothing was sent"));
        }
        // Patches may add objects from elsewhere to the folder's kustomization, or rename its own.
        let alone = flux::build_path(&flux::builder(Artifact::new(job.tree, <_>::default()), None), &dir, None)
            .unwrap_or_default()
            .objects;
        let is_own = |object: &&Node| {
            object.span.name().is_some_and(|file| path::is_within(file, &dir))
                || alone.iter().any(|own| Id::of(own) == Id::of(object))
        };
        let mask = Redactor::new(&root.objects);
        for object in root.objects.iter().filter(is_own) {
            if object.has_unknown() {
                return Err(Error::at(
                    &object.span,
                    format!("the {} has a value that no key here opens, or that only the cluster has", Id::of(object)),
                )
                .hint(format!("move it from {dir} to {}, where Flux applies it once it runs", job.cluster.path)));
            }
            let has_secrets = mask.covers(object) || object.span.name().is_some_and(|file| file.contains(".sops."));
            self.objects.retain(|(_, other)| Id::of(&other.object) != Id::of(object));
            self.objects.push((stage(object), Wanted::new(object.clone(), has_secrets)));
        }
        self.root = root.definition;
        Ok(())
    }
}

fn failure(root: &Unit) -> Option<Error> {
    if let State::Failed(error) = &root.state { Some(error.clone()) } else { root.gap().map(|gap| gap.to_error()) }
}

fn stage(object: &Node) -> Stage {
    let gvk = Id::of(object).gvk;
    match gvk.kind {
        "Namespace" | "CustomResourceDefinition" => Stage::Definitions,
        _ if object::is_secret(object) => Stage::Secrets,
        "ClusterRole" | "Role" => Stage::Roles,
        "Deployment" | "StatefulSet" | "DaemonSet" => Stage::Controllers,
        _ if gvk.group.contains('.') && !gvk.group.ends_with(".k8s.io") => Stage::Sync,
        _ => Stage::Settings,
    }
}
