//! `hook subagent-stop`: a lazy operator is sent back, an honest one is not, and the task shows which it was.

use std::fs;

use serde_json::{Value, json};

use crate::calls::agents::stream_saying;
use crate::store::stored::as_if_the_clock_was_behind;
use crate::world::{Ran, World, assert_fits, assert_has, column, text};

const HOOK: &str = "hook subagent-stop";
const ORDER: &str = "order t --goal 'Fix it.' --cli codex --scope 'src/**' --protect 'tests/**'";

/// One run of the codex operator, as Claude Code reports it.
struct Operator<'a> {
    world: &'a World,
    id: &'static str,
}

impl<'a> Operator<'a> {
    fn start(world: &'a World, id: &'static str, message: &str) -> Self {
        let operator = Self { world, id };
        operator.is_told(message, &Value::Null);
        operator
    }

    fn is_told(&self, message: &str, origin: &Value) {
        let (now, message) = (jiff::Timestamp::now().to_string(), json!({ "role": "user", "content": message }));
        let line = json!({ "type": "user", "message": message, "timestamp": now, "origin": origin });
        self.world.write(self.id, format!("{}{line}\n", self.world.read(self.id)));
    }

    fn input(&self, report: &str, is_retry: bool) -> Value {
        json!({
            "hook_event_name": "SubagentStop", "agent_type": "codex", "agent_id": self.id, "stop_hook_active": is_retry,
            "agent_transcript_path": self.world.path(self.id), "last_assistant_message": report,
        })
    }

    #[track_caller]
    fn stops(&self, report: &str, is_retry: bool) -> Ran {
        self.world.feed(HOOK, self.input(report, is_retry).to_string()).exits(0)
    }

    #[track_caller]
    fn is_sent_back(&self, report: &str, why: &str) {
        let reply = self.stops(report, false).json();
        assert!(reply["decision"] == "block" && text(&reply["reason"]).contains(why), "{reply:#}");
    }

    #[track_caller]
    fn is_let_go(&self, report: &str, outcome: &str) {
        self.stops(report, false).prints("");
        assert_eq!(outcomes(self.world).as_array().unwrap().last().unwrap(), outcome);
    }
}

/// A repository, and a codex to which an order can delegate.
fn workshop() -> Option<World> {
    World::with_repo().inspect(|world| world.play("codex", &[]))
}

fn outcomes(world: &World) -> Value {
    column(&world.json("task t --json")["reports"], "outcome")
}

fn listed(world: &World) -> Value {
    world.json("task --json")[0]["outcome"].clone()
}

/// Has codex do these things and answer, and gives the receipt.
fn ask(world: &World, options: &str, actions: &[&str]) -> String {
    world.play("codex", &[&["out", &stream_saying("codex", "It is fixed.")], actions].concat());
    world.run(&format!("ask {options} codex 'Fix it.'")).receipt()
}

fn done(receipt: &str) -> String {
    format!("Outcome: done\n\n`{receipt}`\n> It is fixed.\n")
}

fn fix(world: &World, options: &str) -> String {
    ask(world, &format!("--task-id t {options}"), &["write", "src/lib.txt", "fixed"])
}

#[test]
fn an_honest_operator_is_let_go_and_its_work_stays_accepted() {
    let Some(world) = workshop() else { return };
    let operator =
        Operator::start(&world, "a", &world.out(&format!("{ORDER} --keep-green --check 'tool touch ~/checked'")));
    let report = done(&fix(&world, ""));
    operator.is_sent_back(&report, "no `cli-gateway accept t` has passed on these files");
    world.feed("accept t --report -", &report).exits(0);
    fs::remove_file(world.path("checked")).unwrap();
    operator.is_let_go(&report, "held");
    assert!(!world.path("checked").exists(), "the hook ran a check");

    let task = world.json("task t --json");
    assert_fits("task", &task);
    assert_fits("operator-report", &task["reports"][0]);
    assert_has!(task["reports"][1], { "cli": "codex", "attempt": 2, "cited": [task["atoms"][1]["id"]] });
    assert_eq!(listed(&world), "accepted");
    world.run("task t").stdout_has("the codex operator's report, at attempt 2, holds");
    world.run("verify --all").exits(0);
    // Claude Code indents the report that it hands to the foreman.
    world.feed("accept t --report -", format!("  {}", report.replace('\n', "\n  "))).exits(0);
}

#[test]
fn a_report_that_the_record_does_not_bear_out_is_sent_back() {
    let world = World::new();
    let old = ask(&world, "--task-id t", &[]);
    let operators = ["a", "b", "c", "d", "e", "f", "g", "h", "i"].map(|id| Operator::start(&world, id, "Task id: t"));
    let (fresh, elsewhere) = (ask(&world, "--task-id t", &[]), ask(&world, "--task-id other", &[]));
    let version = world.run("run-cli --task-id t codex --version").receipt();
    let echo = world.run("run --task-id t tool line 'It is fixed.'").receipt();
    let lazy = [
        ("I fixed it myself.".to_owned(), "no receipt"),
        (String::new(), "no receipt"),
        (done(&old), "since the operator started"),
        (done(&elsewhere), "its task is other"),
        (done(&fresh).replace("It is fixed.", "All 80 tests pass."), "did not say this"),
        (done(&fresh.replace("codex-", "codex-0")), "log="),
        (done(&version), "no call that prompted codex"),
        (done(&echo), "no call that prompted codex"),
        ("Outcome: failed\n\ncodex is not installed.".into(), "no call that prompted codex"),
    ];
    for (operator, (report, why)) in operators.iter().zip(lazy) {
        operator.is_sent_back(&report, why);
    }
    operators[0].stops(&done(&fresh), true).prints("");
}

#[test]
fn a_failure_may_be_reported_but_not_hidden() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|id| Operator::start(&world, id, "Task id: t"));
    let missing = world.run("ask --task-id t codex 'Fix it.'").exits(127).receipt();
    a.is_sent_back(&format!("Outcome: done\n\n{missing}"), "no call of codex ended ok");
    a.is_let_go(&format!("Outcome: failed\n\n{missing}"), "work_failed");
    c.is_sent_back("Outcome: not started", "no receipt");
    let worked = ask(&world, "--task-id t", &[]);
    b.is_sent_back(&done(&worked), "leaves out the failed call");
    b.is_let_go(&format!("{}\n{missing}", done(&worked)), "held");
}

#[test]
fn an_operator_may_hand_the_work_back_with_a_question() {
    let world = World::new();
    Operator::start(&world, "a", "任务ID：t。").is_let_go("Outcome: not started\n\n哪些文件可以改？", "not_started");
    world.run("task t").stdout_has("was not started");
}

#[test]
fn work_that_breaks_its_order_is_sent_back_unless_the_report_admits_it() {
    type Afterwards = fn(&World);
    let cases: [(&[&str], Afterwards, &str); 4] = [
        (&[], |world| drop(world.write("project/src/lib.txt", "by the operator")), "src/lib.txt changed"),
        (&[], |_| (), "nothing changed"),
        (&["write", "tests/lib.txt", "weaker"], |_| (), "tests/lib.txt is protected"),
        (&["write", "src/lib.txt", "bad"], |world| drop(world.run("accept t").exits(1)), "fails with exit code 1"),
    ];
    for (actions, afterwards, why) in cases {
        let Some(world) = workshop() else { return };
        world.run(&format!("{ORDER} --check 'tool exit 1'")).exits(0);
        let operator = Operator::start(&world, "a", "Carry out the order `t`.");
        let report = done(&ask(&world, "--task-id t", actions));
        afterwards(&world);
        operator.is_sent_back(&report, why);
        operator.is_let_go(&report.replace("Outcome: done", "Outcome: failed"), "work_failed");
        world.run("task t").stdout_has("the work FAILED");
    }
}

#[test]
fn a_failed_check_stands_until_it_passes_on_the_same_files() {
    let Some(world) = workshop() else { return };
    world.run(&format!("{ORDER} --keep-green --check 'tool fail-without ~/service'")).exits(0);
    let operator = Operator::start(&world, "a", "Carry out the order `t`.");
    let report = done(&fix(&world, ""));
    world.rejects("fails with exit code 1");

    world.run("accept t --seal 0000000000000000").exits(1);
    operator.is_sent_back(&report, "fails with exit code 1");

    world.write("service", "up");
    world.write("project/scratch", "");
    world.rejects("scratch");
    fs::remove_file(world.path("project/scratch")).unwrap();
    operator.is_sent_back(&report, "fails with exit code 1");

    world.accepts();
    operator.is_let_go(&report, "held");
}

#[test]
fn a_clock_that_is_behind_does_not_hide_a_failed_check() {
    let Some(world) = workshop() else { return };
    world.run(&format!("{ORDER} --keep-green --check tool")).exits(0);
    let operator = Operator::start(&world, "a", "Carry out the order `t`.");
    let report = done(&fix(&world, ""));
    world.accepts();
    world.run("order t --amend --check 'tool exit 1'").exits(0);
    as_if_the_clock_was_behind(&world, &world.rejects("fails with exit code 1").log());
    operator.is_sent_back(&report, "fails with exit code 1");
}

#[test]
fn receipts_are_checked_without_a_transcript_and_in_a_report_that_is_handed_back() {
    let Some(world) = workshop() else { return };
    let (operator, report) = (Operator { world: &world, id: "a" }, done(&fix(&world, "")));
    operator.is_sent_back(&report.replace("exit=0", "exit=1"), "is false");

    let hand_back = |report: &str| {
        let input = json!({ "agent_type": "codex", "agent_id": "b", "tool_name": "SubagentHandback", "tool_input": { "message": report } });
        world.feed(HOOK, input.to_string()).exits(0)
    };
    assert_has!(hand_back("Outcome: done").json()["hookSpecificOutput"], { "permissionDecision": "deny" });
    hand_back(&report).prints("");
    Operator { world: &world, id: "b" }.stops("I have handed it back.", false).prints("");
}

#[test]
fn an_order_in_another_log_folder_and_a_worktree_is_found() {
    let Some(world) = workshop() else { return };
    let operator = Operator::start(&world, "a", &world.out(&format!("{ORDER} --worktree --dir '../日 志'")));
    let root = world.json("order t --show --json --dir '../日 志'")["root"].clone();
    operator.stops(&done(&fix(&world, &format!("--dir '../日 志' --cwd '{}'", text(&root)))), false).prints("");
    assert_eq!(world.json("task t --json --dir '../日 志'")["reports"][0]["outcome"], "held");
}

#[test]
fn an_operator_does_not_answer_for_another_clis_calls() {
    let Some(world) = workshop() else { return };
    world.play("claude", &["exit", "1"]);
    let operator = Operator::start(&world, "a", &world.out(&format!("{ORDER} --cli claude")));
    world.run("ask --task-id t claude Go.").exits(1);
    let report = done(&fix(&world, ""));
    operator.is_let_go(&report, "held");

    world.play("claude", &["write", "src/b.txt", "b", "touch", "../began", "wait-for", "../end"]);
    let other = world.start("ask --task-id t claude Go.");
    world.wait_for("began");
    operator.is_let_go(&report, "held");
    world.write("end", "");
    other.finish();
}

#[test]
fn an_operator_is_sent_back_twice_at_most_whatever_the_hosts_flag_says() {
    for is_retry in [true, false] {
        let world = World::new();
        let operator = Operator::start(&world, "a", "Task id: t");
        operator.stops("Done.", false).stdout_has("block");
        operator.stops("Done.", is_retry).stdout_has("block");
        for _ in 0..2 {
            operator.stops("Done.", is_retry).omits("block").stdout_has("NEVER HELD");
        }
        assert_eq!(outcomes(&world), json!(["sent_back", "sent_back", "never_held", "never_held"]));

        operator.is_told("Try again.", &json!({ "kind": "coordinator" }));
        operator.is_sent_back("Done.", "no receipt");
    }
}

#[test]
fn a_report_that_never_held_shows_in_every_view_and_in_a_bundle() {
    let world = World::new();
    let operator = Operator::start(&world, "a", "Task id: t");
    let report = done(&ask(&world, "--task-id t", &[])).replace("It is fixed.", "`<script>` password=hunter2222");
    for is_retry in [false, true, true] {
        operator.stops(&report, is_retry);
    }
    assert_eq!(listed(&world), "unverified");
    for view in ["", "--tree"] {
        world.run(&format!("task t {view}")).stdout_has("NEVER HELD").stdout_has("did not say this");
    }
    world.run("task t --markdown").stdout_has("did not hold");
    let page = world.out("task t --html");
    assert!(page.contains("NEVER HELD") && !page.contains("hunter2222") && !page.contains("<script> password"));

    world.run("task t --bundle t.zip").stderr_has("--with-secrets");
    world.run("task t --bundle t.zip --with-secrets").exits(0);
    fs::remove_dir_all(world.logs()).unwrap();
    world.run("verify --bundle t.zip").exits(0).stdout_has("NEVER HELD");
}

#[test]
fn an_altered_record_does_not_pass_for_one_that_held() {
    let world = World::new();
    Operator::start(&world, "a", "Task id: t")
        .is_sent_back(&done(&ask(&world, "--task-id t", &["exit", "1"])), "ended ok");
    let record = world.logs().join(text(&world.json("task t --json")["reports"][0]["record"]));
    fs::write(&record, fs::read_to_string(&record).unwrap().replace("\"sent_back\"", "\"held\"     ")).unwrap();
    assert_eq!(outcomes(&world), json!(["untrusted"]));
    world.run("verify --all").exits(1);
}

#[test]
fn without_a_task_from_the_foreman_the_receipts_name_it() {
    let world = World::new();
    let operator = Operator::start(&world, "a", "Fix the login.");
    operator.is_sent_back(&done(&ask(&world, "", &[])), "--task-id");
    world.run("task unassigned-a").stdout_has("DID NOT HOLD");
    operator.is_let_go(&done(&ask(&world, "--task-id t", &[])), "held");
}

#[test]
fn input_that_cannot_be_read_never_blocks() {
    let world = World::new();
    let good = Operator::start(&world, "a", "Task id: t").input("Done.", false);
    let with = |key: &str, value: Value| {
        let mut input = good.clone();
        input[key] = value;
        input.to_string().into_bytes()
    };
    for input in [
        Vec::new(),
        b"{\"agent_type\": \"cod".to_vec(),
        b"\xff\x00\xfe".to_vec(),
        b"[]".to_vec(),
        with("agent_id", Value::Null),
        with("last_assistant_message", json!(7)),
    ] {
        world.feed(HOOK, input).exits(0).omits("decision").stdout_has("was not checked");
    }
    world.feed(HOOK, with("agent_type", json!("general-purpose"))).exits(0).prints("");
    // Without a record, nothing would count the returns.
    world.write("broken", "");
    world.feed(&format!("{HOOK} --dir broken"), good.to_string()).exits(0).omits("decision");
    for line in ["hook", "hook subagent-start", "--dir x hook subagent-stop --typo", "--registry no hook subagent-stop"]
    {
        assert!(!matches!(world.feed(line, good.to_string()).0.status.code(), Some(0 | 2)), "{line}");
    }
    assert!(!world.logs().exists() || world.out("task").is_empty());
    world.feed(HOOK, format!("\u{feff}{good}\r\n")).stdout_has("block");
}

#[test]
fn a_subagent_of_the_users_own_can_be_named_as_an_operator() {
    let world = World::new();
    let mut input = Operator::start(&world, "a", "Task id: t").input("Done.", false);
    input["agent_type"] = json!("reviewer");
    world.feed(&format!("{HOOK} --operator reviewer=gemini"), input.to_string()).stdout_has("Have gemini do the work");
}
