//! `gen check` and `gen diff` against a real API server, on generated objects. docs/validation.md has the method.

mod client;
mod generate;
mod updates;

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::client::{Answer, Client};
use self::generate::Generator;
use crate::support::*;

/// How often each object of the fixture is changed, for each seed.
const STEPS: usize = 30;

#[derive(Deserialize, Serialize)]
struct Case {
    /// The stored object, for an update.
    old: Option<Value>,
    object: Value,
    pointer: String,
    answer: Answer,
}

fn seeds() -> std::ops::Range<u64> {
    let number = |name: &str, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("GEN_TEST_FIRST_SEED", 0);
    first..first + number("GEN_TEST_SEEDS", 1)
}

fn named(object: &Value, name: &str) -> Value {
    serde_json::from_str(&object.to_string().replace("zz", name)).unwrap()
}

/// An object of the fixture, with a name and a namespace.
fn placed(client: &Client, start: &Value) -> Value {
    let mut object = start.clone();
    object["metadata"]["name"] = start["metadata"].get("name").cloned().unwrap_or(json!("zz"));
    if client.is_namespaced(start) {
        object["metadata"]["namespace"] = json!("default");
    }
    object
}

/// Walks from a valid object. A change that the server takes is tried as an update too, and is often kept.
fn walk(client: &Client, start: &Value, seed: u64) -> Vec<Case> {
    let (rng, mut cases) = (&mut Rng::with_seed(seed), Vec::new());
    let mut current = placed(client, start);
    assert_eq!(client.dry_run(&current).unwrap().complaint, "", "{current}");
    for step in 0..STEPS {
        let (changed, pointer) = Generator { rng, schemas: client.schemas(start) }.change(&current);
        let name = format!("n{seed}-{step}");
        let [old, object] = [&current, &changed].map(|object| named(object, &name));
        let Some(answer) = (old != object).then(|| client.dry_run(&object)).flatten() else { continue };
        if answer.complaint.is_empty() {
            if let Some(answer) = client.create(&old).then(|| client.dry_run(&object)).flatten() {
                cases.push(Case { old: Some(old), object: object.clone(), pointer: pointer.clone(), answer });
            }
            if rng.bool() {
                current = changed;
            }
        }
        cases.push(Case { old: None, object, pointer, answer });
    }
    cases
}

/// New objects, generated updates and chosen updates, each with the server's answer.
fn ask_server() -> [Vec<Case>; 3] {
    let files = [include_str!("../../fixtures/server/seeds.yaml"), include_str!("../../fixtures/server/rare.yaml")];
    let starts: Vec<Value> = files.into_iter().flat_map(documents).collect();
    let client = Client::start(&starts);
    let walks: Vec<_> = seeds().flat_map(|seed| starts.iter().zip(seed * 100..)).collect();
    let cases = walks.into_par_iter().flat_map_iter(|(start, seed)| walk(&client, start, seed));
    let (new, updates) = cases.partition(|case| case.old.is_none());
    [new, updates, updates::cases(&client, &starts)]
}

fn answers() -> [Vec<Case>; 3] {
    let Some(path) = std::env::var_os("GEN_TEST_ANSWERS") else { return ask_server() };
    if !std::fs::exists(&path).unwrap() {
        std::fs::write(&path, serde_json::to_vec(&ask_server()).unwrap()).unwrap();
    }
    serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap()
}

fn file(object: &Value) -> String {
    format!("app/{}.yaml", object["metadata"]["name"].as_str().unwrap())
}

fn repository<'a>(objects: impl Iterator<Item = &'a Value>) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write("gen.yaml", "version: 1\nkubernetes: '1.34'\n");
    objects.for_each(|object| sandbox.write(&file(object), object.to_string()));
    sandbox
}

fn report(sandbox: &Sandbox, command: &str, key: &str) -> Vec<Value> {
    let output = sandbox.run(&format!("gen {command} --format json"));
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    report[key].as_array().unwrap().clone()
}

/// What gen says of the objects that it refuses, and of those that it warns of, by file.
fn judged_as_new(cases: &[Case]) -> [BTreeMap<String, String>; 2] {
    let sandbox = repository(cases.iter().map(|case| &case.object));
    let is_error = |finding: &&Value, rule: &str| finding["rule"] == rule && finding["severity"] == "error";
    let entry = |error: &Value| (error["file"].as_str().unwrap().to_owned(), error["message"].to_string());
    let mut refused = BTreeMap::new();
    loop {
        // An object that kustomize itself refuses hides all others.
        let findings = report(&sandbox, "check", "findings");
        let unbuilt: Vec<_> = findings.iter().filter(|finding| is_error(finding, "build-failed")).map(entry).collect();
        refused.extend(findings.iter().filter(|finding| is_error(finding, "invalid-object")).map(entry));
        if unbuilt.is_empty() {
            let warnings = findings.iter().filter(|it| it["rule"] == "invalid-object" && it["severity"] == "warning");
            return [refused, warnings.map(entry).collect()];
        }
        refused.extend(unbuilt);
        refused.keys().filter(|file| sandbox.exists(file)).for_each(|file| sandbox.remove(file));
    }
}

fn refused_as_updates(cases: &[Case]) -> BTreeMap<String, String> {
    let sandbox = repository(cases.iter().flat_map(|case| &case.old));
    sandbox.git("init --quiet --initial-branch main");
    sandbox.commit_all();
    cases.iter().for_each(|case| sandbox.write(&file(&case.object), case.object.to_string()));
    let dangers = report(&sandbox, "diff --base HEAD", "dangers");
    let name = |danger: &Value| danger["subject"].as_str().unwrap().rsplit([' ', '/']).next().unwrap().to_owned();
    let refusals = dangers.iter().filter(|danger| danger["kind"] == "immutable");
    refusals.map(|danger| (format!("app/{}.yaml", name(danger)), danger["items"].to_string())).collect()
}

/// Prints each disagreement.
/// Returns the share of the refusals that gen caught, and the share of the other cases that are false alarms.
fn score(title: &str, cases: &[Case], ours: &BTreeMap<String, String>) -> (f64, f64) {
    let (mut missed, mut false_alarms) = (0, 0);
    for Case { old, object, pointer, answer: Answer { complaint, .. } } in cases {
        let (count, words) = match (complaint.is_empty(), ours.get(&file(object))) {
            (false, None) => (&mut missed, format!("missed: {complaint:.300}")),
            (true, Some(message)) => (&mut false_alarms, format!("false alarm: {message}")),
            _ => continue,
        };
        *count += 1;
        let [before, after] =
            [old.as_ref(), Some(object)].map(|side| json!(side.and_then(|side| side.pointer(pointer))));
        let change = if old.is_some() { format!("{before} -> {after}") } else { after.to_string() };
        println!("{title}, {} {pointer} = {change}, {}", object["kind"], words.replace('\n', " "));
    }
    let refused = cases.iter().filter(|case| !case.answer.complaint.is_empty()).count();
    let taken = cases.len() - refused;
    println!("{title}: caught {} of {refused}; {false_alarms} false alarms in {taken}", refused - missed);
    assert!(refused > 0 && taken > 0, "too few cases to tell");
    (1.0 - missed as f64 / refused as f64, false_alarms as f64 / taken as f64)
}

/// The share of the objects that the server takes with a warning, of which gen warns too.
fn score_warnings(cases: &[Case], ours: &BTreeMap<String, String>) -> f64 {
    let warned = cases.iter().filter(|case| case.answer.complaint.is_empty() && !case.answer.warnings.is_empty());
    let (shared, missed): (Vec<_>, Vec<_>) = warned.partition(|case| ours.contains_key(&file(&case.object)));
    missed.iter().for_each(|case| println!("warnings, {} missed: {:.300}", case.object["kind"], case.answer.warnings));
    println!("warnings: gave {} of {}", shared.len(), shared.len() + missed.len());
    shared.len() as f64 / (shared.len() + missed.len()) as f64
}

#[test]
#[ignore = "needs the peers"]
fn gen_refuses_what_the_server_refuses() {
    let [new, updates, chosen] = answers();
    let [refused, warned] = judged_as_new(&new);
    let (of_new, of_warnings) = (score("new", &new, &refused), score_warnings(&new, &warned));
    let of_updates = score("updates", &updates, &refused_as_updates(&updates));
    assert_eq!(score("chosen updates", &chosen, &refused_as_updates(&chosen)), (1.0, 0.0));
    assert!(of_new.0 >= 0.99 && of_new.1 <= 0.005, "new objects: {of_new:?}");
    assert!(of_updates.0 >= 0.95 && of_updates.1 <= 0.005, "updates: {of_updates:?}");
    assert!(of_warnings >= 0.9, "warnings: {of_warnings}");
}
