//! Ranges of versions, as Helm and Flux read them. They differ from Cargo's and npm's, above all on prereleases.

use semver::{BuildMetadata, Prerelease, Version};

use crate::base::diag::{Error, Result};
use crate::base::version::parse as version;

const MAX_LENGTH: usize = 512;
const MAX_ALTERNATIVES: usize = 32;

/// Alternatives, each of which is a list of bounds that must all hold.
pub(crate) struct Range(Vec<Vec<Bound>>);

struct Bound {
    operator: &'static str,
    /// The parts that are not given are 0.
    version: Version,
    /// How many of the three parts are given.
    given: usize,
}

/// Whether the text names one version, and so always means the same.
pub(crate) fn is_exact(text: &str) -> bool {
    Version::parse(text.trim_start_matches(['=', 'v'])).is_ok()
}

impl Range {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_short = text.len() <= MAX_LENGTH && text.split("||").count() <= MAX_ALTERNATIVES;
        is_short.then(|| text.split("||").map(bounds).collect::<Option<_>>().map(Self))?
    }

    pub(crate) fn admits(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            let takes_prereleases = bounds.iter().any(|bound| !bound.version.pre.is_empty());
            (version.pre.is_empty() || takes_prereleases) && bounds.iter().all(|bound| bound.admits(version))
        })
    }

    /// The one of `names` that is spelled as `wanted`, or else the highest in that range.
    pub(crate) fn pick<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<&'a str> {
        if let Some(same) =
            names.clone().find(|name| *name == wanted && (is_exact(wanted) || version(wanted).is_none()))
        {
            return Ok(same);
        }
        let invalid = || {
            Error::new(format!("`{}` is not a range of versions", wanted.escape_debug()))
                .hint("write it like `1.2.3`, `1.x` or `>=1.2 <2`")
        };
        let range = Self::parse(wanted).ok_or_else(invalid)?;
        // To Flux, a date or a commit's short ID is no version.
        let has_three_parts =
            |name: &&str| name.split(['-', '+', '_']).next().is_some_and(|core| core.split('.').count() == 3);
        // A tag cannot hold `+`, so Helm writes `_`.
        let mut known: Vec<(Version, &str)> =
            names.filter(has_three_parts).filter_map(|name| Some((version(&name.replace('_', "+"))?, name))).collect();
        known.sort();
        known.iter().rfind(|(version, _)| range.admits(version)).map(|(_, name)| *name).ok_or_else(|| {
            let hint = match known.last() {
                Some((_, name)) => format!("ask for a version that it has; its highest is {name}"),
                None => "it has no version like `1.2.3` at all; check the URL, or ask for a tag instead of a range"
                    .to_owned(),
            };
            Error::new(format!("it has no version that matches `{wanted}`")).hint(hint)
        })
    }
}

/// One alternative: bounds with spaces or a comma between them.
fn bounds(text: &str) -> Option<Vec<Bound>> {
    fn word(text: &str) -> (&str, &str) {
        let text = text.trim_ascii_start();
        text.split_at(text.find(|c: char| c.is_ascii_whitespace()).unwrap_or(text.len()))
    }
    let mut bounds = Vec::new();
    for mut rest in text.split(',').map(str::trim_ascii) {
        if let (low, after) = word(rest)
            && let ("-", after) = word(after)
        {
            let (high, after) = word(after);
            bounds.extend([Bound::parse(">=", low)?, Bound::parse("<=", high)?]);
            rest = after.trim_ascii_start();
        } else if rest.is_empty() {
            return None;
        }
        while !rest.is_empty() {
            let (operator, after) = rest.split_at(rest.find(|c| !"<>=!~^".contains(c))?);
            let (version, after) = word(after);
            bounds.push(Bound::parse(operator, version)?);
            rest = after.trim_ascii_start();
        }
    }
    Some(bounds)
}

impl Bound {
    fn parse(operator: &str, text: &str) -> Option<Self> {
        let operator = match operator {
            "" => "=",
            "=>" => ">=",
            "=<" => "<=",
            "~>" => "~",
            other => ["=", "!=", "<", "<=", ">", ">=", "~", "^"].into_iter().find(|known| *known == other)?,
        };
        let text = text.strip_prefix('v').unwrap_or(text);
        let (rest, build) = text.split_once('+').unwrap_or((text, "0"));
        let (core, pre) = rest.split_once('-').unwrap_or((rest, ""));
        let is_part = |part: &str| !part.is_empty() && part.bytes().all(|byte| b"0123456789xX*".contains(&byte));
        let is_valid = core.split('.').count() <= 3
            && core.split('.').all(is_part)
            && (core == rest || !pre.is_empty())
            && BuildMetadata::new(build).is_ok_and(|build| !build.is_empty());
        let numbers = core.split('.').take_while(|part| !matches!(*part, "x" | "X" | "*"));
        let parts: Vec<u64> = numbers.map(|part| part.parse().ok()).collect::<Option<_>>().filter(|_| is_valid)?;
        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        let version = Version { pre: Prerelease::new(pre).ok()?, ..Version::new(part(0), part(1), part(2)) };
        Some(Self { operator, version, given: parts.len() })
    }

    fn admits(&self, version: &Version) -> bool {
        let [own, other] = [&self.version, version].map(|version| [version.major, version.minor, version.patch]);
        let shares = |parts: usize| own[..parts] == other[..parts];
        let exact = version.cmp_precedence(&self.version);
        // An open part stands for any number. But after most operators, a lone `*` stands for 0.0.0.
        let order = if matches!(self.given, 1 | 2) { other[..self.given].cmp(&own[..self.given]) } else { exact };
        match (self.operator, self.given) {
            ("=", 3) => exact.is_eq(),
            ("=" | "~", given) => exact.is_ge() && (shares(given.min(2)) || (given == 3 && own == [0; 3])),
            ("!=", 2) => order.is_ne() || version.pre != self.version.pre,
            ("!=", _) => order.is_ne(),
            ("<", _) => exact.is_lt(),
            ("<=", 0) => shares(2),
            ("<=", _) => order.is_le(),
            (">", _) => order.is_gt(),
            (">=", _) => exact.is_ge(),
            (_, 0) => exact.is_ge() && shares(3),
            (_, given) => {
                exact.is_ge() && shares(given.min(own.iter().position(|part| *part > 0).map_or(3, |at| at + 1)))
            }
        }
    }
}
