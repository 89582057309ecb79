//! Resolves the conflicts that a merge has left in gen's files. Which of two keys stays is never gen's decision.

mod lock;

use std::collections::{BTreeMap, BTreeSet};

use self::lock::{Identity, Slot};
use super::{Edits, header, identity};
use crate::analysis::config::{CONFIG_FILE, Config, LOCK_FILE, Lock, is_gens_rule};
use crate::base::diag::{Error, Result, Span, abridged};
use crate::base::tree::{self, Kind, Tree};
use crate::fetch::git::Conflict;
use crate::format::keys::RecipientId;
use crate::format::sops::{Format, RULES_FILE, SopsFile};
use crate::format::yaml::{self, Node};

/// As git calls them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Ours,
    Theirs,
}

impl Side {
    pub(crate) fn name(self) -> &'static str {
        self.of(["ours", "theirs"])
    }

    fn of<T>(self, [ours, theirs]: [T; 2]) -> T {
        if self == Self::Ours { ours } else { theirs }
    }
}

pub(crate) struct Merge<'a> {
    pub(crate) work: &'a dyn Tree,
    pub(crate) conflicts: &'a BTreeMap<String, Conflict>,
    /// Gives the files of a branch, as the remote has them.
    pub(crate) followed: &'a dyn Fn(&str) -> Option<Box<dyn Tree>>,
    /// Give up edits by hand in generated files.
    pub(crate) force: bool,
    /// Puts a question to the user. `None` if there is no answer.
    pub(crate) ask: &'a dyn Fn(&str) -> Result<Option<Side>>,
}

#[derive(Default)]
pub(crate) struct Resolution {
    pub(crate) edits: Edits,
    /// gen.lock and the files of keys, which are resolved once the edits are written.
    pub(crate) settled: BTreeSet<String>,
    /// Those that are resolved once the repository is rendered too.
    pub(crate) to_render: BTreeSet<String>,
}

/// The user's answers so far.
struct Choices<'a> {
    merge: &'a Merge<'a>,
    config: &'a Config,
    by_file: BTreeMap<String, Side>,
    notes: Vec<String>,
    unanswered: Vec<String>,
}

fn has_markers(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>"))
}

fn versions(conflict: &Conflict) -> [Option<&String>; 2] {
    [conflict.ours.as_ref(), conflict.theirs.as_ref()]
}

/// The key that a file says it holds.
fn key_id(text: &str) -> Option<String> {
    let object = yaml::parse_one(text, &Span::default()).ok()?;
    object.given(&["metadata", "annotations", identity::ANNOTATION]).map(str::to_owned)
}

impl Merge<'_> {
    /// `None` if no file of gen's is in conflict.
    pub(crate) fn resolve(&self) -> Result<Option<Resolution>> {
        let is_generated =
            |conflict: &Conflict| versions(conflict).into_iter().flatten().any(|text| header::has_header(text));
        let is_gens = |(file, conflict): (&String, &Conflict)| {
            [LOCK_FILE, RULES_FILE].contains(&file.as_str()) || Slot::of_file(file).is_some() || is_generated(conflict)
        };
        if !self.conflicts.iter().any(is_gens) {
            return Ok(None);
        }
        if self.current(CONFIG_FILE)?.is_some_and(|text| has_markers(&text)) {
            return Err(Error::in_file(CONFIG_FILE, "the file has a conflict, and the others follow from it")
                .note("it says who can open what, so gen does not merge it")
                .hint("resolve this file, and run `gen render` again"));
        }
        let (config, mut resolution) = (&Config::require(self.work)?, Resolution::default());
        self.resolve_keys(config, &mut resolution)?;
        if self.conflicts.contains_key(CONFIG_FILE) && self.is_resolved_by_hand(CONFIG_FILE)? {
            resolution.to_render.insert(CONFIG_FILE.to_owned());
        }
        for (file, conflict) in
            self.conflicts.iter().filter(|(file, conflict)| *file == RULES_FILE || is_generated(conflict))
        {
            // Any version will do where rendering replaces all that differs.
            let start = match versions(conflict) {
                _ if self.is_resolved_by_hand(file)? => Some(self.current(file)?),
                _ if file == RULES_FILE => {
                    side_with_users_rules(conflict).map(|side| side.of(versions(conflict)).cloned())
                }
                all if !self.force && !all.iter().flatten().all(|text| header::is_pristine(text)) => {
                    let note = format!("{file} was edited by hand on one side; `--force` gives that edit up");
                    resolution.edits.notes.push(note);
                    None
                }
                [ours, theirs] => Some(theirs.and(ours).cloned()),
            };
            if let Some(text) = start.filter(|_| self.is_plain(file)) {
                resolution.edits.files.insert(file.clone(), text);
                resolution.to_render.insert(file.clone());
            }
        }
        Ok(Some(resolution))
    }

    fn current(&self, file: &str) -> Result<Option<String>> {
        Ok(self.work.read(file)?.map(|bytes| tree::comparable(&bytes)))
    }

    fn is_plain(&self, file: &str) -> bool {
        matches!(self.work.kind(file), Ok(None | Some(Kind::File)))
    }

    /// A file that equals one side shows no decision: git leaves it so where it does not merge by lines.
    fn is_resolved_by_hand(&self, file: &str) -> Result<bool> {
        let is_a_side = |text: &String| versions(&self.conflicts[file]).contains(&Some(text));
        Ok(!self.is_plain(file) || self.current(file)?.is_some_and(|text| !has_markers(&text) && !is_a_side(&text)))
    }

    /// gen.lock, and the files whose keys it lists.
    fn resolve_keys(&self, config: &Config, resolution: &mut Resolution) -> Result<()> {
        let mut choices =
            Choices { merge: self, config, by_file: BTreeMap::new(), notes: Vec::new(), unanswered: Vec::new() };
        let locks = match self.conflicts.get(LOCK_FILE) {
            Some(Conflict { base, ours, theirs }) if !self.is_resolved_by_hand(LOCK_FILE)? => {
                let [base, ours, theirs] = [base, ours, theirs].map(|text| Lock::parse(text.as_deref()));
                Some((base?, [ours?, theirs?]))
            }
            _ => None,
        };
        let (mut chosen, mut only_encrypted_anew) = (Vec::new(), Vec::new());
        for (file, conflict) in self.conflicts {
            let Some(slot) = Slot::of_file(file) else { continue };
            let annotated = versions(conflict).map(|text| key_id(text?));
            let listed = |side: Side| slot.id_in(side.of(locks.as_ref()?.1.each_ref()));
            let ids = [Side::Ours, Side::Theirs].map(|side| side.of(annotated.clone()).or_else(|| listed(side)));
            match &ids {
                _ if self.is_resolved_by_hand(file)? => {}
                [Some(ours), Some(theirs)]
                    if ours == theirs
                        && matches!(slot.identity, Identity::Node(_))
                        && !versions(conflict).contains(&None) =>
                {
                    only_encrypted_anew.push((file, slot));
                }
                _ => chosen.push((file, choices.decide(&slot, file, &ids)?, slot)),
            }
        }
        let mut merged = match &locks {
            Some((base, sides)) => {
                lock::merge(base, sides, config, &mut |slot, ids, changed| choices.follow(slot, ids, changed))?
            }
            None => Lock::load(self.work)?,
        };
        choices.require_answers()?;
        let mut take = |file: &String, side: Side| {
            resolution.edits.files.insert(file.clone(), side.of(versions(&self.conflicts[file])).cloned());
            resolution.settled.insert(file.clone());
        };
        for (file, side, slot) in chosen {
            side.of(versions(&self.conflicts[file]))
                .and_then(|text| key_id(text))
                .into_iter()
                .for_each(|id| slot.list(id, &mut merged));
            take(file, side);
        }
        for (file, slot) in only_encrypted_anew {
            take(file, side_with_best_recipients(&self.conflicts[file], &slot, config, &merged));
        }
        if locks.is_some() || self.conflicts.contains_key(LOCK_FILE) || merged != Lock::load(self.work)? {
            resolution.edits.write(LOCK_FILE, merged.text());
            resolution.settled.insert(LOCK_FILE.to_owned());
        }
        resolution.edits.notes.extend(choices.notes);
        Ok(())
    }
}

impl Choices<'_> {
    /// Asks which of two keys stays.
    fn decide(&mut self, slot: &Slot, file: &str, ids: &[Option<String>; 2]) -> Result<Side> {
        let (branch, conflict) = (self.config.branch(), self.merge.conflicts.get(file));
        let followed =
            (self.merge.followed)(branch).and_then(|tree| tree.read(file).ok()?).map(|bytes| tree::comparable(&bytes));
        let describe = |side: Side| {
            let (id, text) = (side.of(ids.each_ref()), conflict.map(|conflict| side.of(versions(conflict))));
            let is_followed = followed.as_ref().is_some_and(|followed| match text {
                Some(text) => text == Some(followed),
                None => id.is_some() && key_id(followed) == *id,
            });
            let what = match (text, id) {
                (Some(None), _) => "deleted".to_owned(),
                (_, Some(id)) => id.escape_debug().to_string(),
                (_, None) => "a credential or key that has no public name".to_owned(),
            };
            let mark = if is_followed { format!(", as on {branch}, which Flux follows") } else { String::new() };
            format!("{}: {what}{mark}", side.name())
        };
        let lines = [format!("{slot}, in {file}"), describe(Side::Ours), describe(Side::Theirs)];
        // Once an answer is lacking nothing is written, so the other questions are only listed.
        let question = format!("Both sides have changed {}\nWhich one stays?", lines.join("\n  "));
        let answer = if self.unanswered.is_empty() { (self.merge.ask)(&question)? } else { None };
        match answer {
            Some(side) => self.notes.push(format!("for {slot}, kept {}", describe(side))),
            None => self.unanswered.push(lines.join("\n  ")),
        }
        self.by_file.insert(file.to_owned(), answer.unwrap_or(Side::Ours));
        Ok(answer.unwrap_or(Side::Ours))
    }

    /// The side whose entry of gen.lock stays: the one that goes with the key's file. `changed` is the only side that has
    /// changed the entry.
    fn follow(&mut self, slot: &Slot, ids: &[Option<String>; 2], changed: Option<Side>) -> Result<Side> {
        let file = slot.file(self.config);
        let held = self.merge.current(&file)?.filter(|text| !has_markers(text)).and_then(|text| key_id(&text));
        let by_file =
            [Side::Ours, Side::Theirs].into_iter().find(|side| held.is_some() && *side.of(ids.each_ref()) == held);
        match self.by_file.get(&file).copied().or(by_file.filter(|_| ids[0] != ids[1])).or(changed) {
            Some(side) => Ok(side),
            None => self.decide(slot, &file, ids),
        }
    }

    fn require_answers(&self) -> Result<()> {
        if self.unanswered.is_empty() {
            return Ok(());
        }
        let error =
            Error::new("both sides have changed the same key, and only you know which is in use; nothing was written");
        Err(abridged(self.unanswered.iter().cloned()).fold(error, Error::quoting).hint(
            "answer `ours` or `theirs` for each, or pass `--keep ours` or `--keep theirs` for all; `ours` is the side of HEAD",
        ))
    }
}

/// Of two files with the same key, the one whose recipients are nearer to those that the cluster is to have.
fn side_with_best_recipients(conflict: &Conflict, slot: &Slot, config: &Config, lock: &Lock) -> Side {
    let operators = config.clusters.get(&slot.cluster).map(|cluster| config.operators_of(cluster)).unwrap_or_default();
    let key = lock.key_of(&slot.cluster).ok();
    let wanted: BTreeSet<RecipientId> = operators.into_iter().chain(key.clone()).collect();
    let [ours, theirs] = versions(conflict).map(|text| {
        let found = SopsFile::parse(text?, Format::Yaml, &Span::default()).ok()?.recipients();
        let differences = found.symmetric_difference(&wanted).count();
        Some((key.as_ref().is_some_and(|key| found.contains(key)), std::cmp::Reverse(differences)))
    });
    if theirs > ours { Side::Theirs } else { Side::Ours }
}

/// The side of `.sops.yaml` that has all the user's changes. `None` if both have some.
fn side_with_users_rules(conflict: &Conflict) -> Option<Side> {
    let users_part = |text: &Option<String>| {
        let mut node = yaml::parse_one(text.as_ref()?, &Span::default()).ok()?;
        let own: Vec<Node> =
            node.list_at(&["creation_rules"]).iter().filter(|rule| !is_gens_rule(rule)).cloned().collect();
        node.set("creation_rules", Node::list(own));
        let comments: Vec<String> =
            text.as_ref()?.lines().filter(|line| line.contains('#')).map(str::to_owned).collect();
        Some((yaml::to_json(&node), comments))
    };
    let (base, ours, theirs) = (users_part(&conflict.base), users_part(&conflict.ours)?, users_part(&conflict.theirs)?);
    if ours == theirs || base.as_ref() == Some(&theirs) {
        Some(Side::Ours)
    } else {
        (base == Some(ours)).then_some(Side::Theirs)
    }
}
