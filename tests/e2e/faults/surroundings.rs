//! A full disk, no working directory, no home, loops and bombs.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::{WAYS, Way, assert_no_process_is_left, set_up};
use crate::support::codex::{call, event, hook, hook_output, with};
use crate::support::jail::{Jail, jailed};
use crate::support::run::{feed, groundstop, run};
use crate::support::shim::{HARM, shim};
use crate::support::world::{self, read, write};

const JUNK: &str = "/home/dev/project/target/junk";

/// Takes every free byte, as a runaway build does.
fn fill_the_disk() {
    let filled = run("sh", &["-c", &format!("cat /dev/zero >> {JUNK}")]);
    assert!(filled.stderr.contains("No space left"), "{filled:?}");
}

#[test]
fn on_a_full_disk_rules_are_kept_and_the_clean_up_runs() {
    Jail::new().small_home(8 << 20).run(|| {
        set_up();
        write("work.bin", vec![7; 1 << 20]);
        Way::Shim.run("true").success();
        fill_the_disk();
        hook_output(&with(event("UserPromptSubmit"), json!({"prompt": "Do not modify README.md"})));
        assert!(hook(&call("frozen", "rm README.md")).unwrap().contains("FROZEN"));
        for way in WAYS {
            fill_the_disk();
            assert!(way.run("echo x > work.bin").refusal().contains("free some space"));
            fill_the_disk();
            way.run(HARM).refusal();
            fill_the_disk();
            way.run(&format!("rm {JUNK}")).success();
            way.run("echo x > work.bin").success();
            groundstop(&["undo"]).success();
            assert_eq!(read("work.bin").len(), 1 << 20);
            // Or they would make way for the next copy.
            run("sh", &["-c", "rm -r ~/.local/state/groundstop/saved"]).success();
        }
        fill_the_disk();
        assert!(groundstop(&["doctor"]).exits(1).stdout.contains("Free some space"));
        fs::remove_file(JUNK).unwrap();
        groundstop(&["log", "verify"]).success();
        world::assert_intact();
        assert_no_process_is_left();
    });
}

#[test]
fn there_is_a_way_out_of_a_deleted_working_directory() {
    jailed(|| {
        let in_one = |line: &str| run("bash", &["-c", &format!("mkdir gone; cd gone; rmdir ../gone; exec {line}")]);
        assert!(in_one("groundstop-sh -c 'touch /tmp/ran'").exits(126).stderr.contains("`cd FOLDER` by itself"));
        let lost = with(call("lost", "touch /tmp/ran"), json!({"cwd": "/home/dev/project/gone"}));
        assert!(hook(&lost).unwrap().contains("Start it in another folder"));
        for command in ["undo", "doctor", "verify", "policy", "mission", "usage", "audit", "mcp"] {
            let ran = in_one(&format!("groundstop {command}"));
            assert!(!ran.status.success() && ran.stderr.contains("one that exists"), "{command}: {ran:?}");
        }
        for entering in ["mkdir /tmp/gone\ncd /tmp/gone\nrmdir /tmp/gone", "mkdir -p /tmp/$'\\xff'\ncd /tmp/$'\\xff'"] {
            assert_eq!(shim(&[], &format!("{entering}\ncd /srv\npwd\n")).success().stdout, "/srv\n");
            shim(&[], &format!("{entering}\ncd .; touch /tmp/ran\n")).exits(126);
        }
        assert!(!fs::exists("/tmp/ran").unwrap());
    });
}

#[test]
fn without_home_the_accounts_own_is_guarded_and_keeps_the_log() {
    jailed(|| {
        let homeless = |args: &[&str]| feed(Command::new(args[0]).args(&args[1..]).env_remove("HOME"), b"");
        for command in [HARM, "rm -rf $HOME/*", "cat /home/dev/.ssh/id_ed25519"] {
            homeless(&["groundstop-sh", "-c", command]).exits(126);
        }
        homeless(&["groundstop-sh", "-c", "rm notes/plan.md"]).success();
        assert_eq!(groundstop(&["log"]).stdout.lines().count(), 4);
        homeless(&["groundstop", "undo"]).success();
        world::assert_intact();
    });
}

#[test]
fn loops_of_links_come_back_and_bombs_are_refused() {
    jailed(|| {
        set_up();
        fs::create_dir("maze").unwrap();
        for (link, target) in [("maze/a", "."), ("maze/b", "."), ("maze/c", "."), ("one", "two"), ("two", "one")] {
            symlink(target, link).unwrap();
        }
        let bombs = [
            format!("rm -f maze/{}x", "*/".repeat(40)),
            format!("rm -f {}", "{a,b}".repeat(40)),
            format!("rm -f {}b{}", "{a,".repeat(3000), "}".repeat(3000)),
            format!("a=x; {} rm $a", "a=$a$a;".repeat(60)),
            "rm -f x{1..99999999999}".to_owned(),
        ];
        // Only checked, since a shell that ran one would take the machine's memory.
        for bomb in &bombs {
            assert!(groundstop(&["check", bomb]).exits(1).stdout.contains("[limit]"), "{bomb}");
        }
        for way in WAYS {
            way.run("cd one; rm -rf *").refusal();
            way.run("find -L maze -name '*.o' -delete; rm -f maze/*/*/none; rm one two maze/a").success();
            groundstop(&["undo"]).success();
            assert_eq!(run("readlink", &["one", "two", "maze/a"]).stdout, "two\none\n.\n");
        }
    });
}
