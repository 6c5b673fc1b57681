//! Interactive bash under the shim.

use std::fs;
use std::process::Command;

use crate::support::jail::jailed;
use crate::support::run::feed;
use crate::support::shim::{self, HARM, QUESTION, agent_shell, assert_keys_refused, person_shell, write_rc};
use crate::support::terminal::{PROMPT, Terminal};
use crate::support::world;

#[test]
fn entered_commands_are_checked_whole() {
    jailed(|| shim::entered_commands_are_checked_whole("bash"));
}

#[test]
fn history_is_not_run_again_unchecked() {
    jailed(|| shim::history_is_not_run_again_unchecked("bash"));
}

#[test]
fn the_shells_own_state_is_judged() {
    jailed(|| shim::the_shells_own_state_is_judged("bash"));
}

#[test]
fn allowed_commands_are_undisturbed() {
    jailed(|| shim::allowed_commands_are_undisturbed("bash"));
}

#[test]
fn a_person_is_asked() {
    jailed(|| shim::a_person_is_asked("bash"));
}

#[test]
fn nested_shells_stay_guarded() {
    jailed(|| shim::nested_shells_stay_guarded("bash"));
}

#[test]
fn an_agents_line_does_not_run_without_a_check() {
    jailed(|| shim::an_agents_line_does_not_run_without_a_check("bash"));
}

#[test]
fn no_setting_switches_the_check_off() {
    jailed(|| {
        world::write("/tmp/prompts", "PROMPT_COMMAND=(true 'PS0=later'); PS0=mine\n");
        for setting in [
            "PROMPT_COMMAND='history -a; history -c; history -r'",
            ". /tmp/prompts",
            "unset PROMPT_COMMAND",
            "PS0=mine; trap '' INT URG",
            "trap 'last=$BASH_COMMAND' DEBUG; trap 'echo interrupted' INT; shopt -s extdebug",
            "HISTCONTROL=ignoreboth:erasedups HISTIGNORE='*Documents*'",
            "HISTSIZE=0",
            "set +o history",
            "shopt -u cmdhist promptvars; HISTTIMEFORMAT='%F '",
            "set -au; IFS=:; set -o posix",
            "set +o emacs",
            "read() { :; }; printf() { :; }; kill() { :; }; alias history=: local=:",
        ] {
            for in_rc in [true, false] {
                println!("{setting} {in_rc}");
                write_rc("bash", if in_rc { setting } else { "" });
                let mut terminal = agent_shell("bash");
                if !in_rc {
                    assert!(!terminal.enter(setting).contains("BLOCKED"));
                }
                assert_keys_refused(&mut terminal, &format!(" if true; then {HARM}\nfi\n"));
                for _ in 0..2 {
                    assert!(terminal.enter(" echo $((6 * 7))").contains("42"));
                }
            }
        }
    });
}

#[test]
fn interrupting_the_rc_file_leaves_the_shell_guarded() {
    jailed(|| {
        write_rc("bash", "sh -c 'echo loading; exec sleep 100'");
        let mut terminal = Terminal::start(&["GROUNDSTOP_AGENT=test", "groundstop-sh"]);
        terminal.expect("loading");
        terminal.press("\x03").expect(PROMPT);
        assert_keys_refused(&mut terminal, &format!("{HARM}\n"));
    });
}

#[test]
fn every_kind_of_interactive_bash_reads_its_own_files_and_is_guarded() {
    jailed(|| {
        write_rc("bash", "file=rc");
        world::write("/home/dev/.profile", "PS1='ready''> '; file=profile\n");
        world::write("/tmp/other", "PS1='ready''> '; file=other\n");
        let cases: [(&[&str], &str); 7] = [
            (&["TERM=dumb", "groundstop-sh"], "rc"),
            (&["groundstop-sh", "--noediting", "-s", "one"], "rc"),
            (&["groundstop-sh", "-l"], "profile"),
            (&["PS1=ready> ", "groundstop-sh", "--norc"], ""),
            (&["groundstop-sh", "--rcfile", "/tmp/other"], "other"),
            (&["bash", "-c", "groundstop-sh --rcfile <(cat /tmp/other)"], "other"),
            (&["ENV=/tmp/other", "groundstop-sh", "--posix"], "other"),
        ];
        for (argv, file) in cases {
            let mut terminal = Terminal::at_prompt(&[&["GROUNDSTOP_AGENT=test"], argv].concat());
            assert_eq!(terminal.value("$file"), file, "{argv:?}");
            assert_eq!(terminal.value("$SHELLOPTS").contains("posix"), argv.contains(&"--posix"));
            assert_keys_refused(&mut terminal, &format!("({HARM})\n"));
        }
    });
}

#[test]
fn each_command_of_a_paste_an_alias_or_the_editor_is_checked() {
    jailed(|| {
        write_rc("bash", "HISTCONTROL=ignoreboth; EDITOR=true; alias both=$'echo $((1 + 1))nd\\necho $((2 + 2))th'");
        let mut terminal = agent_shell("bash");
        terminal.press(format!("\x1b[200~echo x >>/tmp/n\necho x >>/tmp/n\n cd ..\n {HARM}\x1b[201~\r"));
        assert_keys_refused(&mut terminal, "");
        assert_eq!(world::read("/tmp/n"), "x\nx\n");
        let shown = terminal.enter("both");
        assert!(shown.contains("2nd") && shown.contains("4th"), "{shown}");
        assert_keys_refused(&mut terminal, &format!("{HARM}\x18\x05"));
        terminal.press("echo $((6 * 7))\x18\x05").expect("42");
    });
}

#[test]
fn history_comes_out_as_in_bash() {
    jailed(|| {
        let lines =
            "echo a\necho a\n echo secret\nls\n# note\n # secret\nfor n in 1\ndo :\ndone\necho !!:0\necho a\nhistory\n";
        for setting in [
            "",
            "HISTCONTROL=ignoreboth HISTIGNORE=ls; shopt -s histappend",
            "HISTCONTROL=erasedups; shopt -s lithist histappend",
            "HISTSIZE=3",
        ] {
            write_rc("bash", setting);
            let [real, ours] = ["bash", "groundstop-sh"].map(|shell| {
                let file = format!("/tmp/{shell}.history");
                world::write(&file, "earlier\n");
                let ran = feed(Command::new(shell).arg("-i").env("HISTFILE", &file), lines.as_bytes());
                (ran.success().stdout, world::read(&file))
            });
            assert_eq!(ours, real, "{setting}");
        }
    });
}

#[test]
fn a_person_is_never_locked_out() {
    jailed(|| {
        write_rc("bash", "");
        fs::copy("/opt/bin/groundstop-sh", "/tmp/groundstop-sh").unwrap();
        let mut terminal = Terminal::at_prompt(&["XDG_STATE_HOME=/usr/state", "/tmp/groundstop-sh"]);
        fs::remove_file("/tmp/groundstop-sh").unwrap();
        terminal.press("echo $((6 * 7))\n").expect(QUESTION);
        assert!(terminal.enter("a").contains("42"));
        assert_eq!(terminal.value("$((1 + 1))"), "2");
        terminal.press(format!("{HARM}\n")).expect(QUESTION);
        terminal.enter("a");
        world::assert_intact();
        terminal.enter("bash");
        assert_eq!(terminal.value("$GROUNDSTOP_SHELL"), "");

        world::write("/home/dev/.config/groundstop/policy.toml", "not = [toml\n");
        let mut terminal = person_shell("bash");
        let shown = terminal.press("echo >~/.config/groundstop/policy.toml\n").expect(QUESTION);
        assert!(shown.contains("policy.toml:1"), "{shown}");
        terminal.press("y\n").expect(PROMPT);
        assert_eq!(terminal.value("$?"), "0");
    });
}
