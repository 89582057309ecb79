//! The forms of a report: for people, for programs, and for CI.

use serde_json::{Value as Json, json};

use super::rules::{self, Rule};
use super::{Report, explain};
use crate::base::diag::{Error, Finding, Gap, Severity, counted};
use crate::base::tree::Tree;
use crate::k8s::redact;

/// How many of the things that were not checked a text report lists.
const MAX_NOTES: usize = 10;

fn message(finding: &Finding) -> String {
    match &finding.clusters[..] {
        [] => finding.detail.text(),
        clusters => format!("{}\n  clusters: {}", finding.detail.text(), clusters.join(", ")),
    }
}

fn place(detail: &Error) -> (String, u32) {
    (detail.span().name().unwrap_or(".").to_owned(), detail.span().line().unwrap_or(1))
}

pub(crate) fn json(report: &Report) -> String {
    let finding = |finding: &Finding| {
        let (file, line) = place(&finding.detail);
        json!({"rule": finding.rule, "severity": finding.severity.name(), "file": file, "line": line, "message": finding.detail.text(), "clusters": finding.clusters})
    };
    let note = |gap: &Gap| {
        let note = &gap.to_error();
        json!({"file": place(note).0, "line": place(note).1, "message": note.text()})
    };
    let (findings, notes): (Json, Json) =
        (report.findings.iter().map(finding).collect(), report.gaps.iter().map(note).collect());
    format!("{:#}\n", json!({"findings": findings, "notChecked": notes}))
}

/// Workflow commands, which GitHub Actions turns into annotations.
pub(crate) fn github(report: &Report, is_helm_on: bool) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let command = |finding: &Finding| {
        let (file, line) = place(&finding.detail);
        let file = data(&file).replace(':', "%3A").replace(',', "%2C");
        format!(
            "::{} file={file},line={line},title={}::{}\n",
            finding.severity.name(),
            finding.rule,
            data(&message(finding))
        )
    };
    report.findings.iter().map(command).chain([last_line(report, is_helm_on)]).collect()
}

/// SARIF 2.1.0.
pub(crate) fn sarif(report: &Report) -> String {
    let result = |finding: &Finding| {
        let (file, line) = place(&finding.detail);
        let encode =
            |part: &str| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20");
        let uri = file.split('/').map(encode).collect::<Vec<_>>().join("/");
        // Square brackets would be read as a link.
        let text = message(finding).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
        let region = json!({"startLine": line, "startColumn": finding.detail.span().column().unwrap_or(1)});
        let location = json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}});
        json!({"ruleId": finding.rule, "level": finding.severity.name(), "message": {"text": text}, "locations": [location]})
    };
    let describe = |rule: &Rule| {
        json!({
            "id": rule.id,
            "shortDescription": {"text": explain::summary(rule)},
            "fullDescription": {"text": explain::description(rule)},
            "help": {"text": explain::page(rule), "markdown": explain::page(rule)},
            "defaultConfiguration": {"level": rule.severity.name()},
        })
    };
    let rules: Json = rules::ALL.iter().map(describe).collect();
    let driver = json!({"name": "gen", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let results: Json = report.findings.iter().map(result).collect();
    let run = json!({"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results});
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

/// With colours, which the terminal may take out. `tree` has the lines that the findings point at.
pub(crate) fn text(report: &Report, tree: &dyn Tree, is_helm_on: bool) -> String {
    let describe = |finding: &Finding| {
        let (style, detail) = (finding.severity.style(), finding.detail.to_string());
        let (first, rest) = detail
            .split_once('\n')
            .map_or((detail.as_str(), String::new()), |(first, rest)| (first, format!("{rest}\n")));
        let source = redact::source_line(tree, finding.detail.span()).filter(|_| !rules::is_about_leaks(finding.rule));
        let source = source.map(|line| format!("  | {line}\n")).unwrap_or_default();
        let clusters = if report.counts.clusters > 1 && !finding.clusters.is_empty() {
            format!("  clusters: {}\n", finding.clusters.join(", "))
        } else {
            String::new()
        };
        format!("{style}{}[{}]:{style:#} {first}\n{source}{rest}{clusters}\n", finding.severity.name(), finding.rule)
    };
    let notes = report
        .gaps
        .iter()
        .take(MAX_NOTES)
        .map(|note| format!("not checked: {}\n", note.to_string().lines().next().unwrap_or("")));
    let more = (report.gaps.len() > MAX_NOTES)
        .then(|| format!("not checked: {} more, which `--format json` lists\n", report.gaps.len() - MAX_NOTES));
    report.findings.iter().map(describe).chain(notes).chain(more).chain([last_line(report, is_helm_on)]).collect()
}

/// How much was checked, and how much was not.
fn last_line(report: &Report, is_helm_on: bool) -> String {
    let counts = &report.counts;
    let found = |severity: Severity| {
        counted(report.findings.iter().filter(|finding| finding.severity == severity).count(), severity.name())
    };
    let left_out =
        [(counts.ignored, "ignored"), (counts.old, "in the base too")].into_iter().filter(|(count, _)| *count > 0);
    let left_out: String = left_out.map(|(count, why)| format!(", {count} {why}")).collect();
    let rendered = if is_helm_on { format!(", {}", counted(counts.rendered, "Helm release")) } else { String::new() };
    let gaps = [
        (counts.not_built, "Kustomization", ""),
        (counts.without_schema, "object", " without a schema"),
        (counts.charts, "Helm release", if is_helm_on { " not rendered" } else { " not rendered without `--helm`" }),
        (report.gaps.len(), "note", " in all"),
    ];
    let gaps: Vec<String> = gaps
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, why)| counted(count, noun) + why)
        .collect();
    format!(
        "{}, {}{left_out}. Checked {}, {}, {} and {}; not checked: {}.\n",
        found(Severity::Error),
        found(Severity::Warning),
        counted(counts.clusters, "cluster"),
        counted(counts.kustomizations, "Kustomization") + &rendered,
        counted(counts.objects, "object"),
        counted(counts.files, "file"),
        if gaps.is_empty() { "nothing".to_owned() } else { gaps.join(", ") },
    )
}
