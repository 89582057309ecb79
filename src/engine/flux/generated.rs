//! Builds a path as kustomize-controller does: with a made-up kustomization where it has none, and with the fields of
//! the Flux Kustomization written into it.

use std::sync::Arc;

use crate::base::diag::{Error, Result, Span, is_misspelling};
use crate::base::tree::{Kind, Tree, path};
use crate::engine::kustomize::{self, Builder, Built, Opener, Options};
use crate::format::yaml::{self, Node, Value};
use crate::k8s::apis::{Behaviour, Flux};
use crate::k8s::object;

/// A builder with Flux's settings. `opener` decrypts the inputs that Flux decrypts.
pub(crate) fn builder<'a>(artifact: impl Tree + 'a, opener: Option<Opener<'a>>) -> Builder<'a> {
    Builder::new(Arc::new(artifact), Options { unrestricted: true, under_flux: true, ..Options::default() })
        .with_opener(opener)
}

/// `spec` is that of the Flux Kustomization, with the Flux that reads it.
pub(crate) fn build_path(builder: &Builder<'_>, dir: &str, spec: Option<(&Node, &Flux)>) -> Result<Built> {
    let tree = builder.tree();
    let absent = || {
        let error = Error::new(format!("Flux finds no folder `{}`", tree.label(dir))).for_lack_of(dir);
        let misspelt = || {
            let (parent, beside) = (path::parent(dir), tree.list(path::parent(dir)).ok()?);
            let is_meant =
                |(name, kind): &(String, Kind)| *kind == Kind::Dir && is_misspelling(path::file_name(dir), name);
            beside.into_iter().find(is_meant).map(|(name, _)| format!("did you mean `{}`?", path::child(parent, &name)))
        };
        let known = tree.why_absent(dir).map(str::to_owned).or_else(misspelt);
        error.hint(known.unwrap_or("correct the path; git keeps a folder only while it holds a file".to_owned()))
    };
    if !dir.is_empty() && !matches!(tree.resolve("", dir)?, Some((_, Kind::Dir))) {
        return Err(absent());
    }
    let mut listing = Listing::default();
    let file = kustomize::find_file(tree, dir)?;
    let start = tree.span(file.as_deref().unwrap_or(dir));
    let mut kustomization = match file {
        Some(file) => {
            let span = tree.span(&file);
            let first = yaml::parse_as_kustomize(&tree.text(&file)?.unwrap_or_default(), &span)?.into_iter().next();
            first.filter(|node| !node.is_null()).unwrap_or_else(|| Node::map([]).at(&span))
        }
        None => {
            listing.add(tree, dir)?;
            let resources = &listing.resources;
            // A folder whose files are all left out is still in the artifact.
            if resources.is_empty() && tree.files(dir)?.is_empty() && tree.why_absent(dir).is_none() {
                return Err(absent());
            }
            let entries = resources.iter().map(|resource| Node::string(&path::relative(dir, resource)));
            Node::map([("resources", Node::list(entries))]).at(&tree.span(dir))
        }
    };
    if kustomization.is_map() {
        if kustomization.kind() == "Component" && kustomization.api_version().is_empty() {
            return Err(Error::at(
                &kustomization.span,
                "Flux gives this Component the apiVersion of a Kustomization, and fails",
            )
            .hint("write `apiVersion: kustomize.config.k8s.io/v1alpha1`"));
        }
        // This is how Flux keeps kustomize from refusing a file as empty.
        if kustomization.get("resources").is_none_or(Node::is_empty) {
            kustomization.set("buildMetadata", Node::list([Node::string("originAnnotations")]));
        }
        spec.into_iter().try_for_each(|(spec, flux)| add_spec(&mut kustomization, spec, flux, tree, dir))?;
    }
    let built = builder.build_with(dir, kustomization).map_err(|error| listing.explain(error, tree))?;
    let links = listing.links.iter().map(|link| tree.span(link)).collect();
    Ok(Built { skipped: skipped_manifests(tree, &listing.others), links, start, ..built })
}

/// What lies under a path that has no kustomization.
#[derive(Default)]
pub(super) struct Listing {
    /// Every YAML file. A folder with a kustomization of its own is one entry, and is not entered.
    pub(super) resources: Vec<String>,
    others: Vec<String>,
    /// The symbolic links that would bring more YAML files, if Flux saw them.
    links: Vec<String>,
}

impl Listing {
    pub(super) fn add(&mut self, tree: &dyn Tree, dir: &str) -> Result<()> {
        self.links.extend(tree.left_out_links(dir));
        for (name, kind) in tree.list(dir)? {
            let child = path::child(dir, &name);
            match kind {
                Kind::Dir if kustomize::find_file(tree, &child)?.is_none() => self.add(tree, &child)?,
                Kind::Dir => self.resources.push(child),
                _ if path::is_yaml(&child) => self.resources.push(child),
                _ => self.others.push(child),
            }
        }
        Ok(())
    }

    /// Says what to do where the build fails on a file that was never meant as a manifest, such as gen.yaml.
    fn explain(&self, error: Error, tree: &dyn Tree) -> Error {
        let is_no_manifest = |file: &&String| {
            let documents = tree.text(file).ok().flatten().and_then(|text| yaml::parse(&text, &Span::default()).ok());
            documents.is_some_and(|all| all.iter().all(|one| one.get("apiVersion").or(one.get("kind")).is_none()))
        };
        let failed = self.resources.iter().find(|file| error.span().name() == Some(&tree.label(file)));
        let Some(file) = failed.filter(is_no_manifest) else { return error };
        let rule = file.replace('\\', "\\\\").replace('[', "\\[").replace('*', "\\*").replace('?', "\\?");
        error
            .note("Flux takes every YAML file for a manifest where its path has no kustomization.yaml")
            .hint(format!("add `/{rule}` to `.sourceignore` (to the source's `ignore`, if it has one), or write a kustomization.yaml that lists the manifests"))
    }
}

/// The files that hold objects, and that Flux passes over for their endings where a path has no kustomization.
fn skipped_manifests(tree: &dyn Tree, others: &[String]) -> Vec<Span> {
    // Any other ending, such as `.bak` or `.example`, is there to keep a file from being applied.
    let is_slip = |file: &&String| {
        let ending = path::file_name(file).rsplit_once('.').map_or(String::new(), |(_, ending)| ending.to_lowercase());
        ["", "json", "txt", "yml"].contains(&ending.as_str()) || strsim::osa_distance(&ending, "yaml") <= 1
    };
    let first_object = |file: &String| {
        let objects = object::parse_manifests(&tree.bytes(file).ok()?, &tree.span(file)).ok()?;
        objects.into_iter().find(|object| !object.api_version().is_empty()).map(|object| object.span)
    };
    others.iter().filter(is_slip).filter_map(first_object).collect()
}

fn add_spec(kustomization: &mut Node, spec: &Node, flux: &Flux, tree: &dyn Tree, dir: &str) -> Result<()> {
    for (from, to) in [
        ("targetNamespace", "namespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
        ("buildMetadata", "buildMetadata"),
    ] {
        if let Some(value) =
            spec.get(from).filter(|value| !value.is_empty() && (value.is_list() || !value.text().is_empty()))
        {
            kustomization.set(to, value.clone());
        }
    }
    let mut append = |field: &str, item: &Node| {
        let list = kustomization.get_or_insert(field, Node::null);
        if list.is_null() {
            *list = Node::list([]);
        }
        let Value::List(items) = &mut list.value else { return };
        match items.iter_mut().find(|own| field == "images" && own.text_at(&["name"]) == item.text_at(&["name"])) {
            Some(own) if flux.has(Behaviour::ImagesMerged) => {
                // A tag and a digest go together.
                if item.given(&["newTag"]).or(item.given(&["digest"])).is_some() {
                    ["newTag", "digest"].iter().for_each(|field| drop(own.remove(field)));
                }
                item.entries()
                    .iter()
                    .filter(|entry| !entry.value.text().is_empty())
                    .for_each(|entry| own.set(&entry.key.text, entry.value.clone()));
            }
            Some(own) => *own = item.clone(),
            None => items.push(item.clone()),
        }
    };
    for field in ["patches", "images"] {
        spec.list_at(&[field]).iter().for_each(|item| append(field, item));
    }
    for component in spec.list_at(&["components"]) {
        if component.text().starts_with('/')
            || component.text().contains("://")
            || kustomize::is_remote(component.text())
        {
            return Err(Error::at(&component.span, "Flux takes only local, relative components")
                .hint("write the path relative to `spec.path`"));
        }
        if spec.text_at(&["ignoreMissingComponents"]) != "true" || tree.resolve(dir, component.text())?.is_some() {
            append("components", component);
        }
    }
    Ok(())
}
