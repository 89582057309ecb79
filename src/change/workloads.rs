//! The changes that `gen workload` makes to gen.yaml.

use serde_json::{Value as Json, json};

use super::{ChangeRequest, Changer};
use crate::analysis::config::{Amendment, CONFIG_FILE, Machines, Via};
use crate::analysis::workload::{Declared, Release, history, lookup};
use crate::base::diag::Result;
use crate::change::plan::Edits;

pub(crate) enum Edit<'a> {
    Upgrade {
        template: &'a str,
    },
    Scale {
        pool: Option<&'a str>,
        size: Size,
        control_plane: Option<u16>,
    },
    /// `machines` has the pool's other settings, by their keys in gen.yaml.
    AddPool {
        pool: &'a str,
        size: Size,
        machines: Vec<(&'a str, Json)>,
    },
    RemovePool {
        pool: &'a str,
    },
    Set {
        health_check: Option<bool>,
        auto_repair: Option<bool>,
    },
    Remove,
}

/// A fixed number of machines, or the bounds of the autoscaler.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) replicas: Option<u16>,
    pub(crate) min: Option<u16>,
    pub(crate) max: Option<u16>,
}

/// New values by their keys below the workload, in the order in which to set them. Null removes one.
type Values<'a> = Vec<(Vec<&'a str>, Json)>;

pub(crate) fn edit(changer: &Changer<'_>, name: &str, edit: &Edit<'_>) -> Result<()> {
    let change = changer.amend(&|work, repo| {
        let (mut amendment, config) = Amendment::open(work)?;
        let declared = lookup::find(&config, changer.cluster, name)?;
        let (message, values) = describe(edit, declared)?;
        for (keys, value) in values {
            amendment.set_in_workloads(declared.cluster, &[&[name], &keys[..]].concat(), &value)?;
        }
        let mut edits = Edits::default();
        edits.write(CONFIG_FILE, amendment.finish()?.0);
        if let Edit::RemovePool { pool } = edit {
            repo.iter().try_for_each(|repo| history::require_emptied(declared, pool, repo))?;
            edits.notes.push(format!("the MachineDeployment {pool} stays where it was applied, with no machines"));
        }
        if declared.workload.via == Via::Cse && !matches!(edit, Edit::Remove) {
            edits.notes.push(format!("`gen workload apply {}` sends the change to the site", declared.arguments()));
        }
        Ok(ChangeRequest::of_edits(message, edits))
    });
    change.map(drop)
}

/// The commit message, and what to change.
fn describe<'a>(edit: &'a Edit<'a>, declared: Declared<'_>) -> Result<(String, Values<'a>)> {
    let name = &declared.workload.name;
    Ok(match *edit {
        Edit::Upgrade { template } => {
            require_upgrade(declared, template)?;
            (format!("Upgrade the workload {name} to {template}"), vec![(vec!["template"], json!(template))])
        }
        Edit::Scale { pool, size, control_plane } => {
            let mut values = pool.map(|pool| resized(declared, pool, &size)).transpose()?.unwrap_or_default();
            values.extend(control_plane.map(|count| (vec!["controlPlane", "replicas"], json!(count))));
            (format!("Scale the workload {name}"), values)
        }
        Edit::AddPool { pool, .. } if declared.workload.pools.contains_key(pool) => {
            let error =
                declared.error(&format!("pools.{pool}"), format!("the workload {name} has a pool {pool} already"));
            return Err(error.hint("choose another name, or resize it with `gen workload scale`"));
        }
        Edit::AddPool { pool, size, ref machines } => {
            let is_autoscaled = size.min.or(size.max).is_some();
            let replicas = size.replicas.or((!is_autoscaled).then_some(1));
            let mut settings = json!({"replicas": replicas, "min": size.min, "max": size.max});
            machines.iter().for_each(|(key, value)| settings[key] = value.clone());
            settings.as_object_mut().into_iter().for_each(|entries| entries.retain(|_, value| !value.is_null()));
            (format!("Add the pool {pool} to the workload {name}"), vec![(vec!["pools", pool], settings)])
        }
        Edit::RemovePool { pool } => {
            if pool_of(declared, pool)?.replicas != Some(0) || pool_of(declared, pool)?.max.is_some() {
                let problem = format!("the pool {pool} has machines, which would keep running once it has left git");
                return Err(declared.error(&format!("pools.{pool}"), problem).hint(format!(
                    "run `gen workload scale {} {pool} --replicas 0`, wait until that is applied and the machines are gone, and then remove the pool", declared.arguments()
                )));
            }
            (format!("Remove the pool {pool} from the workload {name}"), vec![(vec!["pools", pool], Json::Null)])
        }
        Edit::Set { health_check, auto_repair } => {
            let given = [("healthCheck", health_check), ("autoRepair", auto_repair)]
                .into_iter()
                .filter(|(_, value)| value.is_some());
            (
                format!("Change the settings of the workload {name}"),
                given.map(|(key, value)| (vec![key], json!(value))).collect(),
            )
        }
        Edit::Remove => (format!("Remove the workload {name} from git"), vec![(Vec::new(), Json::Null)]),
    })
}

fn require_upgrade(declared: Declared<'_>, template: &str) -> Result<()> {
    let (name, from) = (&declared.workload.name, declared.template());
    let problem = match declared.config.templates.get(template) {
        None => Some(format!("there is no template `{}`", template.escape_debug())),
        Some(_) if template == declared.workload.template => None,
        Some(to) => Release::of(from).why_no_upgrade(Release::of(to)).map(|reason| {
            format!("the workload {name} cannot go from {} to {}: {reason}", from.kubernetes, to.kubernetes)
        }),
    };
    let hint = format!("`gen workload upgrades {}` lists the templates that it may move to", declared.arguments());
    problem.map_or(Ok(()), |problem| Err(declared.error("template", problem).hint(hint)))
}

fn pool_of<'a>(declared: Declared<'a>, pool: &str) -> Result<&'a Machines> {
    let pools = &declared.workload.pools;
    pools.get(pool).ok_or_else(|| {
        let names: Vec<&str> = pools.keys().map(String::as_str).collect();
        let error = declared
            .error("pools", format!("the workload {} has no pool `{}`", declared.workload.name, pool.escape_debug()));
        error.hint(format!("use one of: {}; or add it with `gen workload add-pool`", names.join(", ")))
    })
}

fn resized<'a>(declared: Declared<'_>, pool: &'a str, size: &Size) -> Result<Values<'a>> {
    let old = pool_of(declared, pool)?;
    let sizes = match size.replicas {
        Some(_) => [("replicas", size.replicas), ("min", None), ("max", None)],
        None => [("min", size.min.or(old.min)), ("max", size.max.or(old.max)), ("replicas", None)],
    };
    Ok(sizes.into_iter().map(|(key, value)| (vec!["pools", pool, key], json!(value))).collect())
}
