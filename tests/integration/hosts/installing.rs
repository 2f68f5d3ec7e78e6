//! `agents install`: the operators and the foreman's skill, in each host's form.

use std::fs;

use crate::docs::manual::{OPERATORS, operator};
use crate::world::{Launch, World};

const SKILL: &str = "skills/cli-gateway-foreman/SKILL.md";

#[test]
fn operators_and_the_skill_are_installed_in_each_hosts_form() {
    let world = World::new();
    assert_eq!(world.out("agents list").lines().count(), 10);
    for host in ["zcode", "claude", "opencode", "opencode --project"] {
        assert_eq!(world.out(&format!("agents install --for {host}")).matches("installed").count(), 10);
        assert_eq!(world.out(&format!("agents install --for {host}")).matches("unchanged").count(), 10);
    }
    assert!(world.read(".zcode/agents/goose.md").starts_with(&operator("goose")));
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
    assert!(world.read(".zcode/agents/goose.md").starts_with(&operator("goose")));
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
fn an_unedited_file_of_an_earlier_version_is_replaced_without_force() {
    let stamp = format!("\n<!-- installed by cli-gateway: {:.16} -->\n", crate::store::stored::hex(b"older\n"));
    for (text, is_kept) in [(format!("\u{feff}older\r\n{stamp}"), false), (format!("older\nOur notes.\n{stamp}"), true)]
    {
        let world = World::new();
        world.write(".claude/agents/codex.md", &text);
        world.run("agents install --for claude").exits(0);
        assert_eq!(world.read(".claude/agents/codex.md") == text, is_kept);
    }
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
