//! Answers each trapped call: let it go, save first, or refuse. The judge decides which; this works out what is asked.

mod enclosed;
mod naming;
mod sockets;
mod writing;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use groundstop_evidence::{Approvals, Places};
use groundstop_preflight::{Context, Leeway, Ruling, Touch, Watch};
use rustix::fs::Access;
use rustix::io::Errno;

use self::enclosed::Enclosed;
pub(super) use self::sockets::descriptor_of;
use super::broker::Broker;
use super::calls::Call;
use super::ledger::Ledger;
use super::numbering::Numbering;
use super::program::{Program, Unknown};
use super::wall::Openings;
use crate::backstop::{Brief, Charge, Order};
use crate::gate::{self, Relay};
use crate::relay::MAX_MESSAGE_BYTES;
use crate::sys::seccomp::{Answer, Listener};

pub(super) struct Supervisor<'a> {
    listener: Arc<Listener>,
    context: &'a Context<'a>,
    relay: Option<&'a dyn Relay>,
    watch: Watch<'a>,
    /// `None` without a wall.
    openings: Option<Openings>,
    broker: Broker,
    numbering: Rc<Numbering>,
    /// `None` until the first command is admitted. Before that, only the user's own start-up files run.
    ledger: Option<Ledger<'a>>,
    /// The ledger of the command that started a shell whose own commands are being recorded now.
    outer_ledger: Option<Ledger<'a>>,
    /// By device and inode, files that were opened to append, and so were not judged as if they could be emptied.
    appended: HashSet<(u64, u64)>,
    /// By device and inode, files that are worth saving and were given another name.
    linked: HashMap<(u64, u64), PathBuf>,
    own: OnceCell<Own>,
    /// `None` outside `groundstop run`.
    run: Option<Enclosed>,
}

/// The guard's own files, with no link in their paths.
#[derive(Default)]
struct Own {
    binaries: Vec<PathBuf>,
    state_dir: Option<PathBuf>,
    sealed: Vec<PathBuf>,
    approvals: Option<PathBuf>,
}

/// Why a call goes no further in the supervisor.
enum Stop {
    Unknown(Unknown),
    Fails(Errno),
    /// Another thread will answer.
    Deferred,
}

impl From<Unknown> for Stop {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(unknown)
    }
}

type Handled<T = Answer> = Result<T, Stop>;

impl<'a> Supervisor<'a> {
    pub fn new(
        listener: Arc<Listener>,
        watch: Watch<'a>,
        openings: Option<Openings>,
        brief: &'a Brief<'a>,
        context: &'a Context<'a>,
    ) -> Self {
        let mut supervisor = Self {
            broker: Broker::new(Arc::clone(&listener)),
            numbering: Rc::default(),
            listener,
            context,
            relay: brief.caller.relay,
            watch,
            openings,
            ledger: None,
            outer_ledger: None,
            appended: HashSet::new(),
            linked: HashMap::new(),
            own: OnceCell::new(),
            run: Enclosed::find(),
        };
        brief.charge.iter().for_each(|charge| supervisor.begin(charge, false));
        supervisor
    }

    pub fn obey(&mut self, order: Order, is_nested: bool) {
        self.settle();
        match order {
            Order::Begin(charge) => self.begin(&charge, is_nested),
            Order::End if self.outer_ledger.is_some() => {
                self.ledger = self.outer_ledger.take();
                self.watch.is_opaque = true;
            }
            Order::End => {}
        }
    }

    fn begin(&mut self, charge: &Charge, is_nested: bool) {
        self.watch.begin(&charge.changes, &charge.needs);
        // Only then is each git looked at as it runs, and the history that it destroys saved.
        self.watch.is_opaque = charge.opaque || charge.cleared.loses_history_in(&self.context.workspace.root);
        let earlier = self.ledger.replace(Ledger::new(charge.id, self.relay, charge.cleared.clone()));
        self.outer_ledger = self.outer_ledger.take().or(earlier).filter(|_| is_nested);
    }

    pub fn has_unrecorded_saves(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.has_unrecorded_saves)
    }

    /// Returns whether to call this again soon.
    pub fn look_at_changed_files(&mut self) -> bool {
        self.ledger.as_mut().is_some_and(|ledger| {
            ledger.bystanders.look_if_due();
            ledger.bystanders.is_waiting()
        })
    }

    pub fn settle(&mut self) {
        self.ledger.iter_mut().for_each(Ledger::settle);
    }

    pub fn answer_next(&mut self) {
        let Ok(trapped) = self.listener.receive() else { return };
        let program = Program::new(&trapped, Rc::clone(&self.numbering), self.openings.is_none());
        let call = Call::read(&trapped, &program);
        if self.run.is_some() && self.answer_for_run(&trapped, &program, call) {
            return;
        }
        let Some(call) = call else {
            return self.listener.answer(trapped.id, Answer::Continue);
        };
        let unnamed = Path::new("(a path that is not known)");
        let handled = match gate::caught(|| self.handle(&program, call)) {
            // A program that has become another user is closed even to root, in a container.
            Ok(Err(Stop::Unknown(Unknown::Hidden)))
                if call.is_destructive() && !self.watch.has_leeway(Leeway::Privileges) =>
            {
                Err(self.refuse(&program, "change", unnamed, "backstop-unseen", None))
            }
            Ok(handled) => handled,
            Err(panic) => Err(self.refuse(&program, "change", unnamed, "internal", Some(io::Error::other(panic)))),
        };
        match handled {
            Err(Stop::Unknown(Unknown::Hidden)) if self.run.is_some() => {
                let answer = self.unseen(&program);
                self.listener.answer(trapped.id, answer);
            }
            Ok(answer) => self.listener.answer(trapped.id, answer),
            Err(Stop::Fails(error)) => self.listener.answer(trapped.id, Answer::Result(Err(error))),
            Err(Stop::Unknown(_)) => self.listener.answer(trapped.id, Answer::Continue),
            Err(Stop::Deferred) => {}
        }
    }

    fn handle(&mut self, program: &Program, call: Call) -> Handled {
        match call {
            Call::Open { name, flags, mode } => self.open(program, name, flags, mode),
            Call::Truncate { name, length } => self.truncate(program, name, length),
            Call::TruncateOpen { descriptor } => self.truncate_open(program, descriptor),
            Call::Remove { name, is_dir } => self.remove(program, name, is_dir),
            Call::Rename { from, to, flags } => self.rename(program, from, to, flags),
            Call::Link { from, to, flags } => self.link(program, from, to, flags),
            Call::Make { name, is_dir } => {
                let path = program.locate(name)?;
                if look(&path).is_none() {
                    self.clear_creation(program, &path, is_dir)?;
                }
                Ok(Answer::Continue)
            }
            Call::List { descriptor } => self.list(program, descriptor),
            // Landlock would refuse it without a word.
            Call::Mount { at } if self.openings.is_some() => {
                self.refuse(program, "mount", &program.spelling(at)?, "backstop-mount", None);
                Err(Stop::Fails(Errno::PERM))
            }
            Call::Mount { .. } => Ok(Answer::Continue),
            Call::Confine => {
                self.broker.note_self_confined(program);
                Ok(Answer::Continue)
            }
            Call::Message { address } => {
                let text = program.text(address, MAX_MESSAGE_BYTES)?;
                if let Ok((workspace, order)) = serde_json::from_slice::<(PathBuf, Order)>(&text)
                    && workspace == self.context.workspace.root
                    && self.is_guard(program)
                {
                    self.obey(order, true);
                }
                Ok(Answer::Result(Ok(())))
            }
        }
    }

    fn list(&mut self, program: &Program, descriptor: i32) -> Handled {
        let folder = fs::read_link(program.entry(format_args!("fd/{descriptor}"))).map_err(Unknown::from)?;
        let is_sealed = self.own().sealed.iter().any(|sealed| folder.starts_with(sealed)) && !self.is_guard(program);
        // It seems empty. An error would fail every search of the home folder that only passes through.
        Ok(if is_sealed { Answer::Result(Ok(())) } else { Answer::Continue })
    }

    /// What the judge makes of `touch`, unless that is to refuse it.
    fn judge(&mut self, program: &Program, path: &Path, touch: Touch) -> Handled<Ruling> {
        let ruling = self.watch.rule(path, touch, program);
        let operation = match touch {
            Touch::Append => "append to",
            Touch::Edit => "write to",
            Touch::Overwrite => "overwrite",
            Touch::Update | Touch::Replace => "replace",
            Touch::Delete => "delete",
            Touch::MoveAway => "move",
        };
        self.uphold(program, ruling, operation, path)
    }

    fn uphold(&mut self, program: &Program, ruling: Ruling, operation: &str, path: &Path) -> Handled<Ruling> {
        if let Some(ledger) = &mut self.ledger {
            ledger.bystanders.touched(path, ruling != Ruling::Go);
        }
        if operation != "create" && !matches!(ruling, Ruling::Refuse(_)) {
            self.tell_changed(path);
        }
        // A repository is refused at whichever file comes first, but what the user may allow is the whole errand.
        if let Ruling::Refuse(rule) = ruling
            && let Some(git_dir) = self.watch.discarded_in(path).or_else(|| nested_git_dir(path, rule))
        {
            if !self.is_allowed(&git_dir, rule, false) {
                return Err(self.refuse(program, "discard work in", &git_dir, rule, None));
            }
            self.watch.let_discard(git_dir);
            return Ok(Ruling::Save);
        }
        // A folder that holds anything has failed before this.
        let is_empty_folder = || operation == "delete" && look(path).is_some_and(|there| there.is_dir());
        match ruling {
            Ruling::Refuse(_) if self.is_own_business(program, path) => Ok(Ruling::Go),
            Ruling::Refuse(rule) if self.is_allowed(path, rule, is_empty_folder()) => Ok(Ruling::Save),
            Ruling::Refuse(rule) => {
                let quote = self.watch.quote(rule).map(io::Error::other);
                Err(self.refuse(program, operation, path, rule, quote))
            }
            _ => Ok(ruling),
        }
    }

    fn is_allowed(&mut self, path: &Path, rule: &str, is_empty_folder: bool) -> bool {
        self.ledger.as_mut().is_some_and(|it| it.pardons.cover(self.context.policy, path, rule, is_empty_folder))
    }

    fn widen_leave(&mut self, folder: &Path) {
        self.ledger.iter_mut().for_each(|ledger| ledger.pardons.widen(folder));
    }

    /// Returns once `path` may be touched: judged, and saved if need be.
    fn clear(&mut self, program: &Program, path: &Path, touch: Touch) -> Handled<()> {
        let ruling = self.judge(program, path, touch)?;
        self.save(program, path, ruling, touch)
    }

    fn save(&mut self, program: &Program, path: &Path, ruling: Ruling, touch: Touch) -> Handled<()> {
        let Some(saver) = self.ledger.as_mut().filter(|_| ruling != Ruling::Go).map(Ledger::saver) else {
            return Ok(());
        };
        let keeps_content = matches!(touch, Touch::Delete | Touch::Replace | Touch::Update);
        // A link would share its content with a descriptor that can still empty it. It remains the last resort.
        if keeps_content
            && !self.appended.is_empty()
            && look(path).is_some_and(|it| self.appended.contains(&identity(&it)))
        {
            saver.before_write(path).ok();
        }
        let saved = if keeps_content { saver.before_removal(path) } else { saver.before_write(path) };
        let ruling =
            if saved.is_err() && touch == Touch::Delete && self.watch.is_edited(path) { Ruling::Save } else { ruling };
        let changed = path.parent().filter(|_| keeps_content || touch == Touch::MoveAway).unwrap_or(path);
        self.unless_unsaved(program, saved, ruling, path, changed)
    }

    /// `changed` is what the call needs the right to write.
    fn unless_unsaved(
        &mut self,
        program: &Program,
        saved: io::Result<()>,
        ruling: Ruling,
        path: &Path,
        changed: &Path,
    ) -> Handled<()> {
        match saved {
            Err(_) if ruling == Ruling::Save && self.is_allowed(path, "backstop-unsaved", false) => Ok(()),
            // It may have been bound to fail anyway, as in an agent's sandbox.
            Err(cause) if ruling == Ruling::Save => Err(match rustix::fs::access(changed, Access::WRITE_OK) {
                Ok(()) => self.refuse(program, "destroy", path, "backstop-unsaved", Some(cause)),
                Err(error) => Stop::Fails(error),
            }),
            _ => Ok(()),
        }
    }

    fn clear_creation(&mut self, program: &Program, path: &Path, is_dir: bool) -> Handled<()> {
        if self.judge_creation(program, path, is_dir)? == Ruling::Save {
            // Without the note, undo leaves the new file. Nothing is lost.
            self.ledger.as_mut().map(|ledger| ledger.saver().before_creation(path));
        }
        Ok(())
    }

    fn judge_creation(&mut self, program: &Program, path: &Path, is_dir: bool) -> Handled<Ruling> {
        let ruling = self.watch.create(path, is_dir, program);
        let is_topmost = || path.parent().is_some_and(|folder| !self.watch.is_made(folder));
        if ruling == Ruling::Save && is_topmost() && self.watch.is_outside(path) {
            self.ledger.iter_mut().for_each(|ledger| ledger.made_outside(path));
        }
        let ruling = self.uphold(program, ruling, "create", path)?;
        self.widen_leave(path);
        self.tell_made(path, is_dir);
        Ok(ruling)
    }

    fn refuse(
        &mut self,
        program: &Program,
        operation: &str,
        path: &Path,
        rule: &str,
        cause: Option<io::Error>,
    ) -> Stop {
        match &mut self.ledger {
            Some(ledger) => ledger.refused(program.executable(), operation, path, rule, cause),
            None => {
                let told = format!("groundstop: REFUSED a start-up file's attempt to {operation} {}", path.display());
                writeln!(io::stderr(), "{}", groundstop_preflight::printable(&told)).ok();
            }
        }
        Stop::Fails(Errno::ACCESS)
    }

    fn is_walled(&self, lets: impl FnOnce(&Openings) -> bool) -> bool {
        self.openings.as_ref().is_some_and(|openings| !lets(openings))
    }

    fn own(&self) -> &Own {
        self.own.get_or_init(|| {
            let binaries = gate::own_binaries().into_iter().filter_map(|path| path.canonicalize().ok()).collect();
            let Ok(places) = Places::find() else { return Own { binaries, ..Own::default() } };
            // An interactive shell may start before anything has made it.
            let state_dir = places.state_dir.ancestors().find_map(|at| {
                Some(at.canonicalize().ok()?.iter().chain(places.state_dir.strip_prefix(at).ok()?).collect::<PathBuf>())
            });
            let places = state_dir.clone().map(|state_dir| Places { state_dir, ..places });
            let sealed = places.iter().flat_map(Places::sealed_folders).collect();
            let approvals = places.map(|places| Approvals::new(&places).granted_folder().to_owned());
            Own { binaries, state_dir, sealed, approvals }
        })
    }

    fn is_guard(&self, program: &Program) -> bool {
        self.own().binaries.iter().any(|own| own == program.executable())
    }

    /// A shim inside the command writes the log, and `groundstop undo` reads the store. Neither grants approvals.
    fn is_own_business(&self, program: &Program, path: &Path) -> bool {
        let is_in = |folder: &Option<PathBuf>| folder.as_ref().is_some_and(|folder| path.starts_with(folder));
        is_in(&self.own().state_dir) && !is_in(&self.own().approvals) && self.is_guard(program)
    }
}

/// The `.git` of the repository inside the workspace, if `rule` keeps `path` for the history in it.
fn nested_git_dir(path: &Path, rule: &str) -> Option<PathBuf> {
    (rule == "unpushed-repository").then(|| path.ancestors().find(|at| at.ends_with(".git")))?.map(Path::to_owned)
}

/// What is at `path` itself.
fn look(path: &Path) -> Option<Metadata> {
    fs::symlink_metadata(path).ok()
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
