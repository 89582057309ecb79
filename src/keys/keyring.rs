//! The user's private keys, found where sops finds them.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::{AgeIdentity, PgpKey, RecipientId, gnupg};
use crate::diag::{Error, Result, Span};
use crate::process::Environment;
use crate::tree;

pub(crate) struct Keyring<'a> {
    env: &'a Environment,
    native: OnceLock<Vec<Result<AgeIdentity>>>,
}

impl<'a> Keyring<'a> {
    /// Reads nothing until a key is needed.
    pub(crate) fn new(env: &'a Environment) -> Self {
        Self { env, native: OnceLock::new() }
    }

    /// sops' standard file for age identities.
    pub(crate) fn key_file(&self) -> Result<PathBuf> {
        let config = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
        let dir = self.env.path("XDG_CONFIG_HOME").or_else(|| Some(self.env.path("HOME")?.join(config)));
        dir.map(|dir| dir.join("sops/age/keys.txt")).ok_or_else(|| {
            Error::new("there is no place for an age key, since HOME is not set")
                .hint("set HOME, or pass `--recipient`")
        })
    }

    /// The identities of the variables and files that hold them, with an error for each part that is unusable.
    fn native(&self) -> &[Result<AgeIdentity>] {
        self.native.get_or_init(|| {
            let read = |path: PathBuf| (path.display().to_string(), tree::read_text(&path));
            let variable = self.env.var("SOPS_AGE_KEY").map(|text| ("SOPS_AGE_KEY".to_owned(), Ok(text.to_owned())));
            let named = self.env.path("SOPS_AGE_KEY_FILE").map(read);
            let named = named
                .map(|(name, text)| (name, text.map_err(|error| error.hint("correct or unset SOPS_AGE_KEY_FILE"))));
            let standard = self.key_file().ok().filter(|path| path.symlink_metadata().is_ok()).map(read);
            [variable, named, standard].into_iter().flatten().flat_map(|(name, text)| identities(&name, text)).collect()
        })
    }

    /// What the command in a variable prints, if the variable is set.
    fn command_output(&self, variable: &str, recipient: &str) -> Option<Result<String>> {
        let failed = || Error::new(format!("the command in {variable} failed")).hint("run it by hand to see why");
        let words = shlex::split(self.env.var(variable)?).unwrap_or_default();
        Some(words.split_first().ok_or_else(failed).and_then(|(program, args)| {
            let output = self.env.command(program).args(args).env("SOPS_AGE_RECIPIENT", recipient).run(b"")?;
            output.success.then(|| String::from_utf8_lossy(&output.stdout).into_owned()).ok_or_else(failed)
        }))
    }

    /// The identities that are looked up for one recipient at a time.
    fn on_demand(&self, recipient: &str) -> Vec<Result<AgeIdentity>> {
        let printed = self.command_output("SOPS_AGE_KEY_CMD", recipient);
        let mut found = printed.map(|text| identities("SOPS_AGE_KEY_CMD", text)).unwrap_or_default();
        if recipient.starts_with("ssh-") {
            let standard = ["id_ed25519", "id_rsa"]
                .map(|name| Some(self.env.path("HOME")?.join(".ssh").join(name)).filter(|path| path.exists()));
            let files = [self.env.path("SOPS_AGE_SSH_PRIVATE_KEY_FILE")].into_iter().chain(standard).flatten();
            let texts = files
                .map(|path| tree::read_text(&path))
                .chain(self.command_output("SOPS_AGE_SSH_PRIVATE_KEY_CMD", recipient));
            let unusable = || Error::new("an SSH key has a passphrase, or is of a type that age cannot use");
            found.extend(texts.map(|text| AgeIdentity::from_ssh(&text?).ok_or_else(unusable)));
        }
        found
    }

    /// The public half of the user's first age identity. One that is there but unusable is an error, not an absence.
    pub(crate) fn first_age(&self) -> Result<Option<RecipientId>> {
        let first = |found: &[Result<AgeIdentity>]| {
            found.first().map(|first| first.as_ref().map(AgeIdentity::id).map_err(Error::clone))
        };
        first(self.native()).or_else(|| first(&self.on_demand(""))).transpose()
    }

    /// Decrypts a data key that was wrapped for `recipient`. The error says why not.
    pub(crate) fn unwrap(&self, recipient: &RecipientId, armoured: &str) -> Result<SecretSlice<u8>> {
        let RecipientId::Age(text) = recipient else { return gnupg::decrypt(self.env, armoured) };
        let open =
            |found: &[Result<AgeIdentity>]| found.iter().flatten().find_map(|identity| identity.decrypt(armoured));
        if let Some(key) = open(self.native()) {
            return Ok(key);
        }
        let more = self.on_demand(text);
        open(&more).ok_or_else(|| {
            let mut found = self.native().iter().chain(&more);
            match found.clone().flatten().any(|identity| identity.id() == *recipient) {
                true => Error::new("the identity is here, but the file's copy of the data key is damaged"),
                false => found
                    .find_map(|identity| identity.as_ref().err())
                    .cloned()
                    .unwrap_or_else(|| Error::new("no identity here matches")),
            }
        })
    }

    /// A public key from the user's GnuPG keyring.
    pub(crate) fn export_pgp(&self, fingerprint: &str) -> Result<PgpKey> {
        gnupg::export(self.env, fingerprint)
    }

    /// Adds an identity to the standard file, and returns once it is on the disk. Whatever the file held stays.
    pub(crate) fn save(&self, key_file_text: &SecretString) -> Result<PathBuf> {
        let path = self.key_file()?;
        append(&path, key_file_text.expose_secret()).map_err(|cause| Error::io("write", &path, &cause))?;
        Ok(path)
    }
}

fn identities(source: &str, text: Result<String>) -> Vec<Result<AgeIdentity>> {
    text.map_or_else(|error| vec![Err(error)], |text| AgeIdentity::parse_all(&text, Span::file(source)).collect())
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    file.lock()?;
    let length = file.metadata()?.len();
    let written =
        file.write_all([if length > 0 { "\n" } else { "" }, text].concat().as_bytes()).and_then(|()| file.sync_all());
    // Half a key would make sops reject the whole file.
    written.inspect_err(|_| drop(file.set_len(length)))?;
    File::open(dir)?.sync_all()
}
