//! Moving a writer's work to another core once there is enough of it.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

/// Most calls never write this much, and so never pay for a thread.
const INLINE: usize = 4 << 20;
/// The most that one write hands over, and how many of those may wait.
const PIECE: usize = 256 << 10;
const QUEUE: usize = 2;

/// Writes to `W` in order. Once a thread does that, an error comes with a later write, or at the end.
pub(crate) struct Offload<W> {
    /// `None` once the thread has it.
    inner: Option<W>,
    written: usize,
    worker: Option<Worker<W>>,
}

struct Worker<W> {
    full: SyncSender<Vec<u8>>,
    empty: Receiver<Vec<u8>>,
    thread: JoinHandle<io::Result<W>>,
}

impl<W: Write + Send + 'static> Worker<W> {
    fn start(mut inner: W) -> io::Result<Self> {
        let ((full, queue), (used, empty)) = (mpsc::sync_channel::<Vec<u8>>(QUEUE), mpsc::channel());
        let work = move || {
            for piece in queue {
                inner.write_all(&piece)?;
                let _ = used.send(piece);
            }
            Ok(inner)
        };
        Ok(Self { full, empty, thread: thread::Builder::new().spawn(work)? })
    }
}

impl<W: Write + Send + 'static> Offload<W> {
    pub(crate) fn new(inner: W) -> Self {
        Self { inner: Some(inner), written: 0, worker: None }
    }

    /// Waits until all is written, and gives the writer back. Nothing can be written afterwards.
    pub(crate) fn finish(&mut self) -> io::Result<W> {
        let gone = || io::Error::other("the writer has stopped");
        let Some(Worker { full, thread, .. }) = self.worker.take() else { return self.inner.take().ok_or_else(gone) };
        drop(full);
        thread.join().map_err(|_| gone())?
    }
}

impl<W: Write + Send + 'static> Write for Offload<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(inner) = self.inner.take_if(|_| self.written > INLINE) {
            self.worker = Some(Worker::start(inner)?);
        }
        if let Some(inner) = &mut self.inner {
            return inner.write(bytes).inspect(|length| self.written += length);
        }
        let length = bytes.len().min(PIECE);
        let sent = self.worker.as_ref().is_some_and(|worker| {
            let mut piece = worker.empty.try_recv().unwrap_or_default();
            bytes[..length].clone_into(&mut piece);
            worker.full.send(piece).is_ok()
        });
        if sent { Ok(length) } else { self.finish().map(|_| 0) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_arrives_in_order_or_the_error_does() {
        let bytes: Vec<u8> = (0..2 * INLINE as u32).map(|number| (number % 251) as u8).collect();
        let copy_all = |room: usize| {
            let mut offload = Offload::new(io::Cursor::new(vec![0; room].into_boxed_slice()));
            bytes.chunks(PIECE + 7).try_for_each(|chunk| offload.write_all(chunk))?;
            offload.finish().map(io::Cursor::into_inner)
        };
        assert!(*copy_all(bytes.len()).unwrap() == bytes);
        for room in [10, INLINE + 2 * PIECE, bytes.len() - 1] {
            assert_eq!(copy_all(room).err().map(|error| error.kind()), Some(io::ErrorKind::WriteZero));
        }
    }
}
