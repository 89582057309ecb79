//! Two versions of something that is compared.

#[derive(Clone, Copy, Default)]
pub(crate) struct Sides<T> {
    pub(crate) base: T,
    pub(crate) head: T,
}

impl<T> Sides<T> {
    pub(crate) fn as_ref(&self) -> Sides<&T> {
        Sides { base: &self.base, head: &self.head }
    }

    pub(crate) fn as_mut(&mut self) -> Sides<&mut T> {
        Sides { base: &mut self.base, head: &mut self.head }
    }

    pub(crate) fn zip<U>(self, other: Sides<U>) -> Sides<(T, U)> {
        Sides { base: (self.base, other.base), head: (self.head, other.head) }
    }

    pub(crate) fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides { base: change(self.base), head: change(self.head) }
    }

    /// As [`map`](Self::map), on two threads.
    pub(crate) fn par_map<U: Send>(self, change: impl Fn(T) -> U + Sync) -> Sides<U>
    where
        T: Send,
    {
        let Self { base, head } = self;
        let (base, head) = rayon::join(|| change(base), || change(head));
        Sides { base, head }
    }

    /// The base's, and then the head's.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        [&self.base, &self.head].into_iter()
    }
}

impl<T, E> Sides<Result<T, E>> {
    pub(crate) fn transpose(self) -> Result<Sides<T>, E> {
        Ok(Sides { base: self.base?, head: self.head? })
    }
}
