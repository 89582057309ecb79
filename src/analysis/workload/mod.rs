//! The rules of workload clusters: what may be created, and what a running one may become.

pub(crate) mod history;
pub(crate) mod lookup;
mod settings;
mod topology;
mod transition;
pub(crate) mod upgrades;
mod version;

pub(crate) use self::settings::check;
pub(crate) use self::topology::{AUTO_REPAIR, MAX_SIZE, MIN_SIZE, STORAGE_CLASS, Topology, VIA, rendered_file};
pub(crate) use self::transition::check_change;
pub(crate) use self::version::{Release, parse_version, why_no_step};
use crate::analysis::config::{Cluster, Config, Template, Workload};
use crate::base::diag::Error;

/// The group of Cluster API's own kinds.
pub(crate) const GROUP: &str = "cluster.x-k8s.io";

/// A workload, with the rest of gen.yaml.
#[derive(Clone, Copy)]
pub(crate) struct Declared<'a> {
    pub(crate) config: &'a Config,
    pub(crate) cluster: &'a Cluster,
    pub(crate) workload: &'a Workload,
}

impl<'a> Declared<'a> {
    pub(crate) fn all(config: &'a Config, cluster: &'a Cluster) -> impl Iterator<Item = Self> {
        cluster.workloads.values().map(move |workload| Self { config, cluster, workload })
    }

    pub(crate) fn template(&self) -> &'a Template {
        &self.config.templates[&self.workload.template]
    }

    /// What names it in a `gen workload` command. Another cluster may have, or have had, a workload of its name.
    pub(crate) fn arguments(&self) -> String {
        match self.config.clusters.len() {
            1 => self.workload.name.clone(),
            _ => format!("{} --cluster {}", self.workload.name, self.cluster.name),
        }
    }

    /// The folder of its rendered objects.
    pub(crate) fn dir(&self) -> String {
        format!("{}/{}", self.cluster.workloads_dir(), self.workload.name)
    }

    /// An error at one of its settings, such as `pools.general.replicas`.
    pub(crate) fn error(&self, setting: &str, message: impl Into<String>) -> Error {
        let own = ["clusters", &self.cluster.name, "workloads", &self.workload.name];
        Error::at(&self.config.locate(&own.into_iter().chain(setting.split('.')).collect::<Vec<_>>()), message)
    }
}
