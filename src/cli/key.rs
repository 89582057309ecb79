//! `gen key`.

mod show;

use std::ffi::OsString;
use std::path::PathBuf;

use super::Outcome;
use super::change::ChangeArgs;
use super::connect::{self, ConnectArgs};
use super::input::read_input;
use super::location::Location;
use super::secret::input;
use super::table::Format;
use crate::analysis::config::Lock;
use crate::base::diag::{Result, Span};
use crate::base::process::Environment;
use crate::change::plan::keys::token_server;
use crate::change::{keys, recipients};
use crate::live::cluster::apply;

/// Manage the keys that decrypt a cluster's SOPS files: those of people ("operators"), and the cluster's own
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen key add age1... --name alice\n  gen key remove bob --branch remove-bob\n  gen key verify"
)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print each cluster's operators and keys; this needs no key
    #[command(after_help = "Example:\n  gen key list --cluster prod --format json")]
    List {
        /// The form of the list
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Add an operator: a person whose key can decrypt a cluster's SOPS files
    ///
    /// Without `--cluster`, they join every cluster that does not list its own operators. If the person is an
    /// operator already, the command only adds to each file the recipients that it lacks.
    #[command(
        after_help = "Examples:\n  gen key add age1... --name alice\n  gen key add bob.asc --name bob --cluster staging"
    )]
    Add {
        /// An age recipient, an SSH public key, a PGP fingerprint, or a file with a public key
        recipient: String,
        /// The operator's name in gen.yaml
        #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        name: Option<String>,
        #[command(flatten)]
        rekey: RekeyArgs,
    },
    /// Remove an operator from every cluster, or from one, and replace each key that they could decrypt
    ///
    /// They can still read git's history, so every file gets a new data key and every cluster of theirs a new key. The
    /// steps that follow, and the secrets that they may still know, are printed.
    #[command(after_help = "Example:\n  gen key remove bob --branch remove-bob")]
    Remove {
        /// Their name in gen.yaml, or their public key
        #[arg(value_name = "NAME|RECIPIENT")]
        who: String,
        #[command(flatten)]
        rekey: RekeyArgs,
    },
    /// Replace a cluster's key, in steps that let Flux decrypt throughout
    ///
    /// This makes a new key, encrypts every file to it, and keeps the earlier keys in the Secret. Give the cluster that
    /// Secret with `gen apply --keys-only`, merge, and then drop the earlier keys with `--finish`.
    #[command(
        after_help = "Examples:\n  gen key rotate --cluster prod --branch rotate-prod\n  gen key rotate --finish"
    )]
    Rotate {
        /// Drop the earlier keys, once nothing on the branch that Flux follows needs them
        #[arg(long)]
        finish: bool,
        /// Drop the earlier keys even if gen cannot build every part of the cluster, and so cannot tell if one needs them
        #[arg(long, requires = "finish")]
        allow_unbuilt: bool,
        /// Replace the SSH key with which Flux pulls from git, and not the SOPS key
        #[arg(long, conflicts_with_all = ["skip", "finish"])]
        deploy_key: bool,
        #[command(flatten)]
        rekey: RekeyArgs,
    },
    /// Replace the credential with which a cluster's Flux pulls from git
    ///
    /// A token comes from standard input or a hidden prompt, and never from an argument. The cluster must be in gen.yaml.
    /// The steps that follow are printed.
    #[command(
        after_help = "Examples:\n  gen key git-credential --cluster prod < token.txt\n  gen key git-credential --cluster prod --deploy-key"
    )]
    GitCredential {
        /// Taken only so that the refusal does not repeat a token that was given here.
        #[arg(hide = true)]
        token: Vec<OsString>,
        /// The user name that goes with the token [default: the stored one, or `git`]
        #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        username: Option<String>,
        /// For an SSH URL: make a new deploy key, and print its public half
        #[arg(long, conflicts_with = "username")]
        deploy_key: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Import a cluster's existing SOPS key, or its git credential
    #[command(
        after_help = "Examples:\n  gen key import age.agekey\n  kubectl -n flux-system get secret sops-gpg -o yaml | gen key import -"
    )]
    Import {
        /// A file of age or PGP private keys, or the manifest of a Secret; `-` is standard input
        #[arg(required_unless_present = "from_cluster", conflicts_with_all = ["from_cluster", "ConnectArgs"])]
        file: Option<PathBuf>,
        /// Read the SOPS key and the git credential from the live cluster
        #[arg(long)]
        from_cluster: bool,
        #[command(flatten)]
        change: ChangeArgs,
        #[command(flatten)]
        connect: ConnectArgs,
    },
    /// Print a cluster's private key, in clear
    #[command(after_help = "Examples:\n  gen key export --cluster prod | gpg --import\n  gen key export --public")]
    Export {
        /// Print the public key, which needs no key of yours
        #[arg(long)]
        public: bool,
        /// Print the earlier keys too
        #[arg(long)]
        all: bool,
    },
    /// Test that your key decrypts every SOPS file, and the cluster's key every one that Flux needs
    ///
    /// Without `--cluster`, it tests the clusters of which you are an operator. If there are none, it tests them all.
    #[command(after_help = "Example:\n  gen key verify --cluster prod")]
    Verify {
        /// The form of the report
        #[arg(long, default_value = "text")]
        format: Format,
    },
}

#[derive(clap::Args)]
struct RekeyArgs {
    /// Do not re-encrypt this file or folder, so that its old keys still open it; the path starts at the top of the
    /// repository
    #[arg(long, value_name = "PATH")]
    skip: Vec<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let changer = |change: &ChangeArgs| change.changer(location, env);
    match &args.command {
        Command::List { format } => return show::list(*format, location, env),
        Command::Export { public, all } => return show::export(*public, *all, location, env),
        Command::Verify { format } => return show::verify(*format, location, env),
        Command::Add { recipient, name, rekey } => {
            let given = recipients::parse(std::slice::from_ref(recipient), "RECIPIENT")?;
            keys::add(&changer(&rekey.change)?, &given, name.as_deref(), &rekey.skip)
        }
        Command::Remove { who, rekey } => keys::remove(&changer(&rekey.change)?, who, &rekey.skip),
        Command::Rotate { finish: true, allow_unbuilt, rekey, .. } => {
            keys::finish_rotation(&changer(&rekey.change)?, *allow_unbuilt, &rekey.skip)
        }
        Command::Rotate { deploy_key: true, rekey, .. } => keys::rotate_deploy_key(&changer(&rekey.change)?),
        Command::Rotate { rekey, .. } => keys::rotate(&changer(&rekey.change)?, &rekey.skip),
        Command::GitCredential { token, .. } if !token.is_empty() => {
            Err(input::never_an_argument().hint("leave it out to be asked for it, or pipe it in"))
        }
        Command::GitCredential { deploy_key: true, change, .. } => keys::rotate_deploy_key(&changer(change)?),
        Command::GitCredential { username, change, .. } => {
            // What would refuse the token is found out before the user has typed it.
            let (tree, config) = location.repository(env)?.managed()?;
            let server = token_server(&config, &Lock::load(&tree)?, config.one(location.cluster.as_deref())?)?;
            let token = input::password(&format!("the token for {server}"))?;
            keys::replace_token(&changer(change)?, username.as_deref(), &token.trim().into())
        }
        Command::Import { file: Some(file), change, .. } => {
            let (source, bytes) = read_input(file)?;
            keys::import_file(&changer(change)?, &bytes, &Span::file(&source))
        }
        Command::Import { file: None, change, connect, .. } => {
            let client = connect.connect_as_chosen(location, env)?;
            let (config, name) = connect::managed(&client, location, env)?;
            keys::import_entries(&changer(change)?, &name, &apply::importable(&client, config.one(Some(&name))?)?)
        }
    }
    .map(|()| Outcome::Success)
}
