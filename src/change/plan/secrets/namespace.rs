//! A new Secret needs its Namespace. Without it, Flux applies none of the cluster's Secrets.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::config::{Amendment, CONFIG_FILE, Cluster, Config};
use crate::analysis::{Graph, planned_graph};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Tree, path};
use crate::change::plan::Edits;
use crate::change::plan::namespaces::{self, Creator};
use crate::format::sops::Format;
use crate::format::yaml;
use crate::k8s::object::Id;

/// What the user says of a Namespace that gen finds nowhere.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NamespaceChoice {
    Create,
    Exists,
}

pub(crate) struct Namespaces<'a> {
    /// The files that the change is made on.
    pub(crate) base: &'a dyn Tree,
    /// The same with the user's uncommitted changes.
    pub(crate) work_tree: &'a dyn Tree,
    pub(crate) choice: Option<NamespaceChoice>,
}

impl Namespaces<'_> {
    /// The edits that add to gen.yaml the Namespaces which the new files among `files` need.
    pub(crate) fn provide(&self, files: &BTreeMap<String, Option<String>>) -> Result<Edits> {
        let mut edits = Edits::default();
        if !files.keys().any(|file| path::is_within(file, "bundles")) || !Config::manages(self.base) {
            return Ok(edits);
        }
        let (mut amendment, config) = Amendment::open(self.base)?;
        for cluster in config.clusters.values() {
            let needed = self.needed(cluster, files)?;
            for namespace in self.missing(&config, cluster, &needed, files)? {
                amendment.add_namespaces(&[(cluster, namespace)])?;
                edits.notes.push(format!(
                    "nothing creates the Namespace {namespace}, so it is added to the cluster's `namespaces` in gen.yaml"
                ));
            }
        }
        if !edits.notes.is_empty() {
            edits.write(CONFIG_FILE, amendment.finish()?.0);
        }
        Ok(edits)
    }

    /// The namespaces of the objects that come into the cluster's bundle of secrets.
    fn needed(&self, cluster: &Cluster, files: &BTreeMap<String, Option<String>>) -> Result<BTreeSet<String>> {
        let (dir, mut needed) = (cluster.secrets_dir(), BTreeSet::new());
        for (file, text) in files.iter().filter(|(file, _)| path::is_within(file, &dir) && path::is_yaml(file)) {
            let was_encrypted = self.base.read(file)?.is_some_and(|bytes| Format::detect(&bytes).is_some());
            if !was_encrypted || self.choice == Some(NamespaceChoice::Create) {
                let objects = yaml::parse(text.as_deref().unwrap_or(""), &Span::file(file))?;
                needed.extend(objects.iter().map(|object| Id::of(object).namespace.to_owned()));
            }
        }
        needed.retain(|namespace| crate::k8s::object::names::is_dns_label(namespace));
        Ok(needed)
    }

    /// Those of `needed` that gen is to create.
    fn missing<'n>(
        &self,
        config: &Config,
        cluster: &Cluster,
        needed: &'n BTreeSet<String>,
        files: &BTreeMap<String, Option<String>>,
    ) -> Result<Vec<&'n String>> {
        let undeclared: Vec<&String> = needed.iter().filter(|name| !namespaces::is_declared(cluster, name)).collect();
        if undeclared.is_empty() || self.choice == Some(NamespaceChoice::Exists) {
            return Ok(Vec::new());
        }
        let (built, mut missing) = (planned_graph(self.base, config, cluster), Vec::new());
        for namespace in undeclared {
            match (namespaces::creator(&built, namespace), self.choice) {
                (Creator::Known(_), _) => {}
                (_, Some(_)) => missing.push(namespace),
                _ if has_other_secret(&built, cluster, namespace, files) => {}
                (Creator::Perhaps(gap), None) => {
                    return Err(Error::new(format!(
                        "gen cannot tell whether anything creates the Namespace {namespace}"
                    ))
                    .note(gap.to_string().lines().next().unwrap_or_default())
                    .note("without the Namespace, Flux applies none of the cluster's Secrets")
                    .hint(
                        "pass `--namespace-exists` if something does, or `--create-namespace` to have gen create it",
                    ));
                }
                (Creator::Nothing, None) => missing.push(namespace),
            }
        }
        if !missing.is_empty() && self.choice.is_none() {
            let drafted = planned_graph(self.work_tree, config, cluster);
            missing.iter().try_for_each(|namespace| require_no_draft(&drafted, namespace))?;
        }
        Ok(missing)
    }
}

/// The question was settled when the first Secret of the namespace was made.
fn has_other_secret(
    graph: &Graph,
    cluster: &Cluster,
    namespace: &str,
    files: &BTreeMap<String, Option<String>>,
) -> bool {
    let dir = cluster.secrets_dir();
    let others = graph.objects().filter(|object| Id::of(object).namespace == namespace);
    others.filter_map(|object| object.span.name()).any(|file| path::is_within(file, &dir) && !files.contains_key(file))
}

/// A second Namespace in gen.yaml would clash with the user's, once that is committed.
fn require_no_draft(drafted: &Graph, namespace: &str) -> Result<()> {
    match namespaces::creator(drafted, namespace) {
        Creator::Known(span) => {
            Err(Error::at(&span, format!("this creates the Namespace {namespace}, but it is not committed"))
                .note("a commit with the Secret alone would stop all of the cluster's Secrets")
                .hint("commit it first; or pass `--no-commit`, and commit both together"))
        }
        _ => Ok(()),
    }
}
