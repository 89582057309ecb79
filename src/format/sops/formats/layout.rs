//! The layout of an encrypted file. A file keeps its own, so that a change shows as few lines as it can.

use super::{Format, dotenv, ini, json};
use crate::format::yaml::{self, Layout, Node};

#[derive(Clone, Copy)]
pub(in crate::format::sops) struct FileLayout {
    pub(in crate::format::sops) format: Format,
    /// In spaces; `None` for sops' default, which is four in YAML and a tab in JSON.
    indent: Option<usize>,
    indent_lists: bool,
    starts_with_dashes: bool,
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

impl FileLayout {
    pub(in crate::format::sops) fn new(format: Format, indent: Option<usize>) -> Self {
        Self { format, indent, indent_lists: true, starts_with_dashes: false }
    }

    /// The layout of a text, as its `sops` block shows it.
    pub(in crate::format::sops) fn of(text: &str, format: Format) -> Self {
        let mut layout = Self::new(format, None);
        match format {
            Format::Yaml => {
                let mut block = text.lines().skip_while(|line| line.trim_end() != "sops:").skip(1);
                layout.indent = block.next().map(indent_of);
                let first_item = block.find(|line| line.trim_start().starts_with("- "));
                layout.indent_lists = first_item.is_none_or(|item| Some(indent_of(item)) > layout.indent);
                layout.starts_with_dashes = text.lines().next() == Some("---");
            }
            Format::Json | Format::Binary => {
                layout.indent = text.lines().nth(1).filter(|line| !line.starts_with('\t')).map(indent_of);
            }
            Format::Dotenv | Format::Ini => {}
        }
        layout
    }

    /// The text of encrypted documents, each with the `sops` block.
    pub(in crate::format::sops) fn emit_encrypted(&self, mut documents: Vec<Node>, metadata: &Node) -> String {
        match self.format {
            Format::Dotenv => documents.iter().map(|document| dotenv::emit(document, Some(metadata))).collect(),
            Format::Ini => documents.iter().map(|document| ini::emit(document, Some(metadata))).collect(),
            Format::Json | Format::Binary => {
                documents.iter_mut().for_each(|document| attach(document, metadata));
                let indent = self.indent.map_or("\t".to_owned(), |spaces| " ".repeat(spaces));
                documents.iter().map(|document| json::emit(document, &indent)).collect()
            }
            Format::Yaml => {
                documents.iter_mut().for_each(|document| attach(document, metadata));
                let indent = self.indent.filter(|spaces| (2..=9).contains(spaces)).unwrap_or(4);
                let start = if self.starts_with_dashes { "---\n" } else { "" };
                start.to_owned() + &yaml::emit(&documents, Layout::unfolded(indent, self.indent_lists))
            }
        }
    }
}

/// Puts the block last, below the document's closing comments.
fn attach(document: &mut Node, metadata: &Node) {
    let mut block = metadata.clone();
    if let Some(comments) = &mut document.comments {
        block.comments.get_or_insert_default().above = std::mem::take(&mut comments.below);
    }
    document.set("sops", block);
}
