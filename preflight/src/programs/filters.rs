//! Programs that pass text on. A line with a hole stands for any number of such lines.

use std::collections::BTreeSet;

use super::Process;
use crate::eval::{Status, Write};
use crate::syntax::unescape;
use crate::text;

/// The lines that `change` keeps, as it leaves them.
pub fn each_line(input: &str, end: char, change: impl Fn(&str) -> Option<String>) -> String {
    input.split_terminator(end).filter_map(change).map(|line| format!("{line}{end}")).collect()
}

/// Some of the lines of `input`, we cannot tell which.
pub fn some_lines(input: &str, end: char) -> String {
    let lines: Vec<_> = input.split_terminator(end).collect();
    if lines.is_empty() { String::new() } else { format!("{}{end}", text::covering(&lines)) }
}

/// Prints what `filter` makes of `input`, or unknown text if it cannot tell.
fn pass_on(process: &mut Process<'_, '_>, input: &str, filter: impl FnOnce() -> Option<String>) -> Status {
    let output = (process.state.output.is_captured() && !input.contains(text::SECRET)).then(filter).flatten();
    let output = output.filter(|output| !hides_way_out(process, input, output));
    process.print(&output.unwrap_or_else(|| text::derived_from(input)));
    Status::Either
}

/// Whether `output` stands for paths somewhere below a folder, although a link or `..` leads one of `input`'s out of it.
fn hides_way_out(process: &mut Process<'_, '_>, input: &str, output: &str) -> bool {
    let Some((start, _)) = output.split_once([text::BELOW, text::ANY]).filter(|_| input != output) else {
        return false;
    };
    let mut locate = |folder: &str| process.run.locate(process.state, &format!("{folder}/"), true);
    let Some(top) = locate(start.rsplit_once('/').map_or(".", |(folder, _)| folder)) else { return false };
    let folders: BTreeSet<_> = input.split(['\n', '\0']).filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    folders.into_iter().filter_map(locate).any(|folder| !folder.starts_with(&top))
}

pub fn cat(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let input = process.read_all(&parsed.operands);
    process.print(&if parsed.has_only(&["-u"]) { input } else { text::derived_from(&input) });
    if parsed.operands.is_empty() { Status::Success } else { Status::Either }
}

/// The order of lines often depends on the locale or on times, so which ones are taken is left open.
pub fn head(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let input = process.read_all(&parsed.operands);
    pass_on(process, &input, || {
        (!parsed.has("--bytes") && parsed.operands.len() <= 1)
            .then(|| some_lines(&input, if parsed.has("-z") { '\0' } else { '\n' }))
    })
}

pub fn sort(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let input = process.read_all(&parsed.operands);
    let Some(file) = parsed.value("--output") else { return pass_on(process, &input, || Some(input.clone())) };
    let is_in_place = process.locate(file, true).is_some_and(|path| process.run.has_read(&path));
    process.run.write(process.state, file, if is_in_place { Write::Edit } else { Write::Overwrite }, &input);
    Status::Either
}

pub fn uniq(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let input = process.read_all(parsed.operands.get(..1).unwrap_or_default());
    if let Some(file) = parsed.operands.get(1) {
        process.run.write(process.state, file, Write::Overwrite, &text::derived_from(&input));
        return Status::Either;
    }
    pass_on(process, &input, || parsed.has_only(&[]).then(|| input.clone()))
}

pub fn tr(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let input = process.input();
    let set = |index: usize| parsed.operands.get(index).and_then(|set| characters(&set.text));
    pass_on(process, &input, || {
        let from = set(0).filter(|_| parsed.has_only(&["--delete"]))?;
        if parsed.has("--delete") {
            return Some(input.replace(&from[..], ""));
        }
        let to = set(1)?;
        input
            .chars()
            .map(|c| from.iter().rposition(|&it| it == c).map_or(Some(c), |at| to.get(at).or(to.last()).copied()))
            .collect()
    })
}

fn characters(set: &str) -> Option<Vec<char>> {
    let set = unescape(&set.replace("[:upper:]", "A-Z").replace("[:lower:]", "a-z").replace("[:space:]", " \t\n\r"));
    let (mut rest, mut all) = (&set.chars().collect::<Vec<_>>()[..], Vec::new());
    while let [first, after @ ..] = rest {
        rest = if let ['-', last, after @ ..] = after {
            all.extend(*first..=*last);
            after
        } else {
            all.push(*first);
            after
        };
    }
    (text::is_known(&set) && !set.contains("[:") && set.is_ascii()).then_some(all)
}

pub fn cut(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let input = process.read_all(&parsed.operands);
    pass_on(process, &input, || {
        let list = parsed
            .text("--fields")
            .or(parsed.text("--characters"))
            .filter(|_| text::is_definite(&input) && parsed.has_only(&["-d", "-f", "-c"]))?;
        let (first, last) = list.split_once('-').unwrap_or((list, list));
        let bound = |text: &str, open: usize| if text.is_empty() { Some(open) } else { text.parse().ok() };
        let (skip, last) = (bound(first, 1)?.checked_sub(1)?, bound(last, usize::MAX)?);
        let delimiter = parsed.text("--delimiter").unwrap_or("\t");
        Some(each_line(&input, '\n', |line| match parsed.has("--fields") {
            true if !line.contains(delimiter) => Some(line.to_owned()),
            true => Some(line.split(delimiter).take(last).skip(skip).collect::<Vec<_>>().join(delimiter)),
            false => Some(line.chars().take(last).skip(skip).collect()),
        }))
    })
}
