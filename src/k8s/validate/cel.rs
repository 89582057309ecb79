//! The CEL rules of a CRD.

use std::sync::{Mutex, PoisonError};

use kube_cel::{CompiledSchema, ErrorKind};
use serde_json::{Value as Json, json};

use super::Compiled;
use super::structure::Validator;
use crate::base::diag::{Gap, Reach};
use crate::base::memo::Memo;
use crate::format::yaml::{self, Node};

pub(super) const RULES: &str = "x-kubernetes-validations";

#[derive(Default)]
pub(super) struct Rules {
    /// By the size of the schema and the text of its rules.
    compiled: Memo<Program>,
    /// An engine takes long to set up, and serves one thread at a time.
    idle_engines: Mutex<Vec<kube_cel::Validator>>,
}

/// A part of a schema with only its own rules, since the walk over the object reaches the others itself.
struct Program {
    schema: Json,
    compiled: CompiledSchema,
}

fn compile(schema: &Node) -> Program {
    let mut own = schema.clone();
    own.entries_mut().iter_mut().for_each(|entry| entry.value.for_each_mut(&mut |part| drop(part.remove(RULES))));
    let schema = yaml::to_json(&own);
    Program { compiled: kube_cel::compile_schema(&schema), schema }
}

impl Rules {
    fn with_engine<T>(&self, run: impl FnOnce(&kube_cel::Validator) -> T) -> T {
        let idle = || self.idle_engines.lock().unwrap_or_else(PoisonError::into_inner);
        let engine = idle().pop();
        let engine = engine.unwrap_or_default();
        let result = run(&engine);
        idle().push(engine);
        result
    }
}

impl Compiled {
    /// Whether an expression holds when `variable` is the string `value`. `None` if gen cannot evaluate it.
    pub(crate) fn holds(&self, expression: &str, variable: &str, value: &str) -> Option<bool> {
        // The engine knows only `self`, and a macro is CEL's one way to give a value another name.
        let rule = format!("[self].all({variable}, ({expression}\n))");
        let schema = || Ok(compile(&yaml::from_json(&json!({"type": "string", RULES: [{"rule": rule}]}))));
        let program = self.rules.compiled.get(&rule, schema).ok()?;
        match self.rules.with_engine(|engine| engine.validate_compiled(&program.compiled, &json!(value), None)) {
            Ok(()) => Some(true),
            Err(failures) => {
                failures.into_vec().iter().all(|it| matches!(it.kind, ErrorKind::ValidationFailure)).then_some(false)
            }
        }
    }
}

pub(super) fn check(node: &Node, schema: &Node, validator: &mut Validator<'_>) {
    if schema.get(RULES).is_none() {
        return;
    }
    let all = &validator.compiled.rules;
    let texts = schema.list_at(&[RULES]).iter().flat_map(|rule| [rule.text_at(&["rule"]), rule.text_at(&["message"])]);
    let key = format!("{} {}", schema.measure().0, texts.collect::<String>());
    let Ok(rules) = all.compiled.get(&key, || Ok(compile(schema))) else { return };
    let mut value = node.clone();
    value.for_each_mut(&mut |part| {
        if let yaml::Value::Map(entries) = &mut part.value {
            entries.retain(|entry| !entry.value.is_null());
        }
    });
    let value = kube_cel::apply_defaults(&rules.schema, &yaml::to_json(&value));
    let result = all.with_engine(|engine| engine.validate_compiled(&rules.compiled, &value, None));
    let Err(failures) = result else { return };
    for failure in failures.into_vec() {
        // The rule's fixed message, since a computed one may quote values.
        let rule = schema.list_at(&[RULES]).iter().find(|rule| rule.text_at(&["rule"]) == failure.rule);
        let message =
            rule.map(|rule| rule.text_at(&["message"])).filter(|message| !message.is_empty()).unwrap_or(&failure.rule);
        match failure.kind {
            ErrorKind::ValidationFailure => validator.fault(
                &node.span,
                "",
                &format!("breaks a rule of its CRD: {}", message.trim()),
                "change it so that the rule holds",
            ),
            _ => {
                let reason = format!("against a rule that gen cannot evaluate: {}", message.trim());
                let gap = Gap::new(validator.subject(""), reason).at(&node.span).reaching(Reach::Field);
                validator.verdict.gaps.push(gap.remedy("only the API server can tell"));
            }
        }
    }
}
