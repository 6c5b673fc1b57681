//! A drop-in shell that checks and records each command before bash or zsh runs it.
#![no_main]

groundstop_shim::bare_main!(run);

fn run(arguments: Vec<std::ffi::OsString>) -> i32 {
    groundstop_shim::mission::draw_with(&groundstop_missions::mission::DRAWING);
    groundstop_shim::shell::main(arguments)
}
