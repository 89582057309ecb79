//! Scalars, and the rules by which Go's YAML libraries give a type to unquoted text.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use compact_str::CompactString;
use regex::Regex;

use crate::base::diag::{Error, Result};

/// Text, type and quoting are kept apart because kustomize changes each without the others.
#[derive(Clone)]
pub(crate) struct Scalar {
    pub(crate) text: CompactString,
    pub(crate) tag: Tag,
    pub(crate) style: Style,
    /// The tag was written out, as in `!!int "5"`, and so beats the quotes.
    pub(crate) tagged: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Tag {
    /// Decided by the text and the quoting at the time of reading.
    Open,
    Null,
    Bool,
    Int,
    Float,
    Time,
    Str,
    Binary,
    /// Only the cluster or a key could give the value. The text stands in for it.
    Unknown,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Style {
    Plain,
    Single,
    Double,
    Literal,
    Folded,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Dialect {
    /// yaml.v3, which reads manifests and SOPS files: `yes` is a string, and a date is a time.
    Modern,
    /// yaml.v2, which reads kustomization files: `yes` is a boolean, and a date stays text.
    Legacy,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Typed<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// In RFC 3339 form.
    Time(String),
    Str(Cow<'a, str>),
}

impl Tag {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Int => "an integer",
            Self::Float => "a number",
            Self::Time => "a timestamp",
            Self::Open | Self::Str | Self::Binary | Self::Unknown => "a string",
        }
    }
}

impl Typed<'_> {
    pub(super) fn tag(&self) -> Tag {
        match self {
            Self::Null => Tag::Null,
            Self::Bool(_) => Tag::Bool,
            Self::Int(_) => Tag::Int,
            Self::Float(_) => Tag::Float,
            Self::Time(_) => Tag::Time,
            Self::Str(_) => Tag::Str,
        }
    }
}

impl Scalar {
    pub(crate) fn new(text: &str, tag: Tag, style: Style) -> Self {
        Self { text: text.into(), tag, style, tagged: false }
    }

    /// A string, styled so that every YAML reader takes it for one.
    pub(crate) fn string(text: &str) -> Self {
        Self::new(text, Tag::Str, string_style(text))
    }

    /// Unquoted text, with the type that this gives it.
    pub(crate) fn plain(text: &str) -> Self {
        Self::new(text, resolve(text, Dialect::Modern).tag(), Style::Plain)
    }

    /// Whether YAML 1.1 would read this text, unquoted, as something other than a string.
    pub(crate) fn is_ambiguous(&self) -> bool {
        !self.text.is_empty() && resolve(&self.text, Dialect::Legacy).tag() != Tag::Str
    }

    /// The value. It is an error if the text does not fit the tag, as in `!!int many`.
    pub(crate) fn typed(&self, dialect: Dialect) -> Result<Typed<'_>> {
        let text = Typed::Str(Cow::Borrowed(&self.text));
        let bare = self.style == Style::Plain && !self.tagged;
        match self.tag {
            Tag::Binary => match self.binary_bytes() {
                Some(bytes) => Ok(Typed::Str(String::from_utf8_lossy(&bytes).into_owned().into())),
                None => {
                    Err(Error::new("a `!!binary` value is not valid base64").hint("encode it again, or drop the tag"))
                }
            },
            Tag::Str | Tag::Time if bare && dialect == Dialect::Legacy => Ok(resolve(&self.text, dialect)),
            Tag::Open if bare => Ok(resolve(&self.text, dialect)),
            Tag::Str | Tag::Open | Tag::Unknown => Ok(text),
            tag => match resolve(&self.text, Dialect::Modern) {
                value if value.tag() == tag => Ok(if bare || self.tagged { value } else { text }),
                Typed::Int(number) if tag == Tag::Float => Ok(Typed::Float(number as f64)),
                value => Err(Error::new(format!(
                    "this field holds {}, but is given {}",
                    tag.describe(),
                    value.tag().describe()
                ))
                .hint(match self.tagged {
                    true => "remove the `!!` tag, or give the field a value of that type",
                    false => "quote the field's original value to make it a string, or give it a value of its type",
                })),
            },
        }
    }

    /// Bytes that are not text, as `!!binary`.
    pub(crate) fn binary(bytes: &[u8]) -> Self {
        Self { tagged: true, ..Self::new(&BASE64_STANDARD.encode(bytes), Tag::Binary, Style::Plain) }
    }

    pub(crate) fn binary_bytes(&self) -> Option<Vec<u8>> {
        (self.tag == Tag::Binary).then(|| BASE64_STANDARD.decode(self.text.replace(['\n', '\r'], "")).ok())?
    }

    pub(super) fn same_data(&self, other: &Self) -> bool {
        (self.text == other.text && self.tag == other.tag && self.style == other.style)
            || matches!((self.typed(Dialect::Modern), other.typed(Dialect::Modern)), (Ok(a), Ok(b)) if a == b)
    }
}

impl From<Typed<'_>> for Scalar {
    fn from(value: Typed<'_>) -> Self {
        let plain = |text: &str| Self::new(text, value.tag(), Style::Plain);
        match &value {
            Typed::Null => plain("null"),
            Typed::Bool(flag) => plain(if *flag { "true" } else { "false" }),
            Typed::Int(number) => plain(&compact_str::format_compact!("{number}")),
            Typed::Float(number) => Self::plain(&format_float(*number)),
            Typed::Time(text) => plain(text),
            Typed::Str(text) => Self::string(text),
        }
    }
}

pub(super) fn string_style(text: &str) -> Style {
    if text.contains('\n') {
        Style::Literal
    } else if resolve(text, Dialect::Legacy).tag() != Tag::Str || timestamp(text).is_some() || is_base_60(text) {
        Style::Double
    } else {
        Style::Plain
    }
}

/// The value of unquoted text.
pub(super) fn resolve(text: &str, dialect: Dialect) -> Typed<'_> {
    let legacy = dialect == Dialect::Legacy;
    let value = match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Typed::Null),
        "true" | "True" | "TRUE" => Some(Typed::Bool(true)),
        "false" | "False" | "FALSE" => Some(Typed::Bool(false)),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if legacy => Some(Typed::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if legacy => Some(Typed::Bool(false)),
        _ if !matches!(text.as_bytes()[0], b'0'..=b'9' | b'+' | b'-' | b'.') => None,
        ".nan" | ".NaN" | ".NAN" => Some(Typed::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(Typed::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => Some(Typed::Float(f64::NEG_INFINITY)),
        _ => number(text).or_else(|| timestamp(text).filter(|_| !legacy).map(Typed::Time)),
    };
    value.unwrap_or(Typed::Str(Cow::Borrowed(text)))
}

fn number(text: &str) -> Option<Typed<'static>> {
    let digit_at = |position: usize| text.as_bytes().get(position).is_some_and(u8::is_ascii_digit);
    // Underscores may stand anywhere, except after a leading dot, where each must stand between digits.
    if text.starts_with('.') && !text.match_indices('_').all(|(at, _)| digit_at(at - 1) && digit_at(at + 1)) {
        return None;
    }
    let text: Cow<'_, str> = if text.contains('_') { text.replace('_', "").into() } else { text.into() };
    integer(&text).map(Typed::Int).or_else(|| {
        let decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        decimal.then(|| text.parse::<f64>().ok())?.filter(|number| number.is_finite()).map(Typed::Float)
    })
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let value = if text.starts_with('-') { -size } else { size };
    // Only a number without a sign may use all 64 bits.
    (unsigned.len() == text.len() || i64::try_from(value).is_ok()).then_some(value)
}

/// The RFC 3339 form of a date, or of a date and time.
fn timestamp(text: &str) -> Option<String> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d{1,9})\d*)?(Z|[-+](?:[01]\d|2[0-4]):(?:[0-5]\d|60))?";
        Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:{time})?$")).expect("the pattern is valid")
    });
    if text.as_bytes().get(4) != Some(&b'-') || !text.as_bytes()[..4].iter().all(u8::is_ascii_digit) {
        return None;
    }
    let parts = FORM.captures(text)?;
    let part = |group: usize| parts.get(group).map_or("", |part| part.as_str());
    let small = |group: usize| part(group).parse::<i8>().unwrap_or(0);
    if part(4).eq_ignore_ascii_case("t") == part(9).is_empty() {
        return None;
    }
    let time =
        jiff::civil::DateTime::new(part(1).parse().ok()?, small(2), small(3), small(5), small(6), small(7), 0).ok()?;
    let fraction = part(8).trim_end_matches('0');
    let zone = if matches!(part(9), "" | "+00:00" | "-00:00") { "Z" } else { part(9) };
    Some(format!("{time}{}{fraction}{zone}", if fraction.is_empty() { "" } else { "." }))
}

/// Such as `1:30`. Go reads it as a string, but quotes it for the sake of other readers.
fn is_base_60(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    whole
        .split_once(':')
        .is_some_and(|(first, rest)| digits(first) && rest.split(':').all(sixtieth) && digits(fraction))
}

/// The shortest form that reads back the same, with an exponent where Go's `%g` uses one.
fn format_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => ".nan".to_owned(),
        None => if number > 0.0 { ".inf" } else { "-.inf" }.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_follow_go() {
        for (text, value) in [("0755", 493), ("0o17", 15), ("0x1F", 31), ("0b11", 3), ("1_000", 1000), ("-0", 0)] {
            assert_eq!(resolve(text, Dialect::Modern), Typed::Int(value), "{text}");
        }
        assert_eq!(resolve("089", Dialect::Modern), Typed::Float(89.0));
    }

    #[test]
    fn strings_that_look_like_other_types_are_quoted() {
        for text in ["y", "on", "1:30", "089", "1e3", "1_000", "~", "2001-01-02", "", "0123"] {
            assert_eq!(string_style(text), Style::Double, "{text}");
        }
        for text in ["é", "=", "<<", "1e999", "a:b", "1.2.3", "2001-13-02", "1:60"] {
            assert_eq!(string_style(text), Style::Plain, "{text}");
        }
    }

    #[test]
    fn timestamps_lose_trailing_zeros_and_keep_their_offset() {
        assert_eq!(timestamp("2001-1-2").as_deref(), Some("2001-01-02T00:00:00Z"));
        assert_eq!(timestamp("2001-01-02t3:04:05.100+02:00").as_deref(), Some("2001-01-02T03:04:05.1+02:00"));
        assert_eq!(timestamp("2001-01-02T03:04:05"), None);
    }
}
