//! One entry of an ArtifactGenerator's `copy`, as source-watcher's code carries it out. Its docs differ on globs.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use super::Copies;
use crate::base::diag::{Error, Result};
use crate::base::tree::{self, Files, Kind, Tree, path};
use crate::format::yaml::{self, Layout, Node};

const GLOB_MARKS: [char; 4] = ['*', '?', '[', ']'];

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|cause| {
        Error::new(format!("the pattern is not valid: {}", cause.kind())).hint("write it like `apps/**`")
    })
}

/// The files and folders that Go's `fs.Glob` finds. To it, `**` is `*`, and a brace is a letter.
fn glob(source: &dyn Tree, pattern: &str) -> Result<Vec<String>> {
    let mut found = vec![String::new()];
    for part in pattern.split('/').filter(|part| *part != ".") {
        let part = matcher(&part.replace("**", "*").replace('{', r"\{").replace('}', r"\}"))?;
        for dir in std::mem::take(&mut found) {
            let names = source.list(&dir)?.into_iter().filter(|(name, _)| part.is_match(name) && name != ".git");
            found.extend(names.map(|(name, _)| path::child(&dir, &name)));
        }
    }
    Ok(found)
}

fn is_tarball(file: &str) -> bool {
    [".tgz", ".tar.gz"].iter().any(|end| file.to_lowercase().ends_with(end))
}

struct Operation<'o, 'a> {
    source: &'o Arc<dyn Tree + 'a>,
    strategy: &'o str,
    /// It is no fault that it finds no file.
    is_optional: bool,
    excluded: Vec<(&'o str, GlobMatcher)>,
    /// The part of `from` before its first glob.
    base: String,
}

impl Operation<'_, '_> {
    /// A pattern counts from the top of the source, and from the base. One without a slash also matches a name.
    fn excludes(&self, file: &str) -> bool {
        self.excluded.iter().any(|(text, glob)| {
            glob.is_match(file)
                || (file != self.base && glob.is_match(path::relative(&self.base, file)))
                || (!text.contains('/') && glob.is_match(path::file_name(file)))
        })
    }
}

impl<'a> Copies<'a> {
    /// Carries out one entry of `copy`, whose `from` has the path `pattern` in `source`.
    pub(crate) fn add(&mut self, entry: &Node, source: &Arc<dyn Tree + 'a>, pattern: &str) -> Result<()> {
        let exclusion = |item| Ok((Node::text(item), matcher(item.text()).map_err(|error| error.or_at(&item.span))?));
        let excluded = entry.list_at(&["exclude"]).iter().map(exclusion).collect::<Result<_>>()?;
        let fixed = pattern.find(GLOB_MARKS).map(|at| path::parent(&pattern[..at]));
        let to = entry.text_at(&["to"]).trim_start_matches("@artifact");
        let Some((base, target)) = path::join("", fixed.unwrap_or(pattern)).zip(path::join("", to)) else {
            return Err(
                Error::at(&entry.span, "a path of this copy leads outside its artifact").hint("remove the `..`")
            );
        };
        let (strategy, is_optional) = (entry.text_at(&["strategy"]), entry.is_true(&["optional"]));
        let operation = Operation { source, strategy, is_optional, excluded, base };
        let done = match fixed {
            Some(_) => self.add_matches(&operation, pattern, &target),
            None => self.add_named(&operation, &target, to.ends_with('/')),
        };
        done.map_err(|error| error.or_at(&entry.span))
    }

    /// As `cp -r` would.
    fn add_named(&mut self, operation: &Operation<'_, 'a>, target: &str, is_folder: bool) -> Result<()> {
        let (from, extracts) = (operation.base.as_str(), operation.strategy == "Extract");
        let inside = if from.is_empty() { target.to_owned() } else { path::child(target, path::file_name(from)) };
        match operation.source.resolve("", from)? {
            None if operation.is_optional => Ok(()),
            None => Err(no_match(from)),
            Some((_, Kind::File)) if operation.excludes(from) => Ok(()),
            Some((file, Kind::File)) if extracts && is_tarball(from) => self.extract(operation, &file, target),
            Some(_) if extracts => {
                Err(Error::new(format!("`{from}` is no .tgz or .tar.gz file, so it cannot be extracted"))
                    .hint("correct `from`, or remove `strategy`"))
            }
            Some((_, Kind::File)) if !is_folder && self.kind(target)? != Some(Kind::Dir) => {
                self.copy(operation, from, target)
            }
            Some(_) => self.copy(operation, from, &inside),
        }
    }

    fn add_matches(&mut self, operation: &Operation<'_, 'a>, pattern: &str, target: &str) -> Result<()> {
        let (source, extracts) = (operation.source, operation.strategy == "Extract");
        // Only for archives does `**` reach into folders.
        let mut matches = if extracts { source.files(&operation.base)? } else { glob(&**source, pattern)? };
        if extracts {
            let deep = matcher(pattern)?;
            matches.retain(|file| deep.is_match(file));
        }
        if matches.is_empty() && !operation.is_optional {
            return Err(no_match(pattern));
        }
        matches.retain(|file| !operation.excludes(file));
        if matches.is_empty() && !operation.is_optional {
            return Err(
                Error::new(format!("all that matches `{pattern}` is excluded")).hint("correct `from` or `exclude`")
            );
        }
        // Only `DIR/**` loses its folder.
        let strips = pattern.strip_suffix("/**").is_some_and(|dir| !dir.contains(GLOB_MARKS));
        matches.iter().try_for_each(|found| match extracts {
            true if is_tarball(found) => self.extract(operation, found, target),
            true => Ok(()),
            false => {
                self.copy(operation, found, &path::child(target, if strips { path::file_name(found) } else { found }))
            }
        })
    }

    /// The files in a folder overwrite others, whatever the strategy.
    fn copy(&mut self, operation: &Operation<'_, 'a>, from: &str, target: &str) -> Result<()> {
        let source = operation.source;
        match source.resolve("", from)? {
            Some((file, Kind::File)) if operation.strategy == "Merge" && self.kind(target)? == Some(Kind::File) => {
                let mut merged = Node::map([]);
                merge_file(&mut merged, self, target)?;
                merge_file(&mut merged, &**source, &file)?;
                let entries = [(String::new(), yaml::emit([&merged], Layout::HUMAN).as_bytes().into())].into();
                let label = format!("{} (merged)", source.label(&file));
                self.put(
                    target.to_owned(),
                    &(Arc::new(Files { label, entries, ..Files::default() }) as _),
                    String::new(),
                );
            }
            Some((file, Kind::File)) => self.put(target.to_owned(), source, file),
            Some((dir, _)) => {
                for file in source.files_where(&dir, &|below, _| !operation.excludes(below))? {
                    self.put(path::child(target, &path::relative(&dir, &file)), source, file);
                }
            }
            None => {}
        }
        Ok(())
    }

    fn extract(&mut self, operation: &Operation<'_, 'a>, archive: &str, target: &str) -> Result<()> {
        let label = operation.source.label(archive);
        let files = Files::unpack(&operation.source.bytes(archive)?)
            .map_err(|error| error.about(format!("cannot extract {label}")))?;
        let names: Vec<String> = files.entries.keys().cloned().collect();
        let files: Arc<dyn Tree> = Arc::new(Files { label, ..files });
        names.into_iter().for_each(|name| self.put(path::child(target, &name), &(files.clone() as _), name));
        Ok(())
    }
}

fn no_match(pattern: &str) -> Error {
    Error::new(format!("no file matches `{pattern}`")).hint("correct `from`, and check `.sourceignore`")
}

/// Every document of the file is merged in, in turn.
fn merge_file(merged: &mut Node, files: &dyn Tree, file: &str) -> Result<()> {
    let (bytes, span) = (files.bytes(file)?, files.span(file));
    for document in yaml::parse(&tree::decode(&bytes, &span)?, &span)?.iter().filter(|document| !document.is_null()) {
        if !document.is_map() {
            return Err(Error::at(
                &document.span,
                format!("an ArtifactGenerator cannot merge {}", document.describe()),
            )
            .hint("make the file a YAML mapping, or remove `strategy: Merge`"));
        }
        merge(merged, document);
    }
    Ok(())
}

/// Mappings merge. All else replaces, a list and a null too.
fn merge(base: &mut Node, more: &Node) {
    for entry in more.entries() {
        match base.get_mut(&entry.key.text) {
            Some(own) if own.is_map() && entry.value.is_map() => merge(own, &entry.value),
            _ => base.set(&entry.key.text, entry.value.clone()),
        }
    }
}
