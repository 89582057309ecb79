//! Updates that the server refuses for what it has stored, which a change in one place seldom meets.

use serde_json::{Value, json};

use super::client::Client;
use super::{Case, named, placed};

/// The kind of the first object in the fixture to start from, where to change it, and the old and the new value there.
fn changes() -> Vec<(&'static str, &'static str, Value, Value)> {
    let version = |name: &str, is_stored: bool| json!({"name": name, "served": true, "storage": is_stored, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let [recreate, on_delete, rolling] = ["Recreate", "OnDelete", "RollingUpdate"].map(|name| json!({"type": name}));
    let service = |more: &str, value: &str| json!({"ports": [{"port": 80}], more: value});
    vec![
        ("Deployment", "/spec/strategy", Value::Null, recreate.clone()),
        ("Deployment", "/spec/strategy", rolling.clone(), recreate.clone()),
        ("Deployment", "/spec/strategy", json!({"rollingUpdate": {"maxSurge": 1}}), recreate.clone()),
        ("Deployment", "/spec/strategy", json!({"rollingUpdate": {}}), recreate.clone()),
        ("Deployment", "/spec/strategy", recreate, Value::Null),
        ("StatefulSet", "/spec/updateStrategy", Value::Null, on_delete.clone()),
        ("StatefulSet", "/spec/updateStrategy", rolling, on_delete.clone()),
        ("DaemonSet", "/spec/updateStrategy", Value::Null, on_delete),
        ("Service", "/spec", service("clusterIP", "None"), service("type", "NodePort")),
        ("Service", "/spec", service("clusterIP", "None"), service("type", "ClusterIP")),
        ("Service", "/spec", service("type", "NodePort"), service("type", "ClusterIP")),
        ("Service", "/spec", service("type", "ClusterIP"), service("clusterIP", "None")),
        ("Service", "/spec", service("clusterIP", "None"), json!({"clusterIP": "None", "ipFamilies": ["IPv4"]})),
        ("Job", "/spec/template/spec/containers/0/imagePullPolicy", Value::Null, json!("IfNotPresent")),
        ("Job", "/spec/template/spec/containers/0/imagePullPolicy", Value::Null, json!("Always")),
        ("Job", "/spec/template/spec/containers/0/securityContext", Value::Null, json!({})),
        ("Job", "/spec/template/spec/terminationGracePeriodSeconds", Value::Null, json!(30)),
        ("Node", "/spec", Value::Null, json!({"unschedulable": true})),
        ("Pod", "/spec/enableServiceLinks", Value::Null, json!(true)),
        ("CustomResourceDefinition", "/spec/versions", json!([version("v1", true)]), json!([version("v2", true)])),
        (
            "CustomResourceDefinition",
            "/spec/versions",
            json!([version("v1", true)]),
            json!([version("v1", false), version("v2", true)]),
        ),
    ]
}

pub(super) fn cases(client: &Client, starts: &[Value]) -> Vec<Case> {
    let case = |(number, (kind, pointer, old, new)): (usize, (&str, &str, Value, Value))| {
        let start = placed(client, starts.iter().find(|start| start["kind"] == kind).unwrap());
        let [old, object] = [old, new].map(|value| {
            let (mut object, (parent, key)) = (named(&start, &format!("u{number}")), pointer.rsplit_once('/').unwrap());
            let parent = object.pointer_mut(parent).unwrap().as_object_mut().unwrap();
            parent.insert(key.to_owned(), value);
            parent.retain(|_, value| !value.is_null());
            object
        });
        assert!(client.create(&old), "{old}");
        Case { old: Some(old), answer: client.dry_run(&object).unwrap(), object, pointer: pointer.to_owned() }
    };
    changes().into_iter().enumerate().map(case).collect()
}
