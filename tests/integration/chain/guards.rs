//! Chains: the ways round `expect.scope` and `expect.protect`, and the honest work that they must let through.

use crate::world::World;

#[test]
fn a_protected_glob_that_matches_no_file_keeps_the_step_from_running() {
    for worktree in [false, true] {
        let Some(world) = World::with_repo() else { return };
        world.chain(&format!(
            "args = ['write', 'spec.txt', 'new']
             id = 'fix', for_each = [1, 2], worktree = {worktree}, expect.protect = ['test/**', 'tests/**', 'spec.txt']"
        ));
        world.run_chain("").exits(1).stderr_has("`test/**` of `fix` matches no file");
        assert_eq!(world.calls(), 1);
    }
}

#[test]
fn a_worktree_step_that_reaches_a_protected_file_of_the_callers_tree_fails_until_that_is_put_back() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "id = 'a', worktree = true, for_each = ['~/project/tests/lib.txt', '~/elsewhere'], pick = 'smallest', reuse = true,
             args = ['touch', '~/paid', 'touch', '{{ item }}', 'touch', 'fix'], expect.protect = 'tests/', allow_failure = true
         apply = 'steps.a.items[1]'",
    );
    for options in ["--jobs 1", "--resume", "--resume"] {
        world.run_chain(options).exits(1).stderr_has("in your own tree").stderr_has("tests/lib.txt");
    }
    assert!(!world.path("project/fix").exists());
    world.git("checkout tests");
    assert_eq!((world.statuses("--resume").0.as_str(), world.marks("paid")), ("reused ok", 2));
    world.write("project/tests/lib.txt", "edited once the step has passed");
    world.run_chain("--resume").exits(0);
}

#[test]
fn a_change_to_the_callers_tree_outside_a_worktree_steps_scope_draws_a_warning() {
    let Some(world) = World::with_repo() else { return };
    world.chain("worktree = true, args = ['touch', '~/project/README.md'], expect.scope = 'src/'");
    world.run_chain("").exits(0).stderr_has("in your own tree while it ran in a worktree: README.md");
}

#[test]
fn a_patch_that_the_chain_applies_meanwhile_is_not_held_against_a_worktree_step() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "worktree = true, args = ['touch', '~/begun', 'wait-for', '~/project/tests/new'], expect.protect = 'tests/'
         id = 'b', from = [], worktree = true, args = ['wait-for', '~/begun', 'touch', 'tests/new']
         apply = 'steps.b'",
    );
    assert_eq!(world.statuses("").0, "ok ok ok");
}

#[test]
fn a_check_whose_spec_records_no_changes_may_not_alter_a_protected_file_either() {
    let Some(world) = World::with_repo() else { return };
    world.spec("quiet", "changes = false");
    world.link(&world.program("tool"), "quiet");
    world.chain("expect.protect = 'tests/', expect.check = { cli = 'quiet', args = ['touch', 'tests/lib.txt'] }");
    world.run_chain("").exits(1).stderr_has("it changed tests/lib.txt, which is protected");
}

#[test]
fn neither_a_later_try_nor_a_resume_hides_what_a_check_altered() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "tries = 2, expect.protect = 'tests/',
         expect.check = { cli = 'tool', args = ['by-turn', '~/n', 'touch', 'tests/lib.txt', 'or'] }",
    );
    world.run_chain("").exits(1).stderr_has("tests/lib.txt");
    world.write("project/README.md", "so that the check runs again");
    world.run_chain("--resume").exits(1).stderr_has("tests/lib.txt");
    world.git("checkout tests");
    world.run_chain("--resume").exits(0);
}

#[test]
fn a_check_may_rewrite_the_cache_that_it_left_among_protected_files_in_an_earlier_try() {
    let Some(world) = World::with_repo() else { return };
    world.chain(
        "tries = 2, args = ['by-turn', '~/n', 'out', 'no', 'or', 'touch', 'fixed'], expect.protect = 'tests/',
         expect.check = { cli = 'tool', args = ['touch', 'tests/cache', 'fail-without', 'fixed'] }",
    );
    world.run_chain("").exits(0);
}

/// A world whose guarded step was killed once it had changed this file. The next step goes outside that one's scope.
#[cfg(not(target_os = "macos"))]
fn killed_after_changing(file: &str) -> Option<World> {
    let world = World::with_repo()?;
    world.chain(&format!(
        "args = ['touch', '~/paid', 'by-turn', '~/n', 'touch', '{file}', 'hold', '~/held', 'hang', 'or'],
             expect = {{ scope = ['src/', 'tests/'], protect = 'tests/' }}
         args = ['touch', 'notes']"
    ));
    let running = world.start(&world.chain_line(""));
    world.wait_for("held");
    drop(running);
    crate::world::until(|| !world.is_held("held"));
    Some(world)
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_guarded_step_that_was_killed_within_its_scope_is_resumed() {
    let Some(world) = killed_after_changing("src/lib.txt") else { return };
    assert_eq!(world.statuses("--resume").0, "ok ok");
    assert_eq!(world.statuses("--resume").0, "reused reused");
}

#[test]
#[cfg(not(target_os = "macos"))]
fn a_kill_hides_no_forbidden_change_and_no_call_is_paid_for_until_that_is_put_back() {
    for file in ["tests/lib.txt", "README.md"] {
        let Some(world) = killed_after_changing(file) else { return };
        world.run_chain("--resume").exits(1).stderr_has("put them back");
        assert_eq!(world.marks("paid"), 1);
        world.git("checkout .");
        assert_eq!(world.statuses("--resume").0, "ok ok");
    }
}
