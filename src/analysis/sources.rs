//! Finds the files behind a `sourceRef`, and keeps one builder for each set of them.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use serde_json::json;

use super::{Analysis, EntryPoint, GivenSource, Graph, Secrets, Unit, remote};
use crate::base::diag::{Error, Result, Setting};
use crate::base::memo::Memo;
use crate::base::tree::{self, Kind, Subtree, Tree, path};
use crate::engine::flux::{self, Artifact, Copies, Extent, Selection, decrypt};
use crate::engine::kustomize::{Builder, Downloads};
use crate::fetch::git::{GitUrl, Repo};
use crate::fetch::source::Store;
use crate::fetch::source::Wanted;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, ObjectKey, Reference, Source};

/// How deep sources may be composed of others.
const MAX_DEPTH: usize = 10;

/// By the [description](Found::description) of their files.
pub(super) type Builders<'a> = Mutex<HashMap<String, Arc<Builder<'a>>>>;

/// The sources of one walk.
pub(super) struct Sources<'w, 'a> {
    pub(super) analysis: &'w Analysis<'a>,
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
    /// The artifacts of the generators with a `pathPattern`, by their definitions and their files.
    pub(super) expansions: Memo<Vec<Node>>,
    pub(super) faults: Mutex<Vec<Error>>,
}

/// The files of a source, before it leaves any out.
struct Checkout<'a> {
    tree: Arc<dyn Tree + 'a>,
    description: String,
    /// It ends in the ID of a commit or in a digest.
    revision: Option<String>,
}

/// How a source is looked for.
#[derive(Clone, Copy)]
pub(super) struct Search<'s> {
    pub(super) graph: &'s Graph,
    pub(super) decrypts: bool,
    /// The sources that are composed of it, the outermost first.
    pub(super) above: &'s [&'s ObjectKey],
}

impl Search<'_> {
    /// For a source that goes into the one that is looked for. Only the whole is decrypted.
    pub(super) fn for_part(self) -> Self {
        Self { decrypts: false, ..self }
    }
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
        Self {
            analysis,
            entry,
            secrets,
            decrypting_builders,
            of_root,
            commits,
            local_branches,
            expansions: Memo::default(),
            faults,
        }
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

    /// Reads what a Kustomization would take from the work tree, if its source is another revision of this repository.
    /// Those files are in use, and only wait for the source's `ref` to move.
    pub(super) fn read_ahead(&self, unit: &Unit, graph: &Graph) {
        let key = unit.source().key;
        let is_pinned = || {
            self.object(&key, graph).is_some_and(|source| self.has_own_url(source, graph)) && !self.is_own(&key, graph)
        };
        if let Some(carried) = self.analysis.carried.as_ref().filter(|_| is_pinned()) {
            flux::input_digest(carried, &unit.path(), unit.definition.get("spec"), Extent::All);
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
        let is_at_hand = |(store, files): &(&Arc<Store>, Result<_>)| store.may_fetch() || files.is_ok();
        let fetched =
            options.store.as_ref().and_then(|store| Some((store, remote::fetch(source, store)?))).filter(is_at_hand);
        let Some(files) = fetched.map(|(_, files)| files).transpose()? else {
            return Err(foreign(reference, is_other_revision));
        };
        let (description, revision) = (format!("fetched {}", files.request), Some(files.revision.clone()));
        Ok(Some(Checkout { tree: files, description, revision }))
    }

    /// `None` if the graph does not hold the source, or does not yet.
    pub(super) fn find(&self, reference: &Reference, graph: &Graph, decrypts: bool) -> Result<Option<Found<'a>>> {
        self.find_below(reference, Search { graph, decrypts, above: &[] })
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
        self.find_with_below(reference, path, Search { graph, decrypts, above: &[] })
    }

    /// As [`find_with`](Self::find_with), also for a source that others are composed of.
    pub(super) fn find_with_below(
        &self,
        reference: &Reference,
        path: &str,
        search @ Search { graph, decrypts, .. }: Search<'_>,
    ) -> Result<Option<Found<'a>>> {
        let (found, key) = (self.find_below(reference, search)?, &reference.key);
        let is_pushed = Source::is_pushed(&key.kind) && !self.is_given(reference) && self.is_own(key, graph);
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

    /// Keeps what makes a source fail, although its files can be built.
    pub(super) fn record_fault(&self, fault: Error) {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner).push(fault);
    }

    fn find_below(&self, reference: &Reference, search: Search<'_>) -> Result<Option<Found<'a>>> {
        let Search { graph, decrypts, above } = search;
        if above.len() > MAX_DEPTH {
            let message = format!("sources include each other, or are nested past the limit of {MAX_DEPTH}");
            return Err(Error::at(&reference.span, message)
                .hint("remove the `include`, or the generator's source, that leads back to this one"));
        }
        let above = &[above, &[&reference.key]].concat();
        let search = Search { graph, decrypts, above };
        if reference.key.kind == "ExternalArtifact" && !self.is_given(reference) {
            return self.generated(reference, search);
        }
        let Some(Checkout { tree, mut description, revision }) = self.checkout(reference, graph)? else {
            return Ok(None);
        };
        let source = self.object(&reference.key, graph);
        let mut included = Vec::new();
        for (entry, other) in source.into_iter().flat_map(|source| Source(source).includes()) {
            let Some(found) = self.find_below(&other, search.for_part())? else { return Ok(None) };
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
                self.record_fault(error.hint("take it out of `sparseCheckout`"));
            }
        }
        if let Some(rules) = source.and_then(|source| source.spec("ignore")) {
            tree::require_lines_within(flux::MAX_IGNORE_LINES, rules.text(), &rules.span)?;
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

    pub(super) fn builder<T: Tree + 'a>(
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
        .hint("run `git fetch --tags origin '+refs/heads/*:refs/remotes/origin/*'`, or pass `--fetch`");
    }
    let flag = if key.kind == "Bucket" { "" } else { "`--fetch`, or " };
    Error::not_built(span, format_args!("the {key} is not this repository, and needs a download"))
        .hint(format!(
            "pass {flag}`--source NAME=DIR`; if it holds this repository or a folder of it, say which in gen.yaml:"
        ))
        .setting(Setting::pair("sources", &format!("{}/{}", key.namespace, key.name), "."))
}
