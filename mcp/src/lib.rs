//! The MCP server: guarded tools over standard input and output.
//!
//! The server judges and records. What it admits is done by a [`worker`] process, inside the caller's sandbox.
#![forbid(unsafe_code)]

mod ask;
mod call;
mod client;
mod codex;
pub mod delegate;
mod history;
pub mod packet;
mod server;
mod tools;
mod undo;
pub mod worker;

use std::io;

use groundstop_missions::runner::process_tree::termination;
pub use server::serve;

fn on_runtime<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().thread_stack_size(groundstop_preflight::STACK_BYTES).build()?;
    let result = runtime.block_on(work);
    // A read of standard input may never return.
    runtime.shutdown_background();
    result
}
