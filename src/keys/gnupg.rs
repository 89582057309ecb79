//! The user's GnuPG keyring, through the `gpg` program as sops uses it.

use secrecy::SecretSlice;

use super::PgpKey;
use crate::diag::{Error, Result};
use crate::process::Environment;

fn run(env: &Environment, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let home = env.path("GNUPGHOME").or_else(|| Some(env.path("HOME")?.join(".gnupg")));
    // gpg would create an empty keyring just to say that it is empty.
    if env.var("SOPS_GPG_EXEC").is_none() && !home.is_some_and(|home| home.is_dir()) {
        return Err(Error::new("there is no GnuPG keyring"));
    }
    let output = env.command(env.var("SOPS_GPG_EXEC").unwrap_or("gpg")).args(["--quiet"]).args(args).run(input)?;
    match output.success && !output.stdout.is_empty() {
        true => Ok(output.stdout),
        false => Err(Error::new(output.stderr.lines().last().unwrap_or("gpg does not have the key"))),
    }
}

pub(super) fn decrypt(env: &Environment, armoured: &str) -> Result<SecretSlice<u8>> {
    run(env, &["--decrypt"], armoured.as_bytes()).map(Into::into)
}

pub(super) fn export(env: &Environment, fingerprint: &str) -> Result<PgpKey> {
    PgpKey::parse(&run(env, &["--batch", "--export-options", "export-minimal", "--export", fingerprint], b"")?)
}
