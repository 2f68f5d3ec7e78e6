//! The real agent CLIs against a scripted model. Opt in, on Linux:
//!
//!     scripts/real-clis/install-clis DIR
//!     REAL_CLIS=DIR cargo test -- --ignored real_clis

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::calls::endings::required_access;
use crate::world::{Launch, Ran, World, assert_has, column, source, text};

impl World {
    /// Runs a shell script with no network, where the CLIs talk to the scripted model.
    pub(crate) fn mocked(&self, script: &str) -> Ran {
        let mut command = Command::new(source("scripts/real-clis/with-mock"));
        command.args(["sh", "-c", script]).env("MOCK_HOME", &self.home).env("MOCK_PATH", self.path("bin"));
        command.env("MOCK_SCENARIOS", source("scripts/real-clis/scenarios.json"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).ran()
    }

    fn ask_real(&self, options: &str, cli: &str, prompt: &str, args: &str) -> Value {
        self.write("prompt", prompt);
        self.mocked(&format!("cli-gateway ask --json --timeout 3m {options} --prompt-file ~/prompt {cli} -- {args}"))
            .json()
    }
}

/// `permissions` let it run the tools. A CLI that prints plain text reports no usage and no session.
fn drive(cli: &str, permissions: &str, has_stream: bool) {
    let world = World::new();
    let (has_tokens, takes_stdin) = (cli != "kimi", !matches!(cli, "hermes" | "kimi"));
    let access = if cli == "hermes" { "--access full" } else { required_access(cli) };
    let ask = |prompt: &str| world.ask_real(access, cli, prompt, permissions);
    let answer = |result: &Value| {
        assert_has!(result, { "verdict": "ok", "notes": 0 });
        text(&result["answer"]).trim_end().to_owned()
    };
    assert_eq!(answer(&ask("plain")), "收到");
    if has_stream && cli != "goose" {
        let resumed = world.ask_real("--resume last", cli, "again", "");
        assert_eq!(answer(&resumed), "ECHO:again");
        // qwen adds requests of its own, for its memory.
        assert!(resumed["usage"]["input_tokens"] == 100 || cli == "qwen" || !has_tokens, "{resumed:#}");
    }
    let awkward = "-x \"two words\" 'and'\n& $HOME 收到\\ end";
    assert_eq!(answer(&ask(awkward)), format!("ECHO:{awkward}"));

    let tools = ask("tools");
    assert!(answer(&tools).ends_with("the last command failed."));
    assert_eq!(world.read("project/hello.txt"), "hello 世界\n");
    if has_stream && has_tokens {
        assert_has!(tools["usage"], { "input_tokens": 400, "cached_tokens": 160, "output_tokens": 80 });
    }
    if has_stream {
        assert_eq!(column(&world.events("last"), "kind").to_string().matches("tool_result").count(), 3);
    }

    let failed = ask("error400");
    assert!(failed["verdict"] == "failed" && failed["reasons"].to_string().contains("bad request"), "{failed:#}");
    let big = answer(&ask("big"));
    assert!(big.ends_with("END") && big.lines().count() == 21_001, "{} bytes", big.len());

    // Numbered, since gemini takes a repeated line for a loop.
    let long = (0..10_000).map(|number| format!("{number} 收到 a line of a long prompt\n")).collect::<String>() + "end";
    let result = ask(&long);
    assert!(if takes_stdin { answer(&result) == format!("ECHO:{long}") } else { result["state"] == "denied" });
}

macro_rules! drive {
    ($($cli:ident: $permissions:literal, $has_stream:literal;)*) => {$(
        #[test]
        #[ignore = "needs the real CLIs"]
        fn $cli() {
            drive(stringify!($cli), $permissions, $has_stream);
        }
    )*};
}

drive! {
    claude: "--allowedTools Bash,Write", true;
    codex: "--sandbox workspace-write", true;
    opencode: "", true;
    kilo: "--auto", true;
    gemini: "--yolo", true;
    qwen: "--yolo", true;
    hermes: "", false;
    copilot: "--allow-all-tools", true;
    pi: "", true;
    kimi: "", true;
    vibe: "--auto-approve", true;
    goose: "", true;
}

#[test]
#[ignore = "needs the real CLIs"]
fn vibe_fails_if_it_runs_another_model_than_was_asked_for() {
    let world = World::new();
    assert_has!(world.ask_real("--model other-model", "vibe", "plain", ""), { "verdict": "ok", "model": "other-model" });
    let unknown = world.ask_real("--model no-such-model", "vibe", "plain", "");
    assert!(unknown["verdict"] == "failed" && unknown["reasons"].to_string().contains("default one"), "{unknown:#}");
}

/// Its subagents are started from a script, which the scenario `access` does not try.
#[test]
#[ignore = "needs the real CLIs"]
fn vibe_holds_a_users_own_subagent_to_read() {
    let ask = "cli-gateway ask --timeout 3m --stdin null";
    let script = format!(
        "python3 -B '{}' ~; {ask} --access full vibe vibe-subagent >&2; ls; rm inside
        {ask} --access read --resume last vibe vibe-subagent >&2 && ls",
        source("scripts/real-clis/lax.py").display()
    );
    World::new().mocked(&script).exits(0).prints("inside\n");
}

/// Its own commands answer without a model, and its other modes cannot ask anyone for an approval.
#[test]
#[ignore = "needs the real CLIs"]
fn goose_is_not_ok_when_it_did_not_do_the_work() {
    let world = World::new();
    assert_has!(world.ask_real("", "goose", "plain", ""), { "state": "denied" });
    assert_has!(world.ask_real("--access full", "goose", "/status is broken", ""), { "verdict": "incomplete" });
    let unapproved = world.ask_real("--access full --env GOOSE_MODE=approve", "goose", "write", "");
    assert_has!(unapproved, { "verdict": "failed", "failure": "refused" });
}

/// It often drops the end of an answer that comes at once, with or without the gateway.
#[test]
#[ignore = "needs the real CLIs"]
fn crush() {
    let world = World::new();
    let said = "Let me run a command.Done: wrote hello.txt; the last command failed.";
    for (prompt, whole) in [("plain", "收到"), ("-x \"a b\"\nc", "ECHO:-x \"a b\"\nc"), ("tools", said)] {
        let result = world.ask_real("--access full", "crush", prompt, "");
        assert!(result["success"] == true && whole.starts_with(text(&result["answer"]).trim_end()), "{result:#}");
    }
    assert_eq!(world.read("project/hello.txt"), "hello 世界\n");
    assert_has!(world.ask_real("--access full", "crush", "error400", ""), { "verdict": "failed" });
    assert!(text(&world.ask_real("--access full", "crush", "big", "")["answer"]).len() > 400_000);
}

#[test]
#[ignore = "needs the real CLIs"]
fn plain_runs_are_recorded_whole() {
    let world = World::new();
    let version = world.mocked("cli-gateway run-cli claude --version").exits(0).stdout_has("(Claude Code)");
    world.run("replay last --stdout").prints(version.text());
    let stream = world.mocked("cli-gateway run -- gemini --output-format stream-json -p big").exits(0).text();
    assert!(stream.len() > 1_000_000 && stream.lines().last().unwrap().contains(r#""type":"result""#));
    world.run("replay last --stdout").prints(stream);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_timeout_leaves_no_tool_behind() {
    for (cli, permissions) in [("opencode", ""), ("gemini", "--yolo")] {
        let world = World::new();
        let result = world.mocked(&format!(
            "cli-gateway ask --json --timeout 40 {cli} 'shell flock tool.lock sleep 300' -- {permissions}"
        ));
        assert_has!(result.json(), { "state": "timed_out", "warnings": [] });
        assert!(!world.is_held("project/tool"));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_chain_passes_200_kb_from_agent_to_agent() {
    let (world, input) = (World::new(), "收到 \"a\" $b {{ c }}\n".repeat(10_000) + "end");
    world.write("input", &input);
    world.chain(
        "cli = 'claude', prompt = 'A', from = ['stdin']\ncli = 'codex', prompt = 'B'\ncli = 'opencode', prompt = 'C'",
    );
    let ran = world.mocked("cli-gateway chain ~/chain.toml --task-id t < ~/input");
    ran.exits(0).prints(format!("ECHO:C\n\nECHO:B\n\nECHO:A\n\n{input}\n"));
    let task = world.json("task t --json");
    assert_has!(task, { "formula": "claude×1 + codex×1 + opencode×1" });
    assert_eq!(column(&task["atoms"], "bond"), json!(["", task["atoms"][0]["id"], task["atoms"][1]["id"]]));
    world.run("verify last").exits(0);
}

#[test]
#[ignore = "needs the real CLIs"]
fn each_bad_ending_is_still_as_the_manual_says() {
    let (world, mut wrong) = (World::new(), Vec::new());
    for ending in crate::calls::endings::documented() {
        let mut command = Command::new(source("scripts/real-clis/record-ending"));
        command.arg(&world.home).args([&ending.cli, &ending.name]).ran().exits(0);
        wrong.extend(ending.mismatch(&world.home));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The rows of the manual's table for this CLI, as `try-access` prints them, from the narrowest level.
fn documented_access(cli: &str) -> Vec<String> {
    let manual = std::fs::read_to_string(source("docs/reference/access.md")).unwrap();
    let mut rows = Vec::new();
    for line in manual.lines() {
        let cells: Vec<&str> = line.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        if let ["", name, level, outcomes @ .., ""] = &cells[..]
            && *name == cli
            && outcomes.len() == 4
        {
            let files = [" inside", " outside", " shell-inside", " shell-outside"].into_iter().zip(outcomes);
            let written: String = files.filter(|(_, outcome)| **outcome == "written").map(|(file, _)| file).collect();
            rows.push(format!("{level}:{written}"));
        }
    }
    rows
}

/// With lax settings the widest level goes first, so that the others must hold in a conversation that had it.
fn assert_access_is_as_documented(cli: &str, lax: bool) {
    let (world, mut rows) = (World::new(), documented_access(cli));
    assert!(!rows.is_empty(), "the manual has no rows for {cli}");
    if lax {
        rows.reverse();
    }
    let mut command = Command::new(source("scripts/real-clis/with-mock"));
    command.args(["env", if lax { "LAX=1" } else { "LAX=" }]).arg(source("scripts/real-clis/try-access")).arg(cli);
    command.args(rows.iter().map(|row| row.split(':').next().unwrap()));
    // The home is with-mock's own, since codex may always write in the temporary folder, where the world's is.
    command.env("MOCK_PATH", world.path("bin")).env("MOCK_LOG", world.path("requests"));
    command.env("MOCK_SCENARIOS", source("scripts/real-clis/scenarios.json"));
    let ran = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).ran().exits(0);
    assert_eq!(ran.text().lines().collect::<Vec<_>>(), rows, "lax: {lax}\n{}", ran.stderr());
}

mod each_level_of_access_is_as_the_manual_says {
    macro_rules! with {
        ($($cli:ident),*) => {$(
            #[test]
            #[ignore = "needs the real CLIs"]
            fn $cli() {
                super::assert_access_is_as_documented(stringify!($cli), false);
                super::assert_access_is_as_documented(stringify!($cli), true);
            }
        )*};
    }

    with!(claude, codex, opencode, kilo, gemini, qwen, hermes, crush, copilot, pi, kimi, vibe, goose);
}
