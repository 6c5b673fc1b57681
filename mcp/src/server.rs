//! The protocol's side: both generations of MCP, through rmcp.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::runtime::Handle;
use tokio::sync::RwLock;

use crate::ask::{Pending, Question};
use crate::client::{Client, Origin};
use crate::{call, codex, tools};

/// How long calls get to end their commands and record that, once the server is stopping.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Serves one client on standard input and output, until it leaves.
pub fn serve() -> io::Result<()> {
    crate::on_runtime(async {
        let calls = Arc::new(RwLock::new(()));
        let server = Server { origin: Arc::new(Origin::here()?), calls: calls.clone(), pending: Arc::default() };
        let serving = async {
            match server.serve(rmcp::transport::stdio()).await {
                Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(io::Error::other(error)),
            }
        };
        // Dropping the service cancels its calls.
        let served = tokio::select! {
            served = serving => served,
            () = crate::termination()? => Ok(()),
        };
        tokio::time::timeout(LAST_WORDS, calls.write()).await.ok();
        served
    })
}

struct Server {
    origin: Arc<Origin>,
    /// Each call holds a share while it lasts.
    calls: Arc<RwLock<()>>,
    pending: Arc<Pending>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        capabilities.experimental = Some(codex::STATE_KEYS.map(|key| (key.to_owned(), Default::default())).into());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("groundstop", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = context.client_info().map(|client| client.name);
        let client = Client::identify(self.origin.clone(), name.as_deref(), &context.meta);
        let (share, runtime) = (self.calls.clone().read_owned().await, Handle::current());
        let pending = self.pending.clone();
        // On a thread of its own, since judging reads the disk and needs a large stack.
        let answered = tokio::task::spawn_blocking(move || {
            let _share = share;
            runtime.block_on(respond(&client, request, &context, &pending))
        });
        answered.await.map_err(|panic| ErrorData::internal_error(format!("the guard failed: {panic}"), None))?
    }
}

/// Answers a call. If it is blocked, the user is asked once, where that can be done.
async fn respond(
    client: &Client,
    request: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
    pending: &Pending,
) -> Result<CallToolResponse, ErrorData> {
    let arguments = request.arguments.clone().unwrap_or_default().into();
    let answer = || call::answer(client, &request.name, &arguments, &context.ct);
    let settled = if request.request_state.is_some() {
        pending.settle(&request)
    } else {
        let result = answer().await?;
        let Some(question) = Question::about(&result, context) else { return Ok(result.into()) };
        if context.protocol_version().is_some_and(|version| !version.has_initialize()) {
            return Ok(pending.put(question, request).into());
        }
        question.put(context).await
    };
    match settled {
        Ok(()) => answer().await.map(Into::into),
        Err(refusal) => Ok((*refusal).into()),
    }
}
