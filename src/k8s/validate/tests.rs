//! The verdicts on single objects.

use super::*;
use crate::format::yaml::{self, Tag};

const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: a.example,
    scope: Cluster, names: {kind: Pool}, versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object,
    properties: {spec: {type: object, x-kubernetes-validations: [{rule: self.min <= self.max}], properties: {
    min: {type: integer}, max: {type: integer}, zone: {type: string, pattern: '^[a-z]+$'}}}}}}}]}}";

fn faults(text: &str) -> Vec<(FaultKind, String)> {
    let [crd, object] = [CRD, text].map(|text| yaml::parse_one(text, &Span::default()).unwrap());
    let validation =
        Validation { apis: &Apis::new([&crd]), compiled: &<_>::default(), is_partial: false, judged: None };
    validation.run(&object).faults.into_iter().map(|fault| (fault.kind, fault.error.message().to_owned())).collect()
}

#[test]
fn a_custom_object_is_held_to_the_types_patterns_and_rules_of_its_crd() {
    let pool =
        |spec: &str| faults(&format!("{{apiVersion: a.example/v1, kind: Pool, metadata: {{name: p}}, spec: {spec}}}"));
    assert_eq!(pool("{min: 1, max: 2, zone: a}"), []);
    assert_eq!(pool("{min: one, max: 2}")[0].0, FaultKind::Type);
    assert!(pool("{min: 1, max: 2, zone: A}")[0].1.contains("pattern"));
    assert!(pool("{min: 3, max: 2}")[0].1.contains("self.min <= self.max"));
}

#[test]
fn a_built_in_object_needs_its_namespace_and_no_unknown_field() {
    let found = faults("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, dta: {}}");
    assert_eq!(found.iter().map(|(kind, _)| *kind).collect::<Vec<_>>(), [FaultKind::NoNamespace, FaultKind::Other]);
}

fn messages(object: &Node, kubernetes: Option<u32>) -> Vec<(FaultKind, String)> {
    let compiled = Compiled::default();
    let (name, ..) = crate::k8s::schema::builtin_kind(object.api_version(), object.kind()).unwrap();
    let mut validator = Validator { kubernetes, ..Validator::new(object.kind(), &compiled) };
    validator.object(object, Some(&crate::k8s::apis::Schema::Builtin(name)));
    validator.verdict.faults.into_iter().map(|fault| (fault.kind, fault.error.message().to_owned())).collect()
}

fn parsed(text: &str) -> Node {
    yaml::parse_one(text, &Span::default()).unwrap()
}

fn pod(container: &str) -> Node {
    parsed(&format!("{{apiVersion: v1, kind: Pod, spec: {{containers: [{{name: a, image: a, {container}}}]}}}}"))
}

#[test]
fn a_message_names_the_field_and_the_condition() {
    let service = parsed("{apiVersion: v1, kind: Service, spec: {type: ExternalName}}");
    let message = "`spec.externalName` of the Service is missing, since `type` is `ExternalName`";
    assert_eq!(messages(&service, None), [(FaultKind::Other, message.to_owned())]);
}

#[test]
fn a_fraction_of_a_byte_is_only_doubtful() {
    let message = "`spec.containers[0].resources.limits.memory` of the Pod is not a whole number of bytes";
    assert_eq!(
        messages(&pod("resources: {limits: {memory: 400m}}"), None),
        [(FaultKind::Doubtful, message.to_owned())]
    );
}

#[test]
fn a_unit_without_a_number_is_doubtful_and_counts_as_zero() {
    let kinds = |resources| Vec::from_iter(messages(&pod(resources), None).into_iter().map(|(kind, _)| kind));
    assert_eq!(kinds("resources: {limits: {memory: Gi}}"), [FaultKind::Doubtful]);
    assert_eq!(
        kinds("resources: {limits: {memory: Gi}, requests: {memory: 1}}"),
        [FaultKind::Doubtful, FaultKind::Other]
    );
}

#[test]
fn the_mount_of_an_image_volume_is_a_fault_only_where_the_server_reads_it() {
    let mut pod = pod("volumeMounts: [{name: a, mountPath: /a, subPath: /a}]");
    pod.get_mut("spec").unwrap().set("volumes", parsed("[{name: a, image: {reference: a}}]"));
    let kinds = |minor| Vec::from_iter(messages(&pod, minor).into_iter().map(|(kind, _)| kind));
    assert_eq!(
        [Some(34), None, Some(35)].map(kinds),
        [[FaultKind::Doubtful], [FaultKind::Doubtful], [FaultKind::Other]]
    );
}

#[test]
fn a_rule_of_some_versions_is_a_fault_only_where_the_version_is_known_to_have_it() {
    let kinds = |minor| Vec::from_iter(messages(&pod("restartPolicy: Never"), minor).into_iter().map(|(kind, _)| kind));
    assert_eq!([Some(33), Some(35), None].map(kinds), [vec![FaultKind::Other], vec![], vec![FaultKind::Doubtful]]);
}

#[test]
fn no_part_of_a_valid_object_becomes_a_fault_by_being_unknown() {
    let files =
        [include_str!("../../../fixtures/server/seeds.yaml"), include_str!("../../../fixtures/server/rare.yaml")];
    for seed in files.iter().flat_map(|file| file.split("\n---\n")).map(parsed) {
        let own = messages(&seed, Some(34));
        assert!(own.iter().all(|(kind, _)| *kind == FaultKind::Doubtful), "{own:?}");
        let mut count = 0;
        seed.clone().for_each_mut(&mut |_| count += 1);
        for wanted in 1..count {
            let (mut object, mut position) = (seed.clone(), 0);
            object.for_each_mut(&mut |part| {
                if position == wanted {
                    *part = yaml::Scalar { tag: Tag::Unknown, ..yaml::Scalar::string("***") }.into();
                }
                position += 1;
            });
            if (object.api_version(), object.kind()) == (seed.api_version(), seed.kind()) {
                let added = messages(&object, Some(34)).into_iter().find(|fault| !own.contains(fault));
                assert_eq!(added, None, "{}", yaml::to_json(&object));
            }
        }
    }
}

#[test]
fn a_secret_with_broken_json_is_refused_without_its_value() {
    let secret = "{apiVersion: v1, kind: Secret, type: kubernetes.io/dockercfg, stringData: {.dockercfg: hunter2}}";
    let message = "`stringData` of the Secret has a `.dockercfg` that is not a JSON object";
    assert_eq!(messages(&parsed(secret), None), [(FaultKind::Other, message.to_owned())]);
    assert_eq!(messages(&parsed(&secret.replace("hunter2", "'{}'")), None), []);
}
