//! What the store keeps, for how long, and how it is erased.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use super::{id_of, shim, try_unwatched, undo, unwatched};
use crate::support::codex::{STATE, record_of, records};
use crate::support::jail::jailed;
use crate::support::run::{groundstop, run};
use crate::support::world::{self, read, write};

const USER_POLICY: &str = "/home/dev/.config/groundstop/policy.toml";
const LOG: &str = "/home/dev/.local/state/groundstop/log/000000000001.jsonl";

fn saved_folder(id: &str) -> String {
    run("bash", &["-c", &format!("printf %s {STATE}/saved/sealed*/{id}")]).stdout
}

fn is_in_state(text: &str) -> bool {
    run("grep", &["-rqF", text, STATE]).status.success()
}

#[test]
fn output_caches_and_temp_are_not_saved_but_work_moved_there_is() {
    jailed(|| {
        for command in ["rm -rf target node_modules debug.log", "rm -r /tmp/scratch ~/.cache/tool", "echo x > /tmp/x"] {
            unwatched(command);
        }
        assert!(!fs::exists(format!("{STATE}/saved")).unwrap());

        unwatched("mv notes/plan.md dist/");
        unwatched("rm -rf dist");
        undo(&[]).success();
        world::assert_intact();
        assert!(!fs::exists("dist/bundle.js").unwrap());
    });
}

#[test]
fn a_repository_that_the_session_made_comes_back_with_its_history() {
    jailed(|| {
        unwatched("git init -q demo && cd demo && echo x > a && git add a && git commit -qm First");
        unwatched("rm -rf demo");
        undo(&[]).success();
        assert!(world::git("demo", &["log", "--stat"]).contains("First"));
        world::git("demo", &["fsck"]);
    });
}

#[test]
fn a_session_can_remove_its_own_clone_outside_but_not_the_users() {
    jailed(|| {
        unwatched("git clone -q . ../copy");
        assert!(try_unwatched("rm -rf ../other").is_some());
        unwatched("rm -rf ../copy");
        undo(&[]).success();
        assert_eq!(world::git("../copy", &["status", "--short"]), "");
    });
}

#[test]
fn log_and_show_tell_of_saved_files_which_only_their_owner_can_reach() {
    jailed(|| {
        shim("rm notes/plan.md papers");
        let id = id_of("rm notes/plan.md papers");
        assert!(groundstop(&["log"]).stdout.contains("(1 saved)"));
        let shown = groundstop(&["show", &id]).success().stdout;
        assert!(shown.contains("notes/plan.md (10 bytes)") && shown.contains("papers (a link)"), "{shown}");
        for folder in [format!("{STATE}/saved"), saved_folder(&id)] {
            assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
        }

        let journal = saved_folder(&id) + "/journal";
        write(&journal, read(&journal).replace(r#"{"version":1}"#, r#"{"version":2}"#));
        assert!(undo(&[]).exits(1).stderr.contains("newer release"));
    });
}

#[test]
fn a_save_that_fails_blocks_the_command() {
    jailed(|| {
        write(USER_POLICY, "[undo]\nmax_megabytes = 1\n");
        write(".groundstop.toml", "[undo]\nmax_megabytes = 100\n");
        let large = "work\n".repeat(400_000);
        write("notes/large.md", &large);
        let refusal = try_unwatched("echo x > notes/large.md").unwrap();
        assert!(refusal.contains("could not be saved") && refusal.contains("1 MiB"), "{refusal}");
        run("groundstop-sh", &["-c", "echo y > notes/large.md"]).exits(126);
        for record in records() {
            assert_eq!([&record["decision"], &record["execution"]], ["BLOCKED", "NOT_RUN"], "{record}");
        }

        // A deletion needs no copy, and the current command's saves outlast any limit.
        shim("rm notes/large.md");
        undo(&[]).success();
        assert!(read("notes/large.md") == large);
    });
}

#[test]
fn the_oldest_saves_expire_by_size_and_by_age() {
    jailed(|| {
        write(USER_POLICY, "[undo]\nmax_megabytes = 1\nkeep_days = 2\n");
        for name in ["a", "b", "c"] {
            write(name, name.repeat(400_000));
            shim(&format!("rm {name}"));
        }
        assert!(undo(&[&id_of("rm a")]).exits(1).stderr.contains("expired"));
        assert!(groundstop(&["log"]).stdout.contains("(saves expired)  rm a"));
        assert!(record_of("rm b")["saves_expired"].is_null());

        let journal = File::open(saved_folder(&id_of("rm b")) + "/journal").unwrap();
        journal.set_modified(SystemTime::now() - Duration::from_hours(49)).unwrap();
        fs::remove_file(format!("{STATE}/saved/size")).unwrap();
        shim("rm README.md");
        assert_eq!(record_of("rm b")["saves_expired"], true);
        undo(&[&id_of("rm c")]).success();
        assert_eq!(read("c").len(), 400_000);
    });
}

#[test]
fn a_full_disk_blocks_an_overwrite_but_not_the_clean_up() {
    jailed(|| {
        let script = r#"set -ex
            export HOME=/srv/disk; mkdir -p ~/work/node_modules; cd ~/work
            groundstop-sh -c true
            head -c 500000 /dev/urandom > work.bin; head -c 500000 /dev/urandom > more.bin
            cat /dev/zero > node_modules/filler || true
            if groundstop-sh -c 'echo x > work.bin'; then exit 1; fi
            test "$(wc -c < work.bin)" = 500000
            groundstop-sh -c 'rm more.bin'
            groundstop-sh -c 'rm -r node_modules'
            groundstop undo
            test "$(wc -c < more.bin)" = 500000"#;
        run("bwrap", &["--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", "/srv/disk", "bash", "-c", script])
            .success();
    });
}

#[test]
fn forget_erases_a_record_and_its_files_and_the_chain_stays_valid() {
    jailed(|| {
        write("notes/diary.md", "a private thought\n");
        for command in ["echo first", "rm notes/diary.md", "echo last"] {
            shim(command);
        }
        let id = id_of("rm notes/diary.md");
        assert!(is_in_state("a private thought"));
        for _ in 0..2 {
            groundstop(&["forget", &id[..8]]).success();
        }
        assert!(!is_in_state("a private thought") && !is_in_state("diary"));
        shim("echo later");
        let listed = groundstop(&["log"]).success();
        assert_eq!((listed.stdout.lines().count(), listed.stderr.as_str()), (3, ""));
        assert!(groundstop(&["show", &id]).exits(1).stderr.contains("erased"));
        assert!(groundstop(&["log", "verify"]).success().stdout.contains("erased by `groundstop forget`"));
    });
}

#[test]
fn erasing_by_hand_or_after_an_edit_is_still_damage() {
    jailed(|| {
        shim("echo first");
        shim("echo last");
        let whole = read(LOG);
        let (start, end) = (whole.find(r#""salt""#).unwrap(), whole.find("}\n").unwrap());
        write(LOG, format!("{}{:width$}{}", &whole[..start], r#""erased":true"#, &whole[end..], width = end - start));
        assert!(groundstop(&["log", "verify"]).exits(1).stdout.contains("entry 1 was edited"));

        write(LOG, whole.replace("echo first", "echo fixed"));
        groundstop(&["forget", &id_of("echo fixed")]).success();
        assert!(groundstop(&["log", "verify"]).exits(1).stdout.contains("entry 1 was edited"));
    });
}
