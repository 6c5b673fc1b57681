//! What every way of starting the shim shares: settling a verdict, running the shell, and closing the record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use groundstop_evidence::{Backstop, Outcome, Protection};
use groundstop_preflight::{
    Action, Boundary, Decision, Fault, Finding, MAX_COMMAND_BYTES, Need, STACK_BYTES, Shell, Verdict,
};

use super::invocation::Invocation;
use super::link::{Link, Request};
use super::say;
use crate::backstop::{self, Brief, Order, Orders};
use crate::enclosure;
use crate::execute::{Ended, Runner, Running};
use crate::gate::{self, Admission, Caller};
use crate::origin::Origin;
use crate::sys::Inheritance;

pub(super) struct Guard {
    pub(super) invocation: Invocation,
    pub(super) origin: Origin,
    runner: Runner,
    /// The record of what is running now.
    running: Mutex<Option<Admission<'static>>>,
    /// The person has chosen to carry on while the policy or the log is broken.
    faults_waived: AtomicBool,
    /// Set once the shell has started.
    watched: OnceLock<Watched>,
}

struct Watched {
    protection: Protection,
    orders: Option<Orders>,
}

/// What a shell that asks for its verdicts will run.
pub(super) enum Purpose {
    /// Only the user's start-up files.
    Rehearsal,
    /// Commands, in which preflight has so far seen these.
    Commands(Vec<Need>),
}

impl Guard {
    /// It lives as long as the process, since the thread that serves the shell is never waited for.
    pub(super) fn new(runner: Runner, invocation: Invocation, origin: Origin) -> &'static Self {
        let (running, watched) = (Mutex::default(), OnceLock::new());
        Box::leak(Box::new(Self { invocation, origin, runner, running, faults_waived: false.into(), watched }))
    }

    /// The caller as the running shell describes itself.
    pub(super) fn caller_for<'a>(&'a self, link: &'a Link, request: &'a Request) -> Caller<'a> {
        let cwd = request.cwd.as_deref().unwrap_or(Path::new("/(a folder that was removed)"));
        let has_backstop = self.watched.get().map(|watched| watched.protection.backstop != Backstop::None);
        Caller { cwd: Some(cwd), environment: link, has_backstop, ..self.origin.caller() }
    }

    /// What `text` will need of the backstop, as far as that shows before the shell has read its start-up files.
    pub(super) fn foresee(&self, text: &[u8]) -> Vec<Need> {
        let caller = Caller { has_backstop: Some(true), ..self.origin.caller() };
        let action = Action::Command { text: &String::from_utf8_lossy(text), shell: &self.invocation.parsed.shell };
        if caller.by_person { Vec::new() } else { gate::judge(&caller, &action).needs }
    }

    /// Whether the action may run. If it is blocked, this says why, and lets a person overrule.
    pub(super) fn settle(&'static self, admission: Admission<'_>, link: Option<&Link>) -> bool {
        if link.is_some_and(Link::was_interrupted) {
            admission.record_outcome(Outcome::NotStarted("the check was interrupted".to_owned())).ok();
            return false;
        }
        if admission.is_blocked() {
            if !self.is_overruled(&admission, link) {
                return false;
            }
            admission.record_override().ok();
        }
        if let Some(watched) = self.watched.get() {
            let charge = admission.charge();
            let protection = backstop::with_snapshot(&watched.protection, &charge, &self.origin.caller());
            watched.orders.as_ref().inspect(|orders| orders.send(&Order::Begin(charge)));
            report(&protection, &admission);
        }
        *self.running.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(admission.with_relay(self.origin.caller().relay));
        true
    }

    fn is_overruled(&self, admission: &Admission<'_>, link: Option<&Link>) -> bool {
        let mut blocking = admission.verdict.findings.iter().filter(|finding| finding.decision == Decision::Blocked);
        let only_faults = blocking.all(is_broken_set_up);
        if only_faults && self.faults_waived.load(Ordering::Relaxed) {
            return true;
        }
        say(admission.refusal());
        if !self.origin.by_person {
            return false;
        }
        let choices = if only_faults { "[y/N, or a for always in this shell]" } else { "[y/N]" };
        let Ok(mut terminal) = File::options().read(true).write(true).open("/dev/tty") else { return false };
        write!(terminal, "Run it anyway? {choices} ").ok();
        let answer = link.map_or_else(|| BufReader::new(terminal).lines().next()?.ok(), Link::read_terminal);
        match answer.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => true,
            "a" | "always" if only_faults => {
                self.faults_waived.store(true, Ordering::Relaxed);
                true
            }
            _ => false,
        }
    }

    /// Adds the outcome to the record of what was running, if anything was.
    pub(super) fn close_record(&self, outcome: impl Into<Outcome>) {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        if running.is_some() {
            self.watched.get().and_then(|watched| watched.orders.as_ref()).inspect(|orders| orders.send(&Order::End));
        }
        // It has run by now, and its own exit status matters more to the caller than this failure.
        running.take().map(|admission| admission.record_outcome(outcome));
    }

    /// Runs a shell whose commands are admitted already, and returns its exit code.
    pub(super) fn run(&self, command: Command) -> io::Result<i32> {
        let ended = self.start(command, self.inheritance(), &Purpose::Commands(Vec::new())).and_then(Running::wait);
        Ok(self.record_end(ended)?.exit_code())
    }

    fn start(&self, command: Command, inheritance: Inheritance, purpose: &Purpose) -> io::Result<Running> {
        let charge = self.running.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(Admission::charge);
        let mut needs = match purpose {
            Purpose::Rehearsal => return self.runner.start(command, inheritance),
            Purpose::Commands(needs) => needs.clone(),
        };
        needs.extend(charge.iter().flat_map(|charge| charge.needs.clone()));
        // A contract makes room for no program.
        needs.retain(|_| !enclosure::is_bound());
        let brief = Brief { caller: self.origin.caller(), charge, needs };
        let (running, protection) = self.runner.start_watched(command, inheritance, &brief)?;
        // Each line of a shell inside a guarded command is a command of its own, to the keeper as in the log.
        let is_nested = protection.backstop == Backstop::Inherited && self.invocation.takes_entries();
        let outer = self.origin.workspace.as_ref().filter(|_| is_nested).and_then(Orders::for_outer_keeper);
        let watched = self.watched.get_or_init(|| Watched { protection, orders: running.orders().or(outer) });
        self.running
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(|admitted| report(&watched.protection, admitted));
        Ok(running)
    }

    /// Runs a shell that sources `hooks` through `link`, and asks `serve` before it runs anything.
    pub(super) fn run_linked(
        &self,
        command: Command,
        mut link: Link,
        hooks: String,
        purpose: &Purpose,
        serve: impl FnOnce(&Link) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Ended> {
        let mut inheritance = self.inheritance();
        inheritance.descriptors.extend(link.descriptors());
        inheritance.needed_signal = self.invocation.takes_entries().then_some(libc::SIGURG);
        let running = self.start(command, inheritance, purpose)?;
        // However the thread ends, the link closes, and the shell takes that for a refusal.
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            if let Err(error) = link.send_hooks(&hooks).and_then(|()| serve(&link)) {
                say(format_args!("groundstop: {error}"));
            }
        })?;
        running.wait()
    }

    pub(super) fn record_end(&self, ended: io::Result<Ended>) -> io::Result<Ended> {
        match &ended {
            Ok(ended) => self.close_record(ended.status),
            Err(error) => self.close_record(Outcome::NotStarted(error.to_string())),
        }
        ended
    }

    fn inheritance(&self) -> Inheritance {
        let rc_copy = self.invocation.rc_copy.get();
        Inheritance { descriptors: rc_copy.iter().map(|copy| copy.as_raw_fd()).collect(), needed_signal: None }
    }
}

/// Puts on an admitted command's record what it runs under, and warns if that will be in its way.
fn report(protection: &Protection, admission: &Admission<'_>) {
    let needs = &admission.verdict.needs;
    // The decision is on the record. One without this claims no more than preflight.
    admission.record_protection(backstop::of_command(protection, needs)).ok();
    if let Some(program) = backstop::hindered(protection, needs) {
        say(format_args!(
            "groundstop: {} may not work under the backstop that this shell already has. \
                 If it fails, run it as a command of its own, outside this shell.",
            groundstop_preflight::printable(program)
        ));
    }
}

fn is_broken_set_up(finding: &Finding) -> bool {
    let rules = [Fault::BrokenPolicy, Fault::Evidence].map(|fault| Verdict::fault(fault, "").findings);
    rules.iter().flatten().any(|fault| fault.rule == finding.rule)
}

/// Whether `verdict` found real harm, as opposed to something that it could not work out.
pub(super) fn is_certain_harm(verdict: &Verdict) -> bool {
    verdict.findings.iter().any(|finding| {
        finding.decision == Decision::Blocked && finding.boundary.is_some_and(|at| at != Boundary::UnresolvedTarget)
    })
}

/// Judges and records bytes that are to run as shell text.
pub(super) fn admit_text<'a>(caller: &Caller<'a>, text: &[u8], shell: &Shell) -> Admission<'a> {
    const SHOWN_OF_OVERSIZED: usize = 1024;
    if text.len() > MAX_COMMAND_BYTES {
        let start = String::from_utf8_lossy(&text[..SHOWN_OF_OVERSIZED]);
        return gate::refuse(caller, &start, Fault::Limit, "the command is longer than 1 MiB");
    }
    let cause = match str::from_utf8(text) {
        // Shells drop or keep a NUL as they please, so what would run is not known.
        Ok(text) if text.contains('\0') => "the command contains a NUL byte",
        Ok(text) => return gate::admit(caller, &Action::Command { text, shell }),
        Err(_) => "the command is not UTF-8",
    };
    gate::refuse(caller, &String::from_utf8_lossy(text), Fault::BadInput, cause)
}

/// Nothing can be judged in a folder that was removed or whose name is not UTF-8, but there must be a way out of it.
pub(super) fn with_way_out<'a>(caller: Caller<'a>, request: &Request, text: &[u8]) -> Caller<'a> {
    let only_leaves = || {
        let text = String::from_utf8_lossy(text);
        matches!(text.split_whitespace().next(), Some("cd" | "popd" | "exit" | "logout"))
            && !text.trim().contains([';', '&', '|', '<', '>', '(', '`', '\n'])
    };
    let is_stuck = request.cwd.as_deref().and_then(Path::to_str).is_none();
    if is_stuck && only_leaves() { Caller { cwd: Some(Path::new("/")), ..caller } } else { caller }
}
