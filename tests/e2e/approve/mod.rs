//! `groundstop allow`, and the other ways in which the user lifts a block.

mod always;
mod form;
mod layers;
mod once;
mod reach;
mod self_approval;

use std::fs;

use crate::support::allow::{allow, offered};
use crate::support::codex::STATE;
use crate::support::run::Ran;
use crate::support::shim::shim;

const POLICY: &str = "/home/dev/.config/groundstop/policy.toml";

fn sh(text: &str) -> Ran {
    shim(&["-c", text], "")
}

/// The id that the user can allow.
#[track_caller]
fn blocked(text: &str) -> String {
    offered(&sh(text).exits(126).stderr)
}

/// Has `text` blocked, and allows it once. Returns what the user was shown.
#[track_caller]
fn block_and_allow(text: &str) -> String {
    allow(&[&blocked(text)])
}

fn exists(path: &str) -> bool {
    fs::exists(path).unwrap()
}

fn grant_files() -> Vec<std::path::PathBuf> {
    fs::read_dir(format!("{STATE}/approvals/granted")).into_iter().flatten().map(|file| file.unwrap().path()).collect()
}
