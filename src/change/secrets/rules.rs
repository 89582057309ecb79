//! How a new file is to be encrypted, by `.sops.yaml` and sops' variables.

use std::path::{Path, PathBuf};

use super::{Folder, SecretWriter};
use crate::analysis::config::is_gens_rule;
use crate::base::diag::{Error, Result, Span};
use crate::base::process::Environment;
use crate::base::tree::{self, Tree};
use crate::change::Changer;
use crate::change::plan::secrets;
use crate::format::sops::{CreationRule, CreationRules, Format, MANIFEST_FIELDS, Policy, RULES_FILE};

pub(super) struct Choice {
    pub(super) policy: Policy,
    /// The rule is one that gen keeps for a cluster's folders.
    pub(super) is_gens: bool,
}

/// The file of rules and its text: the one in SOPS_CONFIG, or the nearest above the file, or above the working
/// directory. One that git has counts, although it may not be on the disk.
fn find_rules(
    folder: &Folder<'_>,
    work: &dyn Tree,
    file: &Path,
    env: &Environment,
) -> Result<Option<(PathBuf, String)>> {
    if let Some(config) = env.path("SOPS_CONFIG") {
        return Ok(Some((config.clone(), tree::read_text(&config)?)));
    }
    for config in file.ancestors().skip(1).chain(env.cwd().ancestors()).map(|dir| dir.join(RULES_FILE)) {
        if config.is_file() {
            return Ok(Some((config.clone(), tree::read_text(&config)?)));
        }
        let inside = config.strip_prefix(folder.root()).ok().and_then(Path::to_str);
        if let Some(text) = inside.map(|path| work.text(path)).transpose()?.flatten() {
            return Ok(Some((config, text)));
        }
    }
    Ok(None)
}

pub(super) fn choose(writer: &SecretWriter<'_>, work: &dyn Tree, path: &str, format: Format) -> Result<Choice> {
    let (folder, Changer { keyring, env, output, .. }) = (&writer.folder, &writer.changer);
    let file = folder.root().join(path);
    let (rules, seen_as) = match find_rules(folder, work, &file, env)? {
        Some((config, text)) => {
            let name = config.strip_prefix(folder.root()).unwrap_or(&config).to_string_lossy();
            let rules = CreationRules::parse(&text, &Span::file(&name))?;
            let dir = config.parent().map(|dir| dir.canonicalize().unwrap_or(dir.to_owned())).unwrap_or_default();
            (rules, file.strip_prefix(dir).unwrap_or(&file))
        }
        None => (CreationRules::default(), file.as_path()),
    };
    let rule = rules.find(&seen_as.to_string_lossy());
    let is_gens = rule.is_some_and(|rule| is_gens_rule(rule.fields()));
    let mut variables = CreationRule::from_variables(env)?;
    if let Some(ignored) = variables.take_if(|_| is_gens) {
        output.note(&format!("{} is not used: {path} goes to the recipients that its cluster needs", ignored.span));
    }
    let Some(keys) = variables.as_ref().or(rule) else {
        return Err(Error::in_file(path, format!("no rule in a {RULES_FILE} says whom to encrypt this file to")).hint(
            "add a rule to .sops.yaml, or set SOPS_AGE_RECIPIENTS; for a cluster in gen.yaml, list the folder in its `sops.paths`, and run `gen render`",
        ));
    };
    let mut policy =
        rules.policy(rule.unwrap_or(keys), keys, format, &|id| secrets::public_key(folder.work_tree(), keyring, id))?;
    // Plain sops goes by the file's name. gen sees what it holds, and so starts from the rule for manifests.
    if rule.is_some_and(secrets::is_values_rule) {
        policy.select(Some(MANIFEST_FIELDS));
    }
    Ok(Choice { policy, is_gens })
}
