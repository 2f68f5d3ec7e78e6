//! A SQLite index of the folder, brought up to date before each query.
//!
//! Calls never write to it. A query lists the folder, which is cheap, and reads only the logs that
//! the index does not know. So logs that are copied in or removed by hand need no telling.

pub(crate) mod search;
pub(crate) mod summaries;
pub(crate) mod summary_cache;

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::ToSql;
use rusqlite::{Connection, ErrorCode, params};

use crate::base::files;
use crate::call::open_log;
use crate::log::{file_name_of, id_of, is_record_name};
use crate::model::{Context, Error, Result, State};

pub(super) const FILE: &str = ".index.sqlite";
/// An index of any other version is rebuilt.
const VERSION: i32 = 4;
const COLUMNS: &str = "key INTEGER PRIMARY KEY, id TEXT NOT NULL, started INTEGER NOT NULL, pid INTEGER, task TEXT,
    element TEXT NOT NULL, state TEXT NOT NULL, may_have_failed INTEGER NOT NULL, chain TEXT,
    record TEXT, parent TEXT";

#[derive(Clone, Debug)]
pub(crate) struct Row {
    /// Changes if the file is replaced.
    pub(crate) key: i64,
    pub(crate) id: String,
    /// In microseconds since the epoch.
    pub(crate) started: i64,
    pub(crate) task: Option<String>,
    pub(crate) element: String,
    /// The kind of a record.
    pub(crate) record: Option<String>,
    /// The call that it was made inside.
    pub(crate) parent: Option<String>,
    /// A chain made it.
    pub(super) is_step: bool,
}

pub(crate) fn of_kinds(rows: &[Row], kinds: &[&str]) -> Vec<Row> {
    rows.iter().filter(|row| row.record.as_deref().is_some_and(|kind| kinds.contains(&kind))).cloned().collect()
}

#[derive(Default)]
pub(super) struct Selection {
    /// Newest first.
    pub(super) rows: Vec<Row>,
    /// The ids of the files that are named like a log and could not be read, whatever the query.
    pub(super) unreadable: Vec<String>,
    /// The folder had a record that the index did not know, whatever the query.
    pub(super) has_new_record: bool,
}

/// Which logs a query is about.
#[derive(Clone, Copy, Default)]
pub(crate) enum Among<'a> {
    #[default]
    Calls,
    Records,
    RecordsOfKind(&'a str),
    /// The calls and the records.
    All,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Query<'a> {
    pub(crate) among: Among<'a>,
    pub(crate) task: Option<&'a str>,
    pub(crate) in_a_task: bool,
    pub(crate) has_parent: bool,
    pub(crate) element: Option<&'a str>,
    pub(crate) state: Option<State>,
    /// Calls that did not exit 0, observed ones, whose verdict takes a recipe, and steps, which have gates.
    pub(crate) may_have_failed: bool,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    /// From [`chain_key`].
    pub(crate) chain: Option<&'a str>,
    pub(crate) limit: Option<usize>,
}

pub(crate) fn chain_key(file: &str, folder: &str) -> String {
    format!("{file}\n{folder}")
}

enum Fault {
    Folder(io::Error),
    Index(rusqlite::Error),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Index(error)
    }
}

pub(super) fn select(dir: &Path, query: &Query<'_>) -> Result<Selection> {
    let path = dir.join(FILE);
    // A folder without logs may be any folder, named by mistake: leave nothing in it.
    if !path.exists() && logs_in(dir).at("list", dir)?.next().is_none() {
        return Ok(Selection::default());
    }
    let attempt = |connection: rusqlite::Result<Connection>| {
        let mut connection = connection?;
        let found = refresh(&mut connection, dir)?;
        Ok(Selection { rows: rows(&connection, query)?, ..found })
    };
    let on_disk = || {
        // SQLite would let everyone read it.
        let _ = files::create_private(&path);
        attempt(Connection::open(&path))
    };
    let mut outcome = on_disk();
    if matches!(&outcome, Err(Fault::Index(error)) if !is_busy(error)) && fs::remove_file(&path).is_ok() {
        outcome = on_disk();
    }
    if matches!(outcome, Err(Fault::Index(_))) {
        outcome = attempt(Connection::open_in_memory());
    }
    outcome.or_else(|fault| match fault {
        Fault::Folder(error) => Err(error).at("list", dir),
        Fault::Index(error) => {
            Err(Error::io(format!("index {}", dir.display()), io::Error::other(error)).with_file(dir))
        }
    })
}

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// The id of each call and record, with a key that changes if the file is replaced.
pub(super) fn logs_in(dir: &Path) -> io::Result<impl Iterator<Item = (i64, String)> + use<>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        listed => Some(listed?),
    };
    Ok(entries.into_iter().flatten().flatten().filter_map(|entry: DirEntry| {
        let mut id = entry.file_name().into_string().ok()?;
        id.truncate(id_of(&id)?.len());
        let mut hasher = DefaultHasher::new();
        id.hash(&mut hasher);
        // Only what the listing itself gives: a `stat` for each log would cost more than all the rest.
        #[cfg(unix)]
        std::os::unix::fs::DirEntryExt::ino(&entry).hash(&mut hasher);
        #[cfg(windows)]
        entry.metadata().ok().map(|file| (file.len(), file.modified().ok())).hash(&mut hasher);
        Some((hasher.finish() as i64, id))
    }))
}

pub(super) fn configure(connection: &Connection) -> rusqlite::Result<()> {
    // A suspended reader may hold the index for good, and the folder can be read without it.
    connection.busy_timeout(Duration::from_secs(1))?;
    // What is deleted is overwritten, since a pruned call's words must not linger here.
    connection.execute_batch(
        "PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF; PRAGMA secure_delete = ON",
    )
}

/// Makes the view `calls` show the folder as it is now. Gives what that showed, with no rows yet.
fn refresh(connection: &mut Connection, dir: &Path) -> Result<Selection, Fault> {
    configure(connection)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        VERSION => {}
        0 => connection.execute_batch(&format!(
            "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS settled ({COLUMNS});
             CREATE INDEX IF NOT EXISTS by_time ON settled (started);
             CREATE INDEX IF NOT EXISTS by_task ON settled (task, started) WHERE task IS NOT NULL;
             CREATE TABLE IF NOT EXISTS summaries (
                 key INTEGER PRIMARY KEY, stamp INTEGER, body BLOB, is_joined INTEGER, answer TEXT);
             PRAGMA user_version = {VERSION}; COMMIT"
        ))?,
        _ => return Err(rusqlite::Error::InvalidQuery.into()),
    }
    connection.execute_batch(&format!(
        "CREATE TEMP TABLE fresh ({COLUMNS}); CREATE TEMP TABLE gone (key INTEGER PRIMARY KEY);
         CREATE TEMP VIEW calls AS SELECT * FROM settled WHERE key NOT IN gone UNION ALL SELECT * FROM fresh"
    ))?;

    // Before the folder is listed, so that a row which another process adds is not taken for gone.
    let mut gone: HashSet<i64> =
        connection.prepare("SELECT key FROM settled")?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let changes = connection.transaction()?;
    let mut insert = changes.prepare("INSERT OR IGNORE INTO fresh VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let (mut news, mut found) = (false, Selection::default());
    for (key, id) in logs_in(dir).map_err(Fault::Folder)?.filter(|(key, _)| !gone.remove(key)) {
        let Ok(log) = open_log(&dir.join(file_name_of(&id))) else {
            found.unreadable.push(id);
            continue;
        };
        let (header, trailer) = (&log.header, log.trailer.as_ref());
        // Renaming a file turns neither a record into a call nor a call into a record.
        if header.record.is_some() != is_record_name(&id) {
            continue;
        }
        let exited_well = log.state == State::Completed && trailer.is_some_and(|trailer| trailer.exit_code == 0);
        let may_have_failed = log.state != State::Running && (!exited_well || header.observe.is_some());
        let chain = header.chain.as_ref().map(|chain| chain_key(&chain.file, &chain.folder));
        let (started, state) = (header.started.micros(), <&str>::from(log.state));
        insert.execute(params![
            key,
            id,
            started,
            header.pid,
            header.task,
            header.element,
            state,
            may_have_failed,
            chain,
            header.record,
            header.parent
        ])?;
        news |= trailer.is_some();
        found.has_new_record |= header.record.is_some();
    }
    drop(insert);
    let mut forget = changes.prepare("INSERT INTO gone VALUES (?)")?;
    gone.iter().try_for_each(|key| forget.execute([key]).map(drop))?;
    drop(forget);
    changes.commit()?;
    if news || !gone.is_empty() {
        // In a read-only folder this fails, and the view is right without it.
        let _ = store_changes(connection);
    }
    Ok(found)
}

/// An unfinished log may yet change, so it is read anew each time and never stored.
fn store_changes(connection: &mut Connection) -> rusqlite::Result<()> {
    let changes = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    changes.execute_batch(
        "DELETE FROM summaries WHERE key IN gone;
         DELETE FROM settled WHERE key IN gone;
         INSERT OR REPLACE INTO settled SELECT * FROM fresh WHERE state NOT IN ('running', 'lost');
         DELETE FROM fresh WHERE state NOT IN ('running', 'lost')",
    )?;
    changes.commit()
}

fn rows(connection: &Connection, query: &Query<'_>) -> rusqlite::Result<Vec<Row>> {
    fn given(value: &Option<impl ToSql>) -> Option<&dyn ToSql> {
        value.as_ref().map(|value| value as &dyn ToSql)
    }
    let state = query.state.map(<&str>::from);
    let record_kind = if let Among::RecordsOfKind(kind) = query.among { Some(kind) } else { None };
    let tests = [
        ("task = $", given(&query.task)),
        ("element = $", given(&query.element)),
        ("state = $", given(&state)),
        ("started >= $", given(&query.since)),
        ("started <= $", given(&query.until)),
        ("chain = $", given(&query.chain)),
        ("record = $", given(&record_kind)),
    ];
    let (mut sql, mut values) = (
        String::from("SELECT id, started, task, element, record, parent, key, chain NOT NULL, pid FROM calls WHERE 1"),
        Vec::new(),
    );
    for (test, value) in tests {
        if let Some(value) = value {
            values.push(value);
            sql += &format!(" AND {}", test.replace('$', &format!("?{}", values.len())));
        }
    }
    for (wanted, test) in [
        (matches!(query.among, Among::Records), " AND record IS NOT NULL"),
        (matches!(query.among, Among::Calls), " AND record IS NULL"),
        (query.in_a_task, " AND task IS NOT NULL"),
        (query.has_parent, " AND parent IS NOT NULL"),
        (query.may_have_failed, " AND (may_have_failed OR chain IS NOT NULL)"),
    ] {
        sql += if wanted { test } else { "" };
    }
    // The Python tool notes whole seconds; within one, the pid is the best hint of the order.
    let limit = query.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
    sql += &format!(" ORDER BY started DESC, pid DESC, id DESC LIMIT {limit}");
    let read = |row: &rusqlite::Row<'_>| {
        Ok(Row {
            id: row.get(0)?,
            started: row.get(1)?,
            task: row.get(2)?,
            element: row.get(3)?,
            record: row.get(4)?,
            parent: row.get(5)?,
            key: row.get(6)?,
            is_step: row.get(7)?,
        })
    };
    let mut rows: Vec<Row> = connection.prepare(&sql)?.query_map(&values[..], read)?.collect::<Result<_, _>>()?;
    // Another process may have stored a call that we saw running.
    rows.dedup_by(|a, b| a.id == b.id);
    Ok(rows)
}
