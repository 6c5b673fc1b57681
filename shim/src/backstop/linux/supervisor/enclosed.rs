//! Within `groundstop run`: tells the run what programs read and write, and asks it before they read.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use groundstop_evidence::RawPath;
use groundstop_preflight::{CONTRACT_RULE, Ruling, Touch};
use libc::AT_FDCWD;
use rustix::fs::{Access, MemfdFlags, OFlags, memfd_create};
use rustix::io::Errno;

use super::{Handled, Stop, Supervisor, identity, look};
use crate::backstop::linux::calls::{Call, FCHMODAT2, Name};
use crate::backstop::linux::numbering::Status;
use crate::backstop::linux::program::{Program, Target, Unknown};
use crate::enclosure::{self, Enclosure, Question, Reply};
use crate::gate;
use crate::sys::seccomp::{Answer, Trapped};

pub(super) struct Enclosed {
    enclosure: &'static Enclosure,
    fifos: Vec<(u64, u64)>,
    programs: HashSet<PathBuf>,
    /// Each file with a program that may read it.
    readable: HashSet<(PathBuf, PathBuf)>,
    written: HashSet<PathBuf>,
    told: HashSet<String>,
}

impl Enclosed {
    pub fn find() -> Option<Self> {
        let enclosure = Enclosure::find()?;
        let fifos = enclosure.fifos().iter().filter_map(|fifo| look(fifo)).map(|fifo| identity(&fifo)).collect();
        let (programs, readable, written, told) = Default::default();
        Some(Self { enclosure, fifos, programs, readable, written, told })
    }

    fn tell(&mut self, text: String) {
        if !self.told.contains(&text) {
            enclosure::tell(&text);
            self.told.insert(text);
        }
    }
}

impl Supervisor<'_> {
    /// Returns whether the call is dealt with. If not, it is judged as it would be outside a run.
    pub(super) fn answer_for_run(&mut self, trapped: &Trapped, program: &Program, call: Option<Call>) -> bool {
        let answer = match gate::caught(|| self.handle_for_run(trapped, program, call)) {
            Ok(Ok(None) | Err(Stop::Unknown(Unknown::Nowhere))) => return false,
            Ok(Ok(Some(answer))) => answer,
            Ok(Err(Stop::Fails(error))) => Answer::Result(Err(error)),
            Ok(Err(Stop::Deferred)) => return true,
            Ok(Err(Stop::Unknown(Unknown::Hidden))) | Err(_) => match self.unseen(program) {
                Answer::Continue => return false,
                refusal => refusal,
            },
        };
        self.listener.answer(trapped.id, answer);
        true
    }

    fn handle_for_run(&mut self, trapped: &Trapped, program: &Program, call: Option<Call>) -> Handled<Option<Answer>> {
        if self.run.as_mut().is_some_and(|run| run.programs.insert(program.executable().to_owned())) {
            self.ask(&Question::Program(RawPath(program.executable().to_owned()))).ok();
        }
        let args = trapped.args;
        let at = Name { folder: args[0] as i32, address: args[1] };
        let follows = args[3] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0;
        match (call, trapped.number) {
            (Some(Call::Open { name, flags, .. }), _) => return self.before_open(program, name, flags),
            (Some(Call::Rename { from, to, flags }), _) if self.is_bound() => {
                self.before_renaming(program, &program.locate(from)?)?;
                if flags.contains(rustix::fs::RenameFlags::EXCHANGE) {
                    self.before_renaming(program, &program.locate(to)?)?;
                }
            }
            (Some(Call::Link { from, flags, .. }), _) if self.is_bound() => {
                let follows = flags.contains(rustix::fs::AtFlags::SYMLINK_FOLLOW);
                let Some(path) = target(program, from, follows)? else { return Ok(None) };
                self.before_renaming(program, &path)?;
                // By its new name it could be written. Programs that meet this error copy instead.
                if self.watch.rule(&path, Touch::Edit, program) == Ruling::Refuse(CONTRACT_RULE) {
                    return Err(Stop::Fails(Errno::XDEV));
                }
            }
            (Some(_), _) => {}
            (_, libc::SYS_fchmod) => self.before_marking(program, Name { address: 0, ..at }, true)?,
            (_, libc::SYS_fchmodat) => self.before_marking(program, at, true)?,
            (_, FCHMODAT2 | libc::SYS_utimensat) => self.before_marking(program, at, follows)?,
            #[cfg(target_arch = "x86_64")]
            (_, libc::SYS_chmod) => self.before_marking(program, Name { folder: AT_FDCWD, address: args[0] }, true)?,
            _ => return self.socket_call(trapped, program),
        }
        Ok(None)
    }

    fn before_open(&mut self, program: &Program, name: Name, flags: OFlags) -> Handled<Option<Answer>> {
        let spelt = program.spelling(name)?;
        let (Target::Path(path) | Target::Open { path: Some(path), .. }) =
            program.resolve(name.folder, &spelt, !flags.contains(OFlags::NOFOLLOW))?
        else {
            return Ok(None);
        };
        let Some(file) = look(&path).filter(|_| !flags.contains(OFlags::PATH)) else { return Ok(None) };
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
        if self.run.as_ref().is_some_and(|run| run.fifos.contains(&identity(&file)))
            || self.is_bound() && self.is_anothers_memory(&path)
        {
            return Err(Stop::Fails(Errno::ACCESS));
        }
        if writes && (file.file_type().is_fifo() || flags.contains(OFlags::NOCTTY)) {
            self.hold_to_contract(program, &path, "write to")?;
        }
        if !file.is_file() || flags.contains(OFlags::WRONLY) || ["/proc", "/sys"].iter().any(|it| path.starts_with(it))
        {
            return Ok(None);
        }
        let Some(text) = self.ask_to_read(program, &path, &spelt)? else { return Ok(None) };
        if writes {
            return Err(Stop::Fails(Errno::ACCESS));
        }
        let file = in_memory(&text).map_err(|_| Stop::Fails(Errno::ACCESS))?.into();
        Ok(Some(Answer::Descriptor { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) }))
    }

    /// Under another name, a secret would not be known for one.
    fn before_renaming(&mut self, program: &Program, path: &Path) -> Handled<()> {
        let is_withheld = look(path).is_some_and(|it| it.is_file()) && self.ask_to_read(program, path, path)?.is_some();
        if is_withheld { Err(Stop::Fails(Errno::ACCESS)) } else { Ok(()) }
    }

    /// For a change of mode or times.
    fn before_marking(&mut self, program: &Program, name: Name, follows: bool) -> Handled<()> {
        let Some(path) = target(program, name, follows)? else { return Ok(()) };
        self.hold_to_contract(program, &path, "change")?;
        if look(&path).is_some_and(|it| it.is_file()) {
            self.tell_changed(&path);
        }
        Ok(())
    }

    /// For what loses nothing, and so meets no other rule.
    fn hold_to_contract(&mut self, program: &Program, path: &Path, operation: &str) -> Handled<()> {
        if self.is_bound() && self.watch.rule(path, Touch::Edit, program) == Ruling::Refuse(CONTRACT_RULE) {
            self.uphold(program, Ruling::Refuse(CONTRACT_RULE), operation, path)?;
        }
        Ok(())
    }

    /// What to read in the file's place, if anything.
    fn ask_to_read(&mut self, program: &Program, path: &Path, spelt: &Path) -> Handled<Option<String>> {
        let reading = (path.to_owned(), program.executable().to_owned());
        if self.run.as_ref().is_some_and(|run| run.readable.contains(&reading)) {
            return Ok(None);
        }
        let [path, spelt, program] = [path, spelt, program.executable()].map(|path| RawPath(path.to_owned()));
        let reply = self.ask(&Question::Read { path, spelt, program })?;
        let Some(run) = &mut self.run else { return Ok(None) };
        if let Reply::Instead { text, told } = reply {
            told.into_iter().for_each(|told| run.tell(told));
            return Ok(Some(text));
        }
        run.readable.insert(reading);
        Ok(None)
    }

    /// Landlock keeps these closed too, but not to root.
    fn is_anothers_memory(&self, path: &Path) -> bool {
        let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
        let is_ours = |status: Status| status.lineage().skip(1).any(|it| Some(it) == self.numbering.own_listed());
        (path.ends_with("environ") || path.ends_with("mem"))
            && process.is_some_and(|it| !Status::of(it).is_some_and(is_ours))
    }

    pub(super) fn is_bound(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.enclosure.is_bound())
    }

    /// Fails if the run refuses, or if it has a contract and does not answer.
    pub(super) fn ask(&mut self, question: &Question) -> Handled<Reply> {
        let Some(run) = &mut self.run else { return Ok(Reply::Go) };
        match run.enclosure.ask(question) {
            Ok(Reply::Refuse(told)) => run.tell(told),
            Err(error) if run.enclosure.is_bound() => run.tell(format!("groundstop: REFUSED, because {error}")),
            reply => return Ok(reply.unwrap_or(Reply::Go)),
        }
        Err(Stop::Fails(Errno::ACCESS))
    }

    /// The answer to a call that cannot be made out.
    pub(super) fn unseen(&mut self, program: &Program) -> Answer {
        match self.ask(&Question::Unseen(RawPath(program.executable().to_owned()))) {
            Ok(_) if !self.is_bound() => Answer::Continue,
            _ => Answer::Result(Err(Errno::ACCESS)),
        }
    }

    pub(super) fn tell_changed(&mut self, path: &Path) {
        if let Some(there) = self.run.as_ref().and_then(|_| look(path)) {
            self.tell_written(path, there.is_dir(), false);
        }
    }

    pub(super) fn tell_made(&mut self, path: &Path, is_dir: bool) {
        self.tell_written(path, is_dir, true);
    }

    fn tell_written(&mut self, path: &Path, is_dir: bool, is_new: bool) {
        // It may be bound to fail, as in a read-only sandbox.
        let can_write = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        if let Some(run) = self.run.as_mut().filter(|run| !run.written.contains(path))
            && (can_write(path) || path.parent().is_some_and(can_write))
        {
            run.written.insert(path.to_owned());
            self.ask(&Question::Wrote { path: RawPath(path.to_owned()), is_dir, is_new }).ok();
        }
    }
}

/// The file that a call is about, if it has a name. Without a path, it is the one that the descriptor has open.
fn target(program: &Program, name: Name, follows: bool) -> Handled<Option<PathBuf>> {
    let spelt = if name.address == 0 { PathBuf::new() } else { program.spelling(name)? };
    let target = match spelt.as_os_str().is_empty() {
        true => program.resolve(AT_FDCWD, Path::new(&format!("/proc/self/fd/{}", name.folder)), true)?,
        false => program.resolve(name.folder, &spelt, follows)?,
    };
    Ok(match target {
        Target::Path(path) | Target::Open { path: Some(path), .. } => {
            Some(path).filter(|it| fs::symlink_metadata(it).is_ok())
        }
        Target::Open { path: None, .. } => None,
    })
}

fn in_memory(text: &str) -> io::Result<File> {
    let mut file = File::from(memfd_create("redacted", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}
