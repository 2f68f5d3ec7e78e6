//! Summing up many calls at once: from the index where it is up to date, and else from their logs.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::search::Search;
use super::summary_cache::{Entry, SummaryCache};
use crate::base::{files, parallel};
use crate::call::{Recording, Summary};
use crate::model::{Context, Result};
use crate::store::{Row, Store};

/// Batches grow from the first size to the last, so that a short list ends soon and a long one needs little memory.
const FIRST_BATCH: usize = 32;
const LAST_BATCH: usize = 1024;

#[derive(Default)]
pub(crate) struct Reading {
    /// A running call's figures are not needed, so not all of its output is read.
    pub(crate) skims: bool,
    /// Only the calls in which it finds something are wanted.
    pub(crate) search: Option<Search>,
}

struct Summarizer {
    store: Store,
    reading: Reading,
    cache: SummaryCache,
    fingerprints: HashMap<String, u64>,
}

impl Store {
    /// In the order of the rows. A log that has gone since it was listed is left out.
    pub(crate) fn summaries(
        &self,
        rows: Vec<Row>,
        reading: Reading,
    ) -> impl Iterator<Item = (Row, Result<Summary>)> + use<> {
        let cache = SummaryCache::open(&self.dir);
        let mut summarizer = Summarizer { store: self.clone(), reading, cache, fingerprints: HashMap::new() };
        let (mut rows, mut size) = (rows.into_iter(), FIRST_BATCH);
        let next_batch = move || {
            let batch: Vec<Row> = rows.by_ref().take(size).collect();
            size = LAST_BATCH.min(size * 2);
            (!batch.is_empty()).then(|| summarizer.read_batch(batch))
        };
        std::iter::from_fn(next_batch).flatten()
    }
}

impl Summarizer {
    fn read_batch(&mut self, rows: Vec<Row>) -> Vec<(Row, Result<Summary>)> {
        let Self { store, reading, cache, fingerprints } = self;
        for row in &rows {
            if !fingerprints.contains_key(&row.element) {
                fingerprints.insert(row.element.clone(), store.recipes.fingerprint(&row.element));
            }
        }
        let jobs: Vec<_> = rows.iter().zip(cache.get(&rows, reading.search.is_some())).collect();
        let read =
            |(row, kept): &(&Row, Option<Entry>)| reading.read(store, row, fingerprints[&row.element], kept.as_ref());
        let (summaries, fresh): (Vec<_>, Vec<_>) = parallel::map(&jobs, read).into_iter().unzip();
        cache.put(&rows.iter().zip(fresh).filter_map(|(row, entry)| Some((row, entry?))).collect::<Vec<_>>());
        rows.into_iter().zip(summaries).filter_map(|(row, summary)| Some((row, summary?))).collect()
    }
}

impl Reading {
    /// The summary if it is wanted, and a new entry for the cache if the old one would not do.
    fn read(
        &self,
        store: &Store,
        row: &Row,
        fingerprint: u64,
        kept: Option<&Entry>,
    ) -> (Option<Result<Summary>>, Option<Entry>) {
        let path = store.path_of(&row.id);
        // Before the log is read, so that a change in between cannot go unnoticed.
        let stamp = path.metadata().ok().map(|file| {
            let mut hasher = DefaultHasher::new();
            (fingerprint, file.len(), file.modified().ok(), files::changed_micros(&file)).hash(&mut hasher);
            hasher.finish() as i64
        });
        let is_found = |call: &Recording| self.search.as_ref().is_none_or(|search| search.finds(call));
        if let Some(entry) = kept.filter(|entry| Some(entry.stamp) == stamp) {
            let may_find = |search: &Search| search.may_find(&path, &entry.answer);
            let finds = |search| may_find(search) && store.open_listed(&row.id).is_some_and(|call| is_found(&call));
            if !self.search.as_ref().is_none_or(finds) {
                return (None, None);
            }
            if let Ok(summary) = serde_json::from_slice(&entry.body) {
                return (Some(Ok(summary)), None);
            }
        }
        let mut fresh = None;
        let read = |call: Recording| {
            let is_wanted = is_found(&call);
            let call = if self.skims { call.skimmed()? } else { call };
            let summary = call.summary()?;
            // An unfinished log may yet change, and so may the spools beside it.
            if let Some((stamp, body)) =
                stamp.zip(call.log.trailer.as_ref().and_then(|_| serde_json::to_vec(&summary).ok()))
            {
                fresh = Some(Entry::new(stamp, body, call.answer_form().at("read", &path)?));
            }
            Ok(is_wanted.then_some(summary))
        };
        (store.read_listed(&row.id, read).and_then(Result::transpose), fresh)
    }
}
