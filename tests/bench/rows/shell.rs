//! The shim, and undoing what it ran.

use super::builtins;
use crate::SHIM;
use crate::measure::Subject;
use crate::place::Bulk;
use crate::row::{Goal, Row};

pub const SOURCES: fn(usize) -> String = |n| format!("src/{n}.rs");
const NESTED: fn(usize) -> String = |n| format!("lib/{}/{}/{n}.rs", n / 300, n / 15);

pub fn rows() -> Vec<Row> {
    let shim = |name: &str, args: &[&str]| {
        let [ours, plain] = [SHIM, "bash"].map(|shell| Subject::process(&[&[shell], args].concat()));
        Row::new(format!("shim, {name}"), ours).beside(plain)
    };
    let undo = |files| {
        let undo =
            Subject::groundstop(&["undo"]).each_time_after(&format!("{} -c 'rm src/*.rs'", shell_words::quote(SHIM)));
        Row::new(format!("undo, {files} files"), undo).among(&[Bulk(files, SOURCES)])
    };
    let switch_off =
        "mkdir -p ~/.config/groundstop; echo 'backstop.enabled = false' > ~/.config/groundstop/policy.toml";
    vec![
        shim("-c true", &["-c", "true"]).goal(Goal::times(3.0)),
        shim("no backstop", &["-c", "true"])
            .goal(Goal::times(2.0))
            .after(move |place| place.run(&["bash", "-c", switch_off])),
        shim("-lc true", &["-lc", "true"]),
        shim("git status", &["-c", super::SMALL]),
        shim("10 lines", &["-c", &builtins(10)]),
        shim("1000 lines", &["-c", &builtins(1000)]),
        // With no session to keep them, the user's rules are looked for in every folder.
        shim("a write, 3,000 files", &["-c", "echo > target/log"]).among(&[Bulk(3000, NESTED)]),
        shim("a write, 30,000 files", &["-c", "echo > target/log"]).among(&[Bulk(30_000, NESTED)]),
        shim("git add, 3,000 files", &["-c", "date +%N > src/main.rs; git add src"]).among(&[Bulk(3000, NESTED)]),
        undo(10),
        undo(100),
    ]
}
