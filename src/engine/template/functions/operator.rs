//! The functions that the templates of a ResourceSet have: slim-sprig's that always give the same, and a few of their own.

use super::{Function, moves, reads};

/// Those of sprig and Helm that are left out. Their forms with `must` are too.
const ABSENT: &str = "include tpl required lookup getHostByName fromYaml fromYamlArray fromJsonArray toYamlPretty toToml \
    fromToml merge mergeOverwrite deepCopy semver semverCompare now date date_in_zone date_modify dateInZone htmlDate \
    htmlDateInZone randAlpha randAlphaNum randAscii randNumeric randBytes uuidv4 shuffle abbrev abbrevboth initials \
    nospace swapcase untitle wrap wrapWith camelcase snakecase kebabcase add1f addf subf mulf divf sha512sum bcrypt \
    htpasswd derivePassword encryptAES decryptAES buildCustomCert";
const MAX_SLUG: usize = 63;

static OWN: [Function; 2] = [
    moves("inputs", 0..=0, |call| Ok(call.run.inputs.clone())),
    reads("slugify", 1..=1, |call| Ok(slug(&call.text(0)?.to_str()).into())),
];

pub(in crate::engine::template) fn find(name: &str) -> Option<&'static Function> {
    let plain = name.strip_prefix("must").unwrap_or(name);
    let is_absent = name.starts_with("gen")
        || name == "dateModify"
        || ABSENT.split(' ').any(|absent| absent.eq_ignore_ascii_case(plain));
    OWN.iter().find(|own| own.name == name).or(super::find(name).filter(|_| !is_absent))
}

/// A label's value, which is cut between two words.
fn slug(text: &str) -> String {
    let spelled =
        deunicode::deunicode(text).to_lowercase().replace('&', "and").replace('@', "at").replace(['"', '\''], "");
    let words = spelled.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let whole = words.collect::<Vec<_>>().join("-");
    let whole = whole.trim_matches(['-', '_']);
    let end = whole.get(..=MAX_SLUG).map_or(whole.len(), |start| start.rfind('-').unwrap_or(MAX_SLUG));
    whole[..end].to_owned()
}
