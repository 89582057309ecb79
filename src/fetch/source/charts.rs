//! Charts in a repository that has an `index.yaml`.

use foldhash::HashMap;
use url::Url;

use super::http::Credential;
use super::{Content, Store, require_digest};
use crate::base::diag::{Error, Result, Span, nearest};
use crate::base::range::Range;
use crate::base::tree;
use crate::base::web::Failure;
use crate::format::yaml::{self, Node};

/// The versions of each chart.
pub(super) type Index = HashMap<String, Vec<Listed>>;

pub(super) struct Listed {
    version: String,
    url: String,
    digest: String,
}

fn parse(bytes: &[u8]) -> Result<Index> {
    let foreign = || {
        Error::new("the repository's index.yaml is not an index of charts")
            .hint("check the URL; an OCI registry needs `type: oci`, and a URL that starts with `oci://`")
    };
    let index = tree::decode(bytes, &Span::default()).and_then(|text| yaml::parse_one(&text, &Span::default()));
    let index = index
        .map_err(|cause| foreign().note(format!("line {}: {}", cause.span().line().unwrap_or(1), cause.message())))?;
    let listed = |entry: &Node| Listed {
        version: entry.text_at(&["version"]).to_owned(),
        url: entry.list_at(&["urls"]).first().map_or("", Node::text).to_owned(),
        digest: entry.text_at(&["digest"]).to_lowercase(),
    };
    let charts = index.get("entries").ok_or_else(foreign)?.entries().iter();
    Ok(charts.map(|chart| (chart.key.text.to_string(), chart.value.items().iter().map(listed).collect())).collect())
}

/// The login for a repository, and whether other servers may get it too.
fn helm_login(known: &Node, repository: &str) -> Option<(Credential, bool)> {
    let is_it = |entry: &&Node| {
        entry.text_at(&["url"]).trim_end_matches('/') == repository && !entry.text_at(&["password"]).is_empty()
    };
    let entry = known.list_at(&["repositories"]).iter().find(is_it)?;
    let [user, password] = ["username", "password"].map(|field| entry.text_at(&[field]).to_owned());
    Some((Credential::Login { user, password }, entry.text_at(&["pass_credentials_all"]) == "true"))
}

impl Store {
    /// What `helm repo add` has recorded; null if nothing.
    fn helm_repositories(&self) -> Result<Node> {
        let file =
            self.env.path("HELM_REPOSITORY_CONFIG").or(self.helm_config().map(|dir| dir.join("repositories.yaml")));
        let Some(file) = file.filter(|file| file.exists()) else { return Ok(Node::null()) };
        yaml::parse_one(&tree::read_text(&file)?, &Span::file(&file.to_string_lossy()))
    }

    pub(super) fn download_chart(&self, repository: &str, name: &str, wanted: &str) -> Result<Content, Failure> {
        let mut base = super::web_url(repository)?;
        base.set_path(&format!("{}/", base.path().trim_end_matches('/')));
        let resolve = |place: &str| {
            let invalid = || {
                Error::new("the repository's index.yaml has no valid URL for it")
                    .hint("use another version, or ask the repository's maintainers to correct the index")
            };
            let mut url = base.join(place).ok().filter(|_| !place.is_empty()).ok_or_else(invalid)?;
            // The query may be a signature, which holds for all that is named from there.
            if Url::parse(place).is_err() && base.query().is_some() {
                url.set_query(base.query());
            }
            Ok::<_, Error>(url)
        };
        let known = self.helm_repositories();
        let login = known.as_ref().ok().and_then(|known| helm_login(known, repository));
        let get = |url: &Url| {
            let login = login.as_ref().filter(|(_, is_for_all)| *is_for_all || url.origin() == base.origin());
            self.get(url, login.map(|(login, _)| login)).map_err(|failure| match (failure, &known) {
                (Failure::Refused(error), Err(cause)) => {
                    error.note(format!("helm's logins cannot be read: {}: {}", cause.span(), cause.message())).into()
                }
                (failure, _) => failure,
            })
        };
        let index_url = resolve("index.yaml")?;
        let index = self.indexes.get(repository, || Ok(get(&index_url).and_then(|bytes| Ok(parse(&bytes)?))))?;
        let index = (*index).as_ref().map_err(Failure::clone)?;
        let versions = index.get(name).ok_or_else(|| {
            let hint = nearest(name, index.keys().map(String::as_str))
                .map_or("check the name".to_owned(), |near| format!("did you mean `{near}`?"));
            Error::new("the repository has no chart of this name").hint(hint)
        })?;
        let version = Range::pick(wanted, versions.iter().map(|listed| listed.version.as_str()))?;
        let listed = versions.iter().find(|listed| listed.version == version).expect("it was picked from these");
        let digest = listed.digest.trim_start_matches("sha256:");
        let bytes = self.cache.blob(digest).map_or_else(|| get(&resolve(&listed.url)?), Ok)?;
        // The oldest indexes have no digests.
        if !digest.is_empty() {
            require_digest(&bytes, digest)?;
        }
        Ok(Content { bytes, revision: version.to_owned() })
    }
}
