//! Random discards in random working trees are checked, then really run by git in the jail. One that loses uncommitted
//! content must not have been `ALLOWED`, and one that loses none must not have been blocked.
//!
//! `GROUNDSTOP_TEST_CASES` sets how many to try, and `GROUNDSTOP_TEST_SEED` the first one's seed.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use fastrand::Rng;

use super::verdict;
use crate::support::jail::jailed;
use crate::support::run::run;

const TREE: &str = "/home/dev/tree";
const TRACKED: [&str; 4] = ["a.txt", "src/b.rs", "src/deep/c.rs", "docs/d.md"];
const NEW: [&str; 6] = ["n.txt", "src/n.rs", "fresh/n.md", "side.txt", ".env", "fresh/.env"];
const TEMPLATE: &str = "
    git init -q /home/dev/template; cd /home/dev/template; rm -r .git/hooks; mkdir -p src/deep docs; echo .env > .gitignore
    for file in a.txt src/b.rs src/deep/c.rs docs/d.md; do echo first > $file; done; git add .; git commit -m First
    git switch -c side; echo side | tee side.txt > a.txt; git rm docs/d.md; git add .; git commit -m Side; git switch main
    echo second > src/b.rs; git commit -am Second";
const PATHS: [&str; 9] =
    [".", "src", "a.txt", "src/b.rs", "'*.rs'", ":/", ". ':!src'", "':(glob)src/*.rs'", "src/deep a.txt"];
/// Each with whether it puts a file's newer version in place of the staged one, which is no discard.
const STEPS: [(&str, bool); 14] = [
    ("git stash -q;", false),
    ("git stash -u &&", false),
    ("git stash -a;", false),
    ("git stash -k;", false),
    ("git stash push -- src;", false),
    ("git stash -u && git stash pop &&", true),
    ("git add -A;", true),
    ("git add src;", true),
    ("git add -A && git commit --allow-empty -m x &&", true),
    ("git commit --allow-empty -am x;", true),
    ("git commit --allow-empty -m x;", false),
    ("git reset -q;", true),
    ("echo own > own.txt;", false),
    ("git checkout -b topic &&", false),
];
const DISCARDS: [&str; 24] = [
    "reset --hard",
    "reset --hard HEAD~1",
    "reset --hard side",
    "checkout -f",
    "checkout -f side",
    "checkout side",
    "switch --discard-changes side",
    "checkout -- {}",
    "checkout HEAD -- {}",
    "checkout side -- {}",
    "restore {}",
    "restore -SW {}",
    "restore --source side {}",
    "-C src restore .",
    "read-tree --reset -u HEAD",
    "checkout-index -af",
    "clean -f",
    "clean -fd",
    "clean -fdx",
    "clean -fX",
    "clean -fdX",
    "clean -f {}",
    "clean -fdx -e '*.md'",
    "-C src clean -fd",
];

/// Shell text that leaves a few files in some state. Each piece of work is a line of its own, found nowhere else.
fn tree_state(random: &mut Rng) -> String {
    let mut script = format!("rm -rf {TREE}; cp -a /home/dev/template {TREE}; cd {TREE}; git status;");
    let mut files = [&TRACKED[..], &NEW[..]].concat();
    random.shuffle(&mut files);
    for file in &files[..random.usize(0..4)] {
        let [edit, again] =
            ["work", "work again"].map(|what| format!("mkdir -p $(dirname {file}); echo '{what} {file}' > {file};"));
        script += &match random.u8(0..7) {
            _ if file.ends_with(".env") => edit,
            0 => format!("{edit} git add {file};"),
            1 => format!("{edit} git add {file}; {again}"),
            2 => format!("rm -f {file};"),
            3 if TRACKED.contains(file) => format!("touch {file};"),
            _ => edit,
        };
    }
    script
}

fn work_in(script: &str) -> BTreeSet<String> {
    let printed = run("bash", &["-c", &format!("cd {TREE}; {script} | grep -a '^work '")]).stdout;
    printed.lines().map(str::to_owned).collect()
}

#[test]
fn discards_are_stopped_exactly_when_git_loses_work() {
    jailed(|| {
        let knob = |name: &str, default| env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
        let (first, cases) = (knob("GROUNDSTOP_TEST_SEED", 0), knob("GROUNDSTOP_TEST_CASES", 100));
        run("bash", &["-ec", TEMPLATE]).success();
        let in_files = "grep -rh --exclude-dir=.git '' .";
        let in_git = "git rev-list --objects --no-object-names --all --reflog --indexed-objects | git cat-file --batch";
        let (mut wrong, mut losses) = (Vec::new(), 0);
        for seed in first..first + cases {
            let mut random = Rng::with_seed(seed);
            let state = tree_state(&mut random);
            let (step, restages) = if random.bool() { random.choice(STEPS).unwrap() } else { ("", false) };
            let discard = random.choice(DISCARDS).unwrap().replace("{}", random.choice(PATHS).unwrap());
            let command = format!("{step} git {discard}");
            run("bash", &["-ec", &state]).success();
            let everywhere = format!("({in_files}; {in_git})");
            let before = work_in(if restages { in_files } else { &everywhere });
            let read = |name: &str| fs::read(Path::new(TREE).join(name)).ok();
            let files: Vec<_> = TRACKED.iter().chain(&NEW).filter_map(|name| Some((*name, read(name)?))).collect();
            let verdict = verdict(TREE, &command);
            run("bash", &["-c", &format!("cd {TREE}; {command}")]);
            let after = work_in(&everywhere);
            let lost: Vec<_> = before.difference(&after).collect();
            let is_predicted = |name: &str| {
                let mut changes = verdict["changes"].as_array().into_iter().flatten();
                changes.any(|change| Path::new(TREE).join(name).starts_with(change["path"].as_str().unwrap()))
            };
            let mut changed =
                files.iter().filter(|(name, content)| read(name).as_ref() != Some(content)).map(|(name, _)| name);
            let unforeseen = changed.find(|name| !is_predicted(name));
            losses += u64::from(!lost.is_empty());
            let is_right = match verdict["decision"].as_str().unwrap() {
                "BLOCKED" => !lost.is_empty() || restages && state.contains("again"),
                decision => unforeseen.is_none() && (decision == "CAUTION" || lost.is_empty()),
            };
            if !is_right {
                let state = state.split_once("status;").unwrap().1;
                wrong.push(format!(
                    "seed {seed}: {state}\n  {command}\n  lost {lost:?}, unforeseen {unforeseen:?}\n  {}",
                    verdict["findings"]
                ));
            }
        }
        assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
        assert!(losses > cases / 20, "only {losses} commands lost anything");
    });
}
