//! Tables fit a terminal, and stay whole in a pipe.

use crate::world::World;

const CHAIN: &str = r#"
    [[step]]
    id = "each"
    for_each = ["一", "二"]
    cli = "tool"
    args = ["out", "{{ item }}"]

    [[step]]
    id = "fix"
    after = ["each"]
    tries = 2
    cli = "tool"
    args = ["by-turn", "turns", "exit", "1", "or", "call", "cli-gateway", "run", "tool", "out", "inner", ";"]
"#;

fn world_with_a_task() -> World {
    let world = World::new();
    world.write("c.toml", CHAIN);
    world.run("chain c.toml --task-id 修复登录页面上密码带空格的问题").exits(0);
    world.agent_says("claude", "好");
    world.run(&format!("ask --task-id 修复登录页面上密码带空格的问题 claude '{}\x1b[2J\x07'", "请修复".repeat(40)));
    world
}

fn titles(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pipe_keeps_its_columns_in_their_places_and_gets_names_and_nesting() {
    let world = world_with_a_task();
    let logs = world.out("logs --long");
    assert_eq!(titles(logs.lines().next().unwrap()), "ID STATE EXIT VERDICT TIME TASK COMMAND REMARKS");
    let task = world.out("task 修复登录页面上密码带空格的问题");
    let rows: Vec<&str> = task.lines().skip(2).take(7).collect();
    assert_eq!(titles(rows[0]), "# ATOM VERDICT EXIT TIME USAGE BONDS QUESTION NAME");
    let mut names: Vec<&str> = rows[1..].iter().map(|row| row.rsplit("  ").next().unwrap()).collect();
    names[..2].sort_unstable();
    assert_eq!(names, ["each[0] (tool)", "each[1] (tool)", "fix try 1 (tool)", "fix try 2 (tool)", "└ tool", "claude"]);
}

#[test]
fn a_call_that_is_not_below_its_parent_names_it() {
    let world = World::new();
    let outer = world.start("run --task-id t tool touch ready wait-for go call cli-gateway run tool ;");
    world.wait_for("ready");
    world.run("run --task-id t tool").exits(0);
    world.write("go", "");
    outer.finish().exits(0);
    world.run("task t").stdout_has("└ in #1: tool");
}

#[cfg(unix)]
#[test]
fn every_table_fits_80_columns_and_its_ids_can_be_used() {
    use unicode_width::UnicodeWidthStr;

    let world = world_with_a_task();
    let id = world.last()["id"].as_str().unwrap().to_owned();
    let tag = id.rsplit('-').next().unwrap();
    let task = "task 修复登录页面上密码带空格的问题";
    let usage = "usage --by cli,model,task,day";
    for view in ["logs", "logs --long", task, "task", usage, "doctor --no-probe", "registry list", "agents list"] {
        let terminal = crate::calls::terminal::Terminal::running(&world, &format!("COLUMNS=80 cli-gateway {view}"));
        crate::world::until(|| terminal.screen.text().matches("ready> ").count() == 2);
        let screen = terminal.screen.text();
        assert!(screen.lines().count() > 3 && !screen.contains(['\x1b', '\x07']), "{screen}");
        assert!(screen.lines().all(|line| line.width() <= 80), "{screen}");
        assert!(screen.contains(tag) || !(view == task || view.starts_with("logs")), "{screen}");
    }
    assert_eq!(world.json(&format!("replay {tag} --json"))["id"], id);
}
