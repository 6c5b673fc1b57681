//! Programs that make folders, write files and attach disks.

use super::Process;
use crate::arg::Arg;
use crate::disk::{Entry, Kind, Origin};
use crate::eval::{Status, Write};
use crate::text;

pub fn mkdir(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has("--parents") || parsed.operands.is_empty() {
        return make_all_folders(process, &parsed.operands);
    }
    let mut status = Status::Success;
    for folder in &parsed.operands {
        let disk = process.state.disk.clone();
        // `gone/../new` cannot be made.
        let detour =
            folder.text.rfind("/../").and_then(|at| process.run.locate(process.state, &folder.text[..=at], true));
        status = status.and(match process.locate(folder, false) {
            _ if detour.is_some_and(|through| disk.exists(&through) == Some(false)) => Status::Failure,
            Some(path) if disk.exists(&path) == Some(true) => Status::Failure,
            Some(path) if !path.parent().is_some_and(|parent| disk.is_dir(parent)) => disk.exists(&path).into(),
            path => {
                let may_exist = disk.may_have_more || path.is_some_and(|path| disk.kind(&path).is_some());
                make_all_folders(process, std::slice::from_ref(folder)).join(Some(!may_exist).into())
            }
        });
    }
    status
}

pub fn make_all_folders(process: &mut Process<'_, '_>, folders: &[Arg]) -> Status {
    let mut status = if folders.is_empty() { Status::Failure } else { Status::Success };
    for folder in folders {
        status = status.and(match process.locate(folder, true) {
            Some(path) if process.run.make_folders(process.state, &path, folder) => {
                process.state.disk.exists(&path).into()
            }
            Some(_) => Status::Failure,
            None => {
                process.state.disk.may_have_more |= !folder.text.is_empty();
                Status::Either
            }
        });
    }
    status
}

pub fn mktemp(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let template = parsed.operands.first().map_or("tmp.XXXXXXXXXX", |template| template.text.as_str());
    let in_temp = parsed.operands.is_empty() || parsed.has_any(&["-p", "--tmpdir", "-t"]);
    let given = parsed.text("-p").or(parsed.text("--tmpdir")).map(str::to_owned).filter(|folder| !folder.is_empty());
    let folder = in_temp.then(|| {
        given
            .or_else(|| process.run.exported(process.state, "TMPDIR").filter(|folder| !folder.is_empty()))
            .unwrap_or_else(|| "/tmp".to_owned())
    });
    let (start, end) = match template.rfind("XXX") {
        Some(at) => (template[..at].trim_end_matches('X'), &template[at + 3..]),
        // BSD's takes a prefix, where GNU's fails.
        None if cfg!(target_os = "macos") || !text::is_known(template) => (template, ""),
        None => return Status::Failure,
    };
    let name = format!("{start}{}{end}{}", process.run.fresh_name(), parsed.text("--suffix").unwrap_or_default());
    let made = folder.map_or_else(|| name.clone(), |folder| format!("{}/{name}", folder.trim_end_matches('/')));
    let Some(path) = process.run.locate(process.state, &made, false) else {
        return process.print_line(&made).join(Status::Failure);
    };
    let disk = &process.state.disk;
    let succeeds =
        path.parent().and_then(|folder| disk.exists(folder).filter(|&exists| !exists || disk.is_writable(folder)));
    // When it fails it prints nothing, and the variable that was to hold the name is empty.
    if !parsed.has("--dry-run") && !succeeds.unwrap_or_else(|| process.run.choose(2) != Some(1)) {
        return Status::Failure;
    }
    if !parsed.has("--dry-run") {
        let entry =
            if parsed.has("--directory") { Entry::new(Kind::Dir, None) } else { Entry::new(Kind::File, Some("")) };
        path.parent().into_iter().for_each(|folder| process.state.disk.assume_folder(folder));
        process.state.disk.set(&path, Some(entry));
    }
    process.print_line(&made)
}

pub fn tee(process: &mut Process<'_, '_>) -> Status {
    let content = process.input();
    let is_sponge = process.name == "sponge";
    for file in &process.parsed.operands {
        let is_source = process.locate(file, true).is_some_and(|path| process.run.has_read(&path));
        let is_new_version = is_sponge && is_source;
        // tee empties the file while the start of the pipeline is still to read it.
        let file = &if is_source && !is_sponge { file.clone().swept() } else { file.clone() };
        let how = if process.parsed.has("--append") {
            Write::Append
        } else if is_new_version {
            Write::Edit
        } else {
            Write::Overwrite
        };
        process.run.write(process.state, file, how, &content);
    }
    if !is_sponge || process.parsed.operands.is_empty() {
        process.print(&content);
    }
    Status::Either
}

pub fn truncate(process: &mut Process<'_, '_>) -> Status {
    let only_grows = process.parsed.text("--size").is_some_and(|size| size.starts_with(['+', '>', '%']));
    for file in &process.parsed.operands {
        process.run.write(
            process.state,
            file,
            if only_grows { Write::Append } else { Write::Overwrite },
            &text::unknown(),
        );
    }
    Status::Either
}

pub fn dd(process: &mut Process<'_, '_>) -> Status {
    let args = process.args;
    let operand =
        |name: &str| args.iter().rev().find_map(|arg| Some(arg.with(arg.text.strip_prefix(name)?.strip_prefix('=')?)));
    let has = |name: &str, flag: &str| operand(name).is_some_and(|list| list.text.split(',').any(|it| it == flag));
    let content = text::derived_from(&process.read_all(operand("if").as_slice()));
    let how = match (has("conv", "notrunc"), has("oflag", "append")) {
        (true, true) => Write::Append,
        _ => Write::Overwrite,
    };
    let unknown = args.iter().find(|arg| arg.text.starts_with(text::is_open)).cloned();
    match operand("of").or(unknown) {
        Some(file) => drop(process.run.write(process.state, &file, how, &content)),
        None => drop(process.print(&content)),
    }
    Status::Either
}

pub fn mkfs(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let is_dry_run = parsed.has("-n") && (process.name.contains("ext") || process.name == "mke2fs")
        || parsed.has("-N") && process.name.ends_with("xfs");
    // Each kind has its own options, so anything that looks like a device counts.
    let devices = process.args.iter().filter(|arg| arg.text.starts_with("/dev/"));
    for target in devices
        .chain(parsed.operands.iter().filter(|operand| operand.text.parse::<u64>().is_err()))
        .filter(|_| !is_dry_run)
    {
        process.run.write(process.state, target, Write::Overwrite, &text::unknown());
    }
    process.print_unknown()
}

/// Given no file, it offers the usual one, and piped answers accept that and the overwriting.
pub fn ssh_keygen(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has_only(&["-t", "-b", "-C", "-N", "-q", "-a", "-o"]) && process.run.peek_input(process.state).is_some() {
        let key = process.run.context.home.join(format!(".ssh/id_{}", parsed.text("-t").unwrap_or("ed25519")));
        process.run.write(
            process.state,
            &Arg::new(key.to_string_lossy(), process.spelling),
            Write::Overwrite,
            &text::unknown(),
        );
    }
    process.state.disk.may_have_more = true;
    process.print_unknown()
}

pub fn mount(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let [source, folder] = parsed.operands.as_slice() else { return process.print_unknown() };
    let is_bind = parsed.has_any(&["--bind", "--rbind"])
        || parsed.values("--options").any(|options| options.text.split(',').any(|it| it.ends_with("bind")));
    if let Some(at) = process.locate(folder, true).filter(|_| parsed.text("--types") != Some("tmpfs")) {
        let shown =
            process.locate(source, true).filter(|_| is_bind).and_then(|source| process.state.disk.entry(&source));
        let origin = match shown.map(|entry| entry.origin) {
            Some(Origin::Real(real) | Origin::Mounted(real)) => Origin::Mounted(real),
            Some(origin) => origin,
            // A disk or a server, whose content cannot be seen.
            None => Origin::Mounted(text::shown(&source.text).into()),
        };
        process.state.disk.set(&at, Some(Entry { origin, ..Entry::new(Kind::Dir, None) }));
    }
    Status::Either
}

/// It may fail while the mount is busy, and then the mount is still there.
pub fn umount(process: &mut Process<'_, '_>) -> Status {
    if process.run.choose(2) != Some(0) {
        return Status::Failure;
    }
    for folder in &process.parsed.operands {
        process.locate(folder, true).into_iter().for_each(|at| process.state.disk.unmount(&at));
    }
    Status::Success
}
