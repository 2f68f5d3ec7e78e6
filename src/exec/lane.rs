//! One stream on its way: a thread reads it, the supervisor records it, a thread passes it on.
//!
//! A few buffers go round, so a slow destination holds the source back while the supervisor,
//! which never blocks on either, keeps time.

use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::sys;
use crate::model::Stream;

const BUFFER: usize = 256 << 10;
const BUFFERS: usize = 4;
/// Enough to empty the largest pipe and see its end, without waiting for the destination.
const SPARE_BUFFERS: usize = 6;

/// Fails with `WouldBlock` when it is stopped before its end, and with `InvalidData` to report a
/// gap that it can go on after.
pub(crate) type Source = Box<dyn Read + Send>;
pub(crate) type Sink = Box<dyn Write + Send>;

pub(super) struct Chunk {
    buffer: Vec<u8>,
    pub(super) length: usize,
}

impl Chunk {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

pub(super) enum Message {
    Read(Stream, Chunk),
    Gap(String),
    SourceEnded(Stream, io::Result<()>),
    Delivered(Stream, Chunk),
    SinkFailed(Stream, io::Error),
    Exited(io::Result<i32>, Instant),
    Cancel(i32),
}

pub(super) struct LaneSpec {
    pub(super) stream: Stream,
    pub(super) source: Source,
    pub(super) stop: sys::Stop,
    pub(super) sink: Option<Sink>,
    /// Whether the source comes to an end by itself once the child has.
    pub(super) finite: bool,
}

enum Destination {
    /// Most calls never write to stderr, so the thread waits for the first chunk.
    Idle(Sink),
    Busy(Sender<Chunk>),
    None,
}

pub(super) struct Lane {
    pub(super) stream: Stream,
    pub(super) finite: bool,
    /// Whether the source has yet to end.
    pub(super) open: bool,
    /// Whether the supervisor cut the source off, so that its early end is no news.
    pub(super) cut: bool,
    /// Chunks that the destination has not taken yet.
    pub(super) undelivered: usize,
    /// When the destination last took a chunk, or began to be waited for.
    pub(super) moved: Instant,
    stop: sys::Stop,
    buffers: Option<Sender<Vec<u8>>>,
    destination: Destination,
    messages: Sender<Message>,
}

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().spawn(work).map(drop)
}

impl Lane {
    pub(super) fn start(spec: LaneSpec, messages: &Sender<Message>) -> io::Result<Self> {
        let LaneSpec { stream, source, stop, sink, finite } = spec;
        let (buffers, empty) = mpsc::channel();
        let lane = Self {
            stream,
            finite,
            open: true,
            cut: false,
            undelivered: 0,
            moved: Instant::now(),
            stop,
            buffers: Some(buffers),
            destination: sink.map_or(Destination::None, Destination::Idle),
            messages: messages.clone(),
        };
        lane.add_buffers(BUFFERS);
        let messages = messages.clone();
        spawn(move || {
            let end = read_all(stream, source, &empty, &messages);
            let _ = messages.send(Message::SourceEnded(stream, end));
        })?;
        Ok(lane)
    }

    fn add_buffers(&self, count: usize) {
        (0..count).for_each(|_| self.recycle(Chunk { buffer: Vec::new(), length: 0 }));
    }

    pub(super) fn recycle(&self, chunk: Chunk) {
        // The reader may have ended, and then needs none.
        let _ = self.buffers.as_ref().map(|buffers| buffers.send(chunk.buffer));
    }

    pub(super) fn pass_on(&mut self, chunk: Chunk) -> io::Result<()> {
        self.destination = match std::mem::replace(&mut self.destination, Destination::None) {
            Destination::Idle(sink) => {
                let (chunks, queue) = mpsc::channel();
                let (stream, messages) = (self.stream, self.messages.clone());
                spawn(move || write_all(stream, sink, &queue, &messages))?;
                Destination::Busy(chunks)
            }
            other => other,
        };
        match &self.destination {
            Destination::Busy(chunks) => {
                if self.undelivered == 0 {
                    self.moved = Instant::now();
                }
                self.undelivered += 1;
                // If the thread has failed, its message is on the way and `give_up` follows.
                let _ = chunks.send(chunk);
            }
            _ => self.recycle(chunk),
        }
        Ok(())
    }

    pub(super) fn delivered(&mut self, chunk: Chunk) {
        if self.undelivered > 0 {
            self.undelivered -= 1;
            self.moved = Instant::now();
            self.recycle(chunk);
        }
    }

    /// Closes the destination once it has taken what is queued.
    pub(super) fn source_ended(&mut self) {
        self.open = false;
        self.destination = Destination::None;
    }

    /// Passes nothing more on, and stops waiting for what is queued.
    pub(super) fn give_up(&mut self) {
        self.destination = Destination::None;
        let held = std::mem::take(&mut self.undelivered);
        self.add_buffers(held);
    }

    pub(super) fn child_ended(&self) {
        if self.finite { self.stop.set() } else { self.add_buffers(SPARE_BUFFERS) }
    }

    /// Takes what the source has ready, at most, and closes it.
    pub(super) fn close_source(&mut self) {
        self.buffers = None;
        self.stop.set();
    }

    pub(super) fn cut_off(&mut self) {
        self.cut = true;
        self.close_source();
    }
}

fn read_all(
    stream: Stream,
    mut source: Source,
    empty: &Receiver<Vec<u8>>,
    messages: &Sender<Message>,
) -> io::Result<()> {
    for mut buffer in empty {
        if buffer.is_empty() {
            // Zeroed by the system, so only the pages that are read into cost anything.
            buffer = vec![0; BUFFER];
        }
        let length = loop {
            match source.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(length) => break length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    drop(messages.send(Message::Gap(error.to_string())))
                }
                Err(error) => return Err(error),
            }
        };
        let _ = messages.send(Message::Read(stream, Chunk { buffer, length }));
    }
    Err(io::ErrorKind::WouldBlock.into())
}

fn write_all(stream: Stream, mut sink: Sink, queue: &Receiver<Chunk>, messages: &Sender<Message>) {
    for chunk in queue {
        if let Err(error) = write_patiently(&mut sink, chunk.bytes()) {
            let _ = messages.send(Message::SinkFailed(stream, error));
            return;
        }
        let _ = messages.send(Message::Delivered(stream, chunk));
    }
}

/// Node leaves the pipes it shares with its children non-blocking, so a full one is no error.
pub(crate) fn write_patiently(sink: &mut dyn Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match sink.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(Duration::from_millis(2)),
            Err(error) => return Err(error),
        }
    }
    sink.flush()
}
