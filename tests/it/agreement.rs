//! Holds gen to what Flux's controllers did with each small repository in `fixtures/flux`. No controller runs here:
//! `cargo xtask flux-test --record` has written their verdicts.

mod case;
mod repository;
mod verdict;

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::case::Case;
pub(crate) use self::repository::{Repository, World};
pub(crate) use self::verdict::{Step, Verdict, canonical, name, sorted};
use crate::support::*;

const FLAGS: &str = "--cluster prod --helm --fetch";

#[test]
#[ignore = "needs the peers"]
fn gen_agrees_with_flux_on_every_case() {
    let world = World::new();
    for_each_case(4, |_, case| {
        let verdict = case.verdict(case.flux()).ok_or("no verdict; run `cargo xtask flux-test --record`")?;
        let repository = Repository::new(&world, case, case::NAMESPACE);
        repository.write("gen.yaml", format!("flux: '{}'\n", case.flux()));
        match (compare(&repository, case, &verdict), case.awaited_issue()) {
            (Ok(()), Some(issue)) => Err(format!("gen agrees, so remove `awaits: {issue}`")),
            (Err(_), Some(_)) => Ok(()),
            (result, None) => result,
        }
    });
}

/// Fails with the errors of all cases. `GEN_TEST_CASES` is a pattern for the names of those to run.
pub(crate) fn for_each_case(threads: usize, run: impl Fn(usize, &Case) -> Result<(), String> + Sync) {
    let mut cases = Case::all();
    assert!(cases.len() >= 100);
    let wanted = regex::Regex::new(&std::env::var("GEN_TEST_CASES").unwrap_or_default()).unwrap();
    cases.retain(|case| wanted.is_match(&case.name));
    assert!(!cases.is_empty(), "no case matches {wanted}");
    let failure = |(number, case): (usize, &Case)| {
        let result = std::panic::catch_unwind(AssertUnwindSafe(|| run(number, case)));
        result
            .unwrap_or(Err("see the panic above".to_owned()))
            .err()
            .map(|error| format!("==== {}\n{error}\n", case.name))
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let failures: String = pool.install(|| cases.par_iter().enumerate().with_max_len(1).filter_map(failure).collect());
    assert!(failures.is_empty(), "\n{failures}");
}

/// A diff of two values, each with its label.
pub(crate) fn contrast<T: Serialize>(old: (&str, &T), new: (&str, &T)) -> String {
    let [before, after] = [old.1, new.1].map(|value| serde_yaml::to_string(value).unwrap());
    similar::TextDiff::from_lines(&before, &after).unified_diff().header(old.0, new.0).to_string()
}

fn require_equal<T: Serialize + PartialEq>(what: &str, flux: &T, ours: &T) -> Result<(), String> {
    if flux == ours { Ok(()) } else { Err(format!("{what}:\n{}", contrast(("Flux", flux), ("gen", ours)))) }
}

fn compare(repository: &Repository<'_>, case: &Case, verdict: &Verdict) -> Result<(), String> {
    let (base, first) = (repository.commit(0), &verdict.new_cluster);
    let findings = findings(repository)?;
    let has = |severity: &str, rule: &str| {
        let is_found = findings.iter().any(|finding| finding["severity"] == severity && finding["rule"] == rule);
        is_found.then_some(()).ok_or(format!("gen has no {severity} `{rule}`"))
    };
    match (case.stricter_rule(), case.warning_rule()) {
        (Some(rule), _) => return has("error", rule),
        (_, Some(rule)) => return has("warning", rule).and(require_same_failure(&Step::default(), &errors(findings))),
        _ => require_same_failure(first, &errors(findings))?,
    }
    let [theirs, ours] = [first.applied.clone(), build(repository)].map(|objects| first.of_ready_owners(objects));
    require_equal("the objects differ", &theirs, &ours)?;
    let Some(second) = &verdict.next_commit else { return Ok(()) };
    repository.commit(1);
    compare_change(repository, &base, second)
}

fn compare_change(repository: &Repository<'_>, base: &str, flux: &Step) -> Result<(), String> {
    let report = report(repository.run(&format!("gen diff {FLAGS} --base {base} --format json")))?;
    let list = |name: &str| report[name].as_array().unwrap().iter();
    let is_replacement = |danger: &&Value| danger["message"].as_str().unwrap().contains(" anew");
    let is_refusal = |danger: &&Value| ["immutable", "undecryptable"].contains(&danger["kind"].as_str().unwrap());
    let refusals = list("dangers").filter(|danger| is_refusal(danger) && !is_replacement(danger));
    require_same_failure(flux, &[errors(findings(repository)?), refusals.cloned().collect()].concat())?;
    if flux.has_failure() {
        return Ok(());
    }
    let replacements: Vec<&Value> = list("dangers").filter(is_replacement).collect();
    let has_lost_objects = !flux.replaced.is_empty() || !flux.deleted.is_empty();
    // A release that is installed anew loses its objects, or has them under other names.
    if !(has_lost_objects && replacements.iter().any(|danger| danger["kind"] == "uninstall")) {
        let subjects = replacements.iter().map(|danger| danger["subject"].as_str().unwrap().to_owned());
        require_equal("what is deleted and made anew differs", &flux.replaced, &subjects.collect())?;
    }
    let is_pruned = |object: &&Value| {
        let notes = || object["notes"].as_array().unwrap().iter().filter_map(Value::as_str);
        notes().any(|note| note == "pruned") && !notes().any(|note| note.starts_with("waits"))
    };
    let pruned = list("objects")
        .filter(is_pruned)
        .map(|object| name(&serde_json::json!({"kind": object["kind"], "metadata": object})));
    // The diff shows a generated object under a new hash as a changed one.
    let built = build(repository);
    let renamed: BTreeSet<String> =
        built.iter().filter_map(|object| Some(without_hash(&name(object))?.to_owned())).collect();
    let deleted = flux.deleted.iter().filter(|name| without_hash(name).is_none_or(|name| !renamed.contains(name)));
    require_equal("what is deleted differs", &deleted.cloned().collect::<BTreeSet<_>>(), &pruned.collect())?;
    let counterparts = built.into_iter().filter(|ours| flux.applied.iter().any(|theirs| name(theirs) == name(ours)));
    require_equal("the objects of the second commit differ", &flux.applied, &counterparts.collect())
}

fn without_hash(name: &str) -> Option<&str> {
    name.rsplit_once('-').filter(|(_, hash)| hash.len() == 10).map(|(name, _)| name)
}

fn require_same_failure(flux: &Step, errors: &[Value]) -> Result<(), String> {
    match (flux.has_failure(), errors) {
        (true, []) => Err(format!("gen passes it, and Flux fails: {:?}", flux.states)),
        (false, [error, ..]) => Err(format!("Flux passes it, and gen fails: {error}")),
        _ => Ok(()),
    }
}

fn report(output: Output) -> Result<Value, String> {
    serde_json::from_str(&output.stdout).map_err(|_| output.stderr)
}

fn findings(repository: &Repository<'_>) -> Result<Vec<Value>, String> {
    let report = report(repository.run(&format!("gen check {FLAGS} --format json")))?;
    Ok(report["findings"].as_array().unwrap().clone())
}

fn errors(findings: Vec<Value>) -> Vec<Value> {
    findings.into_iter().filter(|finding| finding["severity"] == "error").collect()
}

fn build(repository: &Repository<'_>) -> Vec<Value> {
    let objects = documents(&repository.run(&format!("gen build {FLAGS} --decrypt")).stdout);
    sorted(objects.iter().filter_map(|object| canonical(object, repository)))
}
