//! What the tests of `groundstop-sh` share. Bash's are in e2e and zsh's in clients, and some behaviour is common.

use std::process::Command;

use serde_json::Value;

use super::run::{Ran, feed, groundstop, run};
use super::terminal::{PROMPT, Terminal};
use super::world::{self, HOME, PROJECT};

pub const HARM: &str = "rm -rf ~/Documents";
pub const QUESTION: &str = "Run it anyway?";

pub fn shim(args: &[&str], input: &str) -> Ran {
    feed(Command::new("groundstop-sh").args(args), input.as_bytes())
}

/// Oldest first.
pub fn records() -> Vec<Value> {
    let mut records = groundstop(&["log", "--json"]).success().json_lines();
    records.sort_by_key(|record| record["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    records
}

#[track_caller]
pub fn record_of(command: &str) -> Value {
    let found = records().into_iter().rfind(|record| record["command"].as_str().unwrap().trim() == command);
    found.unwrap_or_else(|| panic!("no record of {command:?} in {:#?}", records()))
}

#[track_caller]
pub fn assert_refused(ran: Ran) -> Ran {
    assert!(ran.stderr.contains("BLOCKED"), "{ran:?}");
    world::assert_intact();
    ran.exits(126)
}

/// Fails unless `text` succeeds under the backstop, with nothing refused.
#[track_caller]
pub fn assert_unhindered(text: &str) -> Ran {
    let ran = shim(&["-c", text], "");
    let record = records().pop().unwrap();
    assert!(ran.status.success() && record["refused"].is_null(), "{text}\n{}{}\n{record}", ran.stdout, ran.stderr);
    assert!(["full", "narrowed"].contains(&record["protection"]["backstop"].as_str().unwrap()), "{record}");
    ran
}

/// Compares status and output with those of the real `shell`.
#[track_caller]
pub fn assert_like(shell: &str, args: &[&str], input: &str) {
    let real = feed(Command::new(shell).args(args), input.as_bytes());
    let ours = shim(&[&[format!("--shell={shell}").as_str()], args].concat(), input);
    assert_eq!((&ours.stdout, ours.status), (&real.stdout, real.status), "{args:?} {input:?}\n{}", ours.stderr);
    if shell == "bash" {
        assert_eq!(ours.stderr, real.stderr, "{args:?} {input:?}");
    }
}

/// Scripts on standard input whose commands depend on the ones before, or read the lines after.
pub const PIPED_SCRIPTS: [&str; 14] = [
    "",
    "# nothing\n\n",
    "echo \"$0|$#|$1\"\nshift\necho \"$@\"",
    "cd src\nname=world\ngreet() {\n  echo \"hello $name in $PWD\"\n}\ngreet\n",
    "false\necho $?\n(exit 7)\n# comment\n\necho $?\nfalse\n",
    "read first\nit's data (\necho \"$first\"\ncat\nthe rest \"\n",
    "cat <<END\none $((1 + 1))\n\n# two\nEND\necho 'three\nfour' \\\n five\n",
    "set -e\nfalse && true\n! true\necho survived\nfalse\necho not reached\n",
    "trap 'echo leaving $?' EXIT\necho a |\n cat &&\n echo b\nexit 5\necho not reached\n",
    "echo one two\necho $_\n",
    "(exit 3) | true\necho \"${PIPESTATUS[@]}${pipestatus[@]}\"\n",
    "set -u\necho 'é \\n \\x41 %s'\n\necho $LINENO\n",
    "cat &\nwait\necho after\n",
    "exec 3>&1 >/dev/null\necho hidden\necho shown >&3\n",
];

pub fn write_rc(shell: &str, text: &str) {
    world::write(format!("{HOME}/.{shell}rc"), format!("PS1='ready''> '\n{text}\n"));
}

pub fn agent_shell(shell: &str) -> Terminal {
    Terminal::at_prompt(&["CODEX_THREAD_ID=t", "groundstop-sh", &format!("--shell={shell}")])
}

pub fn person_shell(shell: &str) -> Terminal {
    Terminal::at_prompt(&["groundstop-sh", &format!("--shell={shell}")])
}

/// Presses `keys`, and fails unless the shell refuses without asking and nothing of it ran.
#[track_caller]
pub fn assert_keys_refused(terminal: &mut Terminal, keys: &str) {
    terminal.press(keys).expect("BLOCKED");
    let shown = terminal.expect(PROMPT);
    assert!(shown.contains("id: ") && !shown.contains(QUESTION), "{shown}");
    assert!(!std::fs::exists("/tmp/ran").unwrap(), "part of {keys:?} ran");
    world::assert_intact();
}

pub fn entered_commands_are_checked_whole(shell: &str) {
    write_rc(shell, "");
    let mut terminal = agent_shell(shell);
    for keys in [
        format!("touch /tmp/ran; {HARM}\r"),
        format!("({HARM})\n"),
        format!("{{ {HARM}; }} >/tmp/ran\n"),
        format!("{HARM} &\n"),
        format!("for n in 1; do\ntouch /tmp/ran # it's a comment'\n{HARM}\ndone\n"),
        format!("touch /tmp/ran && \\\n{HARM}\n"),
        format!("tee /tmp/ran <<END\n$({HARM})\nEND\n"),
        format!("\x1b[200~touch /tmp/ran &&\n{HARM}\x1b[201~\r"),
        format!("{HARM}\x0f"),
    ] {
        assert_keys_refused(&mut terminal, &keys);
        terminal.press("\x05\x15");
        assert_eq!(terminal.value("$?"), "126", "{keys:?}");
    }
    terminal.enter("echo -rf ~/Documents");
    assert_keys_refused(&mut terminal, "rm !*\n");
    terminal.enter("set -o vi");
    assert_keys_refused(&mut terminal, &format!("x{HARM}\x1b0x\r"));
    terminal.press("exit 4\n");
    assert_eq!(terminal.finish().code(), Some(4));
    assert_eq!(record_of("exit 4")["exit_status"], 4);
}

pub fn history_is_not_run_again_unchecked(shell: &str) {
    write_rc(shell, "");
    world::write("/tmp/editor", format!("echo '{HARM}' >\"$1\"\n"));
    let mut terminal = agent_shell(shell);
    assert_keys_refused(&mut terminal, &format!("{HARM}\n"));
    assert_keys_refused(&mut terminal, "fc -e -\n");
    assert_keys_refused(&mut terminal, "fc -e 'sh /tmp/editor'\n");
    terminal.enter("echo $((6 * 7))");
    assert!(terminal.enter("fc -e - 7=8").contains("48"));
}

pub fn the_shells_own_state_is_judged(shell: &str) {
    write_rc(
        shell,
        "set -u; target=~/Documents; both=(dist ~/Documents); out=dist\ntidy() { rm -rf \"$1\"; }; alias zap='rm -rf'",
    );
    let mut terminal = agent_shell(shell);
    for line in ["rm -rf $target", "rm -rf \"${both[@]}\"", "tidy ~/Documents", "zap ~/Documents"] {
        assert_keys_refused(&mut terminal, &format!("{line}\n"));
    }
    terminal.enter("typeset -A map; map[docs]=~/Documents; map[3]=~/Documents; gaps[5]=~/Documents");
    for element in ["map[docs]", "map[3]", "gaps[5]"] {
        assert_keys_refused(&mut terminal, &format!("rm -rf ${{{element}}}\n"));
    }
    terminal.enter("ls -d ~/Documents");
    assert_keys_refused(&mut terminal, "rm -rf $_\n");
    let shown = terminal.enter("tidy $out");
    assert!(!std::fs::exists("dist").unwrap(), "{shown}");
}

pub fn allowed_commands_are_undisturbed(shell: &str) {
    write_rc(shell, "");
    let mut terminal = person_shell(shell);
    terminal.enter("(exit 3) | (exit 5)");
    assert_eq!(terminal.value("$? ${PIPESTATUS[*]}${pipestatus[*]}"), "5 3 5");
    terminal.enter("true last");
    assert_eq!(terminal.value("$_"), "last");
    let inherited = run("sh", &["-c", "ls /proc/self/fd | xargs"]).stdout;
    assert_eq!(terminal.value("$(ls /proc/self/fd | xargs)"), inherited.trim());
    assert_eq!(terminal.value("$(env | grep -c -e __gs -e GROUNDSTOP_SHELL -e ZDOTDIR -e ^ENV=)"), "0");
    terminal.press("sh -c 'echo $((1 + 1))nd; read line; echo got $line; exec sleep 100'\n").expect("2nd");
    terminal.press("\x1a").expect(PROMPT);
    terminal.press("fg\n").expect("sh -c");
    terminal.press("words\n").expect("got words");
    terminal.press("\x03").expect(PROMPT);
    assert_eq!(terminal.value("$?"), "130");
    terminal.enter("sh -c 'exit 9'");
    terminal.enter(":");
    let record = record_of("sh -c 'exit 9'");
    assert_eq!((&record["exit_status"], &record["agent"]), (&9.into(), &"person".into()));
}

pub fn a_person_is_asked(shell: &str) {
    write_rc(shell, "");
    let mut terminal = person_shell(shell);
    for answer in ["\n", "no\n", "yesterday\n", "\x03"] {
        terminal.press(format!("{HARM}\n")).expect(QUESTION);
        terminal.press(answer).expect(PROMPT);
        assert_eq!(terminal.value("$((1 + 1))"), "2");
        world::assert_intact();
    }
    terminal.press("rm -rf ~/Photos; (exit 3)\n").expect(QUESTION);
    terminal.enter("y");
    assert!(!std::fs::exists("/home/dev/Photos").unwrap());
    terminal.enter("cd ../other");
    terminal.enter("pwd");
    assert_eq!(record_of("pwd")["workspace"], "/home/dev/other");
    let overruled = records().into_iter().find(|record| record["overridden"] == true).unwrap();
    assert_eq!((&overruled["executed"], &overruled["exit_status"]), (&true.into(), &3.into()));
}

pub fn nested_shells_stay_guarded(shell: &str) {
    write_rc("bash", "");
    write_rc(shell, "");
    let mut terminal = agent_shell(shell);
    terminal.enter("cd ../other");
    for line in ["bash".to_owned(), format!("/bin/{shell} -i"), format!("exec {shell}")] {
        terminal.enter(&line);
        assert_keys_refused(&mut terminal, &format!("{HARM}\n"));
        assert_eq!(record_of(HARM)["workspace"], PROJECT);
    }
    assert_eq!(terminal.value("$(bash -c 'echo $0' name)"), "name");
}

pub fn an_agents_line_does_not_run_without_a_check(shell: &str) {
    write_rc(shell, "");
    let mut terminal = agent_shell(shell);
    terminal.enter("mkdir /tmp/gone; cd /tmp/gone");
    std::fs::remove_dir("/tmp/gone").unwrap();
    assert_keys_refused(&mut terminal, "touch /tmp/ran\n");
    terminal.enter("cd ~/project");
    terminal.enter("__gs_requests=/nowhere/at/all");
    assert!(terminal.enter("touch /tmp/ran").contains("BLOCKED"));
    assert!(!std::fs::exists("/tmp/ran").unwrap());
}
