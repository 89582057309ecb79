//! Which subcharts a release has, and how its values and the defaults of each chart come together.

use super::metadata::Dependency;
use super::package::Package;
use crate::base::diag::{Error, Result};
use crate::engine::template::{Map, Value, types};
use crate::k8s::apis::{Behaviour, Flux};

const GLOBAL: &str = "global";

/// A chart as one release has it.
pub(super) struct Installed<'p> {
    pub(super) package: &'p Package,
    /// Its alias, or else its name.
    pub(super) name: &'p str,
    pub(super) dependencies: Vec<Dependency<'p>>,
    pub(super) subcharts: Vec<Installed<'p>>,
    /// With those of its subcharts and what it imports from them, once that has been worked out.
    defaults: Option<Map>,
}

/// What a null means when two mappings are merged.
#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    /// Nothing yet, since more is to be merged.
    Kept,
    /// It removes its key. This is Helm 3.
    Remove,
    /// It removes a default, and else stays.
    RemoveDefaults,
    /// The same, and one among the defaults is dropped. This is Helm 4.2.
    RemoveDefaultsAndVanish,
}

/// The chart with the subcharts that `values` enable, and the values that its templates see.
pub(super) fn resolve<'p>(package: &'p Package, values: &Map, flux: &Flux) -> Result<(Installed<'p>, Map)> {
    let nulls = match (flux.has(Behaviour::Helm4), flux.has(Behaviour::NullDefaultsDropped)) {
        (false, _) => Nulls::Remove,
        (true, false) => Nulls::RemoveDefaults,
        (true, true) => Nulls::RemoveDefaultsAndVanish,
    };
    let mut chart = Installed::new(package, package.metadata.name());
    chart.select(values, "", nulls)?;
    chart.import()?;
    let values = chart.coalesce(copy(values), nulls)?;
    Ok((chart, values))
}

impl<'p> Installed<'p> {
    fn new(package: &'p Package, name: &'p str) -> Self {
        let subcharts = package.subcharts.iter().map(|sub| Self::new(sub, sub.metadata.name())).collect();
        Self { package, name, dependencies: package.metadata.dependencies().collect(), subcharts, defaults: None }
    }

    /// This chart and all below it, parents first.
    pub(super) fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.subcharts.iter().flat_map(Self::all)).collect()
    }

    /// Gives subcharts their aliases, and drops those that are switched off. `prefix` leads to this chart's values.
    fn select(&mut self, values: &Map, prefix: &str, nulls: Nulls) -> Result<()> {
        if self.dependencies.is_empty() {
            return Ok(());
        }
        self.subcharts = self.package.named_subcharts().map(|(name, sub)| Self::new(sub, name)).collect();
        let merged = self.coalesce(copy(values), nulls)?;
        let is_off = |dependency: &mut Dependency<'_>| !is_enabled(*dependency, &merged, prefix);
        let off: Vec<&str> = self.dependencies.extract_if(.., is_off).map(Dependency::key).collect();
        self.subcharts.retain(|sub| !off.contains(&sub.name));
        self.subcharts.iter_mut().try_for_each(|sub| sub.select(&merged, &format!("{prefix}{}.", sub.name), nulls))
    }

    /// Applies `import-values`, from the bottom up. It sees only defaults.
    fn import(&mut self) -> Result<()> {
        self.subcharts.iter_mut().try_for_each(Self::import)?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let (all, imported) = (self.coalesce(Map::empty(), Nulls::Kept)?, Map::empty());
        for dependency in &self.dependencies {
            for (child, parent) in dependency.imports() {
                let Some(Value::Map(found)) = at(&all, &format!("{}.{child}", dependency.key())) else { continue };
                let keys = parent.rsplit('.').filter(|_| parent != ".");
                let placed =
                    keys.fold(copy(&found), |inner, key| Map::new(&types::MAP, [(key.into(), Value::Map(inner))]));
                fill(&imported, &placed, Nulls::Kept);
            }
        }
        fill(&all, &imported, Nulls::Kept);
        self.defaults = Some(all);
        Ok(())
    }

    /// Fills `values` with the defaults of this chart and its subcharts.
    fn coalesce(&self, values: Map, nulls: Nulls) -> Result<Map> {
        let own = || Value::from_json(&self.package.defaults).as_map().cloned().unwrap_or_else(Map::empty);
        let vanish = |value: &Value| {
            value.as_map().filter(|_| nulls == Nulls::RemoveDefaultsAndVanish).into_iter().for_each(drop_nulls)
        };
        for (key, default) in self.defaults.as_ref().map_or_else(own, copy).snapshot() {
            let is_subchart = self.subcharts.iter().any(|sub| sub.name.as_bytes() == &*key);
            match (values.get(&*key), &default) {
                (Some(Value::Nil), _) if nulls != Nulls::Kept => drop(values.entries_mut().remove(&key)),
                // A null for a subchart must last until that one's own defaults come.
                (Some(Value::Map(given)), Value::Map(defaults)) if is_subchart => fill(&given, defaults, Nulls::Kept),
                (Some(Value::Map(given)), Value::Map(defaults)) => {
                    vanish(&default);
                    fill(&given, defaults, nulls);
                }
                (Some(_), _) => {}
                (None, Value::Nil) if nulls == Nulls::RemoveDefaultsAndVanish => {}
                (None, _) => {
                    vanish(&default);
                    values.set(key, default);
                }
            }
        }
        for sub in &self.subcharts {
            let own = match values.get(sub.name) {
                None => Map::empty(),
                Some(Value::Map(own)) => own,
                Some(_) => {
                    return Err(Error::new(format!("the values for the subchart `{}` are not a mapping", sub.name))
                        .hint("give it a mapping, or leave the key out"));
                }
            };
            inherit_globals(&own, &values);
            values.set(sub.name, Value::Map(sub.coalesce(own, nulls)?));
        }
        Ok(values)
    }
}

impl Package {
    /// Its subcharts, each under the key of its values. One that is listed twice comes twice.
    pub(super) fn named_subcharts(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fits = |listed: Dependency<'_>, sub: &Self| {
            sub.metadata.name() == listed.name() && listed.admits(sub.metadata.version())
        };
        let listed = self.metadata.dependencies();
        let others =
            self.subcharts.iter().filter(move |sub| !self.metadata.dependencies().any(|listed| fits(listed, sub)));
        others.map(|sub| (sub.metadata.name(), sub)).chain(
            listed.filter_map(move |listed| Some((listed.key(), self.subcharts.iter().find(|sub| fits(listed, sub))?))),
        )
    }
}

/// What decides whether a subchart is there: its conditions and tags that are set.
pub(super) fn switches(dependency: Dependency<'_>, values: &Map, prefix: &str) -> [Vec<Value>; 2] {
    let tags = values.get("tags");
    [
        dependency.conditions().filter_map(|path| at(values, &format!("{prefix}{path}"))).collect(),
        dependency.tags().filter_map(|tag| tags.as_ref()?.as_map()?.get(tag)).collect(),
    ]
}

fn is_enabled(dependency: Dependency<'_>, values: &Map, prefix: &str) -> bool {
    let flag = |value: Value| if let Value::Bool(flag) = value { Some(flag) } else { None };
    let [conditions, tags] = switches(dependency, values, prefix).map(|set| set.into_iter().filter_map(flag));
    conditions.take(1).next().or(tags.max()).unwrap_or(true)
}

fn at(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::Map(values.clone()), |value, key| value.as_map()?.get(key))
}

fn copy(map: &Map) -> Map {
    fn deep(value: &Value) -> Value {
        match value {
            Value::Map(map) => Value::Map(copy(map)),
            Value::List(list) => Value::list(list.iter().map(deep)),
            other => other.clone(),
        }
    }
    Map::new(&types::MAP, map.entries().iter().map(|(key, value)| (key.clone(), deep(value))))
}

fn drop_nulls(map: &Map) {
    map.entries_mut().retain(|_, value| !value.is_nil());
    map.entries().values().filter_map(Value::as_map).for_each(drop_nulls);
}

/// Adds to `given` what only `defaults` has.
fn fill(given: &Map, defaults: &Map, nulls: Nulls) {
    for (key, default) in defaults.snapshot() {
        match (given.get(&*key), default) {
            (None, default) => given.set(key, default),
            (Some(Value::Map(given)), Value::Map(defaults)) => fill(&given, &defaults, nulls),
            (Some(Value::Nil), default) if nulls == Nulls::Remove || (nulls != Nulls::Kept && !default.is_nil()) => {
                given.entries_mut().remove(&key);
            }
            _ => {}
        }
    }
}

/// The parent's `global` beats that of the subchart.
fn inherit_globals(own: &Map, parent: &Map) {
    let globals = |values: &Map| values.get(GLOBAL).map_or(Some(Map::empty()), |found| found.as_map().cloned());
    let Some((globals, inherited)) = globals(own).zip(globals(parent)) else { return };
    for (key, value) in inherited.snapshot() {
        match (value, globals.get(&*key)) {
            (Value::Map(inherited), old @ (None | Some(Value::Map(_)))) => {
                let merged = Map::new(&types::MAP, inherited.snapshot());
                old.iter().filter_map(Value::as_map).for_each(|old| fill(&merged, old, Nulls::Kept));
                globals.set(key, Value::Map(merged));
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            (value, _) => globals.set(key, value),
        }
    }
    own.set(GLOBAL, Value::Map(globals));
}
