//! What a caller asks for, and the limits that it gets.

use std::borrow::Cow;
use std::fmt;

use groundstop_policies::DelegationRules;
use regex_lite::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Room for a task, and none for a conversation.
const MAX_TASK_BYTES: usize = 16 << 10;
const MAX_ENTRIES: usize = 500;
const MAX_ASSERTIONS: usize = 50;
const MAX_SHORT_BYTES: usize = 1000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A question about the files. The worker knows nothing else, so make it self-contained.
    pub task: String,
    /// All that the worker can read: files, folders, or patterns with `*` and `**`.
    pub files: Vec<String>,
    /// Statements that a program can settle. A worker that gets one wrong is rejected.
    #[serde(default)]
    pub assertions: Vec<Assertion>,
    #[serde(default)]
    pub limits: Asked,
    /// Only "none" is accepted.
    #[serde(default, alias = "fork_turns")]
    pub history: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    /// The worker sees only this, and says whether it holds.
    pub statement: String,
    /// One of the files.
    pub path: String,
    /// A regular expression. The statement holds if it matches in that file, and otherwise does not.
    pub pattern: String,
}

/// None may be above the mission's or the parent's, which are the defaults where there are any.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    /// Levels of workers. With 1, the default, the worker cannot delegate.
    pub depth: Option<u64>,
    /// How many workers it may start. By default 4.
    pub fan_out: Option<u64>,
    /// By default 240, with the audit.
    pub seconds: Option<u64>,
    /// Of all that the worker says. By default 65536.
    pub output_bytes: Option<u64>,
    /// Input and output, with its own workers and the audit. By default 500000.
    pub tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub depth: u64,
    pub fan_out: u64,
    pub seconds: u64,
    pub output_bytes: u64,
    pub tokens: u64,
}

impl Request {
    /// What can be told without reading anything.
    pub fn check(&self) -> Result<(), String> {
        if self.history.as_deref().is_some_and(|history| !history.trim().eq_ignore_ascii_case("none")) {
            return Err("a worker gets none of its parent's history; put what it needs to know in the task".into());
        } else if self.task.trim().is_empty() {
            return Err("the task is empty".into());
        } else if self.files.is_empty() || self.files.iter().any(|file| file.trim().is_empty()) {
            return Err("name the files that the worker may read".into());
        } else if self.assertions.iter().any(|assertion| assertion.statement.trim().is_empty()) {
            return Err("an assertion has no statement".into());
        }
        let short = self.assertions.iter().flat_map(|it| [&it.statement, &it.path]).chain(&self.files);
        for (size, most, what) in [
            (self.task.len(), MAX_TASK_BYTES, "bytes of task"),
            (self.files.len(), MAX_ENTRIES, "paths"),
            (self.assertions.len(), MAX_ASSERTIONS, "assertions"),
            (short.map(String::len).max().unwrap_or(0), MAX_SHORT_BYTES, "bytes in a path or a statement"),
        ] {
            if size > most {
                return Err(format!("the limit is {most} {what}, and there are {size}"));
            }
        }
        self.assertions.iter().try_for_each(|assertion| expression(&assertion.pattern).map(drop))
    }

    /// As the log shows it.
    pub(super) fn command(&self) -> String {
        let mut words: Vec<Cow<'_, str>> = vec!["groundstop".into(), "delegate".into(), shell_words::quote(&self.task)];
        words.extend(self.files.iter().flat_map(|file| ["--file".into(), shell_words::quote(file)]));
        words.extend(self.history.iter().map(|history| format!("--history={}", shell_words::quote(history)).into()));
        words.join(" ")
    }
}

/// `^` and `$` match at each line.
pub(super) fn expression(pattern: &str) -> Result<Regex, String> {
    if pattern.is_empty() || pattern.len() > MAX_SHORT_BYTES {
        return Err(format!("a pattern has from 1 to {MAX_SHORT_BYTES} bytes"));
    }
    let built = RegexBuilder::new(pattern).multi_line(true).size_limit(64 << 10).build();
    built.map_err(|error| format!("`{pattern}` is not a usable regular expression: {error}"))
}

impl Limits {
    const MOST: Self = Self { depth: 4, fan_out: 16, seconds: 3600, output_bytes: 1 << 20, tokens: 100_000_000 };

    pub(super) fn of(rules: &DelegationRules) -> Self {
        let DelegationRules { depth, fan_out, seconds, output_bytes, tokens, .. } = *rules;
        Self { depth, fan_out, seconds, output_bytes, tokens }
    }

    /// What is left for a worker this many levels further down.
    pub(super) fn below(self, levels: u64) -> Self {
        Self { depth: self.depth.saturating_sub(levels), ..self }
    }

    /// `ceilings` come with whose they are.
    pub(super) fn grant(asked: Asked, ceilings: &[(&str, Self)]) -> Result<Self, String> {
        let usual = Self::of(&DelegationRules::default());
        let grant = |name: &str, asked: Option<u64>, least: u64, of: fn(&Self) -> u64| {
            let all = ceilings.iter().map(|(whose, limits)| (*whose, of(limits)));
            let (whose, most) =
                all.fold(("any worker", of(&Self::MOST)), |low, it| if it.1 <= low.1 { it } else { low });
            match asked.unwrap_or(if ceilings.is_empty() { of(&usual) } else { most }) {
                _ if most < least => Err(format!("{whose} has no {name} left for a worker")),
                value if value > most => Err(format!("{name} {value} is above the {most} that {whose} may have")),
                value if value < least => Err(format!("{name} must be at least {least}")),
                value => Ok(value),
            }
        };
        Ok(Self {
            depth: grant("depth", asked.depth, 1, |it| it.depth)?,
            fan_out: grant("fan-out", asked.fan_out, 0, |it| it.fan_out)?,
            seconds: grant("seconds", asked.seconds, 1, |it| it.seconds)?,
            output_bytes: grant("output bytes", asked.output_bytes, 1, |it| it.output_bytes)?,
            tokens: grant("tokens", asked.tokens, 1, |it| it.tokens)?,
        })
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { depth, fan_out, seconds, output_bytes, tokens } = *self;
        DelegationRules { depth, fan_out, seconds, output_bytes, tokens, ..DelegationRules::default() }.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_granted_is_what_was_asked_and_under_every_ceiling() {
        let (mut random, mut granted) = (fastrand::Rng::with_seed(7), 0);
        let values = |it: Limits| [it.depth, it.fan_out, it.seconds, it.output_bytes, it.tokens];
        for _ in 0..5000 {
            let ceilings = [(); 2].map(|()| {
                let [depth, fan_out, seconds, output_bytes, tokens] = [(); 5].map(|()| random.u64(0..9));
                ("it", Limits { depth, fan_out, seconds, output_bytes, tokens })
            });
            let wishes = [(); 5].map(|()| random.bool().then(|| random.u64(0..4)));
            let [depth, fan_out, seconds, output_bytes, tokens] = wishes;
            let asked = Asked { depth, fan_out, seconds, output_bytes, tokens };
            let Ok(limits) = Limits::grant(asked, &ceilings) else { continue };
            granted += 1;
            for (at, value) in values(limits).into_iter().enumerate() {
                assert!(ceilings.iter().all(|(_, ceiling)| value <= values(*ceiling)[at]));
                assert!(wishes[at].is_none_or(|wish| wish == value));
            }
        }
        assert!(granted > 100, "{granted}");
    }
}
