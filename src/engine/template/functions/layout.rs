//! Go's layouts for times, which spell out how `Mon Jan 2 15:04:05 MST 2006` would look.

use jiff::ZonedDateTime;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

/// The parts of a layout, longest first, each with its name in `strftime`.
const PARTS: [(&str, &str); 33] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", ""),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("__2", "%_j"),
    ("_2", "%e"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00:00", ""),
    ("-070000", ""),
    ("-07:00", ""),
    ("-0700", ""),
    ("-07", ""),
    ("Z07:00:00", ""),
    ("Z070000", ""),
    ("Z07:00", ""),
    ("Z0700", ""),
    ("Z07", ""),
];

enum Piece<'l> {
    Byte(u8),
    Part(&'static str, &'static str),
    /// A point or a comma, and then zeros or nines.
    Fraction(&'l [u8]),
}

fn pieces(mut layout: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = layout {
            let length = 1 + layout[1..].iter().take_while(|byte| *byte == digit).count();
            if !layout.get(length).is_some_and(u8::is_ascii_digit) {
                return layout.split_off(..length).map(Piece::Fraction);
            }
        }
        let fits = |(part, _): &&(&str, &str)| match layout.strip_prefix(part.as_bytes()) {
            Some(after) if matches!(*part, "Jan" | "Mon") => !after.first().is_some_and(u8::is_ascii_lowercase),
            Some(after) => !(*part == "_2" && after.starts_with(b"006")),
            None => false,
        };
        match PARTS.iter().find(fits) {
            Some((part, name)) => layout.split_off(..part.len()).map(|_| Piece::Part(part, name)),
            None => layout.split_off_first().copied().map(Piece::Byte),
        }
    })
}

/// An offset in the shape of a part such as `-07:00`.
fn offset(moment: &ZonedDateTime, part: &str) -> String {
    let seconds = moment.offset().seconds();
    if seconds == 0 && part.starts_with('Z') {
        return "Z".to_owned();
    }
    let numbers = [seconds.abs() / 3600, seconds.abs() / 60 % 60, seconds.abs() % 60].map(|it| format!("{it:02}"));
    let shown = numbers[..part.replace(':', "").len() / 2].join(if part.contains(':') { ":" } else { "" });
    format!("{}{shown}", if seconds < 0 { '-' } else { '+' })
}

pub(super) fn format(moment: &ZonedDateTime, layout: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for piece in pieces(layout) {
        match piece {
            Piece::Byte(byte) => out.push(byte),
            Piece::Fraction(shape) => {
                let digits = format!("{:09}", moment.subsec_nanosecond());
                let digits = &digits[..(shape.len() - 1).min(9)];
                let digits = if shape[1] == b'9' { digits.trim_end_matches('0') } else { digits };
                out.extend((!digits.is_empty()).then_some(shape[0]).into_iter().chain(digits.bytes()));
            }
            Piece::Part("06", _) => out.extend(format!("{:02}", moment.year().max(0) % 100).bytes()),
            Piece::Part("MST", _) if moment.time_zone().iana_name().is_none() => {
                out.extend(offset(moment, "-0700").bytes())
            }
            Piece::Part(part, "") => out.extend(offset(moment, part).bytes()),
            Piece::Part(_, name) => out.extend(moment.strftime(name).to_string().bytes()),
        }
    }
    out
}

struct Reader<'t>(&'t [u8]);

impl Reader<'_> {
    fn eat(&mut self, text: &[u8]) -> bool {
        self.0.strip_prefix(text).map(|rest| self.0 = rest).is_some()
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).filter(|_| count >= least)?;
        Some(digits.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
    }

    /// The number, from 1, of the name that follows in any case.
    fn name(&mut self, names: &str, is_short: bool) -> Option<i32> {
        names.split(' ').map(|name| if is_short { &name[..3] } else { name }).zip(1..).find_map(|(name, number)| {
            self.0.get(..name.len()).filter(|found| found.eq_ignore_ascii_case(name.as_bytes()))?;
            self.0.split_off(..name.len()).map(|_| number)
        })
    }

    /// In nanoseconds, if one follows.
    fn fraction(&mut self, most: usize) -> Option<(i32, usize)> {
        let [b'.' | b',', b'0'..=b'9', ..] = self.0 else { return None };
        let count = self.0[1..].iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = &self.0.split_off(..=count)?[1..];
        Some((Reader(digits).number(1, 9)? * 10i32.pow(9 - count.min(9) as u32), count))
    }

    /// In seconds.
    fn offset(&mut self, part: &str) -> Option<i32> {
        if part.starts_with('Z') && self.eat(b"Z") {
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.eat(b"+").then_some(1)? };
        let mut seconds = 0;
        for (unit, most) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(part.replace(':', "").len() / 2) {
            (unit == 3600 || !part.contains(':') || self.eat(b":")).then_some(())?;
            seconds += unit * self.number(2, 2).filter(|number| *number <= most)?;
        }
        Some(sign * seconds)
    }
}

pub(super) fn parse(layout: &[u8], text: &[u8]) -> Option<ZonedDateTime> {
    const MONTHS: &str = "January February March April May June July August September October November December";
    let (mut reader, mut pieces) = (Reader(text), pieces(layout).peekable());
    let [mut year, mut hour, mut minute, mut second, mut nanosecond, mut offset] = [0; 6];
    let (mut month, mut day, mut day_of_year, mut is_afternoon) = (None, None, None, None);
    while let Some(piece) = pieces.next() {
        match piece {
            Piece::Byte(b' ') => {
                while pieces.next_if(|piece| matches!(piece, Piece::Byte(b' '))).is_some() {}
                (reader.0.is_empty() || reader.eat(b" ")).then_some(())?;
                while reader.eat(b" ") {}
            }
            Piece::Byte(byte) => reader.eat(&[byte]).then_some(())?,
            Piece::Fraction([_, b'9', ..]) => nanosecond = reader.fraction(usize::MAX).map_or(0, |found| found.0),
            Piece::Fraction(shape) => {
                nanosecond = reader.fraction(shape.len() - 1).filter(|it| it.1 == shape.len() - 1)?.0
            }
            Piece::Part(part, _) => match part {
                "2006" => year = reader.number(4, 4)?,
                "06" => year = reader.number(2, 2).map(|year| year + if year >= 69 { 1900 } else { 2000 })?,
                "January" | "Jan" => month = Some(reader.name(MONTHS, part == "Jan")?),
                "Monday" | "Mon" => {
                    _ = reader.name("Sunday Monday Tuesday Wednesday Thursday Friday Saturday", part == "Mon")?
                }
                "01" | "1" => month = Some(reader.number(part.len(), 2)?),
                "02" | "2" => day = Some(reader.number(part.len(), 2)?),
                "_2" => day = Some((reader.eat(b" "), reader.number(1, 2)?).1),
                "002" => day_of_year = Some(reader.number(3, 3)?),
                "__2" => day_of_year = Some((reader.eat(b"  ") || reader.eat(b" "), reader.number(1, 3)?).1),
                "15" => hour = reader.number(1, 2)?,
                "03" | "3" => hour = reader.number(part.len(), 2).filter(|hour| *hour <= 12)?,
                "04" | "4" => minute = reader.number(part.len(), 2)?,
                "05" | "5" => {
                    second = reader.number(part.len(), 2)?;
                    if !matches!(pieces.peek(), Some(Piece::Fraction(_))) {
                        nanosecond = reader.fraction(usize::MAX).map_or(0, |found| found.0);
                    }
                }
                "PM" | "pm" if reader.eat(part.as_bytes()) => is_afternoon = Some(true),
                "PM" | "pm" => {
                    is_afternoon = Some(reader.eat(if part == "PM" { b"AM" } else { b"am" }).then_some(false)?)
                }
                // Go knows no offset for the name of a zone that is not its own.
                "MST" => {
                    let length = reader.0.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
                    reader
                        .0
                        .split_off(..length)
                        .filter(|name| length == 3 || (matches!(length, 4 | 5) && name.ends_with(b"T")))?;
                }
                _ => offset = reader.offset(part)?,
            },
        }
    }
    hour = is_afternoon.filter(|_| hour <= 12).map_or(hour, |is_afternoon| hour % 12 + 12 * i32::from(is_afternoon));
    let mut date = Date::new(year as i16, month.unwrap_or(1) as i8, day.unwrap_or(1) as i8).ok()?;
    if let Some(number) = day_of_year {
        date = date.with().day_of_year(number as i16).build().ok()?;
        (month.is_none_or(|it| it == i32::from(date.month())) && day.is_none_or(|it| it == i32::from(date.day())))
            .then_some(())?;
    }
    let time = Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok().filter(|_| reader.0.is_empty())?;
    date.to_datetime(time).to_zoned_datetime(TimeZone::fixed(Offset::from_seconds(offset).ok()?)).ok()
}
