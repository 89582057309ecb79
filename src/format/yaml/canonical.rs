//! What is left of a document after kustomize has sent it through JSON: plain data, in one spelling.

use super::node::reject_duplicates;
use super::scalar::string_style;
use super::{Dialect, Layout, Node, Scalar, Style, Tag, Typed, Value, emit, order};
use crate::base::diag::{Error, Result};

/// Reduces a node to JSON's types. Each part keeps its place.
pub(crate) fn normalize(node: &mut Node, dialect: Dialect) -> Result<()> {
    walk(node, dialect, false, true)
}

/// One document as `kustomize build` prints it.
pub(crate) fn print(mut node: Node) -> Result<String> {
    normalize(&mut node, Dialect::Modern)?;
    arrange_and_emit(&mut node)
}

/// As [`print`], for a node that is normalized. Its keys are left in the order of the text.
pub(crate) fn arrange_and_emit(node: &mut Node) -> Result<String> {
    arrange(node)?;
    Ok(emit([&*node], Layout::BUILD))
}

fn walk(node: &mut Node, dialect: Dialect, in_flow: bool, is_root: bool) -> Result<()> {
    let in_flow = in_flow || std::mem::take(&mut node.flow);
    node.flow = false;
    match &mut node.value {
        Value::Scalar(scalar) => reduce(scalar, dialect, in_flow).map_err(|error| error.or_at(&node.span)),
        Value::List(items) => items.iter_mut().try_for_each(|item| walk(item, dialect, in_flow, false)),
        Value::Map(entries) => {
            for entry in entries.iter_mut() {
                // Go turns keys into text at the top of a manifest, and everywhere in a kustomization file.
                let key = &mut entry.key;
                if key.text == "<<" && dialect == Dialect::Modern {
                    return Err(Error::at(&entry.value.span, "kustomize drops the key `<<` if it is quoted or tagged")
                        .hint("to merge a mapping, write a plain `<<`; for data, choose another key"));
                }
                if dialect == Dialect::Legacy {
                    reduce(key, dialect, false)?;
                } else if !is_root && !matches!(key.tag, Tag::Str | Tag::Open | Tag::Unknown) {
                    return Err(Error::at(
                        &entry.value.span,
                        format!("the key `{}` is {}, not a string", key.text, key.tag.describe()),
                    )
                    .hint("put the key in quotes"));
                }
                (key.tag, key.style, key.tagged) = (Tag::Str, string_style(&key.text), false);
                walk(&mut entry.value, dialect, in_flow, false)?;
            }
            if dialect == Dialect::Legacy {
                let mut seen = foldhash::HashSet::default();
                entries.reverse();
                entries.retain(|entry| seen.insert(entry.key.text.clone()));
                entries.reverse();
            }
            reject_duplicates(entries)
        }
    }
}

fn reduce(scalar: &mut Scalar, dialect: Dialect, in_flow: bool) -> Result<()> {
    if dialect == Dialect::Modern {
        // kustomize writes each object as YAML and reads it again, and some values do not survive that.
        if in_flow && scalar.style == Style::Plain && (scalar.text.is_empty() || scalar.text.contains(':')) {
            scalar.style = Style::Single;
        } else if !in_flow && scalar.style == Style::Folded {
            scalar.text = refold(&scalar.text).into();
        }
    }
    if scalar.tag == Tag::Str && dialect == Dialect::Modern {
        (scalar.style, scalar.tagged) = (string_style(&scalar.text), false);
        return Ok(());
    }
    *scalar = match scalar.typed(dialect)? {
        Typed::Float(number) if !number.is_finite() => {
            return Err(
                Error::new("JSON, and so Kubernetes, has no infinite numbers and no NaN").hint("quote the value")
            );
        }
        Typed::Float(number) => Scalar::from(whole(number).map_or(Typed::Float(number), Typed::Int)),
        Typed::Time(text) => Scalar::string(&text),
        value => value.into(),
    };
    Ok(())
}

/// JSON spells a whole number without a fraction, so it reads back as an integer if one can hold it.
fn whole(number: f64) -> Option<i128> {
    let digits: i128 = (number.fract() == 0.0).then(|| number.to_string().parse().ok())??;
    (i64::try_from(digits).is_ok() || u64::try_from(digits).is_ok()).then_some(digits)
}

/// A folded block after yaml.v3 has written and read it. The writer decides on the empty line that protects a line
/// break by looking at the start of the text, where it should look at the next line.
fn refold(text: &str) -> String {
    let indented = |line: &str| line.starts_with([' ', '\t']);
    let quoted_instead = text.ends_with(' ')
        || text.contains(" \n")
        || text.contains(|c: char| (c.is_control() && c != '\n' && c != '\t') || c > '\u{fffd}');
    if quoted_instead {
        return text.to_owned();
    }
    let protects = !indented(text.trim_start_matches('\n'));
    let mut result = String::with_capacity(text.len() + 1);
    let mut rest = text;
    while let Some((line, after)) = rest.split_once('\n') {
        let next = after.trim_start_matches('\n');
        let breaks = 1 + after.len() - next.len();
        result.push_str(line);
        let written = breaks + usize::from(protects && !line.is_empty() && !indented(line));
        let read = match next.is_empty() {
            true if breaks == 1 => 1,
            true => written,
            false => written - usize::from(!line.is_empty() && !indented(line) && !indented(next)),
        };
        result.push_str(&if read == 0 { " ".to_owned() } else { "\n".repeat(read) });
        rest = next;
    }
    result + rest
}

/// Sorts keys, and gives text the treatment that it gets when Go reads JSON with a YAML parser.
fn arrange(node: &mut Node) -> Result<()> {
    match &mut node.value {
        Value::Scalar(scalar) => reread(scalar).map_err(|error| error.or_at(&node.span)),
        Value::List(items) => items.iter_mut().try_for_each(arrange),
        Value::Map(entries) => {
            order::sort(entries);
            entries.iter_mut().try_for_each(|entry| arrange(&mut entry.value))
        }
    }
}

fn reread(scalar: &mut Scalar) -> Result<()> {
    if scalar.text.bytes().all(|byte| byte < 0x7f) {
        return Ok(());
    }
    let forbidden = |c: &char| matches!(c, '\u{7f}'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if let Some(c) = scalar.text.chars().find(forbidden) {
        return Err(Error::new(format!("kustomize cannot print the control character U+{:04X}", u32::from(c)))
            .hint("remove it, or keep the value in base64"));
    }
    // U+0085 is a line break to that parser, so it folds, together with the spaces around it.
    let mut rest = scalar.text.as_str();
    let mut text = String::new();
    while let Some((line, after)) = rest.split_once('\u{85}') {
        rest = after.trim_start_matches([' ', '\u{85}']);
        let more = after[..after.len() - rest.len()].matches('\u{85}').count();
        text.extend([line.trim_end_matches(' '), &if more == 0 { " ".to_owned() } else { "\n".repeat(more) }]);
    }
    if !text.is_empty() {
        *scalar = Scalar::string(&(text + rest));
    }
    Ok(())
}
