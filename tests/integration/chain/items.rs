//! Chains: one step over a list, and picking among its items.

use crate::world::{World, assert_fits};

#[test]
fn items_run_at_once_and_join_in_the_lists_order() {
    let world = World::new();
    world.chain(
        "for_each = ['slow', 'quick'], args = ['touch', '{{ item }}', 'wait-for', 'quick',
            'pause', '{{ 200 if item == \"slow\" else 0 }}', 'line', '{{ item }}']
         args = ['upper']",
    );
    world.run_chain("").exits(0).prints("SLOW\nQUICK\n");
    let (_, result) = world.statuses("");
    assert_fits("chain-result", &result);
    assert_eq!(result["steps"][0]["calls"].as_array().unwrap().len(), 2);
    world.run("verify last").exits(0).stdout_has("its input is what");
}

#[test]
fn one_job_runs_one_item_at_a_time() {
    let world = World::new();
    world
        .chain("for_each = ['a', 'b', 'c'], args = ['touch', 'busy', 'pause', '50', 'file', 'busy', 'remove', 'busy']");
    world.run_chain("--jobs 1").exits(0).prints("xxx");
}

#[test]
fn the_lines_of_an_output_are_items_and_stay_text() {
    let world = World::new();
    world.write("list", "\u{feff}a b\r\n\r\n{{ 7*7 }}\n文件\n");
    world.chain("id = 'list', args = ['file', 'list']\nfor_each = 'steps.list.lines', args = ['out', '<{{ item }}>']");
    world.run_chain("").exits(0).prints("<a b><{{ 7*7 }}><文件>");
}

#[test]
fn an_empty_list_passes() {
    let world = World::new();
    world.chain("id = 'list', args = []\nfor_each = 'steps.list.lines', args = ['exit', '1']\nargs = ['size']");
    world.run_chain("").exits(0).prints("0");
}

#[test]
fn what_is_no_list_or_too_long_a_list_fails_and_runs_nothing() {
    let world = World::new();
    world.write("long", "x\n".repeat(10_001));
    world.write("document", r#"{"files": null, "map": {"a": 1}}"#);
    for (file, list) in
        [("long", "lines"), ("document", "output"), ("document", "json.file"), ("document", "json.files")]
    {
        world.chain(&format!(
            "id = 'a', args = ['file', '{file}']\nfor_each = 'steps.a.{list}', args = ['touch', 'paid']"
        ));
        assert_eq!((world.statuses("").0.as_str(), world.marks("paid")), ("ok failed", 0), "{list}");
    }
}

#[test]
fn one_failed_item_fails_the_step_and_only_it_runs_again() {
    let world = World::new();
    world.write("a", "");
    world.write("c", "");
    world.chain(
        "for_each = ['a', 'b', 'c'], args = ['touch', 'paid-{{ item }}', 'fail-without', '{{ item }}']\nargs = []",
    );
    assert_eq!(world.statuses("").0, "failed skipped");
    world.write("b", "");
    assert_eq!(world.statuses("--resume").0, "ok ok");
    assert_eq!(["paid-a", "paid-b", "paid-c"].map(|name| world.marks(name)), [1, 2, 1]);
}

#[test]
fn a_resume_never_gives_one_item_the_answer_of_another() {
    let world = World::new();
    world.chain("for_each = ['a', 'b'], args = ['out', '{{ item }}']");
    world.run_chain("").prints("ab");
    world.chain("for_each = ['b', 'c', 'a'], args = ['out', '{{ item }}']");
    world.run_chain("--resume").exits(0).prints("bca");
}

#[test]
fn failed_items_are_listed_where_failure_is_allowed() {
    let world = World::new();
    world.chain(
        "id = 'a', for_each = ['0', '3'], args = ['exit', '{{ item }}'], allow_failure = true
         args = ['out', '{% for one in steps.a.items if not one.ok %}{{ one.item }}:{{ one.exit_code }}{% endfor %}']",
    );
    world.run_chain("").exits(0).prints("3:3");
}

#[test]
fn the_first_item_that_passes_is_picked_and_the_rest_are_cancelled() {
    let world = World::new();
    world.play("slow", &["hold", "slow", "hang"]);
    world.play("wrong", &["out", "wrong", "touch", "failed", "exit", "1"]);
    world.play("right", &["wait-for", "slow", "wait-for", "failed", "out", "right"]);
    ["slow", "wrong", "right"].iter().for_each(|name| world.spec(name, ""));
    world.chain("for_each = ['slow', 'wrong', 'right'], cli = '{{ item }}', pick = 'first'\nargs = ['upper']");
    world.run_chain("").exits(0).prints("RIGHT");
    assert!(!world.is_held("slow"));
    world.run_chain("--resume").exits(0).prints("RIGHT");
    assert_eq!(world.marks("slow"), 1);
}

#[test]
fn a_pick_fails_if_no_item_passes() {
    let world = World::new();
    world.chain("for_each = ['1', '2'], args = ['exit', '{{ item }}'], pick = 'first'\nargs = []");
    assert_eq!(world.statuses("").0, "failed skipped");
}
