//! Writes what the command line asks for into `gen.yaml`, keeping the user's comments and layout.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use super::model::{Config, KeyType, Manifests};
use super::validate::{self, MAX_REPLICAS, require_name};
use super::{CONFIG_FILE, FLUX_VERSION, Lock, Setting};
use crate::base::diag::{Error, Result, Span, how_to_restore};
use crate::base::tree::Tree;
use crate::fetch::git::GitUrl;
use crate::format::keys::RecipientId;
use crate::format::sops::{CreationRules, RULES_FILE};
use crate::format::yaml::Step::{Index, Key};
use crate::format::yaml::{Editor, Node, Scalar};

const NEW_FILE: &str = include_str!("../../../templates/gen.yaml");

/// Settings to record. What is `None` or empty stays as it is.
#[derive(Clone, Default)]
pub(crate) struct Request {
    /// The cluster to add or change.
    pub(crate) cluster: Option<String>,
    pub(crate) url: Option<GitUrl>,
    pub(crate) branch: Option<String>,
    /// What the git repository suggests, for a gen.yaml that does not say.
    pub(crate) default_url: Option<GitUrl>,
    pub(crate) default_branch: Option<String>,
    /// The cluster's operators, each with the name that it should get.
    pub(crate) operators: Vec<(Option<String>, RecipientId)>,
    pub(crate) path: Option<String>,
    pub(crate) key_type: Option<KeyType>,
    pub(crate) node_keys: Vec<NodeKeysRequest>,
    /// Namespaces that the user's own Kustomizations apply, which must not get a second owner.
    pub(crate) held_namespaces: Vec<String>,
    /// What was found in a cluster that is being adopted.
    pub(crate) found: Vec<Setting>,
}

/// `NAMESPACE/NAME=REPLICAS`.
#[derive(Clone)]
pub(crate) struct NodeKeysRequest {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) replicas: u32,
    /// The number of the first replica, where that is to be recorded too.
    pub(crate) first: Option<u32>,
}

impl FromStr for NodeKeysRequest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let form = |problem: String| Error::new(problem).hint("write NAMESPACE/NAME=REPLICAS, such as `cosmos/hub=3`");
        let (namespace, name, count) = text
            .split_once('/')
            .and_then(|(namespace, rest)| rest.split_once('=').map(|(name, count)| (namespace, name, count)))
            .ok_or_else(|| form(format!("`{text}` lacks its namespace or its number of replicas")))?;
        require_name("namespace", namespace).and(require_name("node", name))?;
        let replicas = count.parse().ok().filter(|&replicas| replicas <= MAX_REPLICAS);
        let replicas =
            replicas.ok_or_else(|| form(format!("`{count}` is not a number of replicas from 0 to {MAX_REPLICAS}")))?;
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned(), replicas, first: None })
    }
}

impl Request {
    /// Checks what can be checked without the repository.
    pub(crate) fn validate(&self) -> Result<()> {
        let flag = |flag: &'static str| move |error: Error| error.or_at(&Span::file(flag));
        self.cluster.iter().try_for_each(|name| require_name("cluster", name)).map_err(flag("--cluster"))?;
        self.branch.iter().try_for_each(|name| validate::require_branch(name)).map_err(flag("--sync-branch"))?;
        self.path.iter().try_for_each(|path| validate::folder(path).map(drop)).map_err(flag("--path"))?;
        for (index, keys) in self.node_keys.iter().enumerate() {
            if self.node_keys[..index].iter().any(|other| {
                (&other.namespace, &other.name) == (&keys.namespace, &keys.name) && other.replicas != keys.replicas
            }) {
                return Err(flag("--node-keys")(
                    Error::new(format!("{}/{} is given twice", keys.namespace, keys.name)).hint("keep one"),
                ));
            }
        }
        Ok(())
    }

    /// Fills in the cluster, and tells whether it will need an operator that nobody has named.
    pub(crate) fn choose_cluster(&mut self, current: Option<&str>) -> Result<bool> {
        let config = Config::parse_unchecked(current.filter(|text| !text.trim().is_empty()).unwrap_or(NEW_FILE))?;
        let names: Vec<&str> = config.clusters.keys().map(String::as_str).collect();
        match names[..] {
            _ if self.cluster.is_some() => {}
            [] => self.cluster = Some("default".to_owned()),
            [only] => self.cluster = Some(only.to_owned()),
            _ => {
                return Err(Error::new("the repository has several clusters")
                    .hint(format!("pass `--cluster` with a new name, or one of: {}", names.join(", "))));
            }
        }
        Ok(self.operators.is_empty() && config.operators.is_empty())
    }
}

/// The text of gen.yaml with the request in it.
pub(crate) fn record(tree: &dyn Tree, request: &Request) -> Result<String> {
    let (current, lock) = (tree.text(CONFIG_FILE)?.filter(|text| !text.trim().is_empty()), &Lock::load(tree)?);
    if let (None, Some(name)) = (&current, lock.clusters.keys().next()) {
        return Err(Error::in_file(
            CONFIG_FILE,
            format!("the file is empty or missing, but gen.lock has the cluster {name}"),
        )
        .note("a new gen.yaml would take the cluster's settings and node keys away")
        .hint(how_to_restore(CONFIG_FILE)));
    }
    let text = current.as_deref().unwrap_or(NEW_FILE);
    let config = Config::parse_unchecked(text)?;
    let mut editor = Editor::new(text, &Span::file(CONFIG_FILE))?;
    let url = request.url.as_ref().or(request.default_url.as_ref().filter(|_| config.git.url.is_none()));
    if let Some(url) = url.filter(|&url| config.url().as_ref() != Some(url)) {
        editor.set(&[Key("git")], "url", Node::string(&url.to_string()))?;
    }
    if request.branch.is_some() || (config.git.branch.is_none() && lock.clusters.is_empty()) {
        let branch = request.branch.as_deref().or(request.default_branch.as_deref()).unwrap_or(config.branch());
        editor.set(&[Key("git")], "branch", Node::string(branch))?;
    }
    if let Some(name) = &request.cluster {
        if !request.operators.is_empty() {
            record_operators(&mut editor, &config, lock, name, request)?;
        }
        record_cluster(&mut editor, &config, name, request)?;
    }
    record_default_operators(&mut editor, tree, &config, lock, request)?;
    // The version is written down, so that a later gen does not change it unasked.
    let built_in = config.clusters.iter().filter(|(_, cluster)| cluster.flux.manifests == Manifests::Builtin);
    editor.batch(|editor| built_in.clone().try_for_each(|(name, _)| pin_flux(editor, name)))?;
    Ok(editor.finish().unwrap_or_else(|| text.to_owned()))
}

fn pin_flux(editor: &mut Editor, cluster: &str) -> Result<()> {
    match editor.node().dig(&["clusters", cluster, "flux", "version"]) {
        Some(_) => Ok(()),
        None => editor.set(&[Key("clusters"), Key(cluster), Key("flux")], "version", Node::string(FLUX_VERSION)),
    }
}

pub(super) fn set_operators<'a>(
    editor: &mut Editor,
    cluster: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    let list = Node { flow: true, ..Node::list(names.into_iter().map(|name| Node::string(name))) };
    editor.set(&[Key("clusters"), Key(cluster)], "operators", list)
}

pub(super) fn name_taken(config: &Config, name: &str) -> Error {
    Error::at(&config.locate(&["operators", name]), format!("the operator `{name}` has another key"))
        .hint("choose another name")
}

/// For an operator whom the user did not name.
pub(super) fn free_name(taken: &BTreeMap<String, String>) -> String {
    let mut names = (1..).map(|number| if number == 1 { "admin".to_owned() } else { format!("admin-{number}") });
    names.find(|name| !taken.contains_key(name)).unwrap_or_default()
}

/// A new cluster that names no operators gets those whom all existing clusters share, so that someone who was added
/// to some clusters alone does not get it unasked.
fn record_default_operators(
    editor: &mut Editor,
    tree: &dyn Tree,
    config: &Config,
    lock: &Lock,
    request: &Request,
) -> Result<()> {
    let (mut existing, mut new) = (Vec::new(), Vec::new());
    for (name, cluster) in &config.clusters {
        // gen.lock may have lost a cluster that has its keys.
        match lock.clusters.contains_key(name) || !tree.files(&format!("bootstrap/{name}"))?.is_empty() {
            true => existing.push(cluster),
            false => new.extend(cluster.takes_all_operators().then_some(name)),
        }
    }
    new.extend(request.cluster.iter().filter(|name| !config.clusters.contains_key(*name)));
    new.retain(|name| request.operators.is_empty() || request.cluster.as_ref() != Some(name));
    let retiring = if new.is_empty() { Vec::new() } else { operators_of_retiring(tree, config, lock)? };
    let is_shared = |name: &&String| {
        let id = RecipientId::parse(&config.operators[*name]).ok();
        existing.iter().all(|cluster| cluster.has_operator(name))
            && retiring.iter().all(|operators| id.as_ref().is_some_and(|id| operators.contains(id)))
    };
    let shared: Vec<&String> = config.operators.keys().filter(is_shared).collect();
    match new.first() {
        Some(_) if shared.len() == config.operators.len() => Ok(()),
        Some(name) if shared.is_empty() => Err(Error::at(
            &config.locate(&["clusters", name]),
            format!(
                "the existing clusters share no operator, so gen cannot tell who should open the new cluster {name}"
            ),
        )
        .hint("list them in the cluster's `operators` in gen.yaml, or pass `--recipient` to `gen bootstrap`")),
        Some(_) => editor.batch(|editor| new.iter().try_for_each(|name| set_operators(editor, name, shared.clone()))),
        None => Ok(()),
    }
}

/// Those of each cluster that has left gen.yaml since the last render, as the rule for its `bootstrap` folder has them.
fn operators_of_retiring(tree: &dyn Tree, config: &Config, lock: &Lock) -> Result<Vec<BTreeSet<RecipientId>>> {
    let text = tree.text(RULES_FILE)?.unwrap_or_default();
    let rules = CreationRules::parse(&text, &tree.span(RULES_FILE)).unwrap_or_default();
    let retiring = lock.clusters.keys().filter(|name| !config.clusters.contains_key(*name));
    Ok(retiring.filter_map(|name| Some(rules.find(&format!("bootstrap/{name}/any"))?.recipients.clone())).collect())
}

fn record_operators(editor: &mut Editor, config: &Config, lock: &Lock, cluster: &str, request: &Request) -> Result<()> {
    if let Some(existing) = config.clusters.get(cluster).filter(|_| lock.clusters.contains_key(cluster)) {
        let current = config.operators_of(existing);
        return match request.operators.iter().find(|(_, recipient)| !current.contains(recipient)) {
            Some((_, recipient)) => Err(Error::in_file(
                "--recipient",
                format!("{recipient} is not an operator of the existing cluster {cluster}"),
            )
            .hint(format!(
                "bootstrap never changes who can open existing files; run `gen key add --cluster {cluster} RECIPIENT`"
            ))),
            None => Ok(()),
        };
    }
    let mut all = config.operators.clone();
    let mut chosen = BTreeSet::new();
    for (wanted, recipient) in &request.operators {
        let known = all
            .iter()
            .find(|(_, text)| RecipientId::parse(text).is_ok_and(|known| known == *recipient))
            .map(|(name, _)| name.clone());
        let name = match (known, wanted) {
            (Some(name), _) => name,
            (None, Some(name)) if all.contains_key(name) => return Err(name_taken(config, name)),
            (None, Some(name)) => name.clone(),
            (None, None) => free_name(&all),
        };
        if !all.contains_key(&name) {
            editor.set(&[Key("operators")], &name, Node::string(recipient.as_str()))?;
            all.insert(name.clone(), recipient.to_string());
        }
        chosen.insert(name);
    }
    // The other clusters keep the operators that they have, which "all of them" no longer says.
    if all.len() > config.operators.len() && !config.operators.is_empty() {
        for (name, _) in config.clusters.iter().filter(|(name, other)| *name != cluster && other.operators.is_none()) {
            set_operators(editor, name, config.operators.keys())?;
        }
    }
    if chosen.len() < all.len() || config.clusters.get(cluster).is_some_and(|existing| existing.operators.is_some()) {
        set_operators(editor, cluster, &chosen)?;
    }
    Ok(())
}

fn record_cluster(editor: &mut Editor, config: &Config, name: &str, request: &Request) -> Result<()> {
    let cluster = [Key("clusters"), Key(name)];
    let below = |key: &'static str| [Key("clusters"), Key(name), Key(key)];
    if let Some(path) = &request.path {
        editor.set(&cluster, "path", Node::string(&validate::folder(path)?))?;
    }
    if let Some(key_type) = request.key_type {
        editor.set(&below("sops"), "type", Node::string(key_type.as_str()))?;
    }
    request.found.iter().try_for_each(|setting| setting.apply(editor, name))?;
    if !config.clusters.contains_key(name) && request.found.is_empty() {
        pin_flux(editor, name)?;
    }
    request.node_keys.iter().try_for_each(|keys| record_node_keys(editor, name, keys, &request.held_namespaces))
}

pub(super) fn record_node_keys(
    editor: &mut Editor,
    cluster: &str,
    keys: &NodeKeysRequest,
    held: &[String],
) -> Result<()> {
    let below = |key: &'static str| [Key("clusters"), Key(cluster), Key(key)];
    let items = |editor: &Editor, key| editor.get(&below(key)).map(Node::items).unwrap_or_default().to_vec();
    let is_listed = items(editor, "namespaces").iter().any(|listed| listed.spelling() == keys.namespace);
    if !is_listed && !held.contains(&keys.namespace) {
        editor.push(&below("namespaces"), Node::string(&keys.namespace))?;
    }
    let is_it = |entry: &Node| {
        [("name", &keys.name), ("namespace", &keys.namespace)]
            .iter()
            .all(|(key, text)| entry.get(key).is_some_and(|own| own.spelling() == *text))
    };
    let number = |number: u32| Node::from(Scalar::plain(&number.to_string()));
    let sets = items(editor, "nodeKeys");
    let index = sets.iter().position(is_it).unwrap_or(sets.len());
    if index == sets.len() {
        let entry = [("name", Node::string(&keys.name)), ("namespace", Node::string(&keys.namespace))];
        editor.push(&below("nodeKeys"), Node::map(entry))?;
    }
    let entry = [Key("clusters"), Key(cluster), Key("nodeKeys"), Index(index)];
    editor.set(&entry, "replicas", number(keys.replicas))?;
    let has_start = sets.get(index).is_some_and(|set| set.get("ordinalStart").is_some());
    match keys.first.filter(|&first| first > 0 || has_start) {
        Some(first) => editor.set(&entry, "ordinalStart", number(first)),
        None => Ok(()),
    }
}
