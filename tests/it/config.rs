//! Reading gen.yaml and gen.lock.

use crate::support::*;

#[test]
fn each_mistake_gets_its_line_and_a_remedy() {
    let sandbox = Sandbox::bootstrapped();
    let good = sandbox.read("gen.yaml");
    let cases = [
        ("    namespaces:", "    namespacs:", 12, "did you mean `namespaces`?"),
        ("replicas: 3", "replicas: canary", 17, "whole number"),
        ("replicas: 3", "replicas: '3'", 17, "remove the quotes"),
        ("version: v2.8.8", "networkPolicy: \"true\"", 11, "remove the quotes"),
        ("version: 1", "version: canary", 2, "write `version: 1`"),
        ("replicas: 3", "replicas: 1001", 17, "limit"),
        ("replicas: 3", "replicas: 3\n        replicas: 4", 18, "duplicate key"),
        ("        replicas: 3\n", "", 15, "`replicas` is missing"),
        ("- cosmos", "- Cosmos", 13, "lower-case"),
        ("version: 1", "version: 2\nnew: key", 2, "upgrade gen"),
        ("version: v2.8.8", "version: v2.9.0", 11, "vendored"),
        ("version: v2.8.8", "logLevel: debgu", 11, "did you mean `debug`?"),
        ("version: v2.8.8", "interval: 5", 11, "1m30s"),
        ("version: v2.8.8", "components: [helm-controller]", 11, "source-controller"),
        ("    flux:", "\tflux:", 10, "not tabs"),
        ("    flux:", "    operators: [admn]\n    flux:", 10, "did you mean `admin`?"),
        ("    flux:", "    sops: {paths: [bootstrap/prod]}\n    flux:", 10, "overlaps `bootstrap`"),
        ("  prod:", "  inner: {path: clusters/prod/inner}\n  prod:", 9, "overlaps"),
        ("url: https://", "url: https://canary@", 4, "credentials"),
        ("admin: age1", "admin: AGE-SECRET-KEY-1canary", 7, "private key"),
        ("git:", "<<<<<<< HEAD\ngit:", 3, "merge conflict"),
    ];
    for (old, new, line, expected) in cases {
        sandbox.write("gen.yaml", &good);
        sandbox.edit("gen.yaml", old, new);
        for command in ["gen render", "gen check"] {
            let message = sandbox.run(command).refused(&[expected]);
            let place = message.split(':').nth(2).and_then(|number| number.parse::<usize>().ok());
            assert!(message.starts_with("error: gen.yaml:") && !message.contains("canary"), "{message}");
            assert!(place == Some(line) || (expected == "merge conflict" && place == Some(line + 1)), "{message}");
        }
        assert_eq!(sandbox.git("status --short"), " M gen.yaml");
    }
}

#[test]
fn gen_yaml_reads_and_is_edited_the_same_however_it_is_saved() {
    let sandbox = Sandbox::bootstrapped();
    let text = sandbox.read("gen.yaml");
    let quoted = text.replacen("version: 1", "version: \"1\"", 1);
    let framed = [format!("---\n{text}...\n"), format!("---\n---\n{text}---\n"), quoted].map(String::into_bytes);
    for bytes in encodings(&text).into_iter().chain(framed) {
        sandbox.write("gen.yaml", bytes);
        assert_eq!(sandbox.findings(), []);
        sandbox.run("gen bootstrap --node-keys cosmos/hub=2 --no-commit").ok();
        assert!(sandbox.read("gen.yaml").contains("replicas: 2"));
        sandbox.git("restore .");
    }
}

#[test]
fn a_lock_cannot_point_outside_the_repository() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.edit("gen.lock", "cosmos/hub-2", "../../../x");
    sandbox.run("gen check").refused(&["gen.lock:4", "git checkout"]);
}

#[test]
fn the_schema_knows_the_keys_and_allows_no_others() {
    let schema: serde_json::Value = serde_json::from_str(&Sandbox::new().run("gen schema").ok()).unwrap();
    assert_eq!(schema.get("required"), None);
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(schema["$defs"]["Flux"]["properties"]["clusterDomain"]["default"], "cluster.local");
    assert_eq!(schema["$defs"]["Cluster"]["additionalProperties"], false);
}
