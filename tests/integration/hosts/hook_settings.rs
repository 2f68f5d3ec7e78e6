//! `agents install --hooks`: the hook goes into the user's settings, and all else stays.

use std::fs;

use serde_json::{Value, json};

use crate::world::{World, text};

const INSTALL: &str = "agents install --for claude --hooks";
const SETTINGS: &str = ".claude/settings.json";

fn groups(world: &World) -> Value {
    world.read(SETTINGS).trim_start_matches('\u{feff}').parse::<Value>().unwrap()["hooks"]["SubagentStop"].clone()
}

fn command(world: &World) -> Vec<String> {
    shlex::split(text(&groups(world)[0]["hooks"][0]["command"])).unwrap()
}

#[test]
fn the_hook_matches_the_operators_and_no_other_agent() {
    let world = World::new();
    world.write(".claude/agents/goose.md", "The user's own goose.");
    world.run(INSTALL).exits(0);
    let matcher = regex::Regex::new(text(&groups(&world)[0]["matcher"])).unwrap();
    assert!(["codex", "claude-operator"].iter().all(|name| matcher.is_match(name)));
    assert!(!["claude", "goose", "my-codex", "general-purpose"].iter().any(|name| matcher.is_match(name)));
    let words = command(&world);
    assert!(fs::exists(&words[0]).unwrap() && words[1..] == ["hook", "subagent-stop"], "{words:?}");
}

#[test]
fn a_project_names_no_path_of_this_machine_and_a_log_folder_is_kept() {
    let world = World::new();
    world.run(&format!("{INSTALL} --project")).exits(0);
    assert_eq!(command(&world), ["cli-gateway", "hook", "subagent-stop"]);
    world.run(&format!("{INSTALL} --dir \"it's 日志\"")).exits(0);
    assert!(command(&world)[2].ends_with("/it's 日志"), "{:?}", command(&world));
    assert_eq!(groups(&world).as_array().unwrap().len(), 1);
}

#[test]
fn all_else_stays_byte_for_byte_however_often_it_is_installed() {
    let (head, tail) = (
        "\u{feff}{\r\n\t\"z\": 1.50, \"名\": \"\\u6536\",\r\n\t\"hooks\": {\"Stop\": [ ]",
        "},\r\n\t\"a\": 1e400\r\n}",
    );
    let world = World::new();
    world.write(SETTINGS, format!("{head}{tail}"));
    world.run(INSTALL).exits(0);
    let once = world.read(SETTINGS);
    assert!(once.starts_with(head) && once.ends_with(tail) && once.contains("subagent-stop"), "{once}");
    assert!(!once.replace("\r\n", "").contains('\n'));
    world.run(INSTALL).exits(0).omits("installed");
    assert_eq!(world.read(SETTINGS), once);
}

#[test]
fn an_older_entry_is_updated_and_the_users_hooks_stay() {
    let world = World::new();
    let theirs = json!({ "type": "command", "command": "notify done" });
    let ours = json!({ "type": "command", "command": "/old/cli-gateway hook subagent-stop", "timeout": 90 });
    world.write(
        SETTINGS,
        json!({ "hooks": { "SubagentStop": [{ "matcher": "*", "hooks": [theirs, ours] }] } }).to_string(),
    );
    world.run(INSTALL).exits(0);
    let groups = groups(&world);
    assert_eq!(groups[0], json!({ "matcher": "*", "hooks": [theirs] }));
    assert_eq!((&groups[1]["hooks"][0]["timeout"], &groups[2]), (&json!(90), &Value::Null));
    assert!(!world.read(SETTINGS).contains("/old/"));
}

#[test]
fn settings_that_cannot_be_understood_are_left_alone_and_nothing_is_installed() {
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (settings, why) in [
        (&b"{\"a\": 1,\n}"[..], "line 2"),
        (b"// mine\n{}", "not valid JSON"),
        (b"[]", "no JSON object"),
        (br#"{"hooks": []}"#, "`hooks` is no object"),
        (br#"{"hooks": {"SubagentStop": {}}}"#, "is no list"),
        (b"{\"a\": \"\xca\xd5\xb5\xbd\"}", "UTF-8"),
        (&utf16, "UTF-8"),
    ] {
        let world = World::new();
        let file = world.write(SETTINGS, settings);
        world.run(&format!("{INSTALL} --force")).exits(2).stderr_has(why).stderr_has("settings.json");
        assert!(fs::read(file).unwrap() == settings && !world.path(".claude/agents").exists());
    }
}

#[test]
fn a_host_without_such_a_hook_is_refused() {
    World::new().run("agents install --for opencode --hooks").exits(2).stderr_has("only claude");
}

#[test]
#[cfg(unix)]
fn linked_settings_stay_linked_and_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let world = World::new();
    let real = world.write("dotfiles/claude.json", "");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.path(".claude")).unwrap();
    symlink(&real, world.path(SETTINGS)).unwrap();
    world.run(INSTALL).exits(0);
    assert!(world.path(SETTINGS).is_symlink() && world.read("dotfiles/claude.json").contains("subagent-stop"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
