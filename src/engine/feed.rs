//! A plan's stdin as one stream.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Cursor, Read};

use crate::exec::{Feed, Source, sys};
use crate::log::Log;
use crate::model::Stream;
use crate::plan::{Piece, Stdin};

pub(super) fn open(stdin: &Stdin) -> Feed {
    match stdin {
        Stdin::Inherit => Feed::Inherit,
        Stdin::Null => Feed::Null,
        Stdin::Recorded(pieces) => {
            let finite = !pieces.iter().any(|piece| matches!(piece, Piece::Own { .. }));
            let pieces = pieces.clone().into();
            Feed::Recorded { source: Box::new(|stop| Box::new(Pieces { pieces, stop, current: None })), finite }
        }
    }
}

/// Opens each piece when its turn comes, so that a wide fan-in holds one file at a time.
struct Pieces {
    pieces: VecDeque<Piece>,
    stop: sys::Stop,
    current: Option<Source>,
}

impl Pieces {
    fn open(&self, piece: Piece) -> io::Result<Source> {
        Ok(match piece {
            Piece::Bytes(bytes) => Box::new(Cursor::new(bytes)),
            Piece::File(path) => Box::new(File::open(path)?),
            Piece::StdoutOf(path) => {
                Box::new(Log::open(path.as_ref()).map_err(io::Error::other)?.stream(Stream::Stdout))
            }
            Piece::Own { lead } => {
                Box::new(PrefixedStdin { lead: lead.into_bytes(), rest: sys::OwnStdin::new(self.stop.clone()) })
            }
        })
    }
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(read @ 1..) = self.current.as_mut().map(|source| source.read(buffer)).transpose()? {
                return Ok(read);
            }
            let Some(piece) = self.pieces.pop_front() else { return Ok(0) };
            self.current = Some(self.open(piece)?);
        }
    }
}

/// A stream with a few bytes before it, unless it turns out to be empty.
struct PrefixedStdin {
    lead: Vec<u8>,
    rest: sys::OwnStdin,
}

impl Read for PrefixedStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start, rest) = buffer.split_at_mut(self.lead.len());
        match self.rest.read(rest)? {
            0 => Ok(0),
            read => {
                start.copy_from_slice(&std::mem::take(&mut self.lead));
                Ok(start.len() + read)
            }
        }
    }
}
