//! Reading what calls changed: `replay --diff`, `task --diff`, and the views that show changed files.

use std::fs::{self, File};

use crate::world::{Launch, Running, World, text};

/// Makes a call of the task `t`, and gives its receipt.
fn call(world: &World, script: &str) -> String {
    world.run(&format!("run --task-id t -- tool {script}")).exits(0).receipt()
}

/// Starts a call of the task `t` that lasts until [`end`].
pub(crate) fn begin(world: &World, name: &str) -> Running {
    let running = world.start(&format!("run --task-id t -- tool touch ../{name}.on wait-for ../{name}.off"));
    world.wait_for(&format!("{name}.on"));
    running
}

pub(crate) fn end(world: &World, name: &str, running: Running) {
    world.write(&format!("{name}.off"), "");
    running.finish().exits(0);
}

/// What the task's net patch makes of a file in a fresh clone.
fn applied(world: &World, name: &str) -> String {
    world.write("net.patch", world.run("task t --diff").exits(0).0.stdout);
    world.git("clone -q . ../clone");
    world.git("-C ../clone apply ../net.patch");
    world.read(&format!("clone/{name}"))
}

#[test]
fn stat_lists_a_calls_files_on_stdout() {
    let Some(world) = World::with_repo() else { return };
    call(&world, "write 新.txt 'a\n' rename README.md README.txt remove src/lib.txt");
    let files = "renamed README.md -> README.txt (+0 -0)\ndeleted src/lib.txt (+0 -3)\nadded 新.txt (+1 -0)\n";
    for line in ["replay last --diff --stat", "task t --diff --stat"] {
        world.run(line).exits(0).prints(format!("{files}3 files changed (+1 -3)\n"));
    }
}

#[test]
fn changes_that_were_not_recorded_are_not_an_empty_patch() {
    let world = World::new();
    call(&world, "touch x");
    for stat in ["", "--stat"] {
        world.run(&format!("replay last --diff {stat}")).exits(1).prints("").stderr_has("were not recorded");
        world.run(&format!("task t --diff {stat}")).exits(1).prints("").stderr_has("no call of this task recorded");
    }
    world.run("task none --diff").exits(1).stderr_has("has the task `none`");
    world.run("replay last --json --stat").exits(2);
}

#[test]
fn a_file_that_ends_as_it_began_is_no_net_change() {
    let Some(world) = World::with_repo() else { return };
    call(&world, "remove README.md write scratch x");
    call(&world, "write README.md 'README.md\none\ntwo\n' remove scratch");
    world.run("task t --diff").exits(0).prints("");
    world.run("task t --diff --stat").exits(0).prints("no file changed\n");
}

#[test]
fn the_net_change_needs_neither_git_nor_the_repository() {
    let Some(world) = World::with_repo() else { return };
    call(&world, "remove README.md");
    call(&world, "write README.md 'README.md\n1\ntwo\n'");
    fs::rename(world.path("project"), world.path("gone")).unwrap();
    let ran = world.command("task t --diff").current_dir(&world.home).env("PATH", "").ran().exits(0);
    assert!(ran.text().ends_with("@@ -1,3 +1,3 @@\n README.md\n-one\n+1\n two\n"), "{}", ran.text());
}

#[test]
fn a_file_too_large_for_the_patch_is_named_on_stderr() {
    let Some(world) = World::with_repo() else { return };
    File::create(world.path("large")).unwrap().set_len(33 << 20).unwrap();
    call(&world, "rename ../large large write small x");
    for line in ["replay last --diff", "task t --diff"] {
        world.run(line).exits(1).stdout_has("b/small").stderr_has("large is too large");
    }
}

#[test]
fn an_edit_that_overlapping_calls_both_saw_counts_once() {
    let Some(world) = World::with_repo() else { return };
    let first = begin(&world, "first");
    world.write("project/other", "x");
    let second = begin(&world, "second");
    world.write("project/README.md", "1\n");
    world.write("project/new", "x");
    end(&world, "first", first);
    world.write("project/README.md", "1\n2\n");
    end(&world, "second", second);
    world.run("task t --diff").stderr_has("README.md changed while both");
    assert_eq!(applied(&world, "README.md"), "1\n2\n");
    for view in ["task t", "task t --tree", "task t --html", "verify last"] {
        world.run(view).exits(0).stdout_has("it overlapped with");
    }
    world.run("replay last --diff").exits(0).stderr_has("overlapped with");
}

#[test]
fn a_call_inside_another_counts_once() {
    let Some(world) = World::with_repo() else { return };
    call(&world, "call cli-gateway run --task-id t -- tool write a 1 write b 1 ';' write a 2 remove b pause 20");
    let ran = world.run("task t --diff --stat").prints("added a (+1 -0)\n1 file changed (+1 -0)\n");
    assert_eq!(ran.stderr(), "");
}

#[test]
fn a_file_that_changed_between_calls_leaves_the_patch_in_doubt() {
    let Some(world) = World::with_repo() else { return };
    call(&world, "write README.md 1");
    world.write("project/README.md", "2");
    call(&world, "write README.md 3");
    world.run("task t --diff").exits(1).stderr_has("README.md changed between");
}

#[test]
fn calls_in_another_work_tree_are_left_out_by_name() {
    let Some(world) = World::with_repo() else { return };
    world.git("clone -q . ../other");
    world.command("run --task-id t -- tool write there x").current_dir(world.path("other")).ran().exits(0);
    let first = world.last();
    call(&world, "write here x");
    let ran = world.run("task t --diff").exits(0).stdout_has("b/here").omits("b/there");
    ran.stderr_has("another work tree").stderr_has(text(&first["id"]));
}

#[test]
fn each_view_shows_the_changed_files() {
    let Some(world) = World::with_repo() else { return };
    call(&world, "write README.md 'README.md\n<b>\ntwo\n'");
    for view in ["task t", "task t --tree", "task t --html", "verify last"] {
        world.run(view).exits(0).stdout_has("modified README.md (+1 -1)");
    }
    world.run("task t --html").stdout_has("<span class=\"added\">+&lt;b&gt;").stdout_has("\"removed\">-one");
}

#[test]
fn a_shared_diff_has_no_secret_and_no_binary_data() {
    let Some(world) = World::with_repo() else { return };
    let (token, key) = (["ghp", "_wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"].concat(), "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC");
    let pem = ["BEGIN", "END"].map(|edge| format!("-----{edge} PRIVATE KEY-----\n")).join(&format!("{key}\n{key}\n"));
    world.write("text", format!("{token}\n{pem}"));
    world.write("binary", format!("\0{token}"));
    call(&world, "rename ../text text rename ../binary binary");
    world.run("replay last --diff").stdout_has(&token).stdout_has("literal ");
    for view in ["replay last --diff --redact", "task t --html"] {
        world.run(view).exits(0).stdout_has("+[REDACTED]").omits(&token).omits(key).omits("literal ");
    }
}

#[test]
fn a_report_notes_a_call_after_which_a_later_one_changed_the_tree() {
    let Some(world) = World::with_repo() else { return };
    let tests = call(&world, "out passed");
    call(&world, "out looked");
    world.feed("verify --report -", &tests).exits(0).omits("changed again");
    let edit = world.run("run --task-id other -- tool write src/lib.txt x").receipt();
    let note = format!("changed again after this call: {} changed src/lib.txt", text(&world.last()["id"]));
    world.feed("verify --report -", &tests).exits(0).stdout_has(&note);
    world.feed("verify --report -", &edit).exits(0).omits("changed again");
}

#[test]
fn a_report_notes_a_change_by_hand_only_while_the_tree_can_be_read() {
    let Some(world) = World::with_repo() else { return };
    let tests = call(&world, "out passed");
    world.write("project/README.md", "by hand");
    world.feed("verify --report -", &tests).exits(0).stdout_has("it is different now");
    fs::rename(world.path("project/.git"), world.path("gone")).unwrap();
    world.feed("verify --report -", &tests).exits(0).omits("changed again");
}

const VIEWS: [&str; 3] = ["task t", "task t --tree", "task t --html"];

#[test]
fn a_task_shows_its_order_then_its_acceptance_then_the_calls_after_it() {
    let Some(world) = World::with_repo() else { return };
    world.run("order t --goal 登录 --keep-green --check 'tool out fine'").exits(0);
    for view in VIEWS {
        world.run(view).exits(0).stdout_has("open: the order is not yet accepted").stdout_has("goal: 登录");
    }
    call(&world, "write README.md x");
    world.run("accept t").exits(0);
    for view in VIEWS {
        world.run(view).exits(0).stdout_has("accepted").omits("not yet accepted").omits("came after it");
    }
    call(&world, "write README.md y");
    for view in VIEWS {
        world.run(view).exits(0).stdout_has("but 1 call came after it");
    }
}

#[test]
fn an_altered_order_is_shown_as_a_fault_and_not_as_accepted() {
    let Some(world) = World::with_repo() else { return };
    let order = world.run("order t --goal original").exits(0).log();
    call(&world, "write README.md x");
    world.run("accept t").exits(0);
    fs::write(&order, fs::read_to_string(&order).unwrap().replace("original", "replaced")).unwrap();
    world.run("task t").exits(1).stdout_has("cannot be trusted").omits("accepted");
}

#[test]
fn the_net_change_is_that_of_the_orders_tree() {
    let Some(world) = World::with_repo() else { return };
    world.git("clone -q . ../other");
    world.run("order t --goal g").exits(0);
    call(&world, "write here x");
    world.command("run --task-id t -- tool write there x").current_dir(world.path("other")).ran().exits(0);
    world.run("task t --diff").exits(0).stdout_has("b/here").omits("b/there");
}

#[test]
fn a_masked_view_has_no_digest_to_test_a_guess_against() {
    let Some(world) = World::with_repo() else { return };
    let digests = regex::Regex::new("[0-9a-f]{40}|index [0-9a-f]{7}").unwrap();
    call(&world, "write plain.txt words");
    assert!(digests.is_match(&world.run("replay last --redact").text()));
    world.write("weak", "password=hunter42\n");
    call(&world, "rename ../weak settings.ini");
    for view in ["", "--diff", "--json"] {
        let shown = world.run(&format!("replay last --redact {view}")).exits(0).omits("hunter42").text();
        assert_eq!(digests.find(&shown), None, "{view}");
    }
    let blob = world.git("hash-object settings.ini").text();
    world.run("task t --html").stdout_has("settings.ini").omits(&blob[..7]);
}

#[test]
fn a_secret_variable_that_shows_only_in_the_patch_is_masked() {
    let Some(world) = World::with_repo() else { return };
    world.write("made", "connect('app', 'Zq7rT2vLx9Kp')\n");
    world.command("run --task-id t tool rename ../made e.py").env("DB_PASS", "Zq7rT2vLx9Kp").ran().exits(0);
    for view in ["replay last --diff --redact", "task t --html"] {
        world.run(view).stdout_has("[REDACTED]").omits("Zq7rT2vLx9Kp");
    }
    world.run("task t --bundle ../t.zip").exits(2).stderr_has("--with-secrets");
}

#[test]
fn a_binary_hunk_that_a_call_prints_is_masked() {
    let Some(world) = World::with_repo() else { return };
    world.write("project/data", "a\0password=hunter22x\n");
    world.git("add -N data");
    let patch = world.run("run --task-id t -- git diff --binary data").exits(0).text();
    let data = patch.lines().skip_while(|line| !line.starts_with("literal ")).nth(1).unwrap();
    let plain = data.split(|c: char| !c.is_alphanumeric()).max_by_key(|run| run.len()).unwrap();
    for view in ["replay last --stdout --redact", "task t --html", "task t --atif"] {
        world.run(view).stdout_has("[REDACTED]").omits(plain);
    }
}
