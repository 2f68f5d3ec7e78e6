//! A log, read with today's recipe: its result, events, answer and transcript.

mod answer;
mod asked;
mod changes;
mod conclusion;
mod events;
mod missing_recipe;
pub(crate) mod net_change;
mod pricing;
mod receipt;
mod recipes;
mod result;
pub(crate) mod samples;
mod so_far;
mod summary;
pub(crate) mod transcript;
mod turns;
mod view;

use std::io::{self, BufRead, Read, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub(crate) use asked::{asked, own_words};
pub(crate) use conclusion::{Conclusion, NOTHING_SPENT};
pub(crate) use events::CallEvents;
pub(crate) use pricing::{Figures, Pricer};
pub(crate) use recipes::Recipes;
pub use result::GatewayResult;
pub(crate) use result::playback_remark;
pub(crate) use summary::{AnswerForm, Summary};
pub(crate) use transcript::{EntryContent, Position, ToolCall, ToolResult, Turn, TurnEntry};
pub(crate) use view::{ReplayNotice, ReplayView};

use crate::base::files::{FnWriter, copy_all};
use crate::base::text::shell_quote;
use crate::log::{Log, STUB};
use crate::model::{Context, Format, Result, State, Stream};
use crate::observe::{Answer, Asides, Emit, Event, EventKind, Findings, NoEvents, Observer, TEXT_WINDOW};
use crate::plan::{element_of, format};
use crate::spec::recipe::Recipe;

/// The section of a log that holds the CLI's side file, and how much of the file it holds.
pub(crate) const SIDE_FILE_SECTION: &str = "side-file";
pub(crate) const JOURNAL_SECTION: &str = "journal";
pub(crate) const SIDE_FILE_LIMIT: u64 = 1 << 20;

/// Opens a log, and gives it the element that the Python tool left out of unobserved calls.
pub(crate) fn open_log(path: &Path) -> Result<Log> {
    let mut log = Log::open(path)?;
    if log.header.element.is_empty() {
        log.header.element = element_of(&log.header.argv_text()).0;
    }
    Ok(log)
}

/// The record of one call, as it stood when it was opened. [`replay`](crate::replay) gives one.
#[derive(Debug)]
pub struct Recording {
    pub(crate) log: Log,
    /// How the log differs from its seal, if that was checked.
    pub(crate) alteration: Option<String>,
    recipes: Recipes,
    findings: OnceLock<Findings>,
}

impl Recording {
    /// The log file.
    pub fn path(&self) -> &Path {
        &self.log.path
    }

    /// The exact bytes of one stream, read in flat memory.
    pub fn stream(&self, stream: Stream) -> impl BufRead + use<> {
        self.log.stream(stream)
    }

    /// Spares a call that has just been observed a second pass.
    pub(crate) fn with_findings(self, findings: Option<Findings>) -> Self {
        Self { findings: findings.map_or_else(OnceLock::new, OnceLock::from), ..self }
    }

    pub(crate) fn copy(&self, stream: Stream, out: &mut dyn Write) -> io::Result<u64> {
        copy_all(self.log.stream(stream), out)
    }

    /// The prompt, or else the command line as it was asked for.
    pub(crate) fn question(&self) -> String {
        let header = &self.log.header;
        header.prompt.clone().unwrap_or_else(|| shell_quote(&header.asked_text()))
    }

    /// Why the element's spec was not used.
    pub(crate) fn recipe_fault(&self) -> Option<String> {
        self.recipes.of(&self.log.header.element).fault
    }

    fn recipe(&self) -> Option<Arc<Recipe>> {
        // A stub is plain text, whichever CLI it stood in for.
        let is_stub = self.log.header.playback.as_deref() == Some(STUB);
        self.recipes.of(&self.log.header.element).recipe.filter(|_| !is_stub)
    }

    /// Whether today's recipe is the one that the call was made with.
    pub(crate) fn has_same_recipe(&self) -> bool {
        let today = || self.recipe().unwrap_or_default().digest();
        self.log.header.recipe_digest.as_ref().is_none_or(|then| *then == today())
    }

    /// The same call as it stands now.
    pub(crate) fn reopen(&self) -> Result<Self> {
        self.recipes.open(self.path())
    }

    /// How stdout is read. A call that printed the recipe's stream is parsed, observed or not.
    pub(crate) fn format(&self) -> Format {
        let header = &self.log.header;
        match (header.observe, self.recipe()) {
            (Some(Format::Jsonl), _) => Format::Jsonl,
            (_, None) => Format::Text,
            (_, Some(recipe)) => match format::decide(&recipe, &own_words(header), header.prompt.is_some()) {
                (format, missing) if missing.is_empty() => format,
                _ => Format::Text,
            },
        }
    }

    /// Runs stdout through the recipe at the pace that the log noted.
    fn observe(&self, out: &mut dyn Emit) -> io::Result<Findings> {
        let recipe = self.recipe().unwrap_or_default();
        let mut observer = Observer::new(&recipe, self.format());
        let mut stdout = self.log.stream(Stream::Stdout);
        let entries = self.log.timing_entries().filter(|entry| entry.stream == Stream::Stdout);
        // A Python log has no timing, and a lost one may lack its last entry.
        for (ms, bytes) in entries.map(|entry| (Some(entry.ms), entry.bytes)).chain([(None, u64::MAX)]) {
            ms.into_iter().for_each(|ms| out.set_time(ms));
            let feed = |chunk: &[u8]| {
                observer.feed(chunk, out);
                out.flush()
            };
            copy_all((&mut stdout).take(bytes), &mut FnWriter(feed))?;
        }
        // The observer keeps only the two ends of stderr.
        let mut head = Vec::new();
        if self.log.stream(Stream::Stderr).take(TEXT_WINDOW as u64).read_to_end(&mut head)? == TEXT_WINDOW {
            head.extend(self.log.stream(Stream::Stderr).tail(TEXT_WINDOW)?.0.bytes());
        }
        observer.feed_stderr(&head);
        let mut found = observer.finish(&asked(&self.log.header, &recipe), self.asides()?, out);
        if self.has_unreadable_answer() {
            (found.answer, found.stdout) = (Answer::None, None);
        }
        Ok(found)
    }

    pub(crate) fn asides(&self) -> io::Result<Asides> {
        Ok(Asides { side_file: self.aside(SIDE_FILE_SECTION)?, journal: self.aside(JOURNAL_SECTION)? })
    }

    fn aside(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(section) = self.log.section(name) else { return Ok(None) };
        let mut bytes = Vec::new();
        section.take(SIDE_FILE_LIMIT).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    pub(crate) fn findings(&self) -> io::Result<&Findings> {
        match self.findings.get() {
            Some(found) => Ok(found),
            None => self.observe(&mut NoEvents).map(|found| self.findings.get_or_init(|| found)),
        }
    }

    /// Writes the events as JSON lines. Each write ends at the end of a line.
    ///
    /// # Errors
    /// If the log cannot be read, or `out` cannot be written.
    pub fn write_events(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut framed = CallEvents::open(out, &self.log.id(), &self.log.header);
        let found = self.observe(&mut framed.events)?;
        let found = self.findings.get_or_init(|| found);
        if self.log.state != State::Running {
            framed.close(found, &self.conclusion()?);
        }
        framed.events.flush()
    }

    /// Gives the events one after another, in flat memory.
    ///
    /// # Errors
    /// If the log cannot be read, or `visit` fails.
    pub fn each_event(&self, mut visit: impl FnMut(Event) -> io::Result<()>) -> io::Result<()> {
        self.write_events(&mut FnWriter(|lines: &[u8]| {
            serde_json::Deserializer::from_slice(lines).into_iter().try_for_each(|event| visit(event?))
        }))
    }

    /// Gives the kind of each event of the stream, and its fields as JSON. It is much quicker than reading whole events.
    pub(crate) fn each_payload(&self, visit: impl FnMut(EventKind, &[u8])) -> io::Result<()> {
        let found = self.observe(&mut events::Payloads(visit))?;
        self.findings.get_or_init(|| found);
        Ok(())
    }

    /// The call's events, from `question` to `exit`, derived with the recipe as it is today.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if the log cannot be read.
    pub fn events(&self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        let keep = |event| {
            events.push(event);
            Ok(())
        };
        self.each_event(keep).at("read", self.path())?;
        Ok(events)
    }
}
