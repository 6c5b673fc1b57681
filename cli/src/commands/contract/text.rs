//! Contracts as the terminal shows them.

use std::io::{self, Write};

use groundstop_missions::learn::book::{Change, Dossier, Part, Ruling, Status};
use groundstop_missions::learn::run::Ending;
use groundstop_missions::learn::runs::Kept;
use groundstop_preflight::printable;
use jiff::tz::TimeZone;

use crate::commands::report::{self, counted};

const SHOWN_RUNS: usize = 10;
const SHOWN_EXAMPLES: usize = 5;
const SHOWN_IDS: usize = 4;

fn painted(status: Status, text: &str) -> String {
    match status {
        Status::Approved => report::reassuring(text),
        Status::Proposed => report::cautioning(text),
        Status::Damaged => report::alarming(text),
        Status::Retired | Status::Rejected => text.to_owned(),
    }
}

pub fn table(out: &mut dyn Write, all: &[Dossier]) -> io::Result<()> {
    let width = all.iter().map(|it| it.name.chars().count()).fold("NAME".len(), usize::max);
    writeln!(out, "{:width$}  STATUS    REVISION  RUNS  REFUSED", "NAME")?;
    for it in all {
        let status = painted(it.status, &format!("{:8}", it.status.to_string()));
        let revision = it.revision.map_or("-".to_owned(), |number| number.to_string());
        let (runs, refused) = (it.runs.len(), it.refusals.len());
        let row = format!(
            "{:width$}  {status}  {revision:>8}  {runs:>4}  {refused:>7}  {}",
            it.name,
            it.news().unwrap_or_default()
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    Ok(())
}

pub fn whole(out: &mut dyn Write, it: &Dossier) -> io::Result<()> {
    let revision = it.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
    let news = it.news().map(|news| format!("; {news}")).unwrap_or_default();
    writeln!(out, "{}: {}{revision}{news}", it.name, painted(it.status, &it.status.to_string()))?;
    if let Some(fault) = &it.fault {
        writeln!(out, "  {}\n  Until you approve or retire it, no prompt is routed here.", printable(fault))?;
    }
    if let Some(proposal) = &it.proposal {
        let said = proposal.mistake.iter().chain(&proposal.reason).flat_map(|text| text.lines());
        said.into_iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
    }
    it.doubt().iter().try_for_each(|doubt| writeln!(out, "  {}", report::alarming(doubt)))?;
    changes(out, "Approving would change", &it.changes)?;
    if let Some(terms) = it.shown_terms() {
        let title = |name: &str| format!("{name}{}", if it.shows_proposal() { ", as proposed" } else { "" });
        scope(out, &title("Scope"), it)?;
        let unused = it
            .unused_secrets
            .iter()
            .map(|secret| format!("{secret}{}", if terms.scope.secrets.contains(secret) { "" } else { " (withheld)" }));
        section(out, "Secrets given but not seen used", unused)?;
        section(out, &title("Brief"), terms.brief.lines().map(|line| format!("| {line}")))?;
        if it.accept.is_some() {
            section(out, "Matches prompts like", terms.examples.iter().cloned())?;
        } else {
            let examples = terms.examples.iter().take(SHOWN_EXAMPLES).map(|example| report::excerpt(example));
            section(out, "Matches prompts like", examples.chain(more(terms.examples.len(), SHOWN_EXAMPLES)))?;
        }
    }
    section(
        out,
        "Refused",
        it.refusals.iter().map(|it| format!("{:7} {}  in {}", it.part.to_string(), it.item, ids(&it.runs))),
    )?;
    if !it.runs.is_empty() {
        writeln!(out, "\nRuns")?;
    }
    it.runs.iter().take(SHOWN_RUNS).try_for_each(|kept| run(out, "  ", kept))?;
    more(it.runs.len(), SHOWN_RUNS).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
    let history = it.history.iter().map(|step| match &step.decision {
        Some(given) => {
            let at = report::local_time(given.at, &TimeZone::system());
            format!("{}  {} by {} at {at} (record {})", step.revision, given.status, given.by, given.record)
        }
        None => format!("{}  {}", step.revision, step.fault.as_deref().unwrap_or_default()),
    });
    section(out, "Revisions", history)?;
    if let Some(code) = &it.accept {
        writeln!(out, "\nTo accept these terms: groundstop contract approve {} --accept {code}", it.name)?;
    }
    let verbs = match (&it.proposal, it.status) {
        (Some(proposal), _) if proposal.mistake.is_some() => "edit|reject",
        (Some(_), _) if it.accept.is_some() => "edit|reject",
        (Some(_), _) => "approve|edit|reject",
        (None, Status::Damaged) => "edit|retire",
        _ => return Ok(()),
    };
    writeln!(out, "\nNext: groundstop contract {verbs} {}", it.name)
}

pub fn decided(out: &mut dyn Write, it: &Dossier, ruling: Ruling, made: &[Change]) -> io::Result<()> {
    let name = &it.name;
    match (ruling, it.revision) {
        (Ruling::Approved, Some(number)) => {
            writeln!(out, "Approved {name}. Revision {number} is in force.")?;
            changes(out, "Changed", made)?;
            scope(out, "Scope", it)?;
            if it.terms.as_ref().is_some_and(|terms| terms.examples.is_empty()) {
                writeln!(out, "\nIt has no examples, so it binds only `groundstop run --contract {name}`.")?;
            }
            Ok(())
        }
        (_, Some(number)) => writeln!(out, "Rejected the change to {name}. Revision {number} stays in force."),
        (Ruling::Retired, _) if it.status == Status::Retired => {
            writeln!(out, "Retired {name}. Its prompts now run observed, and its threads cannot be continued.")
        }
        _ => writeln!(out, "Rejected the proposal for {name}."),
    }
}

fn scope(out: &mut dyn Write, title: &str, it: &Dossier) -> io::Result<()> {
    let width = it.needs.iter().map(|need| need.item.chars().count()).fold(8, usize::max).min(40);
    let row = |part: Part, item: &str, note: &str| format!("{:7} {item:width$}  {note}", part.to_string());
    let mut rows = Vec::new();
    for part in Part::LISTS {
        let before = rows.len();
        rows.extend(it.needs_of(part).map(|need| match &need.runs[..] {
            [] => row(part, &need.item, "no run was seen to need it"),
            runs => row(part, &need.item, &format!("needed by {}", ids(runs))),
        }));
        if rows.len() == before {
            rows.push(row(part, "(none)", ""));
        }
    }
    let most = if it.most_tokens == 0 { String::new() } else { format!("a run has used at most {}", it.most_tokens) };
    rows.extend(it.shown_terms().map(|terms| row(Part::Tokens, &terms.scope.tokens.to_string(), &most)));
    section(out, title, rows.into_iter())
}

fn changes(out: &mut dyn Write, title: &str, changes: &[Change]) -> io::Result<()> {
    if !changes.is_empty() {
        writeln!(out, "\n{title}")?;
    }
    changes.iter().try_for_each(|Change { part, added, text, widens }| {
        // The mark comes first, where no entry can imitate it or push it out of sight.
        let mark = if *widens { report::alarming("WIDENS") } else { " ".repeat(6) };
        writeln!(out, "  {mark} {} {:7} {}", if *added { '+' } else { '-' }, part.to_string(), printable(text))
    })
}

pub fn run(out: &mut dyn Write, indent: &str, Kept { time, run, .. }: &Kept) -> io::Result<()> {
    let under = run.contract.as_ref().map_or("observed".to_owned(), |(name, number)| format!("{name} {number}"));
    let notes = [
        Some(under),
        run.follows.map(|_| "follow-up".to_owned()),
        (run.ending != Ending::Completed).then(|| report::excerpt(&run.ending.to_string())),
    ];
    let (time, notes) = (report::local_time(*time, &TimeZone::system()), Vec::from_iter(notes.into_iter().flatten()));
    let line = format!("{}  {time}  [{}] {}", run.id, notes.join(", "), report::excerpt(&run.prompt));
    writeln!(out, "{indent}{}", printable(&line))
}

/// Nothing if there are no lines.
fn section(out: &mut dyn Write, title: &str, lines: impl Iterator<Item = String>) -> io::Result<()> {
    let mut lines = lines.peekable();
    lines.peek().map_or(Ok(()), |_| writeln!(out, "\n{title}"))?;
    lines.try_for_each(|line| writeln!(out, "  {}", printable(line.trim_end())))
}

fn more(all: usize, shown: usize) -> Option<String> {
    (all > shown).then(|| format!("and {} more", all - shown))
}

fn ids(runs: &[impl ToString]) -> String {
    let shown = runs.iter().take(SHOWN_IDS).map(|id| id.to_string().chars().take(6).collect());
    let listed: Vec<String> = shown.chain((runs.len() > SHOWN_IDS).then(|| "…".to_owned())).collect();
    format!("{}: {}", counted(runs.len() as u64, "run", "runs"), listed.join(" "))
}
