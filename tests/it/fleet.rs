//! Several clusters in one repository: adding and retiring one, its git credential, and whose it is.

mod conflicts;
mod contexts;

use serde_json::{Value, json};

use crate::ci::FROM_GIT;
use crate::support::*;
use crate::workload;

pub(crate) const BOB_KEY: &str = "../bob.key";
const DRIFT: &str = ".github/workflows/gen-drift.yml";

/// The clusters `prod` and `staging`. The user is an operator of both, and bob of `staging` alone.
pub(crate) fn two_clusters() -> Sandbox {
    let sandbox = Sandbox::new();
    for cluster in ["prod", "staging"] {
        sandbox.run(&format!("gen bootstrap --repo . --cluster {cluster} --url {URL} --sops-type age")).ok();
    }
    let bob = age_key(&sandbox, BOB_KEY);
    sandbox.run(&format!("gen key add {bob} --name bob --cluster staging")).ok();
    sandbox
}

fn as_bob(command: &str) -> String {
    format!("env XDG_CONFIG_HOME=../tmp SOPS_AGE_KEY_FILE={BOB_KEY} {command}")
}

#[test]
#[ignore = "needs the peers"]
fn a_retired_cluster_leaves_no_file_and_its_keys_open_nothing_that_stays() {
    let sandbox = two_clusters();
    for _ in 0..2 {
        sandbox.edit("gen.yaml", "      type: age\n    ", "      paths: [shared]\n      type: age # shared\n    ");
    }
    sandbox.run("gen render").ok();
    sandbox.run("gen bootstrap --cluster staging --node-keys default/hub=2").ok();
    sandbox.feed("gen secret set shared/pull.sops.yaml token --name default/pull", "shared").ok();
    sandbox.feed("gen secret set default/db password --cluster staging", "own").ok();
    sandbox.feed("gen key git-credential --cluster staging", "token").ok();
    sandbox.run("gen key rotate --cluster staging").ok();
    let decrypts = "decryption: {provider: sops, secretRef: {name: sops-age}}";
    sandbox.write("clusters/prod/shared.yaml", kustomization("shared", "shared", decrypts));
    sandbox.write("apps/staging/a.yaml", config_map("a", "a: b"));
    sandbox.write("clusters/staging/app.yaml", kustomization("app", "apps/staging", ""));
    sandbox.commit_all();
    sandbox.run(&format!("gen ci init github --drift {FROM_GIT}")).ok();
    sandbox.write("../staging.key", sandbox.run("gen key export --cluster staging --all").ok());
    let opens = |key: &str| {
        sandbox.run(&format!("env HOME=../tmp SOPS_AGE_KEY_FILE={key} sops decrypt shared/pull.sops.yaml")).status
            == Some(0)
    };
    assert!(opens("../staging.key") && opens(BOB_KEY));

    let (before, commits) = (sandbox.snapshot(""), sandbox.commits());
    for answer in ["", "no\n"] {
        let asked = ["2 node keys", "off 1 other file", "Retire the cluster staging?", "not confirmed"];
        sandbox.feed("gen cluster remove staging --branch retire", answer).refused(&asked);
    }
    assert!(
        sandbox
            .run("gen cluster remove staging --dry-run")
            .ok()
            .contains("delete  bootstrap/staging/sops-age.sops.yaml")
    );
    assert!(sandbox.snapshot("") == before && sandbox.git("branch --format %(refname:short)") == "main");

    let retired = sandbox.feed("gen cluster remove staging --branch retire", "yes\n");
    for part in ["apps/staging", "bob is an operator of no cluster", "replace the values in: shared/pull.sops.yaml"] {
        assert!(retired.stderr.contains(part), "{}", retired.stderr);
    }
    assert!(retired.ok().contains("Revoke its token"));
    let mentions = sandbox
        .snapshot("")
        .into_iter()
        .filter(|(file, bytes)| (file.clone() + &String::from_utf8_lossy(bytes)).contains("staging"));
    assert_eq!(mentions.map(|(file, _)| file).collect::<Vec<_>>(), ["apps/staging/a.yaml"]);
    assert!(!opens("../staging.key") && !opens(BOB_KEY) && opens(KEY_FILE));
    assert_eq!(
        (sandbox.commits(), sandbox.git("status --porcelain"), sandbox.findings()),
        (commits + 1, String::new(), vec![finding("unlisted-file", "apps/staging/a.yaml")])
    );
    assert_eq!(sandbox.run("gen render").ok(), "Nothing to change.\n");
    sandbox.run("gen key verify").ok();
}

#[test]
fn retiring_deletes_nothing_that_git_could_not_bring_back_or_that_another_cluster_needs() {
    let sandbox = two_clusters();
    let remove = || sandbox.run("gen cluster remove staging --yes");
    sandbox.run("gen cluster remove stagin --yes").refused(&["no cluster `stagin`"]);
    sandbox.run("gen cluster remove staging --cluster prod --yes").refused(&["another cluster"]);
    sandbox.write("clusters/staging/base/a.yaml", config_map("a", "a: b"));
    remove().refused(&["clusters/staging/base/a.yaml", "not committed"]);
    sandbox.write(APP, kustomization("app", "clusters/staging/base", ""));
    sandbox.commit_all();
    remove().refused(&["new error", APP]);
    sandbox.remove(APP);
    std::os::unix::fs::symlink("base/a.yaml", sandbox.path("clusters/staging/link")).unwrap();
    sandbox.commit_all();
    remove().refused(&["clusters/staging/link", "prune everything"]);
    sandbox.remove("clusters/staging/link");
    sandbox.write(".gitignore", "*.local\n");
    sandbox.commit_all();
    ["bootstrap/staging/a.local", "clusters/staging/a.local"].iter().for_each(|file| sandbox.write(file, "mine"));
    remove().refused(&["bootstrap/staging/a.local", "git ignores"]);
    sandbox.remove("bootstrap/staging/a.local");
    sandbox.remove(KEY_FILE);
    remove().ok();
    assert_eq!(sandbox.snapshot("clusters/staging").into_keys().collect::<Vec<_>>(), ["a.local"]);
}

#[test]
fn the_last_cluster_can_be_retired_with_its_public_key_but_not_unasked_with_a_workload() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run("gen cluster remove prod --yes").ok();
    assert_eq!(sandbox.git("ls-files"), ".sops.yaml\ngen.lock\ngen.yaml");
    sandbox.run("gen bootstrap --cluster next").ok();
    assert_eq!(sandbox.findings(), []);

    let sandbox = workload::rendered(&[]);
    sandbox.run("gen cluster remove prod --yes").refused(&["the workload edge", "--force"]);
    sandbox.run("gen cluster remove prod --yes --force").ok();
}

#[test]
#[ignore = "needs the peers"]
fn a_new_token_keeps_the_rest_of_the_credential_and_a_typo_makes_no_cluster() {
    let sandbox = two_clusters();
    let stored =
        || documents(&sandbox.run("sops decrypt bootstrap/prod/git-auth.sops.yaml").ok())[0]["stringData"].clone();
    let replace = |flags: &str, token: &str| sandbox.feed(&format!("gen key git-credential {flags}"), token);
    let commits = sandbox.commits();
    for (flags, token, problem) in [
        ("--cluster prdo", "canary", "no cluster `prdo`"),
        ("", "canary", "several clusters"),
        ("--cluster prod canary", "", "never taken from an argument"),
        ("--cluster prod", "\n", "not empty"),
        ("--cluster prod", "canary\nmore", "one line"),
        ("--cluster prod --deploy-key", "", "no deploy key"),
    ] {
        assert!(!replace(flags, token).refused(&[problem]).contains("canary"));
    }
    assert_eq!(sandbox.commits(), commits);
    assert!(replace("--cluster prod", "one\n").ok().contains("gen apply --cluster prod"));
    assert_eq!(stored(), json!({"username": "git", "password": "one"}));
    assert_eq!(sandbox.yaml(SYNC)["spec"]["secretRef"]["name"], "flux-system");

    let import = |data: &str| {
        sandbox
            .feed("gen key import --cluster prod -", &manifest("v1", "Secret", "a", &format!("stringData: {data}")))
            .ok()
    };
    import("{username: bot, password: one, ca.crt: pem}");
    assert!(replace("--cluster prod --branch token", "two").ok().contains("gen apply --keys-only --cluster prod"));
    assert_eq!(stored(), json!({"username": "bot", "password": "two", "ca.crt": "pem"}));
    assert_eq!(replace("--cluster prod", "two").ok(), "Nothing to change.\n");
    import("{bearerToken: one}");
    replace("--cluster prod", "three").ok();
    assert_eq!((stored(), sandbox.findings()), (json!({"bearerToken": "three"}), vec![]));
    sandbox.feed(&as_bob("gen key git-credential --cluster prod"), "x").refused(&["no key here opens"]);

    sandbox.edit("gen.yaml", "git.example.com", "other.example.com");
    sandbox.commit_all();
    replace("--cluster prod", "four").refused(&["git.example.com", "other.example.com"]);
}

#[test]
fn over_ssh_the_git_credential_is_a_deploy_key() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "../hosts",
        "git.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n",
    );
    sandbox
        .run("gen bootstrap --repo . --cluster prod --url ssh://git@git.example.com/a.git --known-hosts ../hosts")
        .ok();
    let key = || sandbox.yaml("gen.lock")["clusters"]["prod"]["git"]["deployKey"].as_str().unwrap().to_owned();
    let old = key();
    sandbox.feed("gen key git-credential", "token").refused(&["--deploy-key"]);
    let printed = sandbox.run("gen key git-credential --deploy-key").ok();
    assert!(key() != old && printed.contains(&key()));
    assert!(
        sandbox
            .run("gen cluster remove prod --dry-run")
            .ok()
            .contains(&format!("from the git server:\n       {}", key()))
    );
}

#[test]
fn a_new_cluster_joins_the_drift_job_and_check_tells_of_one_that_has_not() {
    for (service, file, list) in [
        ("github", DRIFT, "/jobs/drift/strategy/matrix/cluster"),
        ("gitlab", ".gitlab-ci.yml", "/gen-drift/parallel/matrix/0/CLUSTER"),
    ] {
        let sandbox = Sandbox::bootstrapped();
        let init = format!("gen ci init {service} --drift {FROM_GIT}");
        let listed = || sandbox.yaml(file).pointer(list).unwrap().clone();
        sandbox.run(&init).ok();
        for name in ["dev", "123", "staging"] {
            assert!(sandbox.run(&format!("gen bootstrap --cluster {name}")).stderr.contains(&format!("drift-{name}")));
        }
        sandbox.run("gen cluster remove dev --yes").ok();
        assert_eq!((listed(), sandbox.findings()), (json!(["123", "prod", "staging"]), vec![]));
        // The file is as `gen ci init` would have written it.
        assert_eq!(sandbox.run(&init).ok(), "Nothing to change.\n");

        sandbox.edit("gen.yaml", "clusters:\n", "clusters:\n  by-hand: {}\n");
        sandbox.run("gen render").ok();
        sandbox.expect_verdicts("", &["warning: the drift job does not look at by-hand\n"]);
        assert!(sandbox.run("gen bootstrap --cluster next").stderr.contains("does not look at the new cluster"));
        assert_eq!(
            (listed(), sandbox.findings()),
            (json!(["123", "prod", "staging"]), vec![finding("unwatched-cluster", file)])
        );
    }
}

#[test]
fn each_new_change_is_previewed_and_then_proposed_as_one_commit() {
    let mut sandbox = two_clusters();
    sandbox.stand_in(
        "gh",
        "case \"$2\" in create) cat >\"$HOME/body\"; echo https://example.com/pull/1;; list) echo '[]';; esac",
    );
    sandbox.git("init --bare --initial-branch main ../remote.git");
    sandbox.git(&format!("config --global url.{}.insteadOf {URL}", sandbox.path("../remote.git").display()));
    sandbox.git(&format!("remote add origin {URL}"));
    sandbox.run("gen secret create generic default/db --generate a --cluster prod --push").ok();
    let cases = [
        ("secret create basic-auth default/admin --username u --cluster prod --cluster staging", "default/admin"),
        ("secret copy default/db --from prod --to staging", "default/db"),
        ("key git-credential --cluster prod", "secretRef"),
        ("cluster context prod admin", "no changes"),
        ("cluster remove staging --yes", "cluster staging"),
    ];
    for (number, (command, described)) in cases.into_iter().enumerate() {
        sandbox.git("switch main");
        let (command, before) =
            (format!("gen {command} --branch b{number} --pr"), (sandbox.snapshot(""), sandbox.commits()));
        assert!(sandbox.feed(&format!("{command} --dry-run"), "canary").ok().contains("open a pull request into main"));
        assert!((sandbox.snapshot(""), sandbox.commits()) == before);
        sandbox.feed(&command, "canary").ok();
        assert_eq!(sandbox.git(&format!("-C ../remote.git rev-list --count main..b{number}")), "1");
        let body = sandbox.read("../home/body");
        assert!(body.contains(described) && !body.contains("canary"), "{command}: {body}");
    }
}

#[test]
fn verify_skips_the_clusters_of_others_unless_all_are_or_one_is_named() {
    let sandbox = two_clusters();
    let printed = sandbox.run(&as_bob("gen key verify")).ok();
    assert!(printed.starts_with("prod: skipped.") && printed.contains("\nstaging: passed."), "{printed}");
    let report: Value = serde_json::from_str(&sandbox.run(&as_bob("gen key verify --format json")).ok()).unwrap();
    assert_eq!([0, 1].map(|position| report["clusters"][position]["skipped"] == true), [true, false]);
    assert_eq!(sandbox.run(&as_bob("gen key verify --cluster prod")).status, Some(1));
    sandbox.edit("bootstrap/staging/sops-age.sops.yaml", "namespace: flux-system", "namespace: other");
    assert_eq!(sandbox.run(&as_bob("gen key verify")).status, Some(1));
    sandbox.remove(KEY_FILE);
    let lost = sandbox.run("gen key verify");
    assert_eq!((lost.status, lost.stdout.matches("FAILED").count()), (Some(1), 2));
}

#[test]
fn a_new_cluster_that_its_maker_cannot_open_says_so() {
    let sandbox = two_clusters();
    let warning = "no key of yours opens the new cluster";
    for flags in ["--dry-run", ""] {
        let said = sandbox.run(&as_bob(&format!("gen bootstrap --cluster dev {flags}"))).stderr;
        assert!(said.contains(warning) && said.contains("Its operators are: admin."), "{said}");
    }
    sandbox.edit("gen.yaml", "clusters:\n", "clusters:\n  bobs: {operators: [bob]}\n");
    assert!(sandbox.run("gen render").stderr.contains(&format!("{warning} bobs")));
    for said in
        [sandbox.run("gen bootstrap --cluster bobs").stderr, Sandbox::new().run("gen bootstrap --repo .").stderr]
    {
        assert!(!said.contains(warning), "{said}");
    }
    assert!(!two_clusters().run("gen bootstrap --cluster dev").stderr.contains(warning));
}

#[test]
fn a_pool_is_removed_once_flux_has_seen_it_empty() {
    let sandbox = workload::rendered(&[("          general:", "          gpu: {min: 0, max: 2}\n          general:")]);
    let remove = "gen workload remove-pool edge gpu";
    sandbox.run("gen workload remove-pool edge absent").refused(&["no pool `absent`"]);
    sandbox.run(remove).refused(&["--replicas 0"]);
    sandbox.run("gen workload scale edge gpu --replicas 0 --branch drop-gpu").ok();
    sandbox.run(remove).refused(&["on the branch main", "still has machines"]);
    sandbox.git("branch --force main drop-gpu");
    sandbox.run(remove).ok();
    assert!(!sandbox.read(workload::OBJECTS).contains("gpu") && !sandbox.read("gen.yaml").contains("gpu"));
    assert_eq!(
        (sandbox.git("log --format=%s main.."), sandbox.findings()),
        ("Remove the pool gpu from the workload edge".into(), vec![])
    );
}
