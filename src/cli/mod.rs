//! The command line: one file a command. Only this module sees the terminal and the process's environment.

mod app;
mod apply;
mod bootstrap;
mod build;
mod cache;
mod change;
mod check;
mod ci;
mod cluster;
mod completions;
mod connect;
mod diff;
mod drift;
mod explain;
mod fleet;
mod flux;
mod graph;
mod init;
mod input;
mod key;
mod kind;
mod location;
mod manual;
mod node_keys;
mod render;
mod schema;
mod secret;
mod status;
mod table;
mod terminal;
mod tree;
mod workload;

use std::any::Any;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::location::Location;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;

/// Nodes nest up to their limit, and walks over them recurse.
const STACK_BYTES: usize = 16 << 20;

/// Render, encrypt, check and commit Flux GitOps repositories
#[derive(Parser)]
#[command(name = "gen", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    location: Location,
}

const EXAMPLES: &str = "\
Examples:
  gen check --fetch
  gen diff --base main
  gen bootstrap --repo fleet --cluster prod --url https://git.example.com/acme/fleet.git

Exit status: 0 success, 1 findings, 2 could not or would not do the job.";

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Bootstrap(bootstrap::Args),
    Render(render::Args),
    Check(check::Args),
    Explain(explain::Args),
    Build(build::Args),
    Tree(tree::Args),
    Diff(diff::Args),
    App(app::Args),
    Secret(secret::Args),
    Key(key::Args),
    NodeKeys(node_keys::Args),
    Cluster(cluster::Args),
    Apply(apply::Args),
    Drift(drift::Args),
    Status(status::Args),
    Flux(flux::Args),
    Kind(kind::Args),
    Workload(workload::Args),
    Ci(ci::Args),
    Cache(cache::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Manual(manual::Args),
}

/// How a command that did its job ends.
enum Outcome {
    Success,
    Findings,
    /// A part of the job failed, and the command has said why.
    Incomplete,
}

/// How a run has ended. Dropping it frees memory and nothing else, so a process that is about to end may skip that.
pub struct Exit {
    pub code: ExitCode,
    _memory: Memory,
}

/// Where a command leaves what would take long to drop.
type Memory = Vec<Box<dyn Any>>;

/// Runs the command that the process was started with.
pub fn run() -> Exit {
    let (cli, mut memory) = (parse(), Memory::new());
    let cwd = std::env::current_dir().map_err(|cause| Error::io("find", "the working directory", &cause));
    let env = cwd.and_then(|cwd| start_threads().map(|()| Environment::new(std::env::vars_os(), cwd)));
    let code = match env.and_then(|env| dispatch(&cli, &env, &mut memory)) {
        Ok(Outcome::Success) => ExitCode::SUCCESS,
        Ok(Outcome::Findings) => ExitCode::from(1),
        Ok(Outcome::Incomplete) => ExitCode::from(2),
        Err(error) => {
            terminal::error(&error);
            ExitCode::from(2)
        }
    };
    Exit { code, _memory: memory }
}

/// The allocator's huge pages speed up large builds. They nearly double the memory of a small job, and are cleared anew
/// for each thread that waits for a server. So they stay off until the command is known to gain by them.
#[cfg(target_os = "linux")]
fn parse() -> Cli {
    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
    let were_on = transparent_huge_pages_are_disabled() == Ok(false) && disable_transparent_huge_pages(true).is_ok();
    let cli = Cli::parse();
    if were_on && !matches!(cli.command, Command::Bootstrap(_) | Command::Render(_) | Command::Drift(_)) {
        let _ = disable_transparent_huge_pages(false);
    }
    cli
}

#[cfg(not(target_os = "linux"))]
fn parse() -> Cli {
    Cli::parse()
}

fn dispatch(Cli { command, location }: &Cli, env: &Environment, memory: &mut Memory) -> Result<Outcome> {
    let location = &location.with_clusters(&location.clusters);
    if location.clusters.len() > 1 && !matches!(command, Command::Secret(args) if args.takes_several_clusters()) {
        return Err(Error::new("this command takes `--cluster` only once").hint("run it for each cluster"));
    }
    match command {
        Command::Init(args) => init::run(args, location, env),
        Command::Bootstrap(args) => bootstrap::run(args, location, env),
        Command::Render(args) => render::run(args, location, env),
        Command::Check(args) => check::run(args, location, env, memory),
        Command::Build(args) => build::run(args, location, env, memory),
        Command::Explain(args) => explain::run(args),
        Command::App(args) => app::run(args, location, env),
        Command::Tree(args) => tree::run(args, location, env),
        Command::Secret(args) => secret::run(args, location, env),
        Command::Diff(args) => diff::run(args, location, env, memory),
        Command::Key(args) => key::run(args, location, env),
        Command::NodeKeys(args) => node_keys::run(args, location, env),
        Command::Cluster(args) => cluster::run(args, location, env),
        Command::Apply(args) => apply::run(args, location, env),
        Command::Drift(args) => drift::run(args, location, env),
        Command::Status(args) => status::run(args, location, env),
        Command::Flux(args) => flux::run(args, location, env),
        Command::Ci(args) => ci::run(args, location, env),
        Command::Kind(args) => kind::run(args, env),
        Command::Workload(args) => workload::run(args, location, env),
        Command::Cache(args) => cache::run(args, env),
        Command::Manual(args) => manual::run(args),
        Command::Schema(args) => schema::run(args, location, env),
        Command::Completions(args) => completions::run(args),
    }
}

/// This thread becomes one of the pool's, so that a command with nothing to share never waits for another.
fn start_threads() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).use_current_thread();
    pool.build_global().map_err(|cause| Error::new(format!("cannot start threads: {cause}")))
}
