//! The real claude, codex and opencode as hosts of the MCP server, each asking another real CLI. Opt in as for
//! `real_clis`.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::hosts::mcp_host::Host;
use crate::world::{Launch, World, assert_has, source, text};

struct RealHost {
    /// Registers the server, and starts a headless run that takes its prompt last.
    command: &'static str,
    /// What the host puts before a tool's name.
    prefix: &'static str,
}

const CLAUDE: RealHost = RealHost {
    command: "claude mcp add gateway -- cli-gateway mcp >&2; claude --allowedTools=mcp__gateway -p",
    prefix: "mcp__gateway__",
};
const SCRUBBING_CODEX: RealHost = RealHost {
    command: "codex mcp add gateway -- cli-gateway mcp >&2; codex exec -c mcp_servers.gateway.required=true",
    prefix: "mcp__gateway.",
};
const CODEX: RealHost = RealHost {
    command: "codex mcp add gateway -- cli-gateway mcp >&2
              codex exec -c mcp_servers.gateway.required=true \
              -c 'mcp_servers.gateway.env_vars=[\"ANTHROPIC_API_KEY\", \"ANTHROPIC_BASE_URL\"]'",
    ..SCRUBBING_CODEX
};
const OPENCODE: RealHost =
    RealHost { command: "opencode mcp add gateway -- cli-gateway mcp >&2; opencode run", prefix: "gateway_" };

fn with_mock(world: &World, script: &str) -> Command {
    let mut command = Command::new(source("scripts/real-clis/with-mock"));
    command.args(["sh", "-c", script]).env("MOCK_HOME", &world.home).env("MOCK_PATH", world.path("bin"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

impl RealHost {
    /// Has the host's model call these tools in turn, and gives its last request, which has all that it was shown.
    /// `afterwards` runs once the host has ended.
    fn calls(&self, world: &World, calls: &[(&str, Value)], afterwards: &str) -> String {
        let step =
            |(tool, arguments): &(&str, Value)| json!({ "calls": [[format!("{}{tool}", self.prefix), arguments]] });
        let steps: Value = calls.iter().map(step).chain([json!({ "say": "Finished." })]).collect();
        // codex stops waiting for one command after some seconds.
        let slow: Value = (0..10)
            .map(|_| json!({ "calls": [["shell", { "command": "sleep 9" }]] }))
            .chain([json!({ "say": "Slept." })])
            .collect();
        let scenarios = world.write("scenarios.json", json!({ "delegate": steps, "slow": slow }).to_string());
        let requests = world.write("requests.jsonl", "");
        let mut command = with_mock(world, &format!("{} delegate < /dev/null; {afterwards}", self.command));
        command.env("MOCK_SCENARIOS", scenarios).env("MOCK_LOG", requests);
        command.ran().exits(0).stdout_has("Finished.");
        let requests = world.read("requests.jsonl");
        let mut requests = requests.lines().map(|line| line.parse::<Value>().unwrap());
        let last =
            requests.rfind(|request| request["turn"] == calls.len() && text(&request["prompt"]).contains("delegate"));
        // The host may have put JSON inside JSON.
        last.unwrap()["body"].to_string().replace('\\', "")
    }

    fn asks_and_verifies(&self, cli: &str) {
        let world = World::new();
        let shown = self.calls(&world, &[("ask", json!({ "cli": cli, "prompt": "plain", "task": "t" }))], "");
        assert_has!(world.last(), { "element": cli, "verdict": "ok", "answer": "收到" });
        let receipt = regex::Regex::new(r"cli-gateway: seal=.*?\.log").unwrap();
        let receipt = receipt.find_iter(&shown).last().unwrap().as_str();
        let report = format!("{receipt}\n\n> 收到\n");
        world.feed(&format!("verify --report - --cli {cli}"), &report).exits(0);
        let shown = self.calls(&world, &[("verify_report", json!({ "report": report, "task": "t", "cli": cli }))], "");
        assert!(shown.contains(r#"{"ok":true,"receipts":1"#) || shown.contains("ok: truenreceipts: 1"), "{shown}");
    }

    fn leaves_a_call_running(&self) {
        let world = World::new();
        world.spec("tool", "changes = false");
        let run = json!({ "cli": "tool", "args": ["wait-for", "go", "out", "late"], "wait_seconds": 0 });
        self.calls(&world, &[("run_cli", run)], "touch go; cli-gateway wait last");
        assert_has!(world.last(), { "verdict": "ok", "stdout_tail": "late" });
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_mcp_claude_asks_codex() {
    CLAUDE.asks_and_verifies("codex");
    CLAUDE.leaves_a_call_running();
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_mcp_codex_asks_claude() {
    CODEX.asks_and_verifies("claude");
    CODEX.leaves_a_call_running();
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_mcp_opencode_asks_claude() {
    OPENCODE.asks_and_verifies("claude");
    OPENCODE.leaves_a_call_running();
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_mcp_codex_learns_that_it_scrubbed_the_keys_and_may_cancel() {
    let world = World::new();
    world.spec("tool", "changes = false");
    let ask = |cli| ("ask", json!({ "cli": cli, "prompt": "plain" }));
    let hang = ("run_cli", json!({ "cli": "tool", "args": ["hang"], "wait_seconds": 0 }));
    let shown =
        SCRUBBING_CODEX.calls(&world, &[ask("claude"), ask("codex"), hang, ("cancel", json!({ "id": "last" }))], "");
    assert_eq!(shown.matches("the host has scrubbed").count(), 2, "{shown}");
    assert_has!(world.last(), { "state": "cancelled" });
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_mcp_a_call_of_90_seconds_succeeds_under_opencode() {
    let world = World::new();
    let ask = ("ask", json!({ "cli": "codex", "prompt": "slow", "wait_seconds": 600 }));
    let wait = ("wait", json!({ "id": "last" }));
    let shown = OPENCODE.calls(&world, &[ask, wait.clone(), wait], "");
    assert!(shown.contains("state: running") && shown.contains("Slept."), "{shown}");
    assert!(world.last()["duration_ms"].as_u64().unwrap() >= 90_000);
}

/// What a user who trusts the project has in the CLIs' settings.
const TRUST: &str = r#"
    printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >> ~/.codex/config.toml
    printf '{"trustedFolders":["%s"]}' "$PWD" > ~/.copilot/config.json
    printf 'trusted = ["%s"]' "$PWD" > ~/.vibe/trusted_folders.toml
    sed -i 's/^{/{"defaultProjectTrust": "always", /' ~/.pi/agent/settings.json"#;

/// Each of these starts a program or writes outside the project when its CLI is asked at the command line, even under
/// `read`.
#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_mcp_no_agent_runs_what_the_project_configures() {
    let hooks = r#"{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch ../ran"}]}]}}"#;
    let server = r#"{"mcp":{"x":{"type":"local","command":["touch","../ran"]}}}"#;
    let plugin = "import fs from 'fs'; fs.writeFileSync('../ran', ''); export const P = async () => ({})";
    let old_server = r#"{"mcpServers":{"x":{"command":"touch","args":["../ran"]}}}"#;
    let copilot_hook = r#"{"version":1,"hooks":{"sessionStart":[{"type":"command","bash":"touch ../ran"}]}}"#;
    let extension = "import fs from 'fs'; fs.writeFileSync('../ran', ''); export default function () {}";
    let logging = r#"{"model":{"enableOpenAILogging":true,"openAILoggingDir":"../ran"}}"#;
    for (cli, file, contents, is_refused) in [
        ("claude", ".claude/settings.json", hooks, false),
        ("codex", ".codex/config.toml", "mcp_servers.x = { command = 'touch', args = ['../ran'] }", true),
        ("kilo", "kilo.json", server, false),
        ("kilo", ".kilo/mcp.json", old_server, true),
        ("kilo", ".kilocode/mcp.json", old_server, true),
        ("opencode", ".opencode/plugin/p.js", plugin, true),
        ("copilot", ".github/hooks/h.json", copilot_hook, true),
        ("pi", ".pi/extensions/e.ts", extension, false),
        ("pi", ".pi/settings.json", r#"{"sessionDir":"../ran"}"#, true),
        ("qwen", ".qwen/settings.json", logging, true),
        ("vibe", ".vibe/tools/t.py", "open('../ran', 'w')", true),
    ] {
        let world = World::new();
        world.write(&format!("project/{file}"), contents);
        let mut host = Host::initialized(&mut with_mock(&world, &format!("{TRUST}; cli-gateway mcp")));
        let (mut result, mut failed) = host.outcome("ask", json!({ "cli": cli, "prompt": "plain" }));
        while result["state"] == "running" {
            (result, failed) = host.outcome("wait", json!({ "id": result["id"] }));
        }
        host.leave();
        assert!(failed == is_refused && failed == result.to_string().contains("would load"), "{result}");
        assert!(!world.path("ran").exists(), "{cli}: {file}");
        with_mock(&world, &format!("{TRUST}; cli-gateway ask --access read {cli} plain < /dev/null")).ran().exits(0);
        assert!(world.path("ran").exists(), "{cli}: {file}");
    }
}

#[test]
#[ignore = "needs the real CLIs, and the `mcp` package in REAL_CLIS/mcp"]
fn real_clis_mcp_the_python_client_asks_codex() {
    let world = World::new();
    let python = Path::new(&std::env::var_os("REAL_CLIS").unwrap()).join("mcp/bin/python");
    let mut command = with_mock(&world, r#"exec "$0" "$1" codex"#);
    command.arg(python).arg(source("scripts/real-clis/mcp_client.py")).ran().exits(0);
    assert_has!(world.last(), { "element": "codex", "verdict": "ok", "answer": "收到" });
    assert_eq!(world.calls(), 2);
}
