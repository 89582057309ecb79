//! `gen status`.

use serde_json::json;

use super::connect::ConnectArgs;
use super::fleet::{self, Answer, Fleet, FleetArgs, Verdict};
use super::graph::GraphArgs;
use super::location::Location;
use super::table::{Format, table};
use super::{Outcome, terminal};
use crate::base::diag::{BOLD, Result};
use crate::base::process::Environment;
use crate::live::cluster::status::{self, Cause, Row, State};

/// How many digits of a commit or a digest a table shows.
const DIGITS: usize = 7;

/// Show each source, Kustomization and HelmRelease of a live cluster, and the root cause of any failure
///
/// Revisions are compared with the branch that Flux follows, as of your last `git fetch`. The exit status is 1
/// if anything is not ready, or behind.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gen status --context prod\n  gen status --all\n  gen status --format json")]
pub(super) struct Args {
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    graph: GraphArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub(super) fn run(args: &Args, location: &Location, env: &Environment) -> Result<Outcome> {
    let (repository, options) = args.graph.open(Some(false), location, env)?;
    if args.fleet.all {
        let names = fleet::names(&repository, &options, location)?;
        let fleet = Fleet::run(&names, &repository, &args.connect, env, |member| {
            let (cluster, rows) = status::rows(&member.connect()?, &member.repository(), &member.options(&options))?;
            Ok(answer(&rows, &cluster))
        })?;
        return match args.format {
            Format::Text => fleet.text(),
            Format::Json => fleet.json(),
        };
    }
    let (cluster, rows) = status::rows(&args.connect.connect(location, env)?, &repository, &options)?;
    match args.format {
        Format::Text => terminal::report(&text(&rows, &cluster))?,
        Format::Json => terminal::data(format!("{:#}\n", json!({"cluster": cluster, "objects": rows})))?,
    }
    Ok(if are_fine(&rows) { Outcome::Success } else { Outcome::Findings })
}

fn are_fine(rows: &[Row]) -> bool {
    let is_fine =
        |row: &Row| row.state == State::Suspended || (row.state == State::Ready && row.behind.unwrap_or(0) == 0);
    !rows.is_empty() && rows.iter().all(is_fine)
}

fn answer(rows: &[Row], cluster: &str) -> Answer {
    let count = |test: fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count();
    let mut summary = format!("{} of {} ready", count(|row| row.state == State::Ready), rows.len());
    for (count, what) in [
        (count(|row| row.state == State::Suspended), "suspended"),
        (count(|row| row.behind.is_some_and(|commits| commits > 0)), "behind git"),
        (count(|row| row.follows_git && row.behind.is_none()), "at a commit that is unknown here"),
    ] {
        summary.extend((count > 0).then(|| format!(", {count} {what}")));
    }
    summary.extend(rows.iter().find_map(|row| row.cause.as_ref()).map(|cause| format!("; see {}", cause.object)));
    let (verdict, detail) =
        if are_fine(rows) { (Verdict::Fine, String::new()) } else { (Verdict::Findings, text(rows, cluster)) };
    Answer { verdict, summary, detail, report: json!({"cluster": cluster, "objects": rows}) }
}

fn text(rows: &[Row], cluster: &str) -> String {
    let cells = |row: &Row| {
        let revision = match row.revision.rsplit_once(':') {
            Some((start, digits)) => format!("{start}:{}", digits.chars().take(DIGITS).collect::<String>()),
            None => row.revision.clone(),
        };
        let git = match row.behind {
            Some(0) => "current".to_owned(),
            Some(commits) => format!("{commits} behind"),
            None if row.follows_git => "unknown here; run `git fetch`".to_owned(),
            None => String::new(),
        };
        [row.kind.clone(), format!("{}/{}", row.namespace, row.name), <&str>::from(row.state).to_owned(), revision, git]
    };
    let titles = ["KIND", "NAME", "STATE", "REVISION", "GIT"].map(str::to_owned);
    let mut out = table(&[titles].into_iter().chain(rows.iter().map(cells)).collect::<Vec<_>>());
    let mut causes: Vec<&Cause> = Vec::new();
    for cause in rows.iter().filter_map(|row| row.cause.as_ref()) {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    for cause in causes {
        let affected = rows
            .iter()
            .filter(|row| row.cause.as_ref() == Some(cause))
            .map(|row| format!("{} {}/{}", row.kind, row.namespace, row.name));
        let others: Vec<String> = affected.filter(|name| *name != cause.object).collect();
        let held = if others.is_empty() { String::new() } else { format!("  it holds up: {}\n", others.join(", ")) };
        let body = terminal::plain(&format!("{}: {}\n{held}", cause.object, cause.message.replace('\n', "\n  ")));
        out += &format!("\n{0}Root cause:{0:#} {body}", BOLD);
    }
    let ready = rows.iter().filter(|row| row.state == State::Ready).count();
    out + &format!("\n{ready} of {} are ready in the cluster {}.\n", rows.len(), terminal::plain(cluster))
}
