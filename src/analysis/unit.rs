//! One Kustomization, HelmRelease or ResourceSet, and what it applies.

use std::sync::Arc;

use crate::base::diag::{Error, Gap, Reach, Setting, Span};
use crate::engine::flux::{Ciphertext, Remark};
use crate::engine::helm::UnusedValue;
use crate::engine::kustomize::Attempt;
use crate::engine::resource_set;
use crate::format::yaml::Node;
use crate::k8s::object::{Kustomization, ObjectKey, Reference, kinds};
use crate::k8s::redact::Redactor;

/// The kinds of object that yield others.
pub(crate) enum UnitKind {
    Kustomization,
    HelmRelease(Release),
    /// Its objects are in the unit.
    ResourceSet(resource_set::Rendered),
}

#[derive(Default)]
pub(crate) struct Release {
    /// So many of its first objects come from the chart's `crds/`.
    pub(super) crds: usize,
    /// Its chart was edited, and Flux waits for a new version.
    pub(crate) is_held_back: bool,
    pub(crate) chart_name: Option<String>,
    /// Its chart may leave out the objects whose CRDs the cluster lacks.
    pub(crate) may_ask_for_apis: bool,
    pub(crate) unused_values: Vec<UnusedValue>,
    /// What could not be checked of its values.
    pub(crate) gaps: Vec<Gap>,
}

pub(crate) enum State {
    Built,
    /// Built around remote resources, or rendered without values, that are not at hand. There is a gap for each.
    Partial(Vec<Gap>),
    /// Left out by design, such as a source that is another repository.
    NotBuilt(Gap),
    /// A Kustomization whose source nothing defines that was built.
    NoSource,
    /// A HelmRelease that nobody has asked for.
    NotRendered,
    Failed(Error),
}

pub(crate) struct Unit {
    pub(crate) kind: UnitKind,
    /// The object itself.
    pub(crate) definition: Node,
    pub(crate) key: ObjectKey,
    /// The position of the unit that applies this one.
    pub(crate) parent: Option<usize>,
    /// gen made the definition up, so it says nothing of decryption.
    pub(crate) is_assumed: bool,
    pub(crate) state: State,
    pub(crate) objects: Vec<Node>,
    pub(crate) ciphertexts: Vec<Ciphertext>,
    pub(crate) remarks: Vec<Remark>,
    /// What its patches have matched.
    pub(crate) attempts: Vec<Attempt>,
    /// Flux substitutes variables in its objects.
    pub(crate) substitutes: bool,
    /// The URLs of the remote resources that are left out.
    pub(super) remote_resources: Vec<String>,
    /// In a comparison, what it is built from. A Kustomization has this only if it was not built in full.
    pub(crate) inputs: Option<InputDigests>,
    /// The credentials that git holds in clear for any Secret of the cluster, and their places.
    pub(super) leaked: Arc<[(Span, String)]>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct InputDigests {
    /// Without the values of secrets.
    pub(crate) public: String,
    pub(crate) all: String,
}

impl UnitKind {
    /// `None` for an object that yields no others.
    pub(super) fn of(object: &Node) -> Option<Self> {
        match object {
            _ if object.is(kinds::KUSTOMIZATION) => Some(Self::Kustomization),
            _ if object.is(kinds::HELM_RELEASE) => Some(Self::HelmRelease(Release::default())),
            _ => object.is(kinds::RESOURCE_SET).then(|| Self::ResourceSet(<_>::default())),
        }
    }
}

impl Unit {
    /// One that has not been built yet.
    pub(super) fn new(kind: UnitKind, definition: Node, parent: Option<usize>) -> Self {
        let key = ObjectKey::of(&definition);
        let state = match kind {
            UnitKind::Kustomization => State::NoSource,
            UnitKind::HelmRelease(_) | UnitKind::ResourceSet(_) => State::NotRendered,
        };
        let (objects, ciphertexts, remarks, attempts, remote_resources, inputs, leaked) = <_>::default();
        Self {
            kind,
            definition,
            key,
            parent,
            is_assumed: false,
            state,
            objects,
            ciphertexts,
            remarks,
            attempts,
            substitutes: false,
            remote_resources,
            inputs,
            leaked,
        }
    }

    pub(crate) fn is_kustomization(&self) -> bool {
        matches!(self.kind, UnitKind::Kustomization)
    }

    pub(crate) fn release(&self) -> Option<&Release> {
        if let UnitKind::HelmRelease(release) = &self.kind { Some(release) } else { None }
    }

    pub(crate) fn resource_set(&self) -> Option<&resource_set::Rendered> {
        if let UnitKind::ResourceSet(set) = &self.kind { Some(set) } else { None }
    }

    pub(crate) fn is_built(&self) -> bool {
        matches!(self.state, State::Built)
    }

    /// Whether it was built, if only in part.
    pub(crate) fn has_objects(&self) -> bool {
        matches!(self.state, State::Built | State::Partial(_))
    }

    pub(crate) fn spec(&self, field: &str) -> Option<&Node> {
        self.definition.spec(field)
    }

    /// Its definition as a Kustomization. That of another kind has no path, source or variables.
    pub(crate) fn kustomization(&self) -> Kustomization<'_> {
        Kustomization(&self.definition)
    }

    pub(crate) fn path(&self) -> String {
        self.kustomization().path()
    }

    pub(crate) fn source(&self) -> Reference {
        self.kustomization().source()
    }

    pub(crate) fn variable_sources(&self) -> impl Iterator<Item = Reference> {
        self.kustomization().variable_sources()
    }

    pub(crate) fn depends_on(&self) -> impl Iterator<Item = Reference> {
        let fields = self.definition.list_at(&["spec", "dependsOn"]);
        fields.iter().map(|field| Reference::new(field, &self.key.kind, &self.key.namespace))
    }

    pub(crate) fn decrypts(&self) -> bool {
        self.is_assumed || self.spec("decryption").is_some()
    }

    pub(crate) fn is_suspended(&self) -> bool {
        match self.kind {
            UnitKind::ResourceSet(_) => resource_set::has_switch(&self.definition, "reconcile", "disabled"),
            _ => self.definition.is_suspended(),
        }
    }

    /// Its objects go to another cluster.
    pub(crate) fn is_remote(&self) -> bool {
        self.spec("kubeConfig").is_some()
    }

    /// The gaps that it leaves, if it is left out by design, or a part of it is.
    pub(crate) fn gaps(&self) -> Vec<Gap> {
        match &self.state {
            State::Partial(gaps) => gaps.clone(),
            State::NotBuilt(gap) => vec![gap.clone()],
            State::NoSource => {
                let source = self.source();
                let setting = Setting::pair("sources", &format!("{}/{}", source.key.namespace, source.key.name), ".");
                let error = absent(&source).hint("if it holds this repository, say so in gen.yaml:").setting(setting);
                error.into_gap(&self.key, Reach::Objects).into_iter().collect()
            }
            State::Built | State::NotRendered | State::Failed(_) => Vec::new(),
        }
    }

    pub(crate) fn gap(&self) -> Option<Gap> {
        self.gaps().into_iter().next()
    }

    /// Why its build failed, with its name.
    pub(crate) fn failure(&self) -> Option<Error> {
        let State::Failed(error) = &self.state else { return None };
        Some(error.clone().note(format!("this stops the {}", self.key)))
    }

    /// What hides the secrets among its objects. Most of what a chart renders has one place, so no copy can be traced there.
    pub(crate) fn redactor(&self) -> Redactor {
        Redactor::new(if self.release().is_some() { &[] } else { &self.objects }).with_values(self.leaked.clone())
    }

    /// Its objects as they may be shown.
    pub(crate) fn take_redacted_objects(&mut self) -> Vec<Node> {
        let (redactor, mut objects) = (self.redactor(), std::mem::take(&mut self.objects));
        objects.iter_mut().for_each(|object| redactor.hide(object));
        objects
    }

    /// Whether one of its objects is from a chart's `crds/`, which Helm only ever adds.
    pub(crate) fn is_from_crds(&self, object: &Node) -> bool {
        self.release().is_some_and(|release| self.objects[..release.crds].iter().any(|crd| std::ptr::eq(crd, object)))
    }
}

impl State {
    /// That of a unit whose build ended with an error, which is a gap or a failure.
    pub(super) fn left_out(error: Error, unit: &ObjectKey, reach: Reach) -> Self {
        error.into_gap(unit, reach).map_or_else(Self::Failed, Self::NotBuilt)
    }
}

/// Why something is not built that needs an object which the graph lacks.
pub(super) fn absent(needed: &Reference) -> Error {
    Error::not_built(&needed.span, format_args!("the {} is not in what was built", needed.key))
}

/// Why something is not built whose settings gen cannot know.
pub(super) fn unknown_setting(field: &Node, subject: &str) -> Error {
    Error::not_built(&field.span, format_args!("{subject} depends on a value that only the cluster or a key can give"))
        .hint("pass it with `--var`, or give it in gen.yaml:")
        .setting(variable_setting(field))
}

/// The lines that give the first variable in a field a value.
pub(crate) fn variable_setting(field: &Node) -> Setting {
    let text = crate::format::yaml::to_json(field).to_string();
    let name =
        text.split_once("${").and_then(|(_, rest)| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    Setting::pair("variables", name.unwrap_or("NAME"), "VALUE")
}
