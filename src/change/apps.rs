//! The changes that `gen app` makes, in any Flux repository.

use super::{ChangeRequest, Changer, Scope};
use crate::analysis::Options;
use crate::base::diag::Result;
use crate::base::tree::Tree;
use crate::change::plan::apps::{AppChange, Fleet};

/// Commits what `plan` makes of the clusters as they are committed.
pub(crate) fn change(
    changer: &Changer<'_>,
    options: &Options,
    plan: &dyn Fn(Fleet<'_>) -> Result<AppChange>,
) -> Result<()> {
    changer.require_git()?;
    let request = |work: &dyn Tree| {
        let repository = changer.repository();
        let fleet = Fleet::open(work, repository.files(work)?, repository.complete(options))?;
        let AppChange { message, edits, report } = plan(fleet)?;
        let credentials = changer.options.credentials(None, changer.env)?;
        Ok(ChangeRequest { report, credentials, ..ChangeRequest::of_edits(message, edits) })
    };
    changer.make(Scope::Files(&[]), &request).map(drop)
}
