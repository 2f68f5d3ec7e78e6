//! Work that was left open in log format 2, before trees were kept: orders, a worktree, a chain's run and a bundle.
//!
//! Those logs name their folder and their programs, so they are put back at the very place where they were made.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::world::{World, column, example_program, source};

const HOME: &str = "/tmp/old-work";
const FIXTURE: &str = "tests/fixtures/open-work-2";
const WORKTREE: &str = "side-6a32a2a6";

/// A world whose commands start in this project. The file keeps other tests out of the folder.
fn reopened(project: &str) -> (World, File) {
    let turn = File::create(format!("{HOME}.lock")).unwrap();
    turn.lock().unwrap();
    let _ = fs::remove_dir_all(HOME);
    let mut world = World::new();
    (world.home, world.folder) = (HOME.into(), Path::new(HOME).join(project));
    world.search_path = vec![world.path("bin")];
    world.copy_in(FIXTURE, ".");
    world.copy_in(&format!("{FIXTURE}/logs"), ".cli-gateway/logs");
    world.copy_in(&format!("{FIXTURE}/logs/.orders"), ".cli-gateway/logs/.orders");
    world.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
    world.spec("agent", "[prompt]\nargs = ['out', '']\n");
    world.spec("tool", "");
    fs::create_dir(world.path("bin")).unwrap();
    symlink(which::which("git").unwrap(), world.program("git")).unwrap();
    for name in ["tool", "agent"] {
        // A program that this process had written could still be busy when it is run.
        assert!(
            Command::new("cp").arg(example_program("stand-in")).arg(world.program(name)).status().unwrap().success()
        );
    }
    world.copy_in(&format!("{FIXTURE}/committed"), project);
    world.git("init -q");
    world.commit();
    if source(&format!("{FIXTURE}/{project}")).exists() {
        world.git("rm -q *.txt");
        world.git("reset -q");
        world.copy_in(&format!("{FIXTURE}/{project}"), project);
    }
    if project == "side" {
        let place = format!(".cli-gateway/worktrees/{WORKTREE}");
        world.git(&format!("worktree add -q --detach --no-checkout ../{place}"));
        world.git(&format!("-C ../{place} reset -q"));
        world.copy_in(&format!("{FIXTURE}/{WORKTREE}"), &place);
    }
    (world, turn)
}

#[test]
fn an_open_order_is_applied_from_its_worktree_and_merged_with_later_edits() {
    let (world, _turn) = reopened("side");
    world.write("side/long.txt", world.read("side/long.txt").replace("\n28\n", "\nlater\n"));
    world.run("accept side --apply").exits(0).stdout_has("accepted, and applied to");
    let long = world.read("side/long.txt");
    assert!(["\ntwo\n", "\nuncommitted\n", "\nlater\n"].iter().all(|line| long.contains(line)), "{long}");
    assert_eq!([world.read("side/draft.txt"), world.read("side/new.txt")], ["draft\nx", "new"]);
    assert!(!world.path("side/gone.txt").exists());
    world.assert_no_worktree_is_left();
    world.run("verify --all").exits(0);
}

#[test]
fn an_open_order_can_be_dropped_and_its_work_is_saved() {
    let (world, _turn) = reopened("side");
    world.run("order side --drop").exits(0).stdout_has("draft.txt").stdout_has("long.txt").stdout_has("new.txt");
    world.assert_no_worktree_is_left();
}

#[test]
fn an_open_order_in_place_is_accepted() {
    let (world, _turn) = reopened("here");
    world.run("accept here").exits(0).stdout_has("here: accepted");
    world.run("accept here --branch fix").exits(0);
    world.git("diff --name-only -z main fix").prints("new.txt\0短.txt\0");
}

#[test]
fn a_chain_that_waited_to_apply_goes_on_and_pays_for_nothing_twice() {
    let (world, _turn) = reopened("chain");
    let result = world.json("chain ../chain.toml --task-id chain --resume --approve land --json");
    assert_eq!(column(&result["steps"], "status"), json!(["reused", "ok"]));
    assert_eq!([world.read("chain/短.txt"), world.read("chain/new.txt")], ["one\nx", "new"]);
    assert!(!world.path("paid").exists());
}

#[test]
fn the_patch_of_several_calls_is_still_given_and_its_bundle_verifies() {
    let (world, _turn) = reopened("done");
    world.run("verify --bundle ../done.zip").exits(0).stdout_has("Its work is accepted");
    world.write("work.patch", world.out("task done --diff"));
    world.git("add -A");
    let accepted = world.git("write-tree").text();
    world.git("reset -q --hard");
    world.git("apply --index ../work.patch");
    world.git("write-tree").prints(accepted);
}
