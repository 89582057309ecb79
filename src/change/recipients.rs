//! Recipients as the command line gives them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree::{self, Tree};
use crate::change::plan::public_key_path;
use crate::format::keys::{Keyring, PgpKey, RecipientId, private_key};

pub(crate) struct Given {
    name: Option<String>,
    pub(super) id: RecipientId,
    /// A PGP key that came from a file.
    key: Option<PgpKey>,
}

/// Each value is `R` or `NAME=R`, where `R` is a recipient, several with commas as sops takes them, or a file.
/// Errors name `place`, such as the flag.
pub(crate) fn parse(values: &[String], place: &str) -> Result<Vec<Given>> {
    let mut given = Vec::new();
    for value in values {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c));
        let (name, rest) = value
            .split_once('=')
            .filter(|(name, _)| is_name(name))
            .map_or((None, value.as_str()), |(name, rest)| (Some(name), rest));
        let parts: Vec<&str> = if name.is_none() && !rest.starts_with("ssh-") && !Path::new(rest).is_file() {
            rest.split(',').collect()
        } else {
            vec![rest]
        };
        for part in parts {
            let (id, key) = match RecipientId::parse(part) {
                Err(_) if Path::new(part).is_file() => {
                    from_file(part).map_err(|error| error.or_at(&Span::file(part)))?
                }
                parsed => (parsed.map_err(|error| error.or_at(&Span::file(place)))?, None),
            };
            given.push(Given { name: name.map(str::to_owned), id, key });
        }
    }
    Ok(given)
}

fn from_file(path: &str) -> Result<(RecipientId, Option<PgpKey>)> {
    let bytes = tree::read_file(Path::new(path))?;
    let key = match tree::decode(&bytes, &Span::default()) {
        Ok(text) if text.contains("BEGIN PGP") => PgpKey::parse(text.as_bytes())?,
        Ok(text) => {
            let lines: Vec<&str> =
                text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).collect();
            return match lines[..] {
                [_, _, ..] if !private_key::may_be_in(&*text) => {
                    Err(Error::new("the file holds several lines").hint("pass each recipient by itself; if this is a PGP key, its first line is damaged, so export it again"))
                }
                _ => Ok((RecipientId::parse(&lines.concat())?, None)),
            };
        }
        Err(_) => PgpKey::parse(&bytes)?,
    };
    Ok((key.id(), Some(key)))
}

/// The operators with their names. PGP keys that keys/ lacks are added to `files`.
pub(super) fn resolve(
    given: &[Given],
    work: &dyn Tree,
    keyring: &Keyring,
    files: &mut BTreeMap<String, Option<String>>,
) -> Result<Vec<(Option<String>, RecipientId)>> {
    for Given { id, key, .. } in given.iter().filter(|given| matches!(given.id, RecipientId::Pgp(_))) {
        let path = public_key_path(id);
        if work.exists(&path)? {
            continue;
        }
        let key = key.clone().map_or_else(|| keyring.export_pgp(id.as_str()), Ok).map_err(|cause| {
            Error::new(format!("the PGP key {id} is neither in keys/ nor in your keyring"))
                .quoting(cause.to_string())
                .hint("import it with `gpg --import`, or pass the file of its public key")
        })?;
        if key.id() != *id {
            return Err(Error::new(format!("{id} is a subkey")).hint(format!("pass its primary key, {}", key.id())));
        }
        files.insert(path, Some(key.armoured()?));
    }
    Ok(given.iter().map(|given| (given.name.clone(), given.id.clone())).collect())
}
