//! Gives clusters the versions that another one has of an app, or the app itself.

use std::collections::BTreeSet;

use super::fleet::Fleet;
use super::goal::Goal;
use super::{AppChange, Log, copy, namespace, section, set};
use crate::analysis::apps::{self, App, Form, KeysRead, Version, VersionKind};
use crate::analysis::{Graph, Unit};
use crate::base::diag::{Error, Result};
use crate::base::{range, version};
use crate::change::plan::secrets::NamespaceChoice;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{self, Id, Image, ObjectKey};

pub(crate) fn promote(
    start: Fleet<'_>,
    name: &str,
    from: usize,
    targets: &[usize],
    choice: Option<NamespaceChoice>,
) -> Result<AppChange> {
    if targets.contains(&from) {
        return Err(
            Error::new("`--from` and `--to` name the same cluster").hint("give `--from` and `--to` different clusters")
        );
    }
    let (source, mut log) = (apps::require(&start.graphs[from], name)?, Log::default());
    let (mut grown, mut added) = (None, Vec::new());
    for &to in targets {
        let fleet = grown.as_ref().unwrap_or(&start);
        if apps::find(&fleet.graphs[to], name)?.is_none() {
            require_absent(fleet, &source, to)?;
            let mut after = copy::copy(fleet, &source, [from, to], targets, &mut log)?;
            let new = apps::require(&after.graphs[to], name)?;
            require_dependencies(&new, &fleet.graphs[to])?;
            let targeted = new.members.iter().filter_map(|member| member.given(&["spec", "targetNamespace"]));
            let namespaces: BTreeSet<String> = targeted.chain([new.namespace]).map(str::to_owned).collect();
            for namespace in namespaces.iter().filter(|name| object::names::is_dns_label(name)) {
                after = namespace::provide(fleet, after, to, namespace, choice, &mut log)?;
            }
            grown = Some(after);
        }
        if apps::find(&start.graphs[to], name)?.is_none() {
            added.push(to);
        }
    }
    let (mut goals, mut missing, mut objects) = (Vec::new(), Vec::new(), Vec::new());
    for &to in targets {
        let target = apps::require(&grown.as_ref().unwrap_or(&start).graphs[to], name)?;
        goals.extend(goals_for(&source, &target, to, &mut log)?);
        missing.extend(missing_secrets(&source, &target, added.contains(&to)));
        if added.contains(&to) {
            let new = target.graph.objects().filter(|object| start.graphs[to].find(&ObjectKey::of(object)).is_none());
            objects.extend(new.map(|object| format!("{}: {}", target.graph.name, Id::of(object))));
            let line = |new: &Version| {
                format!("{}: {} {} {}  (new)", target.graph.name, new.kind.word(), new.name, new.shown())
            };
            let is_kept = |new: &&Version| !goals.iter().any(|goal| goal.cluster == to && goal.old.corresponds_to(new));
            log.versions.extend(target.versions().iter().filter(is_kept).map(line));
        }
    }
    let message = format!("Promote {name} from {} to {}", start.name(from), start.names(targets));
    let fleet = set::reach(grown.unwrap_or(start), &goals, "--to", &mut log)?;
    let mut change = log.finish(message, fleet);
    change.report += &section("New objects:", &objects);
    change.report += &section("Secrets never travel with an app. These are missing:", &missing);
    Ok(change)
}

/// Fails if the app may be in a part of the cluster whose build fails.
fn require_absent(fleet: &Fleet<'_>, app: &App<'_>, cluster: usize) -> Result<()> {
    fleet.graphs[cluster].failures().next().map_or(Ok(()), |failure| {
        Err(failure.note(format!("so gen cannot tell whether {} has {}", fleet.name(cluster), app.name)))
    })
}

/// Fails if a new app would wait for ever. `before` is its cluster without it.
fn require_dependencies(app: &App<'_>, before: &Graph) -> Result<()> {
    let graph = app.graph;
    let new_units = graph.units.iter().filter(|unit| before.unit(&unit.key).is_none());
    let is_absent = |key: &ObjectKey| {
        graph.unit(key).is_none() && graph.external(key).is_none() && graph.could_hide(key, &|_| false).is_none()
    };
    match new_units.flat_map(Unit::depends_on).find(|needed| needed.known && is_absent(&needed.key)) {
        Some(needed) => {
            Err(Error::new(format!("{} depends on the {}, which {} lacks", app.name, needed.key, graph.name))
                .hint("promote that first; if it is not an app, add it by hand"))
        }
        None => Ok(()),
    }
}

fn goals_for(source: &App<'_>, target: &App<'_>, cluster: usize, log: &mut Log) -> Result<Vec<Goal>> {
    let (from, to) = (&source.graph.name, &target.graph.name);
    let (offered, held, mut goals) = (source.versions(), target.versions(), Vec::new());
    for new in &offered {
        let what = format!("the {} {}", new.kind.word(), new.name);
        let Some(old) = held.iter().find(|old| old.corresponds_to(new)).cloned().or_else(|| unset_tag(new, target))
        else {
            log.note(format!("{to} has no counterpart of {what} at {}, so that is not promoted", new.span()));
            continue;
        };
        if let Some((unknown, name)) = [(new, from), (&old, to)].into_iter().find(|(version, _)| !version.is_known()) {
            return Err(Error::at(unknown.span(), format!("gen cannot know which version of {what} runs in {name}"))
                .note("it depends on a value that only the cluster or a key can give")
                .hint(format!("set the version in {to} with `gen app set` instead; or give the variable its value under `variables` in gen.yaml")));
        }
        require_same_name(&old, new, [from, to], log)?;
        if let Form::Source(origin) = &new.form {
            let reference =
                |app: &App<'_>| app.graph.find(origin).and_then(|found| found.spec("ref")).map(yaml::to_json);
            if old.form != new.form || reference(source) != reference(target) {
                log.note(format!("{what} is what the {origin} holds, which differs in {to} and is not promoted"));
            }
        } else if new.version.is_empty() && !old.version.is_empty() {
            log.note(format!("{from} leaves the version of {what} to the chart, so {to} keeps {}", old.version));
        } else if new.version != old.version {
            note_direction(&old, new, [from, to], log);
            goals.push(Goal::following(cluster, &old, new)?);
        }
    }
    for old in held.iter().filter(|old| !offered.iter().any(|new| new.corresponds_to(old))) {
        log.note(format!(
            "{from} has no counterpart of the {} {} at {}, so that stays",
            old.kind.word(),
            old.name,
            old.span()
        ));
    }
    Ok(goals)
}

/// Where one cluster sets only the tag of a chart's own image, the other has that image too, with no tag set.
fn unset_tag(new: &Version, target: &App<'_>) -> Option<Version> {
    let Form::Parts { name, .. } = new.form else { return None };
    let is_it =
        |member: &&&Node| (member.kind(), member.name()) == (new.member.kind.as_str(), new.member.name.as_str());
    let member = target.members.iter().find(is_it).filter(|_| new.fields.get(name).is_none())?;
    let (key, fields) = (ObjectKey::of(member), Node::map([]).at(&member.span));
    Some(Version { version: String::new(), member: key.clone(), object: key, fields, ..new.clone() })
}

/// A version means nothing under another name. Only the registry may differ, as where each cluster has its mirror.
fn require_same_name(old: &Version, new: &Version, [from, to]: [&String; 2], log: &mut Log) -> Result<()> {
    let path = |version: &Version| Image::at(&version.name, "").registry_and_path().1.to_owned();
    if old.name == new.name || matches!(new.form, Form::Source(_)) {
        return Ok(());
    }
    if old.kind == VersionKind::Image && path(old) == path(new) {
        if old.version != new.version {
            log.note(format!("{to} keeps pulling from {}, which must have that version too", old.name));
        }
        return Ok(());
    }
    let hint = match old.kind {
        VersionKind::Image => {
            "change the image's name here and commit, or, if the app has only one image, replace it with `gen app set --image`"
        }
        VersionKind::Chart => "change the chart's name here, commit, and promote again",
    };
    Err(Error::at(old.span(), format!("{to} has the {} {} where {from} has {}", old.kind.word(), old.name, new.name))
        .hint(hint))
}

fn note_direction(old: &Version, new: &Version, [from, to]: [&String; 2], log: &mut Log) {
    let is_range = new.form == Form::Chart && !range::is_exact(&new.version) || new.fields.given(&["semver"]).is_some();
    let numbers = |of: &Version| {
        let parsed = version::parse(Image::at("", &of.version).tag).filter(|_| of.version.contains('.'));
        parsed.map(|parsed| [parsed.major, parsed.minor, parsed.patch])
    };
    if is_range {
        log.note(format!("`{}` is a range, so {to} may come to run another version than {from} does", new.version));
    }
    if numbers(new).zip(numbers(old)).is_some_and(|(new, old)| new < old) {
        log.note(format!("this takes {} in {to} back from {} to {}", old.name, old.version, new.version));
    }
}

/// A line for each Secret, or key of one, that the app has in the source and lacks in the target. For an app that
/// `is_new` there, also for those that it needs and that git has for neither.
fn missing_secrets(source: &App<'_>, target: &App<'_>, is_new: bool) -> Vec<String> {
    let (from, to) = (source.graph, target.graph);
    let moved = |key: &ObjectKey, old: &str, new: &str| {
        ObjectKey::new("Secret", if key.namespace == old { new } else { &key.namespace }, &key.name)
    };
    let mut needed = target.needed_secrets();
    if source.owns_unit() && is_new {
        let own = source.unit.objects.iter().filter(|object| object::is_secret(object)).map(ObjectKey::of);
        // A generated name has a hash, which the references of the copy lack.
        let own = own.filter(|key| object::names::without_hash(&key.name).is_none());
        for key in own {
            needed.entry(moved(&key, source.namespace, target.namespace)).or_default();
        }
    }
    let keys = |secret: &Node| object::data_values(secret).map(|(_, key, _)| key.to_owned()).collect::<BTreeSet<_>>();
    let line = |(key, used): (&ObjectKey, &KeysRead)| {
        let original = from.find(&moved(key, target.namespace, source.namespace)).map(keys);
        let name = format!("{}: {}/{}", to.name, key.namespace, key.name);
        let lacking: Vec<String> = match (to.find(key), original) {
            (None, _) if to.has(key) || to.external(key).is_some() => return None,
            (None, None) => return is_new.then(|| format!("{name}, which git has for neither cluster")),
            (None, Some(original)) => original.into_iter().collect(),
            (Some(own), original) => {
                original?.difference(&keys(own)).filter(|key| used.contains(key)).cloned().collect()
            }
        };
        (!lacking.is_empty()).then(|| format!("{name} needs {}", lacking.join(", ")))
    };
    needed.iter().filter_map(line).collect()
}
