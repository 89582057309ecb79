//! Base64, base32 and digests.

use aws_lc_rs::digest;
use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};

use super::{Call, Function, Outcome, Value, reads};

pub(super) static TABLE: &[Function] = &[
    reads("b64enc", 1..=1, |call| Ok(STANDARD.encode(paid(call)?).into())),
    reads("b64dec", 1..=1, |call| Ok(from_base64(paid(call)?).map_or_else(Value::from, Value::from))),
    reads("b32enc", 1..=1, |call| Ok(data_encoding::BASE32.encode(paid(call)?).into())),
    reads("b32dec", 1..=1, |call| Ok(from_base32(paid(call)?).map_or_else(Value::from, Value::from))),
    reads("sha1sum", 1..=1, |call| hash(call, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    reads("sha256sum", 1..=1, |call| hash(call, &digest::SHA256)),
    reads("sha512sum", 1..=1, |call| hash(call, &digest::SHA512)),
    reads("adler32sum", 1..=1, |call| Ok(adler2::adler32_slice(paid(call)?).to_string().into())),
];

fn paid<'c>(call: &mut Call<'c>) -> Outcome<&'c [u8]> {
    let text = call.text(0)?;
    call.spend(text.len()).map(|()| &**text)
}

fn hash(call: &mut Call<'_>, algorithm: &'static digest::Algorithm) -> Outcome<Value> {
    Ok(hex::encode(digest::digest(algorithm, paid(call)?)).into())
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// The error is Go's, since sprig gives it as the result.
pub(super) fn from_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    const LAX: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let joined = || text.iter().copied().filter(|byte| !is_break(byte)).collect::<Vec<_>>();
    LAX.decode(text).or_else(|_| LAX.decode(joined())).map_err(|_| {
        let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
        let end = text.iter().position(|byte| !is_digit(byte) && !is_break(byte)).unwrap_or(text.len());
        let open = text[..end].iter().filter(|byte| is_digit(byte)).count() % 4;
        let after = |at: usize| at + 1 + text[at + 1..].iter().take_while(|byte| is_break(byte)).count();
        let at = match text.get(end) {
            None => end - open,
            Some(b'=') if open == 3 => after(end),
            Some(b'=') if open == 2 => match text.get(after(end)) {
                None => text.len(),
                Some(b'=') => after(after(end)),
                Some(_) => after(end) - 1,
            },
            Some(_) => end,
        };
        format!("illegal base64 data at input byte {at}")
    })
}

fn from_base32(text: &[u8]) -> Result<Vec<u8>, String> {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !is_break(byte)).collect();
    let end = text.iter().position(|byte| !matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).unwrap_or(text.len());
    let (open, rest) = (end % 8, &text[end..]);
    let fault = match rest {
        [] => (open > 0).then(|| end - open),
        [b'=', ..] if open >= 2 && rest.len() <= 8 => match rest.iter().take(8 - open).position(|byte| *byte != b'=') {
            _ if rest.len() < 8 - open => Some(text.len()),
            Some(at) => Some(end + at - 1),
            None => matches!(open, 3 | 6).then_some(end),
        },
        _ => Some(end),
    };
    let mut lax = data_encoding::BASE32_NOPAD.specification();
    lax.check_trailing_bits = false;
    let decoded = lax.encoding().ok().filter(|_| fault.is_none()).and_then(|lax| lax.decode(&text[..end]).ok());
    decoded.ok_or_else(|| format!("illegal base32 data at input byte {}", fault.unwrap_or(0)))
}
