//! A HelmRelease.

use crate::format::yaml::Node;
use crate::k8s::object::Reference;

#[derive(Clone, Copy)]
pub(crate) struct HelmRelease<'a>(pub(crate) &'a Node);

/// An entry of `valuesFrom`.
pub(crate) struct ValuesReference<'a> {
    pub(crate) field: &'a Node,
    /// The ConfigMap or the Secret.
    pub(crate) object: Reference,
}

impl<'a> HelmRelease<'a> {
    /// What helm-controller knows a release by, each part with its field. It uninstalls when one changes.
    pub(crate) fn identity(self) -> [(&'static str, String); 3] {
        let (name, namespace) = (self.0.name(), self.0.namespace());
        let given = |field: &str| self.0.given(&["spec", field]);
        let default_name = given("targetNamespace").map_or(name.to_owned(), |target| format!("{target}-{name}"));
        let or = |field: &'static str, default: &str| (field, given(field).unwrap_or(default).to_owned());
        [or("releaseName", &default_name), or("targetNamespace", namespace), or("storageNamespace", namespace)]
    }

    /// The namespace of the objects that name none.
    pub(crate) fn target_namespace(self) -> &'a str {
        self.0.given(&["spec", "targetNamespace"]).or(self.0.given(&["metadata", "namespace"])).unwrap_or("default")
    }

    /// Whether its install makes a Namespace of that name in its own cluster.
    pub(crate) fn creates_namespace(self, name: &str) -> bool {
        self.0.text_at(&["spec", "targetNamespace"]) == name && self.0.is_true(&["spec", "install", "createNamespace"])
    }

    pub(crate) fn chart_ref(self) -> Option<Reference> {
        Some(Reference::new(self.0.spec("chartRef")?, "", self.0.namespace()))
    }

    /// The HelmChart that it has Flux make, unless it has a `chartRef`.
    pub(crate) fn chart_template(self) -> Option<&'a Node> {
        self.0.spec("chart")
    }

    /// The objects that it names for its chart.
    pub(crate) fn sources(self) -> impl Iterator<Item = Reference> + use<> {
        let of_template = self.chart_template().and_then(|template| template.spec("sourceRef"));
        self.chart_ref().into_iter().chain(of_template.map(|field| Reference::new(field, "", self.0.namespace())))
    }

    pub(crate) fn values(self) -> Option<&'a Node> {
        self.0.spec("values")
    }

    pub(crate) fn values_from(self) -> impl Iterator<Item = ValuesReference<'a>> + use<'a> {
        let reference = move |field| ValuesReference { field, object: Reference::new(field, "", self.0.namespace()) };
        self.0.list_at(&["spec", "valuesFrom"]).iter().map(reference)
    }

    /// What an upgrade does with the chart's `crds/`: `Skip`, `Create` or `CreateReplace`.
    pub(crate) fn crds_on_upgrade(self) -> &'a str {
        self.0.given(&["spec", "upgrade", "crds"]).unwrap_or("Skip")
    }
}

impl<'a> ValuesReference<'a> {
    pub(crate) fn values_key(&self) -> &'a str {
        self.field.given(&["valuesKey"]).unwrap_or("values.yaml")
    }

    pub(crate) fn target_path(&self) -> &'a str {
        self.field.text_at(&["targetPath"])
    }
}
