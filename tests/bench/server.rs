//! A running MCP server, and one round trip to it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::place::Place;
use crate::{GROUNDSTOP, clients};

pub struct Server {
    pub process: Child,
    output: BufReader<ChildStdout>,
    meta: Value,
    requests: usize,
}

impl Server {
    pub fn start(place: &Place, is_codexs: bool) -> Self {
        let mut process =
            place.command(GROUNDSTOP).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut server =
            Self { process, output, meta: if is_codexs { codex_meta(place) } else { json!({}) }, requests: 0 };
        let client = json!({"name": "benchmark", "version": "1"});
        server
            .request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        server
    }

    /// The result, and the milliseconds that it took.
    pub fn call(&mut self, tool: &str, arguments: &Value) -> (Value, f64) {
        self.request("tools/call", json!({"name": tool, "arguments": arguments, "_meta": self.meta}))
    }

    fn send(&mut self, line: &str) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> (Value, f64) {
        self.requests += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}).to_string();
        let mut answer = String::new();
        let start = Instant::now();
        self.send(&request);
        self.output.read_line(&mut answer).unwrap();
        let time = start.elapsed().as_secs_f64() * 1000.0;
        (serde_json::from_str::<Value>(&answer).unwrap()["result"].take(), time)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.process.wait().ok();
    }
}

/// What Codex sends with each call in `workspace-write`.
fn codex_meta(place: &Place) -> Value {
    let entries = json!([
        {"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"},
        {"path": {"type": "path", "path": place.project}, "access": "write"},
    ]);
    let profile =
        json!({"type": "managed", "file_system": {"type": "restricted", "entries": entries}, "network": "restricted"});
    let state = json!({
        "permissionProfile": profile, "codexLinuxSandboxExe": null, "useLegacyLandlock": false,
        "sandboxCwd": format!("file://{}", place.project.display()),
    });
    std::fs::create_dir_all(place.home.path().join(".codex")).unwrap();
    json!({
        "threadId": "benchmark", "sessionId": "benchmark", "codex/sandbox-state": state, "codex/sandbox-state-meta": state,
        "codex/sandbox-launcher": {"codexExecutable": clients::codex()},
    })
}
