//! Chains: work in worktrees, and bringing a patch into the caller's tree.

use std::fs;

use crate::world::World;

const ATTEMPT: &str = "id = 'a', worktree = true, args = ['write', 'src/lib.txt', 'theirs', 'write', '新 file', 'new', 'remove', 'README.md']";

impl World {
    #[track_caller]
    pub(crate) fn assert_no_worktree_is_left(&self) {
        assert_eq!(self.git("worktree list").text().lines().count(), 1);
        let left: Vec<_> = fs::read_dir(self.path(".cli-gateway/worktrees")).into_iter().flatten().collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

#[test]
fn a_worktree_starts_from_the_tree_as_it_stands_and_leaves_that_alone() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/README.md", "edited ");
    world.write("project/untracked", "untracked");
    world.chain("worktree = true, args = ['file', 'README.md', 'file', 'untracked', 'remove', 'untracked']");
    world.run_chain("").exits(0).prints("edited untracked");
    assert_eq!(world.read("project/untracked"), "untracked");
    world.assert_no_worktree_is_left();
}

#[test]
fn a_steps_folder_is_the_same_folder_of_its_worktree() {
    let Some(world) = World::with_repo() else { return };
    world.chain("worktree = true, cwd = 'src', args = ['head', 'file', 'lib.txt', 'remove', 'lib.txt']");
    world.run_chain("").exits(0).stdout_has("src/lib.txt");
    world.git("status --porcelain").prints("");
}

#[test]
fn apply_brings_the_whole_patch_in_once() {
    let Some(world) = World::with_repo() else { return };
    world.chain(&format!("{ATTEMPT}\napply = 'steps.a'"));
    assert_eq!(world.statuses("").0, "ok ok");
    assert_eq!(world.statuses("--resume").0, "reused reused");
    assert_eq!([world.read("project/src/lib.txt"), world.read("project/新 file")], ["theirs", "new"]);
    assert!(!world.path("project/README.md").exists());
    world.run("verify --all").exits(0);
    world.assert_no_worktree_is_left();
}

#[test]
fn a_patch_that_conflicts_changes_nothing() {
    let Some(world) = World::with_repo() else { return };
    world.chain(&format!(
        "{ATTEMPT}\nid = 'b', args = ['write', 'src/lib.txt', 'mine']\napply = 'steps.a', after = ['b']"
    ));
    assert_eq!(world.statuses("").0, "ok ok failed");
    world.git("status --porcelain").prints(" M src/lib.txt\n");
    assert_eq!(world.read("project/src/lib.txt"), "mine");
}

#[test]
fn the_patch_of_a_failed_step_is_never_applied() {
    let Some(world) = World::with_repo() else { return };
    world.chain(&format!("{ATTEMPT}, expect.contains = 'never', allow_failure = true\napply = 'steps.a'"));
    world.run_chain("").exits(1);
    world.git("status --porcelain").prints("");
    world.assert_no_worktree_is_left();
}

#[test]
fn a_patch_holds_the_work_of_every_try_and_nothing_that_a_check_left() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "id = 'a', worktree = true, tries = 2, args = ['by-turn', '~/n', 'touch', 'one', 'or', 'touch', 'two'],
         expect.check = { cli = 'tool', args = ['touch', 'litter', 'fail-without', 'two'] }
         apply = 'steps.a'",
    );
    world.run_chain("").exits(0);
    world.git("status --porcelain").prints("?? one\n?? two\n");
}

#[test]
fn the_smallest_patch_that_passes_is_picked() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        r#"id = 'a', for_each = ["good\nbut\nlong\n", "bad\n", "good\nshort\n"], worktree = true, pick = 'smallest',
           args = ['write', 'fix', '{{ item }}', 'file', 'fix'], expect.contains = 'good'
           id = 'land', apply = 'steps.a'
           args = ['cat'], from = ['a'], after = ['land']"#,
    );
    world.run_chain("").exits(0).prints("good\nshort\n");
    assert_eq!(world.read("project/fix"), "good\nshort\n");
    world.assert_no_worktree_is_left();
}

#[test]
fn without_a_pick_the_patches_of_all_items_are_applied_or_none_is() {
    for (second, third, status, changed) in
        [("b", "c", 0, "?? a\n?? b\n?? c\n"), ("README.md", "README.md", 1, ""), ("b", "b", 1, "")]
    {
        let Some(world) = World::with_repo() else { return };
        world.chain(&format!(
            "id = 'a', for_each = [['a', '1'], ['{second}', '2'], ['{third}', '3']], worktree = true,
             args = ['write', '{{{{ item[0] }}}}', '{{{{ item[1] }}}}']
             apply = 'steps.a'"
        ));
        world.run_chain("").exits(status);
        world.git("status --porcelain").prints(changed);
    }
}

#[test]
fn a_judge_chooses_the_item_to_apply_and_a_choice_of_none_fails() {
    for (best, fix) in [("1", "b"), ("2", ""), ("null", "")] {
        let Some(world) = World::with_repo() else { return };
        world.chain(&format!(
            "id = 'a', for_each = ['a', 'b'], worktree = true, args = ['write', 'fix', '{{{{ item }}}}']
             id = 'judge', args = ['out', '{{\"best\": {best} }}']
             apply = 'steps.a.items[steps.judge.json.best]'"
        ));
        world.run_chain("").exits(fix.is_empty().into());
        assert_eq!(world.read("project/fix"), fix);
    }
}

#[test]
fn a_resume_does_not_call_a_patch_applied_once_it_was_reverted_without_a_word() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "id = 'a', worktree = true, reuse = true, args = ['touch', 'README.md']\nid = 'land', apply = 'steps.a'",
    );
    world.run_chain("").exits(0);
    world.git("checkout .");
    let warnings = world.statuses("--resume").1["warnings"].to_string();
    assert!(warnings.contains("the work tree has changed") && warnings.contains("land"), "{warnings}");
}

#[test]
#[cfg(not(target_os = "macos"))]
fn the_next_run_clears_the_worktrees_of_a_killed_one_but_not_of_a_live_one() {
    let Some(world) = World::with_repo() else { return };
    world.chain("worktree = true, args = ['hold', '~/held', 'hang']");
    let running = world.start(&world.chain_line(""));
    world.wait_for("held");
    world.write("other.toml", "[[step]]\ncli = 'tool'");
    world.run("chain ../other.toml").exits(0);
    assert!(fs::read_dir(world.path(".cli-gateway/worktrees")).unwrap().next().is_some());
    drop(running);
    crate::world::until(|| !world.is_held("held"));
    world.run("chain ../other.toml").exits(0);
    world.assert_no_worktree_is_left();
}
