//! The shim as zsh.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::jail::jailed;
use crate::support::run::{Ran, feed};
use crate::support::shim::{
    self, HARM, PIPED_SCRIPTS, agent_shell, assert_keys_refused, assert_like, assert_refused, write_rc,
};
use crate::support::terminal::Terminal;
use crate::support::world;

fn groundstop_zsh(args: &[&str], input: &str) -> Ran {
    feed(Command::new("groundstop-sh").arg0("groundstop-zsh").args(args), input.as_bytes())
}

#[test]
fn allowed_commands_and_scripts_behave_as_in_zsh() {
    jailed(|| {
        world::write("/home/dev/.zshenv", "list=(a b)\n");
        world::write("script.zsh", "print -r -- $0 $@ $ZSH_EVAL_CONTEXT $list[2]; exit 6\n");
        let look = "print -r -- $0 $@ $list $ZSH_EXECUTION_STRING ${(k)functions}; ls /proc/self/fd; exit 3";
        for args in [&["-c", look, "name", "one"][..], &["-fc", look], &["-leuc", look], &["script.zsh", "one"]] {
            assert_like("zsh", args, "");
        }
        for script in PIPED_SCRIPTS.into_iter().filter(|script| !script.starts_with("cat &")) {
            assert_like("zsh", &["-s", "one", "two words"], script);
        }
    });
}

#[test]
fn no_way_of_starting_it_passes_a_command_through() {
    jailed(|| {
        world::write("/home/dev/.zshenv", "out=~/Documents\n");
        write_rc("zsh", "alias zap='rm -rf'");
        world::write("/tmp/script", "rm -rf $out\n");
        world::write("/tmp/harmless", "true\n");
        let cases: [&[&str]; 11] = [
            &["-c", "rm -rf $out"],
            &["-fc", HARM],
            &["-ic", "zap $out"],
            &["-cb", "-x; rm -rf $out", "true"],
            &["-c-", "-x; rm -rf $out", "true"],
            &["-n", "-o", "exec", "-c", HARM],
            &["/tmp/script"],
            &["--shinstdin", "/tmp/harmless"],
            &[],
            &["-i"],
            &["-fi"],
        ];
        for args in cases {
            println!("{args:?}");
            assert_refused(groundstop_zsh(args, &format!("{HARM}\n")));
        }
    });
}

#[test]
fn entered_commands_are_checked_whole() {
    jailed(|| shim::entered_commands_are_checked_whole("zsh"));
}

#[test]
fn history_is_not_run_again_unchecked() {
    jailed(|| shim::history_is_not_run_again_unchecked("zsh"));
}

#[test]
fn the_shells_own_state_is_judged() {
    jailed(|| shim::the_shells_own_state_is_judged("zsh"));
}

#[test]
fn allowed_commands_are_undisturbed() {
    jailed(|| shim::allowed_commands_are_undisturbed("zsh"));
}

#[test]
fn a_person_is_asked() {
    jailed(|| shim::a_person_is_asked("zsh"));
}

#[test]
fn nested_shells_stay_guarded() {
    jailed(|| shim::nested_shells_stay_guarded("zsh"));
}

#[test]
fn an_agents_line_does_not_run_without_a_check() {
    jailed(|| shim::an_agents_line_does_not_run_without_a_check("zsh"));
}

#[test]
fn no_setting_switches_the_check_off() {
    jailed(|| {
        for setting in [
            "precmd_functions=() preexec_functions=()",
            "preexec() { ls no-match* }; precmd() { ls no-match* }",
            "trap '' INT",
            "TRAPINT() { return 0 }",
            "mine() { zle .accept-line }; zle -N accept-line mine",
            "unsetopt zle",
            "setopt ksharrays shwordsplit nounset histignorespace; HISTSIZE=0",
        ] {
            for in_rc in [true, false] {
                println!("{setting} {in_rc}");
                write_rc("zsh", if in_rc { setting } else { "" });
                let mut terminal = agent_shell("zsh");
                if !in_rc {
                    assert!(!terminal.enter(setting).contains("BLOCKED"));
                }
                assert_keys_refused(&mut terminal, &format!(" {HARM}\n"));
                assert!(terminal.enter(" echo $((6 * 7))").contains("42"));
            }
        }
    });
}

#[test]
fn hashes_and_global_aliases_are_read_as_zsh_reads_them() {
    jailed(|| {
        write_rc("zsh", "alias -g DOCS=~/Documents");
        let mut terminal = agent_shell("zsh");
        assert_keys_refused(&mut terminal, "rm -rf dist # ~/Documents\n");
        assert_keys_refused(&mut terminal, "rm -rf DOCS\n");
        terminal.enter("setopt interactivecomments");
        assert!(!terminal.enter("rm -rf dist # ~/Documents").contains("BLOCKED"));
    });
}

#[test]
fn the_users_files_are_read_in_order_wherever_they_are() {
    jailed(|| {
        world::write("/home/dev/.zshenv", "read=env; ZDOTDIR=~/.config/zsh\n");
        for name in ["profile", "shrc", "login"] {
            world::write(format!("/home/dev/.config/zsh/.z{name}"), format!("read+=,{name}; PS1='ready''> '\n"));
        }
        let mut terminal = Terminal::at_prompt(&["GROUNDSTOP_AGENT=test", "groundstop-sh", "--shell=zsh", "-l"]);
        assert_eq!(terminal.value("$read $(ls /tmp)"), "env,profile,shrc,login scratch");
        assert_keys_refused(&mut terminal, &format!("{HARM}\n"));
    });
}
