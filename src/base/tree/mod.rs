//! A read-only file tree. Paths are relative to its root and joined by `/`; the root itself is the empty path.

mod cached;
mod disk;
mod files;
mod overlay;
pub(crate) mod path;
mod submodules;
mod subtree;
mod text;
mod watched;

pub(crate) use cached::Cached;
pub(crate) use disk::{Disk, read_file};
pub(crate) use files::Files;
pub(crate) use overlay::Overlay;
pub(crate) use submodules::{Submodule, submodules};
pub(crate) use subtree::Subtree;
pub(crate) use text::{comparable, decode, read_text, require_lines_within};

pub(crate) use self::watched::Watched;
use crate::base::diag::{Error, Result, Span};

/// The largest file that gen reads.
pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Kind {
    File,
    Dir,
    /// A symbolic link. A target that starts with `/` is relative to the tree's root; `None` lies outside the tree.
    Link(Option<String>),
}

/// No method here follows a link: [`resolve`](dyn Tree::resolve) does that.
pub(crate) trait Tree: Send + Sync {
    fn kind(&self, path: &str) -> Result<Option<Kind>>;

    /// The content of a path whose kind is [`Kind::File`].
    fn bytes(&self, path: &str) -> Result<Vec<u8>>;

    /// The entries of a folder, sorted by name. Anything else has none.
    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>>;

    /// Rewrites a path that a user gave from the machine's root into one from the tree's root.
    fn absolute<'a>(&self, path: &'a str) -> &'a str {
        path
    }

    /// Why a path that the user can see is absent from this tree, with the remedy.
    fn why_absent(&self, _path: &str) -> Option<&'static str> {
        None
    }

    /// The symbolic links in a folder that lead to YAML files, and that this tree leaves out for being links.
    fn left_out_links(&self, _dir: &str) -> Vec<String> {
        Vec::new()
    }

    /// The name that messages use for a path.
    fn label(&self, path: &str) -> String {
        if path.is_empty() { ".".to_owned() } else { path.to_owned() }
    }
}

/// Lets a tree be borrowed or shared wherever one may be owned.
macro_rules! tree_behind {
    ($pointer:ty) => {
        impl<T: Tree + ?Sized> Tree for $pointer {
            fn kind(&self, path: &str) -> Result<Option<Kind>> {
                (**self).kind(path)
            }

            fn bytes(&self, path: &str) -> Result<Vec<u8>> {
                (**self).bytes(path)
            }

            fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
                (**self).list(dir)
            }

            fn absolute<'a>(&self, path: &'a str) -> &'a str {
                (**self).absolute(path)
            }

            fn why_absent(&self, path: &str) -> Option<&'static str> {
                (**self).why_absent(path)
            }

            fn left_out_links(&self, dir: &str) -> Vec<String> {
                (**self).left_out_links(dir)
            }

            fn label(&self, path: &str) -> String {
                (**self).label(path)
            }
        }
    };
}

tree_behind!(&T);
tree_behind!(std::sync::Arc<T>);

impl dyn Tree + '_ {
    pub(crate) fn span(&self, path: &str) -> Span {
        Span::file(&self.label(path))
    }

    /// Follows `relative` from the link-free folder `dir`, to a link-free path and what is there.
    pub(crate) fn resolve(&self, dir: &str, relative: &str) -> Result<Option<(String, Kind)>> {
        let leaves = || {
            Error::new(format!("`{relative}` leads outside the repository"))
                .hint("copy what it points to into the repository")
        };
        let mut wanted = path::join(dir, relative).ok_or_else(leaves)?;
        let mut known = dir.to_owned();
        for _ in 0..MAX_LINKS {
            let mut end = path::common_dir(&known, &wanted).len();
            let target = loop {
                if end == wanted.len() {
                    return Ok(Some((wanted, Kind::Dir)));
                }
                let start = end + usize::from(end > 0);
                end = wanted[start..].find('/').map_or(wanted.len(), |slash| start + slash);
                match self.kind(&wanted[..end])? {
                    Some(Kind::Dir) => {}
                    Some(Kind::Link(target)) => break target.ok_or_else(leaves)?,
                    Some(Kind::File) if end == wanted.len() => return Ok(Some((wanted, Kind::File))),
                    Some(Kind::File) | None => return Ok(None),
                }
            };
            known = path::parent(&wanted[..end]).to_owned();
            wanted = path::join(&known, &format!("{target}{}", &wanted[end..])).ok_or_else(leaves)?;
        }
        Err(Error::new(format!("`{relative}` is a cycle of symbolic links")).hint("point the link at a real file"))
    }

    pub(crate) fn has_folder(&self, dir: &str) -> bool {
        matches!(self.resolve("", dir), Ok(Some((_, Kind::Dir))))
    }

    /// The file at `path`, through links that stay inside the tree, or `None` if nothing is there.
    pub(crate) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.resolve("", path)? {
            Some((real, Kind::File)) => self.bytes(&real).map(Some),
            Some(_) => Err(Error::at(&self.span(path), "expected a file, found a folder").hint("move the folder away")),
            None => Ok(None),
        }
    }

    /// As [`read`](Self::read), decoded as text.
    pub(crate) fn text(&self, path: &str) -> Result<Option<String>> {
        self.read(path)?.map(|bytes| Ok(decode(&bytes, &self.span(path))?.into_owned())).transpose()
    }

    pub(crate) fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.resolve("", path)?.is_some())
    }

    /// Every regular file below `dir`, sorted within each folder. Links are left out.
    pub(crate) fn files(&self, dir: &str) -> Result<Vec<String>> {
        self.files_where(dir, &|_, _| true)
    }

    /// As [`files`](Self::files), leaving out the files and whole folders that fail `test`.
    pub(crate) fn files_where(&self, dir: &str, test: &dyn Fn(&str, &Kind) -> bool) -> Result<Vec<String>> {
        let mut files = Vec::new();
        let mut pending: Vec<(String, Kind)> = self.resolve("", dir)?.into_iter().collect();
        while let Some((path, kind)) = pending.pop() {
            match kind {
                Kind::File => files.push(path),
                Kind::Dir => {
                    let entries = self.list(&path)?.into_iter().rev().filter(|(name, _)| name != ".git");
                    pending.extend(
                        entries
                            .map(|(name, kind)| (path::child(&path, &name), kind))
                            .filter(|(path, kind)| test(path, kind)),
                    );
                }
                Kind::Link(_) => {}
            }
        }
        Ok(files)
    }
}

/// The refusal of a file above [`MAX_FILE_BYTES`].
pub(crate) fn too_large(name: &str) -> Error {
    Error::in_file(name, format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))
        .hint("split it into smaller files")
}

/// The entries of a folder, from the paths of all the files below it.
pub(crate) fn listing<'a>(files: impl Iterator<Item = &'a str>) -> Vec<(String, Kind)> {
    let entries = files.map(|file| file.split_once('/').map_or((file, Kind::File), |(name, _)| (name, Kind::Dir)));
    entries
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_iter()
        .map(|(name, kind)| (name.to_owned(), kind))
        .collect()
}
