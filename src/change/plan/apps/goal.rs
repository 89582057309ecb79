//! A version that a cluster is to have, as the fields that must change for it.

use crate::analysis::Graph;
use crate::analysis::apps::{self, Form, Part, Version};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::range::{self, Range};
use crate::format::yaml::Node;
use crate::k8s::object::{HelmRelease, Image, ObjectKey, kinds};
use crate::k8s::references::image_fault;

pub(super) struct Goal {
    pub(super) cluster: usize,
    pub(super) old: Version,
    pub(super) name: String,
    pub(super) version: String,
    /// The new values in the mapping of `old`. `None` takes a field away.
    pub(super) fields: Vec<(String, Option<String>)>,
}

impl Goal {
    /// Fields that have their value already are left out.
    fn new(cluster: usize, old: &Version, name: &str, version: &str, fields: &[(&str, Option<&str>)]) -> Self {
        let changed = fields.iter().filter(|(key, new)| old.fields.text_at(&[key]) != new.unwrap_or(""));
        let fields = changed.map(|(key, new)| ((*key).to_owned(), new.map(str::to_owned))).collect();
        Self { cluster, old: old.clone(), name: name.to_owned(), version: version.to_owned(), fields }
    }

    pub(super) fn image(cluster: usize, old: &Version, image: Image<'_>) -> Result<Self> {
        let (reference, version) = (image.to_string(), image.version());
        let (name_key, tag_key) = match &old.form {
            Form::Parts { name, tag } => (*name, *tag),
            _ => return Ok(Self::new(cluster, old, image.name, &version, &[(old.keys()[0], Some(&reference))])),
        };
        let refuse = |message: &str, hint: String| Err(Error::at(old.span(), message).hint(hint));
        let mut fields = match old.fields.get("digest") {
            Some(_) => vec![(tag_key, Some(image.tag)), ("digest", Some(image.digest))],
            None if image.tag.is_empty() => {
                return refuse(
                    "these values have no field for a digest alone",
                    "write the image as NAME:TAG@DIGEST".to_owned(),
                );
            }
            None => vec![(tag_key, Some(version.as_str()))],
        };
        match image.registry_and_path() {
            _ if image.name == old.name => {}
            _ if old.fields.given(&[name_key]).is_none() || name_key == "name" && tag_key == "newTag" => {
                let hint = format!(
                    "to set its tag, pass `--image {}`",
                    shell_word(&Image { name: &old.name, ..image }.to_string())
                );
                return refuse(
                    "only the tag of this image is set here, and gen does not know where its name goes",
                    hint,
                );
            }
            _ if old.fields.given(&["registry"]).is_none() => fields.push((name_key, Some(image.name))),
            ("", _) => {
                return refuse(
                    "these values have a `registry` field, but the image names none",
                    "write the image as REGISTRY/NAME:TAG".to_owned(),
                );
            }
            (registry, path) => fields.extend([("registry", Some(registry)), (name_key, Some(path))]),
        }
        Ok(Self::new(cluster, old, image.name, &version, &fields))
    }

    pub(super) fn chart(cluster: usize, old: &Version, version: &str) -> Result<Self> {
        let fields = match &old.form {
            Form::Source(source) => {
                let message = format!("the chart {} has no version here: it is what the {source} holds", old.name);
                return Err(Error::at(old.span(), message).hint("change the `ref` of that source, or the chart in it"));
            }
            Form::Artifact => artifact_fields(version)?,
            _ => vec![("version", Some(require_range(version)?))],
        };
        let tag = fields.iter().find_map(|(key, value)| value.filter(|_| *key == "tag"));
        // A registry has no `+` in tags, and Helm pushes such a version with `_`.
        let tag = tag.map(|tag| tag.replace('+', "_"));
        let spelled = |(key, value): &(&'static str, _)| (*key, if *key == "tag" { tag.as_deref() } else { *value });
        Ok(Self::new(cluster, old, &old.name, version, &fields.iter().map(spelled).collect::<Vec<_>>()))
    }

    /// To give `old` the version that another cluster has, under its own name.
    pub(super) fn following(cluster: usize, old: &Version, source: &Version) -> Result<Self> {
        match &old.form {
            Form::Parts { .. } | Form::Artifact if old.keys() == source.keys() => {
                // An empty value also overrides one from a ConfigMap.
                let absent = (old.form != Form::Artifact).then_some("");
                let fields: Vec<_> =
                    source.keys().into_iter().map(|key| (key, source.fields.given(&[key]).or(absent))).collect();
                Ok(Self::new(cluster, old, &old.name, &source.version, &fields))
            }
            Form::Parts { .. } | Form::Reference(_) => Self::image(cluster, old, Image::at(&old.name, &source.version)),
            _ => Self::chart(cluster, old, &source.version),
        }
    }

    /// The mapping with the fields, as a graph has it.
    pub(super) fn mapping<'g>(&self, graph: &'g Graph) -> Option<&'g Node> {
        self.old.path.iter().try_fold(graph.find(&self.old.object)?, |node, part| match part {
            Part::Key(key) => node.get(key),
            Part::Index(index) => node.items().get(*index),
        })
    }

    pub(super) fn is_reached(&self, graph: &Graph) -> bool {
        let mapping = self.mapping(graph);
        let has = |(key, new): &(String, Option<String>)| {
            mapping.and_then(|mapping| mapping.get(key)).map(Node::text) == new.as_deref()
        };
        self.fields.iter().all(has)
    }

    /// Gives the object that has the fields their new values.
    pub(super) fn apply(&self, object: &mut Node) {
        let mapping = self.old.path.iter().try_fold(object, |node, part| match part {
            Part::Key(key) => Some(node.get_or_insert(key, || Node::map([]))),
            Part::Index(index) => node.items_mut().get_mut(*index),
        });
        let Some(mapping) = mapping else { return };
        for (key, new) in &self.fields {
            match new {
                Some(new) => mapping.set(key, Node::string(new)),
                None => drop(mapping.remove(key)),
            }
        }
    }

    /// Fails if the object with the fields gives another HelmRelease its chart too.
    pub(super) fn require_unshared(&self, graph: &Graph) -> Result<()> {
        let shares = |release: &&Node| {
            let is_named = HelmRelease(release).chart_ref().is_some_and(|named| named.key == self.old.object);
            apps::is_member(release) && is_named && ObjectKey::of(release) != self.old.member
        };
        let Some(other) = graph.of_kind(kinds::HELM_RELEASE).find(shares) else { return Ok(()) };
        let message = format!("the {} gives the {} its chart too", self.old.object, ObjectKey::of(other));
        Err(Error::at(self.old.span(), message).hint(format!(
            "give the app its own {}, or edit this line to change all that use it",
            self.old.object.kind
        )))
    }
}

pub(super) fn require_range(version: &str) -> Result<&str> {
    let is_plain = !version.trim().is_empty() && !version.contains(char::is_control);
    Range::parse(version).filter(|_| is_plain).map(|_| version).ok_or_else(|| {
        Error::new(format!("`{}` is neither the version of a chart nor a range of them", version.escape_debug()))
            .hint("use a version such as `6.9.2`, or a range such as `6.x`")
    })
}

/// The `ref` of an OCIRepository for a version, a range, or any other tag.
pub(super) fn artifact_fields(version: &str) -> Result<Vec<(&'static str, Option<&str>)>> {
    let Image { tag, digest, .. } = Image::at("", version);
    let is_range = !range::is_exact(tag) && require_range(tag).is_ok();
    if is_range && digest.is_empty() {
        return Ok(vec![("semver", Some(tag)), ("tag", None), ("digest", None)]);
    }
    if version.is_empty() || image_fault(&Image { name: "chart", tag, digest }.to_string().replace('+', "_")).is_some()
    {
        require_range(version)?;
    }
    let given = |text| Some(text).filter(|text: &&str| !text.is_empty());
    Ok(vec![("tag", given(tag)), ("digest", given(digest)), ("semver", None)])
}
