//! An artifact that is composed of others: by an ArtifactGenerator, or by a GitRepository's `include`.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use crate::base::diag::{Error, Result};
use crate::base::tree::{Kind, Tree, path};
use crate::format::yaml::Node;

/// Each file, with the tree and the path that it is copied from. Messages name the original.
#[derive(Default)]
pub(crate) struct Copies<'a>(BTreeMap<String, (Arc<dyn Tree + 'a>, String)>);

fn matcher(pattern: &str, place: &Node) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|cause| {
        Error::at(&place.span, format!("the pattern is not valid: {}", cause.kind())).hint("write it like `apps/**`")
    })
}

impl<'a> Copies<'a> {
    /// Carries out one entry of `copy`, whose `from` has the path `pattern` in `source`.
    pub(crate) fn add(&mut self, operation: &Node, source: &Arc<dyn Tree + 'a>, pattern: &str) -> Result<()> {
        if !matches!(operation.text_at(&["strategy"]), "" | "Overwrite") {
            return Err(Error::not_built(
                &operation.span,
                format_args!("the copy strategy {}", operation.text_at(&["strategy"])),
            ));
        }
        let to = operation.text_at(&["to"]).trim_start_matches("@artifact");
        let target = path::join("", to).unwrap_or_default();
        let excluded: Vec<GlobMatcher> =
            operation.list_at(&["exclude"]).iter().map(|item| matcher(item.text(), item)).collect::<Result<_>>()?;
        // A pattern keeps the paths below its last fixed folder. A plain name is copied as `cp -r` would.
        let fixed = pattern.find(['*', '?', '[', '{']).map(|at| path::parent(&pattern[..at]));
        let glob = fixed.map(|_| matcher(pattern, operation)).transpose()?;
        let start = path::join("", fixed.unwrap_or(pattern)).unwrap_or_default();
        let files: Vec<String> = source
            .files(&start)?
            .into_iter()
            .filter(|file| glob.as_ref().is_none_or(|glob| glob.is_match(file)))
            .collect();
        if files.is_empty() {
            return Err(Error::at(&operation.span, format!("no file matches `{pattern}`"))
                .hint("correct `from`, and check `.sourceignore`"));
        }
        for file in files {
            let below = path::relative(if fixed.is_some() { &start } else { path::parent(&start) }, &file);
            if !excluded
                .iter()
                .any(|glob| [&file, &below, path::file_name(&file)].iter().any(|name| glob.is_match(name)))
            {
                let renamed = file == start && !to.ends_with('/');
                self.0.insert(
                    if renamed { target.clone() } else { path::child(&target, &below) },
                    (source.clone(), file),
                );
            }
        }
        Ok(())
    }

    /// Puts a file or a folder of `source` at `to`, as a GitRepository's `include` does.
    pub(crate) fn mount(&mut self, source: &Arc<dyn Tree + 'a>, from: &str, to: &str) -> Result<()> {
        let files = source.files(from)?;
        if files.is_empty() && !from.is_empty() {
            return Err(Error::new(format!("the included repository has no `{from}`")).hint("correct `fromPath`"));
        }
        if self.below(to).next().is_some() {
            return Err(Error::new(format!(
                "Flux cannot include anything at `{to}`, where the repository has a folder"
            ))
            .hint("choose a `toPath` that does not exist"));
        }
        for file in files {
            let target = if file == from { to.to_owned() } else { path::child(to, &path::relative(from, &file)) };
            self.0.insert(target, (source.clone(), file));
        }
        Ok(())
    }

    fn below(&self, dir: &str) -> impl Iterator<Item = &str> {
        let prefix = path::child(dir, "");
        self.0.range(prefix.clone()..).map_while(move |(file, _)| file.strip_prefix(&prefix))
    }
}

impl Tree for Copies<'_> {
    fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(if self.0.contains_key(path) { Some(Kind::File) } else { self.below(path).next().map(|_| Kind::Dir) })
    }

    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.0.get(path).map_or(Ok(Vec::new()), |(tree, original)| tree.bytes(original))
    }

    fn list(&self, dir: &str) -> Result<Vec<(String, Kind)>> {
        Ok(crate::base::tree::listing(self.below(dir)))
    }

    fn why_absent(&self, _path: &str) -> Option<&'static str> {
        Some("the artifact holds only what its ArtifactGenerator copies; check the path and the `copy` list")
    }

    fn label(&self, path: &str) -> String {
        self.0.get(path).map_or_else(|| path.to_owned(), |(tree, original)| tree.label(original))
    }
}
