//! The packet that a worker is sent, and its run.

use std::env;
use std::rc::Rc;

use groundstop_agents::codex::Home;
use groundstop_evidence::{Layer, Places};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::admission::{self, Examiner, Settled};
use super::{Cause, Delegation, Grant, Limits, Origin, Outcome, Projection};
use crate::runner::{self, Failure, Meter, Options, Task, ToolServer};

/// What makes the `groundstop` binary serve a [`Brief`], whose path comes next.
pub const SERVER_ARGUMENTS: [&str; 2] = ["mcp", "--brief"];
const INSTRUCTIONS: &str = include_str!("instructions.md");
/// Codex repeats on its output all that the worker reads.
const MAX_STREAM_BYTES: u64 = 256 << 20;
const MAX_LISTED_FILES: usize = 100;

/// What the worker's tools work from.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    /// For the workers that this one starts.
    pub origin: Origin,
    pub projection: Projection,
}

pub(super) fn carry_out(places: &Places, origin: &Origin, grant: Grant, result: &mut Delegation) {
    let Grant { projection, assertions, budget } = grant;
    let (limits, budget) = (budget.limits, Rc::new(budget));
    (result.files, result.left_out) = (projection.files.keys().cloned().collect(), projection.left_out.clone());
    result.limits = Some(limits);
    let charged = Rc::clone(&budget);
    let meter: Meter = Rc::new(move |tokens| charged.spend(tokens));
    let options = || Options {
        model: origin.model.clone(),
        time_limit: budget.time_left(),
        meter: Some(Rc::clone(&meter)),
        ..Options::default()
    };
    let below = Origin { layer: Layer::Mcp, call_id: None, parent: Some((result.id, limits)), ..origin.clone() };
    let brief = Brief { origin: below, projection };
    let prompt = packet(&result.task, &brief.projection, &assertions, limits).to_string();
    let said = server(places, &brief).and_then(|server| {
        let (max_output_bytes, max_said_bytes) = (MAX_STREAM_BYTES, limits.output_bytes);
        let options = &Options { server: Some(server), max_output_bytes, max_said_bytes, ..options() };
        let task = Task { instructions: INSTRUCTIONS, prompt: &prompt, schema: &admission::schema(), options };
        runner::run(&places.home, &task)
    });
    let root = origin.root.canonicalize().unwrap_or_else(|_| origin.root.clone());
    let examiner =
        Examiner { projection: &brief.projection, assertions: &assertions, root: &root, user_home: &places.home };
    match said {
        Ok(answer) => examiner.examine(answer.value, result, options),
        Err(failure) => result.failed("the worker", &failure),
    }
    result.tokens = budget.spent();
    result.outcome = match result.reasons.first().map(|reason| reason.cause) {
        None => Outcome::Admitted,
        Some(Cause::CodexUnavailable) => Outcome::NotRun,
        Some(_) => Outcome::Rejected,
    };
}

/// It does not say how an assertion is settled, or what came of that.
fn packet(task: &str, projection: &Projection, assertions: &[Settled], limits: Limits) -> Value {
    let files = projection.files.iter().take(MAX_LISTED_FILES);
    let files: Vec<_> = files.map(|(path, file)| json!({"path": path, "sha256": file.sha256})).collect();
    let assertions: Vec<_> = assertions.iter().map(|it| json!({"id": it.id, "statement": it.statement})).collect();
    let more_files = projection.files.len() - files.len();
    json!({"task": task, "files": files, "more_files": more_files, "assertions": assertions, "limits": limits})
}

fn server(places: &Places, brief: &Brief) -> Result<ToolServer, Failure> {
    let unavailable = |error: &dyn ToString| Failure::Unavailable(format!("it has no tools: {}", error.to_string()));
    Ok(ToolServer {
        program: env::current_exe().map_err(|error| unavailable(&error))?,
        arguments: SERVER_ARGUMENTS.map(str::to_owned).to_vec(),
        brief: serde_json::to_string(brief).map_err(|error| unavailable(&error))?,
        variables: vec![
            ("HOME", places.home.clone()),
            (Home::VARIABLE, Home::find(&places.home).path().to_owned()),
            (Places::CONFIG_VARIABLE, places.config_dir.clone()),
            (Places::STATE_VARIABLE, places.state_dir.clone()),
        ],
    })
}
