//! `kill -9` of each of the guard's processes in turn, while a command is under way.

use std::{fs, thread};

use rustix::process::{Signal, kill_process};

use super::{WAYS, Way, ZAP, assert_no_process_is_left, set_up};
use crate::support::codex::{relays, wait_until};
use crate::support::jail::jailed;
use crate::support::processes::guard_processes;
use crate::support::run::groundstop;
use crate::support::world::{self, write};

#[test]
fn whichever_process_dies_the_command_can_be_undone_and_does_no_more_harm() {
    jailed(|| {
        set_up();
        for way in WAYS {
            // Where a shell is killed, its programs run on. Only the MCP server undertakes to end them.
            let lingering = if way == Way::Mcp { "sleep 600" } else { "until [ -e target/go ]; do sleep 0.1; done" };
            let command = format!("{ZAP} notes/plan.md; : > target/started; {lingering}; {ZAP} ~/Documents/thesis.md");
            for victim in 0.. {
                let count = thread::scope(|scope| {
                    scope.spawn(|| way.run(&command));
                    wait_until("it has started", || fs::remove_file("target/started").is_ok());
                    let all = guard_processes();
                    kill_process(all[victim], Signal::KILL).unwrap();
                    write("target/go", "");
                    all.len()
                });
                assert_no_process_is_left();
                fs::remove_file("target/go").unwrap();
                groundstop(&["undo"]).success();
                world::assert_intact();
                if victim + 1 == count {
                    assert!(count >= 2 && relays().is_empty());
                    break;
                }
            }
            way.run("true").success();
            assert_no_process_is_left();
        }
        groundstop(&["log", "verify"]).success();
    });
}
