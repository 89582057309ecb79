//! The pods of a workload.

use crate::format::yaml::Node;

/// A Pod, or the template of one.
#[derive(Clone, Copy)]
pub(crate) struct Pods<'a>(pub(crate) &'a Node);

impl<'a> Pods<'a> {
    /// The kinds that have pods, each with the path to them.
    pub(crate) const HOLDERS: [(&'static str, &'static [&'static str]); 9] = [
        ("Pod", &[]),
        ("Deployment.apps", &["spec", "template"]),
        ("StatefulSet.apps", &["spec", "template"]),
        ("DaemonSet.apps", &["spec", "template"]),
        ("ReplicaSet.apps", &["spec", "template"]),
        ("ReplicationController", &["spec", "template"]),
        ("Job.batch", &["spec", "template"]),
        ("CronJob.batch", &["spec", "jobTemplate", "spec", "template"]),
        ("Rollout.argoproj.io", &["spec", "template"]),
    ];

    /// Those that start first come first.
    pub(crate) fn containers(self) -> impl Iterator<Item = &'a Node> {
        ["initContainers", "containers"].into_iter().flat_map(move |field| self.0.list_at(&["spec", field]))
    }

    pub(crate) fn service_account(self) -> &'a str {
        let given = |field: &str| self.0.given(&["spec", field]);
        given("serviceAccountName").or(given("serviceAccount")).unwrap_or("default")
    }
}
