//! Real agents in the jail, with a scripted model on loopback.
#![allow(dead_code, unused_imports, reason = "each test uses its own part")]

mod auditor;
mod claude;
mod driver;
mod gemini;
pub mod http;
mod model;
mod turns;

use std::{env, fs};

pub use crate::support::codex::CONFIG;
use crate::support::jail::{self, Jail};
pub use auditor::{Asked, Auditor};
pub use claude::{CLAUDE_SETTINGS, Claude, claude_jail};
pub use driver::{Codex, SANDBOX_MODES, codex_jail};
pub use gemini::{Gemini, gemini_jail};
pub use model::{Outcome, Step};
pub use turns::{Told, Turn};

/// A jail that shows a folder of `node_modules` at `inside`. `ARCH` in its name stands for npm's name of this processor.
fn package_jail(folder: &str, inside: &str) -> Jail {
    if jail::is_inside() {
        return Jail::new();
    }
    let folder = folder.replace("ARCH", if env::consts::ARCH == "x86_64" { "x64" } else { "arm64" });
    let folder = format!("{}/../tests/clients/node_modules/{folder}", env!("CARGO_MANIFEST_DIR"));
    assert!(fs::exists(&folder).unwrap(), "{folder} is missing. Install it with: npm ci --prefix tests/clients");
    Jail::new().show(&folder, inside)
}
