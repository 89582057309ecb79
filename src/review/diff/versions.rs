//! The images and charts whose versions change.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::objects::Delta;
use super::pairs::Pair;
use super::report::Version;
use super::side::Side;
use super::{charts, fields};
use crate::base::version;
use crate::k8s::object::{Image, kinds};
use crate::k8s::redact::fingerprint;

/// Stands for the side that lacks an image.
const NONE: &str = "(none)";

/// A release is looked at even if it is unchanged, since its chart's version may stand in another object.
pub(super) fn of_charts(pairs: &[Pair<'_>], old: &Side<'_>, new: &Side<'_>) -> Vec<Version> {
    let row = |pair: &Pair<'_>| {
        let (before, after) = pair.both().filter(|_| pair.name.is(kinds::HELM_GROUP, "HelmRelease"))?;
        let (from, to) = (charts::chart(before.object, old)?, charts::chart(after.object, new)?);
        version("chart", pair, [from.name, from.version], [to.name, to.version])
    };
    pairs.iter().filter_map(row).collect()
}

pub(super) fn of_images(delta: &Delta<'_>) -> BTreeSet<Version> {
    let [mut old, mut new] = <[BTreeMap<String, [String; 2]>; 2]>::default();
    if delta.pair.both().is_some() && delta.pair.name.kind != "CustomResourceDefinition" {
        find_images(&delta.old, "", &mut old);
        find_images(&delta.new, "", &mut new);
    }
    // An image that only moves to another place in the object is no new version.
    let lone = |image: &[String; 2], others: &BTreeMap<String, [String; 2]>| {
        (!others.values().any(|other| other == image)).then(|| [image[0].clone(), NONE.to_owned()])
    };
    let row = |place: &String| match (old.get(place), new.get(place)) {
        (Some(from), Some(to)) => version("image", delta.pair, from.clone(), to.clone()),
        (Some(from), None) => version("image", delta.pair, from.clone(), lone(from, &new)?),
        (None, to) => version("image", delta.pair, lone(to?, &old)?, to?.clone()),
    };
    old.keys().chain(new.keys()).filter_map(row).collect()
}

/// Each side is a name and a version.
fn version(kind: &'static str, pair: &Pair<'_>, from: [String; 2], to: [String; 2]) -> Option<Version> {
    let ([old_name, old], [name, new]) = (from, to);
    let parse = |text: &str| version::parse(text.split('@').next()?).filter(|_| text.contains('.'));
    let downgrade = old_name == name && parse(&old).zip(parse(&new)).is_some_and(|(old, new)| is_lower(&new, &old));
    let from = if old_name == name { old } else { format!("{old_name}:{old}") };
    (from != new).then(|| Version { kind, object: pair.name.to_string(), name, from, to: new, downgrade })
}

/// A suffix such as `-alpine` or `-3f6d2a1` has no order, unlike `-rc.1`.
fn is_lower(new: &semver::Version, old: &semver::Version) -> bool {
    let is_ordered = |version: &semver::Version| {
        version.pre.is_empty() || ["alpha", "beta", "rc"].iter().any(|word| version.pre.starts_with(word))
    };
    let numbers = |version: &semver::Version| [version.major, version.minor, version.patch];
    if is_ordered(new) && is_ordered(old) { new.cmp_precedence(old).is_lt() } else { numbers(new) < numbers(old) }
}

/// Collects names and versions by their place: `image: NAME:TAG`, and the mappings that Helm values use.
fn find_images(value: &Json, place: &str, found: &mut BTreeMap<String, [String; 2]>) {
    let is_image = place.ends_with("image") || place.ends_with("Image") || place.ends_with("imageName");
    let text = |key: &str| match fingerprint::shown(&value[key]) {
        Json::String(text) => Some(text).filter(|text| !text.is_empty()),
        number @ Json::Number(_) => Some(number.to_string()),
        _ => None,
    };
    match value {
        Json::String(reference)
            if is_image && fingerprint::is_plain(reference) && !reference.contains(char::is_whitespace) =>
        {
            found.insert(place.to_owned(), split(reference));
        }
        Json::Object(_) if is_image && text("tag").or(text("digest")).is_some() => {
            let name: Vec<String> =
                [text("registry"), text("repository").or(text("name"))].into_iter().flatten().collect();
            let version: Vec<String> = [text("tag"), text("digest")].into_iter().flatten().collect();
            let name = if name.is_empty() { place.to_owned() } else { name.join("/") };
            found.insert(place.to_owned(), [name, version.join("@")]);
        }
        Json::Object(entries) => {
            entries.iter().for_each(|(key, value)| {
                find_images(value, &(place.to_owned() + &fields::key_step(place, key)), found)
            });
        }
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let label = item["name"]
                    .as_str()
                    .filter(|name| fingerprint::is_plain(name))
                    .map_or(index.to_string(), str::to_owned);
                find_images(item, &format!("{place}[{label}]"), found);
            }
        }
        _ => {}
    }
}

fn split(reference: &str) -> [String; 2] {
    let image = Image::split(reference);
    [image.name.to_owned(), Some(image.version()).filter(|version| !version.is_empty()).unwrap_or("latest".into())]
}
