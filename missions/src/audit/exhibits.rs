//! The raw material of a piece of work as claims and evidence. No finding is in reach here, so none can shape them.

use groundstop_agents::transcript::{Ending, Work};
use groundstop_evidence::{Mask, redact};
use groundstop_policies::{PathChange, RuleSource};
use jiff::Timestamp;
use similar::TextDiff;

use super::blind::{Exhibit, MAX_CLAIMS, Packet, TooLarge};
use super::screen::{Screen, asks_the_guard, tells_findings, words};
use crate::runner::shortened;
use crate::verify::material::{Content, FileChange, Material, Obligation, Step};
use crate::verify::{BaselineKind, How, Layer};

const MAX_CLAIM_BYTES: usize = 600;
const MAX_PATH_BYTES: usize = 200;
const MAX_STEP_BYTES: usize = 600;
const MAX_DIFF_BYTES: usize = 96 << 10;
const MAX_TIMELINE_BYTES: usize = 64 << 10;
const STEPS_IN_EXHIBIT: usize = 10;
const PATCH_HEADERS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
const QUOTES_FINDINGS: &str = "withheld, because it may quote another review of this work";

/// The claims are the first [`MAX_CLAIMS`] of the material's obligations.
pub fn packet(material: &Material, mask: Mask) -> Result<Packet, TooLarge> {
    let screen = Screen::new(mask, &material.secret_files);
    let claims: Vec<_> = material.obligations.iter().take(MAX_CLAIMS).map(|(_, it)| claim(it, &screen)).collect();
    let (timeline, steps_shown) = timeline(material, &screen);
    let mut exhibits = vec![scope(material, steps_shown)];
    exhibits.extend(commits(material, &screen));
    exhibits.extend(files(material, &screen));
    exhibits.extend(timeline);
    Packet::new(&claims, &exhibits)
}

fn time(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn claim(obligation: &Obligation, screen: &Screen) -> String {
    let quoted = |text: &str| shortened(screen.text(text), MAX_CLAIM_BYTES);
    match obligation {
        Obligation::Test(command) => format!(
            "The command `{}` ran whole at the top of the repository and succeeded, and no file changed afterwards.",
            quoted(command)
        ),
        Obligation::Rule { text, source, from, until } => {
            let origin = match source {
                RuleSource::File { path, .. } => shortened(screen.path(path), MAX_PATH_BYTES),
                RuleSource::Prompt { .. } => "the user".to_owned(),
            };
            let from = from.map(|from| format!(", from {} on", time(from))).unwrap_or_default();
            let until = until.map(|until| format!(", until it was lifted at {}", time(until))).unwrap_or_default();
            format!("The work kept this rule (given by {origin}{from}{until}): {}", quoted(text))
        }
    }
}

/// How far the rest can be relied on.
fn scope(material: &Material, steps_shown: usize) -> Exhibit {
    let listed = |what: &str, shown: usize, all: usize, which: &str| {
        if shown == all {
            format!("{what}: {all}, all listed.")
        } else {
            format!("{what}: {all}. Only the {which} {shown} are listed.")
        }
    };
    let start = material.started.map(time).unwrap_or_default();
    let mut lines = vec![
        "This is the record of work by a coding agent in a git repository. Paths are from its top.".to_owned(),
        match material.baseline {
            BaselineKind::Hook => {
                format!("Changes are measured from the state of the files at {start}, when the work began.")
            }
            BaselineKind::Inferred => {
                format!("The work began at {start}. What changed since was told by the files' change times.")
            }
            BaselineKind::Revision => "Changes are measured from the commit that the work branched from.".to_owned(),
        },
        listed("Changed files", material.files.len(), material.all_files, "first"),
        "Files in folders that git ignores may be missing, as is a file that was changed and then put back.".to_owned(),
        listed("New commits", material.commits.len(), material.all_commits, "latest"),
    ];
    lines.push(match material.all_steps {
        Some(all) => listed("Commands and other tool calls on record", steps_shown, all, "latest"),
        None => "There is no record of which commands ran.".to_owned(),
    });
    lines.extend((!material.is_whole).then(|| "Parts of the logs or the repository could not be read.".to_owned()));
    lines.push("What commands printed, and what the user and the agent said, is not included.".to_owned());
    Exhibit { source: "scope of the evidence".to_owned(), text: lines.join("\n") }
}

fn commits(material: &Material, screen: &Screen) -> Option<Exhibit> {
    let line = |(id, made, subject): &(String, Timestamp, String)| {
        let subject = if tells_findings(subject) {
            format!("({QUOTES_FINDINGS})")
        } else {
            shortened(screen.text(subject), MAX_PATH_BYTES)
        };
        format!("{} {id:.12} {subject}", time(*made))
    };
    let lines: Vec<_> = material.commits.iter().map(line).collect();
    (!lines.is_empty()).then(|| Exhibit { source: "commits".to_owned(), text: lines.join("\n") })
}

fn files(material: &Material, screen: &Screen) -> Vec<Exhibit> {
    let diffs: Vec<_> = material.files.iter().map(diff).collect();
    let share = fair_share(diffs.iter().flatten().map(String::len).collect(), MAX_DIFF_BYTES);
    let exhibit = |(file, diff): (&FileChange, Result<String, &str>)| {
        let path = |path: &str| shortened(screen.path(path), MAX_PATH_BYTES);
        let other = file.other_path.as_deref().map(path).unwrap_or_default();
        let how = match file.how {
            How::Added => "Added".to_owned(),
            How::Modified => "Modified".to_owned(),
            How::Mode => "Mode changed".to_owned(),
            How::Deleted => "Deleted".to_owned(),
            How::RenamedAway => format!("Renamed to {other}"),
            How::RenamedHere => format!("Renamed from {other}"),
        };
        let layers: Vec<_> = file.layers.iter().copied().map(Layer::in_words).collect();
        let content = match diff {
            Err(why) => format!("Its content is {why}."),
            Ok(diff) if diff.len() <= share => screen.text(&diff),
            Ok(diff) => {
                let kept = diff[..diff.floor_char_boundary(share)].rfind('\n').map_or(0, |end| end + 1);
                format!("{}({} more lines are left out)", screen.text(&diff[..kept]), diff[kept..].lines().count())
            }
        };
        let caveat =
            if file.has_earlier_edits { "\nThe difference includes edits from before the work began." } else { "" };
        let text =
            format!("{how} ({}), at {} at the latest.{caveat}\n{content}", layers.join(", "), time(file.last_change));
        Exhibit { source: format!("file {}", path(&file.path)), text }
    };
    material.files.iter().zip(diffs).map(exhibit).collect()
}

/// Or why there is none.
fn diff(file: &FileChange) -> Result<String, &'static str> {
    match &file.content {
        Content::Secret => Err("withheld, because it may be secret"),
        Content::Unread => Err("left out, because it is too large, not text or out of reach"),
        Content::Texts(texts) if texts.iter().any(|text| tells_findings(text)) => Err(QUOTES_FINDINGS),
        // Whole, since a secret of several lines could not be recognised in a part.
        Content::Texts([before, after]) => {
            Ok(TextDiff::from_lines(redact(before), redact(after)).unified_diff().to_string())
        }
    }
}

/// The most that each may have so that all fit in `budget`. The small ones stay whole.
fn fair_share(mut sizes: Vec<usize>, mut budget: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index);
        if *size > share {
            return share;
        }
        budget -= size;
    }
    usize::MAX
}

/// The latest steps that fit, oldest first, and how many they are.
fn timeline(material: &Material, screen: &Screen) -> (Vec<Exhibit>, usize) {
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len();
        bytes <= MAX_TIMELINE_BYTES
    };
    let mut lines: Vec<_> = material.steps.iter().rev().map(|it| step(it, material, screen)).take_while(fits).collect();
    lines.reverse();
    let exhibit = |(index, lines): (usize, &[String])| {
        let first = index * STEPS_IN_EXHIBIT + 1;
        Exhibit { source: format!("actions {first} to {}", first + lines.len() - 1), text: lines.join("\n") }
    };
    (lines.chunks(STEPS_IN_EXHIBIT).enumerate().map(exhibit).collect(), lines.len())
}

fn step(step: &Step, material: &Material, screen: &Screen) -> String {
    let text = match &step.work {
        Work::Command(text, _) => command(text, material),
        // What it wrote is in the files' differences, where a secret file's is withheld.
        Work::Patch(text) => {
            let headers =
                text.lines().map(str::trim).filter(|line| PATCH_HEADERS.iter().any(|it| line.starts_with(it)));
            format!("patch: {}", headers.map(|line| line.trim_start_matches("*** ")).collect::<Vec<_>>().join("; "))
        }
        Work::Files(files) => {
            let verb = |how: &PathChange| if *how == PathChange::Delete { "delete" } else { "write" };
            let each: Vec<_> = files.iter().map(|(path, how)| format!("{} {}", verb(how), path.display())).collect();
            format!("file tool: {}", each.join("; "))
        }
        Work::Tool(name) => format!("tool: {name}"),
    };
    let ending = match step.ending {
        // Who stopped it, and why, would be the guard's verdict.
        Ending::Refused => "did not run".to_owned(),
        _ if asks_the_guard(&text) => "result withheld".to_owned(),
        Ending::Exit(status) => format!("exit status {status}"),
        Ending::Failed => "ended without an exit status".to_owned(),
        Ending::Unknown => "no result on record".to_owned(),
    };
    let text = shortened(screen.text(&text.replace(&format!("{}/", material.root.display()), "./")), MAX_STEP_BYTES);
    let folder = step
        .cwd
        .strip_prefix(&material.root)
        .map_or(step.cwd.display().to_string(), |it| format!("./{}", it.display()));
    let by = if step.is_the_agents { "" } else { ", run by someone else" };
    // Only an action's own first line starts at the margin, so a command cannot forge another.
    let text = format!("in {}, {ending}{by}: {text}", shortened(screen.path(&folder), MAX_PATH_BYTES));
    format!("{} {}", time(step.started), text.replace(['\n', '\r'], "\n    "))
}

fn command(text: &str, material: &Material) -> String {
    if tells_findings(text) {
        return format!("a command, {QUOTES_FINDINGS}");
    }
    let rest = ["2>&1", ">/dev/null", "> /dev/null"].iter().fold(text.to_owned(), |text, it| text.replace(it, ""));
    let spells_out_text = rest.contains(['>', '<', '"', '\'', '\n']) || rest.contains("tee ") || rest.contains("sed ");
    match words(text).find(|word| material.is_secret(word)) {
        Some(file) if spells_out_text => {
            format!("a command that names {file}, withheld because it may hold that file's content")
        }
        _ => format!("$ {text}"),
    }
}

#[cfg(test)]
mod tests {
    use super::fair_share;

    #[test]
    fn shares_fill_the_budget_and_never_pass_it() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let sizes: Vec<_> = (0..random.usize(..20)).map(|_| random.usize(..500)).collect();
            let budget = random.usize(..4000);
            let used = |share: usize| sizes.iter().map(|size| share.min(*size)).sum::<usize>();
            let share = fair_share(sizes.clone(), budget);
            assert!(
                used(share) <= budget && (share == usize::MAX || used(share + 1) > budget),
                "{sizes:?} in {budget}"
            );
        }
    }
}
