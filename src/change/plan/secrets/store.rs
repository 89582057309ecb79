//! A cluster's folder of secrets: one Secret to a file, and no list of them, so that branches merge cleanly.

use std::fmt;

use super::{SecretFile, manifest};
use crate::analysis::config::{Cluster, Config, Lock};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::tree::{Tree, path};
use crate::change::plan::{encrypted, sops_rules};
use crate::format::keys::Keyring;
use crate::format::sops::{CreationRule, Format, Policy};
use crate::format::yaml::Node;
use crate::k8s::object::{Id, names};

const FILE_END: &str = ".sops.yaml";

#[derive(Clone, PartialEq)]
pub(crate) struct SecretName {
    /// Empty for a Secret whose file leaves that to a kustomization.
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl SecretName {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (namespace, name) = text.split_once('/').ok_or_else(|| {
            Error::new("the Secret's name has no namespace").hint("write NAMESPACE/NAME, such as `apps/database`")
        })?;
        Self::new(namespace, name)
    }

    pub(crate) fn new(namespace: &str, name: &str) -> Result<Self> {
        if !names::is_dns_label(namespace) {
            return Err(Error::new(format!("`{namespace}` cannot be a namespace")).hint(names::LABEL_RULE));
        }
        if !names::is_dns_subdomain(name) {
            return Err(Error::new(format!("`{name}` cannot be the name of a Secret")).hint(names::SUBDOMAIN_RULE));
        }
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    /// A name without a namespace, if the text is one.
    pub(crate) fn bare(name: &str) -> Option<Self> {
        names::is_dns_subdomain(name).then(|| Self { namespace: String::new(), name: name.to_owned() })
    }

    /// What a new file's path says of its Secret.
    pub(crate) fn for_new_file(path: &str) -> Result<Self> {
        let stem = path::file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem.trim_end_matches(".sops"));
        Self::of_path(path).or_else(|| Self::bare(stem)).ok_or_else(|| {
            Error::in_file(path, "there is no such file, and its name cannot be that of a new Secret")
                .hint("check the path, or pass `--name NS/NAME`")
        })
    }

    /// The Secret that a file is named for, if it lies in one of a cluster's folders of secrets.
    pub(super) fn of_path(path: &str) -> Option<Self> {
        match path.strip_suffix(FILE_END)?.split('/').collect::<Vec<_>>()[..] {
            ["bundles" | "bootstrap", _, "secrets", namespace, name] => Self::new(namespace, name).ok(),
            _ => None,
        }
    }

    pub(super) fn names(&self, object: &Node) -> bool {
        let id = Id::of(object);
        (id.gvk.group, id.gvk.kind, id.namespace, id.name) == ("", "Secret", &self.namespace, &self.name)
    }
}

impl fmt::Display for SecretName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
    }
}

/// Whether a rule is the one of gen's that takes a file for Helm values by its name alone.
pub(crate) fn is_values_rule(rule: &CreationRule) -> bool {
    sops_rules::is_for_values(rule.fields())
}

#[derive(Clone, Copy)]
pub(crate) struct Store<'a> {
    pub(crate) work: &'a dyn Tree,
    pub(crate) config: &'a Config,
    pub(crate) cluster: &'a Cluster,
    /// The secrets that are needed before Flux runs, and that only the operators can open.
    pub(crate) bootstrap: bool,
}

impl Store<'_> {
    pub(crate) fn path(&self, secret: &SecretName) -> String {
        let dir = if self.bootstrap { self.cluster.bootstrap_dir() } else { self.cluster.bundles_dir() };
        format!("{dir}/secrets/{secret}{FILE_END}")
    }

    /// The cluster's other folder of secrets.
    pub(crate) fn other(&self) -> Self {
        Self { bootstrap: !self.bootstrap, ..*self }
    }

    /// The arguments by which `gen secret` finds a Secret in this folder.
    pub(crate) fn arguments(&self, secret: &SecretName) -> String {
        format!(
            "{secret} --cluster {}{}",
            shell_word(&self.cluster.name),
            if self.bootstrap { " --bootstrap" } else { "" }
        )
    }

    /// The file of a new Secret, without values. This takes public keys only.
    pub(crate) fn create(&self, secret: &SecretName, keyring: &Keyring) -> Result<SecretFile> {
        let path = self.path(&SecretName::parse(&secret.to_string())?);
        let lock = Lock::load(self.work)?;
        self.require_free(secret, &lock)?;
        self.require_no_counterpart(secret)?;
        let mut readers = self.config.operators_of(self.cluster);
        if !self.bootstrap {
            readers.push(lock.key_of(&self.cluster.name)?);
        }
        let policy = Policy::manifest(&encrypted::recipients(self.work, readers)?);
        SecretFile::create(&path, vec![manifest::new(secret, !self.bootstrap)], Format::Yaml, &policy, keyring)
    }

    /// A second Secret of the name of Flux's key or credentials would replace them in the cluster.
    pub(crate) fn require_free(&self, secret: &SecretName, lock: &Lock) -> Result<()> {
        let refuse = |what: &str, command: &str| {
            let command = format!("gen key {command} --cluster {}", shell_word(&self.cluster.name));
            Err(Error::new(format!("the Secret {secret} holds {what}"))
                .hint(format!("choose another name; or, to replace what it holds, run `{command}`")))
        };
        let has_credentials = lock.clusters.get(&self.cluster.name).is_some_and(|entry| entry.git.is_some());
        match secret.name.as_str() {
            _ if secret.namespace != self.cluster.flux.namespace => Ok(()),
            name if name == self.cluster.sops.secret_name() => refuse("the key with which Flux decrypts", "rotate"),
            name if name == self.cluster.git_secret_name() && has_credentials => {
                refuse("Flux's git credentials", "git-credential")
            }
            _ => Ok(()),
        }
    }

    /// `gen apply` and Flux would each overwrite the other's values.
    pub(crate) fn require_no_counterpart(&self, secret: &SecretName) -> Result<()> {
        let counterpart = self.other().path(secret);
        if !self.work.exists(&counterpart)? {
            return Ok(());
        }
        let flag = if self.bootstrap { "leave out `--bootstrap`" } else { "pass `--bootstrap`" };
        let other = self.other().arguments(secret);
        Err(Error::in_file(&counterpart, format!("this file holds the Secret {secret} already"))
            .note("in the cluster, a second one of that name would overwrite its values")
            .hint(format!("{flag} to change that one; to move it, save what `gen secret decrypt {other}` prints, run `gen secret remove {other}`, and import what you saved")))
    }
}
