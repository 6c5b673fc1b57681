//! The programs from npm that some rows need: Codex, and the guard that this one is compared with.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/clients");

pub fn install() {
    if !Path::new(&peer()).exists() {
        let mut npm = Command::new("npm");
        assert!(npm.args(["ci", "--prefix", FOLDER]).stdout(Stdio::null()).status().expect("npm").success());
    }
}

pub fn peer() -> String {
    format!("{FOLDER}/node_modules/cc-safety-net/dist/bin/cc-safety-net.js")
}

/// The binary itself, as Codex names it to a server, and not the script that starts it.
pub fn codex() -> String {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let platforms = entries(&Path::new(FOLDER).join("node_modules/@openai")).flat_map(|it| entries(&it.join("vendor")));
    let binary = platforms.map(|platform| platform.join("bin/codex")).find(|binary| binary.is_file());
    binary.expect("Codex's binary").to_str().unwrap().to_owned()
}
