//! URLs as Go reads and writes them. It keeps what the standard of browsers would change.

use std::io::Write;

use bstr::ByteSlice;

use super::{Call, Function, MAP, Outcome, Text, Value, reads};

/// The symbols that need no escape in each part of a URL, beside `-_.~`.
const HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const PATH: &[u8] = b"$&+,/:;=@";
const USER: &[u8] = b"$&+,;=";
const FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

pub(super) static TABLE: &[Function] = &[
    reads("urlParse", 1..=1, |call| {
        let text = call.text(0)?;
        call.spend(2 * MAP + 8 * text.len())?;
        parse(text).ok_or_else(|| format!("`{text}` is not a URL").into())
    }),
    reads("urlJoin", 1..=1, join),
];

fn is_plain(byte: u8, allowed: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || allowed.contains(&byte)
}

fn escape(out: &mut Vec<u8>, text: &[u8], allowed: &[u8]) {
    for &byte in text {
        if is_plain(byte, allowed) { out.push(byte) } else { drop(write!(out, "%{byte:02X}")) }
    }
}

pub(super) fn escape_query(out: &mut Vec<u8>, text: &[u8]) {
    for (position, word) in text.split(|byte| *byte == b' ').enumerate() {
        out.extend((position > 0).then_some(b'+'));
        escape(out, word, b"");
    }
}

fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let is_escape = |after: &[u8]| after.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    text.split(|byte| *byte == b'%').skip(1).all(is_escape).then(|| percent_encoding::percent_decode(text).collect())
}

fn cut<'t>(text: &'t [u8], separator: &str) -> (&'t [u8], &'t [u8]) {
    text.split_once_str(separator).unwrap_or((text, b""))
}

/// A name and perhaps a password, with the escapes that Go would write.
fn user(text: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    for (position, part) in text.splitn_str(2, ":").enumerate() {
        out.extend((position > 0).then_some(b':'));
        escape(&mut out, &unescape(part)?, USER);
    }
    text.iter().all(|&byte| is_plain(byte, b":!$&'()*+,;=%@")).then_some(out)
}

/// With its port, and without.
fn host(text: &[u8], scheme: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (name, port) = match text.strip_prefix(b"[") {
        Some(rest) => {
            let (address, port) = rest.rsplit_once_str("]")?;
            cut(address, "%25").0.to_str().ok()?.parse::<core::net::Ipv6Addr>().ok()?;
            (address, port)
        }
        None if text.contains(&b'[') => return None,
        // Other schemes may list several hosts.
        None if matches!(scheme, b"http" | b"https") => text.split_at(text.find_byte(b':').unwrap_or(text.len())),
        None => text.split_at(text.rfind_byte(b':').unwrap_or(text.len())),
    };
    let is_port =
        port.split_first().is_none_or(|(colon, digits)| *colon == b':' && digits.iter().all(u8::is_ascii_digit));
    let hides_ascii = |after: &[u8]| after.first().is_some_and(|digit| *digit < b'8') && !after.starts_with(b"25");
    let is_valid = is_port
        && text.iter().all(|&byte| !byte.is_ascii() || byte == b'%' || is_plain(byte, HOST))
        && !text.split(|byte| *byte == b'%').skip(1).any(hides_ascii);
    unescape(text).zip(unescape(name)).filter(|_| is_valid)
}

fn parse(text: &[u8]) -> Option<Value> {
    let (text, fragment) = cut(text, "#");
    let length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    let has_scheme = text.get(length) == Some(&b':') && text[0].is_ascii_alphabetic();
    let (scheme, rest) = if has_scheme { cut(text, ":") } else { (&b""[..], text) };
    let (scheme, (mut path, query)) = (scheme.to_ascii_lowercase(), cut(rest, "?"));
    if text.iter().any(u8::is_ascii_control) || (!has_scheme && cut(path, "/").0.contains(&b':')) {
        return None;
    }
    let (mut opaque, mut userinfo, mut hosts): (&[u8], _, _) = Default::default();
    if has_scheme && !path.starts_with(b"/") {
        opaque = std::mem::take(&mut path);
    } else if let Some(rest) = path.strip_prefix(b"//").filter(|rest| has_scheme || !rest.starts_with(b"/")) {
        let authority = cut(rest, "/").0;
        let (before, after) = authority.rsplit_once_str("@").unwrap_or((b"", authority));
        (userinfo, hosts, path) = (user(before)?, host(after, &scheme)?, &rest[authority.len()..]);
    }
    Some(Value::map([
        ("scheme", scheme.into()),
        ("host", hosts.0.into()),
        ("hostname", hosts.1.into()),
        ("path", unescape(path)?.into()),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?.into()),
        ("userinfo", userinfo.into()),
    ]))
}

fn join(call: &mut Call<'_>) -> Outcome<Value> {
    let map = call.map(0)?;
    let mut part = |key: &str| match map.and_then(|map| map.get(key)) {
        None => Ok(Text::default()),
        Some(Value::Text(text)) => call.spend(8 * text.len()).map(|()| text),
        Some(other) => Err(format!("`{key}` must be a string, but is {}", other.type_name()).into()),
    };
    let (scheme, host, path, query) = (part("scheme")?, part("host")?, part("path")?, part("query")?);
    let (opaque, fragment, userinfo) = (part("opaque")?, part("fragment")?, part("userinfo")?);
    let userinfo = user(&userinfo).ok_or("`userinfo` is not valid")?;
    let mut out = if scheme.is_empty() { Vec::new() } else { [&*scheme, b":"].concat() };
    out.extend_from_slice(&opaque);
    if opaque.is_empty() {
        if !(host.is_empty() && userinfo.is_empty() && (scheme.is_empty() || path.is_empty())) {
            out.extend(b"//".iter().chain(&userinfo).chain((!userinfo.is_empty()).then_some(&b'@')));
            escape(&mut out, &host, HOST);
        }
        if !(path.is_empty() || path.starts_with(b"/") || host.is_empty()) {
            out.push(b'/');
        } else if out.is_empty() && cut(&path, "/").0.contains(&b':') {
            out.extend(b"./");
        }
        escape(&mut out, &path, if *path == *b"*" { b"*" } else { PATH });
    }
    out.extend((!query.is_empty()).then_some(&b'?').into_iter().chain(&*query));
    out.extend((!fragment.is_empty()).then_some(b'#'));
    escape(&mut out, &fragment, FRAGMENT);
    Ok(out.into())
}
