//! Finds the files behind a `sourceRef`, and keeps one builder for each set of them.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use serde_json::json;

use super::{Analysis, EntryPoint, GivenSource, Graph, Secrets, remote};
use crate::base::diag::{Error, Result, Setting};
use crate::base::memo::Memo;
use crate::base::tree::{Kind, Subtree, Tree, path};
use crate::engine::flux::{self, Artifact, Copies, Selection, decrypt};
use crate::engine::kustomize::{Builder, Downloads};
use crate::fetch::git::{GitUrl, Repo};
use crate::fetch::source::Wanted;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, ObjectKey, Reference, Source, kinds};

/// How deep sources may be composed of others.
const MAX_DEPTH: usize = 10;

/// By the [description](Found::description) of their files.
pub(super) type Builders<'a> = Mutex<HashMap<String, Arc<Builder<'a>>>>;

/// The sources of one walk.
pub(super) struct Sources<'w, 'a> {
    analysis: &'w Analysis<'a>,
    entry: &'w EntryPoint,
    secrets: Secrets<'w>,
    /// These keep what they have decrypted, so they end with the walk.
    decrypting_builders: Builders<'a>,
    /// The root's source, for as long as the graph does not hold it.
    pub(super) of_root: Option<Node>,
    /// The commits of this repository that sources ask for, by their refs.
    commits: Memo<Option<(String, Arc<dyn Tree>)>>,
    /// The branches that the clone has checked out, and is merged into.
    local_branches: OnceLock<Vec<String>>,
    pub(super) faults: Mutex<Vec<Error>>,
}

/// The files of a source, before it leaves any out.
struct Checkout<'a> {
    tree: Arc<dyn Tree + 'a>,
    description: String,
    /// It ends in the ID of a commit or in a digest.
    revision: Option<String>,
}

pub(super) struct Found<'a> {
    pub(super) builder: Arc<Builder<'a>>,
    /// Where the files are from, in a form that is equal only for the same files.
    pub(super) description: String,
    /// It ends in the ID of a commit or in a digest.
    pub(super) revision: Option<String>,
}

impl<'w, 'a> Sources<'w, 'a> {
    pub(super) fn new(analysis: &'w Analysis<'a>, entry: &'w EntryPoint, secrets: Secrets<'w>) -> Self {
        let (decrypting_builders, of_root, commits, local_branches, faults) = <_>::default();
        Self { analysis, entry, secrets, decrypting_builders, of_root, commits, local_branches, faults }
    }

    /// The checkout that the user has given for a source, with the name that they gave.
    fn given(&self, ObjectKey { namespace, name, .. }: &ObjectKey) -> Option<&'w (String, GivenSource)> {
        self.analysis.options.sources.iter().find(|(given, _)| given == name || *given == format!("{namespace}/{name}"))
    }

    pub(super) fn is_given(&self, reference: &Reference) -> bool {
        self.given(&reference.key).is_some()
    }

    pub(super) fn object<'g>(&'g self, key: &ObjectKey, graph: &'g Graph) -> Option<&'g Node> {
        graph.find(key).or(self.of_root.as_ref().filter(|source| ObjectKey::of(source) == *key))
    }

    fn has_own_url(&self, source: &Node, graph: &Graph) -> bool {
        let of_root = self.object(&graph.root().source().key, graph).map_or("", |root| Source(root).url());
        let mut own = self.analysis.options.urls.iter().map(String::as_str).chain([self.entry.url.as_str(), of_root]);
        source.kind() == "GitRepository" && own.any(|own| GitUrl::same_repository(own, Source(source).url()))
    }

    /// Whether a source is this very checkout: the root's, or one that follows the same ref of this repository.
    pub(super) fn is_own(&self, key: &ObjectKey, graph: &Graph) -> bool {
        let root = graph.root().source().key;
        let Some(source) = self.object(key, graph).filter(|_| *key != root) else {
            return *key == root || key.name == "flux-system";
        };
        let followed = |source: &Node| {
            remote::with_wanted(Source(source), |wanted| match wanted {
                Wanted::Name(name) => Ok(name.trim_start_matches("refs/heads/").to_owned()),
                _ => Err(source.spec("ref").map(yaml::to_json)),
            })
        };
        let is_local = |branch: &String| {
            let find = || {
                let repo = Repo::open(self.analysis.options.clone.as_ref()?).ok()?;
                Some(repo.branch().into_iter().chain(repo.main_branch()).collect())
            };
            self.local_branches.get_or_init(|| find().unwrap_or(vec!["main".into(), "master".into()])).contains(branch)
        };
        let is_same_ref =
            || match (followed(source), self.object(&root, graph).filter(|root| root.spec("ref").is_some())) {
                // An unknown ref, or none, is most likely the usual one.
                _ if source.spec("ref").is_none_or(Node::has_unknown) => true,
                (own, Some(root)) if root.kind() == "GitRepository" => own == followed(root),
                (own, _) => own.is_ok_and(|branch| {
                    is_local(&branch) || self.analysis.config().is_some_and(|config| config.branch() == branch)
                }),
            };
        match self.has_own_url(source, graph) {
            true => is_same_ref(),
            false => key.name == "flux-system" && graph.root().is_assumed,
        }
    }

    fn own_folder(&self, dir: &str) -> Checkout<'a> {
        let whole = self.analysis.carried.clone().map_or(self.analysis.tree.clone(), |carried| carried as _);
        let tree = if dir.is_empty() { whole } else { Arc::new(Subtree::new(whole, dir)) };
        Checkout { tree, description: format!("own {dir}"), revision: self.analysis.options.revision.clone() }
    }

    /// The folder of this repository that holds a source's files.
    pub(super) fn folder(&self, dir: &str) -> Result<Found<'a>> {
        let Checkout { tree, description, revision } = self.own_folder(dir);
        self.builder(format!("whole {description}"), revision, false, || Ok(tree))
    }

    fn checkout(&self, reference: &Reference, graph: &Graph) -> Result<Option<Checkout<'a>>> {
        let (key, options) = (&reference.key, &self.analysis.options);
        let source = match (self.given(key), self.object(key, graph)) {
            (Some((_, GivenSource::Folder(dir))), _) => return Ok(Some(self.own_folder(dir))),
            (Some((name, GivenSource::Checkout(tree))), _) => {
                return Ok(Some(Checkout { tree: tree.clone(), description: format!("given {name}"), revision: None }));
            }
            _ if self.is_own(key, graph) => return Ok(Some(self.own_folder(""))),
            (None, None) => return Ok(None),
            (None, Some(source)) => source,
        };
        let is_other_revision = self.has_own_url(source, graph);
        if let Some(root) = options.clone.as_ref().filter(|_| is_other_revision && !Source(source).has_submodules()) {
            let wanted = source.spec("ref").map(yaml::to_json).unwrap_or_default().to_string();
            if let Some((id, tree)) = &*self.commits.get(&wanted, || Ok(remote::in_clone(Source(source), root)))? {
                return Ok(Some(Checkout {
                    tree: tree.clone(),
                    description: format!("commit {id}"),
                    revision: Some(id.clone()),
                }));
            }
        }
        let Some(files) = options.store.as_ref().and_then(|store| remote::fetch(source, store)).transpose()? else {
            return Err(foreign(reference, is_other_revision));
        };
        let (description, revision) = (format!("fetched {}", files.request), Some(files.revision.clone()));
        Ok(Some(Checkout { tree: files, description, revision }))
    }

    /// `None` if the graph does not hold the source, or does not yet.
    pub(super) fn find(&self, reference: &Reference, graph: &Graph, decrypts: bool) -> Result<Option<Found<'a>>> {
        self.find_below(reference, graph, decrypts, 0)
    }

    /// The same, for a path in it. An artifact that is pushed, and not cloned, may hold a single folder of the repository:
    /// the outermost above the cluster's that has the path.
    pub(super) fn find_with(
        &self,
        reference: &Reference,
        path: &str,
        graph: &Graph,
        decrypts: bool,
    ) -> Result<Option<Found<'a>>> {
        let (found, key) = (self.find(reference, graph, decrypts)?, &reference.key);
        let is_pushed =
            matches!(&*key.kind, "OCIRepository" | "Bucket") && !self.is_given(reference) && self.is_own(key, graph);
        let (tree, root) = (self.analysis.tree(), graph.root().path());
        let has_path = |dir: &&str| tree.exists(&path::child(dir, path)).unwrap_or(false);
        match is_pushed.then(|| path::upwards(&root).filter(has_path).last()).flatten().filter(|_| !has_path(&"")) {
            Some(dir) => {
                let Checkout { tree, description, revision } = self.own_folder(dir);
                self.builder(description, revision, decrypts, || Ok(Artifact::new(tree, Selection::default())))
                    .map(Some)
            }
            None => Ok(found),
        }
    }

    fn find_below(
        &self,
        reference: &Reference,
        graph: &Graph,
        decrypts: bool,
        depth: usize,
    ) -> Result<Option<Found<'a>>> {
        if depth > MAX_DEPTH {
            let message = format!("sources include each other, or are nested past the limit of {MAX_DEPTH}");
            return Err(Error::at(&reference.span, message).hint("remove the cycle"));
        }
        if reference.key.kind == "ExternalArtifact" && !self.is_given(reference) {
            return self.composed(reference, graph, decrypts, depth);
        }
        let Some(Checkout { tree, mut description, revision }) = self.checkout(reference, graph)? else {
            return Ok(None);
        };
        let source = self.object(&reference.key, graph);
        let mut included = Vec::new();
        for (entry, other) in source.into_iter().flat_map(|source| Source(source).includes()) {
            let Some(found) = self.find_below(&other, graph, false, depth + 1)? else { return Ok(None) };
            description += &json!([found.description, yaml::to_json(entry)]).to_string();
            let to = object::plain_path(entry.given(&["toPath"]).unwrap_or(&other.key.name));
            included.push((
                found.builder.shared_tree(),
                object::plain_path(entry.text_at(&["fromPath"])),
                to,
                &entry.span,
            ));
        }
        for folder in source.iter().flat_map(|source| source.list_at(&["spec", "sparseCheckout"])) {
            if !folder.has_unknown() && tree.kind(&object::plain_path(folder.text()))? != Some(Kind::Dir) {
                let error = Error::at(
                    &folder.span,
                    format!("the {} fails, since it has no folder `{}`", reference.key, folder.text()),
                );
                self.faults
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(error.hint("take it out of `sparseCheckout`"));
            }
        }
        let selection = source.map(Selection::of).unwrap_or_default();
        let description = json!([description, selection]).to_string();
        let pack = || {
            if included.is_empty() {
                return Ok(Artifact::new(tree, selection));
            }
            let mut copies = Copies::default();
            copies.mount(&tree, "", "")?;
            included.iter().try_for_each(|(tree, from, to, place)| {
                copies.mount(tree, from, to).map_err(|error| error.or_at(place))
            })?;
            Ok(Artifact::new(copies, selection))
        };
        self.builder(description, revision, decrypts, pack).map(Some)
    }

    fn composed(
        &self,
        reference: &Reference,
        graph: &Graph,
        decrypts: bool,
        depth: usize,
    ) -> Result<Option<Found<'a>>> {
        let generators = graph
            .of_kind(kinds::ARTIFACT_GENERATOR)
            .filter(|generator| generator.namespace() == reference.key.namespace);
        let mut artifacts = generators.flat_map(|generator| {
            generator.list_at(&["spec", "artifacts"]).iter().map(move |artifact| (generator, artifact))
        });
        let Some((generator, artifact)) =
            artifacts.find(|(_, artifact)| artifact.text_at(&["name"]) == reference.key.name)
        else {
            let foreign =
                |_| Error::not_built(&reference.span, format_args!("another controller fills the {}", reference.key));
            return graph.find(&reference.key).map(foreign).map_or(Ok(None), Err);
        };
        let mut description = yaml::to_json(artifact).to_string();
        let mut operations = Vec::new();
        for operation in artifact.list_at(&["copy"]) {
            let (alias, pattern) =
                operation.text_at(&["from"]).trim_start_matches('@').split_once('/').unwrap_or_default();
            let is_it = |source: &&Node| source.text_at(&["alias"]) == alias;
            let source = generator
                .list_at(&["spec", "sources"])
                .iter()
                .find(is_it)
                .map(|source| Reference::new(source, "", &reference.key.namespace));
            let source = source.ok_or_else(|| {
                Error::at(&operation.span, format!("no source has the alias `{alias}`"))
                    .hint("add it to `spec.sources`")
            })?;
            if source.key.kind == "ExternalArtifact" || operation.has_unknown() {
                return Err(Error::not_built(
                    &operation.span,
                    "a copy from another generated artifact, or of an unknown path",
                ));
            }
            let Some(found) = self.find_below(&source, graph, false, depth + 1)? else { return Ok(None) };
            description += &found.description;
            operations.push((operation, found.builder.shared_tree(), pattern));
        }
        let compose = || {
            let mut copies = Copies::default();
            operations
                .iter()
                .try_for_each(|(operation, tree, pattern)| copies.add(operation, tree, pattern))
                .map(|()| copies)
        };
        self.builder(description, None, decrypts, compose).map(Some)
    }

    fn builder<T: Tree + 'a>(
        &self,
        description: String,
        revision: Option<String>,
        decrypts: bool,
        tree: impl FnOnce() -> Result<T>,
    ) -> Result<Found<'a>> {
        let keyring = self.secrets.revealing_keyring().filter(|_| decrypts);
        let builders = if keyring.is_some() { &self.decrypting_builders } else { &self.analysis.builders };
        let mut builders = builders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(builder) = builders.get(&description) {
            return Ok(Found { builder: builder.clone(), description, revision });
        }
        let opener = keyring.map(|keyring| decrypt::opener(keyring.clone(), self.secrets.keeps_ciphertext()));
        let downloads = self.analysis.options.store.clone().map(|store| store as Arc<dyn Downloads>);
        let builder = Arc::new(flux::builder(tree()?, opener).with_downloads(downloads, false));
        builders.insert(description.clone(), builder.clone());
        Ok(Found { builder, description, revision })
    }
}

/// Why a source is not built that takes a download.
fn foreign(reference: &Reference, is_other_revision: bool) -> Error {
    let Reference { key, span, .. } = reference;
    if is_other_revision {
        return Error::not_built(
            span,
            format_args!("the {key} is at a revision of this repository that the clone lacks"),
        )
        .hint("run `git fetch --tags origin`, or pass `--fetch`");
    }
    let flag = if key.kind == "Bucket" { "" } else { "`--fetch`, or " };
    Error::not_built(span, format_args!("the {key} is not this repository"))
        .hint(format!(
            "pass {flag}`--source NAME=DIR`; if it holds this repository or a folder of it, say which in gen.yaml:"
        ))
        .setting(Setting::pair("sources", &format!("{}/{}", key.namespace, key.name), "."))
}
