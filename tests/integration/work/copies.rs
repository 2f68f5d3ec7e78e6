//! What is in the copy that the checks run in, and which files the judge sees.

use std::fs;

use super::judging::project;
use crate::world::{Launch, World, text};

/// Its third test needs an ignored file.
fn with_dependency() -> Option<World> {
    let world = project()?;
    world.write("project/deps/库.txt", "old");
    world.write("project/tests/dep.txt", "dep deps/库.txt new\n");
    world.commit();
    Some(world)
}

#[test]
fn the_checks_see_the_dependencies_as_they_were_at_the_order() {
    for place in ["", "--worktree"] {
        let Some(world) = with_dependency() else { return };
        world.run(&format!("order t --goal g {place}")).exits(0);
        world.delegate("file deps/库.txt write deps/库.txt new write README.md x").exits(0).stdout_has("old");
        // It has the same copy, and fills it with what is there now.
        world.run("judge --keep-green");
        world.rejects("dep still fails");
    }
}

#[test]
fn setup_runs_only_if_a_manifest_changed_and_only_in_the_copy() {
    let Some(world) = with_dependency() else { return };
    let setup = "--setup 'tool write deps/库.txt new'";
    world.write("project/README.md", "x");
    world.judges(setup, &["test_fails"]);
    world.write("project/package.json", "{}");
    world.judges(setup, &[]);
    world.judges("--setup 'tool exit 1'", &["setup_failed"]);
    assert_eq!(world.read("project/deps/库.txt"), "old");
}

#[test]
fn a_file_that_a_new_rule_hides_is_not_in_the_copy() {
    let Some(world) = project() else { return };
    world.write("project/tests/new.txt", "three lib/x three\n");
    world.commit();
    world.write("project/lib/x", "three");
    world.write("project/lib/.gitignore", "*");
    world.write("project/README.md", "Mended.");
    world.judges("", &["test_fails"]);
}

#[test]
fn a_variable_an_argument_and_an_ignored_text_lead_to_the_copy() {
    let Some(world) = project() else { return };
    let root = text(&world.json("order where --goal g --json")["root"]).to_owned();
    world.write("project/.env", format!("LIB={root}\n"));
    let check = shlex::try_join(["tool", "env", "LIB", "file", ".env", "line", &root, "exit", "1"]).unwrap();
    world.write("project/README.md", "x");
    world.command("judge --check").arg(check).env("LIB", &root).ran().exits(1);
    let seen = world.out("replay last --stdout");
    assert!(seen.matches("copies").count() == 3 && !seen.contains(&root), "{seen}");
}

#[test]
fn a_run_leaves_nothing_for_the_next() {
    let Some(world) = with_dependency() else { return };
    world.write("project/README.md", "x");
    world.run("judge --check 'tool write deps/库.txt new write stray x write src/lib.txt x'");
    world.judges("", &["test_fails"]);
    world.judges("--check 'tool fail-without stray'", &["check_failed"]);
    world.run("prune --older-than 0s").exits(0);
    assert!(fs::read_dir(world.path(".cli-gateway/copies")).unwrap().all(|entry| !entry.unwrap().path().is_dir()));
}

#[test]
fn what_a_test_run_leaves_is_no_work_whoever_ran_it() {
    let Some(world) = project() else { return };
    world.run("order t --goal g --keep-green --scope src --protect tests --check 'tool test out.xml write tests/__pycache__/a x write tests/a.log x'").exits(0);
    world.delegate("test out.xml write tests/__pycache__/a x write tests/a.log x line done").exits(0);
    world.rejects("nothing changed");
    world.delegate("write src/more x line done").exits(0);
    world.accepts().stdout_has("by-product: check");
}

#[test]
fn protect_and_read_only_cover_ignored_files_and_the_repository() {
    for (terms, action, fault) in [
        ("--protect .env", "write .env b write README.md x", ".env is protected"),
        ("--read-only", "remove .env", ".env changed"),
        ("--read-only", "write .git/hooks/pre-commit x", "git has a new hook"),
        ("--protect .git/hooks", "write .git/hooks/pre-commit x write README.md x", "git has a new hook"),
        ("--read-only", "call git branch -D other ;", "the branch other was deleted"),
        ("--scope '!src/new/'", "write src/new/a x", "src/new/a is out of scope"),
    ] {
        let Some(world) = project() else { return };
        world.write("project/.env", "a");
        world.git("branch other");
        world.run(&format!("order t --goal g --keep-green {terms}")).exits(0);
        world.delegate(&format!("{action} line done")).exits(0);
        world.rejects(fault);
    }
}

#[test]
fn a_file_that_was_put_back_or_forced_in_is_not_held_against_the_work() {
    let Some(world) = project() else { return };
    world.write("project/.env", "a");
    world.run("order t --goal g --keep-green --cli agent --protect .env").exits(0);
    let before = world.read("project/README.md");
    world.write("project/README.md", "mine");
    world.delegate("write .env b write sample.log x call git add -f sample.log ; write README.md x line done").exits(0);
    world.write("project/README.md", before);
    world.write("project/.env", "a");
    world.accepts().stdout_has("sample.log");
}

#[test]
fn a_call_that_could_only_read_hides_no_author() {
    let Some(world) = project() else { return };
    world.link(&world.program("tool"), "reader");
    world.spec("reader", "[prompt]\nargs = ['out', '']\n[prompt.access]\nread = ['out', '']");
    world.run("order t --goal g --keep-green --cli agent").exits(0);
    let reader = world.start("ask --access read reader Look. -- touch ~/began wait-for ~/go line done");
    world.wait_for("began");
    world.delegate("write README.md x line done").exits(0);
    world.write("go", "");
    reader.finish().exits(0);
    world.accepts();
}

#[test]
fn line_ends_that_git_converts_are_no_change() {
    let Some(world) = project() else { return };
    world.write("project/.gitattributes", "*.md text eol=crlf");
    world.commit();
    world.write("project/README.md", world.read("project/README.md").replace('\n', "\r\n"));
    world.add_three();
    assert_eq!(world.judges("--protect README.md", &[])["files"].as_array().unwrap().len(), 2);
}

#[test]
fn ignored_files_past_the_limit_are_refused_until_they_are_left_out() {
    let Some(world) = project().filter(|_| cfg!(unix)) else { return };
    fs::File::create(world.write("project/deps/data", "")).unwrap().set_len(11 << 30).unwrap();
    world.add_three();
    world.run("judge").exits(2).stderr_has("add the line `!/deps` to .worktreeinclude");
    world.write("project/.worktreeinclude", "!/deps\r\n");
    world.judges("", &[]);
}

#[test]
fn work_that_needs_a_new_ignored_source_is_rejected() {
    let Some(world) = project() else { return };
    world.write("project/deps/helper.txt", "three");
    world.write("project/src/lib.txt", "one two three");
    world.write("project/tests/new.txt", "three src/lib.txt three\nuses deps/helper.txt three\n");
    world.follow_remedy(&world.judges("", &["needs_ignored_file"]));
}

#[test]
fn a_submodule_is_a_repository_in_the_copy_too() {
    let Some(world) = World::with_repo() else { return };
    world.git("clone -q . inner");
    world.git("submodule add -q ./inner inner");
    world.commit();
    for work in ["one", "two"] {
        world.write("project/README.md", work);
        world.run("judge --keep-green --check 'git --git-dir inner/.git rev-parse HEAD'").exits(0);
    }
}
