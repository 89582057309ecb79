//! The `sops` block of a file: the data key, wrapped for each recipient, and the MAC.

use std::collections::BTreeSet;

use secrecy::ExposeSecret;

use super::cipher::{DataKey, Plain};
use crate::diag::{Error, Result};
use crate::keys::{Keyring, Recipient, RecipientId};
use crate::yaml::Node;

/// The release of sops whose format gen writes.
const VERSION: &str = "3.13.1";
/// Key services that gen cannot reach.
const CLOUD_KEYS: [&str; 5] = ["kms", "gcp_kms", "azure_kv", "hc_vault", "hckms"];

/// A block for a new file, without its MAC.
pub(super) fn create(key: &DataKey, recipients: &[Recipient]) -> Result<Node> {
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let (mut age, mut pgp) = (Vec::new(), Vec::new());
    for recipient in recipients {
        let wrapped = ("enc", Node::string(&recipient.wrap(key.bytes())?));
        match recipient.id() {
            RecipientId::Age(text) => age.push(Node::map([wrapped, ("recipient", Node::string(&text))])),
            RecipientId::Pgp(text) => {
                pgp.push(Node::map([("created_at", Node::string(&now)), wrapped, ("fp", Node::string(&text))]))
            }
        }
    }
    let fields = [
        ("age", Node::list(age)),
        ("encrypted_regex", Node::string(super::MANIFEST_FIELDS)),
        ("lastmodified", Node::string(&now)),
        ("mac", Node::string("")),
        ("pgp", Node::list(pgp)),
        ("version", Node::string(VERSION)),
    ];
    Ok(Node::map(fields.into_iter().filter(|(_, value)| !value.is_empty())))
}

pub(super) fn set_mac(metadata: &mut Node, key: &DataKey, mac: &str) -> Result<()> {
    let sealed = key.seal(&Plain::text(mac, "str"), metadata.text_at(&["lastmodified"]))?;
    metadata.set("mac", Node::string(&sealed));
    Ok(())
}

pub(super) fn verify_mac(metadata: &Node, key: &DataKey, mac: &str) -> Result<()> {
    // sops parses the time and prints it again, and some YAML tools respell it.
    let time = metadata.text_at(&["lastmodified"]).replace("+00:00", "Z");
    match key.open(metadata.text_at(&["mac"]), &time) {
        Some(stored) if stored.bytes == mac.as_bytes() => Ok(()),
        _ => Err(Error::at(
            metadata.get("mac").unwrap_or(metadata).span,
            "the MAC does not match: the file was changed without its key",
        )
        .hint("restore it with git; if the change is yours, `sops edit --ignore-mac` seals it again")),
    }
}

/// The groups of keys. Any key of a group opens that group's share of the data key.
fn groups(metadata: &Node) -> &[Node] {
    let has_own_keys =
        CLOUD_KEYS.iter().chain(&["age", "pgp"]).any(|kind| metadata.get(kind).is_some_and(|keys| !keys.is_empty()));
    match metadata.get("key_groups") {
        Some(groups) if !has_own_keys => groups.items(),
        _ => std::slice::from_ref(metadata),
    }
}

/// A group's age and PGP entries, in the order in which to try them.
fn wrapped_keys(group: &Node) -> impl Iterator<Item = (RecipientId, &str)> {
    let entries = |kind: &str| group.get(kind).map_or(&[][..], Node::items).iter();
    let age = entries("age").map(|entry| (RecipientId::age(entry.text_at(&["recipient"])), entry));
    let pgp = entries("pgp").map(|entry| (RecipientId::pgp(entry.text_at(&["fp"])), entry));
    age.chain(pgp).map(|(recipient, entry)| (recipient, entry.text_at(&["enc"])))
}

pub(super) fn recipients(metadata: &Node) -> BTreeSet<RecipientId> {
    groups(metadata).iter().flat_map(wrapped_keys).map(|(recipient, _)| recipient).collect()
}

fn needed_groups(metadata: &Node) -> usize {
    let count = groups(metadata).len();
    metadata.text_at(&["shamir_threshold"]).parse().ok().filter(|&needed| needed > 1 && count > 1).unwrap_or(count)
}

fn cloud_key(metadata: &Node) -> Option<&'static str> {
    CLOUD_KEYS.into_iter().find(|kind| groups(metadata).iter().any(|group| !group.list_at(&[kind]).is_empty()))
}

pub(super) fn opens_with(metadata: &Node, key: &RecipientId) -> Option<bool> {
    let opened =
        groups(metadata).iter().filter(|group| wrapped_keys(group).any(|(recipient, _)| recipient.names(key))).count();
    Some(opened >= needed_groups(metadata)).filter(|&opens| opens || cloud_key(metadata).is_none())
}

pub(super) fn data_key(metadata: &Node, keyring: &Keyring<'_>) -> Result<DataKey> {
    let groups = groups(metadata);
    let needed = needed_groups(metadata);
    let mut error = Error::at(
        metadata.span,
        if needed > 1 {
            format!("the file needs keys of {needed} groups")
        } else {
            "no key here opens the file".to_owned()
        },
    );
    let mut shares = Vec::new();
    for group in groups {
        for (recipient, armoured) in wrapped_keys(group) {
            match keyring.unwrap(&recipient, armoured) {
                Ok(share) => {
                    shares.push(share);
                    break;
                }
                Err(cause) => {
                    error = error.note(format!("{recipient}: {}", cause.to_string().lines().next().unwrap_or("")))
                }
            }
        }
        if shares.len() == needed {
            let shares: Vec<&[u8]> = shares.iter().map(ExposeSecret::expose_secret).collect();
            let key = if groups.len() == 1 { DataKey::from_bytes(shares[0]) } else { combine(&shares) };
            return key.ok_or_else(|| {
                Error::at(metadata.span, "the file's data key is damaged").hint("restore the file with git")
            });
        }
    }
    Err(match cloud_key(metadata) {
        Some(kind) => error.hint(format!("it also has a `{kind}` key, which only `sops decrypt` can use")),
        None => error.hint("put an age identity in SOPS_AGE_KEY_FILE or sops' keys.txt, or import a PGP key into gpg"),
    })
}

/// Shamir's scheme over GF(2^8): each share is a point on one polynomial for each byte, with its x last.
fn combine(shares: &[&[u8]]) -> Option<DataKey> {
    fn multiply(a: u8, b: u8) -> u8 {
        (0..8).rev().fold(0, |product: u8, bit| (product << 1) ^ ((product >> 7) * 0x1b) ^ (((b >> bit) & 1) * a))
    }
    let inverse = |a: u8| (1..=u8::MAX).find(|&b| multiply(a, b) == 1);
    let points: Vec<(&u8, &[u8])> =
        shares.iter().map(|share| share.split_last().filter(|(_, ys)| ys.len() == 32)).collect::<Option<_>>()?;
    let mut secret = [0; 32];
    for (position, &(&x, ys)) in points.iter().enumerate() {
        let mut others = points.iter().enumerate().filter(|(other, _)| *other != position);
        let weight = others
            .try_fold(1, |weight, (_, &(&other, _))| Some(multiply(weight, multiply(other, inverse(x ^ other)?))))?;
        secret.iter_mut().zip(ys).for_each(|(byte, &y)| *byte ^= multiply(y, weight));
    }
    DataKey::from_bytes(&secret)
}
