//! How the real CLIs end badly, played through the shipped recipes. The manual's tables are the expected result.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use rusqlite::Connection;
use serde_json::Value;

use crate::world::{Launch, World, source, text};

/// One cell of the table.
pub(crate) struct Ending {
    pub(crate) cli: String,
    pub(crate) name: String,
    pub(crate) outcome: String,
}

/// Every ending that the manual says was run.
pub(crate) fn documented() -> Vec<Ending> {
    let page = fs::read_to_string(source("docs/reference/endings.md")).unwrap();
    let cells = |line: &str| -> Vec<String> {
        line.trim_matches('|').split('|').map(|cell| cell.trim_matches([' ', '`', '*', '†']).to_owned()).collect()
    };
    let mut endings = Vec::new();
    for start in ["| Ending | claude", "| Ending | copilot"] {
        let table = page.lines().skip_while(|line| !line.starts_with(start));
        let rows: Vec<Vec<String>> = table.take_while(|line| line.starts_with('|')).map(cells).collect();
        for row in &rows[2..] {
            for (cli, outcome) in rows[0].iter().zip(row).skip(1).filter(|(_, outcome)| !outcome.is_empty()) {
                endings.push(Ending { cli: cli.clone(), name: row[0].clone(), outcome: outcome.clone() });
            }
        }
    }
    endings
}

/// The stand-in's steps that leave the file `usage` where this CLI writes its side file.
pub(crate) fn leave_side_file(cli: &str) -> &'static [&'static str] {
    match cli {
        "copilot" => &["side-file", "--usage-output-file", "usage"],
        "vibe" => &["side-folder", "--output-dir", "export.json", "usage"],
        _ => &["side-file", "--usage-file", "usage"],
    }
}

/// Puts the file `journal` where this CLI keeps its own, or gives the stand-in's steps that do.
fn leave_journal(world: &World, cli: &str) -> &'static [&'static str] {
    let (journal, stdout) = (world.read("journal"), world.read("stdout"));
    let session = Regex::new(r#""(?:sessionId|session_id)":"([^"]+)""#).unwrap().captures_iter(&stdout).last();
    let session = session.as_ref().map_or("none", |found| &found[1]);
    match cli {
        "gemini" => return &["variable-file", "GEMINI_TELEMETRY_OUTFILE", "journal"],
        "qwen" => return &["variable-file", "QWEN_TELEMETRY_OUTFILE", "journal"],
        "vibe" => return &["side-folder", "--output-dir", "session/journal/1.jsonl", "journal"],
        "copilot" => drop(world.write(&format!(".copilot/session-state/{session}/events.jsonl"), journal)),
        "kimi" => drop(world.write(&format!(".kimi-code/sessions/project/{session}/agents/main/wire.jsonl"), journal)),
        "crush" => Connection::open(world.write(".crush/crush.db", "")).unwrap().execute_batch(&journal).unwrap(),
        _ => panic!("{cli} has no journal"),
    }
    &[]
}

/// What `ask` needs to start a CLI that can only approve every tool.
pub(crate) fn required_access(cli: &str) -> &'static str {
    if matches!(cli, "crush" | "goose" | "kimi") { "--access full" } else { "" }
}

impl Ending {
    fn file(&self, folder: &Path, extension: &str) -> PathBuf {
        folder.join(&self.cli).join(&self.name).with_extension(extension)
    }

    /// Asks a stand-in that does what `record-ending` kept in this folder.
    fn play(&self, folder: &Path) -> Value {
        let world = World::new();
        // The fixtures leave out empty files.
        for part in ["stdout", "stderr", "usage", "journal"] {
            world.write(part, fs::read(self.file(folder, part)).unwrap_or_default());
        }
        let exit = fs::read_to_string(self.file(folder, "exit")).unwrap();
        let mut script = vec!["file", "stdout", "err-file", "stderr"];
        if self.file(folder, "usage").exists() {
            script.extend(leave_side_file(&self.cli));
        }
        if self.file(folder, "journal").exists() {
            script.extend(leave_journal(&world, &self.cli));
        }
        script.extend(["exit", exit.trim()]);
        world.play(&self.cli, &script);
        let mut ask = world.command(&format!("ask {} x --json {}", self.cli, required_access(&self.cli)));
        ask.env("USERPROFILE", &world.home).ran().json()
    }

    /// Says how the recording in this folder differs from the table, if it does.
    pub(crate) fn mismatch(&self, folder: &Path) -> Option<String> {
        let result = self.play(folder);
        let verdict = text(&result["verdict"]);
        let found = match result["failure"].as_str() {
            Some(failure) => format!("{verdict}, {failure}"),
            None if result["warnings"].as_array().unwrap().is_empty() => verdict.to_owned(),
            None => format!("{verdict}, warning"),
        };
        let Self { cli, name, outcome } = self;
        (found != *outcome).then(|| format!("{cli}/{name} is `{found}`, not `{outcome}`: {}", result["reasons"]))
    }
}

#[test]
fn every_real_ending_has_the_verdict_and_class_that_the_manual_gives() {
    let folder = source("tests/fixtures/endings");
    let wrong: Vec<String> = documented().iter().filter_map(|ending| ending.mismatch(&folder)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_recorded_ending_is_in_the_manual() {
    let clis = fs::read_dir(source("tests/fixtures/endings")).unwrap();
    let files = clis.flat_map(|cli| fs::read_dir(cli.unwrap().path()).unwrap()).map(|file| file.unwrap().path());
    let recorded = files.filter(|file| file.extension().is_some_and(|extension| extension == "exit"));
    assert_eq!(recorded.count(), documented().len());
}

#[test]
fn an_answer_that_goes_on_after_a_cut_is_whole() {
    for ending in documented().iter().filter(|ending| ending.name == "length-once") {
        let result = ending.play(&source("tests/fixtures/endings"));
        assert_eq!(text(&result["answer"]).trim_end(), "The first half and the rest.", "{}", ending.cli);
    }
}

#[test]
fn the_notice_that_our_telemetry_adds_to_stderr_is_no_reason() {
    let folder = source("tests/fixtures/endings");
    for ending in documented().iter().filter(|it| it.cli == "gemini" && it.file(&folder, "journal").exists()) {
        assert!(!ending.play(&folder)["reasons"].to_string().contains("deprecated"), "{}", ending.name);
    }
}
