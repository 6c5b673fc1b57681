//! `mv`, `cp`, `install` and `ln`.

use std::path::{Path, PathBuf};

use super::{Parsed, Process};
use crate::arg::Arg;
use crate::disk::{Entry, Kind, Origin};
use crate::effect::{Effect, Scope};
use crate::eval::{Run, State, Status, Targets, Write};
use crate::file_name;
use crate::{EffectKind, text};

/// What becomes of something that is already at the destination.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Existing {
    Replaced,
    Kept,
    /// Renamed, with this suffix.
    BackedUp(String),
}

impl Existing {
    fn of(parsed: &Parsed) -> Self {
        let keeps = parsed.last_of(&["--no-clobber", "--interactive", "--force"]) == Some("--no-clobber")
            || parsed.text("--update").is_some_and(|when| when.starts_with("none"));
        let backs_up =
            parsed.has_any(&["-b", "--backup", "--suffix"]) && !matches!(parsed.text("--backup"), Some("none" | "off"));
        match (keeps, backs_up) {
            (true, _) => Self::Kept,
            (_, true) => Self::BackedUp(parsed.text("--suffix").unwrap_or("~").to_owned()),
            _ => Self::Replaced,
        }
    }
}

/// Each source, with the path that it goes to.
fn pairs(process: &mut Process<'_, '_>, follow_folder: bool) -> Vec<(Arg, Arg)> {
    let parsed = process.parsed;
    let (destination, sources, is_folder) = match (parsed.value("--target-directory"), parsed.operands.split_last()) {
        (Some(folder), _) => (folder, &parsed.operands[..], true),
        (None, Some((last, sources))) => {
            let is_folder = process.locate(last, follow_folder).is_some_and(|path| process.state.disk.is_dir(&path));
            let is_unknown_folder = process.locate(last, true).is_none() && last.text.ends_with('/');
            let is_file =
                !is_folder && process.locate(last, true).is_some_and(|path| process.state.disk.kind(&path).is_some());
            let mut may_be_gone = |source: &Arg| {
                source.scope > Scope::Named
                    && process.locate(source, false).is_none_or(|path| process.state.disk.is_doubtful(&path))
            };
            // Of a glob's matches only one may be left by then, and it takes the name.
            let sure: Vec<_> = (0..sources.len()).filter(|&at| is_folder || !may_be_gone(&sources[at])).collect();
            let sources = match sure[..] {
                _ if sure.len() == sources.len() || is_unknown_folder => sources,
                [only] => &sources[only..=only],
                _ if is_file => &sources[..1],
                _ => sources,
            };
            let is_folder = is_folder || is_unknown_folder || sources.len() > 1;
            (last, sources, is_folder && !parsed.has("--no-target-directory"))
        }
        (None, None) => return Vec::new(),
    };
    // The folder is opened once, so it stays the same even if the link that led to it is among what is moved.
    let opened = process.locate(destination, true).filter(|_| is_folder && sources.len() > 1);
    let folder = opened.map_or_else(|| destination.text.clone(), file_name::as_text);
    let pair = |source: &Arg| {
        let name = if parsed.has("--parents") { source.text.clone() } else { super::basename(&source.text) };
        let mut target = if is_folder { destination.with(format!("{folder}/{name}")) } else { destination.clone() };
        target.scope = if is_folder { source.scope.min(Scope::Swept) } else { Scope::Named };
        (source.clone(), target)
    };
    if destination.text.is_empty() || sources.len() > 1 && !is_folder {
        Vec::new()
    } else {
        sources.iter().map(pair).collect()
    }
}

/// The one path that `target` names. If it may be several, they are all reported as overwritten.
fn destination(
    run: &mut Run<'_>,
    state: &mut State,
    target: &Arg,
    follow: bool,
    existing: &Existing,
) -> Option<PathBuf> {
    if run.locate(state, &target.text, follow).is_none() {
        if *existing == Existing::Replaced {
            run.write(state, target, Write::Overwrite, &text::unknown());
        }
        state.disk.may_have_more = true;
        return None;
    }
    let Targets::One(path) = run.targets(state, target, follow, EffectKind::Overwrite) else { return None };
    Some(path)
}

/// Reports what putting `new` at `path` does to what is there. False if it is kept instead.
fn make_room(
    run: &mut Run<'_>,
    state: &mut State,
    path: &Path,
    new: Option<&Entry>,
    target: &Arg,
    existing: &Existing,
) -> bool {
    let Some(old) = state.disk.entry(path) else {
        run.emit(&state.disk, Effect::Create { path }, &target.spelling);
        return true;
    };
    let is_new_version = new.is_some_and(|new| new.made_from.iter().any(|read| read == path));
    match existing {
        Existing::Kept => return state.disk.is_doubtful(path) && old.origin == Origin::New,
        Existing::BackedUp(suffix) => {
            let backup = PathBuf::from(format!("{}{suffix}", path.display()));
            move_path(run, state, path, &backup, target, target, &Existing::Replaced);
        }
        Existing::Replaced if old.kind == Kind::Link || old.kind == Kind::Special => {
            run.emit(&state.disk, Effect::Delete { path, scope: Scope::Named }, &target.spelling)
        }
        Existing::Replaced if is_new_version => {
            run.emit(&state.disk, Effect::Edit { path, append: false }, &target.spelling)
        }
        Existing::Replaced if new.is_some_and(|new| has_same_content(new, &old)) => {
            old.origin.path().into_iter().for_each(|real| run.predict(real.to_owned(), EffectKind::Overwrite));
        }
        // Nobody means to move one file to a name and then another on top of it.
        Existing::Replaced if state.disk.is_moved_here(path) => {
            run.overwrite_path(state, path, &target.clone().swept())
        }
        Existing::Replaced => run.overwrite_path(state, path, target),
    }
    true
}

fn has_same_content(one: &Entry, other: &Entry) -> bool {
    const LARGEST_COMPARED: u64 = 16 << 20;
    let real = |entry: &Entry| {
        entry.origin.path().filter(|_| entry.kind == Kind::File && entry.written.is_none()).map(Path::to_owned)
    };
    let size =
        |path: &Path| path.metadata().ok().map(|metadata| metadata.len()).filter(|&size| size <= LARGEST_COMPARED);
    real(one).zip(real(other)).is_some_and(|(one, other)| {
        size(&one).is_some()
            && size(&one) == size(&other)
            && std::fs::read(one).is_ok_and(|bytes| std::fs::read(other).is_ok_and(|it| it == bytes))
    })
}

/// The entry that takes the place of `old`. One that carries the same content on is still what could be lost.
fn successor(new: &Entry, old: Option<&Entry>, path: &Path) -> Entry {
    match old {
        Some(old)
            if !matches!(new.origin, Origin::Real(_))
                && (new.made_from.iter().any(|read| read == path) || has_same_content(new, old)) =>
        {
            Entry { origin: old.origin.clone(), ..new.clone() }
        }
        _ => new.clone(),
    }
}

pub fn mv(process: &mut Process<'_, '_>) -> Status {
    let existing = if process.parsed.has("--exchange") { Existing::Kept } else { Existing::of(process.parsed) };
    let may_decline = process.parsed.has_any(&["-u", "--update", "--interactive"]);
    let before = may_decline.then(|| process.state.disk.clone());
    let pairs = pairs(process, true);
    let status = pairs.iter().fold(Some(!pairs.is_empty()).into(), |status: Status, (source, target)| {
        status.and(relocate(process.run, process.state, source, target, &existing))
    });
    before.into_iter().for_each(|before| process.state.disk.join(&before));
    status.join(if may_decline { Status::Failure } else { status })
}

/// Gives `source` the new name `target`, replacing a file that has it.
pub fn rename(run: &mut Run<'_>, state: &mut State, source: &Arg, target: &Arg) -> Status {
    relocate(run, state, source, target, &Existing::Replaced)
}

fn relocate(run: &mut Run<'_>, state: &mut State, source: &Arg, target: &Arg, existing: &Existing) -> Status {
    // Neither `.` nor `..` can be renamed to make the backup.
    if source.text.is_empty() || matches!((existing, target.file_name()), (Existing::BackedUp(_), "." | "..")) {
        return Status::Failure;
    }
    let sources = run.targets(state, source, false, EffectKind::Move);
    let to = destination(run, state, &target.with(target.text.trim_end_matches('/')), false, existing);
    match (sources, &to) {
        (Targets::One(from), Some(to)) => return move_path(run, state, &from, to, source, target, existing),
        (Targets::One(from), None) => lose_track(run, state, &[from], source, target),
        (Targets::Among { paths, .. }, _) => lose_track(run, state, &paths, source, target),
        (Targets::None, _) => {}
    }
    if let Some(to) = to {
        make_room(run, state, &to, None, target, existing);
    }
    Status::Either
}

/// Moves things to a name that is not known, but is in a known folder.
fn lose_track(run: &mut Run<'_>, state: &mut State, paths: &[PathBuf], source: &Arg, target: &Arg) {
    let absolute = run.absolute(state, &target.text);
    let known = &absolute[..absolute.find(|c| text::is_hole(c) && c != text::FRESH).unwrap_or(absolute.len())];
    let Some(folder) = known.rsplit_once('/').and_then(|(folder, _)| run.locate(state, &format!("{folder}/"), true))
    else {
        return;
    };
    for from in paths {
        let (before, to) = (state.disk.clone(), folder.join(run.fresh_name()));
        move_path(run, state, from, &to, source, target, &Existing::Replaced);
        state.disk.join(&before);
    }
}

fn move_path(
    run: &mut Run<'_>,
    state: &mut State,
    from: &Path,
    to: &Path,
    source: &Arg,
    target: &Arg,
    existing: &Existing,
) -> Status {
    // mv makes the backup before it finds that it cannot move something onto or into itself.
    if matches!(existing, Existing::BackedUp(_)) && (to.starts_with(from) || state.disk.kind(from).is_none()) {
        run.predict_below(&state.disk, to, EffectKind::Move);
        state.disk.doubt(to);
        return Status::Either;
    }
    if is_stream(to) {
        run.emit(&state.disk, Effect::Delete { path: to, scope: Scope::Named }, &target.spelling);
    }
    let (moved, old) = (state.disk.entry(from), state.disk.entry(to));
    let is_folder = |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| entry.kind == Kind::Dir);
    let is_refused = to.starts_with(from)
        || !to.parent().is_some_and(|folder| state.disk.is_dir(folder) || state.disk.may_have_more)
        || !matches!(existing, Existing::BackedUp(_))
            && old.is_some()
            && moved.is_some()
            && (is_folder(&old) != is_folder(&moved) || !state.disk.list(to).is_empty())
        || old.is_none() && target.text.ends_with('/') && moved.is_some() && !is_folder(&moved);
    // What is in the way may never have been made.
    if is_refused
        && state.disk.is_doubtful(to)
        && old.as_ref().is_some_and(|old| !matches!(old.origin, Origin::Real(_)))
    {
        let before = state.disk.clone();
        state.disk.set(to, None);
        move_path(run, state, from, to, source, target, existing);
        state.disk.join(&before);
        return Status::Either;
    }
    if is_refused || is_folder(&old) && moved.is_none() || !make_room(run, state, to, moved.as_ref(), target, existing)
    {
        return Status::Either;
    }
    let Some(moved) = moved else {
        if state.disk.may_have_more && state.disk.kind(to).is_none() {
            state.disk.set(to, Some(Entry::new(Kind::File, Some(&text::unknown()))));
            state.disk.doubt(to);
        }
        return Status::Either;
    };
    run.emit(&state.disk, Effect::Move { from, to }, &source.spelling);
    run.predict_move(&state.disk, from, to);
    let writable = [from, to].iter().all(|path| {
        path.parent().is_some_and(|folder| state.disk.is_writable(folder) && state.disk.exists(folder) == Some(true))
    });
    // `mv link/ x` and `mv . x` fail.
    let is_plain = run.locate(state, source.text.trim_end_matches('/'), false).as_deref() == Some(from)
        && !matches!(source.file_name(), "." | "..")
        || source.text == target.text;
    let before = (!writable || !is_plain || state.disk.exists(from) != Some(true)).then(|| state.disk.clone());
    let old = state.disk.entry(to);
    run.spend(state.disk.changes_below(from).count());
    state.disk.duplicate(from, to, Entry::clone);
    if moved.kind == Kind::File {
        state.disk.set(to, Some(successor(&moved, old.as_ref(), to)));
    }
    state.disk.set(from, None);
    before.map_or(Status::Success, |before| {
        state.disk.join(&before);
        Status::Either
    })
}

/// How a tree is copied.
pub struct Copying {
    pub recursive: bool,
    /// A link among the sources is copied as what it leads to.
    pub follow_source: bool,
    /// A link at the destination is written through, not replaced.
    pub follow_target: bool,
    pub existing: Existing,
}

pub fn cp(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has_any(&["--symbolic-link", "--link"]) {
        return ln(process);
    }
    let recursive = parsed.has_any(&["--recursive", "--archive"]);
    let follow_source =
        parsed.last_of(&["-L", "-H", "-P", "-d", "--archive"]).map_or(!recursive, |last| matches!(last, "-L" | "-H"));
    let existing = if parsed.has("--attributes-only") { Existing::Kept } else { Existing::of(parsed) };
    let copying = Copying {
        recursive,
        follow_source,
        follow_target: !parsed.has("--remove-destination") && !matches!(existing, Existing::BackedUp(_)),
        existing,
    };
    let before = parsed.has_any(&["-u", "--update", "--interactive"]).then(|| process.state.disk.clone());
    pairs(process, true)
        .iter()
        .for_each(|(source, target)| copy(process, source, target, &copying, parsed.has("--parents")));
    before.into_iter().for_each(|before| process.state.disk.join(&before));
    Status::Either
}

pub fn install(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has("--directory") {
        return super::write::make_all_folders(process, &parsed.operands);
    }
    let copying =
        Copying { recursive: false, follow_source: true, follow_target: false, existing: Existing::of(parsed) };
    pairs(process, true).iter().for_each(|(source, target)| copy(process, source, target, &copying, parsed.has("-D")));
    Status::Either
}

pub fn copy(process: &mut Process<'_, '_>, source: &Arg, target: &Arg, copying: &Copying, make_parents: bool) {
    let (run, state) = (&mut *process.run, &mut *process.state);
    let from = run.locate(state, &source.text, copying.follow_source);
    let is_link = from.as_ref().is_some_and(|from| state.disk.kind(from) == Some(Kind::Link));
    let Some(to) = destination(run, state, target, copying.follow_target && !is_link, &copying.existing) else {
        return;
    };
    if let Some(secret) =
        run.secret_at(state, source).filter(|_| !is_link && (is_stream(&to) || run.judge.is_exposed_place(&to)))
    {
        run.expose(state, &secret);
    }
    if let Some(folder) = to.parent().filter(|_| make_parents) {
        run.make_folders(state, folder, target);
    }
    match from.filter(|from| !is_stream(from) && !is_stream(&to) && state.disk.kind(from).is_some()) {
        Some(from) => copy_path(run, state, &from, &to, target, copying),
        None if state.disk.is_dir(&to) => state.disk.may_have_more = true,
        None if copying.existing == Existing::Replaced || state.disk.kind(&to).is_none() => {
            let before = state.disk.clone();
            run.write_path(state, &to, target, Write::Overwrite, &text::unknown());
            state.disk.join(&before);
        }
        None => {}
    }
}

fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

fn copy_path(run: &mut Run<'_>, state: &mut State, from: &Path, to: &Path, target: &Arg, copying: &Copying) {
    let Some(new) = state
        .disk
        .entry(from)
        .filter(|entry| (entry.kind != Kind::Dir || copying.recursive) && from != to)
        .filter(|_| run.spend(4 + 8 * state.disk.changes_below(from).count()))
    else {
        return;
    };
    let old = state.disk.entry(to);
    match (new.kind == Kind::Dir, old.as_ref().map(|old| old.kind)) {
        (true, Some(Kind::Dir)) => {
            for (name, kind) in state
                .disk
                .list(from)
                .into_iter()
                .filter(|(name, _)| !to.starts_with(from.join(file_name::as_path(name))))
            {
                let inner = state.disk.resolve(to, &name, copying.follow_target && kind == Kind::File);
                inner.into_iter().for_each(|inner| {
                    copy_path(
                        run,
                        state,
                        &from.join(file_name::as_path(&name)),
                        &inner,
                        &target.clone().swept(),
                        copying,
                    )
                });
            }
        }
        (true, Some(_)) | (false, Some(Kind::Dir)) => {}
        (false, Some(Kind::Special)) if copying.follow_target => {
            run.write_path(state, to, target, Write::Overwrite, &text::unknown());
        }
        _ if !to.parent().is_some_and(|folder| state.disk.is_dir(folder) || state.disk.may_have_more) => {}
        _ if make_room(run, state, to, Some(&new), target, &copying.existing) => {
            let before = (state.disk.exists(from) != Some(true)
                || !to.parent().is_some_and(|folder| state.disk.is_writable(folder)))
            .then(|| state.disk.clone());
            let old = state.disk.entry(to);
            state.disk.duplicate(from, to, Entry::copied);
            if new.kind == Kind::File {
                state.disk.set(to, Some(successor(&new.copied(), old.as_ref(), to)));
            }
            before.into_iter().for_each(|before| state.disk.join(&before));
        }
        _ => {}
    }
}

pub fn ln(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let symbolic = parsed.has_any(&["--symbolic", "--symbolic-link"]);
    let existing = match Existing::of(parsed) {
        Existing::Replaced if !parsed.has_any(&["--force", "--interactive"]) => Existing::Kept,
        existing => existing,
    };
    let links = match parsed.operands.as_slice() {
        [only] if !parsed.has("--target-directory") => vec![(only.clone(), only.with(only.file_name()))],
        _ => pairs(process, process.name.ends_with("cp") || !parsed.has("--no-dereference")),
    };
    for (source, target) in &links {
        let (run, state) = (&mut *process.run, &mut *process.state);
        let Some(to) = destination(run, state, target, false, &existing) else { continue };
        let from = run.locate(state, &source.text, false);
        let is_refused = source.text.is_empty()
            || state.disk.is_dir(&to)
            || !to.parent().is_some_and(|folder| state.disk.is_dir(folder))
            || !symbolic && from.as_ref() == Some(&to);
        if is_refused || !make_room(run, state, &to, None, target, &existing) {
            continue;
        }
        if symbolic {
            let leads_to =
                if parsed.has("--relative") { run.absolute(state, &source.text) } else { source.text.clone() };
            state.disk.set(&to, Some(Entry::new(Kind::Link, Some(&leads_to))));
        } else if let Some(from) = from.filter(|from| !state.disk.is_dir(from)) {
            // Writing to a hard link writes to the file itself.
            state.disk.duplicate(&from, &to, Entry::clone);
        }
    }
    Status::Either
}
