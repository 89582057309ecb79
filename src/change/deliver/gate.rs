//! Refuses a commit that would bring a new error of `gen check`.

use std::collections::{BTreeMap, BTreeSet};

use super::Checkout;
use super::new_errors::{self, Checked, State, is_error};
use super::push::Push;
use crate::analysis::config::is_gens_rule;
use crate::base::diag::{Error, Finding, Result, abridged, counted};
use crate::base::tree::{self, Overlay, Tree, path};
use crate::change::plan::Plan;
use crate::format::sops::{CreationRules, Format, RULES_FILE};
use crate::review::check::rules;

pub(crate) struct Gate<'a> {
    pub(crate) checkout: Checkout<'a>,
    /// The files that the plan was made on.
    pub(crate) base: &'a dyn Tree,
    /// The URL of the repository's remote.
    pub(crate) origin: Option<String>,
    /// Files and folders that the user has chosen to leave with their old recipients.
    pub(crate) skipped: &'a [String],
    /// The command takes up the user's edits.
    pub(crate) renders: bool,
    pub(crate) push: Option<Push<'a>>,
}

impl Gate<'_> {
    /// Passes a plan whose commit brings no new error, and whose push carries none. A render may gain a file: see
    /// [`mending_edits`](Self::mending_edits).
    pub(crate) fn pass(&self, plan: &mut Plan) -> Result<()> {
        let (mut errors, planned) = (self.judge(plan)?, plan.commits.clone());
        let (mut left, mut taken) = (errors.clone(), Vec::new());
        while let mending = self.mending_edits(plan, &left)?
            && !mending.is_empty()
        {
            plan.commits.extend(mending.iter().cloned());
            taken.extend(mending);
            left = self.judge(plan)?;
        }
        if !left.iter().any(is_error) {
            let notes =
                taken.iter().map(|file| format!("your edit of {file} goes with gen.yaml, so it is in the commit too"));
            plan.notes.extend(abridged(notes));
            return Ok(());
        }
        plan.commits = planned;
        errors.retain(is_error);
        if errors.is_empty() {
            return Ok(());
        }
        let message = format!(
            "this commit would bring {} of `gen check`, so nothing was written",
            counted(errors.len(), "new error")
        );
        let drafts: Vec<String> = new_errors::files_of(&errors)
            .into_iter()
            .filter(|file| self.checkout.uncommitted.contains_key(file))
            .collect();
        let left_out =
            (!drafts.is_empty()).then(|| format!("the commit would not hold your changes to {}", drafts.join(", ")));
        Err(left_out
            .into_iter()
            .fold(new_errors::refusal(message, &errors), Error::note)
            .hint("if other files must change with it, pass `--no-commit`, change them, and commit all together"))
    }

    /// The new errors of the commit. If there are none, the push is judged too.
    fn judge(&self, plan: &Plan) -> Result<Vec<Finding>> {
        let (head, planned): (&dyn Tree, &dyn Tree) = (self.checkout.head, &plan.applied_to(self.base));
        let committed = self.checkout.committed(&[]);
        let (mut tree, mut files): (&dyn Tree, _) = (&committed, head.files("")?);
        // Before the first commit, nothing is in git that the user's files could be left out of.
        if files.is_empty() {
            (tree, files) = (self.checkout.work_tree, self.checkout.uncommitted.keys().cloned().collect());
            files.retain(|file| tree.kind(file).is_ok_and(|kind| kind == Some(tree::Kind::File)));
        }
        let changes: BTreeMap<String, bool> =
            plan.commits.iter().map(|file| Ok((file.clone(), planned.exists(file)?))).collect::<Result<_>>()?;
        let kept = files.iter().filter(|file| !changes.contains_key(*file));
        let new_files: BTreeSet<&String> = kept.chain(changes.keys().filter(|file| changes[*file])).collect();
        let after =
            State { tree: &Overlay::taking(tree, planned, &changes), files: new_files.into_iter().cloned().collect() };
        let before = State { tree, files };
        let push = self.push.as_ref().filter(|push| push.carries_earlier_commits());
        // What gen renders into an empty repository is held to `gen check` by its tests.
        let needs_check = push.is_some() || !(changes.is_empty() || before.files.is_empty());
        let checked = needs_check.then(|| Checked::new(&after, self.origin.clone()));
        let is_changed = |file: &str| changes.contains_key(file);
        let mut errors = match &checked {
            Some(checked) if !changes.is_empty() => checked.new_since(&before, &is_changed)?,
            _ => Vec::new(),
        };
        errors.retain(|error| !self.is_only_revealed(error, &is_changed));
        if !errors.iter().any(is_error) {
            self.push.iter().try_for_each(|push| push.require_no_rotation(after.tree))?;
            push.zip(checked.as_ref()).map_or(Ok(()), |(push, checked)| push.require_no_fault(after.tree, checked))?;
        }
        Ok(errors)
    }

    /// A new rule or an imported key shows that a file of the user's has the wrong recipients, but does not make it so.
    /// `gen key add` mends that afterwards.
    fn is_only_revealed(&self, error: &Finding, is_changed: &dyn Fn(&str) -> bool) -> bool {
        let Some(file) = error
            .detail
            .span()
            .name()
            .filter(|_| [rules::wrong_recipients::RULE.id, rules::undecryptable::RULE.id].contains(&error.rule))
        else {
            return false;
        };
        let is_gens = ["bootstrap", "bundles"].iter().any(|folder| path::is_within(file, folder));
        let is_skipped = self.skipped.iter().any(|skipped| path::is_within(file, skipped));
        // A render that takes a key out of the file's rule must take it out of the file too.
        let has_lost_a_key = self.renders && error.rule == rules::wrong_recipients::RULE.id && self.had_gens_rule(file);
        !is_changed(file) && (is_skipped || !(is_gens || has_lost_a_key))
    }

    fn had_gens_rule(&self, file: &str) -> bool {
        let head = self.checkout.head;
        let text = head.text(RULES_FILE).ok().flatten().unwrap_or_default();
        let rules = CreationRules::parse(&text, &head.span(RULES_FILE)).unwrap_or_default();
        rules.find(file).is_some_and(|rule| is_gens_rule(rule.fields()))
    }

    /// The files in which the user has changed the very lines that the errors point at, and no others. Such an edit
    /// belongs with that of gen.yaml, as the replicas of a CosmosFullNode do with those of its keys. So does a SOPS
    /// file that a command with `--no-commit` has encrypted anew.
    fn mending_edits(&self, plan: &Plan, errors: &[Finding]) -> Result<Vec<String>> {
        let mut mending = Vec::new();
        for file in new_errors::files_of(errors).into_iter().filter(|file| self.renders && !plan.commits.contains(file))
        {
            let (Some(old), Some(new)) = (self.checkout.head.read(&file)?, self.checkout.work_tree.read(&file)?) else {
                continue;
            };
            let is_encrypted = [&old, &new].iter().all(|bytes| Format::detect(bytes).is_some());
            let (old, new) = (tree::comparable(&old), tree::comparable(&new));
            let is_at_fault =
                |line: usize| errors.iter().any(|error| *error.detail.span() == self.base.span(&file).below(line));
            let mut pairs = old.lines().zip(new.lines()).zip(1..);
            let is_only_mended = old.lines().count() == new.lines().count()
                && pairs.all(|((old, new), line)| old == new || is_at_fault(line));
            if old != new && (is_encrypted || is_only_mended) {
                mending.push(file);
            }
        }
        Ok(mending)
    }
}
