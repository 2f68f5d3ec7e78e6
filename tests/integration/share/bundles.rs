//! Bundles: an honest one verifies anywhere, and one that was changed in any way does not.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use data_encoding::HEXLOWER;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::store::stored::{as_if_the_clock_was_behind, backdated, resealed};
use crate::work::accepting::{ledgers_hiding, ordered};
use crate::world::{Launch, Ran, World, assert_fits, assert_has, id_of, source, text};

type Files = BTreeMap<String, String>;

fn unzip(path: &Path) -> Files {
    let mut zip = ZipArchive::new(File::open(path).unwrap()).unwrap();
    let count = zip.len();
    let read = |index| {
        let (mut entry, mut text) = (zip.by_index(index).unwrap(), String::new());
        entry.read_to_string(&mut text).unwrap();
        (entry.name().unwrap().into_owned(), text)
    };
    (0..count).map(read).collect()
}

fn zipped(files: &Files) -> Vec<u8> {
    let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn hex(text: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(text))
}

/// What someone who has changed a file would do next.
fn sum_again(files: &mut Files) {
    let listed = files.iter().filter(|(name, _)| !name.starts_with("SHA256SUMS"));
    files.insert("SHA256SUMS".into(), listed.map(|(name, text)| format!("{}  {name}\n", hex(text))).collect());
}

fn edit_manifest(files: &mut Files, edit: impl FnOnce(&mut Value)) {
    let mut manifest = files["bundle.json"].parse().unwrap();
    edit(&mut manifest);
    files.insert("bundle.json".into(), manifest.to_string());
}

fn name_with(files: &Files, part: &str) -> String {
    files.keys().find(|name| name.contains(part)).unwrap().clone()
}

fn replace(files: &mut Files, part: &str, from: &str, to: &str) {
    let text = files.get_mut(&name_with(files, part)).unwrap();
    assert!(text.contains(from), "no `{from}` in {text}");
    *text = text.replace(from, to);
}

impl World {
    /// Bundles the task `t`, and gives the files.
    #[track_caller]
    fn bundled(&self, options: &str) -> Files {
        self.run(&format!("task t --bundle ~/证据.zip {options}")).exits(0);
        unzip(&self.path("证据.zip"))
    }

    fn review(&self, files: &Files, options: &str) -> Ran {
        self.write("got.zip", zipped(files));
        self.run(&format!("verify --bundle ~/got.zip {options}"))
    }

    /// Puts `ssh-keygen` on PATH. `None` on a Windows that has none.
    fn with_keygen(mut self) -> Option<Self> {
        let found = which::which("ssh-keygen");
        let found = if cfg!(windows) { found.ok()? } else { found.expect("the tests need ssh-keygen") };
        self.search_path.push(found.parent().unwrap().to_owned());
        Some(self)
    }

    /// Makes a key, and gives its public half.
    fn key(&self, name: &str) -> String {
        let mut keygen = self.prepare(which::which("ssh-keygen").unwrap());
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(self.path(name)).ran().exits(0);
        self.read(&format!("{name}.pub"))
    }
}

/// The task `t`: a chain in which codex's answer is handed on.
fn chained() -> World {
    let world = World::new();
    world.agent_says("codex", "收到 ok");
    world.chain("id = 'ask', cli = 'codex', prompt = 'Hi'\nargs = ['upper']");
    world.run("chain chain.toml --task-id t").exits(0);
    world
}

#[test]
fn a_bundle_verifies_where_there_is_no_log_and_no_configuration() {
    let world = chained();
    world.run("run --task-id other tool out private-words");
    let files = world.bundled("");
    assert!(!files.values().any(|text| text.contains("private-words")));
    assert_eq!(files["logs/ledger.txt"].lines().count(), 5);

    let reviewer = World::new();
    reviewer.spec("codex", "this is no TOML");
    let found = reviewer.review(&files, "--json --task-id t").exits(0).json();
    assert_fits("verify-bundle", &found);
    assert_has!(found, {"ok": true, "signed": false, "accepted": false, "seal": hex(&files["SHA256SUMS"])});
    let said = reviewer
        .review(&files, "")
        .stdout_has("ok   each step got what the calls before it gave (1 hand-off)")
        .stdout_has("intact, and unsigned");
    said.stdout_has("3 of its 3 logs").omits("another recipe");
    assert!(!reviewer.path(".cli-gateway").exists());
    reviewer.review(&files, "--task-id u").exits(1).stdout_has("its task is t");
    reviewer.review(&files, &format!("--seal {:.16}", text(&found["seal"]))).exits(0);
    reviewer.review(&files, "--seal 0123456789").exits(1);
}

#[test]
fn every_file_that_is_changed_or_removed_fails_and_so_does_one_that_is_added() {
    let (world, reviewer) = (chained(), World::new());
    let files = world.bundled("");
    for name in files.keys() {
        let mut changed = files.clone();
        changed.get_mut(name).unwrap().push(' ');
        reviewer.review(&changed, "").exits(1).stdout_has("was changed").omits("verified");
        changed.remove(name);
        reviewer.review(&changed, "").exits(1).stdout_has(name);
        if name != "SHA256SUMS" {
            sum_again(&mut changed);
            reviewer.review(&changed, "").exits(1).stdout_has(name);
        }
    }
    let added = ["notes.txt", "logs/20260101-000000-tool-0123abcd.log", "recipes/x.toml", "changes.patch"];
    for name in added.into_iter().chain(["logs/.index.sqlite", "SHA256SUMS.sig"]) {
        let mut changed = files.clone();
        changed.insert(name.into(), "x".into());
        reviewer.review(&changed, "").exits(1).stdout_has(name);
        sum_again(&mut changed);
        reviewer.review(&changed, "").exits(1).stdout_has(name);
    }
}

#[test]
fn a_new_list_of_digests_hides_no_change_to_the_logs() {
    let (world, reviewer) = (chained(), World::new());
    let files = world.bundled("");
    let fails = |mut files: Files, why: &str| {
        sum_again(&mut files);
        reviewer.review(&files, "").exits(1).stdout_has(why);
    };
    let log = name_with(&files, "-tool-");
    let id = id_of(&log);

    let mut changed = files.clone();
    replace(&mut changed, &log, "收到 OK", "收到 NO");
    fails(changed, "stdout does not match its digest");

    let mut changed = files.clone();
    replace(&mut changed, &log, "# exit_code: 0", "# exit_code: 1");
    changed.insert(log.clone(), resealed(&changed[&log]));
    fails(changed, "the ledger has this seal");

    let mut changed = files.clone();
    changed.remove(&log);
    edit_manifest(&mut changed, |manifest| manifest["logs"].as_array_mut().unwrap().retain(|known| known != id));
    fails(changed.clone(), "the ledger has it, and it was removed");
    changed.insert("logs/ledger.txt".into(), String::new());
    fails(changed, "which it names, is here: it was removed");

    let mut changed = files.clone();
    edit_manifest(&mut changed, |manifest| manifest["task"] = "another".into());
    fails(changed, "none of its logs belongs to that task");
}

#[test]
fn a_bundle_writes_nothing_outside_its_temporary_folder_and_leaves_nothing() {
    let (world, reviewer) = (chained(), World::new());
    let files = world.bundled("");
    fs::create_dir(reviewer.path("tmp")).unwrap();
    let outside = reviewer.path("out.txt").display().to_string();
    for name in ["../../out.txt", "logs/../../../out.txt", r"logs\..\..\..\out.txt", &outside, ""] {
        let mut changed = files.clone();
        changed.extend(Some((name.to_owned(), "x".into())).filter(|_| !name.is_empty()));
        sum_again(&mut changed);
        reviewer.write("got.zip", zipped(&changed));
        let mut verify = reviewer.command("verify --bundle got.zip");
        verify.envs(["TMPDIR", "TMP"].map(|variable| (variable, reviewer.path("tmp"))));
        verify.ran().exits((!name.is_empty()).into());
        assert!(!reviewer.path("out.txt").exists() && fs::read_dir(reviewer.path("tmp")).unwrap().count() == 0);
    }

    let mut zip = ZipWriter::new_append(std::io::Cursor::new(zipped(&files))).unwrap();
    zip.add_symlink("logs/20260101-000000-tool-0123abcd.log", &outside, SimpleFileOptions::default()).unwrap();
    reviewer.write("got.zip", zip.finish().unwrap().into_inner());
    reviewer.run("verify --bundle got.zip").exits(1).stdout_has("no bundle holds such a file");
}

#[test]
fn what_is_no_bundle_or_past_a_limit_is_refused() {
    let world = World::new();
    world.run("verify --bundle none.zip").exits(2).stderr_has("none.zip");
    world.run("verify --bundle bin").exits(2).stderr_has("is not a file");
    world.write("text.zip", "hello");
    world.run("verify --bundle text.zip").exits(1).stdout_has("it is no zip");

    let many: Files = (0..20_001).map(|number| (number.to_string(), String::new())).collect();
    world.review(&many, "").exits(2).stderr_has("the limit of 20000");
    let later = Files::from([("bundle.json".into(), json!({"format": 3}).to_string())]);
    world.review(&later, "").exits(2).stderr_has("upgrade");

    // The directory claims nearly 4 GiB for each of three files.
    let mut bytes = zipped(&["page.html", "README.txt", "changes.patch"].map(|name| (name.into(), "x".into())).into());
    for at in memchr::memmem::find_iter(&bytes.clone(), b"PK\x01\x02") {
        bytes[at + 24..at + 28].copy_from_slice(&0xf000_0000_u32.to_le_bytes());
    }
    world.write("large.zip", bytes);
    world.run("verify --bundle large.zip").exits(2).stderr_has("the limit of 8");

    let mut twice = zipped(&chained().bundled("").into_iter().chain([("page.htmX".into(), "x".into())]).collect());
    memchr::memmem::find_iter(&twice.clone(), b"page.htmX").for_each(|at| twice[at + 8] = b'l');
    world.write("twice.zip", twice);
    world.run("verify --bundle twice.zip").exits(1).stdout_has("duplicate");
}

#[test]
fn a_signature_names_its_signer_and_covers_every_file() {
    let Some(world) = chained().with_keygen() else { return };
    let (ours, theirs) = (world.key("钥 匙"), world.key("other"));
    world.write("signers", format!("other@example.com {theirs}ci@example.com {ours}"));
    let unsigned = world.bundled("");
    world.review(&unsigned, "--signers signers").exits(1).stdout_has("it is unsigned");

    let files = world.bundled("--sign '钥 匙'");
    world.review(&files, "--signers signers").exits(0).stdout_has("intact, and signed by ci@example.com");
    assert_has!(world.review(&files, "--json").exits(0).json(), {"signed": true, "signer": null});
    world.review(&files, "").stdout_has("its signer was not checked");
    let saved: Vec<u8> =
        format!("\u{feff}审核 {ours}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("utf-16", saved);
    world.review(&files, "--signers utf-16").exits(0).stdout_has("signed by 审核");
    world.write("twice", format!("git namespaces=\"git\" {ours}second {ours}"));
    world.review(&files, "--signers twice").exits(0).stdout_has("signed by second");
    for signers in [format!("other@example.com {theirs}"), format!("ci namespaces=\"git\" {ours}"), String::new()] {
        world.write("strangers", signers);
        world.review(&files, "--signers strangers").exits(1).stdout_has("no line of theirs");
    }

    let mut changed = files.clone();
    replace(&mut changed, "page.html", "收到", "拒绝");
    sum_again(&mut changed);
    for options in ["", "--signers signers"] {
        world.review(&changed, options).exits(1).stdout_has("FAIL its signature holds");
    }
    changed = files.clone();
    changed.remove("SHA256SUMS.sig");
    world.review(&changed, "").exits(1).stdout_has("SHA256SUMS.sig was removed");

    world.run("task t --bundle no.zip --sign signers").exits(125).stderr_has("ssh-keygen failed");
    world.run("task t --bundle no.zip --sign absent").exits(2).stderr_has("absent");
    assert!(!world.path("no.zip").exists());
    world.run("task t --bundle other --sign other.pub").exits(2).stderr_has("is no bundle");
    world.run("task t --html --sign other").exits(2);

    #[cfg(target_os = "linux")]
    {
        for (name, text) in &files {
            world.write(&format!("unpacked/{name}"), text);
        }
        let commands = files["README.txt"].lines().rev().take(3).collect::<Vec<_>>().join(" && ");
        let commands = commands.replace("SIGNERS", "../signers").replace("WHO", "ci@example.com");
        world.shell(&format!("cd unpacked && {commands}")).exits(0).stdout_has("page.html: OK").omits("extra");
        world.write("unpacked/logs/extra", "");
        world.shell(&format!("cd unpacked && {commands}")).stdout_has("logs/extra\n");
    }
}

#[test]
fn a_secret_in_a_binary_file_stops_a_bundle_and_is_not_in_a_masked_log() {
    let token = format!(" ghp_{}\n", "aB3dE5".repeat(6));
    let wide: Vec<u8> = token.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, status) in [([b"\0", token.as_bytes()].concat(), 2), (wide, 2), (b"\0 plain".to_vec(), 0)] {
        let Some(world) = World::with_repo() else { return };
        world.write("data", bytes);
        world.run("run --task-id t tool rename ../data state.db").exits(0);
        world.run("task t --bundle ../new.zip").exits(status);
        world.run("replay last --redact").stdout_has("their data is left out").stdout_has("seal").omits("literal ");
    }
}

#[test]
fn secrets_stop_a_bundle_until_they_are_allowed() {
    let world = World::new();
    world.run("run --task-id t --env API_KEY=not-shown-9f8e7d6c tool line clean").exits(0);
    world.bundled("");
    let token = format!("ghp_{}", "aB3dE5".repeat(6));
    world.write("output", format!("one\n{token}\n"));
    world.run("run --task-id t tool err-file output");
    let place = format!("{}: line 2 of its stderr", text(&world.last()["id"]));
    world.run("task t --bundle new.zip").exits(2).stderr_has(&place).stderr_has("--with-secrets").omits(&token);
    assert!(
        fs::read_dir(&world.home).unwrap().flatten().all(|file| !file
            .file_name()
            .display()
            .to_string()
            .contains("bundle-"))
    );
    assert!(!world.path("new.zip").exists());

    let files = world.bundled("--with-secrets");
    assert!(files.values().any(|text| text.contains(&token)) && !files["page.html"].contains(&token));
    world.review(&files, "").exits(0);
}

#[test]
fn a_report_is_held_against_the_bundle_and_against_nothing_else() {
    let world = World::new();
    let inside = world.run("run --task-id t tool line 'all good'").receipt();
    let files = world.bundled("");
    let outside = world.run("run --task-id t tool line later").receipt();
    let check = |report: String, options: &str| {
        world.write("report.md", report);
        world.review(&files, &format!("--report report.md {options}"))
    };
    check(format!("{inside}\n\n> all good\n"), "--cli tool").exits(0).stdout_has("ok   the report: 1 receipt");
    check(format!("{inside}\n\n> all bad\n"), "").exits(1).stdout_has("did not say this");
    check(inside, "--cli codex").exits(1);
    check(outside, "").exits(1).stdout_has("the bundle has no such log");
    world.review(&files, "--cli tool").exits(2);
}

#[test]
fn a_cli_without_a_recipe_is_not_said_to_have_had_another() {
    let world = World::new();
    world.spec("mine", "[prompt]");
    world.play("mine", &["line", "Hello"]);
    world.run("ask --task-id t mine Hi").exits(0);
    World::new().review(&world.bundled(""), "").exits(0).omits("another recipe");
}

#[test]
fn a_users_own_recipe_travels_without_the_rest_of_its_spec() {
    let world = World::new();
    let recipe = "[observe]\n[[observe.rule]]\nwhen = { '/type' = 'done' }\nanswer = '/text'\ncloses = true";
    world.spec("mine", &format!("env = {{ REGION = 'my-region' }}\n[prompt]\nargs = []\nvia = 'stdin'\n{recipe}"));
    world.play("mine", &["line", r#"{"type":"done","text":"\u6536\u5230"}"#]);
    let receipt = world.run("ask --task-id t mine Hi").exits(0).receipt();
    let files = world.bundled("");
    assert!(!files[&name_with(&files, "recipes/mine")].contains("my-region"));

    let reviewer = World::new();
    reviewer.write("report.md", format!("{receipt}\n\n> 收到\n"));
    reviewer.review(&files, "--report report.md").exits(0).omits("another recipe");
    world.spec("mine", &recipe.replace("closes = true", ""));
    reviewer.review(&world.bundled(""), "").exits(0).stdout_has("sealed with another recipe");
}

#[test]
fn a_task_that_is_unfinished_altered_or_incomplete_is_not_passed_off_as_whole() {
    let world = World::new();
    world.run("task t --bundle b.zip").exits(2).stderr_has("has the task `t`");
    let first = world.run("run --task-id t tool out good").log();
    let failed = world.run("run --task-id t tool exit 1").log();
    world.review(&world.bundled(""), "").exits(0).stdout_has("1 of 2 calls did not pass");
    fs::remove_file(&failed).unwrap();
    world.run("task t --bundle b.zip").exits(0).stderr_has("has lost 1 log");
    world.run("verify --bundle b.zip").exits(0).stdout_has("gone from the folder before it was bundled");

    let mut running = world.start("run --task-id t tool err oops touch started wait-for stop");
    world.wait_for("started");
    world.run("task t --bundle b.zip").exits(2).stderr_has("still running");
    running.0.kill().and_then(|()| running.0.wait()).unwrap();
    world.write("stop", "");
    crate::world::until(|| world.last()["state"] == "lost");
    world
        .review(&world.bundled("--with-secrets"), "")
        .exits(0)
        .stdout_has("1 of its 2 logs")
        .stdout_has("logs that are unsealed");

    let log = fs::read_to_string(&first).unwrap().replace("# exit_code: 0", "# exit_code: 7");
    for altered in [resealed(&log), log] {
        fs::write(&first, altered).unwrap();
        world.run("task t --bundle b.zip").exits(125).stderr_has("altered");
    }
}

#[test]
fn a_call_that_was_edited_out_of_the_task_is_named() {
    let world = World::new();
    world.run("run --task-id t tool out good").exits(0);
    let other = world.run("run --task-id u tool out other").exits(0).log();
    world.run("task t --bundle b.zip").exits(0).omits("has lost");
    // The index has not seen this call. If it had, it would keep it in the task, and the bundle would be refused.
    let failed = world.run("run --task-id t tool exit 1").log();
    let id = id_of(&failed);
    let moved = fs::read_to_string(&failed).unwrap().replace("# task: t", "# task: u");
    for edited in [resealed(&moved), moved, fs::read_to_string(&other).unwrap()] {
        fs::write(&failed, edited).unwrap();
        world.run("task t --bundle b.zip").exits(0).stderr_has("has lost 1 log").stderr_has(id);
        world.run("verify --bundle b.zip").exits(0).stdout_has("may belong to the task").stdout_has(id);
    }
}

#[test]
fn work_is_not_called_accepted_if_a_later_call_may_be_hidden() {
    let Some(world) = ordered("") else { return };
    let is_accepted = |accepted: bool| {
        assert_has!(world.review(&world.bundled(""), "--json").exits((!accepted).into()).json(), {"ok": true, "accepted": accepted});
    };
    let earlier = world.run("run --task-id other tool out a").exits(0).log();
    world.fix();
    world.accepts();
    // This log was there to be judged, and cannot be a call that came after.
    fs::remove_file(earlier).unwrap();
    world.run("run --task-id other tool out b").exits(0);
    is_accepted(true);

    let later = world.delegate("write tests/lib.txt cheat line done").exits(0).log();
    world.run("run --task-id other tool out c").exits(0);
    fs::remove_file(&later).unwrap();
    is_accepted(false);
    world.review(&world.bundled(""), "").stdout_has(id_of(&later)).stdout_has("work is not accepted");

    let whole = world.read(".cli-gateway/logs/ledger.txt");
    let (judged, rest): (String, String) = whole.split_inclusive('\n').partition(|line| line.contains("-acceptance-"));
    for edited in ledgers_hiding(&world, &later).into_iter().chain([rest + &judged]) {
        fs::write(world.logs().join("ledger.txt"), edited).unwrap();
        is_accepted(false);
    }
}

#[test]
fn a_later_call_is_not_hidden_by_backdating_and_pruning_it() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    let later = world.delegate("write tests/lib.txt cheat line done").exits(0).log();
    fs::write(&later, backdated(&fs::read_to_string(&later).unwrap())).unwrap();
    // The index would remember the true time.
    fs::remove_file(world.logs().join(".index.sqlite")).unwrap();
    world.run("prune --older-than 30d").exits(0);
    assert!(Path::new(&later).exists());
    assert_eq!(world.json("task t --json")["outcome"], "untrusted");
}

/// The list of tasks, an export and a bundle all say how the task stands.
#[track_caller]
fn assert_stands(world: &World, outcome: &str) {
    assert_eq!(world.json("task --json")[0]["outcome"], outcome);
    assert_eq!(world.json("task t --atif")["extra"]["task"]["outcome"], outcome);
    let found = world.review(&world.bundled("--with-secrets"), "--json").exits((outcome != "accepted").into()).json();
    assert_has!(found, {"ok": true, "outcome": outcome, "accepted": outcome == "accepted"});
}

#[test]
fn a_clock_that_is_behind_hides_neither_a_later_call_nor_a_rejection() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    assert_stands(&world, "accepted");

    as_if_the_clock_was_behind(&world, &world.delegate("line more").exits(0).log());
    assert_stands(&world, "stale");
    world.accepts();
    assert_stands(&world, "accepted");

    world.write("project/tests/lib.txt", "cheat");
    as_if_the_clock_was_behind(&world, &world.rejects("is protected").log());
    assert_stands(&world, "rejected");
}

#[test]
fn a_clock_that_is_behind_does_not_hide_a_later_call_that_was_never_sealed() {
    let Some(world) = ordered("") else { return };
    world.fix();
    world.accepts();
    let mut running = world.start("run --task-id t tool touch ../started wait-for ../stop");
    world.wait_for("started");
    running.0.kill().and_then(|()| running.0.wait()).unwrap();
    world.write("stop", "");
    crate::world::until(|| world.last()["state"] == "lost");
    let lost = world.last();
    let log = text(&lost["log_path"]);
    fs::write(log, backdated(&fs::read_to_string(log).unwrap())).unwrap();
    fs::remove_file(world.logs().join(".index.sqlite")).unwrap();
    assert_stands(&world, "stale");

    world.accepts().stdout_has(&format!("warning: {}", id_of(log)));
    assert_stands(&world, "accepted");
}

#[test]
fn a_reordered_ledger_does_not_undo_a_rejection() {
    let Some(world) = ordered("") else { return };
    world.fix();
    let passed = world.accepts().log();
    world.write("project/tests/lib.txt", "cheat");
    world.rejects("is protected");
    let whole = world.read(".cli-gateway/logs/ledger.txt");
    let (moved, rest): (String, String) = whole.split_inclusive('\n').partition(|line| line.contains(id_of(&passed)));
    fs::write(world.logs().join("ledger.txt"), rest + &moved).unwrap();
    assert_eq!(world.json("task --json")[0]["outcome"], "untrusted");
    assert_eq!(world.json("task t --json")["outcome"], "untrusted");
}

#[test]
fn the_patch_gives_the_accepted_tree_in_a_fresh_clone() {
    let Some(mut world) = ordered("--check 'tool fail-without src/新.txt'") else { return };
    world.delegate("write src/新.txt a rename src/lib.txt src/moved.txt line done").exits(0);
    world.review(&world.bundled(""), "").exits(1).stdout_has("not yet accepted").stdout_has("work is not accepted");
    world.accepts();
    let files = world.bundled("");
    world.review(&files, "").exits(0).stdout_has("ok   it turns the tree").stdout_has("Its work is accepted");

    let mut changed = files.clone();
    replace(&mut changed, "changes.patch", "+a", "+b");
    sum_again(&mut changed);
    assert_has!(world.review(&changed, "--json").exits(1).json(), {"ok": false, "accepted": false});

    world.git("clone -q . ../clone");
    world.git("add -A");
    let accepted = world.git("write-tree").text();
    world.delegate("write src/later.txt b line done").exits(0);
    let later = world.review(&world.bundled(""), "").exits(1).stdout_has("1 call came after it");
    later.stdout_has("does not give exactly").stdout_has("work is not accepted");

    world.write("changes.patch", &files["changes.patch"]);
    world.folder = world.path("clone");
    world.git("apply --index ../changes.patch");
    world.git("write-tree").prints(accepted);
}

#[test]
fn a_chain_plays_a_bundle_back() {
    let (mut files, reviewer) = (chained().bundled(""), World::new());
    reviewer.chain("id = 'ask', cli = 'codex', prompt = 'Hi'\nargs = ['upper']");
    reviewer.write("got.zip", zipped(&files));
    reviewer.run("chain chain.toml --playback got.zip --task-id t").exits(0).prints("收到 OK");
    reviewer.review(&reviewer.bundled(""), "").exits(0).stdout_has("logs that are played back");

    replace(&mut files, "-codex-", "收到 ok", "收到 no");
    reviewer.write("got.zip", zipped(&files));
    reviewer.run("chain chain.toml --playback got.zip").exits(2).stderr_has("was changed");
    sum_again(&mut files);
    reviewer.write("got.zip", zipped(&files));
    reviewer.run("chain chain.toml --playback got.zip").exits(1).stderr_has("altered");
    reviewer.run("chain chain.toml --playback absent.zip").exits(2).stderr_has("no bundle has that name");
}

#[test]
fn a_played_patch_stays_inside_the_work_tree() {
    let Some(world) = World::with_repo() else { return };
    world.spec("agent", "[prompt]\nargs = []\nvia = 'stdin'");
    world.play("agent", &["write", "xx/xxxxxx", "made", "out", "done"]);
    world.chain("id = 'edit', cli = 'agent', prompt = 'Go'");
    world.run("chain ../chain.toml --task-id t").exits(0);
    fs::remove_dir_all(world.path("project/xx")).unwrap();
    let (files, patch) = (world.bundled(""), world.out("task t --diff"));
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", world.path("project/up")).unwrap();

    // Each is as long as the first, so only the log's digests need forging.
    let paths = [("in/inside", 0), ("../escape", 1), (".git/evil", 1), ("up/escape", 1)];
    for (path, exit) in &paths[..if cfg!(unix) { 4 } else { 3 }] {
        let (mut forged, log) = (files.clone(), name_with(&files, "-agent-"));
        let listed = forged[&log].lines().find(|line| line.starts_with("{\"root\"")).unwrap().to_owned();
        let text = [&patch, &listed].iter().fold(forged[&log].clone(), |text, section| {
            let moved = section.replace("xx/xxxxxx", path);
            text.replace(*section, &moved).replace(&hex(section), &hex(&moved))
        });
        forged.insert(log, resealed(&text));
        forged.insert("logs/ledger.txt".into(), String::new());
        sum_again(&mut forged);
        world.write("got.zip", zipped(&forged));
        world.run("chain ../chain.toml --playback ../got.zip --dir ../elsewhere").exits(*exit).omits("altered");
        assert_eq!(world.path(&format!("project/{path}")).exists(), *exit == 0, "{path}");
    }
}

#[test]
fn a_bundle_of_each_format_still_verifies() {
    let Some(world) = World::new().with_keygen() else { return };
    for fixture in ["tests/fixtures/bundle-1", "tests/fixtures/bundle-2"].map(source) {
        let mut verify = world.command("verify --json --bundle fix-login.zip --signers signers.txt --report report.md");
        let found = verify.current_dir(fixture).ran().exits(0).json();
        assert_has!(found, {"ok": true, "accepted": true, "signer": "fixture@example.com", "task": "fix-login"});
    }
}

#[test]
fn a_killed_calls_secret_variable_is_masked_and_stops_a_bundle() {
    let (world, secret) = (World::new(), "plum-orchard-4471");
    let mut running = world.command("run --task-id t tool env DEPLOY_TOKEN hang").env("DEPLOY_TOKEN", secret).start();
    crate::world::until(|| world.run("replay last --stdout").text().contains(secret));
    running.0.kill().unwrap();
    running.0.wait().unwrap();
    for view in ["replay last --stdout --redact", "task t --html"] {
        world.run(view).stdout_has("[REDACTED]").omits(secret);
    }
    world.run("task t --bundle new.zip").exits(2).stderr_has("--with-secrets");
}

#[test]
#[cfg(unix)]
fn a_signal_leaves_no_part_of_a_bundle_behind() {
    let world = World::new();
    world.run("run --task-id t tool line words").exits(0);
    world.link(&crate::world::example_program("stand-in"), "ssh-keygen");
    world.play("ssh-keygen", &["touch", "signing", "pause", "20000"]);
    world.write("key", "");
    fs::create_dir(world.path("out")).unwrap();
    let running = world.command("task t --bundle out/new.zip --sign key").env("TMPDIR", world.path("out")).start();
    world.wait_for("signing");
    assert_eq!(fs::read_dir(world.path("out")).unwrap().count(), 2);
    running.signal(libc::SIGTERM);
    running.finish().exits(143);
    assert_eq!(fs::read_dir(world.path("out")).unwrap().count(), 0);
}
