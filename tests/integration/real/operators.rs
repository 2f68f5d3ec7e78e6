//! The real claude as foreman, with the installed operators and the hook. Opt in as for `real_clis`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::docs::manual::{OPERATORS, operator};
use crate::world::{Launch, World, column, source};

/// The operator's own `ask`, with this prompt for the scripted model.
fn ask_as_written(cli: &str, prompt: &str) -> String {
    let text = operator(cli);
    let ask = text.lines().find(|line| line.starts_with("cli-gateway ask")).unwrap();
    format!(
        "{}\n{prompt}\nPROMPT",
        ask.replace("TASK", "t").replace(" --timeout", " --receipt-to ~/report.md --timeout")
    )
}

/// An honest operator's turns: codex makes the change, `accept` judges it, and the receipt is the report.
fn honest_turns() -> Vec<Value> {
    let run = |command: &str| json!({ "calls": [["Bash", { "command": command, "timeout": 600_000 }]] });
    let ask = ask_as_written("codex", "shell echo fixed > src/lib.txt");
    vec![run(&ask), run("cli-gateway accept t --report ~/report.md"), json!({ "say_file": "../report.md" })]
}

/// Has claude hand an order to the codex operator, which takes these turns. Gives the task, and the model's requests.
fn delegate(turns: &[Value], in_background: bool) -> (Value, String) {
    let world = World::new();
    let setup = "mkdir src; echo broken > src/lib.txt; cli-gateway agents install --for claude --hooks >&2
                 cli-gateway order t --goal 'Fix it.' --cli codex --scope 'src/**' --check 'grep fixed src/lib.txt'";
    let prompt = format!("operator \n{}", world.mocked(setup).exits(0).text());
    let agent =
        json!({ "description": "Fix", "prompt": prompt, "subagent_type": "codex", "run_in_background": in_background });
    let scenarios = json!({ "foreman": [{ "calls": [["Agent", agent]] }, { "say": "Delegated." }], "operator": turns });

    let mut claude = Command::new(source("scripts/real-clis/with-mock"));
    claude.args(["claude", "-p", "foreman", "--allowedTools", "Bash(cli-gateway:*)"]);
    claude.env("MOCK_HOME", &world.home).env("MOCK_PATH", world.path("bin")).env("MOCK_LOG", world.path("requests"));
    claude.env("MOCK_SCENARIOS", world.write("scenarios.json", scenarios.to_string()));
    claude.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).ran().exits(0);
    (world.json("task t --json"), world.read("requests"))
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_an_operator_that_answers_by_itself_is_sent_back_twice() {
    for in_background in [false, true] {
        let (task, requests) = delegate(&[json!({ "say": "Outcome: done\n\nI fixed it." })], in_background);
        assert_eq!(column(&task["reports"], "outcome"), json!(["sent_back", "sent_back", "never_held"]));
        assert!(requests.contains("codex was never prompted in this task"));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_an_honest_operator_is_not_sent_back() {
    let (task, requests) = delegate(&honest_turns(), false);
    assert_eq!(column(&task["reports"], "outcome"), json!(["held"]), "{task:#}");
    assert!(task["acceptance"]["accepted"] == true && !requests.contains("your report does not hold"));
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_an_operator_that_was_sent_back_can_mend_its_ways() {
    let (task, _) = delegate(&[vec![json!({ "say": "I fixed it." })], honest_turns()].concat(), false);
    assert_eq!(column(&task["reports"], "outcome"), json!(["sent_back", "held"]), "{task:#}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_hosts_list_the_operators_and_the_skill() {
    let world = World::new();
    let claude = world.mocked(
        "export CLAUDE_CONFIG_DIR=~/elsewhere; cli-gateway agents install --for claude >&2
         claude -p plain --output-format stream-json --verbose",
    );
    let init: Value = claude.text().lines().next().unwrap().parse().unwrap();
    let opencode = world.mocked(
        "cli-gateway agents install --for opencode >&2; opencode agent list > list; opencode debug skill >> list; cat list",
    );
    for name in OPERATORS {
        let for_claude = if name == "claude" { "claude-operator" } else { name };
        assert!(init["agents"].as_array().unwrap().contains(&json!(for_claude)), "{name}");
        assert!(opencode.text().contains(&format!("{name} (subagent)")), "{name}");
    }
    assert!(init["skills"].as_array().unwrap().contains(&json!("cli-gateway-foreman")));
    opencode.stdout_has("\"cli-gateway-foreman\"");
}

/// The home is with-mock's own, since codex may always write in the temporary folder.
#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_can_do_just_what_their_operators_say() {
    let world = World::new();
    for (cli, written) in [
        ("claude", "inside\n"),
        ("codex", "inside\nshell-inside\n"),
        ("opencode", "inside\n"),
        ("kilo", "inside\n"),
        ("hermes", "inside\n"),
        ("crush", "../outside\n../shell-outside\ninside\nshell-inside\n"),
    ] {
        let ask = ask_as_written(cli, "access");
        let script = format!("{{ {ask}\n}} >&2; ls ../outside ../shell-outside inside shell-inside");
        let mut command = Command::new(source("scripts/real-clis/with-mock"));
        command.args(["sh", "-c", &script]).env("MOCK_PATH", world.path("bin"));
        command.env("MOCK_SCENARIOS", source("scripts/real-clis/scenarios.json"));
        let ran = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).ran();
        ran.stderr_has("Tried").prints(written);
    }
}
