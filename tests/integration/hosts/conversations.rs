//! The hooks that judge an ordinary conversation.

use serde_json::{Value, json};

use crate::work::judging::project;
use crate::world::{Launch, World, assert_has, text};

const SETTINGS: &str = ".claude/settings.json";

fn hooked() -> Option<World> {
    project().inspect(|world| drop(world.run("init --hook claude").exits(0)))
}

struct Session<'a>(&'a World, &'a str);

impl Session<'_> {
    /// The hook's reply, which is null if it says nothing.
    fn fire(&self, event: &str, mut input: Value) -> Value {
        (input["session_id"], input["cwd"]) = (self.1.into(), json!(self.0.folder));
        input["transcript_path"] = json!(self.0.path(self.1));
        self.0.feed(&format!("hook {event} claude"), input.to_string()).exits(0).text().parse().unwrap_or_default()
    }

    #[track_caller]
    fn speaks(&self) {
        assert_eq!(self.fire("prompt", json!({})), Value::Null);
    }

    #[track_caller]
    fn is_sent_back(&self, why: &str) {
        let reply = self.fire("stop", json!({}));
        assert!(reply["decision"] == "block" && text(&reply["reason"]).contains(why), "{reply:#}");
    }

    #[track_caller]
    fn is_let_go(&self, line: &str) {
        let reply = self.fire("stop", json!({}));
        let said = reply["systemMessage"].as_str().unwrap_or_default();
        assert!(reply["decision"].is_null() && said.contains(line) && said.is_empty() == line.is_empty(), "{reply:#}");
    }
}

#[test]
fn an_agent_is_sent_back_for_a_broken_test_and_let_go_once_it_is_mended() {
    let Some(world) = hooked() else { return };
    let session = Session(&world, "a");
    session.speaks();
    session.is_let_go("");
    assert_eq!(world.calls(), 0, "a question runs no check");

    session.speaks();
    world.write("project/src/lib.txt", "one");
    // Some hosts fire it again within a turn.
    session.speaks();
    session.is_sent_back("two passed before, and now fails");
    session.speaks();
    world.write("project/tests/lib.txt", "one src/lib.txt one\ntwo src/lib.txt one\n");
    session.is_sent_back("two fails as it was written");
    world.write("project/src/lib.txt", "one two more");
    session.is_let_go("ok: 2 files changed");
    assert_has!(world.json("task --json")[0], { "outcome": "accepted" });
}

#[test]
fn it_is_sent_back_only_after_a_change_and_three_times_at_most() {
    let Some(world) = hooked() else { return };
    let session = Session(&world, "a");
    session.speaks();
    world.write("project/.cli-gateway.toml", "checks = ['tool']");
    session.is_sent_back(".cli-gateway.toml is protected");
    session.is_let_go("STILL WRONG: .cli-gateway.toml is protected");
    world.git("checkout .");

    session.speaks();
    for text in ["1", "2", "3"] {
        world.write("project/src/lib.txt", text);
        session.is_sent_back("now fails");
    }
    world.write("project/src/lib.txt", "4");
    session.is_let_go("STILL WRONG");
}

#[test]
fn what_the_user_broke_between_turns_is_theirs_and_a_commit_hides_nothing() {
    let Some(world) = hooked() else { return };
    let session = Session(&world, "a");
    session.is_let_go("not judged: the start of this turn was not seen");
    world.write("project/src/lib.txt", "one");
    session.speaks();
    world.write("project/README.md", "docs");
    session.is_let_go("two fails, as it did on the old code");
    session.speaks();
    world.write("project/src/lib.txt", "none");
    world.write("project/tests/lib.txt", "two src/lib.txt two\n");
    world.commit();
    session.is_sent_back("one passed before, and is now gone");
}

#[test]
fn two_conversations_in_one_tree_do_not_blame_each_other() {
    let Some(world) = hooked() else { return };
    let (one, other) = (Session(&world, "a"), Session(&world, "b"));
    one.speaks();
    other.speaks();
    world.write("project/src/lib.txt", "one");
    world.write("a", "Edit src/lib.txt");
    world.write("b", "What is this?");
    other.is_let_go("another conversation may have changed");
    one.is_sent_back("now fails");

    // Both name the file, so nothing says who changed it.
    let (one, other) = (Session(&world, "c"), Session(&world, "d"));
    one.speaks();
    other.speaks();
    world.write("project/src/lib.txt", "none");
    world.write("c", "Edit src/lib.txt");
    world.write("d", "Read src/lib.txt");
    one.is_let_go("not judged");
    other.is_let_go("not judged");
}

#[test]
fn it_waits_for_a_subagent_and_steps_aside_under_a_call_or_without_consent() {
    let Some(mut world) = hooked() else { return };
    let session = Session(&world, "a");
    session.speaks();
    world.write("project/src/lib.txt", "one");
    assert_eq!(session.fire("stop", json!({ "background_tasks": [{ "type": "subagent" }] })), Value::Null);
    let input = json!({ "session_id": "a", "cwd": world.folder }).to_string();
    world.feed("run --no-changes cli-gateway hook stop claude", &input).exits(0).prints("");
    world.feed("hook stop codex", &input).exits(0).prints("");
    world.command("hook stop claude --wrong").ran().exits(1);
    session.is_sent_back("now fails");

    world.git("clone -q . ../clone");
    world.folder = world.path("clone");
    Session(&world, "b").is_let_go("");
}

#[test]
fn a_suite_that_outlasts_the_hosts_limit_is_said_and_blocks_nothing() {
    let Some(world) = hooked() else { return };
    world.write(SETTINGS, world.read(SETTINGS).replace("600", "2"));
    world.write("project/.cli-gateway.toml", "checks = ['tool hang']");
    let session = Session(&world, "a");
    session.speaks();
    world.write("project/README.md", "x");
    session.is_let_go("not judged: the checks did not end within 1 s");
}

#[test]
fn the_rest_of_the_settings_stays_and_removing_the_hook_undoes_it() {
    let Some(mut world) = project() else { return };
    let before = "\u{feff}{\r\n\t\"a\": 1.50,\r\n\t\"名\": []\r\n}\r\n";
    world.write(SETTINGS, before);
    world.run("init --hook claude --hook copilot").exits(0).stdout_has("judges its turns in this project");
    let copilot: Value = world.read(".copilot/hooks/cli-gateway.json").parse().unwrap();
    assert!(
        copilot["version"] == 1 && text(&copilot["hooks"]["agentStop"][0]["command"]).ends_with("hook stop copilot")
    );

    world.git("clone -q . ../other");
    let first = std::mem::replace(&mut world.folder, world.home.join("other"));
    world.run("init --hook claude").exits(0);
    world.run("init --remove-hook claude").exits(0).stdout_has("stays for");
    world.folder = first;
    world.run("init --remove-hook claude").exits(0);
    assert_eq!(world.read(SETTINGS), before);

    world.write(SETTINGS, "{ broken");
    world.run("init --hook claude").exits(2).stderr_has("not valid JSON");
}

#[test]
fn doctor_says_whether_codex_trusts_the_hook() {
    let Some(world) = project() else { return };
    world.play("codex", &[]);
    world.run("doctor --only codex").stdout_has("codex's hook is not installed");
    world.run("init --hook codex").exits(0).stdout_has("until you trust it");
    assert!(!world.path(".codex/config.toml").exists());
    let file = world.path(".codex/hooks.json");
    let trusted = |event| format!("[hooks.state.'{}:{event}:0:0']\ntrusted_hash = 'x'\n", file.display());
    world.write(".codex/config.toml", trusted("stop") + &trusted("user_prompt_submit"));
    world.run("doctor --only codex").stdout_has("judges its turns in this project");
}

#[test]
fn a_turn_is_judged_although_the_agent_has_left_the_project() {
    let Some(world) = hooked() else { return };
    Session(&world, "a").speaks();
    world.write("project/src/lib.txt", "one");
    let stop = json!({ "session_id": "a", "cwd": world.path("") });
    world.feed("hook stop claude", stop.to_string()).exits(0).stdout_has("two passed before, and now fails");
}
