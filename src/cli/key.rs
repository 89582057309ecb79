//! `gen key`.

mod live;
mod show;
pub(super) mod steps;

use std::path::PathBuf;

use super::change::{ChangeArgs, Scope, Wish};
use super::connect::ConnectArgs;
use super::input::read_input;
use super::location::Location;
use super::table::Format;
use super::{Outcome, amend, recipients, summary, terminal};
use crate::bundle::Edits;
use crate::bundle::keys::{self, Rekeyed, Scene, import};
use crate::config::Config;
use crate::diag::{Error, Result, Span};
use crate::keys::Keyring;
use crate::process::Environment;
use crate::tree::{Tree, path};

/// Manage who can open a cluster's files: its operators, and its own key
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
    /// Let an operator open a cluster's files
    ///
    /// Without `--cluster`, they join every cluster that does not list its own operators. Run for someone who is an
    /// operator already, it gives each file the recipients that it lacks.
    #[command(
        after_help = "Examples:\n  gen key add age1... --name alice\n  gen key add bob.asc --name bob --cluster staging"
    )]
    Add {
        /// An age recipient, an SSH public key, a PGP fingerprint, or a file with a public key
        recipient: String,
        /// What gen.yaml calls them
        #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        name: Option<String>,
        #[command(flatten)]
        rekey: RekeyArgs,
    },
    /// Take an operator off every cluster, or off one, and replace each key that they could open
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
        /// Drop them although gen could not build every part of the cluster; you vouch that none of those needs them
        #[arg(long, requires = "finish")]
        allow_unbuilt: bool,
        /// Replace the SSH key with which Flux pulls, instead
        #[arg(long, conflicts_with_all = ["skip", "finish"])]
        deploy_key: bool,
        #[command(flatten)]
        rekey: RekeyArgs,
    },
    /// Take in the key that a cluster decrypts with, or the credential that it pulls with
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
    /// The recovery drill: does your key open every file, and the cluster's key every file that Flux needs?
    #[command(after_help = "Example:\n  gen key verify --cluster prod")]
    Verify {
        /// The form of the report
        #[arg(long, default_value = "text")]
        format: Format,
    },
}

#[derive(clap::Args)]
struct RekeyArgs {
    /// Leave this file or folder as it is, and so open to its old keys; the path starts at the top of the repository
    #[arg(long, value_name = "PATH")]
    skip: Vec<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let (keyring, cluster) = (&Keyring::new(env), location.cluster.as_deref());
    match &args.command {
        Command::List { format } => return show::list(*format, location, env),
        Command::Export { public, all } => return show::export(*public, *all, location, env),
        Command::Verify { format } => return show::verify(*format, location, env),
        Command::Add { recipient, name, rekey } => {
            let given = recipients::parse(std::slice::from_ref(recipient), "RECIPIENT")?;
            let who = given.first().map(|given| given.id.to_string()).unwrap_or_default();
            rekey.run(Scope::Operator(&who), location, keyring, env, None, &|scene| {
                let mut edits = Edits::default();
                let [(own_name, id)] = &recipients::resolve(&given, scene.work, keyring, &mut edits.files)?[..] else {
                    return Err(Error::new("there are several recipients").hint("add one at a time"));
                };
                let (name, rekeyed) = keys::add(scene, cluster, name.as_deref().or(own_name.as_deref()), id, edits)?;
                Ok((format!("Add the operator {name}"), rekeyed))
            })?;
        }
        Command::Remove { who, rekey } => {
            rekey.run(Scope::Operator(who), location, keyring, env, Some(who), &|scene| {
                Ok((format!("Remove the operator {who}, and replace the keys"), keys::remove(scene, cluster, who)?))
            })?
        }
        Command::Rotate { finish: true, allow_unbuilt, rekey, .. } => {
            rekey.finish(*allow_unbuilt, location, keyring, env)?
        }
        Command::Rotate { deploy_key: true, rekey, .. } => {
            let change = amend::commit(location, &rekey.change, keyring, env, &|work, _| {
                Ok(amend::wish("Replace the deploy key", keys::rotate_deploy_key(work, cluster, keyring)?))
            })?;
            if !rekey.change.dry_run {
                terminal::report(
                    &(summary::identities(&change) + &steps::after_new_deploy_key(change.config.one(cluster)?)),
                )?;
            }
        }
        Command::Rotate { rekey, .. } => rekey.run(Scope::Files(&[]), location, keyring, env, None, &|scene| {
            let rekeyed = keys::rotate(scene, cluster)?;
            Ok((format!("Rotate the key of the cluster {}", rekeyed.rotated.join(", ")), rekeyed))
        })?,
        Command::Import { file: None, change, connect, .. } => live::import(change, connect, location, env)?,
        Command::Import { file: Some(file), change, .. } => {
            let (source, bytes) = read_input(file)?;
            amend::commit(location, change, keyring, env, &|work, _| {
                let name = Config::require(work)?.one(cluster)?.name.clone();
                let edits = import::file(work, &name, &bytes, &Span::file(&source), keyring)?;
                Ok(amend::wish(format!("Import keys of the cluster {name}"), edits))
            })?;
        }
    }
    Ok(Outcome::Success)
}

/// A change of keys, with the message of its commit.
type Planner<'a> = dyn Fn(&Scene<'_>) -> Result<(String, Rekeyed)> + 'a;

impl RekeyArgs {
    fn run(
        &self,
        scope: Scope<'_>,
        location: &Location,
        keyring: &Keyring,
        env: &Environment,
        leaver: Option<&str>,
        plan: &Planner<'_>,
    ) -> Result<()> {
        let change = amend::commit_in(scope, location, &self.change, keyring, env, &|work, repo| {
            let (skipped, is_on_head) = (self.skipped(work)?, !self.change.no_commit);
            let (message, rekeyed) = amend::in_scene(work, repo, keyring, Some(&skipped), is_on_head, plan)?;
            let report = steps::after_rekeying(&rekeyed, leaver, work)?;
            Ok(Wish { report, rekeys_except: Some(skipped), ..amend::wish(message, rekeyed.edits) })
        });
        change.map(drop)
    }

    fn finish(&self, allow_unbuilt: bool, location: &Location, keyring: &Keyring, env: &Environment) -> Result<()> {
        let change = amend::commit(location, &self.change, keyring, env, &|work, repo| {
            let repo = repo.ok_or_else(|| {
                Error::new("there is no git repository, and so no branch that Flux follows").hint("run it in a clone")
            })?;
            let skipped = self.skipped(work)?;
            let finish = |scene: &Scene<'_>| keys::finish(scene, repo, location.cluster.as_deref(), allow_unbuilt);
            let (edits, clusters) = amend::in_scene(work, Some(repo), keyring, Some(&skipped), false, finish)?;
            let message = format!("Drop the earlier keys of {}", clusters.join(", "));
            let report = steps::after_finishing(&clusters);
            Ok(Wish { report, rekeys_except: Some(skipped), ..amend::wish(message, edits) })
        });
        change.map(drop)
    }

    fn skipped(&self, work: &dyn Tree) -> Result<Vec<String>> {
        let inside =
            |text: &String| match path::join("", text).filter(|path| !path.is_empty()) {
                Some(path) if work.exists(&path)? => Ok(path),
                _ => Err(Error::in_file("--skip", format!("the repository has no `{text}`"))
                    .hint("write the path from its top")),
            };
        self.skip.iter().map(inside).collect()
    }
}
