//! Chains: a key that is used wrongly is refused before anything is paid for.

use crate::world::World;

const EARLIER: &str = "id = 'first', args = ['touch', '~/ran']
                       id = 'talk', cli = 'claude', prompt = 'Hi.'
                       id = 'many', for_each = ['a', 'b'], worktree = true";

/// The keys of a step, and a word that the refusal must have.
const MISUSES: &[(&str, &str)] = &[
    ("tries = 0", "tries"),
    ("tries = 101", "tries"),
    ("tries = 'three'", "three"),
    ("when = ''", "when"),
    ("when = '{{ steps.first.ok }}'", "braces"),
    ("when = 'steps.first.ok =='", "when"),
    ("when = 'steps.frist.ok'", "did you mean `first`?"),
    ("when = 'steps.first.okay'", "okay"),
    ("when = 'vars.nobody'", "nobody"),
    ("when = 'first.ok'", "first"),
    ("id = 'me', when = 'steps.me.ok'", "cycle"),
    ("args = ['{{ item }}']", "item"),
    ("for_each = '{{ steps.first.lines }}'", "braces"),
    ("for_each = 'steps.none.lines'", "no step `none`"),
    ("for_each = 'item'", "item"),
    ("for_each = 3", "list"),
    ("for_each = 'steps.first.lines', cli = '{{ item }}'", "cli"),
    ("for_each = ['tool', 'rm'], cli = '{{ item }}'", "not a registered CLI"),
    ("for_each = ['status', 'push'], cli = 'git', args = ['{{ item }}']", "allow_subcommands"),
    ("pick = 'first'", "for_each"),
    ("for_each = ['a'], pick = 'smallest'", "worktree"),
    ("for_each = ['a'], pick = 'best'", "best"),
    ("fallback = ['rm']", "not a registered CLI"),
    ("fallback = [{ cli = 'git', args = ['push'] }]", "allow_subcommands"),
    ("fallback = [{ cli = 'tool', arg = [] }]", "arg"),
    ("cli = 'claude', prompt = 'Hi.', fallback = ['tool']", "does not say how to prompt"),
    ("cli = 'absent', fallback = ['absent']", "not found"),
    ("expect.check = { cli = 'rm' }", "not a registered CLI"),
    ("expect.check = { cli = 'absent' }", "not found"),
    ("expect.check = { args = [] }", "cli"),
    ("expect.check = { cli = 'git', args = ['push'] }", "allow_subcommands"),
    ("expect.check = { cli = 'tool', args = ['{{ vars.nobody }}'] }", "nobody"),
    ("expect.check = { cli = 'tool', expect.matches = '(' }", "no regular expression"),
    ("expect.check = { cli = 'tool', expect.schema = 'none.json' }", "none.json"),
    ("expect.check = { cli = 'tool', expect.scope = ['src'] }", "scope"),
    ("expect.check = { cli = 'tool', expect.check = { cli = 'tool' } }", "check"),
    ("expect.scope = ['src/[z-a]']", "src/[z-a]"),
    ("expect.protect = ['tests/[z-a]']", "tests/[z-a]"),
    ("apply = 'steps.first'", "worktree"),
    ("apply = 'steps.none'", "no step `none`"),
    ("apply = 'steps.many.items[0]', cli = 'tool'", "cli"),
    ("apply = 'steps.many.items[0]', tries = 2", "tries"),
    ("apply = 'steps.many.items[0]', expect.contains = 'x'", "expect"),
    ("cli = 'claude', prompt = 'Hi.', resume = 'tlak'", "did you mean `talk`?"),
    ("cli = 'claude', prompt = 'Hi.', resume = 'first'", "resume"),
    ("cli = 'codex', prompt = 'Hi.', resume = 'talk'", "resume"),
    ("cli = 'claude', resume = 'talk'", "prompt"),
    ("cli = 'claude', prompt_file = 'none.md'", "none.md"),
    ("cli = 'claude', prompt_file = 'broken.md'", "nobody"),
    ("cli = 'claude', prompt = 'Hi.', prompt_file = 'fine.md'", "prompt_file"),
    ("cli = 'claude', prompt = 'Hi.', access = 'write'", "write"),
    ("access = 'read'", "access"),
    ("model = 'large'", "model"),
    ("idle_timeout = 0", "more than zero"),
    ("bond = 'pipe'", "pipe"),
];

const NOT_IN_A_PIPE: [&str; 8] = [
    "when = 'true'",
    "for_each = ['a']",
    "tries = 2",
    "fallback = ['tool']",
    "worktree = true",
    "approve = true",
    "expect.check = { cli = 'tool' }",
    "expect.scope = ['src']",
];

/// What is wrong with the way in which the chain is refused, if anything.
fn fault_of_refusal(world: &World, place: &str, word: &str) -> Option<String> {
    let ran = world.run_chain("");
    let is_right = ran.0.status.code() == Some(125) && ran.stderr().contains(place) && ran.stderr().contains(word);
    let has_run = std::fs::remove_file(world.path("ran")).is_ok();
    (!is_right || has_run).then(|| format!("wanted `{word}` at {place}, got {}: {}", ran.0.status, ran.receipt()))
}

#[test]
fn every_misuse_is_refused_with_its_line_before_the_first_step() {
    let Some(world) = World::with_repo() else { return };
    world.spec("absent", "");
    ["claude", "codex"].iter().for_each(|cli| world.agent_echoes(cli));
    world.write("fine.md", "Hi.");
    world.write("broken.md", "{{ vars.nobody }}");
    let mut faults = Vec::new();
    for (step, word) in MISUSES {
        world.chain(&format!("{EARLIER}\n{step}"));
        // A pipe is refused at the stage that cannot be part of it.
        let place = if step.contains("pipe") { "chain.toml:" } else { "chain.toml:6" };
        faults.extend(fault_of_refusal(&world, place, word).map(|fault| format!("{step}: {fault}")));
    }
    for key in NOT_IN_A_PIPE {
        world.chain(&format!("args = ['touch', '~/ran']\nbond = 'pipe', {key}"));
        faults.extend(fault_of_refusal(&world, "chain.toml:4", "pipe").map(|fault| format!("{key}: {fault}")));
    }
    for budget in ["cost_usd = -1", "cost_usd = nan", "cost = 1", "tokens = 0", "time = 'soon'"] {
        world.write("chain.toml", format!("[[step]]\ncli = 'tool'\nargs = ['touch', '~/ran']\n[budget]\n{budget}"));
        faults.extend(fault_of_refusal(&world, "chain.toml:", "").map(|fault| format!("{budget}: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_worktree_outside_a_repository_is_refused_before_the_first_step() {
    let world = World::new();
    world.chain("args = ['touch', '~/ran']\nworktree = true");
    assert_eq!(fault_of_refusal(&world, "chain.toml:4", "worktree"), None);
}
