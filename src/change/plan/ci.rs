//! The workflows that `gen ci init` writes. Unlike rendered files, they are the user's from then on.

use serde_json::json;

use super::{drift_role, templates};
use crate::analysis::Graph;
use crate::base::diag::{Error, Result, Span};
use crate::base::digest::sha256;
use crate::base::tree::{self, Tree};
use crate::fetch::git::GitUrl;
use crate::format::yaml::{self, Node};

const GITHUB_FILE: &str = ".github/workflows/gen.yml";
const GITHUB_DRIFT_FILE: &str = ".github/workflows/gen-drift.yml";
const GITLAB_FILE: &str = ".gitlab-ci.yml";
/// For a repository with a pipeline of its own. Flux ignores files of this name, wherever they are.
const GITLAB_INCLUDE: &str = ".gitlab/gen/.gitlab-ci.yml";
const GITHUB_ROLE_FILE: &str = ".github/gen-drift-role.yaml";
const GITLAB_ROLE_FILE: &str = ".gitlab/gen-drift-role.yaml";
/// Every file that is read or written here.
pub(crate) const FILES: [&str; 6] =
    [GITHUB_FILE, GITHUB_DRIFT_FILE, GITHUB_ROLE_FILE, GITLAB_FILE, GITLAB_INCLUDE, GITLAB_ROLE_FILE];
const MARK: &str = "# Written by `gen ci init`.";
const ROLE_DIGEST: &str = "# By this digest `gen ci init` knows whether you have edited the file: ";

const TEMPLATES: [(&str, &str); 12] = [
    ("ci/drift-role", include_str!("../../../templates/ci/drift-role.yaml.hbs")),
    ("ci/github-drift", include_str!("../../../templates/ci/github-drift.yaml.hbs")),
    ("ci/github", include_str!("../../../templates/ci/github.yaml.hbs")),
    ("ci/github-setup", include_str!("../../../templates/ci/github-setup.yaml.hbs")),
    ("ci/github-comment.sh", include_str!("../../../templates/ci/github-comment.sh")),
    ("ci/gitlab", include_str!("../../../templates/ci/gitlab.yaml.hbs")),
    ("ci/gitlab-comment.sh", include_str!("../../../templates/ci/gitlab-comment.sh")),
    ("ci/github-check.sh", include_str!("../../../templates/ci/github-check.sh")),
    ("ci/base.sh", include_str!("../../../templates/ci/base.sh")),
    ("ci/download.sh", include_str!("../../../templates/ci/download.sh")),
    ("ci/diff.sh", include_str!("../../../templates/ci/diff.sh")),
    ("ci/install.sh", include_str!("../../../templates/ci/install.sh")),
];

#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    /// The branch that Flux follows.
    pub(crate) branch: &'a str,
    /// The repository and the revision to get gen from.
    pub(crate) source: (&'a GitUrl, &'a str),
    pub(crate) fail_on_danger: bool,
    /// The clusters to look for drift in; none for no such job.
    pub(crate) drift: &'a [Graph],
    /// Replace a workflow that differs.
    pub(crate) force: bool,
}

pub(crate) struct Workflow {
    pub(crate) path: &'static str,
    pub(crate) text: String,
    /// What the user has yet to do.
    pub(crate) notes: Vec<String>,
}

pub(crate) fn github(work: &dyn Tree, settings: &Settings<'_>) -> Result<Vec<Workflow>> {
    // In a filter, these two are the only special characters that a branch's name may hold.
    let branch = settings.branch.replace('+', "\\+").replace('!', "\\!");
    let make = |path, template| workflow(work, path, fill(template, settings, &branch, "")?, Vec::new(), settings);
    let review = make(GITHUB_FILE, "ci/github");
    if settings.drift.is_empty() {
        return Ok(vec![review?]);
    }
    // Someone who adds the drift job may have edited the first workflow, or made it with other flags.
    let review = if work.exists(GITHUB_FILE)? { review.ok() } else { Some(review?) };
    let drift = make(GITHUB_DRIFT_FILE, "ci/github-drift")?;
    let role = role(work, GITHUB_ROLE_FILE, "the secret KUBECONFIG of the environment drift-CLUSTER", settings)?;
    Ok(review.into_iter().chain([drift, role]).collect())
}

/// The role follows the repository, so it is written anew each time, unless the user has edited it.
fn role(work: &dyn Tree, path: &'static str, place: &str, settings: &Settings<'_>) -> Result<Workflow> {
    let with_digest = |body: &str| format!("{body}{ROLE_DIGEST}{}\n", sha256(body));
    let values = json!({"resources": drift_role::resources(settings.drift)});
    let body = templates::fill(&templates::engine(&TEMPLATES), "ci/drift-role", &values)?;
    let is_unedited = work.read(path)?.map(|bytes| tree::comparable(&bytes)).is_some_and(|text| {
        text == body || text.rsplit_once(ROLE_DIGEST).is_some_and(|(written, _)| with_digest(written) == text)
    });
    let note = format!(
        "read {path}, and apply it to each cluster; its account can read ConfigMaps, node keys included. Put a \
         kubeconfig for that account into {place}"
    );
    workflow(
        work,
        path,
        with_digest(&body),
        vec![note],
        &Settings { force: settings.force || is_unedited, ..*settings },
    )
}

pub(crate) fn gitlab(work: &dyn Tree, settings: &Settings<'_>) -> Result<Vec<Workflow>> {
    let theirs = work.text(GITLAB_FILE)?.filter(|text| !text.contains(MARK));
    let documents = yaml::parse(theirs.as_deref().unwrap_or(""), &Span::file(GITLAB_FILE));
    let stage = documents.as_deref().ok().and_then(stage_in).unwrap_or("test".to_owned());
    // GitLab expands variables in the value of a variable.
    let pipeline = |settings: &Settings<'_>| fill("ci/gitlab", settings, &settings.branch.replace('$', "$$"), &stage);
    let mut notes = vec![
        "for the comment, set the masked CI/CD variable GEN_GITLAB_TOKEN to a project access token with the role \
         Reporter and the scope `api`; without it, the report is an artifact of the job"
            .to_owned(),
    ];
    if theirs.as_ref().is_some_and(|text| !text.contains(GITLAB_INCLUDE)) {
        notes.push(format!(
            "{GITLAB_FILE} is yours, and stays as it is. To run gen's jobs, add to it:\n  include:\n    - local: {GITLAB_INCLUDE}"
        ));
    }
    notes.extend(
        documents.err().map(|error| format!("gen's jobs are in the stage `test`, since it cannot read yours: {error}")),
    );
    let path = if theirs.is_some() { GITLAB_INCLUDE } else { GITLAB_FILE };
    // Adding the drift job to an unedited pipeline loses nothing.
    let is_plain = work.read(path)?.map(|bytes| tree::comparable(&bytes))
        == Some(pipeline(&Settings { drift: &[], ..*settings })?);
    let mut files = vec![workflow(
        work,
        path,
        pipeline(settings)?,
        notes,
        &Settings { force: settings.force || is_plain, ..*settings },
    )?];
    if !settings.drift.is_empty() {
        let place = "the protected file variable GEN_KUBECONFIG, scoped to the environment drift-CLUSTER, and add a pipeline schedule";
        files.push(role(work, GITLAB_ROLE_FILE, place, settings)?);
    }
    Ok(files)
}

/// A stage that the user's pipeline has, if it lists them: `test`, or else the first.
fn stage_in(documents: &[Node]) -> Option<String> {
    let stages: Vec<&str> = documents.last()?.list_at(&["stages"]).iter().map(Node::text).collect();
    let first = || stages.iter().find(|stage| !stage.is_empty() && !stage.starts_with('.'));
    stages.iter().find(|stage| **stage == "test").or_else(first).map(|stage| (*stage).to_owned())
}

fn fill(name: &str, settings: &Settings<'_>, branch: &str, stage: &str) -> Result<String> {
    let (url, revision) = settings.source;
    // Neither service expands a `$` that is spelled so.
    let source = json!({"url": url.to_string().replace('$', "%24"), "version": revision});
    // Both services expand what follows a `$`.
    if let Some(name) = settings
        .drift
        .iter()
        .map(|graph| graph.name.as_str())
        .chain(settings.drift.first().map(|_| settings.branch))
        .find(|name| name.contains('$'))
    {
        return Err(Error::new(format!("`{name}` has a `$`, which CI would expand"))
            .hint("rename it, or write the drift job yourself"));
    }
    let values = json!({
        "clusters": settings.drift.iter().map(|graph| &graph.name).collect::<Vec<_>>(), "followed": settings.branch,
        "branch": branch, "stage": stage, "source": source, "rust": env!("CARGO_PKG_RUST_VERSION"),
        "failOn": if settings.fail_on_danger { "danger" } else { "" },
    });
    templates::fill(&templates::engine(&TEMPLATES), name, &values)
}

fn workflow(
    work: &dyn Tree,
    path: &'static str,
    text: String,
    notes: Vec<String>,
    settings: &Settings<'_>,
) -> Result<Workflow> {
    let current = work.read(path)?;
    let text = match &current {
        None => text,
        // Line ends that a checkout has changed stay as they are.
        Some(bytes) if tree::comparable(bytes) == text => String::from_utf8(bytes.clone()).unwrap_or(text),
        Some(_) if settings.force => text,
        Some(_) => {
            return Err(Error::in_file(path, "this file exists, and differs from what gen would write")
                .hint("keep it; or pass `--force` to replace it, with `--no-commit` to look at `git diff` first"));
        }
    };
    Ok(Workflow { path, text, notes })
}
