//! Private keys in clear, in any file.

use super::{Check, Rule};
use crate::base::diag::{Error, Severity};
use crate::format::keys::private_key::{self, Form};
use crate::review::check::{FileContext, Findings};

pub(crate) const RULE: Rule = Rule {
    id: "private-key",
    severity: Severity::Error,
    page: include_str!("private_key.md"),
    checks: &[Check::File(check)],
};

fn check(file: &FileContext<'_>, found: &mut Findings<'_>) {
    if file.may_hold_secrets {
        report(file, |form| form != Form::Node, found);
    }
}

/// Reports the keys whose form passes a test.
pub(super) fn report(file: &FileContext<'_>, test: fn(Form) -> bool, found: &mut Findings<'_>) {
    let (mut line, mut counted) = (file.span().below(1), 0);
    for (offset, form) in private_key::find(file.text()).into_iter().filter(|(_, form)| test(*form)) {
        line = line.below(file.text()[std::mem::replace(&mut counted, offset)..offset].matches('\n').count());
        let error = Error::at(&line, format!("this is {} in clear", form.describe()));
        found.report(error.hint("remove or encrypt it, and replace the key, since it stays in git's history"));
    }
}
