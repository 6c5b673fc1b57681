//! Real Codex in the jail, with a scripted model on loopback.
#![allow(dead_code, unused_imports, reason = "each test uses its own part")]

mod driver;
mod model;

pub use crate::support::codex::CONFIG;
pub use driver::{Codex, SANDBOX_MODES, codex_jail};
pub use model::{Outcome, Step};
