//! Subcharts and the merging of values, on seeded random charts.

use super::*;

const KEYS: [&str; 6] = ["a", "b", "enabled", "global", "exports", "db"];

fn values(random: &mut fastrand::Rng, depth: usize, subcharts: &[&str]) -> Value {
    let mut entries = serde_json::Map::new();
    for key in KEYS.iter().chain(subcharts).filter(|key| **key != "db" || subcharts.is_empty()) {
        let value = match random.usize(..8) {
            0..3 => continue,
            _ if subcharts.contains(key) => values(random, 2, if *key == "db" { &[] } else { &["leaf"] }),
            _ if *key == "enabled" => json!(random.usize(..4) > 0),
            _ if depth > 0 && (matches!(*key, "global" | "exports") || random.bool()) => values(random, depth - 1, &[]),
            3 => Value::Null,
            4 => json!([random.u8(..)]),
            _ => json!(random.u8(..)),
        };
        entries.insert((*key).to_owned(), value);
    }
    entries.into()
}

#[test]
#[ignore = "needs the peers"]
fn random_values_are_coalesced_as_by_helm() {
    let shows = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Template.BasePath | replace "/" "-" }}"}
data:
  values: {{ toJson .Values | quote }}
  chart: {{ pick .Chart "Name" "Version" "IsRoot" | toJson | quote }}
  who: {{ include "who" . }}
  files: {{ (.Files.Glob "conf/**.txt").AsConfig | quote }}
"#;
    for seed in 0..25 {
        let (sandbox, random) = (Sandbox::with_app(""), &mut fastrand::Rng::with_seed(seed));
        let imports = json!(["a", {"child": "b", "parent": "a.b"}]);
        let mid = |alias: &str| json!({"name": "mid", "version": "1.x", "alias": alias, "condition": format!("{alias}.enabled,enabled")});
        let charts: [(&str, &[&str], Value); 4] = [
            (
                "web",
                &["one", "two", "db"],
                json!([mid("one"), mid("two"), {"name": "db", "version": "*", "tags": ["data"], "import-values": imports}]),
            ),
            (
                "web/charts/mid",
                &["leaf"],
                json!([{"name": "leaf", "version": "1.0.0", "condition": "leaf.enabled", "import-values": imports}]),
            ),
            ("web/charts/mid/charts/leaf", &[], Value::Null),
            ("web/charts/db", &[], Value::Null),
        ];
        for (dir, subcharts, dependencies) in charts {
            let (name, write) = (dir.rsplit('/').next().unwrap(), |file: &str, text: String| {
                sandbox.write(&format!("charts/{dir}/{file}"), text)
            });
            write(
                "Chart.yaml",
                json!({"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies}).to_string(),
            );
            write("values.yaml", values(random, 2, subcharts).to_string());
            write("templates/shows.yaml", shows.to_owned());
            write("templates/_who.tpl", format!("{{{{ define `who` }}}}{name}{{{{ end }}}}"));
            ["conf/a.txt", "conf/deep/er/b.txt", "conf/c.md"].iter().for_each(|file| write(file, name.to_owned()));
        }
        let mut given = values(random, 2, &["one", "two", "db"]);
        given["tags"] = json!({"data": random.usize(..4) > 0});
        sandbox.write(RELEASE, release("web", &format!("{LOCAL}\nvalues: {given}")));
        assert_eq!(rendered(&sandbox, ""), by_helm(&sandbox, "web charts/web", "default", given), "seed {seed}");
    }
}
