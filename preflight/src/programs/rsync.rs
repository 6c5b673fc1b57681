//! `rsync` and `scp`.

use std::path::Path;

use super::Process;
use super::copy::{Copying, Existing, copy};
use crate::arg::Arg;
use crate::disk::Kind;
use crate::eval::{Status, Write};
use crate::file_name;
use crate::pattern;
use crate::text;

const DELETE_OPTIONS: [&str; 6] =
    ["--delete", "--delete-before", "--delete-during", "--delete-delay", "--delete-after", "--delete-excluded"];
/// Deeper folders than this are copied or deleted as a whole.
const MAX_DEPTH: usize = 100;

pub fn is_remote(arg: &Arg) -> bool {
    arg.text.split('/').next().is_some_and(|start| start.contains(':'))
}

/// Reports any secret among what is sent away.
fn send(process: &mut Process<'_, '_>, sources: &[Arg]) {
    for source in sources.iter().filter(|source| !is_remote(source)) {
        let secret = process.run.secret_at(process.state, source).unwrap_or_default();
        process.run.expose(process.state, &secret);
    }
}

/// Where `source` lands when it is copied to `destination`.
fn landing(process: &mut Process<'_, '_>, source: &Arg, destination: &Arg, several: bool) -> Arg {
    let is_folder = several
        || destination.text.ends_with('/')
        || process.locate(destination, true).is_some_and(|path| process.state.disk.is_dir(&path));
    let name = source.file_name().rsplit(':').next().unwrap_or_default().replace(['*', '?'], &text::NAME.to_string());
    if is_folder { destination.with(format!("{}/{name}", destination.text)) } else { destination.clone() }
}

pub fn scp(process: &mut Process<'_, '_>) -> Status {
    let Some((destination, sources)) = process.parsed.operands.split_last() else { return Status::Failure };
    if is_remote(destination) {
        send(process, sources);
        return Status::Either;
    }
    let copying = Copying {
        recursive: process.parsed.has("--recursive"),
        follow_source: true,
        follow_target: true,
        existing: Existing::Replaced,
    };
    for source in sources {
        let target = landing(process, source, destination, sources.len() > 1);
        copy(
            process,
            &if is_remote(source) { source.with(text::unknown()) } else { source.clone() },
            &target,
            &copying,
            false,
        );
    }
    process.state.disk.may_have_more = true;
    Status::Either
}

struct Mirror {
    /// Patterns in order, each of which includes (`true`) or excludes.
    filters: Vec<(bool, String)>,
    copying: Copying,
    deletes: bool,
    deletes_excluded: bool,
    removes_sources: bool,
}

pub fn rsync(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let Some((destination, sources)) = parsed.operands.split_last().filter(|(_, sources)| !sources.is_empty()) else {
        return process.print_unknown();
    };
    let removes_sources = parsed.has("--remove-source-files");
    if is_remote(destination) {
        send(process, sources);
        if parsed.has_any(&DELETE_OPTIONS) && !parsed.has("--backup") {
            super::remote::mirror(process, destination, sources);
        }
        for source in sources.iter().filter(|_| removes_sources) {
            process.run.delete(process.state, source, true);
        }
        return Status::Either;
    }
    if parsed.has_any(&DELETE_OPTIONS)
        && process.locate(destination, true).is_some_and(|path| process.state.disk.is_out_of_sight(&path))
    {
        process.run.delete(process.state, destination, true);
        return Status::Either;
    }
    let existing = match parsed.has("--backup") {
        _ if parsed.has("--ignore-existing") => Existing::Kept,
        true => Existing::BackedUp(parsed.text("--suffix").unwrap_or("~").to_owned()),
        false => Existing::Replaced,
    };
    let mirror = Mirror {
        filters: filters(process),
        deletes: parsed.has_any(&DELETE_OPTIONS) && !parsed.has("--backup"),
        deletes_excluded: parsed.has("--delete-excluded"),
        copying: Copying {
            recursive: parsed.has_any(&["--archive", "--recursive", "--dirs"]),
            follow_source: parsed.has("-L"),
            follow_target: false,
            existing,
        },
        removes_sources,
    };
    for source in sources {
        let is_contents = source.text.ends_with('/') || matches!(source.file_name(), "." | "..");
        let from = process.locate(source, mirror.copying.follow_source).filter(|_| !is_remote(source));
        let is_folder = from
            .as_ref()
            .and_then(|from| process.state.disk.kind(from))
            .map_or(is_contents || mirror.deletes, |kind| kind == Kind::Dir);
        let target = match is_contents {
            _ if parsed.has("--relative") => destination.with(format!(
                "{}/{}",
                destination.text,
                source.text.rsplit("/./").next().unwrap_or_default()
            )),
            true => destination.with(format!("{}/", destination.text)),
            false => landing(process, source, destination, is_folder || sources.len() > 1),
        };
        if let Some(folder) = process.locate(destination, true).filter(|_| target.text != destination.text) {
            process.run.make_folders(process.state, &folder, destination);
        }
        match (process.locate(&target, false), is_folder) {
            _ if destination.text.is_empty() || is_folder && !mirror.copying.recursive => {}
            (Some(to), true) => {
                let top = if is_contents { String::new() } else { format!("/{}", source.file_name()) };
                mirror.folder(process, from.as_deref(), &to, &top, &target.clone().swept(), 0);
            }
            (None, true) if mirror.deletes => drop(process.run.delete(process.state, &target, true)),
            (None, true) => drop(process.run.write(process.state, &target, Write::Edit, "")),
            (_, false) => mirror.item(
                process,
                &if is_remote(source) { source.with(text::unknown()) } else { source.clone() },
                &target,
            ),
        }
    }
    process.state.disk.may_have_more = true;
    Status::Either
}

fn filters(process: &mut Process<'_, '_>) -> Vec<(bool, String)> {
    let mut filters = Vec::new();
    for (spellings, value) in process.parsed.in_order() {
        let Some(value) = value else { continue };
        match spellings.rsplit(' ').next().unwrap_or_default() {
            name @ ("--include" | "--exclude") => filters.push((name == "--include", value.text.clone())),
            name @ ("--include-from" | "--exclude-from") => {
                let list = process.run.read(process.state, value);
                filters.extend(
                    list.lines()
                        .filter(|line| !line.starts_with(['#', ';']))
                        .map(|line| (name == "--include-from", line.to_owned())),
                );
            }
            "--filter" => {
                let rule =
                    value.text.split_once(' ').filter(|(kind, _)| matches!(*kind, "+" | "-" | "include" | "exclude"));
                filters.extend(rule.map(|(kind, pattern)| (matches!(kind, "+" | "include"), pattern.to_owned())));
            }
            _ => {}
        }
    }
    // A pattern that is not known cannot be relied on to spare anything.
    filters.retain(|(includes, pattern)| *includes || text::is_known(pattern));
    filters
}

impl Mirror {
    /// `relative` starts with a slash, at the top of the transfer.
    fn is_excluded(&self, relative: &str, is_folder: bool) -> bool {
        let matches = |pattern: &str| {
            let (pattern, only_folders) = pattern.strip_suffix('/').map_or((pattern, false), |pattern| (pattern, true));
            let names: Vec<_> = relative.split('/').collect();
            let wanted: Vec<_> = pattern.split('/').collect();
            let by_name = wanted.len() <= names.len()
                && wanted.iter().rev().zip(names.iter().rev()).all(|(wanted, name)| pattern::matches(wanted, name));
            (is_folder || !only_folders)
                && (by_name
                    || pattern.contains("**")
                        && pattern::matches(&format!("*{}", pattern.trim_end_matches("/***")), relative))
        };
        self.filters.iter().find(|(_, pattern)| matches(pattern)).is_some_and(|(includes, _)| !includes)
    }

    fn item(&self, process: &mut Process<'_, '_>, source: &Arg, target: &Arg) {
        let is_free = process.locate(target, false).is_some_and(|path| process.state.disk.kind(&path).is_none());
        if self.removes_sources && is_free && !source.text.starts_with(text::is_open) {
            super::rename(process.run, process.state, source, target);
            return;
        }
        copy(process, source, target, &self.copying, true);
        if self.removes_sources && !source.text.starts_with(text::is_open) {
            process.run.delete(process.state, source, false);
        }
    }

    /// Makes `to` like `from`. A source that cannot be seen may lack anything that `to` has.
    fn folder(
        &self,
        process: &mut Process<'_, '_>,
        from: Option<&Path>,
        to: &Path,
        relative: &str,
        target: &Arg,
        depth: usize,
    ) {
        let at = |path: &Path| target.with(file_name::as_text(path));
        let names = from.map(|from| process.state.disk.list(from)).unwrap_or_default();
        if !process.run.spend(names.len() + 1) || from == Some(to) {
            return;
        }
        if process.state.disk.kind(to).is_some_and(|kind| kind != Kind::Dir) {
            process.run.delete_path(process.state, to, target);
        }
        process.run.make_folders(process.state, to, target);
        let kept: std::collections::HashSet<_> = names.iter().map(|(name, _)| name).collect();
        for (name, kind) in process.state.disk.list(to).into_iter().filter(|_| self.deletes) {
            let (inner, path) = (format!("{relative}/{name}"), to.join(file_name::as_path(&name)));
            let is_excluded = self.is_excluded(&inner, kind == Kind::Dir);
            if is_excluded && !self.deletes_excluded || !is_excluded && kept.contains(&name) {
                continue;
            }
            // Excluded things inside a folder that goes are spared.
            if kind == Kind::Dir
                && !self.filters.is_empty()
                && !self.deletes_excluded
                && depth < MAX_DEPTH
                && !process.run.judge.is_expendable(&process.state.disk, &path)
            {
                self.folder(process, None, &path, &inner, target, depth + 1);
            } else {
                process.run.delete_path(
                    process.state,
                    &path,
                    &Arg { scope: crate::effect::Scope::WholeFolder, ..at(&path) },
                );
            }
        }
        for (name, kind) in &names {
            let (inner, path) = (format!("{relative}/{name}"), to.join(name));
            let Some(source) = from
                .map(|from| from.join(name))
                .filter(|source| !self.is_excluded(&inner, *kind == Kind::Dir) && !to.starts_with(source))
            else {
                continue;
            };
            if *kind == Kind::Dir && process.state.disk.kind(&path).is_some() && depth < MAX_DEPTH {
                self.folder(process, Some(&source), &path, &inner, target, depth + 1);
                continue;
            }
            if self.deletes && process.state.disk.is_dir(&path) {
                process.run.delete_path(process.state, &path, &at(&path));
            }
            self.item(process, &at(&source), &at(&path));
        }
    }
}
