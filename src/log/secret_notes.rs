//! The section that says where the values of secret variables occur in a log, without holding them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};

use serde::{Deserialize, Serialize};

use super::{Header, Log, Sibling};
use crate::model::Stream;

pub(crate) const SECTION: &str = "secrets";
/// The longest value that is looked for.
pub(crate) const LONGEST_VALUE: usize = 64 << 10;

/// One occurrence of a value. It is enough to learn the value from, and so to find the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    #[serde(rename = "in")]
    pub(crate) place: Place,
    /// How many times over it was escaped as a JSON string.
    pub(crate) escaped: u8,
    /// The start and end of each part, in bytes and in order.
    pub(crate) parts: Vec<[u64; 2]>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Stdout,
    Stderr,
    Stdin,
    Argv,
    Prompt,
    EnvOverrides,
    /// The section of that name.
    Patch,
}

impl Place {
    pub(crate) const IN_HEADER: [Self; 3] = [Self::Argv, Self::Prompt, Self::EnvOverrides];

    pub(crate) fn of(stream: Stream) -> Self {
        [Self::Stdout, Self::Stderr, Self::Stdin][stream as usize]
    }

    /// The bytes of a place in the header. A list has a NUL between its items.
    pub(crate) fn in_header(self, header: &Header) -> Vec<u8> {
        match self {
            Self::Argv => header.argv.join(&0),
            Self::Prompt => header.prompt.clone().unwrap_or_default().into(),
            Self::EnvOverrides => header.env_overrides.values().cloned().collect::<Vec<_>>().join("\0").into(),
            Self::Stdout | Self::Stderr | Self::Stdin | Self::Patch => Vec::new(),
        }
    }

    fn open(self, log: &Log) -> Box<dyn Read> {
        match self {
            Self::Stdout => Box::new(log.stream(Stream::Stdout)),
            Self::Stderr => Box::new(log.stream(Stream::Stderr)),
            Self::Stdin => Box::new(log.stream(Stream::Stdin)),
            Self::Patch => log.section("patch").map_or(Box::new(io::empty()), |patch| Box::new(patch)),
            _ => Box::new(io::Cursor::new(self.in_header(&log.header))),
        }
    }
}

pub(crate) fn write(notes: &[Note], out: &mut dyn Write) -> io::Result<()> {
    notes.iter().try_for_each(|note| out.write_all((serde_json::to_string(note)? + "\n").as_bytes()))
}

/// The values that a log's notes point to. A note that cannot be read is an error, since its value would be shown.
pub(crate) fn values(log: &Log) -> io::Result<Vec<Vec<u8>>> {
    let mut values = Vec::new();
    // A call that still runs, or was killed, has its notes beside the log.
    let beside = log.trailer.is_none().then(|| File::open(Sibling::Secrets.of(&log.path)).ok()).flatten();
    let in_log = log.section(SECTION).into_iter().flat_map(BufRead::lines);
    for line in in_log.chain(beside.into_iter().flat_map(|file| BufReader::new(file).lines())) {
        let note: Note = serde_json::from_str(&line?)
            .map_err(|error| io::Error::other(format!("its note of where secrets occur is damaged: {error}")))?;
        let (mut source, mut at, mut value) = (note.place.open(log), 0, Vec::new());
        for [start, end] in note.parts {
            io::copy(&mut (&mut source).take(start.saturating_sub(at)), &mut io::sink())?;
            // An escape takes up to seven bytes for one.
            let room = (7 * LONGEST_VALUE - value.len()) as u64;
            (&mut source).take(end.saturating_sub(start).min(room)).read_to_end(&mut value)?;
            at = end;
        }
        for _ in 0..note.escaped {
            value = serde_json::from_slice::<String>(&[b"\"", &value[..], b"\""].concat()).map_or(value, Vec::from);
        }
        values.extend(Some(value).filter(|value| !value.is_empty()));
    }
    Ok(values)
}
