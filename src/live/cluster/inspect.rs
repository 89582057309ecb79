//! Asks the server what applying an object would change.

use super::bootstrap::PUBLIC_ENTRIES;
use super::cleanup::{self, Cleanup};
use super::client::{Fault, Known, Refusal};
use super::wanted::Wanted;
use super::{Client, Json};
use crate::base::diag::Result;
use crate::change::plan::KEY_ID_ANNOTATION;
use crate::engine::flux;
use crate::format::yaml;
use crate::k8s::object;
use crate::review::diff::live::USER_METADATA;

pub(super) enum Verdict {
    Missing,
    /// It is as git has it, or Flux is told to leave it alone.
    Settled,
    Differs {
        live: Json,
        merged: Json,
    },
    /// The server would not make the change.
    Refused {
        live: Json,
        doing: String,
        refusal: Refusal,
    },
}

/// What the sender of an object removes from it, besides what its apply does.
#[derive(Clone, Copy)]
pub(super) enum Removes<'a> {
    Nothing,
    /// Flux: the fields that were added with kubectl.
    AddedFields(&'a Cleanup),
    /// `gen apply`: the entries of the key's and the git credential's Secrets that git lacks.
    OtherEntries,
}

pub(super) fn inspect(client: &Client, wanted: &Wanted, known: &Known, removes: Removes<'_>) -> Result<Verdict, Fault> {
    if flux::is_ignored(&wanted.object) {
        return Ok(Verdict::Settled);
    }
    let get = || client.get_as(&wanted.address(), &wanted.shown, wanted.has_secrets);
    let Some(live) = known.get(&wanted.address()).map_or_else(get, |live| Ok(Some(live.clone())))? else {
        return Ok(Verdict::Missing);
    };
    if flux::is_ignored(&switches(&live)) || flux::has_switch(&wanted.object, "ssa", "IfNotPresent") {
        return Ok(Verdict::Settled);
    }
    let merged = match client.apply(&wanted.body(&live), &wanted.shown, wanted.has_secrets, true) {
        Ok(merged) => merged,
        Err(Fault::Refused(doing, refusal)) => return Ok(Verdict::Refused { live, doing, refusal }),
        Err(broken) => return Err(broken),
    };
    // Flux applies for a difference in labels or annotations, but in no other metadata unless it has fields to remove.
    let (mut merged, metadata) = match after_removals(client, wanted, &live, &merged, removes)? {
        Some(reduced) => (reduced, &USER_METADATA[..]),
        None => (merged, &["labels", "annotations"][..]),
    };
    // A controller may have written in between, and then the two would differ by its fields.
    let is_outdated = merged["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]
        && !is_same(&live, &merged, metadata);
    let live = if is_outdated { get()?.unwrap_or(live) } else { live };
    wanted.keep_ignored(&mut merged, &live);
    Ok(if is_same(&live, &merged, metadata) { Verdict::Settled } else { Verdict::Differs { live, merged } })
}

/// What would be left of `merged`, the result of a dry run; `None` if its sender has nothing to remove.
fn after_removals(
    client: &Client,
    wanted: &Wanted,
    live: &Json,
    merged: &Json,
    removes: Removes<'_>,
) -> Result<Option<Json>, Fault> {
    match removes {
        Removes::Nothing => Ok(None),
        Removes::AddedFields(cleanup) => {
            let Some(stripped) = cleanup.strip(merged) else { return Ok(None) };
            // kubectl also owns the defaults of what it created, and only the server knows which it would put back.
            let patch = cleanup::merge_patch(live, &stripped);
            match client.patch(&wanted.address(), &wanted.shown, &patch, true) {
                Err(Fault::Refused(..)) => Ok(Some(stripped)),
                patched => patched.map(Some),
            }
        }
        Removes::OtherEntries => {
            let is_in_git = |name: &str| object::data_values(&wanted.object).any(|(_, key, _)| key == name);
            let mut reduced = merged.clone();
            if let Some(entries) = reduced.get_mut("data").and_then(Json::as_object_mut) {
                entries.retain(|name, _| is_in_git(name) || PUBLIC_ENTRIES.contains(&name.as_str()));
            }
            // An imported Secret has never had the name of its key, which says nothing where the key itself is compared.
            let annotations = &live["metadata"]["annotations"];
            if !wanted.object.has_unknown()
                && annotations[KEY_ID_ANNOTATION] != merged["metadata"]["annotations"][KEY_ID_ANNOTATION]
                && annotations[KEY_ID_ANNOTATION].is_null()
            {
                let own = &mut reduced["metadata"]["annotations"];
                own.as_object_mut().map(|own| own.shift_remove(KEY_ID_ANNOTATION));
                if own.as_object().is_none_or(|own| own.is_empty()) {
                    *own = annotations.clone();
                }
            }
            Ok((reduced != *merged).then_some(reduced))
        }
    }
}

/// The labels and annotations of a live object, as an object that Flux's switches can be read from.
pub(super) fn switches(live: &Json) -> yaml::Node {
    let metadata = &live["metadata"];
    yaml::from_json(
        &serde_json::json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}}),
    )
}

/// As for Flux, neither the status nor the server's own metadata counts.
fn is_same(a: &Json, b: &Json, metadata: &[&str]) -> bool {
    let keys = [a, b].into_iter().filter_map(Json::as_object).flat_map(|entries| entries.keys());
    keys.filter(|key| !matches!(key.as_str(), "metadata" | "status")).all(|key| a[key] == b[key])
        && metadata.iter().all(|key| a["metadata"][key] == b["metadata"][key])
}
