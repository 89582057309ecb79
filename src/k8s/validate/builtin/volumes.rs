//! The rules of a pod's volumes, and of the sources that PersistentVolumes share with them.

use super::CLAIM_TEMPLATE;
use super::containers::is_metadata_field;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};

const FILE: Form = form(RELATIVE.problem, RELATIVE.hint, |text| (RELATIVE.test)(text) && !text.starts_with(".."));
const POD_FIELD: Form = form(
    "is not a field that a file can take",
    "use `metadata.name`, `.namespace`, `.uid`, `.labels` or `.annotations`",
    |text| is_metadata_field(text) || matches!(text, "metadata.labels" | "metadata.annotations"),
);
const ISCSI_NAME: Form = form("is not an iSCSI name", "write it like `iqn.2001-04.com.example:disk`", |text| {
    let is_dated = |rest: &str| {
        rest.split(['-', '.']).take(2).map(|part| part.parse::<u16>().map(|_| part.len())).eq([Ok(4), Ok(2)])
    };
    match text.split_once('.') {
        Some(("iqn", rest)) => {
            is_dated(rest) && rest.contains(':') && !rest.contains([' ', ',', ';', '*', '&', '$', '|'])
        }
        Some(("eui", digits)) => digits.len() == 16 && has_only(digits, ""),
        Some(("naa", digits)) => digits.len() == 32 && has_only(digits, ""),
        _ => false,
    }
});
const MANAGED_DISK: Form =
    form("is not a managed disk", "start it with `/subscriptions/`", |text| text.starts_with("/subscriptions/"));
const BLOB: Form = form("is not the URL of a blob", "start it with `https://`", |text| text.starts_with("https://"));
const SERVERS: Form =
    form("is not a list of servers", "write it like `a.example.com:7861,b.example.com:7861`", |text| {
        text.split(',').all(|server| server.contains(':'))
    });
const TENANT: Form = form("is too long", "use up to 64 characters", |text| text.len() <= 64);
const DATASET: Form = form("has `/` in it", "write only the dataset's name", |text| !text.contains('/'));
const OPTION: Form = form("is reserved", "use no name below `kubernetes.io` or `k8s.io`", |key| {
    let domain = format!(".{}", key.split('/').next().unwrap_or(key).to_lowercase());
    !domain.ends_with(".kubernetes.io") && !domain.ends_with(".k8s.io")
});

const MODE: Rules = &[Code(|node, validator| {
    rule::each(node, "mode defaultMode", validator, &mut |mode, validator| {
        if mode.text().parse::<i64>().is_ok_and(|mode| !(0..=0o777).contains(&mode)) {
            let hint = "write it in octal with a leading zero, like `0644`, or in decimal from 0 to 511";
            validator.fault(&mode.span, "", "is not the mode of a file", hint);
        }
    })
})];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "Volume" => &[
            Is("name", &LABEL),
            AtMostOne(
                "configMap secret emptyDir persistentVolumeClaim hostPath projected downwardAPI csi ephemeral image nfs \
                 iscsi fc awsElasticBlockStore azureDisk azureFile cephfs cinder flexVolume flocker gcePersistentDisk \
                 gitRepo glusterfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume",
            ),
        ],
        "ConfigMapVolumeSource" => &[Required("name"), Also(MODE)],
        "SecretVolumeSource" => &[Required("secretName"), Also(MODE)],
        "ConfigMapProjection" | "SecretProjection" => &[Required("name")],
        "KeyToPath" => &[Is("path", &FILE), Also(MODE)],
        "EmptyDirVolumeSource" => &[NotNegative("sizeLimit")],
        "HostPathVolumeSource" | "LocalVolumeSource" => &[Is("path", &NO_PARENT)],
        "DownwardAPIVolumeSource" => MODE,
        "DownwardAPIVolumeFile" => &[
            Is("path", &FILE),
            Also(MODE),
            ExactlyOne("fieldRef resourceFieldRef"),
            Is("fieldRef.fieldPath", &POD_FIELD),
            Inside("resourceFieldRef", &[Required("containerName")]),
        ],
        "ProjectedVolumeSource" => &[
            Also(MODE),
            Distinct(
                "sources.*.configMap.items.*.path sources.*.secret.items.*.path sources.*.downwardAPI.items.*.path",
            ),
        ],
        "VolumeProjection" => {
            &[AtMostOne("configMap secret downwardAPI serviceAccountToken clusterTrustBundle podCertificate")]
        }
        "ServiceAccountTokenProjection" => &[Is("path", &FILE), Between("expirationSeconds", 600, 1 << 32)],
        "EphemeralVolumeSource" => &[Required("volumeClaimTemplate")],
        "PersistentVolumeClaimTemplate" => CLAIM_TEMPLATE,
        "CSIVolumeSource" => {
            &[Is("driver", &DRIVER), Inside("nodePublishSecretRef", &[Required("name"), Is("name", &SUBDOMAIN)])]
        }
        "CSIPersistentVolumeSource" => &[
            Is("driver", &DRIVER),
            Inside(
                "controllerExpandSecretRef controllerPublishSecretRef nodeExpandSecretRef nodePublishSecretRef",
                &[Required("name namespace"), Is("name", &SUBDOMAIN), Is("namespace", &LABEL)],
            ),
        ],
        "NFSVolumeSource" => &[Is("path", &ABSOLUTE)],
        "ISCSIVolumeSource" | "ISCSIPersistentVolumeSource" => &[
            Is("iqn initiatorName", &ISCSI_NAME),
            NotEmpty("initiatorName"),
            Between("lun", 0, 255),
            If(Equals("chapAuthDiscovery", "true"), &[Required("secretRef")]),
            If(Equals("chapAuthSession", "true"), &[Required("secretRef")]),
        ],
        "FCVolumeSource" => {
            &[ExactlyOne("targetWWNs wwids"), If(Set("targetWWNs"), &[Required("lun"), Between("lun", 0, 255)])]
        }
        "AWSElasticBlockStoreVolumeSource" | "GCEPersistentDiskVolumeSource" => &[Between("partition", 0, 255)],
        "AzureDiskVolumeSource" => &[
            NotEmpty("cachingMode kind"),
            If(Equals("kind", "Managed"), &[Is("diskURI", &MANAGED_DISK)]),
            If(Differs("kind", "Managed"), &[Is("diskURI", &BLOB)]),
        ],
        "QuobyteVolumeSource" => &[Is("registry", &SERVERS), Is("tenant", &TENANT)],
        "FlexVolumeSource" | "FlexPersistentVolumeSource" => &[Keys("options", &OPTION)],
        "CinderVolumeSource" => &[Inside("secretRef", &[Required("name")])],
        "CinderPersistentVolumeSource" => &[Inside("secretRef", &[Required("name namespace")])],
        "FlockerVolumeSource" => &[ExactlyOne("datasetName datasetUUID"), Is("datasetName", &DATASET)],
        "GitRepoVolumeSource" => &[Is("directory", &RELATIVE)],
        "ScaleIOVolumeSource" | "ScaleIOPersistentVolumeSource" => &[Required("volumeName")],
        "StorageOSVolumeSource" | "StorageOSPersistentVolumeSource" => {
            &[Required("volumeName"), Is("volumeName volumeNamespace", &LABEL)]
        }
        _ => return None,
    })
}
