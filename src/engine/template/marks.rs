//! Stand-ins for values that a template must not see, or that gen cannot know.
//!
//! A stand-in is a word of lower-case letters and digits, so it passes through quoting, indenting and YAML as it is,
//! and can be found in the output. A function that destroys one, such as a hash, gives a new stand-in for its result.
//! That one is named after the function and its arguments, so it is the same in two renders unless one of those
//! differs.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use memchr::memmem::Finder;
use sha2::{Digest, Sha256};

use super::{Text, Value};

const START: &str = "zq9x";
const LENGTH: usize = START.len() + 16;

/// What a stand-in is made from.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) struct Origin {
    /// Chance, or the clock.
    pub(crate) varies: bool,
    pub(crate) secret: bool,
    /// Ciphertext, which may change while its secret stays.
    pub(crate) encrypted: bool,
    /// A value of which not even the type is known, or whether it is empty.
    pub(crate) unknown: bool,
}

impl Origin {
    pub(crate) const NONE: Self = Self { varies: false, secret: false, encrypted: false, unknown: false };
    pub(crate) const VARIES: Self = Self { varies: true, ..Self::NONE };
    pub(crate) const SECRET: Self = Self { secret: true, ..Self::NONE };
    pub(crate) const ENCRYPTED: Self = Self { encrypted: true, ..Self::SECRET };
    pub(crate) const UNKNOWN: Self = Self { unknown: true, ..Self::NONE };

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            varies: self.varies || other.varies,
            secret: self.secret || other.secret,
            encrypted: self.encrypted || other.encrypted,
            unknown: self.unknown || other.unknown,
        }
    }

    /// Whether there is a true value, with which the template might act otherwise.
    pub(crate) fn hides_value(self) -> bool {
        self.secret || self.unknown
    }
}

#[derive(Clone)]
pub(crate) struct Mark {
    pub(crate) origin: Origin,
    /// How the user wrote the value, such as `${DOMAIN}`.
    pub(crate) written: Option<String>,
    /// For the result of `b64enc`, what `b64dec` gives back.
    pub(super) decoded: Option<Text>,
}

/// The stand-ins of one render. Text that only looks like one is none.
#[derive(Clone, Default)]
pub(crate) struct Marks(HashMap<Text, Mark>);

impl Marks {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The stand-in for a value. Equal identities give the same one.
    pub(crate) fn stand_in(&mut self, origin: Origin, identity: &[u8], written: Option<&str>) -> Text {
        self.add(identity, Mark { origin, written: written.map(str::to_owned), decoded: None })
    }

    pub(super) fn add(&mut self, identity: &[u8], mark: Mark) -> Text {
        let Origin { varies, secret, encrypted, unknown } = mark.origin;
        let digest =
            Sha256::new().chain_update([varies, secret, encrypted, unknown].map(u8::from)).chain_update(identity);
        let word = Text::from(format!("{START}{}", hex::encode(&digest.finalize()[..8])));
        self.0.insert(word.clone(), mark);
        word
    }

    /// The stand-ins in a text, each with its place.
    pub(crate) fn find<'m>(&'m self, text: &'m [u8]) -> impl Iterator<Item = (Range<usize>, &'m Mark)> {
        static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(START));
        let text = if self.is_empty() || text.len() < LENGTH { &[] } else { text };
        FINDER
            .find_iter(text)
            .filter_map(|start| Some((start..start + LENGTH, self.0.get(text.get(start..start + LENGTH)?)?)))
    }

    pub(crate) fn origin_of(&self, text: &[u8]) -> Origin {
        self.find(text).fold(Origin::NONE, |origin, (_, mark)| origin.and(mark.origin))
    }

    /// The mark of a value that is one stand-in and nothing else.
    pub(crate) fn whole(&self, value: &Value) -> Option<&Mark> {
        value.as_text().filter(|text| text.len() == LENGTH).and_then(|text| self.0.get(text))
    }
}
