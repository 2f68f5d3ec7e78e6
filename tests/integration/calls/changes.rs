//! What a call changed in its work tree.

use std::fs;

use serde_json::json;

use crate::world::{World, assert_fits, assert_has, text};

impl World {
    /// Makes a call with the stand-in's list, and gives `STATUS PATH` for each file that it changed.
    #[track_caller]
    fn changed_by(&self, list: &str) -> Vec<String> {
        let result = self.run(&format!("run --changes --json tool {list}")).exits(0).json();
        let files = result["changes"]["files"].as_array().unwrap_or_else(|| panic!("{result:#}"));
        files.iter().map(|file| format!("{} {}", text(&file["status"]), text(&file["path"]))).collect()
    }

    /// The newest call's log, which holds its patch.
    fn last_log(&self) -> String {
        fs::read_to_string(text(&self.last()["log_path"])).unwrap()
    }

    /// Each file under a folder, with its bytes and its time.
    fn files_under(&self, folder: &str) -> Vec<(std::path::PathBuf, Vec<u8>, std::time::SystemTime)> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path(folder)]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                match path.is_dir() {
                    true => folders.push(path),
                    false => files.push((
                        path.clone(),
                        fs::read(&path).unwrap(),
                        path.metadata().unwrap().modified().unwrap(),
                    )),
                }
            }
        }
        files.sort();
        files
    }
}

#[test]
fn a_result_lists_each_kind_of_change_with_its_lines() {
    let Some(world) = World::with_repo() else { return };
    let list = "write src/lib.txt 'src/lib.txt\none\n二\n三\n' write '新 file' x remove README.md rename tests/lib.txt tests/moved.txt";
    let result = world.json(&format!("run --task-id t --json tool {list}"));
    assert_fits("result", &result);
    assert_has!(result["changes"], { "overlaps": [], "files": [
        { "path": "README.md", "status": "deleted", "added": 0, "removed": 3 },
        { "path": "src/lib.txt", "status": "modified", "added": 2, "removed": 1 },
        { "path": "tests/moved.txt", "status": "renamed", "added": 0, "removed": 0, "from": "tests/lib.txt" },
        { "path": "新 file", "status": "added", "added": 1, "removed": 0 },
    ]});
    world.run("verify last").exits(0);
}

#[test]
fn the_state_after_one_call_is_the_state_before_the_next_across_a_commit() {
    let Some(world) = World::with_repo() else { return };
    let first = world.json("run --changes --json tool write new x write README.md y");
    world.commit();
    let second = world.json("run --changes --json tool");
    assert_ne!(first["changes"]["before"], first["changes"]["after"]);
    assert_has!(second["changes"], { "files": [], "before": first["changes"]["after"], "after": first["changes"]["after"] });
}

#[test]
fn only_an_observed_call_or_one_of_a_task_takes_a_snapshot_unless_told_otherwise() {
    let Some(world) = World::with_repo() else { return };
    let records = |line: &str| !world.json(&line.replace("tool", "--json tool"))["changes"].is_null();
    let lines = [
        "run tool",
        "run --observe tool",
        "run --task-id t tool",
        "run --changes tool",
        "run --task-id t --no-changes tool",
    ];
    assert_eq!(lines.map(records), [false, true, true, true, false]);
    world.spec("tool", "changes = false");
    assert_eq!(["run-cli --task-id t tool", "run-cli --changes tool"].map(records), [false, true]);
}

#[test]
fn outside_a_work_tree_changes_are_null_without_a_warning() {
    assert_has!(World::new().json("run --changes --json tool write new x"), { "changes": null, "warnings": [] });
}

#[test]
fn without_git_the_call_runs_with_a_warning_and_null_changes() {
    let Some(mut world) = World::with_repo() else { return };
    world.search_path = vec![world.path("empty")];
    let result = world.json(&format!("run --changes --json '{}' write new x", world.program("tool").display()));
    assert_has!(result, { "changes": null, "verdict": "ok" });
    assert!(text(&result["warnings"][0]).contains("no git on PATH"));
}

#[test]
fn changes_are_recorded_after_a_cancel() {
    let Some(world) = World::with_repo() else { return };
    let running = world.start("run --changes --json tool write new x hang");
    world.wait_for("project/new");
    world.run("cancel last").exits(0);
    let result = running.finish().json();
    assert_eq!((&result["state"], &result["changes"]["files"][0]["path"]), (&json!("cancelled"), &json!("new")));
}

#[test]
fn a_call_that_timed_out_has_its_changes() {
    let Some(world) = World::with_repo() else { return };
    let result = world.json("run --changes --timeout 0.2 --json tool hang");
    assert_eq!((&result["state"], &result["changes"]["files"]), (&json!("timed_out"), &json!([])));
}

#[test]
fn what_was_uncommitted_before_is_not_the_calls_work() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/README.md", "mine\n");
    world.write("project/notes", "a\n");
    assert_eq!(world.changed_by("write notes 'a\nb\n'"), ["modified notes"]);
    assert!(world.last_log().contains("\n a\n+b\n"));
}

#[test]
fn nothing_done_inside_dot_git_hides_an_edit() {
    for hiding in [
        "call git commit -qam x ;",
        "call git checkout -qb other ; call git commit -qam x ;",
        "call git update-index --assume-unchanged README.md ;",
        "call git update-index --skip-worktree README.md ;",
        "write .git/info/exclude '*'",
        "write ../ignore '*' call git config core.excludesFile ../ignore ;",
        "remove .git/index",
    ] {
        let Some(world) = World::with_repo() else { return };
        let changed = world.changed_by(&format!("write README.md x write new y {hiding}"));
        assert_eq!(changed, ["modified README.md", "added new"], "{hiding}");
    }
}

#[test]
fn a_flag_that_was_set_before_the_call_hides_no_edit() {
    let Some(world) = World::with_repo() else { return };
    world.git("update-index --assume-unchanged README.md");
    world.git("update-index --skip-worktree src/lib.txt");
    assert_eq!(
        world.changed_by("write README.md x write src/lib.txt y"),
        ["modified README.md", "modified src/lib.txt"]
    );
}

#[test]
fn a_stash_shows_as_the_edit_that_it_took_away() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/README.md", "mine\n");
    assert_eq!(world.changed_by("call git stash -q ;"), ["modified README.md"]);
}

#[test]
fn ignored_files_do_not_count_but_an_ignore_file_always_does() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/.gitignore", "build/\n");
    world.write("project/.git/info/exclude", "*.tmp\n");
    world.write(".config/git/ignore", "*.swp\n");
    let changed =
        world.changed_by("write build/x 1 write a.tmp 2 write a.swp 3 write hide/.gitignore '*' write hide/x 4");
    assert_eq!(changed, ["added hide/.gitignore"]);
}

#[test]
fn a_file_that_comes_to_be_ignored_is_not_deleted() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/notes", "a");
    assert_eq!(world.changed_by("write .gitignore notes"), ["added .gitignore"]);
}

#[test]
fn a_snapshot_changes_nothing_in_dot_git_and_leaves_nothing_behind() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/copy", world.read("project/README.md"));
    let before = world.files_under("project/.git");
    assert_eq!(world.changed_by("remove README.md remove src/lib.txt remove tests/lib.txt").len(), 3);
    assert!(world.files_under("project/.git") == before);
    assert_eq!(world.files_under(".cli-gateway/logs").len(), 2, "only the log and the ledger");
}

#[test]
#[cfg(unix)]
fn no_filter_hook_or_monitor_of_the_repository_runs() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/.gitattributes", "*.txt filter=x diff=x\n");
    world.git("config filter.x.clean 'tool upper'");
    world.git("add --renormalize .");
    world.commit();
    let program = format!("'{}' touch '{}'", world.program("tool").display(), world.path("ran").display());
    for key in
        ["filter.x.clean", "filter.x.process", "diff.x.textconv", "diff.x.command", "diff.external", "core.fsmonitor"]
    {
        world.git(&format!("config {key} \"{program}\""));
    }
    let hook = world.write("project/.git/hooks/post-index-change", format!("#!/bin/sh\n{program}\n"));
    fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();

    assert_eq!(
        world.changed_by("write src/lib.txt 'src/lib.txt\none\n2\n' touch new.txt"),
        ["added new.txt", "modified src/lib.txt"]
    );
    assert!(!world.path("ran").exists());
    assert!(
        world.last_log().contains("\n one\n-two\n+2\n"),
        "the patch is of the file, not of what the filter made of it"
    );
}

#[test]
fn with_autocrlf_one_edited_line_is_one_line_of_the_patch() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/kept.txt", "a\r\nb\r\n");
    world.commit();
    world.git("config core.autocrlf true");
    fs::remove_file(world.path("project/README.md")).unwrap();
    world.git("checkout README.md");
    assert_eq!(world.read("project/README.md"), "README.md\r\none\r\ntwo\r\n");
    world.write("one", "README.md\r\n1\r\ntwo\r\n");
    world.write("two", "a\r\nB\r\n");
    let result = world.json("run --changes --json tool rename ../one README.md rename ../two kept.txt");
    assert_has!(result["changes"], { "files": [
        { "path": "README.md", "status": "modified", "added": 1, "removed": 1 },
        { "path": "kept.txt", "status": "modified", "added": 1, "removed": 1 },
    ]});
}

#[test]
fn the_files_of_a_submodule_count() {
    let Some(world) = World::with_repo() else { return };
    world.git("clone -q . inner");
    world.git("submodule add -q ./inner inner");
    world.git("submodule absorbgitdirs");
    world.commit();
    assert_eq!(
        world.changed_by("write inner/README.md x write inner/new y"),
        ["modified inner/README.md", "added inner/new"]
    );
    world.write("project/.git/modules/inner/info/exclude", "local\n");
    let hiding = "write inner/local x write .git/modules/inner/info/exclude * write inner/hidden y";
    assert_eq!(world.changed_by(hiding), ["added inner/hidden"]);
}

#[test]
fn the_configuration_of_another_owners_repository_counts() {
    let Some(world) = World::with_repo() else { return };
    world.write("ignores", "local\n");
    world.git("config core.excludesFile ../ignores");
    // Only root can give a folder away.
    #[cfg(unix)]
    let _ = std::os::unix::fs::chown(world.path("project"), Some(12345), None);
    assert_eq!(world.changed_by("write local x write new y"), ["added new"]);
}

#[test]
fn a_nested_repository_with_no_commit_hides_nothing() {
    let Some(world) = World::with_repo() else { return };
    world.git("init -q old");
    world.write("project/old/a", "1");
    let list = "write old/a 2 call git init -q new ; write new/b 3 write new/.git/info/exclude b remove README.md call git init -q README.md ; write README.md/c 4";
    assert_eq!(world.changed_by(list), ["deleted README.md", "added README.md/c", "added new/b", "modified old/a"]);
}

#[test]
fn a_repository_with_no_commit_has_changes() {
    for format in ["sha1", "sha256"] {
        let Some(world) = World::with_git() else { return };
        world.git(&format!("init -q --object-format={format}"));
        assert_eq!(world.changed_by("write new x"), ["added new"]);
    }
}

#[test]
fn a_call_from_a_subfolder_sees_the_whole_tree() {
    let Some(mut world) = World::with_repo() else { return };
    world.folder = world.path("project/src");
    assert_eq!(world.changed_by("write new x write ../README.md y"), ["modified README.md", "added src/new"]);
}

#[test]
fn a_split_index_is_read() {
    let Some(world) = World::with_repo() else { return };
    world.git("update-index --split-index");
    assert_eq!(world.changed_by("write README.md x"), ["modified README.md"]);
}

#[test]
fn of_a_300_mb_file_only_the_digest_is_kept() {
    let Some(world) = World::with_repo() else { return };
    fs::File::create(world.path("project/big")).unwrap().set_len(300_000_000).unwrap();
    let result = world.json("run --changes --json tool touch big write small x");
    assert_has!(result["changes"]["files"][0], { "path": "big", "status": "modified", "added": null });
    assert!(text(&result["warnings"][0]).contains("the patch leaves out big"));
    assert!(world.last_log().len() < 10_000);
}

#[test]
fn the_log_folder_is_no_change_but_other_files_in_it_are() {
    let Some(world) = World::with_repo() else { return };
    let result = world.json("--dir src run --changes --json tool call cli-gateway run --observe tool ; call cli-gateway logs ; write src/lib.txt x");
    assert_eq!(crate::world::column(&result["changes"]["files"], "path"), json!(["src/lib.txt"]));
    assert_eq!(result["changes"]["overlaps"], json!([]), "a call does not overlap one that runs inside it");
}

#[test]
#[cfg(unix)]
fn modes_links_and_any_name_count() {
    let Some(world) = World::with_repo() else { return };
    let script = r#"cd project; cli-gateway run --changes --json -- sh -c '
        chmod +x README.md; mv src real; ln -s real src; rm -r real/*; printf "\0" > "a
b"; echo > .GIT; echo > ":(x)*"; echo > "\"q"'"#;
    let mut world = world;
    world.folder = world.home.clone();
    let files = world.shell(script).exits(0).json()["changes"]["files"].take();
    assert_eq!(
        crate::world::column(&files, "path"),
        json!(["\"q", ".GIT", ":(x)*", "README.md", "a\nb", "src", "src/lib.txt"])
    );
    assert_has!(files[4], { "status": "added", "added": null });
    let log = world.last_log();
    assert!(
        log.contains("new mode 100755") && log.contains("new file mode 120000") && log.contains("GIT binary patch")
    );
}

#[test]
fn calls_that_overlap_in_one_tree_name_each_other() {
    let Some(world) = World::with_repo() else { return };
    let first = world.start("run --changes --json tool touch ../began wait-for ../go");
    world.wait_for("began");
    let second = world.json("run --changes --json tool");
    world.write("go", "");
    let first = first.finish().json();
    assert_eq!(
        (&first["changes"]["overlaps"], &second["changes"]["overlaps"]),
        (&json!([second["id"]]), &json!([first["id"]]))
    );
    assert_eq!(world.json("run --changes --json tool")["changes"]["overlaps"], json!([]));
}

#[test]
fn head_is_recorded_in_a_reftable_repository() {
    let Some(world) = World::with_git() else { return };
    // A git before 2.45 has no tables.
    if world.run("run -- git init -q --ref-format=reftable").0.status.success() {
        world.git("commit -q --allow-empty -m start");
        let commit = world.git("rev-parse HEAD").text();
        assert_eq!(world.json("run --json tool")["git_head"], format!("{} refs/heads/main", commit.trim()));
    }
}
