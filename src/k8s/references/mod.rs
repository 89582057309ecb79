//! Which fields of an object name others, and which objects have others made in the cluster. Both are tables.

mod fields;
mod image;
mod producers;
mod table;

pub(crate) use self::image::image_fault;
pub(crate) use self::producers::{ANY, Made, PRODUCERS, Producer, comes_with_flux, comes_with_kubernetes, fits};
pub(crate) use self::producers::{is_filled_in_cluster, makes_nothing};
pub(crate) use self::table::{OF_CONTAINERS, OF_OBJECTS, OF_OTHERS, OF_PODS};
use crate::format::yaml::{Node, Tag};
use crate::k8s::object::{GroupKind, Gvk, ObjectKey, names};

/// A field that names an object.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    /// The way to the name. Spaces separate several. If it ends in `name`, the fields `kind`, `group`, `apiVersion` and
    /// `namespace` beside it count too.
    pub(crate) field: &'a str,
    /// The kinds that it may name, the usual one first. With [`ANY`] last, it may name others; where it then
    /// gives no group, that of the target is [`ANY`].
    pub(crate) names: &'a str,
    pub(crate) wants: Wants<'a>,
    pub(crate) need: Need,
}

/// What the named object must have. A path starts beside the name.
#[derive(Clone, Copy)]
pub(crate) enum Wants<'a> {
    Nothing,
    KeyAt(&'a str),
    Key(&'a str),
    PortAt(&'a str),
    /// The field `port`, which has this default.
    PortOr(&'a str),
    ListenerAt(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// Without the object, a pod does not start or Flux does not reconcile.
    ToStart,
    /// The same, and a rule of its own reports the absence.
    AsInput,
    /// Without it, the user is there and does not do its job.
    ToWork,
    /// The object need not exist, or the field only looks like a reference: in the values of a chart that is not rendered,
    /// or in a kind that gen does not know.
    Probably,
}

/// One place at which an object names another.
pub(crate) struct Link<'a> {
    pub(crate) target: ObjectKey,
    /// The field with the name.
    pub(crate) place: &'a Node,
    pub(crate) need: Need,
    pub(crate) parts: Vec<Part<'a>>,
}

/// Something that the target must have.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) kind: PartKind,
    /// A name, or the number of a port.
    pub(crate) name: &'a str,
    pub(crate) place: &'a Node,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum PartKind {
    Key,
    Port,
    Listener,
}

impl PartKind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Port => "port",
            Self::Listener => "listener",
        }
    }
}

/// The text of a field, unless it is empty or waits for a value.
pub(crate) fn known_text(field: &Node) -> Option<&str> {
    let is_known = field.scalar()?.tag != Tag::Unknown && !field.text().contains(['$', '{', '*']);
    Some(field.text()).filter(|text| is_known && !text.is_empty())
}

/// Whether a kind that something names has no namespace.
pub(crate) fn is_global(kind: GroupKind<'_>) -> bool {
    let others = ["Namespace", "Node", "PersistentVolume", "CustomResourceDefinition", "APIService"];
    others.contains(&kind.kind)
        || (kind.kind.ends_with("Class") && kind.kind != "SecretProviderClass")
        || kind.group == "admissionregistration.k8s.io"
        || kind.kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty())
}

impl<'a> Row<'a> {
    /// Those that are not optional and whose target is known. `namespace` is that of the object which holds `node`.
    pub(crate) fn links(self, node: &'a Node, namespace: &str, found: &mut dyn FnMut(Link<'a>)) {
        for path in self.field.split(' ') {
            let is_in_reference = path.ends_with(".name");
            fields::visit(node, path, &mut |holder, place| {
                let Some(target) = self.target(is_in_reference.then_some(holder), place, namespace) else { return };
                if holder.get("optional").is_none_or(|optional| !optional.is_true(&[]) && !optional.has_unknown()) {
                    found(Link { target, place, need: self.need, parts: self.parts(holder, place) });
                }
            });
        }
    }

    fn target(self, reference: Option<&Node>, place: &Node, namespace: &str) -> Option<ObjectKey> {
        let name = known_text(place).filter(|name| self.need != Need::Probably || names::is_dns_subdomain(name))?;
        // The outer `None` is a value that gen cannot know.
        let beside = |field: &str| match reference.and_then(|reference| reference.get(field)) {
            Some(value) if !value.text().is_empty() => known_text(value).map(Some),
            _ => Some(None),
        };
        let version = beside("apiVersion")?.map(|version| Gvk::new(version, "").group);
        let group = beside("group")?.or(beside("apiGroup")?).or(version);
        let mut listed = self.names.split(' ').filter(|kind| *kind != ANY).map(GroupKind::parse);
        let written = beside("kind")?;
        let usual = listed.find(|listed| written.is_none_or(|kind| kind == listed.kind));
        let kind = match usual.filter(|usual| group.is_none_or(|group| group == usual.group)) {
            Some(usual) => usual,
            None if self.names.ends_with(ANY) => GroupKind { group: group.unwrap_or(ANY), kind: written? },
            None => return None,
        };
        let namespace = if is_global(kind) { "" } else { beside("namespace")?.unwrap_or(namespace) };
        (is_global(kind) || !namespace.is_empty()).then(|| ObjectKey::in_group(kind, namespace, name))
    }

    fn parts(self, holder: &'a Node, place: &'a Node) -> Vec<Part<'a>> {
        let (kind, paths) = match self.wants {
            Wants::Nothing => return Vec::new(),
            Wants::Key(name) => return vec![Part { kind: PartKind::Key, name, place }],
            Wants::PortOr(name) if holder.get("port").is_none() => {
                return vec![Part { kind: PartKind::Port, name, place }];
            }
            Wants::PortOr(_) => (PartKind::Port, "port"),
            Wants::KeyAt(paths) => (PartKind::Key, paths),
            Wants::PortAt(paths) => (PartKind::Port, paths),
            Wants::ListenerAt(paths) => (PartKind::Listener, paths),
        };
        let mut parts = Vec::new();
        for path in paths.split(' ') {
            fields::visit(holder, path, &mut |_, place| {
                parts.extend(known_text(place).map(|name| Part { kind, name, place }));
            });
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::diag::Span;
    use crate::format::yaml;

    fn links(text: &str) -> Vec<String> {
        let (object, mut found) = (yaml::parse_one(text, &Span::default()).unwrap(), Vec::new());
        let is_for = |kinds: &str| kinds.split(' ').any(|kind| object.is(GroupKind::parse(kind)));
        for row in OF_OBJECTS.iter().filter(|(kinds, _)| is_for(kinds)).flat_map(|(_, rows)| *rows) {
            row.links(&object, "shop", &mut |link| {
                found.push(link.parts.iter().fold(link.target.to_string(), |text, part| text + ":" + part.name));
            });
        }
        found
    }

    #[test]
    fn the_fields_beside_a_name_choose_its_kind_and_namespace() {
        let route = "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, spec: {parentRefs: [{name: edge,
            namespace: net, sectionName: https}], rules: [{backendRefs: [{name: web, port: 80}, {name: '${APP}'},
            {name: far, kind: Backend, group: a.example}, {name: odd, group: a.example}]}]}}";
        assert_eq!(links(route), ["Gateway net/edge:https", "Service shop/web:80"]);
        let binding =
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: ClusterRole, name: a},
            subjects: [{kind: User, name: b}, {kind: ServiceAccount, name: c}]}";
        assert_eq!(links(binding), ["ClusterRole a", "ServiceAccount shop/c"]);
    }

    #[test]
    fn an_optional_reference_is_no_link() {
        let from =
            "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {postBuild: {substituteFrom:
            [{kind: Secret, name: a, optional: true}, {kind: ConfigMap, name: b, optional: false}]}}}";
        assert_eq!(links(from), ["ConfigMap shop/b"]);
    }
}
