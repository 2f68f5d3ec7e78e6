//! The operators, the README and what else is shipped for people to read.

use crate::world::{Launch, World, example_program};

pub(crate) const OPERATORS: [&str; 9] =
    ["claude", "codex", "opencode", "mcode", "kilo", "crush", "goose", "qoder", "hermes"];

pub(crate) fn operator(name: &str) -> String {
    cli_gateway::Gateway::new().operators().into_iter().find(|operator| operator.name == name).unwrap().text
}

#[test]
fn each_operator_has_every_part_in_order() {
    for name in OPERATORS {
        let (text, own) = (operator(name), [format!("---\nname: {name}\ndescription: "), format!("## Calling {name}")]);
        let parts = [
            &own[0],
            "\ntools: ",
            "\ninjectAgentsMd: ",
            "## Method",
            "## Done when",
            "1. Goal",
            "2. Scope",
            "3. Completion criteria",
            &own[1],
            "--detach",
            "## If it is missing or fails",
            "## Red lines",
            "## What changed",
            "## How it was verified",
            "## What is still unverified",
            "## Field notes",
        ];
        let rest = parts
            .iter()
            .fold(&text[..], |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{name}: {part}")).1);
        assert_eq!(rest.trim(), "");
    }
}

#[test]
fn a_report_in_the_operators_form_passes() {
    let world = World::new();
    let receipt = world.run("run --task-id t tool line '80 tests pass'").receipt();
    for text in OPERATORS.map(operator) {
        let form = text.split_once("```markdown\n").unwrap().1.split("```").next().unwrap();
        let report = form.replace("<its receipt, the whole line>", &receipt);
        world.feed("verify --report - --task-id t", &report).exits(1).stdout_has("did not say this");
        let report = report.replace("<words from its output, exactly>", "80 tests pass");
        world.feed("verify --report - --task-id t", report).exits(0);
    }
}

#[test]
fn completions_come_from_the_definitions() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        world.run(&format!("completions {shell}")).exits(0).stdout_has("idle-timeout").omits("__record");
    }
}

#[test]
fn man_pages_come_from_the_definitions() {
    let world = World::new();
    world.run("man").exits(0).stdout_has(".TH cli-gateway 1");
    world.run("man --out pages").exits(0);
    assert!(world.read("pages/cli-gateway-verify.1").contains(r"\-\-report"));
}

#[test]
fn the_library_example_runs() {
    World::new()
        .prepare(example_program("library"))
        .ran()
        .exits(0)
        .prints("ok: \"HELLO\"\nok: \"GOODBYE\"\nshouter×2\nthe honest report passes: true; the altered one: false\n");
}
