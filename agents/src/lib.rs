//! What each coding agent's hooks and settings look like, one module for each agent.
#![forbid(unsafe_code)]

pub mod claude;
pub mod client;
pub mod codex;
pub mod cursor;
pub mod gemini;
pub mod hook;
pub mod route;
pub mod setup;
pub mod shell;
pub mod transcript;
