//! Takes an app out of clusters, with the files that nothing reads any more.

use std::collections::BTreeSet;

use super::files::{self, Files};
use super::fleet::Fleet;
use super::layout::{self, Anchor};
use super::{AppChange, Log, manifests};
use crate::analysis::apps::{self, App};
use crate::analysis::{Comparison, Graph, Unit};
use crate::base::diag::{BOLD, Error, Result, Span};
use crate::base::sides::Sides;
use crate::base::tree::{Kind, Overlay, path};
use crate::change::plan::CHECKER;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{ObjectKey, kinds};
use crate::review::diff;

pub(crate) fn remove(start: Fleet<'_>, name: &str, clusters: &[usize]) -> Result<AppChange> {
    let doomed: Vec<App<'_>> =
        clusters.iter().map(|at| apps::require(&start.graphs[*at], name)).collect::<Result<_>>()?;
    let mut shrunk = None;
    for (&cluster, app) in clusters.iter().zip(&doomed) {
        // Members in several files go one by one.
        for _ in 0..app.members.len().max(1) {
            let fleet = shrunk.as_ref().unwrap_or(&start);
            if let Some(app) = apps::find(&fleet.graphs[cluster], &app.full_name())? {
                shrunk = Some(fleet.with(take_out(&fleet.files, &app)?)?);
            }
        }
    }
    let shrunk = shrunk.as_ref().unwrap_or(&start);
    let after = shrunk.with(without_unread(&start, shrunk, &doomed)?)?;
    let refusal = || Error::new(format!("gen cannot take {name} out of {} alone", start.names(clusters)));
    let by_hand = "make the change by hand, and see what it does with `gen diff`";
    let proven = start.require_only(&after, clusters, |difference| {
        let is_own = |object: &Node| doomed.iter().any(|app| app.has_member(object));
        difference.new.is_none() && difference.old.is_none_or(|old| !apps::is_member(old) || is_own(old))
    });
    proven.map_err(|reason| {
        refusal()
            .caused_by(&reason)
            .hint(format!("if other clusters share its files, name each with `--also`; otherwise {by_hand}"))
    })?;
    let mut log = Log::default();
    for (&cluster, app) in clusters.iter().zip(&doomed) {
        let graph = &after.graphs[cluster];
        if apps::find(graph, &app.full_name())?.is_some() {
            return Err(refusal().note("something else applies it too").hint(by_hand));
        }
        require_no_dependent(app, graph)?;
        note_leftovers(app, graph, &mut log);
    }
    let report = deletions(&start, &after)?;
    Ok(AppChange { report, ..log.finish(format!("Remove the app {name} from {}", start.names(clusters)), after) })
}

/// The files without the entry that brings the app, and without the patches that are only for it.
fn take_out<'a>(before: &Files<'a>, app: &App<'_>) -> Result<Files<'a>> {
    let (anchor, mut files) = (Anchor::of(before, app, app.owns_unit())?, before.clone());
    let entry = &anchor.entry;
    let is_file = before.look(|tree| tree.kind(&entry.path))? == Some(Kind::File);
    // All else in a file belongs to the app only if the file is named for it.
    let is_all_own = !anchor.is_shared && !app.owns_unit() && is_named_for(&entry.path, app.name);
    let has_more = is_file && !is_all_own && files.remove_document(&anchor.object.span)?;
    match &entry.lister {
        _ if has_more => {}
        Some(lister) => layout::unlist(&mut files, lister, &entry.path)?,
        None if is_file => files.delete(&entry.path),
        None => before.look(|tree| tree.files(&entry.path))?.iter().for_each(|file| files.delete(file)),
    }
    let listers: BTreeSet<String> =
        entry.lister.iter().cloned().chain(layout::start_file(before, anchor.unit)).collect();
    for lister in &listers {
        drop_patches(&mut files, lister, anchor.object)?;
        drop_images(&mut files, lister, app)?;
    }
    // Flux fails on a path that git no longer has, and prunes nothing.
    let top = layout::start_folder(before, anchor.unit)?;
    if files.look(|tree| tree.files(&top))?.is_empty() {
        files.write(&path::child(&top, "kustomization.yaml"), files::print(&[manifests::kustomization(&[])]));
    }
    Ok(files)
}

/// Whether a path has the name as whole words: `web-release.yaml` is named for `web`, and `webhooks.yaml` is not.
fn is_named_for(path: &str, name: &str) -> bool {
    let words = |text: &str| format!("-{}-", text.replace(['/', '.', '_'], "-"));
    words(path).contains(&words(name))
}

fn drop_patches(files: &mut Files<'_>, lister: &str, object: &Node) -> Result<()> {
    let is_object = |kind: &str, name: &str| (kind, name) == (object.kind(), object.name());
    let before = files.clone();
    let is_for_it = |item: &Node| {
        let file = path::join(path::parent(lister), item.given(&["path"]).unwrap_or(item.text()));
        let text = item.given(&["patch"]).map(str::to_owned).or_else(|| before.text(&file?).ok()).unwrap_or_default();
        let patch = yaml::parse_one(&text, &Span::default()).ok();
        match item.given(&["target", "name"]) {
            Some(name) => is_object(item.given(&["target", "kind"]).unwrap_or(object.kind()), name),
            // A target without a name may select others too, and then the proof fails.
            None => patch.is_some_and(|patch| is_object(patch.kind(), patch.name())),
        }
    };
    files.edit(&Span::file(lister), |editor| {
        let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"];
        lists.iter().try_for_each(|key| files::remove_items(editor, key, is_for_it).map(drop))
    })
}

/// Takes out the entries of `images` for those that no other app of the cluster has.
fn drop_images(files: &mut Files<'_>, lister: &str, app: &App<'_>) -> Result<()> {
    let names = |app: &App<'_>| app.versions().into_iter().map(|version| version.name).collect::<BTreeSet<_>>();
    let mut own = names(app);
    for other in apps::all(app.graph).iter().filter(|other| other.full_name() != app.full_name()) {
        own = &own - &names(other);
    }
    let is_own = |item: &Node| own.contains(item.given(&["newName"]).unwrap_or(item.text_at(&["name"])));
    files.edit(&Span::file(lister), |editor| files::remove_items(editor, "images", is_own).map(drop))
}

/// Deletes the apps' files that no cluster reads any more, unless a kustomization that stays names them. What is
/// there for any app to use, such as a component, stays too.
fn without_unread<'a>(before: &Fleet<'a>, after: &Fleet<'a>, apps: &[App<'_>]) -> Result<Files<'a>> {
    let units = apps.iter().flat_map(|app| [app.unit, app.graph.root()]);
    let folders: Vec<String> = units.filter_map(|unit| layout::start_folder(&before.files, unit).ok()).collect();
    let is_own = |file: &&String| {
        apps.iter().any(|app| file.contains(app.name)) || folders.iter().any(|folder| path::is_within(file, folder))
    };
    let mut unread: BTreeSet<&String> = before.read.difference(&after.read).filter(is_own).collect();
    let mut staying: Vec<String> = after.carried().into_iter().filter(|file| !unread.contains(file)).collect();
    let mut named = BTreeSet::new();
    while !staying.is_empty() {
        for file in staying.iter().filter(|file| layout::is_kustomization_file(file)) {
            if let Ok(document) = after.files.look(|tree| layout::parse(tree, file)) {
                layout::mentioned(&document, path::parent(file), &mut named);
            }
        }
        let is_named = |file: &&String| {
            named.contains(*file) || (layout::is_kustomization_file(file) && named.contains(path::parent(file)))
        };
        staying = unread.extract_if(.., is_named).cloned().collect();
    }
    let mut files = after.files.clone();
    unread.into_iter().for_each(|file| files.delete(file));
    Ok(files)
}

fn require_no_dependent(app: &App<'_>, after: &Graph) -> Result<()> {
    let is_gone = |key: &ObjectKey| app.graph.unit(key).is_some() && after.unit(key).is_none();
    let waiting = |unit: &Unit| {
        let needed = unit.depends_on().find(|needed| is_gone(&needed.key))?;
        Some(Error::at(&needed.span, format!("the {} of {} depends on {}", unit.key, after.name, app.name)))
    };
    let error = after.units.iter().find_map(waiting);
    error.map_or(Ok(()), |error| {
        Err(error.hint("remove that first, or take this entry out of its `dependsOn` and commit"))
    })
}

fn note_leftovers(app: &App<'_>, after: &Graph, log: &mut Log) {
    let secrets = app.needed_secrets().into_keys().filter(|key| after.find(key).is_some());
    let mut left: Vec<String> = secrets.map(|key| format!("the {key}")).collect();
    let is_empty = !apps::all(after).iter().any(|other| other.namespace == app.namespace);
    let key = ObjectKey::in_group(kinds::NAMESPACE, "", app.namespace);
    left.extend(after.find(&key).filter(|_| is_empty).map(|_| format!("the Namespace {}", app.namespace)));
    if !left.is_empty() {
        log.note(format!("{} keeps {}", after.name, left.join(", ")));
    }
}

/// What Flux deletes and orphans, in the words of `gen diff`.
fn deletions(before: &Fleet<'_>, after: &Fleet<'_>) -> Result<String> {
    let trees: Sides<Overlay<'_>> = Sides { base: before.files.tree(), head: after.files.tree() };
    let report = diff::compare(&Comparison::of(trees, before.options())?, None, &CHECKER)?;
    Ok(format!("\n{BOLD}Once Flux has this commit:{BOLD:#}\n{}", diff::danger_lines(&report)))
}
