//! The change that `gen bootstrap` makes: a new cluster, or the adoption of one that Flux runs already.

use std::path::Path;

use secrecy::SecretString;

use super::recipients::{self, Given};
use super::{Change, ChangeOptions, ChangeRequest, Changer, Scope, steps, summary};
use crate::analysis::config::{self, CONFIG_FILE, Cluster, Config, Lock, Request};
use crate::analysis::{DriftJob, Repository, planned_graph};
use crate::base::diag::{Result, Span};
use crate::base::tree::Tree;
use crate::change::plan::keys::import;
use crate::change::plan::{Credentials, Edits, Token, adopt, node_keys};
use crate::fetch::git::{GitUrl, Repo};
use crate::format::keys::{AgeIdentity, Keyring};

pub(crate) struct Bootstrap {
    pub(crate) request: Request,
    pub(crate) recipients: Vec<Given>,
    /// The name and the bytes of a file with the key that the cluster has already.
    pub(crate) sops_key: Option<(String, Vec<u8>)>,
    /// The user name and the token for an HTTPS URL.
    pub(crate) token: Option<(String, SecretString)>,
    pub(crate) new_identities: bool,
}

impl Bootstrap {
    pub(crate) fn run(&self, changer: &Changer<'_>) -> Result<()> {
        let change = changer.make(Scope::Render, &|work| self.change_request(work, changer))?;
        let Changer { root, options, env, output, .. } = changer;
        if options.dry_run {
            return Ok(());
        }
        let has_origin = Repo::open(root)?.origin().is_some();
        let dir = match root.strip_prefix(env.cwd()) {
            Ok(below) if below.as_os_str().is_empty() => Path::new("."),
            below => below.unwrap_or(root),
        };
        let steps = change.config.select(change.cluster.as_deref())?.into_iter().filter(|_| !change.listing.is_empty());
        let steps = steps.map(|cluster| match cluster.is_adopted() {
            true => steps_after_adoption(&change, cluster, options),
            false => summary::next_steps(&change, cluster, &dir.to_string_lossy(), has_origin, options),
        });
        output.report(&(summary::identities(&change) + &steps.collect::<String>()))
    }

    fn change_request(&self, work: &dyn Tree, changer: &Changer<'_>) -> Result<ChangeRequest> {
        let (mut request, keyring) = (self.request.clone(), &changer.keyring);
        let mut edits = survey(work, &changer.repository(), &mut request)?;
        request.operators = recipients::resolve(&self.recipients, work, keyring, &mut edits.files)?;
        let mut new_key = None;
        if request.choose_cluster(work.text(CONFIG_FILE)?.as_deref())? {
            let own = keyring.first_age()?.unwrap_or_else(|| {
                let (identity, file) = AgeIdentity::generate();
                new_key = Some(file);
                identity.id()
            });
            new_key.iter().try_for_each(|_| keyring.key_file().map(drop))?;
            request.operators.push((None, own));
        }
        let cluster = request.cluster.clone().unwrap_or_default();
        let message = format!("{} the cluster {cluster}", if request.found.is_empty() { "Bootstrap" } else { "Adopt" });
        join_drift_jobs(work, &changer.repository(), &cluster, &mut edits)?;
        record(work, &mut request, self.sops_key.as_ref(), keyring, &mut edits)?;
        let token = self.token.clone().map(|(username, secret)| Token { cluster, username, secret });
        let credentials =
            Credentials { new_identities: self.new_identities, ..changer.options.credentials(token, changer.env)? };
        let request = Request { cluster: request.cluster, ..Request::default() };
        Ok(ChangeRequest { request, credentials, new_key, ..ChangeRequest::of_edits(message, edits) })
    }
}

/// Completes the request from the installation of Flux that it means, if there is one.
fn survey(work: &dyn Tree, repository: &Repository, request: &mut Request) -> Result<Edits> {
    let repo = repository.git()?;
    request.default_url = repo.and_then(Repo::origin).and_then(|origin| GitUrl::of_remote(&origin));
    request.default_branch = repo.and_then(Repo::main_branch);
    adopt::prepare(work, &repository.files(work)?, request)
}

/// Adds a new cluster to each drift job that has all the others. One that leaves some out does so on purpose.
fn join_drift_jobs(work: &dyn Tree, repository: &Repository, cluster: &str, edits: &mut Edits) -> Result<()> {
    let mut jobs = DriftJob::all(work);
    jobs.retain(|job| !job.has(cluster));
    let Some(repo) = repository.git()?.filter(|_| !jobs.is_empty()) else { return Ok(()) };
    let (known, uncommitted) = (Lock::load(work)?.clusters, repo.uncommitted()?);
    for job in jobs.iter().filter(|_| !known.contains_key(cluster)) {
        let may_join = known.keys().all(|name| job.has(name)) && !uncommitted.contains_key(job.file);
        match job.with(cluster).filter(|_| may_join) {
            Some(text) => {
                edits.write(job.file, text);
                edits.notes.push(format!(
                    "the cluster joins the drift job of {}\n  That fails until you apply gen-drift-role.yaml to it, and \
                     give the environment drift-{cluster} a kubeconfig.",
                    job.file
                ));
            }
            None => edits.notes.push(format!("the drift job of {} does not look at the new cluster", job.file)),
        }
    }
    Ok(())
}

/// Records the request in gen.yaml, and imports the cluster's key if one is given.
fn record(
    work: &dyn Tree,
    request: &mut Request,
    sops_key: Option<&(String, Vec<u8>)>,
    keyring: &Keyring,
    edits: &mut Edits,
) -> Result<()> {
    let name = request.cluster.clone().unwrap_or_default();
    if !request.node_keys.is_empty() {
        let config = Config::parse(&config::record(work, request)?)?;
        request.held_namespaces = node_keys::held_namespaces(&planned_graph(work, &config, &config.clusters[&name]));
    }
    edits.write(CONFIG_FILE, config::record(work, request)?);
    if let Some((source, bytes)) = sops_key {
        let imported = import::file(&edits.applied_to(work), &name, bytes, &Span::file(source), keyring)?;
        edits.extend(imported);
    }
    Ok(())
}

/// Flux is installed already, so at most a key is missing.
fn steps_after_adoption(change: &Change, cluster: &Cluster, options: &ChangeOptions) -> String {
    let (name, namespace, secret) = (&cluster.name, &cluster.flux.namespace, cluster.sops.secret_name());
    let base = if options.no_commit { "HEAD" } else { "HEAD~1" };
    let review = steps::item("Check that the change only adds objects:", [format!("gen diff --base {base}")]);
    let key = if change.plan.lock.key_of(name).is_err() {
        let import = format!("kubectl -n {namespace} get secret {secret} -o yaml | gen key import --cluster {name} -");
        Some(steps::item(
            "Import the key that Flux decrypts with. Until then, gen cannot encrypt secrets for it:",
            [import],
        ))
    } else {
        (!cluster.has_own_key())
            .then(|| steps::item("Give the cluster the key for gen's bundles:", [steps::apply_keys(name)]))
    };
    let publish = steps::item(&format!("Get it onto the branch that Flux follows, {}.", change.config.branch()), None);
    steps::next(&[review].into_iter().chain(key).chain([publish]).collect::<Vec<_>>())
}
