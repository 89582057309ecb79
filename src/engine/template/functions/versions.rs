//! Semantic versions, and ranges of them.

use semver::{BuildMetadata, Prerelease};

use super::{Call, Function, ITEM, Object, Outcome, Text, Value, field, object, reads};
use crate::base::range::Range;
use crate::base::version;

const MAX_LENGTH: usize = 256;

pub(super) static TABLE: &[Function] = &[
    reads("semver", 1..=1, |call| {
        Ok(object(Version { parsed: parse(call, 0)?, original: call.text(0)?.clone(), is_pointer: true }))
    }),
    reads("semverCompare", 2..=2, |call| {
        let (text, version) = (call.text(0)?, parse(call, 1)?);
        call.spend(text.len() * if call.run.caches.ranges.contains_key(text) { 2 } else { 2 * ITEM })?;
        let range = call.run.caches.ranges.entry(text.clone()).or_insert_with(|| Range::parse(&text.to_str()));
        Ok(range.as_ref().ok_or_else(|| format!("`{text}` is not a range of versions"))?.admits(&version).into())
    }),
];

fn parse(call: &mut Call<'_>, position: usize) -> Outcome<semver::Version> {
    let text = call.text(position)?;
    call.spend(4 * ITEM + text.len())?;
    let parsed = (text.len() <= MAX_LENGTH).then(|| version::parse(&text.to_str())).flatten();
    parsed.ok_or_else(|| format!("`{text}` is not a version").into())
}

struct Version {
    parsed: semver::Version,
    original: Text,
    is_pointer: bool,
}

impl Version {
    fn next(&self, major: u64, minor: u64, patch: u64) -> Value {
        let parsed = semver::Version { major, minor, patch, pre: Prerelease::EMPTY, build: BuildMetadata::EMPTY };
        let original = format!("{}{parsed}", if self.original.starts_with(b"v") { "v" } else { "" }).into();
        object(Self { parsed, original, is_pointer: false })
    }

    fn compare(&self, name: &str, call: &Call<'_>) -> Option<Outcome<Value>> {
        let answer: fn(std::cmp::Ordering) -> Value = match name {
            "Compare" => |order| Value::Int(order as i64),
            "Equal" => |order| order.is_eq().into(),
            "LessThan" => |order| order.is_lt().into(),
            "LessThanEqual" => |order| order.is_le().into(),
            "GreaterThan" => |order| order.is_gt().into(),
            "GreaterThanEqual" => |order| order.is_ge().into(),
            _ => return None,
        };
        let other = call.any(0).as_object::<Self>().filter(|other| other.is_pointer && call.arguments.len() == 1);
        let order = other.map(|other| self.parsed.cmp_precedence(&other.parsed));
        Some(order.map(answer).ok_or_else(|| call.wrong_type(0, "a version")))
    }
}

impl Object for Version {
    fn type_name(&self) -> &'static str {
        if self.is_pointer { "*semver.Version" } else { "semver.Version" }
    }

    fn member(&self, name: &str, call: &mut Call<'_>) -> Option<Outcome<Value>> {
        let semver::Version { major, minor, patch, ref pre, ref build } = self.parsed;
        let value = match name {
            "Major" => Value::Int64(major as i64),
            "Minor" => Value::Int64(minor as i64),
            "Patch" => Value::Int64(patch as i64),
            "Prerelease" => pre.as_str().into(),
            "Metadata" => build.as_str().into(),
            "Original" => self.original.clone().into(),
            "String" => self.data(),
            "IncMajor" => self.next(major.wrapping_add(1), 0, 0),
            "IncMinor" => self.next(major, minor.wrapping_add(1), 0),
            "IncPatch" => self.next(major, minor, patch.wrapping_add(pre.is_empty().into())),
            _ => return self.compare(name, call),
        };
        Some(field(call, value))
    }

    fn text(&self) -> String {
        self.parsed.to_string()
    }

    fn data(&self) -> Value {
        self.text().into()
    }
}
