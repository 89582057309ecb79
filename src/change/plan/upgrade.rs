//! Moves a cluster to a later Flux: the built-in one, or one that `flux install --export` wrote.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::installed::{self, Installed};
use super::{Edits, components, crd_removal, flux_changes, hand_edits, header, ignored_settings};
use crate::analysis::config::{Amendment, CONFIG_FILE, Cluster, Config, FLUX_VERSION, Manifests, Setting, USUAL_NAME};
use crate::analysis::{Graph, planned_graph};
use crate::base::diag::{Error, Result, Span, abridged};
use crate::base::tree::{self, Overlay, Tree};
use crate::format::yaml::Node;
use crate::k8s::apis::FluxVersion;
use crate::k8s::object::{Gvk, ObjectKey, kinds};

pub(crate) struct Upgrade<'a> {
    pub(crate) cluster: Option<&'a str>,
    /// The name and the text of exported manifests; the built-in ones by default.
    pub(crate) exported: Option<(&'a str, &'a str)>,
    /// Go on although objects use APIs that the new version does not serve.
    pub(crate) allow_removed_apis: bool,
    /// Go on although edits by hand to a vendored file are lost.
    pub(crate) drop_edits: bool,
}

/// The edits, and the version that they move to.
pub(crate) fn plan(work: &dyn Tree, upgrade: &Upgrade<'_>) -> Result<(Edits, String)> {
    let (mut amendment, config) = Amendment::open(work)?;
    let exported = upgrade.exported.map(|(name, text)| Exported::parse(name, text)).transpose()?;
    let version = exported.as_ref().map_or(FLUX_VERSION, |exported| &exported.version);
    let mut edits = Edits::default();
    let mut moved = Vec::new();
    for cluster in choose(&config, upgrade.cluster)? {
        let file = cluster.components_file();
        let text = current_text(work, &config, cluster)?;
        let current = Installed::parse(&text, &Span::file(&file))?;
        let is_vendored = cluster.flux.manifests == Manifests::Vendored;
        // Something else, such as Renovate, may have changed a vendored file.
        let from = current.version.as_deref().filter(|_| is_vendored).unwrap_or(&cluster.flux.version);
        if installed::release(from) > installed::release(version) {
            return Err(Error::in_file(
                &file,
                format!("the cluster {} has Flux {from}, and {version} would be a downgrade", cluster.name),
            )
            .note("an older Flux may not read what a newer one has stored")
            .hint("pass `--from` with what `flux install --export` of a later version writes"));
        }
        let mut settings = vec![Setting::new("flux", "version", json!(version))];
        match &exported {
            Some(exported) => {
                exported.require_namespace(cluster)?;
                if !is_vendored && !text.is_empty() && !header::is_pristine(&tree::comparable(text.as_bytes())) {
                    return Err(Error::in_file(&file, "this generated file was edited by hand")
                        .hint("run `gen render`, which shows how to keep the edit"));
                }
                exported.require_options(&config, cluster, is_vendored.then_some(&current))?;
                settings.push(Setting::new("flux", "manifests", json!(Manifests::Vendored)));
                settings.extend(exported.installed.settings());
                edits.write(&file, exported.text.to_owned());
            }
            None if is_vendored && current.version.as_deref() == Some(version) => {}
            None if is_vendored => {
                settings.push(Setting::new("flux", "manifests", Json::Null));
                // Once gen renders the file, gen.yaml alone counts, so the two must not disagree.
                let ignored = ignored_settings::find(work, &config, cluster).into_iter();
                ignored
                    .filter(|(key, _)| key != "version" && key != "interval")
                    .try_for_each(|(_, error)| Err(error))?;
                let unstated = current.options().into_iter().flatten().filter(|(key, _)| !config.states(cluster, key));
                settings.extend(unstated.map(|(key, value)| installed::setting(&key, value)));
                edits.delete(&file);
                edits.notes.push(format!("gen renders {file} from now on, with the options that it had"));
            }
            None => {}
        }
        settings.iter().try_for_each(|setting| amendment.set(cluster, setting))?;
        moved.push((cluster, current));
    }
    let (text, amended) = amendment.finish()?;
    for (cluster, current) in moved {
        let (file, flux) = (cluster.components_file(), &amended.clusters[&cluster.name].flux);
        let manifests = match &exported {
            Some(exported) => exported.text.to_owned(),
            None if flux.manifests == Manifests::Vendored => current_text(work, &config, cluster)?,
            None => components::render(flux)?,
        };
        let target = Installed::parse(&manifests, &Span::default())?;
        if Node::list(current.objects.clone()).same_data(&Node::list(target.objects.clone())) {
            continue;
        }
        let before = planned_graph(work, &config, cluster);
        let after = planned_graph(&Overlay::new(work, [(file, Some(manifests.as_bytes()))]), &config, cluster);
        let [had, has] = [&current, &target].map(|side| crd_removal::defined_by(&side.apis()));
        crd_removal::require_unused(&after, &(&had - &has))?;
        edits.notes.extend(check_apis(&before, &current, &target, upgrade.allow_removed_apis)?);
        if cluster.flux.manifests == Manifests::Vendored {
            let lost = hand_edits::lost(&current, &cluster.flux, &built(&before, &current), &built(&after, &target))?;
            edits.notes.extend(check_edits(cluster, lost, upgrade.drop_edits)?);
        }
        edits.notes.extend(consequences(&current, &target));
        let changes = |version| flux_changes::notes(&before, version, config.kubernetes_of(&cluster.name));
        edits.notes.extend(FluxVersion::parse(version).into_iter().flat_map(changes));
    }
    edits.write(CONFIG_FILE, text);
    Ok((edits, version.to_owned()))
}

/// Clusters on the built-in Flux of an earlier gen cannot be rendered, so they move together.
fn choose<'a>(config: &'a Config, name: Option<&str>) -> Result<Vec<&'a Cluster>> {
    let mut behind = config.select(name)?;
    behind.retain(|cluster| cluster.flux.manifests == Manifests::Builtin && cluster.flux.version != FLUX_VERSION);
    if behind.is_empty() { Ok(vec![config.one(name)?]) } else { Ok(behind) }
}

fn current_text(work: &dyn Tree, config: &Config, cluster: &Cluster) -> Result<String> {
    if cluster.flux.manifests == Manifests::External {
        return Err(Error::at(
            &config.locate(&["clusters", &cluster.name, "flux", "manifests"]),
            format!("something else installs Flux in the cluster {}", cluster.name),
        )
        .hint("upgrade it there; with Flux Operator, set `spec.distribution.version` of the FluxInstance"));
    }
    Ok(work.text(&cluster.components_file())?.unwrap_or_default())
}

struct Exported<'a> {
    name: &'a str,
    text: &'a str,
    installed: Installed,
    version: String,
}

impl<'a> Exported<'a> {
    fn parse(name: &'a str, text: &'a str) -> Result<Self> {
        let refuse = |problem: &str| Error::in_file(name, problem).hint("write it with `flux install --export`");
        let installed = Installed::parse(text, &Span::file(name))?;
        let has_controllers =
            ["source-controller", "kustomize-controller"].iter().all(|name| installed.controller(name).is_some());
        if !has_controllers || served(&installed).is_empty() {
            return Err(refuse("the file does not hold Flux's controllers and their CRDs"));
        }
        if installed.of_kind("Secret").next().is_some() {
            return Err(refuse("the file holds a Secret, which would be committed in clear"));
        }
        let version = installed.version.clone().filter(|version| installed::is_recordable(version));
        let version = version.ok_or_else(|| refuse("the file's labels name no release of Flux 2"))?;
        Ok(Self { name, text, installed, version })
    }

    fn require_namespace(&self, cluster: &Cluster) -> Result<()> {
        let wanted = &cluster.flux.namespace;
        // Without the Namespace, Flux would prune it, and itself with it.
        let has_namespace =
            self.installed.of_kind("Namespace").any(|namespace| ObjectKey::of(namespace).name == *wanted);
        if has_namespace
            && self.installed.of_kind("Deployment").all(|controller| ObjectKey::of(controller).namespace == *wanted)
        {
            return Ok(());
        }
        Err(Error::in_file(self.name, format!("the file does not hold the Namespace {wanted}, with Flux in it"))
            .hint(format!("export it again with `--namespace {wanted}`")))
    }

    /// An option must stay as gen.yaml states it, or else as a `vendored` file has it. One at its default may change.
    fn require_options(&self, config: &Config, cluster: &Cluster, vendored: Option<&Installed>) -> Result<()> {
        let defaults = installed::options_of(&<_>::default());
        let mut wanted = vendored.and_then(Installed::options).unwrap_or_default();
        wanted.retain(|key, value| *value != defaults[key]);
        wanted.extend(installed::options_of(&cluster.flux).into_iter().filter(|(key, _)| config.states(cluster, key)));
        let actual = self.installed.options().unwrap_or(defaults);
        let lost: Vec<String> = wanted
            .iter()
            .filter(|(key, value)| !installed::is_same_option(value, &actual[*key]))
            .map(|(key, value)| format!("`{key}` is {value}, and the file has {}", actual[key]))
            .collect();
        if lost.is_empty() {
            return Ok(());
        }
        let namespace =
            Some(&cluster.flux.namespace).filter(|name| *name != USUAL_NAME).map(|name| format!("--namespace={name}"));
        let flags: Vec<String> =
            wanted.iter().map(|(key, value)| installed::export_flag(key, value)).chain(namespace).collect();
        let error =
            Error::in_file(self.name, format!("the file was exported without options of the cluster {}", cluster.name));
        Err(lost.into_iter().fold(error, Error::note).hint(format!(
            "export it with `flux install --export {}`; to change an option, set it in gen.yaml and commit that first",
            flags.join(" ")
        )))
    }
}

/// The objects of a cluster with their patches, or Flux's manifests as they are written if its root does not build.
fn built<'a>(graph: &'a Graph, manifests: &'a Installed) -> Vec<&'a Node> {
    let is_built = graph.root().is_built() && graph.of_kind(kinds::DEPLOYMENT).next().is_some();
    if is_built { graph.objects().collect() } else { manifests.objects.iter().collect() }
}

/// Refuses while edits would be lost. The result names those that are dropped on purpose.
fn check_edits(cluster: &Cluster, lost: Vec<String>, drop_edits: bool) -> Result<Vec<String>> {
    if lost.is_empty() || drop_edits {
        return Ok(lost.into_iter().map(|edit| format!("an edit is dropped: {edit}")).collect());
    }
    let error =
        Error::in_file(&cluster.components_file(), "the upgrade would drop what was edited by hand in this file");
    Err(abridged(lost.into_iter()).fold(error, Error::note).hint(format!(
        "move each edit to `patches` in {}/kustomization.yaml, and each added object to a file of its own, and commit; \
         or pass `--force` to drop them",
        cluster.flux_dir()
    )))
}

/// The group, kind and version of every API that the manifests' CRDs serve.
fn served(installed: &Installed) -> BTreeSet<(&str, &str, &str)> {
    installed.apis().custom_versions().map(|gvk| (gvk.group, gvk.kind, gvk.version)).collect()
}

/// Refuses while objects use an API that `target` does not serve. The result says what was allowed or not looked at.
fn check_apis(graph: &Graph, current: &Installed, target: &Installed, allow: bool) -> Result<Vec<String>> {
    let (before, after) = (current.apis(), served(target));
    let is_of_flux = |gvk: Gvk<'_>| before.crd_or_fluxs(gvk.group_kind()).is_some();
    let mut uses = BTreeSet::new();
    for object in graph.objects() {
        let gvk = Gvk::of(object);
        if is_of_flux(gvk) && !after.contains(&(gvk.group, gvk.kind, gvk.version)) {
            let successor = after.iter().find(|(group, kind, _)| (*group, *kind) == (gvk.group, gvk.kind));
            let way = successor
                .map_or("its controller is not among the components".to_owned(), |(group, _, version)| {
                    format!("use {group}/{version}")
                });
            uses.insert(format!(
                "{}: the {} is {}/{}; {way}",
                object.span,
                ObjectKey::of(object),
                gvk.group,
                gvk.version
            ));
        }
    }
    if !uses.is_empty() && !allow {
        let error = Error::new(format!("the cluster {} still uses APIs that the new Flux has removed", graph.name));
        return Err(uses.into_iter().fold(error, Error::note).hint(
            "move them first, as `flux migrate -f .` does; or pass `--allow-removed-apis`, and move them in the same pull request",
        ));
    }
    let unseen = graph.is_partial().then(|| {
        format!("parts of the cluster {} were not built, and may use removed APIs; `gen tree` names them", graph.name)
    });
    Ok(uses.into_iter().map(|used| format!("a removed API is in use: {used}")).chain(unseen).collect())
}

/// What the user must know, or do, before the change is merged.
fn consequences(current: &Installed, target: &Installed) -> Vec<String> {
    let mut notes = Vec::new();
    let kept: BTreeSet<ObjectKey> = target.objects.iter().map(ObjectKey::of).collect();
    let gone: Vec<String> = current
        .objects
        .iter()
        .map(ObjectKey::of)
        .filter(|key| !kept.contains(key))
        .map(|key| format!("{} {}", key.kind, key.name))
        .collect();
    if !gone.is_empty() {
        notes.push(format!("Flux will delete these, and with a CRD every object of its kind: {}", gone.join(", ")));
    }
    if let Some((before, after)) = current.options().zip(target.options()) {
        let changed = after.iter().filter(|(key, value)| before[*key] != **value);
        notes.extend(changed.map(|(key, value)| format!("the option `{key}` changes from {} to {value}", before[key])));
    }
    if !served(current).is_subset(&served(target)) {
        notes.push(
            "the new CRDs drop API versions, which the cluster refuses while it stores objects in them; run `flux \
             migrate` against it before you merge"
                .to_owned(),
        );
    }
    notes
}
