//! Commands that a project keeps in a JSON file other than a package's `scripts`.

use std::collections::HashSet;

use serde_json::Value;

use super::{in_turn, plain_shell, read_file, source_at};
use crate::Dialect;
use crate::arg::Arg;
use crate::eval::Status;
use crate::programs::Process;

/// The lines at `keys` in `file`, which has one or a list of them.
fn lines_at(process: &mut Process<'_, '_>, file: &str, keys: [&str; 2]) -> Option<Vec<String>> {
    let path = process.run.locate(process.state, file, true)?;
    let manifest: Value = serde_json::from_str(&read_file(process.state, &path)?).ok()?;
    let entry = &manifest[keys[0]][keys[1]];
    let entry = entry.get("command").unwrap_or(entry);
    let lines = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
    Some(lines.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

fn run_lines(process: &mut Process<'_, '_>, file: &str, lines: Vec<String>, args: &[Arg]) -> Status {
    let (spelling, args) = (process.spelling, shell_words::join(args));
    process.opaque();
    in_turn(process.run, process.state, lines, |run, state, line| {
        let source = source_at(spelling, file, 1, &format!("{line} {args}"));
        run.run_task(state, &plain_shell(Dialect::Sh), "", &source)
    })
    .join(Status::Either)
}

pub fn composer(process: &mut Process<'_, '_>) -> Status {
    let mut words = process.parsed.operands.iter().skip_while(|it| matches!(it.text.as_str(), "run" | "run-script"));
    let Some(name) = words.next() else { return process.opaque() };
    let (mut pending, mut lines, mut seen) = (vec![format!("@{}", name.text)], Vec::new(), HashSet::new());
    while let Some(line) = pending.pop() {
        match line.strip_prefix('@') {
            Some(command) if command.starts_with("php ") => lines.push(command.to_owned()),
            Some(name) if seen.insert(name.to_owned()) && process.run.spend(1000) => {
                pending.extend(lines_at(process, "composer.json", ["scripts", name]).into_iter().flatten().rev());
            }
            Some(_) => {}
            None => lines.push(line),
        }
    }
    run_lines(process, "composer.json", lines, &words.cloned().collect::<Vec<_>>())
}

pub fn deno_task(process: &mut Process<'_, '_>, name: &Arg, args: &[Arg]) -> Status {
    let lines = lines_at(process, "deno.json", ["tasks", &name.text]).unwrap_or_default();
    run_lines(process, "deno.json", lines, args)
}

pub fn prisma(process: &mut Process<'_, '_>) -> Status {
    let seeds = matches!(process.parsed.operands.as_slice(), [db, seed, ..] if db.text == "db" && seed.text == "seed");
    let lines = seeds.then(|| lines_at(process, "package.json", ["prisma", "seed"])).flatten();
    run_lines(process, "package.json", lines.unwrap_or_default(), &[])
}
