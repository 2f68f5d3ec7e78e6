//! The page of a task, and masking secrets.

use serde_json::json;

use crate::world::World;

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
        .stdout_has(crate::world::text(&world.last()["seal"]));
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
    world.write("bytes", "a\0sk-0123456789abcdefgh");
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
