//! The forms of a report: for people, for programs, and for CI.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::rules::{self, Rule};
use super::{Report, coverage, excerpt, explain};
use crate::base::diag::{BOLD, Error, Finding, Gap, Setting, Span, visible};
use crate::base::tree::Tree;
use crate::k8s::redact::SourceLines;

/// How many gaps with one remedy a text report lists.
const MAX_LIKE_GAPS: usize = 3;
/// How many lines to paste it prints for them, and how many other places of one finding.
const MAX_LINES: usize = 10;

/// All of a finding but its place and its clusters.
fn detail(finding: &Finding) -> Error {
    let places = finding.also.iter().take(MAX_LINES).map(|place| format!("also at {place}"));
    let more = (finding.also.len() > MAX_LINES).then(|| format!("and at {} more", finding.also.len() - MAX_LINES));
    places.chain(more).fold(finding.detail.clone(), Error::note)
}

fn message(finding: &Finding) -> String {
    match &finding.clusters[..] {
        [] => detail(finding).text(),
        clusters => format!("{}\n  clusters: {}", detail(finding).text(), visible(&clusters.join(", "))),
    }
}

fn place(detail: &Error) -> (String, u32) {
    (detail.span().name().unwrap_or(".").to_owned(), detail.span().line().unwrap_or(1))
}

pub(crate) fn json(report: &Report) -> String {
    let finding = |finding: &Finding| {
        let (file, line) = place(&finding.detail);
        json!({"rule": finding.rule, "severity": finding.severity.name(), "file": file, "line": line, "message": detail(finding).text(), "clusters": finding.clusters})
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
pub(crate) fn github(report: &Report) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let command = |level: &str, at: &Error, title: &str, message: &str| {
        let (file, line) = place(at);
        let file = data(&file).replace(':', "%3A").replace(',', "%2C");
        format!("::{level} file={file},line={line},title={title}::{}\n", data(message))
    };
    let findings = report
        .findings
        .iter()
        .map(|finding| command(finding.severity.name(), &finding.detail, finding.rule, &message(finding)));
    let gaps = report.gaps.iter().map(Gap::to_error).map(|gap| command("notice", &gap, "not checked", &gap.text()));
    findings.chain(gaps).chain([coverage::summary(report)]).collect()
}

/// SARIF 2.1.0.
pub(crate) fn sarif(report: &Report) -> String {
    // Square brackets would be read as a link.
    let text = |text: &str| json!({"text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")});
    let locations = |at: &Error| {
        let (file, line) = place(at);
        let encode =
            |part: &str| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20");
        let uri = file.split('/').map(encode).collect::<Vec<_>>().join("/");
        let region = json!({"startLine": line, "startColumn": at.span().column().unwrap_or(1)});
        json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}])
    };
    let result = |finding: &Finding| json!({"ruleId": finding.rule, "level": finding.severity.name(), "message": text(&message(finding)), "locations": locations(&finding.detail)});
    let notification = |gap: Error| json!({"level": "note", "message": text(&format!("not checked: {}", gap.text())), "locations": locations(&gap)});
    let notifications: Json = report.gaps.iter().map(Gap::to_error).map(notification).collect();
    let invocation = json!({"executionSuccessful": true, "toolExecutionNotifications": notifications});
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
    let run = json!({"tool": {"driver": driver}, "invocations": [invocation], "columnKind": "unicodeCodePoints", "results": results});
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

/// With colours, which the terminal may take out. `tree` has the lines that the findings point at.
pub(crate) fn text(report: &Report, tree: &dyn Tree) -> String {
    let mut sources = SourceLines::new(tree);
    let describe = |finding: &Finding| {
        let (style, detail) = (finding.severity.style(), detail(finding).to_string());
        let (first, rest) = detail
            .split_once('\n')
            .map_or((detail.as_str(), String::new()), |(first, rest)| (first, format!("{rest}\n")));
        let source = Some(finding.detail.span())
            .filter(|place| !report.secret_places.contains(place))
            .and_then(|place| sources.get(place));
        let source = source.map(|line| excerpt::render(finding, &line)).unwrap_or_default();
        let clusters = if report.counts.clusters > 1 && !finding.clusters.is_empty() {
            format!("  clusters: {}\n", visible(&finding.clusters.join(", ")))
        } else {
            String::new()
        };
        format!("{style}{}[{}]:{style:#} {first}\n{source}{rest}{clusters}\n", finding.severity.name(), finding.rule)
    };
    let findings: String = report.findings.iter().map(describe).collect();
    let mut printed: Printed<'_> = (report.findings.iter().rev())
        .filter_map(|finding| Some((finding.detail.suggested_setting()?, finding.detail.span())))
        .collect();
    let (old, new): (Vec<&Gap>, Vec<&Gap>) = report.gaps.iter().partition(|gap| report.is_in_base(gap));
    let (old, new) = (gaps(&old, &mut printed), gaps(&new, &mut printed));
    // What is new comes last, where a terminal and the log of a job leave the reader.
    let old = match (old.is_empty(), findings.is_empty() && new.is_empty()) {
        (true, _) => old,
        (false, true) => format!("{BOLD}In the base too:{BOLD:#}\n{old}"),
        (false, false) => format!("{BOLD}In the base too:{BOLD:#}\n{old}{BOLD}New since the base:{BOLD:#}\n"),
    };
    [old, findings, new, coverage::summary(report)].concat()
}

/// The lines for gen.yaml that a report holds, each with the place of the finding or gap that has it.
type Printed<'r> = HashMap<&'r Setting, &'r Span>;

/// Gaps with one remedy share its hint.
fn gaps<'r>(gaps: &[&'r Gap], printed: &mut Printed<'r>) -> String {
    let (mut groups, mut positions) = (Vec::<Vec<&Gap>>::new(), HashMap::default());
    for &gap in gaps {
        let position = *positions.entry((gap.reach, &gap.remedy)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(gap);
    }
    let mut lines = Vec::new();
    for group in &groups {
        let first_line = |gap: &&Gap| format!("not checked: {}", gap.to_string().lines().next().unwrap_or(""));
        lines.push(first_line(&group[0]));
        lines.extend(group[0].notes.iter().take(MAX_LIKE_GAPS).map(|note| format!("  {}", visible(note))));
        lines.extend(group.iter().take(MAX_LIKE_GAPS).skip(1).map(first_line));
        lines.extend((group.len() > MAX_LIKE_GAPS).then(|| {
            format!("not checked: {} more like these, which `--format json` lists", group.len() - MAX_LIKE_GAPS)
        }));
        let hint = group[0].remedy.iter().map(|remedy| format!("hint: {remedy}"));
        lines.extend(hint.chain(settings(group, printed)).map(|line| format!("  {}", visible(&line))));
    }
    lines.extend((!groups.is_empty()).then(String::new));
    lines.into_iter().map(|line| line + "\n").collect()
}

/// The lines for gen.yaml that close some gaps. One that the report has elsewhere is not repeated.
fn settings<'r>(gaps: &[&'r Gap], printed: &mut Printed<'r>) -> Vec<String> {
    let mut all: BTreeMap<&Setting, &Span> =
        gaps.iter().rev().filter_map(|&gap| Some((gap.setting.as_ref()?, &gap.place))).collect();
    let elsewhere = all.keys().find_map(|setting| printed.get(setting).copied());
    all.retain(|setting, _| !printed.contains_key(setting));
    if all.is_empty() {
        return elsewhere
            .map(|place| format!("  the same lines as in the other hint for {place}"))
            .into_iter()
            .collect();
    }
    let more = (all.len() > MAX_LINES)
        .then(|| format!("and {} more, which gen prints once these are in gen.yaml", all.len() - MAX_LINES));
    let lines = Setting::lines(all.keys().copied().take(MAX_LINES));
    printed.extend(all.into_iter().take(MAX_LINES));
    lines.into_iter().chain(more).collect()
}
