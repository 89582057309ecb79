//! Gives a new app its Namespace. That goes into the cluster's root and is never pruned, since Secrets and other apps
//! come to live there too.

use serde_json::json;

use super::fleet::Fleet;
use super::{Log, layout};
use crate::analysis::config::{Amendment, CONFIG_FILE, Config};
use crate::base::diag::{Error, Result};
use crate::base::tree::path;
use crate::change::plan::namespaces::{self, Creator};
use crate::change::plan::secrets::NamespaceChoice;
use crate::change::plan::templates;
use crate::k8s::object::ObjectKey;

/// `before` is the fleet without the app.
pub(super) fn provide<'a>(
    before: &Fleet<'a>,
    fleet: Fleet<'a>,
    cluster: usize,
    name: &str,
    choice: Option<NamespaceChoice>,
    log: &mut Log,
) -> Result<Fleet<'a>> {
    if !is_missing(before, &fleet, cluster, name, choice)? {
        return Ok(fleet);
    }
    let (mut files, folder) = (fleet.files.clone(), fleet.folder(cluster));
    let opened = files.look(|tree| Config::manages(tree).then(|| Amendment::open(tree))).transpose()?;
    if let Some((mut amendment, config)) = opened
        && let Some(settings) = config.clusters.values().find(|settings| settings.path == folder)
    {
        if !namespaces::is_declared(settings, name) {
            amendment.add_namespaces(&[(settings, name)])?;
            files.write(CONFIG_FILE, amendment.finish()?.0);
            log.note(format!(
                "nothing creates the Namespace {name}, so it is added to the cluster's `namespaces` in gen.yaml"
            ));
        }
        return fleet.with(files);
    }
    let (file, key) = (path::child(&folder, &format!("{name}-namespace.yaml")), ObjectKey::new("Namespace", "", name));
    files.create(&file, templates::render("namespaces", &json!({"names": [name], "keep": true}))?)?;
    layout::list(&mut files, &folder, &file)?;
    let after = fleet.with(files)?;
    let proven = fleet.require_only(&after, &[cluster], |difference| difference.key == key);
    proven.map_err(|reason| {
        Error::in_file(&file, format!("gen cannot create the Namespace {name} here"))
            .caused_by(&reason)
            .hint("add the Namespace to the cluster's manifests by hand, and commit it; or pass `--namespace-exists`")
    })?;
    Ok(after)
}

fn is_missing(
    before: &Fleet<'_>,
    fleet: &Fleet<'_>,
    cluster: usize,
    name: &str,
    choice: Option<NamespaceChoice>,
) -> Result<bool> {
    let (old, new) = (&before.graphs[cluster], &fleet.graphs[cluster]);
    let key = ObjectKey::new("Namespace", "", name);
    if new.has(&key) || new.external(&key).is_some() || matches!(namespaces::creator(new, name), Creator::Known(_)) {
        return Ok(false);
    }
    match (choice, namespaces::creator(old, name)) {
        (Some(choice), _) => Ok(choice == NamespaceChoice::Create),
        // Whatever lives there already has found it.
        _ if old.objects().any(|object| object.namespace() == name) => Ok(false),
        (None, Creator::Perhaps(gap)) => {
            Err(Error::new(format!("gen cannot tell whether anything creates the Namespace {name} in {}", new.name))
                .note(gap.to_string().lines().next().unwrap_or_default())
                .hint("pass `--namespace-exists` if something does, or `--create-namespace` to have gen create it"))
        }
        (None, _) => Ok(true),
    }
}
