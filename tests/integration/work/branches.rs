//! `accept --branch`: the judged work becomes a commit, and nothing of the user's moves.

use crate::work::landing::{lines, project};
use crate::world::{World, text};

#[test]
fn the_commit_holds_the_work_and_none_of_the_users_uncommitted_edits() {
    let Some(world) = project() else { return };
    world.write("project/long", lines(&[(30, "uncommitted")]));
    world.write("project/staged", "staged");
    world.git("add staged");
    let edited = lines(&[(2, "two"), (30, "uncommitted")]);
    world.work_aside(
        "任务",
        "--keep-green --check 'tool touch litter'",
        &format!("write long '{edited}' write 新 new remove README.md"),
    );
    let before = world.git("status --porcelain --branch").text();

    let acceptance = world.run("accept 任务 --branch fix/登录 --json").exits(0).json();
    world.git("status --porcelain --branch").prints(&before);
    world.git("diff --name-status -z main fix/登录").prints("D\0README.md\0M\0long\0A\0新\0");
    world.git("show fix/登录:long").prints(lines(&[(2, "two")]));
    let trailers = format!("Do it.\nTask: 任务\nAcceptance: {}\n\n", text(&acceptance["record"]["seal"]));
    world.git("log -1 --format=%s%n%(trailers) fix/登录").prints(trailers);
    world.assert_no_worktree_is_left();

    world.run("accept 任务 --branch fix/登录").exits(0).stdout_has("任务: accepted, on the branch fix/登录");
    world.git("rev-list --count main..fix/登录").prints("1\n");
    world.run("accept 任务 --apply").exits(0);
    assert_eq!(world.read("project/long"), edited);
}

#[test]
fn work_that_needs_uncommitted_edits_waits_until_they_are_committed() {
    for (check, actions, why) in [
        ("exit 0", "touch draft", "uncommitted edits in draft"),
        ("exit 0", "rename draft final", "uncommitted edits in draft"),
        ("fail-without draft", "touch new", "on the merged result"),
    ] {
        let Some(world) = project() else { return };
        world.write("project/draft", "draft");
        world.work_aside("t", &format!("--keep-green --check 'tool {check}'"), actions);
        world.run("accept t --branch fix").exits(1).stdout_has(why);
        world.git("branch --list fix").prints("");
        world.commit();
        world.run("accept t --branch fix").exits(0);
        world.git("rev-parse fix^").prints(world.git("rev-parse main").text());
    }
}

#[test]
fn the_agents_commits_are_kept_if_they_add_up_to_the_work() {
    let commit = |name: &str| format!("write {name} x call git add {name} ';' call git commit -qm {name} ';'");
    for (rest, subjects) in [("", "Do it.\nb\na\n"), ("write c x", "Do it.\n")] {
        let Some(world) = project() else { return };
        let worktree = world.work_aside("t", "", &format!("{} {} {rest}", commit("a"), commit("b")));
        let tip = world.git(&format!("-C '{}' rev-parse HEAD", worktree.display())).text();
        let ran = world.run("accept t --branch fix").exits(0);
        assert_eq!(ran.text().contains("kept as refs/cli-gateway/"), !rest.is_empty());
        world.git("log --format=%s main..fix").prints(subjects);
        world.git("rev-list --all").stdout_has(&tip);
    }
}

#[test]
fn a_name_that_is_taken_or_malformed_changes_nothing() {
    let Some(world) = project() else { return };
    let worktree = world.work_aside("t", "", "write new x");
    world.run("accept t --branch 'a b'").exits(2).stderr_has("no name for a branch");
    world.run("accept t --branch main").exits(1).stdout_has("exists already");
    world.run("accept t --branch main/inner").exits(1).stdout_has("make the branch main/inner");
    assert!(worktree.exists() && world.json("task t --json")["acceptance"]["branch"].is_null());
    world.run("accept t --branch fix").exits(0);
}

#[cfg(unix)]
#[test]
fn the_commit_holds_what_git_add_would_store_by_the_starts_configuration() {
    let Some(world) = project() else { return };
    world.write("project/.gitattributes", "*.txt text\n*.big filter=shout\n*.new filter=later\n");
    world.commit();
    let tool = world.program("tool");
    world.git(&format!("config filter.shout.clean \"'{}' upper\"", tool.display()));
    world.work_aside("t", "", "write a.txt 'a\r\n' write b.big b write c.new c");
    for name in ["shout", "later"] {
        world.git(&format!("config filter.{name}.clean \"'{}' touch ~/ran\"", tool.display()));
    }
    world.run("accept t --branch fix").exits(0);
    world.git("show fix:a.txt fix:b.big fix:c.new").prints("a\nBc");
    assert!(!world.path("ran").exists());
}

#[test]
fn a_repository_with_no_commit_or_with_sha256_will_do() {
    for format in ["sha1", "sha256"] {
        let Some(world) = World::with_git() else { return };
        world.git(&format!("init -q --object-format={format}"));
        world.run("order t --goal g --worktree").exits(0);
        world.run("run --task-id t tool write new x").exits(0);
        world.run("accept t --branch fix").exits(0).omits("warning");
        world.git("show fix:new").prints("x");
    }
}
