//! A round of Kustomizations: kustomize for those whose source is known, and then what follows it.

use foldhash::HashMap;
use rayon::prelude::*;

use super::unit::{State, Unit, unknown_setting, variable_setting};
use super::walk::Walk;
use crate::base::diag::{Error, Gap, Reach, Result};
use crate::base::tree::{self, path};
use crate::engine::kustomize::Built;

use crate::engine::flux::{self, Output, Remark, Variables, decrypt};
use crate::format::yaml::Node;
use crate::k8s::object::{self, Gvk, ObjectKey, Reference, Source};

/// The fields of a Kustomization that decide what it builds.
const BUILD_FIELDS: [&str; 3] = ["path", "sourceRef", "components"];

impl Walk<'_, '_> {
    /// Runs kustomize for each Kustomization that waits and whose source is known by now.
    pub(super) fn build_ready(&mut self) {
        let is_waiting = |(position, unit): &(usize, &Unit)| {
            matches!(unit.state, State::NoSource) && !self.built.contains_key(position)
        };
        let waiting = self.graph.units.par_iter().enumerate().filter(is_waiting);
        let results: Vec<_> =
            waiting.filter_map(|(position, unit)| Some((position, self.build(unit).transpose()?))).collect();
        for (position, result) in results {
            match result {
                Ok(built) => drop(self.built.insert(position, built)),
                Err(error) => fail(&mut self.graph.units[position], error),
            }
        }
    }

    /// `None` while its source is not known.
    fn build(&self, unit: &Unit) -> Result<Option<Built>> {
        if let Some(field) = BUILD_FIELDS.iter().filter_map(|field| unit.spec(field)).find(|field| field.has_unknown())
        {
            return Err(unknown_setting(field, "this"));
        }
        let (source, dir) = (unit.source(), unit.path());
        let Some(found) = self.sources.find_with(&source, &dir, &self.graph, unit.decrypts())? else { return Ok(None) };
        self.sources.read_ahead(unit, &self.graph);
        let files = found.builder.tree();
        let excuse = |error: Error| {
            let is_unchecked = |lacking: &str| {
                let is_empty = |dir: &str| files.files(dir).is_ok_and(|all| all.is_empty());
                let takes_them =
                    self.sources.object(&source.key, &self.graph).is_none_or(|object| Source(object).has_submodules());
                let all = if takes_them { tree::submodules(self.analysis.tree()) } else { Vec::new() };
                all.iter().any(|submodule| path::is_within(lacking, &submodule.path) && is_empty(&submodule.path))
            };
            if error.lacking().is_some_and(is_unchecked) {
                let gap = Error::not_built(error.span(), "it needs a submodule that is not checked out");
                gap.caused_by(&error).hint("run `git submodule update --init`; that helps every command but `gen diff`, which reads no submodules")
            } else if flux::has_unknown_inputs(&unit.definition) {
                let gap = Error::not_built(
                    &unit.definition.span,
                    "the build fails without values that only the cluster or a key can give",
                );
                gap.quoting(error.to_string())
                    .hint("pass them with `--var`, or give them in gen.yaml:")
                    .setting(variable_setting(&unit.definition))
            } else {
                error
            }
        };
        let spec = unit.definition.get("spec");
        let mut built =
            flux::build_path(&found.builder, &dir, spec.map(|spec| (spec, &self.graph.flux))).map_err(excuse)?;
        let objects = &mut built.objects;
        objects
            .retain(|object| !(Gvk::of(object).group == "kustomize.config.k8s.io" && object.kind() == "Kustomization"));
        if let Some(keyring) = self.secrets.revealing_keyring().filter(|_| unit.decrypts()) {
            let opened = objects.iter_mut().map(|object| decrypt::open_object(object, keyring));
            opened.filter(|_| !self.secrets.keeps_ciphertext()).collect::<Result<()>>()?;
        }
        Ok(Some(built))
    }

    /// Does what follows kustomize, for the Kustomizations at `positions`.
    pub(super) fn finish_kustomizations(&mut self, positions: &[usize]) {
        let mut found: HashMap<ObjectKey, Option<&Node>> = HashMap::default();
        let given = &self.entry.variables.clone().into_iter().chain(self.analysis.options.variables.clone()).collect();
        let has_mutator = self.hindsight.has_mutator;
        let mut gather = |unit: &Unit| {
            let with_object = |source: Reference| {
                let object = *found.entry(source.key.clone()).or_insert_with(|| self.variable_source(&source.key));
                (source, object)
            };
            let sources: Vec<_> = unit.variable_sources().map(with_object).collect();
            let variables = Variables::gather(&unit.definition, &sources, given, self.secrets.in_variables());
            let variables = variables.map(|variables| variables.open_if(has_mutator));
            let absent = sources.into_iter().filter(|(_, object)| object.is_none());
            (
                variables,
                Output { remarks: absent.map(|(source, _)| Remark::Unknown { source }).collect(), ..Output::default() },
            )
        };
        let mut inputs: HashMap<usize, _> =
            positions.iter().map(|&position| (position, gather(&self.graph.units[position]))).collect();
        let units = self.graph.units.iter_mut().enumerate();
        let work: Vec<_> = units
            .filter_map(|(position, unit)| Some((unit, inputs.remove(&position)?, self.built.remove(&position)?)))
            .collect();
        work.into_par_iter().for_each(
            |(unit, (variables, mut output), Built { mut objects, left_out, attempts, skipped, links, start })| {
                unit.start = start;
                let result = flux::post_build(&unit.definition, &mut objects, variables.as_ref(), &mut output);
                if has_mutator && variables.is_none() {
                    objects.iter_mut().for_each(flux::mark_expressions);
                }
                (unit.ciphertexts, unit.remarks) = (output.ciphertexts, output.remarks);
                (unit.attempts, unit.substitutes) = (attempts, variables.is_some());
                unit.remarks.extend(skipped.into_iter().map(|span| Remark::Skipped { span }));
                unit.remarks.extend(links.into_iter().map(|span| Remark::Link { span }));
                unit.remote_resources = left_out.iter().map(|left_out| left_out.url.clone()).collect();
                let gaps: Vec<Gap> = left_out
                    .into_iter()
                    .filter_map(|left_out| left_out.reason.into_gap(&unit.key, Reach::Objects).ok())
                    .collect();
                match result {
                    Ok(()) => {
                        (unit.objects, unit.state) =
                            (objects, if gaps.is_empty() { State::Built } else { State::Partial(gaps) })
                    }
                    Err(error) => fail(unit, error),
                }
            },
        );
    }

    /// One that is itself still waiting is read as kustomize left it.
    fn variable_source(&self, key: &ObjectKey) -> Option<&Node> {
        self.graph.find(key).filter(|found| !object::has_unknown_data(found)).or_else(|| {
            let mut others = self
                .built
                .values()
                .flat_map(|built| &built.objects)
                .chain(&self.analysis.options.live_variables)
                .chain(&self.hindsight.chart_variables);
            others.find(|object| object.kind() == key.kind && ObjectKey::of(object) == *key)
        })
    }
}

fn fail(unit: &mut Unit, error: Error) {
    unit.state = State::left_out(error.or_at(&unit.kustomization().path_span()), &unit.key, Reach::Objects);
}
