//! What the page shows of a change: its files, and its patch in colour.

use std::io::{self, Write};

use serde::Serialize;

use super::room::Room;
use crate::base::files::copy_all;
use crate::call::Recording;
use crate::call::net_change::NetChange;
use crate::model::{ChangedFile, Changes};
use crate::share::changes;
use crate::share::changes::without_binary_data;
use crate::share::clip::Clip;
use crate::share::mask::Redactor;

/// How much the page shows of the task's patch, and how many of its files.
const NET_PATCH: usize = 256 << 10;
const NET_FILES: usize = 200;

#[derive(Serialize)]
pub(crate) struct DiffView {
    total: String,
    files: Vec<String>,
    remarks: Vec<String>,
    is_open: bool,
    lines: Vec<Line>,
}

/// One line, or several in a row of one kind, which spares memory and the browser.
#[derive(Serialize)]
struct Line {
    /// Its class in the style sheet.
    kind: &'static str,
    text: String,
}

impl DiffView {
    pub(crate) fn of_call(
        call: &Recording,
        changed: &Changes,
        room: Room,
        redactor: &mut Redactor,
    ) -> io::Result<Self> {
        let fill = |out: &mut dyn Write| call.patch().map_or(Ok(()), |patch| copy_all(patch, out).map(drop));
        Self::new(&changed.files, changes::overlap(changed).as_slice(), room.text, room.items, redactor, fill)
    }

    pub(crate) fn of_task(net: &NetChange, redactor: &mut Redactor) -> io::Result<Self> {
        let view =
            Self::new(&net.changed_files(), net.warnings(), NET_PATCH, NET_FILES, redactor, |out| net.write(out))?;
        Ok(Self { is_open: true, ..view })
    }

    fn new(
        files: &[ChangedFile],
        remarks: &[String],
        limit: usize,
        most_files: usize,
        redactor: &mut Redactor,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let clip = Clip::new(limit, redactor, |out| without_binary_data(true, out, fill))?;
        let mut lines = coloured(&clip.head);
        if let Some(cut) = &clip.cut {
            lines.push(Line { kind: "cut", text: format!("… {cut} cut here; --diff prints all of it …") });
            // The cut took the first line's sign, and what is left of it may look like another.
            let (broken, rest) = clip.tail.split_once('\n').unwrap_or((&clip.tail, ""));
            lines.push(Line { kind: "same", text: broken.into() });
            lines.extend(coloured(rest));
        }
        Ok(Self {
            total: changes::total(files),
            files: changes::file_lines(files, most_files).iter().map(|line| redactor.text(line)).collect(),
            remarks: remarks.iter().map(|remark| redactor.text(remark)).collect(),
            is_open: false,
            lines,
        })
    }
}

fn coloured(patch: &str) -> Vec<Line> {
    let (mut lines, mut in_header) = (Vec::<Line>::new(), false);
    for text in patch.lines() {
        in_header = text.starts_with("diff --git ") || (in_header && !text.starts_with("@@ "));
        let kind = match text.bytes().next() {
            _ if in_header => "file",
            Some(b'@') => "hunk",
            Some(b'+') => "added",
            Some(b'-') => "removed",
            _ => "same",
        };
        match lines.last_mut() {
            Some(last) if last.kind == kind => last.text.extend(["\n", text]),
            _ => lines.push(Line { kind, text: text.into() }),
        }
    }
    lines
}
