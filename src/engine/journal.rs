//! Finding the entry of a CLI's own record that tells how its run ended.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use serde_json::value::RawValue;

use super::open_call::OpenCall;
use super::side_file::path_beside;
use crate::call::SIDE_FILE_LIMIT;
use crate::observe::Observer;
use crate::plan::{Environment, format};
use crate::spec::recipe::Pointer;
use crate::spec::recipe_journal::Journal;

const SIDE: &str = "{side}";

/// What a journal's paths are made of, for one run.
pub(super) struct JournalPlaces {
    variables: Vec<(OsString, OsString)>,
    folder: PathBuf,
    side: PathBuf,
}

impl JournalPlaces {
    fn variable(&self, name: &str) -> Option<&OsString> {
        let is_named = |known: &OsString| if cfg!(windows) { known.eq_ignore_ascii_case(name) } else { known == name };
        self.variables.iter().find(|(known, value)| is_named(known) && !value.is_empty()).map(|(_, value)| value)
    }

    /// The regular files that a path names, in order.
    fn files(&self, path: &str, session: Option<&str>) -> Option<Vec<PathBuf>> {
        // The id comes from the CLI's output, and must not lead elsewhere.
        let session = session.filter(|id| !id.contains(['/', '\\', ':']) && !id.starts_with(['.', '*']));
        let path = if path.contains("{session}") { path.replace("{session}", session?) } else { path.into() };
        let (first, rest) = path.split_once('/').unwrap_or((&path, ""));
        let start = match first {
            "" => "/".into(),
            "~" => self.variable(if cfg!(windows) { "USERPROFILE" } else { "HOME" })?.into(),
            "..." => self.folder.ancestors().find(|folder| folder.join(rest).is_file())?.into(),
            SIDE => self.side.clone(),
            _ if let Some(name) = first.strip_prefix('$') => self.folder.join(self.variable(name)?),
            _ => self.folder.join(first),
        };
        let mut found = rest.split_terminator('/').fold(vec![start], |folders: Vec<PathBuf>, name| {
            let Some(end) = name.strip_prefix('*') else { return folders.iter().map(|it| it.join(name)).collect() };
            let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
            entries.filter(|it| it.file_name().to_string_lossy().ends_with(end)).map(|it| it.path()).collect()
        });
        found.retain(|path| path.is_file());
        found.sort();
        Some(found).filter(|found| !found.is_empty())
    }

    fn yields(&self, journal: &Journal, words: &[String]) -> bool {
        let choices = &journal.yields_to;
        let has_setting = |file: PathBuf| {
            fs::read(file).is_ok_and(|text| choices.matches.as_ref().is_none_or(|pattern| pattern.0.is_match(&text)))
        };
        journal.env.keys().chain(&choices.variables).any(|name| self.variable(name).is_some())
            || format::has_any(words, &choices.flags)
            || choices.files.iter().filter_map(|path| self.files(path, None)).flatten().any(has_setting)
    }
}

impl OpenCall<'_> {
    /// Adds what has the CLI write its journal to the child's variables.
    pub(super) fn ask_for_journal(&mut self, caller: &Environment, variables: &mut Vec<(OsString, OsString)>) {
        let Some((_, recipe)) = &self.plan.observe else { return };
        let Some(journal) = &recipe.journal else { return };
        let folder = self.plan.cwd.as_ref().map(PathBuf::from).or_else(|| caller.folder.clone()).unwrap_or_default();
        let places = JournalPlaces { variables: variables.clone(), folder, side: path_beside(&self.path) };
        let words: Vec<String> = self.plan.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        // Only a run that was to answer is judged by its last turn.
        let answers = self.plan.prompt.is_some() || format::is_headless(recipe, &words);
        if !answers || format::asks_about_itself(&words) || places.yields(journal, &words) {
            return;
        }
        for (name, value) in &journal.env {
            variables.push((name.into(), if value == SIDE { places.side.clone().into() } else { value.into() }));
        }
        self.journal = Some(places);
    }

    /// `None` if there is none to be read. Its output alone then tells how the run ended.
    pub(super) fn journal_entry(&self, observer: &mut Observer<'_>) -> Option<Vec<u8>> {
        let (journal, places) = (observer.recipe().journal.as_ref()?, self.journal.as_ref()?);
        let found = observer.so_far();
        let files = journal.path.iter().find_map(|path| places.files(path, found.session_id.as_deref()))?;
        let entry = match &journal.query {
            Some(query) => {
                let stdout = found.stdout.as_deref().map(String::from_utf8_lossy);
                ask_database(files.last()?, query, self.header.started.micros() / 1_000_000, stdout.as_deref()).ok()
            }
            None => files.iter().rev().find_map(|file| {
                let documents = serde_json::Deserializer::from_reader(BufReader::new(File::open(file).ok()?));
                let documents = documents.into_iter::<Box<RawValue>>().map_while(Result::ok);
                let bytes = documents.map(|document| Box::<str>::from(document).into_boxed_bytes().into_vec());
                bytes.filter_map(|mut it| observer.passes(&mut it, &journal.last).then_some(it)).last()
            }),
        };
        let entry = if journal.keep.is_empty() { entry } else { only(&entry?, &journal.keep) };
        entry.filter(|entry| entry.len() as u64 <= SIDE_FILE_LIMIT)
    }
}

/// The entry with only these members, each where it was.
fn only(entry: &[u8], members: &[Pointer]) -> Option<Vec<u8>> {
    let (whole, mut kept) = (serde_json::from_slice::<Value>(entry).ok()?, serde_json::json!({}));
    for Pointer { keys, .. } in members {
        if let Some(value) = keys.iter().try_fold(&whole, |value, key| value.get(key)) {
            *keys.iter().fold(&mut kept, |place, key| &mut place[key]) = value.clone();
        }
    }
    serde_json::to_vec(&kept).ok()
}

fn ask_database(file: &Path, query: &str, started: i64, stdout: Option<&str>) -> rusqlite::Result<Vec<u8>> {
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut statement = database.prepare(query)?;
    for (name, value) in [(":started", &started as &dyn rusqlite::ToSql), (":stdout", &stdout)] {
        if let Some(index) = statement.parameter_index(name)? {
            statement.raw_bind_parameter(index, value)?;
        }
    }
    let mut rows = statement.raw_query();
    rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?.get(0).map(String::into_bytes)
}
