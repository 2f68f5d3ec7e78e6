//! A program that uses every public item of the first release, commit 01f9fd0.
//!
//! **This file stays unchanged for good.** If it stops compiling or passing, then programs that
//! people wrote against that release are broken too, and it is the library that must be mended.
//! Tests of later additions go in `library.rs`.
//!
//! So that no change to the other tests can force one here, it uses none of their helpers, only the
//! stand-in. `cli::main` is left out, since that release hid it and called it no part of the interface.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io::{self, BufRead};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use cli_gateway::{
    Cancel, CaptureVia, Chain, ChainResult, CliSpec, Error, Event, EventKind, Filter, Gateway, GatewayResult, Options,
    Recording, Registry, Result, State, StdinMode, StepResult, StepStatus, Stream, Usage, Verdict, ask, list_logs,
    read_events, replay, run, run_cli, task_atoms, task_formula,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

const RECORDER: &str = env!("CARGO_BIN_EXE_cli-gateway");
const NO_ARGS: [&str; 0] = [];
const HOUR: Duration = Duration::from_secs(3600);

/// A folder with the stand-in in it as `tool`, and as a `claude` that answers with its prompt.
struct Scene {
    folder: PathBuf,
    _removed_on_drop: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let temporary = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let scene = Self { folder: std::path::absolute(temporary.path()).unwrap(), _removed_on_drop: temporary };
        let examples = Path::new(RECORDER).with_file_name("examples");
        for name in ["tool", "claude"] {
            fs::hard_link(examples.join(format!("stand-in{}", env::consts::EXE_SUFFIX)), scene.program(name)).unwrap();
        }
        let result = concat!(
            r#"{"type":"result","is_error":false,"result":$,"session_id":"s1","total_cost_usd":0.25,"#,
            r#""usage":{"input_tokens":6,"cache_read_input_tokens":4,"output_tokens":2}}"#,
        );
        let start = r#"{"type":"system","subtype":"init","session_id":"s1","model":"m1"}"#;
        scene.write("claude.script", &json!(["line", start, "answer-stdin", result, "line", ""]).to_string());
        scene
    }

    fn program(&self, name: &str) -> String {
        self.folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)).to_str().unwrap().to_owned()
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn gateway_with(&self, tool: CliSpec) -> Gateway {
        let claude = CliSpec::new("claude").command(self.program("claude"));
        let registry = Registry::built_in().spec(tool.command(self.program("tool"))).spec(claude);
        Gateway::new().log_dir(self.folder.join("logs")).registry(registry).recorder(RECORDER)
    }

    fn gateway(&self) -> Gateway {
        self.gateway_with(CliSpec::new("tool"))
    }

    fn tool(&self, args: &str, options: Options) -> GatewayResult {
        run_cli(&self.gateway(), "tool", args.split_whitespace(), &options).unwrap()
    }

    fn chain(&self, steps: &str) -> Chain {
        Chain::from_file(self.write("chain.toml", steps)).unwrap()
    }
}

#[test]
#[allow(clippy::type_complexity)]
fn the_functions_keep_their_signatures() {
    let _: fn(&Gateway, Vec<OsString>, &Options) -> Result<GatewayResult> = run;
    let _: fn(&Gateway, &str, Vec<String>, &Options) -> Result<GatewayResult> = run_cli;
    let _: fn(&Gateway, &str, &str, [&'static Path; 1], &Options) -> Result<GatewayResult> = ask;
    let _: fn(&Gateway, PathBuf) -> Result<Recording> = replay;
    let _: fn(&Gateway, String) -> Result<Vec<Event>> = read_events;
    let _: fn(&Gateway, &Filter) -> Result<Vec<PathBuf>> = list_logs;
    let _: fn(&Gateway, &str) -> Result<Vec<GatewayResult>> = task_atoms;
    let _: fn(&Gateway, &str) -> std::result::Result<String, Error> = task_formula;
    let _: Result<(), io::Error> = io::Result::Ok(());

    let _: fn() -> Gateway = Gateway::new;
    let _: [fn(Gateway, String) -> Gateway; 2] = [Gateway::log_dir, Gateway::recorder];
    let _: fn(Gateway, Registry) -> Gateway = Gateway::registry;

    let _: [fn() -> Registry; 2] = [Registry::new, Registry::built_in];
    let _: fn(Registry, String) -> Registry = Registry::dir;
    let _: fn(Registry, CliSpec) -> Registry = Registry::spec;
    let _: fn(&Registry) -> Vec<String> = Registry::names;

    let _: fn(String) -> CliSpec = CliSpec::new;
    let _: fn(String, &str) -> Result<CliSpec> = CliSpec::from_toml;
    let _: fn(CliSpec, &'static str) -> CliSpec = CliSpec::command;
    let _: fn(CliSpec, Duration) -> CliSpec = CliSpec::default_timeout;
    let _: fn(CliSpec, &str, String) -> CliSpec = CliSpec::env;
    let _: [fn(CliSpec, Vec<String>) -> CliSpec; 3] =
        [CliSpec::allow_subcommands, CliSpec::allow_flags, CliSpec::deny_args];

    let _: fn() -> Options = Options::new;
    let _: [fn(Options, Duration) -> Options; 2] = [Options::timeout, Options::idle_timeout];
    let _: fn(Options, u64) -> Options = Options::max_output;
    let _: [fn(Options, String) -> Options; 5] =
        [Options::cwd, Options::input, Options::task, Options::bond, Options::resume];
    let _: fn(Options, String, OsString) -> Options = Options::env;
    let _: fn(Options, StdinMode) -> Options = Options::stdin;
    let _: fn(Options, Vec<u8>) -> Options = Options::input;
    let _: fn(Options, usize) -> Options = Options::tail;
    let _: [fn(Options, bool) -> Options; 2] = [Options::capture, Options::observe];
    let _: fn(Options, CaptureVia) -> Options = Options::capture_via;
    let _: fn(Options, u32) -> Options = Options::retry_count;
    let _: fn(Options, &Cancel) -> Options = Options::cancel;

    let _: fn() -> Cancel = Cancel::new;
    let _: fn(&Cancel) = Cancel::cancel;
    let _: fn(&Cancel) -> bool = Cancel::is_cancelled;

    let _: fn() -> Filter = Filter::new;
    let _: [fn(Filter, String) -> Filter; 3] = [Filter::task, Filter::cli, Filter::grep];
    let _: fn(Filter, State) -> Filter = Filter::state;
    let _: fn(Filter, bool) -> Filter = Filter::failed;
    let _: [fn(Filter, SystemTime) -> Filter; 2] = [Filter::since, Filter::until];
    let _: fn(Filter, usize) -> Filter = Filter::limit;

    let _: fn(&Recording) -> &Path = Recording::path;
    let _: fn(&Recording, Stream) -> _ = Recording::stream;
    let _: fn(&Recording) -> Result<Vec<Event>> = Recording::events;
    let _: fn(&Recording) -> Result<GatewayResult> = Recording::result;

    let _: fn(PathBuf) -> Result<Chain> = Chain::from_file;
    let _: fn(Chain, String, &'static str) -> Chain = Chain::var;
    let _: fn(Chain, usize) -> Chain = Chain::jobs;
    let _: fn(Chain, bool) -> Chain = Chain::resume;
    let _: fn(Chain, String) -> Chain = Chain::task;
    let _: fn(Chain, &Cancel) -> Chain = Chain::cancel;
    let _: fn(&Chain, &Gateway) -> Result<()> = Chain::check;
    let _: fn(&Chain, &Gateway) -> Result<ChainResult> = Chain::run;
}

/// Compiles only if each of the types has all of the traits.
macro_rules! have {
    ([$($type:ty),+]: $($traits:tt)+) => {{
        fn has<T: $($traits)+>() {}
        $(has::<$type>();)+
    }};
}

#[test]
fn the_types_keep_their_traits() {
    have!([
        Cancel, CaptureVia, Chain, ChainResult, CliSpec, Event, EventKind, Filter, Gateway, GatewayResult, Options,
        Registry, State, StdinMode, StepResult, StepStatus, Stream, Usage, Verdict
    ]: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static);
    have!([Recording]: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static);
    have!([Error]: std::error::Error + Send + Sync + Unpin + 'static);
    have!([Cancel, CaptureVia, Filter, Gateway, Options, Registry, State, Usage]: Default);
    have!([CaptureVia, EventKind, State, StdinMode, StepStatus, Stream, Verdict]: Copy + Eq);
    have!([Usage]: Copy);
    have!([State, StepStatus, Usage, Verdict]: Display);
    have!([
        CaptureVia, ChainResult, Event, EventKind, GatewayResult, State, StepResult, StepStatus, Usage, Verdict
    ]: PartialEq + Serialize + DeserializeOwned + JsonSchema);
    have!([StdinMode]: DeserializeOwned + JsonSchema);
}

/// Each variant is written as its name and read back from it.
#[track_caller]
fn assert_names<T: Serialize + DeserializeOwned + PartialEq + Debug>(variants: &[T], names: &str) {
    let names = json!(names.split(' ').collect::<Vec<_>>());
    assert_eq!(json!(variants), names);
    assert_eq!(serde_json::from_value::<Vec<T>>(names).unwrap(), variants);
}

#[track_caller]
fn assert_shown<T: Display + Serialize>(variants: &[T]) {
    for variant in variants {
        assert_eq!(json!(variant), variant.to_string());
    }
}

#[test]
fn the_variants_keep_their_names() {
    use EventKind as Kind;
    use State::{Cancelled, Completed, Denied, Killed, Lost, NotFound, Running, SpawnError, TimedOut};

    let states = [Completed, TimedOut, NotFound, SpawnError, Killed, Running, Cancelled, Lost, Denied];
    assert_names(&states, "completed timed_out not_found spawn_error killed running cancelled lost denied");
    assert_shown(&states);
    let verdicts = [Verdict::Ok, Verdict::Failed, Verdict::Incomplete];
    assert_names(&verdicts, "ok failed incomplete");
    assert_shown(&verdicts);
    let statuses = [StepStatus::Ok, StepStatus::Failed, StepStatus::Skipped, StepStatus::Reused];
    assert_names(&statuses, "ok failed skipped reused");
    assert_shown(&statuses);
    assert_names(&[Kind::Question, Kind::System, Kind::Text, Kind::Reasoning], "question system text reasoning");
    assert_names(&[Kind::ToolCall, Kind::ToolResult, Kind::Result], "tool_call tool_result result");
    assert_names(&[Kind::Error, Kind::Note, Kind::Answer, Kind::Exit], "error note answer exit");
    assert_names(&[CaptureVia::Pipe, CaptureVia::File], "pipe file");
    let modes: Vec<StdinMode> = serde_json::from_value(json!(["record", "inherit", "null"])).unwrap();
    assert_eq!(modes, [StdinMode::Record, StdinMode::Inherit, StdinMode::Null]);
}

#[test]
fn the_defaults_stay_the_same() {
    assert_eq!((State::default(), CaptureVia::default()), (State::Completed, CaptureVia::Pipe));
    let Usage { input_tokens: None, cached_tokens: None, output_tokens: None, cost_usd: None, .. } = Usage::default()
    else {
        panic!("the default usage has a figure");
    };
    assert!(!Cancel::default().is_cancelled());
}

/// The struct's fields are public, have these types, and are in its JSON under their own names.
macro_rules! assert_fields {
    ($value:expr, { $($field:ident: $type:ty),+ $(,)? }) => {{
        let written = json!($value);
        $(
            let field: &$type = &$value.$field;
            assert_eq!(written.get(stringify!($field)), Some(&json!(field)), stringify!($field));
        )+
    }};
}

#[test]
fn a_result_keeps_its_fields() {
    let scene = Scene::new();
    let tool = scene.program("tool");
    let options = Options::new().cwd(&scene.folder).env("A", "1").tail(3).task("t");
    let result = run(&scene.gateway(), [&tool, "env", "A", "err", "oops", "exit", "3"], &options).unwrap();
    assert_fields!(result, {
        id: String, command: String, argv: Vec<String>, state: State, exit_code: Option<i32>, success: bool,
        timed_out: bool, verdict: Verdict, reasons: Vec<String>, timestamp: String, duration_ms: Option<u64>,
        pid: Option<u32>, cwd: Option<String>, program: Option<String>, git_head: Option<String>,
        env_overrides: BTreeMap<String, String>, stdout_tail: String, stderr_tail: String, truncated: bool,
        warnings: Vec<String>, error: Option<String>, limit: Option<String>, element: String, task: Option<String>,
        bonds: Vec<String>, parent: Option<String>, step: Option<String>, answer: Option<String>,
        session_id: Option<String>, model: Option<String>, usage: Option<Usage>, notes: Option<u64>,
        seal: Option<String>, log_path: PathBuf,
    });
    assert_eq!((result.state, result.exit_code, result.verdict), (State::Completed, Some(3), Verdict::Failed));
    assert_eq!((result.success, result.timed_out, result.truncated), (false, false, true));
    assert_eq!((&*result.stdout_tail, &*result.stderr_tail, &*result.element), ("1\n", "ops", "tool"));
    assert_eq!((result.cwd.as_deref(), result.program.as_ref()), (scene.folder.to_str(), Some(&tool)));
    assert_eq!((result.task.as_deref(), &*result.env_overrides["A"]), (Some("t"), "1"));
    assert!(result.seal.is_some() && result.log_path.is_file());
    assert_eq!(serde_json::from_value::<GatewayResult>(json!(result)).unwrap(), result);
}

#[test]
fn an_agent_gives_its_answer_and_usage() {
    let result = ask(&Scene::new().gateway(), "claude", "收到", ["--model", "m1"], &Options::new()).unwrap();
    assert_eq!((result.verdict, result.answer.as_deref()), (Verdict::Ok, Some("收到")));
    assert_eq!((result.session_id.as_deref(), result.model.as_deref()), (Some("s1"), Some("m1")));
    let usage = result.usage.unwrap();
    assert_fields!(usage, {
        input_tokens: Option<u64>, cached_tokens: Option<u64>, output_tokens: Option<u64>, cost_usd: Option<f64>,
    });
    assert_eq!(usage.to_string(), "10 in (4 cached), 2 out, $0.2500");
}

#[test]
fn a_resumed_call_names_its_session_and_is_bonded() {
    let scene = Scene::new();
    let first = ask(&scene.gateway(), "claude", "hi", NO_ARGS, &Options::new()).unwrap();
    let second = ask(&scene.gateway(), "claude", "again", NO_ARGS, &Options::new().resume(&first.id)).unwrap();
    assert!(second.command.contains("s1"), "{}", second.command);
    assert_eq!(second.bonds, [first.id]);
}

#[test]
fn an_event_keeps_its_fields() {
    let scene = Scene::new();
    let result = scene.tool("out hi", Options::new().observe(true).task("t"));
    let events = read_events(&scene.gateway(), &result.id).unwrap();
    assert_eq!(events, replay(&scene.gateway(), &result.log_path).unwrap().events().unwrap());
    let kinds: Vec<EventKind> = events.iter().map(|event| event.kind).collect();
    assert_eq!(kinds, [EventKind::Question, EventKind::Answer, EventKind::Exit]);
    let answer = &events[1];
    assert_fields!(answer, {
        v: u32, atom: String, task: Option<String>, element: String, ts: String, seq: u64, kind: EventKind,
        payload: Map<String, Value>,
    });
    assert_eq!((answer.v, answer.seq, &answer.atom, answer.task.as_deref()), (1, 1, &result.id, Some("t")));
    assert_eq!(answer.payload["text"], "hi");
}

#[test]
fn a_recording_gives_back_the_result_and_streams_that_outlive_it() {
    let scene = Scene::new();
    let result = scene.tool("upper err oops", Options::new().input("in"));
    let recording = replay(&scene.gateway(), "last").unwrap();
    assert_eq!(recording.path(), result.log_path);
    assert_eq!(recording.result().unwrap(), result);
    let streams = [Stream::Stdout, Stream::Stderr, Stream::Stdin]
        .map(|stream| -> Box<dyn BufRead + Send + Sync + Unpin> { Box::new(recording.stream(stream)) });
    drop(recording);
    assert_eq!(streams.map(|stream| io::read_to_string(stream).unwrap()), ["IN", "oops", "in"]);
}

#[test]
fn each_limit_ends_a_call() {
    let (scene, soon) = (Scene::new(), Duration::from_millis(50));
    for (args, options, state, limit) in [
        ("hang", Options::new().timeout(soon), State::TimedOut, "timeout"),
        ("hang", Options::new().idle_timeout(soon), State::TimedOut, "idle_timeout"),
        ("count", Options::new().max_output(1000), State::Killed, "max_output"),
    ] {
        let result = scene.tool(args, options);
        assert_eq!((result.state, result.limit.as_deref()), (state, Some(limit)));
    }
}

#[test]
fn output_is_kept_however_it_is_captured() {
    let scene = Scene::new();
    for via in [CaptureVia::Pipe, CaptureVia::File] {
        let result = scene.tool("size", Options::new().capture(true).capture_via(via).stdin(StdinMode::Null));
        assert_eq!(result.stdout_tail, "0");
    }
}

#[test]
fn a_failure_to_start_is_a_result_and_is_retried() {
    let scene = Scene::new();
    let result = run(&scene.gateway(), [scene.program("absent")], &Options::new().retry_count(1).task("t")).unwrap();
    assert_eq!((result.state, result.error.is_some()), (State::NotFound, true));
    assert_eq!(task_atoms(&scene.gateway(), "t").unwrap().len(), 2);
}

#[test]
fn a_clone_of_a_handle_cancels_the_call() {
    let (scene, cancel) = (Scene::new(), Cancel::new());
    let options = Options::new().cancel(&cancel);
    cancel.clone().cancel();
    assert!(cancel.is_cancelled());
    assert_eq!(scene.tool("hang", options).state, State::Cancelled);
}

#[test]
fn a_task_has_its_calls_and_their_formula() {
    let scene = Scene::new();
    let first = scene.tool("", Options::new().task("t"));
    let second = scene.tool("", Options::new().task("t").bond(&first.id));
    assert_eq!(second.bonds, [first.id.as_str()]);
    assert_eq!(task_atoms(&scene.gateway(), "t").unwrap(), [first, second]);
    assert_eq!(task_formula(&scene.gateway(), "t").unwrap(), "tool×2");
}

#[test]
fn each_filter_picks_its_logs() {
    let scene = Scene::new();
    let old = scene.tool("out needle", Options::new().task("t")).log_path;
    let new = run(&scene.gateway(), [scene.program("absent")], &Options::new()).unwrap().log_path;
    let earlier = SystemTime::now() - HOUR;
    for (filter, wanted) in [
        (Filter::new(), vec![&new, &old]),
        (Filter::new().task("t"), vec![&old]),
        (Filter::new().cli("tool"), vec![&old]),
        (Filter::new().state(State::NotFound), vec![&new]),
        (Filter::new().failed(true), vec![&new]),
        (Filter::new().since(earlier), vec![&new, &old]),
        (Filter::new().until(earlier), vec![]),
        (Filter::new().grep("ne+dle"), vec![&old]),
        (Filter::new().limit(1), vec![&new]),
    ] {
        assert_eq!(list_logs(&scene.gateway(), &filter).unwrap().iter().collect::<Vec<_>>(), wanted, "{filter:?}");
    }
}

#[test]
fn a_registry_names_the_clis_of_every_layer() {
    let scene = Scene::new();
    scene.write("specs/from-a-file.toml", "");
    let names = Registry::built_in().dir(scene.folder.join("specs")).spec(CliSpec::new("from-code")).names();
    for name in ["claude", "codex", "from-a-file", "from-code"] {
        assert!(names.contains(&name.to_owned()), "no {name} in {names:?}");
    }
}

#[test]
fn each_key_of_a_spec_takes_effect() {
    let (scene, tool) = (Scene::new(), || CliSpec::new("tool"));
    for (spec, args, state, stdout) in [
        (CliSpec::from_toml("tool", "env.A = 'toml'").unwrap(), "env A", State::Completed, "toml\n"),
        (tool().env("A", "code"), "env A", State::Completed, "code\n"),
        (tool().default_timeout(Duration::from_millis(50)), "hang", State::TimedOut, ""),
        (tool().allow_subcommands(["out"]), "out hi", State::Completed, "hi"),
        (tool().allow_subcommands(["out"]), "line hi", State::Denied, ""),
        (tool().allow_flags(["--yes"]), "out --yes", State::Completed, "--yes"),
        (tool().allow_flags(["--yes"]), "out --no", State::Denied, ""),
        (tool().deny_args(["--no"]), "out --no", State::Denied, ""),
    ] {
        let result = run_cli(&scene.gateway_with(spec), "tool", args.split(' '), &Options::new()).unwrap();
        assert_eq!((result.state, &*result.stdout_tail), (state, stdout), "{args}");
    }
}

const STEPS: &str = "vars.who = 'world'
    step = [
        { id = 'greet', cli = 'tool', args = ['out', '{{ vars.who }}'] },
        { id = 'shout', cli = 'tool', args = ['upper'], bond = 'pipe' },
        { id = 'fail', cli = 'tool', args = ['exit', '1'] },
        { id = 'never', cli = 'tool', args = [] },
    ]";

fn statuses(result: &ChainResult) -> Vec<StepStatus> {
    result.steps.iter().map(|step| step.status).collect()
}

#[test]
fn a_chains_result_keeps_its_fields() {
    let scene = Scene::new();
    let chain = scene.chain(STEPS).var("who", "you").jobs(2).task("t");
    chain.check(&scene.gateway()).unwrap();
    let result = chain.run(&scene.gateway()).unwrap();
    assert_fields!(result, {
        task: String, formula: String, success: bool, duration_ms: u64, usage: Usage, steps: Vec<StepResult>,
    });
    assert_eq!((&*result.task, &*result.formula, result.success), ("t", "tool×3", false));
    assert_eq!(statuses(&result), [StepStatus::Ok, StepStatus::Ok, StepStatus::Failed, StepStatus::Skipped]);
    let shout = &result.steps[1];
    assert_fields!(shout, { step: String, status: StepStatus, reasons: Vec<String>, result: Option<GatewayResult> });
    assert_eq!((&*shout.step, &*shout.result.as_ref().unwrap().stdout_tail), ("shout", "YOU"));
    assert_eq!(serde_json::from_value::<ChainResult>(json!(result)).unwrap(), result);
}

#[test]
fn a_resumed_chain_reuses_what_passed() {
    let scene = Scene::new();
    scene.chain(STEPS).run(&scene.gateway()).unwrap();
    let result = scene.chain(STEPS).resume(true).run(&scene.gateway()).unwrap();
    assert_eq!(statuses(&result), [StepStatus::Reused, StepStatus::Reused, StepStatus::Failed, StepStatus::Skipped]);
}

#[test]
fn a_cancelled_chain_starts_no_step() {
    let (scene, cancel) = (Scene::new(), Cancel::new());
    cancel.cancel();
    let result = scene.chain(STEPS).cancel(&cancel).run(&scene.gateway()).unwrap();
    assert_eq!((result.success, statuses(&result)), (false, vec![StepStatus::Skipped; 4]));
}

#[test]
fn wrong_usage_is_a_usage_error() {
    match run(&Scene::new().gateway(), NO_ARGS, &Options::new()) {
        Err(Error::Usage { message, .. }) => assert!(!String::is_empty(&message)),
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_unknown_call_is_named_with_its_folder() {
    let scene = Scene::new();
    match replay(&scene.gateway(), "nothing") {
        Err(Error::NoSuchCall { call, dir, .. }) => {
            let facts: (String, PathBuf) = (call, dir);
            assert_eq!(facts, ("nothing".to_owned(), scene.folder.join("logs")));
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_file_that_is_no_log_is_named_with_a_reason() {
    let scene = Scene::new();
    let notes = scene.write("notes.log", "my notes\n");
    match replay(&scene.gateway(), &notes) {
        Err(Error::NotALog { path, reason, .. }) => {
            let path: PathBuf = path;
            assert!(path == notes && !String::is_empty(&reason));
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_bad_spec_is_invalid() {
    match CliSpec::from_toml("tool", "comand = 'x'") {
        Err(Error::Invalid { message, .. }) => assert!(String::as_str(&message).contains("comand"), "{message}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_log_that_cannot_be_written_is_an_io_error_with_its_source() {
    let scene = Scene::new();
    let gateway = scene.gateway().log_dir(scene.write("file", "").join("logs"));
    let error = run_cli(&gateway, "tool", NO_ARGS, &Options::new()).unwrap_err();
    assert!(std::error::Error::source(&error).is_some());
    let shown = error.to_string();
    match error {
        Error::Io { action, source, .. } => {
            let (action, source): (String, io::Error) = (action, source);
            assert!(shown.contains(&action) && shown.contains(&source.to_string()), "{shown}");
        }
        other => panic!("{other:?}"),
    }
}
