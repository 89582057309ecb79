//! Results by name, each computed once, whichever thread asks first.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use crate::base::diag::Result;

pub(crate) struct Memo<T>(Mutex<HashMap<String, Arc<Cell<T>>>>);
type Cell<T> = OnceLock<Result<Arc<T>>>;

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    /// `compute` must not wait for the thread pool, or a task that it steals could wait for it in turn.
    pub(crate) fn get(&self, key: &str, compute: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.to_owned()).or_default().clone();
        cell.get_or_init(|| compute().map(Arc::new)).clone()
    }
}
