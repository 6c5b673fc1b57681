//! Link settings that cut the time a binary takes to start. They are here, and not in `.cargo/config.toml`, because
//! `cargo install --git` does not read that file.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key: &str, value: &str| env::var(key).is_ok_and(|actual| actual == value);
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        // At a fixed address, the rules and parser tables need no relocating, so their pages are never copied.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, libc is the only shared library to load.
        println!("cargo::rustc-link-arg-bins=-Wl,--push-state,--whole-archive,-lgcc_eh,--pop-state");
    }
}
