//! Values that a user sets, and that a chart neither reads nor names.

use serde_json::Value as Json;

use super::package::{Caches, Package};
use super::reads::{self, Reads};
use super::{Chart, Values};
use crate::base::diag::{Span, is_misspelling, nearest};
use crate::engine::template::Text;
use crate::format::yaml::{Node, Tag};

const GLOBAL: &str = "global";

#[derive(Clone)]
pub(crate) struct UnusedValue {
    /// Its keys, joined by dots.
    pub(crate) path: String,
    pub(crate) span: Span,
    /// A key beside it that the chart knows.
    pub(crate) near: Option<String>,
}

/// What a chart says of one mapping of values.
struct Level<'c> {
    path: Vec<&'c str>,
    defaults: Vec<&'c Json>,
    /// The chart whose values start here.
    package: Option<&'c Package>,
}

struct Search<'c> {
    chart: &'c Chart,
    caches: &'c Caches,
    /// This chart and all below it.
    packages: Vec<&'c Package>,
    /// The texts among the values, which `tpl` may run or a template may use as a key.
    texts: Vec<&'c str>,
    found: Vec<UnusedValue>,
}

pub(super) fn find(chart: &Chart, values: &Values, caches: &Caches) -> Vec<UnusedValue> {
    let mut packages = vec![&chart.package];
    let mut next = 0;
    while let Some(package) = packages.get(next) {
        packages.extend(&package.subcharts);
        next += 1;
    }
    let mut search = Search { chart, caches, packages, texts: reads::texts(&values.data), found: Vec::new() };
    let top = Level { path: Vec::new(), defaults: vec![&chart.package.defaults], package: Some(&chart.package) };
    values.given.iter().for_each(|given| search.visit(given, &top));
    search.found
}

impl<'c> Search<'c> {
    fn visit(&mut self, given: &'c Node, level: &Level<'c>) {
        for entry in given.entries().iter().filter(|entry| entry.key.tag != Tag::Unknown && !entry.value.is_null()) {
            let key = entry.key.text.as_str();
            let mut below = Level {
                path: [&level.path[..], &[key]].concat(),
                defaults: level.defaults.iter().filter_map(|defaults| defaults.get(key)).collect(),
                package: level
                    .package
                    .and_then(|own| own.named_subcharts().find(|(name, _)| *name == key))
                    .map(|(_, sub)| sub),
            };
            below.defaults.extend(below.package.map(|sub| &*sub.defaults));
            if key == GLOBAL && level.package.is_some() {
                below.defaults.extend(self.packages.iter().filter_map(|package| package.defaults.get(GLOBAL)));
            }
            // A default without keys of its own invites any.
            let is_open = |default: &&Json| default.as_object().is_none_or(|entries| entries.is_empty());
            if below.package.is_none() && !below.defaults.is_empty() && below.defaults.iter().all(is_open) {
                continue;
            }
            if !below.defaults.is_empty() || (key == GLOBAL && entry.value.is_map()) || self.is_known(&below.path) {
                self.visit(&entry.value, &below);
            } else if !(level.path.is_empty() && ["x-", ".", "_"].iter().any(|holder| key.starts_with(holder))) {
                let near = self.near(key, level).filter(|near| given.get(near).is_none());
                self.found.push(UnusedValue { path: below.path.join("."), span: entry.value.span.clone(), near });
            }
        }
    }

    fn reads(&self) -> Option<&'c Reads> {
        self.chart.reads.get_or_init(|| Reads::of(&self.chart.package, self.caches)).as_ref()
    }

    /// The places that stand for a path; `None` if one above it is read as a whole.
    fn places(&self, reads: &Reads, path: &[&str]) -> Option<Vec<usize>> {
        let mut places = vec![0];
        for (depth, key) in path.iter().enumerate() {
            if *key == GLOBAL && places.iter().any(|place| reads.tops.contains(place)) {
                places.extend(&reads.tops);
            }
            let mut below = Vec::new();
            for &position in &places {
                let place = &reads.places[position];
                let names_it =
                    |text: &[u8]| is_on_path(&text.split(|byte| *byte == b'.').collect::<Vec<_>>(), &path[depth..]);
                let is_worked_out = place.is_indexed && reads.literals.iter().any(|text| names_it(text));
                let is_in_text = || {
                    let mut paths = self.texts.iter().flat_map(|text| reads::mentioned(text.as_bytes()));
                    paths.any(|keys| is_on_path(&keys.iter().map(|key| &**key).collect::<Vec<_>>(), &path[depth..]))
                };
                if place.is_whole || is_worked_out || (reads.tops.contains(&position) && is_in_text()) {
                    return None;
                }
                below.extend(place.keys.get(&Text::from(*key)).into_iter().chain(&place.any));
            }
            places = below;
        }
        Some(places)
    }

    fn is_known(&self, path: &[&str]) -> bool {
        let as_property = format!("\"{}\":", path[path.len() - 1]);
        let is_in_schema = |package: &&Package| {
            package
                .schema
                .as_ref()
                .is_some_and(|schema| memchr::memmem::find(&schema.bytes, as_property.as_bytes()).is_some())
        };
        self.reads().and_then(|reads| self.places(reads, path)).is_none_or(|places| !places.is_empty())
            || self.packages.iter().any(is_in_schema)
    }

    fn near(&self, key: &str, level: &Level<'c>) -> Option<String> {
        let reads = self.reads()?;
        let read = self.places(reads, &level.path)?.into_iter().flat_map(|place| reads.places[place].keys.keys());
        let named =
            level.defaults.iter().filter_map(|defaults| defaults.as_object()).flat_map(|entries| entries.keys());
        let known: Vec<String> = read.map(Text::to_string).chain(named.cloned()).collect();
        let is_close = |known: &&str| {
            is_misspelling(key, known) || strsim::jaro_winkler(&key.to_lowercase(), &known.to_lowercase()) > 0.88
        };
        nearest(key, known.iter().map(String::as_str).filter(is_close)).map(str::to_owned)
    }
}

/// Whether one path starts with the other.
fn is_on_path(keys: &[&[u8]], path: &[&str]) -> bool {
    keys.iter().zip(path).all(|(key, own)| *key == own.as_bytes())
}
