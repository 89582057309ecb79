//! The settings under `flux` in gen.yaml that have no effect, because gen does not render the file that they are about.

use std::cell::LazyCell;

use serde_json::{Value as Json, json};

use super::draft::{Draft, Problem};
use super::installed::{self, Installed, Options};
use crate::analysis::config::{Cluster, Config, Manifests};
use crate::analysis::{Graph, planned_graph};
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::format::yaml;
use crate::k8s::object::{ObjectKey, kinds};

/// Where a FluxInstance has the options of gen.yaml.
const IN_INSTANCE: [(&str, &[&str]); 4] = [
    ("components", &["components"]),
    ("registry", &["distribution", "registry"]),
    ("imagePullSecret", &["distribution", "imagePullSecret"]),
    ("networkPolicy", &["cluster", "networkPolicy"]),
];

/// Refuses a setting that comes without effect. One that is committed already is for `gen check` to warn of.
pub(super) fn plan(draft: &mut Draft<'_>, config: &Config, cluster: &Cluster) {
    let found = find(draft.work(), config, cluster);
    if found.is_empty() {
        return;
    }
    let before = Config::load(draft.inputs.committed).ok().flatten();
    let old = before.as_ref().and_then(|before| before.clusters.get(&cluster.name)).map(|old| json!(old.flux));
    let new = json!(cluster.flux);
    for (key, error) in found {
        if old.as_ref().is_some_and(|old| ["manifests", &key].iter().all(|key| old[key] == new[key])) {
            draft.plan.notes.push(error.to_string());
        } else {
            draft.plan.problems.push((Problem::Stale, error));
        }
    }
}

/// Each setting that gen.yaml states, and that what installs Flux does not follow.
pub(crate) fn find(tree: &dyn Tree, config: &Config, cluster: &Cluster) -> Vec<(String, Error)> {
    let graph = LazyCell::new(|| planned_graph(tree, config, cluster));
    let mut found = match cluster.flux.manifests {
        Manifests::Builtin => Vec::new(),
        // A file that cannot be read is for the build to report.
        Manifests::Vendored => in_vendored(tree, config, cluster, &|| &graph).unwrap_or_default(),
        Manifests::External => in_external(config, cluster, &|| &graph),
    };
    if config.states(cluster, "interval") && (cluster.is_adopted() || cluster.flux.manifests == Manifests::External) {
        let source = graph.find(&ObjectKey::new(cluster.source().0, &cluster.flux.namespace, cluster.source().1));
        let actual = source.map_or("1m", |source| source.text_at(&["spec", "interval"]));
        let time = |text: &str| text.parse::<jiff::SignedDuration>().ok();
        if time(actual) != time(&cluster.flux.interval) {
            let hint = format!("set `spec.interval` of your {}, and remove it here", cluster.source().0);
            found.push(("interval".to_owned(), "gen does not render this cluster's sync objects".to_owned(), hint));
        }
    }
    let report = |(key, cause, hint): Ignored| {
        let place = config.locate(&["clusters", &cluster.name, "flux", &key]);
        let error = Error::at(&place, format!("`{key}` has no effect: {cause}")).hint(hint);
        (key, error)
    };
    found.into_iter().map(report).collect()
}

/// A setting's key, the cause, and the remedy.
type Ignored = (String, String, String);

/// The options that gen.yaml states for the controllers.
fn stated(config: &Config, cluster: &Cluster) -> Options {
    let mut options = installed::options_of(&cluster.flux);
    // The domain is also that of the peer addresses.
    let is_for_peers = |key: &str| key == "clusterDomain" && !cluster.node_keys.is_empty();
    options.retain(|key, _| config.states(cluster, key) && !is_for_peers(key));
    options
}

fn in_vendored<'a>(
    tree: &dyn Tree,
    config: &Config,
    cluster: &Cluster,
    graph: &dyn Fn() -> &'a Graph,
) -> Result<Vec<Ignored>> {
    let (file, mut options) = (cluster.components_file(), stated(config, cluster));
    let Some(text) = tree.text(&file)? else { return Ok(Vec::new()) };
    // Most clusters state only the version that the file has, which spares parsing it.
    if options.is_empty() && text.contains(&format!("app.kubernetes.io/version: {}\n", cluster.flux.version)) {
        return Ok(Vec::new());
    }
    let vendored = Installed::parse(&text, &tree.span(&file))?;
    let in_file = vendored.options().unwrap_or_else(|| installed::options_of(&<_>::default()));
    options.retain(|key, value| !installed::is_same_option(value, &in_file[key]));
    if !options.is_empty() {
        // A patch may give the setting its effect.
        let is_flux =
            |object: &&yaml::Node| vendored.objects.iter().any(|own| ObjectKey::of(own) == ObjectKey::of(object));
        let patched =
            Installed { objects: graph().objects().filter(is_flux).cloned().collect(), version: None }.options();
        options
            .retain(|key, value| patched.as_ref().is_none_or(|built| !installed::is_same_option(value, &built[key])));
    }
    let describe = |(key, value): (&String, &Json)| {
        let (flag, actual) = (installed::export_flag(key, value), &in_file[key]);
        let hint = format!(
            "write that file with `flux install --export {flag}` and your other options, and commit it; or remove the setting"
        );
        (key.clone(), format!("with `manifests: vendored` Flux runs as {file} says, which is {actual}"), hint)
    };
    let mut found: Vec<Ignored> = options.iter().map(describe).collect();
    // A file that is ahead is as it should be: something such as Renovate has upgraded it.
    let is_behind = |version: &&String| installed::release(version) < installed::release(&cluster.flux.version);
    if let Some(version) = vendored.version.as_ref().filter(is_behind).filter(|_| config.states(cluster, "version")) {
        let hint = format!("set it back to {version}, and run `gen flux upgrade`");
        found.push((
            "version".to_owned(),
            format!("with `manifests: vendored` Flux runs as {file} says, which is {version}"),
            hint,
        ));
    }
    Ok(found)
}

fn in_external<'a>(config: &Config, cluster: &Cluster, graph: &dyn Fn() -> &'a Graph) -> Vec<Ignored> {
    let mut options = stated(config, cluster);
    options.shift_remove("clusterDomain");
    if options.is_empty() {
        return Vec::new();
    }
    let mut actual = installed::options_of(&<_>::default());
    let instances = graph().of_kind(kinds::FLUX_INSTANCE).filter_map(|instance| instance.get("spec"));
    let of_charts =
        graph().of_kind(kinds::HELM_RELEASE).filter_map(|release| release.dig(&["spec", "values", "instance"]));
    if let Some(spec) = instances
        .chain(of_charts.filter(|values| values.get("distribution").is_some() || values.get("sync").is_some()))
        .next()
    {
        actual.extend(
            IN_INSTANCE.iter().filter_map(|(key, path)| Some(((*key).to_owned(), yaml::to_json(spec.dig(path)?)))),
        );
    }
    let describe = |(key, _): (String, Json)| {
        let cause = "with `manifests: external` something else installs Flux".to_owned();
        (key, cause, "set it there, such as in the FluxInstance, and remove it here".to_owned())
    };
    options.into_iter().filter(|(key, value)| !installed::is_same_option(value, &actual[key])).map(describe).collect()
}
