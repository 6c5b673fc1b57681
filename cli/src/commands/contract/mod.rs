//! `groundstop contract`: list, propose, show, edit and decide on what recurring tasks may do.

mod text;

use std::env;
use std::error::Error;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use groundstop_evidence::Places;
use groundstop_missions::learn::book::{Dossier, Edit, Ruling};
use groundstop_missions::learn::dispatch::Desk;
use groundstop_missions::learn::enclosure;
use groundstop_missions::learn::propose::MIN_RUNS;
use groundstop_policies::read_file;
use groundstop_preflight::printable;
use groundstop_shim::approve::Person;

use super::embedder;
use super::mission::from_top;
use super::report::{self, Reported};

#[derive(clap::Args)]
#[command(after_help = "Without a command it lists this workspace's contracts.

Examples:
  groundstop contract
  groundstop contract propose
  groundstop contract show sales-report
  groundstop contract edit sales-report --host api.example.com:443 --remove API_TOKEN
  groundstop contract approve sales-report
  groundstop contract retire sales-report")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print a line of JSON for each contract
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List this workspace's contracts and proposals
    #[command(after_help = "Examples:\n  groundstop contract list --json")]
    List,
    /// List this workspace's runs, newest first
    #[command(after_help = "Examples:\n  groundstop contract runs --json")]
    Runs,
    /// Propose contracts for tasks that recur, and changes for corrections and refusals that do
    #[command(
        after_help = "Examples:\n  groundstop contract propose\n  groundstop contract propose --embedder ~/models/minilm"
    )]
    Propose {
        /// Also what you have rejected or retired
        #[arg(long)]
        again: bool,
        #[command(flatten)]
        embedder: embedder::Args,
    },
    /// Show a contract with its evidence, and what its proposal would change
    #[command(
        after_help = "Examples:\n  groundstop contract show sales-report\n  groundstop contract show sales-report --toml=1"
    )]
    Show {
        name: String,
        /// Print its file instead: the proposal or else the newest revision, or this revision
        #[arg(long, value_name = "REVISION", require_equals = true, conflicts_with = "json")]
        toml: Option<Option<u32>>,
    },
    /// Propose the contract in a TOML file, as a new one or as a change
    #[command(after_help = "Examples:\n  groundstop contract add sales-report.toml")]
    Add {
        /// With `-`, standard input is read
        file: PathBuf,
    },
    /// Change a proposal, or begin one. Without options it is opened in your editor
    #[command(after_help = "Examples:
  groundstop contract edit sales-report
  groundstop contract edit sales-report --writable reports --tokens 200000")]
    Edit(Box<EditArgs>),
    /// Sign the proposal and put it in force
    #[command(after_help = "Examples:\n  groundstop contract approve sales-report")]
    Approve {
        name: String,
        /// Accept the terms of a damaged contract, with the code that was shown beneath them
        #[arg(long, value_name = "CODE")]
        accept: Option<String>,
    },
    /// Turn the proposal down. What is in force stays so
    #[command(after_help = "Examples:\n  groundstop contract reject sales-report")]
    Reject { name: String },
    /// Take a contract out of force. Its prompts then run observed
    #[command(after_help = "Examples:\n  groundstop contract retire sales-report")]
    Retire { name: String },
}

#[derive(clap::Args)]
struct EditArgs {
    name: String,
    /// Replace what the agent is told before the prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    brief: Option<String>,
    /// Add a prompt to those that new ones are matched with
    #[arg(long, value_name = "PROMPT")]
    example: Vec<String>,
    /// Add a path or pattern that may change
    #[arg(long, value_name = "PATH")]
    writable: Vec<String>,
    /// Add a host that may be reached
    #[arg(long, value_name = "NAME:PORT")]
    host: Vec<String>,
    /// Add a secret that it is given: a variable's name, or a file's path with a `/` in it
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// Set the ceiling for one turn
    #[arg(long, value_name = "COUNT")]
    tokens: Option<u64>,
    /// Take an entry out, as the contract spells it
    #[arg(long, value_name = "ENTRY")]
    remove: Vec<String>,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_output(|out| act(args, out))
}

fn act(args: &Args, out: &mut dyn Write) -> Reported {
    let (places, here) = (Places::find()?, env::current_dir()?);
    let desk = Desk::at(&places, &here);
    let (book, mut status) = (&desk.book, ExitCode::SUCCESS);
    let names = match &args.action {
        None | Some(Action::List) => return list(&desk, args.json, out),
        Some(Action::Runs) => {
            for kept in desk.runs.all()?.iter().rev() {
                if args.json { report::json_line(out, kept) } else { text::run(out, "", kept) }?;
            }
            Vec::new()
        }
        Some(Action::Propose { again, embedder }) => {
            let found = book.propose(&Person::find()?, &mut embedder.open(&places)?, *again)?;
            if found.is_empty() {
                report::note(&format!(
                    "there is nothing new to propose. A task takes {MIN_RUNS} completed runs that mean the same and need the same"
                ));
            }
            for cause in found.iter().filter_map(|it| it.as_ref().err()) {
                report::note(cause);
                status = ExitCode::FAILURE;
            }
            found.into_iter().flatten().collect()
        }
        Some(Action::Show { name, toml: Some(revision) }) => return print_file(&desk, name, *revision, out),
        Some(Action::Show { name, .. }) => vec![name.clone()],
        Some(Action::Add { file }) => vec![book.add(&Person::find()?, file, &read(file)?)?],
        Some(Action::Edit(edit)) => vec![self::edit(&desk, &here, edit)?],
        Some(Action::Approve { name, accept }) => {
            return decide(&desk, name, Ruling::Approved, accept.as_deref(), args.json, out);
        }
        Some(Action::Reject { name }) => return decide(&desk, name, Ruling::Rejected, None, args.json, out),
        Some(Action::Retire { name }) => return decide(&desk, name, Ruling::Retired, None, args.json, out),
    };
    let runs = desk.runs.all()?;
    for (at, name) in names.iter().enumerate() {
        let dossier = book.dossier(&book.contract(name)?, &runs);
        if args.json {
            report::json_line(out, &dossier)?;
        } else {
            write!(out, "{}", if at == 0 { "" } else { "\n" })?;
            text::whole(out, &dossier)?;
        }
    }
    Ok(status)
}

fn list(desk: &Desk<'_>, json: bool, out: &mut dyn Write) -> Reported {
    let runs = desk.runs.all()?;
    let all: Vec<Dossier> = desk.book.contracts()?.iter().map(|it| desk.book.dossier(it, &runs)).collect();
    if json {
        all.iter().try_for_each(|dossier| report::json_line(out, dossier))?;
    } else if all.is_empty() {
        let (root, runs) = (desk.book.root.to_string_lossy(), report::counted(runs.len() as u64, "run", "runs"));
        writeln!(out, "{} has no contracts, and {runs}.", printable(&root))?;
        writeln!(
            out,
            "Do a task {MIN_RUNS} times with `groundstop run PROMPT`, and then `groundstop contract propose`."
        )?;
    } else {
        text::table(out, &all)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_file(desk: &Desk<'_>, name: &str, revision: Option<u32>, out: &mut dyn Write) -> Reported {
    let contract = desk.book.contract(name)?;
    let newest = contract.revisions.last().filter(|_| contract.proposal.is_none()).map(|it| it.number);
    let path = match revision.or(newest) {
        Some(number) => desk.book.revision_path(&contract.name, number),
        None => desk.book.proposal_path(&contract.name),
    };
    let text = read_file(&path)?.ok_or_else(|| format!("`{name}` has no such revision"))?;
    text.trim_start_matches('\u{feff}').lines().try_for_each(|line| writeln!(out, "{}", report::with_tabs(line)))?;
    Ok(ExitCode::SUCCESS)
}

fn read(file: &Path) -> Result<String, Box<dyn Error>> {
    if file != "-" {
        return Ok(read_file(file)?.ok_or_else(|| format!("there is no file {}", file.display()))?);
    }
    // Anything longer is refused as too large when it is stored.
    Ok(io::read_to_string(io::stdin().take(2 << 20))?)
}

fn edit(desk: &Desk<'_>, here: &Path, args: &EditArgs) -> Result<String, Box<dyn Error>> {
    let edit = Edit {
        brief: args.brief.clone(),
        examples: args.example.clone(),
        writable: args.writable.iter().map(|path| from_top(path, here, &desk.book.root)).collect(),
        hosts: args.host.clone(),
        secrets: args.secret.clone(),
        tokens: args.tokens,
        remove: args.remove.clone(),
    };
    if edit == Edit::default() {
        desk.book.edit_file(&Person::find()?, &args.name, open_editor)?;
    } else {
        desk.book.edit(&Person::find()?, &args.name, &edit)?;
    }
    Ok(args.name.clone())
}

/// The variable is a command line, as git and others take it.
fn open_editor(file: PathBuf) -> Result<(), String> {
    let editor = ["VISUAL", "EDITOR"].iter().find_map(|name| env::var(name).ok().filter(|it| !it.trim().is_empty()));
    let editor = editor.as_deref().unwrap_or("vi");
    match Command::new("sh").args(["-c", &format!("{editor} \"$@\""), "sh"]).arg(file).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("the editor `{editor}` ended with {status}")),
        Err(error) => Err(format!("the editor `{editor}` cannot be started: {error}")),
    }
}

fn decide(
    desk: &Desk<'_>,
    name: &str,
    ruling: Ruling,
    accepted: Option<&str>,
    json: bool,
    out: &mut dyn Write,
) -> Reported {
    let (person, runs, mut changes) = (Person::find()?, desk.runs.all()?, Vec::new());
    let before = desk.book.dossier(&desk.book.contract(name)?, &runs);
    if ruling == Ruling::Approved && before.accept.is_some() && before.accept.as_deref() != accepted {
        if json { report::json_line(out, &before) } else { text::whole(out, &before) }?;
    }
    desk.book.decide(&person, name, ruling, accepted, |contract| {
        changes = desk.book.dossier(contract, &[]).changes;
        Ok(())
    })?;
    let dossier = desk.book.dossier(&desk.book.contract(name)?, &runs);
    if json {
        report::json_line(out, &dossier)?;
    } else {
        text::decided(out, &dossier, ruling, &changes)?;
    }
    if let (Ruling::Approved, Err(cause)) = (ruling, enclosure::can_enforce()) {
        report::note(&format!("it cannot run on this system: {cause}"));
    }
    Ok(ExitCode::SUCCESS)
}
