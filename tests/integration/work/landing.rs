//! `accept --apply`: work is merged three ways, and lands whole or not at all.

use std::fs;
use std::path::PathBuf;

use crate::work::accepting::workshop;
use crate::world::{World, text};

/// Forty lines, of which those with these numbers are replaced.
pub(crate) fn lines(edits: &[(usize, &str)]) -> String {
    let edited = |number| edits.iter().find(|(at, _)| *at == number).map(|(_, text)| text.to_string());
    (1..=40).map(|number| edited(number).unwrap_or(number.to_string()) + "\n").collect()
}

/// A workshop whose commit also has `long`, a file of [`lines`].
pub(crate) fn project() -> Option<World> {
    let world = workshop()?;
    world.write("project/long", lines(&[]));
    world.commit();
    Some(world)
}

impl World {
    /// Orders the task in a worktree, and has the delegate do these things there. Gives the worktree.
    #[track_caller]
    pub(crate) fn work_aside(&self, task: &str, options: &str, actions: &str) -> PathBuf {
        let order = self.run(&format!("order {task} --goal 'Do it.' --cli agent --worktree --json {options}")).exits(0);
        self.run(&format!("ask --task-id {task} agent go -- {actions} line done")).exits(0);
        text(&order.json()["root"]).into()
    }
}

#[test]
fn an_edit_lands_in_its_own_block_although_a_like_one_was_added_above() {
    let Some(world) = workshop() else { return };
    let block = |name: &str, debug: bool| format!("{name}:\n a\n b\n c\n debug: {debug}\n d\n e\n f\n\n");
    let file =
        |first: &str, debug| [first, &block("live", false), &block("stage", debug), &block("ci", false)].concat();
    world.write("project/deploy", file("", false));
    world.work_aside("t", "", &format!("write deploy '{}'", file("", true)));
    world.write("project/deploy", file(&block("canary", false), false));
    world.run("accept t --apply").exits(0);
    assert_eq!(world.read("project/deploy"), file(&block("canary", false), true));
}

#[test]
fn an_edit_follows_a_file_that_the_other_side_renamed() {
    let (theirs, ours) = (lines(&[(2, "theirs")]), lines(&[(30, "ours")]));
    for (actions, place, text) in [
        (format!("remove long write moved '{theirs}'"), "project/long", &ours),
        (format!("write long '{theirs}'"), "project/moved", &ours),
    ] {
        let Some(world) = project() else { return };
        world.work_aside("t", "", &actions);
        fs::remove_file(world.path("project/long")).unwrap();
        world.write(place, text);
        world.run("accept t --apply").exits(0);
        assert_eq!(world.read("project/moved"), lines(&[(2, "theirs"), (30, "ours")]));
        assert!(!world.path("project/long").exists());
    }
}

#[test]
fn work_that_the_tree_already_has_is_no_conflict() {
    let Some(world) = project() else { return };
    world.work_aside("t", "", &format!("write long '{}' write new x remove README.md", lines(&[(2, "two")])));
    world.write("project/long", lines(&[(2, "two"), (30, "ours")]));
    world.write("project/new", "x");
    fs::remove_file(world.path("project/README.md")).unwrap();
    world.run("accept t --apply").exits(0);
    assert_eq!(world.read("project/long"), lines(&[(2, "two"), (30, "ours")]));
}

#[test]
fn a_conflict_or_a_file_in_the_way_changes_nothing_and_is_named() {
    for (own, named) in [("long", "long"), ("conf", "conf"), ("new/inner", "new"), ("new/x.log", "new/x.log")] {
        let Some(world) = project() else { return };
        world.write("project/.git/info/exclude", "*.log\n");
        let actions = format!("write README.md r write long '{}' write conf/app a write new n", lines(&[(2, "two")]));
        let worktree = world.work_aside("t", "", &actions);
        world.write(&format!("project/{own}"), "the user's");
        let before = world.git("status --porcelain --ignored").text();
        world.run("accept t --apply").exits(1).stdout_has(&format!(" {named}")).stdout_has("nothing was changed");
        world.git("status --porcelain --ignored").prints(before);
        assert!(world.read(&format!("project/{own}")) == "the user's" && worktree.exists());
    }
}

#[test]
fn a_file_and_a_folder_can_take_each_others_place() {
    let Some(world) = project() else { return };
    world.work_aside("t", "", "remove long write long/inner x call git rm -q src/lib.txt ';' write src y");
    world.run("accept t --apply").exits(0);
    assert_eq!([world.read("project/long/inner"), world.read("project/src")], ["x", "y"]);
}

#[test]
fn what_is_replaced_or_deleted_can_be_got_back_until_the_task_is_pruned() {
    let Some(world) = project() else { return };
    world.write("project/notes", "only here");
    world.write("project/README.md", "uncommitted");
    world.work_aside("t", "", "remove notes write README.md new");
    world.git("gc -q --prune=now");
    let copies = PathBuf::from(text(&world.run("accept t --apply --json").exits(0).json()["replaced_files"]));
    let read = |name| fs::read_to_string(copies.join(name)).unwrap();
    assert_eq!([read("notes"), read("README.md")], ["only here", "uncommitted"]);
    world.run("accept t").stdout_has(&format!("copy it from {}", copies.display()));
    world.run("prune --older-than 1d").exits(0);
    assert!(copies.exists());
    world.run("prune --max-size 1").exits(0);
    assert!(copies.exists() && !world.logs().join(".kept/sha1").exists());
    world.run("prune --older-than 1ms").exits(0);
    assert!(!copies.exists());
}

#[test]
fn prune_frees_only_the_trees_of_tasks_that_are_gone() {
    let Some(world) = project() else { return };
    let objects = || {
        ignore::WalkBuilder::new(world.logs().join(".kept/sha1"))
            .standard_filters(false)
            .build()
            .flatten()
            .filter(|it| it.path().is_file())
            .count()
    };
    world.work_aside("old", "", "write only-old x1");
    world.run("accept old --branch old").exits(0);
    world.run("order t --goal g --worktree").exits(0);
    let before = objects();
    world.run("prune --max-size 1").exits(0);
    assert!(objects() < before);
    world.run("run --task-id t tool touch long").exits(0);
    world.write("project/long", lines(&[(2, "ours")]));
    world.run("accept t --apply").exits(0);
    assert_eq!(world.read("project/long"), lines(&[(2, "ours")]) + "x");
}

#[test]
fn the_judged_bytes_land_whatever_git_would_make_of_them() {
    let Some(world) = project() else { return };
    world.write("project/.gitattributes", "* text=auto ident\n");
    world.work_aside("t", "", "write reply 'HTTP\r\n$Id: kept $\r\n'");
    world.run("accept t --apply").exits(0);
    assert_eq!(world.read("project/reply"), "HTTP\r\n$Id: kept $\r\n");
}

#[test]
fn if_the_tree_has_moved_on_the_merged_result_must_pass_the_checks() {
    let Some(world) = project() else { return };
    world.work_aside("t", "--keep-green --check 'tool fail-without README.md touch ~/runs'", "write new x");
    fs::rename(world.path("project/README.md"), world.path("aside")).unwrap();
    world.run("accept t --apply").exits(1).stdout_has("on the merged result, `tool fail-without");
    assert!(!world.path("project/new").exists());
    fs::rename(world.path("aside"), world.path("project/README.md")).unwrap();
    world.run("accept t --apply").exits(0);
    // Once on the old code and once on the new, and not again for a tree that is as the order found it.
    assert_eq!(world.read("runs"), "xx");
    world.assert_no_worktree_is_left();
}

#[test]
fn work_lands_on_another_branch_only_if_the_user_names_it() {
    let Some(world) = project() else { return };
    world.work_aside("t", "", "write new x");
    world.git("switch -qc release");
    world.run("accept t --apply").exits(1).stdout_has("made on the branch main").stdout_has("--onto release");
    world.run("accept t --apply --onto other").exits(1);
    assert!(!world.path("project/new").exists());
    world.run("accept t --apply --onto release").exits(0);
    assert_eq!(world.read("project/new"), "x");
}

#[test]
fn landings_on_one_tree_take_turns() {
    let Some(world) = project() else { return };
    let edits = [(2, "a"), (12, "b"), (22, "c"), (32, "d")];
    for (number, task) in edits {
        world.work_aside(task, "", &format!("write long '{}'", lines(&[(number, task)])));
    }
    let running: Vec<_> = edits.iter().map(|(_, task)| world.start(&format!("accept {task} --apply"))).collect();
    running.into_iter().for_each(|accept| drop(accept.finish().exits(0)));
    assert_eq!(world.read("project/long"), lines(&edits));
}

#[test]
fn a_chain_runs_its_check_on_the_merged_result_and_keeps_to_its_branch() {
    let work = "id = 'a', worktree = true, args = ['touch', 'new'],
                expect.check = { cli = 'tool', args = ['fail-without', 'README.md'] }";
    let Some(world) = project() else { return };
    world.chain(&format!(
        "{work}\nid = 'b', after = ['a'], args = ['remove', 'README.md']\napply = 'steps.a', after = ['b']"
    ));
    world.run_chain("").exits(1).stderr_has("on the merged result, the check failed");
    world.git("checkout .");

    world.chain(&format!("{work}\nid = 'land', apply = 'steps.a', approve = true"));
    world.run_chain("");
    world.git("switch -qc other");
    world.run_chain("--resume --approve land").exits(1).stderr_has("the work was done on main");
    assert!(!world.path("project/new").exists());

    let switch = "id = 'b', after = ['a'], args = ['call', 'git', 'switch', '-qc', 'fix']";
    world.chain(&format!("{work}\n{switch}\napply = 'steps.a', after = ['b']"));
    world.run_chain("").exits(0);
    world.assert_no_worktree_is_left();
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_permissions_and_the_store_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let Some(world) = project() else { return };
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let set = |path: &std::path::Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    set(&world.path("project/long"), 0o600);
    let actions = "remove long write long anew touch README.md write key k write keys/one k";
    let worktree = world.work_aside("t", "", actions);
    set(&worktree.join("key"), 0o600);
    set(&worktree.join("keys"), 0o700);
    set(&world.path("project/README.md"), 0o640);
    world.run("accept t --apply").exits(0);
    let modes = ["long", "README.md", "key", "keys"].map(|name| mode(&world.folder.join(name)));
    assert_eq!((modes, mode(&world.logs().join(".kept"))), ([0o600, 0o640, 0o600, 0o700], 0o700));
}

/// Each run of git in turn is where it stops: git fails, git is killed, or the gateway is.
#[cfg(unix)]
#[test]
fn a_landing_that_is_stopped_at_any_run_of_git_loses_nothing() {
    let Some(world) = project() else { return };
    world.write("project/notes", "only here");
    world.work_aside("t", "", &format!("write long '{}' remove notes write new/file n", lines(&[(2, "two")])));
    world.write("project/long", lines(&[(30, "ours")]));
    let state = || ["long", "notes", "new/file"].map(|name| world.read(&format!("project/{name}")));
    let (before, git) = (state(), which::which("git").unwrap());
    fs::remove_file(world.program("git")).unwrap();
    let pass = ["pass-to", git.to_str().unwrap(), "or"];
    let mut seed = 7_u32;
    for step in 0.. {
        seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345);
        let stop: &[&str] = [&["exit", "128"], &["kill", "self"], &["kill", "parent"]][(seed >> 16) as usize % 3];
        let counter = format!("~/runs-{step}");
        world.play("git", &[&["by-turn", &counter], &pass.repeat(step)[..], stop, &["or"], &pass[..2]].concat());
        let ran = world.run("accept t --apply");
        if state() != before {
            break;
        }
        assert!(!ran.0.status.success(), "at run {step} of git: {}", ran.text());
    }
    world.play("git", &pass[..2]);
    world.run("accept t --apply").exits(0);
    assert_eq!(state(), [lines(&[(2, "two"), (30, "ours")]), String::new(), "n".into()]);
    world.assert_no_worktree_is_left();
    world.run("verify --all").exits(0);
}

#[test]
fn a_playback_lands_the_recorded_bytes_and_merges_them_with_later_edits() {
    let Some(world) = project() else { return };
    let crlf = |edits: &[(usize, &str)]| lines(edits).replace('\n', "\r\n");
    world.write("project/.gitattributes", "* text=auto\n");
    world.write("project/long", crlf(&[(20, "uncommitted")]));
    world.play("agent", &["write", "long", &crlf(&[(2, "two"), (20, "uncommitted")]), "line", "done"]);
    world.chain("cli = 'agent', prompt = 'go'");
    world.run_chain("--task-id first").exits(0);
    world.run("task first --bundle ../first.zip").exits(0);
    world.write("project/long", crlf(&[(30, "later")]));
    world.run_chain("--playback first").exits(0);
    assert_eq!(world.read("project/long"), crlf(&[(2, "two"), (30, "later")]));

    // A bundle has only the patch, in which git has converted the line ends.
    world.write("project/long", crlf(&[(20, "uncommitted")]));
    world.run_chain("--playback ../first.zip --dir ../elsewhere").exits(0);
    assert_eq!(world.read("project/long"), crlf(&[(2, "two"), (20, "uncommitted")]));
}
