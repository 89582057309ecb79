//! Creates, sets, imports and removes the values of Secrets. With `bootstrap`, a Secret is one of those in bootstrap/.

use std::collections::BTreeSet;

use super::lookup::{Lookup, require_file};
use super::{SecretWriter, Target, encrypt, rules};
use crate::analysis::config::{Config, Lock};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Tree, path};
use crate::change::ChangeRequest;
use crate::change::plan::Edits;
use crate::change::plan::secrets::{
    Contents, Imported, SecretFile, SecretName, Store, key_commands, manifest, pair_remark, resources,
};
use crate::format::sops::{Format, SopsFile};

const HISTORY: &str =
    "git's history keeps the values for everyone who could open them; revoke them where they were issued";

/// Where a Secret's values go.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub(crate) target: &'a Target,
    /// Which Secret, if the target is a file.
    pub(crate) name: Option<&'a SecretName>,
    pub(crate) bootstrap: bool,
}

impl SecretWriter<'_> {
    /// `kind` is the type of a new Secret.
    pub(crate) fn set(&self, to: Destination<'_>, key: &str, value: &[u8], kind: Option<&str>) -> Result<()> {
        if value.len() > manifest::MAX_BYTES {
            return Err(manifest::too_large());
        }
        self.change(&[], &|work: &dyn Tree| {
            let (mut secret_files, mut notes) = (self.open_all(&self.folder.lookup(work), to)?, BTreeSet::new());
            for secret_file in &mut secret_files {
                let is_new = secret_file.stored.is_none();
                let secret = secret_file.secret()?;
                kind.iter().try_for_each(|kind| manifest::set_type(secret, kind, is_new))?;
                manifest::set(secret, key, value);
                let started = if is_new { manifest::start_required_keys(secret) } else { Vec::new() };
                let empty = |key| format!("a Secret of this type must have `{key}`, which is empty until you set it");
                notes.extend(started.iter().map(empty).chain(pair_remark(secret)));
            }
            self.request_at(work, format!("Set {key} in {}", to.target), to, &secret_files, Vec::from_iter(notes))
        })
    }

    /// With `replace`, a Secret that exists loses its values, and keeps all else.
    pub(crate) fn create(&self, to: Destination<'_>, contents: &Contents, replace: bool) -> Result<()> {
        let notes = contents.check()?;
        self.change(&[], &|work: &dyn Tree| {
            let lookup = &self.folder.lookup(work);
            if let Some(path) = self.files_of(lookup, to.target, to.bootstrap)?.into_iter().flatten().find(|_| !replace)
            {
                return Err(Error::in_file(&path, "the Secret exists already")
                    .hint("pass `--replace` to overwrite all its values, or change one with `gen secret set`"));
            }
            let mut secret_files = self.open_all(lookup, to)?;
            let verb = if secret_files.iter().all(|file| file.stored.is_none()) { "Create" } else { "Replace" };
            for secret_file in &mut secret_files {
                let is_new = secret_file.stored.is_none();
                contents.fill(secret_file.secret()?, is_new)?;
            }
            self.request_at(work, format!("{verb} {}", to.target), to, &secret_files, notes.clone())
        })
    }

    pub(crate) fn import(&self, imported: &[Imported], bootstrap: bool, note: Option<&str>) -> Result<()> {
        let message = match imported {
            [only] => format!("Import the secret {}", only.name),
            _ => format!("Import {} secrets", imported.len()),
        };
        self.change(&[], &|work: &dyn Tree| {
            let (lookup, mut secret_files) = (self.folder.lookup(work), Vec::<SecretFile>::new());
            for secret in imported {
                for wanted in self.folder.wanted(&secret.name, bootstrap) {
                    let mut secret_file = lookup.open(wanted, &self.changer.keyring)?;
                    // One file may hold several of the Secrets, or hold one for several clusters.
                    if let Some(position) = secret_files.iter().position(|known| known.path == secret_file.path) {
                        secret_file.replace(secret_files.remove(position).documents().to_vec());
                    }
                    secret.merge_into(&mut secret_file)?;
                    secret_files.push(secret_file);
                }
            }
            let request = self.request_for(work, message.clone(), &secret_files.iter().collect::<Vec<_>>())?;
            let notes = Vec::from_iter(note.map(str::to_owned));
            Ok(ChangeRequest { notes, report: self.sharing_report(work, &request)?, ..request })
        })
    }

    /// Without `keys`, the whole Secret goes.
    pub(crate) fn remove(&self, target: &Target, bootstrap: bool, keys: &[String]) -> Result<()> {
        let message = if keys.is_empty() {
            format!("Remove {target}")
        } else {
            format!("Remove {} from {target}", keys.join(", "))
        };
        self.change(&[], &|work: &dyn Tree| {
            let (mut changed, mut edits) = (Vec::new(), Edits { notes: vec![HISTORY.to_owned()], ..Edits::default() });
            for path in self.required_files(work, target, bootstrap)? {
                if keys.is_empty() && goes_whole(work, &path, target)? {
                    let unlisted = resources::remove(&edits.applied_to(work), &path)?;
                    edits.extend(unlisted);
                    edits.files.insert(path, None);
                    continue;
                }
                let mut secret_file = match target {
                    Target::Secret(secret) => SecretFile::open_secret(work, &path, secret, &self.changer.keyring)?,
                    Target::File(_) => SecretFile::open(work, &path, &self.changer.keyring, true)?,
                };
                match keys {
                    [] => secret_file.remove_secret()?,
                    _ => keys.iter().try_for_each(|key| manifest::remove(secret_file.secret()?, key))?,
                }
                changed.push(secret_file);
            }
            if edits.files.keys().any(|path| path.starts_with("bootstrap/")) {
                let note = "Flux does not manage this Secret, so the cluster keeps it until you delete it there";
                edits.notes.push(note.to_owned());
            }
            edits.files.extend(self.request_for(work, String::new(), &changed.iter().collect::<Vec<_>>())?.files);
            Ok(ChangeRequest { notes: edits.notes, ..self.request(work, message.clone(), edits.files)? })
        })
    }

    /// The target's file for each cluster that is meant, where it exists.
    fn files_of(&self, lookup: &Lookup<'_>, target: &Target, bootstrap: bool) -> Result<Vec<Option<String>>> {
        match target {
            Target::File(path) => Ok(vec![lookup.work.exists(path)?.then(|| path.clone())]),
            Target::Secret(secret) => {
                self.folder.wanted(secret, bootstrap).into_iter().map(|wanted| lookup.existing(wanted)).collect()
            }
        }
    }

    fn required_files(&self, work: &dyn Tree, target: &Target, bootstrap: bool) -> Result<BTreeSet<String>> {
        let (folder, lookup) = (&self.folder, self.folder.lookup(work));
        match target {
            Target::File(path) => Ok([require_file(work, path)?].into()),
            Target::Secret(secret) => {
                let require = |wanted| lookup.existing(wanted)?.ok_or_else(|| lookup.absent(wanted));
                folder.wanted(secret, bootstrap).into_iter().map(require).collect()
            }
        }
    }

    /// The file for each cluster that is meant, in clear, and made if need be.
    fn open_all(&self, lookup: &Lookup<'_>, to: Destination<'_>) -> Result<Vec<SecretFile>> {
        let (work, keyring) = (lookup.work, &self.changer.keyring);
        match (to.target, to.name) {
            (Target::File(path), name) if !work.exists(path)? => Ok(vec![self.new_file(work, path, name)?]),
            (Target::File(path), Some(name)) => Ok(vec![SecretFile::open_secret(work, path, name, keyring)?]),
            (Target::File(path), None) => Ok(vec![SecretFile::open(work, path, keyring, true)?]),
            (Target::Secret(secret), _) => {
                let wanted = self.folder.wanted(secret, to.bootstrap);
                wanted.into_iter().map(|wanted| lookup.open(wanted, keyring)).collect()
            }
        }
    }

    /// An empty Secret at a path, for the recipients of the rule there.
    fn new_file(&self, work: &dyn Tree, path: &str, name: Option<&SecretName>) -> Result<SecretFile> {
        if !path::is_yaml(path) {
            return Err(Error::in_file(
                path,
                "there is no such file, and the file of a new Secret must end in `.yaml`",
            )
            .hint("check the path; `gen secret edit` makes files of other formats"));
        }
        let name = name.cloned().map_or_else(|| SecretName::for_new_file(path), Ok)?;
        if let Some(config) = &Config::load(work)? {
            let lock = Lock::load(work)?;
            for cluster in config.clusters.values() {
                Store { work, config, cluster, bootstrap: false }.require_free(&name, &lock)?;
            }
        }
        let documents = vec![manifest::new(&name, !path::is_within(path, "bootstrap"))];
        let policy = encrypt::policy_for(rules::choose(self, work, path, Format::Yaml)?, &documents, None)?;
        SecretFile::create(path, documents, Format::Yaml, &policy, &self.changer.keyring)
    }

    /// The request to write the files of a destination. A new one at a path joins the kustomization beside it.
    fn request_at(
        &self,
        work: &dyn Tree,
        message: String,
        to: Destination<'_>,
        secret_files: &[SecretFile],
        mut notes: Vec<String>,
    ) -> Result<ChangeRequest> {
        let mut request = self.request_for(work, message, &secret_files.iter().collect::<Vec<_>>())?;
        request.report = self.sharing_report(work, &request)?;
        if let Target::File(path) = to.target
            && !work.exists(path)?
        {
            request.files.extend(resources::add(work, path)?.files);
            if to.name.is_none() && SecretName::for_new_file(path)?.namespace.is_empty() {
                notes.push(
                    "the Secret is named after its file, and has no namespace; to choose both, create it with `--name NS/NAME`"
                        .to_owned(),
                );
            }
        }
        Ok(ChangeRequest { notes, ..request })
    }
}

/// Whether removing the target means deleting its file, which takes no key.
fn goes_whole(work: &dyn Tree, path: &str, target: &Target) -> Result<bool> {
    if let Some([rotate, _]) = key_commands(path) {
        return Err(Error::in_file(path, "the file holds a key that gen.lock lists")
            .hint(format!("to replace the key, run `{rotate}`")));
    }
    let text = work.text(path)?.unwrap_or_default();
    match (target, SopsFile::parse(&text, Format::stored(path, &text), &Span::file(path))) {
        // A mistyped path must not delete a file of another kind.
        (Target::File(_), parsed) => parsed.map(|_| true),
        (Target::Secret(_), parsed) => Ok(!parsed.is_ok_and(|file| file.documents().len() > 1)),
    }
}
