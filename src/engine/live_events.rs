//! Where an observed call's events go while it runs: the file beside its log, and its watcher.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::CallWatcher;
use crate::base::files;
use crate::base::offload::Offload;
use crate::log::Sibling;

/// Takes events as whole lines of JSON. It never fails, because they can be derived from the log again.
pub(super) struct LiveEvents {
    path: PathBuf,
    file: io::Result<Offload<File>>,
    /// The lines that the watcher has not had yet, if it wants any.
    unseen: Option<Vec<u8>>,
}

impl LiveEvents {
    pub(super) fn beside(log: &Path, watcher: &dyn CallWatcher) -> Self {
        let path = Sibling::Events.of(log);
        let file = files::create_private(&path).map(Offload::new);
        Self { path, file, unseen: watcher.wants_events().then(Vec::new) }
    }

    pub(super) fn show(&mut self, watcher: &mut dyn CallWatcher) {
        let Some(lines) = &mut self.unseen else { return };
        for event in serde_json::Deserializer::from_slice(lines).into_iter().map_while(Result::ok) {
            watcher.event(&event);
        }
        lines.clear();
    }

    /// Gives a warning if the file could not be written.
    pub(super) fn finish(self) -> Option<String> {
        let error = self.file.and_then(|mut file| file.finish()).err()?;
        let _ = fs::remove_file(&self.path);
        Some(format!("the events file could not be written ({error}); `replay --events` derives them from the log"))
    }
}

impl Write for LiveEvents {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        if let Some(unseen) = &mut self.unseen {
            unseen.extend_from_slice(lines);
        }
        if let Ok(Err(error)) = self.file.as_mut().map(|file| file.write_all(lines)) {
            self.file = Err(error);
            // At once, since a full disk needs the room for the log.
            let _ = fs::remove_file(&self.path);
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
