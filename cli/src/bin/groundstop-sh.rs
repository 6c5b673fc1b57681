//! A drop-in shell that checks and records each command before bash or zsh runs it.
#![no_main]

groundstop_shim::bare_main!(groundstop_shim::shell::main);
