//! The MCP server: guarded tools over standard input and output.
//!
//! The server judges and records. What it admits is done by a [`worker`] process, inside the caller's sandbox.
#![forbid(unsafe_code)]

mod call;
mod client;
mod codex;
mod history;
mod server;
mod tools;
mod undo;
pub mod worker;

use std::io;

pub use server::serve;
use tokio::signal::unix::{SignalKind, signal};

fn on_runtime<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().thread_stack_size(groundstop_preflight::STACK_BYTES).build()?;
    let result = runtime.block_on(work);
    // A read of standard input may never return.
    runtime.shutdown_background();
    result
}

/// Ends when this process is asked to stop. From now on, that does not kill it.
fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
