//! Sealed records that are no calls, such as an order or a chain's judgements.

use std::fs;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ledger::{self, LedgerKind, LedgerLine};
use super::{Among, Query, Row, Store};
use crate::base::clock::Moment;
use crate::base::files;
use crate::base::text::printable;
use crate::log::{Header, Log, Trailer, Writer, new_record_id};
use crate::model::{Context, Error, Result, Stream};

pub(crate) const ORDER: &str = "order";

/// A record as it stood when it was opened.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) log: Log,
    pub(crate) kind: String,
}

impl Record {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let log = Log::open(path)?;
        let no_record = || Error::invalid(format!("{} is a call, not a record", path.display()));
        Ok(Self { kind: log.header.record.clone().ok_or_else(no_record)?, log })
    }

    /// What the record says. One that does not match its own seal is an error.
    /// Whether the ledger has that seal is for the caller to check.
    pub(crate) fn body<T: DeserializeOwned>(&self) -> Result<T> {
        let fault = |why: String| Error::invalid(format!("cannot use the record {}: {why}", self.log.path.display()));
        if let Some(damage) = self.log.damage()? {
            return Err(fault(damage));
        }
        serde_json::from_reader(BufReader::new(self.log.stream(Stream::Stdout)))
            .map_err(|error| fault(format!("{error}; a later version of cli-gateway may have written it")))
    }
}

/// Where an order, an acceptance or a run is on the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SealedRecord {
    /// The record's file name.
    pub id: String,
    /// The SHA-256 that covers it.
    pub seal: String,
    /// When it was written, in RFC 3339.
    pub timestamp: String,
    /// The record's file.
    pub log_path: String,
}

impl SealedRecord {
    pub(crate) fn of(record: &Record) -> Self {
        let log = &record.log;
        Self {
            id: log.id(),
            seal: log.seal.clone().unwrap_or_default(),
            timestamp: log.header.started.rfc3339(),
            log_path: log.path.to_string_lossy().into_owned(),
        }
    }

    /// The line to keep: `cli-gateway: seal=... log=PATH`.
    pub fn receipt(&self) -> String {
        printable(&format!("cli-gateway: seal={:.16} log={}", self.seal, self.log_path))
    }
}

pub(crate) struct Draft<'a> {
    dir: &'a Path,
    pub(crate) path: PathBuf,
    header: Header,
}

impl Draft<'_> {
    /// The label is in the header, so a record can be found by it without being read.
    pub(crate) fn labelled(mut self, label: &str) -> Self {
        self.header.label = Some(label.into());
        self
    }

    /// As [`Store::write_record_with`].
    pub(crate) fn write(
        &self,
        body: &impl Serialize,
        add_sections: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> Result<Record> {
        let Self { dir, path, header } = self;
        let owner = ledger::owner_of(header.task.as_deref());
        let write = || {
            let mut json = serde_json::to_vec_pretty(body)?;
            json.push(b'\n');
            files::create_private_dir(dir)?;
            let mut writer = Writer::create_hidden(path, header)?;
            writer.record(Stream::Stdout, &json, 0)?;
            add_sections(&mut writer)?;
            // Before the record has its name, so that no kill leaves one that the ledger never hears of.
            writer.finish(Trailer::default(), |seal| {
                ledger::promise(dir, LedgerLine { kind: LedgerKind::Sealed, seal, id: &header.id, owner: Some(&owner) })
            })
        };
        let entered = write().at("write", path)?.and_then(|()| ledger::append(dir, &[]));
        let entered = entered.or_else(|error| if ledger::is_busy(&error) { Ok(()) } else { Err(error) });
        // A record that the ledger does not have could later be changed or removed unseen.
        entered.inspect_err(|_| drop(fs::remove_file(path))).at("write", &dir.join(ledger::FILE))?;
        Record::open(path)
    }
}

impl Store {
    /// Seals `body` as a record of the task, and enters it in the ledger.
    pub(crate) fn write_record(&self, kind: &str, task: &str, body: &impl Serialize) -> Result<Record> {
        self.write_record_with(kind, task, body, |_| Ok(()))
    }

    /// As [`Self::write_record`], with the sections that `add_sections` gives [`Writer::add_section`].
    /// After an error there is no record.
    pub(crate) fn write_record_with(
        &self,
        kind: &str,
        task: &str,
        body: &impl Serialize,
        add_sections: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> Result<Record> {
        self.draft_record(kind, task).write(body, add_sections)
    }

    /// A record whose path is known before it is written.
    pub(crate) fn draft_record(&self, kind: &str, task: &str) -> Draft<'_> {
        let started = Moment::now();
        let header = Header {
            id: new_record_id(started, kind),
            started,
            record: Some(kind.to_owned()),
            task: Some(task.to_owned()),
            cwd: files::real_path(Path::new(".")).ok().map(|cwd| cwd.to_string_lossy().into_owned()),
            argv: vec![kind.into()],
            element: "record".into(),
            capture: true,
            ..Header::default()
        };
        Draft { dir: &self.dir, path: self.path_of(&header.id), header }
    }

    /// The records of a task, of one kind or of all, oldest first. Altered ones are among them.
    pub(crate) fn records(&self, task: &str, kind: Option<&str>) -> Result<Vec<Record>> {
        let among = kind.map_or(Among::Records, Among::RecordsOfKind);
        self.open_records(&self.select_oldest_first(Query { among, task: Some(task), ..Query::default() })?)
    }

    pub(crate) fn open_records(&self, rows: &[Row]) -> Result<Vec<Record>> {
        // One that the index knows and that is still there but no longer opens is an error, lest an older one pass for the newest.
        let open = |row: &Row| {
            let path = self.path_of(&row.id);
            Some(Record::open(&path)).filter(|opened| opened.is_ok() || path.exists())
        };
        rows.iter().filter_map(open).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::io::read_to_string;

    use super::*;
    use crate::registry::Registry;

    fn store() -> (tempfile::TempDir, Store) {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(Some(&dir.path().join("logs")), &Registry::default()).unwrap();
        (dir, store)
    }

    #[test]
    fn records_come_back_by_task_and_kind_oldest_first() {
        let (_dir, store) = store();
        for (kind, task, body) in
            [("order", "t", "一"), ("note", "t", "二"), ("order", "u", "三"), ("order", "t", "四")]
        {
            assert_eq!(store.write_record(kind, task, &body).unwrap().kind, kind);
        }
        let bodies = |kind| -> Vec<String> {
            store.records("t", kind).unwrap().iter().map(|record| record.body().unwrap()).collect()
        };
        assert_eq!(bodies(None), ["一", "二", "四"]);
        assert_eq!(bodies(Some("order")), ["一", "四"]);
        assert!(store.select(&Query::default()).unwrap().is_empty());
    }

    #[test]
    fn a_record_is_unseen_until_it_is_sealed_with_its_sections() {
        let (_dir, store) = store();
        let record = store.write_record_with("order", "t", &1, |writer| {
            assert!(store.records("t", None).unwrap().is_empty());
            writer.add_section("patch", |out| out.write_all(b"+a"))
        });
        let log = record.unwrap().log;
        assert_eq!(read_to_string(log.section("patch").unwrap()).unwrap(), "+a");
        let line = format!(" sealed {} {} task=t\n", log.seal.as_ref().unwrap(), log.id());
        assert!(fs::read_to_string(store.dir.join(ledger::FILE)).unwrap().ends_with(&line));
    }

    #[test]
    fn a_record_that_fails_leaves_no_file() {
        let (_dir, store) = store();
        let broken = |writer: &mut Writer| writer.add_section("patch", |_| Err(io::Error::other("broken")));
        store.write_record_with("order", "t", &1, broken).unwrap_err();
        assert_eq!(fs::read_dir(&store.dir).unwrap().count(), 0);
    }

    #[test]
    fn a_record_that_the_ledger_cannot_take_is_not_kept() {
        let (_dir, store) = store();
        fs::create_dir_all(store.dir.join(ledger::FILE)).unwrap();
        store.write_record("order", "t", &1).unwrap_err();
        assert!(store.records("t", None).unwrap().is_empty());
    }

    #[test]
    fn an_altered_record_is_listed_and_gives_no_body() {
        let (_dir, store) = store();
        let path = store.write_record("order", "t", &"refused").unwrap().log.path;
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("refused", "allowed")).unwrap();
        let error = store.records("t", None).unwrap()[0].body::<String>().unwrap_err();
        assert!(error.to_string().contains("altered"), "{error}");
    }
}
