//! The clusters that a workflow of `gen ci init --drift` lists. The file is the user's, so one that has another shape by
//! now is left alone.

use crate::base::diag::{Result, Span};
use crate::base::tree::Tree;
use crate::format::yaml::Step::{self, Index, Key};
use crate::format::yaml::{self, Editor, Node};

const IN_GITHUB: &[Step<'static>] = &[Key("jobs"), Key("drift"), Key("strategy"), Key("matrix"), Key("cluster")];
const IN_GITLAB: &[Step<'static>] = &[Key("gen-drift"), Key("parallel"), Key("matrix"), Index(0), Key("CLUSTER")];
/// Each file, and the way to the list in it.
const PLACES: [(&str, &[Step<'static>]); 3] = [
    (".github/workflows/gen-drift.yml", IN_GITHUB),
    (".gitlab-ci.yml", IN_GITLAB),
    (".gitlab/gen/.gitlab-ci.yml", IN_GITLAB),
];

pub(crate) struct DriftJob {
    pub(crate) file: &'static str,
    text: String,
    way: &'static [Step<'static>],
    list: Node,
}

impl DriftJob {
    pub(crate) fn all(tree: &dyn Tree) -> Vec<Self> {
        let read = |(file, way): (&'static str, &'static [Step<'static>])| {
            let text = tree.text(file).ok()??;
            let document = yaml::parse(&text, &tree.span(file)).ok()?.pop()?;
            let list = way.iter().try_fold(&document, |node, step| node.step(*step))?.clone();
            let is_plain =
                list.is_list() && list.items().iter().all(|item| item.scalar().is_some() && !item.text().contains('$'));
            is_plain.then_some(Self { file, text, way, list })
        };
        PLACES.into_iter().filter_map(read).collect()
    }

    pub(crate) fn span(&self) -> &Span {
        &self.list.span
    }

    pub(crate) fn has(&self, cluster: &str) -> bool {
        self.position(cluster).is_some()
    }

    fn position(&self, cluster: &str) -> Option<usize> {
        self.list.items().iter().position(|item| item.text() == cluster)
    }

    /// The file's text with one more cluster, as `gen ci init` would have written it. `None` if it cannot be edited.
    pub(crate) fn with(&self, cluster: &str) -> Option<String> {
        let position = self.list.items().iter().take_while(|item| item.text() < cluster).count();
        let quoted = yaml::parse_one(&serde_json::Value::from(cluster).to_string(), &Span::default()).ok()?;
        self.edited(|editor| editor.insert(self.way, position, quoted))
    }

    /// The same with one less. Neither service takes an empty list.
    pub(crate) fn without(&self, cluster: &str) -> Option<String> {
        let position = self.position(cluster).filter(|_| self.list.items().len() > 1)?;
        self.edited(|editor| editor.remove(self.way, position))
    }

    fn edited(&self, edit: impl FnOnce(&mut Editor) -> Result<()>) -> Option<String> {
        let mut editor = Editor::new(&self.text, &Span::file(self.file)).ok()?;
        edit(&mut editor).ok()?;
        editor.finish()
    }
}
