//! The ValueAddTransformer plugin, which sets a field or adds a folder to the path in it.

use serde::Deserialize;

use super::Namespace;
use crate::base::diag::{Error, Result};
use crate::base::tree::path;
use crate::engine::kustomize::file::Text;
use crate::engine::kustomize::loader::Loader;
use crate::engine::kustomize::select::WrittenSelector;
use crate::engine::kustomize::set::Resources;
use crate::engine::kustomize::{edit, fieldpath, fieldspec, origin};
use crate::format::yaml::{self, Node, Strictness, Tag};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::engine::kustomize) struct ValueAdd {
    value: Text,
    targets: Vec<Target>,
    target_file_path: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    selector: Option<WrittenSelector>,
    field_path: String,
    file_path_position: usize,
}

impl ValueAdd {
    pub(in crate::engine::kustomize) fn load(loader: Loader<'_>, config: &Node) -> Result<Self> {
        let mut addition: Self = yaml::decode(config, Strictness::Lenient)?;
        let value =
            Some(addition.value.trim()).filter(|value| !value.is_empty()).unwrap_or(path::file_name(loader.dir));
        addition.value = Text { value: value.to_owned(), span: config.span.clone(), content: config.span.clone() };
        if !addition.target_file_path.is_empty() {
            let more: Self = yaml::decode(&loader.settings(&addition.target_file_path)?, Strictness::Lenient)?;
            addition.targets.extend(more.targets);
        }
        if addition.targets.is_empty() || addition.targets.iter().any(|target| target.field_path.is_empty()) {
            return Err(
                Error::at(&config.span, "the transformer needs `targets`, each with a `fieldPath`").hint("add them")
            );
        }
        Ok(addition)
    }

    pub(super) fn apply(&self, set: &mut Resources<'_>) -> Result<()> {
        let schemas = set.schemas;
        let namespace = Namespace { name: self.value.clone(), ..Namespace::default() };
        for target in &self.targets {
            let selected = match &target.selector {
                Some(selector) => selector.get()?.select(set),
                None => set.find(None, None, |_| true),
            };
            for position in selected {
                set.update(position, |resource| match target.field_path.as_str() {
                    "metadata/namespace" => namespace.move_object(&mut resource.node, &[], schemas),
                    _ => self.write(&mut resource.node, target),
                })?;
            }
        }
        Ok(())
    }

    fn write(&self, object: &mut Node, target: &Target) -> Result<()> {
        let path: Vec<String> = fieldspec::split(&target.field_path, '/').into_iter().take(yaml::MAX_DEPTH).collect();
        let write = &mut |field: &mut Node| {
            let text = match target.file_path_position.checked_sub(1) {
                None => self.value.value.clone(),
                Some(position) => {
                    let mut folders: Vec<&str> = field.text().split('/').filter(|folder| !folder.is_empty()).collect();
                    folders.insert(position.min(folders.len()), &self.value);
                    [if field.text().starts_with('/') { "/" } else { "" }, &origin::join("", &folders.join("/"))]
                        .concat()
                }
            };
            edit::assign(field, &text, Tag::Open, &self.value.span)
        };
        fieldpath::visit(object, &path, Some(&edit::blank().at(&self.value.span)), write).map(drop)
    }
}
