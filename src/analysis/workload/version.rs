//! Which versions a cluster may move to.

use semver::Version;

use crate::analysis::config::Template;

/// The versions of a machine image, as they are written.
#[derive(Clone, Copy)]
pub(crate) struct Release<'a> {
    pub(crate) kubernetes: &'a str,
    pub(crate) tkg: &'a str,
}

pub(crate) fn parse_version(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

/// Why Kubernetes cannot go from one version to the other, or `None` if it can. A suffix such as `+vmware.2` has no say.
pub(crate) fn why_no_step(from: &str, to: &str) -> Option<&'static str> {
    let Some((from, to)) = parse_version(from).zip(parse_version(to)) else {
        return Some("a version of Kubernetes cannot be read");
    };
    let [old, new] = [&from, &to].map(|version| (version.major, version.minor, version.patch));
    match new.cmp(&old) {
        std::cmp::Ordering::Less => Some("that is a downgrade"),
        std::cmp::Ordering::Equal => Some("that is the same release of Kubernetes"),
        _ if to.major != from.major || to.minor - from.minor > 1 => Some("that skips a minor version"),
        _ => None,
    }
}

impl<'a> Release<'a> {
    pub(crate) fn of(template: &'a Template) -> Self {
        Self { kubernetes: &template.kubernetes, tkg: &template.tkg }
    }

    /// Why a cluster on this release cannot be upgraded to the other, or `None` if it can.
    pub(crate) fn why_no_upgrade(self, to: Release<'_>) -> Option<&'static str> {
        why_no_step(self.kubernetes, to.kubernetes).or(match parse_version(self.tkg).zip(parse_version(to.tkg)) {
            Some((old, new)) => new.cmp_precedence(&old).is_lt().then_some("that is a downgrade of TKG"),
            None => Some("a version of TKG cannot be read"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_is_a_higher_patch_or_the_next_minor_version() {
        let from = Release { kubernetes: "v1.28.4+vmware.1", tkg: "v2.5.0" };
        let passes = |kubernetes, tkg| from.why_no_upgrade(Release { kubernetes, tkg }).is_none();
        assert!(passes("v1.28.11+vmware.1", "v2.5.0") && passes("1.29.0", "v2.10.0"));
        for refused in ["v1.28.4+vmware.2", "v1.28.3", "v1.27.9", "v1.30.2", "v2.0.0", "v2.29.0", "1.29", ""] {
            assert!(!passes(refused, "v2.5.2"), "{refused}");
        }
        assert!(!passes("v1.29.0", "v2.4.0") && !passes("v1.29.0", "new"));
    }
}
