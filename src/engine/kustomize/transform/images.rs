//! Changes the names, tags and digests of images.

use regex::Regex;
use serde::Deserialize;

use crate::base::diag::{Result, Span};
use crate::base::pattern::{Pattern, go_regex};
use crate::engine::kustomize::attempt::{Attempt, AttemptKind};
use crate::engine::kustomize::edit;
use crate::engine::kustomize::fieldspec::{self, Create, FieldSpec};
use crate::engine::kustomize::set::Resources;
use crate::format::yaml::{Located, Node, Tag};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::engine::kustomize) struct ImageArgs {
    name: String,
    new_name: String,
    tag_suffix: String,
    new_tag: String,
    digest: String,
}

pub(in crate::engine::kustomize) struct Image {
    args: ImageArgs,
    span: Span,
    matcher: Matcher,
}

/// The name is a regular expression, which a tag and a digest may follow.
enum Matcher {
    /// A name that has no operator but `.`, and so matches this many bytes.
    Simple(Pattern, usize),
    Regex(Regex),
}

fn is_tag(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.{}-".contains(&byte))
}

impl Image {
    pub(in crate::engine::kustomize) fn new(args: Located<ImageArgs>) -> Result<Self> {
        let matcher = match Pattern::new(&args.name) {
            Ok(simple @ Pattern::Simple(_)) => Matcher::Simple(simple, args.name.len()),
            _ => {
                let pattern = format!("^{}(:[a-zA-Z0-9_.{{}}-]*)?(@sha256:[a-zA-Z0-9_.{{}}-]*)?$", args.name);
                Matcher::Regex(go_regex(&pattern).map_err(|error| error.or_at(&args.span))?)
            }
        };
        Ok(Self { span: args.span, args: args.value, matcher })
    }

    fn matches(&self, image: &str) -> bool {
        match &self.matcher {
            Matcher::Regex(regex) => regex.is_match(image),
            Matcher::Simple(pattern, length) => image.split_at_checked(*length).is_some_and(|(name, rest)| {
                (name.as_bytes().last() == self.args.name.as_bytes().last() || self.args.name.ends_with('.'))
                    && pattern.matches(name)
                    && {
                        let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
                        is_tag(digest) && (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_tag))
                    }
            }),
        }
    }

    fn update(&self, field: &mut Node) -> Result<()> {
        let ImageArgs { new_name, tag_suffix, new_tag, digest: new_digest, .. } = &self.args;
        let (name, tag, digest) = split(field.spelling());
        let (tag, digest) = match (new_tag.as_str(), new_digest.as_str()) {
            ("", "") if tag_suffix.is_empty() => (tag.to_owned(), digest),
            ("", "") => (format!("{tag}{tag_suffix}"), ""),
            (tag, digest) => (tag.to_owned(), digest),
        };
        let mut image = if new_name.is_empty() { name } else { new_name }.to_owned();
        image.extend([[":", &tag], ["@", digest]].into_iter().filter(|[_, part]| !part.is_empty()).flatten());
        edit::assign(field, &image, Tag::Open, &self.span)
    }
}

/// The name, the tag and the digest. A colon before the first slash belongs to the registry's port.
fn split(image: &str) -> (&str, &str, &str) {
    let path = image.find('/').unwrap_or(0);
    let cut = |text: &'_ str, mark: char| {
        text[path..].find(mark).map_or((text.len(), text.len()), |at| (path + at, path + at + 1))
    };
    let (tag_end, digest_start) = cut(image, '@');
    let (name_end, tag_start) = cut(&image[..tag_end], ':');
    (&image[..name_end], &image[tag_start..tag_end], &image[digest_start..])
}

pub(super) fn apply(set: &mut Resources<'_>, rules: &[Image], specs: &[FieldSpec]) -> Result<()> {
    let mut attempts: Vec<Attempt> =
        rules.iter().map(|rule| Attempt::new(AttemptKind::Image, &rule.span, false)).collect();
    for resource in set.iter_mut().filter(|resource| resource.node.kind() != "CustomResourceDefinition") {
        let mut images = Vec::new();
        for (number, rule) in rules.iter().enumerate() {
            if number == 0 || images.iter().any(|image: &String| rule.matches(image)) {
                images.clear();
                for_each_image(&mut resource.node, specs, &mut |field| {
                    if rule.matches(field.spelling()) {
                        attempts[number].has_matched = true;
                        rule.update(field)?;
                    }
                    images.push(field.spelling().to_owned());
                    Ok(())
                })?;
            }
            if images.is_empty() {
                break;
            }
        }
    }
    set.attempts.append(&mut attempts);
    Ok(())
}

/// kustomize makes two passes, which overlap. So a `tagSuffix` is added twice to a Deployment's image.
fn for_each_image(
    object: &mut Node,
    specs: &[FieldSpec],
    visit: &mut dyn FnMut(&mut Node) -> Result<()>,
) -> Result<()> {
    let mut checked = |field: &mut Node| {
        if field.scalar().is_some() { visit(field) } else { Err(edit::wrong_type(field, "an image's name")) }
    };
    in_containers(object, &mut checked)?;
    fieldspec::visit_all(specs, object, Create::Nothing, &mut checked)
}

fn in_containers(node: &mut Node, visit: &mut dyn FnMut(&mut Node) -> Result<()>) -> Result<()> {
    node.items_mut().iter_mut().try_for_each(|item| in_containers(item, visit))?;
    for entry in node.entries_mut() {
        in_containers(&mut entry.value, visit)?;
        if matches!(entry.key.text.as_str(), "containers" | "initContainers") {
            for container in entry.value.items_mut() {
                if !container.is_map() && !container.is_null() {
                    return Err(edit::wrong_type(container, "a container"));
                }
                container.get_mut("image").map_or(Ok(()), &mut *visit)?;
            }
        }
    }
    Ok(())
}
