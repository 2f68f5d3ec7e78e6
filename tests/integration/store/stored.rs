//! What earlier releases and the Python tool stored must open for good, and so must what later releases add.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::world::{World, assert_has, column, id_of, source, text};

pub(crate) fn world_with(fixtures: &str) -> (World, Value) {
    let world = World::new();
    world.copy_in(&format!("tests/fixtures/{fixtures}"), ".cli-gateway/logs");
    let expected = world.read(".cli-gateway/logs/expected.json").parse().unwrap();
    (world, expected)
}

#[test]
fn python_logs_list_replay_and_are_never_called_verified() {
    let (world, expected) = world_with("python-logs");
    let logs = expected["logs"].as_array().unwrap();
    assert_eq!(world.calls(), logs.len());
    for log in logs {
        let (file, view) = (text(&log["file"]), |view| world.run(&format!("replay {} {view}", text(&log["file"]))));
        // The Python tool wrote a line break in an argument as a space.
        let argv: Vec<String> =
            log["argv"].as_array().unwrap().iter().map(|arg| text(arg).replace('\n', " ")).collect();
        assert_has!(view("--json").json(), {
            "argv": argv, "exit_code": log["exit_code"], "state": log["state"], "task": log["task_recorded"],
        });
        if log["ambiguous"] == true {
            view("--stdout").stderr_has("ambiguous");
        } else {
            view("--stdout").prints(text(&log["stdout"]));
            view("--stderr").prints(text(&log["stderr"]));
        }
        world.run(&format!("verify {file}")).exits(1).stdout_has("unsealed");
    }
}

#[test]
fn python_logs_join_their_task_with_new_calls() {
    let (world, _) = world_with("python-logs");
    world.run("run --task-id fix-login --bond 71a078c3 tool").exits(0);
    world.run("task fix-login").stdout_has("task fix-login: 4 atoms | formula: claude×2 + ");
    assert!(column(&world.events("5debcc5d"), "kind").as_array().unwrap().contains(&json!("tool_call")));
}

#[test]
fn a_foreign_file_breaks_no_listing() {
    let world = World::new();
    world.run("run --task-id t tool").exits(0);
    for (name, contents) in [("empty", &b""[..]), ("notes", b"# task: t\n\xff"), ("half", b"# command: x\n")] {
        world.write(&format!(".cli-gateway/logs/{name}.log"), contents);
        world.run(&format!("replay {name}")).exits(2).stderr_has("is not a cli-gateway log");
    }
    fs::create_dir(world.logs().join("folder.log")).unwrap();
    assert_eq!(world.calls(), 1);
    world.run("task t").stdout_has("1 atom");
    world.run("verify --all").exits(0);
}

fn opens_whole(fixtures: &str, summary: &str) {
    let (world, expected) = world_with(fixtures);
    world.run("verify --all").exits(0).stdout_has(summary);
    for (id, call) in expected.as_object().unwrap() {
        assert_has!(world.json(&format!("replay {id} --json")), (call["result"]));
        for stream in ["stdout", "stderr", "stdin"] {
            assert_eq!(hex(&world.run(&format!("replay {id} --{stream}")).0.stdout), text(&call[stream]), "{id}");
        }
        world.run(&format!("verify {id}")).exits(call["result"]["seal"].is_null().into());
    }
}

#[test]
fn format_1_opens_whole() {
    opens_whole("format-1", "1 pruned");
}

#[test]
fn format_2_opens_whole() {
    opens_whole("format-2", "19 intact, 0 pruned, 0 not in the ledger");
}

#[test]
fn every_kind_of_record_in_format_2_keeps_its_meaning() {
    let (world, expected) = world_with("format-2");
    for kind in ["gate", "chain", "approval", "apply", "order", "acceptance", "report"] {
        assert!(expected.as_object().unwrap().keys().any(|id| id.contains(&format!("-{kind}-"))), "{kind}");
    }
    let tasks = world.json("task --json");
    assert_eq!(column(&tasks, "task"), json!(["red", "land", "typo", "修复"]));
    assert_eq!(column(&tasks, "outcome"), json!(["failed", "ok", "accepted", "failed"]));

    let ordered = world.json("task typo --json");
    assert_has!(ordered["order"], { "goal": "拼写正确。", "scope": ["src"], "protect": ["tests"] });
    assert_has!(ordered["acceptance"], { "accepted": true, "order": ordered["order"]["record"]["id"] });
    assert_eq!(column(&ordered["reports"], "outcome"), json!(["sent_back", "held"]));

    let statuses = |task| column(&world.json(&format!("task {task} --json"))["runs"][0]["judgements"], "status");
    assert_eq!(statuses("land"), json!(["failed", "reused", "reused", "reused", "ok"]));
    assert_eq!(statuses("red"), json!(["failed", "failed", "skipped"]));
    for task in ["typo", "land"] {
        world.run(&format!("task {task} --diff")).exits(0).stdout_has("-Helo, world\n+Hello, world\n");
        world.run(&format!("task {task} --bundle {task}.zip")).exits(0);
        world.run(&format!("verify --bundle {task}.zip")).exits(0);
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn digest(text: &str) -> String {
    format!("{} bytes, sha256 {}", text.len(), hex(text.as_bytes()))
}

fn field<'a>(log: &'a str, key: &str) -> &'a str {
    log.split_once(&format!("\n# {key}: ")).unwrap().1.lines().next().unwrap()
}

/// A second reader, which follows `docs/reference/log-format.md` and shares no code with the first.
fn seal_of(log: &str) -> String {
    let (stdout, stderr) = field(log, "sizes").split_once(' ').unwrap();
    let (mut rest, mut covered) = (log, String::new());
    for (marker, size) in [("STDOUT", stdout), ("STDERR", stderr), ("STDIN", field(log, "stdin_size"))] {
        let size: usize = size.parse().unwrap();
        if size > 0 {
            let marker = format!("\n--- {marker} ---\n");
            let start = rest.find(&marker).unwrap() + marker.len();
            covered += &rest[..start];
            rest = &rest[start + size..];
        }
    }
    hex((covered + rest.rsplit_once("# seal: ").unwrap().0).as_bytes())
}

pub(crate) fn resealed(log: &str) -> String {
    format!("{}# seal: {}\n", log.rsplit_once("# seal: ").unwrap().0, seal_of(log))
}

#[test]
fn the_seal_can_be_recomputed_from_the_manual() {
    let world = World::new();
    world.write("bytes", b"\xff--- STDERR ---\n# seal: 0");
    let log = fs::read_to_string(world.feed("run --stdin record tool file bytes err e size", "in").log()).unwrap();
    assert!(fs::read_to_string(source("docs/reference/log-format.md")).unwrap().contains("This is format 2."));
    assert_eq!(seal_of(&log), log.rsplit_once("# seal: ").unwrap().1.trim_end());
    assert_eq!(field(&log, "stdin_digest"), digest("in"));
    assert_eq!(field(&log, "section"), format!("stdin 2 {}", digest("in")));
    let timing = log.rsplit_once("--- TIMING ---\n").unwrap().1.lines().next().unwrap();
    assert!(log.contains(&format!("\n# section: timing {} {}\n", timing.len(), digest(timing))));
    assert_eq!((field(&log, "format"), field(&log, "gateway")), ("2", env!("CARGO_PKG_VERSION")));

    let ledger = world.read(".cli-gateway/logs/ledger.txt");
    let (hash, entry) = ledger.trim_end().split_once(' ').unwrap();
    assert_eq!(hash, hex(format!("{} {entry}", "0".repeat(64)).as_bytes()));
}

const CALL: &str = "20200101-000000-tool-0123abcd.log";
const RECORD: &str = "20200101-000000-treaty-89abcdef.record";
const OLD: &str = "2020-01-01T00:00:00Z";
const YOUNG: &str = "2999-01-01T00:00:00Z";
const BODY: &str = "{\"terms\":1}\n";

/// A second writer, which follows the manual as a later release would.
struct Later {
    name: &'static str,
    started: &'static str,
    header: &'static str,
    ending: &'static str,
}

impl Later {
    fn call() -> Self {
        let header = "# element: tool\n# argv: [\"tool\"]\n# task: t\n";
        Self { name: CALL, started: OLD, header, ending: "# state: completed\n" }
    }

    fn record() -> Self {
        Self { name: RECORD, header: "# record: treaty\n# task: t\n", ..Self::call() }
    }

    fn text(&self) -> String {
        let Self { started, header, ending, .. } = self;
        let (size, stdout, nothing, weather) = (BODY.len(), digest(BODY), digest(""), digest("sunny"));
        resealed(&format!(
            "# command: tool\n# timestamp: {started}\n# pid: 0\n# sizes: {size} 0\n# format: 2\n# novelty: 1\n{header}\
             --- STDOUT ---\n{BODY}--- STDERR ---\n--- END ---\n# exit_code: 0\n# duration_ms: 1\n{ending}\
             # stdout_digest: {stdout}\n# stderr_digest: {nothing}\n# stdin_digest: {nothing}\n\
             # section: weather 5 {weather}\n# stdin_size: 0\n# timing_size: 0\n--- WEATHER ---\nsunny\n# seal: "
        ))
    }

    fn store(&self, world: &World) -> std::path::PathBuf {
        let log = self.text();
        enter(world, &format!("sealed {} {}", seal_of(&log), self.name.trim_end_matches(".log")));
        world.write(&format!(".cli-gateway/logs/{}", self.name), log)
    }
}

const LEDGER: &str = ".cli-gateway/logs/ledger.txt";

fn enter(world: &World, entry: &str) {
    let ledger = world.read(LEDGER);
    let previous = ledger.lines().last().map_or("0".repeat(64), |line| line[..64].to_owned());
    world.write(LEDGER, format!("{ledger}{} {entry}\n", hex(format!("{previous} {entry}").as_bytes())));
}

/// The log's text with its start moved to 2020.
pub(crate) fn backdated(log: &str) -> String {
    let (before, timestamp) = log.split_once("# timestamp: ").unwrap();
    format!("{before}# timestamp: 2020{}", &timestamp[4..])
}

/// Makes the newest log what it would be if the machine's clock had been behind: sealed and entered, with a past date.
pub(crate) fn as_if_the_clock_was_behind(world: &World, log: &str) {
    let text = resealed(&backdated(&fs::read_to_string(log).unwrap()));
    fs::write(log, &text).unwrap();
    let ledger = world.read(LEDGER);
    world.write(LEDGER, ledger.split_inclusive('\n').filter(|line| !line.contains(id_of(log))).collect::<String>());
    enter(world, &format!("sealed {} {}", seal_of(&text), id_of(log)));
    fs::remove_file(world.logs().join(".index.sqlite")).unwrap();
    world.run("verify --all").exits(0);
}

#[test]
fn every_format_shares_one_folder_and_one_ledger() {
    let (world, _) = world_with("format-1");
    let (before, calls) = (world.json("verify --all --json"), world.calls());
    world.copy_in("tests/fixtures/python-logs", ".cli-gateway/logs");
    let python =
        world.read(".cli-gateway/logs/expected.json").parse::<Value>().unwrap()["logs"].as_array().unwrap().len();
    world.run("run tool out new").exits(0);
    assert_eq!(world.calls(), calls + python + 1);
    let after = world.json(&format!("verify --all --json --head {}", text(&before["head"])));
    assert_has!(after, { "ok": true, "verified": before["verified"].as_u64().unwrap() + 1 });
    assert_eq!(after["unseen"].as_array().unwrap().len(), before["unseen"].as_array().unwrap().len() + python);
}

#[test]
fn an_unknown_section_is_tolerated() {
    let world = World::new();
    Later::call().store(&world);
    world.run("verify last --exit 0").exits(0);
    world.run("replay last --stdout").prints(BODY);
    assert_has!(world.last(), { "success": true, "verdict": "ok" });
}

#[test]
fn a_changed_section_is_caught_by_its_digest_even_under_a_new_seal() {
    let world = World::new();
    world.write(CALL, resealed(&Later::call().text().replace("sunny", "rainy")));
    world.run(&format!("verify {CALL}")).exits(1).stdout_has("the section \"weather\" does not match its digest");
}

#[test]
fn an_unknown_ending_is_intact_and_never_a_success() {
    for ending in ["# state: paused\n# verdict: ok\n", "# state: completed\n# verdict: paused\n"] {
        let world = World::new();
        Later { ending, ..Later::call() }.store(&world);
        world.run("verify --all").exits(0).stdout_has("1 intact");
        let result = world.last();
        assert_has!(result, { "state": "unknown", "success": false, "verdict": "failed" });
        assert!(text(&result["warnings"][0]).contains("\"paused\"; upgrade"), "{result}");
        world.run("logs --failed").stdout_has(CALL);
    }
}

#[test]
fn unknown_is_no_state_to_list_by() {
    World::new().run("logs --state unknown").exits(2).stderr_has("invalid value");
}

#[test]
fn a_later_format_asks_for_an_upgrade() {
    let world = World::new();
    world.write(CALL, resealed(&Later::call().text().replace("# format: 2", "# format: 3")));
    world.run(&format!("replay {CALL}")).exits(2).stderr_has("upgrade cli-gateway");
}

#[test]
fn an_unknown_ledger_kind_is_chained_and_otherwise_ignored() {
    let world = World::new();
    enter(&world, "witnessed elsewhere");
    world.run("run tool").exits(0);
    assert_has!(world.json("verify --all --json"), { "ok": true, "verified": 1, "pruned": 0 });
    world.write(LEDGER, world.read(LEDGER).replace("elsewhere", "here"));
    world.run("verify --all").exits(1).stdout_has("the chain breaks at line 1");
}

#[test]
fn a_record_of_an_unknown_kind_verifies_and_replays_by_id_or_path() {
    let world = World::new();
    let path = Later::record().store(&world);
    world.run("verify --all").exits(0).stdout_has("1 intact");
    for name in [RECORD, path.to_str().unwrap()] {
        world.run(&format!("verify '{name}'")).exits(0);
        world.run(&format!("replay '{name}' --stdout")).exits(0).prints(BODY);
    }
}

#[test]
fn a_record_is_never_taken_for_a_call() {
    let world = World::new();
    let log = world.run("run --task-id t tool").exits(0).log();
    let tasks = world.json("task --json");
    let record = Later { started: YOUNG, ..Later::record() };
    record.store(&world);
    world.write(".cli-gateway/logs/renamed.log", record.text());
    assert_eq!((world.calls(), text(&world.last()["log_path"])), (1, log.as_str()));
    assert_eq!(world.json("task --json"), tasks);
    world.run("task t").stdout_has("1 atom");
    for part in ["20200101", "89abcdef", "89abcdef.record"] {
        world.run(&format!("replay {part}")).exits(2);
    }
}

#[test]
fn an_altered_record_fails_the_folder() {
    let world = World::new();
    fs::write(Later::record().store(&world), resealed(&Later::record().text().replace("task: t", "task: u"))).unwrap();
    world.run("verify --all").exits(1).stdout_has(&format!("{RECORD}: altered"));
}

#[test]
fn a_deleted_record_fails_the_folder() {
    let world = World::new();
    fs::remove_file(Later::record().store(&world)).unwrap();
    world.run("verify --all").exits(1).stdout_has(&format!("{RECORD}: deleted"));
}

#[test]
fn an_old_record_stays_while_a_call_of_its_task_does() {
    let world = World::new();
    let (call, record) = (Later::call().store(&world), Later::record().store(&world));
    world.run("run --task-id t tool").exits(0);
    world.run("prune --older-than 30d").exits(0);
    assert!(!call.exists() && record.exists());
}

#[test]
fn a_record_goes_with_the_last_call_of_its_task() {
    for limit in ["--older-than 30d", "--max-size 1"] {
        let world = World::new();
        Later::call().store(&world);
        Later { started: YOUNG, ..Later::record() }.store(&world);
        world.run(&format!("prune {limit}")).exits(0);
        assert_has!(world.json("verify --all --json"), { "ok": true, "verified": 0, "pruned": 2 });
    }
}

#[test]
fn a_record_without_calls_goes_only_by_its_own_age() {
    for (started, stays) in [(YOUNG, true), (OLD, false)] {
        let world = World::new();
        let record = Later { started, ..Later::record() }.store(&world);
        world.run("prune --max-size 1").exits(0);
        assert!(record.exists());
        world.run("prune --older-than 30d").exits(0);
        assert_eq!(record.exists(), stays);
    }
}

/// A step's key holds its arguments as the system spells them, and these logs were made on Unix.
#[cfg(unix)]
#[test]
fn a_chain_run_in_format_1_resumes() {
    let world = World::new();
    world.copy_in("tests/fixtures/format-1-chain", ".");
    // A run is found by its folder, so the logs are moved to this one and sealed anew.
    let folder = fs::canonicalize(&world.home).unwrap();
    for file in fs::read_dir(source("tests/fixtures/format-1-chain")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".log") {
            let moved = world.read(&name).replace("/tmp/old-chain", folder.to_str().unwrap());
            world.write(&format!(".cli-gateway/logs/{name}"), resealed(&moved));
        }
    }
    world.write("mended", "");
    let result = world.json("chain chain.toml --resume --json");
    assert_eq!(column(&result["steps"], "status"), json!(["reused", "reused", "ok"]));
    assert!(!world.path("paid").exists());
    world.run("replay last --stdout").prints("WORLD");
}
