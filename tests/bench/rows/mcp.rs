//! One round trip for each of the MCP server's tools.

use serde_json::json;

use super::shell::SOURCES;
use super::{builtins, commands};
use crate::measure::Subject;
use crate::place::Bulk;
use crate::row::{Goal, Row};

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (label, command) in commands() {
        let goal = if command.contains('\n') { Goal::default() } else { Goal::within(0.5) };
        for (client, is_codexs) in [("", false), (" under Codex", true)] {
            let check = Subject::tool("preflight", json!({"command": command}), is_codexs);
            rows.push(Row::new(format!("MCP preflight{client}, {label}"), check).goal(goal));
        }
    }
    rows.push(Row::new("MCP run under Codex", Subject::tool("run", json!({"command": "true"}), true)));
    for (label, scale) in [("", 1), (", x10", 10)] {
        let tool = |name, arguments| Subject::tool(name, arguments, false);
        let restore = "rm -rf moved; git checkout -q .";
        let subjects = [
            ("run", tool("run", json!({"command": builtins(scale)}))),
            ("delete", tool("delete", json!({"path": "src", "recursive": true})).each_time_after(restore)),
            ("move", tool("move", json!({"from": "src", "to": "moved"})).each_time_after(restore)),
            (
                "write_file",
                tool("write_file", json!({"path": "src/main.rs", "content": "let line = 1;\n".repeat(100 * scale)}))
                    .each_time_after(restore),
            ),
            ("undo", tool("undo", json!({})).each_call_after("delete", json!({"path": "src", "recursive": true}))),
            (
                "history",
                tool("history", json!({"limit": 20 * scale})).each_call_after("run", json!({"command": "true"})),
            ),
            // The rest of a delegation's time is the model's.
            (
                "delegate, refused",
                tool("delegate", json!({"task": "Why? ".repeat(20 * scale), "files": ["src"], "history": "all"}))
                    .refused(Some(true)),
            ),
        ];
        rows.extend(
            subjects.map(|(name, it)| Row::new(format!("MCP {name}{label}"), it).among(&[Bulk(10 * scale, SOURCES)])),
        );
    }
    rows
}
