//! `rm`, `rmdir` and `shred`.

use super::Process;
use crate::disk::GlobOptions;
use crate::effect::Scope;
use crate::eval::{Status, Write};
use crate::{EffectKind, pattern, text};

pub fn rm(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let is_misused = match parsed.operands.len() {
        0 => !parsed.has("--force"),
        count => count > 1 && process.name == "unlink" && parsed.operands.iter().all(|it| it.scope == Scope::Named),
    };
    if is_misused {
        return Status::Failure;
    }
    // Given several matches unlink refuses, but there may be only one by then.
    let may_refuse = process.name == "unlink" && parsed.operands.len() > 1;
    let mut status = Status::Success;
    for target in &parsed.operands {
        let path = process.locate(target, false);
        let disk = &process.state.disk;
        let is_empty_folder = || path.as_ref().is_some_and(|path| disk.is_dir(path) && disk.list(path).is_empty());
        let recursive = parsed.has("--recursive") || parsed.has("--dir") && is_empty_folder();
        // It may be refused for its name, by the folder's mode or by the answer to a prompt.
        let is_certain = !may_refuse
            && !matches!(target.file_name(), "." | "..")
            && !parsed.has_any(&["-i", "-I", "--interactive"])
            && path
                .as_ref()
                .and_then(|path| path.parent())
                .is_some_and(|folder| disk.kind(folder).is_none() || disk.is_writable(folder));
        let before = (!is_certain).then(|| disk.clone());
        let existed = process.run.delete(process.state, target, recursive);
        let is_gone = path.is_some_and(|path| process.state.disk.kind(&path).is_none());
        status = status.and(if !is_certain {
            Status::Either
        } else if parsed.has("--force") && is_gone {
            Status::Success
        } else {
            existed.into()
        });
        before.into_iter().for_each(|before| process.state.disk.join(&before));
    }
    if parsed.has("-v") || parsed.has("--verbose") {
        process.print_unknown();
    }
    status
}

/// rimraf and its like expand globs themselves, so package scripts quote them. `!glob` spares what it matches.
pub fn rimraf(process: &mut Process<'_, '_>) -> Status {
    let (spared, targets): (Vec<_>, Vec<_>) = process.parsed.operands.iter().partition(|it| it.text.starts_with('!'));
    for target in targets {
        let is_glob = target.text.contains(['*', '?']) && text::is_known(&target.text) && !process.parsed.has("-G");
        let Some(cwd) = process.locate(&target.with("."), true).filter(|_| is_glob) else {
            process.run.delete(process.state, target, true);
            continue;
        };
        let options = GlobOptions { star_star: true, ..GlobOptions::default() };
        let Ok(names) = process.state.disk.glob(&cwd, &target.text, options, &mut process.run.visited) else {
            process.run.uncertain("limit", EffectKind::Delete, "it searches too many files", &target.spelling);
            continue;
        };
        for name in names.iter().filter(|name| !spared.iter().any(|it| pattern::matches(&it.text[1..], name))) {
            process.run.delete(process.state, &target.with(name).swept(), true);
        }
    }
    process.print_unknown()
}

/// It removes only empty folders, so it can destroy nothing.
pub fn rmdir(process: &mut Process<'_, '_>) -> Status {
    for target in &process.parsed.operands {
        let Some(path) = process.locate(target, false) else { continue };
        let levels = if process.parsed.has("--parents") { target.text.trim_matches('/').split('/').count() } else { 1 };
        for folder in path.ancestors().take(levels) {
            if !process.state.disk.is_dir(folder) || !process.state.disk.list(folder).is_empty() {
                break;
            }
            let before = process.state.disk.clone();
            process.run.delete_path(process.state, folder, target);
            if before.may_have_more {
                process.state.disk.join(&before);
            }
        }
    }
    Status::Either
}

pub fn shred(process: &mut Process<'_, '_>) -> Status {
    for target in process.parsed.operands.iter().filter(|target| target.text != "-") {
        process.run.write(process.state, target, Write::Overwrite, &text::unknown());
        if process.parsed.has_any(&["-u", "--remove"]) {
            process.run.delete(process.state, target, false);
        }
    }
    Status::Either
}
