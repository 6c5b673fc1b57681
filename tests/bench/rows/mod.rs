//! What is timed. Most interfaces have a row for a usual input, and one marked `x10` for ten times that.

mod hooks;
mod log;
mod mcp;
mod rollout;
mod routing;
mod shell;
mod workloads;

use crate::row::Row;

const SMALL: &str = "git status --short";

const USUAL: &str = "cd src && grep -rn 'fn main' . | sort | head -20 > /tmp/found.txt; cargo test --quiet 2>&1 | tail";

pub fn all() -> Vec<Row> {
    [hooks::rows(), shell::rows(), mcp::rows(), workloads::rows(), log::rows(), rollout::rows(), routing::rows()]
        .into_iter()
        .flatten()
        .collect()
}

/// Commands that are only judged, each with its label.
fn commands() -> [(&'static str, String); 4] {
    let tenfold = (0..10).map(|step| format!("({})\n", USUAL.replace("found", &format!("found-{step}")))).collect();
    [("small", SMALL.to_owned()), ("two pipelines", USUAL.to_owned()), ("x10", tenfold), ("1000 lines", builtins(1000))]
}

/// They touch nothing, and so can be run.
fn builtins(lines: usize) -> String {
    (0..lines).map(|step| format!("name=\"step {step}\"; [ -n \"$name\" ] && : \"$name\"\n")).collect()
}
