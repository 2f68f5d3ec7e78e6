//! `logs`: listing calls.

use std::path::PathBuf;

use super::Gateway;
use crate::call::Recording;
use crate::model::Result;
use crate::store::Filter;

impl Gateway {
    /// The logs of the calls that pass the filter, newest first.
    ///
    /// # Errors
    /// If the folder cannot be listed, or the filter's pattern is no regular expression.
    pub fn logs(&self, filter: &Filter) -> Result<Vec<PathBuf>> {
        let store = self.store()?;
        Ok(store.list(filter)?.iter().map(|id| store.path_of(id)).collect())
    }

    /// The same calls, each opened when its turn comes. One that was removed meanwhile is passed over.
    ///
    /// # Errors
    /// As [`Self::logs`].
    pub fn calls(&self, filter: &Filter) -> Result<impl Iterator<Item = Recording> + use<>> {
        let store = self.store()?;
        Ok(store.list(filter)?.into_iter().filter_map(move |id| store.open_listed(&id)))
    }
}
