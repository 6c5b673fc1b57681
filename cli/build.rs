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
    if value("PROFILE") == "release" {
        gather_start_up_code(Path::new(&value("OUT_DIR")))?;
    }
    Ok(())
}

/// Most of a start is spent mapping pages of code. With the functions that it runs side by side, there are far fewer.
fn gather_start_up_code(folder: &Path) -> io::Result<()> {
    let gathered = |output: &str, inputs: &[&str]| {
        let line =
            |name| format!("*({})\n", inputs.iter().map(|input| format!("{input}.{name}* ")).collect::<String>());
        let lines: String = include_str!("start-up/functions.txt").lines().map(line).collect();
        format!("SECTIONS {{ {output}.start : {{\n{lines}}} }} INSERT BEFORE {output};\n")
    };
    let (script, trial) = (folder.join("start-up.ld"), folder.join("trial.rs"));
    fs::write(&script, gathered(".text", &[".text", ".text.unlikely"]) + &gathered(".rodata", &[".rodata"]))?;
    fs::write(&trial, "fn main() {}")?;
    // Not every linker reads such a script; mold does not.
    let argument = format!("-T{}", script.display());
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_default());
    rustc.arg(&trial).arg("--out-dir").arg(folder).arg(format!("-Clink-arg={argument}"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split('\x1f').filter(|flag| !flag.is_empty()));
    if rustc.output()?.status.success() {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

fn is_installed(archive: &str) -> bool {
    let found = Command::new("cc").arg(format!("-print-file-name={archive}")).output();
    found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_absolute())
}
