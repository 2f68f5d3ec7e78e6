//! What a call's log says that it changed.

use std::io;

use super::Recording;
use crate::log::Section;
use crate::workspace::RecordedChanges;

impl Recording {
    /// `None` if its changes were not recorded.
    pub(crate) fn recorded_changes(&self) -> io::Result<Option<RecordedChanges>> {
        let Some(section) = self.log.section(RecordedChanges::SECTION) else { return Ok(None) };
        Ok(Some(serde_json::from_reader(io::BufReader::new(section))?))
    }

    /// `None` if no changed file is in a patch.
    pub(crate) fn patch(&self) -> Option<Section> {
        self.log.section(RecordedChanges::PATCH_SECTION)
    }
}
