//! `groundstop mission`: write, show and approve what a piece of work may do.

mod review;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use groundstop_evidence::Places;
use groundstop_missions::mission::{self, Approval, Edit};
use groundstop_policies::{MISSION_FILE, Mission, MissionRule, RuleKind};
use groundstop_preflight::{Workspace, printable};
use groundstop_shim::approve::Person;
use path_clean::PathClean;
use serde::Serialize;

use super::report::{self, Reported};

#[derive(clap::Args)]
#[command(after_help = "Without options it shows the mission, and every rule drawn from AGENTS.md and CODEOWNERS.

Examples:
  groundstop mission
  groundstop mission --goal 'Round invoices up' --writable billing --frozen billing/auth
  groundstop mission --forbid 'git push' --test 'cargo test' --risk 'Totals may change'
  groundstop mission --remove billing/auth
  groundstop mission approve")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Say what the work is for
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// Add a path or pattern to those that may change. With any, nothing else in the workspace may
    #[arg(long, value_name = "PATH")]
    writable: Vec<String>,
    /// Add a path or pattern that must not change
    #[arg(long, value_name = "PATH")]
    frozen: Vec<String>,
    /// Add a command that must not run: a program, then words and options
    #[arg(long, value_name = "COMMAND")]
    forbid: Vec<String>,
    /// Add a risk to tell the agent of
    #[arg(long, value_name = "TEXT")]
    risk: Vec<String>,
    /// Add a command that must pass on the finished work
    #[arg(long, value_name = "COMMAND")]
    test: Vec<String>,
    /// Take an entry out, as the mission spells it
    #[arg(long, value_name = "ENTRY")]
    remove: Vec<String>,
    /// Also trust approvals signed with this public key
    #[arg(long, value_name = "HEX", global = true, value_parser = public_key)]
    key: Vec<String>,
    /// Print the mission and the rules as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the mission and every rule, with its source
    #[command(after_help = "Examples:\n  groundstop mission show --json")]
    Show,
    /// Approve the mission as it is now. Any change voids that
    #[command(after_help = "Examples:\n  groundstop mission approve")]
    Approve,
    /// Exit 0 only if the mission is approved, by this machine's key or one given
    #[command(
        after_help = "Examples:\n  groundstop mission check --key 3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"
    )]
    Check,
    /// Show a report of `verify`, or record your decision on it
    Review(review::Args),
    /// Delete the mission and take it out of force
    #[command(after_help = "Examples:\n  groundstop mission end")]
    End,
}

fn public_key(text: &str) -> Result<String, &'static str> {
    let is_key = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_key.then(|| text.to_owned()).ok_or("a public key is 64 hexadecimal digits")
}

#[derive(Serialize)]
struct Report {
    file: PathBuf,
    mission: Option<Mission>,
    approval: Approval,
    last_approved: Option<Mission>,
    rules: Vec<MissionRule>,
}

pub fn run(args: &Args) -> ExitCode {
    report::on_output(|out| match &args.action {
        Some(Action::Review(review)) => review::run(review, out),
        _ => act(args, out),
    })
}

fn act(args: &Args, out: &mut dyn Write) -> Reported {
    let (places, here) = (Places::find()?, report::here()?);
    let root = Workspace::begun_in(&here).root;
    let from_top = |paths: &[String]| paths.iter().map(|path| from_top(path, &here, &root)).collect();
    let edit = Edit {
        goal: args.goal.clone(),
        writable: from_top(&args.writable),
        frozen: from_top(&args.frozen),
        forbidden_commands: args.forbid.clone(),
        risks: args.risk.clone(),
        required_tests: args.test.clone(),
        remove: args.remove.clone(),
    };
    if edit != Edit::default() {
        mission::edit(&places, &root, &edit)?;
        let is_missing = |path: &&String| !path.contains(['*', '?']) && root.join(path).symlink_metadata().is_err();
        for path in edit.writable.iter().chain(&edit.frozen).filter(is_missing) {
            report::note(&format!("there is no {path} in the workspace yet"));
        }
    }
    match args.action {
        Some(Action::Approve) => mission::approve(&Person::find()?, &places, &root)?,
        Some(Action::End) => {
            if let Some(text) = mission::end(&Person::find()?, &places, &root)?.filter(|_| !args.json) {
                writeln!(out, "Deleted {MISSION_FILE}, which said:")?;
                text.lines().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
                writeln!(out)?;
            }
        }
        _ => {}
    }
    let is_check = matches!(args.action, Some(Action::Check));
    let mission::Found { mission, approval, last_approved, mut rules } = mission::find(&places, &root, &args.key)?;
    if !is_check {
        rules.extend(mission::written_rules(&places, &root)?);
    }
    let report = Report { file: root.join(MISSION_FILE), mission, approval, last_approved, rules };
    report::unless_closed(if args.json { report::json_line(out, &report) } else { print(&report, out) })?;
    Ok(ExitCode::from(u8::from(is_check && approval != Approval::Approved)))
}

/// One that leaves the workspace stays as it is, for the mission's own check to refuse.
pub(super) fn from_top(path: &str, here: &Path, root: &Path) -> String {
    let is_plain = !path.trim().is_empty() && !path.starts_with(['~', '$', '!']);
    match here.join(path).clean().strip_prefix(root).ok().and_then(Path::to_str).filter(|_| is_plain) {
        Some("") => ".".to_owned(),
        found => found.unwrap_or(path).to_owned(),
    }
}

fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut field = |name: &str, text: &str| writeln!(out, "{name:<9} {}", printable(text));
    match &report.mission {
        None => field("Mission", "none; make one with `groundstop mission --goal TEXT`")?,
        Some(mission) => {
            field("Mission", &report.file.to_string_lossy())?;
            Some(&mission.goal).filter(|goal| !goal.is_empty()).map_or(Ok(()), |goal| field("Goal", goal))?;
            mission.risks.iter().try_for_each(|risk| field("Risk", risk))?;
            mission.required_tests.iter().try_for_each(|test| field("Test", test))?;
            mission.delegation.iter().try_for_each(|rules| field("Workers", &rules.to_string()))?;
            match mission
                .approval
                .as_ref()
                .filter(|_| matches!(report.approval, Approval::Approved | Approval::UnknownKey))
            {
                Some(given) => {
                    let (by, at, record) = (&given.by, &given.at, &given.record);
                    field("Approval", &format!("{}, by {by} at {at} (record {record})", report.approval))?;
                    field("Key", &given.key)?;
                }
                None => field("Approval", &format!("{}; to approve it: groundstop mission approve", report.approval))?,
            }
        }
    }
    if report.last_approved.is_some() {
        field(
            "Also",
            "the version last approved holds until `groundstop mission approve` or `groundstop mission end`",
        )?;
    }
    let group = |rule: &MissionRule| match rule.kind {
        RuleKind::OwnerReview { .. } => 1,
        RuleKind::Unchecked(_) => 2,
        _ => 0,
    };
    for (index, title) in
        ["Enforced", "Flagged for the owner's review", "Cannot be checked, so listed for review"].iter().enumerate()
    {
        let mut rules = report.rules.iter().filter(|rule| group(rule) == index).peekable();
        rules.peek().map_or(Ok(()), |_| writeln!(out, "\n{title}"))?;
        for rule in rules {
            writeln!(out, "  {}", printable(&format!("{}  {}", rule.source, rule.text)))?;
            if rule.kind.is_enforced() || rule.kind.flags_nothing() {
                writeln!(out, "    {}", printable(&rule.kind.to_string()))?;
            }
        }
    }
    Ok(())
}
