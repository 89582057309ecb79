//! The changes that `gen secret` makes.

mod edit;
mod editor;
mod encrypt;
mod folder;
mod lookup;
mod rules;
mod share;
mod values;

use std::collections::BTreeMap;

pub(crate) use self::folder::{Folder, Target};
pub(crate) use self::values::Destination;
use super::{ChangeRequest, Changer, Scope};
use crate::analysis::config::Config;
use crate::base::diag::Result;
use crate::base::tree::{Tree, path};
use crate::change::deliver;
use crate::change::plan::Edits;
use crate::change::plan::secrets::{AllowedRecipients, NamespaceChoice, Namespaces, SecretFile};
use crate::format::sops::SopsFile;

pub(crate) struct SecretWriter<'a> {
    pub(crate) folder: Folder<'a>,
    /// For the same root.
    pub(crate) changer: Changer<'a>,
    /// What the user has said of a new Secret's Namespace.
    pub(crate) namespace: Option<NamespaceChoice>,
}

impl SecretWriter<'_> {
    /// The request to write some files, and then to render only the cluster that they belong to, if there is one.
    fn request(
        &self,
        work: &dyn Tree,
        message: String,
        files: BTreeMap<String, Option<String>>,
    ) -> Result<ChangeRequest> {
        let config = Config::load(work)?;
        let holds_all = |dir: String| files.keys().all(|file| path::is_within(file, &dir));
        let mut clusters = config.iter().flat_map(|config| config.clusters.values());
        let owner =
            clusters.find(|one| [one.path.clone(), one.bundles_dir(), one.bootstrap_dir()].into_iter().any(holds_all));
        let only = owner.map(|cluster| cluster.name.clone()).or(self
            .changer
            .cluster
            .map(str::to_owned)
            .filter(|_| config.is_some()));
        Ok(ChangeRequest { only, ..ChangeRequest::new(message, files) })
    }

    /// The request to write some files in their encrypted form.
    fn request_for(&self, work: &dyn Tree, message: String, secret_files: &[&SecretFile]) -> Result<ChangeRequest> {
        let changes_one = secret_files.iter().any(|secret_file| secret_file.stored.is_some());
        let allowed = (changes_one && Config::manages(work)).then(|| AllowedRecipients::load(work)).transpose()?;
        let files = secret_files.iter().map(|secret_file| {
            let (path, text) = (&secret_file.path, secret_file.text()?);
            if let Some(allowed) = &allowed
                && secret_file.stored.as_ref().is_some_and(|stored| *stored != text)
            {
                allowed.require_only(path, &SopsFile::parse(&text, secret_file.format, &work.span(path))?)?;
            }
            Ok((path.clone(), Some(text)))
        });
        self.request(work, message, files.collect::<Result<_>>()?)
    }

    /// Who gains access by a request, if it gives several clusters the same values.
    fn sharing_report(&self, work: &dyn Tree, request: &ChangeRequest) -> Result<String> {
        if self.folder.clusters.len() > 1 { share::gains(work, None, request) } else { Ok(String::new()) }
    }

    /// The edits of gen.yaml that give the new Secrets among `files` their Namespaces.
    fn namespaces_for(&self, work: &dyn Tree, files: &BTreeMap<String, Option<String>>) -> Result<Edits> {
        Namespaces { base: work, work_tree: self.folder.work_tree(), choice: self.namespace }.provide(files)
    }

    /// Commits the change. Outside git, it only writes the files. The `named` ones are taken as the work tree has them.
    fn change(&self, named: &[String], request: &dyn Fn(&dyn Tree) -> Result<ChangeRequest>) -> Result<()> {
        let Changer { root, options, env, output, .. } = &self.changer;
        if options.pushes() || options.branch.is_some() {
            self.changer.require_git()?;
        }
        let complete_request = |work: &dyn Tree| {
            let mut request = ChangeRequest { credentials: options.credentials(None, env)?, ..request(work)? };
            let Edits { files, notes } = self.namespaces_for(work, &request.files)?;
            request.files.extend(files);
            request.notes.extend(notes);
            Ok(request)
        };
        if self.changer.is_under_git() {
            return self.changer.make(Scope::Files(named), &complete_request).map(drop);
        }
        let work = self.folder.work_tree();
        let ChangeRequest { files, notes, .. } = complete_request(work)?;
        let mut listing = String::new();
        for (path, text) in &files {
            if work.read(path)?.as_deref() != text.as_deref().map(str::as_bytes) {
                listing += &format!("  {}\n", root.join(path).display());
                if !options.dry_run {
                    deliver::write_outside_git(&root.join(path), text.as_deref())?;
                }
            }
        }
        notes.iter().for_each(|note| output.note(note));
        output.report(&match options.dry_run {
            _ if listing.is_empty() => "Nothing to change.\n".to_owned(),
            true => format!("Would change, but this is a dry run:\n{listing}"),
            false => format!("Changed, and not committed, since this is no git repository:\n{listing}"),
        })
    }
}
