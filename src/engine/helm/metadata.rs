//! Chart.yaml.

use crate::base::diag::{Error, Result};
use crate::base::range::Range;
use crate::base::version;
use crate::engine::template::{self, Map, Value, types};
use crate::format::yaml::Node;

#[derive(Clone)]
pub(super) struct Metadata(pub(super) Node);

/// An entry of `dependencies`.
#[derive(Clone, Copy)]
pub(super) struct Dependency<'a>(pub(super) &'a Node);

/// The fields that hold text, as templates and as the file call them.
const TEXTS: [(&str, &str); 10] = [
    ("Home", "home"),
    ("Version", "version"),
    ("Description", "description"),
    ("Icon", "icon"),
    ("APIVersion", "apiVersion"),
    ("Condition", "condition"),
    ("Tags", "tags"),
    ("AppVersion", "appVersion"),
    ("KubeVersion", "kubeVersion"),
    ("Type", "type"),
];

/// Helm reads a number where it wants text, and spells it anew: `1.10` becomes `1.1`.
fn text(node: &Node, key: &str) -> String {
    let spelled = node.text_at(&[key]);
    spelled.replace(char::is_whitespace, " ")
}

impl Metadata {
    /// `node` must be normalized.
    pub(super) fn new(mut node: Node) -> Result<Self> {
        let invalid = |message: String, hint: &str| Err(Error::new(message).hint(hint));
        node.get_or_insert("apiVersion", || Node::string("v1"));
        let this = Self(node);
        let mut keys = foldhash::HashSet::default();
        let repeated = this.dependencies().map(Dependency::key).find(|key| !keys.insert(*key));
        match (this.name(), this.version(), this.0.text_at(&["type"]), repeated) {
            (name, ..) if matches!(name, "" | "." | "..") || name.contains('/') => {
                invalid(format!("`{name}` is no name for a chart"), "set `name` to a word without `/`")
            }
            (_, version, ..) if version::parse(version).is_none() => {
                invalid(format!("`{version}` is no version"), "write `version` like `1.2.3`")
            }
            (.., Some(key)) => {
                invalid(format!("two dependencies have the name or alias `{key}`"), "give one of them another `alias`")
            }
            (_, _, "" | "application" | "library", _) => Ok(this),
            _ => invalid("`type` must be `application` or `library`".to_owned(), "correct it, or remove it"),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.0.text_at(&["name"])
    }

    pub(super) fn version(&self) -> &str {
        self.0.text_at(&["version"])
    }

    pub(super) fn is_library(&self) -> bool {
        self.0.text_at(&["type"]) == "library"
    }

    pub(super) fn dependencies(&self) -> impl Iterator<Item = Dependency<'_>> + Clone {
        self.0.list_at(&["dependencies"]).iter().map(Dependency)
    }

    /// `.Chart`, under the name that its parent gives it, and with the dependencies that are enabled.
    pub(super) fn to_value(&self, name: &str, dependencies: &[Dependency<'_>], is_root: bool) -> Value {
        let node = &self.0;
        let texts = |key: &str| Value::list(node.list_at(&[key]).iter().map(|item| item.text().into()));
        let maintainer = |person: &Node| {
            Value::map(
                [("Name", "name"), ("Email", "email"), ("URL", "url")]
                    .map(|(field, key)| (field, text(person, key).into())),
            )
        };
        let annotations = node.get("annotations").map(Node::entries).unwrap_or_default().iter();
        let annotations = annotations.map(|entry| (entry.key.text.as_str().into(), entry.value.text().into()));
        let others = [
            ("Name", name.into()),
            ("IsRoot", is_root.into()),
            ("Deprecated", node.is_true(&["deprecated"]).into()),
            ("Sources", texts("sources")),
            ("Keywords", texts("keywords")),
            ("Maintainers", Value::list(node.list_at(&["maintainers"]).iter().map(maintainer))),
            ("Annotations", Value::Map(Map::new(&types::STRING_MAP, annotations))),
            ("Dependencies", Value::list(dependencies.iter().map(|dependency| dependency.to_value()))),
        ];
        Value::map(TEXTS.into_iter().map(|(field, key)| (field, text(node, key).into())).chain(others))
    }
}

impl<'a> Dependency<'a> {
    pub(super) fn name(self) -> &'a str {
        self.0.text_at(&["name"])
    }

    /// What its values are under.
    pub(super) fn key(self) -> &'a str {
        self.0.given(&["alias"]).unwrap_or(self.name())
    }

    pub(super) fn admits(self, version: &str) -> bool {
        is_in_range(self.0.text_at(&["version"]), version)
    }

    /// Paths into the values, of which the first that holds a boolean decides.
    pub(super) fn conditions(self) -> impl Iterator<Item = &'a str> {
        self.0.text_at(&["condition"]).trim().split(',').filter(|path| !path.is_empty())
    }

    pub(super) fn tags(self) -> impl Iterator<Item = &'a str> {
        self.0.list_at(&["tags"]).iter().map(Node::text)
    }

    /// Each as a path into its values, and one into those of its parent, which is `.` for the top.
    pub(super) fn imports(self) -> impl Iterator<Item = (String, &'a str)> {
        self.0.list_at(&["import-values"]).iter().map(|import| match import.is_map() {
            true => (import.text_at(&["child"]).to_owned(), import.text_at(&["parent"])),
            false => (format!("exports.{}", import.text()), "."),
        })
    }

    fn to_value(self) -> Value {
        let texts =
            [("Version", "version"), ("Repository", "repository"), ("Condition", "condition"), ("Alias", "alias")];
        let others = [
            ("Name", self.key().into()),
            ("Enabled", true.into()),
            ("Tags", Value::list(self.tags().map(Value::from))),
            ("ImportValues", Value::list(self.0.list_at(&["import-values"]).iter().map(template::from_node))),
        ];
        Value::map(texts.into_iter().map(|(field, key)| (field, text(self.0, key).into())).chain(others))
    }
}

pub(super) fn is_in_range(range: &str, version: &str) -> bool {
    Range::parse(range).zip(version::parse(version)).is_some_and(|(range, version)| range.admits(&version))
}
