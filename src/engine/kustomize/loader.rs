//! Finds and reads what a kustomization names, within the limits on where it may lie.

use super::builder::{Input, Open};
use super::file::Text;
use super::remote::{self, Locate};
use crate::base::diag::{Error, Result, Span, is_misspelling, nearest};
use crate::base::tree::{self, Kind, Tree, path};
use crate::format::yaml::{self, Dialect, Node};

/// The names that a kustomization file may have.
pub(crate) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomization file of a link-free folder, if it has one.
pub(crate) fn find_file(tree: &dyn Tree, dir: &str) -> Result<Option<String>> {
    let mut found = Vec::new();
    for name in FILE_NAMES {
        if let Some((_, Kind::File)) = tree.resolve(dir, name)? {
            found.push(name);
        }
    }
    match found[..] {
        [] => Ok(None),
        [name] => Ok(Some(path::child(dir, name))),
        _ => {
            Err(Error::at(&tree.span(dir), format!("the folder has several kustomization files: {}", found.join(", ")))
                .hint("keep one"))
        }
    }
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

#[derive(Clone, Copy)]
pub(super) struct Loader<'a> {
    pub(super) tree: &'a dyn Tree,
    pub(super) opener: Option<&'a Open<'a>>,
    pub(super) remotes: Option<&'a dyn Locate>,
    /// The kustomization's folder.
    pub(super) dir: &'a str,
    /// Files may lie outside that folder.
    pub(super) unrestricted: bool,
    pub(super) under_flux: bool,
}

impl Loader<'_> {
    /// The error for something that runs code: gen leaves that out, and Flux fails on it.
    pub(super) fn refuse_code(&self, span: &Span, what: impl std::fmt::Display) -> Error {
        if self.under_flux {
            Error::at(span, format!("{what}, which Flux does not allow"))
        } else {
            Error::not_built(span, what)
        }
    }

    /// The link-free path of a file or folder.
    pub(super) fn locate(&self, entry: &Text) -> Result<(String, Kind)> {
        let found = if entry.is_empty() || entry.contains("://") {
            Ok(None)
        } else {
            self.tree.resolve(self.dir, self.tree.absolute(entry))
        };
        match found.map_err(|error| error.or_at(&entry.span))? {
            Some((path, _)) if remote::mount_of(&path) != remote::mount_of(self.dir) => {
                Err(Error::at(&entry.span, format!("`{}` leads outside its repository", **entry)).hint("correct the path"))
            }
            Some((file, Kind::File)) if !self.unrestricted && !path::is_within(&file, self.dir) => {
                Err(Error::at(&entry.span, format!("the file `{}` lies outside this kustomization's folder", **entry)).hint(
                    "move it here, list its folder as a base, or pass `--load-restrictor LoadRestrictionsNone` as Flux does",
                ))
            }
            Some(found) => Ok(found),
            None if remote::is_remote(entry) => {
                let refusal = || Err(remote::not_built(entry).hint("pass `--fetch`, copy it into the repository, or give it a Flux source of its own"));
                self.remotes.map_or_else(refusal, |remotes| remotes.locate(entry)).map_err(|error| error.or_at(&entry.span))
            }
            None => Err(self.missing(entry)),
        }
    }

    fn missing(&self, entry: &Text) -> Error {
        if entry.is_empty() {
            return Error::at(&entry.span, "the path is empty").hint("remove the entry");
        }
        // Inline YAML or a secret may stand where a path belongs.
        let shown = entry.lines().next().unwrap_or("");
        let error = Error::at(&entry.span, format!("`{shown}` does not exist"));
        let path = path::join(self.dir, entry);
        let error = path.iter().fold(error, Error::for_lack_of);
        if let Some(reason) = path.and_then(|path| self.tree.why_absent(&path)) {
            return error.hint(reason);
        }
        let parent = self.tree.resolve(self.dir, path::parent(entry)).ok().flatten();
        let siblings = parent.and_then(|(dir, _)| self.tree.list(&dir).ok()).unwrap_or_default();
        let typed = path::file_name(entry);
        // A shared ending alone makes any two names look alike.
        let is_alike = |name: &&str| is_misspelling(typed, name) || nearest(stem(typed), [stem(name)]).is_some();
        match nearest(typed, siblings.iter().map(|(name, _)| name.as_str()).filter(is_alike)) {
            Some(name) => error.hint(format!("did you mean `{}`?", path::child(path::parent(entry), name))),
            None => error.hint("create it, or remove the entry; paths start at this file's folder"),
        }
    }

    pub(super) fn bytes(&self, entry: &Text) -> Result<(Vec<u8>, Span)> {
        match self.locate(entry)? {
            (file, Kind::File) => Ok((self.tree.bytes(&file)?, self.tree.span(&file))),
            _ => Err(Error::at(&entry.span, format!("`{}` is a folder", **entry)).hint("name each file in it instead")),
        }
    }

    /// As [`bytes`](Self::bytes), decrypted if Flux would decrypt it.
    pub(super) fn input(&self, entry: &Text, input: Option<Input<'_>>) -> Result<(Vec<u8>, Span)> {
        let (bytes, file) = self.bytes(entry)?;
        match self.opener.zip(input) {
            Some((open, input)) => Ok((open(input, bytes, file.clone())?, file)),
            None => Ok((bytes, file)),
        }
    }

    pub(super) fn text(&self, entry: &Text) -> Result<(String, Span)> {
        let (bytes, file) = self.bytes(entry)?;
        Ok((tree::decode(&bytes, &file)?.into_owned(), file))
    }

    /// A file of settings for kustomize itself.
    pub(super) fn settings(&self, entry: &Text) -> Result<Node> {
        let (text, file) = self.text(entry)?;
        let mut node = first_document(&text, &file)?;
        yaml::normalize(&mut node, Dialect::Legacy)?;
        Ok(node)
    }
}

/// kustomize reads only the first document of its own files.
pub(super) fn first_document(text: &str, start: &Span) -> Result<Node> {
    Ok(yaml::parse_as_kustomize(text, start)?.into_iter().next().unwrap_or_else(|| Node::null().at(start)))
}
