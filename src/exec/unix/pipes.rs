//! Reads that can be broken off, and this process's own streams.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::system;
use crate::exec::spawning;
use crate::model::Stream;

/// What a pipe holds until it is enlarged.
const SMALL_PIPE: usize = 64 << 10;

/// Waits until one of the files can be read, and says which can.
pub(super) fn poll<const N: usize>(files: [BorrowedFd<'_>; N], timeout: Option<Duration>) -> io::Result<[bool; N]> {
    let mut set = files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
    // A time that is too long to express is as good as none.
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::event::poll(&mut set, timeout.as_ref())?;
    Ok(set.map(|entry| !entry.revents().is_empty()))
}

/// A switch that wakes a reader. It stays set.
#[derive(Clone)]
pub(crate) struct Stop(Arc<Switch>);

/// Setting it writes to the pipe, which a reader polls beside its own file.
struct Switch {
    is_set: AtomicBool,
    reader: PipeReader,
    writer: PipeWriter,
}

impl Stop {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = spawning::pipe()?;
        Ok(Self(Arc::new(Switch { is_set: AtomicBool::new(false), reader, writer })))
    }

    pub(crate) fn set(&self) {
        if !self.0.is_set.swap(true, Ordering::SeqCst) {
            // One byte into an empty pipe whose reader we hold cannot fail.
            let _ = (&self.0.writer).write(b"!");
        }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.is_set.load(Ordering::SeqCst)
    }

    pub(super) fn fd(&self) -> BorrowedFd<'_> {
        self.0.reader.as_fd()
    }
}

/// Linux rations pipe pages by user, so a pipe is enlarged only once it has been seen full.
struct Growth(bool);

impl Growth {
    fn after(&mut self, moved: usize, pipe: BorrowedFd<'_>) {
        if moved >= SMALL_PIPE && !std::mem::replace(&mut self.0, true) {
            system::enlarge(pipe);
        }
    }
}

/// A child's output. Once stopped, it gives what is ready and waits for no more.
pub(crate) struct PipeSource {
    pipe: PipeReader,
    stop: Stop,
    growth: Growth,
}

impl PipeSource {
    pub(crate) fn new(pipe: PipeReader, stop: Stop) -> Self {
        Self { pipe, stop, growth: Growth(false) }
    }
}

impl Read for PipeSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let [ready, _] = poll([self.pipe.as_fd(), self.stop.fd()], None)?;
        if !ready {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.pipe.read(buffer).inspect(|&length| self.growth.after(length, self.pipe.as_fd()))
    }
}

/// A child's stdin.
pub(crate) struct PipeSink(PipeWriter, Growth);

impl PipeSink {
    pub(crate) fn new(pipe: PipeWriter) -> Self {
        Self(pipe, Growth(false))
    }
}

impl Write for PipeSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.after(bytes.len(), self.0.as_fd());
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// This process's stdin, unbuffered. Once stopped it takes nothing more, so the rest is left to
/// whoever reads next.
pub(crate) struct OwnStdin {
    file: Option<File>,
    stop: Stop,
    growth: Growth,
}

impl OwnStdin {
    pub(crate) fn new(stop: Stop) -> Self {
        let file = io::stdin().as_fd().try_clone_to_owned().ok().map(File::from);
        Self { file, stop, growth: Growth(false) }
    }
}

impl Read for OwnStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(file) = &mut self.file else { return Ok(0) };
        if let [_, true] = poll([file.as_fd(), self.stop.fd()], None)? {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        match file.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(io::ErrorKind::Interrupted.into()),
            // `nohup` leaves a stdin that is open for writing only.
            Err(error) if error.raw_os_error() == Some(libc::EBADF) => Ok(0),
            read => read.inspect(|&length| self.growth.after(length, file.as_fd())),
        }
    }
}

/// Whether stdin has data, or ends, within this time. Nothing is consumed.
pub(crate) fn stdin_has_news(within: Duration) -> bool {
    poll([io::stdin().as_fd()], Some(within)).is_ok_and(|[ready]| ready)
}

pub(crate) fn stdin_has_data() -> bool {
    rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

/// Node gives its children a socket, where a shell makes a pipe.
pub(crate) fn stdin_is_host_channel() -> bool {
    rustix::fs::fstat(io::stdin()).is_ok_and(|file| rustix::fs::FileType::from_raw_mode(file.st_mode).is_socket())
}

/// This process's stdout or stderr, with no buffer and no lock that a stalled write could hold.
pub(crate) fn own_output(stream: Stream) -> io::Result<File> {
    let copy = match stream {
        Stream::Stderr => io::stderr().as_fd().try_clone_to_owned(),
        _ => io::stdout().as_fd().try_clone_to_owned(),
    };
    copy.map(File::from)
}

/// Whether what is written to stdout and to stderr ends up in one place.
pub(crate) fn share_a_destination() -> bool {
    let identity =
        |stream| own_output(stream).and_then(|file| file.metadata()).map(|file| (file.dev(), file.ino())).ok();
    identity(Stream::Stdout) == identity(Stream::Stderr)
}
