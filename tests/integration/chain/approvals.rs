//! Chains: steps that wait for a person's yes.

use crate::world::{World, assert_fits, assert_has};

const STEPS: &str = "id = 'build', args = ['touch', 'built', 'out', 'v1']
                     id = 'ship', approve = true, args = ['touch', 'shipped', 'out', '{{ vars.who }}']
                     args = ['cat']
                     args = [], from = []";
const PATCH: &str = "id = 'a', worktree = true, args = ['write', 'fix', '{{ vars.who }}']
                     id = 'land', approve = true, apply = 'steps.a'";

fn world_that_waits() -> World {
    let world = World::new();
    world.chain(STEPS);
    world.run_chain("").exits(75).stderr_has("--resume --approve ship");
    world
}

#[test]
fn with_no_terminal_a_step_waits_and_the_rest_finish() {
    let world = world_that_waits();
    let (statuses, result) = world.statuses("--resume");
    assert_eq!((statuses.as_str(), world.marks("shipped")), ("reused waiting skipped reused", 0));
    assert_has!(result, { "outcome": "waiting", "success": false });
    assert_fits("chain-result", &result);
}

#[test]
fn a_yes_on_a_pipe_is_no_approval() {
    let world = world_that_waits();
    world.feed("chain chain.toml --resume", "y\n").exits(75);
}

#[test]
fn an_approval_lets_the_run_go_on_and_is_sealed() {
    let world = world_that_waits();
    assert_eq!(world.statuses("--resume --approve ship").0, "reused ok ok reused");
    assert_eq!(world.statuses("--resume").0, "reused reused reused reused");
    assert_eq!((world.marks("built"), world.marks("shipped")), (1, 1));
    let names = std::fs::read_dir(world.logs()).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().contains("-approval-")).count(), 1);
    world.run("verify --all").exits(0);
}

#[test]
fn the_command_that_goes_on_keeps_the_runs_options() {
    let world = World::new();
    world.chain(STEPS);
    let stderr = world.run_chain("--var 'who=你 我' --dir elsewhere").exits(75).stderr();
    let line = stderr.lines().find(|line| line.contains("--approve ship")).unwrap();
    let command = &line[line.find("chain chain.toml").unwrap_or_else(|| panic!("{line}"))..];
    world.run(command.trim_end_matches('`')).exits(0);
    assert_eq!((world.marks("built"), world.marks("shipped")), (1, 1));
}

#[test]
fn an_approval_lapses_when_the_command_changes() {
    let world = world_that_waits();
    world.run_chain("--resume --approve ship --var who=everyone").exits(75);
    assert_eq!(world.marks("shipped"), 0);
    world.run_chain("--resume --approve ship --var who=everyone").exits(0);
}

#[test]
fn an_approval_lapses_when_the_input_changes() {
    let world = world_that_waits();
    world.chain(&STEPS.replace("v1", "v2"));
    assert_eq!(world.statuses("--resume --approve ship").0, "ok waiting skipped reused");
}

#[test]
fn an_approval_lapses_when_the_patch_changes() {
    let Some(world) = World::with_repo() else { return };
    world.chain(PATCH);
    world.run_chain("").exits(75);
    world.run_chain("--resume --approve land --var who=other").exits(75);
    world.git("status --porcelain").prints("");
}

#[test]
fn an_approval_in_advance_serves_one_run_only() {
    let world = World::new();
    world.chain(STEPS);
    world.run_chain("--approve ship").exits(0);
    world.run_chain("").exits(75);
    assert_eq!(world.marks("shipped"), 1);
}

#[test]
fn allowing_a_failure_does_not_get_round_an_approval() {
    let world = World::new();
    world.chain("approve = true, allow_failure = true, args = []\nargs = []");
    assert_eq!(world.statuses("").0, "waiting skipped");
}

#[test]
fn approving_a_step_that_does_not_ask_is_refused() {
    let world = World::new();
    world.chain(STEPS);
    for step in ["shp", "build"] {
        world.run_chain(&format!("--approve {step}")).exits(2).stderr_has(step);
    }
    assert_eq!(world.calls(), 0);
}

#[test]
#[cfg(unix)]
fn a_terminal_shows_the_patch_and_only_a_yes_applies_it() {
    for (keys, status, fix) in [("y\n", 0, "world"), ("n\n", 1, ""), ("\n", 1, ""), ("\x03", 130, "")] {
        let world = World::with_repo().unwrap();
        world.chain(PATCH);
        let terminal = crate::calls::terminal::Terminal::running(&world, "cli-gateway chain ../chain.toml");
        terminal.screen.shows("[y/N]");
        terminal.screen.shows("+world");
        terminal.back_to_shell(keys);
        terminal.last_status_is(status);
        assert_eq!(world.read("project/fix"), fix);
    }
}
