//! A host that speaks JSON-RPC to `cli-gateway mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::world::{Launch, Running, World, text};

/// An agent with all three levels, which resumes the session `s1`.
const AGENT: &str = "
[prompt]
resume = ['--resume', '{session}']
model = ['--model', '{model}']
access = { read = ['--look'], edit = ['--touch'], full = ['--all'] }
";

pub(crate) struct Host {
    pub(crate) server: Running,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

impl World {
    /// Commands start in an empty `project`, which does not hold the log folder.
    pub(crate) fn with_project() -> Self {
        let mut world = Self::new();
        world.folder = world.path("project");
        std::fs::create_dir(&world.folder).unwrap();
        world
    }

    /// Registers the stand-in as `agent`, whose answer is all that it prints.
    pub(crate) fn agent_does(&self, script: &[&str]) {
        self.spec("agent", AGENT);
        self.play("agent", script);
    }

    pub(crate) fn host(&self, line: &str) -> Host {
        Host::initialized(&mut self.command(line))
    }
}

impl Host {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).start();
        Self { replies: BufReader::new(server.0.stdout.take().unwrap()), server, last_id: 0 }
    }

    pub(crate) fn initialized(command: &mut Command) -> Self {
        let mut host = Self::start(command);
        let client = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        assert_eq!(host.request("initialize", hello)["result"]["protocolVersion"], "2025-06-18");
        host.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        host
    }

    pub(crate) fn send(&mut self, line: impl std::fmt::Display) {
        self.server.0.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Sends a request without waiting for its reply.
    pub(crate) fn begin(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let id = self.last_id;
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
    }

    pub(crate) fn cancel_last_request(&mut self) {
        let params = json!({ "requestId": self.last_id });
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
    }

    pub(crate) fn next_message(&mut self) -> Value {
        (&mut self.replies).lines().next().expect("a message").unwrap().parse().unwrap()
    }

    /// Every line of stdout must be a message.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        let mut messages = (&mut self.replies).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
        messages.find(|message| message["id"] == self.last_id).expect("a reply")
    }

    /// The structured result and whether it is an error, once the text is known to say the same and to fit every host.
    #[track_caller]
    pub(crate) fn outcome(&mut self, tool: &str, arguments: Value) -> (Value, bool) {
        let reply = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let (shown, fields) = (text(&reply["result"]["content"][0]["text"]), &reply["result"]["structuredContent"]);
        assert!(
            shown.len().max(fields.to_string().len()) < 12_000 && shown.lines().count() < 2000,
            "{} bytes",
            shown.len()
        );
        for (name, value) in fields.as_object().unwrap() {
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let said = item.as_str().map_or_else(|| item.to_string(), String::from);
                let start = said.split(char::is_control).next().unwrap();
                assert!(shown.contains(name) && shown.contains(start), "the text lacks `{name}`: {shown:.4000}");
            }
        }
        (fields.clone(), reply["result"]["isError"] == true)
    }

    #[track_caller]
    pub(crate) fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let (fields, failed) = self.outcome(tool, arguments);
        assert!(!failed, "{fields:#}");
        fields
    }

    #[track_caller]
    pub(crate) fn fails(&mut self, tool: &str, arguments: Value, words: &str) -> Value {
        let (fields, failed) = self.outcome(tool, arguments);
        assert!(failed && fields.to_string().contains(words), "no failure with `{words}`: {fields:#}");
        fields
    }

    /// Closes stdin, and gives the server's exit code.
    pub(crate) fn leave(mut self) -> Option<i32> {
        drop(self.server.0.stdin.take());
        self.server.0.wait().unwrap().code()
    }
}
