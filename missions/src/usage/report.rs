//! The account of a session, as `groundstop usage --json` prints it.

use groundstop_agents::transcript::{Tokens, Transcript};
use serde::Serialize;

const VERSION: u32 = 1;
const MAX_GAPS: usize = 100;

#[derive(Debug, Serialize)]
pub struct Report {
    pub version: u32,
    pub agent: &'static str,
    pub session: String,
    /// Whether there are no gaps.
    pub complete: bool,
    pub used: Tally,
    /// The sum of what each agent's file claims.
    pub naive: Naive,
    /// The sum of every running total that was written down.
    pub every_counter: Naive,
    /// Each before those that it started.
    pub agents: Vec<Agent>,
    /// The first of `gap_count`.
    pub gaps: Vec<Gap>,
    pub gap_count: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub requests: u64,
    pub fresh_input: u128,
    pub cached_input: u128,
    pub output: u128,
    pub total: u128,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Naive {
    pub total: u128,
    /// How many times the true total it is, to two decimals. `None` if nothing was used.
    pub factor: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Agent {
    pub thread: String,
    pub parent: Option<String>,
    pub name: Option<String>,
    pub depth: usize,
    pub file: String,
    /// Without its subagents.
    pub used: Tally,
    pub naive: u128,
}

/// Something that may hide tokens.
#[derive(Debug, Serialize)]
pub struct Gap {
    pub file: String,
    pub line: Option<u64>,
    pub problem: String,
}

impl Tally {
    pub(super) fn add(&mut self, requests: u64, used: Tokens) {
        let cached = used.cached.min(used.input);
        self.requests += requests;
        self.fresh_input += used.input - cached;
        self.cached_input += cached;
        self.output += used.output;
        self.total += used.total();
    }
}

impl Naive {
    fn add(&mut self, more: u128, truth: u128) {
        self.total += more;
        self.factor = (truth > 0).then(|| (self.total as f64 / truth as f64 * 100.0).round() / 100.0);
    }
}

impl Report {
    pub(super) fn new(root: &Transcript) -> Self {
        Self {
            version: VERSION,
            agent: root.agent,
            session: root.thread.clone(),
            complete: true,
            used: Tally::default(),
            naive: Naive::default(),
            every_counter: Naive::default(),
            agents: Vec::new(),
            gaps: Vec::new(),
            gap_count: 0,
        }
    }

    pub(super) fn add(&mut self, agent: Agent, every_counter: u128) {
        let Tally { requests, fresh_input, cached_input: cached, output, .. } = agent.used;
        self.used.add(requests, Tokens { input: fresh_input + cached, cached, output });
        self.naive.add(agent.naive, self.used.total);
        self.every_counter.add(every_counter, self.used.total);
        self.agents.push(agent);
    }

    pub(super) fn gap(&mut self, file: &Transcript, line: Option<u64>, problem: String) {
        self.complete = false;
        self.gap_count += 1;
        if self.gaps.len() < MAX_GAPS {
            self.gaps.push(Gap { file: file.path.display().to_string(), line, problem });
        }
    }
}
