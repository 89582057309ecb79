//! The folder that `gen bootstrap` works in, which it may have to clone.

use std::path::{Path, PathBuf};

use crate::analysis::Repository;
use crate::analysis::config::CONFIG_FILE;
use crate::base::diag::{Error, Output, Result, Span, shell_word};
use crate::base::process::Environment;
use crate::fetch::git::{self, GitUrl, Repo};

/// The repository to change. A new or empty folder becomes one of its own, even inside another.
pub(crate) fn choose(named: Option<&Path>, env: &Environment) -> Result<PathBuf> {
    let Some(named) = named else {
        let start = env.cwd().canonicalize().map_err(|cause| Error::io("open", ".", &cause))?;
        let root = Repository::around(&start, false).root().to_owned();
        return match git::find_root(&root).is_some() || root.join(CONFIG_FILE).exists() {
            true => Ok(root),
            false => Err(Error::new("the working directory is in no git repository")
                .hint("pass `--repo DIR` for a new folder, or `--repo .` for this one")),
        };
    };
    let refuse = |problem: &str, hint: String| Err(Error::new(format!("{} {problem}", named.display())).hint(hint));
    let wanted = env.cwd().join(named);
    let (existing, rest) = wanted
        .ancestors()
        .find_map(|above| Some((above.canonicalize().ok()?, wanted.strip_prefix(above).ok()?)))
        .unwrap_or((wanted.clone(), Path::new("")));
    if !existing.is_dir() || rest.components().any(|part| part == std::path::Component::ParentDir) {
        return refuse("cannot be a folder", "name a folder, or a URL".to_owned());
    }
    let root: PathBuf = existing.join(rest).components().collect();
    if root.join("HEAD").is_file() && root.join("objects").is_dir() {
        let url = shell_word(&format!("file://{}", root.display()));
        return refuse("is a bare repository", format!("pass `--repo {url}` to clone it"));
    }
    let has_files = root
        .read_dir()
        .is_ok_and(|mut entries| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git")));
    match git::find_root(&root).filter(|outer| *outer != root && has_files && !root.join(CONFIG_FILE).exists()) {
        Some(outer) if outer.join(CONFIG_FILE).exists() => Ok(outer.to_owned()),
        Some(outer) => refuse(
            "is a folder inside another repository",
            format!("pass `--repo {}`, or run `git init` in the folder first", shell_word(&outer.to_string_lossy())),
        ),
        None => Ok(root),
    }
}

/// Clones into a folder named as git would name it, unless a clone is there already. A dry run clones into `scratch`.
pub(crate) fn clone(url: &str, scratch: Option<&Path>, env: &Environment, output: &dyn Output) -> Result<PathBuf> {
    if !url.starts_with("file://") {
        GitUrl::parse(url).map_err(|error| error.or_at(&Span::file("--repo")))?;
    }
    let name = url
        .trim_end_matches('/')
        .trim_end_matches("/.git")
        .rsplit(['/', ':'])
        .next()
        .unwrap_or("")
        .trim_end_matches(".git");
    if name.is_empty() || name.starts_with('.') {
        return Err(Error::in_file("--repo", "the URL gives no name for a folder")
            .hint("clone it yourself, and name the folder"));
    }
    let dir = env.cwd().join(name);
    let same = |origin: String| {
        origin == url || GitUrl::of_remote(&origin).is_some_and(|origin| Some(origin) == GitUrl::of_remote(url))
    };
    if git::find_root(&dir) == Some(&dir) && Repo::open(&dir)?.origin().is_some_and(same) {
        output.note(&format!("using the clone in {name} as it is, without pulling"));
        return Ok(dir);
    }
    if dir.read_dir().map_or(dir.exists(), |mut entries| entries.next().is_some()) {
        return Err(Error::new(format!("`{name}` is here already, and is not a clone of that URL"))
            .hint("run the command in another folder"));
    }
    let dir = scratch.map_or(dir, |scratch| scratch.join(name));
    Repo::clone(url, &dir, env)?;
    dir.canonicalize().map_err(|cause| Error::io("open", &dir, &cause))
}
