//! Choosing the old logs to remove, with what stands beside them and the records of their tasks.

pub(crate) mod removal;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::{Among, Query, Row, Store, ledger};
use crate::base::clock::Moment;
use crate::base::files::size_of_folder;
use crate::log::{Log, Sibling, id_of, is_log_name, is_record_name, is_running};
use crate::model::{Context, Result};
use crate::store::records::ORDER;

/// A spool without a log may belong to a call or a chain that is just starting, or still running.
const ORPHAN_AGE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Default)]
pub(crate) struct Removal {
    pub(crate) id: String,
    /// The log comes last.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) bytes: u64,
    /// `None` for files whose log has gone already.
    pub(super) seal: Option<String>,
    pub(super) task: Option<String>,
    /// The run of the chain that made the call.
    pub(super) run: Option<String>,
    has_log: bool,
    touched: Option<SystemTime>,
}

impl Removal {
    pub(crate) fn is_record(&self) -> bool {
        is_record_name(&self.id)
    }
}

/// What a task still has in the folder.
#[derive(Default)]
struct Remains<'a> {
    calls: usize,
    /// The calls whose turn has come, and that wait for the others.
    due: Vec<&'a Row>,
    records: Vec<&'a Row>,
}

impl Store {
    /// What must go, oldest first, for nothing to be older or larger than this. The logs of `spared` tasks stay.
    pub(crate) fn removals(
        &self,
        older_than: Option<Duration>,
        max_size: Option<u64>,
        spared: &HashSet<String>,
    ) -> Result<Vec<Removal>> {
        // Records first, so that each call that was made before one of them is seen.
        let records = self.select(&Query { among: Among::Records, ..Query::default() })?;
        let calls = self.select(&Query::default())?;
        let mut groups = self.groups()?;
        let abandoned =
            |group: &Removal| group.touched.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > ORPHAN_AGE);
        let mut removals: Vec<Removal> =
            groups.extract_if(|_, group| !group.has_log && abandoned(group)).map(|(_, group)| group).collect();

        let mut total: u64 = calls.iter().chain(&records).filter_map(|row| Some(groups.get(&row.id)?.bytes)).sum();
        let entered =
            ledger::first_seals(&self.dir, |id| groups.contains_key(id)).at("read", &self.dir.join(ledger::FILE))?;
        // Gives the bytes that are freed, or `None` if the log must stay.
        let mut take = |row: &Row| {
            let group =
                groups.remove(&row.id).filter(|_| !row.task.as_ref().is_some_and(|task| spared.contains(task)))?;
            let removal = self.with_log(group, entered.get(&row.id))?;
            let bytes = removal.bytes;
            removals.push(removal);
            Some(bytes)
        };
        let cutoff = older_than.map(|age| Moment::now().micros().saturating_sub(age.as_micros() as i64));
        let is_old = |row: &Row| cutoff.is_some_and(|cutoff| row.started < cutoff);

        let mut tasks: HashMap<&str, Remains<'_>> = HashMap::new();
        for task in calls.iter().filter_map(|call| call.task.as_deref()) {
            tasks.entry(task).or_default().calls += 1;
        }
        for record in records.iter().rev() {
            match record.task.as_deref().and_then(|task| tasks.get_mut(task)) {
                Some(task) => task.records.push(record),
                None if is_old(record) => total -= take(record).unwrap_or(0),
                // An order comes before the first call of its task.
                None => {}
            }
        }
        for call in calls.iter().rev() {
            if !is_old(call) && max_size.is_none_or(|limit| total <= limit) {
                break;
            }
            let Some(task) = call.task.as_deref().and_then(|task| tasks.get_mut(task)) else {
                total -= take(call).unwrap_or(0);
                continue;
            };
            task.due.push(call);
            // An acceptance rests on all the calls of its task, so those go together.
            if task.due.len() < task.calls && task.records.iter().any(|it| it.record.as_deref() == Some(ORDER)) {
                continue;
            }
            for bytes in task.due.drain(..).filter_map(&mut take) {
                (total, task.calls) = (total - bytes, task.calls - 1);
            }
            if task.calls == 0 {
                total -= task.records.iter().filter_map(|record| take(record)).sum::<u64>();
            }
        }
        Ok(removals)
    }

    /// Adds the log itself to its siblings, unless it or its chain is still running. One that was altered stays too,
    /// since `verify --all` would pass without it.
    fn with_log(&self, mut removal: Removal, entered: Option<&String>) -> Option<Removal> {
        let path = self.path_of(&removal.id);
        // A call that is sealed still runs until it has its line in the ledger.
        if is_running(&path) {
            return None;
        }
        let log = Log::open(&path)
            .ok()
            .filter(|log| matches!(self.alteration(log, entered.map(String::as_str)), Ok(None)))?;
        removal.run = log.header.chain.map(|mark| mark.run);
        if removal.run.as_ref().is_some_and(|run| self.run_is_live(run)) {
            return None;
        }
        removal.task = log.header.task;
        removal.seal = Some(log.seal.unwrap_or_else(|| "-".into()));
        removal.files.push(path);
        Some(removal)
    }

    /// The regular files and folders whose names are ours, by call or record.
    fn groups(&self) -> Result<HashMap<String, Removal>> {
        let mut groups: HashMap<String, Removal> = HashMap::new();
        if !self.dir.exists() {
            return Ok(groups);
        }
        for entry in fs::read_dir(&self.dir).at("list", &self.dir)?.flatten() {
            let (Ok(name), Ok(file)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
            let log = Sibling::ALL.iter().find_map(|sibling| name.strip_suffix(sibling.suffix())).unwrap_or(&name);
            let is_folder = file.is_dir() && Sibling::may_be_folder(&name);
            // A log that was set aside stays until the ledger has its line.
            let is_set_aside = name.ends_with(Sibling::Pruning.suffix());
            let is_ours = is_our_name(log) && (file.is_file() || is_folder) && !is_set_aside;
            let Some(id) = id_of(log).filter(|_| is_ours) else { continue };
            let group =
                groups.entry(id.to_owned()).or_insert_with(|| Removal { id: id.to_owned(), ..Removal::default() });
            group.bytes += if is_folder { size_of_folder(&entry.path()) } else { file.len() };
            group.touched = group.touched.max(file.modified().ok());
            if log == name {
                group.has_log = true;
            } else {
                group.files.push(entry.path());
            }
        }
        Ok(groups)
    }
}

pub(super) fn is_our_name(name: &str) -> bool {
    is_log_name(name) || is_record_name(name)
}
