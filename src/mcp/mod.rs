//! The MCP server: a front end over [`Confined`], which decides what is allowed.
//!
//! It offers tools and nothing else. That takes five methods, where the protocol's own crate would add an asynchronous
//! runtime and every other message to the build and to the start of each call.

mod arguments;
mod login;
mod page;
mod reply;
mod rpc;
mod tools;
mod views;

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use serde_json::{Value, json};

use self::reply::Reply;
use self::rpc::Message;
use self::tools::{TOOLS, Turn};
use crate::base::locks::locked;
use crate::base::text::{excerpt, suggestion};
use crate::exec::Cancel;
use crate::hosts::confined::Confined;
use crate::model::{Context, Result};

/// Every request is answered by then. The least patient host gives up after 60 seconds.
const LAST_MOMENT: Duration = Duration::from_secs(56);
/// How long the open requests get once stdin has ended.
const LAST_REPLIES: Duration = Duration::from_secs(5);

/// The protocol's revisions that begin with `initialize`, and the one in which each request names its own.
const WITH_HANDSHAKE: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const STATELESS: &str = "2026-07-28";
const UNKNOWN_REVISION: i32 = -32022;

type JsonObject = serde_json::Map<String, Value>;

const INSTRUCTIONS: &str = "Hands work to other coding-agent CLIs, and keeps a sealed record of each call. \
    Start with `list_clis`, then `ask`. A result whose state is `running` is not an answer: call `wait` with its id \
    until it has ended, and do not ask again. Copy each `receipt` line into your report; `verify_report` checks them. \
    For work that changes files, make an `order` first, give its task id to every call, and finish with `accept`.";

#[derive(Clone)]
struct Server {
    gateway: Arc<Confined>,
    /// The requests that have not been answered.
    open: Arc<Mutex<HashMap<Value, Cancel>>>,
    /// Each of them holds a copy.
    _at_work: mpsc::Sender<()>,
}

/// Serves on stdin and stdout until stdin ends.
pub(crate) fn serve(gateway: Confined) -> Result<()> {
    let (_at_work, all_answered) = mpsc::channel();
    let server = Server { gateway: Arc::new(gateway), open: Arc::default(), _at_work };
    while let Some(message) = rpc::receive(&mut io::stdin().lock()).doing(|| "serve MCP on stdin and stdout".into())? {
        server.take(message);
    }
    drop(server);
    // A thread may still be waiting for a call, which goes on without us.
    let _ = all_answered.recv_timeout(LAST_REPLIES);
    Ok(())
}

impl Server {
    fn take(&self, Message { id, method, params }: Message) {
        let Some(id) = id else {
            // One host also cancels every request that has been answered. Such a one is not open, so its call goes on.
            if method == "notifications/cancelled" {
                locked(&self.open).remove(&params["requestId"]).iter().for_each(Cancel::cancel);
            }
            return;
        };
        let revision = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let (known, is_stateless) = ([&WITH_HANDSHAKE[..], &[STATELESS]].concat(), revision == Some(STATELESS));
        let complete = move |mut result: Value| {
            if is_stateless {
                result["resultType"] = "complete".into();
            }
            result
        };
        let uncached = |mut result: Value| {
            if is_stateless {
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
            complete(result)
        };
        let about = json!({ "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") });
        let outcome = match method.as_str() {
            _ if revision.is_some_and(|revision| !known.contains(&revision)) => {
                let mut error = rpc::error(UNKNOWN_REVISION, "Unsupported protocol version");
                error["data"] = json!({ "requested": revision, "supported": known });
                Err(error)
            }
            "initialize" => Ok(json!({
                "protocolVersion": WITH_HANDSHAKE.iter().find(|it| params["protocolVersion"] == **it).or(WITH_HANDSHAKE.last()),
                "capabilities": { "tools": {} },
                "serverInfo": about,
                "instructions": INSTRUCTIONS,
            })),
            "server/discover" => Ok(uncached(json!({
                "supportedVersions": known,
                "capabilities": { "tools": {} },
                "instructions": INSTRUCTIONS,
                "_meta": { "io.modelcontextprotocol/serverInfo": about },
            }))),
            "ping" => Ok(complete(json!({}))),
            "tools/list" => Ok(uncached(json!({ "tools": tools::describe(&self.gateway) }))),
            "tools/call" => match self.call_tool(id.clone(), params, complete) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            _ => Err(rpc::error(rpc::NO_SUCH_METHOD, &format!("there is no method `{}`", excerpt(&method, 80)))),
        };
        rpc::reply(&id, outcome);
    }

    /// Starts the tool on a thread of its own, which replies.
    fn call_tool(
        &self,
        id: Value,
        mut params: Value,
        complete: impl Fn(Value) -> Value + Send + 'static,
    ) -> Result<(), Value> {
        let tool = TOOLS.iter().find(|tool| params["name"] == tool.name).ok_or_else(|| {
            let name = excerpt(params["name"].as_str().unwrap_or_default(), 80);
            let near = suggestion(&name, TOOLS.iter().map(|tool| tool.name));
            rpc::error(rpc::BAD_PARAMETERS, &format!("there is no tool `{name}`{near}"))
        })?;
        let arguments = match params["arguments"].take() {
            Value::Object(arguments) => arguments,
            Value::Null => JsonObject::new(),
            _ => return Err(rpc::error(rpc::BAD_PARAMETERS, "`arguments` must be an object")),
        };
        let (server, turn) = (self.clone(), Turn::new(self.gateway.clone()));
        locked(&self.open).insert(id.clone(), turn.given_up.clone());
        let answer = move || {
            let (server, (done, outcome)) = (server, mpsc::channel());
            // If it cannot start, `done` is dropped with it.
            let _ = thread::Builder::new().spawn(move || drop(done.send((tool.run)(&turn, arguments))));
            let reply = match outcome.recv_timeout(LAST_MOMENT) {
                Ok(reply) => Ok(reply.unwrap_or_else(|error| Reply::error(&error.to_string()))),
                Err(RecvTimeoutError::Disconnected) => Err(rpc::error(rpc::INTERNAL, "the tool ended with no result")),
                Err(RecvTimeoutError::Timeout) => Ok(Reply::error(
                    "this is taking longer than a host waits, and goes on in the server; \
                     look with `task` at what came of it before you try again",
                )),
            };
            // A request that was cancelled gets no reply.
            if locked(&server.open).remove(&id).is_some() {
                rpc::reply(&id, reply.map(|reply| complete(reply.into_result())));
            }
        };
        thread::Builder::new().spawn(answer).map(drop).map_err(|error| rpc::error(rpc::INTERNAL, &error.to_string()))
    }
}
