//! Reading how each test went, from what a check printed and from the reports that it wrote.

mod junit;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;

pub(super) use junit::is_report;

use crate::base::text::excerpt;
use crate::spec::runner::CaseEnding;
use crate::work::judge::Tests;

const MOST_TESTS: usize = 2_000_000;

pub(super) struct Collector<'a> {
    /// Where the check ran, and the root of that copy.
    folder: &'a Path,
    root: String,
    tests: Tests,
    fault: Option<String>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(root: &Path, folder: &'a Path) -> Self {
        let root = format!("{}{}", root.display(), std::path::MAIN_SEPARATOR);
        Self { folder, root, tests: Tests::default(), fault: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.fault.is_none()
    }

    fn add(&mut self, id: &str, ending: CaseEnding, times: u32) {
        if self.tests.len() >= MOST_TESTS {
            return self.doubt(format!("there are more than the limit of {MOST_TESTS} tests"));
        }
        // A runner names a file that it could not load as if it were a test.
        let is_file = ending == CaseEnding::Failed && self.folder.join(id).is_file();
        let id = self.plain(id);
        let id = if id.len() > 500 { excerpt(&id, 500) } else { id };
        self.tests.add(&id, if is_file { CaseEnding::NotLoaded } else { ending }, times);
    }

    /// Without the copy's path, which is not the same each time.
    fn plain(&self, text: &str) -> String {
        // TAP doubles a backslash.
        let doubled = cfg!(windows).then(|| self.root.replace('\\', r"\\"));
        doubled.iter().chain([&self.root]).fold(text.to_owned(), |text, root| text.replace(root, ""))
    }

    pub(super) fn doubt(&mut self, fault: String) {
        self.fault.get_or_insert(fault);
    }

    pub(super) fn finish(mut self) -> (Tests, Option<String>) {
        self.tests.sort();
        (self.tests, self.fault)
    }
}
