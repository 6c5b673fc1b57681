//! One line of the table: what is timed, beside what, in which place, and against which goal.

use crate::measure::{Subject, Times};
use crate::place::{Bulk, Place};

pub struct Row {
    pub name: String,
    pub subject: Subject,
    pub baseline: Subject,
    /// Another guard, asked the same question.
    pub peer: Option<Subject>,
    pub goal: Goal,
    pub bulk: Vec<Bulk>,
    /// Whatever else the place needs. It is not timed.
    pub setup: Box<dyn Fn(&mut Place)>,
}

/// Ratios are to the baseline's median. Zero stands for no goal.
#[derive(Clone, Copy, Default)]
pub struct Goal {
    pub ratio: f64,
    /// On top of the ratio.
    pub milliseconds: f64,
    pub p99_ratio: f64,
    pub mebibytes: f64,
}

impl Row {
    pub fn new(name: impl Into<String>, subject: Subject) -> Self {
        let baseline = Subject::process(&["/bin/true"]);
        Self {
            name: name.into(),
            subject,
            baseline,
            peer: None,
            goal: Goal::default(),
            bulk: Vec::new(),
            setup: Box::new(|_| {}),
        }
    }

    pub fn beside(self, baseline: Subject) -> Self {
        Self { baseline, ..self }
    }

    pub fn with_peer(self, commands: &[String]) -> Self {
        Self { peer: Some(Subject::peer(commands)), ..self }
    }

    pub fn goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    pub fn among(self, bulk: &[Bulk]) -> Self {
        Self { bulk: bulk.to_vec(), ..self }
    }

    pub fn after(self, setup: impl Fn(&mut Place) + 'static) -> Self {
        Self { setup: Box::new(setup), ..self }
    }
}

impl Goal {
    pub fn times(ratio: f64) -> Self {
        Self { ratio, ..Self::default() }
    }

    pub fn within(milliseconds: f64) -> Self {
        Self { milliseconds, ..Self::default() }
    }

    pub fn judge(self, times: &Times, baseline: f64, mebibytes: f64) -> String {
        let limits = [
            (times.median(), baseline * self.ratio + self.milliseconds),
            (times.p99(), baseline * self.p99_ratio),
            (mebibytes, self.mebibytes),
        ];
        let is_met = limits.iter().all(|&(figure, limit)| limit == 0.0 || figure <= limit);
        let terms =
            [(self.ratio, "x"), (self.milliseconds, " ms"), (self.p99_ratio, "x at p99"), (self.mebibytes, " MiB")];
        let terms: Vec<_> =
            terms.iter().filter(|term| term.0 > 0.0).map(|(amount, unit)| format!("{amount}{unit}")).collect();
        if terms.is_empty() {
            String::new()
        } else {
            format!("{}: {}", terms.join(", "), if is_met { "met" } else { "MISSED" })
        }
    }
}
