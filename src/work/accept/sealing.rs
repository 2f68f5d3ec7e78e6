//! Writing an acceptance's record, with the report and the patch that it judged.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use super::record::Report;
use crate::model::{Context, Result};
use crate::store::Store;
use crate::store::records::{Draft, SealedRecord};
use crate::work::acceptance::{ACCEPTANCE, Acceptance};
use crate::workspace::trees::{Tree, Trees};
use crate::workspace::{RecordedChanges, TreeState, Workspace};

pub(crate) const REPORT_SECTION: &str = "report";

/// The sections of the record.
#[derive(Default)]
pub(crate) struct Attached {
    pub(crate) report: Option<Report>,
    changes: Option<(RecordedChanges, File)>,
}

impl Attached {
    pub(crate) fn of(report: Option<Report>) -> Self {
        Self { report, changes: None }
    }

    /// The patch waits in a file that has no name, so that no kill leaves it behind.
    pub(crate) fn add_changes(
        &mut self,
        store: &Store,
        workspace: &mut Workspace,
        trees: &Trees,
        (before, kept): (&TreeState, &Tree),
        after: &TreeState,
    ) -> Result<()> {
        let root = workspace.root().to_string_lossy().into_owned();
        let comparison = workspace.compare_with_kept(trees, (before, kept), after)?;
        let (before, after, files) = (before.name(), after.name(), comparison.files.clone());
        let changes = RecordedChanges { root, before, after, overlaps: Vec::new(), files, kept: None };
        let spool = || {
            let mut out = BufWriter::new(tempfile::tempfile_in(&store.dir)?);
            comparison.write_patch(&mut out)?;
            Ok(out.into_inner()?)
        };
        self.changes = Some((changes, spool().at("keep the patch in", &store.dir)?));
        Ok(())
    }

    /// A dry run gets no record.
    pub(crate) fn write(&self, store: &Store, acceptance: Acceptance) -> Result<Acceptance> {
        if acceptance.dry_run {
            Ok(acceptance)
        } else {
            self.seal(&store.draft_record(ACCEPTANCE, &acceptance.task), acceptance)
        }
    }

    pub(crate) fn seal(&self, draft: &Draft<'_>, acceptance: Acceptance) -> Result<Acceptance> {
        let acceptance = Acceptance { record: None, ..acceptance };
        let record = draft.write(&acceptance, |writer| {
            if let Some((changes, patch)) = &self.changes {
                let copy =
                    |out: &mut dyn Write| (&*patch).rewind().and_then(|()| io::copy(&mut &*patch, out)).map(drop);
                writer.add_section(RecordedChanges::PATCH_SECTION, copy).and_then(|()| changes.add_to(writer))?;
            }
            let add = |report: &Report| writer.add_section(REPORT_SECTION, |out| out.write_all(report.text.as_bytes()));
            self.report.iter().try_for_each(add)
        })?;
        Ok(Acceptance { record: Some(SealedRecord::of(&record)), ..acceptance })
    }
}
