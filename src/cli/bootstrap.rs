//! `gen bootstrap`.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use clap::ValueEnum;
use secrecy::SecretString;

use super::Outcome;
use super::change::ChangeArgs;
use super::input::read_input;
use super::location::Location;
use crate::analysis::config::{KeyType, Request};
use crate::base::diag::{Error, Result, Span};
use crate::base::process::Environment;
use crate::base::tree::{self};
use crate::change::bootstrap::Bootstrap;
use crate::change::{recipients, root};
use crate::cli::terminal::Terminal;
use crate::fetch::git::GitUrl;

const MAX_TOKEN_BYTES: u64 = 64 << 10;

const EXAMPLES: &str = "\
Examples:
  gen bootstrap --repo fleet --cluster prod --url https://git.example.com/acme/fleet.git --node-keys cosmos/hub=3
  gen bootstrap --repo git@git.example.com:acme/fleet.git --cluster staging --known-hosts hosts
  gen bootstrap --cluster prod --token-stdin < token.txt
  gen bootstrap --cluster production --sops-key age.agekey";

/// Start or adopt a repository, or add a cluster: record the flags in gen.yaml, render, and commit
///
/// `--repo` is a new folder, an existing repository, or a URL to clone into the working directory. No cluster is
/// contacted, and nothing is pushed without `--push` or `--pr`. A cluster that Flux runs already is adopted, and none
/// of its objects changes.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The URL that Flux pulls from [default: that of the remote `origin`]
    #[arg(long)]
    url: Option<String>,
    /// A person who may decrypt the secrets (an operator): an age recipient, an SSH public key, a PGP fingerprint, or a
    /// file with a public key. Write NAME=KEY to name them [default: the operators in gen.yaml, or your age key, which is made if you have none]
    #[arg(long = "recipient", value_name = "KEY")]
    recipients: Vec<String>,
    /// Make node keys for N replicas of a CometBFT node
    #[arg(long, value_name = "NS/NAME=N")]
    node_keys: Vec<String>,
    /// The cluster's folder [default: clusters/NAME]
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
    /// The type of the key that Flux decrypts with [default: pgp]
    #[arg(long, value_name = "TYPE")]
    sops_type: Option<SopsType>,
    /// When adopting, the key that Flux decrypts with: a file of age or PGP private keys, or its Secret's manifest
    #[arg(long, value_name = "FILE")]
    sops_key: Option<PathBuf>,
    /// Make keys for a CosmosFullNode that is in the repository already, although its node IDs change
    #[arg(long)]
    new_identities: bool,
    /// Read a token for an HTTPS URL from standard input
    #[arg(long)]
    token_stdin: bool,
    /// The user name that goes with the token
    #[arg(long, value_name = "NAME", default_value = "git", requires = "token_stdin")]
    username: String,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum SopsType {
    Pgp,
    Age,
}

impl Args {
    fn request(&self, location: &Location) -> Result<Request> {
        let flag = |flag: &'static str| move |error: Error| error.or_at(&Span::file(flag));
        let request = Request {
            cluster: location.cluster.clone(),
            url: self.url.as_deref().map(GitUrl::parse).transpose().map_err(flag("--url"))?,
            branch: self.change.options().sync_branch,
            path: self.path.clone(),
            key_type: self
                .sops_type
                .map(|kind| if matches!(kind, SopsType::Age) { KeyType::Age } else { KeyType::Pgp }),
            node_keys: self
                .node_keys
                .iter()
                .map(|text| text.parse())
                .collect::<Result<_>>()
                .map_err(flag("--node-keys"))?,
            ..Request::default()
        };
        request.validate().map(|()| request)
    }
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let request = args.request(location)?;
    let recipients = recipients::parse(&args.recipients, "--recipient")?;
    let sops_key = args.sops_key.as_deref().map(read_input).transpose()?;
    let token = args.token_stdin.then(read_token).transpose()?.map(|secret| (args.username.clone(), secret));
    let scratch = (args.change.options().dry_run && location.url().is_some()).then(tempfile::tempdir).transpose();
    let scratch = scratch.map_err(|cause| Error::io("make", "a temporary folder", &cause))?;
    let root = match location.url() {
        Some(url) => root::clone(url, scratch.as_ref().map(tempfile::TempDir::path), env, &Terminal)?,
        None => root::choose(location.repo.as_deref(), env)?,
    };
    let bootstrap = Bootstrap { request, recipients, sops_key, token, new_identities: args.new_identities };
    bootstrap.run(&args.change.changer_at(root, location, env)).map(|()| Outcome::Success)
}

fn read_token() -> Result<SecretString> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Err(
            Error::new("a token typed here would show on the screen").hint("pipe it in, or redirect it from a file")
        );
    }
    let mut bytes = Vec::new();
    stdin
        .take(MAX_TOKEN_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::io("read", "standard input", &cause))?;
    let text = tree::decode(&bytes, &Span::file("standard input"))?;
    match text.trim() {
        token if token.is_empty() || token.contains(char::is_control) || bytes.len() as u64 > MAX_TOKEN_BYTES => {
            Err(Error::in_file("--token-stdin", "standard input must hold the token alone, on one line")
                .hint("pipe it in, or redirect it from a file"))
        }
        token => Ok(token.into()),
    }
}
