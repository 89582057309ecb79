//! Tells whether the files behind a path are the same in two versions, where the path cannot be built, or not in full.

use foldhash::HashSet;
use serde_json::{Value as Json, json};

use super::generated;
use crate::base::digest::sha256;
use crate::base::tree::{Kind, Tree, path};
use crate::engine::kustomize;
use crate::format::yaml::{self, Node, Value};

/// Which files count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    All,
    /// Those that shape what a remote resource yields: the kustomizations above it, and their patches and components.
    AroundRemote,
}

/// `spec` is that of the Flux Kustomization. A file that cannot be read counts as absent.
pub(crate) fn input_digest(tree: &dyn Tree, dir: &str, spec: Option<&Node>, extent: Extent) -> String {
    let mut reader = Reader { tree, seen: HashSet::default() };
    let components = spec.and_then(|spec| spec.get("components")).map(|components| reader.named(dir, components));
    let own = match kustomize::find_file(tree, dir) {
        Ok(Some(_)) => reader.entry("", dir, extent),
        _ => {
            let mut listing = generated::Listing::default();
            listing
                .add(tree, dir)
                .ok()
                .map(|()| listing.resources.iter().filter_map(|resource| reader.entry("", resource, extent)).collect())
        }
    };
    sha256(json!([own, components]).to_string())
}

struct Reader<'a> {
    tree: &'a dyn Tree,
    /// The folders that have been read in full.
    seen: HashSet<String>,
}

impl Reader<'_> {
    /// `None` if nothing of it counts.
    fn entry(&mut self, dir: &str, entry: &str, extent: Extent) -> Option<Json> {
        match self.tree.resolve(dir, entry).ok()? {
            None => kustomize::is_remote(entry).then(|| entry.into()),
            Some((dir, Kind::Dir)) => self.folder(&dir, extent),
            Some((file, _)) => (extent == Extent::All).then(|| Some(sha256(self.tree.bytes(&file).ok()?).into()))?,
        }
    }

    fn folder(&mut self, dir: &str, extent: Extent) -> Option<Json> {
        let file = kustomize::find_file(self.tree, dir).ok()??;
        if self.seen.len() > 100_000 || !self.seen.insert(format!("{}{dir}", extent == Extent::All)) {
            return None;
        }
        let text = self.tree.text(&file).ok()??;
        let Ok(Some(mut kustomization)) = yaml::parse(&text, &self.tree.span(&file)).map(|all| all.into_iter().next())
        else {
            return Some(text.into());
        };
        let listed: Vec<Node> = ["resources", "bases"].iter().filter_map(|field| kustomization.remove(field)).collect();
        let entries = listed.iter().flat_map(Node::items).chain(kustomization.list_at(&["components"]));
        let below: Vec<Json> = entries.filter_map(|entry| self.entry(dir, entry.text(), extent)).collect();
        if extent == Extent::AroundRemote {
            ["configMapGenerator", "secretGenerator"].iter().for_each(|field| drop(kustomization.remove(field)));
        }
        (extent == Extent::All || !below.is_empty())
            .then(|| json!([below, yaml::to_json(&kustomization), self.named(dir, &kustomization)]))
    }

    /// What each value that is a path leads to.
    fn named(&mut self, dir: &str, node: &Node) -> Json {
        match &node.value {
            Value::Scalar(_) => {
                let entry = node
                    .text()
                    .rsplit('=')
                    .next()
                    .filter(|text| path::join(dir, text).is_some_and(|found| found != dir));
                entry.and_then(|entry| self.entry(dir, entry, Extent::All)).into()
            }
            _ => node.children().map(|child| self.named(dir, child)).collect(),
        }
    }
}
