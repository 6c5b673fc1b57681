//! Link settings that cut the time a binary takes to start. They are here, and not in `.cargo/config.toml`, because
//! `cargo install --git` does not read that file, and `crt-static` there would break procedural macros.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The shared libraries that rustc asks for, and the archives that stand in for each.
const STAND_INS: [(&str, &str); 7] = [
    ("c", "libc.a libgcc_eh.a libgcc.a"),
    ("gcc_s", "libgcc_eh.a libgcc.a"),
    ("m", "libm.a"),
    ("dl", "libdl.a"),
    ("pthread", "libpthread.a"),
    ("rt", "librt.a"),
    ("util", "libutil.a"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let value = |key: &str| env::var(key).unwrap_or_default();
    let is_native_glibc = value("TARGET").ends_with("-linux-gnu") && value("TARGET") == value("HOST");
    if !is_native_glibc || value("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    // At a fixed address, the rules and parser tables need no relocating, so their pages are never copied.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // Some systems keep glibc's archives in a package of their own. Without it, the binaries load it as usual.
    if STAND_INS.iter().flat_map(|(_, archives)| archives.split(' ')).all(is_installed) {
        let folder = PathBuf::from(value("OUT_DIR"));
        for (name, archives) in STAND_INS {
            fs::write(folder.join(format!("lib{name}.so")), format!("GROUP({archives})\n"))?;
        }
        println!("cargo::rustc-link-arg-bins=-L{}", folder.display());
        println!("cargo::rustc-link-arg-bins=-static");
    }
    Ok(())
}

fn is_installed(archive: &str) -> bool {
    let found = Command::new("cc").arg(format!("-print-file-name={archive}")).output();
    found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_absolute())
}
