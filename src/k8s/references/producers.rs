//! The table of producers: the objects that have others made in the cluster, and what a cluster has from the start.

use super::fields::values;
use super::{is_global, known_text};
use crate::base::pattern::go_regex;
use crate::format::yaml::Node;
use crate::k8s::object::{GroupKind, ObjectKey, kinds};

/// In the place of a kind or a namespace, or of any part of a name.
pub(crate) const ANY: &str = "*";

/// So many names come of one pattern, whose lists multiply each other.
const MAX_NAMES: usize = 1000;

/// The objects of one kind that an object has made.
#[derive(Clone, Copy)]
pub(crate) struct Producer<'a> {
    /// Spaces separate several kinds.
    pub(crate) kinds: &'a str,
    /// With [`ANY`], it runs pods, and may make objects of any kind with such names.
    pub(crate) makes: &'a str,
    /// Patterns, in which `{a.b|c.d}` stands for each value of the first of those fields that is set.
    pub(crate) names: &'a str,
    /// It makes them in other namespaces too.
    is_everywhere: bool,
    applies: fn(&Node) -> bool,
    /// The keys of the Secret, if the object tells them all.
    keys: fn(&Node) -> Option<Vec<String>>,
}

/// An object that will be made. Its key may hold [`ANY`].
pub(crate) struct Made {
    pub(crate) key: ObjectKey,
    pub(crate) keys: Option<Vec<String>>,
    /// What narrows a namespace of [`ANY`]: the original's own, and a replicator's list. It is empty if nothing does.
    copies: String,
}

impl Made {
    pub(crate) fn plain(key: ObjectKey) -> Self {
        Self { key, keys: None, copies: String::new() }
    }

    /// The replicators differ in whether an expression must match the whole name, so a part will do.
    pub(crate) fn may_be_in(&self, namespace: &str) -> bool {
        self.copies.is_empty()
            || self
                .copies
                .split(',')
                .any(|pattern| go_regex(pattern.trim()).ok().is_none_or(|regex| regex.is_match(namespace)))
    }
}

impl<'a> Producer<'a> {
    pub(crate) const fn new(kinds: &'a str, makes: &'a str, names: &'a str) -> Self {
        Self { kinds, makes, names, is_everywhere: false, applies: |_| true, keys: |_| None }
    }

    pub(crate) const fn everywhere(self, is_everywhere: bool) -> Self {
        Self { is_everywhere, ..self }
    }

    const fn when(self, applies: fn(&Node) -> bool) -> Self {
        Self { applies, ..self }
    }

    const fn with_keys(self, keys: fn(&Node) -> Option<Vec<String>>) -> Self {
        Self { keys, ..self }
    }

    pub(crate) fn made_by(self, object: &Node) -> Vec<Made> {
        let patterns = self.names.split(' ').filter(|_| (self.applies)(object));
        let names: Vec<String> = patterns.flat_map(|pattern| expand(pattern, object)).collect();
        let own = object.dig(&["metadata", "namespace"]).and_then(known_text);
        let copied = (!names.is_empty() && !self.is_everywhere).then(|| copied_to(object)).flatten();
        let copies = copied.zip(own).filter(|(list, _)| !list.is_empty()).map(|(list, own)| format!("^{own}$,{list}"));
        let own = own.filter(|_| !self.is_everywhere && copied.is_none()).unwrap_or(ANY);
        let made = |kind: GroupKind<'_>, name: &str| Made {
            key: ObjectKey::in_group(kind, if is_global(kind) { "" } else { own }, name),
            keys: (self.keys)(object),
            copies: copies.clone().unwrap_or_default(),
        };
        self.makes
            .split_whitespace()
            .flat_map(|kind| names.iter().map(move |name| made(GroupKind::parse(kind), name)))
            .collect()
    }
}

fn expand(pattern: &str, object: &Node) -> Vec<String> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((text, (paths, after))) =
        rest.split_once('{').and_then(|(text, rest)| Some((text, rest.split_once('}')?)))
    {
        let set = |path: &str| values(object, path).into_iter().filter(|value| !value.text().is_empty()).collect();
        let fields: Vec<&Node> = paths.split('|').map(set).find(|all: &Vec<_>| !all.is_empty()).unwrap_or_default();
        let longer =
            |start: String| fields.iter().map(move |field| [&start, text, known_text(field).unwrap_or(ANY)].concat());
        (names, rest) = (names.into_iter().flat_map(longer).take(MAX_NAMES).collect(), after);
    }
    names.into_iter().map(|name| name + rest).collect()
}

/// Whether a text fits a pattern that may hold [`ANY`].
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, others)) = pattern.split_once(ANY) else { return pattern == text };
    let (middle, end) = others.rsplit_once(ANY).unwrap_or(("", others));
    let between = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.and_then(|rest| middle.split(ANY).try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

const fn makes(kinds: &'static str, makes: &'static str, names: &'static str) -> Producer<'static> {
    Producer::new(kinds, makes, names)
}

const NAME: &str = "{metadata.name}";
const CNPG: &str = "Cluster.postgresql.cnpg.io";
const ZALANDO: &str = "postgresql.acid.zalan.do";
const CRUNCHY: &str = "PostgresCluster.postgres-operator.crunchydata.com";
const RABBITMQ: &str = "RabbitmqCluster.rabbitmq.com";
const ELASTIC: &str = "Elasticsearch.elasticsearch.k8s.elastic.co";
const KAFKA: &str = "Kafka.kafka.strimzi.io";
const MARIADB: &str = "MariaDB.k8s.mariadb.com";
const MONGODB: &str = "MongoDBCommunity.mongodbcommunity.mongodb.com";
const DRAGONFLY: &str = "Dragonfly.dragonflydb.io";
const GATEWAY: &str = "Gateway.gateway.networking.k8s.io";

#[rustfmt::skip]
pub(crate) const PRODUCERS: &[Producer<'static>] = &[
    // Kubernetes and Flux.
    makes("StatefulSet.apps", "PersistentVolumeClaim", "{spec.volumeClaimTemplates.metadata.name}-{metadata.name}-*"),
    makes("HelmRelease", "Namespace", "{spec.targetNamespace}").when(creates_namespace),
    makes("Terraform.infra.contrib.fluxcd.io", "Secret", "{spec.writeOutputsToSecret.name}"),
    makes("Cluster.cluster.x-k8s.io", "Secret", "{metadata.name}-kubeconfig"),
    makes("Cluster.cluster.x-k8s.io", ANY, AROUND),
    // Secrets from elsewhere.
    makes("ExternalSecret.external-secrets.io", "Secret", "{spec.target.name|metadata.name}").when(writes_secret).with_keys(of_external_secret),
    makes("ClusterExternalSecret.external-secrets.io", "Secret", "{spec.externalSecretSpec.target.name|spec.externalSecretName|metadata.name}").everywhere(true),
    makes("SealedSecret.bitnami.com", "Secret", NAME).with_keys(of_sealed_secret),
    makes("SopsSecret.isindir.github.com", "Secret", "{spec.secretTemplates.name}").with_keys(of_sops_secret),
    makes("OnePasswordItem.onepassword.com ServiceAccount.talos.dev", "Secret", NAME),
    makes("VaultStaticSecret.secrets.hashicorp.com VaultDynamicSecret.secrets.hashicorp.com VaultPKISecret.secrets.hashicorp.com", "Secret", "{spec.destination.name}"),
    makes("SecretProviderClass.secrets-store.csi.x-k8s.io", "Secret", "{spec.secretObjects.secretName}"),
    makes("BitwardenSecret.k8s.bitwarden.com", "Secret", "{spec.secretName}"),
    makes("ObjectBucketClaim.objectbucket.io", "Secret ConfigMap", NAME),
    // Certificates.
    makes("Certificate.cert-manager.io", "Secret", "{spec.secretName}").with_keys(of_certificate),
    makes("Issuer.cert-manager.io", "Secret", "{spec.acme.privateKeySecretRef.name}"),
    makes("Ingress.networking.k8s.io", "Secret", "{spec.tls.secretName}").when(asks_for_certificate),
    makes(GATEWAY, "Secret", "{spec.listeners.tls.certificateRefs.name}").when(asks_for_certificate),
    // Replicators.
    makes("Secret", "Secret", NAME).when(is_copied),
    makes("ConfigMap", "ConfigMap", NAME).when(is_copied),
    makes("ClusterSecret.clustersecret.io", "Secret", NAME).everywhere(true),
    makes("Bundle.trust.cert-manager.io", "ConfigMap Secret", NAME).everywhere(true),
    makes("ClusterPolicy.kyverno.io Policy.kyverno.io", "Secret ConfigMap ServiceAccount", "{spec.rules.generate.name}").everywhere(true),
    // Databases and queues.
    makes(CNPG, "Secret", "{metadata.name}-app {metadata.name}-superuser {metadata.name}-ca {metadata.name}-server {metadata.name}-replication"),
    makes(CNPG, "Service", "{metadata.name}-rw {metadata.name}-ro {metadata.name}-r"),
    makes(ZALANDO, "Secret", "*.{metadata.name}.credentials*").everywhere(true),
    makes(ZALANDO, "Service", "{metadata.name} {metadata.name}-repl {metadata.name}-pooler"),
    makes(CRUNCHY, "Secret", "{metadata.name}-pguser-{spec.users.name|metadata.name}"),
    makes(CRUNCHY, "Service", "{metadata.name}-primary {metadata.name}-replicas {metadata.name}-pgbouncer"),
    makes(MARIADB, "Secret", "{spec.rootPasswordSecretKeyRef.name} {spec.passwordSecretKeyRef.name} {spec.connection.secretName}"),
    makes(MONGODB, "Secret", "{spec.users.connectionStringSecretName} {metadata.name}-{spec.users.db}-{spec.users.name}"),
    makes(RABBITMQ, "Secret", "{metadata.name}-default-user"),
    makes(ELASTIC, "Secret", "{metadata.name}-es-elastic-user {metadata.name}-es-http-certs-public"),
    makes(ELASTIC, "Service", "{metadata.name}-es-http"),
    makes(KAFKA, "Service", "{metadata.name}-kafka-bootstrap"),
    makes("KafkaUser.kafka.strimzi.io", "Secret", NAME),
    makes("MariaDB.k8s.mariadb.com RabbitmqCluster.rabbitmq.com Dragonfly.dragonflydb.io Pooler.postgresql.cnpg.io", "Service", NAME),
    // Traffic and monitoring.
    makes("Canary.flagger.app", "Service", "{spec.service.name|spec.targetRef.name} {spec.service.name|spec.targetRef.name}-primary {spec.service.name|spec.targetRef.name}-canary"),
    makes("Canary.flagger.app", "Deployment.apps", "{spec.targetRef.name}-primary"),
    makes("Prometheus.monitoring.coreos.com", "Service", "prometheus-operated"),
    makes("Alertmanager.monitoring.coreos.com", "Service", "alertmanager-operated"),
    // The operators above, and others, name the rest of what they make after their object.
    makes(CNPG, ANY, "{metadata.name} {metadata.name}-* cnpg-*"),
    makes(ZALANDO, ANY, "{metadata.name}-* *-{metadata.name}-* postgres-pod"),
    makes("Canary.flagger.app", ANY, "*-primary"),
    makes(CRUNCHY, ANY, AROUND), makes(MARIADB, ANY, AROUND), makes(MONGODB, ANY, AROUND), makes(RABBITMQ, ANY, AROUND),
    makes(ELASTIC, ANY, AROUND), makes(KAFKA, ANY, AROUND), makes(DRAGONFLY, ANY, AROUND), makes(GATEWAY, ANY, AROUND),
    makes("Pooler.postgresql.cnpg.io Prometheus.monitoring.coreos.com Alertmanager.monitoring.coreos.com", ANY, AROUND),
    makes("ReplicationSource.volsync.backube ReplicationDestination.volsync.backube", ANY, AROUND),
];

const AROUND: &str = "{metadata.name} {metadata.name}-* *-{metadata.name} *-{metadata.name}-*";

fn creates_namespace(release: &Node) -> bool {
    release.is_true(&["spec", "install", "createNamespace"]) && release.spec("kubeConfig").is_none()
}

fn writes_secret(object: &Node) -> bool {
    object.text_at(&["spec", "target", "creationPolicy"]) != "None"
}

fn asks_for_certificate(object: &Node) -> bool {
    ["cert-manager.io/cluster-issuer", "cert-manager.io/issuer", "kubernetes.io/tls-acme"]
        .iter()
        .any(|key| !object.annotation(key).is_empty())
}

fn is_copied(object: &Node) -> bool {
    copied_to(object).is_some()
}

/// Where a replicator copies a Secret or a ConfigMap, or the one that an object has made: regular expressions for
/// namespaces with commas between, or nothing for any.
fn copied_to(object: &Node) -> Option<&str> {
    values(object, "**.annotations").into_iter().find_map(|annotations| {
        let of_reflector = |name: &str| annotations.get(&format!("reflector.v1.k8s.emberstack.com/reflection-{name}"));
        let reflected = of_reflector("auto-enabled").filter(|value| value.text() != "false").map(|_| {
            let lists = ["auto-namespaces", "allowed-namespaces"].into_iter().filter_map(of_reflector);
            lists.map(Node::text).find(|list| !list.is_empty()).unwrap_or("")
        });
        let by_labels = ["replicator.v1.mittwald.de/replicate-to-matching", "kubed.appscode.com/sync"];
        let by_labels = by_labels.iter().any(|mark| annotations.get(mark).is_some()).then_some("");
        let listed =
            by_labels.or(reflected).or(annotations.get("replicator.v1.mittwald.de/replicate-to").map(Node::text));
        listed.map(|list| if annotations.has_unknown() || list.contains("${") { "" } else { list })
    })
}

/// Whether something in the cluster adds keys to a Secret or a ConfigMap.
pub(crate) fn is_filled_in_cluster(object: &Node) -> bool {
    let marks = [
        "reflector.v1.k8s.emberstack.com/reflects",
        "replicator.v1.mittwald.de/replicate-from",
        "secret-generator.v1.mittwald.de/",
        "kubernetes.io/service-account.name",
        "service.beta.openshift.io/inject-cabundle",
        "config.openshift.io/inject-trusted-cabundle",
    ];
    let mut given = ["annotations", "labels"]
        .into_iter()
        .filter_map(|field| object.dig(&["metadata", field]))
        .flat_map(Node::entries);
    given.any(|entry| marks.iter().any(|mark| entry.key.text.starts_with(mark)))
}

fn keys_of(mapping: Option<&Node>) -> impl Iterator<Item = String> {
    mapping.into_iter().flat_map(Node::entries).map(|entry| entry.key.text.to_string())
}

/// A template with data replaces what was fetched, unless it says to merge.
fn of_external_secret(object: &Node) -> Option<Vec<String>> {
    let target = |path: &str| {
        values(object, &format!("spec.target.{path}")).into_iter().next().filter(|value| !value.is_empty())
    };
    let mut keys: Vec<String> = keys_of(target("template.data")).collect();
    let is_set_to_merge = |path: &str| target(path).is_some_and(|policy| policy.text() == "Merge");
    if keys.is_empty() || is_set_to_merge("template.mergePolicy") {
        object.spec("dataFrom").is_none_or(Node::is_empty).then_some(())?;
        keys.extend(values(object, "spec.data.secretKey").iter().map(|key| key.text().to_owned()));
    }
    let is_open = target("template.templateFrom").is_some() || is_set_to_merge("creationPolicy");
    (!is_open && !keys.iter().any(|key| key.contains(['$', '{', '*']))).then_some(keys)
}

fn of_sealed_secret(object: &Node) -> Option<Vec<String>> {
    let keys = keys_of(object.spec("encryptedData")).chain(keys_of(object.dig(&["spec", "template", "data"])));
    Some(keys.collect()).filter(|_| object.spec("data").is_none())
}

/// Those of all its templates.
fn of_sops_secret(object: &Node) -> Option<Vec<String>> {
    let fields = ["data", "stringData"].map(|field| values(object, &format!("spec.secretTemplates.{field}")));
    Some(fields.into_iter().flatten().flat_map(|field| keys_of(Some(field))).collect())
}

fn of_certificate(object: &Node) -> Option<Vec<String>> {
    let has_more = object.spec("keystores").or(object.spec("additionalOutputFormats")).is_some();
    (!has_more).then(|| ["tls.crt", "tls.key", "ca.crt"].map(str::to_owned).into())
}

/// Whether the objects of a custom kind are known to make none that another could name, beyond the table's.
pub(crate) fn makes_nothing(GroupKind { group, kind }: GroupKind<'_>) -> bool {
    let groups = "monitoring.coreos.com cert-manager.io external-secrets.io generators.external-secrets.io cilium.io \
        networking.istio.io security.istio.io telemetry.istio.io traefik.io traefik.containo.us metallb.io keda.sh \
        gateway.envoyproxy.io k8s.cni.cncf.io kyverno.io grafana.integreatly.org source.extensions.fluxcd.io";
    // The groups under k8s.io are Kubernetes' own, or approved by it.
    let is_of_kubernetes = !group.contains('.') || group.ends_with(".k8s.io");
    (is_of_kubernetes
        || group.ends_with(kinds::FLUX_DOMAIN)
        || group == kinds::OPERATOR_GROUP
        || groups.split(' ').any(|own| own == group))
        && !["Grafana", "GrafanaServiceAccount", "ThanosRuler", "PrometheusAgent", "ScaledJob"].contains(&kind)
}

fn listed<const N: usize>(rows: [(&str, &str, &str); N]) -> Vec<ObjectKey> {
    let keys = rows.into_iter().flat_map(|(kind, namespace, names)| {
        names.split(' ').map(move |name| ObjectKey::in_group(GroupKind::parse(kind), namespace, name))
    });
    keys.collect()
}

pub(crate) fn comes_with_kubernetes() -> Vec<ObjectKey> {
    listed([
        ("Namespace", "", "default kube-system kube-public kube-node-lease"),
        ("ServiceAccount", ANY, "default"),
        // Istio and OpenShift hand out their roots in the same way.
        ("ConfigMap", ANY, "kube-root-ca.crt istio-ca-root-cert openshift-service-ca.crt"),
        ("Service", "default", "kubernetes"),
        ("ClusterRole.rbac.authorization.k8s.io", "", "cluster-admin admin edit view system:*"),
        ("Role.rbac.authorization.k8s.io", "kube-system", "extension-apiserver-authentication-reader system:*"),
        ("PriorityClass.scheduling.k8s.io", "", "system-cluster-critical system-node-critical"),
    ])
}

/// What the Flux in a namespace has, however it was installed.
pub(crate) fn comes_with_flux(namespace: &str) -> Vec<ObjectKey> {
    let controllers = "source-controller kustomize-controller helm-controller notification-controller \
        image-reflector-controller image-automation-controller source-watcher flux-operator";
    listed([
        ("Namespace", "", namespace),
        ("Deployment.apps", namespace, controllers),
        ("ServiceAccount", namespace, controllers),
        (
            "Service",
            namespace,
            "source-controller notification-controller webhook-receiver source-watcher flux-operator",
        ),
        ("ClusterRole.rbac.authorization.k8s.io", "", "crd-controller* flux-edit* flux-view*"),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::diag::Span;
    use crate::format::yaml;

    fn made(text: &str) -> Vec<String> {
        let object = yaml::parse_one(text, &Span::default()).unwrap();
        let rows = PRODUCERS.iter().filter(|row| row.kinds.split(' ').any(|kind| object.is(GroupKind::parse(kind))));
        rows.flat_map(|row| row.made_by(&object)).map(|made| format!("{} {:?}", made.key, made.keys)).collect()
    }

    #[test]
    fn an_external_secret_tells_its_keys_unless_it_takes_all_of_a_source() {
        let with = |spec: &str| {
            made(&format!(
                "{{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {{name: a, namespace: n}}, spec: {{{spec}}}}}"
            ))
        };
        assert_eq!(with("data: [{secretKey: k}]"), ["Secret n/a Some([\"k\"])"]);
        assert_eq!(with("dataFrom: [{}], target: {name: b}"), ["Secret n/b None"]);
        assert_eq!(with("dataFrom: [{}], target: {template: {data: {t: x}}}"), ["Secret n/a Some([\"t\"])"]);
        let copied = "target: {template: {metadata: {annotations: {kubed.appscode.com/sync: ''}}}}, dataFrom: [{}]";
        assert_eq!(with(copied), ["Secret */a None"]);
    }

    #[test]
    fn a_stateful_set_makes_a_claim_of_each_template_for_any_replica() {
        let set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: n},
            spec: {volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: wal}}]}}";
        assert_eq!(made(set), ["PersistentVolumeClaim n/data-db-* None", "PersistentVolumeClaim n/wal-db-* None"]);
        assert!(fits("data-db-*", "data-db-0") && fits("*a*b*", "xaxb") && !fits("*a*b*", "ba") && !fits("a*a", "a"));
    }
}
