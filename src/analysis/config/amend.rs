//! Edits to an existing `gen.yaml` by the commands that look after a cluster.

use std::collections::BTreeSet;

use super::model::{Cluster, Config};
use super::record::{self, NodeKeysRequest};
use super::{CONFIG_FILE, absent};
use crate::base::diag::{Error, Result, Span};
use crate::base::tree::Tree;
use crate::format::keys::RecipientId;
use crate::format::yaml::Step::Key;
use crate::format::yaml::{self, Editor, Node};

/// One value of a cluster, such as `flux.version`.
#[derive(Clone)]
pub(crate) struct Setting {
    section: &'static str,
    key: String,
    /// Null removes the key.
    value: Node,
}

impl Setting {
    pub(crate) fn new(section: &'static str, key: &str, value: serde_json::Value) -> Self {
        Self { section, key: key.to_owned(), value: yaml::from_json(&value) }
    }

    pub(super) fn apply(&self, editor: &mut Editor, cluster: &str) -> Result<()> {
        let path = [Key("clusters"), Key(cluster), Key(self.section)];
        if self.value.is_null() {
            editor.unset(&path, &self.key)
        } else {
            editor.set(&path, &self.key, self.value.clone())
        }
    }
}

/// gen.yaml while it is being edited.
pub(crate) struct Amendment {
    text: String,
    editor: Editor,
}

impl Amendment {
    /// Also returns what the file says before any edit.
    pub(crate) fn open(tree: &dyn Tree) -> Result<(Self, Config)> {
        let text = tree.text(CONFIG_FILE)?.ok_or_else(absent)?;
        let config = Config::parse_of_any_flux(&text)?;
        Ok((Self { editor: Editor::new(&text, &Span::file(CONFIG_FILE))?, text }, config))
    }

    pub(crate) fn set(&mut self, cluster: &Cluster, setting: &Setting) -> Result<()> {
        setting.apply(&mut self.editor, &cluster.name)
    }

    /// Sets what lies at `keys` below a cluster's `workloads`. Null removes it.
    pub(crate) fn set_in_workloads(
        &mut self,
        cluster: &Cluster,
        keys: &[&str],
        value: &serde_json::Value,
    ) -> Result<()> {
        let keys = [&["clusters", &cluster.name, "workloads"], keys].concat();
        let (last, above) = keys.split_last().expect("the path is not empty");
        let path: Vec<_> = above.iter().map(|key| Key(key)).collect();
        match value.is_null() {
            true => self.editor.unset(&path, last),
            false => self.editor.set(&path, last, yaml::from_json(value)),
        }
    }

    /// For a cluster or an entry point. `None` takes the context away.
    pub(crate) fn set_context(&mut self, config: &Config, name: &str, context: Option<&str>) -> Result<()> {
        let is_entry_point = config.entry_points.contains_key(name);
        if !is_entry_point {
            config.one(Some(name))?;
        }
        let path = [Key(if is_entry_point { "entryPoints" } else { "clusters" }), Key(name)];
        match context {
            Some(context) => self.editor.set(&path, "context", Node::string(context)),
            None => self.editor.unset(&path, "context"),
        }
    }

    pub(crate) fn remove_cluster(&mut self, config: &Config, cluster: &Cluster) -> Result<()> {
        match config.clusters.len() {
            1 => self.editor.unset(&[], "clusters"),
            _ => self.editor.unset(&[Key("clusters")], &cluster.name),
        }
    }

    pub(crate) fn set_branch(&mut self, branch: &str) -> Result<()> {
        self.editor.set(&[Key("git")], "branch", Node::string(branch))
    }

    pub(crate) fn add_namespaces(&mut self, added: &[(&Cluster, &str)]) -> Result<()> {
        self.editor.batch(|editor| {
            added.iter().try_for_each(|(cluster, name)| {
                editor.push(&[Key("clusters"), Key(&cluster.name), Key("namespaces")], Node::string(name))
            })
        })
    }

    /// `held` are the namespaces that gen must not render.
    pub(crate) fn set_node_keys(&mut self, cluster: &Cluster, keys: &NodeKeysRequest, held: &[String]) -> Result<()> {
        record::record_node_keys(&mut self.editor, &cluster.name, keys, held)
    }

    /// Makes a key an operator of the `joined` clusters and of no further one, and returns the operator's name.
    pub(crate) fn add_operator(
        &mut self,
        config: &Config,
        wanted: Option<&str>,
        key: &RecipientId,
        joined: &[&Cluster],
    ) -> Result<String> {
        let name = match (config.operator_names(key).next(), wanted) {
            (Some(known), Some(wanted)) if known != wanted => {
                return Err(Error::at(
                    &config.locate(&["operators", known]),
                    format!("this key is that of the operator `{known}` already"),
                )
                .hint("leave out `--name`; to rename the operator, edit gen.yaml"));
            }
            (Some(known), _) => known.to_owned(),
            (None, Some(taken)) if config.operators.contains_key(taken) => {
                return Err(record::name_taken(config, taken));
            }
            (None, wanted) => wanted.map_or_else(|| record::free_name(&config.operators), str::to_owned),
        };
        let is_new = !config.operators.contains_key(&name);
        if is_new {
            self.editor.set(&[Key("operators")], &name, Node::string(key.as_str()))?;
        }
        let joined: BTreeSet<&String> = joined.iter().map(|cluster| &cluster.name).collect();
        self.editor.batch(|editor| {
            config.clusters.values().try_for_each(|cluster| {
                match (joined.contains(&cluster.name), &cluster.operators) {
                    (true, Some(listed)) if !listed.contains(&name) => {
                        record::set_operators(editor, &cluster.name, listed.iter().chain([&name]))
                    }
                    (false, None) if is_new => record::set_operators(editor, &cluster.name, config.operators.keys()),
                    _ => Ok(()),
                }
            })
        })?;
        Ok(name)
    }

    /// Takes a key off the `left` clusters, and out of the file if no other cluster has it.
    pub(crate) fn remove_operator(&mut self, config: &Config, key: &RecipientId, left: &[&Cluster]) -> Result<()> {
        let names: Vec<&str> = config.operator_names(key).collect();
        let has_it = |cluster: &&Cluster| names.iter().any(|name| cluster.has_operator(name));
        let leaves: BTreeSet<&String> = left.iter().map(|cluster| &cluster.name).collect();
        let stays = config.clusters.values().filter(has_it).any(|cluster| !leaves.contains(&cluster.name));
        let listing = left.iter().copied().filter(has_it).filter(|cluster| stays || !cluster.takes_all_operators());
        self.editor.batch(|editor| {
            listing.clone().try_for_each(|cluster| {
                let before = cluster.operators.clone().unwrap_or_else(|| config.operators.keys().cloned().collect());
                record::set_operators(
                    editor,
                    &cluster.name,
                    before.iter().filter(|name| !names.contains(&name.as_str())),
                )
            })
        })?;
        names.iter().filter(|_| !stays).try_for_each(|name| self.editor.unset(&[Key("operators")], name))
    }

    /// The new text, and what it says.
    pub(crate) fn finish(self) -> Result<(String, Config)> {
        let text = self.editor.finish().unwrap_or(self.text);
        Config::parse(&text).map(|config| (text, config))
    }
}
