//! `chmod`, `chown` and `chgrp`.

use super::{Parsed, Process};
use crate::EffectKind;
use crate::arg::Arg;
use crate::disk::Kind;
use crate::effect::Effect;
use crate::eval::{Status, Targets};

pub fn chmod(process: &mut Process<'_, '_>) -> Status {
    // A mode such as `-x` looks like an option.
    let is_mode =
        |arg: &&Arg| arg.text.strip_prefix('-').is_some_and(|rest| rest.starts_with(['r', 'w', 'x', 'X', 's', 't']));
    let dashed = process.args.iter().find(is_mode);
    let others: Vec<_> = process.args.iter().filter(|arg| !is_mode(arg)).cloned().collect();
    let parsed = Parsed::new(&process.program.options, false, &others);
    let mut files = parsed.operands.as_slice();
    let mode = dashed.or_else(|| files.split_off_first().filter(|_| !parsed.has("--reference")));
    let files = if parsed.has("--reference") { &parsed.operands[..] } else { files };
    change(process, files, parsed.has("--recursive"), true, |kind| mode.is_some_and(|mode| is_harsh(&mode.text, kind)))
}

pub fn chown(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let files = parsed.operands.get(usize::from(!parsed.has("--reference"))..).unwrap_or_default();
    let follow =
        if parsed.has("--recursive") { parsed.has_any(&["-H", "-L"]) } else { !parsed.has("--no-dereference") };
    change(process, files, parsed.has("--recursive"), follow, |_| false)
}

/// Whether `mode` locks the owner out of a thing of this kind, or lets everyone write to it.
fn is_harsh(mode: &str, kind: Option<Kind>) -> bool {
    let is_folder = kind == Some(Kind::Dir);
    if let Ok(bits) = u32::from_str_radix(mode, 8) {
        return bits & 0o400 == 0 || is_folder && bits & 0o100 == 0 || bits & 0o002 != 0;
    }
    mode.split(',').any(|clause| {
        let (who, change) = clause.split_at(clause.find(['+', '-', '=']).unwrap_or(0));
        let hits_owner = who.is_empty() || who.contains(['u', 'a']);
        let locks_out = change.starts_with('-') && (change.contains('r') || is_folder && change.contains('x'))
            || change.starts_with('=') && !change.contains('r');
        hits_owner && locks_out || who.contains(['o', 'a']) && !change.starts_with('-') && change.contains('w')
    })
}

fn change(
    process: &mut Process<'_, '_>,
    files: &[Arg],
    recursive: bool,
    follow: bool,
    is_harsh: impl Fn(Option<Kind>) -> bool,
) -> Status {
    for file in files {
        let paths = match process.run.targets(process.state, file, follow, EffectKind::ChangePermissions) {
            Targets::One(path) => vec![path],
            Targets::Among { paths, .. } => paths,
            Targets::None => continue,
        };
        for path in &paths {
            let disk = &process.state.disk;
            process.run.emit(
                disk,
                Effect::Permissions { path, recursive, harsh: is_harsh(disk.kind(path)) },
                &file.spelling,
            );
        }
    }
    Status::Either
}
