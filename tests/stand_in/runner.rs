//! A test runner. Each line of each file in `tests/` is a test: `NAME FILE WORD` passes if that file holds the word.
//!
//! In place of the file, `skip` skips it, `exit` ends the run with status 0, and `~/NAME` takes the next word of that
//! file: it passes unless that is `fails`.
//! It reports as `tap` on stdout, or else as JUnit XML in the file that it is given.

use std::{fs, io, process};

pub(crate) fn run(report: &str) -> io::Result<()> {
    let mut files: Vec<_> = fs::read_dir("tests")?.flatten().map(|entry| entry.path()).collect();
    files.sort();
    let text: String = files.iter().filter(|it| it.is_file()).map(fs::read_to_string).collect::<io::Result<_>>()?;
    let (mut xml, mut has_failed) = (String::new(), false);
    for (number, line) in (1..).zip(text.lines()) {
        let [name, file, word] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let held = fs::read_to_string(super::located(file)).unwrap_or_default();
        let passes = match file {
            "exit" => process::exit(0),
            "skip" => true,
            _ if file.starts_with("~/") => {
                let (now, later) = held.split_once(' ').unwrap_or((&held, ""));
                fs::write(super::located(file), later).map(|()| now != "fails")?
            }
            _ => held.contains(word),
        };
        has_failed |= !passes;
        let (sign, note, element) = match passes {
            false => ("not ok", format!("\n# {file} lacks {word}"), "<failure/>"),
            true if file == "skip" => ("ok", " # SKIP".into(), "<skipped/>"),
            true => ("ok", String::new(), ""),
        };
        xml += &format!("<testcase name='{name}'>{element}</testcase>");
        if report == "tap" {
            super::say(format!("{sign} {number} - {name}{note}\n"))?;
        }
    }
    if report != "tap" {
        fs::write(report, format!("<testsuite>{xml}</testsuite>"))?;
    }
    if has_failed { process::exit(1) } else { Ok(()) }
}
