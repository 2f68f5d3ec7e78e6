//! Chains: steps that run only `when` something holds.

use crate::world::World;

#[test]
fn a_step_that_is_not_needed_gives_nothing_and_its_dependents_run() {
    let world = World::new();
    world.chain(
        "id = 'a', args = ['out', 'first']
         id = 'b', when = 'steps.a.exit_code != 0', args = ['touch', 'paid', 'out', 'second']
         args = ['size', 'out', '|{{ steps.b.output }}|{{ steps.b.ok }}|{{ steps.b.exit_code is none }}']",
    );
    assert_eq!(world.run_chain("").exits(0).text().to_lowercase(), "0||true|true");
    assert_eq!((world.statuses("").0.as_str(), world.marks("paid")), ("ok not_needed ok", 0));
}

#[test]
fn a_condition_sees_a_failure_that_was_allowed() {
    let world = World::new();
    world.chain("id = 'a', args = ['exit', '1'], allow_failure = true\nwhen = 'not steps.a.ok', args = [], from = []");
    assert_eq!(world.statuses("").0, "failed ok");
}

#[test]
fn a_condition_does_not_turn_a_failure_into_not_needed() {
    let world = World::new();
    world.chain("id = 'a', args = ['exit', '1']\nwhen = 'steps.a.ok', args = [], from = []");
    assert_eq!(world.statuses("").0, "failed skipped");
}

#[test]
fn a_condition_that_cannot_be_worked_out_fails_its_step() {
    let world = World::new();
    for (output, condition) in
        [("{\"risky\": true}", "steps.a.json.risk"), ("prose", "steps.a.json.risky"), ("prose", "steps.a.json")]
    {
        world.chain(&format!("id = 'a', args = ['out', '{output}']\nwhen = '{condition}', args = []"));
        assert_eq!(world.statuses("").0, "ok failed", "{condition} of {output}");
    }
}

#[test]
fn a_resume_asks_the_condition_again() {
    let world = World::new();
    world.chain("when = 'vars.who == \"you\"', args = ['out', 'hi']\nargs = ['cat']");
    assert_eq!(world.statuses("").0, "not_needed ok");
    assert_eq!(world.statuses("--resume").0, "not_needed reused");
    world.run_chain("--resume --var who=you").exits(0).prints("hi");
}
