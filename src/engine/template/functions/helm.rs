//! The functions by which Helm lets a template reach other templates, the cluster and the user.

use super::{Fault, Function, MAP, Map, Value, moves};

pub(super) static TABLE: &[Function] = &[
    moves("include", 2..=2, |call| {
        let (name, data) = (call.text(0)?, call.any(1).clone().piped());
        Ok(call.run.include(name, data).map_err(Fault::settled)?.into())
    }),
    moves("tpl", 2..=2, |call| {
        let (text, data) = (call.text(0)?, call.any(1).clone().piped());
        Ok(call.run.tpl(text, data).map_err(Fault::settled)?.into())
    }),
    moves("required", 2..=2, |call| match (call.text(0)?, call.any(1)) {
        (message, value) if value.is_nil() || value.as_text().is_some_and(|text| text.is_empty()) => {
            Err(Fault::refusal(message.to_string()))
        }
        (_, value) => Ok(value.clone()),
    }),
    moves("fail", 1..=1, |call| Err(Fault::refusal(call.text(0)?.to_string()))),
    moves("lookup", 4..=4, |call| {
        (0..4).try_for_each(|position| call.text(position).map(drop))?;
        call.spend(MAP).map(|()| Value::Map(Map::empty()))
    }),
    moves("getHostByName", 1..=1, |call| call.text(0).map(|_| "".into())),
];
