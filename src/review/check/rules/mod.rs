//! The registry of rules. `gen check`, `gen explain`, SARIF, the schema of gen.yaml and docs/rules.md all come from it.

use super::loosened::Loosening;
use super::{ClusterContext, ExemptionContext, FileContext, Findings, Problem, RepositoryContext};
use crate::base::diag::{Error, Result, Severity, nearest};

mod build_failed;
mod deadlock;
mod dependency_cycle;
mod duplicate_node_port;
mod duplicate_release;
mod edited_file;
mod encrypted_metadata;
mod exposed_credential;
mod gate_loosened;
mod ignored_setting;
pub(super) mod image_marker;
mod invalid_image;
mod invalid_object;
mod literal_variable;
mod missing_controller;
mod missing_dependency;
mod missing_file;
mod missing_key;
mod missing_namespace;
mod missing_object;
mod missing_port;
mod missing_source;
mod missing_values;
mod no_decryption;
mod no_git_url;
pub(crate) mod node_key_replicas;
pub(crate) mod nothing_built;
mod plaintext_secret;
pub(super) mod private_key;
mod refused_route;
mod removed_api;
mod skipped_file;
mod stale_file;
mod substitution_type;
mod surprising_spec;
mod two_owners;
pub(crate) mod undecryptable;
mod unencrypted_value;
mod unknown_kind;
mod unlisted_file;
mod unmatched_patch;
mod unmatched_selector;
mod unset_variable;
mod unused_ignore;
mod unused_value;
mod unwatched_cluster;
mod workload_rule;
pub(crate) mod wrong_recipients;

/// In the order of the manual.
pub(crate) const ALL: &[Rule] = &[
    plaintext_secret::RULE,
    private_key::RULE,
    exposed_credential::RULE,
    unencrypted_value::RULE,
    undecryptable::RULE,
    no_decryption::RULE,
    encrypted_metadata::RULE,
    wrong_recipients::RULE,
    stale_file::RULE,
    edited_file::RULE,
    missing_file::RULE,
    ignored_setting::RULE,
    no_git_url::RULE,
    unwatched_cluster::RULE,
    node_key_replicas::RULE,
    workload_rule::RULE,
    build_failed::RULE,
    nothing_built::RULE,
    unlisted_file::RULE,
    skipped_file::RULE,
    unset_variable::RULE,
    substitution_type::RULE,
    invalid_object::RULE,
    missing_namespace::RULE,
    removed_api::RULE,
    missing_dependency::RULE,
    dependency_cycle::RULE,
    two_owners::RULE,
    missing_controller::RULE,
    missing_source::RULE,
    missing_values::RULE,
    missing_object::RULE,
    missing_key::RULE,
    missing_port::RULE,
    unmatched_selector::RULE,
    refused_route::RULE,
    invalid_image::RULE,
    unknown_kind::RULE,
    deadlock::RULE,
    duplicate_release::RULE,
    duplicate_node_port::RULE,
    unmatched_patch::RULE,
    literal_variable::RULE,
    image_marker::RULE,
    unused_value::RULE,
    surprising_spec::RULE,
    unused_ignore::RULE,
    gate_loosened::RULE,
];

pub(crate) struct Rule {
    /// It never changes, since users name it to ignore the rule.
    pub(crate) id: &'static str,
    /// That of its usual finding. The page says where one is only a warning.
    pub(crate) severity: Severity,
    /// Markdown: a summary of one sentence, and then the sections that [`explain`](super::explain) describes.
    pub(super) page: &'static str,
    pub(super) checks: &'static [Check],
}

/// What a rule looks at.
pub(super) enum Check {
    /// Each file, whether anything builds it or not.
    File(fn(&FileContext<'_>, &mut Findings<'_>)),
    /// The graph of each cluster.
    Cluster(fn(&ClusterContext<'_>, &mut Findings<'_>)),
    /// The whole, once every cluster has been built.
    Repository(fn(&RepositoryContext<'_>, &mut Findings<'_>)),
    /// The differences of one kind between the files and a fresh render.
    Render(Problem),
    /// What the repository exempts from the other rules.
    Exemptions(fn(&ExemptionContext<'_>, &mut Findings<'_>)),
    /// What it exempts, and its base does not.
    Base(fn(&[Loosening], &mut Findings<'_>)),
}

pub(crate) fn find(id: &str) -> Result<&'static Rule> {
    ALL.iter().find(|rule| rule.id == id).ok_or_else(|| {
        let near = nearest(id, ALL.iter().map(|rule| rule.id));
        let hint = near.map_or("`gen explain` lists them".to_owned(), |near| format!("did you mean `{near}`?"));
        Error::new(format!("there is no rule `{id}`")).hint(hint)
    })
}

/// Whether a rule's findings point at a line that holds a secret.
pub(crate) fn is_about_leaks(id: &str) -> bool {
    [plaintext_secret::RULE.id, private_key::RULE.id, exposed_credential::RULE.id, unencrypted_value::RULE.id]
        .contains(&id)
}
