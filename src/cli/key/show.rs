//! The commands of `gen key` that change nothing: `list`, `export` and `verify`.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value as Json, json};

use crate::analysis::config::Lock;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::change::plan::keys::{self, ClusterKeys, Drill, KeyContext};
use crate::cli::location::Location;
use crate::cli::table::{Format, table};
use crate::cli::{Outcome, terminal};
use crate::format::keys::{Keyring, RecipientId};

pub(super) fn list(format: Format, location: &Location, env: &Environment) -> Result<Outcome> {
    let (tree, config) = &location.repository(env)?.managed()?;
    let lock = Lock::load(tree)?;
    let (mut rows, mut clusters) = (Vec::new(), Vec::new());
    for cluster in config.select(location.cluster.as_deref())? {
        let held = ClusterKeys::read(tree, &lock, cluster)?;
        let operators: Vec<_> = config.operators().filter(|(name, _)| cluster.has_operator(name)).collect();
        let deploy_key = lock.clusters.get(&cluster.name).and_then(|entry| entry.git.as_ref()?.deploy_key.as_deref());
        let mut row =
            |role: &str, name: &str, key: &str| rows.push([&cluster.name, role, name, key].map(str::to_owned));
        operators.iter().for_each(|(name, id)| row("operator", name, id.as_str()));
        row(
            "cluster key",
            cluster.sops.secret_name(),
            held.current.as_ref().map_or("(not imported)", RecipientId::as_str),
        );
        held.earlier.iter().for_each(|id| row("earlier key", cluster.sops.secret_name(), id.as_str()));
        deploy_key.into_iter().for_each(|key| row("deploy key", cluster.git_secret_name(), key));
        clusters.push(json!({
            "name": cluster.name,
            "operators": operators.iter().map(|(name, id)| json!({"name": name, "recipient": id.as_str()})).collect::<Json>(),
            "secretName": cluster.sops.secret_name(),
            "key": held.current.as_ref().map(RecipientId::as_str),
            "earlierKeys": held.earlier.iter().map(RecipientId::as_str).collect::<Json>(),
            "deployKey": deploy_key,
        }));
    }
    terminal::data(match format {
        Format::Text => table(&rows),
        Format::Json => format!("{:#}\n", json!({"clusters": clusters})),
    })?;
    Ok(Outcome::Success)
}

pub(super) fn export(public: bool, all: bool, location: &Location, env: &Environment) -> Result<Outcome> {
    let (tree, config) = &location.repository(env)?.managed()?;
    let keyring = (!public).then(|| Keyring::new(env));
    terminal::data(keys::export(tree, config.one(location.cluster.as_deref())?, keyring.as_ref(), all)?)?;
    Ok(Outcome::Success)
}

pub(super) fn verify(format: Format, location: &Location, env: &Environment) -> Result<Outcome> {
    let repository = location.repository(env)?;
    let work = &repository.managed()?.0;
    let files = repository.files(work)?;
    let context = KeyContext { work, files: &files, keyring: &Keyring::new(env), skipped: None, out_of_reach: None };
    let (drills, notes) = keys::verify(&context, location.cluster.as_deref())?;
    match format {
        Format::Text => {
            drills.iter().flat_map(|drill| &drill.notes).chain(&notes).for_each(terminal::note);
            terminal::report(&drills.iter().map(as_text).collect::<String>())?;
        }
        Format::Json => terminal::data(format!(
            "{:#}\n",
            json!({"clusters": drills.iter().map(as_json).collect::<Json>(), "notes": notes})
        ))?,
    }
    Ok(if drills.iter().all(|drill| drill.problems.is_empty()) { Outcome::Success } else { Outcome::Findings })
}

fn as_text(Drill { cluster, operator, flux, problems, is_skipped, .. }: &Drill) -> String {
    if *is_skipped {
        return format!("{cluster}: skipped. No key on this machine belongs to one of its operators.\n");
    }
    let (mut text, mut explained) = (String::new(), BTreeSet::new());
    for problem in problems {
        // A missing key fails every file, and one explanation does for all.
        let lines = if explained.insert(problem.message()) { usize::MAX } else { 1 };
        text.extend(problem.to_string().lines().take(lines).flat_map(|line| [line, "\n"]));
    }
    let verdict = if problems.is_empty() { "passed" } else { "FAILED" };
    let _ = write!(text, "{cluster}: {verdict}. Your key opens {} of {} files", operator.opened, operator.total);
    if flux.total > 0 {
        let _ = write!(text, "; the cluster's key opens {} of the {} that Flux decrypts", flux.opened, flux.total);
    }
    text + ".\n"
}

fn as_json(Drill { cluster, operator, flux, problems, notes, is_skipped }: &Drill) -> Json {
    let problem =
        |error: &Error| json!({"file": error.span().name(), "line": error.span().line(), "message": error.text()});
    json!({
        "name": cluster,
        "skipped": is_skipped,
        "operator": {"opened": operator.opened, "total": operator.total},
        "flux": {"opened": flux.opened, "total": flux.total},
        "problems": problems.iter().map(problem).collect::<Json>(),
        "notes": notes,
    })
}
