//! `[observe.journal]`: a CLI's own record shows an ending that its output hides.

use std::fs;

use rusqlite::Connection;
use serde_json::Value;

use crate::world::{Launch, World, assert_has, text};

const CUT: &str = r#"{"type":"turn","end":"cut"}"#;
const WHOLE: &str = r#"{"type":"turn","end":"whole"}"#;
const LAST_TURN: &str = r#"last = { "/type" = "turn" }"#;
const ASKED_FOR: &str = r#"
    path = "{side}"
    last = { "/type" = "turn" }
    env = { AGENT_TRACE = "{side}", AGENT_TRACE_ON = "yes" }
    [observe.journal.yields_to]
    variables = ["AGENT_EXPORT"]
    flags = ["--sandbox"]
    files = ["~/settings", ".../.agent/env"]
    matches = "trace"
"#;

/// A world with the CLI `agent`, whose `[observe.journal]` has these keys.
fn world_with(keys: &str) -> World {
    let world = World::new();
    let spec = r#"
        [prompt]
        [observe]
        flags = ["--json"]
        [[observe.rule]]
        kind = "text"
        fields = { text = "/say", session_id = "/session" }
        [[observe.journal.rule]]
        when = { "/end" = "cut" }
        verdict = "incomplete"
        failure = "limit"
        reason = { value = "it was cut" }
        [observe.journal]
    "#;
    world.spec("agent", &format!("{spec}{keys}"));
    answer_in(&world, "s1");
    world
}

fn world_with_path(path: &str) -> World {
    world_with(&format!("path = {path}\n{LAST_TURN}"))
}

/// Has `agent` answer in this session, and copy the file `trace` to where it is asked to.
fn answer_in(world: &World, session: &str) {
    let (line, trace) = (serde_json::json!({ "say": "Half", "session": session }), world.write("trace", CUT));
    world.play("agent", &["line", &line.to_string(), "variable-file", "AGENT_TRACE", trace.to_str().unwrap()]);
}

fn ask(world: &World, line: &str) -> Value {
    world.command(&format!("ask --json {line}")).env("USERPROFILE", &world.home).ran().json()
}

fn verdict(world: &World, line: &str) -> String {
    text(&ask(world, line)["verdict"]).to_owned()
}

fn logs_with_a_journal(world: &World) -> usize {
    let files = fs::read_dir(world.logs()).unwrap().map(|file| fs::read_to_string(file.unwrap().path()));
    files.flatten().filter(|log| log.contains("\n--- JOURNAL ---\n")).count()
}

#[test]
fn the_last_entry_that_passes_the_tests_decides() {
    let world = world_with_path(r#""journal""#);
    world.write("journal", format!("{CUT}\n{WHOLE}\n{{\"type\":\"title\",\"end\":\"cut\"}}\n"));
    assert_eq!(verdict(&world, "agent x"), "ok");
    world.write("journal", format!("{WHOLE}\n{{\n  \"type\": \"turn\",\n  \"end\": \"cut\"\n}}{{\"type\":\"bye\"}}"));
    let result = ask(&world, "agent x");
    assert_has!(result, { "verdict": "incomplete", "failure": "limit", "reasons": ["it was cut"], "answer": "Half" });
}

#[test]
fn the_first_path_that_leads_to_a_file_is_read() {
    let mut world = world_with_path(r#"["$AGENT_HOME/{session}.jsonl", "~/.agent/{session}.jsonl"]"#);
    world.write(".agent/s1.jsonl", CUT);
    world.folder = world.write("project/moved/s1.jsonl", WHOLE).ancestors().nth(2).unwrap().into();
    assert_eq!(verdict(&world, "agent x"), "incomplete");
    assert_eq!(verdict(&world, "--env AGENT_HOME=moved agent x"), "ok");
    assert_eq!(verdict(&world, "--env AGENT_HOME=nowhere agent x"), "incomplete");
}

#[test]
fn a_star_finds_names_by_their_end_and_the_last_file_with_an_entry_counts() {
    let world = world_with_path(r#""sessions/*/{session}/*.jsonl""#);
    for (name, entry) in [("s1/1.jsonl", WHOLE), ("s1/2.jsonl", CUT), ("s1/3.jsonl", "{}"), ("s1/4.bak", WHOLE)] {
        world.write(&format!("sessions/project/{name}"), entry);
    }
    world.write("sessions/project/s2/1.jsonl", WHOLE);
    assert_eq!(verdict(&world, "agent x"), "incomplete");
}

#[test]
fn three_dots_find_the_nearest_file_upwards() {
    let mut world = world_with_path(r#"".../.agent/journal""#);
    world.write(".agent/journal", CUT);
    world.folder = world.write("project/src/main.rs", "").parent().unwrap().into();
    assert_eq!(verdict(&world, "agent x"), "incomplete");
    world.write("project/.agent/journal", WHOLE);
    assert_eq!(verdict(&world, "agent x"), "ok");
}

#[test]
fn a_session_id_cannot_lead_out_of_its_folder() {
    let world = world_with_path(r#""sessions/{session}/journal""#);
    for file in ["journal", "other/journal", "sessions/s1/journal"] {
        world.write(file, CUT);
    }
    for session in ["..", "../other", "..\\other", "s1/../../other", "*", world.home.to_str().unwrap()] {
        answer_in(&world, session);
        assert_eq!(verdict(&world, "agent x"), "ok", "{session}");
    }
    assert_eq!(logs_with_a_journal(&world), 0);
}

#[test]
fn a_journal_that_was_asked_for_is_kept_in_the_log_and_not_beside_it() {
    let world = world_with(ASKED_FOR);
    assert_eq!(verdict(&world, "agent x"), "incomplete");
    assert_eq!(logs_with_a_journal(&world), 1);
    world.write("trace", "no entry");
    assert_eq!(verdict(&world, "agent x"), "ok");
    let names: Vec<_> = fs::read_dir(world.logs()).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert!(!names.iter().any(|name| name.to_string_lossy().ends_with(".spool")), "{names:?}");
}

#[test]
fn only_the_members_to_keep_reach_the_log() {
    let world = world_with(&format!("path = 'journal'\nkeep = ['/end', '/used/out', '/end/none']\n{LAST_TURN}"));
    world.write("journal", r#"{"type":"turn","end":"cut","account":"me@example.com","used":{"in":1,"out":2}}"#);
    assert_eq!(verdict(&world, "agent x"), "incomplete");
    let mut files = fs::read_dir(world.logs()).unwrap().flat_map(|file| fs::read_to_string(file.unwrap().path()));
    assert!(files.any(|log| log.contains("--- JOURNAL ---\n{\"end\":\"cut\",\"used\":{\"out\":2}}\n")));
}

#[test]
fn the_users_own_choices_are_left_alone() {
    let world = world_with(ASKED_FOR);
    for line in ["--env AGENT_TRACE_ON=no agent x", "--env AGENT_EXPORT=mine agent x", "agent x -- --sandbox"] {
        assert_eq!(verdict(&world, line), "ok", "{line}");
    }
    assert_eq!(verdict(&world, "--env AGENT_TRACE=mine agent x"), "ok");
    assert_eq!(world.read("mine"), CUT);
    for file in ["settings", ".agent/env"] {
        world.write(file, "trace = true");
        assert_eq!(verdict(&world, "agent x"), "ok", "{file}");
        world.write(file, "colour = true");
        assert_eq!(verdict(&world, "agent x"), "incomplete", "{file}");
    }
}

#[test]
fn a_query_is_given_the_start_and_stdout() {
    let query = "SELECT json_object('end', how) FROM turns WHERE at >= :started AND instr(:stdout, words)";
    let world = world_with(&format!("path = 'agent.db'\nquery = \"{query}\""));
    let database = Connection::open(world.path("agent.db")).unwrap();
    let older_or_other = "CREATE TABLE turns (at, words, how);
        INSERT INTO turns VALUES (unixepoch() - 60, 'Half', 'cut'), (unixepoch() + 3600, 'Other', 'cut')";
    database.execute_batch(older_or_other).unwrap();
    assert_eq!(verdict(&world, "agent x"), "ok");
    database.execute_batch("INSERT INTO turns VALUES (unixepoch() + 3600, 'Half', 'cut')").unwrap();
    assert_eq!(verdict(&world, "agent x"), "incomplete");
}

#[test]
fn a_missing_or_broken_journal_changes_nothing() {
    for how in [LAST_TURN, "query = 'SELECT entry FROM turns'"] {
        let world = world_with(&format!("path = 'journal'\n{how}"));
        let check = || assert_has!(ask(&world, "agent x"), { "verdict": "ok", "reasons": [], "warnings": [] });
        check();
        for broken in [&b""[..], b"\xff\0 no JSON", &CUT.as_bytes()[..CUT.len() - 1]] {
            world.write("journal", broken);
            check();
        }
        fs::remove_file(world.path("journal")).unwrap();
        fs::create_dir(world.path("journal")).unwrap();
        check();
        assert_eq!(logs_with_a_journal(&world), 0);
    }
}

#[test]
fn replay_and_playback_judge_by_the_entry_that_was_kept() {
    let world = world_with_path(r#""journal""#);
    world.write("chain.toml", "[[step]]\nid = 'ask'\ncli = 'agent'\nprompt = 'x'\n");
    world.write("journal", CUT);
    world.run("chain chain.toml --task-id first");
    world.write("journal", WHOLE);
    assert_has!(world.last(), { "verdict": "incomplete", "reasons": ["it was cut"], "warnings": [] });
    world.run("chain chain.toml --playback first");
    assert_has!(world.last(), { "verdict": "incomplete", "reasons": ["it was cut"] });
    assert_eq!(logs_with_a_journal(&world), 2);
    world.run("verify --all").exits(0);
}
