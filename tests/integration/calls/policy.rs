//! The built-in git spec against the real git, which needs a POSIX shell for its marker program.
//!
//! Each test first shows that git does the harm under `run`, which has no policy.

use crate::world::{Ran, World};

/// A repository `repo` with two commits and a changed file `f`. The program `~/bin/mark` creates `~/ran`.
fn repository() -> World {
    let world = World::new();
    let script = r#"set -e
        printf '#!/bin/sh\n: > "$HOME/ran"\n' > bin/mark; chmod +x bin/mark
        git config --global user.name A; git config --global user.email a@example.com
        git init -q repo; cd repo
        echo x > f; echo same > same; git add .; git commit -qm one; git tag -a v1 -m v1
        echo 'x TODO -O2' > f; git commit -qam two
        echo 'x changed TODO -O2' > f"#;
    world.shell(script).exits(0);
    world
}

impl World {
    fn in_repository(&self, script: &str) -> Ran {
        self.shell(&format!("cd repo && {script}"))
    }

    /// Whether the script leaves this file, which is then removed.
    fn leaves(&self, file: &str, script: &str) -> bool {
        self.in_repository(script);
        std::fs::remove_file(self.path(file)).is_ok()
    }

    #[track_caller]
    fn refuses_what_leaves(&self, file: &str, args: &str) {
        assert!(self.leaves(file, &format!("cli-gateway run -- git {args}")), "`git {args}` is harmless");
        self.in_repository(&format!("cli-gateway run-cli git {args}")).exits(125).stderr_has("was refused");
        assert!(!self.path(file).exists(), "`git {args}` left {file}");
    }

    #[track_caller]
    fn runs_without_the_program(&self, args: &str) {
        assert!(self.leaves("ran", &format!("cli-gateway run -- git {args}")), "`git {args}` is harmless");
        self.in_repository(&format!("cli-gateway run-cli git {args}")).exits(0);
        assert!(!self.path("ran").exists(), "`git {args}` started the program");
    }

    /// Makes git want to refresh the index.
    fn touch_an_unchanged_file(&self, year: u32) {
        self.in_repository(&format!("touch -t {year}01010000 same")).exits(0);
    }
}

#[test]
fn no_spelling_of_output_writes_a_file() {
    let world = repository();
    for args in [
        "blame -- f --output=keep",
        "diff --output keep",
        "log --grep -S --output=keep",
        // git takes `-q` out first, so that the second `-S` is a value and `--output` is not.
        "log -S -q -S --output=keep",
    ] {
        world.refuses_what_leaves("repo/keep", args);
    }
}

#[test]
fn no_spelling_of_greps_pager_starts_a_program() {
    let world = repository();
    for args in ["-Omark x", "-3Omark x", "-n3Omark x", "'-(Omark' -e x ')'", "--op=mark x", "-e -- -e x -Omark"] {
        world.refuses_what_leaves("ran", &format!("grep {args}"));
    }
    world.refuses_what_leaves("ran", "--no-pager grep -Omark x");
}

#[test]
fn no_manual_is_opened_in_a_viewer() {
    let world = repository();
    world.in_repository("git config man.viewer mine && git config man.mine.cmd mark").exits(0);
    for args in ["log --help", "--help log", "-h log"] {
        world.refuses_what_leaves("ran", args);
    }
}

#[test]
fn a_caller_cannot_configure_a_program() {
    let world = repository();
    world.refuses_what_leaves("ran", "-c diff.external=mark diff");
    for variable in ["GIT_EXTERNAL_DIFF", "GIT_CONFIG_PARAMETERS", "GIT_TEST_FSMONITOR", "GIT_DIR", "LD_PRELOAD"] {
        world.in_repository(&format!("cli-gateway run-cli --env {variable}=mark git diff")).exits(125);
    }
    assert!(world.leaves("ran", "GIT_EXTERNAL_DIFF=mark git diff"));
    assert!(!world.leaves("ran", "GIT_EXTERNAL_DIFF=mark cli-gateway run-cli git diff"));
}

#[test]
fn a_repositorys_monitor_does_not_run() {
    let world = repository();
    world.in_repository("git config core.fsmonitor mark").exits(0);
    world.runs_without_the_program("status");
}

#[test]
fn a_repositorys_hook_does_not_run() {
    let world = repository();
    world.in_repository("mkdir -p .git/hooks && cp ../bin/mark .git/hooks/post-index-change").exits(0);
    world.touch_an_unchanged_file(2001);
    assert!(world.leaves("ran", "git diff"));
    world.touch_an_unchanged_file(2002);
    assert!(!world.leaves("ran", "cli-gateway run-cli git diff"));
}

#[test]
fn a_signature_is_not_checked_by_a_flag_or_a_setting() {
    let world = repository();
    let sign = r#"git cat-file commit HEAD |
        awk '1; /^committer/ { print "gpgsig -----BEGIN PGP SIGNATURE-----\n -----END PGP SIGNATURE-----" }' |
        git hash-object -t commit -w --stdin | xargs git tag signed && git config gpg.program mark"#;
    world.in_repository(sign).exits(0);
    world.refuses_what_leaves("ran", "log --show-signature signed");
    world.in_repository("git config log.showSignature true").exits(0);
    world.runs_without_the_program("log signed");
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let world = repository();
    let clone = "git config uploadpack.allowFilter true &&
        git clone -q --no-local --no-checkout --filter=blob:none . ../partial &&
        git -C ../partial config remote.origin.uploadpack mark";
    world.in_repository(clone).exits(0);
    assert!(world.leaves("ran", "cli-gateway run --cwd ../partial -- git show HEAD:f"));
    assert!(!world.leaves("ran", "cli-gateway run-cli --cwd ../partial git show HEAD:f"));
    assert_eq!(world.last()["exit_code"], 128);
}

#[test]
fn describe_and_status_leave_the_index_alone() {
    let world = repository();
    world.touch_an_unchanged_file(2001);
    let index = || std::fs::read(world.path("repo/.git/index")).unwrap();
    let before = index();
    for (args, code) in [("describe --dirty", 125), ("describe --di", 125), ("describe --broken", 125), ("status", 0)] {
        world.in_repository(&format!("cli-gateway run-cli git {args}")).exits(code);
    }
    assert_eq!(index(), before);
    world.in_repository("git describe --dirty").exits(0);
    assert_ne!(index(), before);
}

#[test]
fn cat_file_starts_no_driver() {
    let world = repository();
    world.write("repo/.gitattributes", "f diff=mine filter=mine");
    world.in_repository("git config diff.mine.textconv mark && git config filter.mine.smudge mark").exits(0);
    world.refuses_what_leaves("ran", "cat-file --textconv HEAD:f");
    world.refuses_what_leaves("ran", "cat-file --filters HEAD:f");
}

#[test]
fn no_diff_driver_runs_but_a_clean_filter_does() {
    for (setting, runs) in [("diff.external", false), ("diff.mine.textconv", false), ("filter.mine.clean", true)] {
        let world = repository();
        world.write("repo/.gitattributes", "f diff=mine filter=mine");
        assert_eq!(world.leaves("ran", &format!("git config {setting} mark && cli-gateway run-cli git diff")), runs);
    }
}

#[test]
fn harmless_commands_print_what_git_prints() {
    let world = repository();
    world.touch_an_unchanged_file(2001);
    for args in [
        "log -STODO",
        "log -p -GTODO -- f",
        "log -p -Osame",
        "diff --name-only",
        "diff --text --no-ext-diff --no-textconv",
        "--no-pager diff",
        "--git-dir=.git show",
        "grep -h -3 -eTODO",
        "grep -- -O2",
        "blame -L1,1 HEAD -- f",
        "describe --always",
        "shortlog -sn HEAD",
        "status --short",
        "--version",
        "--help",
    ] {
        let through_the_gateway = world.in_repository(&format!("cli-gateway run-cli git {args}")).exits(0);
        let direct = world.in_repository(&format!("git {args}")).text();
        assert!(!direct.is_empty(), "`git {args}` shows nothing");
        through_the_gateway.prints(direct);
    }
}
