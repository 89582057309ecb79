//! `gen bootstrap`.

mod existing;

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use secrecy::SecretString;

use super::change::{self, ChangeArgs, Scope, Wish};
use super::input::read_input;
use super::location::Location;
use super::{Outcome, amend, recipients, summary, terminal};
use crate::bundle::{Credentials, Token};
use crate::config::{CONFIG_FILE, KeyType, Request};
use crate::diag::{Error, Result, Span};
use crate::git::{self, GitUrl, Repo};
use crate::keys::{AgeIdentity, Keyring};
use crate::process::Environment;
use crate::tree::{self, Tree};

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
    /// An operator: an age recipient, an SSH public key, a PGP fingerprint, or a file with a public key; NAME=... names
    /// them [default: the operators in gen.yaml, or your age key, which is made if you have none]
    #[arg(long = "recipient", value_name = "R")]
    recipients: Vec<String>,
    /// Keys for N replicas of a CometBFT node
    #[arg(long, value_name = "NS/NAME=N")]
    node_keys: Vec<String>,
    /// The cluster's folder [default: clusters/NAME]
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
    /// The type of the cluster's own key [default: pgp]
    #[arg(long, value_name = "TYPE")]
    sops_type: Option<SopsType>,
    /// The key that the cluster decrypts with already: a file of age or PGP private keys, or its Secret's manifest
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
            branch: self.change.sync_branch.clone(),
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
    args.request(location)?;
    let recipients = recipients::parse(&args.recipients, "--recipient")?;
    let sops_key = args.sops_key.as_deref().map(read_input).transpose()?;
    let token = args.token_stdin.then(read_token).transpose()?;
    let keyring = Keyring::new(env);
    let scratch = (args.change.dry_run && location.url().is_some()).then(tempfile::tempdir).transpose();
    let scratch = scratch.map_err(|cause| Error::io("make", "a temporary folder", &cause))?;
    let root = match location.url() {
        Some(url) => clone(url, scratch.as_ref().map(tempfile::TempDir::path), env)?,
        None => choose_root(location, env)?,
    };
    let wish = |work: &dyn Tree| {
        let mut request = args.request(location)?;
        let mut edits = existing::survey(work, &root, &mut request)?;
        request.operators = recipients::resolve(&recipients, work, &keyring, &mut edits.files)?;
        let mut new_key = None;
        if request.choose_cluster(work.text(CONFIG_FILE)?.as_deref())? {
            let own = keyring.first_age()?.unwrap_or_else(|| {
                let (identity, file) = AgeIdentity::generate();
                new_key = Some(file);
                identity.id()
            });
            new_key.iter().try_for_each(|_| keyring.key_file().map(drop))?;
            request.operators.push((None, own));
        }
        let cluster = request.cluster.clone().unwrap_or_default();
        let message = format!("{} the cluster {cluster}", if request.found.is_empty() { "Bootstrap" } else { "Adopt" });
        existing::record(work, &mut request, sops_key.as_ref(), &keyring, &mut edits)?;
        let token = token.clone().map(|secret| Token { cluster, username: args.username.clone(), secret });
        let credentials = Credentials { new_identities: args.new_identities, ..args.change.credentials(token, env)? };
        let request = Request { cluster: request.cluster, ..Request::default() };
        Ok(Wish { request, credentials, new_key, ..amend::wish(message, edits) })
    };
    let change = change::make(&root, Scope::Render, &args.change, &keyring, env, &wish)?;
    if !args.change.dry_run {
        let has_origin = Repo::open(&root)?.origin().is_some();
        let dir = match root.strip_prefix(env.cwd()) {
            Ok(below) if below.as_os_str().is_empty() => Path::new("."),
            below => below.unwrap_or(&root),
        };
        let steps = change.config.select(change.cluster.as_deref())?.into_iter().filter(|_| !change.listing.is_empty());
        let steps = steps.map(|cluster| match cluster.is_adopted() {
            true => existing::next_steps(&change, cluster, &args.change),
            false => summary::next_steps(&change, cluster, &dir.to_string_lossy(), has_origin, &args.change),
        });
        terminal::report(&(summary::identities(&change) + &steps.collect::<String>()))?;
    }
    Ok(Outcome::Success)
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

/// The repository to change. A new or empty folder becomes one of its own, even inside another.
fn choose_root(location: &Location, env: &Environment) -> Result<PathBuf> {
    let Some(named) = &location.repo else {
        let root = location.root(env)?;
        return match git::find_root(&root).is_some() || root.join(CONFIG_FILE).exists() {
            true => Ok(root),
            false => Err(Error::new("the working directory is in no git repository")
                .hint("pass `--repo DIR` for a new folder, or `--repo .` for this one")),
        };
    };
    let refuse = |problem: &str, hint: String| Err(Error::new(format!("{} {problem}", named.display())).hint(hint));
    let wanted = env.cwd().join(named);
    let (existing, rest) = wanted
        .ancestors()
        .find_map(|above| Some((above.canonicalize().ok()?, wanted.strip_prefix(above).ok()?)))
        .unwrap_or((wanted.clone(), Path::new("")));
    if !existing.is_dir() || rest.components().any(|part| part == std::path::Component::ParentDir) {
        return refuse("cannot be a folder", "name a folder, or a URL".to_owned());
    }
    let root: PathBuf = existing.join(rest).components().collect();
    if root.join("HEAD").is_file() && root.join("objects").is_dir() {
        return refuse("is a bare repository", format!("pass `--repo file://{}` to clone it", root.display()));
    }
    let has_files = root
        .read_dir()
        .is_ok_and(|mut entries| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git")));
    match git::find_root(&root).filter(|outer| *outer != root && has_files && !root.join(CONFIG_FILE).exists()) {
        Some(outer) if outer.join(CONFIG_FILE).exists() => Ok(outer.to_owned()),
        Some(outer) => refuse(
            "is a folder inside another repository",
            format!("pass `--repo {}`, or run `git init` in the folder first", outer.display()),
        ),
        None => Ok(root),
    }
}

/// Clones into a folder named as git would name it, unless a clone is there already. A dry run clones into `scratch`.
fn clone(url: &str, scratch: Option<&Path>, env: &Environment) -> Result<PathBuf> {
    if !url.starts_with("file://") {
        GitUrl::parse(url).map_err(|error| error.or_at(&Span::file("--repo")))?;
    }
    let name = url
        .trim_end_matches('/')
        .trim_end_matches("/.git")
        .rsplit(['/', ':'])
        .next()
        .unwrap_or("")
        .trim_end_matches(".git");
    if name.is_empty() || name.starts_with('.') {
        return Err(Error::in_file("--repo", "the URL gives no name for a folder")
            .hint("clone it yourself, and name the folder"));
    }
    let dir = env.cwd().join(name);
    let same = |origin: String| {
        origin == url || GitUrl::of_remote(&origin).is_some_and(|origin| Some(origin) == GitUrl::of_remote(url))
    };
    if git::find_root(&dir) == Some(&dir) && Repo::open(&dir)?.origin().is_some_and(same) {
        terminal::note(format!("using the clone in {name} as it is, without pulling"));
        return Ok(dir);
    }
    if dir.read_dir().map_or(dir.exists(), |mut entries| entries.next().is_some()) {
        return Err(Error::new(format!("`{name}` is here already, and is no clone of that URL"))
            .hint("run the command in another folder"));
    }
    let dir = scratch.map_or(dir, |scratch| scratch.join(name));
    Repo::clone(url, &dir, env)?;
    dir.canonicalize().map_err(|cause| Error::io("open", &dir, &cause))
}
