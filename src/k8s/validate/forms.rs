//! The forms that strings must have, each with the words for one that does not.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::k8s::object::names::{self, is_dns_label, is_dns_subdomain, is_qualified_name};

pub(super) struct Form {
    pub(super) problem: &'static str,
    pub(super) hint: &'static str,
    pub(super) test: fn(&str) -> bool,
}

pub(super) const fn form(problem: &'static str, hint: &'static str, test: fn(&str) -> bool) -> Form {
    Form { problem, hint, test }
}

const NO_NAME: &str = "is not a valid name";

pub(super) const LABEL: Form = form(NO_NAME, names::LABEL_RULE, is_dns_label);
pub(super) const SUBDOMAIN: Form = form(NO_NAME, names::SUBDOMAIN_RULE, is_dns_subdomain);
pub(super) const LETTER_FIRST: Form =
    form(NO_NAME, "start it with a letter", |text| text.starts_with(|first: char| first.is_ascii_alphabetic()));
pub(super) const KIND: Form = form(NO_NAME, "use up to 63 letters and digits, with a letter first", |text| {
    is_dns_label(&text.to_lowercase()) && (LETTER_FIRST.test)(text)
});
pub(super) const QUALIFIED: Form = form(
    NO_NAME,
    "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end, perhaps after a domain and `/`",
    is_qualified_name,
);
pub(super) const IDENTIFIER: Form =
    form("is not a name in CEL", "use letters, digits and `_`, and no digit first", |text| {
        has_only(text, "_") && !text.starts_with(|first: char| first.is_ascii_digit())
    });
pub(super) const ONE_LINE: Form = form("has a line break", "write it on one line", |text| !text.trim().contains('\n'));
pub(super) const FINALIZER: Form = form(NO_NAME, "write a domain and a name, like `example.com/cleanup`", |text| {
    is_qualified_name(text) && (text.contains('/') || matches!(text, "kubernetes" | "orphan" | "foregroundDeletion"))
});
pub(super) const LABEL_VALUE: Form = form(
    "is not a valid value for a label",
    "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
    names::is_label_value,
);
pub(super) const SEGMENT: Form =
    form(NO_NAME, "use neither `/` nor `%`", |text| !text.contains(['/', '%']) && text != "." && text != "..");
pub(super) const DOMAIN_AND_PATH: Form = form(NO_NAME, "write a domain and a path, like `example.com/name`", |text| {
    let is_path = |path: &str| !path.is_empty() && has_only(path, "/-._~%!$&'()*+,;=:");
    text.split_once('/').is_some_and(|(domain, path)| is_dns_subdomain(domain) && is_path(path))
});
pub(super) const DRIVER: Form = form(NO_NAME, "use a domain of up to 63 characters", |text| {
    text.len() <= 63 && is_dns_subdomain(&text.to_lowercase())
});
pub(super) const DATA_KEY: Form =
    form("is not a valid key", "use up to 253 letters, digits, `-`, `_` and `.`, and do not start with `..`", |text| {
        (1..=253).contains(&text.len()) && has_only(text, "-_.") && text != "." && !text.starts_with("..")
    });
pub(super) const PORT_NAME: Form = form(
    "is not a valid name for a port",
    "use up to 15 lower-case letters, digits and `-`, with at least one letter",
    |text| text.len() <= 15 && is_dns_label(text) && !text.contains("--") && text.contains(char::is_alphabetic),
);
pub(super) const PORT_NAME_OR_NUMBER: Form = form(
    PORT_NAME.problem,
    "write a number without quotes, or up to 15 lower-case letters, digits and `-` with at least one letter",
    PORT_NAME.test,
);
pub(super) const IP: Form = form("is not an IP address", "write it like `192.0.2.1`", |text| ip(text).is_some());
pub(super) const CIDR: Form =
    form("is not a range of addresses", "write it like `192.0.2.0/24`", |text| network(text).is_some());
pub(super) const STANDARD_IP: Form =
    form("is not an address in its standard form", "write it short, in lower case and with no leading zeros", |text| {
        text.parse::<IpAddr>().is_ok_and(|address| address.to_string() == text)
    });
pub(super) const STANDARD_CIDR: Form = form(
    "is not a range in its standard form",
    "start it at its first address, in lower case and with no leading zeros, like `192.0.2.0/24`",
    |text| network(text).is_some_and(|range| range.trunc().to_string() == text),
);
pub(super) const ROUTABLE_IP: Form = form(
    "is not an address that others can reach",
    "use an IP address that is neither loopback nor link-local",
    |text| {
        ip(text).is_some_and(|address| {
            let is_link_local = match address {
                IpAddr::V4(address) => address.is_link_local() || address.octets().starts_with(&[224, 0, 0]),
                IpAddr::V6(address) => address.is_unicast_link_local(),
            };
            !(address.is_unspecified() || address.is_loopback() || is_link_local)
        })
    },
);
pub(super) const PERCENT: Form =
    form("is neither a number nor a percentage", "write a number without quotes, or one like `25%`", |text| {
        percent(text).is_some()
    });
pub(super) const SHARE: Form = form(
    "is neither a number nor a percentage up to 100",
    "write a number without quotes, or one like `25%`",
    |text| percent(text).is_some_and(|share| share <= 100),
);
pub(super) const NO_PARENT: Form = form("has `..` in it", "write the path without `..`", has_no_parent);
pub(super) const RELATIVE: Form = form("must stay inside its folder", "write a relative path without `..`", |text| {
    !text.starts_with('/') && has_no_parent(text)
});
pub(super) const ABSOLUTE: Form = form("is not an absolute path", "start it with `/`", |text| text.starts_with('/'));
pub(super) const TRIMMED: Form = form("has a space at one end", "remove the space", |text| text.trim() == text);
pub(super) const API_VERSION: Form =
    form("is not an apiVersion", "write it like `apps/v1`", |text| text.matches('/').count() <= 1);

/// Whether the text has only ASCII letters, digits and the characters of `others`.
pub(super) fn has_only(text: &str, others: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn has_no_parent(path: &str) -> bool {
    path.split('/').all(|part| part != "..")
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn percent(text: &str) -> Option<u64> {
    number(text.strip_suffix('%')?)
}

/// Kubernetes has long taken leading zeros in an IPv4 address.
pub(super) fn ip(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| {
        let parts: Vec<u8> = text.split('.').map(|part| number(part)?.try_into().ok()).collect::<Option<_>>()?;
        <[u8; 4]>::try_from(parts).ok().map(IpAddr::from)
    })
}

pub(super) fn network(text: &str) -> Option<IpNet> {
    let (address, length) = text.split_once('/')?;
    IpNet::new(ip(address)?, number(length)?.try_into().ok()?).ok()
}
