//! The workflows and the action get gen from a release, which is on loopback here, and compile it only where there is none.

use std::collections::BTreeMap;
use std::path::Path;

use super::steps::{Runner, bash, pull_request};
use super::*;
use crate::http::{Answer, Server};

type Files = BTreeMap<String, Vec<u8>>;

fn release_workflow() -> Value {
    documents(&own_file(".github/workflows/release.yml")).remove(0)
}

fn targets() -> Vec<String> {
    let builds = release_workflow()["jobs"]["build"]["strategy"]["matrix"]["include"].take();
    builds.as_array().unwrap().iter().map(|build| build["target"].as_str().unwrap().to_owned()).collect()
}

/// The files that the release workflow publishes, with `program` in the archive of each of the targets.
fn release(targets: &[String], program: impl Fn(&Sandbox, &str) -> std::path::PathBuf) -> Files {
    let sandbox = Sandbox::new();
    for target in targets {
        archive::pack(&program(&sandbox, target), target, &sandbox.path(""), |_| Ok(())).unwrap();
    }
    let publish = release_workflow()["jobs"]["publish"].take();
    let step = steps_of(&publish).iter().find(|step| step["name"] == "List the checksums").unwrap();
    bash(&sandbox, step["run"].as_str().unwrap(), [&Value::Null; 2]).ok();
    sandbox.snapshot("")
}

/// One whose programs only say which target they are for.
fn small_release() -> Files {
    release(&targets(), |sandbox, target| {
        sandbox.script("../gen", &format!("echo 'built for {target}'"));
        sandbox.path("../gen")
    })
}

/// As GitHub does, it sends a client on to another address.
fn serve(files: Files) -> Server {
    Server::start(move |request| {
        let asset = request.path.strip_prefix("/acme/gen/releases/download/v1.2/");
        match (asset.filter(|name| files.contains_key(*name)), request.path.strip_prefix("/assets/")) {
            (Some(name), _) => Answer::new(302, "").header("Location", &format!("/assets/{name}")),
            (_, Some(name)) => Answer::new(200, files[name].clone()),
            _ => Answer::new(404, "Not Found"),
        }
    })
}

/// A pull request whose job gets gen from the server, with the real curl. The build's own gen is no longer on its PATH.
fn job(runner: Runner, server: &Server, revision: &str) -> Sandbox {
    let mut sandbox = pull_request(runner.service());
    let source = format!("--install-from {}/acme/gen.git --rev {revision}", server.url);
    sandbox.run(&format!("gen ci init {} {source} --force --no-commit", runner.service())).ok();
    sandbox.remove("../bin/curl");
    sandbox.script("../bin/gen", "echo 'gen is not installed'; exit 127");
    sandbox.set_var("GITHUB_SERVER_URL", &server.url);
    sandbox.set_var("GITHUB_ACTION_REPOSITORY", "acme/gen");
    sandbox.set_var("GITHUB_ACTION_REF", revision);
    sandbox
}

fn on_machine(sandbox: &Sandbox, system: &str, processor: &str) {
    sandbox.script("../bin/uname", &format!("[ $1 = -s ] && echo {system} || echo {processor}"));
}

#[test]
#[ignore = "needs the peers"]
fn a_job_downloads_the_release_and_checks_with_it() {
    let program = Path::new(env!("CARGO_BIN_EXE_gen"));
    let server = serve(release(&targets()[..1], |_, _| program.to_owned()));
    for runner in Runner::ALL {
        let sandbox = job(runner, &server, "v1.2");
        on_machine(&sandbox, "Linux", "x86_64");
        let (passed, printed) = runner.check(&sandbox);
        assert!(passed && printed.contains("0 errors") && !sandbox.exists("../cargo.log"), "{runner:?}: {printed}");
    }
}

#[test]
fn each_machine_gets_the_archive_of_its_target() {
    let (server, mut served) = (serve(small_release()), Vec::new());
    for (system, processor) in [("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "x86_64"), ("Darwin", "arm64")] {
        let sandbox = job(Runner::Github, &server, "v1.2");
        on_machine(&sandbox, system, processor);
        let (_, printed) = Runner::Github.check(&sandbox);
        served.extend(printed.lines().find_map(|line| line.strip_prefix("built for ")).map(str::to_owned));
    }
    assert_eq!(served, targets());
}

#[test]
#[ignore = "needs the peers"]
fn gen_is_compiled_only_where_there_is_no_archive() {
    let server = serve(small_release());
    for runner in Runner::ALL {
        for (revision, processor) in [("0123abc", "x86_64"), ("v1.2", "riscv64")] {
            let sandbox = job(runner, &server, revision);
            on_machine(&sandbox, "Linux", processor);
            let (passed, printed) = runner.check(&sandbox);
            assert!(passed && printed.contains("so gen is compiled"), "{runner:?}: {printed}");
            assert!(sandbox.read("../cargo.log").contains("install --locked"));
        }
    }
}

#[test]
fn a_wrong_or_missing_archive_fails_the_job_and_nothing_is_installed() {
    let (mut swapped, mut lacking) = (small_release(), small_release());
    let names = [0, 1].map(|position| format!("gen-{}.tar.gz", targets()[position]));
    swapped.insert(names[0].clone(), swapped[&names[1]].clone());
    lacking.remove(&names[0]);
    let overloaded = Server::start(|_| Answer::new(503, "").header("Retry-After", "1"));
    for (server, cause) in
        [(serve(swapped), "another SHA-256"), (serve(lacking), "status 404"), (overloaded, "status 503")]
    {
        for runner in Runner::ALL {
            let sandbox = job(runner, &server, "v1.2");
            on_machine(&sandbox, "Linux", "x86_64");
            let (passed, printed) = runner.check(&sandbox);
            assert!(!passed && printed.contains(cause), "{runner:?}: {printed}");
            assert!(!["../cargo.log", "../tmp/gen", ".gen-ci/program"].iter().any(|path| sandbox.exists(path)));
        }
    }
}

#[test]
fn the_metadata_for_cargo_binstall_leads_to_the_program_of_each_archive() {
    let (manifest, files, sandbox) = (own_file("Cargo.toml"), small_release(), Sandbox::new());
    for target in targets() {
        let filled = |key: &str| {
            let template = manifest.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim_matches('"');
            let values = [("repo", ""), ("version", "1.2"), ("target", &target), ("bin", "gen"), ("binary-ext", "")];
            values.iter().fold(template.to_owned(), |text, (name, value)| text.replace(&format!("{{ {name} }}"), value))
        };
        sandbox.write("archive", &files[filled("pkg-url = ").strip_prefix("/releases/download/v1.2/").unwrap()]);
        assert!(sandbox.run(&format!("tar -xzOf archive {}", filled("bin-dir = "))).ok().contains(&target));
    }
}
