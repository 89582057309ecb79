//! Lines for the user to paste into gen.yaml.

/// An entry under one of the top keys.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Setting {
    key: &'static str,
    entry: String,
}

/// Text as a YAML string.
fn scalar(text: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_./-".contains(c);
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.chars().all(is_word);
    match is_plain && !["null", "true", "false"].contains(&text.to_lowercase().as_str()) {
        true => text.to_owned(),
        false => serde_json::Value::from(text).to_string(),
    }
}

fn in_braces(fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let fields: Vec<String> = given.map(|(name, value)| format!("{name}: {}", scalar(value))).collect();
    format!("{{{}}}", fields.join(", "))
}

impl Setting {
    pub(crate) fn key(&self) -> &'static str {
        self.key
    }

    /// Its line, without the indentation.
    pub(crate) fn entry(&self) -> &str {
        &self.entry
    }

    /// An entry of a mapping.
    pub(crate) fn pair(key: &'static str, name: &str, value: &str) -> Self {
        Self { key, entry: format!("{}: {}", scalar(name), scalar(value)) }
    }

    /// An entry whose value is given as YAML.
    pub(crate) fn flow(key: &'static str, name: &str, value: &'static str) -> Self {
        Self { key, entry: format!("{}: {value}", scalar(name)) }
    }

    /// An entry whose value is a mapping with one field.
    pub(crate) fn mapping(key: &'static str, name: &str, field: &str, value: &str) -> Self {
        Self::fields(key, name, &[(field, value)])
    }

    /// An entry whose value is a mapping. Empty fields are left out.
    pub(crate) fn fields(key: &'static str, name: &str, fields: &[(&str, &str)]) -> Self {
        Self { key, entry: format!("{}: {}", scalar(name), in_braces(fields)) }
    }

    /// An item of a list of mappings. Empty fields are left out.
    pub(crate) fn item(key: &'static str, fields: &[(&str, &str)]) -> Self {
        Self { key, entry: format!("- {}", in_braces(fields)) }
    }

    /// An item of a list of strings.
    pub(crate) fn text_item(key: &'static str, text: &str) -> Self {
        Self { key, entry: format!("- {}", scalar(text)) }
    }

    /// Settings of one key share its line.
    pub(crate) fn lines<'s>(settings: impl IntoIterator<Item = &'s Self>) -> Vec<String> {
        let (mut lines, mut last) = (Vec::new(), "");
        for Self { key, entry } in settings {
            lines.extend((std::mem::replace(&mut last, key) != *key).then(|| format!("  {key}:")));
            lines.push(format!("    {entry}"));
        }
        lines
    }
}
