//! A chart's `.helmignore`. It looks like a `.gitignore`, but has no `**`, and `!` means something else.

use std::sync::LazyLock;

use globset::{Glob, GlobBuilder, GlobSet};
use regex::Regex;

use crate::base::diag::{Error, Result, Span};
use crate::base::tree;

const MAX_LINES: usize = 5000;
/// Editors leave such files beside the templates.
const ALWAYS_IGNORED: &str = "templates/.?*";

pub(super) struct Ignore {
    /// One for each rule that can match.
    globs: GlobSet,
    rules: Vec<Rule>,
    /// How many lines start with `!`.
    negated: usize,
}

struct Rule {
    /// It ignores all that it does not match, and takes nothing back.
    is_negated: bool,
    only_folders: bool,
}

impl Ignore {
    pub(super) fn parse(bytes: &[u8], file: &Span) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        tree::require_lines_within(MAX_LINES, &text, file)?;
        let (mut globs, mut rules, mut negated) = (GlobSet::builder(), Vec::new(), 0);
        // Helm drops the byte-order mark of UTF-8, and decodes nothing else.
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).chain([ALWAYS_IGNORED]);
        for (index, line) in lines.enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            let refusal = |problem: &str| Error::at(&file.below(index + 1), problem);
            if line.contains("**") {
                return Err(refusal("Helm does not take `**` in .helmignore")
                    .hint("remove it; a pattern without `/` matches in every folder"));
            }
            // Helm tries each pattern on the name `abc`, and notices a fault only if the match gets that far.
            let before_fault = before_fault(line);
            let is_reached =
                |start: &str| start.is_empty() || glob(start).is_ok_and(|glob| glob.compile_matcher().is_match("abc"));
            if before_fault.is_some_and(is_reached) {
                return Err(refusal("this is not a valid pattern")
                    .hint(r"write a class as in `[abc]` or `[a-c]`, a plain `[` as `\[`, and a plain `\` as `\\`"));
            }
            let pattern = line.strip_prefix('!').unwrap_or(line);
            let name = pattern.strip_suffix('/').unwrap_or(pattern);
            let anywhere = if name.contains('/') || name.is_empty() { "" } else { "**/" };
            negated += usize::from(line.starts_with('!'));
            if before_fault.is_none()
                && let Ok(glob) = glob(&[anywhere, name.strip_prefix('/').unwrap_or(name)].concat())
            {
                globs.add(glob);
                rules.push(Rule { is_negated: line.starts_with('!'), only_folders: pattern.ends_with('/') });
            }
        }
        let globs =
            globs.build().map_err(|cause| Error::at(file, cause.to_string()).hint("make the patterns shorter"))?;
        Ok(Self { globs, rules, negated })
    }

    /// Whether a file of the chart is left out, itself or with a folder.
    pub(super) fn leaves_out(&self, file: &str) -> bool {
        self.ignores(file, false) || file.match_indices('/').any(|(end, _)| self.ignores(&file[..end], true))
    }

    fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let matching = self.globs.matches(path).into_iter().map(|index| &self.rules[index]);
        let matching: Vec<&Rule> = matching.filter(|rule| is_folder || !rule.only_folders).collect();
        matching.len() < self.negated || matching.iter().any(|rule| !rule.is_negated)
    }
}

/// In Go's patterns braces stand for themselves, and so does a `!` that starts a class.
fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    let (mut escaped, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        escaped.extend((matches!(c, '{' | '}') || (c == '!' && escaped.ends_with('['))).then_some('\\'));
        escaped.push(c);
        escaped.extend((c == '\\').then(|| chars.next()).flatten());
    }
    GlobBuilder::new(&escaped).literal_separator(true).backslash_escape(true).build()
}

/// For a pattern that is malformed in Go's syntax: its start, up to the last `*` before the fault.
fn before_fault(pattern: &str) -> Option<&str> {
    static WELL_FORMED: LazyLock<Regex> = LazyLock::new(|| {
        let range_end = r"(?:-(?:[^\\\]-]|\\.))?";
        let range = format!(r"(?:[^\\\]-]|\\.){range_end}");
        let class = format!(r"\[(?:\^{range}|(?:[^\\\]^-]|\\.){range_end})(?:{range})*\]");
        let text = format!(r"(?:[^*\[\\]|\\.|{class})*");
        Regex::new(&format!(r"^((?:{text}\*)*){text}")).expect("the pattern is valid")
    });
    let (well_formed, [start]) = pattern.contains(['[', '\\']).then(|| WELL_FORMED.captures(pattern))??.extract();
    (well_formed != pattern).then_some(start)
}
