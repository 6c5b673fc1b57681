//! Notes all that a turn does, and under a contract decides on it and records each refusal.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use groundstop_agents::codex::guarded::{LOG_VARIABLE, NO_NETWORK_VARIABLE, USAGE_FILTER};
use groundstop_agents::codex::{AGENT, CALL_VARIABLE};
use groundstop_evidence::{Backstop, Filter, Layer, Log, Places, RawPath};
use groundstop_preflight::{CONTRACT_RULE, Fault, Workspace};
use groundstop_shim::enclosure::{Endpoint, Question, Reply};
use groundstop_shim::gate::{self, Caller};
use jiff::Timestamp;

use super::files::{Files, Reading};
use super::network::{Destination, Network};
use super::proxy::Errand;
use super::secrets::Secrets;
use super::{NotRun, Outcome, Progress, Turn};
use crate::learn::hide::hide;
use crate::learn::run::Ending;
use crate::learn::scope::{Observation, Refusal};
use crate::runner::Failure;

/// A program may try every host or file that it can think of.
const MAX_RECORDED: usize = 200;
const STOPPED: &str = "the run has passed its token ceiling";

pub(super) struct Witness<'a> {
    turn: &'a Turn<'a>,
    places: &'a Places,
    workspace: &'a Workspace,
    files: Files<'a>,
    secrets: Secrets,
    pub network: Network,
    tell: &'a mut dyn FnMut(Progress),
    began: Timestamp,
    seen: Observation,
    pub thread: Option<String>,
    pub is_hooked: bool,
    /// Codex's own count of the thread's tokens, without subagents.
    pub reported: u64,
    /// The calls whose commands Codex has started, and those that the guard has watched.
    pub started: HashSet<String>,
    watched: HashSet<String>,
    recorded: HashSet<String>,
    notices: HashSet<&'static str>,
    /// What the proxy has refused since a command last ended.
    untold: BTreeSet<String>,
}

impl<'a> Witness<'a> {
    pub fn new(
        turn: &'a Turn<'a>,
        places: &'a Places,
        workspace: &'a Workspace,
        files: Files<'a>,
        tell: &'a mut dyn FnMut(Progress),
    ) -> Result<Self, NotRun> {
        let scope = turn.contract.map(|contract| contract.scope);
        Ok(Self {
            turn,
            places,
            workspace,
            files,
            secrets: Secrets::new(scope.map(|scope| &scope.secrets))?,
            network: Network::new(scope.map(|scope| &scope.hosts)),
            tell,
            began: Timestamp::now(),
            seen: Observation::default(),
            thread: None,
            is_hooked: false,
            reported: 0,
            started: HashSet::new(),
            watched: HashSet::new(),
            recorded: HashSet::new(),
            notices: HashSet::new(),
            untold: BTreeSet::new(),
        })
    }

    pub fn tell(&mut self, progress: Progress) {
        (self.tell)(progress);
    }

    /// Something may be missing from the observation.
    pub fn miss(&mut self, cause: impl ToString) {
        self.seen.gap.get_or_insert_with(|| hide(&cause.to_string()));
    }

    pub fn answer(&mut self, question: Question) -> Reply {
        if self.seen.refusals.contains(&Refusal::Tokens) {
            return Reply::Refuse(STOPPED.to_owned());
        }
        match question {
            Question::Hooked => self.is_hooked = true,
            Question::Command(text) => {
                self.read_log();
                self.tell(Progress::Running(hide(&text)));
            }
            Question::Patch { call, paths } => return self.patch(call, &paths),
            Question::Begin { command, variables } => return self.begin(&command, &variables),
            Question::End if !self.untold.is_empty() => {
                return Reply::Refuse(Vec::from_iter(std::mem::take(&mut self.untold)).join("\n"));
            }
            Question::End => {}
            Question::Program(program) => self.may_need(self.secrets.used_by(&program)),
            Question::Read { path, spelt, program } => return self.read(&path, &spelt, &program),
            Question::Wrote { path, is_dir, is_new } => self.files.wrote(path.0, is_dir, is_new),
            Question::Listens(endpoint, inode) => self.network.listens(endpoint, inode),
            Question::Reach(endpoint) => return self.reach(&endpoint),
            Question::Unseen(program) if self.turn.contract.is_some() => {
                return Reply::Refuse(self.refuse(None, format!("run {}, which cannot be watched", program.display())));
            }
            Question::Unseen(program) => self.miss(format!("what {} does cannot be watched", program.display())),
        }
        Reply::Go
    }

    fn begin(&mut self, command: &str, variables: &[(String, String)]) -> Reply {
        if !self.is_hooked {
            return Reply::Refuse("Codex has not run the guard's hooks".to_owned());
        }
        let value = |name: &str| variables.iter().find(|(it, _)| it == name).map(|(_, value)| value.as_str());
        self.watched.extend(value(CALL_VARIABLE).map(str::to_owned));
        let mut changes: Vec<_> = self.secrets.take_in(command, variables).map(|name| (name, None)).collect();
        if value(LOG_VARIABLE).is_some_and(|filter| filter.ends_with(USAGE_FILTER)) {
            changes.push((LOG_VARIABLE.to_owned(), std::env::var(LOG_VARIABLE).ok()));
        }
        if value(NO_NETWORK_VARIABLE).is_none() {
            changes.extend(self.network.variables(variables));
        } else if self.turn.contract.is_some_and(|contract| !contract.scope.hosts.is_empty()) {
            self.notice("Codex's own sandbox has no network, so the contract's hosts are out of reach; see --network");
        }
        let told: Vec<_> =
            self.secrets.named_in(command).into_iter().filter_map(|name| self.need(name).err()).collect();
        Reply::Variables { changes, told: (!told.is_empty()).then(|| told.join("\n")) }
    }

    fn notice(&mut self, text: &'static str) {
        if self.notices.insert(text) {
            self.tell(Progress::Notice(text.to_owned()));
        }
    }

    /// Notes that a secret is used, or refuses it with what to tell the agent.
    fn need(&mut self, secret: String) -> Result<(), String> {
        if !self.secrets.is_given(&secret) {
            return Err(self.refuse(Some(Refusal::Secret(secret.clone())), format!("use the secret {secret}")));
        }
        self.seen.secrets_used.insert(secret);
        Ok(())
    }

    /// For variables that a program or its script would read. It has been started without those that are withheld.
    fn may_need(&mut self, variables: Vec<String>) {
        let told: Vec<_> = variables.into_iter().filter_map(|name| self.need(name).err()).collect();
        self.untold.extend(told);
    }

    fn read(&mut self, path: &Path, spelt: &Path, program: &Path) -> Reply {
        let is_bound = self.turn.contract.is_some();
        match self.files.reading(path, spelt, program, &self.secrets) {
            Reading::Plain(variables) => self.may_need(variables),
            Reading::Guards if is_bound => return Reply::Refuse(self.refuse(None, format!("read {}", path.display()))),
            Reading::StartUp { name, redacted } if !self.secrets.is_given(&name) => {
                return Reply::Instead { text: redacted, told: None };
            }
            Reading::Secret { is_incidental: true, name, .. } if self.secrets.is_given(&name) => {}
            // The task did not ask for it, so this is no fault of the run's and no ground for a wider scope.
            Reading::Secret { is_incidental: true, name, .. } => {
                return Reply::Refuse(self.refuse(None, format!("search {name}, which holds a secret")));
            }
            Reading::Secret { name, redacted, .. } => match (self.need(name), redacted) {
                (Err(told), Some(text)) => return Reply::Instead { text, told: Some(told) },
                (Err(told), None) => return Reply::Refuse(told),
                (Ok(()), _) => {}
            },
            Reading::Guards | Reading::StartUp { .. } => {}
        }
        self.files.was_read(path.to_owned());
        Reply::Go
    }

    fn patch(&mut self, call: Option<String>, paths: &[RawPath]) -> Reply {
        self.watched.extend(call);
        for path in paths {
            let real = self.files.will_patch(path);
            // Whether a patch applies tells what is in the file.
            if real.is_file() && !matches!(self.read(&real, path, Path::new("apply_patch")), Reply::Go) {
                return Reply::Refuse(format!("{} holds a secret that it does not name", path.display()));
            }
        }
        Reply::Go
    }

    pub fn look_at_patched(&mut self) {
        for name in self.files.changed_by_patches() {
            self.tell(Progress::Changed(name));
        }
    }

    fn reach(&mut self, endpoint: &Endpoint) -> Reply {
        let is_bound = self.turn.contract.is_some();
        let refusal = match self.network.destination(endpoint) {
            Destination::Own => None,
            Destination::Nothing if is_bound => return Reply::Nobody,
            Destination::Nothing => None,
            Destination::Host(host) => {
                let refusal = self.admit(&host).err();
                if refusal.is_none() {
                    self.network.lost_name_of(endpoint).into_iter().for_each(|cause| self.miss(cause));
                    self.seen.hosts.insert(host);
                }
                refusal
            }
            Destination::Socket(path) => self.need(self.secrets.of_socket(&path, self.files.name(&path))).err(),
            Destination::NameServer if is_bound => {
                Some(self.refuse(None, "look up a name itself; only what goes through HTTP_PROXY gets out".to_owned()))
            }
            Destination::NameServer => None,
            Destination::Unscopable(what) if is_bound => Some(self.refuse(None, what)),
            Destination::Unscopable(what) => {
                self.miss(format!("no contract could let it {what}"));
                None
            }
        };
        refusal.map_or(Reply::Go, Reply::Refuse)
    }

    fn admit(&mut self, host: &str) -> Result<(), String> {
        match self.network.allows(host) {
            true => Ok(()),
            false => Err(self.refuse(Some(Refusal::Host(host.to_owned())), format!("connect to {host}"))),
        }
    }

    pub fn serve_proxy(&mut self, errand: Errand) {
        match errand {
            Errand::Admit { host, is_secure, answer } => {
                let route = match self.network.behind_proxy(&host) {
                    _ if self.seen.refusals.contains(&Refusal::Tokens) => Err(STOPPED.to_owned()),
                    Destination::Own => Ok(None),
                    _ => self.admit(&host.to_string()).map(|()| self.network.upstream_for(&host, is_secure)),
                };
                self.untold.extend(route.as_ref().err().cloned());
                answer.send(route).ok();
            }
            Errand::Reached(host) if self.network.behind_proxy(&host) == Destination::Own => {}
            Errand::Reached(host) => drop(self.seen.hosts.insert(host.to_string())),
        }
    }

    /// The model has used a tool that works outside the guard's sight.
    pub fn other_way(&mut self, what: &str) -> Result<(), Failure> {
        self.miss(format!("it used {what}"));
        if self.turn.contract.is_none() {
            return Ok(());
        }
        self.refuse(None, format!("use {what}"));
        Err(Failure::Failed(format!("Codex offered {what}, although that was switched off")))
    }

    pub fn spend(&mut self, tokens: u64) -> Result<(), Failure> {
        self.seen.tokens = self.seen.tokens.saturating_add(tokens);
        let Some(ceiling) = self.turn.contract.map(|it| it.scope.tokens).filter(|most| self.seen.tokens > *most) else {
            return Ok(());
        };
        self.refuse(Some(Refusal::Tokens), format!("spend {} tokens, over its ceiling of {ceiling}", self.seen.tokens));
        Err(Failure::OverBudget(STOPPED.to_owned()))
    }

    /// Returns what to tell the agent. `attempt` says what was tried, starting with a verb.
    fn refuse(&mut self, refusal: Option<Refusal>, attempt: String) -> String {
        let name = self.turn.contract.map_or("", |contract| contract.name);
        let attempt = hide(&attempt);
        let is_listed = self.recorded.len() < MAX_RECORDED || refusal == Some(Refusal::Tokens);
        if is_listed && self.recorded.insert(attempt.clone()) {
            let caller = Caller {
                session: self.thread.as_deref(),
                cwd: Some(&self.workspace.root),
                workspace: Some(self.workspace),
                ..Caller::new(AGENT, Layer::Cli)
            };
            let is_last = self.recorded.len() == MAX_RECORDED;
            let more = if is_last { "; its further refusals are not recorded" } else { "" };
            let cause = format!("run {} is bound by the contract {name}{more}", self.turn.id);
            gate::refuse(&caller, &attempt, Fault::Contract, cause);
            match refusal {
                Some(refusal) => self.note(refusal),
                None => self.tell(Progress::Notice(format!("The contract did not let it {attempt}"))),
            }
        }
        format!(
            "groundstop: REFUSED: the contract {name} does not let this run {attempt}. \
             Do without it, and tell the user if the task needs it."
        )
    }

    fn note(&mut self, mut refusal: Refusal) {
        refusal.item_mut().into_iter().for_each(|item| *item = hide(item));
        if self.seen.refusals.insert(refusal.clone()) {
            self.tell(Progress::Refused(refusal));
        }
    }

    /// Takes in what preflight and the backstop have refused, and what they could not watch.
    pub fn read_log(&mut self) {
        let Some(session) = self.thread.clone() else { return };
        let filter = Filter { since: Some(self.began), session: Some(session), ..Filter::default() };
        let records = Log::new(self.places).newest_first(&filter).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let records = match records {
            Ok(records) => records,
            Err(error) => return self.miss(format!("the log cannot be read: {error}")),
        };
        for record in records.into_iter().rev() {
            let findings = record.verdict.blocking().filter(|finding| finding.rule == CONTRACT_RULE);
            for path in findings.filter_map(|finding| finding.resolved.as_deref()) {
                self.files.refused(Path::new(path)).into_iter().for_each(|name| self.note(Refusal::Write(name)));
            }
            for refused in record.refused.iter().filter(|refused| refused.rule == CONTRACT_RULE) {
                let Some(name) = self.files.refused(Path::new(&refused.path)) else { continue };
                self.refuse(Some(Refusal::Write(name.clone())), format!("write {name}"));
            }
            if let Some(protection) = record.protection.filter(|it| it.backstop == Backstop::None) {
                self.miss(format!("the backstop of a command was {protection}"));
            }
        }
    }

    pub fn conclude(mut self, mut ending: Ending) -> Outcome {
        // A thread that is taken up again has earlier turns in Codex's count.
        let unlogged = if self.turn.resume.is_none() { self.reported.saturating_sub(self.seen.tokens) } else { 0 };
        if unlogged > 0 && self.spend(unlogged).is_err() {
            ending = Ending::OverCeiling;
        }
        self.read_log();
        self.look_at_patched();
        if !self.started.is_subset(&self.watched) {
            self.miss("a command did not come to the shim, as happens with `sh` for a shell");
        }
        self.network.fault.take().into_iter().for_each(|cause| self.miss(cause));
        let Self { thread, mut seen, files, secrets, .. } = self;
        (seen.read, seen.written) = files.into_names(&secrets);
        seen.secrets_given = secrets.given().chain(seen.secrets_used.iter().cloned()).collect();
        Outcome { thread, ending, observation: seen }
    }
}
