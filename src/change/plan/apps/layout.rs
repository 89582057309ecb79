//! How the files of a Kustomization hang together: what lists what, and which entry brings an app.

use std::collections::BTreeSet;

use super::files::{self, Files};
use crate::analysis::Unit;
use crate::analysis::apps::{self, App};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Kind, Tree, path};
use crate::engine::kustomize;
use crate::format::yaml::{self, Node, Step};
use crate::k8s::object::kinds;

/// The fields of a kustomization file that bring objects.
pub(super) const LISTS: [&str; 3] = ["resources", "bases", "components"];

pub(super) fn is_kustomization_file(file: &str) -> bool {
    kustomize::FILE_NAMES.contains(&path::file_name(file))
}

/// The kustomization file of the repository that a unit starts at.
pub(super) fn start_file(files: &Files<'_>, unit: &Unit) -> Option<String> {
    let file = unit.start.name().filter(|file| is_kustomization_file(file))?;
    files.exists(file).ok()?.then(|| file.to_owned())
}

/// The folder of the repository that a unit builds.
pub(super) fn start_folder(files: &Files<'_>, unit: &Unit) -> Result<String> {
    let folder = match unit.start.name() {
        Some(file) if is_kustomization_file(file) => Some(path::parent(file)),
        Some(".") => Some(""),
        other => other,
    };
    let own = folder.filter(|folder| folder.is_empty() || files.look(|tree| tree.has_folder(folder)));
    own.map(str::to_owned).ok_or_else(|| {
        Error::at(&unit.definition.span, format!("the {} builds no folder of this checkout", unit.key))
            .hint("make the change by hand: in this object, or in the source that its objects come from")
    })
}

/// A file or a folder that a build takes in.
pub(super) struct Entry {
    pub(super) path: String,
    /// The kustomization file that lists it. Flux finds it by itself in a folder that has none.
    pub(super) lister: Option<String>,
}

pub(super) fn parse(tree: &dyn Tree, file: &str) -> Result<Node> {
    yaml::parse_one(&tree.text(file)?.unwrap_or_default(), &Span::file(file))
}

fn entries(tree: &dyn Tree, dir: &str) -> Result<Vec<Entry>> {
    let Some(file) = kustomize::find_file(tree, dir)? else {
        let found = tree.list(dir)?.into_iter().filter(|(name, kind)| *kind == Kind::Dir || path::is_yaml(name));
        return Ok(found.map(|(name, _)| Entry { path: path::child(dir, &name), lister: None }).collect());
    };
    let document = parse(tree, &file)?;
    let listed = LISTS.iter().flat_map(|key| document.list_at(&[key])).filter_map(|item| path::join(dir, item.text()));
    Ok(listed.map(|path| Entry { path, lister: Some(file.clone()) }).collect())
}

/// An entry, and all that it leads to.
fn reach(tree: &dyn Tree, start: &str) -> Result<BTreeSet<String>> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![start.to_owned()]);
    while let Some(next) = waiting.pop() {
        if seen.insert(next.clone()) && tree.kind(&next)? == Some(Kind::Dir) {
            waiting.extend(entries(tree, &next)?.into_iter().map(|entry| entry.path));
        }
    }
    Ok(seen)
}

/// What brings an app into a cluster.
pub(super) struct Anchor<'g> {
    /// The app's own Flux Kustomization, or else one of its members.
    pub(super) object: &'g Node,
    /// The unit that applies that object.
    pub(super) unit: &'g Unit,
    /// A folder that is named for the app and holds no other, or else the object's file.
    pub(super) entry: Entry,
    /// That file holds other apps too.
    pub(super) is_shared: bool,
}

impl<'g> Anchor<'g> {
    /// `by_unit` says that the app comes and goes with its Flux Kustomization.
    pub(super) fn of(files: &Files<'_>, app: &App<'g>, by_unit: bool) -> Result<Self> {
        let no_entry = |object: &Node, unit: &Unit| {
            Error::at(&object.span, format!("gen cannot tell which entry of the {} brings this", unit.key))
                .hint("make the change by hand, and see what it does with `gen diff`")
        };
        let own = app.graph.find_with_unit(&app.unit.key).filter(|_| by_unit);
        let Some((object, unit)) = own.or(app.members.first().map(|member| (*member, app.unit))) else {
            return Err(no_entry(&app.unit.definition, app.unit));
        };
        let is_other = |other: &&Node| {
            (apps::is_member(other) || other.is(kinds::KUSTOMIZATION))
                && !std::ptr::eq(*other, object)
                && !app.has_member(other)
        };
        let others: BTreeSet<&str> =
            unit.objects.iter().filter(is_other).filter_map(|other| other.span.name()).collect();
        let (tree, file): (&dyn Tree, _) = (&files.tree(), object.span.name().unwrap_or_default());
        let (mut dir, mut visited) = (start_folder(files, unit)?, BTreeSet::new());
        while visited.insert(dir.clone()) {
            for entry in entries(tree, &dir)? {
                let reached = reach(tree, &entry.path)?;
                if !reached.contains(file) {
                    continue;
                }
                let is_shared = others.iter().any(|other| reached.contains(*other));
                let is_named = entry.path.split('/').any(|part| part == app.name);
                if entry.path == file || (is_named && !is_shared) {
                    return Ok(Self { object, unit, entry, is_shared });
                }
                dir = entry.path;
                break;
            }
        }
        Err(no_entry(object, unit))
    }
}

/// Has the build that starts at the folder `top` take in a file or a folder.
pub(super) fn list(files: &mut Files<'_>, top: &str, entry: &str) -> Result<()> {
    let is_inside = path::is_within(entry, top);
    let between = path::upwards(path::parent(entry)).filter(|dir| is_inside && path::is_within(dir, top));
    let found = between.chain([top]).find_map(|dir| files.look(|tree| kustomize::find_file(tree, dir)).transpose());
    let Some(file) = found.transpose()? else {
        let error = Error::in_file(top, format!("this folder has no kustomization.yaml that could list {entry}"));
        let hint = "write one that lists all the manifests in the folder, since Flux prunes those left out, and commit it; \
                    `kustomize create --autodetect --recursive` writes one";
        return if is_inside { Ok(()) } else { Err(error.hint(hint)) };
    };
    if files.look(|tree| reach(tree, path::parent(&file)))?.contains(entry) {
        return Ok(());
    }
    let relative = path::relative(path::parent(&file), entry);
    files.edit(&Span::file(&file), |editor| {
        let has_dots = editor.node().list_at(&["resources"]).iter().any(|item| item.text().starts_with("./"));
        let spelled = if has_dots && !relative.starts_with("..") { format!("./{relative}") } else { relative };
        editor.push(&[Step::Key("resources")], Node::string(&spelled))
    })
}

/// Takes an entry out of the file that lists it.
pub(super) fn unlist(files: &mut Files<'_>, lister: &str, entry: &str) -> Result<()> {
    let is_it = |item: &Node| path::join(path::parent(lister), item.text()).is_some_and(|listed| listed == entry);
    files.edit(&Span::file(lister), |editor| {
        LISTS.iter().try_for_each(|key| files::remove_items(editor, key, is_it).map(drop))
    })
}

/// The paths that any text of a kustomization file in `dir` could mean. A generator's file may follow a `=`.
pub(super) fn mentioned(node: &Node, dir: &str, paths: &mut BTreeSet<String>) {
    let text = node.text().rsplit('=').next().filter(|text| !text.is_empty());
    paths.extend(text.and_then(|text| path::join(dir, text)));
    node.children().for_each(|child| mentioned(child, dir, paths));
}
