//! Registers a spec in code, follows its calls live, and verifies a report of them.
//!
//!     cargo run --example library --no-default-features
//!
//! So that it needs no agent, the program plays one itself when it is given `--json`.

use std::error::Error;
use std::io::{self, Write};

use cli_gateway::{CallWatcher, Claims, CliSpec, Event, EventKind, Gateway, Options, Registry, Request};

const SPEC: &str = r#"
[prompt]

[observe]
flags = ["--json"]

[[observe.rule]]
when = { "/type" = "say" }
kind = "text"
fields = { text = "/words" }
"#;

/// Keeps what the agent says, as it says it.
#[derive(Default)]
struct Listener {
    heard: String,
}

impl CallWatcher for Listener {
    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, event: &Event) {
        if event.kind == EventKind::Text {
            self.heard += event.payload["text"].as_str().unwrap_or_default();
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout();
    if std::env::args().any(|arg| arg == "--json") {
        let words = io::read_to_string(io::stdin())?.to_uppercase();
        return Ok(writeln!(out, "{}", serde_json::json!({ "type": "say", "words": words }))?);
    }

    let spec = CliSpec::from_toml("shouter", SPEC)?.command(std::env::current_exe()?.to_string_lossy());
    let folder = tempfile::tempdir()?;
    let gateway = Gateway::new().log_dir(folder.path()).registry(Registry::built_in().spec(spec));

    let mut report = String::new();
    for prompt in ["hello", "goodbye"] {
        let request = Request::prompt("shouter", prompt).options(Options::new().task("demo"));
        let mut listener = Listener::default();
        let result = gateway.prepare(&request)?.run(&mut listener)?.recording.result()?;
        writeln!(out, "{}: {:?}", result.verdict, listener.heard)?;
        report += &format!("{}\n\n> {}\n\n", result.receipt().unwrap_or_default(), listener.heard);
    }
    writeln!(out, "{}", cli_gateway::task_formula(&gateway, "demo")?)?;

    let claims = Claims::new().task("demo");
    let honest = gateway.verify_report(&report, &claims)?;
    let altered = gateway.verify_report(&report.replace("GOODBYE", "ALL TESTS PASS"), &claims)?;
    Ok(writeln!(out, "the honest report passes: {}; the altered one: {}", honest.ok, altered.ok)?)
}
