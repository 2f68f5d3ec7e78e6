//! A log's name, and the files that stand beside it.

use std::path::{Path, PathBuf};

use crate::base::clock::Moment;
use crate::base::digest::random_tag;
use crate::base::files;

/// A file named after a log. All but `Events` exist only while the call runs, or after a crash.
#[derive(Clone, Copy)]
pub(crate) enum Sibling {
    Events,
    /// The log before its header is whole.
    New,
    Lock,
    Stderr,
    Stdin,
    Timing,
    /// Where secrets have occurred so far.
    Secrets,
    /// The sections that follow the timing.
    Sections,
    /// The child's stdout under `capture_via = "file"`.
    Capture,
    /// Asks the call's supervisor to stop.
    Cancel,
    /// What a recorder process is to run.
    Plan,
    /// Data on its way to a step of a chain.
    Handoff,
    /// Where the CLI reports its outcome.
    Side,
    /// A folder that holds the state of the working tree from before the call.
    Snapshot,
    /// The log, between `prune` taking it and the ledger saying so.
    Pruning,
}

impl Sibling {
    pub(crate) const ALL: [Self; 15] = [
        Self::Events,
        Self::New,
        Self::Lock,
        Self::Stderr,
        Self::Stdin,
        Self::Timing,
        Self::Secrets,
        Self::Sections,
        Self::Capture,
        Self::Cancel,
        Self::Plan,
        Self::Handoff,
        Self::Side,
        Self::Snapshot,
        Self::Pruning,
    ];

    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Events => ".events.jsonl",
            Self::New => ".new",
            Self::Lock => ".lock",
            Self::Stderr => ".stderr.spool",
            Self::Stdin => ".stdin.spool",
            Self::Timing => ".timing.spool",
            Self::Secrets => ".secrets.spool",
            Self::Sections => ".sections.spool",
            Self::Capture => ".capture.spool",
            Self::Cancel => ".cancel",
            Self::Plan => ".plan",
            Self::Handoff => ".handoff.spool",
            Self::Side => ".side.spool",
            Self::Snapshot => ".snapshot",
            Self::Pruning => ".pruning",
        }
    }

    pub(crate) fn of(self, log: &Path) -> PathBuf {
        files::with_suffix(log, self.suffix())
    }

    /// Whether a sibling of this name may be a folder that the gateway made.
    pub(crate) fn may_be_folder(name: &str) -> bool {
        [Self::Snapshot, Self::Side].iter().any(|sibling| name.ends_with(sibling.suffix()))
    }
}

pub(crate) fn new_id(started: Moment, element: &str) -> String {
    let keep = |c: char| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let word: String = element.chars().take(40).map(keep).collect();
    format!("{}-{word}-{}", started.compact(), random_tag())
}

/// A record's id is its whole file name, so that it is never taken for a call's.
pub(crate) fn new_record_id(started: Moment, kind: &str) -> String {
    new_id(started, kind) + ".record"
}

/// Whether a file name has the form `YYYYMMDD-HHMMSS-COMMAND-HEX.log`.
pub(crate) fn is_log_name(name: &str) -> bool {
    name.strip_suffix(".log").is_some_and(is_generated)
}

/// Whether a name in the log folder is one that the gateway gives.
pub(crate) fn is_gateway_file(name: &str) -> bool {
    let log = Sibling::ALL.iter().find_map(|sibling| name.strip_suffix(sibling.suffix())).unwrap_or(name);
    let others = [
        "ledger.txt",
        "ledger.txt.lock",
        ".kept",
        ".orders",
        ".pending",
        ".index.sqlite",
        ".index.sqlite-journal",
        ".prune.lock",
        ".runs",
        ".trees",
    ];
    is_log_name(log) || is_record_name(log) || others.contains(&name)
}

/// Whether a file name, or an id, has the form `YYYYMMDD-HHMMSS-KIND-HEX.record`.
pub(crate) fn is_record_name(name: &str) -> bool {
    name.strip_suffix(".record").is_some_and(is_generated)
}

/// The kind of the record that has this id.
pub(crate) fn record_kind(id: &str) -> Option<&str> {
    is_record_name(id).then(|| id.split('-').nth(2))?
}

/// The name of the file that holds a call or a record.
pub(crate) fn file_name_of(id: &str) -> String {
    if is_record_name(id) { id.to_owned() } else { format!("{id}.log") }
}

/// The id of the call or record that a file of this name would hold.
pub(crate) fn id_of(name: &str) -> Option<&str> {
    match name.strip_suffix(".log") {
        Some(id) => (!is_record_name(id)).then_some(id),
        None => is_record_name(name).then_some(name),
    }
}

/// Whether [`new_id`] could have made this.
fn is_generated(id: &str) -> bool {
    let Some((start, tag)) = id.rsplit_once('-') else {
        return false;
    };
    let digits = |part: Option<&str>, length| {
        part.is_some_and(|part| part.len() == length && part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let mut parts = start.splitn(3, '-');
    digits(parts.next(), 8)
        && digits(parts.next(), 6)
        && parts.next().is_some()
        && tag.len() == 8
        && tag.bytes().all(|byte| byte.is_ascii_hexdigit())
}
