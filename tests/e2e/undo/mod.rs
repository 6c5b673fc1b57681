//! Saving and undoing, through the hook alone and through the shim.

mod access;
mod index;
mod random;
mod store;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::codex::{self, SESSION, call, hook, records, wait_until, with};
use crate::support::jail::jailed;
use crate::support::run::{Ran, groundstop, run};
use crate::support::tree::Tree;
use crate::support::world::{self, PROJECT, read, write};

fn fresh_call(command: &str) -> Value {
    call(&fastrand::u64(..).to_string(), command)
}

fn ended(call: Value) {
    assert_eq!(hook(&with(call, json!({"hook_event_name": "PostToolUse"}))), None);
}

/// As where no shim runs: only what the hook foresaw is saved. Returns the refusal, if there is one.
fn try_unwatched(command: &str) -> Option<String> {
    let call = fresh_call(command);
    hook(&call).or_else(|| {
        run("bash", &["-c", command]);
        ended(call);
        None
    })
}

#[track_caller]
fn unwatched(command: &str) {
    assert_eq!(try_unwatched(command), None, "{command}");
}

#[track_caller]
fn shim(command: &str) {
    run("groundstop-sh", &["-c", command]).success();
}

fn undo(args: &[&str]) -> Ran {
    groundstop(&[&["undo"], args].concat())
}

fn id_of(command: &str) -> String {
    codex::record_of(command)["id"].as_str().unwrap().to_owned()
}

const COMMANDS: [&str; 23] = [
    "rm notes/plan.md",
    "rm README.md src/edited.rs",
    "rm -r docs",
    "echo gone > src/edited.rs",
    "echo more >> notes/plan.md",
    "sed -i s/hours/minutes/ src/edited.rs",
    "sed -i s/only/second/ .env",
    "truncate -s 0 notes/plan.md",
    "mv notes thoughts",
    "mv notes thoughts && echo new > thoughts/plan.md",
    "mv notes thoughts; mv README.md notes/ || true",
    "mv notes/plan.md src/edited.rs",
    "mv notes/plan.md notes/old.md && echo fresh > notes/plan.md",
    "mv README.md t && mv notes/plan.md README.md && mv t notes/plan.md",
    "cp notes/plan.md notes/plan.bak && echo x > notes/plan.md",
    "tr a-z A-Z < notes/plan.md > draft && mv draft notes/plan.md",
    "gzip notes/plan.md",
    "ln notes/plan.md twin && rm notes/plan.md && echo changed >> twin",
    "mkdir -p new/deep && echo made > new/deep/file",
    "rm papers && ln -s /tmp papers",
    "rm -r docs && ln -s /tmp/scratch docs",
    "git rm -q README.md && git reset -q",
    "mv notes/plan.md /tmp/plan.md",
];

fn each_command_is_undone_and_redone(run_it: fn(&str)) {
    fs::set_permissions("notes/plan.md", Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions("docs", Permissions::from_mode(0o710)).unwrap();
    write(std::path::Path::new("docs").join(OsStr::from_bytes(b"caf\xe9\n")), "odd name\n");
    world::git(PROJECT, &["add", "docs"]);
    world::git(PROJECT, &["commit", "-m", "Odd"]);
    let (before, scratch) = (Tree::of(PROJECT), Tree::of("/tmp/scratch"));
    for command in COMMANDS {
        run_it(command);
        let after = Tree::of(PROJECT);
        assert!(after != before, "{command}");
        let undone = undo(&["--json"]).success().json_lines().remove(0);
        before.assert_is(PROJECT, &format!("{command}\n{undone:#}"));
        let redone = undo(&[undone["id"].as_str().unwrap()]).success();
        after.assert_is(PROJECT, &format!("{command}\n{}", redone.stdout));
        let again = undo(&[]).success();
        before.assert_is(PROJECT, &format!("{command}\n{}", again.stdout));
    }
    scratch.assert_is("/tmp/scratch", "");
    groundstop(&["log", "verify"]).success();
}

#[test]
fn what_the_hook_foresaw_is_undone() {
    jailed(|| each_command_is_undone_and_redone(unwatched));
}

#[test]
fn what_ran_through_the_shim_is_undone() {
    jailed(|| each_command_is_undone_and_redone(shim));
}

#[test]
fn what_ran_in_a_sandbox_is_undone() {
    jailed(|| {
        codex::install();
        let before = Tree::of(PROJECT);
        // Only the shim, in the real environment, can know this target.
        let command = "rm -f ./$VICTIM.md; echo x > src/edited.rs";
        assert_eq!(hook(&call("one", command)), None);
        assert!(codex::sandboxed_bash("one", command).env("VICTIM", "notes/plan").status().unwrap().success());
        assert!(!fs::exists("notes/plan.md").unwrap());
        assert_eq!(codex::record_of(command)["saved"], 2);
        undo(&[]).success();
        before.assert_is(PROJECT, command);
    });
}

#[test]
fn an_edit_made_while_the_agent_waits_for_approval_is_what_is_saved() {
    jailed(|| {
        codex::install();
        let command = "echo x > notes/plan.md";
        assert_eq!(hook(&call("one", command)), None);
        write("notes/plan.md", "edited meanwhile\n");
        assert!(codex::sandboxed_bash("one", command).status().unwrap().success());
        undo(&[]).success();
        assert_eq!(read("notes/plan.md"), "edited meanwhile\n");
    });
}

#[test]
fn commands_are_undone_one_by_one_or_by_id_path_or_session() {
    jailed(|| {
        let before = Tree::of(PROJECT);
        let steps = ["echo 1 > notes/plan.md", "mv notes/plan.md list", "sed -i s/1/2/ list", "rm README.md list"];
        steps.into_iter().for_each(unwatched);
        unwatched("ls");
        for _ in steps {
            undo(&[]).success();
        }
        before.assert_is(PROJECT, "one by one");
        assert!(undo(&[]).exits(1).stderr.contains("nothing to undo"));

        steps.into_iter().for_each(unwatched);
        undo(&["--session", &SESSION[..4]]).success();
        before.assert_is(PROJECT, "the session");

        unwatched("rm docs/guide.md src/edited.rs");
        unwatched("rm README.md");
        undo(&["--path", "docs/../src/edited.rs"]).success();
        let gone = || ["docs/guide.md", "src/edited.rs", "README.md"].map(|path| !fs::exists(path).unwrap());
        assert_eq!(gone(), [true, false, true]);
        undo(&[&id_of("rm docs/guide.md src/edited.rs")[..8]]).success();
        assert_eq!(gone(), [false, false, true]);
        undo(&["--session"]).success();
        before.assert_is(PROJECT, "by path and id");
    });
}

#[test]
fn newer_work_is_replaced_only_by_force_and_is_saved_first() {
    jailed(|| {
        unwatched("echo agent > notes/plan.md; rm README.md; echo agent > added");
        for path in ["notes/plan.md", "README.md", "added"] {
            let left = fs::read(path).ok();
            write(path, "newer\n");
            let now = Tree::of(PROJECT);
            let refused = undo(&[]).exits(1);
            assert!(refused.stdout.contains(&format!("{path} (newer work)")) && refused.stderr.contains("--force"));
            now.assert_is(PROJECT, path);
            left.map_or_else(|| fs::remove_file(path).unwrap(), |left| write(path, left));
        }
        write("notes/plan.md", "newer\n");
        let forced = undo(&["--force", "--json"]).success().json_lines().remove(0);
        world::assert_intact();
        undo(&[forced["id"].as_str().unwrap()]).success();
        assert_eq!(read("notes/plan.md"), "newer\n");
    });
}

#[test]
fn the_users_edit_between_two_commands_stops_a_sessions_undo() {
    jailed(|| {
        unwatched("echo 1 > notes/plan.md");
        write("notes/plan.md", "the user's\n");
        unwatched("echo 2 > notes/plan.md");
        undo(&["--session"]).exits(1);
        undo(&[]).success();
        undo(&[]).exits(1);
        assert_eq!(read("notes/plan.md"), "the user's\n");
    });
}

#[test]
fn a_command_that_never_ran_leaves_nothing_to_undo() {
    jailed(|| {
        unwatched("rm README.md");
        unwatched("grep -q absent docs/guide.md && echo x > docs/guide.md");
        write("docs/guide.md", "the user's\n");
        assert_eq!(hook(&fresh_call("rm notes/plan.md; mv src code; echo x > new")), None);
        let undone = undo(&[]).success();
        assert!(undone.stdout.contains("rm README.md"), "{undone:?}");
        world::assert_intact();

        // Where the end of the command was not seen, any change may be newer work.
        assert_eq!(hook(&fresh_call("echo x > src/edited.rs")), None);
        write("src/edited.rs", "newer\n");
        undo(&[]).exits(1);
    });
}

#[test]
fn a_link_that_now_stands_in_the_path_is_not_followed() {
    jailed(|| {
        unwatched("rm notes/plan.md");
        fs::remove_dir("notes").unwrap();
        symlink("/home/dev/Documents", "notes").unwrap();
        undo(&[]).exits(1);
        undo(&["--force"]).success();
        assert!(!fs::exists("/home/dev/Documents/plan.md").unwrap());
        world::assert_intact();
    });
}

#[test]
fn a_deletion_that_fails_leaves_the_store_its_own_copy() {
    jailed(|| {
        fs::set_permissions("notes", Permissions::from_mode(0o555)).unwrap();
        unwatched("rm -f notes/plan.md");
        assert_eq!(fs::metadata("notes/plan.md").unwrap().nlink(), 1);
        fs::set_permissions("notes", Permissions::from_mode(0o755)).unwrap();
    });
}

#[test]
fn a_dry_run_shows_a_diff_without_secrets_and_changes_nothing() {
    jailed(|| {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        write("notes/setup.md", format!("first\nuse {token}\n"));
        write("notes/colours", "\x1b[31mred\n");
        unwatched("echo new > src/edited.rs; sed -i s/only/my/ .env; rm notes/setup.md notes/colours");
        let (before, logged) = (Tree::of(PROJECT), records().len());
        for form in [&["--dry-run"][..], &["--dry-run", "--json"]] {
            let shown = undo(form).success().stdout;
            assert!(shown.contains("-new") && shown.contains("+fn edited() { hours_of_work() }"), "{shown}");
            assert!(!shown.contains("-copy") && !shown.contains(&token) && !shown.contains('\x1b'), "{shown}");
            assert_eq!(shown.matches("it may hold secrets").count(), 2, "{shown}");
        }
        before.assert_is(PROJECT, "");
        assert_eq!(records().len(), logged);
    });
}

#[test]
fn an_undo_that_is_killed_is_finished_by_the_next() {
    jailed(|| {
        (0..1500).for_each(|number| write(format!("many/{}/{number}", number % 7), number.to_string()));
        world::git(PROJECT, &["add", "many"]);
        world::git(PROJECT, &["commit", "-m", "Many"]);
        let before = Tree::of(PROJECT);
        unwatched("rm -r many");
        unwatched("mv notes old; mkdir notes; echo new > notes/plan.md; echo new > src/edited.rs");
        for folder in ["many/1", "many/4"] {
            let mut child =
                Command::new("groundstop").args(["undo", "--session"]).stdout(Stdio::null()).spawn().unwrap();
            while !fs::exists(folder).unwrap() && child.try_wait().unwrap().is_none() {}
            child.kill().unwrap();
            wait_until("it is dead", || child.try_wait().unwrap().is_some());
        }
        undo(&["--session", SESSION]).success();
        before.assert_is(PROJECT, "");
        groundstop(&["log", "verify"]).success();
    });
}

#[test]
fn saved_content_that_was_cut_short_is_no_success() {
    jailed(|| {
        let held = fs::File::options().append(true).open("notes/plan.md").unwrap();
        // Too large to be copied just because it is open.
        held.set_len(17 << 20).unwrap();
        let edited = read("src/edited.rs");
        shim("rm notes/plan.md src/edited.rs");
        held.set_len(0).unwrap();
        assert!(undo(&["--dry-run"]).stdout.contains("content is lost"));
        let ran = undo(&[]).exits(1);
        assert!(ran.stderr.contains("notes/plan.md: content is lost"), "{ran:?}");
        assert_eq!(read("src/edited.rs"), edited);
    });
}

#[test]
fn a_file_that_its_owner_cannot_read_comes_back() {
    jailed(|| {
        fs::set_permissions("notes/plan.md", Permissions::from_mode(0o200)).unwrap();
        shim("rm -f notes/plan.md src/edited.rs");
        undo(&[]).success();
        assert_eq!(fs::metadata("notes/plan.md").unwrap().mode() & 0o777, 0o200);
        fs::set_permissions("notes/plan.md", Permissions::from_mode(0o644)).unwrap();
        world::assert_intact();
    });
}

#[test]
fn a_diff_leaves_out_files_named_as_secrets() {
    jailed(|| {
        write("notes/token", "unshown\n");
        write("notes/API-Keys.txt", "unshown\n");
        write("notes/tokenizer.md", "harmless\n");
        shim("rm notes/token notes/API-Keys.txt notes/tokenizer.md");
        let shown = undo(&["--dry-run"]).success().stdout;
        assert!(shown.contains("harmless") && !shown.contains("unshown"), "{shown}");
    });
}
