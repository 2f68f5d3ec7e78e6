//! Chains: checking, bonds, templates and gates.

use serde_json::{Value, json};

use crate::world::{Ran, World, assert_fits, assert_has, text};

impl World {
    /// Writes `chain.toml`. Each line is a step's keys, and goes on in the next if it ends with a comma.
    /// Its `cli` is `tool` unless it says otherwise, or applies a patch.
    pub(crate) fn chain(&self, steps: &str) {
        let step = |keys: &str| {
            let table = format!("step = {{ {keys} }}").parse::<toml::Table>();
            let has = |key| table.as_ref().is_ok_and(|table| table["step"].get(key).is_some());
            let cli = if has("cli") || has("apply") { "" } else { "cli = 'tool', " };
            format!("{{ {cli}{} }},\n", keys.trim())
        };
        let steps: String = steps.trim().replace(",\n", ",").lines().map(step).collect();
        self.write("chain.toml", format!("vars.who = 'world'\nstep = [\n{steps}]\n"));
    }

    /// The line that runs it, from the home folder or from a project inside that.
    pub(crate) fn chain_line(&self, options: &str) -> String {
        format!("chain {}chain.toml {options}", if self.folder == self.home { "" } else { "../" })
    }

    pub(crate) fn run_chain(&self, options: &str) -> Ran {
        self.run(&self.chain_line(options))
    }

    /// How often a stand-in has done `touch ~/NAME`.
    pub(crate) fn marks(&self, name: &str) -> usize {
        self.read(name).len()
    }

    /// Runs it, and gives its steps' statuses with its result.
    #[track_caller]
    pub(crate) fn statuses(&self, options: &str) -> (String, Value) {
        let ran = self.run_chain(&format!("--json {options}"));
        let result = ran.json();
        ran.exits(if result["outcome"] == "waiting" { 75 } else { (result["success"] == false).into() });
        let statuses: Vec<&str> =
            result["steps"].as_array().unwrap().iter().map(|step| text(&step["status"])).collect();
        (statuses.join(" "), result)
    }
}

#[test]
fn a_step_reads_the_one_before_and_the_bond_is_recorded() {
    let world = World::new();
    world.chain("args = ['line', 'hello {{ vars.who }}']\nargs = ['upper']");
    world
        .run("chain chain.toml --var who=收到")
        .exits(0)
        .prints("HELLO 收到\n")
        .stderr_has("formula: tool×2")
        .stderr_has("seal=");
    let (_, result) = world.statuses("");
    assert_fits("chain-result", &result);
    assert!(text(&result["task"]).starts_with("chain-"));
    assert_eq!(result["steps"][1]["result"]["bonds"], json!([result["steps"][0]["result"]["id"]]));
    world.run(&format!("task {}", text(&result["task"]))).stdout_has("2 atoms");
    world.run("verify last").exits(0).stdout_has("its input is what");
}

#[test]
fn every_fault_is_found_with_its_line_before_any_step_runs() {
    let world = World::new();
    world.spec("absent", "");
    world.write("remote.json", r#"{"$ref":"https://schemas.invalid/x.json"}"#);
    for (step, words) in [
        ("arg = []", "did you mean `args`?"),
        ("command = 'sh'", "unknown key"),
        ("timeout = 0", "more than zero"),
        ("args = ['-n', 2]", "put it in quotes"),
        ("id = 'first'", "duplicate id"),
        ("id = 'a b'", "letters, digits"),
        ("from = ['frist']", "did you mean `first`?"),
        ("args = ['{{ steps.none.output }}']", "no step `none`"),
        ("args = ['{{ steps.first.outpt }}']", "did you mean `output`?"),
        ("args = ['{{ vars.what }}']", "unknown variable"),
        ("args = ['{{ 1 +']", "the template fails"),
        ("args = ['{{ \"a\" * 10000000000 }}']", "too much work"),
        ("id = 'me', after = ['me']", "cycle"),
        ("cli = 'rm'", "not a registered CLI"),
        ("cli = 'absent'", "command not found"),
        ("cli = 'git', args = ['push']", "allow_subcommands"),
        ("env = { PATH = '.' }", "swap the program"),
        ("prompt = 'hi'", "does not say how to prompt"),
        ("cwd = 'nowhere', from = []", "cannot run in"),
        ("expect = { matches = '(' }", "no regular expression"),
        ("expect = { schema = 'remote.json' }", "works offline"),
    ] {
        world.chain(&format!("id = 'first', args = ['touch', 'ran']\n{step}"));
        world.run("chain chain.toml").exits(125).stderr_has(words).stderr_has("chain.toml:4");
        world.run("registry check chain.toml").exits(1).stdout_has(words);
    }
    assert!(!world.path("ran").exists() && world.calls() == 0);
}

#[test]
fn a_misspelt_variable_is_refused_before_any_step_runs() {
    let world = World::new();
    world.chain("args = ['touch', 'ran', 'out', '{{ vars.who }}']\nargs = ['cat']");
    world.run("chain chain.toml --var woh=x").exits(125).stderr_has("did you mean `who`?");
    assert!(!world.path("ran").exists() && world.calls() == 0);
}

#[test]
fn a_dry_run_prints_the_steps_and_runs_none() {
    let world = World::new();
    world.chain("args = ['touch', 'ran', 'out', '{{ vars.who }}']\nargs = ['cat']");
    world
        .run("chain chain.toml --dry-run")
        .exits(0)
        .prints("step1: tool touch ran out world\nstep2: tool cat\n    from: step1\nat most 2 calls\n");
    assert!(!world.path("ran").exists() && world.calls() == 0);
}

#[test]
fn a_chain_of_too_many_steps_is_refused() {
    let world = World::new();
    world.chain(&"args = []\n".repeat(10_001));
    world.run("chain chain.toml").exits(125).stderr_has("may have 10000 steps");
}

#[test]
fn a_chain_file_that_is_too_large_is_refused() {
    let world = World::new();
    world.write("chain.toml", " ".repeat(5 << 20));
    world.run("chain chain.toml").exits(125).stderr_has("limit of 4 MiB");
}

#[test]
fn an_expression_works_up_to_its_limit_and_is_refused_past_it() {
    let world = World::new();
    let run_sum = |terms| {
        world.chain(&format!("args = ['out', '{{{{ 1{} }}}}']", "+1".repeat(terms)));
        world.run("chain chain.toml")
    };
    run_sum(490).exits(0).stderr_has("out 491");
    run_sum(200_000).exits(125).stderr_has("may have 1000 bytes");
}

#[test]
fn rendered_arguments_meet_the_policy_and_the_systems_limit() {
    let world = World::new();
    world.spec("tool", "policy.deny_args = ['--yolo']");
    world.write("flag", "--yolo");
    for (first, words) in [("'file', 'flag'", "is denied"), ("'fill', '2000000'", "with `from`")] {
        world.chain(&format!("args = [{first}]\nargs = ['rest', '{{{{ steps.step1.output }}}}']"));
        world.run("chain chain.toml").exits(1).stderr_has(words);
        assert_has!(world.last(), { "state": "denied" });
    }
}

#[test]
fn independent_steps_run_at_once_and_join_in_order() {
    let world = World::new();
    world.chain(
        "id = 'own', args = ['cat'], from = ['stdin']
         id = 'a', args = ['touch', 'a', 'wait-for', 'b', 'upper']
         id = 'b', args = ['touch', 'b', 'wait-for', 'a', 'size'], from = ['own']
         id = 'c', args = ['size'], after = ['b']
         args = ['cat'], from = ['b', 'c', 'a']",
    );
    world.feed("chain chain.toml --task-id t", "abc").exits(0).prints("30ABC");
    assert_eq!(world.out("task t --mermaid").matches("-->").count(), 5);
    world.run("task t --mermaid").stdout_has("-. after .->");
}

#[test]
fn a_step_that_does_not_ask_for_stdin_gets_none() {
    let world = World::new();
    world.chain("args = ['size']");
    world.feed("chain chain.toml", "abc").prints("0");
}

#[test]
fn one_job_runs_one_step_at_a_time() {
    let world = World::new();
    world.chain("args = ['pause', '200', 'touch', 'done']\nargs = ['fail-without', 'done'], from = []");
    assert_eq!(world.statuses("--jobs 1").0, "ok ok");
}

#[test]
fn an_output_stays_text_and_an_agents_answer_travels_without_its_json() {
    let (world, words) = (World::new(), "$(touch x) {{ 7*7 }}");
    world.agent_says("codex", words);
    world.agent_echoes("claude");
    world.chain(
        "id = 'fix-it', cli = 'codex', prompt = 'go'
         id = 'echo', cli = 'claude', prompt = 'Say:'
         args = ['cat', 'env', 'E', 'out', '{{ steps.fix-it.output }}'], env = { E = '|{{ steps.fix-it.output }}' }",
    );
    world
        .run("chain chain.toml")
        .exits(0)
        .prints(format!("Say:\n\n{words}|{words}\n{words}"))
        .stderr_has("20 in (8 cached), 4 out, at least $0.2500 (1 of 3 calls had no price)");
    world.out("logs").lines().for_each(|log| drop(world.run(&format!("verify '{log}'")).exits(0)));
}

#[test]
fn gates_decide_and_a_failure_skips_only_what_depends_on_it() {
    let world = World::new();
    world.write("verdict.json", r#"{"required":["ok"]}"#);
    world.write("fenced", "Here:\n```json\n{\"ok\": 1}\n```\n");
    for (step, status) in [
        ("args = ['exit', '3']", "failed"),
        ("args = ['exit', '3'], expect = { exit = 3 }", "ok"),
        ("args = [], expect = { exit = [1, 2] }", "failed"),
        ("args = ['out', '80 pass'], expect = { contains = 'pass', matches = '^[0-9]+ ' }", "ok"),
        ("args = ['out', '80 pass'], expect = { contains = 'fail' }", "failed"),
        ("args = ['out', '80 pass'], expect = { matches = '^pass' }", "failed"),
        ("args = ['file', 'fenced'], expect = { schema = 'verdict.json' }", "ok"),
        ("args = ['out', '{}'], expect = { schema = 'verdict.json' }", "failed"),
        ("args = ['hang'], timeout = 0.1", "failed"),
    ] {
        world.chain(&format!("{step}\nargs = []\nargs = [], from = []"));
        assert_eq!(world.statuses("").0, if status == "ok" { "ok ok ok" } else { "failed skipped ok" }, "{step}");
    }
}

#[test]
fn a_schema_gate_fails_on_a_broken_last_block_behind_a_good_example() {
    let world = World::new();
    world.write("s.json", r#"{"required": ["ok"]}"#);
    world.write("answer", "Like:\n```json\n{\"ok\": true}\n```\nMine:\n```json\n{\"ok\": false,}\n```\n");
    world.chain("args = ['file', 'answer'], expect.schema = 's.json'");
    world.run("chain chain.toml").exits(1).stderr_has("last code block is not JSON");
}

#[test]
fn the_end_of_a_pattern_matches_before_the_final_line_break_only() {
    let world = World::new();
    let step = |output| format!("args = ['out', \"{output}\"], from = [], expect.matches = '^OK$'\n");
    world.chain(&["OK", r"OK\n", r"OK\r\n", r"OK\nbut\n", r"NO\nOK\n"].map(step).concat());
    assert_eq!(world.statuses("").0, "ok ok ok failed failed");
}

#[test]
fn a_template_or_gate_that_cannot_work_is_refused_before_any_step_runs() {
    let world = World::new();
    for (keys, words) in [
        ("args = ['{{ steps.a.output | trimm }}']", "no filter `trimm`"),
        ("args = ['{{ steps.a.output.strip() }}']", "no methods"),
        ("expect.matches = ['a', '(']", "no regular expression"),
        ("expect.exit = []", "could never pass"),
    ] {
        world.chain(&format!("id = 'a', args = ['touch', 'ran']\n{keys}"));
        world.run("chain chain.toml").exits(125).stderr_has(words).stderr_has("chain.toml:4");
        assert!(!world.path("ran").exists());
    }
}

#[test]
fn a_step_runs_again_once_its_spec_gives_other_variables_or_another_folder() {
    let world = World::new();
    world.chain("args = ['env', 'A']");
    assert_eq!(world.statuses("").0, "ok");
    for spec in ["env.A = 1", "env.A = 2", "env.A = 2\ncwd = '.'"] {
        world.spec("tool", spec);
        assert_eq!([world.statuses("--resume").0, world.statuses("--resume").0], ["ok", "reused"], "{spec}");
    }
}
