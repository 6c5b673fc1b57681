//! `ls`, where its output names files for another command.

use super::Process;
use crate::arg::Arg;
use crate::eval::Status;
use crate::text;

pub fn ls(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let is_plain = parsed.has_only(&["-a", "-A", "-d", "-r", "-t", "-1", "-S", "-v", "-U", "--color", "--sort"]);
    if !is_plain || !process.state.output.is_captured() || !process.run.wants_detail() {
        return process.print_unknown();
    }
    let here = [Arg::new(".", process.spelling)];
    let operands = if parsed.operands.is_empty() { &here[..] } else { &parsed.operands };
    let mut lines = Vec::new();
    for operand in operands {
        let (path, named) = (process.locate(operand, true), process.locate(operand, false));
        let disk = &process.state.disk;
        match path {
            None => lines.push(if parsed.has("-d") { operand.text.clone() } else { text::unknown() }),
            Some(folder) if disk.is_dir(&folder) && !parsed.has("-d") => {
                lines.extend((operands.len() > 1).then(|| format!("{}:", operand.text)));
                lines.extend([".", ".."].map(str::to_owned).into_iter().filter(|_| parsed.has("-a")));
                let names = disk.list(&folder).into_iter().map(|(name, _)| name);
                lines.extend(names.filter(|name| !name.starts_with('.') || parsed.has_any(&["-a", "-A"])));
            }
            Some(_) => lines.extend(named.and_then(|path| disk.kind(&path)).map(|_| operand.text.clone())),
        }
    }
    lines.sort();
    // What an unseen program made is new, and so no loss. But the list may not be empty.
    lines.extend((lines.is_empty() && process.state.disk.may_have_more).then(|| process.run.fresh_name()));
    process.print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    Status::Either
}
