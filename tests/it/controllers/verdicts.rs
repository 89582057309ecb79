//! Gives each case of `fixtures/flux` to the controllers, and compares what they do with the recorded verdict.
//! All cases share one cluster, each in namespaces of its own.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::cluster::{Cluster, Outcome};
use super::fleet::Fleet;
use crate::agreement::{self, Case, Repository, Step, Verdict, World, canonical, name};
use crate::support::*;

/// How many cases are under way at once.
const THREADS: usize = 12;

#[test]
#[ignore = "needs Flux's controllers"]
fn flux_does_what_is_recorded() {
    let fleet = Fleet::over_https();
    fleet.bootstrap("--sops-type age");
    fleet.push();
    fleet.run("gen apply").ok();
    let namespace = fleet.cluster.api.get("/api/v1/namespaces/flux-system").unwrap();
    let version = namespace["metadata"]["labels"]["app.kubernetes.io/version"].as_str().unwrap();
    let minor = version.trim_start_matches('v').rsplit_once('.').unwrap().0;
    let (world, records) = (World::new(), std::env::var_os("GEN_TEST_RECORD").is_some());
    agreement::for_each_case(THREADS, |number, case| {
        let (verdict, messages) = judge(&fleet.cluster, &world, case, &format!("z{number:03}"));
        match case.verdict(minor) {
            Some(recorded) if recorded == verdict => Ok(()),
            _ if records => {
                println!("Recorded {}\n{messages}", case.name);
                case.record(minor, &verdict);
                Ok(())
            }
            recorded => Err(agreement::contrast(("recorded", &recorded), ("Flux", &Some(verdict))) + &messages),
        }
    });
}

/// Also returns the controllers' words for each failure.
fn judge(cluster: &Cluster, world: &World, case: &Case, namespace: &str) -> (Verdict, String) {
    let repository = Repository::new(world, case, namespace);
    let mut messages = String::new();
    let mut states = |outcomes: BTreeMap<String, Outcome>| -> BTreeMap<String, String> {
        let mut states = BTreeMap::new();
        for (name, Outcome { state, message }) in outcomes {
            if !Step::is_success(&state) {
                messages += &format!("  {name}: {message}\n");
            }
            states.insert(repository.neutral(&name), state);
        }
        states
    };
    let neutral = |objects: Vec<&Value>| {
        agreement::sorted(objects.into_iter().filter_map(|object| canonical(object, &repository)))
    };
    let uids = |applied: &BTreeMap<String, Value>| -> Vec<Option<Value>> {
        let stays =
            |path: &str| cluster.api.get(path).ok().filter(|live| live["metadata"]["deletionTimestamp"].is_null());
        // What is in a Namespace goes some seconds after that.
        let has_home = |live: &Value| {
            live["metadata"]["namespace"]
                .as_str()
                .is_none_or(|name| stays(&format!("/api/v1/namespaces/{name}")).is_some())
        };
        let live = |path: &String| stays(path).filter(has_home);
        applied.keys().map(|path| live(path).map(|live| live["metadata"]["uid"].clone())).collect()
    };

    repository.commit(0);
    install(cluster, &repository, world, namespace);
    let (first_states, first) = (states(cluster.settle(namespace)), cluster.applied(namespace));
    // What is wrongly applied may be ciphertext, which differs from run to run.
    let applied = neutral(first.values().filter(|_| case.stricter_rule().is_none()).collect());
    let new_cluster = Step { states: first_states, applied, ..Step::default() };
    let next_commit = case.has_second_commit().then(|| {
        let before = uids(&first);
        repository.commit(1);
        let mut step = Step { states: states(cluster.settle(namespace)), ..Step::default() };
        let second = cluster.applied(namespace);
        step.applied = neutral(second.values().collect());
        step.applied.retain(|object| !new_cluster.applied.contains(object));
        for (object, uids) in first.values().zip(before.into_iter().zip(uids(&first))) {
            match uids {
                (Some(_), None) => step.deleted.insert(repository.neutral(&name(object))),
                (Some(old), Some(new)) if old != new => step.replaced.insert(repository.neutral(&name(object))),
                _ => false,
            };
        }
        step
    });
    (Verdict { new_cluster, next_commit }, messages)
}

/// What a new cluster gets by hand: its namespace, its Secrets, and the sync objects.
fn install(cluster: &Cluster, repository: &Repository<'_>, world: &World, namespace: &str) {
    let create = |path: String, object: &Value| cluster.api.create(&path, object).unwrap();
    create("/api/v1/namespaces".to_owned(), &json!({"metadata": {"name": namespace}}));
    let mut kubeconfig: Value = serde_json::from_str(&cluster.kubeconfig()).unwrap();
    let server = kubeconfig["clusters"][0]["cluster"].as_object_mut().unwrap();
    let authority = std::fs::read(server.remove("certificate-authority").unwrap().as_str().unwrap()).unwrap();
    server.insert("certificate-authority-data".to_owned(), BASE64_STANDARD.encode(authority).into());
    for (name, data) in
        [("sops-age", json!({"age.agekey": world.identity})), ("kubeconfig", json!({"value": kubeconfig.to_string()}))]
    {
        create(
            format!("/api/v1/namespaces/{namespace}/secrets"),
            &json!({"metadata": {"name": name}, "stringData": data}),
        );
    }
    for (object, plural) in documents(&repository.read(SYNC)).iter().zip(["gitrepositories", "kustomizations"]) {
        let api_version = object["apiVersion"].as_str().unwrap();
        create(
            format!("/apis/{api_version}/namespaces/{namespace}/{plural}?fieldManager=kustomize-controller"),
            object,
        );
    }
}
