//! Makes the fields that name another object follow its renaming.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::config::Referent;
use super::edit;
use super::fieldspec::{Create, FieldSpec};
use super::resource::{History, NO_NAMESPACE, Resource, effective_id};
use super::schemas::Schemas;
use super::set::Resources;
use crate::base::diag::{Error, Result, Span};
use crate::format::yaml::{Node, Tag};
use crate::k8s::object::{Gvk, Id};

/// An object as references see it: a copy of its identity, which stays readable while objects are changed.
struct Known {
    resource: Resource,
    namespace: CompactString,
    original_namespace: CompactString,
}

impl Known {
    fn new(resource: &Resource, schemas: &Schemas) -> Self {
        let copy = |node: &Node, keys: [&'static str; 2]| {
            Node::map(keys.into_iter().filter_map(|key| Some((key, node.get(key)?.clone()))))
        };
        let mut node = copy(&resource.node, ["apiVersion", "kind"]);
        node.set("metadata", copy(resource.node.get("metadata").unwrap_or(&resource.node), ["name", "namespace"]));
        node.span = resource.node.span.clone();
        Self {
            namespace: effective_id(&resource.node, schemas).namespace.into(),
            original_namespace: resource.original_id(schemas).namespace.into(),
            resource: Resource { history: resource.history.clone(), ..Resource::new(node) },
        }
    }

    fn id(&self) -> Id<'_> {
        Id::of(&self.resource.node)
    }

    fn was(&self, filter: Gvk<'_>) -> bool {
        self.resource.former_ids().any(|id| id.gvk.passes(filter))
    }
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Scope<'a> {
    Anywhere,
    Now(&'a str),
    Originally(&'a str),
}

#[derive(Default)]
struct Index<'a> {
    /// The objects that had a name before, in order.
    by_former_name: HashMap<(&'a str, Scope<'a>), Vec<&'a Known>>,
    /// For each original namespace, where its objects are now.
    moves: HashMap<&'a str, HashSet<&'a str>>,
}

pub(super) fn follow_renamings(set: &mut Resources<'_>, referents: &[Referent]) -> Result<()> {
    let schemas = set.schemas;
    let known: Vec<Known> = set.iter().map(|resource| Known::new(resource, schemas)).collect();
    let mut index = Index::default();
    for object in &known {
        index.moves.entry(&object.original_namespace).or_default().insert(&object.namespace);
        for id in object.resource.former_ids() {
            for scope in [Scope::Anywhere, Scope::Now(&object.namespace), Scope::Originally(&object.original_namespace)]
            {
                let listed = index.by_former_name.entry((id.name, scope)).or_default();
                if listed.last().is_none_or(|last| !std::ptr::eq(*last, object)) {
                    listed.push(object);
                }
            }
        }
    }
    let mut fields_by_kind: HashMap<Gvk<'_>, Vec<(Gvk<'_>, &FieldSpec)>> = HashMap::default();
    for (resource, own) in set.iter_mut().zip(&known) {
        let gvk = own.resource.original_id(schemas).gvk;
        let fields = fields_by_kind.entry(gvk).or_insert_with(|| {
            let all =
                referents.iter().flat_map(|referent| referent.field_specs.iter().map(|spec| (referent.gvk(), spec)));
            all.filter(|(_, spec)| gvk.passes(spec.gvk())).collect()
        });
        if fields.is_empty() {
            continue;
        }
        let subject_namespaces = subject_namespaces(&resource.node)?;
        let role = ["apiGroup", "kind"]
            .map(|key| resource.node.dig(&["roleRef", key]).map(|field| CompactString::from(field.spelling())));
        for &(target, spec) in fields.iter() {
            let role = match &role {
                [Some(group), Some(kind)] if spec.path.ends_with("roleRef/name") => {
                    Some(Gvk { group, version: "", kind })
                }
                _ => None,
            };
            let referrer = Referrer { index: &index, own, subject_namespaces: &subject_namespaces, target, role };
            spec.visit(&mut resource.node, Create::Nothing, &mut |field| match field.is_list() {
                true => field.items_mut().iter_mut().try_for_each(|item| referrer.update(item)),
                false => referrer.update(field),
            })?;
        }
    }
    Ok(())
}

/// A RoleBinding may also name the service accounts of the namespaces that its subjects give.
fn subject_namespaces(object: &Node) -> Result<Vec<String>> {
    let subjects = object.get("subjects").filter(|_| object.kind() == "RoleBinding").map_or(&[][..], Node::items);
    let accounts = subjects.iter().filter(|subject| subject.kind() == "ServiceAccount");
    let text = |field: &Node| match field.scalar().map(|scalar| scalar.tag) {
        Some(Tag::Str | Tag::Open) => Ok(field.text().to_owned()),
        _ => Err(edit::wrong_type(field, "the name of a namespace")
            .hint("give the subject's namespace, or remove the field")),
    };
    let mut namespaces: Vec<String> =
        accounts.filter_map(|subject| subject.get("namespace")).map(text).collect::<Result<_>>()?;
    namespaces.sort_unstable();
    namespaces.dedup();
    Ok(namespaces)
}

/// One field of one object, and the kind that it may name.
struct Referrer<'a> {
    index: &'a Index<'a>,
    own: &'a Known,
    subject_namespaces: &'a [String],
    target: Gvk<'a>,
    /// For `roleRef`, the kind that it gives.
    role: Option<Gvk<'a>>,
}

impl<'a> Referrer<'a> {
    fn update(&self, field: &mut Node) -> Result<()> {
        let span = field.span.clone();
        if field.is_null() {
            return Ok(());
        }
        if field.scalar().is_some() {
            return match self.choose(field.spelling(), None, false, &span)?.map(|object| object.id().name) {
                Some(name) if name != field.spelling() => edit::assign(field, name, Tag::Open, &span),
                _ => Ok(()),
            };
        }
        let name = field.get("name").ok_or_else(|| edit::wrong_type(field, "a name, or a mapping with `name`"))?;
        let (old_name, name_span) = (name.spelling(), name.span.clone());
        let Some(object) = self.choose(old_name, field.get("namespace").map(Node::spelling), true, &span)? else {
            return Ok(());
        };
        let Id { name, namespace, .. } = object.id();
        edit::put(field, "name", name, Tag::Open, &name_span)?;
        if namespace.is_empty() { Ok(()) } else { edit::put(field, "namespace", namespace, Tag::Open, &span) }
    }

    fn is_global(&self) -> bool {
        self.own.namespace == NO_NAMESPACE
    }

    fn is_subject_namespace(&self, namespace: &str) -> bool {
        self.subject_namespaces.binary_search_by(|listed| listed.as_str().cmp(namespace)).is_ok()
    }

    fn can_reach(&self, object: &Known) -> bool {
        self.is_global()
            || object.namespace == NO_NAMESPACE
            || object.namespace == self.own.namespace
            || (object.id().gvk.kind == "ServiceAccount" && self.is_subject_namespace(object.id().namespace))
    }

    /// The objects that had `name`, as near as the index can narrow them down.
    fn candidates(&self, name: &str, namespace: Option<&str>) -> Vec<&'a Known> {
        let listed = |scope: Scope<'_>| self.index.lookup(name, scope);
        let Some(namespace) = namespace else {
            return match self.is_global() || !self.subject_namespaces.is_empty() {
                true => listed(Scope::Anywhere),
                false => [listed(Scope::Now(&self.own.namespace)), listed(Scope::Now(NO_NAMESPACE))].concat(),
            };
        };
        // A namespace means what it meant originally if anything within reach started there.
        let visible = |now: &HashSet<&str>| {
            self.is_global()
                || now.contains(self.own.namespace.as_str())
                || self.subject_namespaces.iter().any(|listed| now.contains(listed.as_str()))
        };
        match self.index.moves.get(namespace).is_some_and(visible) {
            true if self.is_global() || !self.subject_namespaces.is_empty() => listed(Scope::Originally(namespace)),
            true => listed(Scope::Now(&self.own.namespace))
                .into_iter()
                .filter(|object| object.original_namespace == namespace)
                .collect(),
            false => listed(Scope::Now(namespace)),
        }
    }

    fn choose(
        &self,
        name: &str,
        namespace: Option<&str>,
        sets_namespace: bool,
        span: &Span,
    ) -> Result<Option<&'a Known>> {
        let mut found = self.candidates(name, namespace);
        found.retain(|object| {
            object.was(self.target) && self.role.is_none_or(|role| object.was(role)) && self.can_reach(object)
        });
        // Among several, prefer those that passed through the same layers as the referrer.
        for strictly in [false, true] {
            if found.len() > 1 {
                found.retain(|object| shares_affixes(&object.resource.history, &self.own.resource.history, strictly));
            }
        }
        let outcome =
            |object: &Known| (object.id().name.to_owned(), sets_namespace.then(|| object.id().namespace.to_owned()));
        if found.windows(2).all(|pair| outcome(pair[0]) == outcome(pair[1])) {
            return Ok(found.first().copied());
        }
        let error = Error::at(span, format!("`{name}` in {} could mean several objects", self.own.id()));
        let error = found
            .iter()
            .take(5)
            .fold(error, |error, object| error.note(format!("{} at {}", object.id(), object.resource.node.span)));
        Err(error.hint("write the final name of the object that you mean, with its prefix and suffix"))
    }
}

impl<'a> Index<'a> {
    fn lookup(&self, name: &str, scope: Scope<'_>) -> Vec<&'a Known> {
        let by_former_name: &HashMap<(&str, Scope<'_>), Vec<&'a Known>> = &self.by_former_name;
        by_former_name.get(&(name, scope)).cloned().unwrap_or_default()
    }
}

/// Whether the outer layers gave both the same prefixes and suffixes. Unless `strictly`, having none agrees with any.
fn shares_affixes(a: &History, b: &History, strictly: bool) -> bool {
    let agree = |a: &[CompactString], b: &[CompactString]| match a.is_empty() || b.is_empty() {
        true => !strictly || a.len() == b.len(),
        false => a.ends_with(b) || b.ends_with(a),
    };
    agree(&a.prefixes, &b.prefixes) && agree(&a.suffixes, &b.suffixes)
}
