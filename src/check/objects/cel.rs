//! The CEL rules of a CRD.

use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use kube_cel::{CompiledSchema, ErrorKind};
use serde_json::Value as Json;

use super::structure::{FaultKind, Validator};
use crate::yaml::{self, Node};

pub(super) const RULES: &str = "x-kubernetes-validations";

/// A part of a schema with only its own rules, since the walk over the object reaches the others itself.
struct Rules {
    schema: Json,
    compiled: CompiledSchema,
}

fn rules_of(schema: &Node) -> Arc<OnceLock<Rules>> {
    // By the text of the rules and the size of the schema that they are about.
    type Known = HashMap<(String, usize), Arc<OnceLock<Rules>>>;
    static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);
    let texts = schema.list_at(&[RULES]).iter().flat_map(|rule| [rule.text_at(&["rule"]), rule.text_at(&["message"])]);
    let key = (texts.collect(), schema.measure().0);
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned();
    known.unwrap_or_else(|| KNOWN.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone())
}

fn compile(schema: &Node) -> Rules {
    let mut own = schema.clone();
    own.entries_mut().iter_mut().for_each(|entry| entry.value.for_each_mut(&mut |part| drop(part.remove(RULES))));
    let schema = yaml::to_json(&own);
    Rules { compiled: kube_cel::compile_schema(&schema), schema }
}

pub(super) fn check(node: &Node, schema: &Node, validator: &mut Validator<'_>) {
    thread_local!(static ENGINE: kube_cel::Validator = kube_cel::Validator::new());
    if schema.get(RULES).is_none() {
        return;
    }
    let cell = rules_of(schema);
    let rules = cell.get_or_init(|| compile(schema));
    let mut value = node.clone();
    value.for_each_mut(&mut |part| {
        if let yaml::Value::Map(entries) = &mut part.value {
            entries.retain(|entry| !entry.value.is_null());
        }
    });
    let value = kube_cel::apply_defaults(&rules.schema, &yaml::to_json(&value));
    let Err(failures) = ENGINE.with(|engine| engine.validate_compiled(&rules.compiled, &value, None)) else { return };
    for failure in failures.into_vec() {
        // The rule's fixed message, since a computed one may quote values.
        let rule = schema.list_at(&[RULES]).iter().find(|rule| rule.text_at(&["rule"]) == failure.rule);
        let message =
            rule.map(|rule| rule.text_at(&["message"])).filter(|message| !message.is_empty()).unwrap_or(&failure.rule);
        match failure.kind {
            ErrorKind::ValidationFailure => validator.fault(
                node.span,
                "",
                &format!("breaks a rule of its CRD: {}", message.trim()),
                "change it so that the rule holds",
            ),
            _ => validator.report(
                FaultKind::NotChecked,
                node.span,
                "",
                &format!("against a rule that gen cannot evaluate: {}", message.trim()),
                "only the API server can tell",
            ),
        }
    }
}
