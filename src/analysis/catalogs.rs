//! Schemas from servers: those of the catalogs, and the one that a file's own comment names.

use std::sync::Arc;

use url::Url;

use super::config::Config;
use crate::base::diag::{Gap, Result, Setting};
use crate::base::memo::Memo;
use crate::base::tree::{Tree, path};
use crate::fetch::source::{Store, host_of, schema_url};
use crate::format::yaml::{self, Node};
use crate::k8s::apis::Catalogs;
use crate::k8s::object::{Gvk, names};

pub(super) struct Servers<'a> {
    store: Arc<Store>,
    repository: Arc<dyn Tree + 'a>,
    catalogs: Vec<Url>,
    /// The only ones that are asked.
    hosts: Vec<String>,
    by_url: Memo<Option<Arc<Node>>>,
}

impl<'a> Servers<'a> {
    /// `None` without leave to fetch.
    pub(super) fn new(
        store: &Arc<Store>,
        repository: Arc<dyn Tree + 'a>,
        config: Option<&Config>,
    ) -> Result<Option<Self>> {
        let Some(catalogs) = store.catalogs(config.and_then(|config| config.catalogs.as_deref()))? else {
            return Ok(None);
        };
        let listed = config.iter().flat_map(|config| &config.schema_hosts).map(|host| host.to_lowercase());
        let hosts = catalogs.iter().map(|url| host_of(url).to_owned()).chain(listed).collect();
        Ok(Some(Self { store: store.clone(), repository, catalogs, hosts, by_url: Memo::default() }))
    }

    fn get(&self, url: &Url) -> Result<Option<Arc<Node>>> {
        let download = || Ok(self.store.schema(url, &self.hosts)?.map(|json| Arc::new(yaml::from_json(&json))));
        self.by_url.get(url.as_str(), download).map(|schema| (*schema).clone())
    }

    /// The URL in the `yaml-language-server` comment above an object.
    fn commented(&self, object: &Node) -> Option<Url> {
        let text = self.repository.text(object.span.name()?).ok()??;
        let above: Vec<&str> = text.lines().take(object.span.line()? as usize - 1).map(str::trim).collect();
        let mut comments = above
            .into_iter()
            .rev()
            .take_while(|line| line.is_empty() || line.starts_with('#') || line.starts_with("---"));
        let named =
            comments.find_map(|line| line.split_once("yaml-language-server:")?.1.trim().strip_prefix("$schema="));
        schema_url(named?.split_whitespace().next()?).ok()
    }
}

/// Comments are copied from file to file, and a chart's objects stand at their HelmRelease. So the file's name must be
/// like `KIND_VERSION.json` or `KIND-GROUP-VERSION.json`.
fn is_for(url: &Url, Gvk { version, kind, .. }: Gvk<'_>) -> bool {
    let name = path::file_name(url.path()).to_lowercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    words[0].eq_ignore_ascii_case(kind) && words.contains(&version)
}

impl Catalogs for Servers<'_> {
    fn schema(&self, object: &Node, mut gap: Gap) -> Result<Arc<Node>, Box<Gap>> {
        let gvk @ Gvk { group, version, kind } = Gvk::of(object);
        let kind = kind.to_lowercase();
        let is_name = names::is_dns_subdomain(group) && names::is_dns_label(version) && names::is_dns_label(&kind);
        let in_catalog = |catalog: &Url| {
            Url::parse(&format!("{}/{group}/{kind}_{version}.json", catalog.as_str().trim_end_matches('/'))).ok()
        };
        let commented = std::iter::once_with(|| self.commented(object)).flatten().filter(|url| is_for(url, gvk));
        for url in self.catalogs.iter().filter(|_| is_name).filter_map(in_catalog).chain(commented) {
            if !self.hosts.iter().any(|host| host == host_of(&url)) {
                let remedy = "run `gen schema pull`, or let gen follow the file's comment, in gen.yaml:";
                return Err(gap.remedy(remedy).setting(Setting::text_item("schemaHosts", host_of(&url))).into());
            }
            match self.get(&url) {
                Ok(Some(schema)) => return Ok(schema),
                Ok(None) => {}
                // Several catalogs often fail for one reason.
                Err(error) if gap.notes.iter().any(|note| note == error.message()) => {}
                Err(error) => gap = error.text().lines().fold(gap, |gap, line| gap.note(line.trim())),
            }
        }
        Err(gap.into())
    }
}
