//! What must hold for any input to the parsers. cargo-fuzz searches for one that breaks it, and a seeded test does too.
//!
//! Where a target takes several texts, lines of `===` part them.

use std::sync::Arc;

use secrecy::ExposeSecret;

use crate::analysis::{Analysis, EntryPoint, Secrets};
use crate::base::diag::Span;
use crate::base::pattern::Pattern;
use crate::base::process::Environment;
use crate::base::tree::Files;
use crate::engine::kustomize::{self, Builder, Options};
use crate::format::keys::{AgeIdentity, Keyring, PrivateKey};
use crate::format::sops::{CreationRules, Format, OpenFile, Policy, SopsFile};
use crate::format::yaml::{self, Layout, Node};
use crate::k8s::object::LabelSelector;

fn parts(input: &str) -> [&str; 3] {
    let mut parts = input.splitn(3, "\n===\n");
    [(); 3].map(|()| parts.next().unwrap_or(""))
}

/// What gen prints of a document, it reads back as the same.
pub fn yaml(input: &str) {
    for mut document in yaml::parse(input, &Span::default()).unwrap_or_default() {
        if yaml::normalize(&mut document, yaml::Dialect::Modern).is_ok() {
            let data = yaml::to_json(&document);
            let text = yaml::emit([&Node::list([yaml::from_json(&data)])], Layout::HUMAN);
            let again = yaml::parse_one(&text, &Span::default()).unwrap_or_else(|error| panic!("{error}:\n{text}"));
            assert_eq!(
                yaml::to_json(&again)[0].to_string(),
                yaml::to_json(&yaml::from_json(&data)).to_string(),
                "{text}"
            );
            let _ = yaml::print(document);
        }
    }
    let _ = yaml::parse_verbatim(input, &Span::default()).map(|documents| yaml::emit(&documents, Layout::HUMAN));
}

/// A file that gen encrypts, it opens again, with a good MAC. No damaged file makes it panic.
pub fn sops(input: &str) {
    let (env, span) = (Environment::new([], "/".into()), Span::default());
    let key =
        PrivateKey::parse_all(AgeIdentity::generate().1.expose_secret().as_bytes(), &span).expect("the key is new");
    let mut policy = Policy::manifest(&[key[0].recipient()]);
    policy.select(None);
    let keyring = Keyring::new(&env).only(key);
    let _ = CreationRules::parse(input, &span);
    for format in [Format::Yaml, Format::Json, Format::Dotenv, Format::Ini, Format::Binary] {
        let _ = SopsFile::parse(input, format, &span).and_then(|file| file.clear_bytes(&keyring));
        let encrypted = format
            .read(input.as_bytes(), &span)
            .and_then(|documents| OpenFile::create(documents, format, &policy, None)?.text());
        if let Ok(text) = encrypted {
            let opened = SopsFile::parse(&text, format, &span).and_then(|file| file.clear_bytes(&keyring));
            opened.unwrap_or_else(|error| panic!("{}: {error}:\n{text}", format.name()));
        }
    }
}

/// The objects, a known value, and a secret one, which never shows.
pub fn substitution(input: &str) {
    let [objects, known, _] = parts(input);
    let spec = serde_json::json!({
        "path": "app", "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
        "postBuild": {"substitute": {"A": known}, "substituteFrom": [{"kind": "Secret", "name": "s"}]},
    });
    let metadata = |name: &str| serde_json::json!({"name": name, "namespace": "n"});
    let unit = serde_json::json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata("app"), "spec": spec});
    let secret = serde_json::json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("s"), "stringData": {"S": "\u{a7}\u{b6}\u{a4}"}});
    let files = Files::of([
        ("root/unit.yaml", &*unit.to_string()),
        ("root/secret.yaml", &secret.to_string()),
        ("app/a.yaml", objects),
    ]);
    let graph = Analysis::without_config(&files, <_>::default())
        .graph_without_charts(&EntryPoint::at(&files, "root", "n"), Secrets::Redacted);
    let printed =
        graph.units.get(1).and_then(|unit| kustomize::print_all(unit.objects.clone()).ok()).unwrap_or_default();
    assert!(!printed.contains("\u{a7}\u{b6}\u{a4}") || input.contains(['\u{a7}', '\\']), "{printed}");
}

/// A selector or a pattern, and labels. A pattern that is plain text matches itself.
pub fn selectors(input: &str) {
    let [selector, labels, _] = parts(input);
    let _ = LabelSelector::parse(selector)
        .map(|selector| selector.matches(yaml::parse_one(labels, &Span::default()).ok().as_ref()));
    if let Ok(pattern) = Pattern::new(selector) {
        pattern.matches(labels);
        assert!(pattern.literal().is_none_or(|text| pattern.matches(text)));
    }
}

/// A kustomization, its objects and a patch. Two builds give the same.
pub fn patches(input: &str) {
    let [kustomization, objects, patch] = parts(input);
    let files = Arc::new(Files::of([("kustomization.yaml", kustomization), ("a.yaml", objects), ("p.yaml", patch)]));
    let build = || Builder::new(files.clone(), Options::default()).build("").and_then(kustomize::print_all).ok();
    assert_eq!(build(), build());
}

/// A template, and the values of its release. Two renders give the same, whatever the template takes from chance.
pub fn templates(input: &str) {
    let [template, values, _] = parts(input);
    let source = "{kind: GitRepository, name: flux-system, namespace: n}";
    let release = format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: a, namespace: n}}\n\
         spec:\n  chart: {{spec: {{chart: c, sourceRef: {source}}}}}\n  values: {values}"
    );
    let chart = "{apiVersion: v2, name: c, version: 1.0.0}";
    let files = Files::of([("root/a.yaml", &*release), ("c/Chart.yaml", chart), ("c/templates/a.yaml", template)]);
    let render = || {
        let analysis = Analysis::without_config(&files, <_>::default());
        let graph = analysis.graph(&EntryPoint::at(&files, "root", "n"), Secrets::Redacted);
        graph.releases().next().map(|unit| kustomize::print_all(unit.objects.clone()).ok())
    };
    assert_eq!(render(), render());
}

#[cfg(test)]
mod tests {
    const PIECES: [&str; 24] = [
        "\n", "\n  ", "- ", ": ", "#", "'", "\"", "\\", "[", "]", "{", "}", ",", "&a ", "*a", "|", ">-", "${", "=",
        "~", "0", "é", "null", "---\n",
    ];

    /// Runs a target on its seed, and on seeded changes to it.
    fn search(name: &str, target: fn(&str)) {
        let seed = std::fs::read_to_string(format!("{}/fuzz/seeds/{name}/seed", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..400 {
            let mut text: Vec<char> = seed.chars().collect();
            for _ in 0..round % 4 {
                let at = random.usize(..text.len());
                let piece = PIECES.get(random.usize(..PIECES.len() + 8)).unwrap_or(&"");
                text.splice(at..text.len().min(at + random.usize(..4)), piece.chars());
            }
            target(&text.into_iter().collect::<String>());
        }
    }

    #[test]
    fn any_yaml_that_is_read_can_be_written_and_read_again() {
        search("yaml", super::yaml);
    }

    #[test]
    fn any_file_that_is_encrypted_opens_again() {
        search("sops", super::sops);
    }

    #[test]
    fn no_expression_shows_a_secret() {
        search("substitution", super::substitution);
    }

    #[test]
    fn any_template_renders_the_same_twice() {
        search("templates", super::templates);
    }

    #[test]
    fn any_selector_is_read_or_refused() {
        search("selectors", super::selectors);
    }

    #[test]
    fn any_kustomization_builds_the_same_twice() {
        search("patches", super::patches);
    }
}
