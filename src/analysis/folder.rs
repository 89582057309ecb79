//! A folder on the disk, as `kustomize build` sees it.

use std::path::Path;
use std::sync::Arc;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree::Disk;
use crate::engine::kustomize::{Builder, Downloads, Options};
use crate::fetch::source::Store;

/// A builder for the tree that the build of `dir` may read, and the folder's path in that tree.
pub(crate) fn open_folder(
    dir: &Path,
    cwd: &Path,
    options: Options,
    store: Option<Arc<Store>>,
) -> Result<(Builder<'static>, String)> {
    let absolute = cwd.join(dir).canonicalize().map_err(|cause| match dir.to_str() {
        Some(text) if text.contains("://") => {
            Error::not_built(&Span::default(), "the folder is remote").hint("clone it first")
        }
        _ => Error::io("open", dir, &cause),
    })?;
    let repository = absolute.ancestors().find(|above| !options.unrestricted && above.join(".git").exists());
    let root = repository.unwrap_or(Path::new("/"));
    let inside = |path: &Path| path.strip_prefix(root).ok().and_then(Path::to_str).map(str::to_owned);
    let path = inside(&absolute).ok_or_else(|| Error::new("the folder's path is not valid UTF-8").hint("rename it"))?;
    let tree = Disk::new(root).seen_from(&inside(cwd).unwrap_or_default());
    let downloads = store.map(|store| store as Arc<dyn Downloads>);
    Ok((Builder::new(Arc::new(tree), options).with_downloads(downloads, true), path))
}
