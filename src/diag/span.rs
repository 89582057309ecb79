//! A file and a line in eight bytes, cheap enough for every YAML node to carry one.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

/// Where something was written. The default is nowhere; line 0 means the file as a whole.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Span {
    file: u32,
    line: u32,
}

/// File names, numbered from 1. The table only grows, so a number never changes its meaning.
#[derive(Default)]
struct Names {
    by_number: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u32>,
}

fn names() -> MutexGuard<'static, Names> {
    static NAMES: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Span {
    /// The whole of the file that users know by this name.
    pub(crate) fn file(name: &str) -> Self {
        let mut names = names();
        if let Some(&file) = names.numbers.get(name) {
            return Self { file, line: 0 };
        }
        let name: Arc<str> = name.into();
        names.by_number.push(name.clone());
        let file = names.by_number.len() as u32;
        names.numbers.insert(name, file);
        Self { file, line: 0 }
    }

    /// The place so many lines further down.
    pub(crate) fn below(self, lines: usize) -> Self {
        Self { line: self.line.saturating_add(lines.try_into().unwrap_or(u32::MAX)), ..self }
    }

    pub(crate) fn above(self) -> Self {
        Self { line: self.line.saturating_sub(1), ..self }
    }

    pub(crate) fn name(self) -> Option<Arc<str>> {
        names().by_number.get(self.file.checked_sub(1)? as usize).cloned()
    }

    pub(crate) fn line(self) -> Option<u32> {
        (self.line > 0).then_some(self.line)
    }

    /// The span as one number, to carry it through serde.
    pub(crate) fn to_bits(self) -> u64 {
        u64::from(self.file) << 32 | u64::from(self.line)
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self { file: (bits >> 32) as u32, line: bits as u32 }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name(), self.line()) {
            (Some(name), Some(line)) => write!(out, "{name}:{line}"),
            (Some(name), None) => out.write_str(&name),
            (None, _) => out.write_str("(built in)"),
        }
    }
}
