//! The shim stays as the shell's parent, and signals must not be able to tell.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::jail::jailed;
use crate::support::run::run;
use crate::support::shim::{assert_like, record_of, write_rc};
use crate::support::terminal::{PROMPT, Terminal};

#[test]
fn death_by_signal_is_passed_up_and_recorded() {
    jailed(|| {
        for signal in ["TERM", "INT", "KILL", "PIPE", "SEGV", "RTMIN+1"] {
            assert_like("bash", &["-c", &format!("kill -{signal} $$")], "");
        }
        assert_eq!(record_of("kill -TERM $$")["signal"], 15);
    });
}

#[test]
fn what_the_shell_inherits_is_unchanged() {
    jailed(|| {
        let look = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/$$/fd/{0,2,7} 2>&1; yes | head -1; echo ${PIPESTATUS[0]}";
        for start in [
            "\"$@\"",
            "env --ignore-signal=PIPE,HUP,INT,CHLD \"$@\"",
            "env --block-signal=USR1,TERM \"$@\"",
            "\"$@\" <&- 2>&- 7</dev/null",
        ] {
            for flags in ["-c", "-lc"] {
                let [real, ours] = ["bash", "groundstop-sh"].map(|shell| {
                    let shown = run("bash", &["-c", start, "-", shell, flags, look]).success().stdout;
                    // Process ids differ.
                    shown.split("/proc/").map(|part| part.trim_start_matches(char::is_numeric)).collect::<String>()
                });
                assert_eq!(ours, real, "{start} {flags}");
            }
        }
    });
}

#[test]
fn signals_to_the_shim_reach_the_shell() {
    jailed(|| {
        let text = "trap 'echo caught; exit 7' USR1 INT; echo ready; read";
        for signal in [Signal::USR1, Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
            let [real, ours] = ["bash", "groundstop-sh"].map(|shell| {
                let mut command = Command::new(shell);
                let mut child =
                    command.args(["-c", text]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
                let mut output = BufReader::new(child.stdout.take().unwrap());
                let mut shown = String::new();
                output.read_line(&mut shown).unwrap();
                kill_process(Pid::from_child(&child), signal).unwrap();
                // The pipe closes only if the shell has gone too.
                output.read_to_string(&mut shown).unwrap();
                (shown, child.wait().unwrap())
            });
            assert_eq!(ours, real, "{signal:?}");
        }
    });
}

#[test]
fn the_terminals_keys_and_job_control_work() {
    jailed(|| {
        write_rc("bash", "");
        let mut terminal = Terminal::at_prompt(&["bash"]);
        let text = "n=0; trap \"n=\\$((n + 1))\" INT; [ -t 0 ] && echo $((1 + 1))nd; read a; echo got $a; read a; echo $n interrupt; exit 4";
        terminal.press(format!("groundstop-sh -c '{text}'\n")).expect("2nd");
        terminal.press("\x1a").expect("Stopped");
        terminal.expect(PROMPT);
        assert_eq!(terminal.value("$?"), "148");
        terminal.press("fg\n").expect("groundstop-sh");
        terminal.press("word\n").expect("got word");
        terminal.press("\x03").expect("^C");
        assert!(terminal.enter("").contains("1 interrupt"));
        assert_eq!(terminal.value("$?"), "4");

        terminal.press("for n in 1 2; do groundstop-sh -c 'echo $((2 + 2))th; exec sleep 100'; done\n").expect("4th");
        assert!(!terminal.press("\x03").expect(PROMPT).contains("4th"));

        terminal.enter("groundstop-sh");
        assert!(terminal.enter("suspend").contains("Stopped"));
        terminal.enter("fg");
        assert_eq!(terminal.value("$GROUNDSTOP_SHELL"), "1");
    });
}

#[test]
fn closing_the_terminal_ends_the_shell() {
    jailed(|| {
        let text = "echo $((1 + 1))nd; exec sleep 100";
        let mut terminal = Terminal::start(&["groundstop-sh", "-c", text]);
        terminal.expect("2nd");
        assert_eq!(terminal.hang_up().signal(), Some(1));
        assert_eq!(record_of(text)["signal"], 1);
    });
}
