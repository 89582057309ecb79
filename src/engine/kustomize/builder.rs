//! The entry point. A builder keeps what it has read, so that a base is parsed once however many builds share it.

use std::sync::Arc;

use super::attempt::Attempt;
use super::layer::{self, Run};
use super::loader::{self, Loader};
use super::recipe::Recipe;
use super::remote::{Downloads, Locate, Remotes};
use super::{finish, manifests};
use crate::base::diag::{Error, Result, Span};
use crate::base::memo::Memo;
use crate::base::tree::{Kind, Tree, path};
use crate::format::yaml::{Node, Strictness};

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// Files may lie outside their kustomization's folder, as under Flux.
    pub(crate) unrestricted: bool,
    /// What Flux refuses is a fault and not merely left out, and the rest is built around a remote resource.
    pub(crate) under_flux: bool,
    pub(crate) managed_by_label: bool,
    /// Objects stay in input order, unless the kustomization has `sortOptions`.
    pub(crate) keep_order: bool,
}

/// A file that Flux decrypts before the build, with the name that tells its form.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Env(&'a str),
    File(&'a str),
    Patch(&'a str),
}

/// Gives the bytes to build with in the place of a file's own.
pub(crate) type Open<'a> = dyn Fn(Input<'_>, Vec<u8>, Span) -> Result<Vec<u8>> + Send + Sync + 'a;
pub(crate) type Opener<'a> = Box<Open<'a>>;

#[derive(Default)]
pub(crate) struct Built {
    pub(crate) objects: Vec<Node>,
    /// The remote resources that are not at hand, each with the reason.
    pub(crate) left_out: Vec<LeftOut>,
    pub(crate) attempts: Vec<Attempt>,
    /// Under Flux, the manifests that it passes over for their endings.
    pub(crate) skipped: Vec<Span>,
    /// Under Flux, the symbolic links to manifests, which it does not see.
    pub(crate) links: Vec<Span>,
    /// Under Flux, the kustomization file that the build starts at, or else its folder.
    pub(crate) start: Span,
}

#[derive(Clone)]
pub(crate) struct LeftOut {
    pub(crate) url: String,
    pub(crate) reason: Error,
}

pub(crate) struct Builder<'a> {
    tree: Arc<dyn Tree + 'a>,
    opener: Option<Opener<'a>>,
    remotes: Option<Arc<Remotes<'a>>>,
    options: Options,
    recipes: Memo<Recipe>,
    files: Memo<Vec<Node>>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(tree: Arc<dyn Tree + 'a>, options: Options) -> Self {
        Self { tree, opener: None, remotes: None, options, recipes: Memo::default(), files: Memo::default() }
    }

    pub(crate) fn with_opener(self, opener: Option<Opener<'a>>) -> Self {
        Self { opener, ..self }
    }

    /// Lets it build remote entries. With `reads_local`, those may be other repositories on this machine.
    pub(crate) fn with_downloads(self, downloads: Option<Arc<dyn Downloads>>, reads_local: bool) -> Self {
        let Some(downloads) = downloads else { return self };
        let remotes = Arc::new(Remotes::new(self.tree, downloads, reads_local));
        Self { tree: remotes.clone(), remotes: Some(remotes), ..self }
    }

    pub(crate) fn tree(&self) -> &(dyn Tree + 'a) {
        &*self.tree
    }

    pub(crate) fn shared_tree(&self) -> Arc<dyn Tree + 'a> {
        self.tree.clone()
    }

    /// The objects that the kustomization in `dir` builds.
    pub(crate) fn build(&self, dir: &str) -> Result<Vec<Node>> {
        match self.tree.resolve("", dir)? {
            Some((dir, Kind::Dir)) => self.run(&*self.recipe(&dir)?).map(|built| built.objects),
            _ => Err(Error::at(&self.tree.span(dir), "this is not a folder")
                .hint("name the folder that holds the kustomization")),
        }
    }

    /// The objects that `kustomization` would build if it were the file of the link-free folder `dir`.
    /// It is read as Flux reads it, which skips unknown fields and takes any scalar for a string.
    pub(crate) fn build_with(&self, dir: &str, kustomization: Node) -> Result<Built> {
        let file = loader::find_file(self.tree(), dir)?;
        let name = file.as_deref().map_or(loader::FILE_NAMES[0], path::file_name);
        self.run(&Recipe::compile(self.loader(dir), name, kustomization, Strictness::Lenient)?)
    }

    fn run(&self, recipe: &Recipe) -> Result<Built> {
        let attempt = |run: &Run<'_, '_>| {
            let mut layer = run.top(recipe)?;
            let (left_out, attempts) = (std::mem::take(&mut layer.left_out), std::mem::take(&mut layer.set.attempts));
            let objects =
                finish::finish(layer, recipe, self.options).map_err(|error| layer::excused(error, &left_out))?;
            Ok(Built { objects, left_out, attempts, ..Built::default() })
        };
        let run = Run::new(self, true);
        let result = attempt(&run);
        if run.needs_order() { attempt(&Run::new(self, false)) } else { result }
    }

    pub(super) fn loader<'b>(&'b self, dir: &'b str) -> Loader<'b> {
        let remotes = self.remotes.as_deref().map(|remotes| remotes as &dyn Locate);
        Loader {
            tree: self.tree(),
            opener: self.opener.as_deref(),
            remotes,
            dir,
            unrestricted: self.options.unrestricted,
            under_flux: self.options.under_flux,
        }
    }

    pub(super) fn recipe(&self, dir: &str) -> Result<Arc<Recipe>> {
        self.recipes.get(dir, || {
            let Some(file) = loader::find_file(self.tree(), dir)? else {
                return Err(Error::new(format!("the folder `{}` has no kustomization.yaml", self.tree.label(dir)))
                    .for_lack_of(path::child(dir, loader::FILE_NAMES[0]))
                    .hint("add one that lists the folder's manifests under `resources`"));
            };
            let (loader, name) = (self.loader(dir), path::file_name(&file));
            let (text, span) = loader.text(&super::file::Text { value: name.to_owned(), ..<_>::default() })?;
            Recipe::compile(loader, name, loader::first_document(&text, &span)?, Strictness::Strict)
        })
    }

    /// The objects of the link-free path `file`.
    pub(crate) fn manifests(&self, file: &str) -> Result<Arc<Vec<Node>>> {
        self.files.get(file, || manifests::parse_manifests(&self.tree.bytes(file)?, &self.tree.span(file)))
    }
}
