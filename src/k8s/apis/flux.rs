//! How the versions of Flux differ, in one place.

use std::fmt;
use std::ops::RangeInclusive;

use crate::k8s::object::Gvk;

/// The minor version whose CRDs are built in.
pub(super) const BUILT_IN: u32 = 8;
const NEWEST: u32 = 10;
const ON: u32 = u32::MAX;

/// The minor versions of Flux 2 that serve an API: by the first part of its group, its kinds or all, and its version.
/// The first row that fits counts. 0 stands for all before Flux 2.1.
const SERVED: [(&str, &[&str], &str, RangeInclusive<u32>); 19] = [
    ("source", &["GitRepository"], "v1", 0..=ON),
    ("source", &["HelmRepository", "HelmChart"], "v1", 3..=ON),
    ("source", &["Bucket"], "v1", 4..=ON),
    ("source", &["OCIRepository"], "v1", 6..=ON),
    ("source", &["ExternalArtifact"], "v1", 7..=ON),
    ("source", &["ArtifactGenerator"], "v1beta1", 7..=ON),
    ("kustomize", &[], "v1", 0..=ON),
    ("helm", &[], "v2", 3..=ON),
    ("helm", &[], "v2beta2", 2..=7),
    ("helm", &[], "v2beta1", 0..=6),
    ("notification", &["Receiver"], "v1", 0..=ON),
    ("notification", &[], "v1", 10..=ON),
    ("notification", &["Alert", "Provider"], "v1beta3", 2..=ON),
    ("image", &[], "v1", 7..=ON),
    ("notification image", &[], "v1beta2", 0..=8),
    ("kustomize", &[], "v1beta2", 0..=7),
    ("source", &["GitRepository", "HelmRepository", "HelmChart", "Bucket", "OCIRepository"], "v1beta2", 0..=7),
    ("kustomize notification image", &[], "v1beta1", 0..=6),
    ("source", &["GitRepository", "HelmRepository", "HelmChart", "Bucket"], "v1beta1", 0..=6),
];

/// The fields that the built-in CRDs lack: by kind and path, with the minor version that brings each.
const NEWER_FIELDS: [(&str, &str, u32); 18] = [
    ("Kustomization", "spec.postBuild.substituteStrategy", 9),
    ("Kustomization", "spec.buildMetadata", 9),
    ("Kustomization", "spec.ignore", 9),
    ("HelmRelease", "spec.postRenderStrategy", 9),
    ("HelmRelease", "spec.upgrade.chartNameChangeStrategy", 9),
    ("HelmRelease", "spec.valuesFrom[].literal", 9),
    ("OCIRepository", "spec.verify.trustedRootSecretRef", 9),
    ("Receiver", "spec.oidcProviders", 9),
    ("Receiver", "spec.resources[].filter", 9),
    ("ImageUpdateAutomation", "spec.git.commit.signingKey.type", 9),
    ("ArtifactGenerator", "spec.pathPattern", 9),
    ("ArtifactGenerator", "spec.commonMetadata", 9),
    ("HelmRelease", "spec.chart.kind", 10),
    ("ArtifactGenerator", "spec.artifacts[].namespace", 10),
    ("ArtifactGenerator", "spec.artifacts[].copy[].optional", 10),
    ("ArtifactGenerator", "spec.serviceAccountName", 10),
    ("ArtifactGenerator", "spec.managedNamespaces", 10),
    ("ImageUpdateAutomation", "spec.policyChangeDelay", 10),
];

/// Flux 2.9 takes these in its own CRDs. Before, Flux Operator adds them to the CRDs that it installs.
const OPERATOR_KINDS: &[&str] = &["FluxInstance", "ResourceSet", "ResourceSetInputProvider"];

/// The values that the enums of the built-in CRDs lack, in the same form.
const NEWER_VALUES: [(&str, &str, &[&str], u32); 5] = [
    ("Alert", "spec.eventSources[].kind", OPERATOR_KINDS, 0),
    ("Receiver", "spec.resources[].kind", OPERATOR_KINDS, 0),
    ("Receiver", "spec.type", &["generic-oidc"], 9),
    ("GitRepository", "spec.provider", &["aws"], 9),
    ("Provider", "spec.type", &["zoom", "incident.io", "mastodon"], 10),
];

/// For each minor version of Flux 2: the oldest minor version of Kubernetes that `flux check --pre` takes, and the
/// newest that it is tested on. For 2.10, these are the ones that it supports.
const KUBERNETES: [(u32, RangeInclusive<u32>); 4] = [(7, 32..=34), (8, 33..=35), (9, 33..=36), (10, 35..=37)];

/// A behaviour that some versions have.
#[derive(Clone, Copy)]
pub(crate) enum Behaviour {
    /// A chart's schema must itself be valid, by the latest draft unless it names another.
    StrictChartSchemas,
    /// Charts are rendered by Helm 4, and not by Helm 3.
    Helm4,
    /// A null among a chart's own values is dropped.
    NullDefaultsDropped,
    /// A variable without a value fails its Kustomization.
    StrictSubstitution,
    /// Post-renderers see hooks too.
    HooksPostRendered,
    /// An entry of `images` keeps the fields that it does not set.
    ImagesMerged,
    /// An entry of `healthCheckExprs` needs no `kind`.
    HealthChecksByGroup,
}

impl Behaviour {
    /// The first version that has it, and the feature gate that decides otherwise, with the value that means yes.
    fn since(self) -> ([u32; 2], Option<(&'static str, bool)>) {
        match self {
            Self::StrictChartSchemas => ([7, 0], None),
            Self::Helm4 => ([8, 0], None),
            Self::NullDefaultsDropped => ([8, 8], None),
            Self::StrictSubstitution => ([9, 0], Some(("StrictPostBuildSubstitutions", true))),
            Self::HooksPostRendered => ([9, 0], None),
            Self::HealthChecksByGroup => ([9, 0], None),
            Self::ImagesMerged => ([9, 3], None),
        }
    }
}

/// A release of Flux 2. Without a patch number it stands for the last of its line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FluxVersion {
    pub(crate) minor: u32,
    patch: Option<u32>,
}

impl FluxVersion {
    /// Also takes a range within one minor version, such as `2.7.x` or `~2.7.1`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_range = text.starts_with('~');
        let mut parts = text.trim_start_matches(['v', '~', '=']).split(['.', '-', '+', '@']).map(str::parse::<u32>);
        match (parts.next()?.ok()?, parts.next()?.ok()?) {
            (0, _) => Some(Self { minor: 0, patch: Some(0) }),
            (2, minor) => Some(Self { minor, patch: parts.next().and_then(Result::ok).filter(|_| !is_range) }),
            _ => None,
        }
    }

    pub(crate) fn of_minor(minor: u32) -> Self {
        Self { minor, patch: None }
    }

    /// The minor versions of Kubernetes that it runs on, if gen knows them.
    pub(crate) fn kubernetes(self) -> Option<RangeInclusive<u32>> {
        KUBERNETES.iter().find(|(minor, _)| *minor == self.minor).map(|(_, range)| range.clone())
    }
}

impl fmt::Display for FluxVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Flux 2.{}{}", self.minor, if self.minor == 0 { " or earlier" } else { "" })
    }
}

/// What is known of a cluster's Flux.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Flux {
    pub(crate) version: Option<FluxVersion>,
    /// The flags of its controllers, such as `--no-cross-namespace-refs=true`, each with the controller's name.
    pub(crate) flags: Vec<(String, String)>,
}

pub(super) enum Served {
    Yes,
    No,
    /// Only versions before the built-in one serve it, and the cluster's is unknown.
    Formerly(u32),
    /// No version that gen knows of serves it, but the cluster's may be newer.
    MaybeLater,
}

impl Flux {
    fn gate(&self, name: &str) -> Option<bool> {
        let gates = self
            .flags
            .iter()
            .filter_map(|(_, flag)| flag.strip_prefix("--feature-gates="))
            .flat_map(|all| all.split(','));
        gates.filter_map(|gate| gate.trim().strip_prefix(name)?.strip_prefix('=')?.parse().ok()).next_back()
    }

    /// Where the version is unknown, it is as in the built-in one.
    pub(crate) fn has(&self, behaviour: Behaviour) -> bool {
        let (since, gate) = behaviour.since();
        let version = self.version.unwrap_or(FluxVersion::of_minor(BUILT_IN));
        let by_gate = gate.and_then(|(name, means_yes)| Some(self.gate(name)? == means_yes));
        by_gate.unwrap_or([version.minor, version.patch.unwrap_or(ON)] >= since)
    }

    /// Whether it is the version whose CRDs are built in, or an earlier one.
    pub(super) fn is_known(&self) -> bool {
        self.version.is_some_and(|version| version.minor <= BUILT_IN)
    }

    pub(super) fn serves(&self, Gvk { group, version, kind }: Gvk<'_>) -> Served {
        let part = group.split('.').next().unwrap_or(group);
        let fits = |(groups, kinds, own, _): &&(&str, &[&str], &str, _)| {
            *own == version
                && groups.split(' ').any(|group| group == part)
                && (kinds.is_empty() || kinds.contains(&kind))
        };
        match (SERVED.iter().find(fits).map(|row| &row.3), self.version.map(|version| version.minor)) {
            (Some(minors), Some(minor)) if minors.contains(&minor) => Served::Yes,
            (Some(minors), None) if *minors.end() < BUILT_IN => Served::Formerly(minors.end() + 1),
            (Some(_), None) => Served::Yes,
            (None, minor) if minor.is_none_or(|minor| minor > NEWEST) && !super::is_preview(version) => {
                Served::MaybeLater
            }
            _ => Served::No,
        }
    }

    /// The paths of a kind at which it may take values that the built-in CRDs lack, with those values.
    pub(super) fn newer_values(&self, kind: &str) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
        let may_have = move |since: u32| self.version.is_none_or(|version| version.minor >= since);
        let rows = NEWER_VALUES.into_iter().filter(move |(own, _, _, since)| *own == kind && may_have(*since));
        rows.map(|(_, path, values, _)| (path, values))
    }

    /// Whether it may have a field that the built-in CRDs lack. `path` has `[]` for an item of a list.
    pub(crate) fn may_have_field(&self, kind: &str, path: &str) -> bool {
        let is_it = |(own_kind, own_path, _): &&(&str, &str, u32)| (*own_kind, *own_path) == (kind, path);
        NEWER_FIELDS
            .iter()
            .find(is_it)
            .is_some_and(|(.., since)| self.version.is_none_or(|version| version.minor >= *since))
    }
}
