//! Removing old logs, with what stands beside them.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::ledger::{self, LedgerKind, LedgerLine};
use super::{Query, Store};
use crate::base::clock::Moment;
use crate::log::{Log, Sibling, is_log_name};
use crate::model::{Context, Result, State};

/// A spool without a log may belong to a call or a chain that is just starting, or still running.
const ORPHAN_AGE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Default)]
pub(crate) struct Removal {
    pub(crate) id: String,
    /// The log comes last, so that a crash leaves no file without it.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) bytes: u64,
    /// `None` for files whose log has gone already.
    seal: Option<String>,
    has_log: bool,
    touched: Option<SystemTime>,
}

impl Store {
    /// What must go, oldest first, for nothing to be older or larger than this.
    pub(crate) fn removals(&self, older_than: Option<Duration>, max_size: Option<u64>) -> Result<Vec<Removal>> {
        let rows = self.select(&Query::default())?;
        let mut groups = self.groups()?;
        let calls: Vec<_> = rows.iter().rev().filter_map(|row| Some((row.started, groups.remove(&row.id)?))).collect();
        let abandoned =
            |group: &Removal| group.touched.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > ORPHAN_AGE);
        let mut removals: Vec<Removal> =
            groups.into_values().filter(|group| !group.has_log && abandoned(group)).collect();

        let cutoff = older_than.map(|age| Moment::now().micros().saturating_sub(age.as_micros() as i64));
        let mut total: u64 = calls.iter().map(|(_, call)| call.bytes).sum();
        for (started, mut call) in calls {
            if cutoff.is_none_or(|cutoff| started >= cutoff) && max_size.is_none_or(|limit| total <= limit) {
                break;
            }
            let path = self.path_of(&call.id);
            if let Some(log) = Log::open(&path).ok().filter(|log| log.state != State::Running) {
                call.seal = Some(log.seal.unwrap_or_else(|| "-".into()));
                call.files.push(path);
                total -= call.bytes;
                removals.push(call);
            }
        }
        Ok(removals)
    }

    /// The regular files whose names are ours, by call.
    fn groups(&self) -> Result<HashMap<String, Removal>> {
        let mut groups: HashMap<String, Removal> = HashMap::new();
        if !self.dir.exists() {
            return Ok(groups);
        }
        for entry in fs::read_dir(&self.dir).at("list", &self.dir)?.flatten() {
            let (Ok(name), Ok(file)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
            let log = Sibling::ALL.iter().find_map(|sibling| name.strip_suffix(sibling.suffix())).unwrap_or(&name);
            let Some(id) = log.strip_suffix(".log").filter(|_| is_log_name(log) && file.is_file()) else { continue };
            let group =
                groups.entry(id.to_owned()).or_insert_with(|| Removal { id: id.to_owned(), ..Removal::default() });
            group.bytes += file.len();
            group.touched = group.touched.max(file.modified().ok());
            if log == name {
                group.has_log = true;
            } else {
                group.files.push(entry.path());
            }
        }
        Ok(groups)
    }

    pub(crate) fn remove(&self, removals: &[Removal]) -> Result<()> {
        let entries: Vec<LedgerLine<'_>> = removals
            .iter()
            .filter_map(|call| Some(LedgerLine { kind: LedgerKind::Pruned, seal: call.seal.as_deref()?, id: &call.id }))
            .collect();
        // First, so that no log is ever missing without the ledger knowing why.
        if !entries.is_empty() {
            ledger::append(&self.dir, &entries).at("write", &self.dir.join(ledger::FILE))?;
        }
        for path in removals.iter().flat_map(|call| &call.files) {
            match fs::remove_file(path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                removed => removed.at("remove", path)?,
            }
        }
        // The index holds the ids and tasks of what has just gone.
        self.select(&Query { limit: Some(1), ..Query::default() }).map(drop)
    }
}
