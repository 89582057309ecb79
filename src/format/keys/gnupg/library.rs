//! GnuPG through libgpgme.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use gpgme::{Context, ExportMode, Protocol};

use super::Gnupg;
use crate::base::diag::{Error, Result};

pub(super) struct Library {
    pub(super) home: PathBuf,
}

impl Library {
    /// A context serves one thread, so each operation has its own.
    fn run<T>(&self, operation: impl FnOnce(&mut Context) -> gpgme::Result<T>) -> Result<T> {
        let attempt = || {
            let mut context = Context::from_protocol(Protocol::OpenPgp)?;
            context.set_engine_home_dir(self.home.as_os_str().as_bytes())?;
            context.set_offline(true);
            operation(&mut context)
        };
        attempt().map_err(|cause| Error::new(format!("gpgme: {}", cause.description())))
    }
}

/// The crate panics on a NUL byte, and a fingerprint may come from any file.
fn pattern(fingerprint: &str) -> String {
    fingerprint.replace('\0', "?")
}

impl Gnupg for Library {
    fn decrypt(&self, armoured: &str) -> Result<Vec<u8>> {
        let mut plaintext = Vec::new();
        self.run(|context| context.decrypt(armoured.as_bytes(), &mut plaintext))?;
        Ok(plaintext)
    }

    fn export(&self, fingerprint: &str) -> Result<Vec<u8>> {
        let mut key = Vec::new();
        self.run(|context| context.export([pattern(fingerprint)], ExportMode::MINIMAL, &mut key))?;
        Ok(key)
    }

    fn can_decrypt(&self, fingerprint: &str) -> bool {
        let key = self.run(|context| context.get_secret_key(pattern(fingerprint)));
        key.is_ok_and(|key| key.subkeys().any(|subkey| subkey.can_encrypt() && subkey.is_secret()))
    }
}
