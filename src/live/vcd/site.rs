//! What a site holds besides one cluster: lists, its settings for CSE, and its machine images.

use reqwest::header::HeaderValue;
use serde_json::Value as Json;

use super::session::{Reply, no_vcd};
use super::{API, Site, TYPE_VERSIONS, encode};
use crate::analysis::config::HealthLimits;
use crate::base::diag::{Error, Result};
use crate::change::plan::workloads::SiteDefaults;

const PAGE_SIZE: u64 = 128;
const MAX_PAGES: u64 = 1000;

/// A vApp template.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Ova {
    pub(crate) catalog: String,
    pub(crate) name: String,
}

fn endless() -> Error {
    Error::new(format!("the site's list has more than {MAX_PAGES} pages")).hint("check `vcd.site`")
}

fn next_page(reply: &Reply) -> Option<String> {
    let links = reply.headers("Link").flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    links.into_iter().find(|(_, parameters)| parameters.contains("nextPage")).map(|(url, _)| url.to_owned())
}

impl Site {
    /// Every item of a collection that passes a filter. `doing` completes "the site refuses to ...".
    pub(super) fn list(&self, collection: &str, filter: &str, doing: &str) -> Result<Vec<Json>> {
        let first = format!("{API}/{collection}?filter={}&pageSize={PAGE_SIZE}", encode(filter));
        let (mut place, mut values) = (first.clone(), Vec::new());
        for _ in 0..MAX_PAGES {
            let reply = self.session.accept(self.session.get(&place)?, doing)?;
            let mut page = reply.json()?;
            values.append(page["values"].as_array_mut().ok_or_else(no_vcd)?);
            let [number, size, total] =
                ["page", "pageSize", "resultTotal"].map(|field| page[field].as_u64().unwrap_or(0));
            place = match next_page(&reply) {
                Some(link) => link,
                None if size > 0 && number < total.div_ceil(size) => format!("{first}&page={}", number + 1),
                None => return Ok(values),
            };
        }
        Err(endless())
    }

    /// Names the organization in every later request. A tenant's own user acts there anyway, and may not see the list.
    pub(super) fn enter(&mut self) -> Result<()> {
        let is_ours = |org: &&Json| org["name"].as_str().is_some_and(|name| name.eq_ignore_ascii_case(&self.org));
        let orgs = self.list("orgs", &format!("name=={}", self.org), "list its organizations");
        let id = orgs.iter().flatten().find(is_ours).and_then(|org| org["id"].as_str()?.rsplit(':').next());
        match id.and_then(|id| HeaderValue::from_str(id).ok().zip(HeaderValue::from_str(&self.org).ok())) {
            Some((id, name)) => {
                self.session.tenant.insert("x-vmware-vcloud-tenant-context", id);
                self.session.tenant.insert("x-vmware-vcloud-auth-context", name);
                Ok(())
            }
            None if self.is_own => Ok(()),
            None => orgs
                .and(Err(Error::new(format!("the site shows no organization `{}`", self.org)).hint("check `vcd.org`"))),
        }
    }

    /// The versions of the type of a cluster's record that the site has, the newest first.
    pub(super) fn find_types(&self) -> Result<Vec<&'static str>> {
        let mut found = Vec::new();
        for version in TYPE_VERSIONS {
            let filter = format!("vendor==vmware;nss==capvcdCluster;version=={version}");
            found.extend(self.list("entityTypes/", &filter, "list its types of entities")?.first().map(|_| version));
        }
        match found.is_empty() {
            true => Err(Error::new("the site has neither CSE 4.1 nor 4.2, or does not show it to this user")
                .hint("ask its administrator for the rights of a Kubernetes cluster author")),
            false => Ok(found),
        }
    }

    pub(super) fn defaults(&self) -> Result<SiteDefaults> {
        let found =
            self.list("entities/types/vmware/VCDKEConfig/1.1.0", "name==vcdKeConfig", "show the settings of CSE")?;
        let [settings] = &found[..] else {
            return Err(Error::new(format!(
                "the site shows {} records of CSE's settings, and gen needs exactly one",
                found.len()
            ))
            .hint("ask its administrator to check `vcdKeConfig`, and the rights to read it"));
        };
        let profile = &settings["entity"]["profiles"][0];
        let (certificates, health) = (&profile["K8Config"]["certificateAuthorities"], &profile["K8Config"]["mhc"]);
        let seconds = |field: &str| health[field].as_str()?.trim_end_matches('s').parse().ok();
        Ok(SiteDefaults {
            registry: profile["containerRegistryUrl"]
                .as_str()
                .filter(|url| !url.is_empty())
                .map(|url| format!("{url}/tkg")),
            certificates: certificates
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Json::as_str)
                .map(str::to_owned)
                .collect(),
            health: HealthLimits {
                max_unhealthy_percent: health["maxUnhealthyNodes"].as_f64().map(|share| share.round() as u32),
                startup_seconds: seconds("nodeStartupTimeout"),
                not_ready_seconds: seconds("nodeNotReadyTimeout"),
                unknown_seconds: seconds("nodeUnknownTimeout"),
            },
        })
    }

    /// Every vApp template that the user can see.
    pub(crate) fn ovas(&self) -> Result<Vec<Ova>> {
        let kind = if self.is_provider { "adminVAppTemplate" } else { "vAppTemplate" };
        let mut ovas = Vec::new();
        for page in 1..=MAX_PAGES {
            let place = format!("/api/query?type={kind}&format=records&pageSize={PAGE_SIZE}&page={page}");
            let reply = self.session.accept(self.session.get_xml(&place)?, "list its OVAs")?;
            let (document, before) = (reply.xml()?, ovas.len());
            let records = document
                .root_element()
                .children()
                .filter(|node| node.tag_name().name().ends_with("VAppTemplateRecord"));
            ovas.extend(records.map(|record| {
                let [catalog, name] =
                    ["catalogName", "name"].map(|field| record.attribute(field).unwrap_or("").to_owned());
                Ova { catalog, name }
            }));
            let total = document.root_element().attribute("total").and_then(|total| total.parse().ok());
            if ovas.len() == before || ovas.len() >= total.ok_or_else(no_vcd)? {
                ovas.sort();
                return Ok(ovas);
            }
        }
        Err(endless())
    }
}
