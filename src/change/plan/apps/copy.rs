//! Brings an app into a cluster that lacks it, in the way that another cluster has it. Secrets stay behind.

use std::collections::BTreeSet;

use super::Log;
use super::files::{self, Files};
use super::fleet::Fleet;
use super::layout::{self, Anchor};
use super::no_secrets::require_no_secret;
use crate::analysis::apps::{self, App};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{Kind, Tree, path};
use crate::engine::kustomize;
use crate::format::sops::ciphertext;
use crate::format::yaml::{self, Editor, Node, Step};
use crate::k8s::object::{self, ObjectKey};

const BY_HAND: &str = "add the app to that cluster by hand; from then on, `gen app promote` copies its versions";

/// The fleet with the app in the cluster `to` as well. The clusters `named` may get it too.
pub(super) fn copy<'a>(
    fleet: &Fleet<'a>,
    app: &App<'_>,
    [from, to]: [usize; 2],
    named: &[usize],
    log: &mut Log,
) -> Result<Fleet<'a>> {
    let (source, target) = (&fleet.graphs[from], &fleet.graphs[to]);
    let refusal = || Error::new(format!("gen cannot bring {} from {} to {}", app.name, source.name, target.name));
    let by_unit = app.owns_unit() || (app.is_alone() && target.unit(&app.unit.key).is_none());
    if let Some(unit) = target.unit(&app.unit.key).filter(|_| by_unit) {
        return Err(refusal()
            .note(format!("{} has the {}, but it applies no such app", target.name, unit.key))
            .hint(BY_HAND));
    }
    let anchor = Anchor::of(&fleet.files, app, by_unit)?;
    let counterpart = if anchor.unit.parent.is_none() { Some(target.root()) } else { target.unit(&anchor.unit.key) };
    let counterpart = counterpart.filter(|unit| unit.has_objects()).ok_or_else(|| {
        refusal().note(format!("{} builds no {}, which applies the app", target.name, anchor.unit.key)).hint(BY_HAND)
    })?;
    let (old_top, top) =
        (layout::start_folder(&fleet.files, anchor.unit)?, layout::start_folder(&fleet.files, counterpart)?);
    let folders = [(old_top, top.clone()), (fleet.folder(from), fleet.folder(to))];
    let mut copier = Copier { fleet, files: fleet.files.clone(), clusters: [from, to], folders, log };
    let entry = if by_unit { copier.kustomization(app, &anchor)? } else { copier.entry(&anchor)? };
    let entry = copier.enclose(&anchor, entry, &top)?;
    let mut files = copier.files;
    layout::list(&mut files, &top, &entry)?;

    let after = fleet.with(files)?;
    let new = apps::find(&after.graphs[to], app.name).or_else(|_| apps::find(&after.graphs[to], &app.full_name()))?;
    let proven = fleet.require_only(&after, named, |difference| {
        let is_own =
            |object: &Node| app.members.iter().any(|own| (own.kind(), own.name()) == (object.kind(), object.name()));
        let is_other_app = |object: &Node| apps::is_member(object) && !is_own(object);
        fleet.graphs[difference.cluster].find(&difference.key).is_none() && !difference.new.is_some_and(is_other_app)
    });
    proven.map_err(|reason| {
        refusal()
            .caused_by(&reason)
            .hint(format!("if other clusters would get it too, name each with `--to`; otherwise {BY_HAND}"))
    })?;
    if new.is_none_or(|new| new.namespace.is_empty() && !app.namespace.is_empty()) {
        return Err(refusal().note(format!("{entry} would not give it the app in a namespace")).hint(BY_HAND));
    }
    // One of the cluster's own may come into a new namespace, as a component does it.
    let own: BTreeSet<_> = target.objects().filter(|own| object::is_secret(own)).map(|own| own.span.name()).collect();
    let is_foreign = |object: &&Node| object::is_secret(object) && !own.contains(&object.span.name());
    if let Some(secret) = after.graphs[to].objects().filter(is_foreign).min_by_key(|object| ObjectKey::of(object)) {
        return Err(Error::at(
            &secret.span,
            format!("{} would get the {} with the app", target.name, ObjectKey::of(secret)),
        )
        .note("Secrets never travel with an app")
        .hint("move it out of the files that the clusters share, and give each its own with `gen secret create`"));
    }
    Ok(after)
}

struct Copier<'c, 'a> {
    fleet: &'c Fleet<'a>,
    files: Files<'a>,
    clusters: [usize; 2],
    /// Folders of the first cluster, each with that of the second which plays the same part.
    folders: [(String, String); 2],
    log: &'c mut Log,
}

impl Copier<'_, '_> {
    /// The second cluster's place for a path of the first one's; `None` for a path that is not the first one's alone.
    fn counterpart(&self, own: &str) -> Option<String> {
        let names = self.clusters.map(|cluster| self.fleet.name(cluster));
        let pair = self.folders.iter().find(|(old, new)| old != new && !old.is_empty() && path::is_within(own, old));
        let renamed = |[from, to]: [String; 2]| {
            let (padded, from) = (format!("/{own}/"), format!("/{from}/"));
            padded.contains(&from).then(|| padded.replacen(&from, &format!("/{to}/"), 1).trim_matches('/').to_owned())
        };
        let by_name = || renamed(names.map(str::to_owned)).or_else(|| renamed(differing_parts(names)?));
        pair.and_then(|(old, new)| path::join(new, &path::relative(old, own))).or_else(by_name)
    }

    /// Copies the app's Flux Kustomization and its overlay, and returns the file to list.
    fn kustomization(&mut self, app: &App<'_>, anchor: &Anchor<'_>) -> Result<String> {
        let (span, folder) = (&anchor.object.span, layout::start_folder(&self.files, app.unit)?);
        let Some(mut file) = self.counterpart(span.name().unwrap_or_default()) else { return self.entry(anchor) };
        if self.files.exists(&file)? || anchor.is_shared {
            file = path::child(path::parent(&file), &format!("{}.yaml", app.unit.key.name));
        }
        let text = self.files.document(span)?;
        let written = yaml::parse_one(&text, &Span::default())?;
        require_no_secret(&written).map_err(|error| error.without_place().or_at(span))?;
        self.files.create(&file, text)?;
        let mut fields = Vec::new();
        match self.counterpart(&folder) {
            Some(new) => {
                self.folder(&folder, &new)?;
                let old_path = written.text_at(&["spec", "path"]);
                let new_path = self.counterpart(&object::plain_path(old_path));
                fields.extend(new_path.map(|new| ("path", Node::string(&format!("./{new}")))));
            }
            None => self.require_base(&folder)?,
        }
        let [old_root, new_root] = self.clusters.map(|cluster| self.fleet.root(cluster));
        for field in ["sourceRef", "serviceAccountName", "decryption"] {
            let is_roots = written.spec(field).zip(old_root.spec(field)).is_some_and(|(own, root)| own.same_data(root));
            let new = new_root.spec(field).filter(|_| is_roots);
            fields.extend(new.map(|new| (field, yaml::from_json(&yaml::to_json(new)))));
        }
        self.files.edit(&Span::file(&file), |editor| {
            fields.into_iter().try_for_each(|(key, value)| editor.set(&[Step::Key("spec")], key, value))
        })?;
        if ["postBuild", "patches", "components"].iter().any(|field| written.spec(field).is_some()) {
            self.note_settings(&file);
        }
        Ok(file)
    }

    /// Fails for what looks like the first cluster's overlay under another name.
    fn require_base(&self, folder: &str) -> Result<()> {
        let tree: &dyn Tree = &self.files.tree();
        let document = kustomize::find_file(tree, folder)?.map(|file| layout::parse(tree, &file)).transpose()?;
        let is_overlay =
            document.is_some_and(|own| own.list_at(&["resources"]).iter().any(|item| item.text().starts_with("..")));
        let users = self.fleet.graphs.iter().filter(|graph| graph.kustomizations().any(|unit| unit.path() == folder));
        if is_overlay && users.count() < 2 && !folder.split('/').any(|part| ["base", "bases"].contains(&part)) {
            let [from, to] = self.clusters.map(|cluster| self.fleet.name(cluster));
            let message =
                format!("this looks like an overlay for {from}, and gen cannot tell where the one for {to} belongs");
            return Err(Error::in_file(folder, message).hint(BY_HAND));
        }
        Ok(())
    }

    /// Copies an entry if it is the first cluster's own, and returns the path to list.
    fn entry(&mut self, anchor: &Anchor<'_>) -> Result<String> {
        let old = &anchor.entry.path;
        if anchor.is_shared {
            return Err(Error::at(&anchor.object.span, "this file holds other apps too")
                .hint("move the app to a file of its own"));
        }
        let Some(new) = self.counterpart(old) else {
            let (from, lister) = (self.fleet.name(self.clusters[0]), anchor.entry.lister.as_deref().unwrap_or(old));
            self.log.note(format!("only the versions come along of what {from} sets for the app in {lister}"));
            return Ok(old.clone());
        };
        if self.files.look(|tree| tree.kind(old))? == Some(Kind::Dir) {
            self.folder(old, &new)?;
        } else if self.holds_secret(old)? {
            return Err(Error::in_file(old, "this file holds a Secret too, and Secrets never travel with an app")
                .hint("move the Secret to a file of its own"));
        } else {
            self.file(old, &new)?;
            self.note_settings(&new);
        }
        Ok(new)
    }

    /// Where the first cluster lists the entry in folders that the second lacks, such as one for a namespace, those
    /// are made with this entry alone. Returns the path to list.
    fn enclose(&mut self, anchor: &Anchor<'_>, mut entry: String, top: &str) -> Result<String> {
        for old_dir in path::upwards(path::parent(anchor.entry.lister.as_deref().unwrap_or_default())) {
            let dir = self.counterpart(old_dir).filter(|dir| path::is_within(dir, top) && dir != top);
            let Some(dir) = dir.filter(|dir| self.fleet.files.exists(dir).is_ok_and(|exists| !exists)) else { break };
            let Some(old) = self.files.look(|tree| kustomize::find_file(tree, old_dir))? else { continue };
            let new = path::child(&dir, path::file_name(&old));
            self.files.create(&new, self.files.text(&old)?)?;
            let resources = Node::list([Node::string(&path::relative(&dir, &entry))]);
            self.files.edit(&Span::file(&new), |editor| {
                editor.unset(&[], "secretGenerator")?;
                require_no_secret(editor.node())?;
                editor.set(&[], "resources", resources)
            })?;
            entry = dir;
        }
        Ok(entry)
    }

    fn note_settings(&mut self, new: &str) {
        let [from, to] = self.clusters.map(|cluster| self.fleet.name(cluster));
        self.log.note(format!("{new} has the settings of {from}; see that they suit {to}"));
    }

    fn documents(&self, file: &str) -> Result<Vec<Node>> {
        let text = self.files.text(file)?;
        let is_yaml = path::is_yaml(file) || layout::is_kustomization_file(file);
        let parsed = yaml::parse(&text, &Span::file(file)).ok().filter(|_| is_yaml);
        Ok(parsed.unwrap_or_else(|| vec![Node::string(&text).at(&Span::file(file))]))
    }

    fn holds_secret(&self, file: &str) -> Result<bool> {
        Ok(ciphertext::is_in(self.files.text(file)?) || self.documents(file)?.iter().any(object::resembles_secret))
    }

    fn file(&mut self, old: &str, new: &str) -> Result<()> {
        self.documents(old)?.iter().try_for_each(require_no_secret)?;
        self.files.create(new, self.files.text(old)?)
    }

    /// Copies the files of a folder that a build reads, less those with secrets and the entries that name them.
    fn folder(&mut self, old: &str, new: &str) -> Result<()> {
        let mut all = self.files.look(|tree| tree.files(old))?;
        all.retain(|file| self.fleet.read.contains(file));
        let mut secret = BTreeSet::new();
        for file in &all {
            if layout::is_kustomization_file(file) {
                let document = self.files.look(|tree| layout::parse(tree, file))?;
                document
                    .get("secretGenerator")
                    .into_iter()
                    .for_each(|all| layout::mentioned(all, path::parent(file), &mut secret));
            } else if self.holds_secret(file)? {
                secret.insert(file.clone());
            }
        }
        let mut has_settings = false;
        for file in &all {
            let copy = path::child(new, &path::relative(old, file));
            if secret.contains(file) {
                self.log.note(format!("{file} stays behind, since it holds a secret"));
            } else if layout::is_kustomization_file(file) {
                let mut editor = Editor::new(&self.files.text(file)?, &Span::file(file))?;
                self.adapt(&mut editor, [file, &copy].map(|file| path::parent(file)), old, &secret)?;
                require_no_secret(editor.node())?;
                let plain = ["apiVersion", "kind", "resources", "namespace", "images", "patches"];
                has_settings |= editor.node().entries().iter().any(|entry| !plain.contains(&entry.key.text.as_str()))
                    || editor.node().list_at(&["patches"]).iter().any(|patch| !is_version_patch(patch));
                let text = editor.finish().map_or_else(|| self.files.text(file), Ok)?;
                self.files.create(&copy, text)?;
            } else {
                has_settings = true;
                self.file(file, &copy)?;
            }
        }
        if has_settings {
            self.note_settings(new);
        }
        Ok(())
    }

    /// Makes a kustomization file of the folder `from` fit the folder `to`. All below `copied` moves with it.
    fn adapt(&self, editor: &mut Editor, [from, to]: [&str; 2], copied: &str, secret: &BTreeSet<String>) -> Result<()> {
        editor.unset(&[], "secretGenerator")?;
        let is_secret = |item: &Node| {
            let named = path::join(from, item.given(&["path"]).unwrap_or(item.text()));
            named.is_some_and(|file| secret.contains(&file))
        };
        for key in ["resources", "patches", "patchesStrategicMerge"] {
            files::remove_items(editor, key, is_secret)?;
        }
        for key in layout::LISTS {
            for (index, item) in editor.node().list_at(&[key]).to_vec().iter().enumerate() {
                let outside = path::join(from, item.text()).filter(|named| !path::is_within(named, copied));
                let Some(named) = outside.filter(|_| item.text().starts_with("..")) else { continue };
                let wanted = self.counterpart(&named).unwrap_or(named);
                if path::join(to, item.text()).as_ref() != Some(&wanted) {
                    editor.insert(&[Step::Key(key)], index, Node::string(&path::relative(to, &wanted)))?;
                    editor.remove(&[Step::Key(key)], index + 1)?;
                }
            }
        }
        Ok(())
    }
}

/// What tells two names apart, such as `dev` and `prod` in `dev/00` and `prod/00`.
fn differing_parts(names: [&str; 2]) -> Option<[String; 2]> {
    let [from, to] = names.map(|name| name.split('/').collect::<Vec<_>>());
    let differing = from.iter().zip(&to).find(|(from, to)| from != to).filter(|_| from.len() == to.len());
    differing.map(|(from, to)| [(*from).to_owned(), (*to).to_owned()])
}

/// Whether an entry of `patches` sets a chart's version and nothing else.
fn is_version_patch(entry: &Node) -> bool {
    let patch = yaml::parse_one(entry.text_at(&["patch"]), &Span::default()).ok();
    let fields = patch.as_ref().and_then(|patch| patch.get("spec")).map(Node::entries);
    fields.is_some_and(|fields| fields.iter().all(|field| ["chart", "ref"].contains(&field.key.text.as_str())))
}
