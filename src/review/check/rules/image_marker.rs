//! `$imagepolicy` markers that no automation acts on.

use memchr::memmem;

use super::{Check, Rule};
use crate::base::diag::{Error, Gap, Severity, Span, is_misspelling};
use crate::base::tree::{self, path};
use crate::format::yaml::Node;
use crate::k8s::object::{Selector, plain_path};
use crate::review::check::gathered::ImageAutomation;
use crate::review::check::{Findings, RepositoryContext};

pub(crate) const RULE: Rule = Rule {
    id: "image-marker",
    severity: Severity::Warning,
    page: include_str!("image_marker.md"),
    checks: &[Check::Repository(check)],
};

const WORD: &str = "$imagepolicy";

pub(in crate::review::check) fn may_be_in(file: &str, bytes: &[u8]) -> bool {
    path::is_yaml(file) && memmem::find(bytes, WORD.as_bytes()).is_some()
}

fn check(repository: &RepositoryContext<'_>, found: &mut Findings<'_>) {
    let gathered = repository.gathered;
    let mut policies: Policies<'_> = <_>::default();
    for cluster in &gathered.image_automations {
        for policy in &cluster.policies {
            policies.entry([policy.namespace(), policy.name()]).or_default().push((cluster, policy));
        }
    }
    // One cluster's automation may write the files of all.
    let is_open = !repository.is_whole
        || gathered
            .image_automations
            .iter()
            .any(|cluster| cluster.is_partial || cluster.policies.iter().any(|one| one.unknown_name().is_some()));
    for file in gathered.marked_files.iter().filter(|file| repository.files_read.contains(*file)) {
        let text = tree::comparable(&repository.tree.bytes(file).unwrap_or_default());
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| line.contains(WORD)) {
            // A line that is all comment marks nothing.
            let Some((_, comment)) = line.split_once(" #").filter(|(code, comment)| {
                !code.trim().is_empty() && !line.trim_start().starts_with('#') && comment.contains(WORD)
            }) else {
                continue;
            };
            let place = repository.tree.span(file).below(number);
            match named(comment) {
                Some(name) => check_marker(&Marker { file, place, name: [&name[0], &name[1]] }, &policies, is_open, found),
                None => found.report(
                    Error::at(&place, "Flux cannot read this `$imagepolicy` marker, so it never updates the line")
                        .hint(r#"make the whole comment `# {"$imagepolicy": "NAMESPACE:NAME"}`; `:name`, `:tag` or `:digest` may follow the name"#),
                ),
            }
        }
    }
}

/// By namespace and name, each with its cluster.
type Policies<'a> = std::collections::BTreeMap<[&'a str; 2], Vec<(&'a ImageAutomation, &'a Node)>>;

struct Marker<'a> {
    file: &'a str,
    place: Span,
    /// The namespace and the name of the policy.
    name: [&'a str; 2],
}

fn named(comment: &str) -> Option<[String; 2]> {
    let marker: serde_json::Value = serde_json::from_str(comment.trim_start_matches('#')).ok()?;
    match marker[WORD].as_str()?.split(':').collect::<Vec<_>>()[..] {
        [namespace, name] | [namespace, name, "name" | "tag" | "digest"] => Some([namespace, name].map(str::to_owned)),
        _ => None,
    }
}

fn check_marker(
    Marker { file, place, name }: &Marker<'_>,
    policies: &Policies<'_>,
    is_open: bool,
    found: &mut Findings<'_>,
) {
    let [namespace, own] = *name;
    let subject = format!("ImagePolicy {namespace}/{own}");
    let gap = || {
        Gap::new(format!("whether the {subject} updates its markers"), "as not all of its cluster was built").at(place)
    };
    let never = |cause: &str| Error::at(place, format!("this `$imagepolicy` marker is never acted on: {cause}"));
    let Some(holders) = policies.get(name) else {
        let is_near = |other: &&[&str; 2]| other[1] == own || (other[0] == namespace && is_misspelling(own, other[1]));
        let near = policies.keys().find(is_near).map(|other| format!("did you mean `{}`?", other.join(":")));
        return match near {
            None if is_open => found.gap(gap()),
            near => found.report(
                never(&format!("no cluster has the {subject}"))
                    .hint(near.unwrap_or("add the policy, or remove the marker".to_owned())),
            ),
        };
    };
    let takes = |updater: &Node, policy: &Node| {
        let selects = updater
            .spec("policySelector")
            .is_none_or(|field| field.has_unknown() || Selector::new(field).selects(policy));
        updater.unknown_name().is_some() || (updater.namespace() == namespace && selects)
    };
    let updaters = holders
        .iter()
        .flat_map(|(cluster, policy)| cluster.updaters.iter().filter(move |updater| takes(updater, policy)));
    let folders: Vec<Option<&Node>> = updaters.map(|updater| updater.dig(&["spec", "update", "path"])).collect();
    let covers = |folder: &Option<&Node>| {
        folder.is_none_or(|folder| folder.has_unknown() || path::is_within(file, &plain_path(folder.text())))
    };
    match folders.first() {
        _ if folders.iter().any(covers) => {}
        _ if holders.iter().any(|(cluster, _)| cluster.is_partial) => found.gap(gap()),
        Some(Some(folder)) => found.report(
            never("its file is outside the `update.path` of each automation for its policy")
                .hint(format!("set `update.path`, at {}, to a folder that holds this file", folder.span)),
        ),
        _ => found.report(never(&format!("no ImageUpdateAutomation takes the {subject}")).hint(format!(
            "add one in the namespace `{namespace}`, or make the `policySelector` of the one there select the policy"
        ))),
    }
}
