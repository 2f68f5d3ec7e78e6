//! `agents install`: the operators and the foreman's skill, in each host's form.

use std::fs;

use crate::docs::manual::{OPERATORS, operator};
use crate::world::{Launch, World, source};

const SKILL: &str = "skills/cli-gateway-foreman/SKILL.md";

/// What the first release installed as Claude Code's `claude`.
fn released_claude() -> String {
    fs::read_to_string(source("tests/fixtures/earlier-operators/claude.md")).unwrap()
}

#[test]
fn operators_and_the_skill_are_installed_in_each_hosts_form() {
    let world = World::new();
    assert_eq!(world.out("agents list").lines().count(), 10);
    for host in ["zcode", "claude", "opencode", "opencode --project"] {
        assert_eq!(world.out(&format!("agents install --for {host}")).matches("installed").count(), 10);
        assert_eq!(world.out(&format!("agents install --for {host}")).matches("unchanged").count(), 10);
    }
    assert_eq!(world.read(".zcode/agents/goose.md"), operator("goose"));
    assert!(world.read(".claude/agents/goose.md").starts_with("---\nname: goose\ndescription: "));
    for text in [".config/opencode", ".opencode"].map(|folder| world.read(&format!("{folder}/agents/goose.md"))) {
        assert!(text.contains("\nmode: subagent\n---\n") && !text.contains("\ntools:"));
    }
    for folder in [".zcode", ".claude", ".config/opencode", ".opencode"] {
        assert!(world.read(&format!("{folder}/{SKILL}")).starts_with("---\nname: cli-gateway-foreman\n"), "{folder}");
    }
    assert!(!world.path(".claude/settings.json").exists());
}

#[test]
fn an_edited_operator_is_replaced_only_by_force() {
    let world = World::new();
    world.run("agents install --for zcode").exits(0);
    world.write(".zcode/agents/goose.md", "my notes");
    world.run("agents install --for zcode").stdout_has("--force");
    assert_eq!(world.read(".zcode/agents/goose.md"), "my notes");
    world.run("agents install --for zcode --force").exits(0);
    assert_eq!(world.read(".zcode/agents/goose.md"), operator("goose"));
}

#[test]
fn claudes_own_folder_is_honoured() {
    let world = World::new();
    world.command("agents install --for claude --hooks").env("CLAUDE_CONFIG_DIR", world.path("配 置")).ran().exits(0);
    for file in ["agents/codex.md", SKILL, "settings.json"] {
        assert!(world.path(&format!("配 置/{file}")).exists(), "{file}");
    }
    assert!(!world.path(".claude").exists());
    world.command("agents install --for claude").env("CLAUDE_CONFIG_DIR", "").ran().exits(0);
    assert!(world.path(".claude/agents/codex.md").exists());
}

#[test]
fn only_the_named_operators_are_installed() {
    let world = World::new();
    world.run("agents install --for claude --only codex cladue").exits(2).stderr_has("no operator `cladue`");
    assert!(!world.path(".claude").exists());
    world.run("agents install --for claude --only codex claude").exits(0);
    let mut names: Vec<_> =
        fs::read_dir(world.path(".claude/agents")).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["claude-operator.md", "codex.md"]);
    assert!(world.read(".claude/agents/claude-operator.md").starts_with("---\nname: claude-operator\n"));
}

#[test]
fn the_released_file_that_replaced_claudes_own_agent_is_removed() {
    for text in [released_claude(), format!("\u{feff}{}", released_claude().replace('\n', "\r\n"))] {
        let world = World::new();
        let file = world.write(".claude/agents/claude.md", text);
        world.run("agents install --for claude").exits(0).stdout_has("removed ");
        assert!(!file.exists());
    }
}

#[test]
fn edits_to_that_file_are_never_lost() {
    let (world, edited) = (World::new(), released_claude() + "\nOur notes.\n");
    let file = world.write(".claude/agents/claude.md", &edited);
    world.run("agents install --for claude").exits(0).stdout_has("replaces the host's own agent");
    assert_eq!(world.read(".claude/agents/claude.md"), edited);
    world.run("agents install --for claude --force").exits(0).stdout_has("claude.md.old");
    assert_eq!((world.read(".claude/agents/claude.md.old"), file.exists()), (edited, false));

    world.write(".claude/agents/claude.md", "The user's own.");
    world.run("agents install --for claude --force").exits(0).omits("claude.md");
    assert_eq!(world.read(".claude/agents/claude.md"), "The user's own.");
}

#[test]
fn an_unedited_file_of_an_earlier_version_is_replaced_without_force() {
    let world = World::new();
    let for_opencode = released_claude().replace("name: claude\n", "");
    world.write(
        ".config/opencode/agents/claude.md",
        for_opencode.replace("tools: Bash, Read, Write, Grep, Glob\n", "mode: subagent\n"),
    );
    world.run("agents install --for opencode").exits(0).omits("kept");
    assert!(world.read(".config/opencode/agents/claude.md").contains("--access edit claude"));
}

#[test]
fn each_operators_own_command_is_one_that_its_spec_allows() {
    let world = World::new();
    for name in OPERATORS {
        world.play(if name == "qoder" { "qodercli" } else { name }, &["touch", name]);
        let text = operator(name);
        let ask = text.lines().find_map(|line| line.strip_prefix("cli-gateway ")?.strip_suffix(" <<'PROMPT'")).unwrap();
        let ran = world.feed(ask, "Look.");
        assert!(world.path(name).exists(), "{name} was not started: {}", ran.stderr());
        assert!(text.contains("`timeout` to 600000") && text.contains("cli-gateway accept TASK --report -"), "{name}");
    }
}
