//! The page of a task, and masking secrets.

use std::fs;

use serde_json::json;

use crate::store::stored::{resealed, world_with};
use crate::work::accepting::ordered;
use crate::world::{World, text};

#[test]
fn the_page_shows_a_childs_markup_as_text_and_loads_nothing() {
    let (world, markup) = (World::new(), "</script><img src=x onerror=alert(1)>");
    world.agent_says("claude", markup);
    world.run(&format!("ask --task-id '{markup}' claude '{markup}'")).exits(0);
    world.run(&format!("run --quiet --bond last --task-id '{markup}' tool fill 3000000 err '{markup}'")).exits(0);
    let page = world.run(&format!("task '{markup}' --html")).exits(0);
    assert!(page.text().len() < 200_000);
    let page = page
        .stdout_has("&lt;/script&gt;&lt;img")
        .stdout_has("cut here")
        .stdout_has("<svg")
        .stdout_has(text(&world.last()["seal"]));
    ["<img", "<script", "<link", "http:", "https:", "url("].into_iter().fold(page, crate::world::Ran::omits);
}

#[test]
fn secrets_are_masked_in_what_is_shared_and_kept_in_the_log() {
    let world = World::new();
    world.write(".config/cli-gateway/config.toml", "[redact]\npatterns = ['ACME-[0-9]+']");
    let text =
        "ACME-4242 https://me:hunter2@host/\n-----BEGIN RSA PRIVATE KEY-----\nMIIEow\n-----END RSA PRIVATE KEY-----\n";
    world.play("mytool", &["out", text, "out", "ghp_0123456789", "pause", "30", "out", "abcdefghijklmnop\n"]);
    world.run("run --task-id t mytool").exits(0);
    world
        .run("replay last --stdout --redact")
        .prints("[REDACTED] https://me:[REDACTED]@host/\n[REDACTED]\n[REDACTED]\n");
    let page = world.run("task t --html").stdout_has("4 secrets masked");
    let replay = |view| world.run(view).stderr_has("4 secrets masked");
    for shared in [page, replay("replay last --redact"), replay("replay last --json --redact")] {
        shared.omits("ACME-4").omits("hunter2").omits("MIIEow").omits("ghp_");
    }
    world.run("task t --html --no-redact").stdout_has("hunter2").stdout_has("not masked");
    world.run("replay last").stdout_has("hunter2");
}

#[test]
fn the_logs_own_escapes_hide_no_secret() {
    let world = World::new();
    let key = "-----BEGIN PRIVATE KEY-----\nMIIEow\nIBAAKC\n-----END PRIVATE KEY-----";
    world.write("bytes", ["a\0sk", "0123456789abcdefgh"].join("-"));
    world.run(&format!("run --task-id='{key}' tool file bytes err '{key}'")).exits(0);
    world.run("replay last --redact").omits("MIIEow").omits("IBAAKC").omits("sk-0");
}

#[test]
fn a_secret_that_was_split_over_deltas_is_masked() {
    let world = World::new();
    let delta = |piece| json!({ "type": "message", "role": "assistant", "content": piece, "delta": true }).to_string();
    world.play("gemini", &["line", &delta("key sk-012345"), "line", &delta("6789abcdefghij end")]);
    world.run("ask --task-id t gemini hi").exits(1);
    let page = world.run("task t --html").stdout_has("1 secret masked");
    let replay = |view| world.run(view).stderr_has("1 secret masked");
    for shared in [page, replay("replay last --redact"), replay("replay last --events --redact")] {
        shared.omits("012345").omits("abcdefghij");
    }
}

const VALUE: &str = "plum\"tree/梅&orchard";

#[test]
fn a_password_in_coloured_json_is_masked_on_the_page() {
    let world = World::new();
    world.play("mytool", &["line", "\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"hunter2222\"\x1b[0m"]);
    world.run("run --task-id t mytool").exits(0);
    world.run("task t --html").stdout_has("1 secret masked").omits("hunter2222");
}

#[test]
fn a_secret_variable_that_is_echoed_is_masked_in_every_export() {
    let world = World::new();
    world.play("mytool", &["out", "saw plum\"tr", "pause", "30", "out", "ee/梅&orchard\n"]);
    world.run(&format!("run --task-id t --env 'MY_TOKEN={VALUE}' mytool")).exits(0);
    world.run("replay last --stdout --redact").prints("saw [REDACTED]\n");
    for export in ["task t --html", "replay last --redact", "replay last --json --redact"] {
        world.run(export).stdout_has("saw [REDACTED]").omits("orchard");
    }
    assert_eq!(world.out("replay last").matches("orchard").count(), 1);
}

#[test]
fn an_inherited_secret_is_masked_where_it_is_escaped_but_a_path_or_a_switch_is_not() {
    let world = World::new();
    let line = |value| json!({ "saw": value, "rest": "/tmp/agent.1 true Ann Author" }).to_string();
    world.play("mytool", &["out", &line(VALUE)]);
    let variables = [
        ("DB_PASS", VALUE),
        ("SSH_AUTH_SOCK", "/tmp/agent.1"),
        ("USE_AUTH", "true"),
        ("GIT_AUTHOR_NAME", "Ann Author"),
    ];
    assert!(world.command("run mytool").envs(variables).output().unwrap().status.success());
    world.run("replay last --stdout --redact").prints(line("[REDACTED]"));
}

#[test]
fn a_secret_variable_in_an_argument_is_masked() {
    let world = World::new();
    world.play("mytool", &[]);
    world.run("run --task-id t --env MY_TOKEN=plum-orchard mytool plum-orchard").exits(0);
    for export in ["task t --html", "replay last --redact"] {
        world.run(export).stdout_has("[REDACTED]").omits("orchard");
    }
}

#[test]
fn a_secret_variable_that_occurs_only_in_deltas_is_masked() {
    let world = World::new();
    let delta = |piece| json!({ "type": "message", "role": "assistant", "content": piece, "delta": true }).to_string();
    world.play("gemini", &["line", &delta("it is plum"), "line", &delta("\"tree/梅"), "line", &delta("&orchard.")]);
    world.run(&format!("ask --task-id t --env 'MY_TOKEN={VALUE}' gemini hi")).exits(1);
    for export in ["task t --html", "replay last --redact", "replay last --events --redact"] {
        world.run(export).omits("plum").omits("梅").omits("orchard");
    }
}

#[test]
fn a_secret_variable_that_never_occurs_leaves_no_trace() {
    let world = World::new();
    world.run("run --env DB_PASS=x --env MY_TOKEN=plum-orchard tool out hi").exits(0);
    assert_eq!(world.last()["env_overrides"], json!({ "DB_PASS": "***", "MY_TOKEN": "***" }));
    world.run("replay last").omits("orchard").omits("secrets");
}

#[test]
fn a_tail_that_starts_inside_a_secret_is_masked() {
    let world = World::new();
    world.play("mytool", &["out", "password=hunter2222orchard end"]);
    world.run("run --tail 11 mytool").exits(0);
    assert_eq!(world.run("replay last --json --redact").json()["stdout_tail"], "[REDACTED] end");
}

#[test]
fn a_secret_that_was_split_over_the_deltas_of_a_tools_input_is_masked() {
    let world = World::new();
    let delta = |piece| json!({ "type": "stream_event", "event": { "delta": { "partial_json": piece } } }).to_string();
    world.play("claude", &["line", &delta(r#"{"command":"login password=hun"#), "line", &delta(r#"ter2222"}"#)]);
    world.run("ask claude hi").exits(1);
    world.run("replay last --stdout --redact").stdout_has("password=[REDACTED]").omits("hun").omits("ter2222");
}

#[test]
fn a_value_that_one_call_noted_is_masked_in_the_earlier_calls_of_its_task() {
    let world = World::new();
    world.play("mytool", &["out", "plum-orchard"]);
    world.run("run --task-id t mytool").exits(0);
    world.run("run --task-id t --env MY_TOKEN=plum-orchard mytool").exits(0);
    world.run("task t --html").stdout_has("1 secret masked").omits("orchard");
}

#[test]
fn a_secret_that_lies_across_a_cut_is_masked() {
    let world = World::new();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\n", "MIIEowIBAAKC\n".repeat(3000));
    let (edge, middle) = ("word\n".repeat(4000), "more\n".repeat(100_000));
    world.write("long", format!("first\n{edge}{key}{middle}{key}{edge}last\n"));
    world.run("run --quiet --task-id t tool file long").exits(0);
    let page = world.run("task t --html").exits(0).stdout_has("first\nword").stdout_has("word\nlast");
    page.stdout_has("word\n[REDACTED]<span class=\"cut\">").stdout_has("</span>[REDACTED]\nword").omits("IBAAKC");
}

/// What stands above the list of calls.
fn first_screen(world: &World) -> String {
    world.out("task t --html").split_once("<h2 id=\"calls\">").unwrap().0.to_owned()
}

#[test]
fn the_page_starts_with_the_order_its_checks_and_what_changed() {
    let Some(world) = ordered("--keep-green --check 'tool out fine'") else { return };
    assert!(first_screen(&world).contains("not run</span><span><code>tool out fine</code>"));
    world.fix();
    world.accepts();
    let top = first_screen(&world);
    let check = "passed</span><span><code>tool out fine</code> <a class=\"jump\" href=\"#call-3\">";
    for words in ["<b>accepted</b>", "goal: Fix it.", "src/**", "tests/**", check, "modified src/lib.txt"] {
        assert!(top.contains(words), "{words} is not in {top}");
    }
    assert!(top.contains("class=\"banner ok\"") && !top.contains("not sound"), "{top}");
}

#[test]
fn a_log_that_was_altered_after_acceptance_is_named_at_the_top_of_the_page() {
    let Some(world) = ordered("") else { return };
    let log = world.fix().log();
    world.accepts();
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("\ndone\n", "\ngone\n")).unwrap();
    let top = first_screen(&world);
    assert!(top.contains("The log of call 1 is altered") && !top.contains("class=\"banner ok\""), "{top}");
}

#[test]
fn a_check_whose_log_is_gone_is_not_shown_as_passed() {
    let Some(world) = ordered("--keep-green --check 'tool out fine'") else { return };
    world.fix();
    world.accepts();
    fs::remove_file(text(&world.last()["log_path"])).unwrap();
    let top = first_screen(&world);
    assert!(top.contains("its log is missing") && !top.contains(">passed<"), "{top}");
}

#[test]
fn the_page_tells_steps_tries_checks_and_failed_gates_apart() {
    let world = World::new();
    let check = "expect.check = { cli = 'tool', args = ['fail-without', 'fixed'] }";
    world.chain(&format!("args = []\nargs = ['by-turn', 'turns', 'or', 'touch', 'fixed'], tries = 2, {check}"));
    world.run_chain("--task-id t").exits(0);
    let page = world.out("task t --html");
    let rows: Vec<&str> = page.lines().filter(|line| line.starts_with("<a class=\"row")).collect();
    let kinds = ["step", "try 1", "check of try 1", "try 2", "check of try 2"];
    assert_eq!(rows.len(), kinds.len());
    for (row, kind) in rows.iter().zip(kinds) {
        assert!(row.contains(&format!(">{kind}<")), "{row}");
        assert_eq!(row.contains("badge gate"), kind == "try 1", "{row}");
    }
}

#[test]
fn a_task_of_many_calls_shows_less_of_each_and_says_so() {
    let world = World::new();
    world.chain(&["args = ['fill', '40000']"; 101].join("\n"));
    world.run_chain("--task-id t").exits(0);
    let page = world.run("task t --html").exits(0).stdout_has("With 101 calls").stdout_has("id=\"call-101\"");
    page.stdout_has("cut here").omits(&"x".repeat(20_000)).omits("<svg");
}

#[test]
fn the_pages_total_says_how_many_calls_had_no_price() {
    let world = World::new();
    world.agent_says("codex", "done");
    world.run("ask --task-id t codex Hi").exits(0);
    world.run("run --task-id t tool").exits(0);
    let top = first_screen(&world);
    assert!(top.contains("1 of 2 calls had no price") && !top.contains("$0"), "{top}");
}

#[test]
fn a_log_that_was_sealed_anew_is_altered_on_the_page() {
    let world = World::new();
    let log = world.run("run --task-id t tool line done").exits(0).log();
    fs::write(&log, resealed(&fs::read_to_string(&log).unwrap().replace("done", "gone"))).unwrap();
    world.run("task t --html").stdout_has("The log of call 1 is altered").omits("class=\"row ok");
}

#[test]
fn an_acceptance_is_not_green_once_its_work_is_gone_or_a_call_follows_it() {
    let Some(world) = ordered("") else { return };
    let log = world.fix().log();
    world.accepts();
    let kept = fs::read(&log).unwrap();
    fs::remove_file(&log).unwrap();
    world.run("task t --html").stdout_has("that was judged is missing").omits("class=\"banner ok");
    fs::write(&log, kept).unwrap();
    world.run("task t --html").stdout_has("class=\"banner ok");
    world.fix();
    world
        .run("task t --html")
        .stdout_has("<b>stale: the work passed, but 1 call came after it")
        .omits("class=\"banner ok");
    assert!(first_screen(&world).contains("<p>not judged: call 2</p>"));
}

#[test]
fn a_stub_and_an_unsealed_log_are_never_green() {
    let world = World::new();
    world.chain("id = 'ask', cli = 'codex', prompt = 'Hi'");
    world.write("answer", "Fine.");
    world.run_chain("--task-id t --stub ask=answer").exits(0);
    let page = world.run("task t --html").stdout_has("no agent ran: call 1").stdout_has("ok (playback)");
    page.omits("class=\"row ok").omits("class=\"run ok").omits("class=\"call ok");

    let (world, _) = world_with("python-logs");
    let page = world.run("task fix-login --html").stdout_has("No seal vouches for the log: call 1, call 2");
    page.stdout_has("ok (unsealed)").omits("class=\"row ok").omits("not sound");
}

#[test]
fn a_rejection_starts_with_its_reason_and_names_a_file_that_no_call_changed() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.write("project/tests/new.txt", "by hand");
    world.rejects("is protected");
    let top = first_screen(&world);
    let banner = top.split_once("<div class=\"cards\">").unwrap().0;
    assert!(banner.contains("<p>scope: tests/new.txt is protected"), "{banner}");
    assert!(top.contains("the diff may lack it: tests/new.txt</p>"), "{top}");
}

#[test]
fn the_graph_has_only_linked_calls_and_marks_an_altered_one() {
    let world = World::new();
    world.run("run --task-id t tool").exits(0);
    let log = world.run("run --task-id t tool line done").exits(0).log();
    world.run("run --task-id t --bond last tool").exits(0);
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("\ndone\n", "\ngone\n")).unwrap();
    let page = world.run("task t --html").stdout_has("<a href=\"#call-2\" class=\"failed\"><g");
    page.stdout_has("<a href=\"#call-3\" class=\"ok\"><g").omits("<a href=\"#call-1\" class=");
}
