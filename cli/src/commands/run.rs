//! `groundstop run`: have Codex do something, under the contract that it matches or else observed.

use std::env;
use std::error::Error;
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use groundstop_evidence::{Places, redact};
use groundstop_missions::learn::book;
use groundstop_missions::learn::dispatch::{Desk, Done, Handover, Part, Wish};
use groundstop_missions::learn::enclosure::{self, Choices, Progress};
use groundstop_missions::learn::run::Ending;
use groundstop_missions::runner::process_tree::insist_on_termination;
use groundstop_preflight::printable;
use groundstop_shim::approve::Person;
use serde_json::{Value, json};

use super::{embedder, report, show};

const MAX_PROMPT_BYTES: u64 = 512 << 10;
const NOT_RUN: u8 = 4;

#[derive(clap::Args)]
#[command(after_help = "The answer goes to standard output, and all else to standard error.

Exit status: 0 completed, 1 failed, 2 unusable input, 3 its contract refused something, 4 not run, 130 interrupted.

Examples:
  groundstop run 'Write the sales report for last week'
  groundstop run --continue 'Add the totals'
  groundstop run --dry-run 'Write the sales report, then update the changelog'
  groundstop run --contract sales-report --json < prompt.txt")]
pub struct Args {
    /// What to do. Without it, or with `-`, standard input is read
    prompt: Option<String>,
    /// Go on in the thread of the last run, or of this one, and stay bound by its contract
    #[arg(long = "continue", value_name = "ID", require_equals = true, value_parser = show::id_prefix, group = "wish")]
    follow: Option<Option<String>>,
    /// Run all of it under this contract, without routing
    #[arg(long, value_name = "NAME", group = "wish")]
    contract: Option<String>,
    /// Run it observed under the ordinary guard, whatever it matches
    #[arg(long, group = "wish")]
    observe: bool,
    /// Only show how it would be split and routed
    #[arg(long)]
    dry_run: bool,
    /// In place of the model in Codex's settings
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// In place of the sandbox in Codex's settings. A contract holds in each
    #[arg(long, value_name = "MODE", value_parser = ["read-only", "workspace-write", "danger-full-access"])]
    sandbox: Option<String>,
    /// Open the network in Codex's workspace-write sandbox. A contract still allows only its own hosts
    #[arg(long)]
    network: bool,
    #[command(flatten)]
    embedder: embedder::Args,
    /// Print a line of JSON for each part
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> ExitCode {
    ExitCode::from(carry_out(args).unwrap_or_else(|error| {
        report::note(&error.to_string());
        2
    }))
}

fn carry_out(args: &Args) -> Result<u8, Box<dyn Error>> {
    let (places, request) = (Places::find()?, request(args)?);
    let (desk, mut embedder) = (Desk::at(&places, &env::current_dir()?), args.embedder.open(&places)?);
    let wish = match (&args.follow, &args.contract) {
        (Some(id), _) => Wish::Continue(id.clone()),
        (_, Some(name)) => Wish::Contract(name.clone()),
        _ if args.observe => Wish::Observe,
        _ => Wish::Route,
    };
    let person = match (!args.dry_run).then(Person::find).transpose() {
        Ok(person) => person,
        Err(error) => return not_run(args, &error.to_string()),
    };
    let planned = desk.plan(&request, &wish, &mut embedder).and_then(|parts| {
        // Rather than stop half way.
        if person.is_some() && parts.iter().any(|part| part.contract.is_some()) {
            enclosure::can_enforce().map_err(|error| error.to_string())?;
        }
        Ok(parts)
    });
    drop(embedder);
    match (planned, person) {
        (Ok(parts), Some(person)) => run_parts(args, &desk, &person, &parts),
        (Ok(parts), None) => {
            let line = |(at, part)| if args.json { print_json(&routing(part)) } else { print(&heading(&parts, at)) };
            parts.iter().enumerate().try_for_each(line)?;
            Ok(0)
        }
        (Err(error), person) => {
            person.iter().for_each(|person| desk.record_refusal(person, &request, &error.to_string()));
            not_run(args, &error.to_string())
        }
    }
}

fn request(args: &Args) -> Result<String, Box<dyn Error>> {
    let mut bytes = Vec::new();
    match args.prompt.as_deref() {
        None if io::stdin().is_terminal() => return Err("give a prompt, or send one to standard input".into()),
        None | Some("-") => drop(io::stdin().take(MAX_PROMPT_BYTES + 1).read_to_end(&mut bytes)?),
        Some(prompt) => bytes.extend(prompt.bytes()),
    }
    if bytes.len() as u64 > MAX_PROMPT_BYTES {
        return Err("the prompt is larger than the limit of 512 KiB".into());
    }
    let text =
        String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or("the prompt is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    if text.is_empty() { Err("the prompt is empty".into()) } else { Ok(text) }
}

fn not_run(args: &Args, cause: &str) -> Result<u8, Box<dyn Error>> {
    report::note(&format!("NOT_RUN: {cause}"));
    if args.json {
        print_json(&json!({"ending": "not_run", "cause": cause}))?;
    }
    Ok(NOT_RUN)
}

fn run_parts(args: &Args, desk: &Desk<'_>, person: &Person, parts: &[Part]) -> Result<u8, Box<dyn Error>> {
    let choices = Choices { model: args.model.clone(), sandbox: args.sandbox.clone(), network: args.network };
    let (mut handover, mut status) = (Handover::default(), 0);
    insist_on_termination()?;
    for (at, part) in parts.iter().enumerate() {
        report::note(&heading(parts, at));
        let mut said = None;
        let done = desk.run(person, part, &choices, &mut handover, &mut |progress| tell(progress, &mut said));
        let (ended, goes_on) = match done {
            Ok(done) => {
                (conclude(args, part, &done)?, done.kept.run.ending == Ending::Completed && done.unkept.is_none())
            }
            Err(error) => (not_run(args, &error.to_string())?, false),
        };
        if !goes_on {
            parts[at + 1..].iter().for_each(|left| report::note(&format!("left undone: {}", opening(left))));
            return Ok(ended);
        }
        status = status.max(ended);
    }
    Ok(status)
}

fn heading(parts: &[Part], at: usize) -> String {
    match parts {
        [only] => only.to_string(),
        _ => format!("part {} of {}, \"{}\", is {}", at + 1, parts.len(), opening(&parts[at]), parts[at]),
    }
}

/// What follows its first paragraph may be context from the rest of the request.
fn opening(part: &Part) -> String {
    report::excerpt(part.prompt.split("\n\n").next().unwrap_or_default())
}

/// The last thing said is the answer, so each is held back until something follows it.
fn tell(progress: Progress, said: &mut Option<String>) {
    let aside = |mark: &str, text: &str| {
        text.lines().for_each(|line| drop(writeln!(io::stderr(), "  {mark} {}", printable(line))));
    };
    if matches!(progress, Progress::Said(_) | Progress::Running(_) | Progress::Changed(_)) {
        said.take().inspect(|earlier| aside("|", earlier));
    }
    match progress {
        Progress::Said(text) => *said = Some(text),
        Progress::Running(command) => aside("$", &report::excerpt(&command)),
        Progress::Changed(path) => aside("~", &path),
        Progress::Refused(refusal) => {
            let (part, item) = book::Part::refused(&refusal);
            report::note(&format!("REFUSED {part}: {}", redact(item)));
        }
        Progress::Notice(text) => report::note(&text),
    }
}

fn conclude(args: &Args, part: &Part, Done { kept, answer, unkept }: &Done) -> io::Result<u8> {
    let (run, seen) = (&kept.run, &kept.run.observation);
    if args.json {
        let mut line = routing(&Part { contract: run.contract.clone(), ..part.clone() });
        let (ending, cause) = match &run.ending {
            Ending::Failed(cause) => (json!("failed"), Some(cause)),
            other => (json!(other), None),
        };
        for (key, value) in [
            ("id", json!(run.id)),
            ("thread", json!(run.thread)),
            ("ending", ending),
            ("cause", json!(cause)),
            ("answer", json!(answer)),
            ("observation", json!(seen)),
        ] {
            line[key] = value;
        }
        print_json(&line)?;
    } else {
        answer.iter().flat_map(|answer| answer.lines()).try_for_each(print)?;
    }
    let counts = [
        (seen.tokens, "token", "tokens"),
        (seen.written.len() as u64, "path written", "paths written"),
        (seen.hosts.len() as u64, "host", "hosts"),
        (seen.refusals.len() as u64, "refusal", "refusals"),
    ];
    let counts = counts.iter().filter(|it| it.0 > 0).map(|it| format!("; {}", report::counted(it.0, it.1, it.2)));
    report::note(&format!("run {} {}{}", run.id, run.ending, counts.collect::<String>()));
    if let Some(gap) = seen.gap.as_ref().filter(|_| run.contract.is_none() && run.ending == Ending::Completed) {
        report::note(&format!("no scope will be learned from it: {gap}"));
    }
    unkept.iter().for_each(|cause| report::note(&format!("its end could not be kept: {cause}")));
    Ok(if unkept.is_some() { 1 } else { run.status() })
}

fn routing(Part { prompt, contract, why }: &Part) -> Value {
    let (mut line, (name, revision)) = (json!(why), contract.clone().unzip());
    (line["prompt"], line["contract"], line["revision"]) = (json!(redact(prompt)), json!(name), json!(revision));
    line
}

fn print(line: &str) -> io::Result<()> {
    report::unless_closed(writeln!(io::stdout(), "{}", report::with_tabs(line)))
}

fn print_json(line: &Value) -> io::Result<()> {
    report::unless_closed(report::json_line(&mut io::stdout(), line))
}
