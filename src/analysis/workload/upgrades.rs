//! The images that a workload may move to.

use super::{Declared, Release};
use crate::analysis::config::Template;

/// An image, and whether a workload may move to it.
#[derive(serde::Serialize)]
pub(crate) struct Candidate<'a> {
    pub(crate) template: Option<&'a str>,
    pub(crate) kubernetes: Option<&'a str>,
    pub(crate) catalog: String,
    pub(crate) ova: String,
    valid: bool,
    /// Why it is no upgrade.
    pub(crate) reason: Option<String>,
}

impl<'a> Candidate<'a> {
    fn new(from: Release<'_>, (name, template): (&'a String, &'a Template)) -> Self {
        let reason = from.why_no_upgrade(Release::of(template)).map(str::to_owned);
        let (catalog, ova) = (template.catalog.clone(), template.ova.clone());
        Self {
            template: Some(name),
            kubernetes: Some(&template.kubernetes),
            catalog,
            ova,
            valid: reason.is_none(),
            reason,
        }
    }
}

/// The templates of gen.yaml that are upgrades.
pub(crate) fn valid(declared: Declared<'_>) -> Vec<Candidate<'_>> {
    let from = Release::of(declared.template());
    let all = declared.config.templates.iter().map(|template| Candidate::new(from, template));
    all.filter(|candidate| candidate.valid).collect()
}

/// Every one of a site's OVAs, which are given by catalog and name.
pub(crate) fn among<'a>(declared: Declared<'a>, ovas: impl Iterator<Item = (String, String)>) -> Vec<Candidate<'a>> {
    let (from, mut candidates) = (Release::of(declared.template()), Vec::new());
    for (catalog, ova) in ovas {
        let mut named: Vec<_> = declared.config.templates.iter().filter(|(_, template)| template.ova == ova).collect();
        named.sort_by_key(|(_, template)| template.catalog != catalog);
        let refused = |reason: String| Candidate {
            template: None,
            kubernetes: None,
            catalog: catalog.clone(),
            ova: ova.clone(),
            valid: false,
            reason: Some(reason),
        };
        candidates.push(match named.first() {
            Some(&(name, template)) if template.catalog != catalog => {
                refused(format!("the template {name} names another catalog"))
            }
            Some(&template) => Candidate::new(from, template),
            None => refused("no template in gen.yaml names it".to_owned()),
        });
    }
    candidates
}
