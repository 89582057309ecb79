//! gen's rules in `.sops.yaml`, by which plain sops picks the same recipients as gen.
//!
//! A rule is gen's if its `path_regex` starts with the group `(?P<gen>`. That mark survives any reformatting.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::draft::Draft;
use crate::analysis::config::{Config, Lock, RULE_MARK, is_gens_rule};
use crate::base::diag::{Result, Span};
use crate::base::pattern::go_regex;
use crate::base::tree::path;
use crate::format::keys::RecipientId;
use crate::format::sops::{MANIFEST_FIELDS, RULES_FILE};
use crate::format::yaml::{self, Editor, Layout, Node, Step};

/// `values.yaml`, `values.*.yaml` and `values-*.yaml`. The rule for manifests would leave Helm values wholly in clear.
const VALUES_FILES: &str = r"(.*/)?values([.-][^/]*)?\.ya?ml$";
const RULES: [Step<'static>; 1] = [Step::Key("creation_rules")];
const NOTICE: &str =
    "# `gen render` keeps the rules whose path_regex has (?P<gen>. Add your own beside them; the first match wins.\n";

pub(super) fn plan(draft: &mut Draft<'_>, config: &Config) -> Result<()> {
    let wanted = wanted_rules(config, &draft.plan.lock);
    let folders = ["bootstrap/{}", "bundles/{}/secrets/x", "bundles/{}/node-keys/x"];
    let samples: Vec<String> = config
        .clusters
        .keys()
        .flat_map(|name| folders.map(|folder| folder.replace("{}", name) + "/x.sops.yaml"))
        .collect();
    draft.share(RULES_FILE, |text| match text {
        Some(text) => amend(text, &wanted, &samples),
        None => Ok(Some(
            NOTICE.to_owned()
                + &yaml::emit([&Node::map([("creation_rules", Node::list(wanted.clone()))])], Layout::HUMAN),
        )),
    })
}

fn wanted_rules(config: &Config, lock: &Lock) -> Vec<Node> {
    let mut rules = Vec::new();
    let add_values = |rules: &mut Vec<Node>, folder: &str, recipients: &BTreeSet<RecipientId>| {
        rules.extend(lock.is_current().then(|| rule(start(&[folder]) + VALUES_FILES, "", recipients)));
    };
    for cluster in config.clusters.values().filter(|cluster| lock.clusters.contains_key(&cluster.name)) {
        let mut recipients: BTreeSet<RecipientId> = config.operators_of(cluster).into_iter().collect();
        rules.extend(pair(&[&cluster.bootstrap_dir()], &recipients));
        let Ok(key) = lock.key_of(&cluster.name) else { continue };
        recipients.insert(key);
        // The files that were there before gen stay under the user's own rules.
        if cluster.has_own_key() {
            rules.extend(pair(&[&cluster.bundles_dir()], &recipients));
        } else {
            add_values(&mut rules, &cluster.path, &recipients);
            rules.extend(pair(&[&cluster.path, &cluster.bundles_dir()], &recipients));
        }
    }
    // In reverse order, a folder comes before those above it.
    for (folder, recipients) in shared_folders(config, lock).iter().rev() {
        add_values(&mut rules, folder, recipients);
        rules.extend(pair(&[folder], recipients));
    }
    rules
}

/// The recipients of each folder in `sops.paths`: those of every cluster that lists it, or a folder above it.
pub(super) fn shared_folders<'a>(config: &'a Config, lock: &Lock) -> BTreeMap<&'a str, BTreeSet<RecipientId>> {
    let mut listed: BTreeMap<&str, BTreeSet<RecipientId>> = BTreeMap::new();
    for cluster in config.clusters.values().filter(|cluster| !cluster.sops.paths.is_empty()) {
        let Ok(key) = lock.key_of(&cluster.name) else { continue };
        let recipients = [config.operators_of(cluster), vec![key]].concat();
        cluster.sops.paths.iter().for_each(|folder| listed.entry(folder).or_default().extend(recipients.clone()));
    }
    let with_outer = |folder: &&'a str| {
        (*folder, path::upwards(folder).filter_map(|above| listed.get(above)).flatten().cloned().collect())
    };
    listed.keys().map(with_outer).collect()
}

/// The start of a pattern for the files below some folders.
fn start(folders: &[&str]) -> String {
    let escape = |folder: &&str| {
        folder
            .chars()
            .flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]))
            .collect::<String>()
    };
    format!("{RULE_MARK}{})/", folders.iter().map(escape).collect::<Vec<_>>().join("|"))
}

/// One rule for the manifests below some folders, and one that encrypts the whole of any other file there.
fn pair(folders: &[&str], recipients: &BTreeSet<RecipientId>) -> [Node; 2] {
    [rule(start(folders) + r".*\.ya?ml$", MANIFEST_FIELDS, recipients), rule(start(folders), "", recipients)]
}

/// With no `fields`, the rule encrypts the whole file.
fn rule(pattern: String, fields: &str, recipients: &BTreeSet<RecipientId>) -> Node {
    let list = |pgp: bool| {
        let of_kind = recipients.iter().filter(|id| matches!(id, RecipientId::Pgp(_)) == pgp);
        of_kind.map(RecipientId::as_str).collect::<Vec<_>>().join(",")
    };
    let entries =
        [("path_regex", pattern), ("encrypted_regex", fields.to_owned()), ("age", list(false)), ("pgp", list(true))];
    Node::map(entries.iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (*key, Node::string(text))))
}

/// Whether one of gen's rules is that for files which are named as Helm values.
pub(super) fn is_for_values(rule: &Node) -> bool {
    is_gens_rule(rule) && rule.text_at(&["path_regex"]).ends_with(VALUES_FILES)
}

/// `samples` are paths of files that gen makes, which no rule of the user's may take first.
fn amend(text: &str, wanted: &[Node], samples: &[String]) -> Result<Option<String>> {
    let mut editor = Editor::new(text, &Span::file(RULES_FILE))?;
    let rules = editor.get(&RULES).map(Node::items).unwrap_or_default().to_vec();
    let mut shadowed = false;
    for rule in rules[..rules.iter().rposition(is_gens_rule).unwrap_or(0)].iter().filter(|rule| !is_gens_rule(rule)) {
        let pattern = go_regex(rule.text_at(&["path_regex"])).map_err(|error| error.or_at(&rule.span))?;
        shadowed |= samples.iter().any(|sample| pattern.is_match(sample));
    }
    let mut positions: HashMap<&str, Vec<usize>> = HashMap::default();
    for (position, rule) in rules.iter().enumerate().filter(|_| !shadowed) {
        positions.entry(rule.text_at(&["path_regex"])).or_default().push(position);
    }
    // Each wanted rule is found further down or put in place. Then those of gen's that were passed over go.
    let mut next = if shadowed { 0 } else { rules.iter().position(is_gens_rule).unwrap_or(0) };
    let (mut kept, mut inserted): (BTreeSet<usize>, BTreeMap<usize, Vec<&Node>>) = Default::default();
    for rule in wanted {
        let mut present = positions.get(rule.text_at(&["path_regex"])).into_iter().flatten().copied();
        match present.find(|&position| position >= next && rules[position].same_data(rule)) {
            Some(position) => {
                kept.insert(position);
                next = position + 1;
            }
            None => inserted.entry(next).or_default().push(rule),
        }
    }
    let is_dropped = |position: usize| rules.get(position).is_some_and(is_gens_rule) && !kept.contains(&position);
    if inserted.is_empty() && !(0..rules.len()).any(is_dropped) {
        return Ok(None);
    }
    editor.batch(|editor| {
        for position in (0..=rules.len()).rev() {
            let new = inserted.get(&position).map_or(&[][..], Vec::as_slice);
            new.iter().zip(position..).try_for_each(|(rule, place)| editor.insert(&RULES, place, (*rule).clone()))?;
            if is_dropped(position) {
                editor.remove(&RULES, position + new.len())?;
            }
        }
        Ok(())
    })?;
    Ok(editor.finish())
}
