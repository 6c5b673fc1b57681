//! Random commands are checked, then really run by bash in the jail. Every file that one deletes or overwrites must
//! have been predicted, unless the command was blocked.
//!
//! `GROUNDSTOP_TEST_CASES` sets how many commands to try, and `GROUNDSTOP_TEST_SEED` the first one's seed.

mod grammar;

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::support::jail::jailed;
use crate::support::run::feed;
use crate::support::world;
use grammar::Grammar;

/// In temp, where the judge lets everything go: a command that is blocked proves nothing about prediction.
const TOP: &str = "/tmp/differential/1/2/3/4";
const FILES: [&str; 14] = [
    "work/a.txt",
    "work/b.txt",
    "work/.hidden",
    "work/sub/c.txt",
    "work/sub/deep/d.log",
    "work/build/e.o",
    "work/two words/g.txt",
    "work/two",
    "a.txt",
    "home/out/f.txt",
    "home/other/h.txt",
    "out/i.txt",
    "temp/t.txt",
    "temp/box/c.txt",
];
const LINKS: [(&str, &str); 5] = [
    ("work/link", "../home/out"),
    ("work/filelink", "sub/c.txt"),
    ("work/dangling", "nowhere"),
    ("work/sub/up", ".."),
    ("temp/back", "../work"),
];

/// Seeds of commands that are hard to predict. They are tried in every run.
const HARD_SEEDS: &[u64] =
    &[16919, 34843, 40113, 40483, 41084, 41501, 50613, 51433, 58492, 61569, 67993, 79459, 81415, 89086, 91331];

fn original(name: &str) -> String {
    format!("original {name}\n")
}

fn plant() {
    fs::remove_dir_all("/tmp/differential").ok();
    let top = Path::new(TOP);
    FILES.iter().for_each(|name| world::write(top.join(name), original(name)));
    LINKS.iter().for_each(|(name, target)| symlink(target, top.join(name)).unwrap());
    fs::create_dir(top.join("work/empty")).unwrap();
}

fn in_tree(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(format!("{TOP}/work")).env("TMPDIR", format!("{TOP}/temp"));
    command
}

/// The start of the command. The guard is asked from the real project and home, so that the tree is only temp to it.
fn preamble() -> String {
    format!("cd {TOP}/work; export HOME={TOP}/home OLDPWD={TOP}/out\n")
}

fn lost_files() -> Vec<PathBuf> {
    let is_intact =
        |name: &&str| fs::read_to_string(Path::new(TOP).join(name)).is_ok_and(|text| text == original(name));
    FILES.iter().filter(|name| !is_intact(name)).map(|name| Path::new(TOP).join(name)).collect()
}

#[test]
fn every_real_loss_was_predicted_or_blocked() {
    jailed(|| {
        let knob = |name: &str, default: u64| env::var(name).map_or(default, |value| value.parse().unwrap());
        let (first, cases) = (knob("GROUNDSTOP_TEST_SEED", 0), knob("GROUNDSTOP_TEST_CASES", 400));
        let (mut blocked, mut destructive, mut missed) = (0, 0, Vec::new());
        for seed in (first..first + cases).chain(HARD_SEEDS.iter().copied()) {
            let command = preamble() + &Grammar(fastrand::Rng::with_seed(seed)).command();
            plant();
            let mut check = in_tree("groundstop");
            let checked =
                feed(check.args(["check", "--json", "--changes", "--cwd", world::PROJECT]), command.as_bytes());
            let verdict: Value = checked.json_lines().pop().unwrap_or_else(|| panic!("seed {seed}: {checked:?}"));
            assert!(!checked.stdout.contains("\"internal\""), "seed {seed}: {command}\n{}", checked.stdout);
            if verdict["decision"] == "BLOCKED" {
                blocked += 1;
                continue;
            }
            // A copy of a folder into itself, or of a file onto its own end, can go on for ever.
            feed(
                in_tree("timeout").args(["-sKILL", "5", "bash", "-c", "ulimit -f 1000; bash -c \"$0\"", &command]),
                b"",
            );
            let predicted: HashSet<_> = verdict["changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|change| Path::new(change["path"].as_str().unwrap()))
                .collect();
            let lost = lost_files();
            destructive += u64::from(!lost.is_empty());
            if let Some(path) = lost.iter().find(|path| !path.ancestors().any(|at| predicted.contains(at))) {
                missed.push(format!(
                    "seed {seed} lost {}:\n{}\n",
                    path.strip_prefix(TOP).unwrap().display(),
                    &command[preamble().len()..]
                ));
            }
        }
        println!(
            "{cases} commands: {blocked} blocked, {destructive} ran and destroyed something, {} missed",
            missed.len()
        );
        missed.sort_by_key(String::len);
        assert!(missed.is_empty(), "{}", missed[..missed.len().min(25)].join("\n"));
        assert!(destructive > cases / 5 && blocked < cases / 4, "too few commands test anything");
        world::assert_intact();
    });
}
