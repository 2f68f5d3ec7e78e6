//! The `cli-gateway` command: arguments in, exit status out.

fn main() {
    // Not `ExitCode`, which cannot carry a Windows status above 255.
    std::process::exit(cli_gateway::cli::main());
}
