//! Specs, their layers and their policies.

use std::fs;

use cli_gateway::{CliSpec, Gateway, Options, Registry, State};
use serde_json::{Value, json};

use crate::world::{Launch, World, assert_fits, assert_has, source};

#[test]
fn an_unregistered_cli_is_denied_and_recorded() {
    let world = World::new();
    world.play("mytool", &["args"]);
    world.run("run-cli --task-id t mytool").exits(125).stderr_has("not a registered CLI").stderr_has("mytool.toml");
    assert_has!(world.last(), { "state": "denied", "task": "t", "pid": null });
}

#[test]
fn a_dropped_file_registers_a_cli_and_all_after_its_name_is_its_own() {
    let world = World::new();
    world.play("mytool", &["args"]);
    world.spec("mytool", "");
    world.run("run-cli mytool --version --help --json -- x").prints(r#"["--version","--help","--json","--","x"]"#);
}

#[test]
fn a_misspelt_cli_gets_a_suggestion() {
    let world = World::new();
    world.spec("mytool", "");
    world.run("run-cli mytol").exits(125).stderr_has("did you mean `mytool`?");
}

#[test]
fn the_working_directory_is_never_a_layer() {
    let world = World::new();
    world.play("mytool", &[]);
    world.write("mytool.toml", "");
    world.write("registry.d/mytool.toml", "");
    world.run("run-cli mytool").exits(125);
    world.run("run-cli --registry . mytool").exits(0);
}

#[test]
fn a_registry_folder_that_is_missing_is_named() {
    let world = World::new();
    world.play("mytool", &[]);
    world.run("run-cli --registry nowhere mytool").exits(125).stderr_has("nowhere");
}

#[test]
fn a_librarys_registry_folder_that_is_missing_refuses_every_cli() {
    let world = World::new();
    for folder in [world.path("typo"), world.write("a-file", "")] {
        let spec = CliSpec::new("tool").command(world.program("tool").to_str().unwrap());
        let gateway = Gateway::new().log_dir(world.logs()).registry(Registry::built_in().dir(&folder).spec(spec));
        let result = cli_gateway::run_cli(&gateway, "tool", ["args"], &Options::new()).unwrap();
        assert_eq!(result.state, State::Denied);
        let error = result.error.unwrap();
        assert!(error.contains("registry folder") && error.contains(folder.to_str().unwrap()), "{error}");
        assert!(gateway.call(&cli_gateway::Request::cli("git")).unwrap().state == cli_gateway::State::Denied);
    }
}

#[test]
fn layers_merge_key_by_key_and_show_where_each_value_came_from() {
    let world = World::new();
    world.spec("python3.11", "command = ['missing', 'tool']\nenv_remove = ['GONE']\nenv = { A = 'home', b = 'home' }");
    world.spec("registry.d/python3.11", "env.A = 'inner'\nenv.C = 'inner'");
    world.write("extra/python3.11.toml", "env.C = 3");
    let mut call = world.command("run-cli --registry extra python3.11 env A env b env C env GONE");
    call.env("GONE", "1").ran().prints("inner\nhome\n3\n<unset>\n");
    let shown = world.out("registry show python3.11");
    assert!(shown.lines().any(|line| line.starts_with("env.A = \"inner\"") && line.contains("registry.d")), "{shown}");
}

#[test]
fn xdg_config_home_is_a_layer() {
    let world = World::new();
    world.write("xdg/cli-gateway/other.toml", "command = 'tool'");
    world.command("run-cli other").env("XDG_CONFIG_HOME", world.path("xdg")).ran().exits(0);
}

#[test]
fn a_disabled_cli_is_refused() {
    let world = World::new();
    world.spec("tool", "enabled = false");
    world.run("run-cli tool").exits(125).stderr_has("enabled = false");
}

#[test]
fn a_policy_holds_against_every_spelling() {
    let world = World::new();
    world.play("mytool", &[]);
    let cases = [
        ("deny_args = ['--yolo', '-y']", "--yolo|--yolo=1|--yo|-yp|x -y", "--yellow|-p|x -- --yolo"),
        ("allow_flags = ['--model', '-p']", "--yolo|--mod|-yp|-py|-csandbox=x|-p -- --yolo", "--model=a|--model a -p"),
        ("allow_flags = ['--sandbox=read-only']", "--sandbox=none|--sandbox none", "--sandbox=read-only"),
        ("allow_subcommands = ['exec']", "push|-C exec push|--quiet|", "exec push|--version"),
    ];
    for (policy, refused, allowed) in cases {
        world.spec("mytool", &format!("[policy]\n{policy}"));
        for args in refused.split('|') {
            let rule = policy.split(' ').next().unwrap();
            world.run(&format!("run-cli mytool {args}")).exits(125).stderr_has(rule).stderr_has("mytool.toml");
        }
        allowed.split('|').for_each(|args| drop(world.run(&format!("run-cli mytool {args}")).exits(0)));
    }
}

#[test]
fn a_later_layer_cannot_loosen_a_policy() {
    let world = World::new();
    world.play("git", &[]);
    world.spec("git", "[policy]\nallow_subcommands = ['push', 'log']\ndeny_args = []");
    for refused in ["git push", "git status", "git log --output=x", "--env GIT_PAGER=x git log"] {
        world.run(&format!("run-cli {refused}")).exits(125);
    }
    world.run("run-cli git log").exits(0);
}

#[test]
fn run_ignores_a_policy() {
    let world = World::new();
    world.play("git", &[]);
    world.spec("git", "[policy]\nallow_subcommands = ['push', 'log']\ndeny_args = []");
    world.run("run git push").exits(0);
}

#[test]
fn the_strict_example_is_strict() {
    let world = World::new();
    world.play("codex", &[]);
    world.copy_in("examples/strict", ".config/cli-gateway");
    world.run("run-cli codex exec --sandbox=read-only hi").exits(0);
    for args in ["exec --yolo", "exec -csandbox_mode=danger-full-access", "exec -s danger-full-access", "login"] {
        world.run(&format!("run-cli codex {args}")).exits(125);
    }
}

#[test]
fn a_bad_spec_names_its_line_and_disables_only_its_cli() {
    let world = World::new();
    world.play("claude", &[]);
    for (spec, words) in [
        ("\ndefault_timout = 5", "did you mean `default_timeout`?"),
        ("\ntail = 'many'", "tail = 'many'"),
        ("\ncommand = \"C:\\tools\\exe\"", "single quotes"),
        ("\ncommand = “claude”", "curly quotes"),
        ("[[observe.rule]]\nwhen = { type = 'x' }", "did you mean `/type`?"),
    ] {
        world.spec("claude", spec);
        world.run("run-cli claude").exits(125).stderr_has("claude.toml:2").stderr_has(words);
        world.run("registry check").exits(1).stdout_has("1 failure");
    }
    world.run("run-cli tool").exits(0);
    world.run("registry list").exits(0).stdout_has("invalid");
}

#[test]
fn a_spec_is_the_same_however_it_was_saved() {
    let (world, spec) = (World::new(), "[env]\nA = '''\n收到\né'''\n");
    let utf16: Vec<u8> = format!("\u{feff}{spec}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{spec}").into(), spec.replace('\n', "\r\n").into(), utf16] {
        world.write(".config/cli-gateway/tool.toml", bytes);
        world.run("run-cli tool env A").prints("收到\né\n");
    }
}

#[test]
fn a_spec_in_gbk_is_refused_with_advice() {
    let world = World::new();
    world.write(".config/cli-gateway/tool.toml", b"# \xca\xd5\xb5\xbd");
    world.run("run-cli tool").exits(125).stderr_has("save it as UTF-8");
}

#[test]
fn a_spec_that_is_too_large_is_refused() {
    let world = World::new();
    world.spec("tool", &"#".repeat(2 << 20));
    world.run("run-cli tool").exits(125).stderr_has("limit of 1 MiB");
}

#[test]
fn check_warns_of_a_retry_that_has_no_effect() {
    let world = World::new();
    world.spec("tool", "retry_on = 'timeout'");
    world.run("registry check").exits(0).stdout_has("has no effect").stdout_has("17 checked");
}

#[test]
fn check_runs_a_specs_samples() {
    let world = World::new();
    world.write(
        "new.toml",
        "[[observe.rule]]\nkind = 'error'\n[[observe.sample]]\nlines = '{}'\nevents = [{ kind = 'text' }]",
    );
    world.run("registry check new.toml").exits(1).stdout_has("new.toml:5");
}

#[test]
fn rules_apply_in_order_however_they_test_a_lines_type() {
    let world = World::new();
    let spec = r#"[observe]
rule = [
    { when."/type" = "a", kind = "system" },
    { when."/type" = ["a", "b"], kind = "error" },
    { when."/type" = ["c", 7], kind = "result" },
    { when."/type" = { matches = "^[bd]$" }, kind = "system" },
    { when."/other" = true, kind = "error" },
]
sample = [
    { lines = '{"type":"\u0061"}', events = [{ kind = "system" }, { kind = "error" }] },
    { lines = '{"type":"b"}', events = [{ kind = "error" }, { kind = "system" }] },
    { lines = '{"type":7,"other":true}', events = [{ kind = "result" }, { kind = "error" }] },
    { lines = '{"type":"d"}', events = [{ kind = "system" }] },
    { lines = '{"other":true}', events = [{ kind = "error" }] },
    { lines = '{"type":"ab"}', events = [{ kind = "note" }] },
]
"#;
    world.write("new.toml", spec);
    world.run("registry check new.toml").exits(0);
}

const SAMPLED: &str = r#"[[observe.rule]]
each = "/parts"
when = { "/type" = "say" }
kind = "text"
fields = { text = "@/text" }
usage.input_tokens = "/models/*/in"
marks = "said"
[[observe.rule]]
if_marked = "said"
warning = "/parts/0/text"
[observe.side_file]
flag = "--report"
rule = [{ totals.cost_usd = "/cost" }]
[[observe.sample]]
lines = '{"type":"say","parts":[{"text":"Hi."}],"models":{"a":{"in":1}},"none":null}'
side_file = '{"cost":1}'
"#;

#[test]
fn check_warns_of_a_pointer_that_no_sample_matches() {
    let world = World::new();
    world.write("new.toml", SAMPLED);
    world.run("registry check new.toml").exits(0).omits("warning");
    for (right, wrong, line) in [
        ("/type", "/kind", 3),
        ("@/text", "@/txt", 5),
        ("@/text", "/text", 5),
        ("/models/*/in", "/models/*/input", 6),
        ("/parts/0/text", "/parts/1/text", 10),
        ("/parts/0/text", "/parts/*/text", 10),
        ("/parts/0/text", "/none", 10),
        ("/cost", "/models", 13),
    ] {
        world.write("new.toml", SAMPLED.replace(&format!("\"{right}\""), &format!("\"{wrong}\"")));
        let check = world.run("registry check new.toml").exits(0).stdout_has(&format!("new.toml:{line}:"));
        check.stdout_has(&format!("no sample has a value at `{wrong}`"));
    }
}

#[test]
fn check_warns_of_rules_without_a_sample_and_of_a_mark_that_is_never_left() {
    let world = World::new();
    world.write("new.toml", SAMPLED.split("[[observe.sample]]").next().unwrap());
    world.run("registry check new.toml").exits(0).stdout_has("no sample tries these rules").omits("has a value");
    world.write("new.toml", SAMPLED.replace("marks = \"said\"", "marks = \"sad\""));
    world.run("registry check new.toml").exits(0).stdout_has("new.toml:9:").stdout_has("no rule has \"said\"");
}

#[test]
fn the_shipped_specs_draw_no_warning_even_under_a_users_own_sample() {
    let world = World::new();
    world.run("registry check").exits(0).omits("warning");
    world.spec("claude", "[[observe.sample]]\nlines = '{}'");
    world.run("registry check").exits(0).omits("warning");
    for file in fs::read_dir(source("examples/specs")).unwrap().map(|file| file.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "toml") {
            world.command("registry check").arg(file).ran().exits(0).omits("warning");
        }
    }
}

#[test]
fn a_users_spec_is_merged_with_the_built_in_one() {
    let world = World::new();
    world.play("kimi", &["args"]);
    world.spec("kimi", "default_timeout = '20m'");
    world.run("ask --access full kimi hi");
    assert_eq!(world.last()["argv"][1], "--prompt=hi");
}

#[test]
fn check_refuses_a_malformed_glob_of_own_files_with_its_line() {
    let world = World::new();
    world.write("new.toml", "own_files = [\n  '.tool/cache/',\n  '.tool/[a',\n]");
    world.run("registry check new.toml").exits(1).stdout_has("new.toml:3").stdout_has("the glob `.tool/[a`");
    world.write("new.toml", "own_files = ['.tool/cache/']");
    world.run("registry check new.toml").exits(0);
}

#[test]
fn the_shipped_files_fit_their_schemas() {
    for (folder, schema) in
        [("registry.d", "spec"), ("examples/strict", "spec"), ("examples/specs", "spec"), ("examples", "chain")]
    {
        let files = fs::read_dir(source(folder)).unwrap().map(|file| file.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "toml")) {
            assert_fits(schema, &toml::from_str(&fs::read_to_string(file).unwrap()).unwrap());
        }
    }
}

#[test]
fn the_spec_schema_takes_a_duration_and_refuses_an_unknown_key() {
    let schema: Value = serde_json::from_slice(&fs::read(source("schema/spec.schema.json")).unwrap()).unwrap();
    assert!(jsonschema::is_valid(&schema, &json!({ "default_timeout": "10m" })));
    assert!(!jsonschema::is_valid(&schema, &json!({ "comand": "x" })));
}
