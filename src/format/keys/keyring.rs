//! The user's private keys, found where sops finds them.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use secrecy::{ExposeSecret, SecretSlice, SecretString};

use super::{AgeIdentity, PgpKey, PrivateKey, RecipientId, gnupg, private_key};
use crate::base::diag::{Error, Result, Span};
use crate::base::process::Environment;
use crate::base::tree;

const AGE_KEY_FILE: &str = "SOPS_AGE_KEY_FILE";
const SSH_KEY_FILE: &str = "SOPS_AGE_SSH_PRIVATE_KEY_FILE";

/// Identities, with an error for each that is unusable.
type Found = Vec<Result<AgeIdentity>>;

#[derive(Clone)]
pub(crate) struct Keyring {
    env: Environment,
    given: Vec<PrivateKey>,
    /// Whether the user's own keys count, besides the given ones.
    has_users_keys: bool,
    native: Arc<OnceLock<Found>>,
    /// By recipient. A command may ask for a password, so it runs once.
    on_demand: Arc<Mutex<BTreeMap<String, Arc<Found>>>>,
}

impl Keyring {
    /// The user's keys. Reads nothing until one is needed.
    pub(crate) fn new(env: &Environment) -> Self {
        Self {
            env: env.clone(),
            given: Vec::new(),
            has_users_keys: true,
            native: Arc::default(),
            on_demand: Arc::default(),
        }
    }

    /// One that opens nothing.
    pub(crate) fn empty() -> Self {
        Self::new(&Environment::new([], PathBuf::new())).only([])
    }

    /// This keyring and more keys, which are tried before any program is run.
    pub(crate) fn with(&self, keys: impl IntoIterator<Item = PrivateKey>) -> Self {
        Self { given: self.given.iter().cloned().chain(keys).collect(), ..self.clone() }
    }

    /// Exactly these keys: none of the user's, and no program.
    pub(crate) fn only(&self, keys: impl IntoIterator<Item = PrivateKey>) -> Self {
        Self { given: keys.into_iter().collect(), has_users_keys: false, ..self.clone() }
    }

    /// Where to run `sops`; `None` if only the given keys count.
    pub(crate) fn environment(&self) -> Option<&Environment> {
        self.has_users_keys.then_some(&self.env)
    }

    /// The variables that hold a key in place of a path. sops would print them.
    pub(crate) fn misused_variables(&self) -> Vec<&'static str> {
        [AGE_KEY_FILE, SSH_KEY_FILE].into_iter().filter(|variable| holds_key(&self.env, variable)).collect()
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

    /// The name and the text of the file that a variable names. A key in place of the path must not get into a message.
    fn named_file(&self, variable: &str) -> Option<(String, Result<String>)> {
        if holds_key(&self.env, variable) {
            let error = Error::new(format!("{variable} holds a private key, and not the path of a file"));
            return Some((
                variable.to_owned(),
                Err(error.hint("save the key in a file, and set the variable to its path")),
            ));
        }
        let path = self.env.path(variable)?;
        let text = tree::read_text(&path).map_err(|error| error.hint(format!("correct or unset {variable}")));
        Some((path.display().to_string(), text))
    }

    /// The identities of the variables and files that hold them, with an error for each part that is unusable.
    fn native(&self) -> &[Result<AgeIdentity>] {
        self.native.get_or_init(|| {
            let read = |path: PathBuf| (path.display().to_string(), tree::read_text(&path));
            let variable = self.env.var("SOPS_AGE_KEY").map(|text| ("SOPS_AGE_KEY".to_owned(), Ok(text.to_owned())));
            let named = self.named_file(AGE_KEY_FILE);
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
    fn on_demand(&self, recipient: &str) -> Arc<Found> {
        let mut known = self.on_demand.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(recipient.to_owned()).or_insert_with(|| Arc::new(self.look_up(recipient))).clone()
    }

    fn look_up(&self, recipient: &str) -> Found {
        let printed = self.command_output("SOPS_AGE_KEY_CMD", recipient);
        let mut found = printed.map(|text| identities("SOPS_AGE_KEY_CMD", text)).unwrap_or_default();
        if recipient.starts_with("ssh-") {
            let standard = ["id_ed25519", "id_rsa"]
                .map(|name| Some(self.env.path("HOME")?.join(".ssh").join(name)).filter(|path| path.exists()));
            let named = self.named_file(SSH_KEY_FILE).map(|(_, text)| text);
            let texts = named
                .into_iter()
                .chain(standard.iter().flatten().map(|path| tree::read_text(path)))
                .chain(self.command_output("SOPS_AGE_SSH_PRIVATE_KEY_CMD", recipient));
            found.extend(texts.map(|text| AgeIdentity::from_ssh(&text?)));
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

    /// Whether the recipient's key can be used without running a program.
    pub(crate) fn has_in_memory(&self, recipient: &RecipientId) -> bool {
        self.given.iter().any(|key| key.is_named(recipient)) || (self.has_users_keys && holds(self.native(), recipient))
    }

    /// Whether the recipient's private key is here. GnuPG is asked for no passphrase.
    pub(crate) fn has(&self, recipient: &RecipientId) -> bool {
        match recipient {
            _ if self.has_in_memory(recipient) => true,
            _ if !self.has_users_keys => false,
            RecipientId::Age(text) => holds(&self.on_demand(text), recipient),
            RecipientId::Pgp(text) => gnupg::open(&self.env).is_ok_and(|gnupg| gnupg.can_decrypt(text)),
        }
    }

    /// Whether the recipient's key may be in a file that gen cannot read, such as one with a passphrase.
    pub(crate) fn may_be_locked(&self, recipient: &RecipientId) -> bool {
        let RecipientId::Age(text) = recipient else { return false };
        self.has_users_keys && self.native().iter().chain(self.on_demand(text).iter()).any(Result::is_err)
    }

    /// Decrypts a data key that was wrapped for `recipient`. The error says why not.
    pub(crate) fn unwrap(&self, recipient: &RecipientId, armoured: &str) -> Result<SecretSlice<u8>> {
        let damaged = || Error::new("the key is here, but the file's copy of the data key is damaged");
        if let Some(key) = self.given.iter().find(|key| key.is_named(recipient)) {
            return key.decrypt(armoured).ok_or_else(damaged);
        }
        if !self.has_users_keys {
            return Err(Error::new("this is none of the given keys"));
        }
        let RecipientId::Age(text) = recipient else { return Ok(gnupg::open(&self.env)?.decrypt(armoured)?.into()) };
        let open =
            |found: &[Result<AgeIdentity>]| found.iter().flatten().find_map(|identity| identity.decrypt(armoured));
        if let Some(key) = open(self.native()).or_else(|| open(&self.on_demand(text))) {
            return Ok(key);
        }
        if self.has(recipient) {
            return Err(damaged());
        }
        let unusable =
            self.native().iter().chain(self.on_demand(text).iter()).find_map(|key| key.as_ref().err().cloned());
        Err(unusable.unwrap_or_else(|| Error::new("no identity here matches")))
    }

    /// A public key from the user's GnuPG keyring.
    pub(crate) fn export_pgp(&self, fingerprint: &str) -> Result<PgpKey> {
        match gnupg::open(&self.env)?.export(fingerprint)? {
            bytes if bytes.is_empty() => Err(Error::new("gpg does not have the key")),
            bytes => PgpKey::parse(&bytes),
        }
    }

    /// Adds an identity to the standard file, and returns once it is on the disk. Whatever the file held stays.
    pub(crate) fn save(&self, key_file_text: &SecretString) -> Result<PathBuf> {
        let path = self.key_file()?;
        append(&path, key_file_text.expose_secret()).map_err(|cause| Error::io("write", &path, &cause))?;
        Ok(path)
    }
}

fn holds_key(env: &Environment, variable: &str) -> bool {
    env.var(variable).is_some_and(private_key::may_be_in) && !env.path(variable).is_some_and(|path| path.exists())
}

fn holds(found: &[Result<AgeIdentity>], recipient: &RecipientId) -> bool {
    found.iter().flatten().any(|identity| identity.id() == *recipient)
}

fn identities(source: &str, text: Result<String>) -> Vec<Result<AgeIdentity>> {
    text.map_or_else(|error| vec![Err(error)], |text| AgeIdentity::parse_all(&text, &Span::file(source)).collect())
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
