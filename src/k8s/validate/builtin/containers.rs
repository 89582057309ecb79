//! The rules of a container: its ports, environment, probes and privileges.

use super::{INT32, NAMED_PORT, port};
use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const VARIABLE: Form =
    form("is not a valid name for a variable", "use printable ASCII characters other than `=`", |text| {
        text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=')
    });
const HEADER: Form =
    form("is not a valid name for a header", "use letters, digits and `-`", |text| has_only(text, "-"));
/// The server takes a name that ends in `-`, since it checks this one as a prefix.
const SOURCE_NAME: Form = form(SUBDOMAIN.problem, SUBDOMAIN.hint, |text| (SUBDOMAIN.test)(text.trim_end_matches('-')));
const POD_FIELD: Form = form(
    "is not a field that a variable can take",
    "use `metadata.name`, `.namespace`, `.uid`, `.labels['KEY']` or `.annotations['KEY']`, `spec.nodeName` or \
     `.serviceAccountName`, or `status.hostIP`, `.hostIPs`, `.podIP` or `.podIPs`",
    |text| {
        is_metadata_field(text)
            || matches!(text, "spec.nodeName" | "spec.host" | "spec.serviceAccountName")
            || matches!(text, "status.hostIP" | "status.hostIPs" | "status.podIP" | "status.podIPs")
    },
);
const OWN_RESOURCE: Form = form(
    "is not a resource of a container",
    "write `limits.` or `requests.`, and then `cpu`, `memory`, `ephemeral-storage` or `hugepages-SIZE`",
    |text| {
        let name = text.strip_prefix("limits.").or(text.strip_prefix("requests.")).unwrap_or_default();
        matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-")
    },
);
const WINDOWS_USER: Form = form("is not a user of Windows", "write `USER` or `DOMAIN\\USER`", |text| {
    let user = text.split_once('\\').map_or(text, |(_, user)| user);
    user.len() <= 104
        && !user.trim_matches(['.', ' ']).is_empty()
        && !user.contains(|c| r#""/\:;|=,+*?<>@[]"#.contains(c))
});

const PROFILE: Rules = &[
    If(Equals("type", "Localhost"), &[Present("localhostProfile")]),
    If(Equals("type", "RuntimeDefault|Unconfined"), &[Forbidden("localhostProfile"), NotEmpty("localhostProfile")]),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Container" => {
            const {
                &[
                    Required("image"),
                    Is("name", &LABEL),
                    Code(check_image),
                    Distinct("ports.*.name"),
                    Distinct("resizePolicy.*.resourceName"),
                    Distinct("volumeDevices.*.name"),
                    Distinct("volumeMounts.*.mountPath volumeDevices.*.devicePath"),
                    Among("livenessProbe.successThreshold startupProbe.successThreshold", "0|1"),
                    Forbidden("readinessProbe.terminationGracePeriodSeconds"),
                    If(
                        Differs("securityContext.privileged", "true"),
                        &[NotAmong("volumeMounts.*.mountPropagation", "Bidirectional")],
                    ),
                ]
            }
        }
        "ContainerPort" => const { &[port("containerPort"), Between("hostPort", 0, 65535), Is("name", &PORT_NAME)] },
        "ContainerResizePolicy" => {
            &[Among("resourceName", "cpu|memory"), Among("restartPolicy", "NotRequired|RestartContainer")]
        }
        "ResourceClaim" => &[Is("request", &LABEL)],
        "EnvVar" => &[Is("name", &VARIABLE), AtMostOne("value valueFrom")],
        "EnvVarSource" => &[
            ExactlyOne("fieldRef resourceFieldRef configMapKeyRef secretKeyRef fileKeyRef"),
            Is("fieldRef.fieldPath", &POD_FIELD),
        ],
        "ObjectFieldSelector" => &[Among("apiVersion", "v1")],
        "ResourceFieldSelector" => &[Is("resource", &OWN_RESOURCE), Code(check_divisor)],
        "ConfigMapKeySelector" | "SecretKeySelector" => {
            &[Required("name"), Is("name", &SUBDOMAIN), Is("key", &DATA_KEY)]
        }
        "EnvFromSource" => &[ExactlyOne("configMapRef secretRef"), Is("prefix", &VARIABLE)],
        "ConfigMapEnvSource" | "SecretEnvSource" => &[Required("name"), Is("name", &SOURCE_NAME)],
        "VolumeMount" => &[
            Is("subPath subPathExpr", &RELATIVE),
            AtMostOne("subPath subPathExpr"),
            NotEmpty("mountPropagation recursiveReadOnly"),
            Among("recursiveReadOnly", "Disabled|IfPossible|Enabled"),
            If(
                Equals("recursiveReadOnly", "IfPossible|Enabled"),
                &[Required("readOnly"), Among("readOnly", "true"), Among("mountPropagation", "None")],
            ),
        ],
        "VolumeDevice" => &[Is("devicePath", &NO_PARENT)],
        "Probe" => &[
            ExactlyOne("httpGet tcpSocket exec grpc"),
            NotNegative("initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold"),
            Positive("terminationGracePeriodSeconds"),
        ],
        "LifecycleHandler" => &[ExactlyOne("exec httpGet tcpSocket sleep")],
        "ExecAction" => &[Required("command")],
        "HTTPGetAction" | "TCPSocketAction" => &[Inside("port", NAMED_PORT)],
        "GRPCAction" => const { &[port("port")] },
        "HTTPHeader" => &[Is("name", &HEADER)],
        "SleepAction" => &[NotNegative("seconds"), Versions(0, 32, &[NotAmong("seconds", "0")])],
        "SecurityContext" => &[
            Between("runAsUser runAsGroup", 0, INT32),
            NotEmpty("procMount"),
            If(
                Equals("allowPrivilegeEscalation", "false"),
                &[NotAmong("privileged", "true"), NotAmong("capabilities.add.*", "CAP_SYS_ADMIN")],
            ),
        ],
        "SeccompProfile" => &[Also(PROFILE), Is("localhostProfile", &RELATIVE)],
        "AppArmorProfile" => &[Also(PROFILE), NotEmpty("localhostProfile"), Is("localhostProfile", &TRIMMED)],
        "WindowsSecurityContextOptions" => &[
            NotEmpty("gmsaCredentialSpec gmsaCredentialSpecName runAsUserName"),
            Is("gmsaCredentialSpecName", &SUBDOMAIN),
            Is("runAsUserName", &WINDOWS_USER),
        ],
        _ => return None,
    })
}

/// The fields of a pod's metadata that both a variable and a file can take.
pub(super) fn is_metadata_field(path: &str) -> bool {
    match path.strip_suffix("']").and_then(|path| path.split_once("['")) {
        Some(("metadata.labels", key)) => (QUALIFIED.test)(key),
        Some(("metadata.annotations", key)) => (QUALIFIED.test)(&key.to_lowercase()),
        _ => matches!(path, "metadata.name" | "metadata.namespace" | "metadata.uid"),
    }
}

/// The server takes a template with such an image, but none of its pods.
fn check_image(container: &Node, validator: &mut Validator<'_>) {
    const IMAGE: Rules = &[Is("image", &TRIMMED)];
    rule::apply(if validator.kind == "Pod" { IMAGE } else { &[Warn(IMAGE)] }, container, validator);
}

fn check_divisor(selector: &Node, validator: &mut Validator<'_>) {
    let (Some(divisor), Some(resource)) = (rule::amount(selector, "divisor"), rule::text(selector, "resource")) else {
        return;
    };
    let (is_unit, hint) = match resource.ends_with(".cpu") {
        true => ([0.001, 1.0].contains(&divisor), "use `1m` or `1`"),
        false => {
            let is_power = (0..=6).any(|power| [1000_f64, 1024.0].iter().any(|base| base.powi(power) == divisor));
            (is_power, "use `1`, or one unit such as `1k`, `1M`, `1Ki` or `1Mi`")
        }
    };
    if !is_unit && divisor != 0.0 {
        validator.fault(
            &selector.get("divisor").unwrap_or(selector).span,
            "divisor",
            "is not a unit of its resource",
            hint,
        );
    }
}
