//! Changes a SOPS file in the user's editor.

use super::lookup::Wanted;
use super::{SecretWriter, Target, editor, encrypt, rules};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree, path};
use crate::change::deliver::Checkout;
use crate::change::plan::secrets::SecretFile;
use crate::change::{ChangeRequest, Changer};
use crate::fetch::git::WorkTree;
use crate::format::sops::Format;
use crate::format::yaml::Node;

/// What is being edited.
struct Editing<'a> {
    writer: &'a SecretWriter<'a>,
    target: &'a Target,
    bootstrap: bool,
    ignore_mac: bool,
}

impl SecretWriter<'_> {
    /// `wants_retry` asks whether to go back to the editor after an error.
    pub(crate) fn edit(
        &self,
        target: &Target,
        bootstrap: bool,
        ignore_mac: bool,
        wants_retry: fn(&Error) -> bool,
    ) -> Result<()> {
        let (editing, Changer { root, env, .. }) =
            (Editing { writer: self, target, bootstrap, ignore_mac }, &self.changer);
        let mut secret_file = editing.open()?;
        let shown = shown(&secret_file)?;
        let (mut bytes, unedited) = (shown.clone(), secret_file.documents().to_vec());
        loop {
            bytes = editor::edit(&bytes, path::file_name(&secret_file.path), root, env)?;
            if bytes == shown && secret_file.stored.is_none() {
                return Err(Error::new(format!("{} does not exist, and nothing was written for it", target))
                    .hint("check the name with `gen secret list`, or add a value and save the file"));
            }
            secret_file.replace(unedited.clone());
            let saved = editing.save(&mut secret_file, (bytes != shown).then_some(&bytes));
            // Going back to the editor is of no use once the file is another, as after a commit whose push failed.
            match saved {
                Err(error) if is_current(&WorkTree::open(root)?, &secret_file)? && wants_retry(&error) => {}
                _ => return saved,
            }
        }
    }
}

impl Editing<'_> {
    /// The file in clear. What would refuse a new one is found out now, before the user has typed its values.
    fn open(&self) -> Result<SecretFile> {
        let (folder, keyring) = (&self.writer.folder, &self.writer.changer.keyring);
        let work = folder.work_tree();
        let open = |path: &str| SecretFile::open(work, path, keyring, !self.ignore_mac);
        let new = match self.target {
            Target::File(path) if work.exists(path)? => return open(path),
            Target::File(path) => self.create(path, Vec::new())?,
            Target::Secret(secret) => {
                let (lookup, wanted) = (folder.lookup(work), folder.wanted(secret, self.bootstrap)[0]);
                for bootstrap in [self.bootstrap, true] {
                    if let Some(path) = lookup.existing(Wanted { bootstrap, ..wanted })? {
                        return open(&path);
                    }
                }
                let mut secret_file = lookup.in_store(wanted, |store| store.create(secret, keyring))?;
                secret_file.secret()?.set("stringData", Node::map([]));
                let files = [(secret_file.path.clone(), Some(secret_file.text()?))].into();
                self.writer.namespaces_for(work, &files).map(|_| secret_file)?
            }
        };
        if let Some(repo) = self.writer.folder.repository.git()? {
            let checkout = Checkout { work_tree: work, head: &repo.head()?, uncommitted: &repo.uncommitted()? };
            checkout.require_not_deleted(&new.path)?;
        }
        Ok(new)
    }

    fn create(&self, path: &str, documents: Vec<Node>) -> Result<SecretFile> {
        let format = Format::of(path);
        let choice = rules::choose(self.writer, self.writer.folder.work_tree(), path, format)?;
        let policy = encrypt::policy_for(choice, &documents, None)?;
        SecretFile::create(path, documents, format, &policy, &self.writer.changer.keyring)
    }

    /// `edited` is `None` if the editor changed nothing.
    fn save(&self, secret_file: &mut SecretFile, edited: Option<&Vec<u8>>) -> Result<()> {
        if let Some(bytes) = edited {
            let documents = secret_file.format.read_edited(
                bytes,
                &shown(secret_file)?,
                &Span::file(&format!("{} (as edited)", secret_file.path)),
            )?;
            match self.target {
                // What is encrypted in a new file depends on what it holds.
                Target::File(path) if secret_file.stored.is_none() => *secret_file = self.create(path, documents)?,
                _ => secret_file.replace(documents),
            }
        }
        let (notes, named) =
            (Vec::from_iter(edited.and(secret_file.substitution_remark())), [secret_file.path.clone()]);
        self.writer.change(&named, &|work: &dyn Tree| {
            if !is_current(work, secret_file)? {
                return Err(Error::in_file(&secret_file.path, "the file was changed while you edited it")
                    .hint("run the command again, to edit what it holds now"));
            }
            Ok(ChangeRequest {
                notes: notes.clone(),
                ..self.writer.request_for(work, format!("Edit {}", self.target), &[secret_file])?
            })
        })
    }
}

fn is_current(work: &dyn Tree, secret_file: &SecretFile) -> Result<bool> {
    let lines = |text: &String| tree::comparable(text.as_bytes());
    Ok(work.text(&secret_file.path)?.as_ref().map(lines) == secret_file.stored.as_ref().map(lines))
}

/// The text for the editor, provided that saving it would change no value by itself.
fn shown(secret_file: &SecretFile) -> Result<Vec<u8>> {
    let (format, documents) = (secret_file.format, secret_file.documents());
    let bytes = format.emit(documents);
    if matches!(format, Format::Dotenv | Format::Ini) && secret_file.stored.is_some() {
        let read = format.read_edited(&bytes, &bytes, &Span::file(&secret_file.path))?;
        let same = |(old, new): (&Node, &Node)| old.children().zip(new.children()).all(|(old, new)| old.same_data(new));
        if !documents.iter().zip(&read).all(same) {
            return Err(Error::in_file(
                &secret_file.path,
                "a value has a carriage return or a `\\n` that editing would lose",
            )
            .hint("save what `gen secret decrypt` prints in another file, take those characters out, move it over this one, and run `gen secret encrypt`"));
        }
    }
    Ok(bytes)
}
