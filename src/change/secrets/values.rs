//! Sets, imports and removes the values of Secrets. With `bootstrap`, a Secret is one of those in bootstrap/.

use super::{SecretWriter, Target};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::Tree;
use crate::change::ChangeRequest;
use crate::change::plan::secrets::{Imported, SecretFile, key_command, manifest};
use crate::format::sops::{Format, SopsFile};

const HISTORY: &str =
    "git's history keeps the values for everyone who could open them; revoke them where they were issued";

impl SecretWriter<'_> {
    /// `kind` is the type of a new Secret.
    pub(crate) fn set(
        &self,
        target: &Target,
        bootstrap: bool,
        key: &str,
        value: &[u8],
        kind: Option<&str>,
    ) -> Result<()> {
        if value.len() > manifest::MAX_BYTES {
            return Err(manifest::too_large());
        }
        let keyring = &self.changer.keyring;
        self.change(&[], &|work: &dyn Tree| {
            let mut secret_file = match target {
                Target::File(path) => SecretFile::open(work, path, keyring, true)?,
                Target::Secret(secret) => self.folder.in_store(work, bootstrap, |store| store.open(secret, keyring))?,
            };
            let is_new = secret_file.stored.is_none();
            let secret = secret_file.secret()?;
            kind.iter().try_for_each(|kind| manifest::set_type(secret, kind, is_new))?;
            manifest::set(secret, key, value);
            let started = if is_new { manifest::start_required_keys(secret) } else { Vec::new() };
            let notes = started
                .iter()
                .map(|key| format!("a Secret of this type must have `{key}`, which is empty until you set it"));
            Ok(ChangeRequest {
                notes: notes.collect(),
                ..self.request_for(work, format!("Set {key} in {target}"), &[&secret_file])?
            })
        })
    }

    pub(crate) fn import(&self, imported: &[Imported], bootstrap: bool, note: Option<&str>) -> Result<()> {
        let message = match imported {
            [only] => format!("Import the secret {}", only.name),
            _ => format!("Import {} secrets", imported.len()),
        };
        self.change(&[], &|work: &dyn Tree| {
            self.folder.in_store(work, bootstrap, |store| {
                let mut secret_files = Vec::new();
                for secret in imported {
                    let mut secret_file = store.open(&secret.name, &self.changer.keyring)?;
                    secret.merge_into(&mut secret_file)?;
                    secret_files.push(secret_file);
                }
                let notes = Vec::from_iter(note.map(str::to_owned));
                Ok(ChangeRequest {
                    notes,
                    ..self.request_for(work, message.clone(), &secret_files.iter().collect::<Vec<_>>())?
                })
            })
        })
    }

    /// Without `keys`, the whole Secret goes.
    pub(crate) fn remove(&self, target: &Target, bootstrap: bool, keys: &[String]) -> Result<()> {
        let keyring = &self.changer.keyring;
        self.change(&[], &|work: &dyn Tree| {
            let path = self.folder.find(work, target, bootstrap)?;
            let mut notes = vec![HISTORY.to_owned()];
            if !keys.is_empty() {
                let mut secret_file = SecretFile::open(work, &path, keyring, true)?;
                keys.iter().try_for_each(|key| manifest::remove(secret_file.secret()?, key))?;
                let message = format!("Remove {} from {target}", keys.join(", "));
                return Ok(ChangeRequest { notes, ..self.request_for(work, message, &[&secret_file])? });
            }
            if let Some(command) = key_command(&path) {
                return Err(Error::in_file(&path, "the file holds a key that gen.lock lists")
                    .hint(format!("to replace the key, run `{command} rotate`")));
            }
            if matches!(target, Target::File(_)) {
                // A mistyped path must not delete a file of another kind.
                let text = work.text(&path)?.unwrap_or_default();
                SopsFile::parse(&text, Format::stored(&path, &text), &Span::file(&path))?;
            }
            if path.starts_with("bootstrap/") {
                notes.push(
                    "Flux does not manage this Secret, so the cluster keeps it until you delete it there".to_owned(),
                );
            }
            Ok(ChangeRequest { notes, ..self.request(work, format!("Remove {target}"), [(path, None)].into())? })
        })
    }
}
