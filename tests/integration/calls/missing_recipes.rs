//! A call that is read where its recipe is not, as on an auditor's machine.

use crate::world::{World, assert_has};

const RECIPE: &str = r#"
    [prompt]
    [[observe.rule]]
    when = { "/type" = "said" }
    kind = "text"
    fields = { text = "/words" }
    [[observe.rule]]
    when = { "/type" = "broke" }
    verdict = "failed"
    reason = "/words"
"#;
const MISSING: &str = "the recipe of `mine` is missing";
/// Specs that have lost their recipe.
const BARE_SPECS: [&str; 3] = ["[prompt]", "[prompt]\n[observe]", "not toml"];
const CHAIN: &str =
    "[[step]]\nid = 'a'\ncli = 'mine'\nprompt = 'hi'\n[[step]]\nid = 'b'\ncli = 'tool'\nargs = ['cat']\nfrom = 'a'";

fn world_where_mine(says: &str) -> World {
    let world = World::new();
    world.spec("mine", RECIPE);
    world.play("mine", &["line", says]);
    world.write("c.toml", CHAIN);
    world
}

#[test]
fn raw_lines_are_never_given_as_the_answer() {
    let world = world_where_mine(r#"{"type":"said","words":"4"}"#);
    world.run("ask --task-id t mine hi").exits(0).prints("4\n");
    for spec in BARE_SPECS {
        world.spec("mine", spec);
        world.run("replay last --answer").exits(1).prints("").stderr_has(MISSING);
        world.run("replay last --events").exits(0).stderr_has(MISSING);
        assert_has!(world.last(), { "answer": null, "verdict": "ok" });
        assert_has!(world.json("logs --json")[0], { "answer": null });
        for view in ["replay last --json", "logs --long", "task t", "task t --tree", "task t --json", "verify last"] {
            world.run(view).exits(0).stdout_has(MISSING);
        }
    }
}

#[test]
fn a_failure_in_the_stream_stands_with_its_reason() {
    let world = world_where_mine(r#"{"type":"broke","words":"out of credit"}"#);
    world.run("ask mine hi").exits(1);
    for spec in BARE_SPECS {
        world.spec("mine", spec);
        assert_has!(world.last(), { "verdict": "failed", "reasons": ["out of credit"] });
    }
}

#[test]
fn a_call_that_never_had_a_recipe_misses_none() {
    let world = World::new();
    world.run("run --observe tool out 4").exits(0);
    world.run("replay last --answer").exits(0).prints("4").omits("recipe");
}

#[test]
fn a_hand_off_is_held_against_the_sealed_answer() {
    let world = world_where_mine(r#"{"type":"said","words":"4"}"#);
    world.run("chain c.toml").exits(0).prints("4");
    world.spec("mine", "[prompt]");
    world.run("verify last").exits(0).stdout_has("its input is what").omits(MISSING);
}

#[test]
fn a_hand_off_that_cannot_be_compared_is_left_open() {
    let world = world_where_mine("banner 4");
    world.spec("mine", "[prompt]\n[observe.text]\nbanner = '^banner '");
    world.run("chain c.toml").exits(0).prints("4\n");
    world.spec("mine", "[prompt]");
    world.run("verify last").exits(0).stdout_has(MISSING);
}

#[test]
fn a_chain_neither_plays_back_nor_reuses_a_stream_that_it_cannot_read() {
    let world = world_where_mine(r#"{"type":"said","words":"4"}"#);
    world.write("c.toml", format!("{CHAIN}\nexpect.contains = '5'"));
    world.run("chain c.toml --task-id t").exits(1);
    world.spec("mine", "[prompt]");
    world.play("mine", &["out", "5"]);
    world.run("chain c.toml --task-id t --resume").exits(0).prints("5");

    world.spec("mine", RECIPE);
    world.play("mine", &["line", r#"{"type":"said","words":"5"}"#]);
    world.run("chain c.toml --task-id u").exits(0);
    world.spec("mine", "[prompt]");
    world.run("chain c.toml --playback u").exits(1).stderr_has(MISSING).omits("said");
}
