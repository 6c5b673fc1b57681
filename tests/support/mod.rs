//! What the end-to-end tests share.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod allow;
pub mod codex;
pub mod contracts;
pub mod jail;
pub mod mcp;
pub mod processes;
pub mod review;
pub mod run;
pub mod shim;
pub mod snapshot;
pub mod table;
pub mod terminal;
pub mod tree;
pub mod vandal;
pub mod world;
