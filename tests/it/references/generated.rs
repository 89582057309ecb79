//! Breaks one reference at a time in a repository, and counts how many `gen check --strict --base` catches.
//!
//! The test finds references by their form in what `gen build` prints, and shares no table with gen. `GEN_TEST_REPOSITORIES`
//! names other repositories than its own, as `FOLDER=CLUSTER` with spaces between, and `GEN_TEST_PROGRAM` another build of gen.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::support::*;

/// The object and the field that hold it, and the kind, the namespace and the name of its target.
type Reference = [String; 5];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// The kind that a field names, by its key and that of its parent.
fn named_kind<'v>(parent: &str, key: &str, holder: &'v Value, object: &'v Value) -> Option<&'v str> {
    Some(match (parent, key) {
        ("metadata" | "target" | "select" | "source", _) => return None,
        (_, "name") if holder["kind"].is_string() => text(&holder["kind"]),
        ("dependsOn", "name") => text(&object["kind"]),
        ("secretRef" | "secretKeyRef" | "certSecretRef" | "imagePullSecrets" | "certificateRefs", "name") => "Secret",
        ("secret" | "tls", "secretName") => "Secret",
        ("configMapRef" | "configMapKeyRef" | "configMap", "name") => "ConfigMap",
        ("service" | "backendRefs", "name") => "Service",
        ("parentRefs", "name") => "Gateway",
        ("providerRef", "name") => "Provider",
        ("imageRepositoryRef", "name") => "ImageRepository",
        (_, "claimName") => "PersistentVolumeClaim",
        (_, "serviceAccountName") => "ServiceAccount",
        (_, "storageClassName") => "StorageClass",
        (_, "gatewayClassName") => "GatewayClass",
        (_, "ingressClassName") => "IngressClass",
        _ => return None,
    })
}

fn gather(object: &Value, node: &Value, parent: &str, found: &mut BTreeSet<Reference>) {
    node.as_array().into_iter().flatten().for_each(|item| gather(object, item, parent, found));
    // The values of a chart mean only what its templates make of them, and so do the templates of a ResourceSet.
    let is_opaque = |key: &str| {
        ["values", "resources", "versions"].contains(&key) && parent == "spec" && object["kind"] != "Receiver"
    };
    for (key, value) in node.as_object().into_iter().flatten().filter(|(key, _)| !is_opaque(key)) {
        if let Some(kind) =
            named_kind(parent, key, node, object).filter(|_| value.is_string() && node["optional"] != true)
        {
            let (own, user) = (&object["metadata"]["namespace"], &object["metadata"]["name"]);
            let user = format!("{} {own} {user} {parent}", object["kind"]);
            found
                .insert([&user, key, kind, text(node.get("namespace").unwrap_or(own)), text(value)].map(str::to_owned));
        }
        gather(object, value, key, found);
    }
}

/// Those whose target is in the build, and the others.
fn references(built: &str) -> (BTreeSet<Reference>, BTreeSet<Reference>) {
    let (objects, mut all) = (documents(built), BTreeSet::new());
    objects.iter().for_each(|object| gather(object, object, "", &mut all));
    fn id(object: &Value) -> [&str; 3] {
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let is_global = kind.ends_with("Class") || (kind.starts_with("Cluster") && kind != "Cluster");
        [kind, if is_global { "" } else { text(&metadata["namespace"]) }, text(&metadata["name"])]
    }
    let present: BTreeSet<[&str; 3]> = objects.iter().map(id).collect();
    all.into_iter().partition(|[_, _, kind, namespace, name]| {
        [namespace.as_str(), ""].iter().any(|namespace| present.contains(&[kind.as_str(), namespace, name.as_str()]))
    })
}

/// A slip of the pen, an added word, or another name altogether.
fn changed(name: &str, random: &mut fastrand::Rng) -> String {
    match random.u8(..3) {
        0 => format!("{}x{}", &name[..1], &name[1..]),
        1 => format!("{name}-old"),
        _ => "something-else".to_owned(),
    }
}

/// Returns the edits that were missed.
fn break_references(sandbox: &Sandbox, cluster: &str, count: usize, seed: u64) -> Vec<String> {
    let program = std::env::var("GEN_TEST_PROGRAM").unwrap_or("gen".to_owned());
    let build = || sandbox.run(&format!("{program} build --cluster {cluster}"));
    let (whole, broken) = references(&build().stdout);
    let wanted: BTreeSet<[&str; 2]> = whole.iter().map(|[_, key, _, _, name]| [key.as_str(), name]).collect();
    let field = Regex::new(r#"(?m)^[ -]*(\w+): "?([a-z0-9.-]+)"?$"#).unwrap();
    let mut places = Vec::new();
    for file in sandbox.git("ls-files *.yaml").lines() {
        let text = std::fs::read_to_string(sandbox.path(file)).unwrap_or_default();
        let fitting = field.captures_iter(&text).filter(|found| wanted.contains(&[&found[1], &found[2]]));
        places.extend(fitting.map(|found| (file.to_owned(), found.get(2).unwrap().range())));
    }
    let (mut random, mut missed, mut made) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
    for _ in 0..count * 100 {
        let (file, range) = &places[random.usize(..places.len())];
        let original = sandbox.read(file);
        let name = changed(&original[range.clone()], &mut random);
        sandbox.write(file, [&original[..range.start], &name, &original[range.end..]].concat());
        // The line may be the name of the target as well as a reference to it.
        let (_, now_broken) = references(&build().stdout);
        let was_whole =
            |now: &&Reference| whole.contains(*now) || (now[4] == name && whole.iter().any(|old| old[..4] == now[..4]));
        if let Some(reference) = now_broken.difference(&broken).find(was_whole) {
            let status = sandbox.run(&format!("{program} check --strict --base HEAD --cluster {cluster}")).status;
            missed.extend((status != Some(1)).then(|| format!("{file}: {name}: {reference:?}")));
            made += 1;
        }
        sandbox.write(file, original);
        if made == count {
            return missed;
        }
    }
    panic!("only {made} edits broke a reference");
}

#[test]
fn nineteen_in_twenty_broken_references_are_caught() {
    let (count, missed) = match std::env::var("GEN_TEST_REPOSITORIES") {
        Err(_) => (20, break_references(&super::shop(super::REMOTE_CHART), "prod", 20, 1)),
        Ok(listed) => {
            let each = 300usize.div_ceil(listed.split(' ').count());
            let of_one = |(entry, seed): (&str, u64)| {
                let ((folder, cluster), sandbox) = (entry.split_once('=').unwrap(), Sandbox::new());
                sandbox.git(&format!("clone --quiet --shared {folder} ."));
                sandbox.git(&format!(
                    "remote set-url origin {}",
                    sandbox.git(&format!("-C {folder} remote get-url origin"))
                ));
                break_references(&sandbox, cluster, each, seed)
            };
            (each * listed.split(' ').count(), listed.split(' ').zip(1..).flat_map(of_one).collect())
        }
    };
    println!("{} of {count} were missed: {missed:#?}", missed.len());
    assert!(missed.len() * 20 <= count);
}
