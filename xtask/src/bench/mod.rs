//! Times the release binary beside its peers, in turns, and holds the ratios against their targets.

mod fleet;
mod helm;
mod measure;
mod review;
mod rotate;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::measure::{Figure, side_by_side};

type Benchmark = fn(&mut Bench) -> Result<()>;

const BENCHMARKS: [(&str, Benchmark); 9] = [
    ("bootstrap", bootstrap),
    ("build", build),
    ("check", check),
    ("diff", review::diff),
    ("drift", review::drift),
    ("helm", helm::helm),
    ("keys", rotate::keys),
    ("rotate", rotate::rotate),
    ("start", start),
];

struct Bench {
    peers: PathBuf,
    scratch: tempfile::TempDir,
    missed: usize,
}

pub(crate) fn run(peers: &Path, only: Option<&str>, program: Option<PathBuf>) -> Result<()> {
    ensure!(only.is_none_or(|only| BENCHMARKS.iter().any(|(name, _)| *name == only)), "no such benchmark");
    let program = program.map_or_else(build_shipped, Ok)?;
    let mut bench = Bench { peers: peers.to_owned(), scratch: tempfile::tempdir()?, missed: 0 };
    // Users run a copy. The file that the linker wrote is cached in larger pieces, and so more of it is mapped.
    std::fs::create_dir(bench.own_programs())?;
    std::fs::copy(&program, bench.own_programs().join("gen"))
        .with_context(|| format!("cannot copy {}", program.display()))?;
    for (_, benchmark) in BENCHMARKS.iter().filter(|(name, _)| only.is_none_or(|only| *name == only)) {
        benchmark(&mut bench)?;
    }
    ensure!(bench.missed == 0, "{} targets missed", bench.missed);
    Ok(())
}

fn build_shipped() -> Result<PathBuf> {
    crate::succeed(crate::cargo().args(["build", "--profile", crate::SHIPPED, "--locked"]))?;
    Ok(crate::target_dir().join(crate::SHIPPED).join("gen"))
}

impl Bench {
    fn own_programs(&self) -> PathBuf {
        self.scratch.path().join("bin")
    }

    /// `gen` or a peer, in an environment with nothing but PATH and the given HOME.
    fn command(&self, program: &str, home: &Path) -> Command {
        let dir = if program == "gen" { self.own_programs() } else { self.peers.clone() };
        let mut command = Command::new(dir.join(program));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", home)
            .current_dir(home);
        command
    }

    fn target(&mut self, what: &str, met: bool) {
        println!("  {}  {what}", if met { "met   " } else { "MISSED" });
        self.missed += usize::from(!met);
    }

    fn faster(&mut self, ours: Figure, theirs: Figure, times: f64) {
        let ratio = theirs.seconds / ours.seconds;
        self.target(&format!("{ratio:.1}x faster (target: {times}x)"), ratio >= times);
    }

    fn memory(&mut self, ours: Figure, mebibytes: f64) {
        self.target(
            &format!("{:.0} MiB at peak (target: under {mebibytes})", ours.mebibytes),
            ours.mebibytes < mebibytes,
        );
    }
}

fn bootstrap(bench: &mut Bench) -> Result<()> {
    const ARGS: &str =
        "bootstrap --repo fleet --cluster prod --url https://git.example.com/acme/fleet.git --node-keys cosmos/hub=3";
    let from_empty_home = |program: &str, args: &str| {
        let mut command = bench.command(program, &tempfile::tempdir_in(&bench.scratch)?.keep());
        command.args(args.split(' '));
        Ok(command)
    };
    let [ours, theirs] =
        side_by_side(21, [&|| from_empty_home("gen", ARGS), &|| from_empty_home("flux", "install --export")])?;
    println!("bootstrap: gen {ours}; flux install --export {theirs}");
    bench.faster(ours, theirs, 3.0);
    bench.memory(ours, 30.0);
    Ok(())
}

fn build(bench: &mut Bench) -> Result<()> {
    let scratch = bench.scratch.path().to_owned();
    let command = |bench: &Bench, program: &str, apps: usize| {
        let mut command = bench.command(program, &scratch);
        command.args(["build", &format!("fleet-{apps}/apps/all")]);
        command
    };
    for apps in [16, 78, 780] {
        fleet::write(&scratch.join(format!("fleet-{apps}")), 1, apps)?;
    }
    for (apps, times) in [(16, 20.0), (78, 50.0)] {
        let output = crate::stdout(&mut command(bench, "gen", apps))?;
        ensure!(output == crate::stdout(&mut command(bench, "kustomize", apps))?, "gen and kustomize disagree");
        let [ours, theirs] =
            side_by_side(11, [&|| Ok(command(bench, "gen", apps)), &|| Ok(command(bench, "kustomize", apps))])?;
        println!("build, {} objects: gen {ours}; kustomize {theirs}", output.split("\n---\n").count());
        bench.faster(ours, theirs, times);
    }
    let [small, large] = side_by_side(21, [&|| Ok(command(bench, "gen", 78)), &|| Ok(command(bench, "gen", 780))])?;
    println!("build, ten times the objects: gen {large}");
    let growth = large.seconds / small.seconds;
    bench.target(&format!("{growth:.1}x as long (target: at most 12x)"), growth <= 12.0);
    bench.memory(large, 150.0);
    Ok(())
}

fn check(bench: &mut Bench) -> Result<()> {
    const FLUX: &str = "ls clusters | xargs -P 2 -I SITE \"$0\" build kustomization flux-system --dry-run --recursive \
        --path clusters/SITE --kustomization-file clusters/SITE/flux-system/gotk-sync.yaml \
        --local-sources GitRepository/flux-system/flux-system=.";
    let root = |clusters: usize| bench.scratch.path().join(format!("clusters-{clusters}"));
    [10, 100].into_iter().try_for_each(|clusters| fleet::write(&root(clusters), clusters, 30))?;
    let ours = |clusters: usize| {
        let mut command = bench.command("gen", &root(clusters));
        command.args(["check", "--strict"]);
        Ok(command)
    };
    let theirs = || {
        let mut command = Command::new("sh");
        command.args(["-c", FLUX]).arg(bench.peers.join("flux")).env("HOME", root(10)).current_dir(root(10));
        Ok(command)
    };
    let [small, theirs] = side_by_side(7, [&|| ours(10), &theirs])?;
    let [again, large] = side_by_side(7, [&|| ours(10), &|| ours(100)])?;
    println!("check, 10 clusters: gen {small}; flux build --recursive, two at a time, {theirs}");
    bench.faster(small, theirs, 25.0);
    bench.memory(small, 100.0);
    println!("check, 100 clusters: gen {large}");
    let growth = large.seconds / again.seconds;
    bench.target(&format!("{growth:.1}x as long (target: at most 12x)"), growth <= 12.0);
    Ok(())
}

fn start(bench: &mut Bench) -> Result<()> {
    let ours = || {
        let mut command = bench.command("gen", bench.scratch.path());
        command.arg("--version");
        Ok(command)
    };
    let [ours, nothing] = side_by_side(101, [&ours, &|| Ok(Command::new("true"))])?;
    println!("start: gen --version {ours}; true {nothing}");
    let more = (ours.seconds - nothing.seconds) * 1000.0;
    bench.target(&format!("{more:.1} ms more (target: under 5)"), more < 5.0);
    Ok(())
}
