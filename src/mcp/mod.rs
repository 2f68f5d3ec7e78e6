//! The MCP server: a front end over [`Confined`], which decides what is allowed. Only this module knows rmcp and tokio.

mod arguments;
mod login;
mod page;
mod reply;
mod tools;
mod views;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelledNotificationParam, Implementation, ListToolsResult,
    PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::reply::Reply;
use self::tools::{TOOLS, Turn};
use crate::base::locks::locked;
use crate::base::text::{excerpt, suggestion};
use crate::exec::Cancel;
use crate::hosts::confined::Confined;
use crate::model::{Context, Result};

/// Every request is answered by then. The least patient host gives up after 60 seconds.
const LAST_MOMENT: Duration = Duration::from_secs(56);

const INSTRUCTIONS: &str = "Hands work to other coding-agent CLIs, and keeps a sealed record of each call. \
    Start with `list_clis`, then `ask`. A result whose state is `running` is not an answer: call `wait` with its id \
    until it has ended, and do not ask again. Copy each `receipt` line into your report; `verify_report` checks them. \
    For work that changes files, make an `order` first, give its task id to every call, and finish with `accept`.";

struct Server {
    gateway: Arc<Confined>,
    /// The requests that have not been answered.
    open: Mutex<HashMap<RequestId, Cancel>>,
}

/// Serves on stdin and stdout until stdin ends.
pub(crate) fn serve(gateway: Confined) -> Result<()> {
    let doing = || "serve MCP on stdin and stdout".to_owned();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().doing(doing)?;
    let server = Server { gateway: Arc::new(gateway), open: Mutex::default() };
    let served = runtime.block_on(async {
        match server.serve((tokio::io::stdin(), tokio::io::stdout())).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            // A host may leave after a look at what the server is.
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error.to_string())),
        }
    });
    // A thread may still be waiting for a call, which goes on without us.
    runtime.shutdown_background();
    served.doing(doing)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::describe(&self.gateway)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == request.name).ok_or_else(|| {
            let name = excerpt(&request.name, 80);
            let near = suggestion(&name, TOOLS.iter().map(|tool| tool.name));
            ErrorData::invalid_params(format!("there is no tool `{name}`{near}"), None)
        })?;
        let turn = Turn::new(self.gateway.clone());
        locked(&self.open).insert(context.id.clone(), turn.given_up.clone());
        let work = tokio::task::spawn_blocking(move || (tool.run)(&turn, request.arguments.unwrap_or_default()));
        let outcome = tokio::time::timeout(LAST_MOMENT, work).await;
        locked(&self.open).remove(&context.id);
        let reply = match outcome {
            Ok(Ok(reply)) => reply.unwrap_or_else(|error| Reply::error(&error.to_string())),
            Ok(Err(panic)) => return Err(ErrorData::internal_error(panic.to_string(), None)),
            Err(_) => Reply::error(
                "this is taking longer than a host waits, and goes on in the server; \
                 look with `task` at what came of it before you try again",
            ),
        };
        Ok(reply.into_result().into())
    }

    /// One host also cancels every request that has been answered. Such a one is no longer open, so its call goes on.
    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        if let Some(given_up) = notice.request_id.and_then(|id| locked(&self.open).remove(&id)) {
            given_up.cancel();
        }
    }
}
