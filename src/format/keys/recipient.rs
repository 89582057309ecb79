//! Who a file is encrypted to.

use std::fmt;

use super::{PgpKey, age};
use crate::base::diag::{Error, Result};
use crate::format::keys::private_key;

/// A recipient as gen.yaml and SOPS files name it, in one spelling.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum RecipientId {
    /// `age1...`, or an SSH public key without its comment.
    Age(String),
    /// Forty upper-case hex digits.
    Pgp(String),
}

impl RecipientId {
    /// The error never repeats the text, since people paste private keys by mistake.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let refuse = |problem: &str, hint: &str| Err(Error::new(format!("the recipient {problem}")).hint(hint));
        if private_key::may_be_in(text) {
            return refuse(
                "is a private key",
                "give its public half: `age-keygen -y FILE` prints that of an age key, and `ssh-keygen -y -f FILE` that of an SSH key",
            );
        }
        if text.starts_with("age1") || text.starts_with("ssh-") {
            let id = Self::age(text);
            return match age::recipient(id.as_str()) {
                Some(_) => Ok(id),
                None if text.starts_with("ssh-") => {
                    refuse("is not a usable SSH public key", "give a whole ssh-ed25519 or ssh-rsa line")
                }
                None if id.needs_plugin() => refuse(
                    "is mistyped, or needs an age plugin, which gen does not run",
                    "give an X25519 recipient, as `age-keygen -y FILE` prints it",
                ),
                None => refuse(
                    "is not a valid age recipient: a character is wrong or missing",
                    "copy it again from `age-keygen -y FILE`",
                ),
            };
        }
        match Self::pgp(text) {
            Self::Pgp(digits) if digits.len() == 40 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Self::Pgp(digits))
            }
            _ => refuse(
                "is neither an age recipient nor a PGP fingerprint",
                "give `age1...`, an ssh-ed25519 or ssh-rsa public key, or all 40 digits that `gpg --fingerprint` shows",
            ),
        }
    }

    /// Settles the spelling without judging it.
    pub(crate) fn age(text: &str) -> Self {
        Self::Age(
            text.split_whitespace()
                .take(if text.starts_with("ssh-") { 2 } else { usize::MAX })
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    pub(crate) fn pgp(text: &str) -> Self {
        Self::Pgp(text.strip_prefix("0x").unwrap_or(text).replace(' ', "").to_ascii_uppercase())
    }

    /// Whether both mean one key. sops also takes the end of a fingerprint, and `!` after it.
    pub(crate) fn names(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Pgp(a), Self::Pgp(b)) => {
                let (a, b) = (a.trim_end_matches('!'), b.trim_end_matches('!'));
                a.len().min(b.len()) >= 8 && (a.ends_with(b) || b.ends_with(a))
            }
            _ => self == other,
        }
    }

    /// Whether this has the form of an age plugin's recipient, `age1NAME1...`.
    pub(crate) fn needs_plugin(&self) -> bool {
        let rest = self.as_str().strip_prefix("age1");
        rest.is_some_and(|rest| rest.contains('1') && !rest.starts_with("pq1"))
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Age(text) | Self::Pgp(text) => text,
        }
    }
}

impl fmt::Display for RecipientId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

/// A public key to encrypt to.
#[derive(Clone)]
pub(crate) enum Recipient {
    Age(String),
    Pgp(Box<PgpKey>),
    /// A PGP key that is not at hand. A file's entry for it can stay, but no new one can be made.
    Absent(RecipientId),
}

impl Recipient {
    pub(crate) fn id(&self) -> RecipientId {
        match self {
            Self::Age(text) => RecipientId::Age(text.clone()),
            Self::Pgp(key) => key.id(),
            Self::Absent(id) => id.clone(),
        }
    }

    /// Encrypts a data key, as an armoured message.
    pub(crate) fn wrap(&self, data_key: &[u8]) -> Result<String> {
        match self {
            Self::Age(text) => age::encrypt(text, data_key),
            Self::Pgp(key) => key.encrypt(data_key),
            Self::Absent(id) => Err(Error::new(format!(
                "cannot encrypt to {id}, whose public key is neither in keys/ nor in your GnuPG keyring"
            ))
            .hint("get that key from its owner, and import it with `gpg --import FILE`")),
        }
    }
}
