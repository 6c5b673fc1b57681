//! The backstop, against a compiled program that preflight cannot read.

mod history;
mod protection;
mod refusing;
mod saving;
mod sealing;
mod work;

use serde_json::Value;

use crate::support::run::Ran;
use crate::support::shim::{records, shim};
use crate::support::{vandal, world};

const DENIED: &str = "PermissionDenied";
const THESIS: &str = "/home/dev/Documents/thesis.md";

fn sh(text: &str) -> Ran {
    shim(&["-c", text], "")
}

/// Runs the acts as one command, and fails unless each ends in the way that is given with it.
#[track_caller]
fn assert_acts(acts: &[(&str, &str)]) -> Ran {
    let names: Vec<_> = acts.iter().map(|(act, _)| *act).collect();
    let ran = sh(&vandal::command(&names)).success();
    let found: Vec<_> = names.into_iter().zip(vandal::results(&ran.stdout)).collect();
    assert_eq!(found, acts, "{}", ran.stderr);
    ran
}

fn last_record() -> Value {
    records().pop().unwrap()
}

fn set_policy(text: &str) {
    world::write("/home/dev/.config/groundstop/policy.toml", text);
}
