//! JUnit XML, read as a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::Collector;
use crate::spec::runner::CaseEnding;

fn open(path: &Path) -> io::Result<impl BufRead + use<>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(BufReader::new(decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(File::open(path)?)))
}

/// Whether the file starts as a report does.
pub(in crate::work::checks) fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    path.extension().is_some_and(|end| end == "xml")
        && path.is_file()
        && open(path).and_then(|text| text.take(1000).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains("<testsuite")
}

impl Collector<'_> {
    pub(in crate::work::checks) fn read_report(&mut self, path: &Path) {
        let name = self.plain(&path.to_string_lossy());
        match open(path).map(|text| self.read_xml(text)) {
            Ok(Ok(())) => {}
            Ok(Err((at, why))) => {
                let line = open(path).map_or(0, |text| text.take(at).split(b'\n').count()).max(1);
                self.doubt(format!("{name}:{line}: it is no JUnit XML: {why}"));
            }
            Err(error) => self.doubt(format!("cannot read {name}: {error}")),
        }
    }

    /// An error has its place, in bytes.
    pub(super) fn read_xml(&mut self, text: impl BufRead) -> Result<(), (u64, String)> {
        let (mut reader, mut buffer) = (Reader::from_reader(text), Vec::new());
        reader.config_mut().expand_empty_elements = true;
        let (mut depth, mut has_suite, mut case) = (0_usize, false, None);
        loop {
            buffer.clear();
            let event =
                reader.read_event_into(&mut buffer).map_err(|error| (reader.error_position(), error.to_string()))?;
            let at = reader.buffer_position();
            match event {
                Event::Start(element) => {
                    depth += 1;
                    match (element.local_name().into_inner(), &mut case) {
                        ("testsuite" | "testsuites", _) => has_suite = true,
                        ("testcase", _) => case = Some(self.case_of(&element).map_err(|why| (at, why.to_string()))?),
                        ("failure" | "error", Some((_, is_file, ending))) => {
                            *ending = if *is_file { CaseEnding::NotLoaded } else { CaseEnding::Failed };
                        }
                        ("skipped", Some((.., ending @ CaseEnding::Passed))) => *ending = CaseEnding::Skipped,
                        _ => {}
                    }
                }
                Event::End(element) => {
                    depth = depth.saturating_sub(1);
                    if let Some((id, _, ending)) = case.take_if(|_| element.local_name().into_inner() == "testcase") {
                        self.add(&id, ending, 1);
                    }
                }
                Event::Eof if depth > 0 => return Err((at, "it breaks off".into())),
                Event::Eof if !has_suite => return Err((0, "it has no <testsuite>".into())),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    /// The id, as pytest would write it, and whether it is a whole file's.
    fn case_of(&self, element: &BytesStart<'_>) -> quick_xml::Result<(String, bool, CaseEnding)> {
        let value = |name| -> quick_xml::Result<String> {
            let found = element.try_get_attribute(name)?;
            Ok(found.map(|it| it.normalized_value(XmlVersion::Implicit1_0)).transpose()?.unwrap_or_default().into())
        };
        let (file, class, name) = (self.plain(&value("file")?).replace('\\', "/"), value("classname")?, value("name")?);
        let module = file.rsplit_once('.').map_or("", |(stem, _)| stem).replace('/', ".");
        let class =
            class.strip_prefix(&module).filter(|_| !module.is_empty()).map_or(&*class, |it| it.trim_start_matches('.'));
        let is_file = name.is_empty() || name == module || name == class;
        let parts = [&*file, class, if is_file { "" } else { &name }];
        let id = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("::");
        let is_off = matches!(&*value("status")?, "notrun" | "disabled" | "skipped");
        Ok((id, is_file, if is_off { CaseEnding::Skipped } else { CaseEnding::Passed }))
    }
}
