//! The schedules and time zones of CronJobs.

use crate::k8s::validate::forms::{Form, form, has_only};

pub(super) const SCHEDULE: Form = form(
    "is not a schedule",
    "write minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-6); a time zone belongs in `timeZone`",
    is_schedule,
);
/// Which zones exist depends on the server's own database, so only the spelling is judged.
pub(super) const TIME_ZONE: Form =
    form("is not the name of a time zone", "write it like `Europe/Paris` or `Etc/UTC`", |text| {
        let is_word = |word: &str| word.starts_with(char::is_uppercase);
        let is_part = |part: &str| {
            is_word(part) && part.rsplit('_').next().is_some_and(is_word) && part.len() <= 14 && has_only(part, "_-+")
        };
        let is_area = |(area, _): (&str, &str)| AREAS.split(' ').any(|known| known == area);
        text != "Local" && text.split('/').all(is_part) && text.split_once('/').is_none_or(is_area)
    });

const AREAS: &str = "Africa America Antarctica Arctic Asia Atlantic Australia Brazil Canada Chile Etc Europe Indian \
    Mexico Pacific US";
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Each field's least and greatest value, and the names of its values.
const FIELDS: [(usize, usize, &[&str]); 5] =
    [(0, 59, &[]), (0, 23, &[]), (1, 31, &[]), (1, 12, &MONTHS), (0, 6, &DAYS)];

fn is_schedule(text: &str) -> bool {
    if let Some(period) = text.strip_prefix("@every ") {
        let mut units = period.split(|c: char| c.is_ascii_digit() || ".+-".contains(c)).filter(|unit| !unit.is_empty());
        let is_unit = |unit| matches!(unit, "h" | "m" | "s" | "ms" | "us" | "µs" | "ns");
        return period == "0"
            || (period.ends_with(['h', 'm', 's']) && !period.starts_with(char::is_alphabetic) && units.all(is_unit));
    }
    if let Some(name) = text.strip_prefix('@') {
        return matches!(name, "yearly" | "annually" | "monthly" | "weekly" | "daily" | "midnight" | "hourly");
    }
    let is_field = |(field, limits): (&str, _)| field.split(',').all(|term| term.is_empty() || is_term(term, limits));
    text.split_whitespace().count() == FIELDS.len() && text.split_whitespace().zip(FIELDS).all(is_field)
}

/// Such as `5`, `mon-fri` or `*/10`.
fn is_term(term: &str, (least, most, names): (usize, usize, &[&str])) -> bool {
    let (range, step) = term.split_once('/').unwrap_or((term, "1"));
    let value = |text: &str| {
        let named = names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|position| position + least);
        named.or(text.parse().ok()).filter(|value| (least..=most).contains(value))
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    step.parse::<usize>().is_ok_and(|step| step > 0)
        && (matches!(first, "*" | "?") || value(first).zip(value(last)).is_some_and(|(first, last)| first <= last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_has_five_fields_in_range_or_a_name() {
        for good in ["*/5 0-23 1,15 JAN-mar sun", "0 0 ? * 6", "@daily", "@every 1h30m"] {
            assert!(is_schedule(good), "{good}");
        }
        for bad in ["60 * * * *", "* * * * 7", "*/0 * * * *", "5-1 * * * *", "TZ=UTC * * * * *", "@every 1d", "@often"]
        {
            assert!(!is_schedule(bad), "{bad}");
        }
    }
}
