//! What the parts of a graph that were not built could hide.

use super::{Graph, State, Unit, UnitKind, installation};
use crate::format::yaml;
use crate::k8s::object::kinds::FLUX_DOMAIN;
use crate::k8s::object::{HelmRelease, ObjectKey};

impl Graph {
    /// The first unit that was not built in full, and that could apply an object. One that `needs` it first cannot.
    pub(crate) fn could_hide(&self, key: &ObjectKey, needs: &dyn Fn(&Unit) -> bool) -> Option<&Unit> {
        let mut unbuilt = self.unbuilt_positions().iter().map(|&position| &self.units[position]);
        unbuilt.find(|unit| self.reaches(unit, key) && !needs(unit) && self.may_have_source(unit))
    }

    /// A Kustomization without a source applies nothing.
    fn may_have_source(&self, unit: &Unit) -> bool {
        if !matches!(unit.state, State::NoSource) {
            return true;
        }
        let (source, others) =
            (unit.source().key, self.unbuilt_positions().iter().map(|&position| &self.units[position]));
        self.external(&source).is_some()
            || others.filter(|other| !matches!(other.state, State::NoSource)).any(|other| self.reaches(other, &source))
    }

    fn reaches(&self, unit: &Unit, key: &ObjectKey) -> bool {
        let is_fluxs = key.group_kind().group.ends_with(FLUX_DOMAIN);
        let is_in = |namespace: &str| key.namespace.is_empty() || key.namespace == namespace;
        match &unit.kind {
            _ if unit.is_remote() => false,
            UnitKind::HelmRelease(_) => !is_fluxs && is_in(HelmRelease(&unit.definition).target_namespace()),
            UnitKind::Kustomization if self.installs_flux(unit) => !is_fluxs && is_in("flux-system"),
            UnitKind::Kustomization => {
                unit.spec("targetNamespace").is_none_or(|target| target.has_unknown() || is_in(target.text()))
            }
            UnitKind::ResourceSet(_) => {
                let templates =
                    ["resources", "resourcesTemplate", "steps"].into_iter().filter_map(|field| unit.spec(field));
                let text: String = templates
                    .map(|template| yaml::to_json(template).to_string().replace(['"', '\\', ' ', '\''], ""))
                    .collect();
                let yields = |kind: &str| text.contains(&format!("kind:{kind}"));
                [&key.kind, "Kustomization", "ResourceSet", "<<"].into_iter().any(yields)
                    || (!is_fluxs && yields("HelmRelease"))
            }
        }
    }

    /// Whether all that a Kustomization lacks are Flux's own manifests.
    fn installs_flux(&self, unit: &Unit) -> bool {
        match unit.state {
            State::Partial(_) => unit.remote_resources.iter().all(|url| installation::version_in_url(url).is_some()),
            _ => self.find(&unit.source().key).is_some_and(installation::is_manifests),
        }
    }
}
