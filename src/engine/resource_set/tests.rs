use serde_json::json;

use super::*;
use crate::base::diag::Span;
use crate::format::yaml;

struct Objects(Vec<Node>);

impl Cluster for Objects {
    fn find(&self, key: &ObjectKey) -> Option<&Node> {
        self.0.iter().find(|object| ObjectKey::of(object) == *key)
    }

    fn providers(&self) -> Vec<&Node> {
        self.0.iter().filter(|object| object.is(PROVIDER)).collect()
    }

    fn artifacts(&self) -> &[Artifact] {
        &[]
    }

    fn samples(&self, provider: &ObjectKey) -> Option<Vec<Json>> {
        (provider.name == "sampled").then(|| vec![json!({"id": "7", "size": "s"})])
    }

    fn secret_variable(&self, _: &str) -> Option<String> {
        None
    }
}

/// `spec` starts on line 5.
fn set(spec: &str) -> Result<Rendered> {
    let provider = |name: &str, spec: &str| {
        let metadata = format!("{{name: {name}, namespace: ops, labels: {{is: {name}}}}}");
        format!(
            "{{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSetInputProvider, metadata: {metadata}, spec: {spec}}}"
        )
    };
    let others = [
        provider("fixed-one", "{type: Static, defaultValues: {size: m}}"),
        provider("live", "{type: GitHubPullRequest}"),
        provider("sampled", "{type: GitHubPullRequest, defaultValues: {size: xl, zone: eu}}"),
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: ops}, data: {a: b}}".to_owned(),
    ];
    let parse = |text: &str| yaml::parse_one(text, &Span::file("set.yaml")).unwrap();
    let head =
        "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {name: my-set, namespace: ops}\nspec:\n";
    let text: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    render(
        &parse(&format!("{head}{text}")),
        &Objects(others.iter().map(|text| parse(text)).collect()),
        SecretValues::StandIns,
    )
}

fn map(name: &str, more: &str) -> String {
    format!("resources:\n- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}'}}, {more}}}\n")
}

fn names(rendered: &Rendered) -> Vec<&str> {
    rendered.objects.iter().map(Node::name).collect()
}

#[test]
fn quotes_around_an_action_are_lost_in_resources() {
    let data = "data: {bare: '<< inputs.v >>', quoted: '<< inputs.v | quote >>', slug: '<< inputs.t | slugify >>', other: '{{ a }}'}";
    let rendered = set(&format!("inputs: [{{v: '1.10', t: 'Feat/A b'}}]\n{}", map("a", data))).unwrap();
    let wanted = json!({"bare": 1.1, "other": "{{ a }}", "quoted": "1.10", "slug": "feat-a-b"});
    assert_eq!(yaml::to_json(rendered.objects[0].get("data").unwrap()), wanted);
    assert_eq!(rendered.objects[0].label("resourceset.fluxcd.controlplane.io/name"), "my-set");
}

#[test]
fn inputs_are_chained_or_permuted() {
    let from =
        "inputs: [{size: a}, {size: b}]\ninputsFrom: [{selector: {matchLabels: {is: fixed-one}}}, {name: sampled}]\n";
    let chained = set(&format!("{from}{}", map("<< inputs.provider.name >>-<< inputs.size >>", ""))).unwrap();
    assert_eq!(names(&chained), ["my-set-a", "my-set-b", "fixed-one-m", "sampled-s"]);
    let name = "<< inputs.my_set.size >>-<< inputs.fixed_one.size >>-<< inputs.sampled.zone >>";
    let permuted = set(&format!("{from}inputStrategy: {{name: Permute}}\n{}", map(name, ""))).unwrap();
    assert_eq!((names(&permuted), permuted.has_samples), (vec!["a-m-eu", "b-m-eu"], true));
}

#[test]
fn inputs_that_only_the_cluster_has_leave_a_doubt_and_the_rest_is_rendered() {
    let rendered =
        set(&format!("inputsFrom: [{{name: live}}, {{name: fixed-one}}]\n{}", map("a-<< inputs.id >>", ""))).unwrap();
    assert_eq!(names(&rendered), ["a-(id)"]);
    assert!(rendered.objects[0].unknown_name().is_some() && rendered.doubts[0].to_string().contains("ops/live"));
}

#[test]
fn objects_and_faults_have_the_line_of_the_template_and_name_their_input() {
    let spec = "inputs: [{tenant: a, roles: [x, y]}, {tenant: b}]
resourcesTemplate: |
  <<- range $role := get inputs \"roles\" | default list >>
  ---
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: << inputs.tenant >>-<< $role >>
  <<- end >>";
    let rendered = set(spec).unwrap();
    assert_eq!(names(&rendered), ["a-x", "a-y"]);
    assert_eq!(rendered.objects[1].dig(&["metadata", "name"]).unwrap().span.to_string(), "set.yaml:12");
    let error = set(&spec.replace("get inputs \"roles\" | default list", "inputs.roles")).err().unwrap().to_string();
    assert!(error.starts_with("set.yaml:7: ") && error.contains("the input 2 (tenant: b)"), "{error}");
    let error = set(&spec.replace("<< $role >>", "<< include \"a\" . >>")).err().unwrap().to_string();
    assert!(error.starts_with("set.yaml:12: ") && error.contains("\"include\" not defined"), "{error}");
}

#[test]
fn annotations_copy_drop_and_equal_names_collapse() {
    let object = |name: &str, annotation: &str| {
        format!(
            "- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{fluxcd.controlplane.io/{annotation}}}}}}}\n"
        )
    };
    let all = [
        object("a", "copyFrom: ops/shared"),
        object("b", "copyFrom: ops/absent"),
        object("c", "reconcile: disabled"),
        object("d", "x: '<< inputs.n >>'"),
    ];
    let rendered = set(&format!("inputs: [{{n: one}}, {{n: two}}]\nresources:\n{}", all.concat())).unwrap();
    assert_eq!((names(&rendered), rendered.shadowed.len()), (vec!["a", "b", "d"], 1));
    assert_eq!(rendered.objects[0].text_at(&["data", "a"]), "b");
    assert!(rendered.objects[1].get("data").unwrap().has_unknown());
    let twice = format!("steps:\n- name: a\n  resources:\n  {0}- name: b\n  resources:\n  {0}", all[0]);
    assert!(set(&twice).err().unwrap().to_string().contains("two steps"));
}
