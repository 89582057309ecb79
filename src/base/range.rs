//! Ranges of versions, as Helm and Flux read them. They differ from Cargo's and npm's, above all on prereleases.

use std::sync::LazyLock;

use regex::Regex;
use semver::{Prerelease, Version};

use crate::base::diag::{Error, Result};
use crate::base::version::parse as version;

/// Alternatives, each of which is a list of bounds that must all hold.
pub(crate) struct Range(Vec<Vec<Bound>>);

struct Bound {
    operator: String,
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
        static SPAN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(\S+)\s+-\s+(\S+)").expect("the pattern is valid"));
        static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([<>=~^])\s+").expect("the pattern is valid"));
        let text = GAP.replace_all(&SPAN.replace_all(text, ">=$1 <=$2"), "$1").replace(',', " ");
        let alternative = |text: &str| {
            text.split_whitespace().map(Bound::parse).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
        };
        text.split("||").map(alternative).collect::<Option<_>>().map(Self)
    }

    fn admits(&self, version: &Version) -> bool {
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
        // A tag cannot hold `+`, so Helm writes `_`.
        let mut known: Vec<(Version, &str)> =
            names.filter_map(|name| Some((version(&name.replace('_', "+"))?, name))).collect();
        known.sort();
        known.iter().rfind(|(version, _)| range.admits(version)).map(|(_, name)| *name).ok_or_else(|| {
            let hint = known.last().map_or("check the name".to_owned(), |(_, name)| format!("its highest is {name}"));
            Error::new(format!("it has no version that matches `{wanted}`")).hint(hint)
        })
    }
}

impl Bound {
    fn parse(text: &str) -> Option<Self> {
        let rest = text.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        let operator = match &text[..text.len() - rest.len()] {
            "" => "=",
            "=>" => ">=",
            "=<" => "<=",
            "~>" => "~",
            known @ ("=" | "!=" | "<" | "<=" | ">" | ">=" | "~" | "^") => known,
            _ => return None,
        };
        let rest = rest.strip_prefix('v').unwrap_or(rest).split('+').next()?;
        let (core, pre) = rest.split_once('-').unwrap_or((rest, ""));
        let numbers = core.split('.').take_while(|part| !matches!(*part, "x" | "X" | "*"));
        let parts: Vec<u64> =
            numbers.map(|part| part.parse().ok()).collect::<Option<_>>().filter(|parts: &Vec<u64>| parts.len() <= 3)?;
        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        let version = Version { pre: Prerelease::new(pre).ok()?, ..Version::new(part(0), part(1), part(2)) };
        Some(Self { operator: operator.to_owned(), version, given: parts.len() })
    }

    fn admits(&self, version: &Version) -> bool {
        let [own, other] = [&self.version, version].map(|version| [version.major, version.minor, version.patch]);
        let shares = |parts: usize| own[..parts] == other[..parts];
        let at_least = version.cmp_precedence(&self.version).is_ge();
        // An open part stands for any number.
        let order = if self.given < 3 {
            other[..self.given].cmp(&own[..self.given])
        } else {
            version.cmp_precedence(&self.version)
        };
        match self.operator.as_str() {
            "=" => order.is_eq() && at_least,
            "!=" => order.is_ne(),
            "<" => !at_least,
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => at_least,
            "~" => at_least && (shares(self.given.min(2)) || (self.given == 3 && own == [0; 3])),
            _ => at_least && shares(self.given.min(own.iter().position(|part| *part > 0).map_or(3, |first| first + 1))),
        }
    }
}
