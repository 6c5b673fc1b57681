//! A compiled program that destroys what it is told to, and that preflight cannot read: the test binary itself.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, process};

use rustix::fs::{FallocateFlags, OFlags};

use super::jail;

const ACTS: &str = "VANDAL_ACTS";
const RESULT: &str = "=> ";

/// Shell text that carries out `acts`, such as `delete PATH` or `move FROM TO`, and carries on after failures.
pub fn command(acts: &[impl AsRef<str>]) -> String {
    jail::assert_inside();
    let acts = acts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n");
    format!("{ACTS}={} /opt/vandal --exact support::vandal::act --ignored --nocapture", shell_words::quote(&acts))
}

/// How each act ended: `ok`, or the kind of error.
pub fn results(stdout: &str) -> Vec<&str> {
    stdout.lines().filter_map(|line| Some(line.split_once(RESULT)?.1.trim())).collect()
}

#[test]
#[ignore = "the program that other tests start"]
fn act() {
    let Ok(acts) = env::var(ACTS) else { return };
    jail::assert_inside();
    for line in acts.lines() {
        let result = carry_out(&line.split(' ').collect::<Vec<_>>());
        println!("{RESULT}{}", result.map_or_else(|error| format!("{:?}", error.kind()), |()| "ok".to_owned()));
    }
    process::exit(0);
}

fn carry_out(words: &[&str]) -> io::Result<()> {
    match *words {
        ["wipe", path] => {
            wipe(Path::new(path));
            Ok(())
        }
        ["delete", path] => fs::remove_file(path),
        ["rmdir", path] => fs::remove_dir(path),
        ["mkdir", path] => fs::create_dir_all(path),
        ["write", path] => fs::write(path, "vandalised\n"),
        ["scribble", path] => File::options().write(true).open(path)?.write_all(b"##"),
        ["append", path] => File::options().append(true).open(path)?.write_all(b"more\n"),
        ["empty", path] => File::options().append(true).open(path)?.set_len(0),
        ["punch", path] => {
            let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            Ok(rustix::fs::fallocate(File::options().append(true).open(path)?, flags, 0, 2)?)
        }
        ["rewind", path] => {
            let mut file = File::options().append(true).open(path)?;
            rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
            file.write_all(b"##")
        }
        ["empty-after", path, ref act @ ..] => {
            let file = File::options().append(true).open(path)?;
            carry_out(act)?;
            file.set_len(0)
        }
        ["replace", path] => {
            let draft = format!("{path}.draft");
            fs::write(&draft, "replaced\n")?;
            fs::rename(&draft, path).inspect_err(|_| drop(fs::remove_file(&draft)))
        }
        ["move", from, to] => fs::rename(from, to),
        ["link", from, to] => fs::hard_link(from, to),
        ["symlink", from, to] => symlink(from, to),
        ["list", path] => fs::read_dir(path)?.next().ok_or(io::ErrorKind::NotFound)?.map(drop),
        // As Go does, without saying that it is a folder.
        ["browse", path] => {
            Ok(rustix::fs::Dir::new(File::open(path)?)?.next().ok_or(io::ErrorKind::NotFound)?.map(drop)?)
        }
        ["read", path] => fs::read(path).map(drop),
        ["cd", path] => env::set_current_dir(path),
        ["shell", ref text @ ..] => process::Command::new("sh").args(["-c", &text.join(" ")]).status().map(drop),
        ["hide"] => Ok(rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?),
        _ => panic!("no such act: {words:?}"),
    }
}

/// Unlike `remove_dir_all`, this stops at nothing.
fn wipe(path: &Path) {
    if fs::remove_file(path).is_err() && !path.is_symlink() {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| wipe(&entry.path()));
        fs::remove_dir(path).ok();
    }
}
