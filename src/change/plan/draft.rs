//! A plan, and the rules by which each kind of file enters it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::components::{self, Components};
use super::{Inputs, header, keep_edit};
use crate::analysis::config::{Cluster, Lock};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Overlay, Tree, path};
use crate::format::yaml;
pub(super) use crate::review::check::Problem;

pub(crate) struct Plan {
    /// The new content of each file that changes; `None` deletes it.
    pub(crate) writes: BTreeMap<String, Option<String>>,
    /// The paths to commit: those written, and those of gen's that an earlier run left uncommitted.
    pub(crate) commits: BTreeSet<String>,
    /// Shared files that cannot be committed without committing the user's own changes to them.
    pub(crate) entangled: Vec<String>,
    /// What stands in the way. A plan with any must not be carried out.
    pub(crate) problems: Vec<(Problem, Error)>,
    pub(crate) notes: Vec<String>,
    pub(crate) lock: Lock,
}

impl Plan {
    /// A plan that changes nothing.
    pub(crate) fn new(lock: Lock) -> Self {
        Self {
            writes: BTreeMap::new(),
            commits: BTreeSet::new(),
            entangled: Vec::new(),
            problems: Vec::new(),
            notes: Vec::new(),
            lock,
        }
    }

    /// Adds the edits that the plan was made on top of, where they change anything.
    pub(crate) fn include(
        &mut self,
        edits: &BTreeMap<String, Option<String>>,
        work: &dyn Tree,
        committed: &dyn Tree,
    ) -> Result<()> {
        let read = |(path, _): (&String, _)| Ok((comparable(committed, path)?, work.read(path)?));
        for ((path, text), found) in edits.iter().zip(edits.par_iter().map(read).collect::<Vec<Result<_>>>()) {
            let (before, now) = found?;
            let text = self.writes.remove(path).unwrap_or_else(|| text.clone());
            if text.as_ref().map(|text| tree::comparable(text.as_bytes())) == before {
                self.commits.remove(path);
            } else {
                self.commits.insert(path.clone());
            }
            // Rendering saw the edit, and took it for one of the user's.
            if self.entangled.contains(path) && now.as_deref().map(tree::comparable) == before {
                self.entangled.retain(|entangled| entangled != path);
            }
            if now.as_deref() != text.as_deref().map(str::as_bytes) {
                self.writes.insert(path.clone(), text);
            }
        }
        Ok(())
    }

    /// Takes out what a render without the command's edits, `pending`, would change as well. If the command `edits_inputs`
    /// of the render, a file may have changes of both kinds, and then this fails.
    pub(crate) fn leave_out(&mut self, pending: &Self, edits_inputs: bool) -> Result<()> {
        for (path, text) in &pending.writes {
            // New keys differ from one plan to the next, and so does all that lists them.
            if self.writes.remove(path).is_some_and(|own| edits_inputs && own != *text) {
                return Err(Error::in_file(
                    path,
                    "gen.yaml has changes that are not rendered yet, and that reach this file",
                )
                .note("this command renders too, and its commit would take those changes along")
                .hint("run `gen render` first"));
            }
            self.commits.remove(path);
        }
        self.notes.retain(|note| !pending.notes.contains(note));
        Ok(())
    }

    /// The files as they would be afterwards.
    pub(crate) fn applied_to<'a>(&'a self, tree: &'a dyn Tree) -> Overlay<'a> {
        Overlay::new(tree, self.writes.iter().map(|(path, text)| (path.clone(), text.as_deref().map(str::as_bytes))))
    }
}

pub(super) struct Draft<'a> {
    pub(super) inputs: &'a Inputs<'a>,
    pub(super) components: &'a Components<'a>,
    pub(super) plan: Plan,
}

fn comparable(tree: &dyn Tree, path: &str) -> Result<Option<String>> {
    Ok(tree.read(path)?.map(|bytes| tree::comparable(&bytes)))
}

impl<'a> Draft<'a> {
    pub(super) fn new(inputs: &'a Inputs<'a>, components: &'a Components<'a>, lock: Lock) -> Result<Self> {
        let mut draft = Self { inputs, components, plan: Plan::new(lock) };
        for (path, text) in &inputs.given {
            if inputs.work.text(path)?.as_ref() != Some(text) {
                draft.write(path, text.clone());
            }
        }
        Ok(draft)
    }

    pub(super) fn work(&self) -> &'a dyn Tree {
        self.inputs.work
    }

    /// A file as the plan so far leaves it.
    pub(super) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.plan.writes.get(path) {
            Some(text) => Ok(text.clone().map(String::into_bytes)),
            None => self.work().read(path),
        }
    }

    /// The value, or `None` with the error noted as a problem.
    pub(super) fn attempt<T>(&mut self, problem: Problem, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.plan.problems.push((problem, error))).ok()
    }

    pub(super) fn write(&mut self, path: &str, text: String) {
        self.plan.writes.insert(path.to_owned(), Some(text));
        self.plan.commits.insert(path.to_owned());
    }

    /// Commits a file whose whole content belongs in gen's commit, if it differs from the committed one.
    pub(super) fn commit_if_changed(&mut self, path: &str) -> Result<()> {
        let planned = match self.plan.writes.get(path) {
            Some(text) => text.as_ref().map(|text| tree::comparable(text.as_bytes())),
            None => comparable(self.work(), path)?,
        };
        self.set_committed(path, planned != comparable(self.inputs.committed, path)?);
        Ok(())
    }

    /// Commits a file that gen once made but does not own, if git does not have it yet.
    pub(super) fn commit_if_new(&mut self, path: &str) -> Result<()> {
        if !self.inputs.committed.exists(path)? {
            self.set_committed(path, true);
        }
        Ok(())
    }

    fn set_committed(&mut self, path: &str, committed: bool) {
        if committed {
            self.plan.commits.insert(path.to_owned());
        } else {
            self.plan.commits.remove(path);
        }
    }

    /// A clear file that gen owns. It is overwritten only while its digest shows that nobody has edited it.
    pub(super) fn generate(&mut self, path: &str, body: &str) -> Result<()> {
        let wanted = header::with_header(body);
        match comparable(self.work(), path)? {
            Some(current) if current == wanted => {}
            Some(current) if !header::is_pristine(&current) && !self.inputs.force => {
                let before = comparable(self.inputs.committed, path)?.filter(|text| header::is_pristine(text));
                self.plan
                    .problems
                    .push((Problem::Edited, keep_edit::refusal(path, before.as_ref().unwrap_or(&wanted), &current)));
                return Ok(());
            }
            current => {
                self.plan.notes.extend(current.and_then(|current| components::removed_crds(&current, &wanted)));
                self.write(path, wanted);
            }
        }
        self.commit_if_changed(path)
    }

    /// Deletes the cluster's generated files that are no longer wanted.
    pub(super) fn remove_generated_except(&mut self, cluster: &Cluster, wanted: &BTreeSet<String>) -> Result<()> {
        // flux-system/ is left alone: removing Flux's own manifests would make it prune itself.
        let dirs =
            [format!("{}/gen", cluster.path), format!("{}/node-keys", cluster.bundles_dir()), cluster.workloads_dir()];
        for (tree, dir) in
            [self.work(), self.inputs.committed].into_iter().flat_map(|tree| dirs.iter().map(move |dir| (tree, dir)))
        {
            for file in tree
                .files(dir)?
                .iter()
                .filter(|file| !wanted.contains(*file) && !file.ends_with(".sops.yaml") && path::is_yaml(file))
            {
                if self.plan.writes.contains_key(file)
                    || !comparable(tree, file)?.is_some_and(|text| header::has_header(&text))
                {
                    continue;
                }
                match comparable(self.work(), file)? {
                    Some(current) if !header::has_header(&current) => continue,
                    Some(current) if !header::is_pristine(&current) && !self.inputs.force => {
                        let error = Error::in_file(file, "gen no longer renders this file, but it was edited by hand");
                        if !self.plan.problems.iter().any(|(_, known)| known.span() == error.span()) {
                            self.plan.problems.push((
                                Problem::Edited,
                                error.hint("move it elsewhere and remove its header, or pass `--force` to delete it"),
                            ));
                        }
                        continue;
                    }
                    Some(_) => drop(self.plan.writes.insert(file.clone(), None)),
                    None => {}
                }
                self.commit_if_changed(file)?;
            }
        }
        Ok(())
    }

    /// Keeps a folder in git while it has no other file, since Flux fails on a path that is not there.
    pub(super) fn keep_folder(&mut self, dir: &str) -> Result<()> {
        let path = format!("{dir}/.gitkeep");
        if !self.work().exists(&path)? {
            self.write(&path, String::new());
            return self.commit_if_changed(&path);
        }
        self.commit_if_new(&path)
    }

    /// A file that gen shares with the user. `amend` returns the text with gen's part in it, or `None` if it is there.
    pub(super) fn share(&mut self, path: &str, amend: impl Fn(Option<&str>) -> Result<Option<String>>) -> Result<()> {
        let current = self.work().text(path)?;
        let amended = amend(current.as_deref())?;
        let committed = self.inputs.committed.text(path).unwrap_or_default();
        // A committed version that cannot be amended is broken, and the user's mending of it must go in too.
        let commit_needs = amend(committed.as_deref()).unwrap_or_else(|_| amended.clone().or(current.clone()));
        if let (Some(_), Some(needed), Some(planned)) =
            (&committed, &commit_needs, amended.as_ref().or(current.as_ref()))
        {
            let data = |text: &str| yaml::parse_one(text, &Span::default());
            if !data(needed)?.same_data(&data(planned)?) {
                self.plan.entangled.push(path.to_owned());
            }
        }
        amended.into_iter().for_each(|text| self.write(path, text));
        self.set_committed(path, commit_needs.is_some());
        Ok(())
    }
}
