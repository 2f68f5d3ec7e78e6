//! An order's worktree stays apart from the user's repository, and its removal loses nothing.

use std::fs;
use std::path::PathBuf;

use crate::work::landing::project;
use crate::world::{Launch, World};

impl World {
    /// The one folder into which files were saved.
    fn saved(&self) -> PathBuf {
        let folders: Vec<_> = fs::read_dir(self.path(".cli-gateway/saved")).unwrap().collect();
        assert_eq!(folders.len(), 1);
        folders[0].as_ref().unwrap().path()
    }
}

#[test]
fn a_call_of_the_task_runs_in_the_same_folder_of_its_worktree() {
    let Some(mut world) = project() else { return };
    let worktree = world.work_aside("t", "", "write new x");
    world.chain("args = ['write', 'by-chain', 'x']");
    world.run_chain("--task-id t").exits(0);
    world.folder = world.path("project/src");
    world.run("run --task-id t tool write inner x").exits(0);
    world.folder = world.home.clone();
    world.run("ask --task-id t agent go -- write from-afar x line done").exits(0);
    assert!(["new", "by-chain", "src/inner", "from-afar"].iter().all(|name| worktree.join(name).exists()));
    world.git("-C project status --porcelain").prints("");

    world.run("order t --drop").exits(0);
    world.run("ask --task-id t agent go").exits(2).stderr_has("the agent would edit your own tree");
}

#[test]
fn gits_variables_do_not_follow_a_call_into_the_worktree() {
    let Some(world) = project() else { return };
    world.work_aside("t", "", "");
    let mut call = world.command("run --task-id t tool env GIT_INDEX_FILE env GIT_DIR");
    call.env("GIT_INDEX_FILE", ".git/index").env("GIT_DIR", world.path("project/.git"));
    call.ran().exits(0).prints("<unset>\n<unset>\n");
}

#[test]
fn ignored_files_commits_and_nested_repositories_are_kept_and_named_but_caches_are_not() {
    let Some(world) = project() else { return };
    world.write("project/.gitignore", "lib/\nnode_modules/\nclone/\n");
    world.commit();
    let git = |line: &str| format!("call git {line} ';'");
    let actions = [
        "write src/lib/helper h write node_modules/a/b x write out/CACHEDIR.TAG x write out/.gitignore * write out/big x write new x".into(),
        git("init -q clone"),
        git("commit -q --allow-empty -m left"),
        git("checkout -q --detach HEAD^"),
    ];
    let worktree = world.work_aside("t", "", &actions.join(" "));
    let left = world.git(&format!("-C '{}' rev-parse HEAD@{{1}}", worktree.display())).text();
    let ran = world.run("accept t --apply").exits(0).stdout_has("src/lib/helper").stdout_has(&left[..12]);
    ran.stdout_has(&world.saved().display().to_string()).omits("node_modules").omits("out/big");
    assert!(world.saved().join("src/lib/helper").exists() && world.saved().join("clone/.git").exists());
    world.git("rev-list --all").stdout_has(&left);
    world.assert_no_worktree_is_left();
}

#[test]
fn a_dropped_order_is_closed_and_only_its_work_is_saved() {
    let Some(world) = project() else { return };
    world.write("project/draft", "as the order found it");
    world.work_aside("t", "", "touch long write new x");
    world.write("project/draft", "later");
    world.run("order t --drop").exits(0).stdout_has("t: dropped");
    assert_eq!(fs::read_dir(world.saved()).unwrap().count(), 2);
    world.assert_no_worktree_is_left();
    world.run("order t --drop").exits(0);
    world.run("accept t").exits(2).stderr_has("was dropped");
    world.run("order u --drop").exits(2).stderr_has("has no order");
}

#[test]
fn what_the_repository_has_lost_meanwhile_is_named_with_the_way_back() {
    let Some(world) = project() else { return };
    world.git("branch feature");
    world.write("project/long", "stashed");
    world.git("stash -q");
    let [branch, stash] =
        ["feature", "stash"].map(|name| world.git(&format!("rev-parse {name}")).text()[..12].to_owned());
    let outside = format!("write '{0}/.git/hooks/pre-push' x write '{0}/tests/lib.txt' loose", world.folder.display());
    let git = "call git branch -qD feature ';' call git stash clear ';' call git config user.name Agent ';'";
    world.work_aside("t", "--protect tests", &format!("write new x {git} {outside}"));
    let warnings = world.json("accept t --json")["warnings"].to_string();
    let ways_back = [format!("git branch feature-before {branch}"), format!("git stash store {stash}")];
    for words in ways_back.iter().map(String::as_str).chain(["user.name", "hooks/pre-push", "tests/lib.txt"]) {
        assert!(warnings.contains(words), "no `{words}` in {warnings}");
    }
}

#[cfg(unix)]
#[test]
fn a_submodule_is_a_repository_there_and_the_users_is_left_alone() {
    let Some(world) = project() else { return };
    world.git("clone -q . ../lib");
    world.git("-c protocol.file.allow=always submodule -q add ../lib vendor/lib");
    world.commit();
    let worktree = world.work_aside("t", "", "write new x");
    let there = format!("-C '{}'", worktree.display());
    world.git(&format!("{there} submodule -q update --init"));
    world.git(&format!("{there} status --porcelain")).prints("?? new\n");
    world.git(&format!("{there} -C vendor/lib rev-parse --show-toplevel")).stdout_has(worktree.to_str().unwrap());
    world.run("accept t --apply").exits(0).omits("warning");
    world.git("-C vendor/lib status --porcelain").prints("");

    world.work_aside("u", "", "write other x call git -C vendor/lib commit -q --allow-empty -m inner ';'");
    world.run("accept u --apply").exits(0).stdout_has("vendor/lib");
    world.git(&format!("-C '{}/vendor/lib' log -1 --format=%s", world.saved().display())).prints("inner\n");
}

#[cfg(unix)]
#[test]
fn an_order_that_is_killed_leaves_nothing_once_the_next_command_has_run() {
    let Some(world) = project() else { return };
    let git = which::which("git").unwrap();
    fs::remove_file(world.program("git")).unwrap();
    let pass = ["pass-to", git.to_str().unwrap()];
    for word in ["worktree", "checkout-index", "--refresh", "for-each-ref"] {
        world.play("git", &[&["if-arg", word, "kill", "parent", "or"], &pass[..]].concat());
        assert!(world.run("order t --goal g --worktree").0.status.code().is_none());
        world.play("git", &pass);
        world.run(&format!("order next{word} --goal g --check tool")).exits(0).omits("warning");
        world.assert_no_worktree_is_left();
    }
}

#[test]
#[cfg(not(target_os = "macos"))]
fn what_a_killed_chain_left_in_its_worktree_is_saved() {
    let Some(world) = project() else { return };
    world.chain("worktree = true, args = ['write', 'half-done', 'x', 'hold', '~/held', 'hang']");
    let running = world.start(&world.chain_line(""));
    world.wait_for("held");
    drop(running);
    crate::world::until(|| !world.is_held("held"));
    world.run("order t --goal g").exits(0).stderr_has("half-done");
    assert_eq!(fs::read_dir(world.saved()).unwrap().count(), 1);
    world.assert_no_worktree_is_left();
}

#[test]
fn an_order_can_be_made_in_a_worktree_of_the_users_own() {
    let Some(mut world) = project() else { return };
    world.git("worktree add -q ../second");
    world.folder = world.path("second");
    let worktree = world.work_aside("t", "", "touch long");
    world.run("accept t --apply").exits(0).omits("warning");
    assert!(world.read("second/long").ends_with('x') && !worktree.exists());
    world.git("status --porcelain").prints(" M long\n");
}
