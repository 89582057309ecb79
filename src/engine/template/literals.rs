//! Numbers and quoted text as Go spells them.

/// Drops underscores, each of which must stand between digits, or between a base and a digit.
fn without_underscores(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase().into_bytes();
    let is_digit = |at: usize| match unsigned[..] {
        [b'0', b'x' | b'o' | b'b', ..] if at == 1 => true,
        [b'0', b'x', ..] => unsigned.get(at).is_some_and(u8::is_ascii_hexdigit),
        _ => unsigned.get(at).is_some_and(u8::is_ascii_digit),
    };
    let is_placed = |at: usize| unsigned[at] != b'_' || (at > 0 && is_digit(at - 1) && is_digit(at + 1));
    (0..unsigned.len()).all(is_placed).then(|| text.replace('_', "").to_ascii_lowercase())
}

/// In the base that its prefix names, where a leading 0 means 8.
pub(super) fn integer(text: &str) -> Option<i128> {
    let text = without_underscores(text)?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x', ..] => (16, &unsigned[2..]),
        [b'0', b'o', ..] => (8, &unsigned[2..]),
        [b'0', b'b', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Some(if text.starts_with('-') { -size } else { size })
}

/// `None` also for a number that is too large.
pub(super) fn float(text: &str) -> Option<f64> {
    let text = without_underscores(text)?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let size = match unsigned.strip_prefix("0x") {
        _ if text == "nan" || matches!(unsigned, "inf" | "infinity") => return text.parse().ok(),
        _ if unsigned.starts_with(['+', '-']) => return None,
        Some(hexadecimal) => {
            let (digits, exponent) = hexadecimal.split_once('p')?;
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let digits = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
            digits as f64 * 2f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32))
        }
        None => unsigned.parse().ok()?,
    };
    size.is_finite().then_some(if text.starts_with('-') { -size } else { size })
}

/// The bytes that the text between two quotes stands for.
pub(super) fn unquote(mut text: &str, mark: char) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        out.extend_from_slice(before.as_bytes());
        let letter = after.chars().next()?;
        let (digits, radix) = match letter {
            'x' => (1..3, 16),
            'u' => (1..5, 16),
            'U' => (1..9, 16),
            '0'..='7' => (0..3, 8),
            _ => {
                let named = "abtnvfr".find(letter).map(|at| 7 + at as u8);
                out.push(named.or((letter == mark || letter == '\\').then_some(letter as u8))?);
                text = &after[1..];
                continue;
            }
        };
        text = after.get(digits.end..)?;
        let code =
            u32::from_str_radix(&after[digits.clone()], radix).ok().filter(|_| !after[digits].starts_with('+'))?;
        match letter {
            'u' | 'U' => out.extend(char::from_u32(code)?.to_string().bytes()),
            _ => out.push(code.try_into().ok()?),
        }
    }
    out.extend_from_slice(text.as_bytes());
    Some(out)
}
