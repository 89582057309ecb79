//! `.sops.yaml`: whom sops would encrypt a new file to.

use std::collections::BTreeSet;

use regex::Regex;

use crate::diag::{Result, Span};
use crate::keys::RecipientId;
use crate::object::go_regex;
use crate::yaml::{self, Node};

pub(crate) const RULES_FILE: &str = ".sops.yaml";

pub(crate) struct CreationRule {
    path: Regex,
    /// Those of all its key groups together.
    pub(crate) recipients: BTreeSet<RecipientId>,
    pub(crate) span: Span,
}

pub(crate) struct CreationRules(Vec<CreationRule>);

impl CreationRules {
    pub(crate) fn parse(text: &str, file: Span) -> Result<Self> {
        let document = yaml::parse_one(text, file)?;
        let rule = |rule: &Node| {
            let path = go_regex(rule.text_at(&["path_regex"])).map_err(|error| error.or_at(rule.span))?;
            Ok(CreationRule { path, recipients: recipients(rule), span: rule.span })
        };
        document.list_at(&["creation_rules"]).iter().map(rule).collect::<Result<_>>().map(Self)
    }

    /// The first rule for a path that starts at the folder of the rules' file.
    pub(crate) fn find(&self, path: &str) -> Option<&CreationRule> {
        self.0.iter().find(|rule| rule.path.is_match(path))
    }
}

fn recipients(holder: &Node) -> BTreeSet<RecipientId> {
    let listed = |key: &str| {
        let texts = holder.get(key).into_iter().chain(holder.list_at(&[key])).map(Node::text);
        texts.flat_map(|text| text.split(',')).map(str::trim).filter(|text| !text.is_empty())
    };
    let own = listed("age").map(RecipientId::age).chain(listed("pgp").map(RecipientId::pgp));
    match holder.list_at(&["key_groups"]) {
        [] => own.chain(holder.list_at(&["merge"]).iter().flat_map(recipients)).collect(),
        groups => groups.iter().flat_map(recipients).collect(),
    }
}
