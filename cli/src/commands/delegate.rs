//! `groundstop delegate`, and a delegation's part of `groundstop show`.

use std::env;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use groundstop_agents::{claude, codex};
use groundstop_evidence::{Layer, Places, Record, Session, printable_json};
use groundstop_missions::delegate::{self, Asked, Assertion, Cause, Delegations, Order, Origin, Outcome, Request};
use groundstop_missions::runner::process_tree::insist_on_termination;
use groundstop_preflight::{Workspace, printable};
use groundstop_shim::approve::Person;

use super::report;

#[derive(clap::Args)]
#[command(
    after_help = "This sends the task and the files to your Codex's model provider. A mission may set other limits.

Exit status: 0 ADMITTED, 1 REJECTED, 2 unusable input or no record, 3 REFUSED, 4 NOT_RUN, 130 interrupted.

Examples:
  groundstop delegate 'How are failed payments retried?' --file src/billing
  groundstop delegate 'Is TLS checked?' --file 'src/**/*.rs' --tokens 100000 --json
  groundstop delegate 'Review the retries' --file app.toml --assert 'Retries are on' app.toml '^retry = true'"
)]
pub struct Args {
    /// A question about the files. The worker knows nothing else
    task: String,
    /// A file, folder or pattern that the worker may read
    #[arg(long = "file", short, value_name = "PATH", num_args = 1.., required = true)]
    files: Vec<String>,
    /// A statement for the worker to decide. It holds if the regular expression matches in the file
    #[arg(long = "assert", num_args = 3, value_names = ["STATEMENT", "PATH", "PATTERN"], allow_hyphen_values = true)]
    assertions: Vec<String>,
    /// Levels of workers; with 1 the worker cannot delegate [default: 1]
    #[arg(long, value_name = "LEVELS")]
    depth: Option<u64>,
    /// How many workers the worker may start [default: 4]
    #[arg(long, value_name = "COUNT")]
    fan_out: Option<u64>,
    /// How long the worker and the audit may take [default: 240]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// How much the worker may say [default: 65536]
    #[arg(long, value_name = "BYTES")]
    output_bytes: Option<u64>,
    /// Input and output of the worker, its own workers and the audit [default: 500000]
    #[arg(long, value_name = "COUNT")]
    tokens: Option<u64>,
    /// Anything but `none` is refused
    #[arg(long, alias = "fork-turns", value_name = "TURNS", num_args = 0..=1, default_missing_value = "all")]
    history: Option<String>,
    /// In place of the model in Codex's settings
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    ExitCode::from(delegated(args).unwrap_or_else(|error| {
        report::note(&error.to_string());
        2
    }))
}

fn delegated(args: &Args) -> Result<u8, Box<dyn Error>> {
    let places = Places::find()?;
    let Args { depth, fan_out, timeout: seconds, output_bytes, tokens, .. } = *args;
    let assertions = args.assertions.as_chunks::<3>().0.iter().cloned();
    let request = Request {
        task: args.task.clone(),
        files: args.files.clone(),
        assertions: assertions.map(|[statement, path, pattern]| Assertion { statement, path, pattern }).collect(),
        limits: Asked { depth, fan_out, seconds, output_bytes, tokens },
        history: args.history.clone(),
    };
    let order = Order { origin: origin(&places, args.model.clone())?, request, projection: None };
    insist_on_termination()?;
    let answer = delegate::run(&places, order)?.answer();
    let text = if args.json { printable_json(&answer)? + "\n" } else { answer.text() };
    report::unless_closed(io::stdout().write_all(text.as_bytes()))?;
    Ok(match answer.outcome {
        Outcome::Admitted => 0,
        Outcome::Rejected if answer.reasons.iter().any(|reason| reason.cause == Cause::Interrupted) => 130,
        Outcome::Rejected => 1,
        Outcome::Refused => 3,
        Outcome::NotRun => 4,
    })
}

/// As an agent's command, it shares that session's workspace and limits.
fn origin(places: &Places, model: Option<String>) -> Result<Origin, Box<dyn Error>> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let agents = [(codex::AGENT, codex::SESSION_VARIABLE), (claude::AGENT, claude::SESSION_VARIABLE)];
    let (agent, session) = agents.into_iter().find_map(|(agent, name)| Some((agent, variable(name)?))).unzip();
    let (agent, cwd) = (agent.unwrap_or_else(|| Person::find().map_or("shell", |_| "person")), report::here()?);
    let stored = session.as_deref().map_or(Ok(None), |id| Session::find(places, agent, id))?;
    Ok(Origin {
        agent: agent.to_owned(),
        layer: Layer::Cli,
        is_subagent: variable("CODEX_THREAD_ID").is_some_and(|thread| Some(thread) != session),
        session,
        call_id: None,
        root: stored.map_or_else(|| Workspace::begun_in(&cwd), |session| session.workspace).root,
        cwd,
        parent: None,
        model,
    })
}

/// Only a person is shown what was rejected.
pub fn describe(out: &mut dyn Write, record: &Record) -> io::Result<()> {
    let Some(recorded) = &record.delegation else { return Ok(()) };
    writeln!(out, "\n{}, after {} tokens", printable(&recorded.outcome), recorded.tokens)?;
    recorded.reasons.iter().try_for_each(|reason| writeln!(out, "  {}", printable(reason)))?;
    let stored = Places::find().map_err(|error| error.to_string()).and_then(|it| Delegations::new(&it).of(record));
    let result = match stored {
        Ok(result) if result.outcome == Outcome::Admitted || Person::find().is_ok() => result,
        Ok(_) => return Ok(()),
        Err(cause) => return writeln!(out, "  ({})", printable(&cause)),
    };
    result.detail.iter().try_for_each(|detail| writeln!(out, "  ({})", printable(detail)))?;
    if !result.claims.is_empty() {
        let heading =
            if result.outcome == Outcome::Admitted { "Findings" } else { "What the worker said, which does not count" };
        writeln!(out, "\n{heading}:")?;
    }
    for claim in &result.claims {
        claim.lines().iter().try_for_each(|line| writeln!(out, "{line}"))?;
        if let Some(opinion) = result.opinion_on(claim) {
            writeln!(out, "  audit {}: {}", opinion.verdict, printable(&opinion.reason))?;
        }
    }
    Ok(())
}
