//! The rules of `gen.yaml` that its types cannot hold. Names and paths are normalized here too.

use std::collections::BTreeSet;

use super::model::{Cluster, Component, Config, Manifests};
use super::{CONFIG_FILE, FLUX_VERSION, LOCK_FILE};
use crate::base::diag::{Error, Result, Span, nearest};
use crate::base::tree::path;
use crate::fetch::git::{self, GitUrl};
use crate::format::keys::RecipientId;
use crate::format::yaml::Step::{self, Index, Key};
use crate::k8s::object::names::{self, LABEL_RULE, SUBDOMAIN_RULE};

pub(crate) const MAX_REPLICAS: u32 = 1000;
/// What gen keeps at the top of a repository, which no cluster may apply or decrypt.
const RESERVED: [&str; 7] = ["bootstrap", "bundles", "keys", ".git", ".sops.yaml", CONFIG_FILE, LOCK_FILE];

/// `what` says what the name is for, such as "cluster".
pub(crate) fn require_name(what: &str, name: &str) -> Result<()> {
    match names::is_dns_label(name) {
        true => Ok(()),
        false => Err(Error::new(format!("`{}` is not a valid {what} name", name.escape_debug())).hint(LABEL_RULE)),
    }
}

pub(super) fn require_branch(name: &str) -> Result<()> {
    match git::is_branch_name(name) {
        true => Ok(()),
        false => Err(Error::new(format!("`{}` is not a valid branch name", name.escape_debug()))
            .hint("use a name such as `main`")),
    }
}

/// A folder of the repository in its plain spelling.
pub(crate) fn folder(text: &str) -> Result<String> {
    let refuse = |problem: String| {
        Err(Error::new(format!("the path `{}` {problem}", text.escape_debug()))
            .hint("name a folder of its own from the top of the repository, such as `clusters/prod`"))
    };
    if text.starts_with('/') || text.split('/').any(|part| part == "..") {
        return refuse("must stay inside the repository".to_owned());
    }
    if text.len() > 1000 || text.contains(|c: char| c.is_control() || c == '\\') {
        return refuse("is too long, or holds a backslash or a control character".to_owned());
    }
    let plain = path::join("", text).unwrap_or_default();
    let lower = plain.to_lowercase();
    match RESERVED
        .iter()
        .find(|reserved| overlap(&lower, reserved))
        .copied()
        .or(lower.split('/').find(|part| *part == ".git"))
    {
        Some(reserved) => refuse(format!("overlaps `{reserved}`, which Flux must not read")),
        None => Ok(plain),
    }
}

fn overlap(a: &str, b: &str) -> bool {
    path::is_within(a, b) || path::is_within(b, a)
}

pub(super) fn validate(config: &mut Config) -> Result<()> {
    let at = |path: &[Step<'_>]| {
        let span = config.locate_steps(path);
        move |error: Error| error.or_at(&span)
    };
    config.git.url.iter().try_for_each(|url| GitUrl::parse(url).map(drop)).map_err(at(&[Key("git"), Key("url")]))?;
    require_branch(config.branch()).map_err(at(&[Key("git"), Key("branch")]))?;
    for (name, recipient) in &config.operators {
        RecipientId::parse(recipient).map_err(at(&[Key("operators"), Key(name)]))?;
    }
    for (index, ignore) in config.check.ignore.iter().enumerate() {
        if let Some(Err(cause)) = ignore.path.as_deref().map(globset::Glob::new) {
            let error = Error::new(format!("the path is not a valid glob: {}", cause.kind()))
                .hint("write it like `examples/**`");
            return Err(at(&[Key("check"), Key("ignore"), Index(index), Key("path")])(error));
        }
    }
    let mut clusters = std::mem::take(&mut config.clusters);
    for (name, cluster) in &mut clusters {
        cluster.name.clone_from(name);
        Scope { config, name }.normalize(cluster)?;
    }
    for cluster in clusters.values() {
        let scope = Scope { config, name: &cluster.name };
        for other in clusters.values().filter(|other| other.name != cluster.name) {
            let clear = |own: &String| !overlap(own, &other.path);
            let problem = || format!("this overlaps `{}`, the path of the cluster {}", other.path, other.name);
            scope.require(clear(&cluster.path), &[Key("path")], problem, "give each cluster a folder of its own")?;
            scope.require(
                cluster.sops.paths.iter().all(clear),
                &[Key("sops"), Key("paths")],
                problem,
                "keep shared secrets outside the clusters' folders",
            )?;
        }
    }
    config.clusters = clusters;
    Ok(())
}

pub(super) fn require_built_in_flux(config: &Config) -> Result<()> {
    let is_other =
        |cluster: &&Cluster| cluster.flux.manifests == Manifests::Builtin && cluster.flux.version != FLUX_VERSION;
    let Some(cluster) = config.clusters.values().find(is_other) else { return Ok(()) };
    Err(Error::at(
        &config.locate(&["clusters", &cluster.name, "flux", "version"]),
        format!("this gen has the manifests of Flux {FLUX_VERSION}, not of {}", cluster.flux.version),
    )
    .hint("run `gen flux upgrade`; or, to keep that version, set `manifests: vendored` and keep gotk-components.yaml yourself"))
}

/// The checks of one cluster.
struct Scope<'a> {
    config: &'a Config,
    name: &'a str,
}

impl Scope<'_> {
    fn span(&self, path: &[Step<'_>]) -> Span {
        self.config.locate_steps(&[&[Key("clusters"), Key(self.name)], path].concat())
    }

    fn at<T>(&self, path: &[Step<'_>], result: Result<T>) -> Result<T> {
        result.map_err(|error| error.or_at(&self.span(path)))
    }

    fn require(&self, holds: bool, path: &[Step<'_>], problem: impl FnOnce() -> String, hint: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::at(&self.span(path), problem()).hint(hint)) }
    }

    /// Fails unless a text setting is `valid`. `what` completes "is not a valid ...".
    fn text(&self, path: &[Step<'_>], text: &str, valid: fn(&str) -> bool, what: &str, hint: &str) -> Result<()> {
        self.require(valid(text), path, || format!("`{}` is not a valid {what}", text.escape_debug()), hint)
    }

    fn normalize(&self, cluster: &mut Cluster) -> Result<()> {
        self.at(&[], require_name("cluster", self.name))?;
        cluster.path = if cluster.path.is_empty() {
            format!("clusters/{}", self.name)
        } else {
            self.at(&[Key("path")], folder(&cluster.path))?
        };
        for (index, path) in cluster.sops.paths.iter_mut().enumerate() {
            *path = self.at(&[Key("sops"), Key("paths"), Index(index)], folder(path))?;
        }
        let secret = [Key("sops"), Key("secretName")];
        self.text(&secret, cluster.sops.secret_name(), names::is_dns_subdomain, "name for a Secret", SUBDOMAIN_RULE)?;
        self.require(
            cluster.sops.secret_name() != cluster.git_secret_name(),
            &secret,
            || format!("`{}` is already the name of the Secret with the git credential", cluster.git_secret_name()),
            "choose another name",
        )?;
        if let Some(version) = &cluster.kubernetes {
            self.text(
                &[Key("kubernetes")],
                version,
                |text| is_version(text.trim_start_matches('v'), "1.", 2..=3),
                "Kubernetes version",
                "write it like \"1.34\"",
            )?;
        }
        for (index, namespace) in cluster.namespaces.iter().enumerate() {
            self.at(&[Key("namespaces"), Index(index)], require_name("namespace", namespace))?;
        }
        self.operators(cluster)?;
        self.flux(cluster)?;
        self.sync(cluster)?;
        self.node_keys(cluster)?;
        self.workloads(cluster)
    }

    /// Only what paths and lookups rest on. The other rules are findings of `gen check`.
    fn workloads(&self, cluster: &mut Cluster) -> Result<()> {
        let is_name = |name: &str| {
            name.len() <= 31 && names::is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
        };
        let rule = "use up to 31 lower-case letters, digits and `-`, with a letter first and no `-` last";
        for (name, workload) in &mut cluster.workloads {
            workload.name.clone_from(name);
            let key = |key: &'static str| [Key("workloads"), Key(name), Key(key)];
            self.text(&key("")[..2], name, is_name, "name for a workload cluster", rule)?;
            for pool in workload.pools.keys() {
                self.text(&[&key("pools")[..], &[Key(pool)]].concat(), pool, is_name, "name for a pool", rule)?;
            }
            if let Some(class) = &workload.storage_class {
                self.text(&key("storageClass"), &class.name, is_name, "name for a storage class", rule)?;
            }
            let known = &self.config.templates;
            let hint = nearest(&workload.template, known.keys().map(String::as_str))
                .map_or("describe it under the top-level `templates`".to_owned(), |near| {
                    format!("did you mean `{near}`?")
                });
            let problem = || format!("there is no template `{}`", workload.template.escape_debug());
            self.require(known.contains_key(&workload.template), &key("template"), problem, &hint)?;
        }
        Ok(())
    }

    fn operators(&self, cluster: &Cluster) -> Result<()> {
        let known = &self.config.operators;
        for (index, name) in cluster.operators.iter().flatten().enumerate() {
            let hint = nearest(name, known.keys().map(String::as_str)).map_or(
                "correct the name, or remove it here and run `gen key add --name NAME --cluster CLUSTER RECIPIENT`"
                    .to_owned(),
                |near| format!("did you mean `{near}`?"),
            );
            self.require(
                known.contains_key(name),
                &[Key("operators"), Index(index)],
                || "no operator has this name".to_owned(),
                &hint,
            )?;
        }
        let problem = || format!("the cluster {} has no operator, so nobody could recover its key", self.name);
        let hint = match known.keys().next() {
            Some(name) => format!("list one of the top-level `operators` here, such as `{name}`"),
            None => "add one to `operators`; `gen bootstrap` adds your own age key".to_owned(),
        };
        self.require(!self.config.operators_of(cluster).is_empty(), &[Key("operators")], problem, &hint)
    }

    fn flux(&self, cluster: &Cluster) -> Result<()> {
        let flux = &cluster.flux;
        let key = |key: &'static str| [Key("flux"), Key(key)];
        self.text(
            &key("version"),
            &flux.version,
            |text| is_version(text.strip_prefix('v').unwrap_or(""), "2.", 3..=3),
            "Flux version",
            "write it like `v2.8.8`",
        )?;
        let complete = [Component::SourceController, Component::KustomizeController]
            .iter()
            .all(|needed| flux.components.contains(needed));
        self.require(
            complete,
            &key("components"),
            || "Flux cannot sync with these components".to_owned(),
            "list source-controller and kustomize-controller",
        )?;
        let distinct =
            flux.components.iter().enumerate().all(|(index, component)| !flux.components[..index].contains(component));
        self.require(distinct, &key("components"), || "a component is listed twice".to_owned(), "remove one")?;
        self.at(&key("namespace"), require_name("namespace", &flux.namespace))?;
        self.text(
            &key("registry"),
            &flux.registry,
            is_registry,
            "registry",
            "write a host and a path, without a scheme or a final `/`",
        )?;
        self.text(&key("clusterDomain"), &flux.cluster_domain, names::is_dns_subdomain, "domain", SUBDOMAIN_RULE)?;
        self.text(&key("interval"), &flux.interval, is_duration, "interval", "write it like `1m` or `1m30s`")?;
        if let Some(name) = &flux.image_pull_secret {
            self.text(&key("imagePullSecret"), name, names::is_dns_subdomain, "name for a Secret", SUBDOMAIN_RULE)?;
        }
        let hint = "give the key alone, such as `node-role.kubernetes.io/control-plane`";
        flux.toleration_keys.iter().try_for_each(|taint| {
            self.text(&key("tolerationKeys"), taint, names::is_qualified_name, "key of a taint", hint)
        })
    }

    fn sync(&self, cluster: &Cluster) -> Result<()> {
        let Some(sync) = &cluster.flux.sync else { return Ok(()) };
        let key = |key: &'static str| [Key("flux"), Key("sync"), Key(key)];
        let is_plain = |file: &str| !file.is_empty() && path::join("", file).is_some_and(|plain| plain == file);
        self.text(&key("file"), &sync.file, is_plain, "path", "write it from the top of the repository, without `./`")?;
        let (kind, name) = cluster.source();
        let is_source = |kind: &str| ["GitRepository", "OCIRepository", "Bucket", "ExternalArtifact"].contains(&kind);
        self.text(
            &key("sourceKind"),
            kind,
            is_source,
            "kind of source",
            "use one of: GitRepository, OCIRepository, Bucket, ExternalArtifact",
        )?;
        let account = sync.service_account_name.as_deref().map(|account| ("serviceAccountName", account));
        for (field, name) in
            [("sourceName", name), ("secretName", cluster.git_secret_name())].into_iter().chain(account)
        {
            self.text(&key(field), name, names::is_dns_subdomain, "name", SUBDOMAIN_RULE)?;
        }
        Ok(())
    }

    fn node_keys(&self, cluster: &Cluster) -> Result<()> {
        let mut seen = BTreeSet::new();
        for (index, keys) in cluster.node_keys.iter().enumerate() {
            let key = |key: &'static str| [Key("nodeKeys"), Index(index), Key(key)];
            self.at(&key("namespace"), require_name("namespace", &keys.namespace))?;
            self.at(&key("name"), require_name("node", &keys.name))?;
            let service = format!("{}-p2p-{}", keys.name, keys.ordinals().end.saturating_sub(1));
            self.require(
                names::is_dns_label(&service),
                &key("name"),
                || format!("the Service name `{service}` would be over 63 characters"),
                "shorten the name",
            )?;
            self.require(
                keys.replicas <= MAX_REPLICAS,
                &key("replicas"),
                || format!("the limit is {MAX_REPLICAS} replicas"),
                "use fewer",
            )?;
            self.require(keys.p2p_port > 0, &key("p2pPort"), || "0 is not a port".to_owned(), "use 1 to 65535")?;
            let problem = || format!("{}/{} is listed twice", keys.namespace, keys.name);
            self.require(seen.insert((&keys.namespace, &keys.name)), &key("name"), problem, "keep one entry")?;
        }
        Ok(())
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_version(text: &str, major: &str, parts: std::ops::RangeInclusive<usize>) -> bool {
    text.starts_with(major) && text.split('.').all(is_number) && parts.contains(&text.split('.').count())
}

pub(crate) fn is_registry(text: &str) -> bool {
    text.split('/')
        .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c)))
}

/// Go's form, as far as Flux's CRDs allow it.
fn is_duration(text: &str) -> bool {
    let units = text.replace("ms", "s");
    let is_term =
        |term: &str| term.strip_suffix(['s', 'm', 'h']).is_some_and(|number| number.splitn(2, '.').all(is_number));
    text.contains(|digit| matches!(digit, '1'..='9')) && units.split_inclusive(['s', 'm', 'h']).all(is_term)
}
