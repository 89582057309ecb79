//! `--all`: does one job on every cluster side by side, and ends in one table.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value as Json, json};

use super::connect::ConnectArgs;
use super::location::Location;
use super::table::table;
use super::{Outcome, STACK_BYTES, terminal};
use crate::analysis::config::Config;
use crate::analysis::{Options, Repository};
use crate::base::diag::{BOLD, Error, Result, counted, shell_word};
use crate::base::process::Environment;
use crate::live::cluster::{Client, Context};
use crate::review::diff::markdown_cell;

/// How many clusters are worked on at one time, and with how many threads each is built.
const AT_ONCE: usize = 16;
const THREADS_EACH: usize = 4;

#[derive(clap::Args)]
pub(super) struct FleetArgs {
    /// Run on all clusters in parallel, each through its own kube context, and print one table
    #[arg(long, conflicts_with_all = ["context", "ssh", "kind"])]
    pub(super) all: bool,
}

/// How one cluster has fared. The gravest is last.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Verdict {
    Skipped,
    Fine,
    Findings,
    Failed,
}

pub(super) struct Answer {
    pub(super) verdict: Verdict,
    /// One line for the table.
    pub(super) summary: String,
    /// What stands above the table, if there is more to say.
    pub(super) detail: String,
    /// What the command's JSON has for one cluster.
    pub(super) report: Json,
}

impl Answer {
    pub(super) fn new(verdict: Verdict, summary: impl Into<String>) -> Self {
        Self { verdict, summary: summary.into(), detail: String::new(), report: Json::Null }
    }
}

/// One cluster, as its job sees it.
pub(super) struct Member<'a> {
    pub(super) name: &'a str,
    pub(super) context: Option<Context>,
    root: &'a Path,
    connect: &'a ConnectArgs,
    env: &'a Environment,
}

impl Member<'_> {
    /// A handle of its own, since one serves a single thread.
    pub(super) fn repository(&self) -> Repository {
        Repository::at(self.root)
    }

    pub(super) fn options(&self, options: &Options) -> Options {
        Options { cluster: Some(self.name.to_owned()), ..options.clone() }
    }

    pub(super) fn progress(&self, text: &str) {
        terminal::progress(&format!("{}: {text}", self.name));
    }

    /// The current context is never tried: it could be the right one for one cluster at most.
    pub(super) fn connect(&self) -> Result<Client> {
        let name = self.name.to_owned();
        let context = self.context.as_ref().ok_or_else(|| {
            Error::new("the cluster has no context")
                .hint(format!("give it one with `gen cluster context {} CONTEXT`", shell_word(&name)))
        })?;
        self.progress(&format!("connecting through the context {}", context.name));
        self.connect
            .through(Some(context), self.env, move |text| terminal::note(terminal::plain(&format!("{name}: {text}"))))
    }
}

struct Row {
    cluster: String,
    context: Option<String>,
    answer: Answer,
    error: Option<Error>,
}

/// Each cluster's result, in the order of the repository.
pub(super) struct Fleet(Vec<Row>);

/// The names of the clusters that `--all` means.
pub(super) fn names(repository: &Repository, options: &Options, location: &Location) -> Result<Vec<String>> {
    if location.cluster.is_some() || options.path.is_some() {
        return Err(Error::new("`--all` takes every cluster, and `--cluster` or `--path` only one")
            .hint("leave out one of these flags"));
    }
    Ok(repository.analysis(options)?.clusters()?.into_iter().map(|entry| entry.name).collect())
}

impl Fleet {
    pub(super) fn run(
        names: &[String],
        repository: &Repository,
        connect: &ConnectArgs,
        env: &Environment,
        job: impl Fn(&Member<'_>) -> Result<Answer> + Sync,
    ) -> Result<Self> {
        let (config, root) = (Config::load_any(&repository.work_tree()?)?, repository.root());
        let members: Vec<Member<'_>> = names
            .iter()
            .map(|name| Member { name, context: Context::of(repository, config.as_ref(), name), root, connect, env })
            .collect();
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let take_one = || {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let member = members.get(position)?;
            let row = Row::of(member, job(member));
            let count = done.fetch_add(1, Ordering::Relaxed) + 1;
            member.progress(&format!("{} ({count} of {} done)", row.result(), members.len()));
            Some((position, row))
        };
        // In a shared pool, threads that wait for a silent server would hold up the builds of the other clusters.
        let threads = rayon::current_num_threads().min(THREADS_EACH);
        let pool = |_| rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
        let pools = (0..members.len().min(AT_ONCE)).map(pool).collect::<Result<Vec<_>, _>>();
        let pools = pools.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
        let mut rows: Vec<(usize, Row)> = std::thread::scope(|scope| {
            let take_all = || std::iter::from_fn(take_one).collect::<Vec<_>>();
            let workers: Vec<_> = pools.iter().map(|pool| scope.spawn(move || pool.install(take_all))).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        rows.sort_by_key(|(position, _)| *position);
        Ok(Self(rows.into_iter().map(|(_, row)| row).collect()))
    }

    pub(super) fn text(&self) -> Result<Outcome> {
        for Row { cluster, answer, .. } in self.0.iter().filter(|row| !row.answer.detail.is_empty()) {
            terminal::report(&format!("{BOLD}The cluster {}{BOLD:#}\n{}\n", terminal::plain(cluster), answer.detail))?;
        }
        self.errors();
        let titles = ["CLUSTER", "CONTEXT", "RESULT", "SUMMARY"].map(str::to_owned);
        terminal::report(&table(&[titles].into_iter().chain(self.0.iter().map(Row::cells)).collect::<Vec<_>>()))?;
        Ok(self.outcome())
    }

    pub(super) fn markdown(&self) -> Result<Outcome> {
        let details = self.0.iter().filter(|row| !row.answer.detail.is_empty());
        let details: String =
            details.map(|row| format!("## {}\n\n{}\n", markdown_cell(&row.cluster), row.answer.detail)).collect();
        let line = |row: &Row| format!("| {} |\n", row.cells().map(|cell| markdown_cell(&cell)).join(" | "));
        self.errors();
        let lines: String = self.0.iter().map(line).collect();
        terminal::data(format!("{details}| Cluster | Context | Result | Summary |\n|---|---|---|---|\n{lines}"))?;
        Ok(self.outcome())
    }

    pub(super) fn json(&self) -> Result<Outcome> {
        let entry = |row: &Row| {
            json!({
                "cluster": row.cluster, "context": row.context, "result": row.result(), "summary": row.answer.summary,
                "error": row.error.as_ref().map(Error::to_string), "report": row.answer.report,
            })
        };
        self.errors();
        terminal::data(format!("{:#}\n", json!({"clusters": self.0.iter().map(entry).collect::<Json>()})))?;
        Ok(self.outcome())
    }

    fn errors(&self) {
        for Row { cluster, error, .. } in &self.0 {
            error.iter().for_each(|error| terminal::error(&error.clone().about(format!("the cluster {cluster}"))));
        }
        if self.gravest() == Verdict::Skipped {
            let error = Error::new(format!(
                "skipped {}, because you do not have an operator's key",
                counted(self.0.len(), "cluster")
            ));
            terminal::error(&error.hint("run `gen key verify` to see why"));
        }
    }

    fn gravest(&self) -> Verdict {
        self.0.iter().map(|row| row.answer.verdict).max().unwrap_or(Verdict::Skipped)
    }

    fn outcome(&self) -> Outcome {
        match self.gravest() {
            Verdict::Fine => Outcome::Success,
            Verdict::Findings => Outcome::Findings,
            Verdict::Skipped | Verdict::Failed => Outcome::Incomplete,
        }
    }
}

impl Row {
    fn of(member: &Member<'_>, result: Result<Answer>) -> Self {
        let (answer, error) = match result {
            Ok(answer) => (answer, None),
            Err(error) => (Answer::new(Verdict::Failed, error.message()), Some(error)),
        };
        let context = member.context.as_ref().map(|context| context.name.clone());
        Self { cluster: member.name.to_owned(), context, answer, error }
    }

    fn result(&self) -> &'static str {
        match self.answer.verdict {
            Verdict::Skipped => "skipped",
            Verdict::Fine => "ok",
            Verdict::Findings => "findings",
            Verdict::Failed => "failed",
        }
    }

    fn cells(&self) -> [String; 4] {
        [&self.cluster, self.context.as_deref().unwrap_or("-"), self.result(), &self.answer.summary].map(str::to_owned)
    }
}
