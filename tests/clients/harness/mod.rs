//! Real Codex in the jail, with a scripted model on loopback.
#![allow(dead_code, unused_imports, reason = "each test uses its own part")]

mod driver;
mod model;

pub use driver::{CONFIG, Codex, SANDBOX_MODES, codex_jail};
pub use model::{Outcome, Step};
