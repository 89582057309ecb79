//! Tells a credential from a setting, by the name that it stands under and by its look.

use std::sync::LazyLock;

use regex::Regex;

use super::is_placeholder;
use crate::format::yaml::{Entry, Node, Tag};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Certainty {
    Likely,
    Certain,
}

const PASSWORDS: &str = "password passwd pass pwd passphrase pw";
const CREDENTIALS: &str = "password passwd pass pwd passphrase pw token secret key apikey credential credentials auth \
    pin otp salt dsn webhook signature license cookie seed mnemonic private hash";
/// The words before `key` with which it is the credential itself, and not the name of an entry.
const KEY_KINDS: &str = "api secret access private encryption signing license master auth app account";

/// The words of a name by the kind of value that they call for, and the pattern of such a value.
const SETTINGS: [(&str, &str); 7] = [
    (
        "retries attempts port timeout interval ttl size count limit max min replicas workers threads connections \
         concurrency db database days hours minutes seconds ms expiry expires age delay period length uid gid puid pgid \
         version rate batch pool lifetime duration",
        r"v?[0-9]{1,5}(\.[0-9]+)*[a-zA-Z]{0,3}",
    ),
    (
        "host hostname server address addr endpoint domain url uri broker brokers servers hosts issuer registry proxy ip",
        r"(([a-z][a-z0-9+]*://)?[a-zA-Z0-9]([a-zA-Z0-9.-]{0,100})(:[0-9]{1,5})?/?,?)+",
    ),
    (
        "url uri repo repository issuer endpoint",
        r"(https?|oci|ssh)://(git@)?[a-zA-Z0-9.-]+(:[0-9]{1,5})?(/\.?[a-z][a-z._-]{0,30}[0-9]?){1,5}/?",
    ),
    ("path file dir directory folder home location mount", r"(\.{0,2}/[a-zA-Z._-][a-zA-Z0-9._-]{0,23})+/?"),
    ("id", r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    (
        "level mode type env environment region zone tz timezone locale lang language name namespace database db dbname \
         bucket driver provider protocol scheme format sslmode enabled enable debug ssl tls project cluster schema engine",
        r"[a-zA-Z]{1,16}([-_/.][a-zA-Z]{1,16}){0,4}(-[0-9]{1,2}[a-z]?)?",
    ),
    ("email mail from", r"[a-zA-Z][a-zA-Z._-]*@[a-z0-9.-]+"),
];

/// The words of a name such as `adminPassword` or `DB_HOST`, in lower case.
fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").expect("the pattern is valid"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether both a name and its value say that this is no credential.
pub(crate) fn is_setting(name: &str, value: &str) -> bool {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        SETTINGS
            .iter()
            .map(|(_, value)| Regex::new(&format!("(?-u)^(?:{value})$")).expect("the pattern is valid"))
            .collect()
    });
    let (words, value) = (words(name), value.trim());
    // `PASSWORD_FILE` is a path, but `DB_PASSWORD` no number, and Vault's `SECRET_ID` is a credential.
    let deciding = match words.iter().rposition(|word| lists(CREDENTIALS, word) || word.ends_with("password")) {
        Some(at) => &words[at + 1..],
        None => &words[..],
    };
    let is_named =
        |names: &str| deciding.iter().any(|word| lists(names, word) && (word != "id" || deciding.len() == words.len()));
    let is_host_with_token = || value.split(['.', '/', ':', ',']).any(looks_random);
    SETTINGS.iter().zip(&*PATTERNS).any(|((names, _), pattern)| {
        is_named(names) && pattern.is_match(value) && (*names == "id" || !is_host_with_token())
    })
}

/// Long, and with letters, digits and cases in turn as no word has them.
fn looks_random(value: &str) -> bool {
    let class = |c: char| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let turns = |part: &str| part.chars().zip(part.chars().skip(1)).filter(|(a, b)| class(*a) != class(*b)).count();
    let parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    let turns: usize = parts.map(turns).sum();
    value.len() >= 12
        && !value.contains(char::is_whitespace)
        && turns >= 6
        && turns * 10 >= value.len().min(40) * 3
        && value.contains(|c: char| c.is_ascii_digit())
}

/// A value that names where the credential is.
fn is_reference(value: &str) -> bool {
    let is_name = value.chars().all(|c| c.is_ascii_alphabetic() || "_-./".contains(c));
    is_placeholder(value)
        || value.starts_with(['/', '$', '%', '!', '<', '{', '@', '.'])
        || ["os.environ/", "env:", "file:", "arn:", "secret:", "http"].iter().any(|start| value.starts_with(start))
        || value.contains(char::is_whitespace)
        || (is_name && words(value).iter().any(|word| lists(CREDENTIALS, word)))
}

fn under_name(name: &str, value: &str) -> Option<Certainty> {
    let ends_with = |end: &str| {
        name.len() >= end.len() && name.as_bytes()[name.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    };
    if !["word", "wd", "pass", "phrase", "token", "secret", "key"].into_iter().any(ends_with) || is_reference(value) {
        return None;
    }
    let words = words(name);
    let (last, before) = words.split_last()?;
    let is_password = lists(PASSWORDS, last) || last.ends_with("password");
    let is_other = ["token", "secret", "apikey"].contains(&last.as_str())
        || (last == "key" && before.last().is_some_and(|word| lists(KEY_KINDS, word)));
    match before.iter().any(|word| lists("existing public site", word)) {
        false if (is_password || is_other) && looks_random(value) => Some(Certainty::Certain),
        false if is_password && value.len() >= 4 && !["yes", "no", "off"].contains(&value) => Some(Certainty::Likely),
        _ => None,
    }
}

/// A credential anywhere in a text: in a URL, in a form that only tokens have, or on a line of a file of settings.
pub(crate) fn in_text(text: &str) -> Option<Certainty> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let tokens =
            r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{60}|glpat-[A-Za-z0-9_-]{20}|xox[abp]-[0-9A-Za-z-]{24}";
        let hooks = r"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,}|/api/webhooks/[0-9]{17,}/[A-Za-z0-9_-]{60}";
        Regex::new(&format!(r#"(?-u)({tokens}|{hooks})|://[!-.0-9;-?A-~]*:([!-.0-?A-~]+)@[A-Za-z0-9$]"#))
            .expect("the pattern is valid")
    });
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m-u)(?:^[ \t-]*|[?&;])["']?([A-Za-z0-9_.-]*(?i:word|wd|pass|phrase|token|secret|key))["']? *[:=] *["']?([!#-%(-+\--:<-~]+)["',;]* *(?:$|[&;])"#)
            .expect("the pattern is valid")
    });
    if text.len() < 12 {
        return None;
    }
    let formed = FORMS.captures_iter(text).filter_map(|found| match (found.get(1), found.get(2)) {
        (Some(token), _) => (!token.as_str().to_lowercase().contains("xxxx")).then_some(Certainty::Certain),
        (_, password) => under_name("password", password?.as_str()),
    });
    let lines = text.contains(['\n', '=']).then(|| LINE.captures_iter(text)).into_iter().flatten();
    formed.chain(lines.filter_map(|found| under_name(&found[1], &found[2]))).max()
}

/// Whether an entry of a mapping is a credential, by its key or, in a container's `env`, by the `name` beside it. Also
/// returns the name that it stands under.
pub(crate) fn in_entry<'n>(mapping: &'n Node, Entry { key, value }: &'n Entry) -> Option<(&'n str, Certainty)> {
    let scalar = value.scalar().filter(|scalar| matches!(scalar.tag, Tag::Str | Tag::Int))?;
    let name = if key.text == "value" { mapping.given(&["name"])? } else { &key.text };
    Some((name, under_name(name, &scalar.text)?))
}

/// Whether the variable `name` is a credential where a Secret's `key` takes it, with this text around it.
pub(crate) fn fills_secret(name: &str, value: &str, key: &str, [before, after]: [&str; 2]) -> bool {
    let is_whole = before.trim().is_empty() && after.trim().is_empty();
    let line = format!("\n{}{value}{}", before.rsplit('\n').next().unwrap_or(""), after.lines().next().unwrap_or(""));
    let is_named_so =
        |name: &str| words(name).last().is_some_and(|word| lists(CREDENTIALS, word) || word.ends_with("password"));
    !is_placeholder(value)
        && !is_setting(name, value)
        && (is_named_so(name)
            || in_text(&line).is_some()
            || (is_whole && (is_named_so(key) || looks_random(value) && !is_setting(key, value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_told_by_both_its_name_and_its_value() {
        let uuid = "3f6d2a1c-5b7e-4c89-9a0d-1e2f3a4b5c6d";
        for (name, value) in [
            ("MAX_RETRIES", "5"),
            ("REDIS_ADDR", "redis.shop.svc:6379"),
            ("PASSWORD_FILE", "/run/db/pw"),
            ("TENANT_ID", uuid),
            ("logLevel", "debug"),
            ("TOKEN_TTL", "15m"),
        ] {
            assert!(is_setting(name, value), "{name}");
        }
        let hook = "https://chat.example.com/hooks/Zq7vK2mXw9Lt4RbN";
        for (name, value) in [
            ("password", "123456"),
            ("DB_PASSWORD", "12"),
            ("address", hook),
            ("url", hook),
            ("SECRET_ID", uuid),
            ("API_KEY", uuid),
            ("pin", "1234"),
            ("value", "5"),
            ("host", "Zq7vK2mXw9Lt4RbN"),
        ] {
            assert!(!is_setting(name, value), "{name}");
        }
    }

    #[test]
    fn a_password_is_certain_if_it_looks_random_and_a_reference_is_none() {
        assert_eq!(under_name("adminPassword", "Zq7vK2mXw9Lt4RbN"), Some(Certainty::Certain));
        assert_eq!(under_name("DB_PASS", "hunter2"), Some(Certainty::Likely));
        for (name, value) in [
            ("passwordKey", "admin"),
            ("existingSecret", "web-auth"),
            ("secretKey", "admin-password"),
            ("password", "${PW}"),
            ("bypass", "always"),
            ("key", "Zq7vK2mXw9Lt4RbN"),
        ] {
            assert_eq!(under_name(name, value), None, "{name}");
        }
        assert_eq!(in_text("postgres://app:Zq7vK2mXw9Lt4RbN@db/app"), Some(Certainty::Certain));
        assert_eq!(in_text("a: 1\npassword = hunter2\n"), Some(Certainty::Likely));
        assert_eq!([in_text("postgres://app:$(PW)@db/app"), in_text("oci://r.example:5000/a@sha256:12")], [None, None]);
    }
}
