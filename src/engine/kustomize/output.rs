//! Built objects as the text that kustomize prints.

use foldhash::HashSet;
use rayon::prelude::*;

use super::resource::{NO_NAMESPACE, effective_id};
use super::schemas::Schemas;
use crate::base::diag::{Error, Result};
use crate::format::yaml::{self, Node};

/// Fewer objects than this are not worth starting threads for.
const PARALLEL_FROM: usize = 64;

fn print_each(objects: Vec<Node>) -> Result<Vec<String>> {
    if objects.len() < PARALLEL_FROM {
        return objects.into_iter().map(yaml::print).collect();
    }
    // Collected in two steps, so that the first error is the one reported.
    objects.into_par_iter().map(yaml::print).collect::<Vec<_>>().into_iter().collect()
}

/// Fails where printing would: some faults, such as a duplicate key, show only then.
pub(crate) fn require_printable(objects: Vec<Node>) -> Result<()> {
    objects.into_iter().try_for_each(|mut object| yaml::normalize(&mut object, yaml::Dialect::Modern))
}

/// One stream of documents.
pub(crate) fn print_all(objects: Vec<Node>) -> Result<String> {
    Ok(print_each(objects)?.join("---\n"))
}

/// A file name and a text for each object, as `kustomize build -o DIR` writes them.
pub(crate) fn print_files(objects: Vec<Node>) -> Result<Vec<(String, String)>> {
    let schemas = Schemas::default();
    let ids: Vec<_> = objects.iter().map(|object| effective_id(object, &schemas)).collect();
    let namespaces: HashSet<&str> =
        ids.iter().map(|id| id.namespace).filter(|namespace| *namespace != NO_NAMESPACE).collect();
    let mut names = Vec::new();
    let mut seen = HashSet::default();
    for (id, object) in ids.iter().zip(&objects) {
        let namespace = if namespaces.len() > 1 && id.namespace != NO_NAMESPACE { id.namespace } else { "" };
        let parts =
            [namespace, id.gvk.group, id.gvk.version, id.gvk.kind, id.name].into_iter().filter(|part| !part.is_empty());
        let name = parts.collect::<Vec<_>>().join("_").to_lowercase() + ".yaml";
        if name.contains('/') || !seen.insert(name.clone()) {
            return Err(Error::at(
                &object.span,
                format!("`{name}` cannot be this object's own file in the output folder"),
            )
            .hint("write the output to one file"));
        }
        names.push(name);
    }
    Ok(names.into_iter().zip(print_each(objects)?).collect())
}
