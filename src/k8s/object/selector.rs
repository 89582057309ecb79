//! Label selectors: as an object's field, and in their string form, such as `tier in (web, db), !legacy`.

use super::names::{is_label_value, is_qualified_name};
use crate::base::diag::{Error, Result};
use crate::format::yaml::{Entry, Node};

/// A selector in an object.
#[derive(Clone, Copy)]
pub(crate) struct Selector<'a> {
    /// The labels that must be there.
    pub(crate) labels: &'a [Entry],
    expressions: &'a [Node],
}

impl<'a> Selector<'a> {
    /// One with `matchLabels` and `matchExpressions`.
    pub(crate) fn new(field: &'a Node) -> Self {
        let labels = field.get("matchLabels").map(Node::entries).unwrap_or_default();
        Self { labels, expressions: field.list_at(&["matchExpressions"]) }
    }

    /// A plain mapping of labels, as a Service has.
    pub(crate) fn of_labels(field: &'a Node) -> Self {
        Self { labels: field.entries(), expressions: &[] }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.labels.is_empty() && self.expressions.is_empty()
    }

    pub(crate) fn selects(self, object: &Node) -> bool {
        self.matches(object.dig(&["metadata", "labels"]), &|_| false)
    }

    /// What it says of the labels that are `open` counts as met.
    pub(crate) fn matches(self, labels: Option<&Node>, open: &dyn Fn(&str) -> bool) -> bool {
        let label = |key: &str| labels?.get(key).map(Node::text);
        let holds = |rule: &Node| {
            let key = rule.text_at(&["key"]);
            let is_listed = rule.list_at(&["values"]).iter().any(|value| Some(value.text()) == label(key));
            match rule.text_at(&["operator"]) {
                _ if open(key) => true,
                "In" => is_listed,
                "NotIn" => !is_listed,
                operator => label(key).is_some() == (operator == "Exists"),
            }
        };
        self.labels.iter().all(|entry| label(&entry.key.text) == Some(entry.value.text()) || open(&entry.key.text))
            && self.expressions.iter().all(holds)
    }
}

#[derive(Clone, Default)]
pub(crate) struct LabelSelector(Vec<(String, Test)>);

#[derive(Clone)]
enum Test {
    Present,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let requirements = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        requirements.map(|part| requirement(part.trim())).collect::<Option<_>>().map(Self).ok_or_else(|| {
            Error::new(format!("`{text}` is not a valid selector")).hint(
                "write terms such as `key=value`, `key!=value`, `key in (a,b)`, `key` or `!key`, joined by commas",
            )
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `labels` is the mapping of labels or annotations, if the object has one.
    pub(crate) fn matches(&self, labels: Option<&Node>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels.and_then(|labels| labels.get(key)).map(Node::spelling);
            let among = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Present => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn requirement(text: &str) -> Option<(String, Test)> {
    let (key, test) = match text.strip_prefix('!') {
        Some(key) => (key.trim_start(), Test::Absent),
        None => {
            let (key, rest) =
                text.split_at(text.find(|c: char| c.is_whitespace() || "=!<>".contains(c)).unwrap_or(text.len()));
            (key, test(rest.trim_start())?)
        }
    };
    is_qualified_name(key).then(|| (key.to_owned(), test))
}

fn test(text: &str) -> Option<Test> {
    let values = |list: &str| -> Option<Vec<String>> {
        list.split(',').map(str::trim).map(|value| is_label_value(value).then(|| value.to_owned())).collect()
    };
    let set = |rest: &str| values(rest.trim_start().strip_prefix('(')?.strip_suffix(')')?);
    let operator =
        ["==", "=", "!=", ">", "<", "in", "notin", ""].into_iter().find(|operator| text.starts_with(operator))?;
    let rest = &text[operator.len()..];
    match operator {
        "==" | "=" => values(rest).map(Test::In),
        "!=" => values(rest).map(Test::NotIn),
        ">" => rest.trim().parse().ok().map(Test::Above),
        "<" => rest.trim().parse().ok().map(Test::Below),
        "in" => set(rest).map(Test::In),
        "notin" => set(rest).map(Test::NotIn),
        _ => rest.is_empty().then_some(Test::Present),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_kubernetes_does() {
        let labels = Node::map([("tier", Node::string("web")), ("rank", Node::string("3"))]);
        let matches = |text: &str| LabelSelector::parse(text).unwrap().matches(Some(&labels));
        for text in ["", "tier", "tier = web", "tier==web,!old", "tier in (db, web), rank>2", "old!=x", "old notin (x)"]
        {
            assert!(matches(text), "{text}");
        }
        for text in ["old", "!tier", "tier=", "tier notin (web)", "rank<3", "tier>1"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_errors() {
        for text in ["a,", "=b", "a in b", "a b", "a=b=c", "a>x", "a in (b"] {
            assert!(LabelSelector::parse(text).is_err(), "{text}");
        }
    }
}
