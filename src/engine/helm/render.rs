//! One release, from its chart and its values to its objects.

use std::cmp::Reverse;

use super::builtins::{self, Cluster};
use super::coalesce::{self, Installed};
use super::objects::{self, Made, in_output};
use super::origins::Origins;
use super::schema::Schema;
use super::unused::{self, UnusedValue};
use super::{Caches, Chart, Values, manifests, metadata};
use crate::base::diag::{Error, Gap, Reach, Result, Span};
use crate::base::digest::sha256;
use crate::engine::kustomize::Attempt;
use crate::engine::stand_ins::{self, SecretValues};
use crate::engine::template::{self, Cause, Dialect, Fault, Map, Run, Templates, Text, Value};
use crate::format::yaml::Node;
use crate::k8s::apis::Behaviour;
use crate::k8s::object::{HelmRelease, ObjectKey};
use crate::k8s::schema;

const MAX_NAME: usize = 53;
/// What all templates of a release may print together. As objects it takes ten times as much.
const MAX_OUTPUT: usize = 32 << 20;
/// So many violations of a schema, or lines that included the failing one, are named.
const MAX_NOTES: usize = 5;

/// One release, with all that its render depends on.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) release: &'a Node,
    pub(crate) chart: &'a Chart,
    pub(crate) values: &'a Values,
    pub(crate) cluster: &'a Cluster<'a>,
    pub(crate) caches: &'a Caches,
}

pub(crate) struct Rendered {
    pub(crate) objects: Result<Objects>,
    /// The APIs that it asked for, and that the cluster does not have.
    pub(crate) missed_apis: Vec<Text>,
}

pub(crate) struct Objects {
    pub(crate) all: Vec<Node>,
    /// So many of the first come from `crds/`.
    pub(crate) crds: usize,
    /// Why the true values may give other objects.
    pub(crate) doubt: Option<Error>,
    /// What could not be checked of its values.
    pub(crate) gaps: Vec<Gap>,
    /// Those of its post-renderers.
    pub(crate) attempts: Vec<Attempt>,
}

/// A template, with the chart that it belongs to.
struct File {
    name: Text,
    base_path: Text,
    root: Map,
}

impl Job<'_> {
    pub(crate) fn render(&self) -> Rendered {
        let mut missed_apis = Vec::new();
        Rendered { objects: self.objects(&mut missed_apis), missed_apis }
    }

    pub(crate) fn unused_values(&self) -> Vec<UnusedValue> {
        unused::find(self.chart, self.values, self.caches)
    }

    fn objects(&self, missed_apis: &mut Vec<Text>) -> Result<Objects> {
        let Self { release, values, cluster, .. } = *self;
        self.require_kubernetes()?;
        let given = Value::from_json(&values.data).as_map().cloned().unwrap_or_else(Map::empty);
        let (chart, merged) = coalesce::resolve(&self.chart.package, &given, cluster.flux)
            .map_err(|error| self.unless_mendable(error, !values.marks.is_empty()))?;
        let mut gaps = Vec::new();
        if !release.is_true(&["spec", "install", "disableSchemaValidation"]) {
            self.check_schemas(&chart, &merged, &[], &mut gaps)?;
        }
        let has_guessed = self.has_unknown_switch(&chart, &merged, "");
        let (templates, files, roots) = self.load(&chart, &merged)?;
        let mut run = Run::new(Dialect::HELM, templates, values.marks.clone());
        (run.has_real_randomness, run.has_guessed) = (matches!(values.secrets, SecretValues::Real), has_guessed);
        let made = self.run(&mut run, &files);
        // A template may have made a map hold itself.
        roots.iter().for_each(|root| drop(std::mem::take(&mut *root.entries_mut())));
        *missed_apis = run.misses.iter().cloned().collect();
        let shown = |error: Error| error.reworded(|text| stand_ins::marked(text, &run.marks));
        let mut attempts = Vec::new();
        let mut others = objects::finish(made.map_err(shown)?, release, cluster.flux, &run.marks, &mut attempts)
            .map_err(|error| self.unless_mendable(shown(error), run.has_guessed))?;
        let origins = Origins::new(&values.given);
        for object in &mut others {
            if !run.marks.is_empty() {
                stand_ins::mark(object, &run.marks, values.secrets);
            }
            origins.place(object, &release.span);
        }
        stand_ins::number_twins(&mut others);
        let mut all = self.crds(&chart)?;
        let crds = all.len();
        all.extend(others);
        let guess = || Error::not_built(&release.span, "its chart takes a branch by a value that gen does not have");
        Ok(Objects { all, crds, doubt: values.lacking.clone().or(run.has_guessed.then(guess)), gaps, attempts })
    }

    /// A failure is a gap if the true values might not cause it.
    fn unless_mendable(&self, error: Error, depends_on_stand_in: bool) -> Error {
        match &self.values.lacking {
            Some(lacking) => lacking.clone().note("without them, the chart fails:").caused_by(&error),
            None if depends_on_stand_in => {
                Error::not_built(&self.release.span, "its chart fails on a stand-in for a secret or unknown value")
                    .caused_by(&error)
            }
            None => error,
        }
    }

    fn require_kubernetes(&self) -> Result<()> {
        let (wanted, own) = (self.chart.package.metadata.0.text_at(&["kubeVersion"]), self.cluster.version());
        // gen is told no more than the minor version.
        let admits =
            |minor: u64| [0, 99].iter().any(|patch| metadata::is_in_range(wanted, &format!("1.{minor}.{patch}")));
        let message = format!("the chart needs Kubernetes `{wanted}`");
        match self.cluster.kubernetes {
            _ if wanted.is_empty() || admits(own.minor) => Ok(()),
            Some(own) => {
                Err(Error::new(format!("{message}, but the cluster has {own}"))
                    .hint("use another version of the chart"))
            }
            None if !(schema::OLDEST..=schema::NEWEST).any(|minor| admits(minor.into())) => {
                let hint = "use another version of the chart; for an older cluster, set `kubernetes` in gen.yaml";
                Err(Error::new(format!(
                    "{message}, and no version from 1.{} to 1.{} fits",
                    schema::OLDEST,
                    schema::NEWEST
                ))
                .hint(hint))
            }
            None => Err(Error::not_built(&Span::default(), message)
                .hint("give the cluster's version as `kubernetes` in gen.yaml")),
        }
    }

    /// Whether a stand-in is among the values that switch subcharts.
    fn has_unknown_switch(&self, chart: &Installed<'_>, values: &Map, prefix: &str) -> bool {
        let mut switches =
            chart.package.metadata.dependencies().flat_map(|listed| coalesce::switches(listed, values, prefix));
        switches.any(|set| set.iter().any(|value| self.values.marks.whole(value).is_some()))
            || chart.subcharts.iter().any(|sub| self.has_unknown_switch(sub, values, &format!("{prefix}{}.", sub.name)))
    }

    /// `above` are the keys that lead to this chart's values.
    fn check_schemas(&self, chart: &Installed<'_>, values: &Map, above: &[String], gaps: &mut Vec<Gap>) -> Result<()> {
        if let Some(source) = &chart.package.schema {
            let data = template::to_json(&Value::Map(values.clone()));
            let mut doubt = None;
            let schema = match self.caches.schema(source)? {
                Schema::Invalid(error) if self.cluster.flux.has(Behaviour::StrictChartSchemas) => {
                    return Err(error.clone());
                }
                schema => schema,
            };
            let mut violations = schema.violations(&data).unwrap_or_else(|why| {
                doubt = Some(why);
                Vec::new()
            });
            let written =
                |path: &[String]| self.values.given.iter().rev().find_map(|given| dig(given, above.iter().chain(path)));
            violations.retain(|violation| {
                let value = violation.path.iter().fold(&data, |value, key| match key.parse::<usize>() {
                    Ok(position) if value.is_array() => &value[position],
                    _ => &value[key],
                });
                let is_stand_in =
                    !violation.is_about_keys && self.values.marks.origin_of(value.to_string().as_bytes()).hides_value();
                let is_final = written(&violation.path).is_some_and(|own| !own.is_map());
                let is_mendable = is_stand_in || (self.values.lacking.is_some() && !is_final);
                doubt = doubt.or(is_mendable.then_some("gen does not have all of them"));
                !is_mendable
            });
            let subject =
                format_args!("whether the values of the {} fit the chart's schema", ObjectKey::of(self.release));
            gaps.extend(
                doubt.map(|why| {
                    Gap::new(subject, format!("since {why}")).at(&self.release.span).reaching(Reach::Subject)
                }),
            );
            violations.sort_by(|a, b| a.path.cmp(&b.path));
            let mut said = violations.iter().take(MAX_NOTES).map(|violation| {
                let path = [above, &violation.path].concat().join(".");
                format!(
                    "{}: {}",
                    if path.is_empty() { "at the top".to_owned() } else { format!("`{path}`") },
                    violation.message
                )
            });
            if let Some(first) = said.next() {
                let place = written(&violations[0].path).map_or(&self.release.span, |own| &own.span);
                let error =
                    Error::at(place, format!("the values do not fit the schema of the chart {}: {first}", chart.name));
                let error = said.fold(error, Error::note).hint("correct the values");
                return Err(error.reworded(|text| stand_ins::marked(text, &self.values.marks)));
            }
        }
        for sub in &chart.subcharts {
            if let Some(Value::Map(own)) = values.get(sub.name) {
                self.check_schemas(sub, &own, &[above, &[sub.name.to_owned()]].concat(), gaps)?;
            }
        }
        Ok(())
    }

    fn release_value(&self) -> Value {
        let [(_, name), ..] = HelmRelease(self.release).identity();
        let name = match name.get(..40).filter(|_| name.len() > MAX_NAME) {
            Some(start) => format!("{start}-{}", &sha256(&name)[..12]),
            None => name,
        };
        Value::map([
            ("Name", name.into()),
            ("Namespace", HelmRelease(self.release).target_namespace().into()),
            ("Service", "Helm".into()),
            ("Revision", Value::Int(1)),
            ("IsInstall", true.into()),
            ("IsUpgrade", false.into()),
        ])
    }

    /// All templates, the files among them that are run in the order for that, and what each chart gives its own as `.`.
    fn load(&self, top: &Installed<'_>, values: &Map) -> Result<(Templates, Vec<File>, Vec<Map>)> {
        let shared = [("Release", self.release_value()), ("Capabilities", self.cluster.capabilities())];
        let (mut all, mut roots) = (Vec::new(), Vec::new());
        let mut pending = vec![(top, top.name.to_owned(), values.clone(), None::<Map>)];
        while let Some((chart, path, values, siblings)) = pending.pop() {
            let (root, subcharts) = (Map::empty(), Map::empty());
            shared.iter().for_each(|(key, value)| root.set(*key, value.clone()));
            root.set("Chart", chart.package.metadata.to_value(chart.name, &chart.dependencies, siblings.is_none()));
            root.set("Values", Value::Map(values.as_type(self.cluster.values_type())));
            root.set("Files", builtins::files(chart.package));
            root.set("Subcharts", Value::Map(subcharts.clone()));
            siblings.into_iter().for_each(|siblings| siblings.set(chart.name, Value::Map(root.clone())));
            for sub in &chart.subcharts {
                let own = values.get(sub.name).and_then(|own| own.as_map().cloned()).unwrap_or_else(Map::empty);
                pending.push((sub, format!("{path}/charts/{}", sub.name), own, Some(subcharts.clone())));
            }
            let base_path = Text::from(format!("{path}/templates"));
            for (name, source) in &chart.package.templates {
                all.push((
                    File { name: format!("{path}/{name}").into(), base_path: base_path.clone(), root: root.clone() },
                    source,
                ));
            }
            roots.extend([root, values]);
        }
        // So a parent's definitions replace those of its subcharts.
        all.sort_by_cached_key(|(file, _)| {
            Reverse((file.name.iter().filter(|byte| **byte == b'/').count(), file.name.clone()))
        });
        let mut templates = Templates::default();
        for (file, source) in &all {
            templates
                .add(&file.name, self.caches.template(source).map_err(|fault| failure(&fault.in_file(&file.name)))?);
        }
        let is_run =
            |file: &File| !file.name.rsplit(|byte| *byte == b'/').next().is_some_and(|name| name.starts_with(b"_"));
        Ok((templates, all.into_iter().map(|(file, _)| file).filter(is_run).collect(), roots))
    }

    fn run(&self, run: &mut Run, files: &[File]) -> Result<Vec<Made>> {
        let (mut printed, mut size) = (Vec::with_capacity(files.len()), 0);
        for File { name, base_path, root } in files {
            root.set("Template", Value::map([("Name", name.clone().into()), ("BasePath", base_path.clone().into())]));
            let text = run.file(name, Value::Map(root.clone())).map_err(|fault| match fault.cause() {
                Cause::Limit => failure(&fault.at_line(1).in_file(name)),
                _ => self.unless_mendable(failure(&fault), run.has_guessed || run.has_looked),
            })?;
            size += text.len();
            if size > MAX_OUTPUT {
                let message = format!("{name}: the chart's output is past the limit of {} MiB", MAX_OUTPUT >> 20);
                return Err(Error::new(message).hint("look for a loop that runs too often"));
            }
            printed.extend((!name.ends_with(b"NOTES.txt")).then_some((name, text)));
        }
        printed.sort();
        let mut made = Vec::new();
        for (name, bytes) in printed {
            if memchr::memmem::find(&bytes, "\u{fffd}".as_bytes()).is_some() {
                self.chart.package.require_utf8_templates()?;
            }
            let not_text = |_| in_output(name)(Error::new("it is not UTF-8").hint("pass binary data through `b64enc`"));
            for document in manifests::documents(str::from_utf8(&bytes).map_err(not_text)?) {
                let objects = manifests::read(document).map_err(|error| {
                    let depends = run.has_guessed || run.marks.origin_of(document.as_bytes()).unknown;
                    self.unless_mendable(in_output(name)(error), depends)
                })?;
                made.extend(objects.into_iter().map(|object| (name.clone(), object)));
            }
        }
        Ok(made)
    }

    /// Those in the `crds/` of each chart, unless the release skips them.
    fn crds(&self, top: &Installed<'_>) -> Result<Vec<Node>> {
        let release = self.release;
        let mut all = Vec::new();
        if release.text_at(&["spec", "install", "crds"]) != "Skip" || HelmRelease(release).crds_on_upgrade() != "Skip" {
            for chart in top.all() {
                all.extend(
                    chart.package.crds(self.caches)?.into_iter().map(|crd| objects::labelled(crd.clone(), release)),
                );
            }
        }
        all.iter_mut().for_each(|crd| crd.for_each_mut(&mut |node| node.span = release.span.clone()));
        Ok(all)
    }
}

fn dig<'n, 'k>(values: &'n Node, mut path: impl Iterator<Item = &'k String>) -> Option<&'n Node> {
    path.try_fold(values, |node, key| node.get(key).or_else(|| node.items().get(key.parse::<usize>().ok()?)))
}

fn failure(fault: &Fault) -> Error {
    let mut places = fault.trail().iter().map(|(file, line)| format!("{file}:{line}"));
    let mut lines = fault.message().trim().lines();
    let first = places.next().into_iter().chain(lines.next().map(str::to_owned)).collect::<Vec<_>>().join(": ");
    let error = lines.filter(|line| !line.trim().is_empty()).take(20).fold(Error::new(first), Error::note);
    let mut callers: Vec<String> = places.collect();
    callers.dedup();
    // The last is the file that was being rendered.
    callers.drain(..callers.len().saturating_sub(MAX_NOTES));
    let hint = if fault.cause() == Cause::Syntax { "correct the template" } else { "correct the values, or the chart" };
    callers.into_iter().fold(error, |error, place| error.note(format!("included from {place}"))).hint(hint)
}
