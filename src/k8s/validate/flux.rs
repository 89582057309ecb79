//! What Flux's controllers refuse, although their CRDs allow it.

use super::FaultKind;
use super::expressions::{self, CEL};
use super::forms::{Form, SUBDOMAIN, form, has_only};
use super::rule::Condition::*;
use super::rule::Rule::*;
use super::rule::{self, Rules};
use super::structure::Validator;
use crate::base::pattern::go_regex;
use crate::base::range::Range;
use crate::format::yaml::Node;
use crate::k8s::apis::Flux;
use crate::k8s::object::Gvk;
use crate::k8s::object::kinds::FLUX_DOMAIN;

const COMMIT: Form =
    form("is not the whole ID of a commit", "write all its 40 digits", |id| [40, 64].contains(&id.len()) && is_hex(id));
const REF: Form = form("is not the full name of a ref", "write it like `refs/heads/main`", |name| {
    name.starts_with("refs/") || name == "HEAD"
});
const RANGE: Form = form("is not a range of versions", "write it like `1.2.3`, `1.x` or `>=1.2 <2`", |text| {
    Range::parse(text).is_some()
});
const PATTERN: Form =
    form("is not a regular expression", "check its brackets and escapes", |text| go_regex(text).is_ok());
const DIGEST: Form = form("is not a digest", "write `sha256:` and all 64 digits", |text| {
    text.split_once(':').is_some_and(|(_, digits)| digits.len() >= 64 && is_hex(digits))
});
const GIT_URL: Form =
    form("has a colon that no port follows", "write it like `ssh://git@example.com/acme/fleet.git`", |url| {
        let authority = url.split('/').nth(2).unwrap_or_default();
        let after_host = authority.rsplit(['@', ']']).next().unwrap_or_default();
        after_host.split_once(':').is_none_or(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
    });
const OCI_URL: Form = form(
    "is not the address of an OCI repository",
    "write `oci://HOST/PATH` in lower case; a tag or a digest belongs in `spec.ref`",
    |url| url.splitn(4, '/').nth(3).is_none_or(|path| has_only(path, "_-./") && !path.contains(char::is_uppercase)),
);
const IMAGE: Form = form("is not the name of an image", "write it with no scheme and no tag", |image| {
    !image.contains("://") && !image.rsplit('/').next().is_some_and(|name| name.contains(':'))
});
const NOT_OCI: Form = form("is an OCI address", "set `spec.type: oci`", |url| !url.starts_with("oci://"));
const ONLY_OCI: Form =
    form("is not an OCI address", "start it with `oci://`, or remove `spec.type`", |url| url.starts_with("oci://"));
const ENDPOINT: Form = form("is not a host", "write it with no scheme and no path, like `s3.amazonaws.com`", |text| {
    !text.trim_end_matches('/').contains('/')
});

const RELEASE: Form = form("is not a name that Helm takes", SUBDOMAIN.hint, SUBDOMAIN.test);

const EXPRESSIONS: Rules = &[
    Inside("healthCheckExprs.*", &[Is("current inProgress failed", &CEL)]),
    Is("dependsOn.*.readyExpr", &CEL),
    Code(|spec, validator| expressions::check_variables(spec, "dependsOn.*.readyExpr", &["self", "dep"], validator)),
];
/// A chart in git or in a bucket has no version to choose.
const CHART: Rules = &[If(Equals("sourceRef.kind", "HelmRepository"), &[Is("version", &RANGE)])];

/// The references that a lockdown confines to the object's own namespace, by kind, with the controller that does so.
const CONFINED: [(&str, &str, &str); 6] = [
    ("Kustomization", "kustomize-controller", "sourceRef.namespace"),
    ("HelmRelease", "helm-controller", "chart.spec.sourceRef.namespace chartRef.namespace"),
    ("ImagePolicy", "image-reflector-controller", "imageRepositoryRef.namespace"),
    ("ImageUpdateAutomation", "image-automation-controller", "sourceRef.namespace"),
    ("Alert", NOTIFIER, "eventSources.*.namespace"),
    ("Receiver", NOTIFIER, "resources.*.namespace"),
];
/// It takes its objects, and refuses only the events and requests that cross namespaces.
const NOTIFIER: &str = "notification-controller";

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// For the spec of a kind.
fn rules(kind: &str) -> Rules {
    match kind {
        "GitRepository" => &[
            Is("url", &GIT_URL),
            Is("ref.commit", &COMMIT),
            Is("ref.name", &REF),
            If(Unset("ref.commit"), &[If(Unset("ref.name"), &[Is("ref.semver", &RANGE)])]),
            If(Equals("provider", "github"), &[Required("secretRef")]),
        ],
        "OCIRepository" => &[
            Is("url", &OCI_URL),
            Is("ref.digest", &DIGEST),
            If(
                Unset("ref.digest"),
                &[Is("ref.semver", &RANGE), If(Set("ref.semver"), &[Is("ref.semverFilter", &PATTERN)])],
            ),
        ],
        "HelmRepository" => &[
            If(Equals("type", "|default"), &[Is("url", &NOT_OCI)]),
            // Nothing fails until a chart is taken from it.
            If(Equals("type", "oci"), &[Warn(&[Is("url", &ONLY_OCI)])]),
        ],
        "Bucket" => &[If(Equals("provider", "|generic|aws"), &[Is("endpoint", &ENDPOINT)])],
        "HelmChart" => CHART,
        "HelmRelease" => &[Also(EXPRESSIONS), Inside("chart.spec", CHART), Is("releaseName", &RELEASE)],
        "Kustomization" => EXPRESSIONS,
        "Receiver" => &[Is("resourceFilter", &CEL)],
        "Provider" => &[Is("commitStatusExpr", &CEL)],
        // The controller reports the pattern with each event, and goes on.
        "Alert" => &[Warn(&[Is("inclusionList.* exclusionList.*", &PATTERN)])],
        "ImageRepository" => &[Is("image", &IMAGE), Is("exclusionList.*", &PATTERN)],
        "ImagePolicy" => &[Is("policy.semver.range", &RANGE), Is("filterTags.pattern", &PATTERN)],
        _ => &[],
    }
}

pub(super) fn check(object: &Node, flux: &Flux, validator: &mut Validator<'_>) {
    if !Gvk::of(object).group.ends_with(FLUX_DOMAIN) || validator.partial {
        return;
    }
    rule::each(object, "spec", validator, &mut |spec, validator| {
        rule::apply(rules(object.kind()), spec, validator);
        let is_confined =
            |(kind, controller, _): &&(&str, &str, &str)| *kind == object.kind() && is_locked_down(flux, controller);
        let Some(((_, controller, paths), own)) =
            CONFINED.iter().find(is_confined).zip(rule::given(object, "metadata.namespace"))
        else {
            return;
        };
        rule::each(spec, paths, validator, &mut |namespace, validator| {
            if !namespace.text().is_empty() && namespace.text() != own.text() {
                let problem = format!("is another namespace, and {controller} runs with `--no-cross-namespace-refs`");
                let kind = if *controller == NOTIFIER { FaultKind::Doubtful } else { FaultKind::Other };
                validator.report(kind, &namespace.span, "", &problem, "put both objects into one namespace");
            }
        });
    });
}

fn is_locked_down(flux: &Flux, controller: &str) -> bool {
    let flags = flux.flags.iter().filter(|(owner, _)| owner == controller);
    let last = flags.filter_map(|(_, flag)| flag.strip_prefix("--no-cross-namespace-refs")).next_back();
    matches!(last, Some("" | "=true"))
}
