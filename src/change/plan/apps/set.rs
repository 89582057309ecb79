//! Gives clusters new versions, by the first edit that changes those and nothing else.

use super::attempts::{Attempt, Target};
use super::fleet::{Difference, Fleet};
use super::goal::Goal;
use super::{AppChange, Log, manifests};
use crate::analysis::apps::{self, App, Version, VersionKind};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::Node;
use crate::k8s::object::{Image, ObjectKey, kinds};

pub(crate) struct Wanted<'a> {
    pub(crate) images: &'a [String],
    /// That of the chart.
    pub(crate) version: Option<&'a str>,
}

pub(crate) fn set(fleet: Fleet<'_>, name: &str, clusters: &[usize], wanted: &Wanted<'_>) -> Result<AppChange> {
    let mut goals: Vec<Goal> = Vec::new();
    for &cluster in clusters {
        let app = apps::require(&fleet.graphs[cluster], name)?;
        let versions = app.versions();
        for reference in wanted.images {
            let image = if is_for_values(reference, &versions) {
                Image::split(reference)
            } else {
                manifests::require_image(reference)?
            };
            for old in images_for(&app, &versions, image)? {
                if goals.iter().any(|goal| goal.cluster == cluster && goal.old.corresponds_to(old)) {
                    let message = format!("`--image` is given twice for the image {}", old.name);
                    return Err(Error::new(message).hint("keep one"));
                }
                goals.push(Goal::image(cluster, old, image)?);
            }
        }
        if let Some(version) = wanted.version {
            goals.push(Goal::chart(cluster, only_chart(&app, &versions)?, version)?);
        }
    }
    let new: Vec<&str> = wanted.version.into_iter().chain(wanted.images.iter().map(String::as_str)).collect();
    let message = format!("Set {name} to {} in {}", new.join(" and "), fleet.names(clusters));
    let mut log = Log::default();
    let fleet = reach(fleet, &goals, "--also", &mut log)?;
    Ok(log.finish(message, fleet))
}

/// An image whose name only the chart has goes by the path of its values, which need not be a valid name.
fn is_for_values(reference: &str, versions: &[Version]) -> bool {
    let image = Image::split(reference);
    let is_valid = manifests::require_image(&Image { name: "image", ..image }.to_string()).is_ok();
    is_valid && versions.iter().any(|version| version.kind == VersionKind::Image && version.name == image.name)
}

/// Those of that name; or all, if the app has only one image.
fn images_for<'v>(app: &App<'_>, versions: &'v [Version], image: Image<'_>) -> Result<Vec<&'v Version>> {
    let all: Vec<&Version> = versions.iter().filter(|version| version.kind == VersionKind::Image).collect();
    let mut names: Vec<&str> = all.iter().map(|version| version.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    match names[..] {
        [_] => Ok(all),
        _ if names.contains(&image.name) => Ok(all.into_iter().filter(|version| version.name == image.name).collect()),
        [] => Err(Error::new(format!("nothing in git names an image of {} in {}", app.name, app.graph.name))
            .note("a chart's own images are not in the repository")
            .hint(
                "pass `--version` to change the chart's version, or add the image's tag to the HelmRelease's `values`",
            )),
        _ => Err(Error::new(format!("{} has several images, and none is {}", app.name, image.name))
            .hint(format!("use one of: {}; to change an image's name, edit its file", names.join(", ")))),
    }
}

fn only_chart<'v>(app: &App<'_>, versions: &'v [Version]) -> Result<&'v Version> {
    let charts: Vec<&Version> = versions.iter().filter(|version| version.kind == VersionKind::Chart).collect();
    match charts[..] {
        [chart] => Ok(chart),
        [] => Err(Error::new(format!("{} has no chart in {}", app.name, app.graph.name))
            .hint("pass `--image NAME:TAG` for a new image")),
        _ => {
            let names: Vec<&str> = charts.iter().map(|chart| chart.member.name.as_str()).collect();
            Err(Error::new(format!("{} has several charts", app.name))
                .hint(format!("name one of its HelmReleases instead: {}", names.join(", "))))
        }
    }
}

/// Edits until every goal is reached. `flag` is the one that names a further cluster.
pub(super) fn reach<'a>(mut fleet: Fleet<'a>, goals: &[Goal], flag: &str, log: &mut Log) -> Result<Fleet<'a>> {
    let mut last_edit = String::new();
    for (position, goal) in goals.iter().enumerate().filter(|(_, goal)| !goal.fields.is_empty()) {
        goal.require_unshared(&fleet.graphs[goal.cluster])?;
        let is_side_effect = goal.is_reached(&fleet.graphs[goal.cluster]);
        if !is_side_effect {
            (fleet, last_edit) = reach_one(&fleet, goals, position, flag, log)?;
        }
        note_suspension(goal, &fleet.graphs[goal.cluster], log);
        let Goal { old, name, version, .. } = goal;
        let new = if *name == old.name { version.clone() } else { Image::at(name, version).to_string() };
        let place = if is_side_effect { "with the above" } else { &last_edit };
        let (cluster, kind) = (fleet.name(goal.cluster), old.kind.word());
        log.versions.push(format!("{cluster}: {kind} {} {} -> {new}  ({place})", old.name, old.shown()));
    }
    Ok(fleet)
}

/// The fleet after the first attempt that works, and words for its edit.
fn reach_one<'a>(
    fleet: &Fleet<'a>,
    goals: &[Goal],
    position: usize,
    flag: &str,
    log: &mut Log,
) -> Result<(Fleet<'a>, String)> {
    let (goal, clusters) = (&goals[position], Vec::from_iter(goals.iter().map(|goal| goal.cluster)));
    let (graph, old) = (&fleet.graphs[goal.cluster], &goal.old);
    let subject = format!("the {} {} in {}", old.kind.word(), old.name, graph.name);
    let mut refusal = Error::at(old.span(), format!("gen finds no edit that changes {subject}, and nothing else"));
    let Some((object, unit)) = graph.find_with_unit(&old.object) else { return Err(refusal) };
    let target = Target { goal, graph, object, unit };
    let mut hint = "make the change by hand, and see what it does with `gen diff`".to_owned();
    let others = fleet.graphs.iter().enumerate().filter(|(cluster, _)| !clusters.contains(cluster));
    for attempt in target.attempts(&fleet.files, &others.map(|(_, graph)| graph).collect::<Vec<_>>()) {
        let mut files = fleet.files.clone();
        let (words, made) = match (target.make(&attempt, &mut files), &attempt) {
            (Ok(None), _) => continue,
            (Ok(Some(span)), Attempt::InPlace) => (format!("edit {span}"), Ok(span)),
            (made, Attempt::InPlace) => (format!("edit {}", target.span()), made.map(Option::unwrap_or_default)),
            (made, Attempt::Images(span)) => {
                (format!("add to `images` in {span}"), made.map(Option::unwrap_or_default))
            }
            (made, Attempt::Patch(span)) => {
                (format!("add to `patches` in {span}"), made.map(Option::unwrap_or_default))
            }
        };
        let proven = made.and_then(|span| {
            let after = fleet.with(files)?;
            fleet
                .require_only(&after, &clusters, |difference| is_wanted(difference, goals, &after.graphs))
                .inspect_err(|_| {
                    if is_shared(fleet, &after, goal, &clusters) {
                        hint = format!(
                            "name each cluster that shares the files with `{flag}`, or give this one its own overlay"
                        );
                    }
                })?;
            match goals[..=position].iter().all(|goal| goal.is_reached(&after.graphs[goal.cluster])) {
                true => Ok((after, span)),
                false => Err(Error::new("it would have no effect, since something overrides it or does not read it")),
            }
        });
        match proven {
            Ok((after, span)) => {
                note_automation(&target, fleet, &span, log);
                let file = span.name().unwrap_or_default();
                return Ok(match attempt {
                    Attempt::InPlace => (after, span.to_string()),
                    _ => (after, format!("{file} now overrides {}", target.span())),
                });
            }
            Err(reason) => refusal = refusal.note(format!("if it were to {words}: {}", reason.message())),
        }
    }
    // Such a file cannot be changed by hand either.
    fleet.files.editable(target.span())?;
    Err(refusal.hint(hint))
}

/// Whether a cluster that was not named gets the new version too.
fn is_shared(before: &Fleet<'_>, after: &Fleet<'_>, goal: &Goal, named: &[usize]) -> bool {
    let mut others = (0..after.graphs.len()).filter(|cluster| !named.contains(cluster));
    others.any(|other| goal.is_reached(&after.graphs[other]) && !goal.is_reached(&before.graphs[other]))
}

fn note_suspension(goal: &Goal, graph: &Graph, log: &mut Log) {
    let own = graph.unit(&goal.old.member).into_iter();
    let mut units = own.chain(graph.find_with_unit(&goal.old.object).map(|(_, unit)| unit));
    if let Some(unit) = units.find(|unit| unit.is_suspended()) {
        log.note(format!("the {} of {} is suspended, so nothing changes until it is resumed", unit.key, graph.name));
    }
}

fn note_automation(target: &Target<'_>, fleet: &Fleet<'_>, edited: &Span, log: &mut Log) {
    let (span, cluster) = (target.span(), &target.graph.name);
    // An entry of `images` has the marker beside its tag.
    let lines = if fleet.files.line(span).contains("name:") { 3 } else { 1 };
    if (0..lines).any(|below| fleet.files.line(&span.below(below)).contains("$imagepolicy")) {
        log.note(match edited == span {
            true => format!("{span} has an `$imagepolicy` marker, so Flux's image automation may change it again"),
            false => format!("{cluster} no longer follows {span}, which Flux's image automation keeps up to date"),
        });
    }
}

/// Whether an object differs only in the fields of the goals, or only in what brings those about.
fn is_wanted(difference: &Difference<'_>, goals: &[Goal], graphs: &[Graph]) -> bool {
    let (Some(old), Some(new), graph) = (difference.old, difference.new, &graphs[difference.cluster]) else {
        return false;
    };
    let own = goals.iter().filter(|goal| goal.cluster == difference.cluster && goal.old.object == difference.key);
    let own: Vec<&Goal> = own.filter(|goal| !goal.fields.is_empty()).collect();
    let [old, new] = [old, new].map(|object| {
        let mut object = object.clone();
        own.iter().for_each(|goal| goal.apply(&mut object));
        drop_means(&mut object, graph);
        object
    });
    old.same_data(&new)
}

/// Takes away the fields whose whole effect shows in other objects of the graph.
fn drop_means(object: &mut Node, graph: &Graph) {
    let key = ObjectKey::of(object);
    let mut readers =
        graph.kustomizations().filter(|unit| unit.variable_sources().any(|source| source.key == key)).peekable();
    if key.kind == "ConfigMap" && readers.peek().is_some() && readers.all(Unit::has_objects) {
        object.remove("data");
    }
    if object.is(kinds::KUSTOMIZATION)
        && graph.unit(&key).is_some_and(Unit::has_objects)
        && let Some(spec) = object.get_mut("spec")
    {
        ["patches", "images", "postBuild"].iter().for_each(|field| drop(spec.remove(field)));
    }
}
