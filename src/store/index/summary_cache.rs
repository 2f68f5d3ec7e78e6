//! The index's table of summaries, which spares a list from reading each log again.
//!
//! Any fault here only means that the logs are read after all.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior, params};

use crate::call::AnswerForm;
use crate::store::{Row, index};

/// The longest joined answer that is kept for searches.
const MAX_ANSWER: usize = 64 << 10;

pub(crate) struct Entry {
    /// Stands for the file as it was, and for what it was read with.
    pub(crate) stamp: i64,
    /// The summary, in JSON.
    pub(crate) body: Vec<u8>,
    pub(crate) answer: AnswerForm,
}

pub(crate) struct SummaryCache(Option<Connection>);

impl SummaryCache {
    pub(crate) fn open(dir: &Path) -> Self {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(dir.join(index::FILE), flags).ok();
        Self(connection.filter(|connection| index::configure(connection).is_ok()))
    }

    /// One for each row. The texts of answers come only if they are wanted.
    pub(crate) fn get(&mut self, rows: &[Row], wants_answers: bool) -> Vec<Option<Entry>> {
        let read = |connection: &mut Connection| {
            let reading = connection.transaction()?;
            let answer = if wants_answers { "answer" } else { "NULL" };
            let mut select =
                reading.prepare(&format!("SELECT stamp, body, is_joined, {answer} FROM summaries WHERE key = ?"))?;
            let entry = |found: &rusqlite::Row<'_>| {
                let answer = if found.get(2)? { AnswerForm::Joined(found.get(3)?) } else { AnswerForm::InLog };
                Ok(Entry { stamp: found.get(0)?, body: found.get(1)?, answer })
            };
            rows.iter().map(|row| select.query_row([row.key], entry).optional()).collect()
        };
        self.attempt(read).unwrap_or_else(|| rows.iter().map(|_| None).collect())
    }

    pub(crate) fn put(&mut self, entries: &[(&Row, Entry)]) {
        let write = |connection: &mut Connection| {
            let writing = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Through `settled`, so that nothing is kept of a call that was pruned meanwhile.
            let mut insert = writing
                .prepare("INSERT OR REPLACE INTO summaries SELECT key, ?, ?, ?, ? FROM settled WHERE key = ?")?;
            for (row, Entry { stamp, body, answer }) in entries {
                let (is_joined, text) = match answer {
                    AnswerForm::InLog => (false, None),
                    AnswerForm::Joined(text) => (true, text.as_deref()),
                };
                insert.execute(params![stamp, body, is_joined, text, row.key])?;
            }
            drop(insert);
            writing.commit()
        };
        if !entries.is_empty() {
            self.attempt(write);
        }
    }

    /// An index that was busy once is not waited for again.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Option<T> {
        let outcome = work(self.0.as_mut()?);
        if outcome.as_ref().is_err_and(index::is_busy) {
            self.0 = None;
        }
        outcome.ok()
    }
}

impl Entry {
    pub(crate) fn new(stamp: i64, body: Vec<u8>, answer: AnswerForm) -> Self {
        let answer = match answer {
            AnswerForm::Joined(text) => AnswerForm::Joined(text.filter(|text| text.len() <= MAX_ANSWER)),
            in_log => in_log,
        };
        Self { stamp, body, answer }
    }
}
