//! `--branch`: when a new branch is worth making, and what to tell of a switch.

use crate::base::diag::{Output, shell_word};
use crate::change::deliver::{self, BranchSwitch};
use crate::fetch::git::{Head, Repo, local_ref};

/// Whether HEAD has commits that the remote's followed branch lacks, as it does after a refused push.
pub(super) fn has_unpublished(repo: &Repo, followed: &str) -> bool {
    let ahead = repo.remote().and_then(|remote| repo.commits_ahead("HEAD", &remote.tracking_ref(followed)));
    repo.has_ref("HEAD") && ahead != Some(0)
}

pub(super) fn tell_of_switch(repo: &Repo, switch: &BranchSwitch, followed: &str, output: &dyn Output) {
    let branch = repo.branch().unwrap_or_default();
    let back = match &switch.from {
        Head::Branch(from) if repo.has_ref(&local_ref(from)) => {
            format!("; `git switch {}` takes you back", shell_word(from))
        }
        _ => String::new(),
    };
    output.note(&format!("you are now on the branch {branch}{back}"));
    let Some(followed_ref) = deliver::find_branch(repo, followed).filter(|_| branch != followed) else { return };
    if repo.commits_ahead(&followed_ref, "HEAD").is_some_and(|ahead| ahead > 0) {
        output.note(&format!("{branch} lacks commits of {followed}, and the change was planned without them"));
    } else if let Some(remote) = repo.remote()
        && repo.commits_ahead(&followed_ref, &remote.tracking_ref(followed)).is_some_and(|ahead| ahead > 0)
    {
        let (ours, theirs) = (shell_word(followed), shell_word(&format!("{}/{followed}", remote.name)));
        output.note(&format!(
            "your {followed} has commits that were not pushed, and {branch} has them too\n  \
             To keep them on {branch} alone, run `git branch --force {ours} {theirs}`."
        ));
    }
}
