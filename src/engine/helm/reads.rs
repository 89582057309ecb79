//! Which values a chart's templates may read, in any branch.
//!
//! It runs the templates on places instead of values. A place that goes where it cannot be followed, such as into `toYaml`,
//! counts as read with all that is below it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};
use regex::bytes::Regex;
use serde_json::Value as Json;

use super::package::{Caches, Package};
use crate::engine::template::Text;
use crate::engine::template::syntax::{Body, Command, Operand, Pipeline, Statement};

const MAX_STEPS: usize = 2_000_000;
const MAX_CALLS: usize = 25;
const MAX_SOURCES: usize = 200;

/// A tree of places in the values. The first is the top.
pub(super) struct Reads {
    pub(super) places: Vec<Place>,
    /// The places at which the values of a chart or a subchart start.
    pub(super) tops: Vec<usize>,
    /// The texts in templates. A key that is worked out at the top of the values is taken to be one of them.
    pub(super) literals: HashSet<Text>,
}

#[derive(Default)]
pub(super) struct Place {
    pub(super) keys: BTreeMap<Text, usize>,
    /// What stands for each key, where the template goes through them or works one out.
    pub(super) any: Option<usize>,
    pub(super) is_whole: bool,
    /// It is a top, and a template works out a key of it.
    pub(super) is_indexed: bool,
}

/// What a value may be. Each is possible.
type Sources = BTreeSet<Source>;

#[derive(Clone, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Source {
    /// The `.` of the chart whose values start at this place.
    Root(usize),
    Subcharts(usize),
    Place(usize),
    Text(Text),
    /// One that a template has made. The items of a list are under the empty key.
    Map(Rc<BTreeMap<Text, Sources>>),
    Other,
}

struct Tracer {
    reads: Reads,
    /// Each definition of a name, since which one wins depends on the subcharts that are on.
    templates: HashMap<Text, Vec<Arc<Body>>>,
    traced: HashSet<(*const Body, Sources, usize)>,
    /// The top of the values of the chart whose file is being traced.
    top: usize,
    steps: usize,
    calls: usize,
}

fn other() -> Sources {
    [Source::Other].into()
}

/// The paths after `.Values` in a text that `tpl` may run.
pub(super) fn mentioned(text: &[u8]) -> Vec<Vec<Text>> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\.Values\)*((?:\.\w+\)*)*)").expect("the pattern is valid"));
    if memchr::memmem::find(text, b"{{").is_none() {
        return Vec::new();
    }
    let keys =
        |path: &[u8]| path.split(|byte| b".)".contains(byte)).filter(|key| !key.is_empty()).map(Text::from).collect();
    PATH.captures_iter(text).map(|found| keys(&found[1])).collect()
}

pub(super) fn texts(values: &Json) -> Vec<&str> {
    match values {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter().flat_map(texts).collect(),
        Json::Object(entries) => {
            entries.iter().flat_map(|(key, value)| [key.as_str()].into_iter().chain(texts(value))).collect()
        }
        _ => Vec::new(),
    }
}

impl Reads {
    /// `None` if a template does not parse, or they are too much to follow.
    pub(super) fn of(package: &Package, caches: &Caches) -> Option<Self> {
        let reads = Self { places: vec![Place::default()], tops: Vec::new(), literals: HashSet::default() };
        let (templates, traced) = <_>::default();
        let mut tracer = Tracer { reads, templates, traced, top: 0, steps: 0, calls: 0 };
        let (mut pending, mut files, mut defined, mut mentions) =
            (vec![(package, 0)], Vec::new(), Vec::new(), Vec::new());
        while let Some((package, top)) = pending.pop() {
            tracer.reads.tops.push(top);
            for (name, source) in &package.templates {
                let parsed = caches.template(source).ok()?;
                files.extend((!name.contains("/_")).then(|| (parsed.body.clone(), top)));
                defined.push((parsed.body.clone(), top));
                for (name, body) in &parsed.defines {
                    tracer.templates.entry(name.clone()).or_default().push(body.clone());
                    defined.push((body.clone(), top));
                }
            }
            let others = package.files.iter().filter(|(name, _)| !name.ends_with(b".md") && !name.starts_with(b"ci/"));
            mentions.extend(
                others
                    .map(|(_, bytes)| &**bytes)
                    .chain(texts(&package.defaults).into_iter().map(str::as_bytes))
                    .flat_map(mentioned),
            );
            for listed in package.metadata.dependencies() {
                let imports = listed.imports().map(|(child, _)| format!("{}.{child}", listed.key()));
                let paths = listed.conditions().map(|path| path.trim().to_owned()).chain(imports);
                for path in paths.chain(listed.tags().map(|tag| format!("tags.{tag}"))) {
                    mentions.push(path.split('.').map(Text::from).collect());
                }
            }
            pending.extend(
                package
                    .named_subcharts()
                    .map(|(name, sub)| (sub, tracer.reads.key(top, &name.into())))
                    .collect::<Vec<_>>(),
            );
        }
        files.iter().for_each(|(body, top)| tracer.start(body, *top));
        // What no file includes by a plain name may be included by one that is worked out, or from the values.
        let reached: HashSet<*const Body> = tracer.traced.iter().map(|(body, ..)| *body).collect();
        for (body, top) in defined.iter().filter(|(body, _)| !reached.contains(&Arc::as_ptr(body))) {
            [*top, 0].into_iter().for_each(|top| tracer.start(body, top));
        }
        let mut reads = tracer.reads;
        mentions.extend(reads.literals.iter().flat_map(|text| mentioned(text)));
        for (top, path) in reads.tops.clone().into_iter().flat_map(|top| mentions.iter().map(move |path| (top, path))) {
            let place = path.iter().fold(top, |place, key| reads.key(place, key));
            reads.places[place].is_whole = true;
        }
        (tracer.steps <= MAX_STEPS).then_some(reads)
    }

    fn key(&mut self, place: usize, key: &Text) -> usize {
        let next = self.places.len();
        let found = *self.places[place].keys.entry(key.clone()).or_insert(next);
        self.places.extend((found == next).then(Place::default));
        found
    }

    fn any(&mut self, place: usize) -> usize {
        let next = self.places.len();
        let found = *self.places[place].any.get_or_insert(next);
        self.places.extend((found == next).then(Place::default));
        found
    }
}

impl Tracer {
    fn start(&mut self, body: &Arc<Body>, top: usize) {
        self.top = top;
        self.body(body, [Source::Root(top)].into());
    }

    fn body(&mut self, body: &Arc<Body>, dot: Sources) {
        if self.calls == MAX_CALLS {
            return self.pass_on(&dot);
        }
        if self.steps <= MAX_STEPS && self.traced.insert((Arc::as_ptr(body), dot.clone(), self.top)) {
            let mut variables = vec![Sources::new(); body.slots];
            variables[0] = dot.clone();
            self.calls += 1;
            stacker::maybe_grow(1 << 20, 8 << 20, || self.statements(&body.statements, &dot, &mut variables, false));
            self.calls -= 1;
        }
    }

    fn include(&mut self, names: Option<Vec<Text>>, argument: Sources) {
        let bodies: Vec<Arc<Body>> =
            names.iter().flatten().filter_map(|name| self.templates.get(name)).flatten().cloned().collect();
        if bodies.is_empty() {
            self.pass_on(&argument);
        }
        bodies.iter().for_each(|body| self.body(body, argument.clone()));
    }

    /// The value goes where it cannot be followed.
    fn pass_on(&mut self, sources: &Sources) {
        self.steps += sources.len();
        for source in sources {
            match source {
                Source::Place(place) => self.reads.places[*place].is_whole = true,
                Source::Map(entries) if self.steps <= MAX_STEPS => {
                    entries.values().for_each(|inner| self.pass_on(inner))
                }
                _ => {}
            }
        }
    }

    fn statements(&mut self, statements: &[Statement], dot: &Sources, variables: &mut [Sources], is_in_loop: bool) {
        for statement in statements {
            match statement {
                Statement::Action(pipeline) => {
                    let value = self.pipeline(pipeline, dot, variables);
                    // What a loop assigns may come round to lines that have been traced already.
                    if pipeline.slots.is_empty() || (is_in_loop && pipeline.is_assignment) {
                        self.pass_on(&value);
                    }
                }
                Statement::If(block) | Statement::With(block) | Statement::Range(block) => {
                    let value = self.pipeline(&block.pipeline, dot, variables);
                    let is_loop = matches!(statement, Statement::Range(_));
                    let inner = match statement {
                        Statement::If(_) => dot.clone(),
                        Statement::With(_) => value,
                        _ => self.items(&value, false),
                    };
                    for (&slot, value) in
                        block.pipeline.slots.iter().rev().zip([inner.clone(), other()]).filter(|_| is_loop)
                    {
                        variables[slot] = value;
                    }
                    self.statements(&block.then, &inner, variables, is_in_loop || is_loop);
                    self.statements(&block.otherwise, dot, variables, is_in_loop);
                }
                Statement::Template { name, argument, .. } => {
                    let argument =
                        argument.as_ref().map_or_else(other, |argument| self.pipeline(argument, dot, variables));
                    self.include(Some(vec![name.clone()]), argument);
                }
                Statement::Text(_) | Statement::Break | Statement::Continue => {}
            }
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Sources, variables: &mut [Sources]) -> Sources {
        let mut piped = None;
        for Command { head, arguments } in &pipeline.commands {
            let mut arguments: Vec<Sources> =
                arguments.iter().map(|operand| self.operand(operand, dot, variables)).collect();
            arguments.extend(piped);
            piped = Some(match head {
                Operand::Function(function) => self.function(function.name, &arguments),
                _ => {
                    arguments.iter().for_each(|argument| self.pass_on(argument));
                    self.operand(head, dot, variables)
                }
            });
        }
        let mut value = piped.unwrap_or_default();
        self.steps += 1 + value.len();
        if value.len() > MAX_SOURCES || self.steps > MAX_STEPS {
            self.pass_on(&value);
            value = other();
        }
        pipeline.slots.iter().for_each(|&slot| variables[slot].extend(value.iter().cloned()));
        value
    }

    fn operand(&mut self, operand: &Operand, dot: &Sources, variables: &mut [Sources]) -> Sources {
        match operand {
            Operand::Dot => dot.clone(),
            Operand::Variable(slot) => variables[*slot].clone(),
            Operand::Text(text) => {
                self.reads.literals.insert(text.clone());
                [Source::Text(text.clone())].into()
            }
            Operand::Pipeline(pipeline) => self.pipeline(pipeline, dot, variables),
            Operand::Members(base, keys) => {
                let base = self.operand(base, dot, variables);
                keys.iter().fold(base, |value, key| self.member(&value, key))
            }
            _ => other(),
        }
    }

    fn member(&mut self, sources: &Sources, key: &Text) -> Sources {
        let mut found = Sources::new();
        for source in sources {
            match (source, &**key) {
                (Source::Root(top), b"Values") => found.extend([Source::Place(*top)]),
                (Source::Root(top), b"Subcharts") => found.extend([Source::Subcharts(*top)]),
                (Source::Subcharts(top), _) => found.extend([Source::Root(self.reads.key(*top, key))]),
                (Source::Place(_), b"AsMap") => found.extend([source.clone()]),
                (Source::Map(entries), _) if entries.contains_key(key) => found.extend(entries[key].iter().cloned()),
                // The chart's `.` may have come by a way that was not followed.
                (_, b"Values") => found.extend([Source::Place(self.top)]),
                (Source::Place(place), _) => found.extend([Source::Place(self.reads.key(*place, key))]),
                _ => found.extend([Source::Other]),
            }
        }
        found
    }

    /// Any of its items. `is_one` says that the template picks one by a key that it works out.
    fn items(&mut self, sources: &Sources, is_one: bool) -> Sources {
        let mut found = Sources::new();
        for source in sources {
            match source {
                Source::Place(place) if is_one && self.reads.tops.contains(place) => {
                    self.reads.places[*place].is_indexed = true;
                    found.insert(Source::Other);
                }
                Source::Place(place) => drop(found.insert(Source::Place(self.reads.any(*place)))),
                Source::Subcharts(top) => drop(found.insert(Source::Root(self.reads.any(*top)))),
                Source::Map(entries) => found.extend(entries.values().flatten().cloned()),
                _ => drop(found.insert(Source::Other)),
            }
        }
        found
    }

    fn index(&mut self, sources: &Sources, keys: &[Sources]) -> Sources {
        keys.iter().fold(sources.clone(), |value, key| match literal(key) {
            Some(keys) => keys.iter().flat_map(|key| self.member(&value, key)).collect(),
            None => self.items(&value, true),
        })
    }

    fn function(&mut self, name: &str, arguments: &[Sources]) -> Sources {
        let all = || arguments.iter().flatten().cloned().collect::<Sources>();
        let map = |entries: BTreeMap<Text, Sources>| Sources::from([Source::Map(Rc::new(entries))]);
        match (name, arguments) {
            ("include", [name, argument]) => self.include(literal(name), argument.clone()),
            ("index" | "get", [value, keys @ ..]) => return self.index(value, keys),
            ("hasKey", [value, keys @ ..]) => drop(self.index(value, keys)),
            ("dig", [keys @ .., default, value]) => return &self.index(value, keys) | default,
            ("default" | "coalesce" | "ternary" | "and" | "or" | "deepCopy" | "mustDeepCopy", _) => return all(),
            ("required", [_, value]) | ("omit" | "unset", [value, ..]) => return value.clone(),
            ("not" | "empty" | "kindIs" | "kindOf" | "typeIs" | "typeIsLike" | "typeOf", _) => {}
            ("list" | "tuple", _) => return map([(Text::default(), all())].into()),
            ("first" | "last", [list]) => return self.items(list, false),
            ("dict", _) if arguments.chunks(2).all(|pair| literal(&pair[0]).is_some()) => {
                let entries = arguments
                    .chunks_exact(2)
                    .flat_map(|pair| literal(&pair[0]).into_iter().flatten().map(|key| (key, pair[1].clone())));
                return map(entries.collect());
            }
            ("set", [target, _, value]) => {
                self.pass_on(value);
                return target.clone();
            }
            _ => {
                arguments.iter().for_each(|argument| self.pass_on(argument));
                if name.to_lowercase().contains("merge") {
                    return &all() | &other();
                }
            }
        }
        other()
    }
}

/// The texts that it may be, if it can be nothing else.
fn literal(sources: &Sources) -> Option<Vec<Text>> {
    let texts = sources.iter().map(|source| if let Source::Text(text) = source { Some(text.clone()) } else { None });
    texts.collect::<Option<Vec<_>>>().filter(|texts| !texts.is_empty())
}
