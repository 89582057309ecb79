//! A report for programs, and the line of source that a report for people may show.

use serde_json::{Value as Json, json};

use super::{Report, rules};
use crate::diag::{Error, Finding, Gap};
use crate::redact;
use crate::tree::Tree;

fn message(finding: &Finding) -> String {
    match &finding.clusters[..] {
        [] => finding.detail.text(),
        clusters => format!("{}\n  clusters: {}", finding.detail.text(), clusters.join(", ")),
    }
}

fn place(detail: &Error) -> (String, u32) {
    (detail.span().name().as_deref().unwrap_or(".").to_owned(), detail.span().line().unwrap_or(1))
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
        (report.findings.iter().map(finding).collect(), report.not_checked.iter().map(note).collect());
    format!("{:#}\n", json!({"findings": findings, "notChecked": notes}))
}

/// Workflow commands, which GitHub Actions turns into annotations.
pub(crate) fn github(report: &Report) -> String {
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
    report.findings.iter().map(command).collect()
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
        let location = json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}});
        json!({"ruleId": finding.rule, "level": finding.severity.name(), "message": {"text": text}, "locations": [location]})
    };
    let rules: Json = rules::ALL.iter().map(|id| json!({"id": id})).collect();
    let driver = json!({"name": "gen", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let run = json!({"tool": {"driver": driver}, "results": report.findings.iter().map(result).collect::<Json>()});
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

/// The line that a finding points at, unless the file or the line could hold a secret.
pub(crate) fn source_line(tree: &dyn Tree, finding: &Finding) -> Option<String> {
    redact::source_line(tree, finding.detail.span()).filter(|_| !rules::LEAKS.contains(&finding.rule))
}
