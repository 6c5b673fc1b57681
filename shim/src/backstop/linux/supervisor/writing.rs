//! Calls that open a file to write, or cut it short.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use groundstop_preflight::{Actor, Leeway, Ruling, Touch};
use rustix::fs::{Mode, OFlags};

use super::{Handled, Stop, Supervisor, identity, look};
use crate::backstop::linux::calls::Name;
use crate::backstop::linux::program::{Program, Target};
use crate::sys::seccomp::Answer;

/// The character devices that reach memory or a disk's content. Others, such as a GPU or a serial line, hold no data.
const RAW_DEVICES: [&str; 7] = ["mem", "kmem", "port", "nvme", "sg", "mtd", "ng"];

impl Supervisor<'_> {
    pub(super) fn open(&mut self, program: &Program, name: Name, flags: OFlags, mode: Mode) -> Handled {
        let changes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
        if flags.contains(OFlags::PATH) || !changes && !flags.contains(OFlags::CREATE) {
            return Ok(Answer::Continue);
        }
        let spelt = program.spelling(name)?;
        // Most commands open nothing else, and so never need the judge.
        if ["/dev/null", "/dev/tty"].iter().any(|sink| spelt.as_os_str() == *sink) {
            return Ok(Answer::Continue);
        }
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let path = match program.resolve(name.folder, &spelt, !is_exclusive && !flags.contains(OFlags::NOFOLLOW))? {
            Target::Open { link, path: Some(path) } if changes && self.is_granted(&link, &path) => {
                return self.reopen(program, &link, &path, flags);
            }
            Target::Path(path) | Target::Open { path: Some(path), .. } => path,
            Target::Open { path: None, .. } => return Ok(Answer::Continue),
        };
        if spelt.as_os_str().as_encoded_bytes().ends_with(b"/") && !flags.contains(OFlags::TMPFILE) {
            return Ok(Answer::Continue);
        }
        match look(&path) {
            None if flags.contains(OFlags::CREATE) => self.clear_creation(program, &path, false)?,
            Some(_) if flags.contains(OFlags::TMPFILE) => {}
            None => return Ok(Answer::Continue),
            Some(file) if is_exclusive || !changes || file.is_dir() || file.is_symlink() => {
                return Ok(Answer::Continue);
            }
            Some(file) if !file.is_file() => return self.open_special(program, &path, &file, flags),
            // `touch` writes nothing, and sets the times without the file if the wall stops it.
            Some(_) if is_of_a_process(&path) || flags.contains(OFlags::NOCTTY) && program.name() == "touch" => {
                return Ok(Answer::Continue);
            }
            Some(file) => self.clear_write(program, &path, &file, touch_of(flags))?,
        }
        if !self.is_walled(|openings| openings.lets_write(&path)) {
            return Ok(Answer::Continue);
        }
        Ok(self.broker.open(program, &path, flags, mode))
    }

    fn clear_write(&mut self, program: &Program, path: &Path, file: &Metadata, touch: Touch) -> Handled<()> {
        let other_name = self.linked.get(&identity(file)).filter(|other| *other != path).cloned();
        if let Some(other) = other_name.filter(|other| look(other).is_some_and(|other| other.ino() == file.ino())) {
            self.clear(program, &other, touch)?;
        }
        // Programs lock empty files, and nothing in one can be lost.
        if file.len() == 0 && self.watch.rule(path, touch, program) == Ruling::Refuse("outside-repository") {
            self.tell_changed(path);
            return self.save(program, path, Ruling::SaveIfPossible, touch);
        }
        self.clear(program, path, touch)?;
        if touch == Touch::Append {
            self.appended.insert(identity(file));
        }
        Ok(())
    }

    /// Whether the descriptor behind `link` was open for writing before the command began, or has been judged.
    fn is_granted(&self, link: &Path, path: &Path) -> bool {
        look(link).is_some_and(|link| link.mode() & 0o200 != 0)
            && look(path).is_none_or(|file| !self.appended.contains(&identity(&file)))
    }

    /// As for `> /dev/stdout`, where that is a file.
    fn reopen(&mut self, program: &Program, link: &Path, path: &Path, flags: OFlags) -> Handled {
        match look(path) {
            _ if !self.is_walled(|openings| openings.lets_write(path)) => Ok(Answer::Continue),
            Some(file) if file.is_file() => Ok(self.broker.open(program, link, flags, Mode::empty())),
            _ => self.broker.open_slowly(program, link.to_owned(), flags).ok_or(Stop::Deferred),
        }
    }

    fn open_special(&mut self, program: &Program, path: &Path, file: &Metadata, flags: OFlags) -> Handled {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
        let kind = file.file_type();
        let is_image = stem == "loop" && self.watch.has_leeway(Leeway::Privileges);
        if kind.is_block_device() && !is_image || kind.is_char_device() && RAW_DEVICES.contains(&stem) {
            return Err(self.refuse(program, "write to", path, "device", None));
        }
        if !self.is_walled(|openings| openings.lets_write(path)) {
            return Ok(Answer::Continue);
        }
        self.broker.open_slowly(program, path.to_owned(), flags).ok_or(Stop::Deferred)
    }

    pub(super) fn truncate(&mut self, program: &Program, name: Name, length: u64) -> Handled {
        let (Target::Path(path) | Target::Open { path: Some(path), .. }) =
            program.resolve(name.folder, &program.spelling(name)?, true)?
        else {
            return Ok(Answer::Continue);
        };
        let Some(file) = look(&path).filter(Metadata::is_file) else { return Ok(Answer::Continue) };
        self.clear_write(program, &path, &file, Touch::Overwrite)?;
        if !self.is_walled(|openings| openings.lets_write(&path)) {
            return Ok(Answer::Continue);
        }
        Ok(self.broker.perform(program, || {
            let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            rustix::fs::ftruncate(rustix::fs::open(&path, flags, Mode::empty())?, length)
        }))
    }

    /// Any other file that is open for writing was judged for this when it was opened. One that has lost its name
    /// was copied then.
    pub(super) fn truncate_open(&mut self, program: &Program, descriptor: i32) -> Handled {
        if !self.appended.is_empty()
            && let Ok(path) = fs::read_link(program.entry(format_args!("fd/{descriptor}")))
            && let Some(file) = look(&path).filter(|file| self.appended.contains(&identity(file)))
        {
            self.clear_write(program, &path, &file, Touch::Overwrite)?;
        }
        Ok(Answer::Continue)
    }
}

fn touch_of(flags: OFlags) -> Touch {
    match (flags.contains(OFlags::TRUNC), flags.contains(OFlags::APPEND)) {
        (true, _) => Touch::Overwrite,
        (_, true) => Touch::Append,
        _ => Touch::Edit,
    }
}

/// Whether `path` is in a process's own folder in `/proc`, as opposed to the kernel's settings.
fn is_of_a_process(path: &Path) -> bool {
    let below = path.as_os_str().as_encoded_bytes().strip_prefix(b"/proc/");
    below.and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit)
}
