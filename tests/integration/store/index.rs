//! The index only saves time: no call waits for it, and it never changes what a query says.

use std::fs;

use crate::calls::agents::stream_saying;
use crate::store::stored::resealed;
use crate::world::{World, assert_has, source, text};

const INDEX: &str = ".cli-gateway/logs/.index.sqlite";

#[test]
fn the_index_is_off_a_calls_path_and_follows_the_folder() {
    let world = World::new();
    let log = world.run("run tool").log();
    assert!(!world.path(INDEX).exists());
    assert_eq!(world.calls(), 1);
    let python = "20261225-164428-echo-81b7f162.log";
    fs::copy(source(&format!("tests/fixtures/python-logs/{python}")), world.logs().join(python)).unwrap();
    assert_eq!(world.calls(), 2);
    fs::remove_file(log).unwrap();
    assert_eq!(world.calls(), 1);
}

#[test]
fn a_corrupt_index_is_rebuilt() {
    let world = World::new();
    world.run("run tool").exits(0);
    assert_eq!(world.calls(), 1);
    let whole = fs::read(world.path(INDEX)).unwrap();
    for corrupt in
        [b"rubbish".to_vec(), whole[..5000].to_vec(), [&whole[..4096], &vec![7; whole.len() - 4096]].concat()]
    {
        world.write(INDEX, corrupt);
        assert_eq!(world.calls(), 1);
    }
}

#[test]
fn a_call_that_builds_on_an_earlier_one_needs_no_index() {
    let world = World::new();
    world.agent_says("codex", "one");
    let first = world.json("ask --json codex hi");
    world.play("codex", &["out", &stream_saying("codex", "two").replace(":10,", ":25,")]);
    assert_eq!(world.json("ask --json --resume last codex again")["usage"]["input_tokens"], 15);
    // The totals are those of the session's latest call, and not of the one that is named.
    world.play("codex", &["out", &stream_saying("codex", "three").replace(":10,", ":27,")]);
    let tag = text(&first["id"]).rsplit('-').next().unwrap();
    assert_eq!(world.json(&format!("ask --json --resume {tag} codex again"))["usage"]["input_tokens"], 2);
    world.run("run --bond last tool").exits(0);
    assert!(!world.path(INDEX).exists());
}

#[test]
fn last_goes_by_the_start_and_not_by_the_name_or_the_files_time() {
    let world = World::new();
    let (older, newer) = (world.run("run tool out older").log(), world.run("run tool out newer").log());
    fs::rename(older, world.logs().join("29990101-000000-tool-0123abcd.log")).unwrap();
    // Wine has no time of creation, and gives that of modification in its place.
    if cfg!(unix) {
        fs::File::options().write(true).open(newer).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    world.run("replay last --stdout").prints("newer");
}

/// An agent whose answer is joined from the lines' `say`.
fn piecemeal(more_rules: &str) -> String {
    format!(
        "[prompt]\nargs = []\nvia = 'stdin'\n[observe]\n{more_rules}\n\
         [[observe.rule]]\nwhen = {{ '/type' = 'say' }}\nkind = 'text'\nfields.text = '/say'\nanswer = '/say'\njoin = ''\n"
    )
}

fn says(pieces: &[&str]) -> String {
    pieces.iter().map(|piece| format!("{{\"type\":\"say\",\"say\":\"{piece}\",\"n\":7}}\n")).collect()
}

#[test]
fn a_mended_recipe_changes_what_lists_and_totals_show() {
    let world = World::new();
    world.spec("agent", &piecemeal(""));
    world.play("agent", &["out", &(says(&["done"]) + "{\"type\":\"oops\",\"n\":7}\n")]);
    let log = world.run("ask --task-id t agent Go.").exits(0).log();
    let shows = |is_mended: bool| {
        for _ in 0..2 {
            assert_eq!(world.out("logs --failed").contains(&log), is_mended);
            assert_eq!(world.out("logs --long").contains("  failed  "), is_mended);
            assert_eq!(world.json("usage --json")[0]["input_tokens"] == 7, is_mended);
            assert_has!(world.json("task --json")[0], { "outcome": if is_mended { "failed" } else { "ok" } });
        }
    };
    shows(false);
    let mended = "[[observe.rule]]\nwhen = { '/type' = 'oops' }\nverdict = 'failed'\nusage.input_tokens = '/n'";
    world.spec("agent", &piecemeal(mended));
    shows(true);
    world.spec("agent", &piecemeal(""));
    shows(false);
}

#[test]
fn a_log_that_is_edited_in_place_is_read_again() {
    let world = World::new();
    world.agent_says("claude", "fine");
    let log = world.run("ask claude Go.").exits(0).log();
    world.run("logs --failed").prints("");
    fs::write(&log, resealed(&fs::read_to_string(&log).unwrap().replace("# exit_code: 0", "# exit_code: 3"))).unwrap();
    world.run("logs --failed").stdout_has(&log);
}

#[test]
fn a_search_finds_the_same_with_the_index_and_without() {
    let world = World::new();
    world.spec("agent", &piecemeal(""));
    let ask = |pieces: &[&str]| {
        world.play("agent", &["out", &says(pieces)]);
        world.run("ask agent \"it's a\nquestion\"").exits(0).log()
    };
    let (split, escaped) = (ask(&["a ze", "bra"]), ask(&[r"\u6591\u9A6C is\nstriped"]));
    let both = format!("{escaped}\n{split}");
    let cases =
        [("zebra", &split), ("(?i)ZEBRA$", &split), ("斑马", &escaped), ("^striped", &escaped), ("斑马|zebra", &both)];
    for (pattern, logs) in cases.into_iter().chain([("it.s a.question", &String::new()), (r"s a\squestion", &both)]) {
        let _ = fs::remove_file(world.path(INDEX));
        for _ in 0..2 {
            assert_eq!(world.out(&format!("logs --grep '{pattern}'")).trim_end(), logs, "{pattern}");
        }
    }
}

#[test]
fn the_words_of_a_pruned_call_leave_the_index() {
    let world = World::new();
    world.spec("agent", &piecemeal(""));
    world.play("agent", &["out", &says(&["private-", "answer"])]);
    world.run("ask agent private-question").exits(0);
    world.run("logs --long").exits(0);
    let has_words = || String::from_utf8_lossy(&fs::read(world.path(INDEX)).unwrap()).contains("private-");
    assert!(has_words());
    world.run("prune --max-size 1").exits(0);
    assert!(world.calls() == 0 && !has_words());
}
