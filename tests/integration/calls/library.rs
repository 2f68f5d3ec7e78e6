//! The crate as other programs use it.

use std::path::Path;
use std::sync::Mutex;

use cli_gateway::{
    CallWatcher, Cancel, Chain, ChainWatcher, Claims, CliSpec, DoctorRequest, Error, Event, EventKind, Filter, Gateway,
    Options, PlannedStep, PruneRequest, Registry, Request, Setting, State, StepResult, StepStatus,
};

use crate::world::{GATEWAY, World, assert_fits};

fn gateway(world: &World) -> Gateway {
    let spec = CliSpec::new("tool").command(world.program("tool").to_string_lossy()).deny_args(["touch"]);
    Gateway::new().log_dir(world.logs()).registry(Registry::built_in().spec(spec))
}

#[test]
fn calls_are_made_and_read_back() -> cli_gateway::Result<()> {
    let world = World::new();
    let (gateway, options) = (gateway(&world), Options::new().task("t"));
    let first = cli_gateway::run_cli(&gateway, "tool", ["upper"], &options.clone().input("hi"))?;
    let second = cli_gateway::run_cli(&gateway, "tool", ["touch"], &options.bond(&first.id))?;
    assert_eq!((first.stdout_tail.as_str(), second.state), ("HI", State::Denied));
    assert_eq!(cli_gateway::list_logs(&gateway, &Filter::new().failed(true))?, std::slice::from_ref(&second.log_path));
    assert_eq!(cli_gateway::task_atoms(&gateway, "t")?, [first, second]);
    Ok(())
}

#[test]
fn a_handle_cancels_its_own_call_and_its_orphans() -> cli_gateway::Result<()> {
    let (world, cancel) = (World::new(), Cancel::new());
    let (gateway, options, tool) = (gateway(&world), Options::new().cwd(&world.home), world.program("tool"));
    let call = |name, options: Options| {
        let tool = tool.to_str().unwrap();
        let args = ["call", tool, "daemon", tool, "hold", name, "wait-for", "go", ";", "wait-for", "go"];
        cli_gateway::run_cli(&gateway, "tool", args, &options)
    };
    std::thread::scope(|scope| {
        let cancelled = scope.spawn(|| call("one", options.clone().cancel(&cancel)));
        let other = scope.spawn(|| call("two", options.clone()));
        ["one", "two"].iter().for_each(|name| world.wait_for(name));
        cancel.cancel();
        assert_eq!(cancelled.join().unwrap()?.state, State::Cancelled);
        assert_eq!((world.is_held("one"), world.is_held("two")), (false, true));
        world.write("go", "");
        assert!(other.join().unwrap()?.success);
        Ok(())
    })
}

#[test]
fn a_chain_with_a_pipe_needs_a_recorder() -> cli_gateway::Result<()> {
    let world = World::new();
    world.chain("args = ['out', '{{ vars.who }}']\nargs = ['upper'], bond = 'pipe'");
    let chain = Chain::from_file(world.path("chain.toml"))?.var("who", "you");
    assert!(gateway(&world).chain(&chain).unwrap_err().to_string().contains("Gateway::recorder"));
    let last = gateway(&world).recorder(GATEWAY).chain(&chain)?.steps.remove(1);
    assert_eq!((last.status, last.result.unwrap().stdout_tail.as_str()), (StepStatus::Ok, "YOU"));
    Ok(())
}

#[test]
fn a_watcher_gets_each_event_while_the_call_runs() -> cli_gateway::Result<()> {
    /// The child goes on only once its first line has been seen.
    struct Releaser<'a>(&'a World, Vec<Event>);
    impl CallWatcher for Releaser<'_> {
        fn wants_events(&self) -> bool {
            true
        }

        fn event(&mut self, event: &Event) {
            if event.kind == EventKind::Text {
                self.0.write("go", "");
            }
            self.1.push(event.clone());
        }
    }
    let world = World::new();
    let spec = CliSpec::from_toml("tool", "[[observe.rule]]\nkind = 'text'\nfields.text = '/say'")?;
    let registry = Registry::built_in().spec(spec.command(world.program("tool").to_string_lossy()));
    let gateway = gateway(&world).registry(registry).share_streams(false);
    let request = Request::cli("tool").args(["line", r#"{"say":"hi"}"#, "wait-for", "go"]);
    let mut watcher = Releaser(&world, Vec::new());
    let call = gateway.prepare(&request.options(Options::new().observe(true).cwd(&world.home)))?.run(&mut watcher)?;
    assert_eq!(call.recording.result()?.answer.as_deref(), Some("hi"));
    assert_eq!(watcher.1, call.recording.events()?);
    Ok(())
}

#[test]
fn a_chain_takes_its_text_and_input_from_the_caller_and_tells_a_watcher() -> cli_gateway::Result<()> {
    struct Diary(Mutex<Vec<String>>);
    impl ChainWatcher for Diary {
        fn ended(&self, step: &PlannedStep, result: &StepResult) {
            self.0.lock().unwrap().push(format!("{}: {}", step.command, result.status));
        }
    }
    let (world, diary) = (World::new(), Diary(Mutex::default()));
    let text = "[[step]]\ncli = 'tool'\nargs = ['upper']\nfrom = 'stdin'\n[[step]]\ncli = 'tool'\nargs = ['cat']\nbond = 'pipe'";
    let (gateway, chain) = (gateway(&world).recorder(GATEWAY), Chain::from_text("inline.toml", text)?.input("收到 hi"));
    let prepared = gateway.prepare_chain(&chain)?;
    let (result, mut output) = (prepared.run(&diary)?, Vec::new());
    prepared.write_output(&result, &mut output).unwrap();
    assert_eq!(output, "收到 HI".as_bytes());
    assert_eq!(*diary.0.lock().unwrap(), ["tool upper: ok", "tool cat: ok"]);
    Ok(())
}

#[test]
fn a_gateway_that_keeps_its_streams_gives_a_call_no_stdin() -> cli_gateway::Result<()> {
    let world = World::new();
    let result = gateway(&world).share_streams(false).call(&Request::cli("tool").args(["size"]))?;
    assert_eq!(result.stdout_tail, "0");
    assert!(std::fs::read_to_string(result.log_path).unwrap().contains("\n# stdin: null\n"));
    Ok(())
}

#[test]
fn a_detached_call_is_waited_for_and_cancelled() -> cli_gateway::Result<()> {
    let world = World::new();
    let gateway = gateway(&world).recorder(GATEWAY).share_streams(false);
    let id = gateway.prepare(&Request::cli("tool").args(["hang"]))?.detach()?.id;
    assert_eq!(gateway.wait(&id, Some(std::time::Duration::ZERO))?.result()?.state, State::Running);
    assert!(gateway.cancel(&id)?.was_running);
    assert_eq!(gateway.wait(&id, None)?.result()?.state, State::Cancelled);
    Ok(())
}

#[test]
fn a_call_is_verified_until_it_is_pruned() -> cli_gateway::Result<()> {
    let world = World::new();
    let gateway = gateway(&world);
    let result = gateway.call(&Request::cli("tool").args(["out", "hi"]))?;
    let holds = |claims: Claims| gateway.verify(&[&result.id], &claims).map(|found| found[0].ok);
    assert!(holds(Claims::new().exit(0).contains("hi"))? && !holds(Claims::new().exit(1))?);
    assert_eq!(gateway.prune(&PruneRequest::new().max_size(0))?.logs, std::slice::from_ref(&result.log_path));
    assert!(matches!(holds(Claims::new()), Err(Error::NoSuchCall { .. })));
    assert_eq!(gateway.verify_folder(None)?.pruned, 1);
    Ok(())
}

#[test]
fn doctor_finds_a_program_and_misses_another() -> cli_gateway::Result<()> {
    let world = World::new();
    let found = gateway(&world).doctor(&DoctorRequest::new().only(["tool", "no-such-tool"]).probe(false))?;
    assert_eq!(found.iter().map(|diagnosis| diagnosis.ok).collect::<Vec<_>>(), [true, false]);
    Ok(())
}

#[test]
fn a_refused_step_is_an_error_with_its_file_place_and_rule() {
    let world = World::new();
    let path = world.write("chain.toml", "[[step]]\ncli = 'tool'\nargs = ['touch']");
    let error = gateway(&world).chain(&Chain::from_file(&path).unwrap()).unwrap_err();
    let Error::Invalid { file, span: Some(span), rule, .. } = error else { panic!("{error:?}") };
    assert_eq!((file, rule.as_deref()), (Some(path), Some("policy.deny_args")));
    assert_eq!((span.line, span.column, span.length), (3, 8, 9));
}

#[test]
fn an_unknown_name_is_an_error_with_the_valid_ones() {
    let world = World::new();
    for (text, valid) in [("cli = 'tol'", "tool"), ("clii = 'tool'", "cli"), ("cli = 'tool'\nafter = 'x'", "step1")] {
        let checked = Chain::from_text("c.toml", &format!("[[step]]\n{text}"))
            .and_then(|chain| gateway(&world).prepare_chain(&chain).map(drop));
        assert!(
            matches!(&checked, Err(Error::Invalid { candidates, .. }) if candidates.contains(&valid.into())),
            "{checked:?}"
        );
    }
}

#[test]
fn an_error_names_a_setting_and_no_flag() {
    let world = World::new();
    let blocked = world.write("file", "").join("logs");
    let error = gateway(&world).log_dir(&blocked).call(&Request::cli("tool")).unwrap_err();
    assert!(!error.to_string().contains("--dir"));
    let Error::Io { file, setting, .. } = error else { panic!("{error:?}") };
    assert_eq!((file.as_deref(), setting), (Some(Path::new(&blocked)), Some(Setting::LogDir)));
}

#[test]
fn each_json_output_fits_its_schema() {
    let world = World::new();
    world.chain("args = ['out', 'hi']");
    world.write("report.md", world.run("run --task-id t tool out hi").receipt() + "\n\n> ho");
    world.write("no.log", "text");
    for (schema, line) in [
        ("logs", "logs"),
        ("doctor", "doctor --only tool nothing"),
        ("verify", "verify last no.log"),
        ("verify-report", "verify --report report.md"),
        ("verify-all", "verify --all"),
        ("chain-plan", "chain chain.toml --dry-run"),
    ] {
        assert_fits(schema, &world.json(&format!("{line} --json")));
    }
}
