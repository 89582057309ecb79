//! Takes in a cluster that Flux runs already: finds it, and says what gen.yaml must record of it.

mod layout;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::installed::{self, Installed};
use super::{Edits, foreign, header};
use crate::analysis;
use crate::analysis::config::{self, CONFIG_FILE, Config, KeyType, Lock, Manifests, Request, Setting, USUAL_NAME};
use crate::analysis::{Analysis, EntryPoint, Graph, Options, SYNC_FILE, Secrets, Unit};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::tree::{self, Tree, path};
use crate::fetch::git::GitUrl;
use crate::format::yaml::{self, Node};
use crate::k8s::object::{Source, kinds};

/// A Flux that gen did not install.
pub(super) struct Installation {
    pub(super) entry: EntryPoint,
    /// The file that tells it what to follow.
    file: String,
    pub(super) graph: Graph,
}

/// The installations whose folders gen.lock does not know. `files` are all the repository's.
pub(super) fn strangers(work: &dyn Tree, files: &[String], options: &Options) -> Result<Vec<Installation>> {
    let lock = Lock::load(work)?;
    let mut entries = analysis::discover(work, files)?;
    entries.retain(|entry| lock.clusters.values().all(|known| known.path != entry.path()));
    let analysis = Analysis::without_config(work, options.clone());
    let examine = |entry: EntryPoint| {
        let graph = analysis.graph_without_charts(&entry, Secrets::Redacted);
        let defined_in = graph.root().definition.span.name().map(|name| name.to_string());
        // A sync file may be a placeholder, which defines nothing yet.
        let placeholder = path::child(&entry.path(), &format!("{USUAL_NAME}/{SYNC_FILE}"));
        let file = [defined_in, Some(placeholder)].into_iter().flatten().find(|file| files.contains(file))?;
        let is_generated = header::has_header(&tree::comparable(&work.bytes(&file).ok()?));
        (!is_generated).then_some(Installation { entry, file, graph })
    };
    Ok(entries.into_par_iter().filter_map(examine).collect())
}

/// If the request is about a cluster that Flux runs already, completes it with what is there. The edits make room for
/// gen's files.
pub(crate) fn prepare(work: &dyn Tree, files: &[String], request: &mut Request) -> Result<Edits> {
    let mut edits = Edits::default();
    // gen.yaml may have been written by hand, before the first run.
    let written = Config::folders(work)?;
    if !written.is_empty() {
        request.choose_cluster(work.text(CONFIG_FILE)?.as_deref())?;
    }
    if request.cluster.as_ref().is_some_and(|name| Lock::load(work).is_ok_and(|lock| lock.clusters.contains_key(name)))
    {
        return Ok(edits);
    }
    let folder = request.path.as_deref().map(config::folder).transpose()?;
    let folder = folder.or_else(|| written.get(request.cluster.as_ref()?).cloned());
    let urls = request.url.iter().chain(&request.default_url).map(ToString::to_string).collect();
    let options = Options { urls, ..Options::default() };
    let mut found = strangers(work, files, &options)?;
    let chosen = match choose(&found, folder.as_deref(), request.cluster.as_deref())? {
        Some(position) => Some(found.swap_remove(position)),
        None => {
            let usual = format!("clusters/{}", request.cluster.as_deref().unwrap_or("default"));
            undiscovered(work, &folder.unwrap_or(usual), &options)?
        }
    };
    let name = match (&request.cluster, &chosen) {
        (None, Some(chosen)) => chosen.name(),
        _ => request.cluster.clone().unwrap_or_else(|| "default".to_owned()),
    };
    for installation in chosen.iter().chain(&found) {
        layout::require_unread(work, files, &options, installation, &name)?;
    }
    for other in &found {
        let (folder, command) = (other.entry.path(), other.adopting_command());
        edits.notes.push(format!("Flux also runs from {folder}; to adopt it, run `{command}`"));
    }
    if let Some(chosen) = chosen {
        layout::require_own_folder(&chosen)?;
        layout::show_bundles(work, &chosen.graph, &name, &mut edits)?;
        chosen.describe(work, &name, request)?;
        edits
            .notes
            .push(format!("adopting the Flux installation that {} defines; gen leaves that file to you", chosen.file));
    }
    Ok(edits)
}

/// The position of the installation that the flags mean, if they mean one.
fn choose(found: &[Installation], folder: Option<&str>, name: Option<&str>) -> Result<Option<usize>> {
    let at = |folder: &str| found.iter().position(|one| one.entry.path() == folder);
    match (folder, name, found) {
        (Some(folder), ..) => Ok(at(folder)),
        (None, Some(name), _) => {
            Ok(at(&format!("clusters/{name}")).or_else(|| found.iter().position(|one| one.name() == name)))
        }
        (None, None, []) => Ok(None),
        (None, None, [_]) => Ok(Some(0)),
        (None, None, _) => {
            let names: Vec<String> = found.iter().map(Installation::name).collect();
            Err(Error::new("Flux runs several clusters from this repository")
                .hint(format!("adopt one at a time: pass `--cluster` with one of: {}", names.join(", "))))
        }
    }
}

/// An installation in the cluster's folder that names no path, such as a FluxInstance without `sync`.
fn undiscovered(work: &dyn Tree, folder: &str, options: &Options) -> Result<Option<Installation>> {
    let sign = foreign::find(work, folder, false)?.and_then(|span| span.name().map(str::to_owned));
    // A sync file that was not discovered is for another path, and the components alone follow nothing.
    let is_own = |file: &str| path::is_within(file, folder) && !path::file_name(file).starts_with("gotk-");
    Ok(sign.filter(|file| is_own(file)).map(|file| {
        let entry = EntryPoint::at(work, folder, USUAL_NAME);
        let graph = Analysis::without_config(work, options.clone()).graph_without_charts(&entry, Secrets::Redacted);
        Installation { graph, entry, file: file.to_string() }
    }))
}

impl Installation {
    /// The name that it goes by without gen.yaml, as far as a cluster may have it.
    pub(super) fn name(&self) -> String {
        let name = self.entry.name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = name.trim_matches('-');
        if config::require_name("cluster", name).is_ok() { name } else { "default" }.to_owned()
    }

    pub(super) fn adopting_command(&self) -> String {
        format!("gen bootstrap --cluster {} --path {}", self.name(), shell_word(&self.entry.path()))
    }

    fn root(&self) -> &Unit {
        self.graph.root()
    }

    fn describe(&self, work: &dyn Tree, name: &str, request: &mut Request) -> Result<()> {
        let folder = self.entry.path();
        request.cluster = Some(name.to_owned());
        request.path = (folder != format!("clusters/{name}")).then_some(folder);
        request.found = self.flux_settings(work)?;
        let pull = self.pull(work)?;
        // The installation knows better than the repository's remote, which may be a fork or use another protocol.
        request.default_url = GitUrl::of_remote(&pull.url).or(request.default_url.take());
        request.default_branch =
            Some(pull.branch).filter(|branch| !branch.is_empty()).or(request.default_branch.take());
        request.found.push(Setting::new("flux", "sync", self.sync_setting(&pull.secret)));
        if let Some(secret) = self.decryption_secret() {
            request.key_type.get_or_insert_with(|| self.key_type(secret));
            request.found.push(Setting::new("sops", "secretName", json!(secret)));
        }
        Ok(())
    }

    fn flux_settings(&self, work: &dyn Tree) -> Result<Vec<Setting>> {
        let file = path::child(path::parent(&self.file), "gotk-components.yaml");
        let text = work.text(&file)?.filter(|_| path::file_name(&self.file) == SYNC_FILE);
        let manifests = if text.is_some() { Manifests::Vendored } else { Manifests::External };
        let installed = Installed::parse(&text.unwrap_or_default(), &work.span(&file))?;
        let version = installed.version.as_deref().filter(|version| installed::is_recordable(version));
        let namespace =
            Some(self.root().key.namespace.as_str()).filter(|namespace| ![USUAL_NAME, ""].contains(namespace));
        let own = [("version", json!(version)), ("manifests", json!(manifests)), ("namespace", json!(namespace))];
        Ok(own.into_iter().map(|(key, value)| Setting::new("flux", key, value)).chain(installed.settings()).collect())
    }

    fn sync_setting(&self, git_secret: &str) -> Json {
        let source = self.root().source().key;
        let fields = [
            ("file", self.file.as_str(), ""),
            ("sourceKind", &source.kind, "GitRepository"),
            ("sourceName", &source.name, USUAL_NAME),
            ("secretName", git_secret, USUAL_NAME),
            ("serviceAccountName", self.root().kustomization().service_account(), ""),
        ];
        let unusual = fields.into_iter().filter(|(_, value, default)| !value.is_empty() && value != default);
        unusual.map(|(key, value, _)| (key, value)).collect()
    }

    fn pull(&self, work: &dyn Tree) -> Result<Pull> {
        let branch_of = |reference: &str| reference.strip_prefix("refs/heads/").unwrap_or_default().to_owned();
        if let Some(source) = self.graph.find(&self.root().source().key).map(Source) {
            let branch = source
                .reference("branch")
                .map_or_else(|| branch_of(source.reference("name").unwrap_or("")), str::to_owned);
            return Ok(Pull { url: source.url().to_owned(), branch, secret: source.secret_name().to_owned() });
        }
        let objects = yaml::parse(&work.text(&self.file)?.unwrap_or_default(), &work.span(&self.file))?;
        let places = [&["spec", "sync"][..], &["spec", "values", "instance", "sync"]];
        let sync = objects.iter().find_map(|object| places.iter().find_map(|place| object.dig(place)));
        let text = |key: &str| sync.map_or("", |sync| sync.text_at(&[key]));
        Ok(Pull { url: text("url").to_owned(), branch: branch_of(text("ref")), secret: text("pullSecret").to_owned() })
    }

    /// The Secret that decrypts the most, preferring the root's, and then those in Flux's namespace.
    fn decryption_secret(&self) -> Option<&str> {
        let mut ranks: BTreeMap<&str, (bool, bool, usize)> = BTreeMap::new();
        for unit in self.graph.kustomizations() {
            let Some(name) = unit.kustomization().decryption_secret() else { continue };
            let (at_root, at_home, uses) = ranks.entry(name).or_default();
            *at_root |= unit.parent.is_none();
            *at_home |= unit.key.namespace == self.root().key.namespace;
            *uses += 1 + unit.ciphertexts.len();
        }
        let named = ranks.into_iter().max_by_key(|(_, rank)| *rank).map(|(name, _)| name);
        let fallback = |controller: &'_ Node| installed::flag(controller, "sops-age-secret").is_some();
        named.or_else(|| {
            installed::flag(self.graph.of_kind(kinds::DEPLOYMENT).find(|one| fallback(one))?, "sops-age-secret")
        })
    }

    /// A guess, which importing the key corrects.
    fn key_type(&self, secret: &str) -> KeyType {
        let files = self.graph.units.iter().flat_map(|unit| &unit.ciphertexts).filter_map(|found| found.file.as_ref());
        let types: Vec<KeyType> = files.flat_map(|file| file.recipients()).map(|id| KeyType::of(&id)).collect();
        match (types.contains(&KeyType::Age), types.contains(&KeyType::Pgp)) {
            (true, false) => KeyType::Age,
            (false, true) => KeyType::Pgp,
            _ if secret.contains("age") => KeyType::Age,
            _ => KeyType::Pgp,
        }
    }
}

/// How an installation gets the repository. What it does not say is empty.
struct Pull {
    url: String,
    branch: String,
    secret: String,
}
