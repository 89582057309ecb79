//! The charts and images that an app runs, and the fields that say so.

use super::App;
use crate::analysis::Graph;
use crate::base::diag::Span;
use crate::base::tree::path;
use crate::format::yaml::{self, Node, Scalar, Tag};
use crate::k8s::object::{self, HelmRelease, Image, ObjectKey, kinds};
use crate::k8s::redact::{MASK, UNKNOWN};
use crate::k8s::references::image_fault;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum VersionKind {
    Chart,
    Image,
}

/// One step of a path into an object.
#[derive(Clone, PartialEq)]
pub(crate) enum Part {
    Key(String),
    Index(usize),
}

/// The fields in which a version is written.
#[derive(Clone, PartialEq)]
pub(crate) enum Form {
    /// `NAME:TAG@DIGEST`, under this key.
    Reference(String),
    /// The name and the tag under these keys, and perhaps `registry` and `digest`.
    Parts { name: &'static str, tag: &'static str },
    /// The `version` of a chart from a HelmRepository.
    Chart,
    /// The `ref` of an OCIRepository.
    Artifact,
    /// None: the chart is whatever this source holds.
    Source(ObjectKey),
}

#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) kind: VersionKind,
    /// For an image whose name only the chart has, the path of its values.
    pub(crate) name: String,
    /// Empty where it is left to the chart or its source.
    pub(crate) version: String,
    /// The HelmRelease or the workload.
    pub(crate) member: ObjectKey,
    /// What tells it from the member's others, in any cluster.
    pub(crate) place: String,
    /// The object with its fields, and the path to their mapping.
    pub(crate) object: ObjectKey,
    pub(crate) path: Vec<Part>,
    /// The single values of that mapping.
    pub(crate) fields: Node,
    pub(crate) form: Form,
}

impl VersionKind {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Chart => "chart",
            Self::Image => "image",
        }
    }
}

impl Version {
    /// The keys that hold the version itself, the most telling first.
    pub(crate) fn keys(&self) -> Vec<&str> {
        match &self.form {
            Form::Reference(key) => vec![key.as_str()],
            Form::Parts { tag, .. } => vec![*tag, "digest"],
            Form::Chart => vec!["version"],
            Form::Artifact => vec!["semver", "tag", "digest", "semverFilter"],
            Form::Source(_) => Vec::new(),
        }
    }

    /// Where it is written, or else the field nearest to where it would be.
    pub(crate) fn span(&self) -> &Span {
        let own = self.keys().into_iter().find_map(|key| self.fields.get(key));
        &own.or_else(|| self.fields.children().next()).unwrap_or(&self.fields).span
    }

    /// Whether the version itself waits for nothing that only the cluster or a key can give.
    pub(crate) fn is_known(&self) -> bool {
        !["${", MASK, UNKNOWN].iter().any(|mark| self.version.contains(mark)) && !self.is_wholly_unknown()
    }

    fn is_wholly_unknown(&self) -> bool {
        matches!(self.form, Form::Reference(_))
            && (self.name.ends_with('}') || self.name.ends_with(MASK))
            && self.version.is_empty()
    }

    /// The version, or words for its absence.
    pub(crate) fn shown(&self) -> String {
        match &self.form {
            Form::Source(source) => format!("(from {})", source.name),
            _ if self.is_wholly_unknown() => UNKNOWN.to_owned(),
            _ if self.version.is_empty() => "(default)".to_owned(),
            _ => self.version.clone(),
        }
    }

    /// Whether both are the same thing in two clusters.
    pub(crate) fn corresponds_to(&self, other: &Self) -> bool {
        (self.kind, &self.member.kind, &self.member.name, &self.place)
            == (other.kind, &other.member.kind, &other.member.name, &other.place)
    }
}

impl App<'_> {
    /// Each member's chart, and then its images. Nothing in them is secret.
    pub(crate) fn versions(&self) -> Vec<Version> {
        let mut found = Vec::new();
        for member in &self.members {
            let key = ObjectKey::of(member);
            let is_release = member.is(kinds::HELM_RELEASE);
            let mut object = (*member).clone();
            if is_release {
                found.extend(chart(member, self.graph));
                object.get_or_insert("spec", Node::null).set("values", values(member, self.graph));
            }
            hide_secrets(&mut object, self.graph);
            let mut search = Search { member: key, is_release, path: Vec::new(), found: &mut found };
            object.get("spec").into_iter().for_each(|spec| search.enter(Part::Key("spec".into()), "spec", spec));
        }
        found
    }
}

fn hide_secrets(object: &mut Node, graph: &Graph) {
    if let Some((_, unit)) = graph.find_with_unit(&ObjectKey::of(object)) {
        unit.redactor().hide(object);
    }
}

fn single_values(mapping: &Node) -> Node {
    let single = mapping.entries().iter().filter(|entry| entry.value.scalar().is_some());
    Node::map(single.map(|entry| (entry.key.text.as_str(), entry.value.clone()))).at(&mapping.span)
}

fn chart(release: &Node, graph: &Graph) -> Option<Version> {
    let (member, reference) = (ObjectKey::of(release), HelmRelease(release).chart_ref());
    let mut holder = reference.as_ref().and_then(|named| graph.find(&named.key)).unwrap_or(release).clone();
    hide_secrets(&mut holder, graph);
    let keys: &[&str] = match holder.kind() {
        "HelmRelease" => &["spec", "chart", "spec"],
        "OCIRepository" => &["spec", "ref"],
        _ => &["spec"],
    };
    let fields = holder.dig(keys).map_or_else(|| Node::map([]).at(&holder.span), single_values);
    let last_part = |text: &str| path::file_name(text.trim_end_matches('/')).to_owned();
    let source = holder.dig(keys).and_then(|spec| spec.get("sourceRef"));
    let (name, version, form) = match source.map(|field| object::Reference::new(field, "", holder.namespace()).key) {
        Some(source) if source.kind == "HelmRepository" => {
            (last_part(fields.text_at(&["chart"])), fields.given(&["version"]).unwrap_or("*").to_owned(), Form::Chart)
        }
        Some(source) => (last_part(fields.text_at(&["chart"])), String::new(), Form::Source(source)),
        None if holder.is(kinds::OCI_REPOSITORY) => {
            let (tag, digest) = (fields.given(&["semver"]).or(fields.given(&["tag"])), fields.text_at(&["digest"]));
            let tag = tag.unwrap_or(if digest.is_empty() { "latest" } else { "" });
            (last_part(holder.text_at(&["spec", "url"])), Image { name: "", tag, digest }.version(), Form::Artifact)
        }
        None => {
            let source = reference?.key;
            (source.name.to_string(), String::new(), Form::Source(source))
        }
    };
    let (object, path) = (ObjectKey::of(&holder), keys.iter().map(|key| Part::Key((*key).to_owned())).collect());
    Some(Version { kind: VersionKind::Chart, name, version, member, place: String::new(), object, path, fields, form })
}

/// A release's own values, on top of those of its ConfigMaps.
fn values(release: &Node, graph: &Graph) -> Node {
    let (mut values, mut targeted) = (Node::map([]), Vec::new());
    for reference in HelmRelease(release).values_from() {
        let map = graph.find(&reference.object.key).filter(|found| !object::is_secret(found));
        match (reference.target_path(), map.and_then(|map| map.dig(&["data", reference.values_key()]))) {
            ("", Some(text)) => {
                if let Ok(mut more) = yaml::parse_one(text.text(), &Span::default()) {
                    more.for_each_mut(&mut |node| node.span = text.span.clone());
                    merge(&mut values, &more);
                }
            }
            (target, _) if target.ends_with(".tag") => targeted.push((target.to_owned(), reference.object.span)),
            _ => {}
        }
    }
    HelmRelease(release).values().into_iter().for_each(|own| merge(&mut values, own));
    for (target, span) in targeted {
        let field = target.split('.').fold(&mut values, |node, key| node.get_or_insert(key, Node::null));
        *field = Node::from(Scalar { tag: Tag::Unknown, ..Scalar::string(UNKNOWN) }).at(&span);
    }
    values
}

fn merge(values: &mut Node, more: &Node) {
    for entry in more.entries() {
        match values.get_mut(&entry.key.text).filter(|own| own.is_map() && entry.value.is_map()) {
            Some(own) => merge(own, &entry.value),
            None => values.set(&entry.key.text, entry.value.clone()),
        }
    }
}

/// A walk through one member, for its images.
struct Search<'f> {
    member: ObjectKey,
    is_release: bool,
    /// Each step, with its name: an item of a list goes by its `name`, if it has one.
    path: Vec<(Part, String)>,
    found: &'f mut Vec<Version>,
}

fn is_image_key(key: &str) -> bool {
    matches!(key, "image" | "imageName") || key.ends_with("Image")
}

impl Search<'_> {
    fn enter(&mut self, part: Part, label: &str, node: &Node) {
        self.path.push((part, label.to_owned()));
        let parts = self.is_release.then(|| parts_form(node, is_image_key(label))).flatten();
        if let Some((name_key, tag_key)) = parts {
            let name: Vec<&str> = ["registry", name_key].iter().filter_map(|key| node.given(&[key])).collect();
            let image = Image { name: "", tag: node.text_at(&[tag_key]), digest: node.text_at(&["digest"]) };
            let name = node.given(&[name_key]).map(|_| name.join("/"));
            self.add(node, name, image.version(), Form::Parts { name: name_key, tag: tag_key });
        }
        for entry in node.entries() {
            let (key, value) = (entry.key.text.as_str(), &entry.value);
            if is_image_key(key) && is_reference(value) && parts.is_none_or(|(name_key, _)| name_key != key) {
                let image = Image::split(value.text());
                // A chart may add a tag of its own.
                let is_latest = image.version().is_empty() && !self.is_release && image_fault(value.text()).is_none();
                let version = if is_latest { "latest".to_owned() } else { image.version() };
                self.add(node, Some(image.name.to_owned()), version, Form::Reference(key.to_owned()));
            }
            self.enter(Part::Key(key.to_owned()), key, value);
        }
        for (index, item) in node.items().iter().enumerate() {
            self.enter(Part::Index(index), &item.given(&["name"]).map_or(index.to_string(), str::to_owned), item);
        }
        self.path.pop();
    }

    fn add(&mut self, mapping: &Node, name: Option<String>, version: String, form: Form) {
        let key = if let Form::Reference(key) = &form { Some(key.as_str()) } else { None };
        let place = self.path.iter().map(|(_, label)| label.as_str()).chain(key).collect::<Vec<_>>().join(".");
        self.found.push(Version {
            kind: VersionKind::Image,
            name: name.unwrap_or_else(|| place.trim_start_matches("spec.").to_owned()),
            version,
            member: self.member.clone(),
            place,
            object: self.member.clone(),
            path: self.path.iter().map(|(part, _)| part.clone()).collect(),
            fields: single_values(mapping),
            form,
        });
    }
}

/// A dashboard's icon is an `image` too, and so is a switch such as `pullImage`.
fn is_reference(value: &Node) -> bool {
    let text = value.text();
    let is_text = value.scalar().is_some_and(|scalar| matches!(scalar.tag, Tag::Str | Tag::Open | Tag::Unknown));
    is_text && (image_fault(text).is_none() || text == MASK || (value.has_unknown() && !text.contains("://")))
}

/// The keys of the name and of the tag, if a mapping of a chart's values gives an image in parts.
fn parts_form(node: &Node, is_named_image: bool) -> Option<(&'static str, &'static str)> {
    let has = |key: &str| node.given(&[key]).is_some();
    let name = ["repository", "image"].into_iter().find(|key| has(key));
    match name {
        _ if has("newTag") => Some((if has("newName") { "newName" } else { "name" }, "newTag")),
        Some(name) if has("imageTag") => Some((name, "imageTag")),
        Some(name) if has("tag") && !node.text_at(&[name]).contains("://") => Some((name, "tag")),
        Some("repository") if is_named_image => Some(("repository", "tag")),
        None if is_named_image && (has("tag") || has("digest")) => {
            Some((if has("name") { "name" } else { "repository" }, "tag"))
        }
        _ => None,
    }
}
