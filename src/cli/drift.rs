//! `gen drift`.

use super::Outcome;
use super::connect::ConnectArgs;
use super::diff::ReportArgs;
use super::fleet::{self, Fleet, FleetArgs};
use super::graph::{GraphArgs, HelmArgs};
use super::location::Location;
use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::format::keys::Keyring;
use crate::live::cluster::drift;
use crate::review::diff::Heading;

/// Compare a live cluster with git: what is changed, missing, or to be pruned
///
/// It asks the server for a dry run of each object, and changes nothing. bootstrap/ is compared too. Secrets are named,
/// never shown; without a key their values are not compared. A live value is shown only if it is known to be no secret.
/// The exit status is 0 for no drift, 1 for drift, and 2 if it could not tell.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen drift --context prod\n  gen drift --all\n  gen drift --cluster prod --format markdown"
)]
pub(super) struct Args {
    /// Do not use your private keys, and so do not compare encrypted values
    #[arg(long)]
    no_decrypt: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    helm: HelmArgs,
    #[command(flatten)]
    graph: GraphArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let (repository, options) = args.graph.open(args.helm.choice(), location, env)?;
    let keyring = (!args.no_decrypt).then(|| Keyring::new(env));
    if args.fleet.all {
        let names = fleet::names(&repository, &options, location)?;
        let fleet = Fleet::run(&names, &repository, &args.connect, env, |member| {
            let (client, options) = (member.connect()?, member.options(&options));
            let report =
                drift::report(&client, member.context.as_ref(), &member.repository(), &options, keyring.as_ref())?;
            Ok(args.report.answer(&report, &Heading::Live))
        })?;
        return args.report.finish_fleet(&fleet);
    }
    let context = args.connect.context(location, env)?;
    let client = args.connect.connect_through(context.as_ref(), env)?;
    let report = drift::report(&client, context.as_ref(), &repository, &options, keyring.as_ref())?;
    args.report.finish(&report, &Heading::Live, report.failures() > 0)
}
