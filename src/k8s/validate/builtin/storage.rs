//! The rules of claims, persistent volumes and their classes.

use crate::format::yaml::Node;
use crate::k8s::validate::forms::*;
use crate::k8s::validate::rule::Condition::*;
use crate::k8s::validate::rule::Rule::*;
use crate::k8s::validate::rule::{self, Rules};
use crate::k8s::validate::structure::Validator;

const PROVISIONER: Form = form(QUALIFIED.problem, QUALIFIED.hint, |text| (QUALIFIED.test)(&text.to_lowercase()));

const PARAMETER: Form = form("is empty", "name the parameter", |key| !key.is_empty());

const VOLUME: Rules = &[
    Required("accessModes"),
    NotEmpty("accessModes.* volumeMode"),
    Is("storageClassName volumeAttributesClassName", &SUBDOMAIN),
    Code(check_access_modes),
];

const SOURCE: Rules = &[
    Required("kind name"),
    Is("apiGroup", &SUBDOMAIN),
    If(Unset("apiGroup"), &[Among("kind", "PersistentVolumeClaim")]),
];
/// The server drops a `dataSource` of another kind, and by default a reference to another namespace.
const OF_CLAIM: Rules = &[
    If(
        Equals("dataSource.kind", "PersistentVolumeClaim"),
        &[If(Unset("dataSource.apiGroup"), &[Required("dataSource.name")])],
    ),
    If(
        Equals("dataSource.kind", "VolumeSnapshot"),
        &[If(Equals("dataSource.apiGroup", "snapshot.storage.k8s.io"), &[Required("dataSource.name")])],
    ),
    If(Unset("dataSourceRef.namespace"), &[Inside("dataSourceRef", SOURCE), Code(check_data_sources)]),
];
/// From a template it drops nothing.
const OF_TEMPLATE: Rules = &[
    Inside("dataSource dataSourceRef", SOURCE),
    If(Set("dataSourceRef.namespace"), &[Is("dataSourceRef.namespace", &LABEL), Forbidden("dataSource")]),
    Code(check_data_sources),
];

pub(super) fn rules(name: &str) -> Option<Rules> {
    Some(match name {
        "PersistentVolumeClaim" | "PersistentVolume" => &[Required("spec")],
        "PersistentVolumeClaimSpec" => &[
            Also(VOLUME),
            Required("resources.requests.storage"),
            Positive("resources.requests.storage"),
            Code(|spec, validator| {
                rule::apply(
                    if validator.kind == "PersistentVolumeClaim" { OF_CLAIM } else { OF_TEMPLATE },
                    spec,
                    validator,
                )
            }),
        ],
        "PersistentVolumeSpec" => &[
            Also(VOLUME),
            Required("capacity.storage"),
            Positive("capacity.storage"),
            Keys(
                "capacity",
                &Form { problem: "is not allowed", hint: "keep only `storage`", test: |key| key == "storage" },
            ),
            ExactlyOne(
                "csi nfs local hostPath iscsi fc awsElasticBlockStore azureDisk azureFile cephfs cinder flexVolume flocker \
                 gcePersistentDisk glusterfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume",
            ),
            If(Set("local"), &[Required("nodeAffinity")]),
            NotEmpty("volumeAttributesClassName"),
            If(Unset("csi"), &[Forbidden("volumeAttributesClassName")]),
            If(Equals("hostPath.path", "/"), &[NotAmong("persistentVolumeReclaimPolicy", "Recycle")]),
        ],
        "VolumeNodeAffinity" => &[Required("required")],
        "StorageClass" => &[
            Is("provisioner", &PROVISIONER),
            NotAmong("reclaimPolicy", "Recycle"),
            NotEmpty("volumeBindingMode"),
            Unique("allowedTopologies.*"),
            Keys("parameters", &PARAMETER),
        ],
        "TopologySelectorTerm" => &[Required("matchLabelExpressions"), Distinct("matchLabelExpressions.*.key")],
        "TopologySelectorLabelRequirement" => &[Is("key", &QUALIFIED), Unique("values.*")],
        "CSIDriverSpec" => &[
            NotEmpty("fsGroupPolicy volumeLifecycleModes.*"),
            Among("fsGroupPolicy", "None|File|ReadWriteOnceWithFSType"),
            Among("volumeLifecycleModes.*", "Persistent|Ephemeral"),
            Distinct("volumeLifecycleModes.*"),
            Unique("tokenRequests.*.audience"),
            Between("tokenRequests.*.expirationSeconds", 600, 1 << 32),
        ],
        "VolumeAttributesClass" => &[
            Is("driverName", &PROVISIONER),
            Required("parameters"),
            NotEmpty("parameters"),
            Keys("parameters", &PARAMETER),
        ],
        "CSIStorageCapacity" => &[Is("storageClassName", &SUBDOMAIN), NotNegative("capacity")],
        _ => return None,
    })
}

fn check_access_modes(spec: &Node, validator: &mut Validator<'_>) {
    let has = |wanted: &[&str]| spec.list_at(&["accessModes"]).iter().find(|mode| wanted.contains(&mode.text()));
    if let (Some(mode), Some(_)) =
        (has(&["ReadWriteOncePod"]), has(&["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]))
    {
        validator.fault(&mode.span, "accessModes", "has other modes beside `ReadWriteOncePod`", "keep one of them");
    }
}

fn check_data_sources(spec: &Node, validator: &mut Validator<'_>) {
    let (Some(old), Some(new)) = (rule::given(spec, "dataSource"), rule::given(spec, "dataSourceRef")) else { return };
    let differs = |key: &&str| rule::text(old, key).zip(rule::text(new, key)).is_some_and(|(old, new)| old != new);
    if ["apiGroup", "kind", "name"].iter().any(differs) {
        validator.fault(&old.span, "dataSource", "differs from `dataSourceRef`", "keep one of the two");
    }
}
