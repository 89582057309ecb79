//! The language of templates and its functions, with the real helm as the judge.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;

use super::*;

const VALUES: &str = include_str!("templates/values.yaml");

/// A chart that gives the output of each case in base64, so that no byte is lost. Each has its own copy of the values.
fn with_cases(cases: &[impl AsRef<str>]) -> Sandbox {
    let sandbox = Sandbox::with_app("");
    sandbox.write(RELEASE, release("web", LOCAL));
    sandbox.write("charts/web/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    sandbox.write("charts/web/values.yaml", VALUES);
    write_cases(&sandbox, cases);
    sandbox
}

fn write_cases(sandbox: &Sandbox, cases: &[impl AsRef<str>]) {
    let mut text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cases}\ndata:\n".to_owned();
    for (number, case) in cases.iter().enumerate() {
        sandbox.write(&format!("charts/web/templates/_{number}.tpl"), case.as_ref());
        let call = format!("include `web/templates/_{number}.tpl` (dict `Values` (deepCopy .Values))");
        text += &format!("  case{number}: {{{{ {call} | b64enc | quote }}}}\n");
    }
    template(sandbox, "cases", &text);
}

#[track_caller]
fn assert_same(sandbox: &Sandbox, cases: &[impl AsRef<str>]) {
    let (ours, theirs) = (rendered(sandbox, "--decrypt"), by_helm(sandbox, "web charts/web", "default", json!({})));
    for (number, case) in cases.iter().enumerate() {
        let [ours, theirs] = [&ours, &theirs].map(|objects| {
            let encoded = objects[0]["data"][format!("case{number}")].as_str().unwrap();
            BASE64_STANDARD.decode(encoded).unwrap().escape_ascii().to_string()
        });
        assert_eq!(ours, theirs, "{}", case.as_ref());
    }
}

#[test]
#[ignore = "needs the peers"]
fn every_function_and_construct_gives_what_it_gives_in_helm() {
    let cases: Vec<&str> = include_str!("templates/cases.txt").lines().collect();
    assert_same(&with_cases(&cases), &cases);
}

#[test]
#[ignore = "needs the peers"]
fn what_helm_refuses_is_refused() {
    let sandbox = with_cases(&[""]);
    for case in include_str!("templates/refused.txt").lines() {
        write_cases(&sandbox, &[case]);
        for command in ["helm template web charts/web", "gen build --helm --decrypt"] {
            let output = sandbox.run(command);
            assert!(output.stderr.contains("web/templates/") && !output.stdout.contains("case0"), "{command}: {case}");
        }
    }
}

/// The types of expressions, each with its forms. `@` and a letter stand for an expression of that type. Those
/// without one come first.
#[rustfmt::skip]
const GRAMMAR: [(char, &[&str]); 8] = [
    ('i', &["0", "1", "2", "5", "20", "(len @s)", "(len @l)", "(int (mod (len @m) 3))"]),
    ('b', &["true", "false", "(empty @a)", "(eq @s @s)", "(lt @i @i)", "(has @a @l)", "(hasKey @m @k)"]),
    ('k', &["`a`", "`b`", "`c`"]),
    ('s', &[
        ".Values.s", "(index .Values.texts 0)", "(index .Values.texts 1)", "`aB c-D1`", "(toYaml @a)", "(toJson @a)",
        "(toYamlPretty @a)", "(toString @a)", "(quote @a @a)", "(print @a @a)", "(printf `%v|%5s|%d` @a @a @a)",
        "(printf `%q|%-4v|%.1f` @a @a @a)", "(nindent @i @s)", "(trim @s)", "(title @s)", "(replace @k @s @s)",
        "(join @s @l)", "(b64enc @s)", "(trimSuffix @s @s)", "(typeOf @a)", "(regexReplaceAll `(\\w)\\s*` @s `$1-`)",
    ]),
    ('l', &[
        ".Values.l", "list", "(list @a @a)", "(append @l @a)", "(concat @l @l)", "(uniq @l)", "(compact @l)",
        "(rest @l)", "(without @l @a)", "(splitList @k @s)", "(sortAlpha (keys @m))", "(pluck @k @m @m)",
        "(toStrings @l)",
    ]),
    // Each change is made to a copy, so that no map comes to hold itself, which would crash helm.
    ('m', &[
        ".Values.m", ".Values.o", "dict", "(dict @k @a @k @a)", "(merge (deepCopy @m) (deepCopy @m))", "(omit @m @k)",
        "(mergeOverwrite (deepCopy @m) (deepCopy @m))", "(set (deepCopy @m) @k @a)", "(fromJson (toJson @m))",
    ]),
    ('a', &[
        "$v", ".Values.absent", ".Values.m.a", "@i", "@b", "@s", "@l", "@m", "@m", "(default @a @a)", "(or @a @a)",
        "(and @a @a)", "(ternary @a @a @b)", "(first @l)", "(get @m @k)", "(index @m @k)", "(add @a @i)",
        "(mulf @i 0.1)", "(kindIs `map` @a)",
    ]),
    ('t', &[
        " a\n ", "{{ $v }}", "{{ @a }}", " {{- @s -}} ", "@t@t", "@t@t", "{{ $v := @a }}@t", "{{ $v = @a }}@t",
        "{{ if @a }}@t{{ else if @b }}@t{{ else }}@t{{ end }}{{ $v }}",
        "{{ with @a }}{{ . }}{{ with $ }}@t{{ end }}{{ else }}@t{{- end }}",
        "{{ range $k, $v := @m }}{{ $k }}{{ with $ }}@t{{ end }}{{ else }}@t{{ end }}",
        "{{ range @l }}{{ with $ }}{{ if @b }}{{ continue }}{{ end }}@t\
         {{ if @b }}{{ break }}{{ end }}{{ end }}{{ end }}",
    ]),
];

fn expression(random: &mut Rng, kind: char, depth: usize) -> String {
    let forms = GRAMMAR.iter().find(|(name, _)| *name == kind).unwrap().1;
    let plain = forms.iter().filter(|form| !form.contains('@')).count();
    let mut parts = forms[random.usize(..if depth == 0 { plain } else { forms.len() })].split('@');
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| text + &expression(random, part.as_bytes()[0].into(), depth - 1) + &part[1..])
}

fn text(random: &mut Rng) -> String {
    let pieces = [
        "a",
        "b",
        " ",
        "\n",
        ": ",
        "#",
        "-",
        "1",
        ".5",
        "yes",
        "'",
        "\"",
        "é",
        "😀",
        "\t",
        "a few more words to fold ",
    ];
    (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 4 } else { 7 }) {
        0 => json!(random.bool()),
        1 => json!([0.0, 1.0, -2.5, 1e6, 1234567.5][random.usize(..5)]),
        2 | 3 => json!(text(random)),
        4 => (0..random.usize(..3)).map(|_| value(random, depth - 1)).collect(),
        _ => map(random, depth - 1),
    }
}

fn map(random: &mut Rng, depth: usize) -> Value {
    let entry = |key| if random.usize(..3) > 0 { Some((key, value(random, depth))) } else { None };
    ["a", "b", "c"].into_iter().filter_map(entry).collect()
}

#[test]
#[ignore = "needs the peers"]
fn random_templates_and_values_give_what_they_give_in_helm() {
    for seed in 0..10 {
        let random = &mut Rng::with_seed(seed);
        let cases: Vec<_> = (0..200).map(|_| format!("{{{{ $v := 1 }}}}{}", expression(random, 't', 5))).collect();
        let values = json!({
            "s": text(random), "texts": [text(random), text(random)], "l": [value(random, 2), null, value(random, 1)],
            "m": map(random, 2), "o": map(random, 2),
        });
        let sandbox = with_cases(&cases);
        sandbox.write("charts/web/values.yaml", values.to_string());
        assert_same(&sandbox, &cases);
    }
}
