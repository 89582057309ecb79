//! sprig's functions on times and durations. Local time is UTC, as it is in Flux's controllers.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

use super::math::clamped;
use super::random::varying;
use super::{Call, Fault, Function, ITEM, Object, Outcome, Value, field, layout, moves, object, reads};

const SECOND: i64 = 1_000_000_000;
const HOUR: i64 = 3600 * SECOND;
/// Go's zero time, the start of the year 1.
const ZERO: Timestamp = Timestamp::constant(-62_135_596_800, 0);

pub(super) static TABLE: &[Function] = &[
    moves("now", 0..=0, |call| varying(call, 0, |_| Ok(time(Timestamp::now().to_zoned_datetime(TimeZone::UTC))))),
    reads("date", 2..=2, |call| date(call, call.text(0)?, 1, b"")),
    reads("dateInZone date_in_zone", 3..=3, |call| date(call, call.text(0)?, 1, call.text(2)?)),
    reads("htmlDate", 1..=1, |call| date(call, b"2006-01-02", 0, b"")),
    reads("htmlDateInZone", 2..=2, |call| date(call, b"2006-01-02", 0, call.text(1)?)),
    reads("dateModify date_modify", 2..=2, |call| add(argument(call, 1)?, parse_duration(call, 0)?.unwrap_or(0))),
    reads("mustDateModify must_date_modify", 2..=2, |call| {
        add(argument(call, 1)?, parse_duration(call, 0)?.ok_or("the text is not a duration")?)
    }),
    reads("toDate", 2..=2, |call| Ok(time(parse(call)?.unwrap_or_else(|| ZERO.to_zoned_datetime(TimeZone::UTC))))),
    reads("mustToDate", 2..=2, |call| Ok(time(parse(call)?.ok_or("the text does not fit the layout")?))),
    reads("unixEpoch", 1..=1, |call| Ok(since_epoch(argument(call, 0)?, SECOND).to_string().into())),
    moves("ago", 1..=1, |call| {
        varying(call, 0, |call| {
            let elapsed = moment(call.any(0))?.map_or(0, elapsed);
            Ok(duration(elapsed.saturating_add(elapsed.signum() * SECOND / 2) / SECOND).into())
        })
    }),
    reads("duration", 1..=1, |call| {
        Ok(match call.any(0) {
            Value::Text(text) => duration(clamped(&text.to_str())),
            Value::Int64(seconds) => duration(*seconds),
            _ => duration(0),
        }
        .into())
    }),
    reads("durationRound", 1..=1, |call| match (call.any(0), call.any(0).as_object::<Time>()) {
        (_, Some(time)) => varying(call, 0, |_| Ok(rounded(elapsed(time.0.timestamp())))),
        (Value::Text(_), _) => Ok(rounded(parse_duration(call, 0)?.unwrap_or(0))),
        (Value::Int64(nanoseconds), _) => Ok(rounded(*nanoseconds)),
        _ => Ok(rounded(0)),
    }),
];

struct Time(ZonedDateTime);

fn time(moment: ZonedDateTime) -> Value {
    object(Time(moment))
}

fn out_of_range(_: jiff::Error) -> Fault {
    "gen knows no times beyond the year 9999".into()
}

fn argument<'c>(call: &Call<'c>, position: usize) -> Outcome<&'c ZonedDateTime> {
    call.any(position).as_object().map(|Time(moment)| moment).ok_or_else(|| call.wrong_type(position, "a time"))
}

/// `None` for what sprig takes for the present, which includes floats.
fn moment(value: &Value) -> Outcome<Option<Timestamp>> {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Timestamp::from_second(*seconds).map(Some).map_err(out_of_range),
        other => Ok(other.as_object().map(|Time(moment)| moment.timestamp())),
    }
}

fn since_epoch(moment: &ZonedDateTime, unit: i64) -> i64 {
    moment.timestamp().as_nanosecond().div_euclid(unit.into()) as i64
}

fn elapsed(moment: Timestamp) -> i64 {
    Timestamp::now().duration_since(moment).as_nanos().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn add(moment: &ZonedDateTime, nanoseconds: i64) -> Outcome<Value> {
    moment.checked_add(SignedDuration::from_nanos(nanoseconds)).map(time).map_err(out_of_range)
}

fn format(call: &mut Call<'_>, moment: &ZonedDateTime, form: &[u8]) -> Outcome<Value> {
    call.spend(form.len() * ITEM).map(|()| layout::format(moment, form).into())
}

fn date(call: &mut Call<'_>, form: &[u8], position: usize, zone: &[u8]) -> Outcome<Value> {
    let mut found = None;
    if let Ok(name) = str::from_utf8(zone)
        && !matches!(name, "" | "UTC" | "Local")
    {
        call.spend(1000)?;
        found = TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name));
    }
    let zone = found.unwrap_or(TimeZone::UTC);
    match moment(call.any(position))? {
        Some(moment) => format(call, &moment.to_zoned_datetime(zone), form),
        None => varying(call, 0, |call| format(call, &Timestamp::now().to_zoned_datetime(zone), form)),
    }
}

fn parse(call: &mut Call<'_>) -> Outcome<Option<ZonedDateTime>> {
    let (form, text) = (call.text(0)?, call.text(1)?);
    call.spend((4 + form.len()) * ITEM + text.len()).map(|()| layout::parse(form, text))
}

pub(super) fn from_toml(text: &str) -> Value {
    let forms = ["2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05", "2006-01-02", "15:04:05"];
    forms.iter().find_map(|form| layout::parse(form.as_bytes(), text.as_bytes())).map_or_else(|| text.into(), time)
}

/// Such as `-1h30.5m`, in nanoseconds.
fn parse_duration(call: &mut Call<'_>, position: usize) -> Outcome<Option<i64>> {
    let text = call.text(position)?.to_str();
    call.spend(4 * text.len())?;
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut read = || {
        let mut sum = (!rest.is_empty()).then_some(0i64)?;
        while !rest.is_empty() && (rest != "0" || rest.len() + 1 < text.len()) {
            let (number, after) = rest.split_at(rest.find(|c| !is_number(c))?);
            let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
            let unit = match unit {
                "ns" => 1,
                "us" | "µs" | "μs" => 1000,
                "ms" => 1_000_000,
                "s" => SECOND,
                "m" => 60 * SECOND,
                "h" => HOUR,
                _ => return None,
            };
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let digits = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<i64>().ok() };
            let fraction = &fraction[..fraction.len().min(18)];
            let part = digits(fraction)? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
            sum = sum.checked_add(digits(whole)?.checked_mul(unit)?)?.checked_add(part as i64)?;
            rest = (!matches!(number, "" | ".")).then_some(after)?;
        }
        Some(if text.starts_with('-') { -sum } else { sum })
    };
    Ok(read())
}

/// Seconds, as Go prints a duration.
fn duration(seconds: i64) -> String {
    let nanoseconds = seconds.wrapping_mul(SECOND);
    let (sign, size) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.unsigned_abs());
    let (whole, fraction) = (size / SECOND as u64, format!(".{:09}", size % SECOND as u64));
    let last = format!("{}{}s", whole % 60, fraction.trim_end_matches('0').trim_end_matches('.'));
    match whole {
        ..60 => format!("{sign}{last}"),
        60..3600 => format!("{sign}{}m{last}", whole / 60),
        _ => format!("{sign}{}h{}m{last}", whole / 3600, whole / 60 % 60),
    }
}

fn rounded(nanoseconds: i64) -> Value {
    let units = [
        (365 * 24 * HOUR, "y"),
        (30 * 24 * HOUR, "mo"),
        (24 * HOUR, "d"),
        (HOUR, "h"),
        (60 * SECOND, "m"),
        (SECOND, "s"),
    ];
    let size = nanoseconds.saturating_abs();
    units
        .iter()
        .find(|(unit, _)| size > *unit)
        .map_or("0s".into(), |(unit, name)| format!("{}{name}", size / unit).into())
}

impl Time {
    fn method(&self, name: &str, call: &mut Call<'_>) -> Outcome<Option<Value>> {
        let order = |call: &Call<'_>| argument(call, 0).map(|other| self.0.cmp(other));
        Ok(Some(match (name, call.arguments.len()) {
            ("Format", 1) => format(call, &self.0, call.text(0)?)?,
            ("Add", 1) => add(&self.0, call.int(0)?)?,
            ("AddDate", 3) => {
                // Go lets a day that the month lacks run over into the next one.
                let months = call.int(0)?.saturating_mul(12).saturating_add(call.int(1)?);
                let days = call.int(2)?.saturating_add(i64::from(self.0.day()) - 1);
                let moved = || self.0.first_of_month()?.checked_add(Span::new().try_months(months)?.try_days(days)?);
                time(moved().map_err(out_of_range)?)
            }
            ("Before", 1) => order(call)?.is_lt().into(),
            ("After", 1) => order(call)?.is_gt().into(),
            ("Equal", 1) => order(call)?.is_eq().into(),
            ("Compare", 1) => Value::Int(order(call)? as i64),
            _ => return Ok(None),
        }))
    }
}

impl Object for Time {
    fn type_name(&self) -> &'static str {
        "time.Time"
    }

    fn member(&self, name: &str, call: &mut Call<'_>) -> Option<Outcome<Value>> {
        let moment = &self.0;
        let value = match name {
            "Year" => Value::Int(moment.year().into()),
            "Month" => layout::format(moment, b"January").into(),
            "Weekday" => layout::format(moment, b"Monday").into(),
            "Day" => Value::Int(moment.day().into()),
            "YearDay" => Value::Int(moment.day_of_year().into()),
            "Hour" => Value::Int(moment.hour().into()),
            "Minute" => Value::Int(moment.minute().into()),
            "Second" => Value::Int(moment.second().into()),
            "Nanosecond" => Value::Int(moment.subsec_nanosecond().into()),
            "Unix" => Value::Int64(since_epoch(moment, SECOND)),
            "UnixMilli" => Value::Int64(since_epoch(moment, 1_000_000)),
            "UnixMicro" => Value::Int64(since_epoch(moment, 1000)),
            "UnixNano" => Value::Int64(since_epoch(moment, 1)),
            "UTC" | "Local" => time(moment.with_time_zone(TimeZone::UTC)),
            "IsZero" => (moment.timestamp() == ZERO).into(),
            "String" => self.text().into(),
            _ => return self.method(name, call).transpose(),
        };
        Some(field(call, value))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&layout::format(&self.0, b"2006-01-02 15:04:05.999999999 -0700 MST")).into_owned()
    }

    fn data(&self) -> Value {
        layout::format(&self.0, b"2006-01-02T15:04:05.999999999Z07:00").into()
    }
}
