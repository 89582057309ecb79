//! What the real helm cannot judge. tests/it/helm/templates.rs compares the rest with it.

use super::marks::{Marks, Origin};
use super::*;

/// Renders the file `main`, with a stand-in in each of `.secret` and `.unknown`.
fn render_in(dialect: Dialect, text: &str) -> Outcome<(String, Run)> {
    let (mut templates, mut marks) = (Templates::default(), Marks::default());
    templates.add(&"helpers".into(), &Parsed::new("{{ define `bad` }}\n\n{{ .a.b }}{{ end }}", Dialect::HELM)?);
    templates.add(&"main".into(), &Parsed::new(text, dialect).map_err(|fault| fault.in_file(&"main".into()))?);
    let stand_ins = [("secret", Origin::SECRET), ("unknown", Origin::UNKNOWN)];
    let data = Value::map(stand_ins.map(|(name, origin)| (name, marks.stand_in(origin, b"", None).into())));
    let mut run = Run::new(dialect, templates, marks);
    Ok((Text::from(run.file(b"main", data)?).to_string(), run))
}

#[track_caller]
fn render(text: &str) -> (String, Run) {
    render_in(Dialect::HELM, text).unwrap()
}

#[track_caller]
fn fault(text: &str) -> Fault {
    render_in(Dialect::HELM, text).err().unwrap_or_else(|| panic!("it renders: {text}"))
}

#[test]
fn a_fault_names_its_line_and_those_that_included_it() {
    let lines = |text| fault(text).trail().iter().map(|(file, line)| format!("{file}:{line}")).collect::<Vec<_>>();
    assert_eq!(lines("a\n{{/*\n*/ -}}\n{{ include `bad` . }}"), ["helpers:3", "main:4"]);
    assert_eq!(lines("{{ `\n` }}\n{{ unheard }}"), ["main:3"]);
    assert_eq!(lines("\n{{ if 1 }}\n\n"), ["main:2"]);
    assert_eq!(lines("\n{{ tpl `\n\n{{ fail \"a\" }}` . }}"), ["main:2"]);
    assert_eq!(fault("{{ if 1 }}").cause(), Cause::Syntax);
    assert_eq!(fault("{{ required `set a` .a }}").message(), "set a");
}

#[test]
fn a_dialect_may_have_other_delimiters_and_strict_keys() {
    let dialect = Dialect { delimiters: ["<<", ">>"], has_strict_keys: true, ..Dialect::HELM };
    assert_eq!(render_in(dialect, "{{ a }} <<- (dict `a` 1).a ->> <</* b */>>!").unwrap().0, "{{ a }}1!");
    assert!(render_in(dialect, "<< .absent >>").is_err());
}

#[test]
fn what_would_take_too_much_is_refused() {
    let deep = format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000));
    for text in [
        &deep,
        "{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}",
        "{{ $a := `{{ tpl . . }}` }}{{ tpl $a $a }}",
        "{{ repeat 9223372036854775807 `ab` }}",
        "{{ until 9000000000 }}",
        "{{ seq 9000000000 }}",
        "{{ indent 9223372036854775807 `\n` }}",
        "{{ $a := repeat 100000 `a` }}{{ replace `a` $a $a }}",
        "{{ join (repeat 1000000 `a`) (until 1000) }}",
        "{{ regexMatch `((a{1000}){1000}){1000}` `` }}",
        "{{ set . `a` . | toYaml }}",
        "{{ set . `a` . | deepCopy }}",
        "{{ set . `a` . | merge . }}",
        "{{ repeat 1000 `[` | fromJson }}",
    ] {
        assert_eq!(fault(text).cause(), Cause::Limit, "{text:.80}");
    }
}

#[test]
fn long_chains_of_else_if_and_deep_values_fit_the_stack() {
    assert_eq!(render(&format!("{{{{ if 0 }}}}{}{{{{ else }}}}a{{{{ end }}}}", "{{ else if 0 }}".repeat(250))).0, "a");
    assert_eq!(render("{{ $a := list }}{{ range 50000 }}{{ $a = list $a }}{{ end }}{{ len $a }}").0, "1");
}

#[test]
fn a_stand_in_is_followed_through_functions() {
    let secret = render("{{ .secret }}").0;
    for same in ["default `a` .secret", ".secret | b64enc | b64dec", "(dict `a` .secret | toYaml | fromYaml).a"] {
        assert_eq!(render(&format!("{{{{ {same} }}}}")).0, secret, "{same}");
    }
    for (derived, origin) in [
        ("sha256sum .secret", Origin::SECRET),
        ("upper .secret", Origin::SECRET),
        ("add .unknown 1", Origin::UNKNOWN),
        ("index . `unknown` `a`", Origin::UNKNOWN),
        ("dig `a` 1 .unknown", Origin::UNKNOWN),
        ("get .unknown `a`", Origin::UNKNOWN),
        ("first .unknown", Origin::UNKNOWN),
        ("randAlphaNum 8 | b64enc", Origin::VARIES),
        ("now | dateModify `1h` | date `2006`", Origin::VARIES),
        ("(genCA `a` 1 | genSignedCert `b` nil nil 1).Key", Origin::VARIES),
    ] {
        let text = format!("{{{{ {derived} }}}}");
        let (out, run) = render(&text);
        assert_eq!(run.marks.whole(&out.as_str().into()).map(|mark| mark.origin), Some(origin), "{derived}");
        assert!(out != secret && out == render(&text).0, "{derived}");
    }
}

#[test]
fn a_choice_by_a_stand_in_is_noted() {
    for (action, guesses, looks) in [
        ("if .secret }}{{ end", false, false),
        ("default 1 .unknown | required ``", false, false),
        ("if .unknown }}{{ end", true, false),
        ("empty .unknown", true, false),
        ("ternary 1 2 .unknown", true, false),
        ("eq .secret `a`", true, true),
        ("len .secret", false, true),
        ("hasKey dict .secret", false, true),
        ("has `a` (list .secret)", false, true),
    ] {
        let run = render(&format!("{{{{ {action} }}}}")).1;
        assert_eq!((run.has_guessed, run.has_looked), (guesses, looks), "{action}");
    }
}

#[test]
fn a_stand_in_in_the_text_for_tpl_hides_no_fault() {
    fault("{{ tpl (print .secret `{{ div 1 0 }}`) . }}");
}

#[test]
fn every_function_is_compared_with_helm() {
    let cases = [include_str!("../../../tests/it/helm/templates/cases.txt"), "call fail"].join(" ");
    let words: Vec<&str> = cases.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let lacking: Vec<_> = functions::all().keys().filter(|name| !words.contains(name)).collect();
    assert!(lacking.is_empty(), "{lacking:?}");
}
