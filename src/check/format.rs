//! A report for programs.

use serde_json::json;

use super::Report;
use crate::diag::Finding;

pub(crate) fn json(report: &Report) -> String {
    let finding = |Finding { rule, severity, detail }: &Finding| {
        let span = detail.span();
        json!({"rule": rule, "severity": severity.name(), "file": span.name().as_deref(), "line": span.line().unwrap_or(1), "message": detail.text()})
    };
    format!("{:#}\n", json!({"findings": report.findings.iter().map(finding).collect::<Vec<_>>(), "notChecked": []}))
}
