//! The change that `gen ci init` makes.

use super::{ChangeRequest, Changer, Scope};
use crate::analysis::config::Config;
use crate::analysis::{Options, Secrets};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::Tree;
use crate::change::plan::ci::{self, Settings};
use crate::fetch::git::{GitUrl, Repo};

/// The repository and the tag that this program was built from. Only the release workflow sets them.
const RELEASE: (Option<&str>, Option<&str>) = (option_env!("GEN_RELEASE_REPOSITORY"), option_env!("GEN_RELEASE_TAG"));

pub(crate) struct Setup<'a> {
    /// Otherwise it is for GitHub.
    pub(crate) is_gitlab: bool,
    /// The URL and the revision to get gen from, if they are not those of this release.
    pub(crate) source: Option<(&'a str, &'a str)>,
    pub(crate) fail_on_danger: bool,
    /// Also compare each cluster with git, on a schedule.
    pub(crate) drift: bool,
}

/// Whether this program knows where a workflow can get it.
pub(crate) fn is_release() -> bool {
    RELEASE.0.and(RELEASE.1).is_some()
}

pub(crate) fn init(changer: &Changer<'_>, setup: &Setup<'_>) -> Result<()> {
    changer.require_git()?;
    let (url, revision) = source(setup.source, RELEASE.0.zip(RELEASE.1))?;
    let (repository, options) = (changer.repository(), &changer.options);
    let main_branch = repository.readable_git().and_then(Repo::main_branch);
    let selected = Options { cluster: changer.cluster.map(str::to_owned), ..Options::default() };
    let graphs = if setup.drift { repository.analysis(&selected)?.graphs(Secrets::Redacted)? } else { Vec::new() };
    let request = |work: &dyn Tree| {
        let config = Config::load(work)?;
        let followed = options.sync_branch.as_deref().or(config.as_ref().map(Config::branch));
        let synced = changer.repository().synced_branch(work);
        let settings = Settings {
            branch: followed.or(synced.as_deref()).or(main_branch.as_deref()).unwrap_or("main"),
            source: (&url, revision),
            fail_on_danger: setup.fail_on_danger,
            force: options.force,
            drift: &graphs,
        };
        let workflows = if setup.is_gitlab { ci::gitlab(work, &settings)? } else { ci::github(work, &settings)? };
        let gate = format!(
            "a pull request fails for new errors of `gen check`, and a push to {} for old ones too",
            settings.branch
        );
        let notes: Vec<String> = workflows.iter().flat_map(|workflow| workflow.notes.clone()).chain([gate]).collect();
        let files = workflows.into_iter().map(|workflow| (workflow.path.to_owned(), Some(workflow.text))).collect();
        let credentials = options.credentials(None, changer.env)?;
        Ok(ChangeRequest { notes, credentials, ..ChangeRequest::new("Check and review changes in CI", files) })
    };
    changer.make(Scope::Files(&ci::FILES.map(str::to_owned)), &request).map(drop)
}

/// The repository and the revision that the workflow gets gen from: those of the flags, or else of the release.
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
