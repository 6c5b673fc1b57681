//! Contracts through the command line, and past runs to learn them from. No Codex is needed.

use std::process::Command;

use groundstop_evidence::{Outcome, Places};
use groundstop_missions::learn::run::{Ending, Run};
use groundstop_missions::learn::runs::{Kept, Runs};
use groundstop_missions::learn::scope::Observation;
use groundstop_shim::approve::Person;
use groundstop_shim::mission::{close_record, open_record};
use jiff::Timestamp;
use serde_json::Value;

use super::jail;
use super::run::{Ran, feed};
use super::world::PROJECT;

/// Where a jail shows the embedding model, if it does.
pub const MODEL: &str = "/opt/model";

pub fn contract(args: &[&str]) -> Ran {
    feed(Command::new("groundstop").arg("contract").args(args).env("GROUNDSTOP_EMBEDDER", MODEL), b"")
}

#[track_caller]
pub fn shown(name: &str) -> Value {
    contract(&["show", name, "--json"]).success().json_lines().remove(0)
}

/// Stores and records a completed run, as `adjust` leaves it.
pub fn past_run(prompt: &str, adjust: impl FnOnce(&mut Run)) -> Run {
    jail::assert_inside();
    let command = format!("groundstop run {}", shell_words::quote(prompt));
    let id = open_record(&Person::find().unwrap(), PROJECT.as_ref(), &command).unwrap();
    close_record(id, None, Outcome::Exit(0)).unwrap();
    let (thread, observation) = (Some(format!("thread-{id}")), Observation { tokens: 1000, ..Observation::default() });
    let mut run = Run {
        id,
        prompt: prompt.to_owned(),
        thread,
        follows: None,
        contract: None,
        ending: Ending::Completed,
        observation,
    };
    adjust(&mut run);
    Runs::new(&Places::find().unwrap(), PROJECT.as_ref()).store(&Kept::new(Timestamp::now(), run.clone())).unwrap();
    run
}
