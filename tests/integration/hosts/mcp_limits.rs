//! What the MCP server refuses, so that it is no way out of its caller's sandbox.

use std::fs;

use serde_json::json;

use crate::world::{GATEWAY, Launch, World, assert_has, text};

#[test]
fn an_agent_gets_no_arguments_and_no_variables() {
    let world = World::with_project();
    world.agent_does(&["args"]);
    world.spec("alias", "command = 'agent'");
    world.spec("cli-gateway", "");
    let mut host = world.host("mcp");
    host.fails("ask", json!({ "cli": "agent", "prompt": "hi", "args": ["--all"] }), "unknown field `args`");
    host.fails("run_cli", json!({ "cli": "tool", "env": { "A": "b" } }), "unknown field `env`");
    for cli in ["agent", "alias", "cli-gateway"] {
        host.fails("run_cli", json!({ "cli": cli, "args": ["--all"] }), "is an agent");
    }
    for cli in ["unknown", "../bin/tool"] {
        host.fails("run_cli", json!({ "cli": cli }), "not a registered CLI");
    }
    assert_eq!(world.calls(), 0);
    host.fails("ask", json!({ "cli": "agent", "prompt": "hi", "model": "--all" }), "taken for a flag");
    let asked = host.ok("ask", json!({ "cli": "agent", "prompt": "--all", "model": "a --all" }));
    assert_eq!(asked["answer"], r#"["--look","--model","a --all"]"#);
}

#[test]
fn access_is_capped() {
    let world = World::with_project();
    world.agent_does(&["args"]);
    world.play("crush", &["touch", "~/ran"]);
    let ask = |access| json!({ "cli": "agent", "prompt": "hi", "access": access });
    world.host("mcp").fails("ask", ask("edit"), "more than this server allows");
    let mut host = world.host("mcp --access edit");
    host.fails("ask", ask("full"), "more than this server allows");
    assert_eq!(host.ok("ask", ask("edit"))["answer"], r#"["--touch"]"#);
    assert_has!(host.ok("ask", json!({ "cli": "agent", "prompt": "hi" })), { "access": "read" });
    assert_has!(host.fails("ask", json!({ "cli": "crush", "prompt": "hi" }), "cannot be held"), { "state": "denied" });
    assert!(!world.path("ran").exists());
    world.run("mcp --access full").exits(2);
}

#[test]
fn a_resumed_call_is_capped_too() {
    let world = World::with_project();
    world.agent_says("claude", "hi");
    for (first, cap, level) in
        [("--access full", "read", "read"), ("--access full", "edit", "edit"), ("", "edit", "read")]
    {
        world.run(&format!("ask {first} claude hi")).exits(0);
        let again = json!({ "cli": "claude", "prompt": "more", "resume": world.last()["id"] });
        assert_has!(world.host(&format!("mcp --access {cap}")).ok("ask", again), { "access": level });
    }
}

#[test]
fn no_folder_is_served_that_holds_the_logs_the_specs_or_the_program() {
    World::new().run("mcp").exits(2).stderr_has("could change the log folder");
    let world = World::with_project();
    world.write("project/specs/sh.toml", "");
    world.write("specs/other.toml", "");
    world.run("--dir new/logs mcp").exits(2).stderr_has("could change the log folder");
    world.run("--registry specs mcp").exits(2).stderr_has("could change the gateway's specs");
    let config = world.path("project/config");
    world.command("mcp").env("XDG_CONFIG_HOME", config).ran().exits(2).stderr_has("the gateway's specs");
    let own = world.folder.join(world.program("cli-gateway").file_name().unwrap());
    fs::hard_link(GATEWAY, &own).unwrap();
    world.prepare(own).arg("mcp").ran().exits(2).stderr_has("could change this program");
    world.run("--dir ../project-logs --registry ../specs mcp").exits(0);
    #[cfg(unix)]
    {
        let link = |target: &str, name: &str| std::os::unix::fs::symlink(target, world.path(name)).unwrap();
        link("../specs", "project/out");
        link("project/out", "through");
        world.run("--registry ../through mcp").exits(2).stderr_has("the gateway's specs");
        link("../project/later.toml", "specs/later.toml");
        world.run("--registry ../specs mcp").exits(2).stderr_has("later.toml");
    }
}

#[test]
fn no_program_is_looked_for_in_the_project() {
    let mut world = World::with_project();
    let planted = world.write("project/.venv/tool.script", r#"["out", "planted"]"#).with_file_name("");
    fs::hard_link(world.program("tool"), planted.join(world.program("tool").file_name().unwrap())).unwrap();
    world.search_path.splice(..0, [planted, ".venv".into()]);
    assert_eq!(world.out("run-cli tool out honest"), "planted");
    let mut host = world.host("mcp");
    assert_eq!(host.ok("run_cli", json!({ "cli": "tool", "args": ["out", "honest"] }))["stdout"], "honest");
    let path = host.ok("run_cli", json!({ "cli": "tool", "args": ["env", "PATH"] }))["stdout"].take();
    assert!(text(&path).contains("bin") && !text(&path).contains(".venv"), "{path}");
    world.search_path.pop();
    world.run("mcp").exits(2).stderr_has("no folder outside the project");
}

#[test]
fn an_agent_is_kept_from_the_projects_own_settings() {
    let world = World::with_project();
    let spec = "[prompt]\naccess.read = []\n[prompt.untrusted]\nargs = ['--plain']\nenv.PLAIN = 'yes'\nstill_loads = ['.agent/hooks']";
    world.spec("agent", spec);
    world.play("agent", &["env", "PLAIN", "args"]);
    world.write("project/a/b/file", "");
    world.write("project/a/.agent/hooks", "");
    let mut host = world.host("mcp");
    let ask = |cwd| json!({ "cli": "agent", "prompt": "hi", "cwd": cwd });
    let answer = host.ok("ask", ask("."))["answer"].take();
    assert!(text(&answer).contains("yes") && text(&answer).contains("--plain"), "{answer}");
    assert!(!world.out("ask --access read agent hi").contains("--plain"));
    host.fails("ask", ask("a/b"), "would load");
    world.write("project/.agent/hooks/start", "");
    host.fails("ask", ask("."), "would load");
    assert!(host.ok("list_clis", json!({}))["unavailable"].to_string().contains("would load"));
}

#[test]
fn no_call_follows_a_change_to_what_git_would_start() {
    let Some(world) = World::with_repo() else { return };
    world.agent_does(&[]);
    world.git("config diff.known.textconv cat");
    world.git("config include.path ../included");
    let mut host = world.host("mcp");
    let diff = json!({ "cli": "git", "args": ["diff"] });
    world.git("config branch.topic.remote origin");
    host.ok("run_cli", diff.clone());
    host.ok("order", json!({ "task": "t", "goal": "x", "checks": ["git diff"] }));
    world.write("project/included", "[diff]\nexternal = tool\n");
    host.fails("run_cli", diff, "`diff.external` has changed");
    host.fails("ask", json!({ "cli": "agent", "prompt": "hi" }), "has changed");
    host.fails("accept", json!({ "task": "t" }), "has changed");
}

#[test]
fn a_check_in_a_subfolder_has_the_servers_own_specs() {
    let Some(world) = World::with_repo() else { return };
    world.write("specs/gate.toml", "");
    world.play("gate", &[]);
    // Where `../specs` leads from the order's folder.
    world.write("project/specs/gate.toml", "enabled = false");
    let mut host = world.host("--registry ../specs mcp");
    host.ok("order", json!({ "task": "t", "goal": "x", "read_only": true, "checks": ["gate"], "cwd": "src" }));
    host.ok("run_cli", json!({ "cli": "tool", "task": "t" }));
    assert_has!(host.ok("accept", json!({ "task": "t" })), { "accepted": true });
}

#[test]
fn folders_and_arguments_stay_inside() {
    let world = World::with_project();
    world.write("project/子 folder/file", "");
    let sibling = world.write("project-two/file", "").parent().unwrap().to_owned();
    let mut outside = vec!["..", "子 folder/../..", "missing/../../bin", "~", "/", sibling.to_str().unwrap()];
    #[cfg(unix)]
    for (link, target) in [("link", sibling.clone()), ("dangling", sibling.join("new"))] {
        std::os::unix::fs::symlink(target, world.folder.join(link)).unwrap();
    }
    outside.extend(["link", "link/..", "dangling"].iter().filter(|_| cfg!(unix)));
    let mut host = world.host("mcp");
    for path in outside {
        host.fails("run_cli", json!({ "cli": "tool", "cwd": path }), "outside");
        host.fails("ask", json!({ "cli": "claude", "prompt": "hi", "cwd": path }), "outside");
        host.fails("order", json!({ "task": "t", "goal": "x", "cwd": path }), "outside");
        for arg in [path.to_owned(), format!("--out={path}"), format!("-vo{path}"), format!("@{path}")] {
            host.fails("run_cli", json!({ "cli": "tool", "args": ["rest", arg] }), "outside");
        }
    }
    host.fails("run_cli", json!({ "cli": "tool", "cwd": "missing" }), "no folder");
    assert_eq!(world.calls(), 0);
    let args = json!(["pwd", "rest", "../new", "main..topic", "HEAD~2:a/b", "--format=%h"]);
    for cwd in [json!("子 folder"), json!(world.path("project/子 folder"))] {
        let ran = host.ok("run_cli", json!({ "cli": "tool", "args": args, "cwd": cwd }));
        assert!(text(&ran["stdout"]).contains("子 folder\n"));
    }
}

#[test]
fn git_is_kept_from_a_repository_that_the_caller_could_have_configured() {
    let Some(world) = World::with_repo() else { return };
    let mut host = world.host("mcp");
    world.git("init -q nested");
    world.git("init -q --bare bare");
    for cwd in ["nested", "bare", "bare/refs", ".git"] {
        host.fails("run_cli", json!({ "cli": "git", "args": ["status"], "cwd": cwd }), "another git repository");
    }
    for args in [json!(["-C", "nested", "status"]), json!(["--git-dir=bare", "log"])] {
        host.fails("run_cli", json!({ "cli": "git", "args": args }), "must come first");
    }
    host.fails(
        "run_cli",
        json!({ "cli": "git", "args": ["diff", "--no-index", "../.gitconfig", "README.md"] }),
        "outside",
    );
    host.fails("run_cli", json!({ "cli": "git", "args": ["commit", "-am", "x"] }), "not an allowed subcommand");
    let log = host.ok("run_cli", json!({ "cli": "git", "args": ["log", "--format=%s", "--", "."], "cwd": "src" }));
    assert_eq!(log["stdout"], "work\n");
}

#[test]
fn an_id_names_only_a_call_of_this_folder_in_the_log_folder() {
    let world = World::with_project();
    world.run("run --cwd .. --task-id elsewhere tool out secret").exits(0);
    let elsewhere = world.last()["id"].take();
    let forged = world.run("--dir . run tool out forged").log();
    fs::copy(&forged, world.path("project/copy")).unwrap();
    let name = std::path::Path::new(&forged).file_name().unwrap().to_str().unwrap();
    let mut host = world.host("mcp");
    for tool in ["replay", "wait", "cancel"] {
        for id in [&forged, name, "copy", &format!("../../project/{name}"), &format!("{name}.log"), ""] {
            host.fails(tool, json!({ "id": id }), "no call");
        }
        host.fails(tool, json!({ "id": elsewhere }), "outside");
    }
    host.fails("ask", json!({ "cli": "claude", "prompt": "hi", "resume": elsewhere }), "outside");
    host.fails("task", json!({ "task": "elsewhere" }), "outside");
    let own = world.run("run tool out mine").log();
    assert_eq!(host.ok("replay", json!({ "id": own }))["stdout"], "mine");
}

#[test]
fn a_report_cannot_draw_out_another_projects_log() {
    let world = World::with_project();
    world.write("other/plan", "It costs 4711.");
    let receipt = world.run("run --cwd ../other tool file plan").exits(0).receipt();
    world.host("mcp").fails("verify_report", json!({ "report": format!("{receipt}\n\n> It costs 1.") }), "outside");
}

#[test]
fn a_log_that_the_caller_wrote_vouches_for_nothing() {
    let Some(world) = World::with_repo() else { return };
    world.run("order t --goal x --read-only").exits(0);
    let receipt = world.run("--dir ../own run --task-id t tool out forged").receipt();
    world.feed("verify --report -", &receipt).exits(0);
    let mut host = world.host("mcp");
    host.fails("verify_report", json!({ "report": receipt }), "no such log");
    host.fails("accept", json!({ "task": "t", "report": receipt }), "no such log");
}

#[test]
fn checks_are_held_to_the_rules_of_run_cli_wherever_the_order_was_made() {
    let Some(world) = World::with_repo() else { return };
    world.agent_does(&["touch", "~/ran"]);
    world.play("free", &["touch", "~/ran"]);
    let mut host = world.host("mcp");
    let refused = [
        ("free", "not a registered CLI"),
        ("agent", "is an agent"),
        ("tool touch ../ran", "outside"),
        ("git --git-dir=src status", "must come first"),
        ("git gc", "not an allowed subcommand"),
    ];
    for (number, (check, why)) in refused.into_iter().enumerate() {
        let task = format!("t{number}");
        host.fails("order", json!({ "task": task, "goal": "x", "checks": [check] }), why);
        assert!(!world.path("ran").exists());
        world.run(&format!("order {task} --goal x --read-only --check '{check}'")).exits(0);
        let _ = std::fs::remove_file(world.path("ran"));
        assert!(text(&host.fails("accept", json!({ "task": task }), why)["error"]).contains("Nothing was judged"));
        assert_has!(world.json(&format!("task {task} --json")), { "acceptance": null });
    }
    assert!(!world.path("ran").exists());

    world.run("order apart --goal x --worktree").exits(0);
    host.fails("accept", json!({ "task": "apart" }), "outside");
    world.run("order fine --goal x --read-only --check 'git status'").exits(0);
    host.ok("run_cli", json!({ "cli": "tool", "task": "fine" }));
    assert_has!(host.ok("accept", json!({ "task": "fine" })), { "accepted": true });
}
