//! Reads that can be broken off, and this process's own streams.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_OPERATION_ABORTED;
use windows_sys::Win32::Storage::FileSystem::{FileNameInfo, GetFileInformationByHandleEx};
use windows_sys::Win32::System::IO::CancelIoEx;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use crate::base::locks::locked;
use crate::model::Stream;

/// How many bytes a pipe holds, or `None` if it has ended or is no pipe.
fn peek(pipe: &impl AsRawHandle) -> Option<u32> {
    let mut available = 0;
    // SAFETY: the handle is borrowed, and the only pointer that is not null is to `available`.
    let peeked =
        unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &raw mut available, null_mut()) };
    (peeked != 0).then_some(available)
}

/// A switch that wakes a reader. It stays set, and setting it again wakes a reader that had
/// not quite begun its read the first time.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<(AtomicBool, Mutex<Weak<File>>)>);

impl Stop {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self::default())
    }

    pub(crate) fn set(&self) {
        self.0.0.store(true, Ordering::SeqCst);
        if let Some(file) = locked(&self.0.1).upgrade() {
            // SAFETY: `file` keeps the handle open. With no read under way the call does nothing.
            unsafe { CancelIoEx(file.as_raw_handle(), null()) };
        }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    fn guard(&self, handle: OwnedHandle) -> Arc<File> {
        let file = Arc::new(File::from(handle));
        *locked(&self.0.1) = Arc::downgrade(&file);
        file
    }
}

fn read(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    file.read(buffer).map_err(|error| match error.raw_os_error() {
        Some(code) if code == ERROR_OPERATION_ABORTED as i32 => io::ErrorKind::Interrupted.into(),
        _ => error,
    })
}

/// A child's output. Once stopped, it gives what is ready and waits for no more.
pub(crate) struct PipeSource(Arc<File>, Stop);

impl PipeSource {
    pub(crate) fn new(pipe: PipeReader, stop: Stop) -> Self {
        Self(stop.guard(pipe.into()), stop)
    }
}

impl Read for PipeSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_set() && peek(&*self.0) == Some(0) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        read(&self.0, buffer)
    }
}

/// A child's stdin.
pub(crate) struct PipeSink(PipeWriter);

impl PipeSink {
    pub(crate) fn new(pipe: PipeWriter) -> Self {
        Self(pipe)
    }
}

impl Write for PipeSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// This process's stdin, unbuffered. Once stopped it takes nothing more.
pub(crate) struct OwnStdin(Option<Arc<File>>, Stop);

impl OwnStdin {
    pub(crate) fn new(stop: Stop) -> Self {
        let handle = io::stdin().as_handle().try_clone_to_owned().ok();
        Self(handle.filter(|handle| !handle.as_raw_handle().is_null()).map(|handle| stop.guard(handle)), stop)
    }
}

impl Read for OwnStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &self.0 {
            _ if self.1.is_set() => Err(io::ErrorKind::WouldBlock.into()),
            Some(file) => read(file, buffer),
            None => Ok(0),
        }
    }
}

/// Whether stdin has data, or ends, within this time. Nothing is consumed.
pub(crate) fn stdin_has_news(within: Duration) -> bool {
    let start = Instant::now();
    while peek(&io::stdin()) == Some(0) {
        if start.elapsed() >= within {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

pub(crate) fn stdin_has_data() -> bool {
    peek(&io::stdin()).is_some_and(|bytes| bytes > 0)
}

/// Node gives its children a pipe whose name starts with `\uv\`, where a shell makes one with another name or none.
pub(crate) fn stdin_is_host_channel() -> bool {
    // A `FILE_NAME_INFO`: the name's length, and then its UTF-16.
    let mut info = [0_u32; 128];
    let (stdin, size) = (io::stdin().as_raw_handle(), size_of_val(&info) as u32);
    // SAFETY: the handle is this process's own, and `size` is the buffer's.
    let named = unsafe { GetFileInformationByHandleEx(stdin, FileNameInfo, info.as_mut_ptr().cast(), size) };
    let name = info[1..3].iter().flat_map(|pair| [*pair as u16, (pair >> 16) as u16]);
    named != 0 && name.eq(r"\uv\".encode_utf16())
}

/// This process's stdout or stderr, with no buffer and no lock that a stalled write could hold.
pub(crate) fn own_output(stream: Stream) -> io::Result<File> {
    let copy = match stream {
        Stream::Stderr => io::stderr().as_handle().try_clone_to_owned(),
        _ => io::stdout().as_handle().try_clone_to_owned(),
    };
    copy.map(File::from)
}

/// Whether what is written to stdout and to stderr ends up in one place.
pub(crate) fn share_a_destination() -> bool {
    io::stdout().as_raw_handle() == io::stderr().as_raw_handle()
        || (io::stdout().is_terminal() && io::stderr().is_terminal())
}
