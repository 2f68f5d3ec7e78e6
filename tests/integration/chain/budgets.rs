//! Chains: limits on cost, tokens and time.

use crate::calls::agents::stream_saying;
use crate::world::{World, assert_has};

fn set_budget(world: &World, budget: &str) {
    world.write("chain.toml", format!("budget = {{ {budget} }}\n{}", world.read("chain.toml")));
}

/// Each call of claude costs $0.25 and 12 tokens.
fn world_with(steps: &str, budget: &str) -> World {
    let world = World::new();
    world.play("claude", &["touch", "paid", "out", &stream_saying("claude", "Done.")]);
    world.chain(steps);
    set_budget(&world, budget);
    world
}

fn four_steps() -> String {
    "cli = 'claude', prompt = 'Go.'\n".repeat(4)
}

#[test]
fn no_call_starts_once_the_budget_is_spent() {
    for budget in ["cost_usd = 0.5", "tokens = 20"] {
        let world = world_with(&four_steps(), budget);
        let (statuses, result) = world.statuses("");
        assert_eq!(statuses, "ok ok skipped skipped", "{budget}");
        assert_has!(result, { "outcome": "over_budget", "success": false });
    }
}

#[test]
fn a_budget_spans_resumes_until_it_is_raised() {
    let world = world_with(&four_steps(), "cost_usd = 0.5");
    world.statuses("");
    assert_eq!(world.statuses("--resume").0, "reused reused skipped skipped");
    assert_eq!(world.statuses("--resume --max-cost 0.75").0, "reused reused ok skipped");
    assert_eq!(world.marks("paid"), 3);
}

#[test]
fn failed_calls_of_earlier_runs_count() {
    let world = world_with("cli = 'claude', prompt = 'Go.', expect.contains = 'never'", "cost_usd = 0.5");
    (0..4).for_each(|_| drop(world.run_chain("--resume").exits(1)));
    assert_eq!(world.marks("paid"), 2);
}

#[test]
fn a_budget_stops_items_and_the_step_does_not_pass_even_if_it_may_fail() {
    let step = "cli = 'claude', prompt = 'Go.', for_each = ['a', 'b', 'c'], allow_failure = true";
    let world = world_with(step, "cost_usd = 0.5");
    assert_has!(world.statuses("--jobs 1").1, { "outcome": "over_budget", "success": false });
    assert_eq!(world.marks("paid"), 2);
}

#[test]
fn a_step_whose_check_the_budget_stopped_does_not_pass() {
    let step = "cli = 'claude', prompt = 'Go.', expect.check = { cli = 'tool', args = ['exit', '1'] }";
    world_with(step, "cost_usd = 0.1").run_chain("").exits(1);
}

#[test]
fn a_chain_that_ends_as_its_budget_does_passes() {
    assert_eq!(world_with(&four_steps(), "cost_usd = 1").statuses("").1["outcome"], "ok");
}

#[test]
fn time_cancels_the_running_call_and_stays_spent() {
    let world = world_with("args = ['hang']\nargs = ['touch', 'paid'], from = []", "time = 0.3");
    for options in ["--jobs 1", "--jobs 1 --resume"] {
        assert_has!(world.statuses(options).1, { "outcome": "over_budget" });
    }
    assert_eq!(world.marks("paid"), 0);
}

#[test]
fn a_cost_budget_warns_of_a_cli_that_reports_no_cost() {
    let world = world_with("cli = 'codex', prompt = 'Go.'", "cost_usd = 1");
    world.agent_says("codex", "Done.");
    assert!(world.statuses("").1["warnings"].to_string().contains("codex"));
}

#[test]
fn a_dry_run_counts_the_most_calls() {
    let world = World::new();
    world.chain("args = []\nfor_each = ['a', 'b'], tries = 3, expect.check = { cli = 'tool' }");
    world.run_chain("--dry-run").exits(0).stdout_has("at most 13 calls");
}

#[test]
fn a_cost_budget_that_cannot_be_kept_stops_the_run_unless_tokens_are_limited() {
    for (budget, expected) in [("cost_usd = 9", "skipped skipped"), ("cost_usd = 9, tokens = 999999", "ok ok")] {
        let world = world_with(&"cli = 'codex', prompt = 'Go.'\n".repeat(2), budget);
        world.play("codex", &["out", &stream_saying("codex", "Done.")]);
        assert_eq!(world.statuses("").0, expected);
    }
}

#[test]
fn a_call_that_turned_out_to_have_no_price_stops_every_resume_too() {
    let world = world_with(&"cli = 'codex', prompt = 'Go.'\n".repeat(2), "cost_usd = 9");
    world.play("codex", &["out", &stream_saying("codex", "Done.")]);
    world.spec("config", "[prices.another]\ninput = 1\noutput = 1");
    assert_eq!(world.statuses("").0, "ok skipped");
    assert_eq!(world.statuses("--resume").0, "reused skipped");
}
