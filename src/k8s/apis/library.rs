//! The schemas that no cluster's build gives: those of `--schemas`, pulled CRDs, CRDs anywhere in the repository, and
//! the catalogs.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::pulled;
use crate::base::diag::{Error, Gap, Result};
use crate::base::memo::Memo;
use crate::base::tree::{Tree, path};
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, Crd, GroupKind, Gvk};

/// Servers that hold JSON schemas.
pub(crate) trait Catalogs: Send + Sync {
    /// Where they have none for the object, `gap` comes back, with what more there is to say.
    fn schema(&self, object: &Node, gap: Gap) -> Result<Arc<Node>, Box<Gap>>;
}

/// CRDs by group and kind.
#[derive(Default)]
struct Crds(HashMap<(String, String), Node>);

impl Crds {
    fn add_file(&mut self, tree: &dyn Tree, file: &str) -> Result<()> {
        let bytes = if path::is_yaml(file) || file.ends_with(".json") { tree.bytes(file)? } else { Vec::new() };
        if memchr::memmem::find(&bytes, b"openAPIV3Schema").is_some() {
            for object in object::parse_manifests(&bytes, &tree.span(file))? {
                if let Some(GroupKind { group, kind }) = Crd::of(&object).map(Crd::group_kind) {
                    self.0.insert((group.to_owned(), kind.to_owned()), object);
                }
            }
        }
        Ok(())
    }

    fn get(&self, GroupKind { group, kind }: GroupKind<'_>) -> Option<Crd<'_>> {
        self.0.get(&(group.to_owned(), kind.to_owned())).map(Crd)
    }
}

pub(crate) struct Library<'a> {
    repository: Arc<dyn Tree + 'a>,
    files: Arc<[String]>,
    /// Folders of CRDs, or of JSON schemas.
    folders: Vec<Arc<dyn Tree + 'a>>,
    given_crds: Crds,
    given_schemas: Memo<Option<Arc<Node>>>,
    /// By their files.
    pulled: HashMap<String, OnceLock<Result<Node>>>,
    in_repository: OnceLock<Crds>,
    catalogs: Option<Box<dyn Catalogs + 'a>>,
}

impl<'a> Library<'a> {
    /// `files` are those of the repository. They are searched only once a kind is found nowhere else.
    pub(crate) fn new(
        repository: Arc<dyn Tree + 'a>,
        files: Arc<[String]>,
        folders: Vec<Arc<dyn Tree + 'a>>,
        catalogs: Option<Box<dyn Catalogs + 'a>>,
    ) -> Result<Self> {
        let mut given_crds = Crds::default();
        for folder in &folders {
            // The JSON files in subfolders are read by name, when needed.
            for file in folder.files("")?.iter().filter(|file| path::is_yaml(file) || !file.contains('/')) {
                given_crds.add_file(&**folder, file)?;
            }
        }
        let pulled = files.iter().filter(|file| path::is_within(file, pulled::ROOT));
        Ok(Self {
            pulled: pulled.map(|file| (file.clone(), OnceLock::new())).collect(),
            catalogs,
            repository,
            files,
            folders,
            given_crds,
            given_schemas: Memo::default(),
            in_repository: OnceLock::new(),
        })
    }

    pub(super) fn given_crd(&self, kind: GroupKind<'_>) -> Option<Crd<'_>> {
        self.given_crds.get(kind)
    }

    /// `GROUP/KIND_VERSION.json` of the first folder that has it.
    pub(super) fn given_schema(&self, Gvk { group, version, kind }: Gvk<'_>) -> Result<Option<Arc<Node>>> {
        let names = [kind.to_lowercase(), kind.to_owned()].map(|kind| format!("{group}/{kind}_{version}.json"));
        let read = || {
            let mut places = self.folders.iter().flat_map(|folder| names.iter().map(move |name| (folder, name)));
            let Some((folder, name)) = places.find(|(folder, name)| folder.exists(name).unwrap_or(false)) else {
                return Ok(None);
            };
            let (text, file) = (folder.text(name)?.unwrap_or_default(), folder.span(name));
            yaml::require_small_json(text.as_bytes(), &file)?;
            let invalid =
                |cause: serde_json::Error| Error::at(&file.below(cause.line()), format!("invalid JSON: {cause}"));
            Ok(Some(Arc::new(yaml::from_json(&serde_json::from_str(&text).map_err(invalid)?))))
        };
        self.given_schemas.get(&names[1], read).map(|schema| (*schema).clone())
    }

    pub(super) fn pulled_crd(&self, folder: &str, kind: GroupKind<'_>) -> Option<Result<Crd<'_>>> {
        let (file, crd) = self.pulled.get_key_value(&pulled::crd_file(folder, kind))?;
        Some(crd.get_or_init(|| pulled::crd(&*self.repository, file)).as_ref().map(Crd).map_err(Error::clone))
    }

    pub(super) fn catalogs(&self) -> Option<&dyn Catalogs> {
        self.catalogs.as_deref()
    }

    /// What was pulled from one cluster says nothing of another.
    pub(super) fn crd_in_repository(&self, kind: GroupKind<'_>) -> Option<Crd<'_>> {
        let search = || {
            let mut crds = Crds::default();
            // A file that cannot be read is for the build to report, if anything builds it.
            let files = self.files.iter().filter(|file| !self.pulled.contains_key(*file));
            files.for_each(|file| drop(crds.add_file(&*self.repository, file)));
            crds
        };
        self.in_repository.get_or_init(search).get(kind)
    }
}
