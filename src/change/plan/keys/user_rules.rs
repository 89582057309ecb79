//! The user's own rules in every `.sops.yaml`. They change as their files do, or the next new file would be encrypted
//! to a key that is gone.

use regex::Regex;

use super::access::{Access, Ids, Verdict};
use super::directory::Directory;
use crate::analysis::config::is_gens_rule;
use crate::base::diag::{Error, Result, Span};
use crate::base::pattern::go_regex;
use crate::base::tree::{Tree, path};
use crate::change::plan::Edits;
use crate::format::keys::RecipientId;
use crate::format::sops::RULES_FILE;
use crate::format::yaml::Step::{self, Index, Key};
use crate::format::yaml::{self, Editor, Node};

const KINDS: [&str; 2] = ["age", "pgp"];

/// The deepest file first.
pub(super) struct UserRules(Vec<RulesFile>);

struct RulesFile {
    path: String,
    text: String,
    /// The pattern of each rule, and whether the rule is the user's.
    rules: Vec<(Regex, bool)>,
}

impl UserRules {
    pub(super) fn load(tree: &dyn Tree, files: &[String]) -> Result<Self> {
        let mut loaded = Vec::new();
        for path in files.iter().filter(|file| path::file_name(file) == RULES_FILE) {
            let text = tree.text(path)?.unwrap_or_default();
            let rule = |rule: &Node| {
                let pattern = go_regex(rule.text_at(&["path_regex"])).map_err(|error| error.or_at(&rule.span))?;
                Ok((pattern, !is_gens_rule(rule)))
            };
            let document = yaml::parse_one(&text, &Span::file(path))?;
            let rules = document.list_at(&["creation_rules"]);
            // gen's rules matter here only where they come before one of the user's.
            let count = rules.iter().rposition(|rule| !is_gens_rule(rule)).map_or(0, |last| last + 1);
            let rules = rules[..count].iter().map(rule).collect::<Result<_>>()?;
            loaded.push(RulesFile { path: path.clone(), text, rules });
        }
        loaded.sort_by_key(|file| std::cmp::Reverse(file.path.len()));
        Ok(Self(loaded))
    }

    /// The rule of the user's that sops would take for a file: where it is, and its position there.
    fn find(&self, file: &str) -> Option<(&str, usize)> {
        let nearest = self.0.iter().find(|rules| path::is_within(file, path::parent(&rules.path)))?;
        let below = path::relative(path::parent(&nearest.path), file);
        let position = nearest.rules.iter().position(|(pattern, _)| pattern.is_match(&below))?;
        nearest.rules[position].1.then_some((&nearest.path, position))
    }

    pub(super) fn govern(&self, file: &str) -> bool {
        self.find(file).is_some()
    }

    /// The rules of `skipped` files stay, as those do.
    pub(super) fn amend(&self, access: &Access<'_>, directory: &Directory, skipped: &[String]) -> Result<Edits> {
        let kept: Vec<(&str, usize)> = skipped.iter().filter_map(|file| self.find(file)).collect();
        let mut edits = Edits::default();
        for file in self.0.iter().filter(|file| file.rules.iter().any(|(_, is_users)| *is_users)) {
            let is_free = kept.iter().all(|(path, _)| *path != file.path);
            let text = if is_free { swap_keys(&file.text, access) } else { file.text.clone() };
            let mut editor = Editor::new(&text, &Span::file(&file.path))?;
            for position in (0..file.rules.len())
                .filter(|&position| file.rules[position].1 && !kept.contains(&(&file.path, position)))
            {
                edits.notes.extend(amend_rule(
                    &mut editor,
                    &[Key("creation_rules"), Index(position)],
                    access,
                    directory,
                )?);
            }
            let text = editor.finish().unwrap_or(text);
            if text != file.text {
                edits.write(&file.path, text);
            }
        }
        Ok(edits)
    }
}

/// Where one key simply takes another's place, that is done in the text, which keeps anchors and comments right.
fn swap_keys(text: &str, access: &Access<'_>) -> String {
    let mut text = text.to_owned();
    for target in access.rotated() {
        let is_only_here = |old: &RecipientId| {
            access.holders(old).count() == 1 && !access.is_operator(old) && access.leaver.as_ref() != Some(old)
        };
        let swap = target.held.earlier.last().filter(|old| is_only_here(old)).zip(target.held.current.as_ref());
        swap.into_iter().for_each(|(old, new)| text = text.replace(old.as_str(), new.as_str()));
    }
    text
}

/// Returns a note if recipients should be added, and cannot be.
fn amend_rule(
    editor: &mut Editor,
    rule: &[Step<'static>],
    access: &Access<'_>,
    directory: &Directory,
) -> Result<Option<String>> {
    let Some(node) = editor.get(rule).cloned() else { return Ok(None) };
    let holders = holders(&node, rule);
    let recipients: Ids = holders.iter().flat_map(|(_, holder)| members(holder, directory)).collect();
    let opens_alone = node.list_at(&["key_groups"]).len() < 2;
    let verdict = access.judge(None, &access.owners(None, &recipients, true), &recipients, opens_alone);
    if verdict.regroup(&recipients).is_empty() && !recipients.is_empty() {
        return Err(Error::at(&node.span, "this rule would be left with no recipient")
            .hint("give the rule another recipient, or remove the rule"));
    }
    let edited = holders.iter().try_for_each(|(path, holder)| amend_holder(editor, path, holder, &verdict, directory));
    match edited {
        Err(error) if verdict.dropped.is_empty() => Ok(Some(error.to_string())),
        edited => edited.map(|()| None),
    }
}

/// The mappings that list a rule's recipients: the rule itself, or its key groups and what they merge.
fn holders<'n>(node: &'n Node, path: &[Step<'static>]) -> Vec<(Vec<Step<'static>>, &'n Node)> {
    let below = |field: &'static str| {
        let items = node.list_at(&[field]).iter().enumerate();
        items.flat_map(move |(index, item)| holders(item, &[path, &[Key(field), Index(index)]].concat()))
    };
    match node.list_at(&["key_groups"]) {
        [] => [(path.to_vec(), node)].into_iter().chain(below("merge")).collect(),
        _ => below("key_groups").collect(),
    }
}

/// The recipients in a text with commas, each as it is spelled there.
fn listed<'t>(kind: &str, text: &'t str, directory: &Directory) -> Vec<(&'t str, RecipientId)> {
    let id = |text: &str| if kind == "age" { RecipientId::age(text) } else { RecipientId::pgp(text) };
    text.split(',')
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(|text| (text, directory.usual(&id(text))))
        .collect()
}

fn members(holder: &Node, directory: &Directory) -> Ids {
    let of_kind = |kind: &'static str| {
        let texts = holder.get(kind).into_iter().chain(holder.list_at(&[kind]));
        texts.flat_map(move |text| listed(kind, text.text(), directory)).map(|(_, id)| id)
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

fn amend_holder(
    editor: &mut Editor,
    path: &[Step<'static>],
    holder: &Node,
    verdict: &Verdict,
    directory: &Directory,
) -> Result<()> {
    // An anchor may have carried an earlier edit here.
    let holder = &editor.get(path).unwrap_or(holder).clone();
    let present = members(holder, directory);
    let wanted = verdict.regroup(&present);
    if wanted == present {
        return Ok(());
    }
    for kind in KINDS {
        let is_of_kind = |id: &&RecipientId| matches!(id, RecipientId::Age(_)) == (kind == "age");
        let added: Vec<&str> = wanted.difference(&present).filter(is_of_kind).map(RecipientId::as_str).collect();
        let is_in_group = path.len() > 2;
        if holder.get(kind).map_or(is_in_group, Node::is_list) {
            let list = [path, &[Key(kind)]].concat();
            added.iter().try_for_each(|id| editor.push(&list, Node::string(id)))?;
            for (index, item) in holder.list_at(&[kind]).iter().enumerate().rev() {
                if listed(kind, item.text(), directory).iter().any(|(_, id)| !wanted.contains(id)) {
                    editor.remove(&list, index)?;
                }
            }
            continue;
        }
        let before = listed(kind, holder.text_at(&[kind]), directory);
        let kept: Vec<&str> = before.iter().filter(|(_, id)| wanted.contains(id)).map(|(text, _)| *text).collect();
        match [&kept[..], &added].concat().join(",") {
            _ if kept.len() == before.len() && added.is_empty() => {}
            none if none.is_empty() => editor.unset(path, kind)?,
            text => editor.set(path, kind, Node::string(&text))?,
        }
    }
    Ok(())
}
