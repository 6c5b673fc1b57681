//! Calls that take a name away, or give a file another.

use std::fs::{self, Metadata};
use std::path::Path;

use groundstop_preflight::{Ruling, Touch};
use rustix::fs::{AtFlags, CWD, RenameFlags, StatxFlags};
use rustix::io::Errno;

use super::{Handled, Stop, Supervisor, identity, look};
use crate::backstop::linux::calls::Name;
use crate::backstop::linux::program::{Program, Target};
use crate::sys::seccomp::Answer;

impl Supervisor<'_> {
    pub(super) fn remove(&mut self, program: &Program, name: Name, is_dir: bool) -> Handled {
        let path = program.locate(name)?;
        let ruling = self.watch.rule_on_deletion(&path, program);
        // Programs try both calls, and try folders that are not empty. That is no loss to save or refuse.
        if ruling != Ruling::Go && (is_dir || ruling != Ruling::Save) {
            look(&path).map_or(Ok(()), |there| can_replace(is_dir, &path, &there))?;
        }
        // Sandboxes mount over folders that they make for the purpose, and remove them afterwards.
        if ruling != Ruling::Go && is_dir && are_on_two_mounts(&path, path.parent().unwrap_or(&path)) {
            return Err(Stop::Fails(Errno::BUSY));
        }
        let ruling = self.uphold(program, ruling, "delete", &path)?;
        self.save(program, &path, ruling, Touch::Delete)?;
        let is_walled = self.is_walled(|openings| openings.lets_remove(&path));
        if is_dir {
            self.forget_folder(&path);
        } else if self.watch.is_made(&path) && look(&path).is_some_and(|there| !there.is_dir()) {
            self.watch.removed(&path);
        }
        if !is_walled {
            return Ok(Answer::Continue);
        }
        let flags = if is_dir { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        Ok(self.broker.perform(program, || rustix::fs::unlinkat(CWD, &path, flags)))
    }

    pub(super) fn rename(&mut self, program: &Program, from: Name, to: Name, flags: RenameFlags) -> Handled {
        let (from, to) = (program.locate(from)?, program.locate(to)?);
        let (Some(source), victim) = (look(&from), look(&to)) else { return Ok(Answer::Continue) };
        // A call that is bound to fail must leave no note of a move.
        match &victim {
            _ if from.parent().zip(to.parent()).is_some_and(|(one, other)| are_on_two_mounts(one, other)) => {
                return Err(Stop::Fails(Errno::XDEV));
            }
            Some(_) if flags.contains(RenameFlags::NOREPLACE) => return Err(Stop::Fails(Errno::EXIST)),
            Some(victim) if identity(victim) == identity(&source) => return Ok(Answer::Result(Ok(()))),
            _ if to.starts_with(&from) => return Err(Stop::Fails(Errno::INVAL)),
            None if flags.contains(RenameFlags::EXCHANGE) => return Err(Stop::Fails(Errno::NOENT)),
            Some(_) if flags.contains(RenameFlags::EXCHANGE) => {
                self.save_tree(program, &from)?;
                self.save_tree(program, &to)?;
            }
            _ => self.clear_move(program, &from, &to, source.is_dir(), victim.as_ref())?,
        }
        let is_walled = self.is_walled(|openings| openings.lets_link(&from, &to));
        if source.is_dir() {
            self.forget_folder(&from);
            self.forget_folder(&to);
            self.ledger
                .iter_mut()
                .for_each(|ledger| [&from, &to].into_iter().for_each(|it| ledger.bystanders.forget(it)));
        }
        if !is_walled {
            return Ok(Answer::Continue);
        }
        Ok(self.broker.perform(program, || rustix::fs::renameat_with(CWD, &from, CWD, &to, flags)))
    }

    fn clear_move(
        &mut self,
        program: &Program,
        from: &Path,
        to: &Path,
        is_dir: bool,
        victim: Option<&Metadata>,
    ) -> Handled<()> {
        victim.map_or(Ok(()), |victim| can_replace(is_dir, to, victim))?;
        let leaving = self.judge(program, from, Touch::MoveAway)?;
        let arriving = if victim.is_some() {
            let is_update = from.extension().is_some_and(|it| it == "lock") && from.with_extension("") == to;
            let touch = if is_update { Touch::Update } else { Touch::Replace };
            let ruling = self.judge(program, to, touch)?;
            self.save(program, to, ruling, touch)?;
            ruling
        } else {
            self.judge_creation(program, to, is_dir)?
        };
        // Where it is going, nothing is saved. A folder of the command's own may hold older things.
        if (leaving != Ruling::Go || is_dir)
            && self.watch.is_expendable(to, is_dir)
            && !self.watch.is_expendable(from, is_dir)
        {
            self.save_tree(program, from)?;
        }
        // The store takes a file as young as the command for a draft, whose move needs no undoing.
        if leaving != Ruling::Go && !is_dir && self.ledger.as_ref().is_some_and(|ledger| ledger.is_as_young(from)) {
            self.save(program, from, leaving, Touch::MoveAway)?;
        }
        let is_news = victim.is_none() && arriving == Ruling::Save;
        if let Some(ledger) = self.ledger.as_mut().filter(|_| leaving != Ruling::Go || is_news) {
            let noted = ledger.saver().before_move(from, to);
            self.unless_unsaved(program, noted, leaving, from, from.parent().unwrap_or(from))?;
        }
        self.watch.moved(from, to, is_dir);
        if leaving == Ruling::Go && victim.is_none() {
            self.watch.create(to, is_dir, program);
        }
        Ok(())
    }

    /// Copies all that could not be had back at and under `top`, which is about to be moved.
    fn save_tree(&mut self, program: &Program, top: &Path) -> Handled<()> {
        self.judge(program, top, Touch::MoveAway)?;
        self.widen_leave(top);
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            if look(&path).is_some_and(|there| there.is_dir()) {
                pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            } else if self.judge(program, &path, Touch::Delete)? == Ruling::Save {
                self.save(program, &path, Ruling::Save, Touch::MoveAway)?;
            }
        }
        Ok(())
    }

    pub(super) fn link(&mut self, program: &Program, from: Name, to: Name, flags: AtFlags) -> Handled {
        let to = program.locate(to)?;
        let source = match program.spelling(from)? {
            spelt if spelt.as_os_str().is_empty() && flags.contains(AtFlags::EMPTY_PATH) => {
                program.resolve(from.folder, Path::new(&format!("/proc/self/fd/{}", from.folder)), true)?
            }
            spelt => program.resolve(from.folder, &spelt, flags.contains(AtFlags::SYMLINK_FOLLOW))?,
        };
        let (from, flags, is_named) = match source {
            Target::Path(path) | Target::Open { path: Some(path), .. } => (path, AtFlags::empty(), true),
            Target::Open { link, path: None } => (link, AtFlags::SYMLINK_FOLLOW, false),
        };
        let (Some(file), None) = (look(&from), look(&to)) else { return Ok(Answer::Continue) };
        if is_named && !self.is_own_business(program, &to) {
            match self.watch.rule(&from, Touch::Edit, program) {
                Ruling::Go => {}
                // A later command could overwrite it by its new name. Programs that meet this error copy instead.
                Ruling::Refuse(_)
                    if self.watch.is_opaque && from.parent() != to.parent() && !self.is_guard(program) =>
                {
                    return Err(Stop::Fails(Errno::XDEV));
                }
                _ => drop(self.linked.insert(identity(&file), from.clone())),
            }
        }
        self.clear_creation(program, &to, false)?;
        if !self.is_walled(|openings| is_named && openings.lets_link(&from, &to)) {
            return Ok(Answer::Continue);
        }
        Ok(self.broker.perform(program, || rustix::fs::linkat(CWD, &from, CWD, &to, flags)))
    }

    fn forget_folder(&mut self, folder: &Path) {
        self.openings.iter_mut().for_each(|openings| openings.forget(folder));
    }
}

/// Fails as the kernel does if a folder, or else a file, cannot take the place of what is at `path`.
fn can_replace(with_dir: bool, path: &Path, there: &Metadata) -> Handled<()> {
    match (with_dir, there.is_dir()) {
        (false, true) => Err(Stop::Fails(Errno::ISDIR)),
        (true, false) => Err(Stop::Fails(Errno::NOTDIR)),
        (true, true) if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) => {
            Err(Stop::Fails(Errno::NOTEMPTY))
        }
        _ => Ok(()),
    }
}

fn are_on_two_mounts(one: &Path, other: &Path) -> bool {
    let mount =
        |folder| rustix::fs::statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID).ok().map(|it| it.stx_mnt_id);
    one != other && mount(one).zip(mount(other)).is_some_and(|(one, other)| one != other)
}
