//! The objects of a HelmRelease, as helm-controller would install them.

mod assign;
mod chart;
mod nondeterministic;
mod objects;
mod renderer;
#[cfg(test)]
mod tests;
mod values;

use serde_json::Value as Json;

pub(crate) use self::chart::{Chart, Draft};
pub(crate) use self::objects::{Objects, is_hook};
pub(crate) use self::renderer::{Call, Printed, Renderer};
pub(crate) use self::values::{Lookup, Values, text as values_text};
use crate::base::diag::{Error, Result};
use crate::base::digest::sha256;
use crate::base::version;
use crate::format::yaml::Node;
use crate::k8s::object::HelmRelease;
use crate::k8s::redact::derived;

const MAX_NAME: usize = 53;

/// One release, with all that its render depends on.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) release: &'a Node,
    pub(crate) chart: &'a Chart,
    pub(crate) values: &'a Values,
    /// Such as `1.34`.
    pub(crate) kubernetes: &'a str,
}

/// What is to be left out of a render.
#[derive(Clone, Copy, Default)]
pub(crate) struct Masking<'a> {
    /// What differs from one render to the next.
    pub(crate) nondeterministic: bool,
    /// Replaces each part that depends on a secret.
    pub(crate) secrets: Option<&'a (dyn Fn(&mut Node) + Sync)>,
}

impl Job<'_> {
    pub(crate) fn asks_for_apis(&self) -> bool {
        self.chart.asks_for_apis || self.values.clear.to_string().contains("APIVersions")
    }

    fn args(&self, apis: &[String]) -> Vec<String> {
        let spec = |path: &[&str]| self.release.text_at(&[&["spec"], path].concat());
        let creates_crds = !(spec(&["install", "crds"]) == "Skip" || spec(&["install", "skipCRDs"]) == "true");
        let switches = [
            ("--include-crds", creates_crds || HelmRelease(self.release).crds_on_upgrade().starts_with("Create")),
            ("--skip-tests", spec(&["test", "enable"]) != "true"),
            ("--no-hooks", spec(&["install", "disableHooks"]) == "true"),
            ("--skip-schema-validation", spec(&["install", "disableSchemaValidation"]) == "true"),
        ];
        let [(_, name), ..] = HelmRelease(self.release).identity();
        let name = match name.get(..40).filter(|_| name.len() > MAX_NAME) {
            Some(start) => format!("{start}-{}", &sha256(&name)[..12]),
            None => name,
        };
        let version = version::parse(self.kubernetes).map_or(self.kubernetes.to_owned(), |version| version.to_string());
        let mut args = vec![
            format!("--namespace={}", HelmRelease(self.release).target_namespace()),
            format!("--kube-version={version}"),
        ];
        args.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(switch, _)| switch.to_owned()));
        args.extend(apis.iter().filter(|_| self.asks_for_apis()).map(|api| format!("--api-versions={api}")));
        args.into_iter().chain(self.values.integers.iter().cloned()).chain(["--".to_owned(), name]).collect()
    }

    /// `apis` are those of the cluster, as `GROUP/VERSION` and `GROUP/VERSION/KIND`.
    pub(crate) fn render(&self, helm: &dyn Renderer, apis: &[String], masking: Masking<'_>) -> Result<Objects> {
        let (Self { release, chart, values, .. }, args) = (*self, &self.args(apis));
        let call = Call { chart, args, values: &values.clear, is_secret: values.has_secrets(), round: 0 };
        // A second render may break rules that the first one met.
        let lenient = &[&["--skip-schema-validation".to_owned()], &args[..]].concat();
        let decoy = &derived::decoy(&values.clear, &values.public, &values.written);
        let has_decoy = *decoy != values.clear;
        let outcome = |printed: Printed| {
            let read = printed.map_err(|said| {
                Error::new("helm cannot render its chart").quoting(said).hint("correct the values or the chart")
            });
            read.and_then(|text| objects::read(&text, release))
        };
        let mut objects = match outcome(helm.template(&call)?) {
            Err(error) if has_decoy => {
                return Err(without_secrets(&error, outcome(helm.template(&Call { values: decoy, ..call })?).err()));
            }
            objects => objects?,
        };
        let render_again =
            |call: Call<'_>| Ok::<_, Error>(outcome(helm.template(&call)?).ok().map(|objects| objects.all));
        if masking.nondeterministic {
            let later = Call {
                chart: &chart.with_shifted_clock(),
                values: &shift_clock(&values.clear),
                args: lenient,
                round: 1,
                ..call
            };
            let others = render_again(later)?
                .map_or_else(|| render_again(Call { round: 1, ..call }), |others| Ok(Some(others)))?;
            if let Some(others) = others.filter(|others| nondeterministic::are_alike(&objects.all, others)) {
                nondeterministic::mask_varying(&mut objects.all, others);
            }
        }
        if let Some(hide) = masking.secrets.filter(|_| has_decoy) {
            let others = render_again(Call { values: decoy, args: lenient, ..call })?
                .filter(|others| nondeterministic::are_alike(&objects.all, others));
            let others = others.ok_or_else(|| {
                Error::not_built(
                    &release.span,
                    "its secret values cannot be masked: with others in their place, the chart fails or has other objects",
                )
                .hint("move the values that are no secrets into the HelmRelease")
            })?;
            objects.all.iter_mut().zip(&others).for_each(|(object, other)| derived::conceal(object, other, hide));
        }
        Ok(objects)
    }
}

/// Values may hold templates too.
fn shift_clock(value: &Json) -> Json {
    match value {
        Json::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), shift_clock(value))).collect(),
        Json::Array(items) => items.iter().map(shift_clock).collect(),
        Json::String(text) => String::from_utf8_lossy(&chart::shift_clock(text.as_bytes())).into(),
        other => other.clone(),
    }
}

/// What is left of an error that is also in the one for the decoy.
fn without_secrets(error: &Error, for_decoy: Option<Error>) -> Error {
    match for_decoy {
        Some(for_decoy) => error.reworded(&for_decoy, derived::without_secrets),
        None => Error::new("its chart fails on a secret value, so the message is not shown")
            .hint("run `helm template` with the values to see it"),
    }
}
