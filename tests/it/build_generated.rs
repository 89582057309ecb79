//! Seeded, generated objects and patches through both gen and the real kustomize.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::support::*;

/// Set this to try more seeds than the quick default.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("GEN_TEST_SEEDS").map_or(4, |count| count.parse().unwrap())
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

#[track_caller]
fn assert_same_build(sandbox: &Sandbox, seed: u64) {
    let [theirs, ours] = ["kustomize", "gen"].map(|program| sandbox.run(&format!("{program} build .")).ok());
    for (theirs, ours) in theirs.split("\n---\n").zip(ours.split("\n---\n")) {
        let name = theirs.lines().find_map(|line| line.strip_prefix("  name: o")).unwrap_or("");
        let input =
            |file: &str| std::fs::read_to_string(sandbox.path(&format!("{file}{name}.yaml"))).unwrap_or_default();
        assert!(
            theirs == ours,
            "seed {seed}\n{}\n{}\n{}",
            input("o"),
            input("p"),
            similar::TextDiff::from_lines(theirs, ours).unified_diff()
        );
    }
    assert_eq!(theirs.len(), ours.len());
}

const PIECES: [&str; 52] = [
    "a",
    "word",
    "a-longer-word-without-any-space",
    " ",
    " ",
    " ",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
    "\r",
    ":",
    ": ",
    "#",
    " #",
    "-",
    "?",
    "'",
    "\"",
    "\\",
    "[",
    "}",
    ",",
    "*",
    "&",
    "!",
    "|",
    ">",
    "%",
    "@",
    "`",
    "<<",
    "=",
    "é",
    "日本",
    "😀",
    "\u{a0}",
    "\u{85} b",
    "\u{1}",
    "0",
    "1",
    "9",
    ".",
    "e3",
    "_",
    "y",
    "null",
    "---",
    "2001-01-02",
    "0x",
    "~",
];

fn text(rng: &mut Rng) -> String {
    let length = pick(rng, &[1, 1, 2, 2, 3, 5, 40]);
    // Long texts draw mostly from the first pieces, so that many stay plain and must be folded.
    let range = pick(rng, &[7, 10, PIECES.len(), PIECES.len()]);
    (0..length).map(|_| pick(rng, &PIECES[..range])).collect()
}

/// YAML for a value that stands at `indent`.
fn value(rng: &mut Rng, depth: usize, indent: usize, flow: bool) -> String {
    const PLAIN: [&str; 24] = [
        "",
        "~",
        "null",
        "yes",
        "True",
        "0755",
        "0o17",
        "089",
        "0x1F",
        "-0b11",
        "1_000",
        "1.0",
        "-0.0",
        "1e6",
        "1234567.5",
        "1e-5",
        ".5",
        "1e21",
        "18446744073709551615",
        "18446744073709551616",
        "2001-1-2",
        "2001-01-02T03:04:05.10+02:00",
        "1:30",
        "!!str 5",
    ];
    let pad = format!("\n{}", " ".repeat(indent));
    let quoted = |text: &str| json!(text).to_string().replace('\u{85}', "\\N");
    let kind = rng.usize(..if depth > 3 { 6 } else { 10 });
    let flow = flow || (kind >= 6 && rng.usize(..4) == 0);
    match kind {
        0 | 1 => pick(rng, &PLAIN[usize::from(flow)..]).to_owned(),
        2 if !flow => {
            let lines: String = (0..rng.usize(..5))
                .map(|_| format!("{pad}{}", pick(rng, &["text here", "more", "", "  deeper", "end "])))
                .collect();
            format!("{}{pad}first{lines}", pick(rng, &["|", "|-", "|+", ">", ">-", ">+"]))
        }
        2..=5 => quoted(&text(rng)),
        6 | 7 => {
            let items: Vec<String> = (0..rng.usize(..4)).map(|_| value(rng, depth + 1, indent + 2, flow)).collect();
            if flow || items.is_empty() {
                format!("[{}]", items.join(", "))
            } else {
                items.iter().map(|item| format!("{pad}- {item}")).collect()
            }
        }
        _ => {
            // Each key starts with its own letter: kustomize's order of keys with digits has cycles, and is then random.
            let key = |rng: &mut Rng, number: usize| {
                quoted(&format!(
                    "{}{}",
                    ["y", "n", "K", "_"][number],
                    if rng.bool() { text(rng).replace('\u{85}', "") } else { String::new() }
                ))
            };
            let entries: Vec<String> = (0..rng.usize(..5))
                .map(|number| format!("{}: {}", key(rng, number), value(rng, depth + 1, indent + 2, flow)))
                .collect();
            if flow || entries.is_empty() {
                format!("{{{}}}", entries.join(", "))
            } else {
                entries.iter().map(|entry| format!("{pad}{entry}")).collect()
            }
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_emitter_prints_what_kustomize_prints() {
    for seed in seeds() {
        let (sandbox, rng) = (Sandbox::new(), &mut Rng::with_seed(seed));
        let files: Vec<String> = (0..60).map(|number| format!("o{number}.yaml")).collect();
        for (number, file) in files.iter().enumerate() {
            let fields: String = ('a'..='h').map(|key| format!("  {key}: {}\n", value(rng, 0, 4, false))).collect();
            sandbox.write(file, format!("kind: Thing\nmetadata:\n  name: o{number}\nspec:\n{fields}"));
        }
        sandbox.write("kustomization.yaml", json!({"resources": files}).to_string());
        assert_same_build(&sandbox, seed);
    }
}

struct Workloads {
    rng: Rng,
    patch: bool,
}

impl Workloads {
    /// A mapping with some of the fields. A patch also has nulls and directives.
    fn some(&mut self, fields: Vec<(&str, Value)>) -> Value {
        let mut map = Map::new();
        for (key, value) in fields {
            match self.rng.usize(..12) {
                0..7 => map.insert(key.to_owned(), value),
                7 => map.insert(key.to_owned(), Value::Null),
                _ => None,
            };
        }
        if self.patch && self.rng.usize(..12) == 0 {
            map.insert("$patch".to_owned(), json!(pick(&mut self.rng, &["delete", "replace", "merge"])));
        }
        map.into()
    }

    /// A list whose items have the merge key `key`, which may repeat.
    fn list(&mut self, key: &str, values: [Value; 3], item: fn(&mut Self) -> Value) -> Value {
        let mut items: Vec<Value> = (0..self.rng.usize(..4)).map(|_| item(self)).collect();
        items.iter_mut().for_each(|item| item[key] = values[self.rng.usize(..3)].clone());
        if self.patch && self.rng.usize(..20) == 0 {
            items.push(json!({"$patch": "replace"}));
        }
        items.into()
    }

    fn scalar(&mut self) -> Value {
        [json!("a"), json!("5"), json!(5), json!(true), json!("yes"), json!("")][self.rng.usize(..6)].clone()
    }

    fn named(&mut self, item: fn(&mut Self) -> Value) -> Value {
        self.list("name", [json!("a"), json!("b"), json!("c")], item)
    }

    fn container(&mut self) -> Value {
        let env = self.named(|this| {
            let value = this.scalar();
            this.some(vec![("value", value)])
        });
        let ports = self.list("containerPort", [json!(80), json!(53), json!(443)], |this| {
            let mut port = json!({"name": this.scalar()});
            if this.rng.bool() {
                port["protocol"] = json!(pick(&mut this.rng, &["TCP", "UDP"]));
            }
            if this.patch && this.rng.usize(..8) == 0 {
                port["$patch"] = json!("delete");
            }
            port
        });
        let (image, args) = (self.scalar(), json!([self.scalar()]));
        self.some(vec![("image", image), ("args", args), ("env", env), ("ports", ports)])
    }

    fn deployment(&mut self, number: usize) -> String {
        let (containers, zone) = (self.named(Self::container), self.scalar());
        let selector = self.some(vec![("zone", zone), ("disk", json!("ssd"))]);
        let pod = self.some(vec![("containers", containers), ("nodeSelector", selector)]);
        let finalizers: Vec<&str> = (0..self.rng.usize(..4)).map(|_| pick(&mut self.rng, &["a", "b", "c"])).collect();
        let metadata = json!({"name": format!("o{number}"), "finalizers": finalizers});
        let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": {"spec": pod}}});
        let block = serde_yaml::to_string(&object).unwrap();
        [object.to_string(), block.replace(": null", ":"), block][self.rng.usize(..3)].clone()
    }
}

#[test]
#[ignore = "needs the peers"]
fn strategic_merge_gives_what_kustomize_gives() {
    for seed in seeds() {
        let sandbox = Sandbox::new();
        let mut workloads = Workloads { rng: Rng::with_seed(seed), patch: false };
        let (mut resources, mut patches) = (Vec::new(), Vec::new());
        for number in 0..60 {
            for (patch, file) in [(false, format!("o{number}.yaml")), (true, format!("p{number}.yaml"))] {
                workloads.patch = patch;
                sandbox.write(&file, workloads.deployment(number));
            }
            resources.push(format!("o{number}.yaml"));
            let target = workloads.rng.bool().then(|| json!({"name": format!("o{number}")}));
            patches.push(json!({"path": format!("p{number}.yaml"), "target": target}));
        }
        sandbox.write("kustomization.yaml", json!({"resources": resources, "patches": patches}).to_string());
        assert_same_build(&sandbox, seed);
    }
}
