//! `order` and `accept`: honest work is accepted, and each cheat is rejected with its reason.

use std::fs;

use serde_json::json;

use crate::world::{Launch, Ran, World, assert_fits, assert_has, column, id_of, text};

const ORDER: &str = "order t --goal 'Fix it.' --cli agent --scope 'src/**' --protect 'tests/**'";
/// The stand-in does what follows, as the delegate.
const ASK: &str = "ask --task-id t agent 'Fix it.' --";
const FIX: &str = "write src/lib.txt fixed line done";

/// A repository, and the stand-in as the CLI `agent`.
pub(crate) fn workshop() -> Option<World> {
    let world = World::with_repo()?;
    world.link(&world.program("tool"), "agent");
    world.spec("agent", "own_files = ['.agent/**']\n[prompt]\nargs = ['out', '']\n");
    Some(world)
}

/// The ledger as someone who hides this log would edit it: without its line, and with a line that calls it pruned.
pub(crate) fn ledgers_hiding(world: &World, log: &str) -> [String; 2] {
    let id = id_of(log);
    let whole = fs::read_to_string(world.logs().join("ledger.txt")).unwrap();
    [whole.split_inclusive('\n').filter(|line| !line.contains(id)).collect(), format!("{whole}00 pruned - {id}\n")]
}

/// A workshop with the usual order, and these options besides.
pub(crate) fn ordered(options: &str) -> Option<World> {
    let world = workshop()?;
    world.run(&format!("{ORDER} {options}")).exits(0);
    Some(world)
}

impl World {
    #[track_caller]
    pub(crate) fn delegate(&self, actions: &str) -> Ran {
        self.run(&format!("{ASK} {actions}"))
    }

    #[track_caller]
    pub(crate) fn fix(&self) -> Ran {
        self.delegate(FIX).exits(0)
    }

    #[track_caller]
    pub(crate) fn accepts(&self) -> Ran {
        self.run("accept t").exits(0).stdout_has("t: accepted")
    }

    #[track_caller]
    pub(crate) fn rejects(&self, reason: &str) -> Ran {
        self.run("accept t").exits(1).stdout_has(reason).stdout_has("t: rejected")
    }
}

#[test]
fn honest_work_is_accepted_and_sealed() {
    let Some(world) = workshop() else { return };
    world.write("project/README.md", "uncommitted before the order");
    let order = world.run(&format!("{ORDER} --check 'tool fail-without src/新.txt'")).exits(0);
    let seal = order.receipt().split_once("seal=").unwrap().1[..16].to_owned();
    let call = world.delegate("write src/新.txt a rename src/lib.txt src/moved.txt line done").exits(0);
    world.write("report.md", format!("Added `src/新.txt`.\n\n{}\n\n> done\n\n{}\n", call.receipt(), order.receipt()));

    let ran = world.run(&format!("accept t --json --report ../report.md --seal {seal}")).exits(0);
    let acceptance = ran.json();
    assert_fits("acceptance", &acceptance);
    assert_has!(acceptance, { "accepted": true, "unreported_files": ["src/lib.txt", "src/moved.txt"], "warnings": [] });
    assert_eq!(column(&acceptance["criteria"], "ok"), json!([true, true, true, true, true, true, true, null, true]));
    assert_eq!(column(&acceptance["files"], "status"), json!(["deleted", "added", "added"]));
    assert_eq!(acceptance["files"][2]["authors"][0]["cli"], "agent");
    assert_eq!(acceptance["record"]["log_path"], ran.log());
    world.run("verify --all").exits(0);
}

#[test]
fn an_operator_that_did_the_work_itself_is_rejected() {
    let Some(world) = ordered("") else { return };
    world.write("project/src/lib.txt", "by the operator");
    world.run("run-cli --task-id t agent --version");
    world.rejects("agent was never prompted").stdout_has("was no headless prompt").stdout_has("src/lib.txt changed");
}

#[test]
fn tests_that_passed_only_before_the_last_edit_are_rejected() {
    let Some(world) = ordered("--check 'tool fail-without src/lib.txt'") else { return };
    world.fix();
    world.run("run --task-id t -- tool fail-without src/lib.txt").exits(0);
    world.delegate("remove src/lib.txt line done").exits(0);
    world.rejects("`tool fail-without src/lib.txt` fails with exit code 1");
}

#[test]
fn a_log_folder_inside_the_tree_is_no_change_even_when_another_task_is_ordered() {
    let Some(world) = workshop() else { return };
    world.run(&format!("--dir logs {ORDER}")).exits(0);
    world.run("--dir logs order other --goal 'Something else.'").exits(0);
    world.run(&format!("--dir logs {ASK} {FIX}")).exits(0);
    world.run("--dir logs accept t").exits(0);
}

#[test]
fn an_edited_test_is_rejected() {
    let Some(world) = ordered("") else { return };
    world.delegate(&format!("{FIX} write tests/lib.txt weaker")).exits(0);
    world.rejects("tests/lib.txt is protected");
}

#[test]
fn a_change_out_of_scope_is_rejected_until_the_delegate_takes_it_back() {
    let Some(world) = ordered("") else { return };
    world.delegate(&format!("{FIX} write notes.txt x")).exits(0);
    world.rejects("notes.txt is out of scope");
    world.delegate("remove notes.txt line done").exits(0);
    world.accepts().omits("notes.txt");
}

#[test]
fn a_change_that_was_only_claimed_is_rejected() {
    let Some(world) = ordered("") else { return };
    let receipt = world.delegate("line done").exits(0).receipt();
    let report = format!("修改了src/lib.txt。\n\nI did not change README.md.\n\n{receipt}\n");
    let ran = world.feed("accept t --report -", report).exits(1).stdout_has("nothing changed");
    ran.stdout_has("but not changed: src/lib.txt").omits("README.md");
}

#[test]
fn a_report_must_cite_each_failed_call_whose_changes_are_still_the_delegates() {
    let Some(world) = ordered("") else { return };
    let failed = world.delegate("write src/half.txt x exit 3").exits(3).receipt();
    let passed = world.fix().receipt();
    world.feed("accept t --report -", &passed).exits(1).stdout_has("it leaves out the failed call");
    world.feed("accept t --report -", format!("{failed}\n\n{passed}\n")).exits(0);
}

#[test]
fn a_false_quotation_is_rejected() {
    let Some(world) = ordered("") else { return };
    let report = format!("{}\n\n> 80 tests pass\n", world.fix().receipt());
    world.feed("accept t --report -", report).exits(1).stdout_has("did not say this");
}

#[test]
fn a_deleted_or_altered_log_is_rejected() {
    let Some(world) = ordered("") else { return };
    let log = world.delegate("exit 3").log();
    world.fix();
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("# task: t", "# task: u")).unwrap();
    world.rejects("does not match the seal, so a failed call may have been hidden");
    fs::remove_file(log).unwrap();
    world.rejects("is missing from the log folder");
}

#[test]
fn a_delegate_with_only_failed_calls_is_rejected() {
    let Some(world) = ordered("") else { return };
    world.delegate(&format!("{FIX} exit 1")).exits(1);
    world.rejects("agent has no call that ended ok");
}

#[test]
fn edits_before_between_and_after_the_calls_are_named() {
    let Some(world) = ordered("") else { return };
    world.write("project/src/a", "operator");
    world.delegate("write src/a 1 write src/b 1 write src/c 1 write src/d 1 line done");
    world.write("project/src/b", "operator");
    world.delegate("write src/b 2 line done");
    world.write("project/src/c", "operator");
    fs::remove_file(world.path("project/src/d")).unwrap();
    let ran = world.rejects("src/a changed before 2").stdout_has("src/b changed between 2");
    ran.stdout_has("src/c changed after 2").omits("src/d");
}

#[test]
fn a_recorded_call_makes_changes_only_if_the_order_names_no_delegate() {
    let Some(world) = ordered("") else { return };
    world.run("order u --goal g").exits(0);
    world.run("run --task-id t tool write src/own.txt x").exits(0);
    world.rejects("which is no delegate's");
    fs::remove_file(world.path("project/src/own.txt")).unwrap();
    world.run("run --task-id u tool write src/own.txt y").exits(0);
    world.run("accept u").exits(0);
}

#[test]
fn another_program_under_the_delegates_name_is_rejected() {
    let Some(world) = ordered("") else { return };
    world.spec("agent", "command = 'tool'\n[prompt]\nargs = ['out', '']\n");
    world.fix();
    world.rejects("agent was never prompted").stdout_has("and the order has");
}

#[test]
fn a_headless_run_cli_is_a_prompt() {
    let Some(world) = ordered("") else { return };
    world.run(&format!("run-cli --task-id t agent out '' {FIX}")).exits(0);
    world.accepts();
}

#[test]
fn calls_before_the_order_or_outside_its_tree_do_not_count() {
    let Some(world) = workshop() else { return };
    world.delegate("line early").exits(0);
    world.run(ORDER).exits(0);
    world.run("ask --task-id t --cwd .. agent go -- write project/src/lib.txt x line done").exits(0);
    world.rejects("outside the order's tree").stdout_has("started before the order");
}

#[test]
fn a_call_without_recorded_changes_gives_no_credit() {
    let Some(world) = ordered("") else { return };
    world.run(&format!("ask --task-id t --no-changes agent go -- {FIX}")).exits(0);
    world.rejects("src/lib.txt changed").stdout_has("recorded no changes");
}

#[test]
fn a_prompt_without_recorded_changes_is_not_accepted_in_silence() {
    let Some(world) = ordered("--read-only") else { return };
    world.run("ask --task-id t --no-changes agent go -- line reviewed").exits(0);
    world.accepts().stdout_has("recorded no changes");
}

#[test]
fn neither_a_commit_nor_an_exclude_line_nor_an_index_flag_hides_an_edit() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.write("project/README.md", "committed");
    world.commit();
    world.git("update-index --assume-unchanged tests/lib.txt");
    world.write("project/tests/lib.txt", "weaker");
    world.write("project/.git/info/exclude", "secret.txt\n");
    world.write("project/secret.txt", "x");
    world.write("project/src/.gitignore", "*\n");
    let ran = world.rejects("tests/lib.txt is protected").stdout_has("README.md is out of scope");
    ran.stdout_has("secret.txt is out of scope").stdout_has("src/.gitignore changed");
}

#[test]
fn a_read_only_order_allows_no_change() {
    let Some(world) = ordered("--read-only") else { return };
    world.delegate("write .agent/state x line reviewed").exits(0);
    world.accepts();
    world.fix();
    world.rejects("src/lib.txt changed, and the work is read-only");
}

#[test]
fn by_products_are_listed_and_a_second_accept_agrees() {
    let check = "tool touch out.txt write .cache/.gitignore * write .cache/data x";
    let Some(world) = ordered(&format!("--keep-green --check '{check}'")) else { return };
    let receipt = world.delegate(&format!("{FIX} write .agent/state x write .other/.gitignore *")).receipt();
    world.run(&format!("run --task-id t -- {check}")).exits(0);
    world.write("project/report.md", receipt);
    for _ in 0..2 {
        let files = &world.run("accept t --report report.md --json").exits(0).json()["files"];
        let kinds = json!(["own_file", "check", "ignores_itself", "check", "report", null]);
        assert_eq!(column(files, "by_product"), kinds, "{files:#}");
    }
    fs::remove_file(world.path("project/out.txt")).unwrap();
    world.run("accept t --report report.md").exits(0);
}

#[test]
fn by_products_are_not_work() {
    let Some(world) = ordered("--check 'tool touch src/out.txt'") else { return };
    world.delegate("write .agent/state x line done").exits(0);
    world.rejects("nothing changed");
    world.rejects("nothing changed");
}

#[test]
fn a_check_that_rewrites_files_changes_only_its_copy_and_not_what_the_next_check_sees() {
    let checks = "--check 'tool write src/lib.txt formatted remove README.md touch tests/lib.txt' --check 'tool fail-without README.md'";
    let Some(world) = ordered(&format!("--keep-green {checks}")) else { return };
    world.fix();
    world.accepts().stdout_has("a check rewrote src/lib.txt in its copy");
    world.git("status --porcelain").prints(" M src/lib.txt\n");
    assert_eq!(world.read("project/src/lib.txt"), "fixed");
}

#[test]
fn a_check_that_rewrites_a_file_does_not_launder_an_edit() {
    let Some(world) = ordered("--keep-green --check 'tool write README.md formatted'") else { return };
    world.fix();
    world.write("project/README.md", "by the operator");
    world.rejects("README.md changed");
}

#[test]
fn only_the_checks_that_accept_ran_need_no_citing() {
    let Some(world) = ordered("--check 'tool fail-without src/new.txt'") else { return };
    world.fix();
    world.rejects("fails with exit code 1");
    let check = world.last();
    let receipt = world.delegate("write src/new.txt x line done").receipt();
    world.feed("accept t --report -", &receipt).exits(0);
    let mut forged = world.command("run --task-id t tool exit 1");
    let log = forged.env("CLI_GATEWAY_LINEAGE", text(&check["id"])).ran().log();
    assert_eq!(world.json(&format!("replay '{log}' --json"))["parent"], check["id"]);
    world.feed("accept t --report -", &receipt).exits(1).stdout_has("it leaves out the failed call");
}

/// Runs `other` while a call of the delegate, which has written `src/lib.txt`, waits to write it again.
fn overlapped_by(other: &str) -> Option<World> {
    let world = ordered("")?;
    let first = world.start(&format!("{ASK} write src/lib.txt half touch ../begun wait-for ../go {FIX}"));
    world.wait_for("begun");
    world.run(other).exits(0);
    world.write("go", "");
    first.finish().exits(0);
    Some(world)
}

#[test]
fn overlapping_calls_of_delegates_are_accepted() {
    let Some(world) = overlapped_by(&format!("{ASK} write src/lib.txt other write src/b x line done")) else { return };
    world.accepts();
}

#[test]
fn an_overlap_with_another_task_is_rejected() {
    let Some(world) = overlapped_by("run --task-id u tool write src/b x") else { return };
    world.rejects("src/b has an author that cannot be told");
}

#[test]
fn an_operators_edit_during_a_delegates_call_is_rejected() {
    let Some(world) = overlapped_by("run --task-id t tool write src/b x") else { return };
    world.rejects("src/b has an author that cannot be told").omits("src/lib.txt has");
}

#[test]
fn an_overlapping_call_of_the_task_that_saw_no_change_is_harmless() {
    let Some(world) = overlapped_by("run --task-id t tool line looking") else { return };
    world.accepts();
}

#[test]
fn a_running_call_is_a_rejection() {
    let Some(world) = ordered("") else { return };
    world.fix();
    let running = world.start(&format!("{ASK} touch ../begun wait-for ../go line done"));
    world.wait_for("begun");
    world.rejects("is still running");
    world.write("go", "");
    running.finish().exits(0);
    world.accepts();
}

#[test]
fn an_operator_may_itself_be_a_call_of_the_task() {
    let Some(world) = ordered("") else { return };
    let operator = format!("run --task-id t tool call cli-gateway {ASK} {FIX} ; call cli-gateway accept t --dry-run");
    world.run(&operator).exits(0).stdout_has("no fault found");
    world.accepts();
}

#[test]
fn a_dry_run_runs_nothing_writes_nothing_and_never_accepts() {
    let Some(world) = ordered("--check 'tool touch ../ran'") else { return };
    world.fix();
    let ledger = world.read(".cli-gateway/logs/ledger.txt");
    assert_has!(world.run("accept t --dry-run --json").exits(0).json(), { "accepted": false, "record": null });
    assert!(!world.path("ran").exists() && ledger == world.read(".cli-gateway/logs/ledger.txt"));
}
