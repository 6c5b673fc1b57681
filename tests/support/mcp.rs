//! A small MCP client that speaks to `groundstop mcp` over its standard streams.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::jail;

/// The generation with a handshake, and the one in which each request stands alone.
pub const GENERATIONS: [&str; 2] = ["2025-06-18", "2026-07-28"];

pub struct Mcp {
    pub server: Child,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// Sent with every request.
    pub meta: Value,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Mcp {
    pub fn start() -> Self {
        Self::start_as("tester", GENERATIONS[0])
    }

    pub fn start_as(name: &str, version: &str) -> Self {
        Self::start_with(name, version, json!({}))
    }

    pub fn start_with(name: &str, version: &str, capabilities: Value) -> Self {
        Self::start_from(Command::new("groundstop"), name, version, capabilities)
    }

    /// `command` starts `groundstop`.
    pub fn start_from(mut command: Command, name: &str, version: &str, capabilities: Value) -> Self {
        jail::assert_inside();
        let mut server = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, greeting: Value::Null, meta: json!({}), output, last_id: 0 };
        let info = json!({"name": name, "version": "1"});
        if version == GENERATIONS[0] {
            let hello = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": info});
            client.greeting = client.request("initialize", hello)["result"].take();
            client.notify("notifications/initialized", json!({}));
        } else {
            client.meta = json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientInfo": info,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
            client.greeting = client.request("server/discover", json!({}))["result"].take();
        }
        client
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Does not wait for the response. Returns the request's id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        params["_meta"] = self.meta.clone();
        self.send_line(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        self.last_id
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    /// The next message that is wanted.
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let lines = (&mut self.output).lines().map(Result::unwrap);
        let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line).expect(&line));
        messages.find(is_wanted).expect("the server ended")
    }

    /// The whole result.
    pub fn result(&mut self, tool: &str, arguments: Value) -> Value {
        let mut response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(response["result"].is_object(), "{response}");
        response["result"].take()
    }

    /// The structured result.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments)["structuredContent"].take()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        self.server.wait().ok();
    }
}
