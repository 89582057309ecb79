//! The commands that edit a workload in gen.yaml, render and commit.

use clap::builder::BoolishValueParser;
use serde_json::json;

use crate::base::diag::Result;
use crate::base::process::Environment;
use crate::change::workloads::{self, Edit};
use crate::cli::change::ChangeArgs;
use crate::cli::location::Location;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Move a workload to another template, which replaces every machine
    #[command(after_help = "Example:\n  gen workload upgrade edge tkg-1-30 --branch upgrade-edge --pr")]
    Upgrade {
        #[command(flatten)]
        common: Common,
        /// The name of an entry under `templates` in gen.yaml
        template: String,
    },
    /// Resize a pool, or the control plane
    #[command(
        after_help = "Examples:\n  gen workload scale edge general --replicas 5\n  gen workload scale edge burst --min 0 --max 8\n  gen workload scale edge --control-plane 3"
    )]
    Scale {
        #[command(flatten)]
        common: Common,
        /// The pool
        #[arg(requires = "Size", required_unless_present = "control_plane")]
        pool: Option<String>,
        #[command(flatten)]
        size: Size,
        /// The number of machines in the control plane
        #[arg(long, value_name = "N")]
        control_plane: Option<u16>,
    },
    /// Add a pool of workers
    #[command(after_help = "Example:\n  gen workload add-pool edge gpu --replicas 2 --disk-gi 100 --vgpu-policy a100")]
    AddPool {
        #[command(flatten)]
        common: Common,
        /// The new pool
        pool: String,
        #[command(flatten)]
        size: Size,
        #[command(flatten)]
        machines: MachineArgs,
    },
    /// Remove a pool of workers, after it has been scaled to 0 in the cluster
    #[command(
        after_help = "Example:\n  gen workload scale edge gpu --replicas 0 --push\n  gen workload remove-pool edge gpu --push"
    )]
    RemovePool {
        #[command(flatten)]
        common: Common,
        /// The pool
        pool: String,
    },
    /// Switch the health check or auto-repair on or off
    #[command(after_help = "Example:\n  gen workload set edge --health-check off")]
    Set {
        #[command(flatten)]
        common: Common,
        /// Replace machines whose node is unhealthy
        #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true, required_unless_present = "auto_repair")]
        health_check: Option<bool>,
        /// Let CSE start over if the creation fails
        #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        auto_repair: Option<bool>,
    },
    /// Take a workload out of git. Its cluster keeps running
    #[command(after_help = "Example:\n  gen workload remove edge --push && gen workload delete edge")]
    Remove {
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub(super) struct Common {
    /// The workload
    name: String,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(clap::Args)]
pub(super) struct Size {
    /// A fixed number of machines
    #[arg(long, value_name = "N", conflicts_with_all = ["min", "max"], requires = "pool")]
    replicas: Option<u16>,
    /// The autoscaler's minimum number of machines
    #[arg(long, value_name = "N", requires = "pool")]
    min: Option<u16>,
    /// The autoscaler's maximum number of machines
    #[arg(long, value_name = "N", requires = "pool")]
    max: Option<u16>,
}

#[derive(clap::Args)]
pub(super) struct MachineArgs {
    /// The size of each disk, in GiB [default: 20]
    #[arg(long, value_name = "N")]
    disk_gi: Option<u32>,
    /// A VM sizing policy
    #[arg(long, value_name = "NAME")]
    sizing_policy: Option<String>,
    /// A VM placement policy
    #[arg(long, value_name = "NAME")]
    placement_policy: Option<String>,
    /// A vGPU policy
    #[arg(long, value_name = "NAME")]
    vgpu_policy: Option<String>,
    /// A storage profile
    #[arg(long, value_name = "NAME")]
    storage_profile: Option<String>,
}

pub(super) fn run(command: &Command, location: &Location, env: &Environment) -> Result<()> {
    let sized = |&Size { replicas, min, max }: &Size| workloads::Size { replicas, min, max };
    let (common, edit) = match command {
        Command::Upgrade { common, template } => (common, Edit::Upgrade { template }),
        Command::Scale { common, pool, size, control_plane } => {
            (common, Edit::Scale { pool: pool.as_deref(), size: sized(size), control_plane: *control_plane })
        }
        Command::AddPool { common, pool, size, machines } => {
            let machines = vec![
                ("diskGi", json!(machines.disk_gi)),
                ("sizingPolicy", json!(machines.sizing_policy)),
                ("placementPolicy", json!(machines.placement_policy)),
                ("vgpuPolicy", json!(machines.vgpu_policy)),
                ("storageProfile", json!(machines.storage_profile)),
            ];
            (common, Edit::AddPool { pool, size: sized(size), machines })
        }
        Command::RemovePool { common, pool } => (common, Edit::RemovePool { pool }),
        &Command::Set { ref common, health_check, auto_repair } => (common, Edit::Set { health_check, auto_repair }),
        Command::Remove { common } => (common, Edit::Remove),
    };
    workloads::edit(&common.change.changer(location, env)?, &common.name, &edit)
}
