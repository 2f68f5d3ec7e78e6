//! Chains: prompts from files, and what a template knows of a step.

use crate::world::World;

#[test]
fn a_prompt_file_is_a_template_beside_the_chain_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}你好 {{ vars.who }}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["你好 {{ vars.who }}".into(), "\u{feff}你好 {{ vars.who }}".into(), utf16] {
        let Some(world) = World::with_repo() else { return };
        world.agent_echoes("claude");
        world.write("提示 1.md", saved);
        world.chain("cli = 'claude', prompt_file = '提示 1.md'");
        world.run_chain("").exits(0).prints("你好 world\n");
    }
}

#[test]
fn a_step_runs_again_once_its_prompt_file_is_edited() {
    let world = World::new();
    world.agent_echoes("claude");
    world.chain("cli = 'claude', prompt_file = 'prompt.md'");
    for prompt in ["one", "two"] {
        world.write("prompt.md", prompt);
        world.run_chain("--resume").exits(0).prints(format!("{prompt}\n"));
    }
}

#[test]
fn json_is_the_document_that_a_schema_gate_would_judge() {
    let world = World::new();
    world.write("answer", "Like:\n```json\n{\"best\": 0}\n```\nMine:\n```json\n{\"best\": 2}\n```\n");
    world.chain("id = 'a', args = ['file', 'answer']\nargs = ['out', '{{ steps.a.json.best + 1 }}']");
    world.run_chain("").exits(0).prints("3");
}

#[test]
fn files_and_diff_are_what_the_step_changed() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/README.md", "not the step's");
    world.chain(
        "id = 'a', args = ['write', 'src/新.txt', 'new', 'remove', 'tests/lib.txt']
         args = ['line', '{{ steps.a.files | join(\",\") }}', 'out', '{{ steps.a.diff }}']",
    );
    let output = world.run_chain("").exits(0).text();
    assert!(output.starts_with("src/新.txt,tests/lib.txt\ndiff --git") && output.contains("+new"), "{output}");
    assert!(!output.contains("README"));
}

#[test]
fn changes_that_were_not_recorded_do_not_pass_for_none() {
    let world = World::new();
    world.chain("id = 'a', args = ['touch', 'edited']\nfor_each = 'steps.a.files', args = ['exit', '1']");
    assert_eq!(world.statuses("").0, "ok failed");
}

#[test]
fn a_silent_step_is_stopped_by_its_idle_timeout() {
    let world = World::new();
    world.chain("args = ['hang'], idle_timeout = 0.1");
    assert_eq!(world.statuses("").1["steps"][0]["result"]["timed_out"], true);
}
