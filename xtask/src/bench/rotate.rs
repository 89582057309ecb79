//! The key commands: a rotation of 1,000 secrets beside a loop of `sops rotate`, and their growth with the clusters.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Bench;
use super::measure::side_by_side;

const FILES: usize = 1000;
const LOOP: &str =
    "for file in bundles/prod/secrets/*/*.sops.yaml; do \"$0\" rotate --in-place \"$file\" || exit; done";

fn secret(number: usize) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: app-{number}, namespace: team-{}}}\n\
         stringData: {{username: app-{number}, password: '{number:040}'}}\n",
        number % 10
    )
}

pub(super) fn rotate(bench: &mut Bench) -> Result<()> {
    let home = tempfile::tempdir_in(&bench.scratch)?.keep();
    let ours = |args: &str| {
        let mut command = bench.command("gen", &home);
        command.args(args.split(' '));
        command
    };
    fs::write(home.join("secrets.yaml"), (0..FILES).map(secret).collect::<String>())?;
    for repo in ["ours", "theirs"] {
        // With a PGP key, sops would also run gpg for each file.
        crate::stdout(&mut ours(&format!("bootstrap --repo {repo} --cluster prod --sops-type age")))?;
        crate::stdout(&mut ours(&format!("secret import --repo {repo} secrets.yaml")))?;
    }
    let theirs = || {
        let mut command = Command::new("sh");
        command.args(["-c", LOOP]).arg(bench.peers.join("sops")).current_dir(home.join("theirs"));
        command.env_clear().env("HOME", &home).env("SOPS_DISABLE_VERSION_CHECK", "1");
        Ok(command)
    };
    let [figure, theirs] = side_by_side(3, [&|| Ok(ours("key rotate --repo ours")), &theirs])?;
    let report = crate::stdout(&mut ours("key verify --repo ours"))?;
    ensure!(report.contains(&format!("opens {FILES} of the {FILES} that Flux")), "the rotation lost files: {report}");
    println!("rotate, {FILES} files: gen {figure}; a loop of sops rotate {theirs}");
    bench.faster(figure, theirs, 30.0);
    Ok(())
}

pub(super) fn keys(bench: &mut Bench) -> Result<()> {
    let home = tempfile::tempdir_in(&bench.scratch)?.keep();
    let ours = |bench: &Bench, clusters: usize, args: &str| {
        let mut command = bench.command("gen", &home);
        command.args(args.split(' ')).args(["--repo", &clusters.to_string()]);
        command
    };
    let identity = crate::stdout(&mut bench.command("age-keygen", &home))?;
    let add = format!(
        "key add --name bob {}",
        identity.split_whitespace().find(|word| word.starts_with("age1")).unwrap_or("")
    );
    for clusters in [10, 80] {
        crate::stdout(&mut ours(bench, clusters, "bootstrap --cluster c0 --sops-type age --node-keys cosmos/hub=3"))?;
        let file = home.join(format!("{clusters}/gen.yaml"));
        let cluster = |number| format!("  c{number}:\n    nodeKeys: [{{name: hub, namespace: cosmos, replicas: 3}}]\n");
        fs::write(&file, fs::read_to_string(&file)? + &(1..clusters).map(cluster).collect::<String>())?;
        crate::stdout(&mut ours(bench, clusters, "render"))?;
    }
    // Each command is timed on the commit that the one before it has left.
    for args in [add.as_str(), "key verify", "key remove bob"] {
        let git = |clusters: usize, args: &str| {
            crate::stdout(
                Command::new("git")
                    .args(args.split(' '))
                    .env("HOME", &home)
                    .current_dir(home.join(clusters.to_string())),
            )
        };
        [10, 80].into_iter().try_for_each(|clusters| git(clusters, "tag --force start").map(drop))?;
        let from_start = |clusters: usize| git(clusters, "reset --hard start").map(|_| ours(bench, clusters, args));
        let [small, large] = side_by_side(3, [&|| from_start(10), &|| from_start(80)])?;
        println!("{}: 10 clusters {small}; 80 clusters {large}", args.split(" --").next().unwrap_or(args));
        let growth = large.seconds / small.seconds;
        bench.target(&format!("{growth:.1}x as long (target: at most 10x)"), growth <= 10.0);
    }
    Ok(())
}
