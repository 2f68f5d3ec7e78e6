//! The order itself: what is refused, how it is kept intact, and its worktree.

use std::fs;
use std::path::Path;

use cli_gateway::{AcceptRequest, CliSpec, Gateway, OrderRequest, Registry};

use crate::work::accepting::{ordered, workshop};
use crate::world::{World, assert_fits, text};

#[test]
fn an_order_that_cannot_be_kept_is_refused_with_its_reason() {
    World::new().run("order t --goal g").exits(2).stderr_has("in no git work tree");
    let Some(world) = workshop() else { return };
    for (options, reason) in [
        ("--scope 'src/[a'", "the glob `src/[a`"),
        ("--check 'no-such-program x'", "command not found"),
        ("--check 'tool && tool'", "no shell runs it"),
        ("--check \"tool 'x\"", "a quote is not closed"),
        ("--check ''", "it is empty"),
        ("--cli nobody --worktree", "cannot delegate to `nobody`"),
    ] {
        world.run(&format!("order t --goal g {options}")).exits(2).stderr_has(reason);
    }
    assert!(!world.path(".cli-gateway/worktrees").exists());
    world.run("accept t").exits(2).stderr_has("has no order");
    world.run("order t --goal g --scope 'scr/**'").exits(0).stderr_has("the scope `scr/**` matches no file");
}

#[test]
fn only_one_of_several_orders_at_once_is_made() {
    let Some(world) = workshop() else { return };
    let running: Vec<_> = (0..4).map(|_| world.start("order t --goal g")).collect();
    let mut statuses: Vec<_> = running.into_iter().map(|order| order.finish().0.status.code().unwrap()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 2, 2, 2]);
}

#[test]
fn the_printed_commands_carry_the_order_out_from_anywhere() {
    let Some(world) = workshop() else { return };
    let order = "order '任务 1' --dir ../elsewhere";
    let markdown =
        world.out(&format!("{order} --goal 'Fix it.' --cwd src --cli agent --keep-green --check 'tool touch out'"));
    world.run(&format!("{order} --show")).prints(&markdown);
    assert_fits("order", &world.json(&format!("{order} --show --json")));
    let commands: Vec<&str> = markdown.lines().filter_map(|line| line.strip_prefix("    cli-gateway ")).collect();
    let [ask, check, accept] = commands[..] else { panic!("{markdown}") };
    let receipt = world.run(&format!("{ask} -- write lib.txt fixed line done")).exits(0).receipt();
    world.run(check).exits(0);
    world.write("project/REPORT.md", receipt);
    world.run(accept).exits(0).stdout_has("src/out").stdout_has("by-product: check");
}

#[test]
fn an_altered_order_is_rejected_and_its_checks_are_not_run() {
    let Some(world) = ordered("--check 'tool touch ../ran'") else { return };
    world.fix();
    let record = world.run("order t --show").log();
    fs::write(&record, fs::read_to_string(&record).unwrap().replace("tests/**", "tasts/**")).unwrap();
    world.rejects("altered");
    assert!(!world.path("ran").exists());
}

#[test]
fn a_replaced_order_lacks_the_kept_seal_and_two_orders_are_rejected() {
    let Some(world) = ordered("") else { return };
    let first = world.json("order t --show --json")["record"].clone();
    fs::rename(text(&first["log_path"]), world.path("aside")).unwrap();
    world.run("order t --goal 'Anything goes.'").exits(2).stderr_has("which is missing");
    fs::remove_file(world.logs().join("ledger.txt")).unwrap();
    world.run("order t --goal 'Anything goes.'").exits(0);
    world.fix();
    world.run(&format!("accept t --seal {}", text(&first["seal"]))).exits(1).stdout_has("its seal is");
    world.run("accept t --seal ''").exits(1).stdout_has("at least 8");
    fs::rename(world.path("aside"), text(&first["log_path"])).unwrap();
    world.rejects("the task has 2 orders");
}

#[test]
fn a_check_that_now_leads_to_another_program_fails() {
    let Some(mut world) = ordered("--check 'tool exit 0'") else { return };
    world.fix();
    fs::create_dir(world.path("first")).unwrap();
    let name = world.program("tool").file_name().unwrap().to_owned();
    fs::hard_link(world.program("tool"), world.path("first").join(name)).unwrap();
    world.search_path.insert(0, world.path("first"));
    world.rejects("was not run: it leads to");
}

#[test]
fn checks_can_be_limited_to_registered_clis_that_are_no_agents() {
    let Some(world) = workshop() else { return };
    let program = world.program("tool").to_str().unwrap().to_owned();
    let registry = Registry::built_in().spec(CliSpec::new("tool").command(&program));
    let gateway = Gateway::new().log_dir(world.logs()).registry(registry);
    let order =
        |task: &str, check: &str| OrderRequest::new(task, "Look.").cwd(&world.folder).read_only(true).check(check);
    let refusal = |check: &str| gateway.order(&order("t", check).registered_checks_only(true)).unwrap_err().to_string();
    assert!(refusal("codex exec").contains("is an agent"));
    assert!(refusal("git push").contains("push"));

    gateway.order(&order("t", "tool exit 0").registered_checks_only(true)).unwrap();
    assert!(gateway.accept(&AcceptRequest::new("t")).unwrap().accepted);
    gateway.order(&order("u", &format!("'{program}' touch ../ran"))).unwrap();
    let calls = world.calls();
    assert!(gateway.accept(&AcceptRequest::new("u").registered_checks_only(true)).unwrap().rejected());
    assert_eq!(world.calls(), calls);
}

/// Has the delegate do these things in the order's worktree, and gives that.
fn work_in_worktree(world: &World, actions: &str) -> String {
    let root = text(&world.json("order t --show --json")["root"]).to_owned();
    world.run(&format!("ask --task-id t --cwd '{root}' agent go -- {actions} line done")).exits(0);
    root
}

#[test]
fn accepted_work_is_applied_without_its_by_products() {
    let Some(world) = workshop() else { return };
    world.write("project/src/draft.txt", "uncommitted");
    world.run("order t --goal g --cli agent --worktree --keep-green --check 'tool touch out.txt'").exits(0);
    let root = work_in_worktree(&world, "touch src/draft.txt rename README.md 读我.md write .agent/state x");
    world.write("project/tests/lib.txt", "the foreman went on");
    assert!(!Path::new(&root).starts_with(&world.folder) && world.read("project/src/draft.txt") == "uncommitted");

    world.run("accept t --apply").exits(0).stdout_has("accepted, and applied to");
    assert_eq!(world.read("project/src/draft.txt"), "uncommittedx");
    assert_eq!(world.read("project/读我.md"), "README.md\none\ntwo\n");
    assert_eq!(world.read("project/tests/lib.txt"), "the foreman went on");
    for gone in
        [root.into(), world.path("project/README.md"), world.path("project/out.txt"), world.path("project/.agent")]
    {
        assert!(!gone.exists(), "{}", gone.display());
    }
    world.run("accept t --apply").exits(0).stdout_has("applied to");
}

#[test]
fn work_that_conflicts_or_is_rejected_stays_in_its_worktree() {
    let Some(world) = ordered("--worktree") else { return };
    let root = work_in_worktree(&world, "write src/lib.txt fixed write src/new.txt x");
    world.write("project/src/lib.txt", "the foreman's");
    world.run("accept t --apply").exits(1).stdout_has("not applied");
    world.git("checkout src/lib.txt");
    work_in_worktree(&world, "write tests/lib.txt weaker");
    world.run("accept t --apply").exits(1).stdout_has("rejected");
    assert!(Path::new(&root).join("src/new.txt").exists() && !world.path("project/src/new.txt").exists());
}

#[test]
fn a_file_that_is_too_large_for_a_patch_lands_unless_it_conflicts() {
    let Some(world) = ordered("--worktree") else { return };
    fs::File::create(world.path("large")).unwrap().set_len(33 << 20).unwrap();
    work_in_worktree(&world, &format!("rename '{}' src/large write src/lib.txt fixed", world.path("large").display()));
    let own = world.write("project/src/large", "the foreman's");
    world.run("accept t --apply").exits(1).stdout_has("conflicts with what the tree has now in src/large");
    assert_ne!(world.read("project/src/lib.txt"), "fixed");
    fs::remove_file(&own).unwrap();
    world.run("accept t --apply").exits(0);
    assert_eq!((own.metadata().unwrap().len(), world.read("project/src/lib.txt")), (33 << 20, "fixed".into()));
}

#[test]
fn there_is_nothing_to_apply_without_a_worktree() {
    let Some(world) = ordered("") else { return };
    world.run("accept t --apply").exits(2).stderr_has("no worktree");
}

#[test]
fn the_printed_ask_has_the_level_that_the_work_needs_if_the_delegate_has_it() {
    let Some(world) = workshop() else { return };
    world.link(&world.program("tool"), "codex");
    let order = world.run("order t --goal g --cli codex --cli agent").exits(0);
    order.stdout_has("--access edit codex PROMPT").stdout_has(" agent PROMPT").omits("edit agent");
    world.run("order u --goal g --cli codex --read-only").exits(0).stdout_has("--access read codex PROMPT");
}

#[test]
fn applied_work_does_not_vouch_for_another_report() {
    let Some(world) = workshop() else { return };
    let order = world.json("order t --goal g --worktree --json");
    let receipt = world.run(&format!("run --task-id t --cwd '{}' tool write new x", text(&order["root"]))).receipt();
    world.feed("accept t --apply --report -", &receipt).exits(0);
    world.feed("accept t --report -", &receipt).exits(0);
    let false_report = format!("{receipt}\n\n> 80 tests pass\n");
    world.feed("accept t --report -", false_report).exits(2).stderr_has("applied without this report");
}

#[test]
fn a_checks_own_script_goes_with_the_tests_unless_the_scope_names_it() {
    for (scope, status) in [("", 1), ("--scope check.sh", 0)] {
        let Some(world) = workshop() else { return };
        world.play("sh", &["file", "check.sh"]);
        world.write("project/check.sh", "not ok 1 - it\n");
        world.run(&format!("order t --goal g --check 'sh check.sh' {scope}")).exits(0);
        world.delegate("write check.sh 'ok 1 - it' line done").exits(0);
        world.run("accept t").exits(status);
    }
}

#[test]
fn a_new_ignore_rule_does_not_hide_a_protected_file() {
    for (rule, status) in [("conftest.py", 1), ("unrelated", 0)] {
        let Some(world) = workshop() else { return };
        world.run("order t --goal g --cli agent --protect 'tests/**'").exits(0);
        let hidden = if status == 1 { "write tests/conftest.py skip" } else { "" };
        world.delegate(&format!("write .gitignore {rule} {hidden} line done")).exits(0);
        let verdict = if status == 1 { "a new rule in .gitignore hides it" } else { "t: accepted" };
        world.run("accept t").exits(status).stdout_has(verdict);
    }
}
