//! The API token for a workload's site. Any branch can change `vcd.site`, so a token is handed out only for the site
//! that is named beside it, in a place where only the token's owner can write.

use secrecy::SecretString;
use url::Url;

use crate::analysis::config::Workload;
use crate::analysis::workload::Declared;
use crate::base::diag::{Error, Result, shell_word};
use crate::base::process::Environment;
use crate::base::tree::Tree;
use crate::change::plan::workloads::CREDENTIALS;
use crate::format::keys::Keyring;
use crate::format::sops::{Format, SopsFile, ciphertext};
use crate::format::yaml::Node;
use crate::k8s::object;

const TOKEN_VARIABLE: &str = "VCD_API_TOKEN";
const SITE_VARIABLE: &str = "VCD_URL";
const TOKEN_KEYS: [&str; 3] = ["token", "apiToken", "refreshToken"];
const SITE_KEY: &str = "site";

pub(super) fn find(declared: Declared<'_>, tree: &dyn Tree, env: &Environment) -> Result<SecretString> {
    if let Some(token) = env.var(TOKEN_VARIABLE).map(str::trim).filter(|token| !token.is_empty()) {
        let Some(site) = env.var(SITE_VARIABLE) else {
            return Err(Error::new(format!("{TOKEN_VARIABLE} is set, but nothing says which site may get that token"))
                .hint(format!("set {SITE_VARIABLE} to the URL of the site that issued it")));
        };
        return require_site(declared, site, TOKEN_VARIABLE, SITE_VARIABLE).map(|()| token.into());
    }
    let (dir, name) = (declared.cluster.bootstrap_dir(), &declared.workload.name);
    let for_all = format!("{dir}/vcd.sops.yaml");
    let for_cluster_api = format!("{dir}/secrets/{}/{CREDENTIALS}.sops.yaml", Workload::namespace_of(name));
    for file in [&format!("{dir}/vcd-{name}.sops.yaml"), &for_cluster_api, &for_all] {
        if let Some(text) = tree.text(file)? {
            let stored = SopsFile::parse(&text, Format::stored(file, &text), &tree.span(file))?;
            return in_file(declared, file, &stored, &Keyring::new(env));
        }
    }
    Err(Error::new(format!("there is no API token for {}", declared.workload.vcd.site())).hint(format!(
        "set {TOKEN_VARIABLE} and {SITE_VARIABLE}, or add `token` and `{SITE_KEY}` with `gen secret edit {}`",
        shell_word(&for_all)
    )))
}

/// Public keys are enough to make a SOPS file, but not to add ciphertext to one that holds somebody's token. A value in
/// clear proves nothing, since the MAC need not cover it.
fn in_file(declared: Declared<'_>, file: &str, stored: &SopsFile, keyring: &Keyring) -> Result<SecretString> {
    let (documents, edit) = (stored.decrypt(keyring)?, format!("`gen secret edit {}`", shell_word(file)));
    let token = values(&documents, &TOKEN_KEYS).next().map(|token| token.text).filter(|token| !token.is_empty());
    let token =
        token.ok_or_else(|| Error::in_file(file, "the file has no `token`").hint(format!("add it with {edit}")))?;
    let sites: Vec<Value<'_>> = values(&documents, &[SITE_KEY]).collect();
    if sites.is_empty() {
        return Err(Error::in_file(file, "the file does not say which site may get its token").hint(format!(
            "run {edit}, and add `{SITE_KEY}` beside the token, with the URL of the site that issued it"
        )));
    }
    if !values(stored.documents(), &[SITE_KEY]).all(|site| ciphertext::is_value(site.node.text())) {
        return Err(Error::in_file(file, format!("`{SITE_KEY}` is in clear, where a branch could change it")).hint(format!(
            "in a Secret, move it into `stringData` with {edit}; for any other file, copy its values, commit its deletion, and create it again with that command"
        )));
    }
    let setting = format!("`{SITE_KEY}` in that file");
    sites.iter().try_for_each(|site| require_site(declared, &site.text, file, &setting))?;
    Ok(token.into())
}

struct Value<'a> {
    node: &'a Node,
    /// Decoded and trimmed.
    text: String,
}

/// The values of some keys, in the data of a Secret or at the top of a document.
fn values<'a>(documents: &'a [Node], keys: &'a [&str]) -> impl Iterator<Item = Value<'a>> {
    documents.iter().flat_map(move |document| {
        let in_data = object::data_values(document).filter(move |(_, key, _)| keys.contains(key));
        let at_top = keys.iter().filter_map(move |key| Some(("", *key, document.get(key)?)));
        in_data.chain(at_top).map(move |(field, _, node)| {
            let bytes = object::data_bytes(document, field, node).unwrap_or_default();
            Value { node, text: String::from_utf8(bytes).unwrap_or_default().trim().to_owned() }
        })
    })
}

/// Fails unless `pinned` has the scheme, host and port of `vcd.site`. `holder` has the token, and `setting` has `pinned`.
fn require_site(declared: Declared<'_>, pinned: &str, holder: &str, setting: &str) -> Result<()> {
    let origin = |text: &str| Url::parse(text).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
    match origin(pinned) {
        None => {
            Err(Error::new(format!("cannot tell which site may get the token in {holder}: {setting} is not a URL"))
                .hint("write it like `https://vcd.example.com`"))
        }
        pinned if pinned == origin(declared.workload.vcd.site()) => Ok(()),
        _ => Err(declared
            .error("vcd.site", format!("the token in {holder} is for another site"))
            .hint(format!("check who changed `vcd.site`; only if that site issued the token, correct {setting}"))),
    }
}
