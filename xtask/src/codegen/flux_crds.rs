//! Flux's CustomResourceDefinitions without their prose: a line for each, with its component, group, kind and JSON.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value as Json;

const EXTRA: &str = "--components-extra=image-reflector-controller,image-automation-controller,source-watcher";

pub(super) fn table(flux: &Path) -> Result<String> {
    let version = crate::stdout(Command::new(flux).arg("--version"))?;
    let manifests = crate::stdout(Command::new(flux).args(["install", "--export", EXTRA]))?;
    let mut table = format!(
        "# {}\n# From {}: the Flux project's work, under the Apache License 2.0.\n",
        super::GENERATED,
        version.trim()
    );
    for document in serde_yaml::Deserializer::from_str(&manifests) {
        let mut object = Json::deserialize(document)?;
        if object["kind"] != "CustomResourceDefinition" {
            continue;
        }
        let labels = object["metadata"]
            .as_object_mut()
            .and_then(|metadata| metadata.shift_remove("labels"))
            .context("a CRD has no labels")?;
        let component = labels["app.kubernetes.io/component"].as_str().context("a CRD names no component")?;
        drop_descriptions(&mut object);
        let [group, kind] =
            [&object["spec"]["group"], &object["spec"]["names"]["kind"]].map(|text| text.as_str().unwrap_or_default());
        table += &format!("{component}\t{group}\t{kind}\t{object}\n");
    }
    Ok(table)
}

/// A field that is itself called `description` holds a schema and not a string, and stays.
fn drop_descriptions(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|key, value| key != "description" || !value.is_string());
            fields.values_mut().for_each(drop_descriptions);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}
