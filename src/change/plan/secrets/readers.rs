//! Who can open a file, against what gen's rule for it says.

use crate::analysis::config::is_gens_rule;
use crate::base::diag::{Error, Result};
use crate::base::tree::Tree;
use crate::format::sops::{CreationRules, RULES_FILE, SopsFile};

/// The rules at the top of a repository, where gen keeps its own.
pub(crate) struct AllowedRecipients(Option<CreationRules>);

impl AllowedRecipients {
    pub(crate) fn load(work: &dyn Tree) -> Result<Self> {
        Ok(Self(work.text(RULES_FILE)?.map(|text| CreationRules::parse(&text, &work.span(RULES_FILE))).transpose()?))
    }

    /// Fails if a key opens the file that is neither an operator's nor the cluster's current one. A file that was merged
    /// beside a removal or a rotation has the keys of before.
    pub(crate) fn require_only(&self, path: &str, file: &SopsFile) -> Result<()> {
        let rule = self.0.as_ref().and_then(|rules| rules.find(path)).filter(|rule| is_gens_rule(rule.fields()));
        let is_stranger = |id: &_| rule.is_some_and(|rule| !rule.recipients.iter().any(|allowed| allowed.names(id)));
        let strangers: Vec<String> = file
            .recipients()
            .into_iter()
            .filter(is_stranger)
            .map(|id| format!("it is also encrypted to {id}"))
            .collect();
        if strangers.is_empty() {
            return Ok(());
        }
        let error = Error::in_file(
            path,
            "the file is open to a key that is neither an operator's nor the cluster's current one",
        );
        Err(strangers.into_iter().fold(error, Error::note).hint(
            "for someone who has left, run `gen key remove RECIPIENT`; for an earlier key of the cluster, `gen key rotate --cluster NAME`",
        ))
    }
}
