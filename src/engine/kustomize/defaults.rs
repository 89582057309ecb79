//! Where kustomize's transformers look when no `configurations` say more. The gaps in these tables are kustomize's.

use std::sync::{Arc, LazyLock};

use super::config::{Config, Referent};
use super::fieldspec::{FieldSpec, FieldSpecs};
use crate::k8s::object::Gvk;

pub(super) fn config() -> &'static Arc<Config> {
    static DEFAULTS: LazyLock<Arc<Config>> = LazyLock::new(|| {
        let name = Table::default().add(ANY, &["metadata/name"]).done();
        let mut config = Config {
            name_prefix: name.clone(),
            name_suffix: name,
            namespace: namespace(),
            common_labels: selectors(template_labels()).done(),
            labels: FieldSpecs::default(),
            template_labels: template_labels().done(),
            common_annotations: annotations(),
            name_reference: referents(),
            var_reference: var_references(),
            images: images(),
            replicas: Table::default()
                .create("Deployment ReplicationController ReplicaSet StatefulSet", &["spec/replicas"])
                .done(),
        };
        config.sort(None);
        Arc::new(config)
    });
    &DEFAULTS
}

/// The filter that passes every kind.
const ANY: &str = "";
const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Reads `Kind`, `group:Kind` or `group:version:Kind`.
fn filter(text: &str) -> Gvk<'_> {
    let (qualifier, kind) = text.rsplit_once(':').unwrap_or(("", text));
    let (group, version) = qualifier.split_once(':').unwrap_or((qualifier, ""));
    Gvk { group, version, kind }
}

#[derive(Default)]
struct Table(Vec<FieldSpec>);

impl Table {
    fn rows(mut self, kinds: &str, paths: &[impl AsRef<str>], create: bool, in_pod: bool) -> Self {
        for gvk in kinds.split(' ').map(filter) {
            let start = match gvk.kind {
                _ if !in_pod => "",
                "Pod" => "spec/",
                "PodTemplate" => "template/spec/",
                "CronJob" => "spec/jobTemplate/spec/template/spec/",
                _ => "spec/template/spec/",
            };
            self.0.extend(paths.iter().map(|path| FieldSpec::new(gvk, [start, path.as_ref()].concat(), create)));
        }
        self
    }

    fn add(self, kinds: &str, paths: &[impl AsRef<str>]) -> Self {
        self.rows(kinds, paths, false, false)
    }

    fn create(self, kinds: &str, paths: &[impl AsRef<str>]) -> Self {
        self.rows(kinds, paths, true, false)
    }

    /// Paths that start at the pod spec of each kind.
    fn pod(self, kinds: &str, paths: &[impl AsRef<str>]) -> Self {
        self.rows(kinds, paths, false, true)
    }

    /// Paths that start at each container and init container.
    fn containers(self, kinds: &str, paths: &[impl AsRef<str>]) -> Self {
        let within = |list: &'static str| paths.iter().map(move |path| [list, path.as_ref()].concat());
        self.pod(kinds, &within("containers/").chain(within("initContainers/")).collect::<Vec<_>>())
    }

    fn done(self) -> FieldSpecs {
        self.0.into()
    }

    fn name(self, target: &str) -> Referent {
        Referent::new(filter(target), self.done())
    }
}

fn namespace() -> FieldSpecs {
    Table::default()
        .create("Namespace", &["metadata/name"])
        .create("apiregistration.k8s.io:APIService", &["spec/service/namespace"])
        .add(
            "apiextensions.k8s.io:CustomResourceDefinition",
            &["spec/conversion/webhook/clientConfig/service/namespace"],
        )
        .done()
}

/// The metadata of an object and of its pod and job templates.
fn metadata(field: &str, stateful_set: &str) -> Table {
    let pod_owners = format!(":v1:ReplicationController Deployment ReplicaSet DaemonSet {stateful_set} batch:Job");
    let below = |start: &str| format!("{start}metadata/{field}");
    Table::default()
        .create(ANY, &[below("")])
        .create(&pod_owners, &[below("spec/template/")])
        .create("batch:CronJob", &[below("spec/jobTemplate/"), below("spec/jobTemplate/spec/template/")])
}

fn annotations() -> FieldSpecs {
    metadata("annotations", "StatefulSet").done()
}

fn template_labels() -> Table {
    metadata("labels", "apps:StatefulSet").create("apps:StatefulSet", &["spec/volumeClaimTemplates[]/metadata/labels"])
}

fn selectors(table: Table) -> Table {
    let terms = [
        "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
        "requiredDuringSchedulingIgnoredDuringExecution",
    ];
    let affinities = ["podAffinity", "podAntiAffinity"]
        .map(|side| terms.map(|term| format!("affinity/{side}/{term}/labelSelector/matchLabels")));
    let policy = ["podSelector", "ingress/from/podSelector", "egress/to/podSelector"]
        .map(|path| format!("spec/{path}/matchLabels"));
    table
        .create(":v1:Service :v1:ReplicationController", &["spec/selector"])
        .create("Deployment ReplicaSet DaemonSet apps:StatefulSet", &["spec/selector/matchLabels"])
        .pod("apps:Deployment apps:StatefulSet", affinities.as_flattened())
        .pod("apps:Deployment apps:StatefulSet", &["topologySpreadConstraints/labelSelector/matchLabels"])
        .add("batch:Job policy:PodDisruptionBudget", &["spec/selector/matchLabels"])
        .add("batch:CronJob", &["spec/jobTemplate/spec/selector/matchLabels"])
        .add("networking.k8s.io:NetworkPolicy", &policy)
}

fn images() -> FieldSpecs {
    let fields = ["containers[]/image", "initContainers[]/image", "volumes[]/image/reference"];
    let paths = ["spec", "spec/template/spec"].map(|start| fields.map(|field| format!("{start}/{field}")));
    Table::default().create(ANY, paths.as_flattened()).done()
}

fn var_references() -> FieldSpecs {
    Table::default()
        .containers(
            "CronJob DaemonSet Deployment Job Pod ReplicaSet StatefulSet",
            &["args", "command", "env/value", "volumeMounts/mountPath"],
        )
        .pod("DaemonSet Deployment Job Pod ReplicaSet", &["volumes/nfs/server"])
        .add("CronJob", &["spec/jobTemplate/spec/template/volumes/nfs/server"])
        .add("StatefulSet", &["spec/volumeClaimTemplates/spec/nfs/server"])
        .add("PersistentVolume", &["spec/nfs/server"])
        .add("Deployment", &["spec/template/metadata/annotations"])
        .add("Ingress", &["spec/rules/host", "spec/tls/hosts", "spec/tls/secretName"])
        .add("Service", &["spec/ports/port", "spec/ports/targetPort"])
        .add(ANY, &["metadata/labels", "metadata/annotations"])
        .done()
}

fn referents() -> Vec<Referent> {
    const MOUNTERS: &str = ":v1:Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
    const RUNNERS: &str = "Pod StatefulSet Deployment ReplicationController CronJob Job DaemonSet";
    let table = Table::default;
    let annotation = |key: &str| format!("metadata/annotations/{}", key.replace('/', "\\/"));
    let bindings = format!("{RBAC}:RoleBinding {RBAC}:ClusterRoleBinding");
    let scaled = table().add("HorizontalPodAutoscaler", &["spec/scaleTargetRef/name"]).done();
    let scalable = ["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"];
    let others = [
        table()
            .pod(MOUNTERS, &["volumes/configMap/name", "volumes/projected/sources/configMap/name"])
            .containers(MOUNTERS, &["env/valueFrom/configMapKeyRef/name", "envFrom/configMapRef/name"])
            .add("Node", &["spec/configSource/configMap"])
            .add("Role ClusterRole", &["rules/resourceNames"])
            .add("Ingress", &[annotation("nginx.ingress.kubernetes.io/fastcgi-params-configmap")])
            .name(":v1:ConfigMap"),
        table()
            .pod(
                MOUNTERS,
                &["volumes/secret/secretName", "volumes/projected/sources/secret/name", "imagePullSecrets/name"],
            )
            .containers(MOUNTERS, &["env/valueFrom/secretKeyRef/name", "envFrom/secretRef/name"])
            // kustomize lists this field twice, so that it follows two renamings.
            .add("Ingress Ingress", &["spec/tls/secretName"])
            .add("Ingress", &[annotation("ingress.kubernetes.io/auth-secret")])
            .add(
                "Ingress",
                &["secret", "tls-secret"].map(|end| annotation(&format!("nginx.ingress.kubernetes.io/auth-{end}"))),
            )
            .add("ServiceAccount", &["imagePullSecrets/name"])
            .add(
                "StorageClass",
                &["secretName", "adminSecretName", "userSecretName", "secretRef"]
                    .map(|key| format!("parameters/{key}")),
            )
            .add("Role ClusterRole", &["rules/resourceNames"])
            .pod("serving.knative.dev:v1:Service", &["containers/env/valueFrom/secretKeyRef/name"])
            .add("PersistentVolume", &["spec/azureFile/secretName"])
            .name(":v1:Secret"),
        table()
            .add("apps:StatefulSet", &["spec/serviceName"])
            .add("Ingress", &["spec/rules/http/paths/backend/serviceName", "spec/backend/serviceName"])
            .add("Ingress", &["spec/rules/http/paths/backend/service/name", "spec/defaultBackend/service/name"])
            .add("apiregistration.k8s.io:APIService", &["spec/service/name"])
            .add(
                &format!("{ADMISSION}:ValidatingWebhookConfiguration {ADMISSION}:MutatingWebhookConfiguration"),
                &["webhooks/clientConfig/service"],
            )
            .name(":v1:Service"),
        table().add(&format!("{RBAC}:RoleBinding"), &["roleRef/name"]).name(&format!("{RBAC}:Role")),
        table().add(&bindings, &["roleRef/name"]).name(&format!("{RBAC}:ClusterRole")),
        table().add(&bindings, &["subjects"]).pod(RUNNERS, &["serviceAccountName"]).name(":v1:ServiceAccount"),
        table().pod(RUNNERS, &["volumes/persistentVolumeClaim/claimName"]).name(":v1:PersistentVolumeClaim"),
        table()
            .add("PersistentVolumeClaim", &["spec/volumeName"])
            .add("ClusterRole", &["rules/resourceNames"])
            .name(":v1:PersistentVolume"),
        table()
            .add("PersistentVolume PersistentVolumeClaim", &["spec/storageClassName"])
            .add("StatefulSet", &["spec/volumeClaimTemplates/spec/storageClassName"])
            .name("storage.k8s.io:v1:StorageClass"),
        table().pod(RUNNERS, &["priorityClassName"]).name("scheduling.k8s.io:v1:PriorityClass"),
        // IngressClass is absent on purpose: kustomize's row for it has a misspelt group and never matches.
        table()
            .add(&format!("{ADMISSION}:ValidatingAdmissionPolicyBinding"), &["spec/policyName"])
            .name(&format!("{ADMISSION}:ValidatingAdmissionPolicy")),
    ];
    scalable.into_iter().map(|kind| Referent::new(filter(kind), scaled.clone())).chain(others).collect()
}
