//! The server that a delegated worker gets in place of a shell. It answers from the projection alone.

use std::path::Path;
use std::{env, fs, io};

use groundstop_missions::delegate::{Brief, Order, Request};
use groundstop_shim::gate::Caller;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::delegate::{self, failure};

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    /// Only this folder.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// A regular expression, tried on each line.
    pattern: String,
    /// Only this file or folder.
    path: Option<String>,
}

struct Server(Brief);

/// Serves on standard input and output until the worker ends.
pub fn serve(brief: &Path) -> io::Result<()> {
    let server = Server(serde_json::from_slice(&fs::read(brief)?)?);
    crate::on_runtime(async {
        let running = server.serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
        running.waiting().await.map(drop).map_err(io::Error::other)
    })
}

fn tool<Args: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
    let tool = Tool::new(name, description, serde_json::Map::new()).with_input_schema::<Args>();
    tool.annotate(ToolAnnotations::with_title(name).read_only(true))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool::<ListArgs>("list", "List your files, with their hashes."),
            tool::<ReadArgs>("read", "Read one of your files, with its hash and line numbers."),
            tool::<SearchArgs>("search", "Find lines in your files."),
            tool::<Request>("delegate", "Hand part of the task, with some of your files, to another worker."),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::from(request.arguments.unwrap_or_default());
        if request.name == "delegate" {
            return Ok(self.delegate(&arguments, &context.ct).await.into());
        }
        let text = self.look(&request.name, &arguments).map_err(|error| error.to_string());
        Ok(text.map_or_else(failure, |text| CallToolResult::success(vec![ContentBlock::text(text)])).into())
    }
}

impl Server {
    fn look(&self, tool: &str, arguments: &Value) -> Result<String, Box<dyn std::error::Error>> {
        let files = &self.0.projection;
        Ok(match tool {
            "list" => files.list(ListArgs::deserialize(arguments)?.path.as_deref()),
            "read" => {
                let ReadArgs { path, start_line, end_line } = ReadArgs::deserialize(arguments)?;
                files.read(&path, start_line, end_line)?
            }
            "search" => {
                let SearchArgs { pattern, path } = SearchArgs::deserialize(arguments)?;
                files.search(&pattern, path.as_deref())?
            }
            _ => return Err("there is no such tool".into()),
        })
    }

    async fn delegate(&self, arguments: &Value, cancelled: &CancellationToken) -> CallToolResult {
        let Brief { origin, projection } = &self.0;
        let (session, cwd) = (origin.session.as_deref(), Some(origin.cwd.as_path()));
        let request = delegate::read(&Caller { session, cwd, ..Caller::new(&origin.agent, origin.layer) }, arguments);
        match (request, env::current_exe()) {
            (Ok(request), Ok(program)) => {
                let projection = Some(request.check().and_then(|()| projection.narrowed(&request)));
                let order = Order { origin: origin.clone(), request, projection };
                delegate::hand_over(Command::new(program), &order, cancelled).await
            }
            (Err(refusal), _) => failure(refusal),
            (_, Err(error)) => failure(error.to_string()),
        }
    }
}
