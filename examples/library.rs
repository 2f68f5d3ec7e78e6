//! Registers a spec in code, runs it, and reads its events and its task's formula.
//!
//!     cargo run --example library
//!
//! So that it needs no agent, the program plays one itself when it is given `--json`.

use std::error::Error;
use std::io::{self, Write};

use cli_gateway::{CliSpec, EventKind, Gateway, Options, Registry};

const SPEC: &str = r#"
[prompt]

[observe]
flags = ["--json"]

[[observe.rule]]
when = { "/type" = "say" }
kind = "text"
fields = { text = "/words" }
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout();
    if std::env::args().any(|arg| arg == "--json") {
        let words = io::read_to_string(io::stdin())?.to_uppercase();
        return Ok(writeln!(out, "{}", serde_json::json!({ "type": "say", "words": words }))?);
    }

    let spec = CliSpec::from_toml("shouter", SPEC)?.command(std::env::current_exe()?.to_string_lossy());
    let folder = tempfile::tempdir()?;
    let gateway = Gateway::new().log_dir(folder.path()).registry(Registry::built_in().spec(spec));

    for prompt in ["hello", "goodbye"] {
        let result = cli_gateway::ask(&gateway, "shouter", prompt, [""; 0], &Options::new().task("demo"))?;
        for event in cli_gateway::read_events(&gateway, &result.id)? {
            if event.kind == EventKind::Text {
                writeln!(out, "{}: {}", result.verdict, event.payload["text"])?;
            }
        }
    }
    Ok(writeln!(out, "{}", cli_gateway::task_formula(&gateway, "demo")?)?)
}
