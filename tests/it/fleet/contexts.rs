//! Each cluster's kube context, and `--all`, on real API servers.

use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{as_bob, two_clusters};
use crate::api_server::ApiServer;
use crate::live::KUBECONFIG;
use crate::support::*;

/// Writes a kubeconfig with a context for each name, at a server or at another port. The first is the current one.
fn write_kubeconfig(sandbox: &Sandbox, contexts: &[(&str, &ApiServer, u16)]) {
    let mut merged = json!({"apiVersion": "v1", "kind": "Config", "current-context": contexts[0].0, "clusters": [], "users": [], "contexts": []});
    for (name, server, port) in contexts {
        let own: Value =
            serde_json::from_str(&server.kubeconfig(*port, "throwaway").replace("\"test\"", &format!("\"{name}\"")))
                .unwrap();
        for list in ["clusters", "users", "contexts"] {
            merged[list].as_array_mut().unwrap().push(own[list][0].clone());
        }
    }
    sandbox.write(KUBECONFIG, merged.to_string());
}

/// The cells of the table with which a report ends, by row.
fn table(stdout: &str) -> Vec<Vec<String>> {
    let rows = stdout.lines().skip_while(|line| !line.starts_with("CLUSTER ")).skip(1);
    rows.map(|row| row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(str::to_owned).collect())
        .collect()
}

#[track_caller]
fn results(output: &Output, status: i32) -> Vec<String> {
    assert_eq!(output.status, Some(status), "{}{}", output.stdout, output.stderr);
    table(&output.stdout).iter().map(|row| format!("{} {}", row[0], row[2])).collect()
}

#[test]
fn a_context_is_committed_for_everyone_or_kept_in_the_clone() {
    let sandbox = two_clusters();
    sandbox.run("gen cluster context prod 'arn:aws:eks:eu/prod #1'").ok();
    sandbox.run("gen cluster context staging shared").ok();
    let commits = sandbox.commits();
    sandbox.run("gen cluster context prod unused --mine --dry-run").ok();
    sandbox.run("gen cluster context staging own --mine").ok();
    let listed = |repo: &str| table(&sandbox.run(&format!("gen cluster list --repo {repo}")).ok());
    assert_eq!(
        listed("."),
        [
            ["prod", "clusters/prod", "arn:aws:eks:eu/prod #1", "gen.yaml"],
            ["staging", "clusters/staging", "own", "you"]
        ]
    );
    assert_eq!(
        (sandbox.commits(), sandbox.git("status --porcelain"), sandbox.findings()),
        (commits, String::new(), vec![])
    );
    assert_eq!(sandbox.git("config gen.staging.context"), "own");
    sandbox.git("clone . ../clone");
    assert_eq!(listed("../clone")[1][2], "shared");
    sandbox.run("gen cluster context staging --unset --mine").ok();
    sandbox.run("gen cluster context prod --unset").ok();
    assert_eq!(listed(".").iter().map(|row| row[2].clone()).collect::<Vec<_>>(), ["-", "shared"]);
    for (args, problem) in
        [("prdo a", "no cluster `prdo`"), ("prdo a --mine", "no cluster `prdo`"), ("prod 'a\nb'", "cannot be the name")]
    {
        sandbox.run(&format!("gen cluster context {args}")).refused(&[problem]);
    }
    for (command, problem) in [("status --all --cluster prod", "only one"), ("apply --all", "--keys-only")] {
        sandbox.run(&format!("gen {command}")).refused(&[problem]);
    }
    for command in ["key import --from-cluster", "node-keys migrate default/hub"] {
        sandbox.run(&format!("gen {command} --cluster staging")).refused(&["chosen yourself", "--context shared"]);
    }
}

#[test]
#[ignore = "needs the peers"]
fn all_clusters_end_in_one_table_and_a_silent_one_hides_no_other() {
    let (sandbox, servers) = (two_clusters(), [(); 2].map(|()| ApiServer::start(&peers(), &[]).unwrap()));
    // It takes connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let [prod, staging] = &servers;
    write_kubeconfig(
        &sandbox,
        &[("p", prod, prod.port), ("s", staging, staging.port), ("d", prod, silent.local_addr().unwrap().port())],
    );
    for (cluster, context) in [("prod", "p"), ("staging", "s")] {
        sandbox.run(&format!("gen cluster context {cluster} {context}")).ok();
        sandbox.run(&format!("gen apply --cluster {cluster} --context {context} --no-wait")).ok();
        let objects = sandbox.run(&format!("gen build --cluster {cluster} --decrypt")).ok();
        sandbox
            .feed(
                &format!("kubectl --context {context} apply --server-side --field-manager kustomize-controller -f -"),
                &objects,
            )
            .ok();
    }
    assert_eq!(results(&sandbox.run("gen drift --all"), 0), ["prod ok", "staging ok"]);
    let status = sandbox.run("gen status --all");
    assert_eq!(results(&status, 1), ["prod findings", "staging findings"]);
    assert!(status.stdout.contains("0 of 3 ready; see Deployment flux-system/source-controller"), "{}", status.stdout);
    assert!(sandbox.run("gen status --cluster staging").stdout.ends_with("in the cluster staging.\n"));
    // The kubeconfig of a CI job has other names, so its current context counts.
    sandbox.run(&format!("gen status --cluster staging --kubeconfig {KUBECONFIG}")).refused(&["syncs another path"]);

    sandbox.run("gen key rotate --cluster staging").ok();
    let drift = sandbox.run("gen drift --all");
    assert_eq!(results(&drift, 1), ["prod ok", "staging findings"]);
    assert!(drift.stdout.starts_with("The cluster staging\n") && drift.stdout.contains("Secret flux-system/sops-age"));
    let markdown = sandbox.run("gen drift --all --format markdown").stdout;
    assert!(markdown.ends_with("| `staging` | `s` | `findings` | `1 danger, 1 changed` |\n"), "{markdown}");
    assert!(sandbox.run("gen apply --keys-only --all --dry-run").ok().contains("Would send 1 of 1"));
    assert_eq!(results(&sandbox.run(&as_bob("gen apply --keys-only --all")), 0), ["prod skipped", "staging ok"]);
    // With one core too: the main thread only waits.
    assert_eq!(results(&sandbox.run("env RAYON_NUM_THREADS=1 gen drift --all"), 0), ["prod ok", "staging ok"]);
    assert_eq!(
        results(&sandbox.run("env XDG_CONFIG_HOME=../tmp gen apply --keys-only --all"), 2),
        ["prod skipped", "staging skipped"]
    );

    for cluster in ["down", "new"] {
        sandbox.run(&format!("gen bootstrap --cluster {cluster} --sops-type age")).ok();
    }
    sandbox.run("gen cluster context down d").ok();
    sandbox.run("gen key rotate --cluster prod").ok();
    let applied = sandbox.run("gen apply --keys-only --all --timeout 15s");
    assert_eq!(results(&applied, 2), ["down failed", "new failed", "prod ok", "staging ok"]);
    // The others have not waited for the first.
    assert!(
        applied.stderr.contains("down: failed (4 of 4 done)") && applied.stdout.contains("Sent 1 of 1"),
        "{}",
        applied.stderr
    );
    let report: Value =
        serde_json::from_str(&sandbox.run("gen status --all --format json --timeout 15s").stdout).unwrap();
    let [down, new, prod, _] = &report["clusters"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(
        down["error"].as_str().unwrap().contains("cannot reach")
            && new["error"].as_str().unwrap().contains("no context")
    );
    assert_eq!((&prod["context"], &prod["report"]["objects"][0]["kind"]), (&json!("p"), &json!("GitRepository")));
}

#[test]
#[ignore = "needs the peers"]
fn a_context_that_only_the_repository_names_leads_no_secret_to_another_server() {
    let sandbox = two_clusters();
    let rule =
        json!({"level": "Request", "verbs": ["create", "patch", "update"], "resources": [{"resources": ["secrets"]}]});
    sandbox.write(
        "../policy.json",
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}).to_string(),
    );
    let audit = [("policy-file", "../policy.json"), ("log-path", "../audit.log")]
        .map(|(flag, file)| format!("--audit-{flag}={}", sandbox.path(file).display()));
    let server = ApiServer::start(&peers(), &[&audit[0], &audit[1]]).unwrap();
    write_kubeconfig(&sandbox, &[("s", &server, server.port)]);
    let key = sandbox.run("gen key export --cluster prod").ok();
    let has_seen_key = || {
        let log = sandbox.read("../audit.log");
        log.contains(key.trim_end().lines().last().unwrap()) || log.contains(&BASE64_STANDARD.encode(&key))
    };
    let refused = |problem: &str| {
        for flags in ["--no-wait", "--keys-only", "--dry-run", "--retarget --allow-rollback --no-wait"] {
            sandbox.run(&format!("gen apply --cluster prod {flags}")).refused(&[problem, "only gen.yaml names"]);
        }
        assert_eq!(results(&sandbox.run("gen apply --keys-only --all"), 2)[0], "prod failed");
        let drift = sandbox.run("gen drift --cluster prod");
        sandbox.run("gen drift --all");
        assert!(!has_seen_key());
        drift
    };
    sandbox.run("gen cluster context prod s").ok();
    assert_eq!(refused("does not sync the cluster prod").status, Some(1));
    assert_eq!(sandbox.run("kubectl get secrets --all-namespaces --output name").ok(), "");

    // It is staging's server, and then one that names the path of prod too.
    sandbox.run("gen apply --cluster staging --context s --no-wait").ok();
    refused("does not sync the cluster prod");
    let patch = r#"--type merge --patch '{"spec": {"path": "./clusters/prod"}}'"#;
    sandbox.run(&format!("kubectl --namespace flux-system patch kustomization flux-system {patch}")).ok();
    let drift = refused("has no key of the cluster prod");
    assert!(drift.status == Some(1) && drift.stderr.contains("no key is used"), "{}", drift.stderr);

    sandbox.run("gen cluster context prod s --mine").ok();
    sandbox.run("gen apply --cluster prod --keys-only").ok();
    assert!(has_seen_key());
}
