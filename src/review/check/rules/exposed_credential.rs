//! Passwords and tokens in clear, outside any Secret. No finding here shows a value.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::format::yaml::Node;
use crate::k8s::object::{self, kinds};
use crate::k8s::redact;
use crate::k8s::redact::credential::{self, Certainty};
use crate::review::check::{ClusterContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "exposed-credential",
    severity: Severity::Error,
    page: include_str!("exposed_credential.md"),
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &ClusterContext<'_>, found: &mut Findings<'_>) {
    let objects = cluster.graph.kustomizations().flat_map(|unit| &unit.objects);
    objects.filter(|object| !object.is(kinds::CRD)).for_each(|object| search(object, found));
}

fn search(node: &Node, found: &mut Findings<'_>) {
    // These are for the rule about Secrets.
    if object::resembles_secret(node) || redact::holds_secret(node.text()) {
        return;
    }
    if let Some(certainty) = credential::in_text(node.text()).filter(|_| !node.has_unknown()) {
        report(node, "part of this text is", certainty, found);
    }
    for entry in node.entries() {
        match credential::in_entry(node, entry) {
            Some((name, certainty)) => report(&entry.value, &format!("`{name}` is"), certainty, found),
            None => search(&entry.value, found),
        }
    }
    node.items().iter().for_each(|item| search(item, found));
}

fn report(value: &Node, subject: &str, certainty: Certainty, found: &mut Findings<'_>) {
    let (severity, what) = match certainty {
        Certainty::Certain => (Severity::Error, "a password or token in clear"),
        Certainty::Likely => (Severity::Warning, "probably a password in clear"),
    };
    let hint = "move it into an encrypted Secret, and change it, since it stays in git's history";
    found.report_as(severity, Error::at(&value.span, format!("{subject} {what}")).hint(hint));
}
