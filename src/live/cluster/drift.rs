//! Compares a cluster with git, by a dry run of each object.

use foldhash::HashSet;
use rayon::prelude::*;

use super::bootstrap::Bootstrap;
use super::cleanup::Cleanup;
use super::client::{Fault, Known};
use super::inspect::{Removes, Verdict, inspect};
use super::wanted::Wanted;
use super::{Address, Client, Context, Json, identify, leftovers, sync, versions};
use crate::analysis::config::{Cluster, Lock};
use crate::analysis::{Analysis, Graph, Options, Repository, Secrets, State, Unit};
use crate::base::diag::{Cause, Error, Gap, Result};
use crate::base::tree::Tree;
use crate::change::plan::{self, drift_role};
use crate::engine::flux::{self, Carrier};
use crate::engine::helm;
use crate::format::keys::Keyring;
use crate::format::yaml::{self, Node, Tag};
use crate::k8s::object::{self, Id, ObjectKey, names};
use crate::k8s::redact::{Fingerprints, Redactor};
use crate::review::diff::{self, Observation, Origin, Rejection, Report};

/// How many of the latest commits are searched for a live value, besides those that Flux has applied.
const RECENT_COMMITS: usize = 10;
const NO_VALUES: &str = "some values are not compared: no key here opens them, or only the cluster has them";

/// Two builds of one cluster. They differ exactly where a secret is.
pub(super) struct Builds {
    /// Without any key. Only this one may be shown.
    masked: Graph,
    /// Decrypted, as far as the keys allow.
    clear: Graph,
    bootstrap: Bootstrap,
}

/// An object in git.
pub(super) struct Item<'a> {
    pub(super) wanted: Wanted,
    /// `None` for an object of `bootstrap/`.
    pub(super) unit: Option<&'a Unit>,
    masked: &'a Node,
    /// Not even its name or the names of its fields are known, so nothing of it can be compared.
    pub(super) is_opaque: bool,
}

/// Compares the cluster that `client` leads to with the work tree. `own_keys` are the user's, or `None` to use no key.
/// `context` is the one that leads there, unless a flag or the kubeconfig has chosen that.
pub(crate) fn report(
    client: &Client,
    context: Option<&Context>,
    repository: &Repository,
    options: &Options,
    own_keys: Option<&Keyring>,
) -> Result<Report> {
    let (mut analysis, fingerprints) = (repository.analysis(options)?, Fingerprints::new());
    let (entry, secrets) = (&identify(client, &analysis)?, Secrets::Fingerprinted(fingerprints, None));
    let mut masked = analysis.graph(entry, secrets);
    versions::compare(client, entry, &masked)?;
    let variables = live_variables(client, &masked)?;
    if !variables.is_empty() {
        analysis.add_live_variables(variables);
        masked = analysis.graph(entry, secrets);
    }
    let (tree, cluster) = (analysis.tree(), analysis.config().and_then(|config| config.clusters.get(&entry.name)));
    // What a key opens goes to the server in a dry run.
    let is_entrusted = |keyring: &&Keyring| {
        let managed = analysis.config().zip(cluster);
        let refusal = context.and_then(|context| context.require_entrusted(client, tree, managed, keyring).err());
        refusal
            .iter()
            .for_each(|error| client.note(&format!("no key is used, so secret values are not compared: {error}")));
        refusal.is_none()
    };
    let keyring =
        &own_keys.filter(is_entrusted).map_or_else(Keyring::empty, |own| with_cluster_keys(own, tree, cluster));
    let builds = Builds {
        clear: analysis.graph_beside(&masked, entry, Secrets::RevealedIfPossible(keyring)),
        masked,
        bootstrap: cluster.map(|cluster| Bootstrap::read(tree, cluster, keyring)).transpose()?.unwrap_or_default(),
    };
    // A commit that cannot be read only leaves more values hidden.
    let build_history = || {
        let Some(repo) = repository.readable_git() else { return Vec::new() };
        let mut commits = sync::applied_commits(client).unwrap_or_default();
        commits.extend(repo.latest_commits(RECENT_COMMITS).unwrap_or_default());
        let trees: Vec<_> = commits.iter().filter_map(|commit| repo.revision(commit).ok()).collect();
        let build = |tree: &(dyn Tree + 'static)| {
            Analysis::without_config(tree, analysis.options().clone())
                .graph_without_charts(&entry.again_in(tree), secrets)
        };
        trees.par_iter().map(|tree| build(tree)).collect()
    };
    Ok(diff::live::report(&builds.masked, fingerprints, observe(client, &builds)?, &build_history))
}

/// The cluster's key opens all that Flux can, and spares a run of gpg for each file.
fn with_cluster_keys(own: &Keyring, tree: &dyn Tree, cluster: Option<&Cluster>) -> Keyring {
    let keys = cluster.and_then(|cluster| plan::keys::private_keys(tree, &Lock::load(tree).ok()?, cluster, own).ok());
    own.with(keys.unwrap_or_default())
}

/// The ConfigMaps and Secrets with variables that git does not have, as the cluster has them.
fn live_variables(client: &Client, graph: &Graph) -> Result<Vec<Node>> {
    let sources = graph
        .units
        .iter()
        .flat_map(Unit::variable_sources)
        .filter(|source| source.known && graph.find(&source.key).is_none());
    let wanted: std::collections::BTreeMap<ObjectKey, bool> =
        sources.map(|source| (source.key, source.optional)).collect();
    let fetch = |(key, optional): &(ObjectKey, bool)| {
        let empty = || serde_json::json!({"apiVersion": "v1", "kind": key.kind, "metadata": {"namespace": key.namespace, "name": key.name}});
        match client.get(&Address::new("v1", &key.kind, &key.namespace, &key.name)) {
            Ok(found) => Ok(found.or(optional.then(empty)).map(|object| yaml::from_json(&object))),
            Err(Fault::Refused(..)) => Ok(None),
            Err(Fault::Broken(error)) => Err(error),
        }
    };
    Ok(client.each(&Vec::from_iter(wanted), fetch)?.into_iter().flatten().collect())
}

fn observe<'a>(client: &Client, builds: &'a Builds) -> Result<Vec<Observation<'a>>> {
    let mut observations = Vec::new();
    let (mut units, mut items) = (Vec::new(), Vec::new());
    for masked in builds.masked.kustomizations() {
        let is_alike = |clear: &&Unit| clear.objects.len() == masked.objects.len() || !clear.is_built();
        let clear = builds.clear.unit(&masked.key).filter(is_alike).unwrap_or(masked);
        let (cause, reason) = match ([&masked.state, &clear.state], masked.gap().or(clear.gap())) {
            ([State::Failed(error), _], _) => (Cause::Failed, format!("it does not build: {error}")),
            // The message of the decrypted build could hold a secret.
            ([_, State::Failed(_)], _) => {
                (Cause::Failed, "it does not build once decrypted; `gen build --decrypt` says why".to_owned())
            }
            (_, Some(reason)) => (Cause::Skipped, reason.headline()),
            _ if masked.is_remote() => (Cause::Skipped, "its objects go to another cluster".to_owned()),
            _ => {
                units.push(masked);
                items.extend(items_of(masked, clear));
                continue;
            }
        };
        observations.push(Observation::Gap(Gap::new(&masked.key, reason).with_cause(cause)));
    }
    let uncertain: Vec<String> =
        items.iter().filter(|item| item.is_opaque).map(|item| item.wanted.address().name).collect();
    let uncertain: HashSet<&str> =
        uncertain.iter().map(String::as_str).filter(|name| names::without_hash(name).is_some()).collect();
    if !uncertain.is_empty() {
        items.iter_mut().for_each(|item| item.wanted.mark_unknown(&uncertain));
    }
    let known = &client.some_of(items.iter().filter(|item| !item.is_opaque).map(|item| item.wanted.address()))?;
    let from_flux = items.len();
    items.extend(bootstrap_items(builds, &mut observations));
    items.extend(
        builds
            .masked
            .units
            .iter()
            .filter(|unit| !unit.is_kustomization())
            .flat_map(|unit| rendered_items(unit, &mut observations)),
    );
    let cleanup = Cleanup::of(&builds.masked);
    let removes = |item: &Item<'_>| match item.unit {
        Some(unit) if !unit.is_kustomization() => Removes::Nothing,
        Some(_) => Removes::AddedFields(&cleanup),
        None if builds.bootstrap.guarded.contains(&item.wanted.address()) => Removes::OtherEntries,
        None => Removes::Nothing,
    };
    let (left_over, compared) = client.both(
        || leftovers::find(client, &units, &items[..from_flux], &builds.masked, known),
        || client.each(&items, |item| compare(client, item, known, removes(item))),
    );
    observations.extend(compared?.into_iter().flatten().chain(left_over?));
    Ok(observations)
}

/// An object that Flux applies too is compared as Flux has it, since Flux has the last word.
fn bootstrap_items<'a>(builds: &'a Builds, observations: &mut Vec<Observation<'a>>) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    for (file, objects) in &builds.bootstrap.files {
        if let Err(error) = objects {
            let reason = format!("it cannot be read: {error}");
            observations.push(Observation::Gap(Gap::failed(file, reason)));
        }
        for object in
            objects.iter().flatten().filter(|object| builds.clear.find(&ObjectKey::of(&object.clear)).is_none())
        {
            let is_opaque = has_unknown_names(&object.masked);
            let wanted = Wanted::new(object.clear.clone(), true);
            let wanted = if is_opaque { Wanted { shown: file.clone(), ..wanted } } else { wanted };
            items.push(Item { wanted, unit: None, masked: &object.masked, is_opaque });
        }
    }
    items
}

/// The objects of a HelmRelease or a ResourceSet that its controller keeps as they are rendered.
fn rendered_items<'a>(unit: &'a Unit, observations: &mut Vec<Observation<'a>>) -> Vec<Item<'a>> {
    let left_out = match (&unit.state, unit.gap()) {
        (State::Failed(error), _) => Some(Gap::failed(&unit.key, format!("it does not build: {error}"))),
        (_, Some(gap)) => Some(Gap::new(&unit.key, gap.headline())),
        _ if unit.resource_set().is_some_and(|set| set.has_samples) => {
            Some(Gap::new(&unit.key, "its inputs are samples"))
        }
        _ => unit.is_remote().then(|| Gap::new(&unit.key, "its objects go to another cluster")),
    };
    if let Some(gap) = left_out {
        observations.push(Observation::Gap(gap));
        return Vec::new();
    }
    let redactor = unit.redactor();
    let item = |masked: &'a Node| {
        let object = if unit.release().is_some() { helm::for_drift(masked, &unit.definition)? } else { masked.clone() };
        let is_opaque = has_unknown_names(masked) || object::has_unknown_data(masked);
        Some(Item { wanted: Wanted::new(object, redactor.covers(masked)), unit: Some(unit), masked, is_opaque })
    };
    unit.objects.iter().filter(|object| !unit.is_from_crds(object)).filter_map(item).collect()
}

fn items_of<'a>(masked: &'a Unit, clear: &Unit) -> Vec<Item<'a>> {
    let mask = Redactor::new(&masked.objects);
    let item = |(position, (shown, object)): (usize, (&'a Node, &Node))| {
        let is_encrypted =
            clear.ciphertexts.iter().any(|found| found.object == position && found.carrier != Carrier::Object);
        let has_secrets = !shown.same_data(object) || mask.covers(shown);
        let ignored = flux::ignored_paths(&clear.definition, object);
        let wanted =
            Wanted { shown: Origin::name_of(shown, object), ignored, ..Wanted::new(object.clone(), has_secrets) };
        Item { wanted, unit: Some(masked), masked: shown, is_opaque: is_encrypted || has_unknown_names(object) }
    };
    masked.objects.iter().zip(&clear.objects).enumerate().map(item).collect()
}

fn has_unknown_names(object: &Node) -> bool {
    fn has_unknown_key(node: &Node) -> bool {
        node.entries().iter().any(|entry| entry.key.tag == Tag::Unknown) || node.children().any(has_unknown_key)
    }
    let identity = [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
    identity.iter().filter_map(|path| object.dig(path)).any(Node::has_unknown) || has_unknown_key(object)
}

fn compare<'a>(client: &Client, item: &Item<'a>, known: &Known, removes: Removes<'_>) -> Result<Vec<Observation<'a>>> {
    let Item { wanted, unit, masked, .. } = item;
    let gap = |cause: Cause, reason: &str| Observation::Gap(Gap::new(&wanted.shown, reason).with_cause(cause));
    if item.is_opaque {
        return Ok(vec![gap(Cause::Skipped, "no key here opens it, or only the cluster can tell its name")]);
    }
    let is_partial = wanted.object.has_unknown();
    // The role for CI leaves out bootstrap/, the objects of templates and some kinds on purpose. With a key at hand, a Secret that Flux applies was
    // meant to be compared.
    let is_withheld = unit.is_none_or(|unit| !unit.is_kustomization())
        || (drift_role::is_withheld(Id::of(masked).gvk) && (is_partial || !object::is_secret(masked)));
    let origin = || Origin { masked, clear: wanted.object.clone(), unit: *unit };
    let verdict = lacks_namespace(client, wanted).and_then(|()| inspect(client, wanted, known, removes));
    let found = match verdict {
        Ok(Verdict::Missing) => return Ok(vec![Observation::Missing(origin())]),
        Ok(Verdict::Settled) => None,
        Ok(Verdict::Differs { live, merged }) => {
            Some(Observation::Differs { origin: origin(), live, merged, refusal: None })
        }
        Ok(Verdict::Refused { live, refusal, .. })
            if matches!(refusal.code, 400 | 403 | 422) && !refusal.is_denial() =>
        {
            let merged = overlaid(&live, &wanted.body(&live));
            let rejection =
                Rejection { message: refusal.describe(), without_values: refusal.without_values().describe() };
            Some(Observation::Differs { origin: origin(), live, merged, refusal: Some(rejection) })
        }
        Ok(Verdict::Refused { refusal, .. }) | Err(Fault::Refused(_, refusal))
            if refusal.is_denial() && is_withheld =>
        {
            return Ok(vec![gap(Cause::Skipped, "the server does not let this account compare it")]);
        }
        Ok(Verdict::Refused { doing, refusal, .. }) if !refusal.is_about_the_request() => {
            return Ok(vec![gap(Cause::Failed, &Error::from(Fault::Refused(doing, refusal.without_values())).text())]);
        }
        Ok(Verdict::Refused { doing, refusal, .. }) | Err(Fault::Refused(doing, refusal)) => {
            return Ok(vec![gap(Cause::Failed, &Error::from(Fault::Refused(doing, refusal)).text())]);
        }
        Err(Fault::Broken(error)) if error.span().name().is_some() => {
            return Ok(vec![gap(Cause::Failed, &error.to_string())]);
        }
        Err(Fault::Broken(error)) => return Err(error),
    };
    Ok(found.into_iter().chain(is_partial.then(|| gap(Cause::Skipped, NO_VALUES))).collect())
}

/// Flux has no default namespace.
fn lacks_namespace(client: &Client, wanted: &Wanted) -> Result<(), Fault> {
    let address = wanted.address();
    if address.namespace.is_empty()
        && client.resource(&address.api_version, &address.kind)?.is_some_and(|resource| resource.namespaced)
    {
        let error = Error::at(&wanted.object.span, format!("the {} has no namespace", Id::of(&wanted.object).gvk.kind));
        return Err(error.hint("give it one, or give its Kustomization a `targetNamespace`").into());
    }
    Ok(())
}

/// Stands in for a dry run that the server refuses: git's fields on top of the live ones.
fn overlaid(live: &Json, wanted: &Json) -> Json {
    match (live, wanted) {
        (Json::Object(entries), Json::Object(wanted)) => {
            let mut merged = entries.clone();
            merged.extend(wanted.iter().map(|(key, value)| (key.clone(), overlaid(&live[key], value))));
            merged.into()
        }
        (Json::Array(items), Json::Array(wanted)) if items.len() == wanted.len() => {
            items.iter().zip(wanted).map(|(live, wanted)| overlaid(live, wanted)).collect()
        }
        _ => wanted.clone(),
    }
}
