//! Keeps `gen apply` from replacing a live Secret or controller with an older one. Going back takes a commit: what is
//! live must be in this branch's history, and what replaces it in HEAD.

use jiff::{SignedDuration, Timestamp};

use super::apply_set::{ApplySet, Stage};
use super::live_keys::{self, Values};
use super::{Job, ROLLBACK_HINT};
use crate::base::diag::{Error, Result, Span, git_path};
use crate::base::tree::{self, Tree};
use crate::format::sops::{Format, SopsFile};
use crate::format::yaml;
use crate::k8s::object::{self, Id};
use crate::live::cluster::bootstrap::guarded;
use crate::live::cluster::wanted::Wanted;
use crate::live::cluster::{Client, Json, MANAGER, items, owner, text};

/// Both times are in whole seconds, and that of a SOPS file may be one ahead.
const CLOCK_STEP: SignedDuration = SignedDuration::from_secs(1);

/// For a file that has gone back in the work tree only.
fn uncommitted_hint(file: &str) -> String {
    format!(
        "undo that with `git checkout HEAD -- {}`; to go back on purpose, commit the older \
         version, as `git revert` does, or pass `--allow-rollback`",
        git_path(file)
    )
}

/// `due` are the positions of the objects that differ from live ones.
pub(super) fn require_none(client: &Client, job: &Job<'_>, apply_set: &ApplySet, due: &[usize]) -> Result<()> {
    for (stage, wanted) in due.iter().map(|&position| &apply_set.objects[position]) {
        let live =
            || client.get_as(&wanted.address(), &wanted.shown, wanted.has_secrets).map(Option::unwrap_or_default);
        if *stage == Stage::Controllers {
            require_no_downgrade(job, wanted, &live()?)?;
        } else if let Some(file) = wanted.object.span.name().filter(|_| object::is_secret(&wanted.object)) {
            let history = job.repo.map(|repo| repo.versions(file)).transpose()?.unwrap_or_default();
            let current = job.tree.read(file)?.unwrap_or_default();
            require_committed(file, &current, &history)?;
            // The key and the git credential have a stricter rule of their own.
            if !guarded(job.cluster).contains(&wanted.address()) {
                require_no_older_values(job, wanted, &live()?, &current, &history)?;
            }
        }
    }
    Ok(())
}

/// `history` holds the committed versions of the file, the latest first.
fn require_committed(file: &str, current: &[u8], history: &[Vec<u8>]) -> Result<()> {
    let current = tree::comparable(current);
    if history.iter().position(|version| tree::comparable(version) == current).is_some_and(|age| age > 0) {
        return Err(Error::in_file(file, "the work tree has an older version of this file than HEAD")
            .hint(uncommitted_hint(file)));
    }
    Ok(())
}

/// A Secret as one version of its file has it.
struct Version {
    values: Values,
    written: Option<Timestamp>,
}

impl Version {
    fn open(file: &[u8], wanted: &Wanted, job: &Job<'_>) -> Option<Self> {
        let text = tree::comparable(file);
        let objects =
            SopsFile::parse(&text, Format::Yaml, &Span::default()).ok()?.decrypt_unverified(job.keyring).ok()?;
        let secret = objects.iter().find(|object| Id::of(object) == Id::of(&wanted.object))?;
        let written =
            yaml::parse(&text, &Span::default()).ok()?.first()?.text_at(&["sops", "lastmodified"]).parse().ok();
        Some(Self { values: live_keys::values(secret), written })
    }
}

/// Only the values that `gen apply` has sent count. One that was set by hand is drift, which git's value mends.
fn require_no_older_values(
    job: &Job<'_>,
    wanted: &Wanted,
    live: &Json,
    current: &[u8],
    history: &[Vec<u8>],
) -> Result<()> {
    let is_apply = |entry: &&Json| entry["manager"] == MANAGER && entry["operation"] == "Apply";
    let sent = items(live, "/metadata/managedFields").iter().find(is_apply).filter(|_| owner(live).name.is_empty());
    let Some((sent, current)) = sent.zip(Version::open(current, wanted, job)) else { return Ok(()) };
    let history: Vec<Version> = history.iter().filter_map(|bytes| Version::open(bytes, wanted, job)).collect();
    let sent_at: Option<Timestamp> = text(sent, "/time").parse().ok();
    for (key, value) in live_keys::values(&yaml::from_json(live)) {
        let ours = current.values.get(&key);
        if ours == Some(&value) || sent["fieldsV1"]["f:data"].get(format!("f:{key}")).is_none() {
            continue;
        }
        let has_ours = |version: &&Version| version.values.get(&key) == ours;
        // History may be shallow, rewritten, or closed to this operator. A value that is younger needs no more proof.
        let written = history.iter().take_while(has_ours).last().unwrap_or(&current).written;
        let is_younger = written.zip(sent_at).is_some_and(|(written, sent)| written.duration_since(sent) > CLOCK_STEP);
        if !is_younger && !history.iter().any(|version| version.values.get(&key) == Some(&value)) {
            let message = format!("the cluster has a later `{key}` in the {} than this checkout", wanted.shown);
            return Err(Error::at(&wanted.object.span, message)
                .note("`gen apply` sent it from a commit that is not in this branch's history")
                .hint(ROLLBACK_HINT));
        }
    }
    Ok(())
}

/// The release of Flux that a controller is labelled with, and the name and the tag of its image.
fn releases(controller: &Json) -> [&str; 2] {
    let image = text(controller, "/spec/template/spec/containers/0/image").split('@').next().unwrap_or("");
    [text(controller, "/metadata/labels/app.kubernetes.io~1version"), image.rsplit('/').next().unwrap_or("")]
}

fn require_no_downgrade(job: &Job<'_>, wanted: &Wanted, live: &Json) -> Result<()> {
    let version = |release: &str| release.rsplit(':').next()?.strip_prefix('v')?.parse::<semver::Version>().ok();
    let (body, file) = (wanted.body(&Json::Null), job.cluster.components_file());
    for (ours, running) in releases(&body).into_iter().zip(releases(live)) {
        if version(ours).zip(version(running)).is_none_or(|(ours, running)| ours >= running) {
            continue;
        }
        let error = Error::new(format!("the {} runs {running}, and {ours} would be a downgrade", wanted.shown))
            .note("an older Flux may not read what a newer one has stored");
        let names = |bytes: &[u8], release: &str| {
            String::from_utf8_lossy(bytes)
                .split(|c: char| c.is_whitespace() || "/@\"'".contains(c))
                .any(|word| word == release)
        };
        let history = job.repo.map(|repo| repo.versions(&file)).transpose()?.unwrap_or_default();
        let head = job.repo.map(|repo| (&repo.head()? as &dyn Tree).read(&file)).transpose()?.flatten();
        if !history.iter().any(|bytes| names(bytes, running)) {
            return Err(error.hint(ROLLBACK_HINT));
        }
        if !head.is_some_and(|bytes| names(&bytes, ours)) {
            return Err(error.note("the work tree has an older Flux than HEAD").hint(uncommitted_hint(&file)));
        }
    }
    Ok(())
}
