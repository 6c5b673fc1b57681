//! Random trees, random destruction, and then undo. `GROUNDSTOP_TEST_SEED` and `GROUNDSTOP_TEST_CASES` vary it.

use std::fs::{self, Permissions};
use std::iter;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use fastrand::Rng;

use super::{try_unwatched, undo};
use crate::support::codex::{SESSION, STATE};
use crate::support::jail::{jailed, knob};
use crate::support::run::feed;
use crate::support::tree::Tree;
use crate::support::world::{self, PROJECT, write};

const FOLDERS: [&str; 4] = ["a", "b", "a/c", "'d e'"];
const NAMES: [&str; 4] = ["x", "y.md", "é", "'z z'"];
/// `F` and `G` stand for files, `D` and `E` for folders.
const STEPS: [&str; 16] = [
    "rm F",
    "rm -f F G",
    "rm -r D",
    "rmdir D",
    "echo $RANDOM > F",
    "echo $RANDOM >> F",
    "sed -i s/^/edited/ F",
    "truncate -s 1 F",
    "mv F G",
    "mv F D/",
    "mv D E",
    "mv D moved",
    "cp F G",
    "ln -sf F G",
    "mkdir -p D",
    "rev F > draft && mv draft F",
];

/// Some of it is committed, some edited since, and some untracked.
fn plant(rng: &mut Rng, root: &str) {
    for round in 0..2 {
        for folder in FOLDERS {
            for name in NAMES {
                let path = format!("{root}/{folder}/{name}").replace('\'', "");
                fs::create_dir_all(path.rsplit_once('/').unwrap().0).unwrap();
                match rng.u8(..if round == 0 { 8 } else { 30 }) {
                    0..5 if fs::read_link(&path).is_err() => {
                        write(&path, iter::repeat_with(|| rng.alphanumeric()).take(40).collect::<String>() + "\n");
                        let mode = rng.choice([0o644, 0o600, 0o755]).unwrap();
                        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
                    }
                    5 => drop(symlink("x", &path)),
                    _ => {}
                }
            }
        }
        if round == 0 {
            world::git(PROJECT, &["add", root]);
            world::git(PROJECT, &["commit", "--allow-empty", "-m", "Plant", root]);
        }
    }
}

fn command(rng: &mut Rng) -> String {
    let step = |rng: &mut Rng| {
        let words = rng.choice(STEPS).unwrap().split(' ').map(|word| match word {
            "F" | "G" => format!("{}/{}", rng.choice(FOLDERS).unwrap(), rng.choice(NAMES).unwrap()),
            "D" | "E" | "D/" => format!("{}{}", rng.choice(FOLDERS).unwrap(), &word[1..]),
            word => word.to_owned(),
        });
        words.collect::<Vec<_>>().join(" ")
    };
    (0..rng.usize(1..5)).map(|_| step(rng)).collect::<Vec<_>>().join("; ")
}

/// `run` says whether the command was let through.
fn undo_restores_everything(run: impl Fn(&str) -> bool) {
    let (first, cases, mut changed) = (knob("SEED", 1), knob("CASES", 25), 0);
    for seed in first..first + cases {
        let (mut rng, root) = (Rng::with_seed(seed), format!("{PROJECT}/tree{seed}"));
        plant(&mut rng, &root);
        let before = Tree::of(&root);
        let commands: Vec<_> =
            (0..rng.usize(1..4)).map(|_| format!("cd {root} || exit; {}", command(&mut rng))).collect();
        let ran: Vec<_> = commands.into_iter().filter(|command| run(command)).collect();
        changed += u64::from(Tree::of(&root) != before);
        let undone = if rng.bool() || ran.is_empty() {
            vec![undo(&["--session", SESSION])]
        } else {
            ran.iter().map(|_| undo(&[])).collect()
        };
        let now = Tree::of(&root);
        let lost = before.lost_in(&now);
        assert!(lost.is_empty(), "seed {seed}: lost {lost:?}\n{ran:#?}\n{undone:#?}");
        // What is left over must not stand in the way of the next case.
        fs::remove_dir_all(format!("{STATE}/saved")).ok();
    }
    assert!(changed > cases / 3, "only {changed} cases changed anything");
}

#[test]
fn of_foreseen_commands() {
    jailed(|| undo_restores_everything(|command| try_unwatched(command).is_none()));
}

#[test]
fn of_programs_that_preflight_cannot_read() {
    jailed(|| {
        fs::copy("/bin/bash", "/tmp/tool").unwrap();
        undo_restores_everything(|command| {
            // The backstop does not save for an append, which destroys nothing.
            let command = &command.replace(">>", "1<>");
            let mut shim = Command::new("groundstop-sh");
            shim.args(["-c", r#"/tmp/tool -c "$JOB""#]).env("JOB", command).env("CODEX_SESSION_ID", SESSION);
            assert_ne!(feed(&mut shim, b"").status.code(), Some(126), "{command}");
            true
        });
    });
}
