//! `tar`, `zip`, `unzip` and the compressors. An archive on disk is listed, to see what unpacking it would replace.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::{Parsed, Process};
use crate::arg::Arg;
use crate::disk::{Entry, Kind};
use crate::effect::Effect;
use crate::eval::{Status, Write};
use crate::{EffectKind, pattern, text};

/// An archive that unpacks to more than this is not listed, and unpacking it is opaque.
const MAX_LISTED_BYTES: u64 = 256 << 20;

/// The start of what stands for an archive that the command makes.
const LISTING: &str = "archive of\u{fdd0}\n";

/// What stands for an archive of these files.
pub fn listing(names: impl Iterator<Item = String>) -> String {
    names.fold(LISTING.to_owned(), |listing, name| listing + &name + "\n")
}

fn tar_members(archive: &Path) -> Option<Vec<String>> {
    let mut magic = [0; 2];
    File::open(archive).ok()?.read_exact(&mut magic).ok()?;
    let file = BufReader::new(File::open(archive).ok()?);
    let content: Box<dyn Read> =
        if magic == [0x1f, 0x8b] { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut archive = tar::Archive::new(content.take(MAX_LISTED_BYTES));
    let mut names = Vec::new();
    for entry in archive.entries().ok()? {
        let entry = entry.ok()?;
        if !entry.header().entry_type().is_dir() {
            names.push(String::from_utf8_lossy(&entry.path_bytes()).into_owned());
        }
    }
    (archive.into_inner().limit() > 0).then_some(names)
}

fn zip_members(archive: &Path) -> Option<Vec<String>> {
    let archive = zip::ZipArchive::new(BufReader::new(File::open(archive).ok()?)).ok()?;
    Some(archive.file_names().filter(|name| !name.ends_with('/')).map(str::to_owned).collect())
}

/// Unpacks into `folder`. `rename` gives the path of a member, unless it is left out.
fn unpack(
    process: &mut Process<'_, '_>,
    archive: Option<&Arg>,
    folder: &Arg,
    list: fn(&Path) -> Option<Vec<String>>,
    rename: impl Fn(&str) -> Option<String>,
) -> Status {
    let Some(top) = process.locate(folder, true) else {
        process.run.write(
            process.state,
            &folder.with(format!("{}/{}", folder.text, text::FRESH)),
            Write::Overwrite,
            "",
        );
        return process.opaque();
    };
    process.run.emit(
        &process.state.disk,
        Effect::Create { path: &top.join(text::FRESH.to_string()) },
        &folder.spelling,
    );
    if process.state.disk.list(&top).is_empty() || process.run.judge.is_expendable(&process.state.disk, &top) {
        process.run.predict_below(&process.state.disk, &top, EffectKind::Overwrite);
        process.state.disk.may_have_more = true;
        return process.print_unknown();
    }
    let entry =
        archive.and_then(|archive| process.locate(archive, true)).and_then(|path| process.state.disk.entry(&path));
    let made = match archive {
        Some(_) => entry.as_ref().and_then(|entry| Some(entry.written.as_deref()?.to_owned())),
        None => process.run.take_input(process.state),
    };
    let members = match &made {
        Some(made) => made.strip_prefix(LISTING).map(|names| names.lines().map(str::to_owned).collect()),
        None => entry.filter(|entry| entry.kind == Kind::File).and_then(|entry| list(entry.origin.path()?)),
    };
    let Some(members) = members else {
        if made.is_some() {
            process.run.need_detail();
        }
        return process.opaque();
    };
    let blamed = archive.unwrap_or(folder).clone().swept();
    for member in members.iter().filter_map(|member| rename(member)) {
        let Some(path) = process.state.disk.resolve(&top, &member, false).filter(|_| process.run.spend(2)) else {
            continue;
        };
        match process.state.disk.kind(&path) {
            None => process.run.emit(&process.state.disk, Effect::Create { path: &path }, &blamed.spelling),
            Some(Kind::Dir) => {}
            Some(_) => process.run.overwrite_path(process.state, &path, &blamed),
        }
    }
    process.state.disk.may_have_more = true;
    process.print_unknown()
}

/// Whether `member` is one of `names`, or under one.
fn is_among<'n>(member: &str, mut names: impl Iterator<Item = &'n Arg>) -> bool {
    let member = member.trim_start_matches("./");
    names.any(|name| {
        let name = name.text.trim_start_matches("./").trim_end_matches('/');
        pattern::matches(name, member) || pattern::matches(&format!("{name}/*"), member)
    })
}

/// tar's first word may be its options without a dash, whose values follow in order.
fn tar_options(process: &Process<'_, '_>) -> Parsed {
    let mut rest = process.args;
    let mut args = Vec::new();
    if let Some(letters) = rest.first().filter(|first| !first.text.starts_with('-')) {
        rest = &rest[1..];
        for letter in letters.text.chars() {
            args.push(letters.with(format!("-{letter}")));
            args.extend("fCTXIbgHN".contains(letter).then(|| rest.split_off_first().cloned()).flatten());
        }
    }
    Parsed::new(&process.program.options, false, &[&args, rest].concat())
}

pub fn tar(process: &mut Process<'_, '_>) -> Status {
    let parsed = tar_options(process);
    let archive = parsed.value("--file").filter(|file| file.text != "-");
    let here = Arg::new(".", process.spelling);
    let inside = |folder: &Arg, name: &Arg| {
        if name.text.starts_with(|c| c == '/' || text::is_open(c)) {
            name.clone()
        } else {
            name.with(format!("{}/{}", folder.text, name.text))
        }
    };
    let folder = parsed.values("--directory").fold(here, |folder, next| inside(&folder, next));
    if parsed.has_any(&["--create", "--append", "--update", "--delete"]) {
        let members: Vec<_> = parsed.operands.iter().map(|name| inside(&folder, name)).collect();
        return pack(
            process,
            archive,
            &members,
            if parsed.has("--create") { Write::Overwrite } else { Write::Edit },
            parsed.has("--remove-files"),
        );
    }
    if !parsed.has("--extract") || parsed.has("--to-stdout") {
        return process.print_unknown();
    }
    if parsed.has_any(&[
        "--transform",
        "--to-command",
        "--one-top-level",
        "--keep-old-files",
        "--skip-old-files",
        "--backup",
    ]) {
        return process.opaque();
    }
    let stripped = parsed.text("--strip-components").and_then(|count| count.parse().ok()).unwrap_or(0);
    unpack(process, archive, &folder, tar_members, |member| {
        let is_wanted = (parsed.operands.is_empty() || is_among(member, parsed.operands.iter()))
            && !is_among(member, parsed.values("--exclude"));
        let member = if parsed.has("--absolute-names") { member } else { member.trim_start_matches('/') };
        member.splitn(stripped + 1, '/').nth(stripped).filter(|_| is_wanted).map(str::to_owned)
    })
}

/// Writes `members` to `archive`, or with none, to standard output.
fn pack(process: &mut Process<'_, '_>, archive: Option<&Arg>, members: &[Arg], how: Write, removes: bool) -> Status {
    let content =
        members.iter().find_map(|member| process.run.secret_at(process.state, member)).unwrap_or_else(text::unknown);
    match archive {
        Some(archive) => {
            let is_new = process.locate(archive, true).is_some_and(|path| process.state.disk.kind(&path).is_none());
            let path = process.run.write(process.state, archive, if is_new { Write::Overwrite } else { how }, &content);
            path.into_iter().for_each(|path| note_copies(process, &path, members));
        }
        None => drop(process.print(&content)),
    }
    for member in members.iter().filter(|_| removes) {
        process.run.delete(process.state, member, true);
    }
    Status::Either
}

/// Lays copies of `members` below the file `archive`, so that deleting them is a move and deleting it as well a loss.
fn note_copies(process: &mut Process<'_, '_>, archive: &Path, members: &[Arg]) {
    let leaves_out = |arg: &Arg| {
        arg.text.starts_with("--") && arg.text != "--remove-files" || ["-x", "-X", "-i", "-N"].contains(&&*arg.text)
    };
    let descends = process.name != "zip" || process.parsed.has("--recurse-paths");
    if !descends || process.args.iter().any(leaves_out) || process.state.disk.kind(archive).is_none() {
        return;
    }
    for member in members {
        if let Some(path) = process.locate(member, false).filter(|path| !archive.starts_with(path)) {
            let copy = archive.join(process.run.fresh_name());
            process.state.disk.duplicate(&path, &copy, Entry::copied);
        }
    }
}

pub fn zip(process: &mut Process<'_, '_>) -> Status {
    let Some((archive, members)) = process.parsed.operands.split_first() else { return process.print_unknown() };
    let named =
        if archive.file_name().contains('.') { archive.clone() } else { archive.with(format!("{}.zip", archive.text)) };
    pack(process, (archive.text != "-").then_some(&named), members, Write::Edit, process.parsed.has("--move"))
}

pub fn unzip(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    let Some((archive, names)) = parsed.operands.split_first() else { return process.print_unknown() };
    let folder = parsed.value("-d").cloned().unwrap_or_else(|| archive.with("."));
    process.locate(&folder, true).map(|path| process.run.make_folders(process.state, &path, &folder));
    // Without -o it asks first, and takes no answer for "none".
    if !parsed.has("-o") && process.run.peek_input(process.state).is_none() || parsed.has("-n") {
        process.state.disk.may_have_more = true;
        return process.print_unknown();
    }
    let excluded_from = process.args.iter().position(|arg| arg.text == "-x").unwrap_or(process.args.len());
    let is_exclusion = |name: &&Arg| process.args[excluded_from..].iter().any(|arg| arg.text == name.text);
    let (excluded, wanted): (Vec<_>, Vec<_>) = names.iter().partition(is_exclusion);
    unpack(process, Some(archive), &folder, zip_members, |member| {
        let is_wanted = (wanted.is_empty() || is_among(member, wanted.iter().copied()))
            && !is_among(member, excluded.iter().copied());
        is_wanted
            .then(|| if parsed.has("-j") { super::basename(member) } else { member.trim_start_matches('/').to_owned() })
    })
}

/// `gzip` and its like turn a file into another with the same content, which is as good as a move.
pub fn compress(process: &mut Process<'_, '_>) -> Status {
    let parsed = process.parsed;
    if parsed.has("--stdout") || parsed.operands.is_empty() {
        let content = text::derived_from(&process.read_all(&parsed.operands));
        return process.print(&content).join(Status::Failure);
    }
    let expands = parsed.has("--decompress") || process.name.contains("un");
    let suffix = [("bz", ".bz2"), ("bun", ".bz2"), ("xz", ".xz"), ("zstd", ".zst")]
        .into_iter()
        .find(|(name, _)| process.name.contains(name))
        .map_or(".gz", |(_, suffix)| suffix);
    let keeps = parsed.has("--keep") || suffix == ".zst" && !parsed.has("--rm");
    for file in &parsed.operands {
        let suffix = parsed.text("--suffix").unwrap_or(suffix);
        let name = if expands {
            file.text.strip_suffix(suffix).map(str::to_owned)
        } else {
            Some(format!("{}{suffix}", file.text))
        };
        let Some(result) = parsed.value("-o").cloned().or(name.map(|name| file.with(name))) else { continue };
        let is_free = process.locate(&result, false).is_none_or(|path| process.state.disk.kind(&path).is_none());
        if !is_free && !parsed.has("--force")
            || process.locate(file, true).is_some_and(|path| process.state.disk.is_dir(&path))
        {
            continue;
        }
        if keeps {
            process.run.write(process.state, &result, Write::Overwrite, &text::unknown());
        } else {
            process.run.converting(|run| super::rename(run, process.state, file, &result));
            process.locate(&result, false).into_iter().for_each(|path| process.state.disk.forget_content(&path));
        }
    }
    Status::Either
}
