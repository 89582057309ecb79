//! Reads the keys in a `sops` block. Any key of a group opens that group's share of the data key; most files have one
//! group, whose share is the key itself.

use std::collections::BTreeSet;

use secrecy::{ExposeSecret, SecretSlice};

use super::cipher::DataKey;
use super::{HOW_TO_RESTORE, cloud, program, shamir};
use crate::base::diag::{Error, Result};
use crate::format::keys::{Keyring, RecipientId};
use crate::format::yaml::Node;

/// Whether the user's `sops` may be run for a key that gen cannot use itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Native,
    WithSops,
}

/// The names of the lists of keys in a group.
pub(super) fn kinds() -> impl Iterator<Item = &'static str> {
    ["age", "pgp"].into_iter().chain(cloud::KINDS)
}

pub(super) fn is_grouped(metadata: &Node) -> bool {
    !metadata.list_at(&["key_groups"]).is_empty() && kinds().all(|kind| metadata.list_at(&[kind]).is_empty())
}

pub(super) fn all(metadata: &Node) -> &[Node] {
    if is_grouped(metadata) { metadata.list_at(&["key_groups"]) } else { std::slice::from_ref(metadata) }
}

/// Whom an entry of the list `kind` is for; `None` for a cloud key.
pub(super) fn recipient(kind: &str, entry: &Node) -> Option<RecipientId> {
    match kind {
        "age" => Some(RecipientId::age(entry.text_at(&["recipient"]))),
        "pgp" => Some(RecipientId::pgp(entry.text_at(&["fp"]))),
        _ => None,
    }
}

/// A group's entries, each with the name of its list.
pub(super) fn entries(group: &Node) -> impl Iterator<Item = (&'static str, &Node)> {
    kinds().flat_map(|kind| group.list_at(&[kind]).iter().map(move |entry| (kind, entry)))
}

/// A group's age and PGP recipients.
pub(super) fn members(group: &Node) -> impl Iterator<Item = RecipientId> {
    entries(group).filter_map(|(kind, entry)| recipient(kind, entry))
}

pub(super) fn readers(metadata: &Node) -> BTreeSet<String> {
    let name = |(kind, entry)| recipient(kind, entry).map_or_else(|| cloud::name(kind, entry), |id| id.to_string());
    all(metadata).iter().flat_map(entries).map(name).collect()
}

pub(super) fn threshold(metadata: &Node) -> usize {
    let count = all(metadata).len();
    metadata.text_at(&["shamir_threshold"]).parse().ok().filter(|&needed| needed > 1 && count > 1).unwrap_or(count)
}

pub(super) fn opens_with(metadata: &Node, key: &RecipientId) -> Option<bool> {
    let opened = all(metadata).iter().filter(|group| members(group).any(|member| member.names(key))).count();
    Some(opened >= threshold(metadata)).filter(|&opens| opens || !all(metadata).iter().any(cloud::has_keys))
}

/// Whether sops could do more than gen: it reaches key services, runs age plugins, and asks for passphrases.
pub(super) fn sops_may_help(group: &Node, keyring: &Keyring) -> bool {
    let is_beyond_gen = |member: RecipientId| member.needs_plugin() || keyring.may_be_locked(&member);
    keyring.environment().is_some_and(|env| {
        cloud::has_keys(group) || env.var("SOPS_KEYSERVICE").is_some() || members(group).any(is_beyond_gen)
    })
}

pub(super) fn data_key(metadata: &Node, keyring: &Keyring, reach: Reach) -> Result<DataKey> {
    let (groups, needed) = (all(metadata), threshold(metadata));
    let (mut shares, mut closed, mut causes) = (Vec::new(), Vec::new(), Vec::new());
    for group in groups {
        if shares.len() < needed {
            match share(group, keyring, &mut causes) {
                Some(share) => shares.push(share),
                None => closed.push(group),
            }
        }
    }
    for group in closed.iter().filter(|group| reach == Reach::WithSops && sops_may_help(group, keyring)) {
        if shares.len() < needed {
            match program::unwrap(group, keyring) {
                Ok(share) => shares.push(share),
                Err(cause) => causes.push(cause.text()),
            }
        }
    }
    if shares.len() < needed {
        let problem = match needed {
            1 => "no key here opens the file".to_owned(),
            _ => format!("the file needs keys of {needed} groups, and those here open {}", shares.len()),
        };
        let has_its_key = closed.iter().flat_map(|group| members(group)).any(|member| keyring.has_in_memory(&member));
        let hint = match closed.iter().flat_map(|group| entries(group)).find(|(kind, _)| cloud::KINDS.contains(kind)) {
            _ if has_its_key => HOW_TO_RESTORE.to_owned(),
            Some((kind, _)) => format!("get access to its `{kind}` key: once `sops decrypt` opens the file, `gen secret` does too"),
            None => "set SOPS_AGE_KEY_FILE (for SSH, SOPS_AGE_SSH_PRIVATE_KEY_FILE) to the path of your key, or import your PGP \
                     key into gpg; if yours is not listed here, ask an operator to run `gen key add` for it"
                .to_owned(),
        };
        return Err(causes.into_iter().fold(Error::at(&metadata.span, problem), Error::note).hint(hint));
    }
    let shares: Vec<&[u8]> = shares.iter().map(ExposeSecret::expose_secret).collect();
    let key = if groups.len() == 1 { DataKey::from_bytes(shares[0]) } else { shamir::combine(&shares) };
    key.ok_or_else(|| Error::at(&metadata.span, "the file's data key is damaged").hint(HOW_TO_RESTORE))
}

/// A group's share. Each key that fails adds a line to `causes`.
pub(super) fn share(group: &Node, keyring: &Keyring, causes: &mut Vec<String>) -> Option<SecretSlice<u8>> {
    let mut wrapped: Vec<(RecipientId, &str)> =
        entries(group).filter_map(|(kind, entry)| Some((recipient(kind, entry)?, entry.text_at(&["enc"])))).collect();
    wrapped.sort_by_key(|(recipient, _)| !keyring.has_in_memory(recipient));
    wrapped.into_iter().find_map(|(recipient, armoured)| {
        let share = keyring.unwrap(&recipient, armoured);
        share
            .map_err(|cause| causes.push(format!("{recipient}: {}", cause.to_string().lines().next().unwrap_or(""))))
            .ok()
    })
}
