//! `gen check` of HelmReleases beside a loop of `helm template`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Bench;
use super::measure::side_by_side;

const RELEASES: usize = 100;
const CHARTS: usize = 10;
const LOOP: &str =
    "cat releases | xargs -P 2 -L 1 \"$0\" template --namespace apps --kube-version 1.34.0 --include-crds --skip-tests";

/// The charts are those that `helm create` makes, and each release has values of its own.
fn write(bench: &Bench, root: &Path, releases: usize) -> Result<()> {
    ["charts", "clusters/prod", "values"].iter().try_for_each(|dir| fs::create_dir_all(root.join(dir)))?;
    for chart in 0..CHARTS {
        crate::stdout(bench.command("helm", root).args(["create", &format!("charts/chart-{chart}")]))?;
    }
    fs::write(root.join("clusters/prod/namespace.yaml"), "{apiVersion: v1, kind: Namespace, metadata: {name: apps}}")?;
    let mut lines = String::new();
    for number in 0..releases {
        let (name, chart) = (format!("app-{number}"), format!("charts/chart-{}", number % CHARTS));
        let values = json!({"replicaCount": number % 5 + 1, "image": {"tag": format!("1.{number}")}, "ingress": {"enabled": true}});
        let source = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
        let release = json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name, "namespace": "apps"},
            "spec": {"interval": "10m", "chart": {"spec": {"chart": chart, "sourceRef": source}}, "values": values},
        });
        fs::write(root.join(format!("clusters/prod/{name}.yaml")), serde_yaml::to_string(&release)?)?;
        fs::write(root.join(format!("values/{name}.json")), values.to_string())?;
        lines += &format!("{name} {chart} --values values/{name}.json\n");
    }
    Ok(fs::write(root.join("releases"), lines)?)
}

pub(super) fn helm(bench: &mut Bench) -> Result<()> {
    let (root, large) = (&bench.scratch.path().join("helm"), &bench.scratch.path().join("helm-large"));
    let ours = |root: &Path| {
        let mut command = bench.command("gen", root);
        command.args(["check", "--strict"]).env("GEN_CACHE_DIR", tempfile::tempdir_in(&bench.scratch)?.keep());
        Ok::<_, anyhow::Error>(command)
    };
    for (root, releases) in [(root, RELEASES), (large, 10 * RELEASES)] {
        write(bench, root, releases)?;
        let report = crate::stdout(&mut ours(root)?)?;
        let row = report.lines().find_map(|line| line.strip_prefix("Helm releases")).unwrap_or_default();
        let has_all = row.replace(',', "").split_whitespace().eq([releases.to_string().as_str(), "-"]);
        ensure!(has_all && report.contains(" 0 gaps."), "not all were rendered: {report}");
    }
    let theirs = || {
        let mut command = Command::new("sh");
        command.args(["-c", LOOP]).arg(bench.peers.join("helm")).env("HOME", root).current_dir(root);
        Ok(command)
    };
    let [few, theirs] = side_by_side(5, [&|| ours(root), &theirs])?;
    let [small, many] = side_by_side(9, [&|| ours(root), &|| ours(large)])?;
    println!("check, {RELEASES} releases, empty cache: {few}; helm template, two at a time, {theirs}");
    bench.faster(few, theirs, 30.0);
    println!("check, {} releases: {many}", 10 * RELEASES);
    let growth = many.seconds / small.seconds;
    bench.target(&format!("{growth:.1}x as long (target: at most 12x)"), growth <= 12.0);
    bench.memory(many, 500.0);
    Ok(())
}
