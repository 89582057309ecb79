//! The cases in `fixtures/kustomize.txt`, whose answers come from the real kustomize at each run.

use crate::support::*;

#[test]
#[ignore = "needs the peers"]
fn every_case_builds_or_fails_as_with_kustomize() {
    let cases: Vec<&str> = include_str!("../../fixtures/kustomize.txt").split("\n==== ").skip(1).collect();
    assert!(cases.len() > 20);
    let mut failures = String::new();
    for case in cases {
        let sandbox = Sandbox::new();
        let mut parts = case.split("\n== ");
        let title = parts.next().unwrap();
        for (path, text) in parts.map(|part| part.split_once('\n').unwrap_or((part, ""))) {
            sandbox.write(path, format!("{text}\n"));
        }
        let [theirs, ours] = ["kustomize", "gen"].map(|program| sandbox.run(&format!("{program} build .")));
        let expected = if title.starts_with("error") { (Some(1), Some(2)) } else { (Some(0), Some(0)) };
        if (theirs.status, ours.status) != expected || theirs.stdout != ours.stdout {
            let diff = similar::TextDiff::from_lines(&theirs.stdout, &ours.stdout);
            failures += &format!("==== {title}\n{}{}{}", theirs.stderr, ours.stderr, diff.unified_diff());
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
