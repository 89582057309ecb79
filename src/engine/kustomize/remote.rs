//! Remote files and git bases. Each is mounted beside the tree that is built, under a name that no real file has.

use std::sync::{Arc, PoisonError, RwLock};

use super::manifests;
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Files, Kind, Tree, path};
use crate::k8s::redact;

const MARK: char = '\0';

/// Gets what remote entries name. A second call for the same thing gives the same files.
pub(crate) trait Downloads: Send + Sync {
    /// One file, as a tree whose root it is.
    fn download_file(&self, url: &str) -> Result<Arc<Files>>;

    /// `reference` is any that git knows.
    fn download_repository(&self, url: &str, reference: &str) -> Result<Arc<Files>>;
}

pub(super) struct Remotes<'a> {
    base: Arc<dyn Tree + 'a>,
    downloads: Arc<dyn Downloads>,
    /// A `file://` base may be read, which leads out of the repository.
    reads_local: bool,
    mounts: RwLock<Vec<Arc<Files>>>,
}

/// Whether kustomize would download the entry, as a file or as a git repository.
pub(crate) fn is_remote(entry: &str) -> bool {
    let entry = entry.to_ascii_lowercase();
    let entry = entry.strip_prefix("git::").unwrap_or(&entry);
    let has_user = entry.split_once('@').is_some_and(|(user, rest)| {
        !user.is_empty() && user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && rest.contains([':', '/'])
    });
    has_user
        || ["https://", "http://", "ssh://", "file://", "github.com/", "github.com:"]
            .iter()
            .any(|start| entry.starts_with(start))
}

/// The mount that a path lies in; empty for the tree itself.
pub(super) fn mount_of(path: &str) -> &str {
    path.split('/').next().filter(|first| first.starts_with(MARK)).unwrap_or("")
}

pub(super) fn not_built(entry: &str) -> Error {
    Error::not_built(&Span::default(), format_args!("`{}` is remote", redact::url_credentials(entry)))
}

/// A folder of a git repository, as kustomize spells it.
#[derive(Debug, PartialEq)]
struct Base {
    url: String,
    dir: String,
    name: String,
}

impl Base {
    fn parse(entry: &str) -> Option<Self> {
        let (place, query) = entry.split_once('?').unwrap_or((entry, ""));
        let place = match place.strip_prefix("git::").unwrap_or(place) {
            short if short.to_ascii_lowercase().starts_with("github.com") => {
                format!("https://github.com/{}", short.get(11..)?)
            }
            other => other.to_owned(),
        };
        let start = match place.find("://") {
            Some(scheme) => scheme + 3 + place[scheme + 3..].find('/')?,
            None => place.find([':', '/'])?,
        };
        let (server, rest) = place.split_at(start + 1);
        let after = |at: usize| rest[at..].find('/').map_or(rest.len(), |slash| at + slash);
        let end = (rest.find("_git/").map(|at| after(at + 5)))
            .or_else(|| rest.find("//"))
            .or_else(|| rest.find(".git/").map(|at| at + 4).or(rest.ends_with(".git").then_some(rest.len())))
            .or_else(|| {
                if server.starts_with("file:") {
                    Some(rest.len())
                } else {
                    rest.find('/').map(|slash| after(slash + 1))
                }
            })?;
        let value = |key: &str| {
            url::form_urlencoded::parse(query.as_bytes()).find(|(own, value)| own == key && !value.is_empty())
        };
        let name = value("ref").or(value("version")).map_or("HEAD".to_owned(), |(_, name)| name.into_owned());
        Some(Self { url: format!("{server}{}", &rest[..end]), dir: path::join("", &rest[end..])?, name })
    }
}

impl<'a> Remotes<'a> {
    pub(super) fn new(base: Arc<dyn Tree + 'a>, downloads: Arc<dyn Downloads>, reads_local: bool) -> Self {
        Self { base, downloads, reads_local, mounts: RwLock::default() }
    }

    fn mount(&self, entry: &str) -> Result<(String, Kind)> {
        let (place, is_web) = (entry.split('?').next().unwrap_or(entry), entry.starts_with("http"));
        let is_file = |files: &Arc<Files>| {
            files.entries.values().all(|bytes| manifests::parse_manifests(bytes, &Span::default()).is_ok())
        };
        let (files, dir) = match Base::parse(entry) {
            _ if is_web && (path::is_yaml(place) || place.ends_with(".json")) => {
                (self.downloads.download_file(entry)?, String::new())
            }
            None if is_web => (self.downloads.download_file(entry)?, String::new()),
            None => {
                return Err(Error::new("this is not the URL of a folder in a git repository")
                    .hint("write it like `https://HOST/ORG/REPO//DIR?ref=TAG`"));
            }
            Some(base) if base.url.to_ascii_lowercase().starts_with("file:") && !self.reads_local => {
                return Err(not_built(entry).hint("Flux cannot read a repository on this machine; give it a URL"));
            }
            // Nothing in such a URL tells a repository from a file.
            Some(base) => match self.downloads.download_repository(&base.url, &base.name) {
                Err(error) if is_web => {
                    (self.downloads.download_file(entry).ok().filter(is_file).ok_or(error)?, String::new())
                }
                files => (files?, base.dir),
            },
        };
        let kind = files.kind(&dir)?.ok_or_else(|| {
            Error::new(format!("{} does not exist", files.label(&dir))).hint("check the path and the ref")
        })?;
        let mut mounts = self.mounts.write().unwrap_or_else(PoisonError::into_inner);
        let number = mounts.iter().position(|known| known.request == files.request).unwrap_or_else(|| {
            mounts.push(files);
            mounts.len() - 1
        });
        Ok((format!("{MARK}{number}/{dir}").trim_end_matches('/').to_owned(), kind))
    }

    fn route<'p>(&self, path: &'p str) -> (Arc<dyn Tree + 'a>, &'p str) {
        let mount = mount_of(path);
        let number = mount.strip_prefix(MARK).and_then(|number| number.parse::<usize>().ok());
        match number.and_then(|number| self.mounts.read().unwrap_or_else(PoisonError::into_inner).get(number).cloned())
        {
            Some(files) => (files, path[mount.len()..].trim_start_matches('/')),
            None => (self.base.clone(), path),
        }
    }
}

pub(super) trait Locate: Sync {
    /// Mounts what an entry names, and returns its path.
    fn locate(&self, entry: &str) -> Result<(String, Kind)>;
}

impl Locate for Remotes<'_> {
    fn locate(&self, entry: &str) -> Result<(String, Kind)> {
        self.mount(entry)
    }
}

impl Tree for Remotes<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        let is_mounted = !mount_of(path).is_empty();
        let (tree, path) = self.route(path);
        match tree.kind(path)? {
            None if is_mounted && tree.why_absent(path).is_some() => {
                let what =
                    format!("{} is a symbolic link or a submodule, which gen does not download", tree.label(path));
                Err(Error::not_built(&Span::default(), what).hint("copy the base into the repository"))
            }
            kind => Ok(kind),
        }
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        let (tree, path) = self.route(path);
        tree.bytes(path)
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        let (tree, dir) = self.route(dir);
        tree.list(dir)
    }

    fn absolute<'p>(&self, path: &'p str) -> &'p str {
        self.base.absolute(path)
    }

    fn why_absent(&self, path: &str) -> Option<&'static str> {
        let (tree, path) = self.route(path);
        tree.why_absent(path)
    }

    fn left_out_links(&self, dir: &str) -> Vec<String> {
        self.base.left_out_links(dir)
    }

    fn label(&self, path: &str) -> String {
        let (tree, path) = self.route(path);
        tree.label(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_into_the_repository_the_folder_and_the_ref() {
        for (entry, url, dir, name) in [
            ("https://h/org/repo?ref=v1", "https://h/org/repo", "", "v1"),
            ("https://h/org/repo/a/b?version=x%2Fy&timeout=9", "https://h/org/repo", "a/b", "x/y"),
            ("git::https://h:1/g/sub/repo//a/", "https://h:1/g/sub/repo", "a", "HEAD"),
            ("ssh://git@h/g/sub/repo.git/a", "ssh://git@h/g/sub/repo.git", "a", "HEAD"),
            ("git@h:org/repo/a", "git@h:org/repo", "a", "HEAD"),
            ("github.com/org/org.github.io/a", "https://github.com/org/org.github.io", "a", "HEAD"),
            ("https://h/org/project/_git/repo/a", "https://h/org/project/_git/repo", "a", "HEAD"),
        ] {
            assert_eq!(Base::parse(entry), Some(Base { url: url.into(), dir: dir.into(), name: name.into() }));
        }
        assert_eq!([Base::parse("https://h/a"), Base::parse("https://h/o/r//../a")], [None, None]);
    }
}
