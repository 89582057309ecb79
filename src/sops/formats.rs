//! The forms of SOPS files besides YAML, as nodes and back: JSON, dotenv, INI and binary.

use serde::Serialize;

use crate::diag::{Error, Result, Span};
use crate::tree::path;
use crate::yaml::{self, Entry, Layout, MAX_DEPTH, Node, Scalar, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// JSON with the whole content as one value.
    Binary,
}

impl Format {
    /// The form that sops takes a file of this name for.
    pub(crate) fn of(name: &str) -> Self {
        match name.rsplit_once('.').map_or("", |(_, end)| end) {
            _ if path::is_yaml(name) => Self::Yaml,
            "json" | "dockerconfigjson" => Self::Json,
            "env" => Self::Dotenv,
            "ini" => Self::Ini,
            _ => Self::Binary,
        }
    }

    /// Whether Flux takes the bytes for an encrypted file of this form. It looks for nothing but this exact text.
    pub(crate) fn is_marked(self, bytes: &[u8]) -> bool {
        let marker = match self {
            Self::Yaml => "mac: ENC[",
            Self::Json | Self::Binary => "\"mac\": \"ENC[",
            Self::Dotenv => "sops_mac=ENC[",
            Self::Ini => "[sops]",
        };
        memchr::memmem::find(bytes, marker.as_bytes()).is_some()
    }

    /// The form whose marker the bytes have.
    pub(crate) fn detect(bytes: &[u8]) -> Option<Self> {
        let encrypted = memchr::memmem::find(bytes, b"ENC[AES256_GCM").is_some();
        [Self::Dotenv, Self::Json, Self::Yaml, Self::Ini]
            .into_iter()
            .find(|format| encrypted && format.is_marked(bytes))
    }

    /// The documents, each with its metadata under `sops`.
    pub(super) fn parse(self, text: &str, file: Span) -> Result<Vec<Node>> {
        match self {
            Self::Yaml | Self::Json | Self::Binary => yaml::parse_verbatim(text, file),
            Self::Dotenv | Self::Ini => self.parse_lines(text, file).map(|document| vec![document]),
        }
    }

    fn parse_lines(self, text: &str, file: Span) -> Result<Node> {
        let ini = self == Self::Ini;
        let (mut document, mut metadata) = (Node::map([]).at(file.below(1)), Node::null());
        let (mut section, mut comments) = ("DEFAULT", Vec::new());
        let mut lines =
            text.lines().enumerate().map(|(index, line)| (file.below(index + 1), if ini { line.trim() } else { line }));
        while let Some((span, line)) = lines.next() {
            let noted = |mut node: Node, comments: &mut Vec<String>| {
                node.comments.get_or_insert_default().above = std::mem::take(comments);
                node.at(span)
            };
            if let Some(comment) = line.strip_prefix('#').or(line.strip_prefix(';').filter(|_| ini)) {
                comments.push(if ini { comment.trim_start() } else { comment }.to_owned());
            } else if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|_| ini) {
                section = name;
                document.get_or_insert(name, || noted(Node::map([]), &mut comments));
            } else if let Some((key, value)) = line.split_once('=') {
                let (key, mut value) = if ini {
                    (key.trim_end(), value.trim_start().to_owned())
                } else {
                    (key, value.replace("\\n", "\n"))
                };
                if ini && value.starts_with("\"\"\"") {
                    while let Some((_, more)) =
                        (value.len() < 6 || !value.ends_with("\"\"\"")).then(|| lines.next()).flatten()
                    {
                        value.extend(["\n", more]);
                    }
                    value = value.trim_matches('"').to_owned();
                }
                match if ini { Some(key).filter(|_| section == "sops") } else { key.strip_prefix("sops_") } {
                    Some(flat) => unflatten(&mut metadata, flat, Node::string(&value.replace("\\n", "\n")).at(span)),
                    None => {
                        let parent = if ini {
                            document.get_or_insert(section, || Node::map([]).at(span))
                        } else {
                            &mut document
                        };
                        if let Value::Map(entries) = &mut parent.value {
                            entries.push(Entry {
                                key: Scalar::string(key),
                                value: noted(Node::string(&value), &mut comments),
                            });
                        }
                    }
                }
            } else if !line.trim().is_empty() {
                return Err(Error::at(span, "the line has no `=`").hint("restore the file with git"));
            }
        }
        document.comments.get_or_insert_default().below = comments;
        document.set("sops", metadata.at(file));
        Ok(document)
    }

    /// Documents in clear, as sops prints them.
    pub(crate) fn emit(self, documents: &[Node]) -> Vec<u8> {
        let Some(first) = documents.first() else { return Vec::new() };
        let comments = |node: &Node, start: &str, below: bool| -> String {
            node.comments
                .iter()
                .flat_map(|all| if below { &all.below } else { &all.above })
                .map(|comment| format!("{start}{comment}\n"))
                .collect()
        };
        match self {
            Self::Yaml => yaml::emit(documents, Layout::SOPS).into(),
            Self::Binary => first
                .get("data")
                .and_then(Node::scalar)
                .map(|data| data.binary_bytes().unwrap_or_else(|| data.text.as_bytes().to_vec()))
                .unwrap_or_default(),
            Self::Json => {
                let mut out = Vec::new();
                let tabs = serde_json::ser::PrettyFormatter::with_indent(b"\t");
                yaml::to_json(first)
                    .serialize(&mut serde_json::Serializer::with_formatter(&mut out, tabs))
                    .expect("JSON fits in memory");
                (yaml::escape_for_html(&String::from_utf8_lossy(&out)) + "\n").into()
            }
            Self::Dotenv => {
                let line = |Entry { key, value }: &Entry| {
                    format!("{}{}={}\n", comments(value, "#", false), key.text, value.text().replace('\n', "\\n"))
                };
                (first.entries().iter().map(line).collect::<String>() + &comments(first, "#", true)).into()
            }
            Self::Ini => {
                let section = |Entry { key: name, value: keys }: &Entry| {
                    let width = keys.entries().iter().map(|entry| entry.key.text.len()).max().unwrap_or(0);
                    let line = |Entry { key, value }: &Entry| {
                        format!("{}{:width$} = {}\n", comments(value, "; ", false), key.text, ini_value(value.text()))
                    };
                    let header = if name.text == "DEFAULT" { String::new() } else { format!("[{}]\n", name.text) };
                    comments(keys, "; ", false) + &header + &keys.entries().iter().map(line).collect::<String>()
                };
                first.entries().iter().map(section).collect::<Vec<_>>().join("\n").into()
            }
        }
    }
}

fn ini_value(text: &str) -> String {
    let quote = match text {
        _ if text.contains(['\n', '`']) => "\"\"\"",
        _ if text.contains(['#', ';']) => "`",
        _ if text.trim() != text => "\"",
        _ => "",
    };
    [quote, text, quote].concat()
}

/// Sets a field of the metadata from a flat name such as `age__list_0__map_enc`.
fn unflatten(metadata: &mut Node, flat: &str, value: Node) {
    let mut node = metadata;
    for (depth, part) in flat.split("__").take(MAX_DEPTH).enumerate() {
        node = match part.strip_prefix("list_").and_then(|index| index.parse::<u8>().ok()) {
            Some(index) => {
                let mut items = node.items().to_vec();
                items.resize(items.len().max(usize::from(index) + 1), Node::null());
                *node = Node::list(items);
                &mut node.items_mut()[usize::from(index)]
            }
            None => node.get_or_insert(part.strip_prefix("map_").filter(|_| depth > 0).unwrap_or(part), Node::null),
        };
    }
    *node = value;
}
