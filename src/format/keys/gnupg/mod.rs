//! The user's GnuPG keyring, with its agent and smartcards.

#[cfg(feature = "gpgme")]
mod library;
mod program;

use crate::base::diag::{Error, Result};
use crate::base::process::Environment;

pub(super) trait Gnupg {
    fn decrypt(&self, armoured: &str) -> Result<Vec<u8>>;

    /// A public key, without other people's signatures. Empty if the keyring does not have it.
    fn export(&self, fingerprint: &str) -> Result<Vec<u8>>;

    /// Whether the private part of one of a key's encryption keys is here, or on a known card.
    fn can_decrypt(&self, fingerprint: &str) -> bool;
}

/// libgpgme where gen was built with it, and otherwise `gpg`. A program in SOPS_GPG_EXEC beats both, as in sops.
pub(super) fn open(env: &Environment) -> Result<Box<dyn Gnupg + '_>> {
    if let Some(name) = env.var("SOPS_GPG_EXEC") {
        return Ok(Box::new(program::Program { env, name }));
    }
    let home = env.path("GNUPGHOME").or_else(|| Some(env.path("HOME")?.join(".gnupg")));
    // GnuPG would create an empty keyring just to say that it is empty.
    match home.filter(|home| home.is_dir()) {
        None => Err(Error::new("there is no GnuPG keyring")),
        #[cfg(feature = "gpgme")]
        Some(home) => Ok(Box::new(library::Library { home })),
        #[cfg_attr(feature = "gpgme", expect(unreachable_patterns, reason = "so one run of clippy sees all the code"))]
        Some(_) => Ok(Box::new(program::Program { env, name: "gpg" })),
    }
}
