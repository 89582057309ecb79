//! What a rule is given to look at.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::base::{Base, Named};
use super::exemptions::Exemption;
use super::gathered::Gathered;
use super::validated::Validated;
use crate::analysis::config::{Cluster, Config, Lock};
use crate::analysis::selection::{Candidate, Candidates, Selection};
use crate::analysis::{Applied, Graph, Operators, Unit, Use};
use crate::base::diag::{Error, Span};
use crate::base::tree::{self, Tree, path};
use crate::engine::flux::Ciphertext;
use crate::format::sops::{CreationRule, CreationRules, Format, RULES_FILE, SopsFile, ciphertext};
use crate::k8s::apis::Apis;
use crate::k8s::object::{Id, ObjectKey};
use crate::k8s::redact;
use crate::k8s::validate::FaultKind;

/// How the files can differ from a fresh render of gen.yaml.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Problem {
    Stale,
    Edited,
    Missing,
    Recipients,
    Workload,
    IgnoredSetting,
}

pub(super) struct RepositoryContext<'a> {
    pub(super) tree: &'a dyn Tree,
    /// Those that git tracks or would track.
    pub(super) files: &'a [String],
    /// A gen.yaml from which gen renders.
    pub(super) config: Option<&'a Config>,
    /// Any gen.yaml.
    pub(super) settings: Option<&'a Config>,
    pub(super) gathered: &'a Gathered,
    /// Every cluster was selected.
    pub(super) is_whole: bool,
    /// The clusters of gen.yaml that are checked.
    pub(super) selected: &'a [&'a Cluster],
    pub(super) sops_rules: &'a SopsRules,
    /// Those that any build has read.
    pub(super) files_read: &'a HashSet<String>,
    /// Every cluster was built in full.
    pub(super) is_complete: bool,
    /// Each was, and none has an object.
    pub(super) is_empty: bool,
}

/// What is left to judge once the exemptions have been applied.
pub(super) struct ExemptionContext<'a> {
    pub(super) exemptions: &'a [Exemption],
    pub(super) files_read: &'a HashSet<String>,
    /// Every cluster was selected.
    pub(super) is_whole: bool,
    pub(super) is_complete: bool,
    /// Some releases were not rendered.
    pub(super) has_charts_left: bool,
}

pub(super) struct ClusterContext<'a> {
    pub(super) tree: &'a dyn Tree,
    pub(super) graph: &'a Graph,
    pub(super) apis: &'a Apis<'a>,
    /// What gen.yaml says of it.
    pub(super) settings: Option<&'a Cluster>,
    pub(super) uses: &'a [Use<'a>],
    /// Each with what it selects.
    pub(super) selections: Vec<(Selection<'a>, Vec<Candidate<'a>>)>,
    pub(super) candidates: &'a Candidates<'a>,
    /// Builds the cluster as the base has it, if there is one.
    pub(super) build_base: &'a dyn Fn() -> Option<Base>,
    pub(super) derived: Derived<'a>,
    pub(super) lock: &'a Lock,
    /// What the API server would say of the objects of each unit.
    pub(super) validated: &'a [Validated<'a>],
    /// Gives the path, or the folder above it, that a build has missed because git does not carry it.
    pub(super) missed_outside_git: &'a dyn Fn(&str) -> Option<&str>,
}

/// What only a cluster with an absent object needs.
#[derive(Default)]
pub(super) struct Derived<'a> {
    operators: OnceCell<Operators<'a>>,
    named: OnceCell<Named>,
    base: OnceCell<Option<Base>>,
}

impl<'a> ClusterContext<'a> {
    pub(super) fn operators(&self) -> &Operators<'a> {
        self.derived.operators.get_or_init(|| Operators::of(self.graph))
    }

    pub(super) fn named_by(&self, user: &ObjectKey) -> &[ObjectKey] {
        self.derived.named.get_or_init(|| Named::new(self.uses)).by(user)
    }

    pub(super) fn base(&self) -> Option<&Base> {
        self.derived.base.get_or_init(self.build_base).as_ref()
    }

    /// Whether a place is in a chart's own templates, and not a value that the user has given it.
    pub(super) fn is_of_chart(&self, unit: usize, place: &Span) -> bool {
        let unit = &self.graph.units[unit];
        unit.release().is_some() && *place == unit.definition.span
    }

    /// In a chart, the place is that of the release or of a value, so the message must name the object.
    pub(super) fn about(&self, user: Applied<'_>, error: Error) -> Error {
        let unit = &self.graph.units[user.unit];
        match unit.release() {
            Some(_) => error.about(format_args!("in the {} of the {}", Id::of(user.object), unit.key)),
            None => error,
        }
    }

    pub(super) fn ciphertexts(&self) -> impl Iterator<Item = (&Unit, &Ciphertext)> {
        self.graph.kustomizations().flat_map(|unit| unit.ciphertexts.iter().map(move |found| (unit, found)))
    }

    /// What validation has found of one kind.
    pub(super) fn faults(&self, kind: FaultKind) -> impl Iterator<Item = Error> {
        let all = self.validated.iter().flat_map(|validated| &validated.faults);
        all.filter(move |fault| fault.kind == kind).map(|fault| fault.error.clone())
    }
}

pub(super) struct FileContext<'a> {
    pub(super) tree: &'a dyn Tree,
    pub(super) path: &'a str,
    pub(super) sops_rules: &'a SopsRules,
    /// How the repository differs from a fresh render.
    pub(super) render: &'a [(Problem, Error)],
    /// A cheap test, which spares most files a closer look.
    pub(super) may_hold_secrets: bool,
    pub(super) bytes: &'a [u8],
    text: OnceCell<String>,
    sops: OnceCell<Option<SopsFile>>,
}

impl<'a> FileContext<'a> {
    pub(super) fn new(
        tree: &'a dyn Tree,
        path: &'a str,
        bytes: &'a [u8],
        sops_rules: &'a SopsRules,
        render: &'a [(Problem, Error)],
    ) -> Self {
        let may_hold_secrets = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) || redact::may_hold_secrets(bytes);
        Self { tree, path, sops_rules, render, may_hold_secrets, bytes, text: OnceCell::new(), sops: OnceCell::new() }
    }

    pub(super) fn span(&self) -> Span {
        self.tree.span(self.path)
    }

    pub(super) fn text(&self) -> &str {
        self.text.get_or_init(|| tree::comparable(self.bytes))
    }

    /// Whether its name is like `NAME.sops.yaml`.
    pub(super) fn is_named_as_sops(&self) -> bool {
        let name = path::file_name(self.path);
        name.contains(".sops.") && !name.starts_with(".sops.") && Format::of(self.path) != Format::Binary
    }

    /// `None` unless it is a SOPS file.
    pub(super) fn sops(&self) -> Option<&SopsFile> {
        let may_be_one = || self.is_named_as_sops() || (self.may_hold_secrets && ciphertext::is_in(self.bytes));
        let parse = || SopsFile::parse(self.text(), Format::of(self.path), &self.span()).ok();
        self.sops.get_or_init(|| may_be_one().then(parse).flatten()).as_ref()
    }
}

/// The rules of each `.sops.yaml`.
pub(super) struct SopsRules {
    /// With their folders, the deepest first.
    by_folder: Vec<(String, CreationRules)>,
    unreadable: Vec<Error>,
}

impl SopsRules {
    pub(super) fn load(tree: &dyn Tree, files: &[String]) -> Self {
        let (mut by_folder, mut unreadable) = (Vec::new(), Vec::new());
        for file in files.iter().filter(|file| path::file_name(file) == RULES_FILE) {
            match tree.text(file).and_then(|text| CreationRules::parse(&text.unwrap_or_default(), &tree.span(file))) {
                Ok(parsed) => by_folder.push((path::parent(file).to_owned(), parsed)),
                Err(error) => unreadable.push(error),
            }
        }
        by_folder.sort_by_key(|(dir, _)| std::cmp::Reverse(dir.len()));
        Self { by_folder, unreadable }
    }

    /// The rule for a file in the nearest `.sops.yaml`.
    pub(super) fn find(&self, file: &str) -> Option<&CreationRule> {
        let (dir, rules) = self.by_folder.iter().find(|(dir, _)| path::is_within(file, dir))?;
        rules.find(&path::relative(dir, file))
    }

    pub(super) fn unreadable(&self) -> &[Error] {
        &self.unreadable
    }
}
