//! Tests with real clients: Codex, Claude Code, Gemini CLI, zsh and tmux. `.ci/run` installs them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod approve;
mod audit;
mod backstop;
mod claude;
mod claude_ask;
mod codex;
mod codex_terminal;
mod contracts;
mod delegate;
mod docs;
mod enclosure;
mod gemini;
mod harness;
mod make;
mod mcp;
mod meaning;
mod mission;
mod review;
mod toolchains;
mod undo;
mod unguarded;
mod usage;
mod verify;
mod zsh;
