//! One thread's file: which of its numbers are requests of its own.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use groundstop_agents::transcript::{Event, Mark, Origin, Tokens, Transcript};
use jiff::{SignedDuration, Timestamp};

use super::report::{Agent, Report, Tally};
use super::trail::{Trail, digest};

/// History is copied in one go as a thread starts. A pause this long means that a model was asked.
const PAUSE: SignedDuration = SignedDuration::from_secs(1);

/// The output counted so far for each request of the session, by the digest of its key.
pub(super) type Requests = HashMap<u64, u64>;

pub(super) struct Account<'a> {
    file: &'a Transcript,
    /// The counters of the thread that it may have copied.
    source: Option<&'a Trail>,
    requests: &'a mut Requests,
    report: &'a mut Report,
    own: Tally,
    subagents: BTreeSet<String>,
    trail: Trail,
    /// The last counter, and whether it was a copy.
    counter: Option<(Tokens, bool)>,
    /// The latest and the sum of the requests that have a line of their own, and are not yet in the counter.
    recorded: Option<(Tokens, Tokens)>,
    /// A request of this turn that is known only from the counter.
    unrecorded: Option<Tokens>,
    /// The last step of `source` that was found copied.
    copied_to: Option<usize>,
    /// The time of the last line, until the first pause.
    opening: Option<Timestamp>,
    is_guessed: bool,
    since_counter: Progress,
    has_answered: bool,
    /// What the file claims: its last running total, or without one, the sum of its lines.
    running: Option<u128>,
    every_line: u128,
    every_counter: u128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    SameTurn,
    NewTurn,
    NewTurnAnswered,
}

impl<'a> Account<'a> {
    pub fn new(
        file: &'a Transcript,
        source: Option<&'a Trail>,
        requests: &'a mut Requests,
        report: &'a mut Report,
    ) -> Self {
        Self {
            file,
            source,
            requests,
            report,
            own: Tally::default(),
            subagents: BTreeSet::new(),
            trail: Trail::default(),
            counter: None,
            recorded: None,
            unrecorded: None,
            copied_to: None,
            opening: Some(file.started),
            is_guessed: false,
            since_counter: Progress::SameTurn,
            has_answered: false,
            running: None,
            every_line: 0,
            every_counter: 0,
        }
    }

    pub fn gap(&mut self, line: Option<u64>, problem: String) {
        self.report.gap(self.file, line, problem);
    }

    pub fn enter(&mut self, Event { line, time, kind }: Event<Mark>) {
        if let Some((before, now)) = self.opening.zip(time) {
            self.opening = (line == 1 || now.duration_since(before) < PAUSE).then_some(now.max(before));
        }
        let is_early = time.is_some_and(|time| time < self.file.started);
        let is_own = |origin| match origin {
            Origin::Own => true,
            Origin::Copied => false,
            Origin::MaybeCopied | Origin::LikelyOwn => !is_early && self.opening.is_none(),
        };
        match kind {
            Mark::Request { key, used, running, is_copy } => self.request(&key, used, running, is_copy),
            Mark::Counter { total, last, origin } => {
                let is_copy = self.is_copy(line, total, origin, is_early);
                self.count(line, total, last, is_copy);
                self.trail.push(total, time);
            }
            Mark::Turn => (self.since_counter, self.unrecorded) = (Progress::NewTurn, None),
            Mark::Answer(origin) => {
                self.has_answered |= is_own(origin);
                if self.since_counter == Progress::NewTurn {
                    self.since_counter = Progress::NewTurnAnswered;
                }
            }
            Mark::Subagent(thread, origin) => self.subagents.extend(is_own(origin).then_some(thread)),
            Mark::Unreadable(problem) => self.gap(Some(line), problem),
        }
    }

    /// Adds the thread to the report, and returns its counters and the subagents that it started.
    pub fn close(mut self, depth: usize) -> (Trail, BTreeSet<String>) {
        if self.has_answered && self.every_line + self.every_counter == 0 {
            self.gap(None, "the model answered, but no tokens are written down".to_owned());
        }
        let agent = Agent {
            thread: self.file.thread.clone(),
            parent: self.file.parent.clone().filter(|parent| !parent.is_empty()),
            name: self.file.name.clone(),
            depth,
            file: self.file.path.display().to_string(),
            used: self.own,
            naive: self.running.unwrap_or(self.every_line),
        };
        self.report.add(agent, self.every_counter);
        (self.trail, self.subagents)
    }

    fn request(&mut self, key: &str, used: Tokens, running: Option<Tokens>, is_copy: bool) {
        if used.total() == 0 {
            return;
        }
        self.every_line += used.total();
        self.running = running.map(Tokens::total).or(self.running);
        let output = u64::try_from(used.output).unwrap_or(u64::MAX);
        if let Some(counted) = self.requests.get_mut(&digest(key)) {
            self.own.add(0, Tokens { output: output.saturating_sub(*counted).into(), ..Tokens::default() });
            *counted = output.max(*counted);
            return;
        }
        if !is_copy {
            self.requests.insert(digest(key), output);
        }
        let stands_at = self.counter.map(|(total, _)| total);
        if self.unrecorded.take() == Some(used) && running.is_none_or(|running| Some(running) == stands_at) {
            return;
        }
        self.recorded = Some((used, self.recorded.map_or(used, |(_, sum)| sum + used)));
        if !is_copy {
            self.own.add(1, used);
        }
    }

    fn is_copy(&mut self, line: u64, total: Tokens, origin: Origin, is_early: bool) -> bool {
        let is_opening = self.opening.is_some();
        match (origin, self.source) {
            (Origin::Own, _) => false,
            (Origin::Copied, _) => true,
            _ if self.own.requests > 0 && !is_opening && !is_early => false,
            (_, Some(source)) => {
                // What the parent reached after the fork is another request, however equal its counts.
                let was_there = |step| origin == Origin::MaybeCopied && source.was_reached_by(step, self.file.started);
                let is_copied = |step: &usize| is_opening || Some(*step) > self.copied_to && was_there(*step);
                let step = source.find(total, self.copied_to.unwrap_or(0)).filter(|step| is_early || is_copied(step));
                self.copied_to = step.or(self.copied_to);
                is_early || step.is_some()
            }
            _ if is_early => true,
            (Origin::LikelyOwn, None) if !is_opening => false,
            (_, None) => {
                self.guess(line);
                is_opening
            }
        }
    }

    fn guess(&mut self, line: u64) {
        if self.recorded.is_none() && !mem::replace(&mut self.is_guessed, true) {
            self.gap(Some(line), "its parent's file is missing, so what it inherited is an estimate".to_owned());
        }
    }

    fn count(&mut self, line: u64, total: Tokens, last: Option<Tokens>, is_copy: bool) {
        self.every_counter += total.total();
        // A context that overflows sets the counter to zero.
        self.running = Some(total.total()).filter(|it| *it > 0).or(self.running);
        let before = self.counter.replace((total, is_copy));
        let progress = mem::replace(&mut self.since_counter, Progress::SameTurn);
        // After a compaction `last` is an estimate, with neither input nor output.
        let last = last.filter(|last| last.total() > 0);
        let is_restart = last == Some(total);
        // A repeat is written before the model answers. After an answer, it is a resumed thread's first request.
        if before.is_some_and(|(it, _)| it == total) && !(is_restart && progress == Progress::NewTurnAnswered) {
            if is_restart && self.recorded.is_some_and(|(latest, _)| latest == total) {
                self.recorded = None;
            }
            return;
        }
        let gain = total.since(before.map_or_else(Tokens::default, |(it, _)| it));
        let is_recorded = self.recorded.take().is_some_and(|(latest, sum)| last == Some(latest) || gain == Some(sum));
        if is_copy || is_recorded {
            return;
        }
        let used = match (before, last) {
            (None, _) => self.first_request(line, total, last),
            (_, Some(_)) if is_restart || gain == last => last,
            // Two processes wrote to one file, or one went back to an earlier state.
            (_, Some(_)) if self.trail.has(total) => None,
            (_, Some(last)) if total.since(last).is_some_and(|base| self.trail.has(base)) => Some(last),
            // Only a part of the history was copied.
            (Some((_, true)), Some(_)) => last,
            // Lines were lost, but the counter has what they held.
            _ => gain.or(last).or(Some(total)),
        };
        if let Some(used) = used.filter(|used| used.total() > 0) {
            self.own.add(1, used);
            self.unrecorded = Some(used);
        }
    }

    /// A fork's counter may go on from its parent's, and its first line may only repeat that.
    fn first_request(&mut self, line: u64, total: Tokens, last: Option<Tokens>) -> Option<Tokens> {
        let is_fork = self.file.forked_from.is_some() || self.file.copied_from.is_some();
        if total.total() == 0 || last == Some(total) && self.file.forked_from.is_none() {
            return last;
        }
        if !is_fork && self.file.parent.is_none() {
            if let Some(earlier) = last.and_then(|last| total.since(last)) {
                self.gap(Some(line), format!("its counter starts with {} tokens of no known request", earlier.total()));
            }
            return last.or(Some(total));
        }
        let was_there = |it: &Trail| it.find(total, 0).is_some_and(|step| it.was_reached_by(step, self.file.started));
        match self.source.map(was_there) {
            Some(true) => return None,
            None if !self.has_answered => self.guess(line),
            _ => {}
        }
        if last.is_none() && is_fork {
            self.gap(Some(line), "its first counter does not say how much of it was inherited".to_owned());
        }
        last.or((!is_fork).then_some(total))
    }
}
