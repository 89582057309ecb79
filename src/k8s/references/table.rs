//! The table of references: a kind, a field, and what it must name.

use super::Need::{AsInput, Probably, ToStart, ToWork};
use super::Wants::{Key, KeyAt, ListenerAt, Nothing, PortAt, PortOr};
use super::{Need, Row, Wants};

type Rows = &'static [Row<'static>];

const fn row(field: &'static str, names: &'static str, wants: Wants<'static>, need: Need) -> Row<'static> {
    Row { field, names, wants, need }
}

const SOURCES: &str = "GitRepository OCIRepository Bucket ExternalArtifact HelmRepository HelmChart";
const WORKLOADS: &str = "Deployment.apps StatefulSet.apps DaemonSet.apps ReplicaSet.apps *";
const ROLES: &str = "Role.rbac.authorization.k8s.io ClusterRole.rbac.authorization.k8s.io";
const CLAIM: &str = "PersistentVolumeClaim";
const STORAGE_CLASS: &str = "StorageClass.storage.k8s.io";

/// From a container.
#[rustfmt::skip]
pub(crate) const OF_CONTAINERS: Rows = &[
    row("env.valueFrom.secretKeyRef.name", "Secret", KeyAt("key"), ToStart),
    row("env.valueFrom.configMapKeyRef.name", "ConfigMap", KeyAt("key"), ToStart),
    row("envFrom.secretRef.name", "Secret", Nothing, ToStart),
    row("envFrom.configMapRef.name", "ConfigMap", Nothing, ToStart),
];

/// From the `spec` of a pod.
#[rustfmt::skip]
pub(crate) const OF_PODS: Rows = &[
    row("volumes.secret.secretName volumes.projected.sources.secret.name", "Secret", KeyAt("items.key"), ToStart),
    row("volumes.configMap.name volumes.projected.sources.configMap.name", "ConfigMap", KeyAt("items.key"), ToStart),
    row("volumes.csi.nodePublishSecretRef.name", "Secret", Nothing, ToStart),
    row("volumes.csi.volumeAttributes.secretProviderClass", "SecretProviderClass.secrets-store.csi.x-k8s.io", Nothing, ToStart),
    row("volumes.persistentVolumeClaim.claimName", CLAIM, Nothing, ToStart),
    row("volumes.ephemeral.volumeClaimTemplate.spec.storageClassName", STORAGE_CLASS, Nothing, ToWork),
    row("serviceAccountName serviceAccount", "ServiceAccount", Nothing, ToStart),
    row("imagePullSecrets.name", "Secret", Nothing, ToWork),
    row("priorityClassName", "PriorityClass.scheduling.k8s.io", Nothing, ToWork),
    row("runtimeClassName", "RuntimeClass.node.k8s.io", Nothing, ToWork),
    row("resourceClaims.resourceClaimTemplateName", "ResourceClaimTemplate.resource.k8s.io", Nothing, ToStart),
];

/// From the top of an object of any of some kinds.
#[rustfmt::skip]
pub(crate) const OF_OBJECTS: &[(&str, Rows)] = &[
    // Kubernetes.
    ("StatefulSet.apps", &[
        row("spec.volumeClaimTemplates.spec.storageClassName", STORAGE_CLASS, Nothing, ToWork),
        row("spec.serviceName", "Service", Nothing, Probably),
    ]),
    (CLAIM, &[
        row("spec.storageClassName", STORAGE_CLASS, Nothing, ToWork),
        row("spec.volumeName", "PersistentVolume", Nothing, Probably),
    ]),
    ("ServiceAccount", &[row("imagePullSecrets.name", "Secret", Nothing, ToWork)]),
    ("Ingress.networking.k8s.io", &[
        row("spec.rules.http.paths.backend.service.name spec.defaultBackend.service.name", "Service", PortAt("port.number port.name"), ToWork),
        row("spec.tls.secretName", "Secret", Nothing, ToWork),
        row("spec.ingressClassName", "IngressClass.networking.k8s.io", Nothing, ToWork),
    ]),
    ("Ingress.networking.k8s.io Gateway.gateway.networking.k8s.io", &[
        row("metadata.annotations.cert-manager.io/cluster-issuer", "ClusterIssuer.cert-manager.io", Nothing, Probably),
        row("metadata.annotations.cert-manager.io/issuer", "Issuer.cert-manager.io", Nothing, Probably),
    ]),
    ("HorizontalPodAutoscaler.autoscaling ScaledObject.keda.sh", &[row("spec.scaleTargetRef.name", WORKLOADS, Nothing, ToWork)]),
    ("VerticalPodAutoscaler.autoscaling.k8s.io Canary.flagger.app", &[row("spec.targetRef.name", WORKLOADS, Nothing, ToWork)]),
    ("RoleBinding.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io", &[
        row("roleRef.name", ROLES, Nothing, ToWork),
        row("subjects.name", "ServiceAccount", Nothing, ToWork),
    ]),
    ("ValidatingWebhookConfiguration.admissionregistration.k8s.io MutatingWebhookConfiguration.admissionregistration.k8s.io", &[
        row("webhooks.clientConfig.service.name", "Service", PortOr("443"), ToWork),
    ]),
    ("ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", &[
        row("spec.policyName", "ValidatingAdmissionPolicy.admissionregistration.k8s.io", Nothing, ToWork),
    ]),
    ("MutatingAdmissionPolicyBinding.admissionregistration.k8s.io", &[
        row("spec.policyName", "MutatingAdmissionPolicy.admissionregistration.k8s.io", Nothing, ToWork),
    ]),
    ("APIService.apiregistration.k8s.io", &[row("spec.service.name", "Service", PortOr("443"), ToWork)]),
    ("CustomResourceDefinition.apiextensions.k8s.io", &[
        row("spec.conversion.webhook.clientConfig.service.name", "Service", PortOr("443"), ToWork),
    ]),
    // Gateway API.
    ("HTTPRoute.gateway.networking.k8s.io GRPCRoute.gateway.networking.k8s.io TLSRoute.gateway.networking.k8s.io \
      TCPRoute.gateway.networking.k8s.io UDPRoute.gateway.networking.k8s.io", &[
        row("spec.parentRefs.name", "Gateway.gateway.networking.k8s.io", ListenerAt("sectionName port"), ToWork),
        row("spec.rules.backendRefs.name spec.rules.filters.requestMirror.backendRef.name", "Service Backend.gateway.envoyproxy.io", PortAt("port"), ToWork),
    ]),
    ("Gateway.gateway.networking.k8s.io", &[
        row("spec.gatewayClassName", "GatewayClass.gateway.networking.k8s.io", Nothing, ToWork),
        row("spec.listeners.tls.certificateRefs.name", "Secret", Nothing, ToWork),
    ]),
    // Common operators.
    ("Certificate.cert-manager.io", &[
        row("spec.issuerRef.name", "Issuer.cert-manager.io ClusterIssuer.cert-manager.io", Nothing, ToWork),
    ]),
    ("ExternalSecret.external-secrets.io PushSecret.external-secrets.io", &[
        row("spec.secretStoreRef.name spec.secretStoreRefs.name", "SecretStore.external-secrets.io ClusterSecretStore.external-secrets.io", Nothing, ToWork),
        row("spec.target.template.templateFrom.configMap.name", "ConfigMap", KeyAt("items.key"), ToWork),
    ]),
    ("Issuer.cert-manager.io", &[row("spec.ca.secretName", "Secret", Nothing, ToWork)]),
    ("ScheduledBackup.postgresql.cnpg.io Pooler.postgresql.cnpg.io Database.postgresql.cnpg.io", &[
        row("spec.cluster.name", "Cluster.postgresql.cnpg.io", Nothing, ToWork),
    ]),
    ("ServiceMonitor.monitoring.coreos.com PodMonitor.monitoring.coreos.com", &[
        row("spec.**.basicAuth.username.name spec.**.basicAuth.password.name spec.**.bearerTokenSecret.name spec.**.authorization.credentials.name", "Secret", KeyAt("key"), ToWork),
    ]),
    // Flux.
    ("Kustomization", &[
        row("spec.sourceRef.name", SOURCES, Nothing, AsInput),
        row("spec.dependsOn.name", "Kustomization", Nothing, AsInput),
        row("spec.postBuild.substituteFrom.name", "ConfigMap Secret", Nothing, ToStart),
        row("spec.decryption.secretRef.name", "Secret", Nothing, ToStart),
        row("spec.decryption.serviceAccountName", "ServiceAccount", Nothing, ToStart),
        row("spec.healthChecks.name", WORKLOADS, Nothing, ToWork),
    ]),
    ("HelmRelease", &[
        row("spec.chartRef.name spec.chart.spec.sourceRef.name", SOURCES, Nothing, AsInput),
        row("spec.dependsOn.name", "HelmRelease", Nothing, AsInput),
        row("spec.valuesFrom.name", "ConfigMap Secret", KeyAt("valuesKey"), AsInput),
        row("spec.chart.spec.verify.secretRef.name", "Secret", Nothing, ToStart),
        row("spec.targetNamespace spec.storageNamespace", "Namespace", Nothing, ToWork),
        row("spec.values.**.secretKeyRef.name", "Secret", KeyAt("key"), Probably),
        row("spec.values.**.configMapKeyRef.name", "ConfigMap", KeyAt("key"), Probably),
        row("spec.values.**.secretRef.name spec.values.**.existingSecret spec.values.**.secret.secretName", "Secret", Nothing, Probably),
        row("spec.values.**.configMapRef.name spec.values.**.configMap.name", "ConfigMap", Nothing, Probably),
        row("spec.values.**.existingClaim spec.values.**.claimName", CLAIM, Nothing, Probably),
    ]),
    ("Kustomization HelmRelease", &[
        row("spec.kubeConfig.secretRef.name", "Secret", KeyAt("key"), ToStart),
        row("spec.kubeConfig.configMapRef.name", "ConfigMap", Nothing, ToStart),
    ]),
    ("Kustomization HelmRelease ResourceSet", &[row("spec.serviceAccountName", "ServiceAccount", Nothing, ToStart)]),
    ("GitRepository OCIRepository HelmRepository HelmChart Bucket ImageRepository.image.toolkit.fluxcd.io \
      Provider.notification.toolkit.fluxcd.io ResourceSetInputProvider.fluxcd.controlplane.io", &[
        row("spec.secretRef.name spec.certSecretRef.name spec.proxySecretRef.name spec.verify.secretRef.name", "Secret", Nothing, ToStart),
        row("spec.serviceAccountName", "ServiceAccount", Nothing, ToStart),
    ]),
    ("ResourceSet", &[row("spec.dependsOn.name", "ResourceSet Kustomization HelmRelease", Nothing, AsInput)]),
    ("HelmChart", &[row("spec.sourceRef.name", SOURCES, Nothing, ToStart)]),
    ("Alert.notification.toolkit.fluxcd.io", &[
        row("spec.providerRef.name", "Provider.notification.toolkit.fluxcd.io", Nothing, ToStart),
        row("spec.eventSources.name", WATCHED, Nothing, ToWork),
    ]),
    ("Receiver.notification.toolkit.fluxcd.io", &[
        row("spec.secretRef.name", "Secret", Key("token"), ToStart),
        row("spec.resources.name", WATCHED, Nothing, ToWork),
    ]),
    ("ImagePolicy.image.toolkit.fluxcd.io", &[
        row("spec.imageRepositoryRef.name", "ImageRepository.image.toolkit.fluxcd.io", Nothing, ToStart),
    ]),
    ("ImageUpdateAutomation.image.toolkit.fluxcd.io", &[
        row("spec.sourceRef.name", "GitRepository", Nothing, ToStart),
        row("spec.git.commit.signingKey.secretRef.name", "Secret", Nothing, ToStart),
    ]),
];

/// From an object of any other custom kind. Operators borrow these forms from Kubernetes.
#[rustfmt::skip]
pub(crate) const OF_OTHERS: Rows = &[
    row("spec.**.secretKeyRef.name", "Secret", KeyAt("key"), Probably),
    row("spec.**.configMapKeyRef.name", "ConfigMap", KeyAt("key"), Probably),
    row("spec.**.secretRef.name", "Secret", Nothing, Probably),
    row("spec.**.configMapRef.name", "ConfigMap", Nothing, Probably),
    row("spec.**.name", "*", Nothing, Probably),
];

/// helm-controller makes HelmCharts, which no build holds.
const WATCHED: &str = "GitRepository OCIRepository Bucket HelmRepository Kustomization HelmRelease \
    ImageRepository.image.toolkit.fluxcd.io ImagePolicy.image.toolkit.fluxcd.io ImageUpdateAutomation.image.toolkit.fluxcd.io";
