//! Whether an entry that picks its objects has found any. kustomize says nothing of one that has not.

use crate::base::diag::Span;

#[derive(Clone)]
pub(crate) struct Attempt {
    pub(crate) place: Span,
    pub(crate) kind: AttemptKind,
    /// Also if it could have, in a remote resource that is left out, and if there was no object at all.
    pub(crate) has_matched: bool,
    /// It is part of a Component, so another build gives it other objects.
    pub(crate) is_in_component: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AttemptKind {
    Patch,
    Image,
    Replacement,
}

impl Attempt {
    pub(super) fn new(kind: AttemptKind, place: &Span, has_matched: bool) -> Self {
        Self { place: place.clone(), kind, has_matched, is_in_component: false }
    }
}
