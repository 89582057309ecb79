//! The embedded templates. Every value in one is quoted for YAML, since that is the engine's only way of escaping.

use std::sync::LazyLock;

use handlebars::{Context, Handlebars, Helper, HelperResult, JsonRender, Output, RenderContext, handlebars_helper};
use serde_json::Value as Json;

use crate::base::diag::{Error, Result, Span};
use crate::engine::kustomize;
use crate::format::yaml::{self, Node};

macro_rules! embedded {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../../templates/", $name, ".yaml.hbs")))),+] };
}

/// A JSON string is a YAML string wherever it stands.
fn quote(text: &str) -> String {
    Json::from(text).to_string()
}

handlebars_helper!(join: |*parts| parts.iter().map(|part| part.render()).collect::<String>());

/// The one thing that is written bare.
fn number(
    helper: &Helper<'_>,
    _: &Handlebars<'_>,
    _: &Context,
    _: &mut RenderContext<'_, '_>,
    out: &mut dyn Output,
) -> HelperResult {
    let value = helper
        .param(0)
        .and_then(|value| value.value().as_u64())
        .ok_or(handlebars::RenderErrorReason::InvalidParamType("number"))?;
    Ok(out.write(&value.to_string())?)
}

/// An engine that knows these templates, each with its name.
pub(super) fn engine(templates: &[(&str, &str)]) -> Handlebars<'static> {
    let mut engine = Handlebars::new();
    engine.set_strict_mode(true);
    engine.register_escape_fn(quote);
    engine.register_helper("join", Box::new(join));
    engine.register_helper("number", Box::new(number));
    for (name, text) in templates {
        engine.register_template_string(name, text).expect("the embedded templates are valid");
    }
    engine
}

static ENGINE: LazyLock<Handlebars<'static>> = LazyLock::new(|| {
    engine(&embedded!(
        "kustomization",
        "namespaces",
        "peers",
        "flux/base",
        "flux/controller",
        "flux/source",
        "flux/sync"
    ))
});

/// Apart from the others, since most repositories never need them.
static WORKLOADS: LazyLock<Handlebars<'static>> = LazyLock::new(|| {
    engine(&embedded!(
        "workload/autoscaler",
        "workload/cluster",
        "workload/health",
        "workload/inside",
        "workload/machines",
        "workload/node",
        "workload/pool",
        "workload/storage-class"
    ))
});

/// A template's text, with its comments and layout.
pub(super) fn fill(engine: &Handlebars<'_>, name: &str, values: &Json) -> Result<String> {
    engine.render(name, values).map_err(|cause| Error::new(format!("cannot render the template {name}: {cause}")))
}

/// The documents of a template.
pub(super) fn objects(name: &str, values: &Json) -> Result<Vec<Node>> {
    let text = fill(if name.starts_with("workload/") { &WORKLOADS } else { &ENGINE }, name, values)?;
    Ok(yaml::parse(&text, &Span::default())?.into_iter().filter(|document| !document.is_null()).collect())
}

/// A template's documents, spelled as kustomize and flux would print them.
pub(super) fn render(name: &str, values: &Json) -> Result<String> {
    kustomize::print_all(objects(name, values)?)
}

pub(super) fn kustomization(resources: &[impl AsRef<str>]) -> Result<String> {
    render("kustomization", &serde_json::json!({"resources": resources.iter().map(AsRef::as_ref).collect::<Vec<_>>()}))
}
