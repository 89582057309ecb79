//! Encrypts files where they are.

use std::collections::BTreeMap;

use super::rules::{self, Choice};
use super::{Folder, SecretWriter};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree};
use crate::change::ChangeRequest;
use crate::change::plan::secrets::SecretFile;
use crate::format::sops::{Format, Policy, SopsFile};
use crate::format::yaml::Node;
use crate::k8s::object::{self};

impl SecretWriter<'_> {
    /// `format` and `encrypted_regex` take the place of what the files' names and their rules say.
    pub(crate) fn encrypt(
        &self,
        paths: &[String],
        format: Option<Format>,
        encrypted_regex: Option<&str>,
    ) -> Result<()> {
        let message = match paths {
            [only] => format!("Encrypt {only}"),
            _ => format!("Encrypt {} files", paths.len()),
        };
        let keyring = &self.changer.keyring;
        self.change(paths, &|work: &dyn Tree| {
            let (mut files, mut notes) = (BTreeMap::new(), Vec::new());
            for path in paths {
                let bytes = work
                    .read(path)?
                    .ok_or_else(|| Error::in_file(path, "there is no such file").hint("check the path"))?;
                if let Some(text) = encrypted_already(path, &bytes)? {
                    notes.push(format!("{path} is encrypted already"));
                    files.insert(path.clone(), Some(text));
                    continue;
                }
                let format = format.unwrap_or(Format::of(path));
                let documents = format.read(&bytes, &Span::file(path))?;
                let choice = rules::choose(self, work, path, format)?;
                let policy = policy_for(choice, &documents, encrypted_regex)?;
                let mut secret_file = SecretFile::create(path, documents, format, &policy, keyring)?;
                secret_file.may_be_deployed = self.changer.is_under_git();
                files.insert(path.clone(), Some(secret_file.text()?));
                notes.extend(secret_file.substitution_remark().into_iter().chain(history_remark(&self.folder, path)?));
            }
            Ok(ChangeRequest { notes, ..self.request(work, message.clone(), files)? })
        })
    }
}

/// The text of a file that is a SOPS file, and has nothing in clear that its own rule selects.
fn encrypted_already(path: &str, bytes: &[u8]) -> Result<Option<String>> {
    let file = Span::file(path);
    let Ok(text) = tree::decode(bytes, &file) else { return Ok(None) };
    let Ok(encrypted) = SopsFile::parse(&text, Format::stored(path, &text), &file) else { return Ok(None) };
    match encrypted.wrongly_clear()?.first() {
        Some(clear) => Err(Error::at(&clear.span, "this value was added in clear to a file that is encrypted already")
            .hint("delete it from the file, and add it with `gen secret edit`")),
        None => Ok(Some(text.into_owned())),
    }
}

/// The rule for manifests would leave other YAML, such as Helm values, in clear. So that is encrypted as a whole.
pub(super) fn policy_for(choice: Choice, documents: &[Node], keys: Option<&str>) -> Result<Policy> {
    let Choice { mut policy, is_gens } = choice;
    let is_object = |document: &Node| {
        object::is_secret(document) || ["apiVersion", "kind"].iter().all(|field| document.get(field).is_some())
    };
    let other = documents.iter().find(|document| !is_object(document)).filter(|_| policy.is_for_manifests());
    match other {
        _ if keys.is_some() => policy.select(keys),
        None => {}
        // The user's own rule is followed to the letter wherever it selects anything.
        Some(_) if !is_gens && documents.iter().any(has_data) => {}
        Some(other) if documents.iter().any(is_object) => {
            return Err(Error::at(&other.span, "this document is no Kubernetes object, but others in the file are")
                .note("one rule cannot encrypt all of this one and only the data of those")
                .hint("give it `apiVersion` and `kind`, or move it to a file of its own"));
        }
        Some(_) => policy.select(None),
    }
    Ok(policy)
}

fn has_data(node: &Node) -> bool {
    node.get("data").or(node.get("stringData")).is_some() || node.children().any(has_data)
}

fn history_remark(folder: &Folder<'_>, path: &str) -> Result<Option<String>> {
    let Some(repo) = folder.repository.git()? else { return Ok(None) };
    let head: &dyn Tree = &repo.head()?;
    let was_clear = head.read(path)?.is_some_and(|bytes| Format::detect(&bytes).is_none());
    Ok(was_clear.then(|| format!("{path} was committed in clear, and stays so in git's history; replace its secrets")))
}
