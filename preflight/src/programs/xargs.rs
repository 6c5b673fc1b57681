//! `xargs` and `parallel`.

use super::Process;
use crate::arg::Arg;
use crate::eval::{Input, Status};
use crate::syntax::unescape;
use crate::text;

fn items(process: &mut Process<'_, '_>, by_line: bool) -> Vec<String> {
    let parsed = process.parsed;
    let input = process.read_all(parsed.value("--arg-file").cloned().as_slice());
    let delimiter = if parsed.has("--null") {
        Some('\0')
    } else {
        parsed.text("--delimiter").and_then(|text| unescape(text).chars().next())
    };
    match delimiter {
        Some(delimiter) => input.split_terminator(delimiter).map(str::to_owned).collect(),
        None => words(&input, by_line),
    }
}

/// Splits as xargs does: at blanks, or only at newlines, outside quotes and backslash escapes.
fn words(input: &str, by_line: bool) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = input.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => word.get_or_insert_default().push(c),
            '\'' | '"' => (quote, word) = (Some(c), word.or(Some(String::new()))),
            '\\' => word.get_or_insert_default().extend(chars.next()),
            '\n' => words.extend(word.take()),
            ' ' | '\t' if !by_line || word.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// Runs each command with nothing on standard input.
pub fn run_all(process: &mut Process<'_, '_>, commands: impl IntoIterator<Item = Vec<Arg>>) -> Status {
    let input = std::mem::replace(&mut process.state.input, Input::of([""]));
    let outer = std::mem::replace(&mut process.run.sweeping, true);
    for command in commands {
        if !process.run.spend(8 + command.iter().map(|arg| 1 + arg.text.len() / 64).sum::<usize>()) {
            break;
        }
        process.spawn(&command);
    }
    (process.state.input, process.run.sweeping) = (input, outer);
    Status::Either
}

/// `template` with `item` in place of each `marker`.
pub fn filled(template: &[Arg], marker: &str, item: &str) -> Vec<Arg> {
    let item = &text::if_it_fits(item, template.iter().map(|arg| arg.text.matches(marker).count()).sum());
    template
        .iter()
        .map(
            |arg| {
                if arg.text.contains(marker) { arg.with(arg.text.replace(marker, item)).swept() } else { arg.clone() }
            },
        )
        .collect()
}

pub fn xargs(process: &mut Process<'_, '_>) -> Status {
    let (parsed, spelling) = (process.parsed, process.spelling);
    let echo = [Arg::new("echo", spelling)];
    let template = if parsed.operands.is_empty() { &echo[..] } else { &parsed.operands };
    let marker = parsed.text("-I").or(parsed.has("--replace").then(|| parsed.text("--replace").unwrap_or("{}")));
    let items = items(process, marker.is_some());
    if let Some(marker) = marker {
        return run_all(process, items.iter().map(|item| filled(template, marker, item)));
    }
    let items: Vec<_> = items.into_iter().map(|item| Arg::new(item, spelling).swept()).collect();
    if items.is_empty() {
        return run_all(process, (!parsed.has("--no-run-if-empty")).then(|| template.to_vec()));
    }
    let size =
        parsed.text("--max-args").or(parsed.text("-L")).and_then(|count| count.parse().ok()).filter(|&count| count > 0);
    run_all(process, items.chunks(size.unwrap_or(items.len())).map(|batch| [template, batch].concat()))
}

/// GNU parallel gives its command to a shell, with each item quoted.
pub fn parallel(process: &mut Process<'_, '_>) -> Status {
    let (parsed, spelling) = (process.parsed, process.spelling);
    let mut lists = parsed.operands.split(|arg| arg.text == ":::");
    let template: Vec<_> = lists.next().unwrap_or_default().iter().map(|arg| arg.text.as_str()).collect();
    let listed: Vec<_> = lists.flatten().map(|arg| arg.text.clone()).collect();
    let items = if listed.is_empty() { items(process, true) } else { listed };
    let (template, marker) = (template.join(" "), parsed.text("-I").unwrap_or("{}"));
    let line = |item: &String| {
        let stem = item
            .rsplit_once('.')
            .filter(|(_, extension)| !extension.contains('/'))
            .map_or(item.as_str(), |(stem, _)| stem);
        let forms = [
            (marker, item.clone()),
            ("{.}", stem.to_owned()),
            ("{//}", super::dirname(item)),
            ("{/.}", super::basename(stem)),
            ("{/}", super::basename(item)),
        ];
        let line = forms.iter().fold(template.clone(), |line, (marker, value)| {
            line.replace(marker, &text::if_it_fits(&shell_words::quote(value), line.matches(marker).count()))
        });
        match (template.is_empty(), line == template) {
            (true, _) => item.clone(),
            (false, true) => format!("{line} {}", shell_words::quote(item)),
            (false, false) => line,
        }
    };
    run_all(process, items.iter().map(|item| ["sh", "-c", &line(item)].map(|word| Arg::new(word, spelling)).to_vec()))
}
