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
mod effects;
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
use crate::disk::Disk;
use crate::effect::{Change, Effect};
use crate::judge::{Findings, Judge, Writer};
use crate::limits::{MAX_COMBINATIONS, MAX_STEPS};
use crate::{Arrangement, Context, EffectKind, Need, Span, Verdict, text};

const LONG_COMMAND_WORDS: usize = 1000;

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
            effects_left: effects::EFFECTS_AFTER_BLOCK,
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

    /// Counts the copies of a long command's words, since each wrapper round it holds one. False as for [`Self::spend`].
    pub fn spend_on_words(&mut self, words: usize) -> bool {
        words < LONG_COMMAND_WORDS || self.spend(words * self.calls.len().pow(2) / 16)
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
