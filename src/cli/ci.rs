//! `gen ci`.

use clap::{Subcommand, ValueEnum};

use super::Outcome;
use super::change::{self, ChangeArgs, Scope, Wish};
use super::location::Location;
use crate::analysis::{Options, Secrets};
use crate::bundle::ci::{self, Settings};
use crate::config::Config;
use crate::diag::{Error, Result, Span};
use crate::git::{GitUrl, Repo};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::Tree;

const EXAMPLES: &str = "\
Examples:
  gen ci init github --branch add-ci --pr
  gen ci init gitlab --fail-on danger
  gen ci init github --install-from https://git.example.com/acme/gen.git --rev v0.1.0";

/// The repository and the tag that this program was built from. Only the release workflow sets them.
const RELEASE: (Option<&str>, Option<&str>) = (option_env!("GEN_RELEASE_REPOSITORY"), option_env!("GEN_RELEASE_TAG"));

/// Set up continuous integration
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(InitArgs),
}

/// Write and commit a workflow that runs `gen check`, and keeps one comment with `gen diff` on each pull request
///
/// The workflow needs no key, and is yours to edit. It works on any Flux repository.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
struct InitArgs {
    /// Where the workflow runs
    service: Service,
    /// Let a dangerous change fail the workflow
    #[arg(long, value_name = "WHAT", value_parser = ["danger"])]
    fail_on: Option<String>,
    /// Add a scheduled `gen drift` of each cluster, and the role that it needs
    #[arg(long)]
    drift: bool,
    /// A git repository to build gen from [default: that of this release; any other build of gen needs the flag]
    #[arg(long, value_name = "URL", requires = "rev")]
    install_from: Option<String>,
    /// The commit or tag of that repository
    #[arg(long, value_name = "REV", requires = "install_from")]
    rev: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
    Gitlab,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let Command::Init(args) = &args.command;
    let root = location.root(env)?;
    change::require_repository(&root, &args.change)?;
    let (url, revision) = source(args.install_from.as_deref().zip(args.rev.as_deref()), RELEASE.0.zip(RELEASE.1))?;
    let repo = Repo::open(&root).ok();
    let main_branch = repo.as_ref().and_then(Repo::main_branch);
    let graphs = if args.drift {
        location
            .repository(env)?
            .analysis(&Options { cluster: location.cluster.clone(), ..Options::default() })?
            .graphs(Secrets::Redacted)?
    } else {
        Vec::new()
    };
    let wish = |work: &dyn Tree| {
        let config = Config::load(work)?;
        let followed = args.change.sync_branch.as_deref().or(config.as_ref().map(Config::branch));
        let synced = repo.as_ref().and_then(|repo| change::synced_branch(repo, work));
        let settings = Settings {
            branch: followed.or(synced.as_deref()).or(main_branch.as_deref()).unwrap_or("main"),
            source: (&url, revision),
            fail_on_danger: args.fail_on.is_some(),
            force: args.change.force,
            drift: &graphs,
        };
        let workflows = match args.service {
            Service::Github => ci::github(work, &settings)?,
            Service::Gitlab => ci::gitlab(work, &settings)?,
        };
        let notes: Vec<String> = workflows.iter().flat_map(|workflow| workflow.notes.clone()).collect();
        let files = workflows.into_iter().map(|workflow| (workflow.path.to_owned(), Some(workflow.text))).collect();
        let credentials = args.change.credentials(None, env)?;
        Ok(Wish { notes, credentials, ..Wish::new("Check and review changes in CI", files) })
    };
    change::make(&root, Scope::Files(&ci::FILES.map(str::to_owned)), &args.change, &Keyring::new(env), env, &wish)
        .map(|_| Outcome::Success)
}

/// The repository and the revision that the workflow builds gen from: those of the flags, or else of the release.
fn source<'a>(given: Option<(&'a str, &'a str)>, release: Option<(&'a str, &'a str)>) -> Result<(GitUrl, &'a str)> {
    let (url, revision) = given.or(release).ok_or_else(|| {
        Error::new("this gen is no release, so it cannot tell the workflow where to get gen")
            .hint("pass `--install-from URL --rev REV`, with gen's git repository and a commit or a tag of it")
    })?;
    let url = GitUrl::parse(url).map_err(|error| {
        error
            .or_at(&Span::file("--install-from"))
            .hint("give an HTTPS URL that the workflow can read without credentials")
    })?;
    require_plain_revision(revision).map(|()| (url, revision))
}

/// The revision is also part of the key under which CI keeps the program.
fn require_plain_revision(revision: &str) -> Result<()> {
    let is_plain = revision.starts_with(|c: char| c.is_ascii_alphanumeric())
        && revision.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    match is_plain {
        true => Ok(()),
        false => Err(Error::in_file("--rev", "a revision may hold only letters, digits, `.`, `_` and `-`")
            .hint("give a commit ID, or a tag such as `v0.1.0`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_installs_itself_unless_the_flags_name_another_source() {
        let (release, fork) = (("https://example.com/acme/gen", "v1.0.0"), ("https://example.com/fork/gen", "abc1234"));
        for (given, expected) in [(None, release), (Some(fork), fork)] {
            let (url, revision) = source(given, Some(release)).unwrap();
            assert_eq!((url.to_string().as_str(), revision), expected);
        }
    }
}
