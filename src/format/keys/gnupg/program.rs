//! GnuPG through the `gpg` program, as sops uses it.

use super::Gnupg;
use crate::base::diag::{Error, Result};
use crate::base::process::Environment;

pub(super) struct Program<'a> {
    pub(super) env: &'a Environment,
    pub(super) name: &'a str,
}

impl Program<'_> {
    fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.env.command(self.name).args(["--quiet"]).args(args).run(input)?;
        match output.success {
            true => Ok(output.stdout),
            false => Err(Error::new(output.stderr.lines().last().unwrap_or("gpg failed without a message"))),
        }
    }
}

impl Gnupg for Program<'_> {
    fn decrypt(&self, armoured: &str) -> Result<Vec<u8>> {
        self.run(&["--decrypt"], armoured.as_bytes())
    }

    fn export(&self, fingerprint: &str) -> Result<Vec<u8>> {
        self.run(&["--batch", "--export-options", "export-minimal", "--export", "--", fingerprint], b"")
    }

    fn can_decrypt(&self, fingerprint: &str) -> bool {
        let listing = self.run(&["--batch", "--with-colons", "--list-secret-keys", "--", fingerprint], b"");
        String::from_utf8_lossy(&listing.unwrap_or_default()).lines().any(|line| {
            // Field 12 holds the capabilities. Field 15 is `#` where only a stub of the private part is left.
            let field = |number: usize| line.split(':').nth(number - 1).unwrap_or("");
            matches!(field(1), "sec" | "ssb") && field(12).contains('e') && field(15) != "#"
        })
    }
}
