//! The user's `sops`, for keys that gen cannot use itself.
//!
//! sops has no command that wraps or unwraps a data key, but `updatekeys` moves one from a file's keys to a rule's.
//! So gen gives it a file without values, and stands on one side with an age key that lives for that one call.

use secrecy::{ExposeSecret, SecretSlice};

use super::wrap::add_entry;
use super::{Format, groups, metadata};
use crate::base::diag::{Error, Result, Span};
use crate::base::process::Command;
use crate::format::keys::{AgeIdentity, Keyring, PrivateKey};
use crate::format::yaml::{self, Layout, Node};

/// The share of the data key that a group's entries hold.
pub(super) fn unwrap(group: &Node, keyring: &Keyring) -> Result<SecretSlice<u8>> {
    let courier = PrivateKey::from(AgeIdentity::generate().0);
    let id = courier.recipient().id();
    let keys = Node::map(groups::kinds().filter_map(|kind| Some((kind, group.get(kind)?.clone()))));
    let moved = update_keys(sops(keyring)?, &keys, Node::map([("age", Node::string(id.as_str()))]), b"")?;
    let armoured = moved.list_at(&["age"]).first().map_or("", |entry| entry.text_at(&["enc"]));
    keyring.only([courier]).unwrap(&id, armoured).map_err(|_| Error::new("`sops updatekeys` gave no data key"))
}

/// A block with an entry that holds `share` for each key of a creation rule.
pub(super) fn wrap(share: &[u8], rule: Node, keyring: &Keyring) -> Result<Node> {
    let courier = PrivateKey::from(AgeIdentity::generate().0);
    let mut keys = Node::map([]);
    add_entry(&mut keys, &courier.recipient(), share)?;
    let command = sops(keyring)?.env("SOPS_AGE_KEY_FILE", "/dev/stdin");
    let moved = update_keys(command, &keys, rule, courier.text().expose_secret().as_bytes())?;
    match groups::members(&moved).any(|member| courier.is_named(&member)) || groups::entries(&moved).next().is_none() {
        true => Err(Error::new("`sops updatekeys` did not wrap the data key")
            .hint("check with `sops --version` that the `sops` on PATH is a current release")),
        false => Ok(moved),
    }
}

/// A whole file in clear.
pub(super) fn decrypt(text: &str, format: Format, keyring: &Keyring) -> Result<Vec<u8>> {
    let types = ["--input-type", format.name(), "--output-type", format.name()];
    run(sops(keyring)?.args(["--decrypt"]).args(types).args(["/dev/stdin"]), text.as_bytes())
}

fn sops(keyring: &Keyring) -> Result<Command> {
    let env = keyring.environment().ok_or_else(|| Error::new("the file has a key that only sops can use"))?;
    Ok(env.command("sops").without(&keyring.misused_variables()).env("SOPS_DISABLE_VERSION_CHECK", "1"))
}

fn run(command: Command, input: &[u8]) -> Result<Vec<u8>> {
    let output =
        command.run(input).map_err(|error| error.note("gen runs it for cloud keys, plugins and passphrases"))?;
    match output.success {
        true => Ok(output.stdout),
        false => Err(Error::new("sops failed").quoting(output.stderr).hint("check your access to the key")),
    }
}

/// The block that sops makes of `keys` under `rule`.
fn update_keys(command: Command, keys: &Node, rule: Node, input: &[u8]) -> Result<Node> {
    let dir = tempfile::tempdir().map_err(|cause| Error::io("create", "a temporary folder", &cause))?;
    let (file, config) = (dir.path().join("keys.yaml"), dir.path().join("rules.yaml"));
    let mut block = metadata::create(keys);
    block.set("lastmodified", Node::string(&metadata::timestamp(jiff::Timestamp::now())));
    block.set("mac", Node::string("unused"));
    for (path, name, content) in [(&file, "sops", block), (&config, "creation_rules", Node::list([rule]))] {
        let text = yaml::emit([&Node::map([(name, content)])], Layout::SOPS);
        std::fs::write(path, text).map_err(|cause| Error::io("write", path, &cause))?;
    }
    run(command.args(["--config"]).args([&config]).args(["updatekeys", "--yes"]).args([&file]), input)?;
    let mut document = yaml::parse_one(&crate::base::tree::read_text(&file)?, &Span::default())?;
    Ok(document.remove("sops").unwrap_or_else(Node::null))
}
