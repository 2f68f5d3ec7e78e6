//! `usage`, prices, and the totals of tasks and chains.

use std::fs;

use serde_json::{Value, json};

use crate::calls::agents::stream_saying;
use crate::world::{Launch, World, assert_fits, assert_has, column};

/// At these prices, a call of [`codex_turn`] with a million tokens costs $1.20 + $0.20 + $1.
const PRICES: &str = "[prices.\"m-1.5\"]\ninput = 2\ncached = 0.5\noutput = 10\n";

/// Two fifths of the input is cached, and the output is a tenth of it. codex's figures cover its session.
fn codex_turn(world: &World, input: u64) {
    let usage = json!({ "input_tokens": input, "cached_input_tokens": input / 5 * 2, "output_tokens": input / 10 });
    let lines = [
        json!({ "type": "thread.started", "thread_id": "s1" }),
        json!({ "type": "item.completed", "item": { "id": "i", "type": "agent_message", "text": "Done." } }),
        json!({ "type": "turn.completed", "usage": usage }),
    ];
    world.play("codex", &["out", &(lines.map(|line| line.to_string()).join("\n") + "\n")]);
}

/// A call of claude costs $0.25, and codex reports only tokens.
fn agents() -> World {
    let world = World::new();
    world.agent_says("claude", "Done.");
    codex_turn(&world, 1_000_000);
    world
}

fn mixed() -> World {
    let world = agents();
    for line in ["ask --task-id t claude Go.", "ask --task-id t --model m-1.5 codex Go.", "run tool exit 3"] {
        world.run(line);
    }
    world
}

fn total(world: &World) -> Value {
    world.json("usage --json")[0].clone()
}

#[test]
fn groups_have_their_keys_and_say_what_had_no_price() {
    let world = mixed();
    let groups = world.json("usage --by cli,task --json");
    assert_fits("usage", &groups);
    assert_eq!(column(&groups, "cli"), json!(["claude", "codex", "tool"]));
    assert_eq!(column(&groups, "task"), json!(["t", "t", null]));
    assert_eq!(column(&groups, "cost_usd"), json!([0.25, null, 0.0]));
    assert_eq!(column(&groups, "unpriced_calls"), json!([0, 1, 0]));
    assert_eq!(column(&groups, "failed"), json!([0, 0, 1]));
    assert!(groups[2].get("task").is_some() && groups[2].get("model").is_none());
    assert_has!(groups[1], { "input_tokens": 1_000_000, "cached_tokens": 400_000, "output_tokens": 100_000 });
    for by in ["", "--by cli", "--by day,day,cli", "--by cli,model,task", "--by cli,model --by task,day"] {
        let ran = world.run(&format!("usage {by}")).exits(0).stdout_has("UNPRICED").stderr_has("`m-1.5`");
        ran.stdout_has("at least $0.2500 (1 of 3 calls had no price)");
    }
    assert_has!(world.json("task t --json")["spend"], { "calls": 2, "cost_usd": 0.25, "unpriced_calls": 1 });
}

#[test]
fn filters_choose_the_calls() {
    let world = mixed();
    assert_has!(world.json("usage --task-id t --since 1h --json")[0], { "calls": 2 });
    world.run("usage --until 1h --json").exits(0).prints("[]\n").stderr_has("no call");
    world.run("usage --since 1h --until 2h").exits(2);
    world.run("usage --by week").exits(2).stderr_has("cli, model, task, day");
}

#[test]
fn a_price_gives_an_estimate_and_never_replaces_a_reported_cost() {
    let world = mixed();
    world.run("ask --model m-1.5 claude Go.").exits(0);
    let models = world.json("usage --by cli,model --json");
    let claudes = models[0]["model"].as_str().unwrap_or("none");
    let prices = format!("\u{feff}{PRICES}[prices.'{claudes}']\ninput = 1000\noutput = 1000\n");
    world.spec("config", &prices.replace('\n', "\r\n"));
    assert_has!(total(&world), { "cost_usd": 2.9, "estimated_cost_usd": 2.4, "estimated_calls": 1, "unpriced_calls": 0 });
    world.run("usage").stdout_has("~$2.9000 ($2.4000 of it estimated)").omits("[prices]");
    world.spec("config", "prices.'m-1.5' = { input = 2, output = 10 }");
    assert_has!(total(&world), { "estimated_cost_usd": 3.0 });
}

#[test]
fn a_calls_row_says_that_it_had_no_price() {
    let world = mixed();
    world.run("run --task-id t claude -p Go.").exits(0);
    let task = world.out("task t");
    let rows: Vec<bool> = task.lines().skip(3).take(3).map(|row| row.contains("no price")).collect();
    assert_eq!(rows, [false, true, true], "{task}");
}

#[test]
fn a_price_under_a_clis_name_is_only_for_its_calls_that_name_no_model() {
    let world = agents();
    world.run("ask codex Go.").exits(0);
    world.run("ask --model other codex Go.").exits(0);
    world.run("usage").stderr_has("`codex`, `other`");
    world.spec("config", "prices.codex = { input = 2, output = 10 }");
    assert_has!(total(&world), { "cost_usd": 3.0, "estimated_calls": 1, "unpriced_calls": 1 });
    world.chain("cli = 'codex', prompt = 'Go.'");
    assert_eq!(world.statuses("--max-cost 9").1["warnings"], json!([]));
}

#[test]
fn a_price_replaces_a_cost_of_zero_for_tokens_that_were_spent() {
    let world = World::new();
    world.play("claude", &["out", &stream_saying("claude", "Done.").replace("0.25", "0")]);
    world.run("ask --model m-1.5 claude Go.").exits(0);
    assert_has!(total(&world), { "cost_usd": 0.0, "estimated_calls": 0 });
    let model = world.json("usage --by model --json")[0]["model"].clone();
    world.spec("config", &format!("prices.{model} = {{ input = 1e6, output = 1e6 }}"));
    assert_has!(total(&world), { "cost_usd": 12.0, "estimated_calls": 1 });
}

#[test]
fn a_bad_price_is_refused_and_stops_no_task() {
    let world = mixed();
    for rate in ["-1", "nan", "inf", "'2'", "1e300"] {
        world.spec("config", &format!("[prices.m]\ninput = {rate}\noutput = 1\n"));
        world.run("usage").exits(125).stderr_has("config.toml:").stderr_has("`input` must be a number");
    }
    for (price, fault) in [("m]\ninput = 1", "lacks `output`"), ("m]\nin = 1", "`in`"), ("m-1.5]\ninput = 1", "quotes")]
    {
        world.spec("config", &format!("[prices.{price}\n"));
        world.run("usage").exits(125).stderr_has(fault);
    }
    world.run("task t").exits(0).stdout_has("no cost is estimated");
    world.run("task").exits(0).stderr_has("no cost is estimated");
}

#[test]
fn a_resumed_session_counts_once_or_says_that_it_may_not() {
    let world = agents();
    let first = world.run("ask codex Go.").exits(0).log();
    codex_turn(&world, 1_500_000);
    world.run("ask --resume last codex More.").exits(0);
    assert_has!(total(&world), { "calls": 2, "input_tokens": 1_500_000 });
    world.run("usage").omits("warning");

    let elsewhere = world.run(&format!("--dir elsewhere ask --resume '{first}' codex More.")).exits(0);
    elsewhere.stderr_has("whole session");
    world.run("--dir elsewhere usage --json").stderr_has("may be too high");
}

#[test]
fn what_cannot_have_cost_anything_is_not_unpriced() {
    let world = agents();
    world.chain("id = 'a', cli = 'claude', prompt = 'Go.'");
    world.run_chain("--task-id real").exits(0);
    world.write("stub.txt", "Done.");
    world.run_chain("--playback real").exits(0).omits("$");
    world.run_chain("--stub a=stub.txt").exits(0);
    for line in ["run tool", "run -- claude --version", "ask gemini Go."] {
        world.run(line);
    }
    assert_has!(total(&world), { "calls": 6, "cost_usd": 0.25, "unpriced_calls": 0, "uncounted_calls": 0 });
}

#[test]
fn an_agent_that_was_not_observed_or_was_cut_off_is_unpriced() {
    let world = agents();
    world.run("run -- claude -p Go.").exits(0);
    world.play("claude", &["exit", "1"]);
    world.run("ask claude Go.").exits(1);
    world.run("run tool");
    assert_has!(total(&world), { "failed": 1, "cost_usd": null, "input_tokens": null, "unpriced_calls": 2 });

    world.play("claude", &["out", &stream_saying("claude", "Done."), "touch", "said", "wait-for", "go"]);
    let running = world.start("ask --task-id live claude Go.");
    world.wait_for("said");
    let live = || world.json("usage --task-id live --json")[0].clone();
    assert_has!(live(), { "failed": 0, "unpriced_calls": 1 });
    drop(running);
    world.write("go", "");
    assert_has!(live(), { "failed": 1, "unpriced_calls": 1 });
}

#[test]
fn a_log_that_cannot_be_read_is_named() {
    let world = agents();
    world.run("ask --task-id t claude Go.").exits(0);
    let log = world.run("ask --task-id t claude Go.").exits(0).log();
    assert_has!(total(&world), { "cost_usd": 0.5 });
    fs::write(&log, "damaged").unwrap();
    // On Windows the index notices the change, and forgets whose log it was.
    if cfg!(unix) {
        assert_has!(total(&world), { "calls": 2, "cost_usd": 0.25, "unpriced_calls": 1 });
        assert_eq!(world.json("task t --json")["spend"], total(&world));
        assert_has!(world.json("task --json")[0], { "outcome": "untrusted", "spend": total(&world) });
    }
    let name = std::path::Path::new(&log).file_name().unwrap().to_str().unwrap();
    world.run("usage --json").exits(0).stderr_has("cannot be read").stderr_has(name);
    fs::remove_file(world.logs().join(".index.sqlite")).unwrap();
    world.run("usage --csv").exits(0).stderr_has("leave out").stderr_has(name);
}

#[test]
fn a_day_is_local_and_python_logs_count() {
    let world = World::new();
    world.copy_in("tests/fixtures/python-logs", ".cli-gateway/logs");
    let groups = world.json("usage --by cli --json");
    assert_has!(groups[0], { "cli": "claude", "calls": 2 });
    assert!(groups[0]["cost_usd"].as_f64().unwrap() > 0.0);
    assert_eq!(total(&world)["calls"], world.calls());

    let world = World::new();
    world.run("run tool").exits(0);
    let day_in = |zone| world.command("usage --by day --json").env("TZ", zone).ran().json()[0]["day"].clone();
    let (east, west) = (day_in("AAA-14"), day_in("BBB12"));
    assert!(east.as_str() > west.as_str(), "{east} {west}");
    let line = format!("usage --since {east} --until {east} --json");
    assert_has!(world.command(&line).env("TZ", "AAA-14").ran().json()[0], { "calls": 1 });
}

#[test]
fn csv_has_the_fields_of_the_json_and_keeps_ids_as_text() {
    let world = World::new();
    for task in ["007", "=1+1", "a,\"b\""] {
        world.run(&format!("run --task-id '{task}' tool")).exits(0);
    }
    let csv = world.out("usage --by task --csv");
    let (titles, rows) = csv.split_once('\n').unwrap();
    let zeros = ",1,0,0,0,0,0,0,0,0,0\n";
    assert_eq!(rows, format!("'007{zeros}'=1+1{zeros}\"a,\"\"b\"\"\"{zeros}"));
    let (group, titles) = (world.json("usage --by task --json")[0].clone(), titles.split(',').collect::<Vec<_>>());
    assert!(titles.len() == group.as_object().unwrap().len() && titles.iter().all(|title| group.get(title).is_some()));
    world.run("run --task-id 修复 tool").exits(0);
    assert!(world.run("usage --by task --csv").stdout_has("\n修复,").text().starts_with("\u{feff}task,"));
}

#[test]
fn a_chain_says_what_had_no_price_and_counts_a_reused_call_once() {
    let world = agents();
    world.chain(
        "cli = 'claude', prompt = 'Go.'\ncli = 'codex', prompt = 'Go.'\nargs = ['out', 'x'], expect.contains = 'y'",
    );
    world.run_chain("").exits(1).stderr_has("at least $0.2500 (1 of 3 calls had no price)");
    let result = world.statuses("--resume").1;
    assert_has!(result["spend"], { "calls": 1, "failed": 1, "cost_usd": 0.0, "unpriced_calls": 0 });
    assert_has!(result["total_spend"], { "calls": 4, "failed": 2, "cost_usd": 0.25, "unpriced_calls": 1 });
    assert_eq!(total(&world), result["total_spend"]);
    world.run_chain("--resume").stderr_has("this resume: $0 | in all: ");
}

#[test]
fn a_chain_counts_the_calls_that_its_steps_make() {
    let world = agents();
    world.play("script", &["call", "cli-gateway", "ask", "claude", "Go.", ";"]);
    world.spec("script", "");
    world.chain(&"args = ['call', 'cli-gateway', 'run', 'script', ';']\n".repeat(3));
    let result = world.statuses("--task-id t").1;
    assert_has!(result["spend"], { "calls": 9, "cost_usd": 0.75 });
    assert_eq!(result["spend"], world.json("task t --json")["spend"]);
    assert_eq!(world.statuses("--max-cost 0.5").0, "ok ok skipped");
    assert_eq!(world.statuses("--max-cost 0.5 --resume").0, "reused reused skipped");
}

#[test]
fn a_cost_budget_counts_estimates_and_says_so() {
    let world = agents();
    world.spec("config", PRICES);
    world.chain(&"cli = 'codex', model = 'm-1.5', prompt = 'Go.'\n".repeat(3));
    let (statuses, result) = world.statuses("--max-cost 4");
    assert_eq!((&*statuses, &result["warnings"]), ("ok ok skipped", &json!([])));
    assert_eq!(result["steps"][2]["reasons"], json!(["the budget of $4 is spent, by an estimate"]));
    assert_eq!(world.statuses("--max-cost 4 --resume").0, "reused reused skipped");
}

#[test]
fn a_cost_budget_warns_once_of_calls_that_turn_out_to_have_no_price() {
    let world = World::new();
    world.play("claude", &["exit", "1"]);
    world.chain("cli = 'claude', prompt = 'Go.', tries = 2");
    let warnings = world.statuses("--max-cost 1").1["warnings"].to_string();
    assert_eq!(warnings.matches("had no price").count(), 1, "{warnings}");
}

#[test]
fn a_resumed_call_whose_totals_started_anew_counts_in_full() {
    let world = World::new();
    for (line, input, output) in [("ask claude x", 500, 50), ("ask --resume last claude x", 520, 10)] {
        let result = serde_json::json!({
            "type": "result", "result": "Hi.", "session_id": "s1",
            "usage": { "input_tokens": input, "output_tokens": output },
            "modelUsage": { "m": { "inputTokens": input, "outputTokens": output } },
        });
        world.play("claude", &["line", &result.to_string()]);
        world.run(line).exits(0);
        assert_has!(world.last()["usage"], { "input_tokens": input, "output_tokens": output });
    }
}

#[test]
fn totals_that_leave_out_a_subagent_are_a_lower_bound() {
    let world = World::new();
    let subagent = r#"{"type":"item.completed","item":{"id":"i","type":"collab_tool_call"}}"#;
    world.play("codex", &["line", subagent, "out", &crate::calls::agents::stream_saying("codex", "Done.")]);
    world.run("ask codex x").exits(0);
    assert_has!(world.json("usage --json")[0], { "uncounted_calls": 1 });
}

#[test]
fn a_tool_is_shown_by_its_subject_and_not_by_its_first_argument() {
    let world = World::new();
    let edit = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Edit","input":{"replace_all":false,"file_path":"a.rs"}}]}}"#;
    world.play("claude", &["line", edit, "out", &crate::calls::agents::stream_saying("claude", "Done.")]);
    world.run("ask --task-id t claude x").exits(0);
    world.run("task t --tree").stdout_has("Edit: a.rs");
}
