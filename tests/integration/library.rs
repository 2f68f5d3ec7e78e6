//! The crate as other programs use it.

use cli_gateway::{Cancel, Chain, CliSpec, Filter, Gateway, Options, Registry, State, StepStatus};

use crate::world::{GATEWAY, World};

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
    assert!(chain.check(&gateway(&world)).unwrap_err().to_string().contains("Gateway::recorder"));
    let last = chain.run(&gateway(&world).recorder(GATEWAY))?.steps.remove(1);
    assert_eq!((last.status, last.result.unwrap().stdout_tail.as_str()), (StepStatus::Ok, "YOU"));
    Ok(())
}
