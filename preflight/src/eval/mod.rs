//! A model of the shell. It walks the syntax tree along every way that the command could go, and hands each effect to
//! the judge with the disk as the steps before would have left it.

mod arithmetic;
mod braces;
mod builtins;
mod call;
mod changing;
mod code;
mod conditions;
mod declarations;
mod directories;
mod elsewhere;
mod expand;
mod hindsight;
mod loops;
mod parameters;
mod reading;
mod redirects;
mod state;
mod statements;
mod streams;
mod targets;
mod variables;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

pub use changing::Write;
pub use expand::split_assignment;
pub use hindsight::{Account, Hindsight, Invocation};
pub use state::{End, Flow, State, Status, joined};
pub use streams::{Input, Output};
pub use targets::Targets;
pub use variables::Value;

use variables::{Binding, CWD};

use crate::arg::{Source, Spelling};
use crate::disk::{Disk, Origin};
use crate::effect::{Change, Effect};
use crate::judge::{Findings, Judge, Writer};
use crate::limits::{MAX_COMBINATIONS, MAX_STEPS};
use crate::{Arrangement, Context, Decision, EffectKind, Need, Span, Verdict, text};

/// Once a command is blocked beyond the user's power to allow it, further effects only fill out the refusal. This many are enough.
const EFFECTS_AFTER_BLOCK: usize = 200;

/// What a trap's handler runs under. It runs after an early exit too, so there a variable may well be unset.
const TRAP: &str = "trap handler";

/// Working out what `find` or `cat` would print is slow and seldom matters, so it is first left unknown. If that
/// turns out to matter, the command is evaluated again in detail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Detail {
    NotYetSkipped,
    Skipped,
    Needed,
    Full,
}

/// Which of several possible values each read takes, on this try at one command.
#[derive(Default)]
struct Choices {
    /// For each read: the index taken, and how many there are.
    taken: Vec<(usize, usize)>,
    next: usize,
    /// On this try, code behind the command reads as unset a variable that it sets on another path. Branches are
    /// joined without their conditions, so after a further test this may be a path that cannot happen.
    assumes_unset: bool,
}

/// One evaluation of one action.
pub struct Run<'a> {
    pub context: &'a Context<'a>,
    pub judge: &'a Judge<'a>,
    /// The code being evaluated.
    source: Rc<Source>,
    findings: Findings,
    changes: BTreeSet<Change>,
    needs: BTreeSet<Need>,
    arrangements: Vec<Arrangement>,
    opaque: bool,
    effects_left: usize,
    detail: Detail,
    choices: Choices,
    steps_left: usize,
    /// What is left for all followed scripts together.
    script_steps_left: usize,
    /// A limit was passed, so nothing more is evaluated.
    halted: bool,
    /// Functions, scripts and shells now running, innermost last.
    calls: Vec<Rc<str>>,
    nesting: usize,
    /// Loops that `break` could leave.
    loops: usize,
    /// Folder entries that globs and searches have looked at.
    pub visited: usize,
    /// Variables that code behind the command has set since it last tested anything.
    untested: BTreeSet<String>,
    fresh_names: usize,
    /// A failure here does not trigger `set -e`.
    in_condition: bool,
    /// This is the body of a loop over files that were found, not named.
    pub sweeping: bool,
    /// Words that a task runner found, and wrote into the shell text that is now running.
    pub found_words: BTreeSet<String>,
    /// The files that have been read, and where among them the current statement's start.
    reads: Vec<PathBuf>,
    reads_from: usize,
    /// The last secret read, and the word that named it.
    secret: Option<(PathBuf, Spelling)>,
    /// The other machine or container that the code being evaluated runs on.
    visit: Option<Rc<elsewhere::Visit>>,
    /// The command has listed the crontab into a file or a pipe.
    pub has_kept_crontab: bool,
    /// What is making the changes now.
    pub writer: Writer,
    /// The action has already run, so its effects are noted and not judged.
    notes: Option<hindsight::Notes<'a>>,
}

/// Evaluates `text` with `evaluate`, which is given a fresh run and the state that a command starts in.
pub fn verdict(
    context: &Context<'_>,
    text: &str,
    will_run: bool,
    evaluate: impl Fn(&mut Run<'_>, State, &Spelling),
) -> Verdict {
    let judge = Judge::new(context);
    let source = Rc::new(Source { text: text.into(), anchor: None, file: None, line: None, followed: false });
    let attempt = |detail: Detail| {
        let mut run = Run::new(context, &judge, source.clone(), detail);
        let state = run.first_state();
        evaluate(&mut run, state, &Spelling::whole(source.clone()));
        run
    };
    let mut run = attempt(Detail::NotYetSkipped);
    if run.detail == Detail::Needed || run.detail == Detail::Skipped && run.findings.is_blocked() {
        run = attempt(Detail::Full);
    }
    let verdict = Verdict::from_findings(run.findings.finish(&context.workspace.root));
    let mut verdict = Verdict {
        opaque: run.opaque,
        changes: run.changes.into_iter().collect(),
        needs: run.needs.into_iter().collect(),
        ..verdict
    };
    if will_run && verdict.is_blocked() {
        verdict.foresight.arrangements = run.arrangements.into();
    } else if will_run && !(verdict.changes.is_empty() && run.arrangements.is_empty()) {
        verdict.foresight = judge.foresight(&verdict, run.arrangements);
    }
    verdict
}

impl<'a> Run<'a> {
    fn new(context: &'a Context<'a>, judge: &'a Judge<'a>, source: Rc<Source>, detail: Detail) -> Self {
        Self {
            context,
            judge,
            source,
            findings: Findings::default(),
            changes: BTreeSet::new(),
            needs: BTreeSet::new(),
            arrangements: Vec::new(),
            opaque: false,
            effects_left: EFFECTS_AFTER_BLOCK,
            detail,
            choices: Choices::default(),
            steps_left: MAX_STEPS,
            script_steps_left: MAX_STEPS,
            halted: false,
            calls: Vec::new(),
            nesting: 0,
            loops: 0,
            visited: 0,
            untested: BTreeSet::new(),
            fresh_names: 0,
            in_condition: false,
            sweeping: false,
            found_words: BTreeSet::new(),
            reads: Vec::new(),
            reads_from: 0,
            secret: None,
            visit: None,
            has_kept_crontab: false,
            writer: Writer::Hand,
            notes: None,
        }
    }

    fn first_state(&self) -> State {
        let mut state = State { disk: Disk::of_this_moment(), ..State::default() };
        let given = self.context.cwd.to_string_lossy();
        let physical =
            state.disk.resolve(self.context.cwd, &given, true).unwrap_or_else(|| self.context.cwd.to_owned());
        state.variables.set(CWD, Value::scalar(physical.to_string_lossy()));
        // A shell keeps the PWD that it is given if that is another name of the working directory.
        let inherited =
            self.context.environment.variable("PWD").and_then(|variable| variable.values.into_iter().next());
        let is_alias = |name: &String| {
            name.starts_with('/')
                && (*name == given || state.disk.resolve(&physical, name, true).as_ref() == Some(&physical))
        };
        let logical = inherited.filter(is_alias).unwrap_or_else(|| physical.to_string_lossy().into_owned());
        state.variables.export("PWD", &logical);
        state
    }

    fn spelling(&self, span: Span) -> Spelling {
        Spelling { source: self.source.clone(), span }
    }

    /// Hands an effect to the judge. `disk` is as the effect finds it.
    pub fn emit(&mut self, disk: &Disk, effect: Effect<'_>, spelling: &Spelling) {
        if self.detail == Detail::Needed || self.effects_left == 0 || self.emit_elsewhere(effect, spelling) {
            return;
        }
        if self.is_looking_back() {
            return self.look_back_at(&effect);
        }
        let is_final = self.findings.is_final();
        match effect {
            Effect::RunOpaque { program } => {
                self.opaque = true;
                if self.context.policy.strict {
                    self.findings.add_built_in("strict-opaque", effect.kind(), spelling, program);
                }
            }
            Effect::Delete { .. } | Effect::Overwrite { .. } | Effect::Permissions { .. }
                if self.choices.assumes_unset && self.is_outside_home(disk, &effect) =>
            {
                self.emit(disk, Effect::RunOpaque { program: "a path on which a variable is unset" }, spelling)
            }
            Effect::Uncertain { .. } if self.need_detail() => {}
            Effect::Uncertain { cause, .. } if self.source.followed => {
                self.emit(disk, Effect::RunOpaque { program: cause }, spelling)
            }
            Effect::Uncertain { rule, kind, cause } => self.findings.add_built_in(rule, kind, spelling, cause),
            Effect::Ruled { rule, detail } => {
                self.findings.add(rule, effect.kind(), spelling, None, detail);
                self.effects_left -= usize::from(is_final && rule.decision == Decision::Blocked);
            }
            _ => {
                self.effects_left -= usize::from(is_final);
                self.note_change(disk, &effect);
                let breach = self.judge.mission_objection(disk, &effect, self.present_writer());
                for mut objection in breach.into_iter().chain(self.judge.objections(disk, &effect)) {
                    if let Some(script) = &self.source.file {
                        self.judge.excuse_tool(script, &mut objection);
                    }
                    self.findings.add_objection(&objection, effect.kind(), spelling);
                }
            }
        }
    }

    /// Whether `effect` lands where a path does when the variable at its start is empty.
    fn is_outside_home(&self, disk: &Disk, effect: &Effect<'_>) -> bool {
        let is_the_users = |path: &PathBuf| path.starts_with(self.context.home) || self.judge.is_own_place(path);
        self.judge.objections(disk, effect).iter().any(|objection| !is_the_users(&objection.resolved))
    }

    fn note_change(&mut self, disk: &Disk, effect: &Effect<'_>) {
        if let Effect::Create { path } = *effect {
            self.arrangements.push(Arrangement::Create(path.to_owned()));
        }
        let (Effect::Delete { path, .. }
        | Effect::Overwrite { path, .. }
        | Effect::Edit { path, .. }
        | Effect::Move { from: path, .. }) = *effect
        else {
            return;
        };
        self.predict_below(disk, path, effect.kind());
    }

    /// Notes a change to what is at and under `path`, which needs no judging.
    pub fn predict_below(&mut self, disk: &Disk, path: &std::path::Path, effect: EffectKind) {
        let moved_in = disk.changes_below(path).filter_map(|(_, entry)| entry.cloned());
        for entry in disk.entry(path).into_iter().chain(moved_in) {
            if let Origin::Real(path) = entry.origin {
                self.changes.insert(Change { path, effect });
            }
        }
    }

    /// Notes that what is at `from` gets a new name, and is otherwise left as it is.
    pub fn predict_move(&mut self, disk: &Disk, from: &std::path::Path, to: &std::path::Path) {
        if let Some(Origin::Real(origin)) = disk.entry(from).map(|entry| entry.origin).filter(|_| self.visit.is_none())
        {
            self.arrangements.push(Arrangement::Move { origin, from: from.to_owned(), to: to.to_owned() });
        }
    }

    /// Evaluates something that is judged as a move, but that changes the content on the way.
    pub fn converting(&mut self, evaluate: impl FnOnce(&mut Self) -> Status) {
        let earlier = self.arrangements.len();
        evaluate(self);
        let later = self.arrangements.split_off(earlier);
        self.arrangements.extend(later.into_iter().filter(|it| matches!(it, Arrangement::Create(_))));
    }

    /// Notes a change to the real `path` that is judged as part of another effect.
    pub fn predict(&mut self, path: PathBuf, effect: EffectKind) {
        self.changes.insert(Change { path, effect });
    }

    /// A script on the disk may be the generator.
    fn present_writer(&self) -> Writer {
        let is_script = self.source.file.as_deref().is_some_and(|file| file != "<inline>");
        if is_script && self.writer != Writer::Folders { Writer::Tool } else { self.writer }
    }

    /// Evaluates something whose changes are `writer`'s.
    pub fn written_by<T>(&mut self, writer: Writer, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.writer, writer);
        let result = evaluate(self);
        self.writer = outer;
        result
    }

    /// Holds a program and its arguments against the mission's forbidden commands.
    pub fn check_forbidden(&mut self, command: &[crate::arg::Arg], spelling: &Spelling) {
        self.look_back_at_act();
        let words: Vec<_> = command.iter().map(|word| word.text.as_str()).collect();
        if let Some((rule, quote)) = self.judge.forbidden_command(&words) {
            self.findings.add_built_in(rule, EffectKind::Unknown, spelling, &quote);
        }
    }

    /// Notes what a program that runs on this machine needs of the backstop.
    pub fn note_needs(&mut self, name: &str, args: &[crate::arg::Arg]) {
        if self.visit.is_none() {
            self.needs.extend(Need::of(self.context.policy, name, args));
        }
    }

    /// The guard cannot tell what would happen. In code behind the command, that makes it opaque.
    pub fn uncertain(&mut self, rule: &'static str, kind: EffectKind, cause: &str, spelling: &Spelling) {
        self.emit(&Disk::default(), Effect::Uncertain { rule, kind, cause }, spelling);
    }

    /// Code that cannot be read runs here.
    pub fn opaque(&mut self, state: &mut State, program: &str, spelling: &Spelling) {
        self.opaque_silently(state, program, spelling);
        state.output.push(&text::unknown());
    }

    /// As [`Self::opaque`], where the caller knows what it prints.
    pub fn opaque_silently(&mut self, state: &mut State, program: &str, spelling: &Spelling) {
        self.emit(&state.disk, Effect::RunOpaque { program }, spelling);
        state.disk.may_have_more = true;
    }

    /// Stops evaluating, because a limit was passed.
    pub fn halt(&mut self, cause: &str, spelling: &Spelling) {
        if !std::mem::replace(&mut self.halted, true) {
            self.uncertain("limit", EffectKind::Unknown, cause, spelling);
        }
    }

    pub fn is_halted(&self) -> bool {
        self.halted || self.detail == Detail::Needed || self.effects_left == 0
    }

    /// Counts work. False if evaluation is to stop.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.steps_left == 0 && !self.halted {
            self.halt("working it out takes too many steps", &Spelling::whole(self.source.clone()));
        }
        !self.is_halted()
    }

    /// Whether to work out an output that is slow to get. If not, the caller leaves it unknown.
    pub fn wants_detail(&mut self) -> bool {
        if self.detail == Detail::NotYetSkipped {
            self.detail = Detail::Skipped;
        }
        self.detail == Detail::Full
    }

    /// Says that an unknown value matters. True if the command will be evaluated again in detail.
    pub fn need_detail(&mut self) -> bool {
        if self.detail == Detail::Skipped {
            self.detail = Detail::Needed;
        }
        self.detail == Detail::Needed
    }

    /// A name that nothing on the disk has, and that is not given twice.
    pub fn fresh_name(&mut self) -> String {
        self.fresh_names += 1;
        // The count is written in X and x, as mktemp's template is.
        let count = (0..usize::BITS - self.fresh_names.leading_zeros())
            .map(|bit| if self.fresh_names >> bit & 1 == 1 { "X" } else { "x" });
        std::iter::once(text::FRESH.to_string().as_str()).chain(count).collect()
    }

    /// Picks one of `count` possibilities. The enclosing [`Self::each_choice`] tries again for each of the others.
    /// `None` if there are too many combinations.
    pub fn choose(&mut self, count: usize) -> Option<usize> {
        if count == 1 {
            return Some(0);
        }
        let Choices { taken, next, .. } = &mut self.choices;
        if *next == taken.len() {
            if taken.iter().map(|(_, count)| count).product::<usize>() * count > MAX_COMBINATIONS {
                return None;
            }
            taken.push((0, count));
        }
        *next += 1;
        Some(taken[*next - 1].0.min(count - 1))
    }

    /// Evaluates one command for each combination of the values that it reads.
    pub fn each_choice(&mut self, state: State, mut evaluate: impl FnMut(&mut Self, State) -> Flow) -> Flow {
        let outer = std::mem::take(&mut self.choices);
        let mut flow = Flow::default();
        loop {
            self.choices.assumes_unset = outer.assumes_unset;
            flow.merge(evaluate(self, state.clone()));
            let Choices { taken, next, .. } = &mut self.choices;
            taken.truncate(std::mem::take(next));
            while taken.pop_if(|(index, count)| *index + 1 == *count).is_some() {}
            match taken.last_mut() {
                Some((index, _)) if !self.halted => *index += 1,
                _ => break,
            }
        }
        self.choices = outer;
        flow
    }

    /// One of the variable's possible bindings, which it then keeps for the rest of the command.
    fn binding(&mut self, state: &mut State, name: &str) -> Binding {
        let mut alternatives = state.variables.alternatives(name, self.context.environment);
        if alternatives.len() == 1 {
            return alternatives.swap_remove(0);
        }
        let Some(index) = self.choose(alternatives.len()) else { return Binding::covering(&alternatives) };
        let is_unset = |binding: &Binding| binding.value == Value::Unset;
        self.choices.assumes_unset |= self.source.followed
            && is_unset(&alternatives[index])
            && !alternatives.iter().all(is_unset)
            && !self.untested.contains(name)
            && !self.calls.iter().any(|running| **running == *TRAP);
        state.variables.bind(name, alternatives[index].clone());
        alternatives.swap_remove(index)
    }

    pub fn value(&mut self, state: &mut State, name: &str) -> Value {
        self.binding(state, name).value
    }

    /// The variable as a program started now would see it.
    pub fn exported(&mut self, state: &mut State, name: &str) -> Option<String> {
        let binding = self.binding(state, name);
        binding.value.first().filter(|_| binding.exported).map(str::to_owned)
    }

    pub fn assign(&mut self, state: &mut State, name: &str, value: Value) {
        let was_exported =
            || state.variables.alternatives(name, self.context.environment).iter().all(|binding| binding.exported);
        let exported = state.options.has("allexport") || was_exported();
        state.variables.bind(name, Binding { value, exported });
        self.untested.extend(self.source.followed.then(|| name.to_owned()));
    }

    /// Writes to standard output.
    pub fn print(&mut self, state: &mut State, text: &str) {
        if matches!(state.output, Output::Shown) {
            self.expose(state, text);
        }
        self.spend(text.len() / 256);
        state.output.push(text);
    }

    /// `text` goes where others can read it.
    pub fn expose(&mut self, state: &State, text: &str) {
        if text.contains(text::SECRET)
            && let Some((path, spelling)) = self.secret.clone()
        {
            let effect = match self.rule("stored-secret").filter(|_| path.as_os_str().is_empty()) {
                Some(rule) => Effect::Ruled { rule, detail: "" },
                None => Effect::ExposeSecret { path: &path },
            };
            self.emit(&state.disk, effect, &spelling);
        }
    }

    /// What is left of standard input, without reading it. `None` if nothing was redirected or piped.
    pub fn peek_input(&mut self, state: &mut State) -> Option<(Rc<str>, usize)> {
        let Input::Text(texts) = &state.input else { return None };
        let covering = || (text::covering(&texts.iter().map(|(text, at)| &text[*at..]).collect::<Vec<_>>()).into(), 0);
        let chosen = self.choose(texts.len()).map_or_else(covering, |index| texts[index].clone());
        state.input = Input::Text(vec![chosen.clone()]);
        Some(chosen)
    }

    /// Reads the rest of standard input. `None` if nothing was redirected or piped.
    pub fn take_input(&mut self, state: &mut State) -> Option<String> {
        let (text, at) = self.peek_input(state)?;
        self.spend((text.len() - at) / 256);
        let rest = text[at..].to_owned();
        state.input = Input::Text(vec![(text, at + rest.len())]);
        Some(rest)
    }
}
