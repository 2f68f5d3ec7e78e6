//! Changed files and patches, as every view shows them.

use std::io::{self, Write};

use crate::base::files::FnWriter;
use crate::base::text::count;
use crate::model::{ChangedFile, Changes};

/// How many files a view lists beside a call. `--stat` lists them all.
pub(crate) const LISTED: usize = 20;

/// `modified src/lib.rs (+3 -1)`. It is not yet made printable.
pub(crate) fn file_line(file: &ChangedFile) -> String {
    let from = file.from.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
    let lines = file.added.zip(file.removed).map(|(added, removed)| format!("+{added} -{removed}"));
    format!("{} {from}{} ({})", file.status, file.path, lines.as_deref().unwrap_or("binary or large"))
}

/// `2 files changed (+3 -1)`.
pub(crate) fn total(files: &[ChangedFile]) -> String {
    if files.is_empty() {
        return "no file changed".into();
    }
    let added = files.iter().filter_map(|file| file.added).fold(0, u64::saturating_add);
    let removed = files.iter().filter_map(|file| file.removed).fold(0, u64::saturating_add);
    format!("{} changed (+{added} -{removed})", count(files.len(), "file"))
}

/// A line for each of the first files, and one for the number of the rest.
pub(crate) fn file_lines(files: &[ChangedFile], most: usize) -> Vec<String> {
    let mut lines: Vec<String> = files.iter().take(most).map(file_line).collect();
    if files.len() > most {
        lines.push(format!("and {} more, which --diff --stat lists", files.len() - most));
    }
    lines
}

pub(crate) fn overlap(changes: &Changes) -> Option<String> {
    let others = changes.overlaps.join(", ");
    (!others.is_empty())
        .then(|| format!("it overlapped with {others} in the same tree, so who made a change is unknown"))
}

/// What stands beside a call: its files, and whether it was alone. They are not yet made printable.
pub(crate) fn call_lines(changes: &Changes) -> Vec<String> {
    let mut lines = file_lines(&changes.files, LISTED);
    lines.extend(overlap(changes));
    lines
}

/// Masking cannot see into git's compressed data for a binary file, so a masked patch goes without it.
pub(crate) fn without_binary_data(
    is_masked: bool,
    out: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if !is_masked {
        return fill(out);
    }
    const DATA_STARTS: &[u8] = b"GIT binary patch\n";
    // The start of each line is held back until it is known what kind of line it is.
    let (mut start, mut is_known, mut in_data) = (Vec::new(), false, false);
    fill(&mut FnWriter(|bytes: &[u8]| {
        for mut part in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = part.ends_with(b"\n");
            if !is_known {
                let (head, rest) = part.split_at(part.len().min(DATA_STARTS.len() - start.len()));
                start.extend_from_slice(head);
                if start.len() < DATA_STARTS.len() && !ends_line {
                    continue;
                }
                // In a log, the next section follows the patch.
                in_data &= !start.starts_with(b"diff --git ") && !start.starts_with(b"--- ");
                if start == DATA_STARTS {
                    in_data = true;
                    out.write_all(b"Binary files differ; their data is left out, since it cannot be masked\n")?;
                } else if !in_data {
                    out.write_all(&start)?;
                }
                start.clear();
                part = rest;
            }
            if !in_data {
                out.write_all(part)?;
            }
            is_known = !ends_line;
        }
        Ok(())
    }))?;
    if in_data { Ok(()) } else { out.write_all(&start) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binary_data_is_left_out_however_the_patch_is_split() {
        let text = "diff --git a/b b/b\n@@ -0,0 +1 @@\n+GIT binary patch\n";
        let patch = format!("diff --git a/a b/a\nGIT binary patch\nliteral 3\nKcmZQ%U;qFB0RR91zzzzzzzz\n\n{text}");
        for size in 1..patch.len() {
            let mut out = Vec::new();
            let fill = |out: &mut dyn Write| patch.as_bytes().chunks(size).try_for_each(|part| out.write_all(part));
            without_binary_data(true, &mut out, fill).unwrap();
            let notice = "Binary files differ; their data is left out, since it cannot be masked";
            assert_eq!(String::from_utf8(out).unwrap(), format!("diff --git a/a b/a\n{notice}\n{text}"));
        }
    }
}
